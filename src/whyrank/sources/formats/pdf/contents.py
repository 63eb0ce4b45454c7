"""The entries of contents and index pages. Short and full of key words, they would outrank what they point to."""

import re
from collections import defaultdict
from itertools import pairwise

from whyrank.sources.formats.pdf.lines import Line, Sheet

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


def find_entries(sheets: list[Sheet], lag: int) -> set[Line]:
    """Lines count as entries only where the pages that they name bear them out, so a price list stays."""
    printed: defaultdict[str, set[str]] = defaultdict(set)
    for sheet in sheets:
        words = words_of(" ".join(line.text for line in sheet.lines if not is_entry(line.text)))
        for number in {sheet.label, str(sheet.number), str(sheet.number - lag)}:
            printed[number] |= words
    entries: set[Line] = set()
    for sheet in sheets:
        numbered = {line: found[1] for line in sheet.lines if (found := _pages(line.text)) and entry_words(line)}
        targets = [re.split(r"\W|f", pages)[0] for pages in numbered.values()]
        own = (sheet.label or str(sheet.number - lag),)
        true = [
            line
            for line, target in zip(numbered, targets, strict=True)
            if target not in own and 2 * len(entry_words(line) & printed[target]) > len(entry_words(line))
        ]
        numbers = [int(target) for target in targets if target.isdigit()]
        dotted = 2 * sum(is_entry(line.text) for line in numbered) > len(numbered)
        headed = any(_HEADING.fullmatch(line.text) for line in sheet.lines[:3])
        rising = all(a <= b for a, b in pairwise(numbers)) and (headed or len(set(numbers)) > 3)
        if len(true) > (not dotted) and 2 * len(true) >= len(numbered) and (dotted or rising):
            if 5 * len(numbered) >= 2 * len(sheet.lines):  # The letters of an index, and entries' first lines, go too.
                first, last = (sheet.lines.index(line) for line in (next(iter(numbered)), [*numbered][-1]))
                entries.update(line for line in sheet.lines[first:last] if not line.text.endswith("."))
                entries.update(numbered)
            else:
                entries.update(line for line in true if _LEADERS.search(line.text) or headed)
    return entries


def _pages(text: str) -> re.Match[str] | None:
    return _PAGES.search(text, max(len(text) - 60, 0)) if text[-1] in "0123456789ivxlcf.," else None
