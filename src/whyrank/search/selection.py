"""The options of a search, and choosing among a method's ranked chunks by them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from whyrank.checks import checked_count
from whyrank.index.views.view import View
from whyrank.scoring.arrays import Scored
from whyrank.search.copies import CopyGraph, Originals
from whyrank.search.passages import Passage, Retrieved
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.pipeline import at
from whyrank.text.words import count_words

MOST_WORDS = 1 << 40
_DEEPEST_COLLAPSE = 20_000
_MANY = 16
_NO_COPIES: Mapping[int, Sequence[int]] = {}


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """Passed whole by every front end. Each field is also a flag, a key of whyrank.toml, and part of a lock."""

    budget: int | None = None
    collapse: bool = False

    def __post_init__(self) -> None:
        if self.budget is not None:
            object.__setattr__(self, "budget", checked_count("budget", self.budget, MOST_WORDS))

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """From flags or parameters of the same names. Any others are passed over."""
        return cls(**{name: given[name] for name in OPTIONS if given.get(name) is not None})

    def described(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OPTIONS}


OPTIONS = tuple(field.name for field in fields(SearchOptions))
NO_OPTIONS = SearchOptions()


class Selection(NamedTuple):
    scored: Scored
    copies: Mapping[int, Sequence[int]] = _NO_COPIES  # The chunks that each collapsed hit stands for.
    reason: str | None = None


def select(method: Method, queries: Sequence[str], k: int, options: SearchOptions, threads: int = 1) -> list[Selection]:
    if options.collapse:
        chosen = _all_collapsed(method, queries, k, threads)
    else:
        chosen = list(map(Selection, method.rank(queries, k, threads)))
    return [_within_budget(method.view, each, options.budget) for each in chosen] if options.budget else chosen


def deeper(search: Callable[[int], Scored], depth: int, until: int) -> Iterator[Scored]:
    """Ever longer rankings, until one holds every hit or reaches `until`."""
    while True:
        scored = search(depth)
        yield scored
        if len(scored.numbers) < depth or depth >= until:
            return
        depth *= 4


def deeper_by(method: Method, query: str, depth: int) -> Iterator[Scored]:
    return deeper(lambda k: method.rank([query], k)[0], depth, method.view.size)


def retrieved(method: Method, query: str, chosen: Selection) -> Retrieved:
    view, numbers = method.view, chosen.scored.numbers
    return Retrieved(
        view.doc_ids(numbers),
        chosen.scored.scores.tolist(),
        lambda place: Passage.of(view.chunk(int(numbers[place]))),
        lambda place: method.arithmetic(query, int(numbers[place])),
        chosen.copies,
    )


def rank_documents(method: Method, queries: Sequence[str], k: int, threads: int = 1) -> list[Scored]:
    """The k best documents for each query, each at its best chunk."""
    rankings = []
    for query, scored in zip(queries, method.rank(queries, k, threads), strict=True):
        documents = _best_chunks(method.view, scored, k)
        if len(documents.numbers) < len(scored.numbers) == k:
            for longer in deeper_by(method, query, 4 * k):
                documents = _best_chunks(method.view, longer, k)
                if len(documents.numbers) == k:
                    break
        rankings.append(documents)
    return rankings


def _best_chunks(view: View, scored: Scored, k: int) -> Scored:
    first: dict[str, int] = {}
    for place, doc_id in enumerate(view.doc_ids(scored.numbers)):
        first.setdefault(doc_id, place)
    return at(scored, list(first.values())[:k])


def _collapsing_depth(k: int) -> int:
    return 4 * k + 20


def _all_collapsed(method: Method, queries: Sequence[str], k: int, threads: int) -> list[Selection]:
    """Many queries meet the same chunks, so those are compared once for all of them."""
    depth, chosen = _collapsing_depth(k), []
    firsts = method.rank(queries, depth, threads)
    graph = (
        CopyGraph(method.view, np.concatenate([first.numbers for first in firsts])) if len(queries) >= _MANY else None
    )
    for query, first in zip(queries, firsts, strict=True):
        places, copies = graph.originals(first.numbers, k) if graph else (None, _NO_COPIES)
        enough = places is not None and (len(places) == k or len(first.numbers) < depth)
        chosen.append(
            Selection(at(first, places), copies)
            if places is not None and enough
            else _collapsed(method, query, first, k)
        )
    return chosen


def _collapsed(method: Method, query: str, first: Scored, k: int) -> Selection:
    """The k best chunks that are not near copies of a better one."""
    depth, originals, seen = _collapsing_depth(k), Originals(method.view, k), 0
    until = min(method.view.size, max(k, _DEEPEST_COLLAPSE))
    for scored in deeper(lambda asked: first if asked == depth else method.rank([query], asked)[0], depth, until):
        for place, number in enumerate(scored.numbers[seen:].tolist(), seen):
            originals.add(number, place)
        seen = len(scored.numbers)
        if len(originals.places) == k:
            break
    return Selection(at(scored, list(originals.places.values())), originals.copies)


def _within_budget(view: View, chosen: Selection, budget: int) -> Selection:
    """Stop before the hit that would pass the budget of words."""
    for place, number in enumerate(chosen.scored.numbers.tolist()):
        budget -= count_words(view.chunk(number).text)
        if budget < 0:
            return Selection(at(chosen.scored, slice(place)), chosen.copies, None if place else "over_budget")
    return chosen
