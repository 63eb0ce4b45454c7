"""Content-defined cuts: where a stretch of text is divided depends on the words there, not on how far in they lie."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from itertools import pairwise

from xxhash import xxh3_64_intdigest

from whyrank.layout import Span
from whyrank.text.chunkers.fixed import slices
from whyrank.text.chunkers.structure import SENTENCE_CHARACTERS, between
from whyrank.text.words import word_edges

CONTEXT_WORDS = 6  # The words after a boundary that decide its turn.
LEAST_SHARE = 3  # A piece should hold a third of the limit or more.
CHARACTERS_PER_WORD = 20  # Caps text with few spaces, and leaves room for indented code and padded tables.


def most_characters(words: int) -> int:
    return max(words * CHARACTERS_PER_WORD, SENTENCE_CHARACTERS)


class Division:
    """A stretch of text, cut further until no piece has too many words or characters.

    Boundaries take their turn in the order of a hash of the words that follow them, and one is cut if the piece
    around it is still too large. An edit therefore moves only the cuts near it, where packing from the start would
    move all that follow.
    """

    def __init__(self, text: str, start: int, end: int, *, words: int, characters: int) -> None:
        self._text = text
        self._words = words
        self._characters = characters
        self._starts, self._ends = word_edges(text, start, end)
        self._cuts = [start, end]
        self._done = False  # Every piece fits.

    def allow(self, words: int) -> None:
        """From now on, a piece may have so many words."""
        self._words, self._characters = words, most_characters(words)

    def fits(self, start: int, end: int) -> bool:
        return end - start <= self._characters and self._count(start, end) <= self._words

    def word_starts(self, start: int, end: int) -> list[int]:
        return self._starts[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def cut(self, boundaries: Callable[[int, int], Iterable[int]], *, after: int = 0, small: bool = False) -> None:
        """Cut oversized pieces at the boundaries found in them, leaving no small piece unless that is allowed."""
        if self._done:
            return
        cuts, self._done = self._cuts[:1], True
        for start, end in pairwise(self._cuts):
            if self.fits(start, end):
                cuts.append(end)
            else:
                self._done = False
                inside = (boundary for boundary in boundaries(start, end) if max(start, after) < boundary < end)
                cuts += self._cut_piece(start, end, inside, small=small)[1:]
        self._cuts = cuts

    def spans(self) -> list[Span]:
        """The pieces. One that has no boundary left and is still too long is cut between graphemes."""
        pieces = between(self._text, self._cuts)
        return [span for start, end in pieces for span in slices(self._text, start, end, size=self._characters)]

    def _cut_piece(self, start: int, end: int, boundaries: Iterable[int], *, small: bool) -> list[int]:
        cuts = [start, end]
        for boundary in sorted(boundaries, key=self._turn):
            position = bisect_right(cuts, boundary)
            left, right = cuts[position - 1], cuts[position]
            if left == boundary or self.fits(left, right):
                continue
            if small or (self._ample(left, boundary) and self._ample(boundary, right)):
                cuts.insert(position, boundary)
        return cuts

    def _count(self, start: int, end: int) -> int:
        return bisect_left(self._starts, end) - bisect_right(self._ends, start)

    def _ample(self, start: int, end: int) -> bool:
        return self._count(start, end) * LEAST_SHARE >= self._words or (end - start) * LEAST_SHARE >= self._characters

    def _turn(self, boundary: int) -> tuple[int, int]:
        last = min(bisect_right(self._ends, boundary) + CONTEXT_WORDS, len(self._ends)) - 1
        context = self._text[boundary : min(self._ends[last], boundary + self._characters)]
        return xxh3_64_intdigest(" ".join(context.split()).encode(errors="surrogatepass")), boundary
