"""An index's documents as they were read and cut, for `whyrank show` and `Index.documents`."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import msgspec
from msgspec import Struct

from whyrank.errors import InputError
from whyrank.index.policy.eligibility import eligible_documents
from whyrank.index.policy.fields import FILETYPE, MODIFIED, PATH, builtin_fields
from whyrank.index.views.view import LocalView, View
from whyrank.model import Document
from whyrank.text.citation import cite, is_named

_SUGGESTED_AMONG = 50_000  # Ids. More would take seconds to compare.


class CitedChunk(Struct, frozen=True):
    id: str
    start: int
    end: int
    citation: str
    text: str


class StoredDocument:
    """A document in an index. `path`, `filetype` and `modified` are None where it has none."""

    def __init__(self, view: View, document: Document) -> None:
        self._view, fields = view, builtin_fields(document)
        self.id, self.title, self.text = document.id, document.title, document.text
        self.metadata = deepcopy(document.metadata)  # Documents are cached.
        self.path: str | None = fields.get(PATH)
        self.filetype: str | None = fields.get(FILETYPE)
        self.modified: str | None = fields.get(MODIFIED)

    def __repr__(self) -> str:
        return f"StoredDocument(id={self.id!r}, title={self.title!r})"

    @property
    def chunks(self) -> list[CitedChunk]:
        chunks = map(self._view.chunk, self._view.chunks_of(self.id))
        return [CitedChunk(c.id, c.start, c.end, cite(c.document, c.start, c.end), c.text) for c in chunks]

    def summary(self) -> dict[str, Any]:
        return self._described() | {"characters": len(self.text), "chunk_count": len(self._view.chunks_of(self.id))}

    def to_dict(self) -> dict[str, Any]:
        return self._described() | {"text": self.text, "chunks": msgspec.to_builtins(self.chunks)}

    def _described(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("id", "title", "path", "filetype", "modified", "metadata")}


def stored_documents(view: View) -> Iterator[StoredDocument]:
    """The eligible documents in order of id, each read when its turn comes."""
    if not view.local:
        raise InputError("A cluster cannot list its documents. Name one by its id, or list the local index.")
    return (StoredDocument(view, document) for document in filter(None, map(view.document, _eligible_ids(view.local))))


def stored_document(view: View, wanted: str) -> StoredDocument:
    """By its own id, or a chunk's id or anchor. One that the policy excludes does not exist."""
    for doc_id in (wanted, wanted.rpartition("#")[0]):
        if (document := view.document(doc_id)) and not view.policy.objection(document):
            chunks = map(view.chunk, view.chunks_of(doc_id))
            if doc_id == wanted or any(is_named(chunk, wanted) for chunk in chunks):
                return StoredDocument(view, document)
    near = _nearest(wanted, _eligible_ids(view.local)) if view.local else None
    advice = f'Did you mean "{near}"?' if near else "`whyrank show TARGET` lists the ids."
    raise InputError(f'No {"eligible " if view.policy else ""}document has the id "{wanted:.200}". {advice}')


def _eligible_ids(view: LocalView) -> list[str]:
    pairs = (
        zip(p.segment.ids.all(), eligible_documents(p, view.policy).tolist(), strict=True) for p in view.snapshot.parts
    )
    return sorted(doc_id for some in pairs for doc_id, eligible in some if eligible)


def _nearest(wanted: str, doc_ids: list[str]) -> str | None:
    from difflib import get_close_matches

    below = [doc_id for doc_id in doc_ids if doc_id.endswith(f"/{wanted}") or wanted.endswith(f"/{doc_id}")]
    return next(iter(below or get_close_matches(wanted[:200], doc_ids[:_SUGGESTED_AMONG], 1, 0.8)), None)
