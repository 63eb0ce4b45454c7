"""What a method ranks: one version of an index, under one policy. `local.py` and the cluster each provide it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from whyrank.errors import InputError
from whyrank.index.policy import Policy
from whyrank.index.settings import Settings
from whyrank.index.views.fields import FieldWeights, field_text, unweighted, weighted
from whyrank.model import Chunk, Document
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.conditions import AnyTerm, Clause, Condition, Phrase
from whyrank.scoring.scorer import Q, TermCounts
from whyrank.scoring.weightings import Bm25, Weighting
from whyrank.text.phrases import holds_phrase, phrase_tokens

if TYPE_CHECKING:
    from whyrank.index.views.fields import FieldWeights


class View(ABC):
    """Chunks go by numbers that hold for this view only. A document's chunks have consecutive numbers."""

    settings: Settings
    policy: Policy
    version: str
    size: int  # N: the number of eligible chunks.
    total_length: int  # Of the eligible chunks, in terms.

    @property
    def average_length(self) -> float:
        return self.total_length / self.size if self.size else 0.0

    @abstractmethod
    def dfs(self, terms: Sequence[str]) -> list[int]:
        """How many eligible chunks hold each term."""

    @abstractmethod
    def tfs(self, number: int, terms: Sequence[str]) -> list[int]:
        """How often one chunk holds each term."""

    @abstractmethod
    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        """The chunks' lengths, as that weighting measures them."""

    @abstractmethod
    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        weighting: Weighting,
        k: int,
        threads: int = 1,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]:
        """The k best chunks with a positive score, for each query. Any thread may call the two functions.

        A condition removes chunks, and changes no statistic. One that meets required clauses is a hit even at 0.
        """

    def top_texts(self, texts: Sequence[str], weighting: Weighting, k: int, threads: int = 1) -> list[Scored]:
        """As `top`, for the terms that the analyzer finds in each text."""
        return self.top(texts, self.settings.analyzer.counts, weighting, k, threads)

    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats:
        """The scores that `top` gives these eligible chunks, to the bit; 0 for one that holds none of the terms."""
        raise _unserved("the scores of given chunks")

    def weighted(self, weights: "FieldWeights") -> "WeightedView":
        """The same chunks, for BM25F."""
        raise _unserved("weights on fields")

    def matching(self, condition: Condition) -> Integers:
        """Every eligible chunk that meets the condition, in ascending order."""
        raise _unserved("phrases, required words or excluded words")

    @property
    def words_at_hand(self) -> bool:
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
        texts = [chunk.text, chunk.document.title] if self.settings.title_weight else [chunk.text]
        return any(holds_phrase(phrase_tokens(analyzer, text), clause.tokens) for text in texts)

    @abstractmethod
    def chunk(self, number: int) -> Chunk: ...

    @abstractmethod
    def doc_ids(self, numbers: Integers) -> list[str]: ...

    @abstractmethod
    def document(self, doc_id: str) -> Document | None:
        """The document with this id, eligible or not."""

    def documents(self, doc_ids: Sequence[str]) -> list[Document | None]:
        """`document` for many ids, which a cluster fetches together."""
        return list(map(self.document, doc_ids))

    @property
    def unscreened(self) -> "View":
        """The view that this one wraps to hide excluded documents, or itself. Use it for eligible chunks only."""
        return self

    @abstractmethod
    def chunks_of(self, doc_id: str) -> range:
        """The numbers of that document's chunks, eligible or not."""


def _unserved(what: str) -> InputError:
    return InputError(f"This index cannot serve {what}. Search the local index that it was published from.")


class Store(ABC):
    """Where an index lives."""

    @abstractmethod
    def view(self, policy: Policy) -> View: ...

    @abstractmethod
    def refresh(self) -> bool:
        """Move to the latest version, and say whether that is a new one."""

    @abstractmethod
    def counts(self) -> dict[str, int]:
        """At least the numbers of `documents`, `chunks` and `terms`."""


# What BM25F scores: a view whose counts and lengths are weighted by field.


class ByField(NamedTuple):
    """A tf or a length: what no weighted field holds, and what each one does."""

    rest: int
    fields: list[int]


class WeightedView(ABC):
    """Its methods mean what those of `View` do. What concerns one chunk is worked out from the stored document."""

    average_length: float

    def __init__(self, view: View, weights: FieldWeights) -> None:
        self.view, self.weights, self.size = view, weights, view.size

    @abstractmethod
    def dfs(self, terms: Sequence[str]) -> list[int]:
        """How many eligible chunks have a weighted tf above 0."""

    @abstractmethod
    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        weighting: Weighting,
        k: int,
        threads: int = 1,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]: ...

    @abstractmethod
    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats: ...

    def tfs(self, number: int, terms: Sequence[str]) -> list[float]:
        return [weighted(*counts, self.weights) for counts in self.by_field(number, terms)[1]]

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        return np.array([weighted(*self.by_field(number, ())[0], self.weights) for number in numbers.tolist()], float)

    def by_field(self, number: int, terms: Sequence[str]) -> tuple[ByField, list[ByField]]:
        """One chunk's length, and each term's tf."""
        view, chunk = self.view, self.view.chunk(number)
        texts = [field_text(chunk.document, chunk.start, chunk.end, name, view.settings) for name, _ in self.weights]
        counters = [Counter(view.settings.analyzer.terms(field.text)) for field in texts]

        def divided(whole: int, counts: list[int]) -> ByField:
            return ByField(unweighted(whole, zip(counts, (field.indexed for field in texts), strict=True)), counts)

        length = divided(int(view.lengths(np.array([number]), Bm25())[0]), [counter.total() for counter in counters])
        tfs = zip(terms, view.tfs(number, terms), strict=True)
        return length, [divided(tf, [counter[term] for counter in counters]) for term, tf in tfs]
