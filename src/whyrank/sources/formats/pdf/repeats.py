"""Lines that repeat the text, and would outrank it: running headers and footers, and entries of contents and index."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from whyrank.sources.formats.pdf.lines import Line, PdfPage

MARGIN = 0.15  # The share of a page's height, at the top and at the foot, in which they are looked for.
ROWS = 2  # A header or footer has at most this many rows.
GAP = 1.8  # It stands at least this many font sizes from the text.
RECURRENCE = 0.3  # The share of pages that must have one at that height. Odd and even pages may differ.
FRONT_PAGES = 50  # How far printed numbers may lag behind the viewer's.

_NUMBER_ALONE = re.compile(r"\W*(?:page )?(?:\d+|[ivx]+)(?: ?(?:of|/) ?\d+)?\W*", re.IGNORECASE)


def find_margins(pages: list[PdfPage]) -> tuple[set[Line], int]:
    """Those lines, and how far the printed page numbers lie behind the viewer's."""
    edges = [(page, line) for page in pages for line in edge_lines(page)]
    lag = _lag(edges)
    repeats = Counter((round(line.y), _pattern(line, page, lag)) for page, line in edges)
    least = 2 if len(pages) < 8 else 3
    running: defaultdict[int, list[tuple[int, Line]]] = defaultdict(list)
    for page, line in edges:
        pattern = _pattern(line, page, lag)
        numbered = "\0" in (pattern[0], pattern[-1]) and not _heads_page(line, page)
        repeated = repeats[round(line.y), pattern] >= least and not _heads_page(line, page)
        if numbered or repeated or _NUMBER_ALONE.fullmatch(line.text):
            running[round(line.y)].append((page.number, line))
    dropped = {
        entry
        for entries in running.values()
        if len({number for number, _ in entries}) >= max(2, RECURRENCE * len(pages))
        for entry in entries
    }
    dropped |= {(page.number, line) for page, line in edges if line.text == _printed(page, lag)}
    return {line for _, line in dropped}, lag


def edge_lines(page: PdfPage) -> list[Line]:
    margin = MARGIN * (page.top - page.bottom)
    downwards = sorted(page.lines, key=lambda line: -line.y)
    if len(downwards) == 1:  # A page's only line is its text, unless it is a number.
        return [line for line in downwards if _NUMBER_ALONE.fullmatch(line.text)]
    header = [line for line in _set_apart(downwards) if line.y > page.top - margin]
    footer = [line for line in _set_apart(downwards[::-1]) if line.y < page.bottom + margin]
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


def _heads_page(line: Line, page: PdfPage) -> bool:
    """Type larger than the page's is a heading, such as "Lesson 3" on page 3."""
    return line.size > 1.15 * sorted(other.size for other in page.lines)[(len(page.lines) - 1) // 2]


def _lag(edges: list[tuple[PdfPage, Line]]) -> int:
    """How far the numbers printed at the edges most often lie behind the viewer's."""
    lags = Counter(
        page.number - int(number) for page, line in edges for number in re.findall(r"\b[0-9]{1,5}\b", line.text)
    )
    return next((lag for lag, count in lags.most_common() if 0 <= lag <= FRONT_PAGES and count > 1), 0)


def _printed(page: PdfPage, lag: int) -> str:
    return page.label or str(page.number - lag)


def _pattern(line: Line, page: PdfPage, lag: int) -> str:
    """The line with NUL for the page's number, and no count of pages after that."""
    return re.sub(rf"\b{re.escape(_printed(page, lag))}\b(?: ?(?:of|/) ?\d+)?", "\0", line.text)


# The entries of contents and index pages. Short and full of key words, they would outrank what they point to.

_NUMBER = r"(?:\d{1,4}|[ivxlc]{1,6})"
_PAGES = re.compile(rf"(?:(?:[.·…_] ?){{2,}}[ |]*|[,|] | )({_NUMBER}(?:[-–]\d+|f{{1,2}}\.?)?(?:, ?\d[-–\d]*)*),?$")
_LEADERS = re.compile(r"(?:[.·…_] ?){4,}")
_HEADING = re.compile(r"(?:table of )?contents|index|inhalt(?:sverzeichnis)?|sommaire|índice|目录|目次", re.IGNORECASE)


def is_entry(text: str) -> bool:
    """Whether a line ends as an entry does, with page numbers after dots or a comma."""
    found = _pages(text)
    return found is not None and found[0][0] not in " |"


def without_leaders(text: str) -> str:
    return _LEADERS.sub(" … ", text)


def words_of(text: str) -> set[str]:
    """Without bare numbers, which count pages and sections."""
    return {word for word in re.findall(r"[^\W_]+", text.casefold()) if not (word.isdigit() and len(word) < 4)}


def entry_words(line: Line) -> set[str]:
    found = _pages(line.text)
    return words_of(line.text[: found.start()] if found else line.text)


def find_entries(pages: list[PdfPage], lag: int) -> set[Line]:
    """Lines count as entries only where the pages that they name bear them out, so a price list stays."""
    printed: defaultdict[str, set[str]] = defaultdict(set)
    for page in pages:
        words = words_of(" ".join(line.text for line in page.lines if not is_entry(line.text)))
        for number in {page.label, str(page.number), str(page.number - lag)}:
            printed[number] |= words
    entries: set[Line] = set()
    for page in pages:
        numbered = {line: found[1] for line in page.lines if (found := _pages(line.text)) and entry_words(line)}
        targets = [re.split(r"\W|f", named)[0] for named in numbered.values()]
        own = (page.label or str(page.number - lag),)
        true = [
            line
            for line, target in zip(numbered, targets, strict=True)
            if target not in own and 2 * len(entry_words(line) & printed[target]) > len(entry_words(line))
        ]
        numbers = [int(target) for target in targets if target.isdigit()]
        dotted = 2 * sum(is_entry(line.text) for line in numbered) > len(numbered)
        headed = any(_HEADING.fullmatch(line.text) for line in page.lines[:3])
        rising = all(a <= b for a, b in pairwise(numbers)) and (headed or len(set(numbers)) > 3)
        if len(true) > (not dotted) and 2 * len(true) >= len(numbered) and (dotted or rising):
            if 5 * len(numbered) >= 2 * len(page.lines):  # The letters of an index, and entries' first lines, go too.
                first, last = (page.lines.index(line) for line in (next(iter(numbered)), [*numbered][-1]))
                entries.update(line for line in page.lines[first:last] if not line.text.endswith("."))
                entries.update(numbered)
            else:
                entries.update(line for line in true if _LEADERS.search(line.text) or headed)
    return entries


def _pages(text: str) -> re.Match[str] | None:
    return _PAGES.search(text, max(len(text) - 60, 0)) if text[-1] in "0123456789ivxlcf.," else None
