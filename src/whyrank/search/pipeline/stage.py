"""The three roles in a pipeline, each bound to one view: rewriter, retriever and reranker."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from whyrank import progress
from whyrank.errors import InputError
from whyrank.index.views.view import LocalView, View
from whyrank.model import Arithmetic
from whyrank.scoring.arrays import AllScores, Scored
from whyrank.search.pipeline.query import Query
from whyrank.text.matches import unknown_words
from whyrank.vectors.top_k import AllHits, TopK

Search = Callable[[Sequence[Query], int], list[Scored]]  # The k best chunks for each query.


def local_view(view: View, what: str) -> LocalView:
    """For a stage that needs every chunk at hand."""
    if view.local is None:
        raise InputError(f"A cluster cannot serve {what} exactly. Use bm25, rm3, tfidf or keyword, or a local index.")
    return view.local


class Stage:
    name: str = ""  # That of its stage. `create_pipeline` sets both.
    stage: object = None
    inner: Sequence["Stage"] = ()
    approximate = False  # Whether it may miss a chunk that scores higher than its hits.

    def __init__(self, view: View) -> None:
        self.view = view

    def walk(self) -> Iterator["Stage"]:
        yield self
        for part in self.inner:
            yield from part.walk()

    def terms(self, query: Query) -> Mapping[str, float]:
        """The terms that are looked for, with their counts or weights."""
        return self.view.settings.analyzer.counts(query.text) if query.terms is None else query.terms

    def details(self, query: Query, number: int) -> Arithmetic | None:
        """Steps and statistics that cost too much for every hit, and so only `explain` asks for."""
        return None

    def made_up_for(self, query: Query, number: int) -> Mapping[str, float]:
        """The query's terms that this stage finds in a chunk in another form, such as a synonym, and how often."""
        return {}

    def vouches(self, query: Query, number: int) -> str:
        """Why a chunk is what was asked for, whatever words it holds. Empty unless this stage knows that."""
        return ""

    def provenance(self) -> dict[str, Any]:
        """What a report or a lock needs beside the spec to repeat a run, such as the hash of a model."""
        return {}

    def warnings(self) -> list[str]:
        """What the user should know about this stage on this index, such as chunks that a model cut short."""
        return []

    def outdated(self) -> bool:
        """Whether a file that it read has changed since, so that it must be created again."""
        return False


class Rewriter(Stage):
    """Override `rewritten` or, to work in batches or to search first, `rewrite`."""

    # Rewriters run by turn, however they are written: syntax (0), the text (1), the terms (2), then searches (3).
    turn: ClassVar[int] = 2
    later: Sequence["Rewriter"] = ()  # Those that run after it, which the pipeline sets.

    def rewrite(self, queries: Sequence[Query], search: Search) -> list[Query]:
        return list(map(self.rewritten, queries))

    def rewritten(self, query: Query) -> Query:
        return query

    def still_unknown(self, query: Query, words: list[str]) -> list[str]:
        """The query's unknown words, less those that this stage has made up for."""
        return words


class Retriever(Stage, ABC):
    lexical = True  # Whether a chunk that shares no term with the query is never a hit.
    label = "lexical"  # What explanations call it, as a side of `fuse`.
    obeys_conditions = False  # If not, the pipeline drops the hits that fail a query's condition.

    @abstractmethod
    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        """The k best chunks for each query: by score descending, then document id, then start."""

    @abstractmethod
    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        """How `rank` scores one eligible chunk."""

    def all_scores(self, queries: Sequence[Query]) -> Iterator[AllScores]:
        """For fusion. A chunk that is no hit scores 0, or as low as the worst hit."""
        view = local_view(self.view, "a fused method")
        for scored in self.rank(queries, max(view.size, 1)):
            scores, hits = (
                np.full(view.snapshot.slots, scored.scores.min(initial=0.0)),
                np.zeros(view.snapshot.slots, bool),
            )
            scores[scored.numbers], hits[scored.numbers] = scored.scores, True
            yield AllScores(scores[view.numbers], hits[view.numbers])

    def top_k(self, queries: Sequence[Query]) -> Iterator[TopK]:
        """For fusion and history, which need the scores of given chunks too. Conditions are left to them."""
        return map(AllHits, self.rank(queries, max(self.view.size, 1)))

    def floor(self) -> float:
        """What a chunk scores that has nothing to do with the query: 0 or more, and under 1."""
        return 0.0

    def shares_a_term(self, query: Query, number: int) -> bool:
        return any(self.view.tfs(number, list(self.terms(query))))

    def marked_terms(self, query: Query) -> Mapping[str, float]:
        """The terms that count as matches in a hit's text."""
        return self.terms(query)

    def unknown_terms(self, query: Query) -> list[str]:
        """The query's words, folded but not stemmed, that no eligible chunk holds or the analyzer cannot read."""
        return unknown_words(self.view.settings.analyzer, query.text, self.view.dfs)

    def reason(self, query: Query) -> str:
        """Why it has no hits, as a key of `REASONS`."""
        if not self.terms(query):
            return "empty_query"
        if not self.view.total_length:
            return "no_eligible_documents" if self.view.policy and not self.view.size else "empty_index"
        return "no_known_terms"

    def lacks_evidence(self, query: Query) -> bool:
        """Whether the query's hits are a mere tie."""
        return False


class Reranker(Stage, ABC):
    depth: int | None = None  # How many hits it is given. None for one that sees all, and may drop or lift some.

    @abstractmethod
    def reorder(self, query: Query, hits: Scored) -> Scored:
        """Best first, with scores that never rise."""

    def reorder_all(self, queries: Sequence[Query], rankings: Sequence[Scored]) -> Iterable[Scored]:
        """Override it where many queries cost less together."""
        with progress.task("Reranking", len(queries)) as advance:
            for query, hits in zip(queries, rankings, strict=True):
                yield self.reorder(query, hits) if len(hits.numbers) else hits
                advance(1)

    def finally_scored(self, query: Query, first: Scored, number: int, before: Arithmetic) -> Arithmetic:
        """`arithmetic` for one without a depth, which is shown only the first hit, and any chunk."""
        return before

    def arithmetic(self, query: Query, hits: Scored, place: int, before: Arithmetic) -> Arithmetic:
        """How `reorder` scores `hits[place]`, which the stages before it scored as `before` says."""
        return before
