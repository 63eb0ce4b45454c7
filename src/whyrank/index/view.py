"""What a method ranks: one version of an index, under one policy. `local.py` and the cluster each provide it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from whyrank.index.policy import Policy
from whyrank.index.settings import Settings
from whyrank.model import Chunk, Document
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.scorer import Q, TermCounts
from whyrank.scoring.weightings import Weighting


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
        self, queries: Sequence[Q], terms_of: Callable[[Q], TermCounts], weighting: Weighting, k: int, threads: int = 1
    ) -> list[Scored]:
        """The k best chunks with a positive score, for each query. Any thread may call `terms_of`."""

    @abstractmethod
    def chunk(self, number: int) -> Chunk: ...

    @abstractmethod
    def doc_ids(self, numbers: Integers) -> list[str]: ...

    @abstractmethod
    def document(self, doc_id: str) -> Document | None:
        """The document with this id, eligible or not."""

    @abstractmethod
    def chunks_of(self, doc_id: str) -> range:
        """The numbers of that document's chunks, eligible or not."""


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
