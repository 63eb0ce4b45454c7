"""Tables. A row becomes one line, however many its cells take, and each cell is put in its column."""

import functools
import math
import operator
import re
from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import groupby, pairwise
from statistics import median

from whyrank.sources.formats.pdf.lines import WRAP, Line, joined, rows_of
from whyrank.sources.tables.grid import Cell, Cells, is_amount, is_figure, table_texts

# In font sizes.
CELL_GAP = 1.2
LEADING = 1.45  # The greatest distance between two lines of one cell.
TABLE_GAP = 1.7  # Times the usual distance between rows, from which a new table may start.
SHORTEST_RULE = 15  # Points. A shorter stroke is a bar or an underscore.
BOXES = 500  # A page with more ruled rows is a drawing.
TALL = 20  # Rows, by which it is judged whether a table goes on.
WIDE = 60  # Columns. More are the labels of a drawing.

_MARKER = re.compile(r"[^\w\s]|o|\(?(?:\d{1,3}|[a-zA-Z]|[ivx]{1,4})[.)]|[\dA-Z]{1,2}(?:\.\d+)+\.?")

Rows = list[list[Line]]
Rule = tuple[float, float, float]  # A level stroke's height, and its left and right ends; or the same, turned.


def with_merged_cells(pieces: list[Line], rules: list[Rule]) -> list[Line]:
    """A cell that rules show to be merged down becomes one piece, level with the first of its rows."""
    levels: defaultdict[int, list[Rule]] = defaultdict(list)
    for rule in rules:
        if rule[2] - rule[1] > SHORTEST_RULE:
            levels[round(rule[0])].append(rule)
    heights = sorted(levels)
    boxes: defaultdict[tuple[int, int], list[Line]] = defaultdict(list)  # By the rules above and below.
    for piece in pieces if len(heights) > 2 else ():
        at, x = bisect(heights, piece.y + piece.size / 4), (piece.x + piece.right) / 2
        ruled = [
            next((y for y in side if any(left < x < right for _, left, right in levels[y])), None)
            for side in (heights[at:], reversed(heights[:at]))
        ]
        if ruled[0] is not None and ruled[1] is not None:
            boxes[ruled[0], ruled[1]].append(piece)
    joins: dict[Line, Line | None] = {}
    for (ceiling, floor), tall in boxes.items() if len(boxes) < BOXES else ():
        inner = sorted(
            (box for box in boxes if floor <= box[1] and box[0] <= ceiling), key=lambda box: (-box[0], -box[1])
        )
        if len(inner) < 3 or inner[0] == (ceiling, floor) or inner[0][0] != ceiling or inner[-1][1] != floor:
            continue
        first = boxes[inner[0]]
        # A rule above a sum may be all that divides many rows.
        if len({round(piece.y) for piece in first if is_figure(piece.text)}) > 1 or len(rows_of(first)) > 3:
            continue
        beside = [piece for box in inner if box != (ceiling, floor) for piece in boxes[box]]
        for cell in _stacks(tall):
            left, right = min(piece.x for piece in cell), max(piece.right for piece in cell)
            if any(piece.x < right and left < piece.right for piece in beside):
                continue
            if all(above.y - below.y < LEADING * above.size for above, below in pairwise(cell)):
                merged = joined(cell)
                merged.y, merged.floor, merged.pieces = max(piece.y for piece in first), floor, []
                joins |= dict.fromkeys(cell) | {cell[0]: merged}
    return [kept for piece in pieces if (kept := joins.get(piece, piece))]


def note_walls(pieces: list[Line], walls: list[Rule]) -> None:
    for row in rows_of(pieces) if len(walls) > 2 else ():
        beside = sorted(x for x, bottom, top in walls if bottom < row[0].y + row[0].size / 4 < top)
        for piece in row:
            if 0 < (at := bisect(beside, piece.x + 1)) < len(beside) and piece.right - 1 < beside[at]:
                piece.walls = beside[at - 1], beside[at]


