"""`learned`, trained on SciFact's train split and measured on its test split, through the public interface.

    python -m benchmarks.learned_scifact DATA

DATA holds scifact/ in BEIR's layout. A model can gain by memorising the documents that its training queries point to,
so the test queries are also measured without those that share a relevant document, or their wording, with training.
"""

import argparse
import csv
import json
import statistics
import tempfile
import time
from pathlib import Path

import whyrank

MEASURE = "nDCG@10"


def cases_of(folder, split):
    lines = (folder / "queries.jsonl").read_text(encoding="utf-8").splitlines()
    queries, cases = {query["_id"]: query["text"] for query in map(json.loads, lines)}, {}
    with (folder / "qrels" / f"{split}.tsv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            name = row["query-id"]
            case = cases.setdefault(name, {"id": name, "query": queries[name], "relevant": {}, "split": split})
            case["relevant"][row["corpus-id"]] = int(row["score"])
    return list(cases.values())


def free_of_overlap(test, train):
    documents = {doc_id for case in train for doc_id in case["relevant"]}
    wordings = {case["query"] for case in train}
    return {case["id"] for case in test if documents.isdisjoint(case["relevant"]) and case["query"] not in wordings}


def trained_methods(index, train, folder):
    methods = {}
    for name, pairs in {"train split": train, "corpus alone": None}.items():
        start, file = time.process_time(), folder / f"{name}.model"
        model = whyrank.train(index, pairs)
        seconds, losses = time.process_time() - start, model.losses
        print(f"{name}: {model.pairs} pairs, {len(losses) - 1} updates, {model.parameters:,} parameters, ", end="")
        print(f"loss {losses[0]:.3f} to {losses[-1]:.3f}, {seconds:.1f} CPU seconds")
        model.save(file)
        methods[f"`learned`, {name}"] = f'learned(model="{file}")'
        methods[f"`learned`, {name}, cosine"] = f'learned(model="{file}",similarity=cosine)'
    return methods


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    source = parser.parse_args().data / "scifact"
    if not source.is_dir():
        parser.error(f"{source} is not a folder. Give the one that holds the collections.")
    index = whyrank.Index.build(source, analyzer="english", chunk="document")
    train, test = cases_of(source, "train"), cases_of(source, "test")
    free, every = free_of_overlap(test, train), {case["id"] for case in test}
    groups = {"All": every, "Overlapping": every - free, "Free of overlap": free}
    with tempfile.TemporaryDirectory() as folder:
        methods = {"`bm25`": "bm25", **trained_methods(index, train, Path(folder))}
        report = whyrank.evaluate(index, test, methods=methods, measures=[MEASURE])
        print(f"\n| {MEASURE} |", " | ".join(f"{name} ({len(ids)})" for name, ids in groups.items()), "|")
        print("|---" * (len(groups) + 1) + "|")
        for run in report.runs:
            values = {case.id: case.measures[MEASURE] for case in run.cases}
            means = (statistics.fmean(values[name] for name in ids) for ids in groups.values())
            print(f"| {run.label} |", " | ".join(f"{mean:.4f}" for mean in means), "|")
        print("", *report.warnings, sep="\n")


if __name__ == "__main__":
    main()
