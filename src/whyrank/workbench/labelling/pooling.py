"""One question being labelled: the pooled hits still to judge, and the answers so far."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, own_policy
from whyrank.evaluation.model_labels import unreviewed
from whyrank.evaluation.queries import Question
from whyrank.index.policy import Where, parse_policy
from whyrank.layout import Span
from whyrank.model import Chunk, Document
from whyrank.search.index import Index, bind, setup_of
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Asked
from whyrank.search.results import Ranking
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.text.values import parse_number
from whyrank.workbench.audit.gaps import Served, served_by
from whyrank.workbench.labelling import edits
from whyrank.workbench.labelling.edits import HINTS, UNFINISHED, quoted, revise

POOLED = ("bm25", "tfidf", "keyword")
_WELL_SERVED = 0.25  # What an asking counts for, beside one that failed.


@dataclass(frozen=True)
class Candidate:
    """A document to judge, by its pooled chunks."""

    chunks: tuple[Chunk, ...]
    earlier_grade: int | None = None  # Given for other passages of the document.

    @property
    def document(self) -> Document:
        return self.chunks[0].document

    @cached_property
    def sentences(self) -> list[Span]:
        """Those of the chunks, in reading order."""
        spans = parse_chunker("sentence").spans(self.document)
        return [span for span in spans if any(chunk.start < span[1] and span[0] < chunk.end for chunk in self.chunks)]

    @property
    def passages(self) -> list[Span]:
        """The runs of sentences that are neighbours in the document."""
        return _stretches(self.document.text, self.sentences)


def pool(methods: Sequence[Method], query: Asked, k: int) -> dict[str, list[Chunk]]:
    """By document: every method's first hit, then every second, and so on. No score is kept to sway the judge."""
    rankings = [Ranking(method, query, method.rank([query], k)[0]) for method in methods]
    chunks: dict[str, list[Chunk]] = {}
    for hit in filter(None, chain.from_iterable(zip_longest(*rankings))):
        chunks.setdefault(hit.doc_id, []).append(hit.chunk)
    return chunks


def needs_labels(case: Case) -> bool:
    return not case.labelled or UNFINISHED in case.extra


def methods_for(index: Index, specs: Iterable[str], where: Where, case: Case) -> list[Method]:
    """Under the case's own policy too."""
    return [bind(index, spec, (parse_policy(where) & own_policy(case)).rules()) for spec in specs]


def usual_pool(index: Index) -> list[str]:
    return list(dict.fromkeys([setup_of(index).method, *POOLED]))


def as_cases(questions: Iterable[Question]) -> list[Case]:
    """Each once, with how often it was asked and its thumbs, which are hints for labelling and never labels."""
    repeats = defaultdict[Hashable, list[Question]](list)
    for question in (question for question in questions if question.query):
        repeats[edits.asking(question.as_case())].append(question)
    cases = []
    for same in repeats.values():
        case, (count, up, down) = (
            same[0].as_case(),
            map(sum, zip(*((q.count, q.up, q.down) for q in same), strict=True)),
        )
        hints = {key: n for key, n in zip(HINTS, (count * (count > 1), up, down), strict=True) if n}
        cases.append(replace(case, extra={**case.extra, **hints}))
    return cases


def hints_of(case: Case) -> tuple[int, int, int]:
    """How often it was asked, and its thumbs up and down. A table gives them as text."""
    count, up, down = (max(0, int(parse_number(str(case.extra.get(key, 0))) or 0)) for key in HINTS)
    return max(1, count), up, down


def by_need(index: Index, cases: Sequence[Case], method: str | None = None, where: Where = None) -> list[Case]:
    """The most asked and worst served first, after any that a person left half done. Equals keep their order."""
    questions = [
        Question(case.id, case.query, *hints_of(case), history=case.history, policy=_rules(case)) for case in cases
    ]

    def need(served: Served) -> float:
        asked = served.question
        return asked.count * (1.0 if served.failing else _WELL_SERVED) + max(0, asked.down - asked.up)

    begun = [UNFINISHED in case.extra and not unreviewed(case) for case in cases]
    needs = list(map(need, served_by(index, questions, method, where)))
    return [cases[place] for place in sorted(range(len(cases)), key=lambda place: (not begun[place], -needs[place]))]


