"""Telling when one chunk is a near copy of another, by the pairs of neighbouring tokens that they share."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import chain, count, islice, pairwise
from typing import Any

import numpy as np

from whyrank.index.views.view import View
from whyrank.scoring.arrays import Integers
from whyrank.text.analyzers import load_analyzer, recipe_for

Pairs = Collection[Hashable]

# The share of pairs that near copies have in common: one word changed in thirteen.
_OVERLAP = 0.7
# One text in two formats is cut at different places. Then one chunk lies within another at most twice its length.
_CONTAINED = 0.9
# Either way, a copy holds at least this share of the shorter one's pairs.
_OF_THE_SHORTER = min(_CONTAINED, 2 * _OVERLAP / (1 + _OVERLAP))


def _alike(shared: int, one: int, other: int) -> bool:
    """From the numbers of pairs that two chunks share, and that each has."""
    # Texts without a token, found by their titles, have only the pair of end marks, and are not alike.
    overlapping = shared >= _OVERLAP * (one + other - shared)
    shorter, longer = sorted([one, other])
    return shared > 1 and (overlapping or (shared >= _CONTAINED * shorter and 2 * shorter >= longer))


def _key_count(size: Any) -> Any:
    """A longer copy holds at least one of any so many of a text's pairs. The rarest are chosen, and called its keys."""
    return size * (1 - _OF_THE_SHORTER + 1e-9) // 1 + 1


class _Kept:
    """The originals so far. A text is compared only with those that hold one of its keys, or whose key it holds."""

    def __init__(self, effort: int | None = None) -> None:
        self._effort, self._pairs = effort, list[Pairs]()
        self._holders: dict[Hashable, list[int]] = {}
        self._keyed: dict[Hashable, list[int]] = {}

    def __len__(self) -> int:
        return len(self._pairs)

    def keys_of(self, pairs: Pairs) -> Pairs:
        return sorted(pairs, key=lambda pair: len(self._holders.get(pair, ())))[: int(_key_count(len(pairs)))]

    def find(self, pairs: Pairs, keys: Pairs, held: Pairs) -> int | None:
        """The first original that it is a copy of. `held` are those of its pairs that may be another's key."""
        own, kept = frozenset(pairs), self._pairs
        others = self._candidates(keys, held)
        return next((n for n in others if _alike(len(own.intersection(kept[n])), len(own), len(kept[n]))), None)

    def _candidates(self, keys: Pairs, held: Pairs) -> Iterable[int]:
        lists = filter(None, chain(map(self._holders.get, keys), map(self._keyed.get, held)))
        if self._effort is None:
            return sorted(set().union(*lists))
        met = Counter(chain.from_iterable(each[-self._effort :] for each in lists))
        return sorted(number for number, _ in met.most_common(self._effort))

    def keep(self, pairs: Pairs, keys: Pairs, held: Pairs) -> None:
        for lists, entries in ((self._holders, held), (self._keyed, keys)):
            for pair in entries:
                lists.setdefault(pair, []).append(len(self))
        self._pairs.append(pairs)

    def add(self, tokens: Iterable[str], *, keep: bool) -> int | None:
        """The original that a text is a copy of. If there is none, it may be kept as one."""
        pairs = frozenset(pairwise(["", *tokens, ""]))
        keys = self.keys_of(pairs)
        if (original := self.find(pairs, keys, pairs)) is None and keep:
            self.keep(pairs, keys, pairs)
        return original


def originals(texts: Iterable[str], most: int) -> list[int]:
    """The places of the first texts that are no near copy of an earlier one. It reads no further than it must.

    >>> originals(["Fire the kiln.", "fire the KILN", "Wet the clay."], 2)
    [0, 2]
    """
    kept, tokens = _Kept(), load_analyzer(recipe_for("plain")).tokens
    return list(islice((place for place, text in enumerate(texts) if kept.add(tokens(text), keep=True) is None), most))


