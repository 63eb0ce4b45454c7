"""The published format, which the writer and the reader share. docs/cluster.md describes it.

Chunks are numbered in order of document id and start, so that a chunk's number also breaks its ties. From format 2
on, numbers are left free between documents, and a record holds nothing that changes when another document does.
"""

import re
from binascii import a2b_base64
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import msgspec
import zstandard
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from whyrank import limits
from whyrank.cluster.client import ClusterError
from whyrank.index.format.container import decompress
from whyrank.index.format.postings import term_hash
from whyrank.index.settings import Settings
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.scoring.weightings import Bm25

FORMAT = 3
STORED = Bm25(k1=1.2, b=0.75)  # The chunks' weights under this, less the idf, find the candidates.
STEPS = 512  # A weight is stored as a term frequency: so many steps to 1, rounded up.
STRIDE = 1 << 20  # Codes set aside for each metadata field. The files have the first ones.
REPEATED = 9  # Beside the marks of a lead, the one of a term that a chunk holds more than once.
SETUP_ID, FILES_ID = "setup", "files"
GAP_WORD = "\x01"  # Stands between the lines of a lead and the text, so that no phrase runs across.

Query = dict[str, Any]

_LONGEST_WORD = 100  # Lucene would cut a much longer one in two.
_DIGITS = re.compile(rb"\d+")


class FieldEntry(Struct, frozen=True):
    """Metadata fields whose names differ only in case. Their distinct values have consecutive codes."""

    names: tuple[str, ...]
    first_code: int | None  # None where there are too many values to list.


class VectorsEntry(Struct, frozen=True):
    encoder: str  # Its name, for messages.
    identity: str | None  # A hash that a reader's encoder must share. None if whyrank cannot tell encoders apart.
    width: int
    graph: bool = False  # Whether the k-NN plugin has indexed them.


class Manifest(Struct, frozen=True):
    settings: Settings
    version: str
    documents: int
    chunks: int
    terms: int
    total_length: int
    longest: int  # Of the chunks, in terms.
    buckets: int  # The records over which the vocabulary is spread.
    fields: tuple[FieldEntry, ...]
    format: int = 1
    files: FieldEntry | None = None  # The documents' files, listed as a field's values are.
    places: int = 0  # The records over which the documents' lines, rows and times are spread.
    stored_average: float | None = None  # The average length that the `bm25` weights were computed with.
    norm_excess: float | None = None  # Where stored norms are out of date: the most by which one is too large.
    vectors: VectorsEntry | None = None
    text_fields: dict[str, tuple[int, int]] = {}  # The least and the most times that the index counts each.
    applied: tuple[str, ...] = ()  # The rules that every published document passes, since no other was sent.
    marks: tuple[int, ...] = ()  # Those that a term in a lead can have here.


