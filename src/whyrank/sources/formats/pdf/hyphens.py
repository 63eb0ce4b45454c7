"""Whether a hyphen at the end of a line belongs to the word, as in fire-resistant, or only broke it."""

import re
from collections import Counter
from collections.abc import Container
from itertools import pairwise

from whyrank.sources.formats.pdf.lines import HYPHEN
from whyrank.text.english import english_words

WRAP = "\v"  # Where a table's cell goes on to its next line.
HYPHENS = ("-", "‐", HYPHEN)

_WORD = re.compile(r"\w+(?:-\w+)*")
_ENDINGS = re.compile("ing|able|less|ness|ment|ate|ion|ally|ant|ance|ism|ist|ship|age|led|ted|red|ties|ably|ability")


class Joiner:
    """The file's own spelling elsewhere decides, and failing that an English word list."""

    def __init__(self, lines: list[str]) -> None:
        self._spellings: Counter[str] = Counter()
        for word, count in Counter(_WORD.findall("\n".join(lines).casefold())).items():
            parts = word.split("-")
            for spelling in (*parts, *map("-".join, pairwise(parts))):
                self._spellings[spelling] += count
        self._is_english = not self._spellings.keys().isdisjoint(("the", "and", "is", "of", "with"))
        breaks = [self._is_known_compound(*halves) for pair in pairwise(lines) if (halves := _halves(*pair))]
        # Many programs never break a word, so that every hyphen is the writer's.
        self._breaks_words = not self._is_english or breaks.count(True) < 2 or False in breaks

    def ending(self, line: str, following: str, space: str = "\n") -> str:
        """A line as it stands before the next of its paragraph."""
        if not (halves := _halves(line, following)):
            return line + space
        head, tail = halves
        if re.match("(?:and|or|und|oder) ", following) and (head + tail).casefold() not in self._known(head + tail):
            return line + space  # As in "pre- and post-war".
        return line[:-1] + ("-" if self._is_compound(head, tail) else "")

    def unwrapped(self, row: str) -> str:
        parts = row.split(WRAP)
        return "".join([*map(self.ending, parts, parts[1:], " " * len(parts)), parts[-1]])

    def _known(self, word: str) -> Container[str]:
        return self._spellings if word.casefold() in self._spellings else english_words()

    def _is_compound(self, head: str, tail: str) -> bool:
        known = self._is_known_compound(head, tail)
        return not self._breaks_words if known is None else known

    def _is_known_compound(self, head: str, tail: str) -> bool | None:
        hyphenated, solid = (self._spellings[f"{head}{joint}{tail}".casefold()] for joint in ("-", ""))
        if hyphenated or solid:
            return hyphenated > solid
        if re.search("[a-z][A-Z]", f"{head} {tail}") and tail[0].isupper():  # A name in camel case.
            return False
        if head[-1].isdigit() or tail[0].isdigit() or head.isupper() != tail[0].isupper():
            return True
        head, tail = head.casefold(), tail.casefold()
        if not self._is_english:
            return None
        if head + tail in english_words() or _ENDINGS.fullmatch(tail):
            return False
        # Each half is in the file once for this very break.
        known = (self._spellings[half] > 2 or (half in english_words() and len(half) > 2) for half in (head, tail))
        return all(known) or None


def _halves(line: str, following: str) -> tuple[str, str] | None:
    if line.endswith(HYPHENS) and line[-2:-1].isalnum() and following[:1].isalnum():
        return re.split(r"\W", line[-60:-1])[-1], re.split(r"\W", following[:60])[0]
    return None
