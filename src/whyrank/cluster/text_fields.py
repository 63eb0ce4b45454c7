"""What a chunk's record holds of its text fields, so that BM25F can weight them at query time.

The field `text` is left out where it is the whole chunk, since the row's counts less the title's give it.
"""

from binascii import a2b_base64
from collections import Counter
from functools import lru_cache
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from whyrank.cluster import layout
from whyrank.index.settings import Settings
from whyrank.index.views.fields import BUILT_IN, field_name, field_names, field_text
from whyrank.model import Document

Counts = dict[str, tuple[int, dict[str, int]]]  # For each field, how often the index counts it, and its tfs.

# One number holds a field's code, how often the index counts it, and its length.
INDEXED_SHIFT, CODE_SHIFT = 25, 32

_decode = msgspec.msgpack.Decoder(Counts).decode


def decode_counts(text: str) -> Counts:
    return _decode(a2b_base64(text + "=="))


@lru_cache(maxsize=1024)
def field_code(name: str) -> int:
    return xxh3_64_intdigest(name.encode()) >> (CODE_SHIFT + 1)


def field_term(name: str, term: str) -> str:
    return f"{field_code(name):x} {term}"


def _parts(document: Document) -> set[str]:
    return {field_name(name) for name, _, _ in document.origin.fields} if document.origin else set()


def indexed_fields(document: Document) -> dict[str, int]:
    """The document's own text fields, each with 1 if it is part of the indexed text."""
    parts = _parts(document)
    return {name: int(name in parts) for name in field_names(document)}


class TextFields:
    """Of one document."""

    def __init__(self, document: Document, settings: Settings) -> None:
        self._document, self._settings, parts = document, settings, _parts(document)
        self._own = field_names(document)
        self._varying = sorted({"headings", *parts, *(["text"] if parts else [])})
        self._fixed = self._counts(sorted({*BUILT_IN, *self._own} - {"text", *self._varying}), 0, 0)

    def _counts(self, names: list[str], start: int, end: int) -> Counts:
        counts = {}
        for name in names:
            text, indexed = field_text(self._document, start, end, name, self._settings)
            if text or name in self._own or name == "text":
                counts[name] = indexed, dict(Counter(self._settings.analyzer.terms(text)))
        return counts

    def of_chunk(self, start: int, end: int) -> dict[str, Any]:
        counts = self._fixed | self._counts(self._varying, start, end)
        lengths = [
            field_code(name) << CODE_SHIFT | indexed << INDEXED_SHIFT | sum(tfs.values())
            for name, (indexed, tfs) in counts.items()
        ]
        terms = [field_term(name, term) for name, (_, tfs) in counts.items() for term in tfs]
        return {"fields": layout.encode_row(counts), "field_lengths": lengths, "field_terms": terms} if counts else {}
