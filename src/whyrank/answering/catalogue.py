"""Every eligible record by its subject, and the way from a question's words to the records' own names."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from weakref import WeakKeyDictionary

from whyrank.access.screens import redacted_in
from whyrank.answering.grammar import Grammar, Interpretation, plain
from whyrank.answering.records import NotARecord, Record, read_records
from whyrank.index.views.view import LocalView
from whyrank.model import Document
from whyrank.search.pipeline.method import Method
from whyrank.search.stages.synonyms import parse_rules
from whyrank.sources.files import read_text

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


# A question's words to the records' own names, by the grammar's aliases and the method's synonym dictionary.

Equivalents = Mapping[str, Sequence[str]]


def resolved(
    worded: Sequence[Interpretation], grammar: Grammar, catalogue: Catalogue, method: Method
) -> list[Interpretation]:
    """A synonym stands in for a whole name, and only for one that the records do not use themselves."""
    equivalents = _dictionary_of(method)
    named = any(reading.subject in catalogue for reading in worded)
    readings = []
    for asked, field, version in worded:
        others = [] if named else [subject for subject in equivalents.get(asked, ()) if subject in catalogue]
        for subject in others or [asked]:
            held = {name for record in catalogue.get(subject, ()) for name in record.fields}
            fields = [grammar.field(field)]
            if fields[0] not in held and not (grammar.fields and fields[0]):
                synonyms = [grammar.field(synonym) for synonym in equivalents.get(field, ())]
                fields = [name for name in synonyms if name in held or (name and grammar.fields)] or fields
            readings += [Interpretation(subject, name, version) for name in fields if name]
    return list(dict.fromkeys(readings))


def _dictionary_of(method: Method) -> Equivalents:
    if (dictionary := method.provenance().get("synonyms")) is None:
        return {}
    path = Path(dictionary["file"]).expanduser()
    return _equivalents(read_text(path), path)


@lru_cache(maxsize=4)
def _equivalents(text: str, path: Path) -> Equivalents:
    """A synonym of reduced weight is only a related word, and renames nothing."""
    equivalents: dict[str, list[str]] = {}
    for rule in parse_rules(text, path):
        synonyms = [plain(entry.phrase) for entry in rule.synonyms if entry.weight >= 1]
        for entry in rule.phrases:
            if entry.weight >= 1:
                equivalents.setdefault(plain(entry.phrase), []).extend(synonyms)
    return equivalents
