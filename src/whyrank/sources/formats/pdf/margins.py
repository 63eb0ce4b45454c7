"""Running headers, footers and page numbers: lines at the edge of a page that recur at the same height."""

import re
from collections import Counter, defaultdict

from whyrank.sources.formats.pdf.lines import Line, Sheet

MARGIN = 0.15  # The share of a page's height, at the top and at the foot, in which they are looked for.
ROWS = 2  # A header or footer has at most this many rows.
GAP = 1.8  # It stands at least this many font sizes from the text.
RECURRENCE = 0.3  # The share of pages that must have one at that height. Odd and even pages may differ.
FRONT_PAGES = 50  # How far printed numbers may lag behind the viewer's.

_NUMBER_ALONE = re.compile(r"\W*(?:page )?(?:\d+|[ivx]+)(?: ?(?:of|/) ?\d+)?\W*", re.IGNORECASE)


def find_margins(sheets: list[Sheet]) -> tuple[set[Line], int]:
    """Those lines, and how far the printed page numbers lie behind the viewer's."""
    edges = [(sheet, line) for sheet in sheets for line in edge_lines(sheet)]
    lag = _lag(edges)
    repeats = Counter((round(line.y), _pattern(line, sheet, lag)) for sheet, line in edges)
    least = 2 if len(sheets) < 8 else 3
    running: defaultdict[int, list[tuple[int, Line]]] = defaultdict(list)
    for sheet, line in edges:
        pattern = _pattern(line, sheet, lag)
        numbered = "\0" in (pattern[0], pattern[-1]) and not _heads_page(line, sheet)
        repeated = repeats[round(line.y), pattern] >= least and not _heads_page(line, sheet)
        if numbered or repeated or _NUMBER_ALONE.fullmatch(line.text):
            running[round(line.y)].append((sheet.number, line))
    dropped = {
        entry
        for entries in running.values()
        if len({number for number, _ in entries}) >= max(2, RECURRENCE * len(sheets))
        for entry in entries
    }
    dropped |= {(sheet.number, line) for sheet, line in edges if line.text == _printed(sheet, lag)}
    return {line for _, line in dropped}, lag


def edge_lines(sheet: Sheet) -> list[Line]:
    margin = MARGIN * (sheet.top - sheet.bottom)
    downwards = sorted(sheet.lines, key=lambda line: -line.y)
    if len(downwards) == 1:  # A page's only line is its text, unless it is a number.
        return [line for line in downwards if _NUMBER_ALONE.fullmatch(line.text)]
    header = [line for line in _set_apart(downwards) if line.y > sheet.top - margin]
    footer = [line for line in _set_apart(downwards[::-1]) if line.y < sheet.bottom + margin]
    return header + footer


def _set_apart(lines: list[Line]) -> list[Line]:
    """The first rows, if a gap follows them."""
    rows = 0
    for position in range(1, len(lines)):
        outer, inner = lines[position - 1], lines[position]
        rows += abs(outer.y - inner.y) > 1
        if rows > ROWS:
            break
        if abs(outer.y - inner.y) >= GAP * outer.size:
            return lines[:position]
    return []


def _heads_page(line: Line, sheet: Sheet) -> bool:
    """Type larger than the page's is a heading, such as "Lesson 3" on page 3."""
    return line.size > 1.15 * sorted(other.size for other in sheet.lines)[(len(sheet.lines) - 1) // 2]


def _lag(edges: list[tuple[Sheet, Line]]) -> int:
    """How far the numbers printed at the edges most often lie behind the viewer's."""
    lags = Counter(
        sheet.number - int(number) for sheet, line in edges for number in re.findall(r"\b[0-9]{1,5}\b", line.text)
    )
    return next((lag for lag, count in lags.most_common() if 0 <= lag <= FRONT_PAGES and count > 1), 0)


def _printed(sheet: Sheet, lag: int) -> str:
    return sheet.label or str(sheet.number - lag)


def _pattern(line: Line, sheet: Sheet, lag: int) -> str:
    """The line with NUL for the page's number, and no count of pages after that."""
    return re.sub(rf"\b{re.escape(_printed(sheet, lag))}\b(?: ?(?:of|/) ?\d+)?", "\0", line.text)
