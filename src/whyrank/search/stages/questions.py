"""`questions`: finds a passage by the wording of the past questions that it answered, with BM25."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from msgspec import Struct

from whyrank.index.views.view import View
from whyrank.layout import Span
from whyrank.model import Arithmetic, TermScore
from whyrank.saving import replacing
from whyrank.scoring.arrays import Flags, Floats, Integers, Scored
from whyrank.scoring.weightings import Bm25
from whyrank.search.passages import chunks_touching
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Retriever
from whyrank.search.stages.learned_files import StoredFile, Versioned
from whyrank.sources.files import BOM, read_bytes
from whyrank.text.quotes import places_of
from whyrank.text.words import some
from whyrank.vectors.learned.model import query_hash

FILE = "whyrank-questions.json"
_BM25 = Bm25()


class Place(Struct, frozen=True):
    """A piece of a document, known without its text. It is found again after the text around it has changed.

    >>> Place.of("Fire it. Let it cool.", 9, 21).within("First: let it\\ncool!")
    [(7, 18)]
    """

    start: int
    end: int
    letters: int  # How many letters and digits it has.
    checksum: int  # The sum of their code points, by which the few places are found that are worth hashing.
    sha256: str

    @classmethod
    def of(cls, text: str, start: int, end: int) -> Self:
        codes = _letters(text[start:end])[0]
        return cls(start, end, len(codes), int(codes.sum()), _digest(codes))

    def within(self, text: str) -> list[Span]:
        if self.end <= len(text) and self.of(text, self.start, self.end) == self:
            return [(self.start, self.end)]
        (codes, offsets), size = _letters(text), max(1, self.letters)
        sums = np.append(0, codes.cumsum(dtype=np.int64))
        return [
            (int(offsets[first]), int(offsets[first + size - 1]) + 1)
            for first in np.flatnonzero(sums[size:] - sums[:-size] == self.checksum).tolist()
            if _digest(codes[first : first + size]) == self.sha256
        ]


def _letters(text: str) -> tuple[Integers, Integers]:
    """The code points of its letters and digits, in lower case, and where each stands."""
    lowered = {ord(each): each.lower()[0] if each.isalnum() else "\0" for each in set(text)}
    codes = np.frombuffer(text.translate(lowered).encode("utf-32-le"), "<u4")
    return codes[codes > 0].astype(np.int64), np.flatnonzero(codes)


def _digest(codes: Integers) -> str:
    return hashlib.sha256(codes.astype("<u4").tobytes()).hexdigest()[:16]


class Answer(Struct, frozen=True, omit_defaults=True):
    """With neither a place nor a quote, the question belongs to every chunk of the document."""

    doc_id: str
    quote: str = ""  # Only in format 1.
    place: Place | None = None


class PastQuestion(Struct, frozen=True):
    query: str
    answers: tuple[Answer, ...]


class PastQuestions(Versioned, frozen=True):
    questions: tuple[PastQuestion, ...]
    NEWEST: ClassVar[int] = 2


def erase_quotes(file: Path, text_of: Callable[[str], str | None]) -> bool:
    """Rewrite a file of format 1 without its quotes, if a document has lost one of them. Say whether it did."""
    content = read_bytes(file) if file.is_file() else b""
    if (erased := without_lost_quotes(content, text_of)) != content:
        with replacing(file) as draft:
            draft.write_bytes(erased)
    return erased != content


def without_lost_quotes(content: bytes, text_of: Callable[[str], str | None]) -> bytes:
    """As `erase_quotes`, for a file's content. That of any other kind of file stays as it is."""
    try:
        stored = msgspec.json.decode(content.removeprefix(BOM.encode()), type=PastQuestions).questions
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return content

    def placed(answer: Answer) -> list[Answer]:
        if not answer.quote:
            return [answer]
        text = text_of(answer.doc_id) or ""
        return [Answer(answer.doc_id, place=Place.of(text, *span)) for span in places_of(answer.quote, text)]

    answers = {answer: placed(answer) for question in stored for answer in question.answers}
    if all(answers.values()):
        return content
    kept = (PastQuestion(each.query, tuple(new for old in each.answers for new in answers[old])) for each in stored)
    return PastQuestions(PastQuestions.NEWEST, tuple(kept)).text().encode()


@dataclass(frozen=True, kw_only=True)
class QuestionsConfig(StageConfig):
    file: str = argument(FILE, path=True)

    def create(self, view: View, resources: Resources) -> Retriever:
        stored = StoredFile(Path(self.file), PastQuestions)
        return Questions(view, stored.content.questions, stored)


