"""An ordinary sheet or CSV file, divided as a person sees it: into tables, their titles and headers, and notes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import median_high
from typing import NamedTuple

from whyrank.sources.tables.grid import (
    HEADER_ROWS,
    Cells,
    as_title,
    filled,
    header_depth,
    is_amount,
    is_copy,
    is_figure,
    is_marked,
    joined_names,
    row_line,
    shown,
)
from whyrank.sources.tables.headers import column_names, extent

TITLE_CHARACTERS = 300
LABEL_WORDS = 6  # A cell that is alone in its row and has more words is a note, not a row with gaps.
FORM_ROWS = 8  # Up to this many rows with no header are kept together, as a form or a cover is.
FORM_LABELS = 20  # So many, if their labels show that they are a form.
LIST_ROWS = 20  # A single column of more rows is a table.
SEEN_ROWS = 8  # What a column holds is judged from this many rows.
CUTS = 6  # How often a region may be divided again.

_NOTE = re.compile(r"[*†#\[]|\(?\d\)|\(\d+ rows?\b|(?:notes?|sources?|n\.?b\.?)\b|.*[:：]$|.*\w[:：] ", re.IGNORECASE)
_DIGITS = re.compile(r"\d+")
_NO_VALUE = re.compile(r"\W*|n/?a|n\.a\.?|nan|null|none|tb[acd]|unknown|\[?[a-z]\]?", re.IGNORECASE)
_USUAL_NAME = re.compile(
    r"(?:\w+ )?(?:name|id|item|date|description|type|category|status|role|owner|contact|phone|e-?mail|address"
    r"|department|manager|customer|supplier|subject|reason|location|room|city|country)",
    re.IGNORECASE,
)
_OF_VALUES = list(map(re.compile, [r"[^\s@]+@[^\s@]+", r"https?://\S+", r"\S+ .*[?？]"]))
_ABBREVIATION = re.compile("[A-Z]{2,6}")
_OVER_VALUES = re.compile(r"(?:\w+ )?(?:value|default|answer|meaning|definition|detail|note|comment)s?", re.IGNORECASE)


class Line(NamedTuple):
    """A row that holds something."""

    number: int
    cells: Cells  # Stripped, and as many as in the other rows.
    after_gap: bool  # An empty row is above it.


@dataclass
class Table:
    titles: list[str]
    names: Cells
    rows: list[tuple[Line, str]] = field(default_factory=list)  # Each with the label of its group of rows, if any.


class Note(NamedTuple):
    number: int
    text: str
    titles: Sequence[str] = ()


def regions(lines: list[Line], *, is_whole: bool = True) -> Iterator[Table | Note]:
    """Unless the lines are the whole file, the rows that follow them will continue the last table."""
    if len(lines) > LIST_ROWS and not any(filled(line.cells) > 1 for line in lines):
        return iter([_list(lines)])
    return _divided(lines, [], CUTS if is_whole else 0)


def _list(lines: list[Line]) -> Table:
    named = len(max(lines[0].cells).split()) <= LABEL_WORDS and not is_amount(max(lines[0].cells))
    return Table(
        [],
        column_names(joined_names([lines[0].cells]) if named else [""] * len(lines[0].cells)),
        [(line, "") for line in lines[named:]],
    )


def _divided(lines: list[Line], titles: list[str], cuts: int) -> Iterator[Table | Note]:
    if cuts and (cut := _side_by_side(lines)):
        left, right = _side(lines, 0, cut), _side(lines, cut, None)
        if (
            filled(left[0].cells) == 1
            and (left[1].after_gap or filled(left[1].cells) == 1)
            and left[0].number < right[0].number
        ):
            titles, left = [*titles, _text(left[0])], left[1:]
        yield from _divided(left, titles, cuts - 1)
        yield from _divided(right, titles, cuts - 1)
        return
    starts = list(_stacked(lines))
    if not starts:
        yield from _notes(lines, titles)
        return
    tops = [_top(lines, start, floor) for floor, start in pairwise([-1, *starts])]
    first = lines[0]
    if starts[0] and tops[0] and _is_title(first):
        titles = [*titles, _text(first)]
    yield from _notes(lines[bool(starts[0] and _is_title(first)) : tops[0]], titles)
    for top, start, end in zip(tops, starts, [*tops[1:], len(lines)], strict=True):
        if cuts and len(starts) > 1 and _side_by_side(lines[top:end]):
            yield from _divided(lines[top:end], titles, cuts - 1)
        else:
            yield from _table(lines[start:end], [*titles, *map(_text, lines[top:start])])


def _top(lines: list[Line], start: int, floor: int) -> int:
    """Where a table's own title starts. Lines further up belong to the sheet, or are notes on the table before."""
    top = start
    while top > max(floor + 1, start - 2) and _is_title(lines[top - 1]) and (top == start or not lines[top].after_gap):
        above = lines[top - 1]
        if floor >= 0 and not above.after_gap and filled(lines[top - 2].cells) > 1 and lines[top].after_gap:
            break
        top -= 1
    return top