def _stacks(pieces: list[Line]) -> list[list[Line]]:
    """The pieces that lie above each other, from the top down."""
    stacks: list[list[Line]] = []
    for piece in sorted(pieces, key=lambda piece: piece.x):
        if not stacks or piece.x > max(other.right for other in stacks[-1]):
            stacks.append([])
        stacks[-1].append(piece)
    return [sorted(stack, key=lambda piece: -piece.y) for stack in stacks]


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
        near = rows[max(first - 4, 0) : stop + 4]
        # Above or below a table's row, a narrower gap parts cells too, and a figure alone is a row.
        is_next = bool(cells) and lines[-1].y - row[0].y < 4 * row[0].size
        is_merged = is_next and any(
            piece.floor < row[0].y for each in rows[max(first - 4, 0) : first] for piece in each
        )
        in_table = is_merged or any(map(_is_spread, rows[max(first - 2, 0) : first] + rows[stop : stop + 2]))
        cells = _cells(row, [piece for each in near for piece in each], in_table=in_table)
        if len(cells) > 1 or is_merged or (is_next and is_amount(row[0].text) and row[0].x > lines[-1].x + row[0].size):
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


def _is_spread(row: list[Line]) -> bool:
    if len(row) < 2 or (len(row) == 2 and _MARKER.fullmatch(row[0].text)):
        return False
    is_wide = any(piece.x - before.right > 3 * CELL_GAP * piece.size for before, piece in pairwise(row))
    return is_wide or sum(is_figure(piece.text) for piece in row) > 1


def _cells(row: list[Line], around: list[Line], *, in_table: bool = False) -> list[list[Line]]:
    """A gap parts cells if it is very wide, or lines up with another row's."""
    if not in_table and _is_justified(row, around):
        return [row]
    cells = [[row[0]]]
    for before, piece in pairwise(row):
        level = abs(piece.y - before.y) < 0.5 * piece.size
        gap = max(piece.x - before.right, before.x - piece.right) / piece.size
        if level:
            marker = before is row[0] and len(row) == 2 and bool(_MARKER.fullmatch(before.text))
            marker = marker and not (in_table and is_figure(piece.text))
            apart = not marker and (
                gap > 3 * CELL_GAP or (gap > CELL_GAP / 2 and (in_table or _lines_up(piece, around)))
            )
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
        if is_figure(piece.text) and is_figure(above.text):
            return False
        if home < 0 or above.y - piece.y > LEADING * piece.size or piece.right > [*starts, 1e9][home + 1] + piece.size:
            return False
    if len(set(homes)) < len(homes) and len(_cells(row, [], in_table=True)) > len(set(homes)):
        return False
    if homes[0] == 0 and not (row[0].text[0].islower() and cells[0][0].text[0].isupper()):
        return False
    if homes[0] < len(cells) - 1 and not all(piece.text[0].islower() for piece in row):
        return False
    for piece, home in zip(row, homes, strict=True):
        cells[home].append(piece)
    return True


def _table_row(cells: list[list[Line]]) -> Line:
    texts = [
        cell[0].text + "".join((WRAP if a.y - b.y > b.size / 2 else " ") + b.text for a, b in pairwise(cell))
        for cell in cells
    ]
    line = joined([piece for cell in cells for piece in cell], " | ".join(texts))
    line.y, line.cells = max(piece.y for piece in line.pieces), list(map(joined, cells, texts))
    return line


# A file draws nothing for an empty cell, so only its place tells which column a value is in.

Extent = tuple[float, float]


def find_tables(lines: list[Line], headings: Collection[Line]) -> Iterator[list[Line]]:
    """Each table's lines. It goes on over a page's end, or past a row of one cell, if its columns do."""
    table: list[Line] = []
    first: list[Line] = []
    end = 0
    for start, rows in _runs(lines, headings):
        between = lines[end:start]
        if table and _is_within(between, table[-1], rows[0], headings) and _goes_on(first, rows):
            table += [*between, *rows]
        else:
            yield from [table] if table else []
            table, first = rows.copy(), rows
        end = start + len(rows)
    yield from [table] if table else []


def _runs(lines: list[Line], headings: Collection[Line]) -> Iterator[tuple[int, list[Line]]]:
    """Rows that follow each other closely on one page, after the place of the first."""
    start = 0
    for is_row, group in groupby(lines, lambda line: line.is_table_row):
        run = list(group)
        if is_row:
            steps = [min(piece.y for piece in above.pieces) - row.y for above, row in pairwise(run)]
            widest = TABLE_GAP * max(median(steps or [0]), run[0].size)
            cuts = [at for at, step in enumerate(steps, 1) if not 0 < step < widest or run[at] in headings]
            yield from ((start + first, run[first:stop]) for first, stop in pairwise([0, *cuts, len(run)]))
        start += len(run)


