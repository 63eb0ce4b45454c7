"""Vectors laid out to be read: a learned ranking step by step, and three similarities on three notices."""

from typing import Any

import numpy as np

from whyrank.retrieval.learned.method import Learned
from whyrank.retrieval.learned.similarity import SIMILARITIES
from whyrank.retrieval.method import Method
from whyrank.retrieval.pipeline.pipeline import Pipeline
from whyrank.retrieval.ranking import Ranking

_SHOWN_CHUNKS = 12
_SHOWN_CHARACTERS = 160

# The vectors are chosen, not trained: one is long, one points as the query does, and one lies near it.
QUESTION = "When does the library close?"
NOTICES = (
    ("Last year: the library closes at ten", True, (4.0, 3.0)),
    ("The library closes at six", False, (1.0, 0.5)),
    ("The café closes at four", False, (2.0, 2.0)),
)


def vector_tables(learned: Learned, query: str) -> dict[str, Any]:
    """Each query token's vector, their mean, and the best chunks' means with their products."""
    method = Method("learned", Pipeline([learned]))
    model, counts, scored = learned.model, method.query_terms(query), method.rank([query], _SHOWN_CHUNKS)[0]
    ranking, chunks = Ranking(method, query, scored), []
    for hit, number in zip(ranking, scored.numbers.tolist(), strict=True):
        working = method.arithmetic(query, number).statistics
        text = hit.text[:_SHOWN_CHARACTERS] + "…" * (len(hit.text) > _SHOWN_CHARACTERS)
        shown = {"rank": hit.rank, "id": hit.id, "doc_id": hit.doc_id, "text": text, "score": hit.score}
        chunks.append(shown | {"mean": working["chunk_mean"], "products": working["products"]})
    return {
        "query": query,
        "tokens": [
            {"token": token, "count": counts[token], "vector": model.vector(token).tolist()}
            for token in model.shares(counts)
        ],
        "mean": model.mean(counts).tolist(),
        "unknown_terms": ranking.unknown_terms,
        "reason": ranking.reason,
        "chunks": chunks,
    }


def compare_similarities(query: tuple[float, float]) -> dict[str, Any]:
    """Each notice's score under each similarity, and the places of the best. A distance is negated.

    >>> compare_similarities((2, 1))["best"]
    {'dot': [0], 'cosine': [1], 'distance': [2]}
    """
    vectors = np.array([vector for _, _, vector in NOTICES])
    scores = {name: similarity.scores(vectors, np.array(query, float)) for name, similarity in SIMILARITIES.items()}
    return {
        "question": QUESTION,
        "query": query,
        "notices": [{"text": text, "outdated": outdated, "vector": vector} for text, outdated, vector in NOTICES],
        "scores": {name: each.tolist() for name, each in scores.items()},
        "best": {name: np.flatnonzero(np.isclose(each, each.max())).tolist() for name, each in scores.items()},
    }
