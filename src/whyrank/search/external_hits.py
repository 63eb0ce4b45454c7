"""Reads what a user's retriever returns or stores, in any of the usual forms, as passages of the index's documents."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple
from urllib.parse import unquote

from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.model import Chunk
from whyrank.search.passages import Passage, Retrieved
from whyrank.text.alignment import Fingerprints, align
from whyrank.text.words import some

_SHAPES = 'Return a list, best first, of ids, (id, score) pairs, texts, or dicts with "doc_id" and "text".'
TEXT_FIELDS = ("text", "page_content", "content", "chunk_text", "chunk", "body", "passage", "document")
_NESTED = ("payload", "metadata", "meta", "properties", "node")
_DOCUMENT = ("doc_id", "docno", "ref_doc_id", "document_id")
_PATH = ("source", "file_path", "path", "url", "file_name", "filename", "file")
NAME_FIELDS = ("id", "_id", *_DOCUMENT, *_PATH)
_ATTRIBUTES = ("id", "start", "end", "score", *TEXT_FIELDS[:3], *_NESTED, *_DOCUMENT)
_DEEPEST_PATH = 16
_KEPT_HITS = 50_000
_KEPT_TEXTS = 256


class GivenHit(NamedTuple):
    """A hit or a stored chunk in the user's terms, before it is traced to a document."""

    id: str | None = None  # Its own.
    doc_ids: tuple[str, ...] = ()  # Whatever may name its document.
    paths: tuple[str, ...] = ()
    text: str = ""
    start: int | None = None
    end: int | None = None
    score: float | None = None
    fields: Mapping[str, Any] = {}  # All that it came with.


def given_hits(results: Any, name: str) -> list[GivenHit]:
    """`name` says whose they are, in an error."""
    if hasattr(results, "to_pylist"):
        results = results.to_pylist()
    elif hasattr(results, "columns") and hasattr(results, "to_dict"):
        results = results.to_dict("records")
    if isinstance(results, Mapping) and all(isinstance(score, Real) for score in results.values()):
        results = sorted(results.items(), key=lambda pair: (-pair[1], str(pair[0])))
    if isinstance(results, str | bytes | set | frozenset | Mapping) or not isinstance(results, Iterable):
        raise InputError(f"{name} returned a {type(results).__name__}, which is no ranking. {_SHAPES}")
    return [given_hit(result, name) for result in results]


def given_hit(result: Any, name: str) -> GivenHit:
    if isinstance(result, GivenHit):
        return result
    result, score = result if type(result) in (tuple, list) and len(result) == 2 else (result, None)
    if isinstance(result, str | Integral):
        hit = GivenHit(str(result))
    elif isinstance(result, Chunk):
        hit = GivenHit(result.id, (result.document.id,), (), result.text, result.start, result.end)
    else:
        hit = _described(_fields(result))
    if hit.id is None and not (hit.doc_ids or hit.paths or hit.text):
        raise InputError(f"{name} returned a {type(result).__name__} without an id or a text. {_SHAPES}")
    score = hit.score if score is None else score
    if score is not None and not (isinstance(score, Real) and math.isfinite(score)):
        raise InputError(f"{name} returned the score {score!r}, which is not a finite number. {_SHAPES}")
    return hit if score is None else hit._replace(score=float(score))


def _fields(result: Any, depth: int = 0) -> dict[str, Any]:
    """Its keys or attributes, over those of the payload or metadata within it."""
    pairs = (
        result.items() if isinstance(result, Mapping) else ((key, getattr(result, key, None)) for key in _ATTRIBUTES)
    )
    own = {key: value for key, value in pairs if value is not None}
    for key in own.keys() & NAME_FIELDS:
        if isinstance(own[key], float) and math.isnan(own[key]):  # A data frame's empty cell.
            del own[key]
    for key in _NESTED if depth < 2 else ():
        if key in own and (isinstance(own[key], Mapping) or key == "node"):
            inner = _fields(own.pop(key), depth + 1)
            own = {name: inner[name] for name in inner if name not in ("start", "end", "score")} | own
    return own


