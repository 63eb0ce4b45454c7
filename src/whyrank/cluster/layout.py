"""The published format, which the writer and the reader share. docs/cluster.md describes it.

Chunks are numbered in order of document id and start, so that a chunk's number also breaks its ties. From format 2
on, numbers are left free between documents, and a record holds nothing that changes when another document does.
"""

import re
from binascii import a2b_base64
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import msgspec
import zstandard
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from whyrank.cluster.client import ClusterError
from whyrank.index.format import document_blocks
from whyrank.index.format.postings import term_hash
from whyrank.index.settings import Settings
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.scoring.weightings import Bm25, TfIdf, Weighting

FORMAT = 2
# Each field holds the chunks' weights under one weighting, less the idf. They only find candidates.
WEIGHTED: dict[str, Weighting] = {"bm25": Bm25(k1=1.2, b=0.75), "tfidf": TfIdf()}
FEATURE_BITS = 9  # The significant bits that Lucene keeps of a feature.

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


class Row(Struct, frozen=True, array_like=True, gc=False):
    """All that scoring needs of a chunk."""

    doc_id: str
    position: int  # Among its document's chunks.
    length: int
    norm: float
    tfs: dict[str, int]  # In the order of `term_hash`.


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
    return document_blocks.decompress(memoryview(a2b_base64(text + "==")))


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


def feature(term: str) -> str:
    """A feature with a dot in its name never matches.

    >>> feature("3.11")
    '3%2E11'
    """
    return term.replace("%", "%25").replace(".", "%2E")


def document_key(doc_id: str) -> int:
    """An id may be longer than OpenSearch allows. Keys can collide, so a reader compares the ids."""
    return xxh3_64_intdigest(doc_id.encode(errors="surrogatepass")) >> 1


def owner(doc_id: str) -> str:
    """Policies go by this hash of an id, for which nobody can make a collision."""
    return blake2b(doc_id.encode(errors="surrogatepass"), digest_size=12).hexdigest()


def spaced(words: Sequence[str]) -> str:
    """Words as the server must get them, to cut them apart at the spaces alone.

    >>> spaced(["to", "be"]), len(spaced(["not", "to be"]).split())
    ('to be', 2)
    """
    text = " ".join(words)
    if text.isprintable() and text.count(" ") == len(words) - 1 and max(map(len, words)) <= _LONGEST_WORD:
        return text
    plain = (word.isprintable() and " " not in word and len(word) <= _LONGEST_WORD for word in words)
    return " ".join(word if kept else "\x01" + owner(word) for word, kept in zip(words, plain, strict=True))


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


FILES_ID = "files"


def meta(name: str, manifest: Manifest) -> dict[str, Any]:
    return {"_meta": {"whyrank": {"format": FORMAT, "name": name, "manifest": msgspec.json.encode(manifest).decode()}}}


def mappings(name: str, manifest: Manifest) -> dict[str, Any]:
    graph = {}
    if manifest.vectors and manifest.vectors.graph:
        method = {"name": "hnsw", "engine": "lucene", "space_type": "innerproduct"}
        graph["graph"] = {"type": "knn_vector", "dimension": manifest.vectors.width, "method": method}
    return {
        **meta(name, manifest),
        # Replicas copy a finished index's files and replay nothing. A source kept for replay would treble the size.
        "_source": {"enabled": False, "recovery_source_enabled": False},
        "dynamic": "strict",
        "properties": {
            **{field: {"type": "rank_features"} for field in WEIGHTED},
            "number": {"type": "long"},
            "digest": {"type": "long", "index": False},
            "norm": {"type": "double", "index": False},
            "terms": {"type": "keyword", "doc_values": False},
            "words": {"type": "text", "analyzer": "whitespace", "norms": False},
            "fields": {"type": "binary", "doc_values": True},
            "field_terms": {"type": "keyword", "doc_values": False},
            "field_lengths": {"type": "long", "index": False},
            "owner": {"type": "keyword", "doc_values": False},
            "vector": {"type": "binary", "doc_values": True},
            "cut": {"type": "boolean"},
            **graph,
            "length": {"type": "long", "index": False},
            "codes": {"type": "long"},
            "key": {"type": "long", "doc_values": False},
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
