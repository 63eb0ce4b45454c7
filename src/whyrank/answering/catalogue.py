"""Every eligible record by its subject, so that a conflict is found wherever the rival ranks, if it ranks at all."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from whyrank.access.screens import redacted_in
from whyrank.answering.grammar import Grammar
from whyrank.answering.records import NotARecord, Record, read_records
from whyrank.answering.spelling import plain
from whyrank.index.local import LocalView
from whyrank.model import Document

Catalogue = Mapping[str, Sequence[Record]]

_LATEST: WeakKeyDictionary[LocalView, tuple[Grammar, Catalogue]] = WeakKeyDictionary()


def catalogue_of(view: LocalView, grammar: Grammar) -> Catalogue:
    """One pass over the documents, kept for as long as the view."""
    latest = _LATEST.get(view)
    if latest is None or latest[0] is not grammar:
        latest = _LATEST[view] = grammar, _read(view, grammar)
    return latest[1]


def _read(view: LocalView, grammar: Grammar) -> Catalogue:
    records: dict[str, list[Record]] = {}
    for document in _documents(view):
        with suppress(NotARecord):
            for record in read_records(redacted_in(view, document), grammar):
                records.setdefault(plain(record.subject), []).append(record)
    for rivals in records.values():
        rivals.sort(key=lambda record: (record.doc_id, record.span))
    return records


def _documents(view: LocalView) -> Iterator[Document]:
    """Also those with no text, which have no chunk but may have columns."""
    for part in view.snapshot.parts:
        for batch in part.batches(rechunk=True):
            yield from (document for document in batch.documents if not view.policy.objection(document))
