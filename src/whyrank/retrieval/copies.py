"""Telling when one chunk is a near copy of another, by the pairs of neighbouring tokens that they share."""

from itertools import pairwise

from whyrank.index.view import View

Pairs = frozenset[tuple[str, str]]

# The share of pairs that near copies have in common: one word changed in thirteen.
_OVERLAP = 0.7
# One text in two formats is cut at different places. Then one chunk lies within another at most twice its length.
_CONTAINED = 0.9


def pairs_of(view: View, number: int) -> Pairs:
    return frozenset(pairwise(["", *view.settings.analyzer.tokens(view.chunk(number).text), ""]))


def alike(one: Pairs, other: Pairs) -> bool:
    shared = len(one & other)
    # Texts without a token, found by their titles, have only the pair of end marks, and are not alike.
    overlapping = shared >= _OVERLAP * (len(one) + len(other) - shared)
    shorter, longer = sorted([len(one), len(other)])
    return shared > 1 and (overlapping or (shared >= _CONTAINED * shorter and 2 * shorter >= longer))


class Originals:
    """Takes chunks best first, and keeps up to `most` that are no copy of an earlier one."""

    def __init__(self, view: View, most: int) -> None:
        self.places: dict[int, int] = {}  # Of the originals, by their numbers.
        self.copies: dict[int, list[int]] = {}
        self._view, self._most = view, most
        self._pairs: dict[int, Pairs] = {}
        self._holders: dict[tuple[str, str], list[int]] = {}

    def add(self, number: int, place: int) -> None:
        pairs = pairs_of(self._view, number)
        candidates = sorted(self._candidates(pairs), key=self.places.__getitem__)
        original = next((other for other in candidates if alike(pairs, self._pairs[other])), None)
        if original is not None:
            self.copies.setdefault(original, []).append(number)
        elif len(self.places) < self._most:
            self.places[number], self._pairs[number] = place, pairs
            for pair in pairs:
                self._holders.setdefault(pair, []).append(number)

    def _candidates(self, pairs: Pairs) -> set[int]:
        """An original holds at least `least` of the pairs, so it is still found without the `least - 1` commonest."""
        least = int(min(_OVERLAP, _CONTAINED / 2) * len(pairs))
        held = sorted(filter(None, map(self._holders.get, pairs)), key=len, reverse=True)
        return set().union(*held[max(least - 1, 0) :])
