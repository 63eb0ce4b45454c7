"""One question being labelled: the pooled hits still to judge, and the answers so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.model import Chunk, Document, Span
from whyrank.retrieval.method import Method
from whyrank.retrieval.ranking import Ranking
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.workbench.labelling import UNFINISHED, graded, quoted, rejected_documents, revise


@dataclass(frozen=True)
class Candidate:
    """A document to judge, with the sentences of its pooled chunks in reading order."""

    document: Document
    sentences: tuple[Span, ...]


def pool(methods: Sequence[Method], query: str, k: int) -> list[Candidate]:
    """Every method's first hit, then every second hit, and so on. No score is kept, so that none sways the judge."""
    rankings = [Ranking(method, query, method.rank([query], k)[0]) for method in methods]
    chunks: dict[str, list[Chunk]] = {}
    for hit in filter(None, chain.from_iterable(zip_longest(*rankings))):
        chunks.setdefault(hit.doc_id, []).append(hit.chunk)
    return [Candidate(own[0].document, _sentences(own)) for own in chunks.values()]


def _sentences(chunks: Sequence[Chunk]) -> tuple[Span, ...]:
    sentences = parse_chunker("sentence").spans(chunks[0].document)
    return tuple(span for span in sentences if any(chunk.start < span[1] and span[0] < chunk.end for chunk in chunks))


def needs_labels(case: Case) -> bool:
    return not case.labelled or UNFINISHED in case.extra


class Judging:
    """Every answer is in the file before its method returns."""

    def __init__(self, file: Path, case: Case, methods: Sequence[Method], k: int) -> None:
        self.case = case
        self.waiting: list[Candidate] = []
        self._file, self._methods, self._k = file, methods, k
        self._history: list[tuple[Case, list[Candidate]]] = []
        self.search(case.query)

    def search(self, words: str) -> int:
        """Put the unjudged hits for these words first, and count them. Other words reach what the question misses."""
        judged = {*(self.case.relevant or {}), *rejected_documents(self.case)}
        found = {hit.document.id: hit for hit in pool(self._methods, words, self._k) if hit.document.id not in judged}
        self.waiting = [*found.values(), *(hit for hit in self.waiting if hit.document.id not in found)]
        return len(found)

    def grade(self, grade: int) -> None:
        doc_id = self._current().document.id

        def change(case: Case) -> Case:
            if grade > 0 or case.labelled:
                return _unfinished(graded(case, doc_id, grade))
            return replace(case, extra={**case.extra, UNFINISHED: [*rejected_documents(case), doc_id]})

        self._answer(change)
        self.waiting = self.waiting[1:]

    def mark(self, runs: Sequence[tuple[int, int]], *, alternative: bool = False) -> None:
        """Quote runs of the current hit's sentences, each given by its first and last number, from 1."""
        hit = self._current()
        if not all(1 <= first <= last <= len(hit.sentences) for first, last in runs):
            raise InputError(f"The sentences are numbered 1 to {len(hit.sentences)}.")

        def change(case: Case) -> Case:
            for first, last in runs:
                for start, end in _stretches(hit.document.text, hit.sentences[first - 1 : last]):
                    case = quoted(case, hit.document, start, end, alternative=alternative)
            return _unfinished(case)

        self._answer(change)

    def pass_over(self) -> None:
        self._history.append((self.case, self.waiting))
        self.waiting = self.waiting[1:]

    def undo(self) -> None:
        if not self._history:
            raise InputError("There is nothing to take back for this question.")
        earlier, waiting = self._history[-1]
        self.case = revise(self._file, earlier.query, lambda _: earlier, case_id=earlier.id)
        self.waiting = waiting
        self._history.pop()

    def finish(self) -> None:
        if not self.case.labelled:
            raise InputError("No document is relevant yet. Search with other words, mark it unanswerable, or skip it.")
        self._answer(_finished)

    def unanswerable(self) -> None:
        if self.case.answerable:
            raise InputError("This question has a relevant document, so it is answerable.")
        self._answer(lambda case: _finished(replace(case, relevant=_zeros(case) | dict(case.relevant or {}))))

    def _current(self) -> Candidate:
        if not self.waiting:
            raise InputError("There is no hit to judge. Search with other words first.")
        return self.waiting[0]

    def _answer(self, change: Callable[[Case], Case]) -> None:
        before = self.case, self.waiting
        self.case = revise(self._file, self.case.query, change, case_id=self.case.id)
        self._history.append(before)


def _stretches(text: str, sentences: Sequence[Span]) -> list[Span]:
    """Neighbouring sentences make one quote. Text between two pooled chunks was not shown, and is never quoted."""
    stretches: list[Span] = []
    for start, end in sentences:
        if stretches and not text[stretches[-1][1] : start].strip():
            start = stretches.pop()[0]
        stretches.append((start, end))
    return stretches


def _zeros(case: Case) -> dict[str, int]:
    return dict.fromkeys(rejected_documents(case), 0)


def _unfinished(case: Case) -> Case:
    return replace(case, extra={**case.extra, UNFINISHED: []})


def _finished(case: Case) -> Case:
    return replace(case, extra={key: value for key, value in case.extra.items() if key != UNFINISHED})
