"""Where some terms stand in a few chunks: how far apart, and how often. Rerankers ask this."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from whyrank.index.views.view import View
from whyrank.scoring.arrays import Flags, Floats, Integers
from whyrank.text.phrases import is_general, phrase_tokens, tokens_in_order

if TYPE_CHECKING:
    from whyrank.scoring.proximity import Nearness


def distances(words: Iterable[Collection[str]], wanted: Collection[str]) -> dict[str, int]:
    """For each wanted term, how many words away the nearest other one is. `words` holds each word's terms.

    >>> distances([["kiln"], [], ["hot"], ["kiln"], ["clay"]], {"kiln", "clay", "hot", "wet"})
    {'kiln': 1, 'hot': 1, 'clay': 1}
    """
    latest: dict[str, int] = {}
    nearest: dict[str, int] = {}
    for place, terms in enumerate(words):
        here = [term for term in terms if term in wanted]
        for term in here:
            for other, earlier in latest.items():
                if other != term:
                    for each in (other, term):
                        nearest[each] = min(nearest.get(each, place - earlier), place - earlier)
        latest.update(dict.fromkeys(here, place))
    return nearest


def distances_in(view: View, numbers: Integers, terms: Sequence[str]) -> Floats:
    """A row of `distances` for each chunk, with infinity for a term that meets no other."""
    if compiled := _compiled(view):
        return np.asarray(compiled.measure(numbers, terms)[2])
    analyzer = view.settings.analyzer
    words_of = phrase_tokens if is_general(analyzer) else tokens_in_order  # The first are the words that are stored.
    rows, wanted = np.full((len(numbers), len(terms)), np.inf), set(terms)
    for row, number in zip(rows, numbers.tolist(), strict=True):
        apart = distances(map(analyzer.token_terms, words_of(analyzer, view.chunk(number).text)), wanted)
        row[:] = [apart.get(term, np.inf) for term in terms]
    return rows


def counts_in(view: View, numbers: Integers, terms: Sequence[str]) -> tuple[Floats, Flags]:
    """With a row for each chunk: the terms' tfs, and whether its title holds them."""
    if view.settings.title_weight and (compiled := _compiled(view)):
        in_title, in_text, _ = compiled.measure(numbers, terms)
        return view.settings.title_weight * in_title + in_text, in_title > 0
    tfs, in_titles = np.zeros((len(numbers), len(terms))), np.zeros((len(numbers), len(terms)), bool)
    for row, chunk in enumerate(map(view.chunk, numbers.tolist())):
        counts = Counter(view.settings.chunk_terms(chunk))
        title = set(view.settings.analyzer.terms(chunk.document.title))
        tfs[row], in_titles[row] = [counts[term] for term in terms], [term in title for term in terms]
    return tfs, in_titles


def _compiled(view: View) -> "Nearness | None":
    if not (view.local and is_general(view.settings.analyzer) and (table := view.local.snapshot.table)):
        return None
    from whyrank.scoring.proximity import Nearness

    return view.local.snapshot.kept(Nearness, lambda: Nearness(table)) if view.words_at_hand else None
