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
    parser.add_argument("--rounds", type=int, default=7, help="each figure is a median of so many (7); builds of 3")
    parser.add_argument("--times", type=int, default=1, help="also measure a corpus so many times as large")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="see docs/benchmarks.md")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES), help="run only these")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    for name in ("bench/make_corpus.py", "data/scifact", "data/xquad", "data/query_log"):
        if not (SHARED / name).exists():
            parser.error(f"{SHARED / name} is missing. See 'Method' in docs/benchmarks.md.")
    searching = {"queries", "one_off"} & set(options.parts)
    if searching and "build" not in options.parts and not all(Bench.folder(n).exists() for n in options.engines):
        parser.error("the indexes are not built yet. Add `build` to --parts.")
    bench = Bench(options.engines, options.rounds)
    try:
        for part in sorted(set(options.parts), key=PARTS.index):
            getattr(bench, part)()
        if options.times > 1:
            bench.growth(options.times)
    finally:  # A late failure, or Ctrl-C, keeps what was measured.
        if bench.samples:
            show(bench, options.times)


def show(bench, times):
    medians = bench.medians()
    (WORK / "speed.json").write_text(json.dumps(bench.samples, indent=1))
    (WORK / "speed.png").unlink(missing_ok=True)
    if report.SHORT in medians:
        report.plot(medians, WORK / "speed.png")
    print(report.table(medians), *report.verdicts(medians, times), f"The samples are in {WORK}.", sep="\n\n")


if __name__ == "__main__":
    main()
