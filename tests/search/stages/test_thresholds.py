"""Fusion from each side's best hits must equal the fusion that scores every chunk."""

import random
import zlib

import numpy as np
import pytest

from whyrank import Index
from whyrank.search.stages import fusion

WORDS = [f"w{n}" for n in range(80)]


def hashed(texts):
    """Unrelated to the words, so that the two sides disagree and the search must go deep. Some vectors are 0."""
    seeds = [zlib.crc32(text.encode()) for text in texts]
    return [np.random.default_rng(seed).normal(size=8) * bool(seed % 11) for seed in seeds]


def seen(method, where, encoder=hashed):
    rng = random.Random(0)

    def text(longest):
        return " ".join(rng.choices(WORDS, [1 / n for n in range(1, 81)], k=rng.randint(1, longest)))

    index = Index.build([{"id": f"{rng.random()}", "text": text(12), "n": n} for n in range(700)], encoder=encoder)
    index.update(add=[{"id": "new", "text": text(5), "n": 999}, {"id": "blank", "text": "", "n": 999}])
    queries, options = ["", "zebra", *(text(4) for _ in range(6))], {"method": method, "where": where}
    found = [(each.doc_ids, each.scores) for k in (1, 10, 800) for each in index.search_many(queries, k, **options)]
    return found, [index.explain(query, "new", **options) for query in queries[2:4]]


@pytest.mark.parametrize(
    ("method", "where"),
    [
        ("hybrid", None),
        ("hybrid(weight=0.2)", "n>300"),
        ("hybrid(weight=0)", None),
        ("hybrid(weight=1)", "n>600"),
        ("hybrid(fusion=strength)", "n>100"),
        ("fuse(keyword, tfidf)", None),
        ("fuse(bm25 | proximity, fuse(rm3, dense), dense)", None),
    ],
)
def test_thresholds_give_the_exhaustive_ranking_and_explanation(method, where, monkeypatch):
    exhaustive = seen(method, where)
    monkeypatch.setattr(fusion, "TOP_K_FROM", 0)
    assert seen(method, where) == exhaustive


@pytest.mark.parametrize("shared", [2, 6])
@pytest.mark.parametrize("side", ["dense", "dense | proximity"])
def test_they_do_so_with_a_model_whose_cosines_are_all_high(side, shared, monkeypatch):
    def encoder(texts):
        return [[*vector, shared * vector.any()] for vector in hashed(texts)]

    exhaustive = seen(f"fuse(bm25, {side}, fusion=strength)", "n>100", encoder)
    monkeypatch.setattr(fusion, "TOP_K_FROM", 0)
    assert seen(f"fuse(bm25, {side}, fusion=strength)", "n>100", encoder) == exhaustive
