"""The numbers of headings and list entries. A word processor stores the rules for them, and counts as it draws."""

import re
from collections.abc import Mapping
from typing import NamedTuple

_ROMAN = tuple(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ["m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"],
        strict=True,
    )
)
_TEMPLATE_CHARACTERS = 255  # Word allows no more, and each entry repeats them.
_PLACE = re.compile(r"%(\d)")


class Level(NamedTuple):
    template: str = ""  # Such as "%1.%2", where %1 is the count of the outermost level. Empty for a bullet.
    style: str = "1"  # Or "01", "a", "A", "i" or "I".
    start: int = 1


class Number(NamedTuple):
    shown: str = ""
    cited: str = ""  # With the number above it, where it does not show that: 2.1(a).


class ListCounter:
    """The counts of one list."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}
        self._cited: dict[int, str] = {}

    def restart(self, depth: int, start: int) -> None:
        self._counts[depth] = start - 1

    def count(self, levels: Mapping[int, Level], depth: int) -> Number:
        """The number of the next entry at that depth, from 0.

        >>> levels, counter = {0: Level("%1."), 1: Level("%1.%2"), 2: Level("(%3)", "i", 4)}, ListCounter()
        >>> [counter.count(levels, depth).cited for depth in (0, 1, 2, 0, 1)]
        ['1', '1.1', '1.1(iv)', '2', '2.1']
        """
        level = levels.get(depth, Level())
        counts = {above: self._counts.get(above, levels.get(above, Level()).start) for above in range(depth)}
        self._counts = counts | {depth: self._counts.get(depth, level.start - 1) + 1}

        def spell(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            return _spelt(self._counts.get(at, 1), levels.get(at, Level()).style)

        shown = _PLACE.sub(spell, level.template[:_TEMPLATE_CHARACTERS]).strip()
        above = (
            self._cited.get(depth - 1, "") if len(_PLACE.findall(level.template, 0, _TEMPLATE_CHARACTERS)) == 1 else ""
        )
        cited = f"{above}({shown.strip('().')})" if above and shown else shown.rstrip(".)" if "(" not in shown else ".")
        self._cited = {at: text for at, text in self._cited.items() if at < depth} | {depth: cited}
        return Number(shown, cited)


def _spelt(count: int, style: str) -> str:
    if style.lower() not in ("a", "i") or not 0 < count < 4000:
        return str(count).zfill(len(style))
    if style.lower() == "a":
        text = chr(ord("a") + (count - 1) % 26) * ((count + 25) // 26)
    else:
        text = ""
        for value, letters in _ROMAN:
            times, count = divmod(count, value)
            text += letters * times
    return text.upper() if style.isupper() else text
