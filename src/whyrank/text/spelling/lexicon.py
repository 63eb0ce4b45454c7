"""All the words of an index as they are spelt, laid out so that those near a given word are found at once.

Words are put in buckets by length and by two of their letters, of which one edit leaves some pair alone. Each has a
mask with a bit for each letter in it. An edit adds at most one bit and removes at most one, so the masks rule out most
of a bucket before any word is compared.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import combinations, product
from string import ascii_lowercase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyrank.ranges import end_to_end
from whyrank.text.spelling.typos import unaccented

SHORTEST_WORD = 3
LONGEST_WORD = 60  # A longer run of letters is no word that anyone types.

_CODES = 31  # Letters share this many bits.
_NO_WORD = 1 << _CODES  # The bit of digits, and all else that makes a code.
_LENGTHS = 64
_SHORT = 4  # Letters. One edit in so short a word can touch both its first two and its last two.
_SIEVE_SIZE = 4_194_301  # A prime.
_LAST_POINT = 0x2000  # Later characters, which are signs or of Chinese, Japanese and Korean, are taken for this space.
_BLOCK = 1 << 16  # Characters laid out at a time. Fresh memory for all at once takes three times as long.
_BREAKS = "\0'-."  # The words of l'élève, dry-run and os.path count, too. An underscore is as a letter.
_SIFTED_WORDS, _SIFTED_BYTES = 6, 100_000  # Sifting a large lexicon so many times takes as long as laying it out.
_JOINTS = "\0_.'-:/$@#%\\"  # A prefix may begin after any of these.

Integers = NDArray[np.integer[Any]]
Spellings = dict[str, set[str]]  # Words, each with the tokens that it stands in.


def _key(one: Any, other: Any, length: Any) -> Any:
    """A bucket, from the codes of two letters. Like `_sieve_place`, it takes numbers or arrays."""
    return (one * _CODES + other) * _LENGTHS + length


def _sieve_place(key: Any, last: Any, mask: Any) -> Any:
    return ((key * _CODES + last) * 1021 + mask) % _SIEVE_SIZE  # It stays within four bytes.


def _code(letter: str) -> int:
    return ord(letter) % _CODES


def _mask(word: str) -> int:
    mask = 0
    for point in map(ord, word):
        mask |= 1 << point % _CODES
    return mask


@cache
def _letter(point: int) -> tuple[int, int, int, int]:
    """A character's mask, the codes of the first and last letter that it is typed as, and how many those are."""
    character = chr(point)
    if character != "_" and unicodedata.category(character)[0] not in "LM":
        return 0 if character in _BREAKS else _NO_WORD, 0, 0, 1
    plain = unaccented(character)
    return _mask(plain), _code(plain[0]), _code(plain[-1]), len(plain)


def places_apart(word: str, others: list[str], edits: int) -> list[int]:
    """Of those others that are exactly so many edits from the word."""
    if not edits:
        return [place for place, other in enumerate(others) if other == word]
    extract, scorer = _comparing()
    near = extract(word, others, scorer=scorer, score_cutoff=edits, limit=None)
    return [place for _, distance, place in near if distance == edits]


@cache
def _comparing() -> tuple[Any, Any]:
    from rapidfuzz.distance import OSA  # A query of known words needs none of it.
    from rapidfuzz.process import extract

    return extract, OSA.distance


class _Buckets:
    """Words in the order of their keys, so that those of neighbouring lengths are one slice."""

    def __init__(self, keys: Integers, masks: Integers, spans: Integers) -> None:
        order = np.argsort(keys, kind="stable")
        self._masks, self._spans = masks.take(order), spans.take(order, axis=0)
        self._bounds = np.append(0, np.bincount(keys, minlength=1 << 16).cumsum()).data

    def near(self, key: int, edits: int, mask: int) -> list[list[int]]:
        """Where the words start and end that may be within so many edits."""
        start, end = self._bounds[key - edits], self._bounds[key + edits + 1]
        if start == end:
            return []
        masks = self._masks[start:end]
        if edits:
            differing = masks ^ mask
            possible = np.maximum(np.bitwise_count(differing & masks), np.bitwise_count(differing & mask)) <= edits
        else:
            possible = masks == mask
        spans: list[list[int]] = self._spans[start:end].compress(possible, axis=0).tolist()
        return spans