def _is_within(between: list[Line], above: Line, below: Line, headings: Collection[Line]) -> bool:
    if below in headings or len(between) > 1:
        return False
    return all(
        line not in headings
        and not line.is_aside
        and 2 * (line.right - line.x) < max(above.right, below.right) - min(above.x, below.x)
        and 0 < above.y - below.y < 8 * line.size
        for line in between
    )


def _goes_on(first: list[Line], rows: list[Line]) -> bool:
    """Whether rows fit into the columns of a table's first rows, and have no header of their own."""
    has_figures = list(map(_has_amounts, rows[:3]))
    if rows[0].text == first[0].text or (any(has_figures) and not has_figures[0] and len(first) > 1):
        return False
    above, own, both = _columns(first[:TALL]), _columns(rows[:TALL]), _columns(first[:TALL] + rows[:TALL])
    return len(both) <= max(len(above), len(own)) and _placed(first[:TALL] + rows[:TALL], both) is not None


def _extents(row: Line) -> list[Extent]:
    """In reading order. A row that is read from the right is mirrored."""
    cells = row.cells or [row]
    return [(-cell.right, -cell.x) if cells[0].x > cells[-1].x else (cell.x, cell.right) for cell in cells]


def _touched(extent: Extent, columns: list[Extent]) -> list[int]:
    return [place for place, (left, right) in enumerate(columns) if left < extent[1] and extent[0] < right]


def _columns(rows: list[Line]) -> list[Extent]:
    """The strips in which cells lie above each other. A name may stand at the left of a column, and figures right."""
    columns: list[Extent] = []
    for row in sorted((row for row in rows if row.cells), key=lambda row: -len(row.cells)):
        for left, right in _extents(row):
            if not (touched := _touched((left, right), columns)):
                insort(columns, (left, right))
            elif len(touched) == 1:
                columns[touched[0]] = min(left, columns[touched[0]][0]), max(right, columns[touched[0]][1])
    users = [set[int]() for _ in columns]
    for number, row in enumerate(rows):
        for extent in _extents(row) if row.cells else ():
            if len(touched := _touched(extent, columns)) == 1:
                users[touched[0]].add(number)
    upper = {0} if _has_upper_tier(rows) else set()
    for place in reversed(range(1, len(columns) - 1)):
        # Under no name, and only ever between two empty places, stand cells that are merged across those.
        beside = users[place - 1], users[place + 1]
        if all(len(upper) in side and len(side - upper) > 1 and side.isdisjoint(users[place]) for side in beside):
            del columns[place], users[place]
    for place in reversed(range(len(columns))):
        if place < len(columns) and (own := users[place] - upper) and max(own) < min(3, len(rows) - 1):
            sides = [at for at in (place + 1, place - 1) if 0 <= at < len(users)]
            if sides := [at for at in sides if min(users[at] - upper, default=0) > max(own)]:
                low, high = sorted((place, sides[0]))
                columns[low : high + 1] = [(columns[low][0], columns[high][1])]
                users[low : high + 1] = [users[low] | users[high]]
    return [column for place, column in enumerate(columns) if not upper or users[place] != upper or not place]


def _has_upper_tier(rows: list[Line]) -> bool:
    return len(rows) > 2 and len(rows[0].cells) < len(rows[1].cells) and not _has_amounts(rows[1])


def _has_amounts(row: Line) -> bool:
    return any(is_amount(cell.text) for cell in row.cells)


def _placed(rows: list[Line], columns: list[Extent]) -> list[list[range]] | None:
    """The columns of each cell: several if it fills its walls, or lies between two. None if they cannot be told."""
    placed, has_tier = [], _has_upper_tier(rows)
    for row in rows[has_tier:]:
        spans: list[range] = []
        for cell, (extent, following) in zip(
            row.cells or [row], pairwise([*_extents(row), (math.inf, 0)]), strict=True
        ):
            touched, after = _touched(extent, columns), bisect(columns, extent)
            is_between = bool(row.cells) and not touched and 0 < after < len(columns)
            free = [
                place
                for place in ([after - 1, after] if is_between else touched)
                if not spans or place >= spans[-1].stop
            ]
            if not free:
                return None
            covered = [place for place in free if columns[place][1] <= following[0] and (cell.walls or is_between)]
            spans.append(range(free[0], max(covered, default=free[0]) + 1))
        placed.append(spans)
    if not has_tier:
        return placed
    upper = _upper_spans(rows[0], columns, {span.start for span in placed[0]})
    return None if upper is None else [upper, *placed]


