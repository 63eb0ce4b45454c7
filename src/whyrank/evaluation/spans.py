"""Labelled spans: finding them in a document's current text, and how much of them a ranking returned."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from whyrank.layout import Span
from whyrank.search.passages import Passage
from whyrank.text.quotes import places_of, respelt_place, wording

TextOf = Callable[[str], str | None]  # A document's current text by its id; None if there is no such document.


@dataclass(frozen=True, slots=True)
class SpanLabel:
    """A quote, or offsets, or both: then the offsets only choose among several occurrences of the quote."""

    doc_id: str
    quote: str | None = None
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True, slots=True)
class Requirement:
    """One entry of a case's `spans`. It is met when all the spans of any one alternative are returned."""

    alternatives: tuple[tuple[SpanLabel, ...], ...]

    @property
    def labels(self) -> list[SpanLabel]:
        return [label for alternative in self.alternatives for label in alternative]


class Coverage(IntEnum):
    NONE = 0
    PARTIAL = 1
    FULL = 2


@dataclass(frozen=True, slots=True)
class Location:
    """Where a label is today: at one place if `found`, at several if `ambiguous`, otherwise at none."""

    label: SpanLabel
    status: Literal["found", "ambiguous", "stale", "missing"]
    places: tuple[Span, ...] = ()


def locate(label: SpanLabel, text: str | None) -> Location:
    """Find a label in its document's text. None stands for a document that is missing.

    >>> locate(SpanLabel("desk", "opens at nine"), "It opens  at nine.").places
    ((3, 17),)
    """
    if text is None:
        return Location(label, "missing")
    places = _quoted_places(label, label.quote, text) if label.quote else _offset_places(label, text)
    if not places:
        return Location(label, "stale")
    return Location(label, "found" if len(places) == 1 else "ambiguous", tuple(places))


def respelt_quote(label: SpanLabel, text: str | None) -> str | None:
    """The text that differs from a quote only in letter case and punctuation, as when the quote was typed.

    >>> respelt_quote(SpanLabel("desk", "don't knock"), "Please: Don\u2019t knock.") == "Don\u2019t knock"
    True
    """
    place = respelt_place(label.quote, text) if label.quote and text else None
    return text[slice(*place)] if text and place else None


def _offset_places(label: SpanLabel, text: str) -> list[Span]:
    if label.start is None or label.end is None or label.end > len(text):
        return []
    return [(label.start, label.end)] if text[label.start : label.end].strip() else []


def _quoted_places(label: SpanLabel, quote: str, text: str) -> list[Span]:
    if label.start is not None and text.startswith(quote, label.start):
        return [(label.start, label.start + len(quote))]
    places = places_of(quote, text)
    if label.start is not None and label.end is not None:
        return [(start, end) for start, end in places if start < label.end and label.start < end] or places
    return places


def place_coverage(place: Span, chunks: Iterable[Span], text: str) -> Coverage:
    """How much of a place the union of chunks holds. Whitespace counts neither as held nor as a gap.

    >>> place_coverage((0, 10), [(5, 10), (0, 4)], "Hot. Cold.").name
    'FULL'
    """
    position, end = place
    held = gap = False
    for chunk_start, chunk_end in sorted(chunks):
        left, right = max(chunk_start, position), min(chunk_end, end)
        if left < right:
            gap = gap or bool(text[position:left].strip())
            held = held or bool(text[left:right].strip())
            position = right
    if not held:
        return Coverage.NONE
    return Coverage.PARTIAL if gap or text[position:end].strip() else Coverage.FULL


def label_coverage(label: SpanLabel, returned: Sequence[Passage], text_of: TextOf) -> Coverage:
    """An ambiguous quote counts at its best occurrence; a stale or missing one is never covered."""
    hits = [hit for hit in returned if hit.doc_id == label.doc_id]
    if (text := text_of(label.doc_id) if hits else None) is None or not (places := locate(label, text).places):
        return Coverage.NONE
    chunks = [piece for hit in hits for piece in hit.held]
    best = max(place_coverage(place, chunks, text) for place in places)
    # Another reader may have put the text around it in another order, as in a table.
    if best is not Coverage.FULL and label.quote and label.start is None and (wanted := wording(label.quote).text):
        foreign = (hit.text for hit in hits if hit.pieces is not None and hit.text.strip() != text[hit.start : hit.end])
        return Coverage.FULL if any(wanted in wording(each, kept=True).text for each in foreign) else best
    return best


def coverage(requirement: Requirement, returned: Sequence[Passage], text_of: TextOf) -> Coverage:
    """The coverage of the best alternative."""
    best = Coverage.NONE
    for alternative in requirement.alternatives:
        parts = {label_coverage(label, returned, text_of) for label in alternative}
        best = max(best, parts.pop() if len(parts) == 1 else Coverage.PARTIAL)
    return best
