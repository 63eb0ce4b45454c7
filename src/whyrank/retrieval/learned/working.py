"""A token-mean score written out: each token's vector, both means and the coordinate products."""

import math
from collections.abc import Mapping
from typing import Any

from whyrank.model import Arithmetic, TermScore
from whyrank.retrieval.learned.model import TokenMeans
from whyrank.retrieval.learned.similarity import Similarity
from whyrank.retrieval.method import REASONS
from whyrank.scoring.arrays import Floats

_SHOWN_COORDINATES = 8
_SHOWN_TOKENS = 30


def written_out(
    model: TokenMeans,
    similarity: Similarity,
    score: float,
    query: Mapping[str, float],
    chunk: Mapping[str, float],
    chunk_mean: Floats,
) -> Arithmetic:
    """`query` and `chunk` count tokens. The steps are abridged for a large model; the statistics never are."""
    query_mean, terms = model.mean(query), []
    for token, share in model.shares(query).items():
        alone = similarity.part(model.vector(token), query_mean, chunk_mean)
        terms.append(TermScore(token, share * alone, int(chunk.get(token, 0)), working=f"{share:.6g} × {alone:.6f}"))
    products = query_mean * chunk_mean + 0.0  # Adding zero turns −0 into 0.
    statistics = {
        "model_hash": model.hash,
        "dim": model.dim,
        "query_tokens": _tokens(model, query),
        "chunk_tokens": _tokens(model, chunk),
        "query_mean": query_mean.tolist(),
        "chunk_mean": chunk_mean.tolist(),
        "products": products.tolist(),
    }
    steps = (
        f"score = {similarity.formula}; a mean is over the tokens that the model knows, repeats included",
        *_side(model, "query", query, query_mean),
        *_side(model, "chunk", chunk, chunk_mean),
        f"coordinate products = {_shown(products)}, which sum to {products.sum():.6f}",
        *(
            f"length of the {name} {_shown(vector)} = {math.hypot(*vector):.6f}"
            for name, vector in similarity.measured(query_mean, chunk_mean).items()
        ),
        f"a token's part = its share of the query × {similarity.part_formula}" if terms else REASONS["no_evidence"],
    )
    return Arithmetic(score, tuple(terms), steps, statistics)


def _tokens(model: TokenMeans, counts: Mapping[str, float]) -> list[dict[str, Any]]:
    return [
        {"token": token, "count": int(counts[token]), "vector": model.vector(token).tolist()}
        for token in model.shares(counts)
    ]


def _side(model: TokenMeans, name: str, counts: Mapping[str, float], mean: Floats) -> list[str]:
    known = list(model.shares(counts))
    labels = {token: f"{counts[token]:g} × {token}" for token in known[:_SHOWN_TOKENS]}
    width = max(map(len, labels.values()), default=0)
    lines = [f"  {label:<{width}}  {_shown(model.vector(token))}" for token, label in labels.items()]
    if len(known) > len(labels):
        lines.append(f"  … and {len(known) - len(labels)} more")
    if unknown := sorted(set(counts).difference(known)):
        lines.append(f"  left out, as unknown to the model: {', '.join(unknown)}")
    return [f"{name} tokens:", *lines, f"{name} mean = {_shown(mean)}"]


def _shown(vector: Floats) -> str:
    """
    >>> import numpy as np
    >>> _shown(np.array([0.5, -1]))
    '( 0.5000, -1.0000)'
    """
    hidden = len(vector) - _SHOWN_COORDINATES
    shown = ", ".join(f"{coordinate: .4f}" for coordinate in vector[:_SHOWN_COORDINATES])
    return f"({shown}, … {hidden} more)" if hidden > 0 else f"({shown})"
