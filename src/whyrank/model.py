"""The values that every layer shares. Offsets count code points, and an end is exclusive."""

from typing import Any

from msgspec import Struct, field

Span = tuple[int, int]

SUCCESSOR = "superseded_by"  # The metadata field that names the document which replaces this one.


class Section(Struct, frozen=True, array_like=True):
    """Runs from `start`, where its heading begins, to the next section."""

    start: int
    headings: tuple[str, ...]  # Outermost first.
    anchor: str = ""  # The fragment that opens an HTML page here.


class Page(Struct, frozen=True, array_like=True):
    start: int
    number: int  # From 1, as a viewer counts.
    label: str = ""  # As printed, where that differs.


class Layout(Struct, frozen=True, array_like=True):
    """What a reader saw of a file's structure, for chunkers and citations."""

    sections: tuple[Section, ...] = ()
    blocks: tuple[Span, ...] = ()  # Code blocks and tables, to be kept whole where they fit.
    pages: tuple[Page, ...] = ()
    body: int = 0  # Where the text proper starts, after any front matter.
    verbatim: bool = False  # The text is the file's own, so its lines can be cited.


class Origin(Struct, frozen=True, array_like=True, gc=False):
    """Where a document was read. A record has a line or a row; a whole file has a layout."""

    file: str  # Relative to its source folder.
    line: int = 0
    row: int = 0
    sheet: str = ""
    layout: Layout | None = None
    written: tuple[tuple[str, str], ...] = ()  # The name and text of each cell that its value does not spell: 15%.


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

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]


class TermScore(Struct, frozen=True):
    """One term's part of a score."""

    term: str
    score: float
    tf: int = 0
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

    def strongest(self, count: int = 5) -> list[TermScore]:
        """The largest contributions, largest first."""
        return sorted((term for term in self.terms if term.score), key=lambda term: -abs(term.score))[:count]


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
