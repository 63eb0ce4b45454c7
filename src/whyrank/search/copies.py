"""Telling when one chunk is a near copy of another, by the pairs of neighbouring tokens that they share."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

import numpy as np

from whyrank.index.views.view import View
from whyrank.scoring.arrays import Integers

Pairs = frozenset[tuple[str, str]]

# The share of pairs that near copies have in common: one word changed in thirteen.
_OVERLAP = 0.7
# One text in two formats is cut at different places. Then one chunk lies within another at most twice its length.
_CONTAINED = 0.9
_BLOCK = 2048  # Chunks that are compared with all the others at a time.


def _pairs_of(view: View, number: int) -> Pairs:
    return frozenset(pairwise(["", *view.settings.analyzer.tokens(view.chunk(number).text), ""]))


def _alike(shared: int, one: int, other: int) -> bool:
    """From the numbers of pairs that two chunks share, and that each has."""
    # Texts without a token, found by their titles, have only the pair of end marks, and are not alike.
    overlapping = shared >= _OVERLAP * (one + other - shared)
    shorter, longer = sorted([one, other])
    return shared > 1 and (overlapping or (shared >= _CONTAINED * shorter and 2 * shorter >= longer))


def _least_shared(sizes: Integers) -> Integers:
    return (min(_OVERLAP, _CONTAINED / 2) * sizes).astype(np.int64)


class Originals:
    """Takes chunks best first, and keeps up to `most` that are no copy of an earlier one."""

    def __init__(self, view: View, most: int) -> None:
        self.places: dict[int, int] = {}  # Of the originals, by their numbers.
        self.copies: dict[int, list[int]] = {}
        self._view, self._most = view, most
        self._pairs: dict[int, Pairs] = {}
        self._holders: dict[tuple[str, str], list[int]] = {}

    def add(self, number: int, place: int) -> None:
        pairs = _pairs_of(self._view, number)
        candidates = sorted(self._candidates(pairs), key=self.places.__getitem__)
        original = next(
            (other for other in candidates if _alike(len(pairs & (its := self._pairs[other])), len(pairs), len(its))),
            None,
        )
        if original is not None:
            self.copies.setdefault(original, []).append(number)
        elif len(self.places) < self._most:
            self.places[number], self._pairs[number] = place, pairs
            for pair in pairs:
                self._holders.setdefault(pair, []).append(number)

    def _candidates(self, pairs: Pairs) -> set[int]:
        """An original holds at least `least` of the pairs, so it is still found without the `least - 1` commonest."""
        least = int(_least_shared(np.array(len(pairs))))
        held = sorted(filter(None, map(self._holders.get, pairs)), key=len, reverse=True)
        return set().union(*held[max(least - 1, 0) :])


class CopyGraph:
    """Which of many chunks are near copies of which, found all at once. `Originals` is its plain reference.

    Chunks with the same pairs form a group. `alike[g]` holds the groups whose chunks are copies of those in group g.
    """

    def __init__(self, view: View, numbers: Integers) -> None:
        self._numbers = np.unique(numbers)
        ids: dict[str, int] = defaultdict(count(1).__next__)  # 0 stands for either end of a text.
        tokens, groups = view.settings.analyzer.tokens, defaultdict[bytes, int](count().__next__)
        self._groups = np.empty(len(self._numbers), np.int64)
        for place, number in enumerate(self._numbers.tolist()):
            words = np.array([0, *map(ids.__getitem__, tokens(view.chunk(number).text)), 0], np.int64)
            pairs = np.sort(words[:-1] << 32 | words[1:])
            self._groups[place] = groups[pairs[np.append(True, pairs[1:] != pairs[:-1])].tobytes()]
        sets = [np.frombuffer(pairs, np.int64) for pairs in groups]
        several = np.flatnonzero(np.bincount(self._groups) > 1).tolist()
        self.alike: dict[int, set[int]] = {group: {group} for group in several if len(sets[group]) > 1}
        for one, other in _candidate_pairs(sets):
            if _alike(
                len(np.intersect1d(sets[one], sets[other], assume_unique=True)), len(sets[one]), len(sets[other])
            ):
                self.alike.setdefault(one, set()).add(other)
                self.alike.setdefault(other, set()).add(one)
        self._has_copies = np.isin(np.arange(len(sets)), list(self.alike))

    def originals(self, numbers: Integers, most: int) -> tuple[Integers, dict[int, list[int]]]:
        """As `Originals` gives them for a ranking: the places of the first originals, and each one's copies."""
        groups, kept = self._groups[self._numbers.searchsorted(numbers)], np.ones(len(numbers), bool)
        shown: dict[int, int] = {}  # The place of each group's original.
        copies: dict[int, list[int]] = {}
        dropped = 0
        for place in np.flatnonzero(self._has_copies[groups]).tolist():
            group = int(groups[place])
            if earlier := [shown[other] for other in self.alike[group] if other in shown]:
                copies.setdefault(int(numbers[min(earlier)]), []).append(int(numbers[place]))
                kept[place], dropped = False, dropped + 1
            elif place - dropped < most:
                shown.setdefault(group, place)
        return np.flatnonzero(kept)[:most], copies


def _candidate_pairs(sets: Sequence[Integers]) -> Iterator[tuple[int, int]]:
    """Copies share at least `least` pairs, and so at least `needed` of each one's rarest `size - least + needed`."""
    if len(sets) < 2:
        return
    from scipy.sparse import csr_array

    sizes = np.array(list(map(len, sets)))
    _, pairs, holders = np.unique(np.concatenate(sets), return_inverse=True, return_counts=True)
    rows, least = np.arange(len(sets)).repeat(sizes), _least_shared(sizes)
    needed, shared = np.maximum(1, least // 4), holders[pairs] > 1
    rows, pairs = rows[shared], pairs[shared]
    order = np.argsort(rows * (holders.max() + 1) + holders[pairs], kind="stable")
    rows, pairs = rows[order], pairs[order]
    from_commonest = np.bincount(rows, minlength=len(sets)).cumsum()[rows] - np.arange(len(rows))
    rare, ones, shape = from_commonest > (least - needed)[rows], np.ones(len(rows), np.int32), (len(sets), len(holders))
    rarest, by_pair = (
        csr_array((ones[rare], (rows[rare], pairs[rare])), shape),
        csr_array((ones, (pairs, rows)), shape[::-1]),
    )
    for first in range(0, len(sets), _BLOCK):
        counts = (rarest[first : first + _BLOCK] @ by_pair).tocoo()
        own = counts.row + first
        kept = (counts.data >= needed[own]) & (counts.col > own)
        yield from zip(own[kept].tolist(), counts.col[kept].tolist(), strict=True)
