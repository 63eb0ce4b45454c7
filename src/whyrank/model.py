"""The values that every layer shares. Offsets count code points, and an end is exclusive."""

from typing import Any

from msgspec import Struct, field

from whyrank.layout import Layout, Origin

SUCCESSOR = "superseded_by"  # The metadata field that names the document which replaces this one.


class Document(Struct, frozen=True, gc=False):
    """A text with a string id. Metadata holds JSON values. `origin` and `layout` are not public."""

    id: str
    text: str
    title: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    origin: Origin | None = None

    @property
    def layout(self) -> Layout | None:
        """None for a record, which `auto` chunking keeps whole."""
        return self.origin.layout if self.origin else None


class Chunk(Struct, frozen=True):
    """The unit that is indexed and retrieved."""

    id: str
    document: Document
    start: int
    end: int
    lead: str = ""  # What the text needs in order to be read alone: see `text/leads.py`.

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]


class Turn(Struct, frozen=True):
    """One earlier message of a conversation."""

    role: str  # "user" or "assistant".
    content: str


class TermScore(Struct, frozen=True):
    """One term's part of a score."""

    term: str
    score: float
    tf: float = 0
    df: int = 0
    idf: float = 0.0
    working: str = ""  # The product, written out.
    source: str = "query"  # Or where an added term came from.


class Arithmetic(Struct, frozen=True):
    """How a method scored one chunk. The terms' scores add up to `score`."""

    score: float
    terms: tuple[TermScore, ...] = ()
    steps: tuple[str, ...] = ()  # The formula and what goes into it, a line each.
    statistics: dict[str, Any] = field(default_factory=dict)  # The same inputs, for programs.

    def products(self) -> tuple[str, ...]:
        """The terms as steps, for a later stage whose score they are no longer parts of."""
        return tuple(f"{term.term}: {term.working} = {term.score:.6f}" for term in self.terms if term.score)

    def strongest(self, count: int = 5) -> list[TermScore]:
        """The largest contributions, largest first."""
        return sorted((term for term in self.terms if term.score), key=lambda term: -abs(term.score))[:count]


class StageRank(Struct, frozen=True):
    """Where a passage stood after one stage of a method. Rank and score are None where it was no hit."""

    stage: str
    rank: int | None
    score: float | None
    rank_before: int | None = None  # For a rewriter or a reranker: its rank without that stage's work.
    sides: tuple["StageRank", ...] = ()  # For `fuse`: where each of its retrievers ranked it.


class TermGap(Struct, frozen=True):
    term: str
    score: float
    other_score: float
    gap: float
    tf: float
    other_tf: float


class Gap(Struct, frozen=True):
    """One passage's score less another's. The terms' gaps, largest first, add up to it."""

    score: float
    terms: tuple[TermGap, ...]
    why: str


class Attempt(Struct, frozen=True):
    """A change that was tried on a miss, as flags, and the rank that the passage then had."""

    change: str
    rank: int | None
    found: bool  # Whether that is within k.


class Explanation(Struct, frozen=True, kw_only=True):
    """Why a document has its score and, if it was not returned, why not."""

    query: str
    method: str
    index_version: str
    id: str | None = None  # Of the document's best chunk.
    doc_id: str | None = None
    rank: int | None = None
    cause: str | None = None  # None for a document within the first k.
    why: str = ""  # The evidence for the cause, or why there is nothing to explain.
    score: float = 0.0
    terms: tuple[TermScore, ...] = ()
    steps: tuple[str, ...] = ()
    statistics: dict[str, Any] = field(default_factory=dict)
    unknown_terms: tuple[str, ...] = ()
    citation: str = ""
    text: str = ""
    stages: tuple[StageRank, ...] = ()
    facts: dict[str, Any] = field(default_factory=dict)  # The evidence for the cause, as data.
    remedies: tuple[Attempt, ...] = ()
    against: "Explanation | None" = None  # Of the passage that it was set beside.
    gap: Gap | None = None
