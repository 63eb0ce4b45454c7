"""The rows of one column as lines. A table's row becomes one line, however many its cells take."""

import functools
import operator
import re
from itertools import pairwise

from whyrank.sources.formats.pdf.lines import WRAP, Line, joined

# In font sizes.
CELL_GAP = 1.2
LEADING = 1.45  # The greatest distance between two lines of one cell.

_MARKER = re.compile(r"[^\w\s]|o|\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{1,4})[.)]|[\dA-Z]{1,2}(?:\.\d+)+\.?")

Rows = list[list[Line]]


def lines_of(rows: Rows) -> list[Line]:
    lines: list[Line] = []
    cells: list[list[Line]] = []  # Of the last line, if that is a table's row.
    for first, stop in _wrapped_rows(rows):
        row = (
            rows[first]
            if stop == first + 1
            else sorted(functools.reduce(operator.iadd, rows[first:stop], []), key=lambda piece: piece.drawn)
        )
        if stop == first + 1 and any(piece.is_right_to_left for piece in row):
            row = row[::-1]
        if cells and stop == first + 1 and _add_to_cells(cells, row):
            lines[-1] = _table_row(cells)
            continue
        cells = _cells(row, [piece for near in rows[max(first - 4, 0) : stop + 4] for piece in near])
        if len(cells) > 1:
            lines.append(_table_row(cells))
        else:
            lines += [joined(row)] if stop == first + 1 else map(joined, rows[first:stop])
            cells = []
    return lines


def _wrapped_rows(rows: Rows) -> list[tuple[int, int]]:
    """Ranges of rows that belong together, because the file goes back up among them to draw the next cell."""
    drawn = sorted(((piece, place) for place, row in enumerate(rows) for piece in row), key=lambda at: at[0].drawn)
    tied: set[int] = set()
    for (before, low), (piece, high) in pairwise(drawn):
        if high < low and piece.x > before.right:
            cell = [row[0] for row in rows[high : low + 1] if row[0].x < piece.x]
            close = all(above.y - below.y < 2 * LEADING * above.size for above, below in pairwise(cell))
            # Several entries in a column, not the lines of one cell.
            listed = len(cell) > 2 and not any(line.text[0].islower() for line in cell[1:])
            if close and not (listed and all(len(row) > 1 for row in rows[high : low + 1])):
                tied.update(range(high + 1, low + 1))
    return list(pairwise([*(place for place in range(len(rows)) if place not in tied), len(rows)]))


def _cells(row: list[Line], around: list[Line]) -> list[list[Line]]:
    """A gap parts cells if it is very wide, or lines up with another row's."""
    if _is_justified(row, around):
        return [row]
    cells = [[row[0]]]
    for before, piece in pairwise(row):
        level = abs(piece.y - before.y) < 0.5 * piece.size
        gap = max(piece.x - before.right, before.x - piece.right) / piece.size
        if level:
            marker = before is row[0] and len(row) == 2 and _MARKER.fullmatch(before.text)
            apart = not marker and (gap > 3 * CELL_GAP or (gap > CELL_GAP / 2 and _lines_up(piece, around)))
        else:
            apart = piece.x > max(earlier.right for earlier in cells[-1])
        if apart:
            cells.append([piece])
        else:
            cells[-1].append(piece)
    return cells


def _is_justified(row: list[Line], around: list[Line]) -> bool:
    """Words with equal gaps, which end where another line does."""
    gaps = [piece.x - before.right for before, piece in pairwise(row)]
    if not gaps or max(gaps) - min(gaps) > row[0].size / 4:
        return False
    if max(gaps) > row[0].size and any(" " in piece.text for piece in row):  # Its spaces would all be that wide.
        return False
    others = [other for other in around if abs(other.y - row[0].y) > 1]
    flush = any(abs(other.right - row[-1].right) < 1 for other in others) and not row[-1].text[-1].isdigit()
    return flush and not all(any(abs(other.x - piece.x) < 0.5 for other in others) for piece in row)


def _lines_up(piece: Line, around: list[Line]) -> bool:
    return any(
        abs(piece.x - other.x) < 0.5
        or abs(piece.x + piece.right - other.x - other.right) < 1
        or (abs(piece.right - other.right) < 0.5 and piece.text[-1].isdigit() and other.text[-1].isdigit())
        for other in around
        if abs(other.y - piece.y) > 1
    )


def _add_to_cells(cells: list[list[Line]], row: list[Line]) -> bool:
    """Add a row that only goes on with cells above it."""
    if any(piece.is_right_to_left for piece in row):
        return False
    starts = [cell[0].x - cell[0].size for cell in cells]
    homes = [sum(start < piece.x for start in starts) - 1 for piece in row]
    for piece, home in zip(row, homes, strict=True):
        above = cells[home][-1]
        if home < 0 or above.y - piece.y > LEADING * piece.size or piece.right > [*starts, 1e9][home + 1] + piece.size:
            return False
    if homes[0] == 0 and not (row[0].text[0].islower() and cells[0][0].text[0].isupper()):
        return False
    if homes[0] < len(cells) - 1 and not all(piece.text[0].islower() for piece in row):
        return False
    for piece, home in zip(row, homes, strict=True):
        cells[home].append(piece)
    return True


def _table_row(cells: list[list[Line]]) -> Line:
    texts = (
        cell[0].text + "".join((WRAP if a.y - b.y > b.size / 2 else " ") + b.text for a, b in pairwise(cell))
        for cell in cells
    )
    line = joined([piece for cell in cells for piece in cell], " | ".join(texts))
    line.y, line.is_table_row = max(piece.y for piece in line.pieces), True
    return line
