"""The options of a search, and choosing among a method's ranked chunks by them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from whyrank.checks import checked_count
from whyrank.index.views.view import View
from whyrank.scoring.arrays import Scored, deeper
from whyrank.search.copies import CopyFinder, Originals
from whyrank.search.passages import Passage, Retrieved
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Asked
from whyrank.text.words import count_words

DEFAULT_K = 10
MOST_WORDS = 1 << 40
NO_BUDGET = MOST_WORDS  # Sets aside a budget that the setup has.
_DEEPEST_COLLAPSE = 20_000
_MANY = 16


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

    def changed(self, **given: Any) -> Self:
        """These options, but for those that are given and not None."""
        given = {name: value for name, value in given.items() if value is not None}
        return self.among(self.described() | given) if given else self

    def described(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OPTIONS}


OPTIONS = tuple(field.name for field in fields(SearchOptions))
NO_OPTIONS = SearchOptions()


def select(method: Method, queries: Sequence[Asked], k: int, options: SearchOptions, threads: int = 1) -> list[Scored]:
    chosen = _all_collapsed(method, queries, k, threads) if options.collapse else method.rank(queries, k, threads)
    return [_within_budget(method.view, each, options.budget) for each in chosen] if options.budget else chosen


def deeper_by(method: Method, query: Asked, depth: int, *, first: Scored | None = None) -> Iterator[Scored]:
    return deeper(lambda k: method.rank([query], k)[0], depth, method.view.size, first=first)


def retrieved(method: Method, query: Asked, chosen: Scored) -> Retrieved:
    view, numbers = method.view, chosen.numbers
    return Retrieved(
        view.doc_ids(numbers),
        chosen.scores.tolist(),
        lambda place: Passage.of(view.chunk(int(numbers[place]))),
        lambda place: method.arithmetic(query, int(numbers[place])),
        chosen.copies or {},
        chosen,
    )


def rank_documents(method: Method, queries: Sequence[Asked], k: int, threads: int = 1) -> list[Scored]:
    """The k best documents for each query, each at its best chunk."""
    rankings = []
    for query, first in zip(queries, method.rank(queries, k, threads), strict=True):
        for scored in deeper_by(method, query, k, first=first):
            if len((documents := _best_chunks(method.view, scored, k)).numbers) == k:
                break
        rankings.append(documents)
    return rankings


def _best_chunks(view: View, scored: Scored, k: int) -> Scored:
    first: dict[str, int] = {}
    for place, doc_id in enumerate(view.doc_ids(scored.numbers)):
        first.setdefault(doc_id, place)
    return scored.at(list(first.values())[:k])


def _collapsing_depth(k: int) -> int:
    return 4 * k + 20


def _all_collapsed(method: Method, queries: Sequence[Asked], k: int, threads: int) -> list[Scored]:
    """Many queries meet the same chunks, so those are compared once for all of them."""
    depth, chosen = _collapsing_depth(k), []
    firsts = method.rank(queries, depth, threads)
    graph = (
        CopyFinder(method.view, np.concatenate([first.numbers for first in firsts])) if len(queries) >= _MANY else None
    )
    for query, first in zip(queries, firsts, strict=True):
        places, copies = graph.originals(first.numbers, k) if graph else (None, None)
        enough = places is not None and (len(places) == k or len(first.numbers) < depth)
        chosen.append(
            replace(first.at(places), copies=copies)
            if places is not None and enough
            else _collapsed(method, query, first, k)
        )
    return chosen


def _collapsed(method: Method, query: Asked, first: Scored, k: int) -> Scored:
    """The k best chunks that are not near copies of a better one."""
    depth, originals, seen = _collapsing_depth(k), Originals(method.view, k), 0
    until = min(method.view.size, max(k, _DEEPEST_COLLAPSE))
    for scored in deeper(lambda asked: method.rank([query], asked)[0], depth, until, first=first):
        for place, number in enumerate(scored.numbers[seen:].tolist(), seen):
            originals.add(number, place)
        seen = len(scored.numbers)
        if len(originals.places) == k:
            break
    return replace(scored.at(list(originals.places.values())), copies=originals.copies)


def _within_budget(view: View, chosen: Scored, budget: int) -> Scored:
    """Stop before the hit that would pass the budget of words."""
    for place, number in enumerate(chosen.numbers.tolist()):
        budget -= count_words(view.chunk(number).text)
        if budget < 0:
            return replace(chosen.at(slice(place)), reason=None if place else "over_budget")
    return chosen
