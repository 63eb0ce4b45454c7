"""The arithmetic that the lab lays out to be read: vectors step by step, and BM25's parts on a tiny collection."""

from typing import Any

import numpy as np

from whyrank.scoring.weightings import Bm25, bm25_idf
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.pipeline import Pipeline
from whyrank.search.results import Ranking
from whyrank.search.stages.learned import Learned
from whyrank.vectors.learned.model import SIMILARITIES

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


# BM25's three parts on a collection small enough to redo by hand, computed by the formula that scores.

CHUNKS = 10
AVERAGE_LENGTH = 20
_MOST_REPEATS = 10
_LONGEST = 100


def hand_checks(*, df: int, tf: int, length: int, k1: float, b: float) -> dict[str, Any]:
    """Each part varies one input. Saturation is that of a chunk of average length; the length penalty, of one match.

    >>> checks = hand_checks(df=5, tf=2, length=40, k1=1.2, b=0.75)
    >>> [round(checks[name]["value"], 6) for name in ("rarity", "saturation", "length")]  # ln 2, 4.4 / 3.2, 2.2 / 3.1
    [0.693147, 1.375, 0.709677]
    """
    bm25, idf = Bm25(k1=k1, b=b), bm25_idf(df, CHUNKS)

    def weight(tf: int, length: int, idf: float = 1.0) -> float:
        return float(bm25.in_chunks(np.array([float(tf)]), idf, np.array([float(length)]), AVERAGE_LENGTH)[0])

    def part(at: int, value: float, working: str, points: dict[int, float]) -> dict[str, Any]:
        return {"at": at, "value": value, "working": working, "points": list(points.items())}

    return {
        "rarity": part(
            df,
            idf,
            f"ln(1 + ({CHUNKS} − {df} + 0.5) / ({df} + 0.5))",
            {each: bm25_idf(each, CHUNKS) for each in range(1, CHUNKS + 1)},
        ),
        "saturation": part(
            tf,
            weight(tf, AVERAGE_LENGTH),
            f"{tf} × {k1 + 1:g} / ({tf} + {k1:g})",
            {0: 0.0} | {each: weight(each, AVERAGE_LENGTH) for each in range(1, _MOST_REPEATS + 1)},
        ),
        "length": part(
            length,
            weight(1, length),
            f"{k1 + 1:g} / (1 + {k1:g} × ({1 - b:g} + {b:g} × {length} / {AVERAGE_LENGTH}))",
            {each: weight(1, each) for each in range(5, _LONGEST + 1, 5)},
        ),
        "score": {"value": weight(tf, length, idf), "working": bm25.working(1, tf, idf, length, AVERAGE_LENGTH)},
    }
