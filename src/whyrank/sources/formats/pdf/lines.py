"""Text with its place on a page. Places are in points, turned so that the text is upright, with y growing upwards."""

import math
import re
from dataclasses import dataclass, field

HYPHEN = "\ufffe"  # PDFium's sign for a hyphen at the end of a line. No line break follows it.
WRAP = "\v"  # Where a table's cell goes on to its next line.
ROW_DRIFT = 0.45  # Baselines that differ by less than this many font sizes are one row.


@dataclass(slots=True, eq=False)
class Line:
    """A line, or a piece of one: words with no wide gap between them."""

    text: str
    x: float
    right: float
    y: float  # Of the baseline.
    size: float
    drawn: float = 0  # Its place in the order in which the file draws its text.
    pieces: list["Line"] = field(default_factory=list)  # Of a whole row of the page.
    cells: list["Line"] = field(default_factory=list)  # Of a table's row.
    floor: float = math.inf  # How far down a cell reaches that is merged over several rows.
    walls: tuple[float, float] | None = None  # The upright strokes to the left and right of a piece.
    is_aside: bool = False  # A header or footer, which a sentence may run past.
    opens_paragraph: bool | None = None  # None where only its place can tell.

    @property
    def is_table_row(self) -> bool:
        return bool(self.cells)

    @property
    def is_right_to_left(self) -> bool:
        return not self.text.isascii() and 2 * len(re.findall("[\u0590-\u08ff\ufb1d-\ufdcf]", self.text)) > len(
            self.text
        )


@dataclass(eq=False)
class PdfPage:
    """One page."""

    number: int
    label: str  # As printed, where the file says.
    bottom: float
    top: float
    lines: list[Line]
    turned: bool = False  # Its places are not those of the file.
    askew: list[Line] = field(default_factory=list)  # Text that runs another way than the page's, and comments.
    scanned: bool = False  # It has a picture, and next to no text.
    garbled: bool = False  # Its fonts do not say which letters they draw.


def rows_of(pieces: list[Line]) -> list[list[Line]]:
    """The pieces by baseline, from the top down and from left to right."""
    rows: list[list[Line]] = []
    for piece in sorted(pieces, key=lambda piece: -piece.y):
        if rows and rows[-1][0].y - piece.y < ROW_DRIFT * min(piece.size, rows[-1][0].size):
            rows[-1].append(piece)
        else:
            rows.append([piece])
    return [sorted(row, key=lambda piece: piece.x) for row in rows]


def joined(pieces: list[Line], text: str | None = None) -> Line:
    """One line of several pieces, with the baseline and size of the longest."""
    longest = max(pieces, key=lambda piece: len(piece.text))
    left, right = min(piece.x for piece in pieces), max(piece.right for piece in pieces)
    text = text or " ".join(piece.text for piece in pieces)
    return Line(text, left, right, longest.y, longest.size, min(piece.drawn for piece in pieces), pieces)