def _upper_spans(row: Line, columns: list[Extent], named: set[int]) -> list[range] | None:
    """The columns under each cell of a header's first row. Its second row has names in those `named`."""
    extents, spans = _extents(row), list[range]()
    for (left, right), (following, _) in pairwise([*extents, (math.inf, 0)]):
        stop = sum(end <= following or start < right for start, end in columns)
        free = range(spans[-1].stop if spans else 0, stop)
        touched = [place for place in _touched((left, right), columns) if place in free]
        options = [range(first, last + 1) for first in free for last in range(first, min(first + TALL, stop))]
        options = [span for span in options if named.issuperset(span) and (span.start or 0 in touched)]
        if touched and touched[0] not in named:
            options = [range(touched[0], touched[0] + 1)]
        if not options:
            return None
        # It stands at the left, at the right or in the middle of them. The last name takes all that are left.
        misses = {span: _miss((left, right), (columns[span[0]][0], columns[span[-1]][1])) for span in options}
        fits = [span for span in options if misses[span] < 1.5]
        width = len(named - {0}) // max(sum(extent[0] > columns[0][1] for extent in extents), 1)
        even = [span for span in options if len(span) == width and misses[span] < 2 * row.size]
        spans.append(
            even[0]
            if even and touched[:1] != [0]
            else max(fits, key=len)
            if fits
            else min(options, key=misses.__getitem__)
        )
    return spans


def _miss(extent: Extent, below: Extent) -> float:
    return min(abs(extent[0] - below[0]), abs(extent[1] - below[1]), abs(sum(extent) - sum(below)) / 2)


def _fill_rooms(table: list[Line]) -> None:
    """A cell takes all the room between its walls, wherever it stands in that, if no row has two cells there.

    Below the first row, one is merged if other rows have a wall within its room.
    """
    rooms = [[cell.pieces[0].walls for cell in row.cells] for row in table]
    walls = sorted({x for own in rooms for room in own for x in room or ()})
    shared = {room for own in rooms for room in own if own.count(room) > 1}
    for row, own in zip(table, rooms, strict=True):
        for cell, room in zip(row.cells, own, strict=True):
            if room and own.count(room) == 1:
                is_merged = bisect(walls, room[0] + cell.size) < bisect(walls, room[1] - cell.size)
                fills_it = row is not table[0] if is_merged else room not in shared
                if fills_it:
                    cell.x, cell.right, cell.walls = room[0] + 1, room[1] - 1, room if is_merged else None


def align(table: list[Line], spelt: Callable[[str], str]) -> str:
    """Write each row with its cells in their columns, and return the header. Rows that join that are left empty."""
    _fill_rooms(table)
    columns = _columns(table)
    # Many more columns than any row has cells are those of a listing or a drawing.
    is_grid = len(columns) <= min(WIDE, max(len(row.cells) for row in table) + max(len(columns) // 4, 1))
    if not (placed := _placed(table, columns) if is_grid else None):
        for line in table:
            line.text, line.cells = spelt(line.text), line.cells or [line]
        return ""
    rows: list[Cells] = []
    merged: dict[int, tuple[Line, str]] = {}  # By column, the cells that may reach down to this row.
    for number, line in enumerate(table):
        cells = [spelt(cell.text) for cell in line.cells or [line]]
        row: dict[int, str] = {}
        for place, (above, text) in list(merged.items()):
            if above.floor < line.y < above.y:
                row[place] = Cell.like(text, from_above=True)
            else:
                del merged[place]
        for cell, text, span in zip(line.cells or [line], cells, placed[number], strict=True):
            row |= dict.fromkeys(span, Cell.like(text, from_left=True)) | {span.start: text}
            if tall := next((piece for piece in cell.pieces if piece.floor < piece.y), None):
                merged[span.start] = tall, text
        rows.append([row.get(place, "") for place in range(len(columns))])
    ((text, header),) = table_texts(rows)
    lines = text.split("\n")
    for line, written in zip(table, [""] * (len(table) - len(lines)) + lines, strict=True):
        line.text, line.cells = written, line.cells or [line]
    return text[:header]
