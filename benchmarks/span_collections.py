"""Public collections with labelled spans, as cases: `python -m benchmarks.span_collections` writes them as files."""

import argparse
import csv
import json
from pathlib import Path

from whyrank.evaluation.case_files import write_cases
from whyrank.evaluation.cases import Case, cases_from_dicts
from whyrank.evaluation.queries import read_json_lines, read_queries

WORK = Path(__file__).parent / "work"
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def scifact_cases(folder: Path) -> list[Case]:
    """One requirement for each abstract with evidence. Any one of its rationales, a set of sentences, meets it."""
    claims = read_queries(folder / "queries.jsonl")
    texts = {record["_id"]: record["text"] for _, record in read_json_lines(folder / "corpus.jsonl", "utf-8")}
    cases: dict[str, dict] = {}
    for _, evidence in read_json_lines(folder / "evidence.jsonl", "utf-8"):
        claim, doc_id = evidence["query_id"], evidence["doc_id"]
        rationales = [
            [{"doc_id": doc_id, "quote": texts[doc_id][start:end], "start": start, "end": end} for start, end in spans]
            for spans in evidence["rationales"]
        ]
        case = cases.setdefault(claim, {"id": claim, "query": claims[claim], "split": evidence["split"], "spans": []})
        case["spans"].append({"any": rationales})
    return cases_from_dicts(cases.values())


def chunking_evaluation_cases(folder: Path) -> list[Case]:
    """Every reference is required. The documents are the files of `folder / "corpora"`."""
    questions = enumerate(chunking_evaluation_references(folder), 1)
    return cases_from_dicts({"id": number, "query": query, "spans": spans} for number, (query, spans) in questions)


def chunking_evaluation_references(folder: Path) -> list[tuple[str, list[dict]]]:
    with (folder / "questions_df.csv").open(encoding="utf-8", newline="") as table:
        return [(row["question"], _references(row)) for row in csv.DictReader(table)]


def _references(row: dict[str, str]) -> list[dict]:
    doc_id = f"{row['corpus_id']}.md"
    return [
        {"doc_id": doc_id, "quote": span["content"], "start": span["start_index"], "end": span["end_index"]}
        for span in json.loads(row["references"])
    ]


# By the name of its folder: where the documents are within it, and its converter.
COLLECTIONS = {"chunking_evaluation": ("corpora", chunking_evaluation_cases), "scifact": (".", scifact_cases)}


def data_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=DATA, help=f"holds the folders {' and '.join(COLLECTIONS)}")
    data = parser.parse_args().data
    for name in COLLECTIONS:
        if not (data / name).is_dir():
            parser.error(f"{data / name} is missing. Name the folder that holds it with --data.")
    return data


def converted(data: Path, name: str) -> list[Case]:
    """The collection's cases, which are also written to work/NAME.cases.jsonl."""
    cases = COLLECTIONS[name][1](data / name)
    WORK.mkdir(exist_ok=True)
    write_cases(WORK / f"{name}.cases.jsonl", cases)
    return cases


def main() -> None:
    data = data_folder(__doc__)
    for name in COLLECTIONS:
        print(f"{len(converted(data, name))} cases in {WORK / name}.cases.jsonl")


if __name__ == "__main__":
    main()
