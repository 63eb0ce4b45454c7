"""whyrank beside bm25s, bm25q, tantivy and PISA, on the speed corpus or your own. Needs Linux and the `bench` extra."""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.speed import inputs, report
from benchmarks.speed.engines import ENGINES
from benchmarks.speed.measurements import Bench
from whyrank import InputError

PARTS = [
    "default",
    "small",
    "folders",
    "build",
    "compiling",
    "quality",
    "first",
    "queries",
    "phrases",
    "methods",
    "features",
    "one_off",
]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="each figure is a median of so many (7); builds of 3")
    parser.add_argument("--times", type=int, default=1, help="also measure a corpus so many times as large")
    parser.add_argument(
        "--parts",
        nargs="*",
        choices=PARTS,
        default=PARTS,
        help="run only these; a part builds the indexes that it lacks",
    )
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES), help="run only these")
    parser.add_argument("--corpus", type=Path, help="a file or folder of your own documents")
    parser.add_argument("--queries", type=Path, help="a file of your own queries, as `whyrank run` takes it")
    parser.add_argument("--prepare", action="store_true", help="only build the indexes that are missing, untimed")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        queries = inputs.own_queries(options.queries) if options.queries else None
        corpus = inputs.own_corpus(options.corpus, inputs.WORK / "own") if options.corpus else inputs.speed_corpus()
        bench = Bench(options.engines, options.rounds, corpus, queries)
    except inputs.UnavailableError as error:
        parser.error(f"{error}. Give your own queries with --queries.")
    except InputError as error:
        parser.error(str(error))
    if options.prepare:
        bench.prepare()
        return
    try:
        for part in sorted(set(options.parts), key=PARTS.index):
            try:
                getattr(bench, part)()
            except inputs.UnavailableError as error:
                print(f"The rest of `{part}` is left out: {error}", file=sys.stderr)
        if options.times > 1:
            bench.growth(options.times)
    finally:  # A late failure, or Ctrl-C, keeps what was measured.
        if bench.samples:
            show(bench, options.times)


def show(bench, times):
    medians = bench.medians()
    (bench.work / "speed.json").write_text(json.dumps(bench.samples, indent=1))
    if report.FIRST in medians or report.SHORT in medians:
        report.plot(medians, bench.work / "speed.png")
    print(report.table(medians), *report.verdicts(medians, times), f"The samples are in {bench.work}.", sep="\n\n")


if __name__ == "__main__":
    main()
