"""All the words of an index as they are spelt, laid out so that those near a given word are found at once.

Each word has a mask with a bit for each letter in it. One edit adds at most one bit and removes at most one, so the
masks rule out nearly every word before any is compared.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA

from whyrank.text.spelling.slips import unaccented
from whyrank.text.tokens import UNSPACED, unicode_pattern

SHORTEST_WORD = 3
LONGEST_WORD = 60  # A longer run of letters is no word that anyone types.

_CODES = 31  # Letters share this many bits.
_NO_WORD = 1 << _CODES  # The bit of digits, underscores and all else that makes an identifier.
_LENGTHS = 64
_BREAKS = "\0'-"  # The words of l'élève and dry-run count, too.

Spellings = dict[str, list[str]]  # Words, each with the tokens that it stands in.


def _code(letter: str) -> int:
    return ord(letter) % _CODES


def _mask(word: str) -> int:
    return sum({1 << ord(letter) % _CODES for letter in word})


@cache
def _bits(character: str) -> int:
    if character in _BREAKS:
        return 0
    if unicodedata.category(character)[0] not in "LM":
        return _NO_WORD
    # No script without spaces lies before Thai, which spares most texts the import of the Unicode tables.
    unspaced = character >= "\u0e00" and unicode_pattern(UNSPACED).match(character)
    return _NO_WORD if unspaced else _mask(unaccented(character))


class _Shelves:
    """Words in the order of a key, so that those of neighbouring keys are one slice."""

    def __init__(self, keys: NDArray[np.uint16], masks: NDArray[np.uint32]) -> None:
        self.words: NDArray[np.uint32] = np.argsort(keys, kind="stable").astype(np.uint32)
        self.masks = masks[self.words]
        self.bounds = np.append(0, np.bincount(keys, minlength=1 << 16).cumsum()).data

    def near(self, key: int, edits: int, mask: int) -> NDArray[np.uint32]:
        start, end = self.bounds[key - edits], self.bounds[key + edits + 1]
        masks = self.masks[start:end]
        if not edits:
            return self.words[start:end].compress(masks == mask)
        places = (np.bitwise_count(masks & (_NO_WORD - 1 - mask)) <= edits).nonzero()[0]
        places = places[np.bitwise_count(masks[places] & mask) >= mask.bit_count() - edits]
        return self.words[start:end].take(places)


class Lexicon:
    """
    >>> lexicon = Lexicon("kiln\\0kilns\\0l'élève\\0kiln_2\\0")
    >>> lexicon.near("klin", 1), lexicon.near("eleve", 0)
    ({'kiln': ['kiln']}, {'élève': ["l'élève"]})
    """

    def __init__(self, tokens: str) -> None:
        """`tokens` are folded, and each is followed by NUL. They may repeat."""
        self._tokens = tokens

    def near(self, word: str, edits: int) -> Spellings:
        """The words that are exactly so many edits from an unaccented word, if accents count for nothing.

        An edit adds, drops or changes a letter, or swaps two. Words that are two edits apart must begin alike.
        """
        if not 2 <= len(word) <= LONGEST_WORD:
            return {}
        layout, mask, tokens = self._layout, _mask(word), self._tokens
        words = layout.by_start.near(_code(word[0]) * _LENGTHS + len(word), edits, mask)
        if edits == 1:  # With its first letter wrong, a word still has its last.
            ending = (_code(word[-1]) * _CODES + _code(word[-2])) * _LENGTHS
            words = np.concatenate([words, layout.by_end.near(ending + len(word), edits, mask)])
        found: Spellings = {}
        if len(words):
            for start, end in zip(layout.starts[words].tolist(), layout.ends[words].tolist(), strict=True):
                plain = spelt = tokens[start:end]
                if not spelt.isascii():
                    plain = unaccented(spelt)
                if OSA.distance(word, plain) == edits and (edits == 1 or word[0] == plain[0]):
                    found.setdefault(spelt, []).append(self._token_at(start))
        return found

    def starting_with(self, prefix: str) -> Spellings:
        """The words, or identifiers, that begin with a folded prefix."""
        rest = r"[^\0_.'+#:/-]*" if prefix.isalnum() else r"[^\0']*" if "." in prefix else r"[^\0.':]*"
        found: Spellings = {}
        for match in self._at_starts(re.compile(re.escape(prefix) + rest)):
            found.setdefault(match[0], []).append(self._token_at(match.start()))
        return found

    def _at_starts(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        tokens = self._tokens
        return (match for match in pattern.finditer(tokens) if tokens[match.start() - 1] in "\0_.'-:/$@#%\\")

    def _token_at(self, place: int) -> str:
        tokens = self._tokens
        return tokens[tokens.rfind("\0", 0, place) + 1 : tokens.index("\0", place)]

    @cached_property
    def _layout(self) -> "_Layout":
        return _Layout(self._tokens)


class _Layout:
    def __init__(self, tokens: str) -> None:
        points = np.frombuffer(tokens.encode("utf-32-le"), "<u4")
        present = [*range(128), *np.bincount(points[points > 127]).nonzero()[0].tolist()]
        bits, firsts, lasts, widths = np.zeros((4, present[-1] + 1), np.uint32)
        for point in present:
            bits[point] = _bits(chr(point))
            plain = unaccented(chr(point)) if bits[point] != _NO_WORD else " "
            firsts[point], lasts[point], widths[point] = _code(plain[0]), _code(plain[-1]), len(plain)
        letters = bits.take(points)
        ends = (letters == 0).nonzero()[0]
        starts = np.append(0, ends + 1)[:-1]
        masks, lengths = np.bitwise_or.reduceat(letters, starts), ends - starts
        if widths.max() > 1:  # The letter œ is typed as two.
            np.add.at(lengths, ends.searchsorted((widths > 1).take(points).nonzero()[0]), 1)
        kept = ((masks < _NO_WORD) & (lengths >= 2) & (lengths <= LONGEST_WORD)).nonzero()[0]
        starts, ends, masks, lengths = starts[kept], ends[kept], masks[kept], lengths[kept]
        last = points[ends - 1]
        before_last = np.where(widths[last] > 1, firsts[last], lasts[points[ends - 2]])
        self.starts, self.ends = starts.astype(np.uint32), ends.astype(np.uint32)
        self.by_start = _Shelves((firsts[points[starts]] * _LENGTHS + lengths).astype(np.uint16), masks)
        self.by_end = _Shelves(((lasts[last] * _CODES + before_last) * _LENGTHS + lengths).astype(np.uint16), masks)
