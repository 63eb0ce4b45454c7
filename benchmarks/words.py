"""What `spell` wins back after typos, what it costs, and how `technical` ranks plain questions.

    python -m benchmarks.words quality DATA
    python -m benchmarks.words speed INDEX QUERIES

DATA holds cranfield/ and scifact/ in BEIR's layout, and vaswani/ in TREC's. QUERIES is JSONL with a `text` a line.
"""

import argparse
import json
import random
import re
import statistics
import time
from pathlib import Path
from string import ascii_lowercase

from benchmarks.quality import COLLECTIONS, labelled_cases, print_header, print_row
from whyrank import Index
from whyrank.evaluation.measures import measure_run
from whyrank.search.passages import Retrieved

SEEDS = 3
MEASURE = "nDCG@10"
ACCENTED = str.maketrans("aeiouc", "àéîöüç")


def _accented(word, place, letter):
    """English has no accents to leave off, so the query gets one that the documents lack."""
    return re.sub("[aeiouc]", lambda match: match[0].translate(ACCENTED), word, count=1)


# Each takes a word, a place in it before its last letter, and any letter.
TYPOS = {
    "letter left out": lambda word, place, letter: word[:place] + word[place + 1 :],
    "letter added": lambda word, place, letter: word[:place] + letter + word[place:],
    "wrong letter": lambda word, place, letter: word[:place] + letter + word[place + 1 :],
    "letters swapped": lambda word, place, letter: word[:place] + word[place + 1] + word[place] + word[place + 2 :],
    "accent": _accented,
    "extra space": lambda word, place, letter: f"{word[: place + 1]} {word[place + 1 :]}",
    "missing space": None,
}


def with_typo(query, kind, chance, is_content):
    """One typo, in any word of four or more letters that is no stop word."""
    words = [word for word in re.finditer(r"\b[A-Za-z]{4,}\b", query) if is_content(word[0])]
    for word in chance.choices(words, k=100) if words else ():
        before, after = query[: word.start()], query[word.end() :]
        if TYPOS[kind] is None:
            typed = before + word[0] + re.sub("^ (?=[A-Za-z])", "", after)
        else:
            slip = TYPOS[kind](word[0].lower(), chance.randrange(len(word[0]) - 1), chance.choice(ascii_lowercase))
            typed = (
                before
                + (slip.upper() if word[0].isupper() else slip.capitalize() if word[0].istitle() else slip)
                + after
            )
        if typed.lower() != query.lower():
            return typed
    return query


def ndcg(index, cases, queries, method="bm25"):
    rankings = index.search_many(queries, k=10, method=method)
    run = {case.id: Retrieved(hits.doc_ids, hits.scores) for case, hits in zip(cases, rankings, strict=True)}
    return measure_run(cases, run, [MEASURE]).means[MEASURE].value


def measured(source):
    index, cases = Index.build(source), labelled_cases(source)
    queries = [case.query for case in cases]
    figures = {
        "clean": ndcg(index, cases, queries),
        "clean, spell": ndcg(index, cases, queries, "spell | bm25"),
        "technical": ndcg(Index.build(source, analyzer="technical"), cases, queries),
    }
    for kind in TYPOS:
        chances = [random.Random(f"{kind} {seed}") for seed in range(SEEDS)]
        sets = [[with_typo(query, kind, chance, index.analyze) for query in queries] for chance in chances]
        for method in ("bm25", "spell | bm25"):
            figures[kind, method] = statistics.fmean(ndcg(index, cases, typed, method) for typed in sets)
    for method in ("bm25", "spell | bm25"):
        figures["all", method] = statistics.fmean(figures[kind, method] for kind in TYPOS)
    return figures


def won_back(figures, kind):
    return (figures[kind, "spell | bm25"] - figures[kind, "bm25"]) / (figures["clean"] - figures[kind, "bm25"])


def quality(arguments):
    collections = [measured(arguments.data / path) for path in COLLECTIONS.values()]
    print_header(MEASURE, *COLLECTIONS)
    for label, key in [
        ("`bm25`", "clean"),
        ("`bm25`, `--analyzer technical`", "technical"),
        ("`spell \\| bm25`", "clean, spell"),
        ("One typo, `bm25`", ("all", "bm25")),
        ("One typo, `spell \\| bm25`", ("all", "spell | bm25")),
    ]:
        print_row(label, *(f"{figures[key]:.4f}" for figures in collections))
    for kind in ("all", *TYPOS):
        print_row(f"Won back: {kind}", *(f"{won_back(figures, kind):.0%}" for figures in collections))


def speed(arguments):
    """Each method gets a newly opened index, is warmed on a third of the queries, and is timed on the others."""
    queries = [json.loads(line)["text"] for line in arguments.queries.read_text("utf-8").splitlines()]
    warming, timed = queries[: len(queries) // 3], queries[len(queries) // 3 :]
    print_header("CPU seconds", "`bm25`", "`spell \\| bm25`", "Ratio")
    for label, search in [
        ("In one batch", lambda index, method: index.search_many(timed, method=method)),
        ("One call a query", lambda index, method: [index.search(query, method=method) for query in timed]),
    ]:
        seconds = {"bm25": [], "spell | bm25": []}
        for method in [*seconds] * 3:
            index = Index.open(arguments.index)
            index.search_many(warming, method=method)
            start = time.process_time()
            search(index, method)
            seconds[method].append(time.process_time() - start)
        plain, spelt = map(min, seconds.values())
        print_row(label, f"{plain:.2f}", f"{spelt:.2f}", f"{spelt / plain:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for run, paths in [(quality, ["data"]), (speed, ["index", "queries"])]:
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        for path in paths:
            command.add_argument(path, type=Path)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
