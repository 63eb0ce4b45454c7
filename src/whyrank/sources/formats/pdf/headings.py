"""Where a PDF's sections start: at its bookmarks, or else at lines that look like headings."""

import re
from collections import Counter, defaultdict
from functools import cache

from whyrank.sources.formats.pdf.lines import Line, PdfPage, joined
from whyrank.sources.formats.pdf.pages import Bookmark

HEADING_SIZE = 1.14  # Times the usual font size.
HEADING_WORDS = 20

_NUMBER = re.compile(
    r"(?:(?:Chapter|Appendix|Part|Section) (\w{1,3})|(\d{1,2}(?:\.\d{1,2})*|[A-Z](?:\.\d+)+))[.:]? +\S"
)


def find_headings(pages: list[PdfPage]) -> list[Bookmark]:
    """Where most are numbered, only those count: the others label boxes and figures."""
    sizes: Counter[float] = Counter()
    for line in (line for page in pages for line in page.lines if line.pieces):  # OCR's sizes are too rough.
        sizes[round(line.size, 1)] += len(line.text)
    usual = max(sizes, key=sizes.__getitem__, default=0)
    tops = Counter(line.text for page in pages for line in page.lines[:1])  # A header recurs there.
    found = [(page.number, line) for page in pages for line in _large_lines(page, usual) if tops[line.text] < 3]
    numbered = [(page, line, number) for page, line in found if (number := _NUMBER.match(line.text))]
    if len(numbered) > 2 and 2 * len(numbered) >= len(found):
        levels = [(page, line, (number[2] or "").count(".")) for page, line, number in numbered]
    else:
        counts = Counter(round(line.size) for _, line in found)
        ranked = sorted((size for size in counts if counts[size] > 1), reverse=True)  # A size used once is the title's.
        levels = [(page, line, ranked.index(round(line.size))) for page, line in found if round(line.size) in ranked]
    return [Bookmark(line.text, level, page, line.x, line.y + line.size / 4) for page, line, level in levels]


def _large_lines(page: PdfPage, usual: float) -> list[Line]:
    """A heading that is wrapped is one line."""
    groups: list[list[Line]] = []
    for before, line in zip([None, *page.lines], page.lines, strict=False):
        if not line.pieces or line.is_aside or line.size < HEADING_SIZE * usual:
            continue
        wraps = groups and groups[-1][-1] is before and abs(before.size - line.size) < 0.1
        if wraps and before and 0 < before.y - line.y < 1.5 * line.size and not _NUMBER.match(line.text):
            groups[-1].append(line)
        else:
            groups.append([line])
    headings = []
    for group in groups:
        heading = joined(group, " ".join(line.text for line in group).replace(" | ", " "))
        if (
            len(heading.text.split()) <= HEADING_WORDS
            and heading.text[-1] not in ".,"
            and re.search(r"[^\W\d]{2}", heading.text)
        ):
            heading.y = group[0].y
            headings.append(heading)
    return headings


# The line at which each bookmark's section starts.

_NUMBERING = re.compile(
    r"(?:(?:chapter|appendix|part|section|annex|kapitel|anhang)\s+\w{1,4}\b|(?:\d+|[a-z]|[ivx]+)(?:\.\d+)*(?=[\s.):]))\W*"
)
_OPENING = re.compile(r"(?:chapter|appendix|part|kapitel)(?: \w+)?", re.IGNORECASE)


def place(bookmarks: list[Bookmark], pages: list[PdfPage]) -> tuple[dict[Line, list[Bookmark]], set[Line]]:
    """The bookmarks by their first lines, and the lines that end a heading.

    A bookmark may open its page at the top, or the page before, so its heading is sought by its words.
    """
    placed: defaultdict[Line, list[Bookmark]] = defaultdict(list)
    taken: set[Line] = set()
    keys = cache(_keys)
    for bookmark in bookmarks:
        near = [page for page in pages[bookmark.page - 1 : bookmark.page + 1] if page.lines]
        title = keys(bookmark.title)
        for page in near:
            lines, top = page.lines, _top(bookmark, page)
            shown = [
                (first, first + count - 1)
                for first, line in enumerate(lines)
                if line not in taken and line.y <= top + line.size and keys(line.text)[1][:6] in title[0]
                for count in (1, 2, 3)
                if first + count <= len(lines)
                and _agree(title, keys(" ".join(at.text for at in lines[first:][:count])))
            ]
            if shown and (page.number == bookmark.page or not _opens_at_text(bookmark, near[0])):
                first, last = max(shown, key=lambda span: _fit(lines[span[0]], bookmark, top))
                taken.add(lines[last])
                opening = (at for at in range(max(first - 2, 0), first) if _OPENING.fullmatch(lines[at].text))
                placed[lines[next(opening, first)]].append(bookmark)
                break
        else:
            if line := next(filter(None, (_nearest(bookmark, page) for page in near)), None):
                placed[line].append(bookmark)
    return placed, taken


def _keys(text: str) -> tuple[str, str]:
    """Its letters and digits, with and without a number in front."""
    text = text.casefold().strip()
    numbering = _NUMBERING.match(text)
    whole, bare = (re.sub(r"[\W_]+", "", part) for part in (text, text[numbering.end() if numbering else 0 :]))
    return whole, bare or whole


def _agree(title: tuple[str, str], shown: tuple[str, str]) -> bool:
    return bool(title[0]) and (title[0] in shown or title[1] == shown[0])


def _top(bookmark: Bookmark, page: PdfPage) -> float:
    return bookmark.y if bookmark.y is not None and page.number == bookmark.page and not page.turned else page.top


def _fit(line: Line, bookmark: Bookmark, top: float) -> tuple[bool, int, float]:
    """A heading right where the bookmark points, or else the one in the largest type."""
    return top - line.y < 3 * line.size and (bookmark.x or 0) < line.right, round(line.size), line.y


def _opens_at_text(bookmark: Bookmark, page: PdfPage) -> bool:
    """Whether it points into the midst of its page, and so is to be trusted."""
    top = _top(bookmark, page)
    return any(line.y > top for line in page.lines) and sum(line.y < top for line in page.lines) > 4


def _nearest(bookmark: Bookmark, page: PdfPage) -> Line | None:
    top = _top(bookmark, page)
    if top == page.top:
        return page.lines[0]
    below = [line for line in page.lines if line.y <= top + line.size / 2]
    return min(below, key=lambda line: abs(top - line.y) + abs((bookmark.x or line.x) - line.x) / 10, default=None)
