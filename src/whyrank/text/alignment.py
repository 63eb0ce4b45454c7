"""Where a text stands in a document, although another reader or chunker changed its spaces, markup or title.

Only the wording of both is compared. Wherever that differs, as in an outdated copy, the match has a gap.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from whyrank.layout import Span
from whyrank.ranges import end_to_end
from whyrank.text.quotes import Squeezed, wording

_ANCHOR, _NEAR_ANCHOR = 20, 8  # Letters that must agree: anywhere in a document, and beside a longer match.
_PROBES = 12
_OCCURRENCES = 20
_REACH = 2000  # Letters that may have come between two parts of a text.
_HEADING = 120
_BY_CHANCE = 4
_PUNCTUATION = 80  # Characters around a match that may go with it.
_MARKS = re.compile(r"(?:[^\w\n]|_)+")


class Match(NamedTuple):
    """`pieces` are the stretches of the document that the text holds. The numbers count letters of the text."""

    pieces: tuple[Span, ...] = ()
    matched: int = 0
    before: int = 0  # Those before the first piece, such as an added title's.
    after: int = 0
    repeated: bool = False  # Whether each piece is all of the text, which stands there several times.

    @property
    def place(self) -> Span:
        return (self.pieces[0][0], self.pieces[0 if self.repeated else -1][1]) if self.pieces else (0, 0)


class _Block(NamedTuple):
    own: int  # Where it starts in the text's wording, and in the document's.
    other: int
    size: int


def align(text: str, document: str) -> Match:
    """
    >>> page = "# Kilns\\n\\nLoad the **lower** shelf first. Fire it to cone six. Let it cool overnight."
    >>> match = align("Title: Pots\\nLoad the lower shelf first. Fire it to cone ten. Let it cool overnight.", page)
    >>> [page[start:end] for start, end in match.pieces]
    ['Load the **lower** shelf first. Fire it to cone', 'Let it cool overnight.']
    """
    text = text.strip()
    if starts := list(_occurrences(text, document, 0, len(document))):
        return Match(tuple((start, start + len(text)) for start in starts), len(text), repeated=True)
    own, other = wording(text).text, wording(document, kept=True)
    if starts := list(_occurrences(own, other.text, 0, len(other.text))):
        pieces = tuple(_piece(document, other, start, start + len(own)) for start in starts)
        return Match(pieces, len(own), repeated=True)
    blocks = _blocks(
        own, other.text, (0, len(own)), (0, len(other.text)), min(_ANCHOR, max(_NEAR_ANCHOR, len(own) // 2))
    )
    blocks = [_whole_words(block, other.sources) for block in blocks]
    while blocks[1:] and _is_added_heading(blocks[0], blocks[1], document, other):
        del blocks[0]
    if not blocks:
        return Match(before=len(own))
    ends = [block.other + block.size for block in blocks]
    # Where only the text has more words, such as a "not", the document's last letter before them counts as not held.
    ends = [
        end - (later is not None and later.other == end) for end, later in zip(ends, [*blocks[1:], None], strict=True)
    ]
    pieces = tuple(_piece(document, other, block.other, end) for block, end in zip(blocks, ends, strict=True))
    return Match(
        pieces, sum(block.size for block in blocks), blocks[0].own, len(own) - blocks[-1].own - blocks[-1].size
    )


def _occurrences(part: str, whole: str, start: int, end: int) -> Iterator[int]:
    for _ in range(_OCCURRENCES if part else 0):
        if (start := whole.find(part, start, end)) < 0:
            return
        yield start
        start += 1


def _blocks(own: str, other: str, ours: Span, theirs: Span, anchor: int) -> list[_Block]:
    """As Ratcliff and Obershelp match: the longest common stretch, and then the same on either side of it."""
    blocks, waiting = [], [(ours, theirs, anchor)]
    while waiting:
        ours, theirs, anchor = waiting.pop()
        if (block := _longest(own, other, ours, theirs, anchor)) is None:
            continue
        blocks.append(block)
        own_end, other_end = block.own + block.size, block.other + block.size
        left = max(theirs[0], block.other - (block.own - ours[0]) - _REACH)
        right = min(theirs[1], other_end + (ours[1] - own_end) + _REACH)
        waiting += [((ours[0], block.own), (left, block.other), 0), ((own_end, ours[1]), (other_end, right), 0)]
    return sorted(blocks)


def _longest(own: str, other: str, ours: Span, theirs: Span, anchor: int) -> _Block | None:
    """Of those that hold one of a few evenly spread probes. With no `anchor`, a short one counts if it lies close."""
    size, best = anchor or _NEAR_ANCHOR, None
    last = ours[1] - size
    for at in dict.fromkeys([*range(last, ours[0], -max(1, (last - ours[0]) // _PROBES)), ours[0]]):
        if at > last or (best and best.own <= at and at + size <= best.own + best.size):
            continue
        for found in _occurrences(own[at : at + size], other, *theirs):
            room = min(at - ours[0], found - theirs[0])
            back = _agreeing(own[at - room : at][::-1], other[found - room : found][::-1])
            ahead = _agreeing(own[at : ours[1]], other[found : min(theirs[1], found + ours[1] - at)])
            block = _Block(at - back, found - back, back + ahead)
            gap = min(block.other - theirs[0], theirs[1] - block.other - block.size)
            if (anchor or block.size >= _ANCHOR or gap <= _ANCHOR) and block.size > (best.size if best else 0):
                best = block
    return best


def _agreeing(one: str, other: str) -> int:
    """The length of their common beginning."""
    return bisect_left(range(min(len(one), len(other))), True, key=lambda last: one[: last + 1] != other[: last + 1])


def _whole_words(block: _Block, sources: np.ndarray) -> _Block:
    """Without the few letters at either end that agree by chance, as parts of other words."""

    def is_between_words(at: int) -> bool:
        return at in (0, len(sources)) or sources[at] - sources[at - 1] > 1

    first = next((n for n in range(_BY_CHANCE) if is_between_words(block.other + n)), 0)
    last = next((n for n in range(_BY_CHANCE) if is_between_words(block.other + block.size - n)), 0)
    return _Block(block.own + first, block.other + first, block.size - first - last)


def _is_added_heading(block: _Block, later: _Block, document: str, other: Squeezed) -> bool:
    """A heading that was put before the text stands further up in the document, at the end of a line."""
    end = block.other + block.size
    between = document[int(other.sources[max(end - 3, 0)]) : int(other.sources[min(end + 1, len(other.text) - 1)])]
    if "\n" in between:
        return block.size < _HEADING and later.other > end
    return block.size < _ANCHOR and later.other > end + _ANCHOR


def _piece(document: str, other: Squeezed, first: int, last: int) -> Span:
    """With the punctuation around it, which its wording does not tell."""
    start, end = int(other.sources[first]), int(other.sources[last - 1]) + 1
    opening, closing = document[max(0, start - _PUNCTUATION) : start][::-1], document[end : end + _PUNCTUATION]
    before, after = _MARKS.match(opening), _MARKS.match(closing)
    marks = before[0] if before else ""
    if opening[len(marks) :][:1].isalnum():  # Marks that follow another word on its line are that word's.
        marks = marks.partition(" ")[0]
    return start - len(marks.rstrip()), end + len(after[0].rstrip() if after else "")


_GRAM = 12
_WINDOWS = 400
_COMMON = 100  # A piece that more texts have says nothing of which is meant.
_CANDIDATES = 5
_SAMPLES = 3
_SHIFTED = np.arange(_GRAM).reshape(-1, 1) + np.arange(_GRAM)  # Of so many neighbouring windows, one is a piece.
_MULTIPLIERS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, _GRAM + 1, dtype=np.uint64)
_NO_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())


def _letters(text: str) -> bytes:
    """A rough wording, which is far quicker to get."""
    return text.lower().encode(errors="replace").translate(None, _NO_LETTERS)


class Fingerprints:
    """Finds the documents that hold a text, among many. Each is cut into pieces of one length, whose hashes are sorted.

    >>> Fingerprints(["Wet the clay.", "Load the lower shelf first, and fire it to cone six."]).holders(
    ...     "Kilns: load the *lower* shelf first, and fire it"
    ... )
    [1]
    """

    def __init__(self, documents: Sequence[str]) -> None:
        self._documents, self._letters = documents, list(map(_letters, documents))
        cut = (np.frombuffer(each, np.uint8, len(each) // _GRAM * _GRAM).reshape(-1, _GRAM) for each in self._letters)
        pieces = [np.zeros(0, np.uint64), *(each @ _MULTIPLIERS for each in cut)]
        hashes, owners = (
            np.concatenate(pieces),
            np.arange(len(documents), dtype=np.int32).repeat([*map(len, pieces)][1:]),
        )
        order = np.argsort(hashes, kind="stable")
        hashes, owners = hashes[order], owners[order]
        new = np.append(True, (hashes[1:] != hashes[:-1]) | (owners[1:] != owners[:-1]))[: len(hashes)]
        self._hashes, self._owners = hashes[new], owners[new]
        self._sizes = np.bincount(self._owners, minlength=len(documents))  # In pieces.

    def holders(self, text: str) -> list[int]:
        """The places of those that hold most of it, and equally much. None holds a text of which half is elsewhere."""
        letters, text = _letters(text), text.strip()
        if len(letters) >= _SAMPLES * 2 * _GRAM and len(sampled := self._sampled(letters)) == 1:
            return list(sampled)
        middle = max(0, (len(letters) - _WINDOWS) // 2)
        candidates, is_clear = self._voted(letters[middle : middle + _WINDOWS])
        if is_clear:
            return candidates[:1]
        if 0 < len(letters) < 2 * _GRAM:  # It may hold no whole piece.
            candidates = list(islice((at for at, each in enumerate(self._letters) if letters in each), _COMMON))
        if exact := [place for place in candidates if text in self._documents[place]]:
            return sorted(exact)
        matched = {place: align(text, self._documents[place]).matched for place in candidates[:_CANDIDATES]}
        most = max([len(wording(text).text) // 2, 1, *matched.values()])
        return sorted(place for place in matched if matched[place] == most)

    def _sampled(self, letters: bytes) -> set[int]:
        """The documents that hold each of a few samples of it. As a rule that is one, and saves the vote."""
        step = (len(letters) - 2 * _GRAM) // _SAMPLES
        places = _SHIFTED + step * np.arange(1, _SAMPLES + 1).reshape(-1, 1, 1)
        sought = (np.frombuffer(letters, np.uint8)[places] @ _MULTIPLIERS).ravel()
        firsts, lasts = self._hashes.searchsorted(sought).tolist(), self._hashes.searchsorted(sought + 1).tolist()
        found: list[set[int]] = [set() for _ in range(_SAMPLES)]
        for at, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
            if first < last <= first + _COMMON:
                found[at // _GRAM].update(self._owners[first:last].tolist())
        samples = [letters[step * n : step * n + 2 * _GRAM] for n in range(1, _SAMPLES + 1)]
        return {each for each in set.intersection(*found) if all(part in self._letters[each] for part in samples)}

    def parts_of(self, document: str) -> list[int]:
        """The other way round: the places of the texts that may stand in a document."""
        letters = _letters(document)
        found = (
            self._owners[self._pieces_in(letters, len(self._documents))[0]]
            if len(letters) >= _GRAM
            else self._owners[:0]
        )
        likely = 3 * np.bincount(found, minlength=len(self._sizes)) >= self._sizes
        short = (place for place in np.flatnonzero(self._sizes == 0).tolist() if self._letters[place] in letters)
        return sorted([*np.flatnonzero(likely & (self._sizes > 0)).tolist(), *short])

    def _pieces_in(self, letters: bytes, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Where the pieces that it holds are listed, up to `most` times each, and how often each one is."""
        sought = np.unique(sliding_window_view(np.frombuffer(letters, np.uint8), _GRAM) @ _MULTIPLIERS)
        firsts = self._hashes.searchsorted(sought)
        counts = np.minimum(self._hashes.searchsorted(sought, side="right") - firsts, most)
        return end_to_end(firsts, counts), counts

    def _voted(self, letters: bytes) -> tuple[list[int], bool]:
        """The likely documents, and whether the first is beyond doubt. A piece's vote is shared among those with it."""
        if len(letters) < _GRAM:
            return [], False
        places, counts = self._pieces_in(letters, _COMMON)
        owners, which = np.unique(self._owners[places], return_inverse=True)
        votes = np.bincount(which, 1 / counts.repeat(counts))
        order = np.argsort(-votes, kind="stable")[:_COMMON]
        first, second = [*votes[order[:2]], 0, 0][:2]
        is_clear = first >= max(3, len(letters) / _GRAM / 2) and first >= 2 * second
        return owners[order][votes[order] * 4 >= first].tolist(), bool(is_clear)