class Lexicon:
    """
    >>> lexicon = Lexicon("kiln\\0kilns\\0l'élève\\0kiln_2\\0".encode())
    >>> lexicon.near("klin", 1), lexicon.near("eleve", 0)
    ({'kiln': {'kiln'}}, {'élève': {"l'élève"}})
    """

    def __init__(self, spellings: bytes) -> None:
        """`spellings` are folded tokens in UTF-8, each followed by NUL. They may repeat."""
        self.spellings = spellings
        self._asked = 0

    def around(self, word: str) -> "Lexicon":
        """A lexicon with at least the words near this one, and those that it begins or ends with.

        The first few words get a small one of their own, so that a single search never lays out the whole.
        """
        self._asked += 1
        if self._asked > _SIFTED_WORDS or len(self.spellings) < _SIFTED_BYTES or not (word.isascii() and word[1:]):
            return self
        octets, (starts, ends, pairs, odd) = np.frombuffer(self.spellings, np.uint8), self._outline
        first, last = np.frombuffer((word[:2] + word[-2:]).encode(), "<u2")
        kept = odd | (pairs[0] == first) | (pairs[1] == last)
        if len(word) <= _SHORT:
            kept |= ends - starts <= len(word) + 1
        return Lexicon(octets[end_to_end(starts[kept], (ends - starts)[kept] + 1)].tobytes())

    @cached_property
    def _outline(self) -> tuple[Any, ...]:
        """Each token's start and end, its first and last two bytes, and whether those may not be its words' letters."""
        octets = np.frombuffer(self.spellings, np.int8)
        marks = np.flatnonzero(octets < ord("0"))  # NUL, the breaks, and all beyond ASCII.
        is_end = octets.take(marks) == 0
        ends = marks[is_end]
        starts, odd = np.append(0, ends[:-1] + 1), np.zeros(len(ends), bool)
        inner = np.flatnonzero(~is_end)
        odd[inner - np.arange(len(inner))] = True
        pairs = np.ndarray(len(octets) - 1, "<u2", self.spellings, strides=(1,))
        return starts, ends, (pairs[starts], pairs[ends - 2]), odd

    @cached_property
    def _tokens(self) -> str:
        return self.spellings.decode()

    def near(self, word: str, edits: int) -> Spellings:
        """The words that are exactly so many edits from an unaccented word, if accents count for nothing.

        An edit adds, drops or changes a letter, or swaps two. At two edits, the first two letters must be right.
        """
        if not 2 <= len(word) <= LONGEST_WORD or not (edits or self.may_hold(word)):
            return {}
        layout, mask, tokens = self._layout, _mask(word), self._tokens
        first, second, before_last, last = map(_code, word[:2] + word[-2:])
        spans = layout.by_start.near(_key(first, second, len(word)), edits, mask)
        if edits == 1:
            spans += layout.by_end.near(_key(before_last, last, len(word)), edits, mask)
            if len(word) <= _SHORT:
                spans += layout.short.near(_key(first, last, len(word)), edits, mask)
                for swapped in {word[1] + word[0] + word[2:], word[:-2] + word[-1] + word[-2]}:
                    spans += layout.short.near(_key(_code(swapped[0]), _code(swapped[-1]), len(word)), 0, mask)
        if not spans:
            return {}
        spelt = [tokens[start:end] for start, end in spans]
        plain = spelt if "".join(spelt).isascii() else list(map(unaccented, spelt))
        places = [at for at in places_apart(word, plain, edits) if edits == 1 or word[:2] == plain[at][:2]]
        return self._spellings((spelt[place], spans[place][0]) for place in places)

    def may_hold(self, word: str) -> bool:
        """Quickly says no for nearly every unaccented word that is not here."""
        key = _key(_code(word[0]), _code(word[1]), len(word))
        return bool(self._layout.sieve[_sieve_place(key, _code(word[-1]), _mask(word))])

    def starting_with(self, prefix: str) -> Spellings:
        """The words, or identifiers, that begin with a folded prefix."""
        rest = r"[^\0_.'+#:/-]*" if prefix.isalnum() else r"[^\0']*" if "." in prefix else r"[^\0.':]*"
        matches = re.finditer(re.escape(prefix) + rest, self._tokens)
        return self._spellings((each[0], each.start()) for each in matches if self._tokens[each.start() - 1] in _JOINTS)

    def _spellings(self, words: Iterable[tuple[str, int]]) -> Spellings:
        """From words and where they start."""
        tokens = self._tokens
        found: Spellings = {}
        for word, start in words:
            token = tokens[tokens.rfind("\0", 0, start) + 1 : tokens.index("\0", start)]
            found.setdefault(word, set()).add(token)
        return found

    @cached_property
    def _layout(self) -> "_Layout":
        return _Layout(self._tokens)


