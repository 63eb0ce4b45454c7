"""`learned`: chunks ranked by how their mean token vector compares with the query's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from whyrank.errors import InputError
from whyrank.index.local import LocalView
from whyrank.index.view import View
from whyrank.model import Arithmetic
from whyrank.retrieval.learned.bags import chunk_bags, shares
from whyrank.retrieval.learned.model import TokenMeans
from whyrank.retrieval.learned.model_file import read_model, stamp
from whyrank.retrieval.learned.similarity import similarity_named
from whyrank.retrieval.learned.working import written_out
from whyrank.retrieval.pipeline.parts import Retriever, local_view
from whyrank.retrieval.pipeline.query import Query
from whyrank.retrieval.pipeline.stage import Stage, argument
from whyrank.retrieval.resources import Resources
from whyrank.retrieval.vectors.exact import ChunkRows
from whyrank.scoring.arrays import Floats, Scored
from whyrank.text.analyzers import Recipe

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
        held = Counter(self.view.settings.chunk_terms(chunk.document.title, chunk.text))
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
class LearnedStage(Stage):
    model: str = argument("", path=True)
    similarity: str = "dot"

    def create(self, view: View, resources: Resources) -> Retriever:
        if not self.model:
            raise InputError("The method learned needs a model: learned(model=PATH). Make one with `whyrank train`.")
        return _FromFile(view, Path(self.model), self.similarity)
