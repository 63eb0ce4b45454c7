"""The text that goes into a prompt: the hits with their neighbours, merged, cited, and within a budget."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from copy import deepcopy
from numbers import Real
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from whyrank import limits
from whyrank.checks import checked_count
from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.search.passages import Passage
from whyrank.search.selection import MOST_WORDS
from whyrank.search.support import Support
from whyrank.text.citation import cite
from whyrank.text.leads import lead_of, lead_parts
from whyrank.text.words import count_words, word_spans

_WEAK = "Note: these passages may not answer the question"

Count = Callable[[str], float | Sized]  # A text's number of tokens, or the tokens themselves.


class CitedPassage(Struct, frozen=True):
    """`text` is the document's text from `start` to `end`. `ranks` are those of the hits within it."""

    number: int
    doc_id: str
    start: int
    end: int
    text: str
    title: str
    citation: str
    metadata: dict[str, Any]
    ranks: tuple[int, ...]
    lead: str = ""


class Context(Struct, frozen=True):
    """`text` is the whole, with a numbered citation above each of the `passages`. `size` is in the budget's unit."""

    text: str
    passages: tuple[CitedPassage, ...]
    size: int
    support: Support | None = None

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        plain = msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])
        return plain | {"support": self.support and self.support.to_dict()}


class _Stretch(NamedTuple):
    document: Document
    start: int
    end: int
    ranks: tuple[int, ...]
    hit: Span  # Of the best hit within it, which is the place that it is cited by.

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]

    def touches(self, other: "_Stretch") -> bool:
        between = slice(min(self.end, other.end), max(self.start, other.start))
        return self.document.id == other.document.id and not self.document.text[between].strip()

    def written(self, number: int) -> str:
        citation, title = cite(self.document, *self.hit), self.document.title
        heading = f"{title}: {citation}" if title and title not in citation else citation
        header = lead_parts(self.document, self.start, self.end).header
        return "\n".join(filter(None, [f"[{number}] {' '.join(heading.split())}", header, self.text]))


def build_context(
    view: View,
    hits: Iterable[Passage],
    *,
    budget: int | None = None,
    count: Count | None = None,
    neighbours: int = 0,
    support: Support | None = None,
) -> Context:
    """Takes the hits best first, and then as many of their neighbours as fit. A hit that does not fit is left out.

    Only the best hit is ever cut short, since the context would otherwise lack it.
    """
    budget = None if budget is None else checked_count("budget", budget, MOST_WORDS)
    neighbours = checked_count("neighbours", neighbours, limits.K) if neighbours != 0 else 0
    size = _counter(count)
    found = [
        _Stretch(document, hit.start, hit.end, (rank,), (hit.start, hit.end))
        for rank, hit in enumerate(hits, 1)
        if hit.start < hit.end and (document := view.document(hit.doc_id))
    ]
    notes = [f"{_WEAK}: {support.why}.", f"{_WEAK}."] if found and support and support.weak else []
    # The reason gives way to the best hit, and that to the bare note, unless the note would take half of the budget.
    whole = (note for note in notes if budget is None or size(_text(found[:1], note)) <= budget)
    note = next(whole, None) or next((note for note in notes[1:] if 2 * size(note) <= (budget or 0)), "")

    def fits(stretches: Sequence[_Stretch]) -> bool:
        return budget is None or size(_text(stretches, note)) <= budget

    chosen, taken = list[_Stretch](), []
    for hit in found:
        if not _repeats(chosen, hit) and fits(merged := _merged(chosen, hit)):
            chosen = merged
            taken.append(hit)
        elif not chosen and (chosen := _cut_to_fit(hit, fits)):
            break
    for hit in taken if neighbours else ():
        widened = (_merged(chosen, stretch) for stretch in _widest_first(view, chosen, hit, neighbours))
        chosen = next(filter(fits, widened), chosen)
    text = _text(chosen, note)
    passages = tuple(_cited(number, stretch) for number, stretch in enumerate(chosen, 1))
    return Context(text, passages, size(text) if text else 0, support)


