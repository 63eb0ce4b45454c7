"""A page's text in reading order: column after column, but a table row by row.

Columns and tables both have gutters. They are told apart by whether the text on each side flows like prose, and by
the order in which the file draws it: most programs finish a column, or a table's row, before they start the next.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise

from whyrank import limits
from whyrank.sources.formats.pdf.lines import Line, joined, rows_of
from whyrank.sources.formats.pdf.repeats import is_entry
from whyrank.sources.formats.pdf.tables import lines_of

GUTTER = 0.7  # The narrowest, in font sizes.
GUTTERS_TRIED = 12
TALL = 12  # Rows. Text side by side for longer than this is no row of a table.

Rows = list[list[Line]]


def reading_order(pieces: list[Line], depth: int = 0) -> list[Line]:
    rows = rows_of(pieces)
    for x, first, stop in _gutters(rows) if depth < limits.NESTING else ():
        if found := _columns(rows[first:stop], x):
            first, stop = first + found[0], first + found[1]
            sides = _sides(rows[first:stop], x)
            if _is_right_to_left(sides[0]):
                sides.reverse()
            parts = [_flat(rows[:first]), *sides, _flat(rows[stop:])]
            return [line for part in parts for line in reading_order(part, depth + 1)]
    return lines_of(rows)


def _gutters(rows: Rows) -> Iterator[tuple[float, int, int]]:
    """Strips of white with text on both sides, the tallest first: the place of each, and the rows that it parts."""
    pieces = _flat(rows)
    if not pieces:
        return
    size, margin = pieces[len(pieces) // 2].size, min(piece.x for piece in pieces)
    edges = Counter(round(piece.x) for piece in pieces if piece.x > margin + 4 * size)
    found = []
    for edge, _ in edges.most_common(GUTTERS_TRIED):
        first, low, high = 0, edge - GUTTER * size, edge - 1.5
        crossing = [any(_crosses(piece, low, high) for piece in row) for row in rows]
        for crossed, group in groupby(crossing):
            run = rows[first : first + len(list(group))]
            if not crossed and len(run) > 2 and all(_sides(run, low)):
                found.append((low, first, first + len(run)))
            first += len(run)
    yield from sorted(found, key=lambda gutter: (gutter[1] - gutter[2], gutter[0]))


def _crosses(piece: Line, low: float, high: float) -> bool:
    """One long word, such as an address, may stick out of its column."""
    sticks_out = " " not in piece.text and piece.x < low - 9 * piece.size and piece.right < high + 9 * piece.size
    return piece.x < high and piece.right > low and not sticks_out


def _columns(rows: Rows, x: float) -> tuple[int, int] | None:
    """The range of those rows in which the gutter parts columns."""
    blocks = _drawn_together(rows)
    for first, stop in sorted(blocks, key=lambda block: block[0] - block[1]):
        left, right = (_lines(side) for side in _sides(rows[first:stop], x))
        if len(left) > 2 and right and _are_columns(left, right):
            while right[0].drawn < left[0].drawn and stop < len(rows) and rows[stop][-1].x < x:
                stop += 1  # The left column was drawn last, and is the longer.
            return first, stop
    shared = [(first, stop) for first, stop in blocks if all(_sides(rows[first:stop], x))]
    left, right = (_lines(side) for side in _sides(rows, x))
    # Drawn a line at a time across the page, or in no order.
    linewise = shared and 4 * sum(stop - first > 2 for first, stop in shared) <= len(shared)
    # The gaps of justified lines may happen to lie above each other, but what follows them does not start flush.
    edge = min(line.x for line in right)
    flush = 2 * sum(line.x - edge < 1 for line in right) > len(right) and len(left) > 4
    follows = flush and (_is_prose(right) or _goes_on(left, right))
    if (linewise or not shared) and follows and _is_prose(left, strictly=True):
        return 0, len(rows)
    return None


def _are_columns(left: list[Line], right: list[Line]) -> bool:
    """For text side by side of which the file draws one side, or a good part of it, before the other."""
    if _is_prose(left):
        alike = 0.7 < _width(right) / _width(left) < 1.4
        return len(left) > TALL or _goes_on(left, right) or (alike and _is_prose(right) and len(left) > TALL / 2)
    if 2 * sum(is_entry(line.text) for line in left) > len(left):
        return True
    level = sum(any(abs(line.y - other.y) < 1 for other in left) for line in right)
    if level == len(right) >= 0.8 * len(left) and not _is_prose(right):  # A table that is drawn column by column.
        return False
    return len(left) > TALL or (len(right) > TALL and left[0].y - left[-1].y > (right[0].y - right[-1].y) / 2)


def _is_prose(lines: list[Line], *, strictly: bool = False) -> bool:
    """Whether most of these lines are full, with sentences that run from line to line."""
    if len(lines) < 3:
        return False
    reach = sorted(line.right for line in lines)[len(lines) * 4 // 5]
    width = reach - min(line.x for line in lines)
    full = [(above, line) for above, line in pairwise(lines) if above.right > reach - 0.25 * width]
    flowing = sum(line.text[0].isalpha() and not line.text[0].isupper() for _, line in full)
    stops = any(re.search(r"\w[.,;?!] \w|[。，、]", line.text) for line in lines)
    wide = width > 9 * lines[len(lines) // 2].size
    return wide and 2 * len(full) >= len(lines) - 1 and 3 * flowing >= len(full) and (stops or not strictly)


def _goes_on(left: list[Line], right: list[Line]) -> bool:
    return bool(right) and left[-1].text[-1] not in ".!?:" and right[0].text[0].islower() and len(left) >= len(right)


def _drawn_together(rows: Rows) -> list[tuple[int, int]]:
    """The rows, cut wherever all that is above was drawn before all that is below."""
    latest = list(accumulate((max(piece.drawn for piece in row) for row in rows), max))
    earliest = list(accumulate((min(piece.drawn for piece in row) for row in reversed(rows)), min))[::-1]
    cuts = [place for place in range(1, len(rows)) if latest[place - 1] < earliest[place]]
    return list(pairwise([0, *cuts, len(rows)]))


def _is_right_to_left(pieces: list[Line]) -> bool:
    return 2 * sum(piece.is_right_to_left for piece in pieces) > len(pieces)


def _sides(rows: Rows, x: float) -> list[list[Line]]:
    pieces = _flat(rows)
    return [[piece for piece in pieces if piece.x < x], [piece for piece in pieces if piece.x >= x]]


def _lines(pieces: list[Line]) -> list[Line]:
    return [joined(row) for row in rows_of(pieces)]


def _width(lines: list[Line]) -> float:
    return max(max(line.right for line in lines) - min(line.x for line in lines), 1)


def _flat(rows: Rows) -> list[Line]:
    return [piece for row in rows for piece in row]
