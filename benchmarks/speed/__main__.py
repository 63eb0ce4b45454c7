"""whyrank beside bm25s, bm25q, tantivy and PISA, on the speed corpus. Needs Linux and the `bench` extra."""

import argparse
import json

from benchmarks.speed import report
from benchmarks.speed.engines import ENGINES
from benchmarks.speed.inputs import SHARED, WORK
from benchmarks.speed.measurements import Bench

PARTS = ["build", "compiling", "quality", "queries", "features", "one_off"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="each figure is a median of so many; builds of 3 at most")
    parser.add_argument("--times", type=int, default=1, help="also measure a corpus so many times as large")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="queries and one_off need build")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    for name in ("bench/make_corpus.py", "data/scifact", "data/xquad", "data/query_log"):
        if not (SHARED / name).exists():
            parser.error(f"{SHARED / name} is missing. See 'Method' in docs/benchmarks.md.")
    bench = Bench(options.engines, options.rounds)
    searching = {"queries", "one_off"} & set(options.parts)
    if searching and "build" not in options.parts and not all(bench.folder(name).exists() for name in bench.engines):
        parser.error("the indexes are not built yet. Add `build` to --parts.")
    for part in sorted(set(options.parts), key=PARTS.index):
        getattr(bench, part)()
    if options.times > 1:
        bench.growth(options.times)
    medians = bench.medians()
    (WORK / "speed.json").write_text(json.dumps(bench.samples, indent=1))
    print(report.table(medians), report.verdicts(medians, options.times), sep="\n\n")
    if "queries" in options.parts:
        report.plot(medians, WORK / "speed.png")


if __name__ == "__main__":
    main()
