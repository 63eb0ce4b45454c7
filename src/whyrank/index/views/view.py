"""What a method ranks: one version of an index, under one policy. A local index and a cluster each provide it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Protocol, Self, TypeVar

import numpy as np
from msgspec.structs import replace

from whyrank.index.format.manifest import NO_SETUP, SavedSetup
from whyrank.index.format.postings import term_hash
from whyrank.index.format.snapshot import Snapshot
from whyrank.index.policy import Policy, eligibility
from whyrank.index.policy.fields import Fields
from whyrank.index.settings import Settings
from whyrank.index.views.bm25f import FieldedView, FieldWeights, WeightedView
from whyrank.index.views.corpus import Frequencies, LocalCorpus
from whyrank.model import Chunk, Document
from whyrank.scoring.arrays import Flags, Floats, Integers, Scored
from whyrank.scoring.conditions import AnyTerm, Clause, Condition, Phrase
from whyrank.scoring.scorer import Q, Scorer, Scoring, TermCounts
from whyrank.scoring.weightings import IN_TEXT, MARKS, Weighting
from whyrank.text.phrases import holds_phrase, phrase_tokens

T = TypeVar("T")

_REMEMBERED = 100_000


class Screen(Protocol):
    """What keeps a view from showing that excluded documents exist."""

    def hides(self, document: Document) -> bool: ...

    def redacted(self, document: Document) -> Document:
        """Without the names of hidden documents."""


class View(Scoring):
    """Chunks go by numbers that hold for this view only. A document's chunks have consecutive numbers."""

    settings: Settings
    policy: Policy
    fields: Fields  # Those that a policy can test.
    version: str
    total_length: int  # Of the eligible chunks, in terms.
    _screen: Screen | None = None

    @property
    def average_length(self) -> float:
        return self.total_length / self.size if self.size else 0.0

    @property
    def local(self) -> "LocalView | None":
        """This view with all its chunks, postings and words at hand. None if it cannot give those, as on a cluster."""
        return None

    @abstractmethod
    def tfs(self, number: int, terms: Sequence[str]) -> list[int]: ...

    def repeats(self, terms: Sequence[str]) -> list[int]:
        """How many eligible chunks hold each term more than once. An index that cannot tell says none."""
        return [0] * len(terms)

    def marks(self, number: int, terms: Sequence[str]) -> list[int]:
        """Whether each term stands in one chunk's lead, and where. An index without leads marks nothing."""
        settings = self.settings
        lines = settings.lead_lines(self._chunk(number)) if settings.leads else []
        marks = {term: MARKS[field] for field, line in lines for term in settings.analyzer.terms(line)}
        return [marks.get(term, IN_TEXT) for term in terms]

    def top_texts(self, texts: Sequence[str], weighting: Weighting, k: int, threads: int = 1) -> list[Scored]:
        """As `top`, for the terms that the analyzer finds in each text."""
        return self.top(texts, self.settings.analyzer.counts, weighting, k, threads)

    @abstractmethod
    def weighted(self, weights: FieldWeights) -> WeightedView:
        """The same chunks, for BM25F."""

    @abstractmethod
    def matching(self, condition: Condition) -> Integers:
        """Every eligible chunk that meets the condition, in ascending order."""

    @property
    def words_are_ready(self) -> bool:
        """False if `spelt_words` would have to read all the text, as it must for a segment of format 1."""
        return True

    def spelt_words(self) -> bytes | None:
        """Every word that `phrase_tokens` gave, eligible or not, with NUL after each. A word may come more than once.

        All views of one version give the same object. None if the index does not know its words.
        """
        return None

    def holds_tokens(self, tokens: Sequence[str]) -> list[bool]:
        """Whether an eligible chunk has each of these words, which are among `spelt_words`."""
        return [bool(len(self.matching(Condition((Phrase((token,)),))))) for token in tokens]

    def holds(self, number: int, clause: Clause) -> bool:
        """Whether one chunk meets a clause. For a phrase, this is the plain scan that faster ways must equal."""
        if isinstance(clause, AnyTerm):
            return any(self.tfs(number, clause.terms))
        chunk, analyzer = self.chunk(number), self.settings.analyzer
        texts = [chunk.text, *(line for _, line in self.settings.lead_lines(chunk))]
        return any(holds_phrase(phrase_tokens(analyzer, text), clause.tokens) for text in texts)

    @abstractmethod
    def doc_ids(self, numbers: Integers) -> list[str]: ...

    def tie_ranks(self, numbers: Integers) -> Integers:
        """Numbers that put these chunks in order of document id and start."""
        return numbers

    def screened(self, screen: Screen) -> Self:
        """The same view, in which the documents that the screen hides do not exist."""
        same = copy(self)
        same._screen = screen
        return same

    def chunk(self, number: int) -> Chunk:
        return self._shown(self._chunk(number))

    def chunks(self, numbers: Integers) -> list[Chunk]:
        """`chunk` for many numbers, which a cluster fetches together."""
        return list(map(self._shown, self._chunks(numbers.tolist())))

    def _shown(self, chunk: Chunk) -> Chunk:
        return replace(chunk, document=self._screen.redacted(chunk.document)) if self._screen else chunk

    def document(self, doc_id: str) -> Document | None:
        """The document with this id, eligible or not."""
        return self.documents([doc_id])[0]

    def documents(self, doc_ids: Sequence[str]) -> list[Document | None]:
        """`document` for many ids, which a cluster fetches together."""
        found, screen = self._documents(doc_ids), self._screen
        return [screen.redacted(one) if one and not screen.hides(one) else None for one in found] if screen else found

    def chunks_of(self, doc_id: str) -> range:
        """The numbers of that document's chunks, eligible or not."""
        return range(0) if self._screen and not self.document(doc_id) else self._chunks_of(doc_id)

    # What is stored, before any screen.

    @abstractmethod
    def _chunk(self, number: int) -> Chunk: ...

    def _chunks(self, numbers: list[int]) -> Iterable[Chunk]:
        return map(self._chunk, numbers)

    @abstractmethod
    def _documents(self, doc_ids: Sequence[str]) -> list[Document | None]: ...

    @abstractmethod
    def _chunks_of(self, doc_id: str) -> range: ...


