"""Ranking quality on eight collections: `auto` beside `bm25` and the usual RAG stack, with one setting for all.

    python -m benchmarks.quality DATA [--method SPEC]... [--table NAME]... [--no-models]

DATA holds the collections in BEIR's layout, vaswani/ in TREC's, and xquad/. Indexes are shared with
`benchmarks.models`, so chunks are encoded once; that takes a quarter of an hour. Without models, all takes a minute.
The tables `rerank` and `across`, which take some minutes each, are printed only if --table names them.
"""

import argparse
import re
import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.models import COLLECTIONS as EIGHT
from benchmarks.models import answerable, ndcg, saved_index
from whyrank import Index
from whyrank.evaluation.case_files import cases_from_qrels, cases_of
from whyrank.evaluation.measures import measure_run
from whyrank.evaluation.qrels import read_qrels
from whyrank.evaluation.queries import read_queries
from whyrank.search.passages import Retrieved
from whyrank.search.pipeline.registry import AUTO
from whyrank.vectors.encoders.languages import MULTILINGUAL_MODEL

COLLECTIONS = {"Cranfield": "cranfield", "Vaswani": "vaswani/doc-text.trec", "SciFact": "scifact"}
METHODS = ["keyword", "tfidf", "bm25", "rm3", "auto"]
USUAL_STACK = "fuse(bm25,dense,fusion=rrf)"
# Beside the value that `auto` has, those that were tried for each of its numbers.
TRIED = {
    "repeats": (0, 2),
    "k1": (0.9, 1.6),
    "b": (0.6, 0.9),
    "lead_bonus": (0, 0.4),
    "weight": (0, 0.4),
    "pairs": (0, 0.6),
    "lead": (0, 0.6),
}
RERANK_WEIGHTS = [0, 0.3, 0.5, 0.7, 1]
LANGUAGES = ["en", "de", "zh", "th"]


def labelled_cases(source):
    if source.is_dir():
        return cases_of(source)
    return cases_from_qrels(read_qrels(source.with_name("qrels")), read_queries(source.with_name("query-text.trec")))


def quality(index, cases, method, measure):
    rankings = index.search_many([case.query for case in cases], k=10, method=method)
    run = {case.id: Retrieved(hits.doc_ids, hits.scores) for case, hits in zip(cases, rankings, strict=True)}
    return measure_run(cases, run, [measure]).means[measure].value


def print_row(*cells):
    print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |", flush=True)


def print_header(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")


def collections_table(data, methods, *, leaving_out):
    """A collection that is left out gets, for each number of `auto`, the value that is best on the other seven."""
    collections = [(saved_index(data, name, models=False)[0], answerable(data, name)) for name in EIGHT]

    def values(method):
        return np.array([ndcg(index, method, cases) for index, cases in collections])

    def row(label, figures):
        print_row(label, *(f"{value:.4f}" for value in (*figures, statistics.fmean(figures))))

    print_header("nDCG@10", *EIGHT, "Mean")
    for method in methods:
        row(f"`{method}`", values(method))
    if leaving_out:
        chosen, as_it_is = [AUTO] * len(EIGHT), values(AUTO)
        for name, others in TRIED.items():
            gains = np.array([values(with_number(AUTO, name, other)) - as_it_is for other in others])
            for place, elsewhere in enumerate((gains.sum(axis=1, keepdims=True) - gains).T):
                if elsewhere.max() > 0:
                    chosen[place] = with_number(chosen[place], name, others[elsewhere.argmax()])
        row(
            "`auto`, each left out",
            [ndcg(ix, spec, cases) for (ix, cases), spec in zip(collections, chosen, strict=True)],
        )


def with_number(method, name, value):
    """The last stage that has this argument gets the value."""
    *_, last = re.finditer(rf"\b{name}=[\d.]+", method)
    return f"{method[: last.start()]}{name}={value}{method[last.end() :]}"


def languages_table(data):
    methods = ["bm25", "auto"]
    print_header("XQuAD, RR@10", *(f"`{method}`" for method in methods))
    for language in LANGUAGES:
        source = data / "xquad" / f"xquad.{language}.json"
        index, cases = Index.build(source), cases_of(source)
        print_row(language, *(f"{quality(index, cases, method, 'RR@10'):.4f}" for method in methods))


def rerank_table(data):
    """An index remembers the score of each pair, so only the first weight takes time."""
    english = data / "xquad" / "xquad.en.json"
    rows = [("XQuAD", Index.build(english), cases_of(english), "bm25", "RR@10")]
    for name, step in {"Cranfield": 1, "SciFact": 2}.items():  # SciFact's abstracts are long, and slow to read.
        source = data / COLLECTIONS[name]
        index, cases = saved_index(data, COLLECTIONS[name], models=True)[0], list(cases_of(source))[::step]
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
    parser.add_argument("--no-models", action="store_true", help="Leave out the usual stack, which needs vectors.")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder. Give the one that holds the collections.")
    if arguments.method or not arguments.table:
        methods = arguments.method or METHODS + [USUAL_STACK] * (not arguments.no_models)
        collections_table(arguments.data, methods, leaving_out=not arguments.method)
    for table in arguments.table or ([] if arguments.method else ["languages"]):
        print()
        TABLES[table](arguments.data)


if __name__ == "__main__":
    main()
