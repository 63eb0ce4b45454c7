"""Reads what a user's retriever returns, in any of the usual forms, as passages of the index's documents."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.model import Chunk, Document
from whyrank.search.passages import Passage, Retrieved
from whyrank.text.lists import some
from whyrank.text.quotes import places_of

_SHAPES = 'Return a list, best first, of ids, (id, score) pairs, texts, or dicts with "doc_id" and "text".'


def whole(view: View | None, doc_id: str) -> Passage:
    document = view.document(doc_id) if view else None
    text = document.text if document else ""
    return Passage(doc_id, doc_id, 0, len(text), text)


def eligible(retrieved: Retrieved, view: View) -> Retrieved:
    return retrieved.keeping(lambda doc_id: (document := view.document(doc_id)) and not view.policy.objection(document))


class ResultReader:
    def __init__(self, name: str, view: View | None) -> None:
        self.name, self.view = name, view
        self.unplaced: dict[str, None] = {}  # The ids and texts so far that the index lacks.

    def warnings(self) -> list[str]:
        return (
            [f"{self.name} returned ids or texts that the index lacks: {some(self.unplaced)}."] if self.unplaced else []
        )

    def _text_of(self, doc_id: str) -> str | None:
        document = self.view.document(doc_id) if self.view else None
        return document.text if document else None

    def read(self, results: Any) -> Retrieved:
        if hasattr(results, "columns") and hasattr(results, "to_dict"):
            results = results.to_dict("records")
        if isinstance(results, Mapping) and all(isinstance(score, Real) for score in results.values()):
            results = sorted(results.items(), key=lambda pair: (-pair[1], str(pair[0])))
        if isinstance(results, str | bytes | set | frozenset | Mapping) or not isinstance(results, Iterable):
            raise InputError(f"{self.name} returned a {type(results).__name__}, which is no ranking. {_SHAPES}")
        hits = [self._hit(result) for result in results]
        return Retrieved([hit.doc_id for hit, _ in hits], [score for _, score in hits], lambda place: hits[place][0])

    def _hit(self, result: Any) -> tuple[Passage, float | None]:
        score = _field(result, "score")
        if type(result) in (tuple, list) and len(result) == 2:
            result, score = result
        if score is not None and not (isinstance(score, Real) and math.isfinite(score)):
            raise InputError(f"{self.name} returned the score {score!r}, which is not a finite number. {_SHAPES}")
        passage = self._named(str(result)) if isinstance(result, str | Integral) else self._described(result)
        if self.view and passage.start == passage.end and self._text_of(passage.doc_id) != "":
            self.unplaced[passage.id[:60]] = None
        return passage, None if score is None else float(score)

    def _named(self, name: str) -> Passage:
        """A document's id, a chunk's id, or the text of a passage."""
        if self.view is None or self.view.document(name):
            return whole(self.view, name)
        for chunk in map(self.view.chunk, self.view.chunks_of(name.rpartition("#")[0])):
            if chunk.id == name:
                return Passage.of(chunk)
        return (self._anywhere(name) if len(name.split()) > 1 or not name.isascii() else None) or Passage(name, name)

    def _described(self, result: Any) -> Passage:
        if isinstance(result, Chunk):
            return Passage.of(result)
        metadata = _field(result, "metadata") or {}
        text = _field(result, "text", "page_content")
        source = _field(_field(result, "node") or result, "ref_doc_id")  # LlamaIndex's name for it.
        owners = (_field(result, "doc_id", "docno"), _field(metadata, "doc_id"), source, _field(result, "id", "_id"))
        name = next((str(owner) for owner in owners if owner is not None), None)
        if name is None and not isinstance(text, str):
            raise InputError(f"{self.name} returned a {type(result).__name__} without an id or a text. {_SHAPES}")
        named = self._named(name) if name is not None else Passage("", "")
        start, end = _field(result, "start"), _field(result, "end")
        if named.text and isinstance(start, Integral) and isinstance(end, Integral):
            return self._part(named.doc_id, int(start), int(end))
        if not isinstance(text, str) or not text.strip() or text == named.text:
            return named
        if named.text and (places := places_of(text, self._text_of(named.doc_id) or "")):
            return self._part(named.doc_id, *places[0])
        found = None if named.text else self._anywhere(text)
        return found or Passage(named.id or text[:60], named.doc_id or text[:60], 0, 0, text)

    def _part(self, doc_id: str, start: int, end: int) -> Passage:
        text = self._text_of(doc_id) or ""
        if not 0 <= start <= end <= len(text):
            raise InputError(f'{self.name} returned offsets {start} to {end}, but "{doc_id}" ends at {len(text)}.')
        return Passage(
            doc_id if end - start == len(text) else f"{doc_id}[{start}:{end}]", doc_id, start, end, text[start:end]
        )

    def _anywhere(self, text: str) -> Passage | None:
        """The place of a text that came without its document's id: in the first document that holds it."""
        spaced = " ".join(text.split())
        if spaced and self.view and not self.view.local:
            raise InputError(
                f'{self.name} returned "{spaced[:60]}" without an id that the index holds, and a cluster cannot trace '
                'a text to its document. Return a "doc_id" with each text, or evaluate on a local index.'
            )
        for document, respaced in self._documents if spaced else ():
            if spaced in respaced:
                return self._part(document.id, *places_of(text, document.text)[0])
        return None

    @cached_property
    def _documents(self) -> list[tuple[Document, str]]:
        if not (self.view and self.view.local):
            return []
        documents = map(self.view.document, dict.fromkeys(self.view.doc_ids(self.view.local.numbers)))
        return [(document, " ".join(document.text.split())) for document in documents if document]


def _field(result: Any, *names: str) -> Any:
    """The first of these keys or attributes that has a value."""
    values = (result.get(name) if isinstance(result, Mapping) else getattr(result, name, None) for name in names)
    return next((value for value in values if value is not None), None)
