from fractions import Fraction

import numpy as np
import pytest

from whyrank import Index
from whyrank.search.index import bind
from whyrank.vectors.exact import ChunkRows, on_grid
from whyrank.vectors.scan import ChunkVectors


def table(vectors):
    return ChunkVectors.of(bind(Index.build(["kiln"] * len(vectors)), "bm25").view, vectors)


def scores(vectors, queries):
    return np.array([found.scores for found in vectors.all_scores(queries)])


@pytest.mark.parametrize("width", [1, 4, 31, 384, 4096])
def test_scores_equal_exact_rational_arithmetic(width):
    random = np.random.default_rng(width)
    # Coordinates of one sign and near their largest leave the least room in a float64.
    rows, queries = (random.uniform(0.9, 1, (n, width)) * 2.0 ** random.integers(-9, 9, (n, 1)) for n in (3, 2))
    found = scores(table(rows), queries)
    for query, its in zip(on_grid(queries), found, strict=True):
        exact = [sum(Fraction(a) * Fraction(b) for a, b in zip(query, row, strict=True)) for row in on_grid(rows)]
        assert list(map(Fraction, its)) == exact
    assert found == pytest.approx(queries @ rows.T, rel=1e-6)


def test_a_score_depends_on_neither_row_nor_batch():
    random = np.random.default_rng(0)
    distinct, queries = random.normal(size=(7, 384)), random.normal(size=(33, 384))
    kinds = random.integers(0, 7, 1500)
    vectors, few = table(distinct[kinds]), table(distinct)
    expected = np.array([few.scores_of(query, few.view.numbers) for query in queries])[:, kinds]
    assert (scores(vectors, queries) == expected).all()
    assert (scores(vectors, queries[5:6]) == expected[5]).all()


def test_equal_vectors_come_in_order_of_id():
    view = bind(Index.build([{"id": doc_id, "text": "kiln"} for doc_id in "dbca"]), "bm25").view
    vectors = ChunkVectors.of(view, np.array([[0.1, 0.2], [0.3, 0.7], [0.3, 0.7], [0.3, 0.7]]))
    assert view.doc_ids(next(vectors.top_k(np.ones((1, 2)))).top(2).numbers) == ["b", "c"]


@pytest.mark.parametrize("spread", [1, 1e-6])
def test_the_float32_scan_equals_scoring_every_chunk(spread):
    """With the smaller spread, the scores differ by less than float32 can tell."""
    random = np.random.default_rng(1)
    vectors = table(random.normal(size=384) + spread * random.normal(size=(600, 384)))
    queries = np.vstack([random.normal(size=(9, 384)), np.zeros(384)])
    for leaders, (every, hits) in zip(vectors.top_k(queries), vectors.all_scores(queries), strict=True):
        for k in (1, 10, 700):
            found, expected = leaders.top(k), ChunkRows(vectors.view).top(every, k, hits)
            assert (found.numbers.tolist(), found.scores.tolist()) == (
                expected.numbers.tolist(),
                expected.scores.tolist(),
            )
        assert leaders.lowest() == min(0, every.min())
