"""The published format, which the writer and the reader share. docs/cluster.md describes it.

Chunks are numbered in order of document id and start, so that a chunk's number also breaks its ties.
"""

import re
from binascii import a2b_base64
from typing import Any

import msgspec
import zstandard
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from whyrank.cluster.client import ClusterError
from whyrank.index import stored
from whyrank.index.postings import term_hash
from whyrank.index.settings import Settings
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.scoring.weightings import Bm25, TfIdf, Weighting

FORMAT = 1
# Each field holds the chunks' weights under one weighting, less the idf. They only find candidates.
WEIGHTED: dict[str, Weighting] = {"bm25": Bm25(k1=1.2, b=0.75), "tfidf": TfIdf()}
FEATURE_BITS = 9  # The significant bits that Lucene keeps of a feature.

_DIGITS = re.compile(rb"\d+")


class FieldEntry(Struct, frozen=True):
    """Metadata fields whose names differ only in case. Their distinct values have consecutive codes."""

    names: tuple[str, ...]
    first_code: int | None  # None where there are too many values to list.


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


class Row(Struct, frozen=True, array_like=True, gc=False):
    """All that scoring needs of a chunk."""

    doc_id: str
    position: int  # Among its document's chunks.
    length: int
    norm: float
    tfs: dict[str, int]


class Source(Struct, frozen=True, array_like=True):
    """A document, stored once: with its first chunk, or alone if it has none."""

    document: Document
    spans: tuple[Span, ...]
    first: int


encode_row = msgspec.msgpack.Encoder().encode
_decode_row = msgspec.msgpack.Decoder(Row).decode


def decode_row(text: str) -> Row:
    return _decode_row(a2b_base64(text + "=="))  # Doc values come without padding.


def pack(value: Any) -> bytes:
    return zstandard.compress(msgspec.json.encode(value))


def unpack(text: str) -> bytes:
    """The JSON that was packed."""
    return stored.decompress(memoryview(a2b_base64(text + "==")))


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


def bucket_of(term: str, buckets: int) -> int:
    return term_hash(term) % buckets


def terms_id(bucket: int) -> str:
    return f"terms-{bucket}"


def values_id(place: int) -> str:
    return f"values-{place}"


def mappings(name: str, manifest: Manifest) -> dict[str, Any]:
    return {
        "_meta": {"whyrank": {"format": FORMAT, "name": name, "manifest": msgspec.json.encode(manifest).decode()}},
        # Replicas copy a finished index's files and replay nothing. A source kept for replay would treble the size.
        "_source": {"enabled": False, "recovery_source_enabled": False},
        "dynamic": "strict",
        "properties": {
            **{field: {"type": "rank_features"} for field in WEIGHTED},
            "number": {"type": "long", "index": False},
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
