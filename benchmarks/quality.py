"""Ranking quality of every method at its defaults, with the time that each took.

    python -m benchmarks.quality DATA [--method SPEC]... [--table NAME]... [--anew]

DATA holds cranfield/ and scifact/ in BEIR's layout, vaswani/ in TREC's, and xquad/. Indexes are kept in
benchmarks/work/quality, so chunks are encoded once; the time that this took is remembered. Times are CPU seconds.
The tables `rerank` and `across`, which take some minutes each, are printed only if --table names them.
"""

import argparse
import json
import shutil
import statistics
import time
from dataclasses import replace
from pathlib import Path

from whyrank import Index
from whyrank.evaluation.case_files import cases_from_qrels, cases_of
from whyrank.evaluation.measures import measure_run
from whyrank.evaluation.qrels import read_qrels
from whyrank.evaluation.queries import read_queries
from whyrank.search.passages import Retrieved
from whyrank.search.pipeline.specs import parse_spec
from whyrank.vectors.encoders.languages import MULTILINGUAL_MODEL

WORK = Path(__file__).parent / "work" / "quality"
COLLECTIONS = {"Cranfield": "cranfield", "Vaswani": "vaswani/doc-text.trec", "SciFact": "scifact"}
BEST = "feedback | fuse(bm25, dense, adapted(weight=1,feedback=0), weights=3:4:3)"
METHODS = [
    "keyword",
    "tfidf",
    "bm25",
    "bm25 | proximity",
    "rm3",
    "adapted",
    "dense",
    "fuse(bm25,dense,fusion=rrf)",
    "hybrid",
]
RERANK_WEIGHTS = [0, 0.3, 0.5, 0.7, 1]
LANGUAGES = {"en": "english", "de": "german", "zh": "english", "th": "english"}


def labelled_cases(source):
    if source.is_dir():
        return cases_of(source)
    return cases_from_qrels(read_qrels(source.with_name("qrels")), read_queries(source.with_name("query-text.trec")))


def quality(index, cases, method, measure):
    rankings = index.search_many([case.query for case in cases], k=10, method=method)
    run = {case.id: Retrieved(hits.doc_ids, hits.scores) for case, hits in zip(cases, rankings, strict=True)}
    return measure_run(cases, run, [measure]).means[measure].value


def saved_index(name, source):
    folder, fresh = WORK / name.lower(), Index.build(source)
    if not folder.exists() or Index.open(folder).info()["index_version"] != fresh.info()["index_version"]:
        shutil.rmtree(folder, ignore_errors=True)
        fresh.save(folder)
    return folder


def encoding_seconds(folder):
    """What the first `dense` search of this index took."""
    record = folder / "cache" / "encoding-seconds.json"
    if not record.exists():
        shutil.rmtree(folder / "cache" / "vectors", ignore_errors=True)  # The rest of a run is not its whole time.
        start = time.process_time()
        Index.open(folder).search("first", method="dense")
        record.write_text(json.dumps(time.process_time() - start))
    return json.loads(record.read_text())


def timed(name, source, method):
    """nDCG@10, the seconds until a first search has returned, and the seconds for all the queries after it."""
    cases, encoding = labelled_cases(source), 0.0
    if any(stage.name in ("dense", "hybrid") for stage in parse_spec(method).walk()):
        folder = saved_index(name, source)
        index, encoding = Index.open(folder), encoding_seconds(folder)
    else:
        index = Index.build(source)  # In memory, so that `adapted` finds no trained model and is timed in full.
    start = time.process_time()
    index.search("first", method=method)
    ready = time.process_time()
    value = quality(index, cases, method, "nDCG@10")
    return value, max(encoding, ready - start), time.process_time() - ready


def print_row(*cells):
    print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")


def collections_table(data, methods):
    print_header("nDCG@10", *COLLECTIONS, "Mean", "Preparing, s", "Searching, s")
    for method in methods:
        rows = [timed(name, data / path, method) for name, path in COLLECTIONS.items()]
        values, preparing, searching = zip(*rows, strict=True)
        times = (" + ".join(f"{seconds:.1f}" for seconds in each) for each in (preparing, searching))
        print_row(f"`{method}`", *(f"{value:.4f}" for value in (*values, statistics.fmean(values))), *times)


def languages_table(data):
    methods = ["bm25", "adapted"]
    print_header("XQuAD, RR@10", "Analyzer", *(f"`{method}`" for method in methods))
    for language, analyzer in LANGUAGES.items():
        source = data / "xquad" / f"xquad.{language}.json"
        index, cases = Index.build(source, analyzer=analyzer), cases_of(source)
        print_row(language, f"`{analyzer}`", *(f"{quality(index, cases, method, 'RR@10'):.4f}" for method in methods))


def rerank_table(data):
    """An index remembers the score of each pair, so only the first weight takes time."""
    english = data / "xquad" / "xquad.en.json"
    rows = [("XQuAD", Index.build(english), cases_of(english), "bm25", "RR@10")]
    for name, step in {"Cranfield": 1, "SciFact": 2}.items():  # SciFact's abstracts are long, and slow to read.
        source = data / COLLECTIONS[name]
        index, cases = Index.open(saved_index(name, source)), list(cases_of(source))[::step]
        rows.append((name, index, cases, "hybrid", "nDCG@10"))
    print_header("`rerank` after", *(f"weight {weight:g}" for weight in RERANK_WEIGHTS))
    for name, index, cases, first, measure in rows:
        values = (quality(index, cases, f"{first} | rerank(weight={weight})", measure) for weight in RERANK_WEIGHTS)
        print_row(f"`{first}` on {name}, {measure}", *(f"{value:.4f}" for value in values))


def across_table(data):
    """Questions in each language against the English paragraphs. The files are translations, with the same ids."""
    english = data / "xquad" / "xquad.en.json"
    index, cases = Index.build(english), cases_of(english)
    values = []
    for language in LANGUAGES:
        queries = {case.id: case.query for case in cases_of(data / "xquad" / f"xquad.{language}.json")}
        crossed = [replace(case, query=queries[case.id]) for case in cases]
        values.append(quality(index, crossed, f"dense(model={MULTILINGUAL_MODEL})", "RR@10"))
    print_header("Questions in", *LANGUAGES)
    print_row("RR@10", *(f"{value:.4f}" for value in values))


TABLES = {"languages": languages_table, "rerank": rerank_table, "across": across_table}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    parser.add_argument("--method", action="append", help="Measure only this; repeatable.")
    parser.add_argument("--table", action="append", choices=TABLES, help="Print only this table; repeatable.")
    parser.add_argument("--anew", action="store_true", help="Forget the kept indexes, and encode again.")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder. Give the one that holds the collections.")
    if arguments.anew:
        shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True, exist_ok=True)
    if arguments.method or not arguments.table:
        collections_table(arguments.data, arguments.method or [*METHODS, BEST])
    for table in arguments.table or ([] if arguments.method else ["languages"]):
        print()
        TABLES[table](arguments.data)


if __name__ == "__main__":
    main()