def _is_title(line: Line) -> bool:
    return (
        filled(line.cells) == 1
        and len(text := _text(line)) <= TITLE_CHARACTERS
        and not text.startswith(("Source", "Note", "*"))
    )


def _text(line: Line) -> str:
    """A note's cells stand in no columns."""
    if filled(line.cells) == 1:
        return shown(max(line.cells)).strip()
    return row_line(
        [
            cell
            for cell, before in zip(line.cells, ["", *line.cells], strict=False)
            if cell and not (is_copy(cell) and cell == before)
        ]
    )


def _notes(lines: list[Line], titles: list[str]) -> Iterator[Note]:
    """One for each run of lines. A single line goes with the run below it, whose heading it may be."""
    run: list[Line] = []
    for line in lines:
        if line.after_gap and len(run) > 1:
            yield Note(run[0].number, "\n".join(map(_text, run)), titles)
            run = []
        run.append(line)
    if run:
        yield Note(run[0].number, "\n".join(map(_text, run)), titles)


# Tables side by side.


def _side_by_side(lines: list[Line]) -> int:
    """The first column of a table that stands beside another; or 0. An empty column alone may be a spacer."""
    full = [line.cells for line in lines if filled(line.cells) > 1]
    if len(full) < 2 or len(full[0]) < 4:
        return 0
    used = [place for place in range(len(full[0])) if any(cells[place] and not is_copy(cells[place]) for cells in full)]
    cuts = [
        right
        for left, right in pairwise(used[1:-1])
        if right > left + 1 and not any(cells[right - 1] for cells in full)
    ]
    for cut, stop in list(pairwise([*cuts, used[-1] + 1]))[:CUTS]:
        if _are_apart([(cells[used[0] : cut], cells[cut:stop]) for cells in full]):
            return cut
    names = full[0][used[0] : used[-1] + 1]
    if names[0] and names[0] in names[2:] and not any(map(is_figure, [*names, full[1][used[0]]])):
        width = names.index(names[0], 2)
        if names == names[:width] * (len(names) // width) and len(set(names)) == width and all(names):
            return used[0] + width
    return 0


def _are_apart(rows: list[tuple[Cells, Cells]]) -> bool:
    """Whether the right side has labels of its own for its rows, and something shows that they are not the left's."""
    places = [[place for place, sides in enumerate(rows) if filled(sides[side]) > 1] for side in (0, 1)]
    left, right = ([rows[place][side] for place in places[side]] for side in (0, 1))
    if len(left) < 2 or len(right) < 2:
        return False
    if sum(not any(rows[place][0]) for place in places[1][HEADER_ROWS // 2 :]) > len(right) // 4:
        return True
    body = [cells for cells in right[1:] if cells[0]]
    same_names = left[0][0] == right[0][0] != "" and not is_copy(left[0][1])
    if 2 * len(body) < len(right) - 1 or not (same_names or 2 * sum(is_figure(cells[0]) for cells in body) < len(body)):
        return False
    figures = all(any(map(is_amount, side[-1][1:])) for side in (left, right))
    titled = [filled(as_title(side)) for side in rows[0]] == [1, 1] and all(side[0] for side in rows[0])
    return same_names or titled or figures or places[0] != places[1]


def _side(lines: list[Line], start: int, stop: int | None) -> list[Line]:
    side, skipped = [], False
    for number, cells, after_gap in lines:
        if any(part := cells[start:stop]):
            side.append(Line(number, as_title(part), after_gap or skipped))
        skipped = not any(part)
    return side


# Tables above each other.


def _stacked(lines: list[Line]) -> Iterator[int]:
    """Where each table starts."""
    start, body = -1, 0
    for at, line in enumerate(lines):
        if start < 0:
            is_start = _starts_first(lines, at)
        else:
            apart = line.after_gap or filled(lines[at - 1].cells) == 1
            may_start = at > body and (apart or type(line.cells[0]) is not str or line.cells == lines[start].cells)
            is_start = may_start and _starts_another(lines, at, start, body, apart=apart)
        if is_start:
            start, body = at, at + _depth(lines, at)
            yield at


def starts_table(header: Cells, above: Sequence[Cells], lines: Sequence[Line]) -> int | None:
    """The place of another table's header among lines that follow some records and a gap. Titles may come first.

    One odd record must not end its table, so the rows below must have another shape, or the header a known name.
    """
    width = max(map(len, [header, *above, *(line.cells for line in lines)]))
    known = [*(Line(0, cells, False) for cells in [header, *above]), *lines]
    known = [line._replace(cells=line.cells + [""] * (width - len(line.cells))) for line in known]
    titles = next((at for at, line in enumerate(lines[:4]) if filled(line.cells) > 1), None)
    if titles is None or not _starts_another(known, at := 1 + len(above) + titles, 0, 1, apart=True):
        return None
    cells, before = known[at].cells, [line.cells for line in known[1 : 1 + len(above)]]
    pairs = zip(cells, before[-1], strict=True)
    is_record = any(a and _DIGITS.sub("0", a) == _DIGITS.sub("0", b) for a, b in pairs if _DIGITS.search(b))
    below = _shape(_block(known, at)[1:])
    is_record = is_record or extent(cells) < below[0] or any(len(cell.split()) > LABEL_WORDS for cell in cells)
    is_named = len(set(filter(None, cells)) & set(header)) > 1
    return titles if is_named or not (is_record or _shape(before) == below) else None


def _shape(rows: Sequence[Cells]) -> tuple[int, set[int], list[bool]]:
    """Their width, their columns of figures, and those of phrases."""
    phrases = [any(len(cell.split()) > 2 for cell in cells) for cells in zip(*rows, strict=True)]
    return max(map(extent, rows), default=0), _figure_columns(rows), phrases


def _depth(lines: list[Line], at: int) -> int:
    rows = [line.cells for line in lines[at : at + HEADER_ROWS + 3]]
    first = min(next(place for place, cell in enumerate(cells) if cell) for cells in rows)
    upper = as_title(rows[0][first:])
    # A title or a remark may stand directly above a header.
    is_prose = any(len(cell.split()) > 2 * LABEL_WORDS for cell in upper) and filled(upper) < 3
    if is_prose or (len(rows) > 1 and is_marked(rows[1]) and not any(is_marked([cell]) for cell in upper)):
        return 1
    return header_depth([upper, *(cells[first:] for cells in rows[1:])])


def _following(lines: list[Line], at: int) -> list[Cells]:
    return [line.cells for line in lines[at : at + 2 * SEEN_ROWS] if filled(line.cells) > 1][:SEEN_ROWS]


def _block(lines: list[Line], at: int) -> list[Cells]:
    """The first rows from here up to a gap or a title. One may follow the header."""
    rows = [lines[at].cells]
    for line in lines[at + 1 : at + FORM_ROWS + 2]:
        if len(rows) > 1 and line.after_gap:
            break
        rows += [line.cells] * (filled(line.cells) > 1)
    return rows


def _starts_first(lines: list[Line], at: int) -> bool:
    """Titles, and pairs such as "Prepared by | Ann", may stand above the first table."""
    cells = lines[at].cells
    if at + 1 == len(lines) or _in_form(lines, at) or _precedes_table(lines, at):
        return False
    if (
        not lines[at + 1].after_gap
        and _depth(lines, at) > 1
        and (filled(cells) > 1 or not _leads(cells, lines[at + 1].cells))
    ):
        return True
    if filled(cells) < 2 or _is_pair(cells):
        return False
    block, following = _block(lines, at), _following(lines, at + 1)
    usual = median_high(map(filled, block[1:] or [cells]))
    if len(block) == 1:
        return not lines[at + 1].after_gap and not any(map(is_amount, cells))
    later = range(1, min(HEADER_ROWS, len(block)))  # Remarks in several rows may touch the header.
    is_remark = filled(cells) < usual and any(_names_columns(block[row], block[row + 1 :]) for row in later)
    if 2 * filled(cells) <= usual or (is_remark and not is_marked(cells)):
        return False
    if len(block) > FORM_ROWS or _names_columns(cells, block[1:]):
        return True
    return _is_header(cells, block[1:]) and not (filled(cells) == 2 and max(map(filled, following)) > 2)


def _precedes_table(lines: list[Line], at: int) -> bool:
    """Whether a plain row ends some others before a gap, or is among a few above a gap and a bold header."""
    if is_marked(lines[at].cells):
        return False
    if at and lines[at + 1].after_gap and not lines[at].after_gap and filled(lines[at - 1].cells) > 1:
        return True
    gap = next((row for row in range(at + 1, min(at + FORM_ROWS // 2, len(lines) - 1)) if lines[row].after_gap), 0)
    return bool(gap) and is_marked(lines[gap].cells) and _names_columns(lines[gap].cells, _block(lines, gap)[1:])


def _in_form(lines: list[Line], at: int) -> bool:
    """Whether a row is among a few that each hold a label and its value, such as "Customer | Zenith Ltd".

    A column has values of one kind, and a form has not. Or else its labels are the usual names of fields.
    """
    start, end = at, at + 1
    while start > at - FORM_LABELS and start and not lines[start].after_gap and filled(lines[start - 1].cells) > 1:
        start -= 1
    while end < min(len(lines), start + FORM_LABELS + 1) and not lines[end].after_gap:
        end += 1
    rows = [[cell for cell in line.cells if cell] for line in lines[start:end]]
    if not 3 <= len(rows) <= FORM_LABELS or any(len(row) != 2 or is_figure(row[0]) for row in rows):
        return False
    (_, first), *others = rows
    if is_marked(rows[0]) or _USUAL_NAME.fullmatch(first) or _OVER_VALUES.fullmatch(first):
        return False
    if all(is_marked([label]) and not is_marked([value]) for label, value in rows):
        return True
    values = [value for _, value in others if not _NO_VALUE.fullmatch(value)]
    figures, named = sum(map(is_figure, values)), sum(bool(_USUAL_NAME.fullmatch(label)) for label, _ in rows)
    return (0 < 2 * figures <= len(values) and len(rows) <= FORM_ROWS) or (named > 1 and 3 * named >= len(rows))


def _leads(cells: Cells, below: Cells) -> bool:
    """Whether a row starts no further right than the one below it."""
    return list(map(bool, cells)).index(True) <= list(map(bool, below)).index(True)


def _is_pair(cells: Cells) -> bool:
    own = [cell for cell in cells if cell]
    return own[0].endswith((":", "：")) and not own[1].endswith((":", "："))


def _figure_columns(rows: Sequence[Cells]) -> set[int]:
    columns = enumerate(zip(*rows, strict=True))
    return {place for place, cells in columns if 2 * sum(map(is_figure, cells)) > filled(list(cells))}


def _has_names(cells: Cells, columns: set[int]) -> bool:
    """Whether a row has words, or a run of years, in these columns of figures."""
    own = [cells[place] for place in sorted(columns) if cells[place]]
    years = [int(cell[:4]) for cell in own if is_figure(cell) and not is_amount(cell)]
    if any(map(is_amount, cells)) or len(years) == 1 or any(not 0 < abs(b - a) <= 10 for a, b in pairwise(years)):
        return False
    return any(not _NO_VALUE.fullmatch(cell) for cell in own)


def _names_columns(cells: Cells, body: Sequence[Cells]) -> bool:
    """Whether a row is plainly the header of those below it."""
    if not body:
        return False
    is_bolder = is_marked(cells) and not is_marked(body[0]) and not any(map(is_amount, cells))
    columns = _figure_columns(body)
    return is_bolder or (_has_names(cells, columns) and not _has_names(body[0], columns))


def _is_header(cells: Cells, body: Sequence[Cells]) -> bool:
    """A first row with figures is a header only if they are sizes, days or the like, which rise."""
    figures = [cell for cell in cells if is_amount(cell)]
    if not is_marked(cells) and _is_like_its_rows(cells, body):
        return False
    if not figures or is_marked(cells) or not _leads(cells, body[0]):
        return True
    rises = len(figures) > 1 and all((len(a), a) < (len(b), b) for a, b in pairwise(figures))
    kinds = [
        (is_figure(above), is_figure(below)) for above, below in zip(cells, body[0], strict=True) if above and below
    ]
    return (False, True) in kinds or (rises and len(figures) < filled(cells)) or kinds.count((True, False)) > 1


def _is_like_its_rows(cells: Cells, body: Sequence[Cells]) -> bool:
    """Whether a cell and those below it are all addresses, questions or abbreviations, which name no column."""
    is_glossary = filled(cells) == 2 and len(max(cells, key=len).split()) > 2
    shapes = [*_OF_VALUES, _ABBREVIATION] if is_glossary else _OF_VALUES
    columns = zip(cells, *body, strict=False)
    return any(all(map(shape.fullmatch, column)) for column in columns if column[1:] for shape in shapes)


def _starts_another(lines: list[Line], at: int, start: int, body: int, *, apart: bool) -> bool:
    cells, header = lines[at].cells, lines[start].cells
    if (
        not (apart or cells == header or is_marked(cells))
        or filled(cells) < 2
        or at + 1 == len(lines)
        or _is_pair(cells)
    ):
        return False
    if cells == header and not any(map(is_amount, cells)):
        return True
    below = _block(lines, at)[_depth(lines, at) :]
    if not below or not apart:
        return bool(below) and is_marked(header) and _names_columns(cells, below)
    if any(map(is_amount, cells)):
        return is_marked(cells) and not is_marked(below[0]) and not _leads(cells, below[0])
    above = [line.cells for line in lines[max(body, at - SEEN_ROWS) : at] if filled(line.cells) > 1]
    before = _figure_columns(above)
    if _names_columns(cells, below) or (_has_names(cells, before) and not before <= _figure_columns(below)):
        return True
    if not above or any(is_figure(cell) or len(cell.split()) > LABEL_WORDS for cell in cells):
        return False
    titled = (
        start > 0 and all(filled(lines[row - 1].cells) == 1 for row in (start, at)) and filled(lines[body].cells) > 1
    )
    reshaped = extent(cells) == max(map(extent, below)) > max(map(extent, [header, *above])) or extent(cells) == max(
        map(extent, below)
    ) < min(map(extent, above))
    named = any(cell and (cell in header or _USUAL_NAME.fullmatch(cell)) for cell in cells)
    return (titled and lines[at - 1].after_gap) or reshaped or named


# One table.


def _table(lines: list[Line], titles: list[str]) -> Iterator[Table | Note]:
    depth = _depth(lines, 0)
    if depth == 1 and (below := _following(lines, 1)) and not _is_header(lines[0].cells, below):
        depth = 0
    names = joined_names([line.cells for line in lines[:depth]]) if depth else [""] * len(lines[0].cells)
    table, body = Table(titles, column_names(names)), lines[depth:]
    end = _end(body)
    notes, group = body[end:], ""
    groups = _groups(body[:end])
    for at, line in enumerate(body[:end]):
        if at in groups:
            group = _text(line)
        else:
            table.rows.append((line, group))
    yield table
    # A name that no value stands under would otherwise be lost.
    if unused := [name for at, name in enumerate(names) if name and not any(line.cells[at] for line, _ in table.rows)]:
        yield Note(lines[0].number, row_line(unused), titles)
    yield from _notes(notes, titles)


def _end(body: list[Line]) -> int:
    """Where the notes below a table start."""
    end = len(body)
    columns = _figure_columns(_following(body, 0))
    for at in reversed(range(len(body))):
        line = body[at]
        if filled(line.cells) > 1:
            is_pair = _is_pair(line.cells) and not any(map(is_amount, line.cells))
            if not (at and (is_pair or (line.after_gap and _has_names(line.cells, columns)))):
                break
        if line.after_gap or (filled(line.cells) == 1 and _is_remark(line)):
            end = at
    return end


def _is_remark(line: Line) -> bool:
    first = line.cells[0]
    return getattr(first, "across", 1) > 1 or len(first.split()) > LABEL_WORDS or bool(_NOTE.match(first))


def _groups(body: list[Line]) -> set[int]:
    """The rows that only label those below them. A single such row is taken for a label only if it is set apart."""
    first = next((list(map(bool, line.cells)).index(True) for line in body), 0)
    lone = [at for at, line in enumerate(body) if filled(line.cells) == 1 and line.cells[first] and _is_title(line)]
    # Of several in a row, the last.
    last = [[*run][-1][1] for _, run in groupby(enumerate(lone), lambda entry: entry[1] - entry[0])]
    last = [at for at in last if at + 1 < len(body) and not is_figure(body[at].cells[first])]
    if len(last) > 1 and last[0] == 0 and 2 * len(last) <= len(body):
        return set(last)
    labels = ((at, body[at].cells[first]) for at in last)
    return {at for at, cell in labels if body[at].after_gap or is_marked([cell]) or getattr(cell, "across", 1) > 1}
