from fractions import Fraction

import numpy as np
import pytest

from whyrank import Index
from whyrank.retrieval.index import bind
from whyrank.retrieval.vectors.exact import ChunkVectors, on_grid


def table(vectors):
    return ChunkVectors(bind(Index.build(["kiln"] * len(vectors)), "bm25").view, vectors)


@pytest.mark.parametrize("width", [1, 4, 31, 384, 4096])
def test_scores_equal_exact_rational_arithmetic(width):
    random = np.random.default_rng(width)
    # Coordinates of one sign and near their largest leave the least room in a float64.
    rows, queries = (random.uniform(0.9, 1, (n, width)) * 2.0 ** random.integers(-9, 9, (n, 1)) for n in (3, 2))
    scores = table(rows).scores(queries)
    for query, found in zip(on_grid(queries), scores, strict=True):
        exact = [sum(Fraction(a) * Fraction(b) for a, b in zip(query, row, strict=True)) for row in on_grid(rows)]
        assert list(map(Fraction, found)) == exact
    assert scores == pytest.approx(queries @ rows.T, rel=1e-6)


def test_a_score_depends_on_neither_row_nor_batch():
    random = np.random.default_rng(0)
    distinct, queries = random.normal(size=(7, 384)), random.normal(size=(33, 384))
    kinds = random.integers(0, 7, 1500)
    vectors, few = table(distinct[kinds]), table(distinct)
    expected = np.array([[few.score(query, row) for row in range(7)] for query in queries])[:, kinds]
    assert (vectors.scores(queries) == expected).all()
    assert (vectors.scores(queries[5:6]) == expected[5]).all()


def test_equal_vectors_come_in_order_of_id():
    view = bind(Index.build([{"id": doc_id, "text": "kiln"} for doc_id in "dbca"]), "bm25").view
    vectors = ChunkVectors(view, np.array([[0.1, 0.2], [0.3, 0.7], [0.3, 0.7], [0.3, 0.7]]))
    assert view.doc_ids(vectors.top(vectors.scores(np.ones((1, 2)))[0], 2).numbers) == ["b", "c"]