class Row(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """All that scoring needs of a chunk."""

    doc_id: str
    position: int  # Among its document's chunks.
    length: int
    norm: float
    tfs: dict[str, int]  # In the order of `term_hash`.
    marks: dict[str, int] = {}  # Of the terms that stand in the lead.


class Source(Struct, frozen=True, array_like=True):
    """A document, stored once: with its first chunk, or alone if it has none."""

    document: Document
    spans: tuple[Span, ...]
    first: int


class File(Struct, frozen=True):
    name: str
    copy: int  # Tells apart files of one name and different times.
    modified: int


encode_row = msgspec.msgpack.Encoder().encode
_decode_row = msgspec.msgpack.Decoder(Row).decode


def decode_row(text: str) -> Row:
    return _decode_row(a2b_base64(text + "=="))  # Doc values come without padding.


def pack(value: Any) -> bytes:
    return compress(msgspec.json.encode(value))


def compress(json: bytes) -> bytes:
    return zstandard.compress(json)


def unpack(text: str) -> bytes:
    """The JSON that was packed."""
    return decompress(memoryview(a2b_base64(text + "==")))


def df_in(bucket: bytes, term: str) -> int:
    """Read from a bucket's JSON as it is: decoding a bucket costs as much as a query, and ten times the memory.

    Only a whole term can match, since a quotation mark within one is escaped, and none starts with a colon.

    >>> [df_in(b'{"kiln":12,"ash":3}', term) for term in ("kiln", "ash", "sh")]
    [12, 3, 0]
    """
    key = msgspec.json.encode(term) + b":"
    start = 1 if bucket.startswith(key, 1) else bucket.find(b"," + key) + 1
    digits = _DIGITS.match(bucket, start + len(key)) if start else None
    return int(digits[0]) if digits else 0


def repeats_key(term: str) -> str:
    """Under this, a term's bucket counts the chunks that hold it more than once."""
    return GAP_WORD + term


def document_key(doc_id: str) -> int:
    """An id may be longer than OpenSearch allows. Keys can collide, so a reader compares the ids."""
    return xxh3_64_intdigest(doc_id.encode(errors="surrogatepass")) >> 1


def owner(doc_id: str) -> str:
    """Policies go by this hash of an id, for which nobody can make a collision."""
    return blake2b(doc_id.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def token(word: str) -> str:
    """A word as the server must get it, to cut a text apart at the spaces alone."""
    return word if word.isprintable() and " " not in word and len(word) <= _LONGEST_WORD else GAP_WORD + owner(word)


def term_token(term: str) -> str:
    """A bar would start its weight.

    >>> term_token("3.11"), "|" in term_token("a|b")
    ('3.11', False)
    """
    return GAP_WORD + owner(term) if "|" in term else token(term)


@lru_cache(maxsize=1024)
def field_code(name: str) -> int:
    return xxh3_64_intdigest(name.encode()) >> 33


class Clauses:
    """How the terms of a published version are asked for."""

    def weighted(self, term: str, boost: float = 1.0) -> Query:
        """The chunks that hold a term, each scored by its stored weight times the boost."""
        return {"term": {"bm25": {"value": term_token(term), "boost": boost / STEPS}}}

    def counted(self, term: str, boost: float) -> list[Query]:
        """Together, they score a chunk by the term's tf times the boost."""
        once = {"constant_score": {"filter": self.weighted(term), "boost": boost}}
        return [once, self.marked(term, REPEATED, boost)]

    def normed(self, query: Query) -> Query:
        """Divides the scores that `counted` gives by the chunks' TF-IDF norms."""
        return {"function_score": {"query": query, "field_value_factor": {"field": "norm", "modifier": "reciprocal"}}}

    def heads(self, doc_ids: Sequence[str]) -> Query:
        """The records that hold these documents."""
        return {"bool": {"filter": [{"terms": {"owner": list(map(owner, doc_ids))}}, {"term": {"head": True}}]}}

    def any_of(self, terms: Sequence[str]) -> Query:
        return {"terms": {"bm25": list(map(term_token, terms))}}

    def marked(self, term: str, mark: int, boost: float = 1.0) -> Query:
        """Scored by the boost, and for `REPEATED` by that times the tf less one."""
        return {"term": {"marks": {"value": f"{mark}{term_token(term)}", "boost": boost}}}

    def field_term(self, name: str, term: str) -> str:
        return f"{field_code(name):x}:{term_token(term)}"

    def in_fields(self, names: Sequence[str], term: str) -> Query:
        return {"terms": {"field_terms": [self.field_term(name, term) for name in names]}}


class EarlierClauses(Clauses):
    """Formats 1 and 2 stored weights as rank features, which take several times as long to load."""

    def weighted(self, term: str, boost: float = 1.0, field: str = "bm25") -> Query:
        feature = term.replace("%", "%25").replace(".", "%2E")
        return {"rank_feature": {"field": f"{field}.{feature}", "linear": {}, "boost": boost}}

    def counted(self, term: str, boost: float) -> list[Query]:
        return [self.weighted(term, boost, "tfidf")]

    def normed(self, query: Query) -> Query:
        return query

    def heads(self, doc_ids: Sequence[str]) -> Query:
        return {"terms": {"key": list(map(document_key, doc_ids))}}

    def any_of(self, terms: Sequence[str]) -> Query:
        return {"terms": {"terms": terms}}

    def field_term(self, name: str, term: str) -> str:
        return f"{field_code(name):x} {term}"


def bucket_of(term: str, buckets: int) -> int:
    return term_hash(term) % buckets


def terms_id(bucket: int) -> str:
    return f"terms-{bucket}"


def words_id(bucket: int) -> str:
    return f"words-{bucket}"


def places_id(bucket: int) -> str:
    return f"places-{bucket}"


def values_id(place: int) -> str:
    return f"values-{place}"


def too_varied(field: str) -> str:
    return (
        f'The field "{field}" has over {limits.CLUSTER_FIELD_VALUES:,} distinct values, or over '
        f"{limits.CLUSTER_FIELD_BYTES // limits.MEGABYTE} MB of them, so a cluster cannot serve a policy on it. "
        "Use a coarser field, such as a day for a time, or a local index."
    )


def meta(name: str, manifest: Manifest) -> dict[str, Any]:
    return {"_meta": {"whyrank": {"format": FORMAT, "name": name, "manifest": msgspec.json.encode(manifest).decode()}}}


# The score of a term is its frequency, which is where its weight was put, times the boost.
ANALYSIS = {
    "similarity": {"stored": {"type": "scripted", "script": {"source": "return query.boost * doc.freq;"}}},
    "analysis": {"analyzer": {"weights": {"tokenizer": "whitespace", "filter": ["delimited_term_freq"]}}},
}


def mappings(name: str, manifest: Manifest) -> dict[str, Any]:
    graph, text = {}, {"type": "text", "analyzer": "whitespace", "norms": False}
    weights = text | {"analyzer": "weights", "index_options": "freqs", "similarity": "stored"}
    if manifest.vectors and manifest.vectors.graph:
        method = {"name": "hnsw", "engine": "lucene", "space_type": "innerproduct"}
        graph["graph"] = {"type": "knn_vector", "dimension": manifest.vectors.width, "method": method}
    return {
        **meta(name, manifest),
        # Replicas copy a finished index's files and replay nothing. A source kept for replay would treble the size.
        "_source": {"enabled": False, "recovery_source_enabled": False},
        "dynamic": "strict",
        "properties": {
            "bm25": weights,
            "number": {"type": "long"},
            "digest": {"type": "long", "index": False},
            "norm": {"type": "double", "index": False},
            "marks": weights,
            "words": text,
            "fields": {"type": "binary", "doc_values": True},
            "field_terms": text | {"index_options": "docs"},
            "field_lengths": {"type": "long", "index": False},
            "owner": {"type": "keyword", "doc_values": False},
            "vector": {"type": "binary", "doc_values": True},
            "cut": {"type": "boolean"},
            **graph,
            "length": {"type": "long", "index": False},
            "codes": {"type": "long"},
            "head": {"type": "boolean", "doc_values": False},
            "row": {"type": "binary", "doc_values": True},
            "packed": {"type": "binary", "store": True},
        },
    }


def mark_of(index: dict[str, Any]) -> dict[str, Any]:
    """What whyrank wrote into an index's mappings; empty for an index that it did not make."""
    mark = index.get("mappings", {}).get("_meta", {}).get("whyrank")
    return mark if isinstance(mark, dict) and isinstance(mark.get("format"), int) else {}


def refuse_newer(mark: dict[str, Any], where: object) -> None:
    if mark["format"] > FORMAT:
        raise ClusterError(
            f"{where} has published format {mark['format']}, which is newer than format {FORMAT} "
            "that this whyrank reads. Upgrade whyrank, or publish under another name."
        )


def manifest_of(mark: dict[str, Any], where: object) -> Manifest:
    refuse_newer(mark, where)
    try:
        return msgspec.json.decode(str(mark.get("manifest")), type=Manifest)
    except msgspec.MsgspecError as error:
        raise ClusterError(f"{where} is damaged: {error}. Publish it again.") from error
