"""The user's own functions as stages: a retriever, whose hits become chunks of the index, and a reranker."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from whyrank import progress
from whyrank.caching import Memo
from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import Scored
from whyrank.search.external_hits import ResultReader, eligible
from whyrank.search.passages import Passage
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources, Retrieve
from whyrank.search.pipeline.stage import Reranker, Retriever
from whyrank.search.stages.rescoring import PairScorer

_REMEMBERED_QUERIES = 10_000


class UserRetrieverConfig(StageConfig):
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
        return [hits.at(slice(k)) for hits in self._answers.each([query.text for query in queries], self._asked)]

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


# A user's own reranker: a function from a query and texts to one score for each text.


@dataclass(frozen=True, kw_only=True)
class UserRerankerConfig(StageConfig):
    depth: int = argument(50, fixed=True)
    weight: float = argument(1.0, tried=(0.2, 0.4, 0.6, 0.8, 1))

    def create(self, view: View, resources: Resources) -> Reranker:
        return FunctionReranker(view, resources, self)


class FunctionReranker(PairScorer):
    def __init__(self, view: View, resources: Resources, stage: UserRerankerConfig) -> None:
        super().__init__(view, resources, stage.name, depth=stage.depth, weight=stage.weight)
        self._function = resources.rerankers[stage.name]

    def score(self, query: str, texts: list[str]) -> Sequence[float]:
        given, remedy = (
            self._function(query, list(texts)),
            "It must give one finite number for each text, in their order.",
        )
        try:
            scores = np.array(given if hasattr(given, "__len__") else list(given), float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The reranker {self.name} gave no list of numbers ({error}). {remedy}") from error
        if scores.shape not in ((len(texts),), (len(texts), 1)):
            raise InputError(f"The reranker {self.name} gave {scores.size} scores for {len(texts)} texts. {remedy}")
        if not np.isfinite(scores).all():
            raise InputError(f"The reranker {self.name} gave NaN or infinity. {remedy}")
        return [float(score) for score in scores.flat]
