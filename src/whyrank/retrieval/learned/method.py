"""`learned`: chunks ranked by how their mean token vector compares with the query's."""

from collections import Counter
from collections.abc import Sequence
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
from whyrank.retrieval.method import Method, local_view
from whyrank.scoring.arrays import Floats, Scored
from whyrank.scoring.plain import best
from whyrank.text.analyzers import Recipe


class Learned(Method):
    lexical = False
    view: LocalView

    def __init__(self, view: View, model: TokenMeans, similarity: str = "dot") -> None:
        super().__init__(local_view(view, "the method learned"))
        self.spec, self.model, self._similarity = "learned", model, similarity_named(similarity)

    @cached_property
    def _means(self) -> Floats:
        """In the order of `view.numbers`."""
        bags = chunk_bags(self.view, self.view.numbers, self.model.rows)
        return np.asarray(shares(bags) @ self.model.table.astype(np.float64))

    def rank(self, queries: Sequence[str], k: int, threads: int = 1) -> list[Scored]:
        return [self._rank(query, k) for query in queries]

    def _rank(self, query: str, k: int) -> Scored:
        counts, numbers = self.query_terms(query), self.view.numbers
        if not (counts and self.view.total_length):
            return Scored(numbers[:0], np.zeros(0))
        if not self.model.shares(counts):
            return Scored(numbers[:k], np.zeros(len(numbers[:k])))
        scores = self._similarity.scores(self._means, self.model.mean(counts))
        return best(numbers, scores, k, self.view.snapshot.tie_ranks)

    def arithmetic(self, query: str, number: int) -> Arithmetic:
        model, counts, chunk = self.model, self.query_terms(query), self.view.chunk(number)
        mean = self._means[self.view.numbers == number]
        score = float(self._similarity.scores(mean, model.mean(counts))[0]) if model.shares(counts) else 0.0
        held = Counter(self.view.settings.chunk_terms(chunk.document.title, chunk.text))
        return written_out(model, self._similarity, score, counts, held, mean[0])

    def unknown_terms(self, query: str) -> list[str]:
        """Here the model decides: it may know a word from a training query, and not one from a newer document."""
        analyzer = self.view.settings.analyzer
        firsts = {token: terms[0] for token in analyzer.tokens(query) if (terms := analyzer.token_terms(token))}
        unknown = [token for token, term in firsts.items() if term not in self.model.rows]
        return unknown + list(dict.fromkeys(analyzer.unread(query)))

    def reason(self, query: str, scored: Scored) -> str | None:
        if len(scored.numbers) and not self.model.shares(self.query_terms(query)):
            return "no_evidence"
        return super().reason(query, scored)

    def provenance(self) -> dict[str, Any]:
        return {"model_hash": self.model.hash, "trained_queries": list(self.model.trained_queries)}

    def warnings(self) -> list[str]:
        terms = self.view.vocabulary
        unseen = sum(term not in self.model.rows for term in terms)
        advice = "and leaves them out. Train it again to take them in."
        return [f"The model does not know {unseen:,} of the index's {len(terms):,} terms, {advice}"] if unseen else []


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


def learned(view: View, *, model: str = "", similarity: str = "dot") -> Method:
    if not model:
        raise InputError("The method learned needs a model: learned(model=PATH). Make one with `whyrank train`.")
    return _FromFile(view, Path(model), similarity)
