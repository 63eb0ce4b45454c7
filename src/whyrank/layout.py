"""Where a document came from, and the structure that its reader saw. Offsets count code points."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter

from msgspec import Struct

Span = tuple[int, int]

PAGE_CHARACTERS = 4000  # A longer record is a page, not a chunk. LangChain's splitters give chunks of up to this size.


def span_around(spans: Sequence[Span], offset: int) -> Span | None:
    """Of spans that are in order and apart, the one that holds the offset."""
    place = bisect_right(spans, offset, key=itemgetter(0))
    return spans[place - 1] if place and offset < spans[place - 1][1] else None


class Section(Struct, frozen=True, array_like=True):
    """Runs from `start`, where its heading begins, to the next section."""

    start: int
    headings: tuple[str, ...]  # Outermost first.
    anchor: str = ""  # The fragment that opens an HTML page here.


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """A term with its definition, a question with its answer, or a definition in code with its comments."""

    start: int
    body: int  # Where the definition or the answer starts. In code, where the name stands; -1 for a constructor.
    end: int
    name: str
    parent: int = -1  # The place in `Layout.entries` of the entry around this one.
    anchor: str = ""
    local: bool = False  # It stays in its parent's chunk where that fits, as a function within a function does.


class Table(Struct, frozen=True, array_like=True, gc=False):
    start: int
    end: int
    header: str  # What a later row needs in order to be read alone: the caption and the columns' names.
    rows: tuple[int, ...] = ()  # Where each row starts, if a row may have several lines.


class Page(Struct, frozen=True, array_like=True):
    """A page, or what `Layout.unit` says stands for one."""

    start: int
    number: int  # From 1, as a viewer counts.
    label: str = ""  # As printed, where that differs.


class Layout(Struct, frozen=True, array_like=True, omit_defaults=True):
    """What a reader saw of a file's structure, for chunkers and citations."""

    sections: tuple[Section, ...] = ()
    blocks: tuple[Span, ...] = ()  # Code blocks and tables, to be kept whole where they fit.
    pages: tuple[Page, ...] = ()
    body: int = 0  # Where the text proper starts, after any front matter.
    verbatim: bool = False  # The text is the file's own, so its lines can be cited.
    unit: str = "page"  # Or "slide", "cell" or "message"; or "time" or "paragraph", which are cited by their labels.
    entries: tuple[Entry, ...] = ()  # In order of their starts, so that each follows its parent.
    tables: tuple[Table, ...] = ()
    lists: tuple[Span, ...] = ()  # The outermost ones.
    links: tuple[Span, ...] = ()  # Contents, indexes and other runs of links to other pages.
    kind: str = "file"  # Or "code"; "text", whose structure is guessed; or "record", for one as long as a page.


class Origin(Struct, frozen=True, array_like=True, gc=False, omit_defaults=True):
    """Where a document was read. A record has a line or a row; a whole file has a layout."""

    file: str  # Relative to its source folder.
    line: int = 0
    row: int = 0
    sheet: str = ""
    layout: Layout | None = None
    written: tuple[tuple[str, str], ...] = ()  # The name and text of each cell that its value does not spell: 15%.
    modified: int = 0  # When the file last changed, in seconds since 1970; 0 if that is not known.
    own_metadata: str = ""  # As JSON, the metadata that the file itself gave, where tags have changed it.
    fields: tuple[tuple[str, int, int], ...] = ()  # The name, start and end of each of a record's several text fields.
    whole: bool = False  # It is a chunk already, which `auto` does not cut however long it is.
