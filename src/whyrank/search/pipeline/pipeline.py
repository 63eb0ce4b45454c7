"""Runs rewriters, a retriever and rerankers in turn. A pipeline is itself a retriever, so `fuse` can join several."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from functools import partial
from itertools import islice

import numpy as np
from msgspec.structs import replace

from whyrank import progress
from whyrank.caching import Memo
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import AllScores, Scored, deeper
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.history import Conversation
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Reranker, Retriever, Rewriter, Search, Stage
from whyrank.vectors.top_k import TopK

Change = Callable[[Sequence[Query], Sequence[Scored]], Iterable[Scored]]

_REMEMBERED_QUERIES = 1024
_SLICE_QUERIES = 256  # What the rewriters make of many more would outlive the garbage collector's cheap passes.


def create_pipeline(
    stages: Sequence[StageConfig], view: View, resources: Resources, made: Sequence[Stage] = ()
) -> "Pipeline":
    """A part in `made` is used again where its stage is the same."""
    parts = []
    for stage in (each for written in stages for each in written.expanded()):
        same = next((copy(part) for part in made if part.stage == stage), None)
        parts.append(same or stage.create(view, resources))
        parts[-1].name, parts[-1].stage = stage.name, stage
    return Pipeline(parts)


class Pipeline(Retriever):
    obeys_conditions = True

    def __init__(self, parts: Sequence[Stage]) -> None:
        (self.retriever,) = (part for part in parts if isinstance(part, Retriever))
        self.rewriters = sorted((part for part in parts if isinstance(part, Rewriter)), key=lambda part: part.turn)
        self.rerankers = [part for part in parts if isinstance(part, Reranker)]
        super().__init__(self.retriever.view)
        for place, rewriter in enumerate(self.rewriters):
            rewriter.later = self.rewriters[place + 1 :]
        self.inner = [*self.rewriters, self.retriever, *self.rerankers]
        self.name = " | ".join(part.name for part in self.inner)
        self.lexical, self.label = self.retriever.lexical, self.retriever.label
        self.conversation = Conversation(self.retriever, partial(self.ranked, rerankers=0), self.rewritten)
        self._rewritings: Memo[Query, tuple[Query, ...]] = Memo(_REMEMBERED_QUERIES)
        self._heads: Memo[tuple[Query, int], Scored] = Memo(_REMEMBERED_QUERIES)

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        if not self.rewriters:
            return self.ranked(queries, k, len(self.rerankers), threads)
        size, rankings = _SLICE_QUERIES * threads, []
        with progress.task("Searching", len(queries)) if len(queries) > size else nullcontext(bool) as advance:
            for some in (queries[start : start + size] for start in range(0, len(queries), size)):
                remember = len(queries) <= _REMEMBERED_QUERIES
                forms = self.rewritings(some, threads) if remember else self._rewritten_anew(list(some), threads)
                rankings += self.ranked([each[-1] for each in forms], k, len(self.rerankers), threads)
                advance(len(some))
        return rankings

    def rewritings(self, queries: Sequence[Query], threads: int = 1) -> list[tuple[Query, ...]]:
        """Each query as it came, and after each rewriter."""
        if self.rewriters and len(queries) <= _REMEMBERED_QUERIES:
            return self._rewritings.each(queries, partial(self._rewritten_anew, threads=threads))
        return self._rewritten_anew(list(queries), threads)

    def _rewritten_anew(self, queries: list[Query], threads: int) -> list[tuple[Query, ...]]:
        forms, search = [queries], partial(self.ranked, rerankers=0, threads=threads)
        for rewriter in self.rewriters:
            forms.append(rewriter.rewrite(forms[-1], search))
        return list(zip(*forms, strict=True))

    def rewritten(self, query: Query) -> Query:
        return self.rewritings([query])[0][-1]

    def ranked(self, queries: Sequence[Query], k: int, rerankers: int, threads: int = 1) -> list[Scored]:
        """The k best for queries that are rewritten already, after so many of the rerankers."""
        if rerankers:
            reranker = self.rerankers[rerankers - 1]
            before = partial(self.ranked, rerankers=rerankers - 1, threads=threads)
            return _enough(before, partial(_reranked, reranker), queries, k, max(k, reranker.depth or 0))
        if any(query.history for query in queries):
            return [self.conversation.rank(q, k) if q.history else self.ranked([q], k, 0)[0] for q in queries]
        if self.retriever.obeys_conditions or not any(query.condition for query in queries):
            return self.retriever.rank(queries, k, threads)
        return _enough(partial(self.retriever.rank, threads=threads), _admitted, queries, k, k)

    def all_scores(self, queries: Sequence[Query]) -> Iterator[AllScores]:
        rewritten = self._for_retriever(queries)
        return super().all_scores(queries) if rewritten is None else self.retriever.all_scores(rewritten)

    def top_k(self, queries: Sequence[Query]) -> Iterator[TopK]:
        rewritten = self._for_retriever(queries)
        return super().top_k(queries) if rewritten is None else self.retriever.top_k(rewritten)

    def _for_retriever(self, queries: Sequence[Query]) -> list[Query] | None:
        """The rewritten queries, unless this pipeline does more with them than its retriever does."""
        rewritten = [forms[-1] for forms in self.rewritings(queries)]
        more = (new.condition != old.condition or new.history for new, old in zip(rewritten, queries, strict=True))
        return None if self.rerankers or any(more) else rewritten

    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        rewritten = self.rewritten(query)
        done = (self.conversation if query.history else self.retriever).arithmetic(rewritten, number)
        steps = (step() if callable(step) else step for step in rewritten.steps[len(query.steps) :])
        done = replace(done, steps=(*steps, *done.steps))
        for reranker, head in self._heads_of(rewritten):
            if not reranker.depth:
                done = reranker.finally_scored(rewritten, head, number, done)
            elif number in head.numbers:
                done = reranker.arithmetic(rewritten, head, head.numbers.tolist().index(number), done)
            elif len(head.numbers) == reranker.depth:
                done = _lowered(done, reranker, _fall(head, reranker.reorder(rewritten, head)))
        return done

    def _heads_of(self, query: Query) -> Iterator[tuple[Reranker, Scored]]:
        """Each reranker, and the hits that it is given: only the first, if it has no depth."""

        def head(keys: list[tuple[Query, int]]) -> list[Scored]:
            return self.ranked([query], self.rerankers[keys[0][1]].depth or 1, keys[0][1])

        for place, reranker in enumerate(self.rerankers):
            yield reranker, self._heads.each([(query, place)], head)[0]

    def details(self, query: Query, number: int) -> Arithmetic | None:
        rewritten = self.rewritten(query)
        parts = [self.retriever, *(part for part, head in self._heads_of(rewritten) if number in head.numbers)]
        return joined([part.details(rewritten, number) for part in parts])

    def terms(self, query: Query) -> Mapping[str, float]:
        return self.retriever.terms(self.rewritten(query))

    def floor(self) -> float:
        return 0.0 if self.rerankers else self.retriever.floor()

    def shares_a_term(self, query: Query, number: int) -> bool:
        rewritten = self.rewritten(query)
        return self.retriever.shares_a_term(rewritten, number) or self.conversation.gives(rewritten, number)

    def marked_terms(self, query: Query) -> Mapping[str, float]:
        return self.retriever.marked_terms(self.rewritten(query))

    def unknown_terms(self, query: Query) -> list[str]:
        rewritten = self.rewritten(query)
        words = self.retriever.unknown_terms(rewritten)
        for rewriter in self.rewriters:
            words = rewriter.still_unknown(rewritten, words)
        return words

    def reason(self, query: Query) -> str:
        rewritten = self.rewritten(query)
        if rewritten.condition:
            unconditional = replace(rewritten, condition=None)
            if len(self.retriever.rank([unconditional], 1)[0].numbers):
                return "filtered_by_query"
        return self.retriever.reason(rewritten)

    def lacks_evidence(self, query: Query) -> bool:
        return self.retriever.lacks_evidence(self.rewritten(query))


def joined(details: Sequence[Arithmetic | None]) -> Arithmetic:
    steps = tuple(step for each in details if each for step in each.steps)
    return Arithmetic(
        0.0, (), steps, {name: value for each in details if each for name, value in each.statistics.items()}
    )


def _enough(search: Search, change: Change, queries: Sequence[Query], k: int, depth: int) -> list[Scored]:
    """Changes each ranking, and searches deeper for as long as that leaves fewer than k hits."""
    firsts, rankings = search(queries, depth), []
    for query, first, changed in zip(queries, firsts, change(queries, firsts), strict=True):
        hits = changed
        if len(hits.numbers) < k:
            for found in islice(deeper(partial(_one, search, query), depth, first=first), 1, None):
                (hits,) = change([query], [found])
                if len(hits.numbers) >= k:
                    break
        rankings.append(Scored(hits.numbers[:k], hits.scores[:k]) if len(hits.numbers) > k else hits)
    return rankings


def _one(search: Search, query: Query, k: int) -> Scored:
    return search([query], k)[0]


def _admitted(queries: Sequence[Query], rankings: Sequence[Scored]) -> Iterable[Scored]:
    for query, hits in zip(queries, rankings, strict=True):
        yield hits.at(query.condition.admits(hits.numbers)) if query.condition else hits


def _reranked(reranker: Reranker, queries: Sequence[Query], rankings: Sequence[Scored]) -> Iterable[Scored]:
    if not (depth := reranker.depth) or all(len(hits.numbers) <= depth for hits in rankings):
        return reranker.reorder_all(queries, rankings)
    return map(_with_rest, rankings, reranker.reorder_all(queries, [hits.at(slice(depth)) for hits in rankings]))


def _with_rest(hits: Scored, reordered: Scored) -> Scored:
    """The hits past the reranker's depth follow in their order, lowered so that scores never rise down the list."""
    head, rest = hits.at(slice(len(reordered.numbers))), hits.at(slice(len(reordered.numbers), None))
    if not len(rest.numbers):
        return reordered
    lowered = np.minimum(rest.scores - _fall(head, reordered), reordered.scores[-1])
    return Scored(np.append(reordered.numbers, rest.numbers), np.append(reordered.scores, lowered))


def _fall(head: Scored, reordered: Scored) -> float:
    return max(0.0, float(head.scores[-1] - reordered.scores[-1]))


def _lowered(before: Arithmetic, reranker: Reranker, fall: float) -> Arithmetic:
    step = f"{reranker.name} did not see this chunk, which is not among the first {reranker.depth}"
    part = TermScore(f"[past {reranker.name}]", -fall, working="what keeps it below the reranked hits")
    terms = (*before.terms, part) if fall else before.terms
    return Arithmetic(before.score - fall, terms, (*before.steps, step), before.statistics)
