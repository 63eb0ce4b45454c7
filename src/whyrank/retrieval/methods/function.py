"""A user's own retriever as a stage: a function from a query to hits, which become chunks of the index."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from whyrank import progress
from whyrank.index.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.retrieval.passages import Passage
from whyrank.retrieval.pipeline.memo import Memo
from whyrank.retrieval.pipeline.parts import Retriever
from whyrank.retrieval.pipeline.pipeline import at
from whyrank.retrieval.pipeline.query import Query
from whyrank.retrieval.pipeline.stage import Stage
from whyrank.retrieval.resources import Resources, Retrieve
from whyrank.retrieval.results import ResultReader, eligible
from whyrank.scoring.arrays import Scored

_REMEMBERED_QUERIES = 10_000


class FunctionStage(Stage):
    def create(self, view: View, resources: Resources) -> Retriever:
        return FunctionRetriever(view, self.name, resources.methods[self.name])


class FunctionRetriever(Retriever):
    """Its order is kept. So are its scores, if it gives them and they never rise; otherwise a score is 1 / rank."""

    lexical = False

    def __init__(self, view: View, name: str, function: Retrieve) -> None:
        super().__init__(view)
        self.label, self._function, self._reader = name, function, ResultReader(name, view)
        self._answers: Memo[str, Scored] = Memo(_REMEMBERED_QUERIES)

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        return [at(hits, slice(k)) for hits in self._answers.each([query.text for query in queries], self._asked)]

    def _asked(self, queries: list[str]) -> list[Scored]:
        answers = []
        with progress.task(f"Searching with {self.label}", len(queries)) as advance:
            for query in queries:
                answers.append(self._hits(query))
                advance(1)
        return answers

    def _hits(self, query: str) -> Scored:
        found = eligible(self._reader.read(self._function(query) if query.strip() else ()), self.view)
        terms, hits = list(self.view.settings.analyzer.counts(query)), dict[int, float | None]()
        for passage, score in zip(found.passages(len(found.doc_ids)), found.scores, strict=True):
            if (number := self._chunk_of(passage, terms)) is not None:
                hits.setdefault(number, score)
        scores = [score for score in hits.values() if score is not None]
        if len(scores) < len(hits) or any(later > earlier for earlier, later in pairwise(scores)):
            scores = [1 / rank for rank in range(1, len(hits) + 1)]
        return Scored(np.array(list(hits), np.int64), np.array(scores, float))

    def _chunk_of(self, passage: Passage, terms: list[str]) -> int | None:
        """The chunk that holds most of a passage; for a whole document, the one with most of the query's terms."""
        view, numbers = self.view, self.view.chunks_of(passage.doc_id)
        if len(numbers) < 2:
            return next(iter(numbers), None)
        if passage.id == passage.doc_id:
            return max(numbers, key=lambda number: sum(map(bool, view.tfs(number, terms))))
        chunks = dict(zip(numbers, map(view.chunk, numbers), strict=True))
        return max(chunks, key=lambda n: min(chunks[n].end, passage.end) - max(chunks[n].start, passage.start))

    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        (hits,) = self._answers.each([query.text], self._asked)
        places = np.flatnonzero(hits.numbers == number).tolist()
        score = float(hits.scores[places[0]]) if places else 0.0
        working = f"its result number {places[0] + 1}" if places else "not among its results"
        steps = (f"score = what {self.label} gave, or 1 / rank if it gave no falling scores",)
        return Arithmetic(score, (TermScore(f"[{self.label}]", score, working=working),), steps)

    def reason(self, query: Query) -> str:
        reason = super().reason(query)
        return "no_results" if reason == "no_known_terms" else reason

    def warnings(self) -> list[str]:
        return self._reader.warnings()