class Originals:
    """Takes chunks best first, and keeps up to `most` that are no copy of an earlier one."""

    def __init__(self, view: View, most: int) -> None:
        self.places: dict[int, int] = {}  # Of the originals, by their numbers.
        self.copies: dict[int, list[int]] = {}
        self._view, self._most, self._kept, self._numbers = view, most, _Kept(), list[int]()

    def add(self, number: int, place: int) -> None:
        tokens, room = self._view.settings.analyzer.tokens(self._view.chunk(number).text), len(self.places) < self._most
        if (original := self._kept.add(tokens, keep=room)) is not None:
            self.copies.setdefault(self._numbers[original], []).append(number)
        elif room:
            self.places[number] = place
            self._numbers.append(number)


class CopyFinder:
    """As `Originals`, its plain reference, for many rankings of the same chunks or for a very long one.

    Chunks with the same pairs form a group. Most groups have only keys that no other holds, and are never compared.
    """

    def __init__(self, view: View, numbers: Integers) -> None:
        self._numbers = np.unique(numbers)
        groups = defaultdict[bytes, int](count().__next__)
        self._groups = np.array([groups[pairs.tobytes()] for pairs in _numbered_pairs(view, self._numbers)], np.int64)
        sizes = np.array([len(pairs) // 8 for pairs in groups], np.int64)
        self._pairs, self._starts = np.frombuffer(b"".join(groups), np.int64), np.append(0, sizes.cumsum())
        _, pairs, holders = np.unique(self._pairs, return_inverse=True, return_counts=True)
        rows = np.arange(len(sizes)).repeat(sizes)
        rarest_first = np.argsort(rows * (len(sizes) + 1) + holders[pairs], kind="stable")
        self._keys = np.empty(len(rows), bool)
        self._keys[rarest_first] = np.arange(len(rows)) - self._starts[rows] < _key_count(sizes)[rows]
        self._keys &= holders[pairs] > 1
        longest = np.zeros(len(holders), np.int64)  # Of the groups whose key a pair is.
        np.maximum.at(longest, pairs[self._keys], sizes[rows[self._keys]])
        self._held = 2 * longest[pairs] >= sizes[rows]
        self._suspect = (np.bincount(rows[self._held], minlength=len(sizes)) > 0) | (np.bincount(self._groups) > 1)

    def originals(
        self, numbers: Integers, most: int, effort: int | None = None
    ) -> tuple[Integers, dict[int, list[int]]]:
        """The places of a ranking's first originals, and each one's copies.

        With an `effort`, a chunk is compared with at most so many others, so among look-alikes a copy may be missed.
        """
        groups, unique = self._groups[self._numbers.searchsorted(numbers)], np.ones(len(numbers), bool)
        kept, kept_numbers, dropped = _Kept(effort), list[int](), 0
        known: dict[int, int] = {}  # By group, its original among those kept.
        copies: dict[int, list[int]] = {}
        for place in np.flatnonzero(self._suspect[groups]).tolist():
            group, number = int(groups[place]), int(numbers[place])
            if group not in known:
                own = slice(*self._starts[group : group + 2])
                pairs = self._pairs[own]
                parts = pairs.data, pairs[self._keys[own]].tolist(), pairs[self._held[own]].tolist()
                if (original := kept.find(*parts)) is None:
                    if place - dropped < most and len(pairs) > 1:
                        known[group] = len(kept)
                        kept.keep(*parts)
                        kept_numbers.append(number)
                    continue
                known[group] = original
            copies.setdefault(kept_numbers[known[group]], []).append(number)
            unique[place], dropped = False, dropped + 1
        return np.flatnonzero(unique)[:most], copies


def _numbered_pairs(view: View, numbers: Integers) -> Iterator[Integers]:
    ids: dict[str, int] = defaultdict(count(1).__next__)  # 0 stands for either end of a text.
    for number in numbers.tolist():
        words = np.array(
            [0, *map(ids.__getitem__, view.settings.analyzer.tokens(view.chunk(number).text)), 0], np.int64
        )
        pairs = np.sort(words[:-1] << 32 | words[1:])
        yield pairs[np.append(True, pairs[1:] != pairs[:-1])]
