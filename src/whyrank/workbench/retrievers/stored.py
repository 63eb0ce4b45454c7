"""The chunks that a user's store holds: reading them, placing them in the source, and searching them by keyword."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, forbidden
from whyrank.evaluation.columns import OTHER, Columns, read_columns
from whyrank.evaluation.queries import read_json_lines
from whyrank.model import Document
from whyrank.search.external_hits import (
    NAME_FIELDS,
    TEXT_FIELDS,
    GivenHit,
    ResultReader,
    given_hit,
    given_hits,
    path_ends,
)
from whyrank.search.index import Index, bind
from whyrank.search.passages import Passage, Retrieved
from whyrank.sources.files import suffix
from whyrank.sources.records import json_values, parquet
from whyrank.sources.tables import workbooks
from whyrank.text.alignment import Fingerprints
from whyrank.text.chunkers.fixed import SEPARATOR

Chunks = str | PathLike[str] | Iterable[Any]

_STORED = "stored="
_SHAPE = 'Give each chunk as a text, or with its "text" and, if it is known, its document\'s "source" or "doc_id".'
_KEPT_DOCUMENTS = 2048
_SAMPLED_CHUNKS = 100
_FEW_VALUES = 10  # A filter's field has few values among the hits.


def read_stored(stored: Chunks, encoding: str = "utf-8") -> list[GivenHit]:
    """From a list or a data frame of whatever a hit may be, or from a file of JSON lines, JSON, Parquet or a table."""
    chunks, file = [], Path(stored) if isinstance(stored, str | PathLike) else None
    if file is None and (hasattr(stored, "columns") or isinstance(stored, Mapping) or not isinstance(stored, Iterable)):
        stored = given_hits(stored, _STORED)
    for number, record in _records(file, encoding) if file else enumerate(stored, 1):  # type: ignore[arg-type]
        try:
            chunk = given_hit(record, _STORED)
        except InputError:
            where = "this" if file else f"Stored chunk {number:,}"
            raise InputError(
                f"{where} has neither an id nor a text. {_SHAPE}", file=file, line=number if file else None
            ) from None
        if not chunk.text and any(name in chunk.fields for name in TEXT_FIELDS[:2]):
            continue  # An empty chunk would stand for all of its document.
        fields = {name: value for name, value in chunk.fields.items() if isinstance(value, str | int | bool)}
        chunks.append(chunk._replace(fields=fields))  # Without its vector.
    if not chunks:
        raise InputError(f"{'holds' if file else 'There are'} no stored chunks. {_SHAPE}", file=file)
    return chunks


def _records(file: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    if suffix(file) == ".parquet":
        yield from enumerate(parquet.records_of(file), 1)
    elif suffix(file) == ".json" and isinstance(listed := json_values.load(file, encoding), list):
        yield from enumerate(listed, 1)
    elif suffix(file) in (".csv", ".tsv", *workbooks.SUFFIXES):
        columns = Columns({"text": TEXT_FIELDS}, ("text",), keeps_others=True)
        for line, cells in read_columns(file, columns, encoding=encoding):
            yield (
                line,
                {name.removeprefix(OTHER).lower(): cell for name, cell in cells.items() if cell or name == "text"},
            )
    else:
        yield from read_json_lines(file, encoding)


def corpus_of(chunks: Sequence[GivenHit], cases: Iterable[Case]) -> Index:
    """For want of a source: a document for each that the chunks name, as the labels call it, and cut as they are."""
    labelled = {doc_id for case in cases for doc_id in (*(case.relevant or ()), *_forbidden(case))}
    chunks = [chunk if chunk.text else chunk._replace(id=None, text=chunk.id or "") for chunk in chunks]

    @cache
    def as_labelled(name: str) -> str | None:
        return next((end for end in path_ends(name) if end in labelled), None)

    # The labels may name the chunks themselves. If they name any document, an equal id is a coincidence.
    by_document = any(as_labelled(name) for chunk in chunks for name in (*chunk.doc_ids, *chunk.paths))
    by_id = not by_document and any(chunk.id in labelled for chunk in chunks)
    documents: dict[str, list[GivenHit]] = defaultdict(list)
    for number, chunk in enumerate(chunks, 1):
        names = [*(() if by_id else (*chunk.doc_ids, *chunk.paths)), chunk.id or f"chunk {number}"]
        documents[next(filter(None, map(as_labelled, names[:-1])), names[0])].append(chunk)
    return Index.build(map(_document, documents, documents.values()), chunk="separated")


def _forbidden(case: Case) -> list[str]:
    try:
        return forbidden(case)
    except InputError:  # The report lists it.
        return []


def _document(doc_id: str, chunks: Sequence[GivenHit]) -> Document:
    """It has the fields on which its chunks agree."""
    texts = dict.fromkeys(chunk.text.replace(SEPARATOR, " ").strip() for chunk in chunks)
    shared = {
        name: value
        for name, value in chunks[0].fields.items()
        if value != chunks[0].text and name not in ("id", "doc_id") and all(c.fields.get(name) == value for c in chunks)
    }
    return Document(doc_id, f"\n{SEPARATOR}\n".join(texts), metadata=shared)


class Store:
    """A document's chunks are placed in it only when a miss needs them."""

    def __init__(self, chunks: Sequence[GivenHit], reader: ResultReader, *, is_corpus: bool) -> None:
        self._reader, self.is_corpus = reader, is_corpus
        self._chunks = [reader.completed(chunk) for chunk in chunks]
        self._seen: dict[str, set[object]] = defaultdict(set)  # The values of the hits' fields.
        self.passages_of = lru_cache(_KEPT_DOCUMENTS)(self._passages_of)

    @cached_property
    def _named(self) -> dict[str | None, list[GivenHit]]:
        """By their documents. Under None are those that only their text can trace."""
        chunks = defaultdict[str | None, list[GivenHit]](list)
        for chunk in self._chunks:
            for doc_id in self._reader.documents_of(chunk) if self._reader.is_named(chunk) else [None]:
                chunks[doc_id].append(chunk)
        return chunks

    @cached_property
    def _unnamed(self) -> Fingerprints:
        return Fingerprints([chunk.text for chunk in self._named[None]])

    def _chunks_of(self, doc_id: str) -> list[GivenHit]:
        unnamed, view = self._named[None], self._reader.view
        document = view.document(doc_id) if view and unnamed else None
        likely = (unnamed[place] for place in self._unnamed.parts_of(document.text)) if document else ()
        return [*self._named[doc_id], *(chunk for chunk in likely if doc_id in self._reader.documents_of(chunk))]

    def _passages_of(self, doc_id: str) -> Sequence[Passage]:
        return list(dict.fromkeys(self._reader.passage(chunk, doc_id) for chunk in self._chunks_of(doc_id)))

    def warnings(self) -> list[str]:
        sample = self._chunks[:: 1 + len(self._chunks) // _SAMPLED_CHUNKS]
        if 2 * sum(not self._reader.documents_of(chunk) for chunk in sample) <= len(sample):
            return []
        return ["Most stored chunks are from no document of the source. Give the folder that was ingested."]

    def note(self, hits: Iterable[GivenHit]) -> None:
        for name, value in (pair for hit in hits for pair in self._reader.completed(hit).fields.items()):
            if isinstance(value, str | int) and len(self._seen[name]) <= _FEW_VALUES:
                self._seen[name].add(value)

    def oddity(self, doc_id: str) -> tuple[str, object] | None:
        chunks = self._chunks_of(doc_id)
        for name, value in chunks[0].fields.items() if chunks else ():
            seen = self._seen.get(name, ())
            shared = name not in (*NAME_FIELDS, *TEXT_FIELDS) and all(each.fields.get(name) == value for each in chunks)
            if shared and 0 < len(seen) <= _FEW_VALUES and value not in seen:
                return name, value
        return None

    @cached_property
    def _keywords(self) -> tuple[Index, list[int]]:
        """An index of each distinct text, and the place of the first chunk that has it."""
        firsts: dict[str, int] = {}
        for place, chunk in enumerate(self._chunks):
            firsts.setdefault(chunk.text or self._reader.read([chunk], quiet=True).text(0), place)
        documents = (Document(f"{number:09}", text) for number, text in enumerate(firsts))
        return Index.build(documents, chunk="document"), list(firsts.values())

    def keyword_hits(self, query: str, k: int, labelled: Collection[str]) -> Retrieved:
        index, places = self._keywords
        method = bind(index, "bm25")
        found = method.view.doc_ids(method.rank([query], k)[0].numbers)
        return self._reader.read([self._chunks[places[int(number)]] for number in found], labelled, quiet=True)
