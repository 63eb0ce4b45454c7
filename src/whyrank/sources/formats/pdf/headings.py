"""The headings of a file that has no bookmarks, known by their larger type and their numbers."""

import re
from collections import Counter

from whyrank.sources.formats.pdf.lines import Line, Sheet, joined
from whyrank.sources.formats.pdf.pages import Bookmark

HEADING_SIZE = 1.14  # Times the usual font size.
HEADING_WORDS = 20

_NUMBER = re.compile(
    r"(?:(?:Chapter|Appendix|Part|Section) (\w{1,3})|(\d{1,2}(?:\.\d{1,2})*|[A-Z](?:\.\d+)+))[.:]? +\S"
)


def find_headings(sheets: list[Sheet]) -> list[Bookmark]:
    """Where most are numbered, only those count: the others label boxes and figures."""
    sizes: Counter[float] = Counter()
    for line in (line for sheet in sheets for line in sheet.lines if line.pieces):  # OCR's sizes are too rough.
        sizes[round(line.size, 1)] += len(line.text)
    usual = max(sizes, key=sizes.__getitem__, default=0)
    tops = Counter(line.text for sheet in sheets for line in sheet.lines[:1])  # A header recurs there.
    found = [(sheet.number, line) for sheet in sheets for line in _large_lines(sheet, usual) if tops[line.text] < 3]
    numbered = [(page, line, number) for page, line in found if (number := _NUMBER.match(line.text))]
    if len(numbered) > 2 and 2 * len(numbered) >= len(found):
        levels = [(page, line, (number[2] or "").count(".")) for page, line, number in numbered]
    else:
        counts = Counter(round(line.size) for _, line in found)
        ranked = sorted((size for size in counts if counts[size] > 1), reverse=True)  # A size used once is the title's.
        levels = [(page, line, ranked.index(round(line.size))) for page, line in found if round(line.size) in ranked]
    return [Bookmark(line.text, level, page, line.x, line.y + line.size / 4) for page, line, level in levels]


def _large_lines(sheet: Sheet, usual: float) -> list[Line]:
    """A heading that is wrapped is one line."""
    groups: list[list[Line]] = []
    for before, line in zip([None, *sheet.lines], sheet.lines, strict=False):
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