def _rules(case: Case) -> tuple[str, ...]:
    try:
        return tuple(own_policy(case).rules())
    except InputError:
        return ()


class Judging:
    """Every answer is in the file before its method returns."""

    def __init__(self, file: Path, case: Case, methods: Sequence[Method], k: int) -> None:
        self.case = case
        self._file, self._methods, self._k = file, methods, k
        self._history: list[tuple[Case, list[Candidate]]] = []
        judged, pooled = edits.grades_of(case), pool(methods, case.asked, k)
        self.waiting = [Candidate(tuple(chunks)) for doc_id, chunks in pooled.items() if doc_id not in judged]

    def search(self, words: str) -> int:
        """Put the documents that these words find first, and count them.

        Judged ones come again: a manual that was rejected for one passage may answer in another.
        """
        found, grades = pool(self._methods, words, self._k), edits.grades_of(self.case)
        for hit in self.waiting:
            found.get(hit.document.id, []).extend(hit.chunks)
        others = [hit for hit in self.waiting if hit.document.id not in found]
        self.waiting = [Candidate(tuple(chunks), grades.get(doc_id)) for doc_id, chunks in found.items()] + others
        return len(found)

    def grade(self, grade: int) -> None:
        """A document is as good as its best passage, so other passages never lower its grade or cost its quotes."""
        hit = self._current()
        doc_id, grade = hit.document.id, max(grade, hit.earlier_grade or 0)

        def change(case: Case) -> Case:
            if grade < 1 and any(label.doc_id == doc_id for label in case.labels):
                return case  # Someone has quoted it since the hit was shown.
            changed = edits.set_grade(case, doc_id, grade)
            return _unfinished(changed) if changed.labelled else changed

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

        def change(case: Case) -> Case:
            if edits.revision(case) != edits.revision(self.case):
                raise InputError("This question was labelled elsewhere meanwhile, so nothing was taken back.")
            return earlier

        self.case = revise(self._file, earlier.query, change, case_id=earlier.id)
        self.waiting = waiting
        self._history.pop()

    def finish(self) -> None:
        if not self.case.labelled:
            raise InputError("No document is relevant yet. Search with other words, mark it unanswerable, or skip it.")
        self._answer(_finished)

    def unanswerable(self) -> None:
        self._answer(lambda case: edits.set_unanswerable(case, True))

    def _current(self) -> Candidate:
        if not self.waiting:
            raise InputError("There is no hit to judge. Search with other words first.")
        return self.waiting[0]

    def _answer(self, change: Callable[[Case], Case]) -> None:
        found: list[Case] = []

        def noting(case: Case) -> Case:
            found.append(case)
            return change(case)

        shown, self.case = self.case, revise(self._file, self.case.query, noting, case_id=self.case.id)
        if edits.revision(found[0]) != edits.revision(shown):
            self._history.clear()  # Those earlier states lack what someone else has saved since.
        self._history.append((found[0], self.waiting))


def _stretches(text: str, sentences: Sequence[Span]) -> list[Span]:
    """Neighbouring sentences make one quote. Text between two pooled chunks was not shown, and is never quoted."""
    stretches: list[Span] = []
    for start, end in sentences:
        if stretches and not text[stretches[-1][1] : start].strip():
            start = stretches.pop()[0]
        stretches.append((start, end))
    return stretches


def _unfinished(case: Case) -> Case:
    return replace(case, extra={**case.extra, UNFINISHED: []})


def _finished(case: Case) -> Case:
    return replace(case, extra={key: value for key, value in case.extra.items() if key != UNFINISHED})