def _described(fields: dict[str, Any]) -> GivenHit:
    own_id, start, end = fields.get("id", fields.get("_id")), fields.get("start"), fields.get("end")
    placed = isinstance(start, Integral) and isinstance(end, Integral)
    return GivenHit(
        None if own_id is None else str(own_id),
        tuple(str(fields[key]) for key in _DOCUMENT if key in fields),
        tuple(str(fields[key]) for key in _PATH if key in fields),
        next((fields[key] for key in TEXT_FIELDS if isinstance(fields.get(key), str) and fields[key].strip()), ""),
        int(fields["start"]) if placed else None,
        int(fields["end"]) if placed else None,
        fields.get("score"),
        fields,
    )


def path_ends(path: str) -> Iterator[str]:
    """What a path or an address may be called below a source folder, the longest first.

    >>> list(path_ends("file://docs/a%20b.md#top"))[-2:]
    ['docs/a b.md', 'a b.md']
    """
    plain = unquote(path.partition("#")[0].partition("?")[0]) if "://" in path else path
    parts = plain.strip().replace("\\", "/").split("/")[-_DEEPEST_PATH:]
    return iter([path, *("/".join(parts[first:]) for first in range(len(parts)))])


def whole(view: View | None, doc_id: str) -> Passage:
    document = view.document(doc_id) if view else None
    text = document.text if document else ""
    return Passage(doc_id, doc_id, 0, len(text), text)


def eligible(retrieved: Retrieved, view: View) -> Retrieved:
    return retrieved.keeping(lambda doc_id: (document := view.document(doc_id)) and not view.policy.objection(document))


