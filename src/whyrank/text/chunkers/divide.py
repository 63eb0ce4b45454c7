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

Boundaries = Callable[[int, int], Iterable[int]]  # The places in a range at which it might be cut.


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
        self._oversized = [] if self.fits(start, end) else [(start, end)]

    def allow(self, words: int) -> None:
        """From now on, a piece may have so many words."""
        self._words, self._characters = words, most_characters(words)
        self._oversized = [piece for piece in self._oversized if not self.fits(*piece)]

    @property
    def is_done(self) -> bool:
        return not self._oversized

    def fits(self, start: int, end: int) -> bool:
        return end - start <= self._characters and self._count(start, end) <= self._words

    def word_starts(self, start: int, end: int) -> list[int]:
        return self._starts[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def cut(
        self, boundaries: Boundaries, *, after: int = 0, small: bool = False, only: Callable[[int], bool] = bool
    ) -> None:
        """Cut oversized pieces at the boundaries found in them, leaving no small piece unless that is allowed.

        `only` has the last word on each cut.
        """
        if self._oversized:
            pieces, self._oversized = self._oversized, []
            for start, end in pieces:
                first = max(start, after)
                self._cut_piece(start, end, [cut for cut in boundaries(start, end) if first < cut < end], small, only)

    def spans(self) -> list[Span]:
        """The pieces. One that has no boundary left and is still too long is cut between graphemes."""
        pieces = between(self._text, sorted(self._cuts))
        if self.is_done:
            return pieces
        return [span for start, end in pieces for span in slices(self._text, start, end, size=self._characters)]

    def _cut_piece(self, start: int, end: int, boundaries: list[int], small: bool, only: Callable[[int], bool]) -> None:
        cuts, oversized = [start, end], {start}  # The latter by their starts.
        for boundary in sorted(boundaries, key=self._turn) if len(boundaries) > 1 else boundaries:
            position = bisect_right(cuts, boundary)
            left, right = cuts[position - 1], cuts[position]
            if left == boundary or left not in oversized:
                continue
            if (small or (self._ample(left, boundary) and self._ample(boundary, right))) and only(boundary):
                cuts.insert(position, boundary)
                if self.fits(left, boundary):
                    oversized.remove(left)
                if not self.fits(boundary, right):
                    oversized.add(boundary)
        self._cuts += cuts[1:-1]
        self._oversized += [piece for piece in pairwise(cuts) if piece[0] in oversized]

    def _count(self, start: int, end: int) -> int:
        return bisect_left(self._starts, end) - bisect_right(self._ends, start)

    def _ample(self, start: int, end: int) -> bool:
        return self._count(start, end) * LEAST_SHARE >= self._words or (end - start) * LEAST_SHARE >= self._characters

    def _turn(self, boundary: int) -> tuple[int, int]:
        last = min(bisect_right(self._ends, boundary) + CONTEXT_WORDS, len(self._ends)) - 1
        context = self._text[boundary : min(self._ends[last], boundary + self._characters)]
        return xxh3_64_intdigest(" ".join(context.split()).encode(errors="surrogatepass")), boundary
