"""whyrank beside bm25s, bm25q, tantivy and PISA, on the speed corpus. Needs Linux and the `bench` extra."""

import argparse
import json

from benchmarks.speed import report
from benchmarks.speed.engines import ENGINES
from benchmarks.speed.inputs import WORK
from benchmarks.speed.measurements import Bench

PARTS = ["build", "compiling", "quality", "queries", "features", "one_off"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="each figure is a median of so many; builds of 3 at most")
    parser.add_argument("--times", type=int, default=1, help="also measure a corpus so many times as large")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="later parts need `build`'s indexes")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    options = parser.parse_args()
    bench = Bench(options.engines, options.rounds)
    for part in options.parts:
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