def answering(view: View, answer: Answer) -> Sequence[int]:
    """The eligible chunks that hold an answer."""
    document = view.document(answer.doc_id)
    if document is None or view.policy.objection(document):
        return ()
    if not (answer.place or answer.quote):
        return view.chunks_of(answer.doc_id)
    spans = answer.place.within(document.text) if answer.place else places_of(answer.quote, document.text)
    return sorted({number for span in spans for number in chunks_touching(view, document.id, span)})


class Questions(Retriever):
    """Each chunk's past questions are one field. N, df and lengths are those of the eligible chunks that have any."""

    lexical = False
    label = "past questions"

    def __init__(self, view: View, questions: Sequence[PastQuestion], stored: StoredFile[Any] | None = None) -> None:
        super().__init__(view)
        self._questions, self._stored = questions, stored
        chunks = [{n for answer in question.answers for n in answering(view, answer)} for question in questions]
        numbers = np.array(sorted(set().union(*chunks)), np.int64)
        doc_ids = view.doc_ids(numbers)
        self._numbers = numbers[sorted(range(len(numbers)), key=doc_ids.__getitem__)]  # In the order of ties.
        self._rows = {number: row for row, number in enumerate(self._numbers.tolist())}
        # Columns of (question, row of a chunk that it belongs to, a count of terms).
        postings, sizes = defaultdict[str, list[tuple[int, int, int]]](list), []
        for place, question in enumerate(questions):
            counts = view.settings.analyzer.counts(question.query)
            for row in sorted(map(self._rows.__getitem__, chunks[place])):
                sizes.append((place, row, round(sum(counts.values()))))
                for term, tf in counts.items():
                    postings[term].append((place, row, max(1, round(tf))))
        self._postings = {term: np.array(entries).T for term, entries in postings.items()}
        self._sizes = np.array(sizes, np.int64).reshape(-1, 3).T

    def counted(self, query: Query) -> Flags:
        """Which past questions count for this query."""
        return np.ones(len(self._questions), bool)

    def _summed(self, entries: Integers, counted: Flags) -> Floats:
        return np.asarray(np.bincount(entries[1], entries[2] * counted[entries[0]], len(self._numbers)), float)

    def _parts(self, query: Query) -> Iterator[tuple[str, Floats, float, Floats, Floats, float]]:
        """For each term: its tfs, idf and scores, then the fields' lengths and their mean."""
        counted = self.counted(query)
        lengths = self._summed(self._sizes, counted)
        fields = int(np.count_nonzero(lengths))
        for term, count in sorted(self.terms(query).items()):
            tfs = self._summed(self._postings[term], counted) if term in self._postings else np.zeros(0)
            if df := int(np.count_nonzero(tfs)):
                idf, average = _BM25.idf(df, max(df, fields)), float(lengths.sum()) / max(1, fields) or 1.0
                yield term, tfs, idf, count * _BM25.in_chunks(tfs, idf, lengths, average), lengths, average

    def terms(self, query: Query) -> Mapping[str, float]:
        return query.own_terms(super().terms(query))

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        rankings = []
        for query in queries:
            scores = sum((part[3] for part in self._parts(query)), np.zeros(len(self._numbers)))
            best = np.argsort(-scores, kind="stable")[: min(k, np.count_nonzero(scores))]
            rankings.append(Scored(self._numbers[best], scores[best]))
        return rankings

    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        row, terms = self._rows.get(number), []
        if row is None:
            return Arithmetic(0.0, steps=("it answered no past question",))
        for term, tfs, idf, scores, lengths, average in self._parts(query):
            if tf := int(tfs[row]):
                working = _BM25.working(self.terms(query)[term], tf, idf, float(lengths[row]), average)
                terms.append(TermScore(term, float(scores[row]), tf, int(np.count_nonzero(tfs)), idf, working))
        asked = [f'"{self._questions[place].query}"' for place in self._sizes[0][self._sizes[1] == row].tolist()]
        steps = (
            f"score = BM25 over the questions that it answered: {some(asked)}",
            *(f"{t.term}: {t.working} = {t.score:.6f}" for t in terms),
        )
        return Arithmetic(sum(term.score for term in terms), tuple(terms), steps)

    def unknown_terms(self, query: Query) -> list[str]:
        terms_of = self.view.settings.analyzer.terms
        return [word for word in super().unknown_terms(query) if self._postings.keys().isdisjoint(terms_of(word))]

    def made_up_for(self, query: Query, number: int) -> Mapping[str, float]:
        row = self._rows.get(number)
        return {} if row is None else {term: float(tfs[row]) for term, tfs, *_ in self._parts(query) if tfs[row]}

    def provenance(self) -> dict[str, Any]:
        asked = [query_hash(question.query) for question in self._questions]
        return {"questions": self._stored and self._stored.sha256, "trained_queries": asked}

    def outdated(self) -> bool:
        return bool(self._stored and self._stored.outdated())
