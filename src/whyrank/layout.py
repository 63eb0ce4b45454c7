"""Where a document came from, and the structure that its reader saw. Offsets count code points."""

from msgspec import Struct

Span = tuple[int, int]


class Section(Struct, frozen=True, array_like=True):
    """Runs from `start`, where its heading begins, to the next section."""

    start: int
    headings: tuple[str, ...]  # Outermost first.
    anchor: str = ""  # The fragment that opens an HTML page here.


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
