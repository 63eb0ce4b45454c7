"""A retriever that is not ours, seen from outside for one question, and the remedies that can be tried around it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from whyrank.index.views.view import View
from whyrank.scoring.weightings import bm25_idf
from whyrank.search.copies import originals
from whyrank.search.passages import Passage, Retrieved
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Rerank

Ask = Callable[[str, int], Retrieved | None]  # The hits for a text, to a depth; None if the call fails or is too many.

_LEAST_DEPTH = 50
_RECIPROCAL_RANK = 60  # The constant of Cormack, Clarke and Büttcher, which stores and frameworks use too.


def depth_for(k: int) -> int:
    """How far down a miss is looked for."""
    return max(_LEAST_DEPTH, 5 * k)


class Stored(Protocol):
    """The chunks that the retriever's store holds."""

    is_corpus: bool  # Whether there is no source beside them.

    def passages_of(self, doc_id: str) -> Sequence[Passage]: ...

    def oddity(self, doc_id: str) -> tuple[str, object] | None:
        """A field and its value, which that document's chunks have and no hit had."""


@dataclass
class Reading:
    """What probes have shown of the retriever's encoder, which spares further ones. All questions share it."""

    tokens: int = 0  # It reads at least about so many.
    cuts_queries: bool = False


@dataclass
class Outside:
    query: str
    hits: Retrieved  # All that it returned for the question.
    k: int  # Of which so many are served.
    view: View | None
    has_passages: bool
    reading: Reading
    ask: Ask | None = None  # A saved run cannot be asked.
    goes_deeper: bool = False  # Whether a further call could give more hits.
    keywords: Callable[[], Retrieved] | None = None  # The first k of BM25, over the stored chunks or else the source.
    respelt: Callable[[], Query] | None = None
    stored: Stored | None = None
    reranker: Rerank | None = None
    alone: Callable[[], Retrieved | None] | None = None  # Its hits without the earlier turns, if it was told any.

    @cached_property
    def deep(self) -> Retrieved:
        """The longest ranking that can be had."""
        asked = self.ask(self.query, depth_for(self.k)) if self.ask and self.goes_deeper else None
        return asked if asked and len(asked.doc_ids) > len(self.hits.doc_ids) else self.hits

    @property
    def is_deep(self) -> bool:
        return len(self.deep.doc_ids) > self.k

    @cached_property
    def corrected(self) -> Query | None:
        return query if self.respelt and (query := self.respelt()).corrections else None

    @cached_property
    def when_corrected(self) -> Retrieved | None:
        return self.ask(self.corrected.text, self.k) if self.ask and self.corrected else None

    @cached_property
    def keyword_hits(self) -> Retrieved | None:
        return self.keywords() if self.keywords else None

    @cached_property
    def distinct(self) -> list[int]:
        """The places in `deep` of the first k hits that are no copies."""
        deep = self.deep
        return originals(map(deep.text, range(len(deep.doc_ids))), self.k) if self.has_passages else []


class Remedy(NamedTuple):
    """`hits` gives what would be served, or None where that is not known. The words take {twice} and {depth}."""

    hits: Callable[[Outside], Retrieved | None]
    change: str
    doing: str
    cause: str = ""  # The one that it is meant for.
    reads: int = 1  # Times k hits are then served.
    beyond: str = ""  # A simpler change. Unless it finds more than that, it is not worth naming.

    def spelt(self, words: str, k: int) -> str:
        return words.format(twice=2 * k, depth=depth_for(k))


def _deeper(outside: Outside) -> Retrieved | None:
    return outside.deep if outside.goes_deeper or outside.is_deep else None


def _respelt(outside: Outside) -> Retrieved | None:
    return outside.when_corrected if outside.corrected else outside.hits if outside.respelt else None


def _fused(rankings: Sequence[Sequence[str]]) -> list[str]:
    """By reciprocal rank. A tie goes to the earlier ranking.

    >>> _fused([["a", "b", "c"], ["d", "c"]])
    ['c', 'a', 'd', 'b']
    """
    scores: dict[str, float] = {}
    for ranking in rankings:
        for rank, key in enumerate(dict.fromkeys(ranking), 1):
            scores[key] = scores.get(key, 0.0) + 1 / (_RECIPROCAL_RANK + rank)
    return sorted(scores, key=lambda key: -scores[key])


def _with_keywords(outside: Outside) -> Retrieved | None:
    if outside.keyword_hits is None:
        return None
    sides = [outside.hits.first(outside.k), outside.keyword_hits]
    keys = [[*map(side.text, range(len(side.doc_ids)))] if outside.has_passages else side.doc_ids for side in sides]
    where = {key: (side, at) for side, its in zip(sides[::-1], keys[::-1], strict=True) for at, key in enumerate(its)}
    fused = [where[key] for key in _fused(keys)]
    return Retrieved(
        [side.doc_ids[at] for side, at in fused], (), lambda place: fused[place][0].passage(fused[place][1])
    )


def _without_copies(outside: Outside) -> Retrieved | None:
    if not outside.has_passages:
        return None
    deep = outside.deep
    return deep.at(sorted({deep.text(place): place for place in reversed(range(len(deep.doc_ids)))}.values()))


def _without_near_copies(outside: Outside) -> Retrieved | None:
    return outside.deep.at(outside.distinct) if outside.has_passages else None


def _reranked(outside: Outside) -> Retrieved | None:
    """By the user's reranker. Without one, by the rare words of the question that a hit holds, beside its own rank."""
    deep, view = outside.deep.first(depth_for(outside.k)), outside.view
    if not (outside.is_deep and outside.has_passages and view):
        return None
    texts = [deep.text(place) for place in range(len(deep.doc_ids))]
    if outside.reranker:
        scores = list(outside.reranker(outside.query, texts))
        return deep.at(sorted(range(len(texts)), key=lambda place: -scores[place]))
    terms = list(view.settings.analyzer.counts(outside.query))
    idfs = dict(zip(terms, (bm25_idf(df, view.size) for df in view.dfs(terms)), strict=True))
    folded = [text.casefold() for text in texts]  # A stem nearly always begins its word, and this is far quicker.
    held = [math.fsum(idf for term, idf in idfs.items() if term in text) for text in folded]
    own = [str(place) for place in range(len(texts))]
    return deep.at([int(place) for place in _fused([own, sorted(own, key=lambda place: -held[int(place)])])])


REMEDIES = (
    Remedy(_respelt, "correct the spelling", "Correcting the spelling", "misspelt_query"),
    Remedy(_without_copies, "drop copies", "Dropping copies", "crowded_out"),
    Remedy(_without_near_copies, "drop near copies too", "Dropping copies and near copies", beyond="drop copies"),
    Remedy(_with_keywords, "add keyword search", "Adding keyword search", "exact_term"),
    Remedy(_reranked, "rerank the first {depth} hits", "Reranking the first {depth} hits"),
    Remedy(_deeper, "ask for {twice} hits", "Asking for {twice} hits", reads=2),
)
