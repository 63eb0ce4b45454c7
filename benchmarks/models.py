"""The ranking of `--models` on eight collections, and what a conversation's history gains and costs.

    python -m benchmarks.models DATA [--table quality|history]... [--only NAME]... [--no-models]

DATA is as for `benchmarks.quality`. Indexes are kept in benchmarks/work/models, so that chunks are encoded once. That
takes about 25 minutes on one core, two thirds of it for aws-docs.
"""

import argparse
import json
import random
import re
import statistics
import time
from itertools import product
from pathlib import Path

import numpy as np

from whyrank import Index
from whyrank.evaluation.case_files import cases_from_qrels, cases_of
from whyrank.evaluation.measures import measure_run
from whyrank.evaluation.qrels import read_qrels
from whyrank.evaluation.queries import read_queries
from whyrank.search.index import bind, view_of
from whyrank.search.models import encode, models_method
from whyrank.search.passages import Retrieved
from whyrank.search.pipeline.query import asked_after
from whyrank.search.pipeline.registry import AUTO_RETRIEVER
from whyrank.search.selection import rank_documents

WORK = Path(__file__).parent / "work" / "models"
CONVERSATIONS = "mtrag-un-pooled"
EVERYDAY = ["aws-docs", "cosqa-dev", CONVERSATIONS, "hint3-curekart", "hint3-sofmattress"]
COLLECTIONS = [*EVERYDAY, "cranfield", "vaswani", "scifact"]
WEIGHTS = ["2:3.5", "2:5", "2:7"]
LEXICAL = ["bm25(k1=0.9,b=0.5)", "bm25", AUTO_RETRIEVER]


def lines(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def answerable(data, name):
    folder = data / name
    if name == "vaswani":
        return cases_from_qrels(read_qrels(folder / "qrels"), read_queries(folder / "query-text.trec"))
    return [case for case in cases_of(folder) if case.relevant]


def histories(data):
    turns = {each["_id"]: each["history"] for each in lines(data / CONVERSATIONS / "conversations.jsonl")}
    return {name: [(turn["role"], turn["text"]) for turn in own] for name, own in turns.items()}


def saved_index(data, name, *, models):
    """The index, and the method of `--models`, whose chunks are encoded if that is wanted."""
    folder, fresh = WORK / name, Index.build(data / name / ("doc-text.trec" if name == "vaswani" else "corpus.jsonl"))
    if not folder.exists() or Index.open(folder).info()["index_version"] != fresh.info()["index_version"]:
        fresh.save(folder)
    index = Index.open(folder)
    method = models_method(view_of(index).settings)
    if models:
        encode(bind(index, method))
    return index, method


def ndcg(index, method, cases, history=lambda case: None):
    bound = bind(index, method)
    rankings = rank_documents(bound, [asked_after(case.query, history(case)) for case in cases], 10)
    run = {
        case.id: Retrieved(bound.view.doc_ids(hits.numbers), hits.scores.tolist())
        for case, hits in zip(cases, rankings, strict=True)
    }
    return measure_run(cases, run, ["nDCG@10"]).means["nDCG@10"].value


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for label, values in rows.items():
        print(f"| {label} | {' | '.join(f'{value:.3f}' for value in values)} |")
    print(flush=True)


def quality_table(data, names):
    """Left out, a collection gets the weights and the lexical side that are best on the others."""
    rows, tried = {"`auto`": [], "`hybrid`": [], "`--models`": []}, []
    for name in names:
        (index, method), cases = saved_index(data, name, models=True), answerable(data, name)
        start = time.process_time()
        for case in cases[:50]:
            index.search(case.query, method=method).to_dict()
        milliseconds = 1000 * (time.process_time() - start) / len(cases[:50])
        print(f"{name}: {index.info()['chunks']:,} chunks, {milliseconds:.0f} ms a query", flush=True)
        for values, spec in zip(rows.values(), ("auto", "hybrid", method), strict=True):
            values.append(ndcg(index, spec, cases))
        fusions = (f"fuse({lexical},dense,weights={weights}" for lexical, weights in product(LEXICAL, WEIGHTS))
        tried.append([ndcg(index, re.sub(r"fuse\(.*weights=[\d.:]+", fusion, method), cases) for fusion in fusions])
    totals = np.sum(tried, axis=0)
    rows["The same, each left out"] = [own[(totals - own).argmax()] for own in tried]
    print_table(["nDCG@10", *names, "Mean"], {label: [*row, statistics.fmean(row)] for label, row in rows.items()})


def history_table(data, models):
    (index, method), cases = saved_index(data, CONVERSATIONS, models=models), answerable(data, CONVERSATIONS)
    turns, rows = histories(data), {}
    firsts = [case for case in cases if not turns.get(case.id)]
    for label, spec in {"`bm25`": "bm25", "`auto`": "auto", **({"`--models`": method} if models else {})}.items():
        draw = random.Random(0)

        def strangers(case, draw=draw):
            conversation = case.id.rpartition("-")[0]
            return turns[draw.choice([name for name in turns if not name.startswith(conversation)])]

        rows[label] = [
            ndcg(index, spec, cases),
            ndcg(index, spec, cases, lambda case: turns.get(case.id)),
            ndcg(index, spec, firsts),
            statistics.fmean(ndcg(index, spec, firsts, strangers) for _ in range(10)),
        ]
    print_table(["nDCG@10", "Alone", "With history", "First questions", "With another's history"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--table", action="append", choices=["quality", "history"])
    parser.add_argument("--only", action="append", choices=COLLECTIONS)
    parser.add_argument("--no-models", action="store_true")
    given = parser.parse_args()
    tables = given.table or ["quality", "history"]
    if "quality" in tables and not given.no_models:
        quality_table(given.data, given.only or COLLECTIONS)
    if "history" in tables:
        history_table(given.data, not given.no_models)


if __name__ == "__main__":
    main()