class _Layout:
    def __init__(self, tokens: str) -> None:
        letters = np.zeros((4, _LAST_POINT + 1), np.uint32)
        letters[:, :128] = np.array(list(map(_letter, range(128)))).T
        blocks: list[tuple[Integers, ...]] = []
        start = 0
        while start < len(tokens) or not blocks:
            end = tokens.find("\0", start + _BLOCK) + 1 or len(tokens)
            blocks.append(_words_of(tokens[start:end], start, letters))
            start = end
        spans, masks, by_start, by_end, by_ends, sieve_places = map(np.concatenate, zip(*blocks, strict=True))
        short = by_ends % _LENGTHS <= _SHORT
        self.by_start, self.by_end = _Buckets(by_start, masks, spans), _Buckets(by_end, masks, spans)
        self.short = _Buckets(by_ends[short], masks[short], spans[short])
        sieve = np.zeros(_SIEVE_SIZE, bool)
        sieve[sieve_places] = True
        self.sieve = sieve.data


def _words_of(tokens: str, offset: int, letters: Integers) -> tuple[Integers, ...]:
    """Each word's span, mask, three keys and place in the sieve. New characters are added to the table `letters`."""
    points = np.minimum(np.frombuffer(tokens.encode("utf-32-le"), "<u4"), _LAST_POINT)
    beyond_ascii = np.flatnonzero(points > 127)
    for point in np.bincount(points[beyond_ascii]).nonzero()[0].tolist():
        letters[:, point] = _letter(point)
    bits, firsts, lasts, widths = letters
    of_points = bits.take(points)
    ends: Any = np.flatnonzero(of_points == 0)
    starts: Any = np.append(0, ends + 1)[:-1]
    masks, lengths = np.bitwise_or.reduceat(of_points, starts), ends - starts
    np.add.at(lengths, ends.searchsorted(beyond_ascii[widths[points[beyond_ascii]] > 1]), 1)  # œ is typed as oe.
    kept = np.flatnonzero((masks < _NO_WORD) & (lengths >= 2) & (lengths <= LONGEST_WORD))
    starts, ends, masks, lengths = (each.take(kept).astype(np.uint32) for each in (starts, ends, masks, lengths))
    head, after, before, tail = (points.take(places) for places in (starts, starts + 1, ends - 2, ends - 1))
    first, second = firsts.take(head), np.where(widths.take(head) > 1, lasts.take(head), firsts.take(after))
    last, before_last = lasts.take(tail), np.where(widths.take(tail) > 1, firsts.take(tail), lasts.take(before))
    keys = [_key(one, other, lengths) for one, other in [(first, second), (before_last, last), (first, last)]]
    spans = np.column_stack([starts, ends]) + offset
    return spans, masks, *(key.astype(np.uint16) for key in keys), _sieve_place(keys[0], last, masks)


# For an index that has no list of its own words to look among.

_LONGEST_WORD = 20
_ACCENTED = {"a": "áàâäãå", "c": "çč", "e": "éèêë", "i": "íîï", "n": "ñ", "o": "óôöõø", "s": "š", "u": "úùûü", "z": "ž"}


class Guesses:
    """Stands in for a lexicon, with every string up to two accents or one edit away, whether it is a word or not.

    >>> "brûlée" in Guesses().near("brulee", 0), "kiln" in Guesses().near("klin", 1)
    (True, True)
    """

    def around(self, word: str) -> "Guesses":
        return self

    def near(self, word: str, edits: int) -> Spellings:
        if edits > 1 or len(word) > _LONGEST_WORD:
            return {}
        return {guess: {guess} for guess in sorted(_edited(word) if edits else _accented(word))}

    def may_hold(self, word: str) -> bool:
        return True


def _accented(word: str) -> set[str]:
    guesses = {word, word.replace("oe", "œ"), word.replace("ae", "æ")}
    places = [place for place, letter in enumerate(word) if letter in _ACCENTED]
    for chosen in [*combinations(places, 1), *combinations(places, 2)]:
        letters = (_ACCENTED[letter] if place in chosen else letter for place, letter in enumerate(word))
        guesses.update(map("".join, product(*letters)))
    return guesses


def _edited(word: str) -> set[str]:
    alphabet = set(word).union(ascii_lowercase if word.isascii() else "")
    guesses = set()
    for head, tail in ((word[:cut], word[cut:]) for cut in range(len(word) + 1)):
        guesses |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        guesses |= {head + letter + rest for letter in alphabet for rest in (tail, tail[1:])}
    return guesses - {word}