class Store(ABC):
    """Where an index lives."""

    @property
    def setup(self) -> SavedSetup:
        """What the version that it holds carries."""
        return NO_SETUP

    @property
    def head(self) -> object:
        """The same object for as long as it holds the same version."""
        return self

    @property
    def sources(self) -> list[Path]:
        """The folders and files on this machine that its documents were read from."""
        return []

    def is_behind(self, most: int | None = None) -> bool:
        """Whether its sources have changed since they were read. `most` bounds the files that are looked at."""
        return False

    def follow(self) -> None:
        """As `refresh`, but cheap enough for every search, and so perhaps a moment late."""
        self.refresh()

    @abstractmethod
    def view(self, policy: Policy) -> View: ...

    @abstractmethod
    def refresh(self) -> bool:
        """Move to the latest version, and say whether that is a new one."""

    @abstractmethod
    def counts(self) -> dict[str, int]:
        """At least the numbers of `documents`, `chunks` and `terms`."""


class LocalView(View):
    """A view itself takes a bit for each chunk. What is large is in a cache that all views of a snapshot share."""

    def __init__(self, snapshot: Snapshot, policy: Policy, *, cache: Path | None = None) -> None:
        self.snapshot = snapshot
        self.policy = eligibility.resolved(policy, snapshot)
        self.cache = cache  # Where methods may keep what is slow to compute; None for an index in memory.
        self.settings, self.version = snapshot.settings, snapshot.version
        self.corpus = LocalCorpus(snapshot, _eligible_chunks(snapshot, self.policy))
        self.size, self.total_length = self.corpus.size, self.corpus.total_length

    @property
    def local(self) -> "LocalView | None":
        return None if self._screen else self

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something large that belongs to this view, made again if it has been dropped. It must not hold the view."""
        return self.corpus.kept(key, make)

    @property
    def fields(self) -> Fields:  # type: ignore[override]
        return eligibility.own_fields(self.snapshot)

    @property
    def eligible(self) -> Flags:
        """By chunk number."""
        return self.corpus.eligible

    def postings(self, terms: Sequence[str]) -> tuple[list[int], Integers, Integers]:
        """The terms' bounds, then end to end each term's eligible chunks, ascending, and its counts there."""
        return self.corpus.postings(terms)

    def dfs(self, terms: Sequence[str]) -> list[int]:
        return self._frequencies.of(terms)

    def repeats(self, terms: Sequence[str]) -> list[int]:
        return self._frequencies.of(terms, repeats=True)

    @property
    def _frequencies(self) -> Frequencies:
        return self.kept(Frequencies, lambda: Frequencies(self.corpus))

    def tfs(self, number: int, terms: Sequence[str]) -> list[int]:
        segment, local = self.snapshot.place(number)
        return [segment.count(term, term_hash(term), local) for term in terms]

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        return self.scorer(weighting).lengths.take(numbers).astype(float)

    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        weighting: Weighting,
        k: int,
        threads: int = 1,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]:
        return self.scorer(weighting).top(queries, terms_of, k, threads, condition_of)

    def top_texts(self, texts: Sequence[str], weighting: Weighting, k: int, threads: int = 1) -> list[Scored]:
        return self.scorer(weighting).top_texts(texts, self.settings.analyzer, k, threads)

    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats:
        return self.scorer(weighting).score(counts, numbers)

    def weighted(self, weights: FieldWeights) -> WeightedView:
        return FieldedView(self, self.corpus, weights)

    def matching(self, condition: Condition) -> Integers:
        return np.flatnonzero(self.corpus.meeting(condition))

    @property
    def words_are_ready(self) -> bool:
        return all(part.segment.words_are_ready for part in self.snapshot.parts)

    def spelt_words(self) -> bytes:
        return self.snapshot.spelt_words

    def holds_tokens(self, tokens: Sequence[str]) -> list[bool]:
        if self.corpus.bits is None:
            return [True] * len(tokens)
        return list(map(self.kept("words", lambda: lru_cache(_REMEMBERED)(self.corpus.holds_word)), tokens))

    def scorer(self, weighting: Weighting) -> Scorer:
        return self.kept(weighting, lambda: Scorer(weighting, self.corpus))

    def _chunk(self, number: int) -> Chunk:
        return self.snapshot.chunk(number)

    def doc_ids(self, numbers: Integers) -> list[str]:
        return self.snapshot.doc_ids(numbers)

    def tie_ranks(self, numbers: Integers) -> Integers:
        return self.snapshot.tie_ranks(numbers)

    def _documents(self, doc_ids: Sequence[str]) -> list[Document | None]:
        return list(map(self.snapshot.document, doc_ids))

    def _chunks_of(self, doc_id: str) -> range:
        return self.snapshot.chunks_of(doc_id)

    @property
    def numbers(self) -> Integers:
        """The eligible chunks in order of document id and start, which no load order or history changes."""
        return self.kept("numbers", self._in_id_order)

    def _in_id_order(self) -> Integers:
        eligible = np.flatnonzero(self.eligible)
        return eligible[np.argsort(self.snapshot.all_tie_ranks[eligible])]

    @property
    def vocabulary(self) -> dict[str, int]:
        """Every term of the eligible chunks, with its df."""
        return self.kept("vocabulary", self.corpus.vocabulary)


def _eligible_chunks(snapshot: Snapshot, policy: Policy) -> Flags | None:
    """None where all are."""
    parts = snapshot.parts
    if not (parts and (policy or any(part.deleted for part in parts))):
        return None
    return np.concatenate([part.segment.of_chunks(eligibility.eligible_documents(part, policy)) for part in parts])