class ResultReader:
    """A hit's document is found at once, by its name or else by its text. Its place there is found when it is read."""

    def __init__(self, name: str, view: View | None, stored: Mapping[str, GivenHit] | None = None) -> None:
        self.name, self.view = name, view
        self.unplaced: dict[str, None] = {}  # The ids and texts so far that the index lacks.
        self._stored = stored or {}  # By their own ids, which is all that some stores return.
        self._text_of = lru_cache(_KEPT_TEXTS)(self._text_of_document)
        self._named = lru_cache(_KEPT_HITS)(self._document_named)
        self._holders = lru_cache(_KEPT_HITS)(self._documents_holding)
        self._placed = lru_cache(_KEPT_HITS)(self._passage_in)

    def warnings(self) -> list[str]:
        lacking = f"{self.name} returned ids or texts that the index lacks: {some(self.unplaced)}."
        return [lacking] if self.unplaced else []

    def read(self, results: Any, labelled: Collection[str] = (), *, quiet: bool = False) -> Retrieved:
        """A text that several documents hold is taken for that of a `labelled` one."""
        hits = list(map(self.completed, given_hits(results, self.name)))
        doc_ids = []
        for hit in hits:
            holders = self.documents_of(hit, labelled)
            doc_ids.append(
                next((each for each in holders if each in labelled), holders[0]) if holders else self._lost(hit, quiet)
            )
        texts = [hit.text for hit in hits]
        return Retrieved(
            doc_ids,
            [hit.score for hit in hits],
            lambda place: self.passage(hits[place], doc_ids[place]),
            texts=texts,
        )

    def completed(self, hit: GivenHit) -> GivenHit:
        """A bare string is the id of a stored chunk, of a document or of one of our chunks, or else a text."""
        if hit.text or hit.id is None or hit.start is not None:
            return hit
        if hit.id in self._stored:
            return self._stored[hit.id]._replace(score=hit.score)
        is_text = (" " in hit.id or "\n" in hit.id or not hit.id.isascii()) and not (hit.doc_ids or hit.paths)
        return hit._replace(id=None, text=hit.id) if is_text and self.view and not self._by_own_id(hit) else hit

    def _lost(self, hit: GivenHit, quiet: bool) -> str:
        """It keeps its place, under the name that it came with."""
        name = next(iter([*hit.doc_ids, *filter(None, [hit.id]), *hit.paths]), " ".join(hit.text[:60].split()))
        if self.view and not quiet:
            self.unplaced[name[:60]] = None
        return name

    def documents_of(self, hit: GivenHit, labelled: Collection[str] = ()) -> Sequence[str]:
        """The one that it names. A store's own id may be a document's by chance, so a text outweighs that."""
        if self.view is None:
            names = (end for name in (*hit.doc_ids, hit.id or "", *hit.paths) for end in path_ends(name))
            return [name for name in names if name in labelled][:1]
        by_id = self._by_own_id(hit)
        for name in (*hit.doc_ids, *(() if by_id else hit.paths)):
            if doc_id := self._named(name):
                return [doc_id]
        if by_id and (not hit.text or self._holds(by_id, hit.text)):
            return [by_id]
        named = next(filter(None, map(self._named, hit.paths)), None)
        return [named] if named else (self._holders(hit.text) if hit.text else []) or list(filter(None, [by_id]))

    def is_named(self, hit: GivenHit) -> bool:
        """Whether its document can be told without a search for its text."""
        return not hit.text or any(map(self._named, (*hit.doc_ids, *hit.paths))) or bool(self._by_own_id(hit))

    def _by_own_id(self, hit: GivenHit) -> str | None:
        if hit.id is None or (hit.id in self._stored and self._text_of(hit.id) is None):
            return None
        return self._named(hit.id) or (self._named(hit.id.rpartition("#")[0]) if "#" in hit.id else None)

    def _holds(self, doc_id: str, text: str) -> bool:
        return bool(self._placed(doc_id, text).held)

    def _text_of_document(self, doc_id: str) -> str | None:
        document = self.view.document(doc_id) if self.view else None
        return document.text if document else None

    def _document_named(self, name: str) -> str | None:
        """Eligible or not, or a leak would go unseen."""
        ends = path_ends(name) if " " not in name.rpartition("/")[2] or "." in name[-9:-1] else [name]
        return next((end for end in ends if self.view and self.view.document(end)), None)

    def _documents_holding(self, text: str) -> list[str]:
        if self.view and not self.view.local:
            raise InputError(
                f'{self.name} returned "{text[:60]}" without an id that the index holds, and a cluster cannot trace '
                'a text to its document. Return a "doc_id" with each text, or evaluate on a local index.'
            )
        doc_ids, fingerprints = self._fingerprints
        return [doc_ids[place] for place in fingerprints.holders(text)]

    @cached_property
    def _fingerprints(self) -> tuple[list[str], Fingerprints]:
        local = self.view.local if self.view else None
        doc_ids = list(dict.fromkeys(local.doc_ids(local.numbers))) if local else []
        return doc_ids, Fingerprints([self._text_of_document(doc_id) or "" for doc_id in doc_ids])

    def passage(self, hit: GivenHit, doc_id: str) -> Passage:
        """Offsets are believed only where they hold the hit's text, since another reader counts otherwise."""
        view, text = self.view, self._text_of(doc_id)
        if view is None or text is None:
            return Passage(doc_id, doc_id, 0, 0, hit.text)
        if hit.start is not None and hit.end is not None and hit.text in ("", text[hit.start : hit.end]):
            if not 0 <= hit.start <= hit.end <= len(text):
                problem = f'{self.name} returned offsets {hit.start} to {hit.end}, but "{doc_id}" ends at {len(text)}.'
                raise InputError(problem)
            return Passage(_id(doc_id, hit.start, hit.end, text), doc_id, hit.start, hit.end, text[hit.start : hit.end])
        if hit.text:
            return self._placed(doc_id, hit.text)
        chunks = map(view.chunk, view.chunks_of(doc_id) if "#" in (hit.id or "") else ())
        return next((Passage.of(chunk) for chunk in chunks if chunk.id == hit.id), None) or whole(view, doc_id)

    def _passage_in(self, doc_id: str, text: str) -> Passage:
        document = self._text_of(doc_id) or ""
        start, end = (match := align(text, document)).place
        name = _id(doc_id, start, end, document) if match.pieces else f"{doc_id}[?]"
        return Passage(name, doc_id, start, end, text, match.pieces)


def _id(doc_id: str, start: int, end: int, document: str) -> str:
    return doc_id if end - start >= len(document.strip()) else f"{doc_id}[{start}:{end}]"