def _counter(count: Count | None) -> Callable[[str], int]:
    if count is None:
        return count_words
    if not callable(count):
        raise InputError("count must be a function from a text to its number of tokens, such as tokenizer.encode.")

    def size(text: str) -> int:
        counted = count(text)
        if isinstance(counted, Real) and math.isfinite(counted):
            return math.ceil(float(counted))
        if isinstance(counted, str) or not isinstance(counted, Sized) or hasattr(counted, "keys"):
            raise InputError(f"count gave a {type(counted).__name__}. It must give a number, or a list of tokens.")
        if getattr(counted, "ndim", 1) > 1 or (isinstance(counted, list) and counted and isinstance(counted[0], list)):
            raise InputError("count gave a batch of token lists. It must give the one list, or its length.")
        return len(counted)

    return size


def _text(stretches: Sequence[_Stretch], note: str) -> str:
    written = [stretch.written(number) for number, stretch in enumerate(stretches, 1)]
    return "\n\n".join([*written, note] if note and written else written)


def _repeats(chosen: Sequence[_Stretch], new: _Stretch) -> bool:
    """Whether its words are in the context already, from another place."""
    if any(old.document.id == new.document.id and old.start <= new.start and new.end <= old.end for old in chosen):
        return False
    words = f" {' '.join(new.text.split())} "
    return any(words in f" {' '.join(old.text.split())} " for old in chosen)


def _widest_first(view: View, chosen: Sequence[_Stretch], hit: _Stretch, neighbours: int) -> Iterator[_Stretch]:
    """The hit with all its neighbours, then with ever fewer. Each side ends before a neighbour that is a repeat."""
    numbers = view.chunks_of(hit.document.id) if neighbours else range(0)
    first = bisect_left(numbers, hit.start, key=lambda number: view.chunk(number).start)
    last = bisect_right(numbers, hit.end, key=lambda number: view.chunk(number).end)
    sides: list[list[Span]] = []
    seen = [*chosen, hit]
    for side in (numbers[:first][::-1][:neighbours], numbers[last:][:neighbours]):
        sides.append([(hit.start, hit.end)])
        for chunk in map(view.chunk, side):
            if _repeats(seen, neighbour := hit._replace(start=chunk.start, end=chunk.end)):
                break
            seen.append(neighbour)
            sides[-1].append((chunk.start, chunk.end))
    for reach in reversed(range(max(map(len, sides)))):
        before, after = (side[: reach + 1][-1] for side in sides)
        yield hit._replace(start=before[0], end=after[1])


def _merged(chosen: Sequence[_Stretch], new: _Stretch) -> list[_Stretch]:
    """Those that it touches become one, at the place of the best."""
    group = [new, *filter(new.touches, chosen)]
    ranks, best = (
        tuple(sorted({rank for each in group for rank in each.ranks})),
        min(group, key=lambda each: each.ranks),
    )
    joined = _Stretch(new.document, min(each.start for each in group), max(each.end for each in group), ranks, best.hit)
    return sorted([joined, *(old for old in chosen if not new.touches(old))], key=lambda stretch: stretch.ranks)


def _cut_to_fit(hit: _Stretch, fits: Callable[[Sequence[_Stretch]], bool]) -> list[_Stretch]:
    cuts = [[hit._replace(end=end)] for _, end in word_spans(hit.document.text, hit.start, hit.end)]
    fitting = bisect_left(cuts, True, key=lambda cut: not fits(cut))
    return cuts[fitting - 1] if fitting else []


def _cited(number: int, stretch: _Stretch) -> CitedPassage:
    document, start, end, ranks, hit = stretch
    citation, metadata, lead = cite(document, *hit), deepcopy(document.metadata), lead_of(document, *hit)
    return CitedPassage(number, document.id, start, end, stretch.text, document.title, citation, metadata, ranks, lead)
