"""What the default analyzer gains over `english`, and what `spell` wins back after typos.

    python -m benchmarks.words DATA

DATA holds the collections of `benchmarks.models`, and xquad/. It takes a minute of one core.
"""

import argparse
import random
import re
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from string import ascii_lowercase

from benchmarks.models import COLLECTIONS, answerable, ndcg
from benchmarks.quality import LANGUAGES, print_header, print_row
from whyrank import Index
from whyrank.evaluation.case_files import cases_of

SPELL = "spell | bm25"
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


def row(name, source, cases, *, typos):
    index, chance = Index.build(source), random.Random(0)
    figures = [ndcg(Index.build(source, analyzer="english"), "bm25", cases)]
    figures += [ndcg(index, method, cases) for method in ("bm25", SPELL)]
    if typos:
        kinds = zip(cases, cycle(TYPOS))
        typed = [
            replace(c, query=with_typo(c.query, kind, chance, lambda w: index.analyze(w.lower()))) for c, kind in kinds
        ]
        figures += [ndcg(index, method, typed) for method in ("bm25", SPELL)]
    print_row(name, *(f"{figure:.3f}".lstrip("0") for figure in figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print_header("nDCG@10 of `bm25`", "`english`", "`auto`", "With `spell`", "One typo", "With `spell`")
    for name in COLLECTIONS:
        source = data / name / ("doc-text.trec" if name == "vaswani" else "corpus.jsonl")
        row(name, source, answerable(data, name), typos=True)
    for language in LANGUAGES:
        source = data / "xquad" / f"xquad.{language}.json"
        row(f"XQuAD {language}", source, cases_of(source), typos=False)


if __name__ == "__main__":
    main()
