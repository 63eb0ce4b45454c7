"""`learned`: chunks ranked by how their mean token vector compares with the query's."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whyrank.errors import InputError
from whyrank.index.views.view import LocalView, View
from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import Floats, Scored
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.method import REASONS
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Retriever, local_view
from whyrank.text.analyzers import Recipe
from whyrank.vectors.exact import ChunkRows
from whyrank.vectors.learned.bags import chunk_bags, shares
from whyrank.vectors.learned.model import Similarity, TokenMeans, read_model, similarity_named, stamp

# A token-mean score written out: each token's vector, both means and the coordinate products.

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


_NAMED_TERMS = 5


class Learned(Retriever):
    lexical = False
    name = label = "learned"
    view: LocalView

    def __init__(self, view: View, model: TokenMeans, similarity: str = "dot") -> None:
        super().__init__(local_view(view, "the method learned"))
        self.model, self._similarity = model, similarity_named(similarity)

    @cached_property
    def _rows(self) -> ChunkRows:
        return ChunkRows(self.view)

    @cached_property
    def _means(self) -> Floats:
        """Not `ChunkVectors`, whose grid would round them: a score here can be checked against the export."""
        bags = chunk_bags(self.view, self.view.numbers, self.model.rows)
        return np.asarray(shares(bags) @ self.model.table.astype(np.float64))

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        return [self._rank(query, k) for batch in self._rows.batches(queries) for query in batch]

    def _rank(self, query: Query, k: int) -> Scored:
        counts, numbers = self.terms(query), self.view.numbers
        if not (counts and self.view.total_length):
            return Scored(numbers[:0], np.zeros(0))
        if not self.model.shares(counts):
            return Scored(numbers[:k], np.zeros(len(numbers[:k])))
        return self._rows.top(self._similarity.scores(self._means, self.model.mean(counts)), k)

    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        model, counts, chunk = self.model, self.terms(query), self.view.chunk(number)
        mean = self._means[[self._rows.row_of(number)]]
        score = float(self._similarity.scores(mean, model.mean(counts))[0]) if model.shares(counts) else 0.0
        held = Counter(self.view.settings.chunk_terms(chunk))
        return written_out(model, self._similarity, score, counts, held, mean[0])

    def lacks_evidence(self, query: Query) -> bool:
        counts = self.terms(query)
        return bool(counts) and not self.model.shares(counts)

    def provenance(self) -> dict[str, Any]:
        return {"model_hash": self.model.hash, "trained_queries": list(self.model.trained_queries)}

    def warnings(self) -> list[str]:
        terms = self.view.vocabulary
        unseen = sorted(term for term in terms if term not in self.model.rows)
        if not unseen:
            return []
        named = ", ".join(unseen[:_NAMED_TERMS]) + ", …" * (len(unseen) > _NAMED_TERMS)
        problem = f"The model does not know {len(unseen):,} of the index's {len(terms):,} terms ({named})"
        return [f"{problem}, and leaves them out. Train it again to take them in."]


class _FromFile(Learned):
    def __init__(self, view: View, path: Path, similarity: str) -> None:
        self._path, self._stamp = path.absolute(), stamp(path)
        model = read_model(path)
        _check_analyzer(model.recipe, view.settings.recipe, path)
        super().__init__(view, model, similarity)

    def outdated(self) -> bool:
        return stamp(self._path) != self._stamp


def _check_analyzer(trained: Recipe, indexed: Recipe, path: Path) -> None:
    remedy = "train it again on this index"
    if trained.name != indexed.name:
        problem = f'was trained with the analyzer "{trained.name}", and this index uses "{indexed.name}".'
        raise InputError(f"{problem} Search with --analyzer {trained.name}, or {remedy}.", file=path)
    if trained != indexed:
        problem = f'was trained with another version of the stop list or stemmer of the analyzer "{trained.name}"'
        raise InputError(f"{problem}: {remedy}.", file=path)


@dataclass(frozen=True, kw_only=True)
class LearnedConfig(StageConfig):
    model: str = argument("", path=True)
    similarity: str = "dot"

    def create(self, view: View, resources: Resources) -> Retriever:
        if not self.model:
            raise InputError("The method learned needs a model: learned(model=PATH). Make one with `whyrank train`.")
        return _FromFile(view, Path(self.model), self.similarity)
