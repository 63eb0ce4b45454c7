"""Passages as the page shows them: with a title, a citation, their matches, and the place to start reading."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.index.store import LocalStore
from whyrank.index.views.view import View
from whyrank.layout import Span
from whyrank.model import Chunk
from whyrank.scoring.weightings import bm25_idf
from whyrank.search.pipeline.method import Method
from whyrank.search.results import Ranking
from whyrank.sources.pictures.describe import parse_describer
from whyrank.sources.pictures.pixels import load, png_bytes
from whyrank.text.citation import cite
from whyrank.text.leads import lead_parts
from whyrank.text.matches import dropped_warnings, find_matches
from whyrank.text.rendering import blocks_of, typed_words

_WINDOW = 340  # Characters: what the page shows of a long passage, from its best match on.


def shown_ranking(ranking: Ranking, method: Method) -> dict[str, Any]:
    shown, rarities = ranking.to_dict(), _rarities(method, ranking.query)
    for hit, fields in zip(ranking, shown["hits"], strict=True):
        fields |= _for_reading(hit.chunk, fields["matches"], method, ranking.query, rarities)
    asked = method.rewritten(ranking.query)
    required = asked.condition.requires if asked.condition else None
    dropped = dropped_warnings(method.view.settings.analyzer, asked.text, required) if method.lexical else []
    return shown | {"dropped": dropped}


def shown_chunk(chunk: Chunk, method: Method, query: str) -> dict[str, Any]:
    document, rarities = chunk.document, _rarities(method, query)
    found = find_matches(method.view.settings.analyzer, chunk.text, rarities)
    matches = [(chunk.start + start, chunk.start + end) for start, end in found]
    return {
        **{name: getattr(chunk, name) for name in ("id", "start", "end", "text")},
        "doc_id": document.id,
        "title": document.title,
        "metadata": document.metadata,
        "citation": cite(document, chunk.start, chunk.end),
        "matches": matches,
        **_for_reading(chunk, matches, method, query, rarities),
    }


def _for_reading(
    chunk: Chunk, matches: Sequence[Span], method: Method, query: str, rarities: Mapping[str, float]
) -> dict[str, Any]:
    """The citation has the lead's title and headings, and a table's blocks have its header. `header` is the rest."""
    blocks, asked = blocks_of(chunk.document, chunk.start, chunk.end), method.rewritten(query).text
    is_left = chunk.lead and not any(block.kind == "header" for block in blocks)
    return {
        "blocks": blocks,
        "header": lead_parts(chunk.document, chunk.start, chunk.end).header if is_left else "",
        "words": typed_words(method.view.settings.analyzer, [asked, chunk.text[:_WINDOW]]),
        "best": _best_place(method.view, chunk.text, chunk.start, matches, rarities),
    }


def chunk_named(view: View, doc_id: str, chunk_id: str) -> Chunk:
    return next(chunk for chunk in map(view.chunk, view.chunks_of(doc_id)) if chunk.id == chunk_id)


def chunks_over(view: View, doc_id: str, place: Span) -> Iterator[Chunk]:
    """The document's chunks that hold any of this place."""
    numbers = view.chunks_of(doc_id)
    first = bisect_right(numbers, place[0], key=lambda number: view.chunk(number).end)
    last = bisect_left(numbers, place[1], key=lambda number: view.chunk(number).start)
    return map(view.chunk, numbers[first:last])


def title_of(view: View, doc_id: str) -> str:
    document = view.document(doc_id)
    return document.title if document else ""


def _rarities(method: Method, query: str) -> dict[str, float]:
    terms, view = list(method.query_terms(query)), method.view
    return {term: bm25_idf(df, view.size) for term, df in zip(terms, view.dfs(terms), strict=True)}


def _best_place(view: View, text: str, start: int, matches: Sequence[Span], rarities: Mapping[str, float]) -> int:
    """The match that opens the window with the most of the query in it: each distinct term counts by its rarity."""
    if len(text) <= _WINDOW or not matches:
        return matches[0][0] if matches else start
    terms_of = cache(lambda word: rarities.keys() & view.settings.analyzer.terms(word))
    starts, held = [first for first, _ in matches], [terms_of(text[a - start : b - start]) for a, b in matches]

    def weight(place: int) -> float:
        within = held[place : bisect_right(starts, starts[place] + _WINDOW)]
        return sum(rarities[term] for term in sorted(set().union(*within)))

    return starts[max(range(len(starts)), key=weight)]


# An indexed picture, and the mask from which its phrase was worked out.


def picture_png(confined: Confined, doc_id: str, *, mask: bool) -> bytes:
    """The pixels that were described, encoded anew. The path comes from the index, never from the request."""
    store = confined.current()._store
    found = store.snapshot.locate([doc_id]).get(doc_id) if isinstance(store, LocalStore) else None
    if not isinstance(store, LocalStore) or found is None or not store.source_record.options.images:
        raise InputError(f'No picture has the id "{doc_id}".')
    record, segment = store.source_record, store.snapshot.parts[found[0]].segment
    name = segment.source(found[1]).partition("\0")[0]
    describer, indexed = parse_describer(record.options.images or ""), segment.document(found[1]).text
    for root in map(Path, record.roots if name else ()):
        file = root / name if root.is_dir() else root
        try:
            pixels = load(file) if file.as_posix().endswith(f"/{name}") else None
            seen = None if pixels is None else describer.describe(pixels)
        except InputError:
            continue
        if pixels is not None and seen and seen.phrase == indexed:
            return png_bytes(seen.mask if mask else pixels)
    raise InputError(f'The file of "{doc_id}" has moved or changed since it was indexed. Run `whyrank index` again.')
