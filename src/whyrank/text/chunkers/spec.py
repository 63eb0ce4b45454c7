"""Chunkers by their specs, such as `auto:200`, and their chunks. What cuts is imported when it is first needed."""

import importlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xxhash import xxh32_hexdigest

from whyrank.errors import InputError
from whyrank.layout import PAGE_CHARACTERS, Span
from whyrank.model import Chunk, Document
from whyrank.text.leads import is_record, lead_of

PASSAGE_WORDS = 100  # The highest mean span recall in `benchmarks.chunking`; from 75 to 200 it is nearly flat.


@dataclass(frozen=True)
class _Kind:
    function: str  # In this package: `(document, chunker) -> list[Span]`.
    size: int | None = 0  # The default size; None if one must be given, 0 if none is taken.
    overlaps: bool = False


_KINDS = {
    "auto": _Kind("auto.by_structure", size=PASSAGE_WORDS),
    "classic": _Kind("passage.by_passage", size=PASSAGE_WORDS),  # What `auto` was in releases without leads.
    "document": _Kind("fixed.whole"),
    "passage": _Kind("passage.by_passage", size=PASSAGE_WORDS),
    "sentence": _Kind("passage.by_sentence"),
    "separated": _Kind("fixed.by_separator"),  # For text that came in chunks already.
    "words": _Kind("fixed.by_words", size=None, overlaps=True),
    "chars": _Kind("fixed.by_characters", size=None),
}
# By any of these in its metadata, a record says that it is a chunk already.
_CHUNK_FIELDS = frozenset(("chunk", "chunk_id", "chunk_index", "chunk_number", "start_index", "start_char_idx"))
# A record that is named as a file is no chunk, so it is cut from a lesser length.
_PAGE_SUFFIXES, SHORT_PAGE_CHARACTERS = (".md", ".mdx", ".markdown", ".rst", ".txt", ".html", ".htm", ".pdf"), 1000
_USAGE = "Use auto[:N], classic[:N], document, passage[:N], sentence, words:N[+OVERLAP] or chars:N."


@dataclass(frozen=True)
class Chunker:
    """One way to cut documents. `size` is in words, for `chars` in characters, and 0 where there is none."""

    spec: str
    name: str
    size: int = 0
    overlap: int = 0

    @property
    def leads(self) -> bool:
        """Whether its chunks have leads."""
        return self.name == "auto"

    def keeps_whole(self, document: Document) -> bool:
        if self.name != "auto":
            return self.name == "document" or (self.name == "classic" and is_record(document))
        if document.origin and document.origin.whole:
            return True
        if document.layout:  # A file, or a record that was found to be a page.
            return False
        longest = SHORT_PAGE_CHARACTERS if document.id.endswith(_PAGE_SUFFIXES) else PAGE_CHARACTERS
        return len(document.text) <= longest or not _CHUNK_FIELDS.isdisjoint(document.metadata)

    def cuts_records(self, documents: list[Document]) -> bool:
        """Whether it cuts any of these that has no layout. Quick for short records."""
        if not self.leads or max([len(document.text) for document in documents]) <= SHORT_PAGE_CHARACTERS:
            return False
        long = [document for document in documents if len(document.text) > SHORT_PAGE_CHARACTERS]
        return not all(document.layout or self.keeps_whole(document) for document in long)

    def spans(self, document: Document) -> list[Span]:
        """The document's chunks, in order of their distinct starts."""
        module, function = _KINDS["document" if self.keeps_whole(document) else self.name].function.split(".")
        spans: list[Span] = getattr(importlib.import_module(f"{__package__}.{module}"), function)(document, self)
        return spans


def parse_chunker(spec: str) -> Chunker:
    """Read a spec.

    >>> parse_chunker("Words:100+20")
    Chunker(spec='words:100+20', name='words', size=100, overlap=20)
    """
    parts = re.fullmatch(r"([a-z]+)(?: *: *([0-9]{1,9})(?: *\+ *([0-9]{1,9}))?)?", str(spec).strip().lower())
    if parts is None or parts[1] not in _KINDS:
        raise InputError(f'"{spec}" is not a chunker. {_USAGE}')
    name, kind = parts[1], _KINDS[parts[1]]
    if parts[2] is None:
        if kind.size is None:
            raise InputError(f'The chunker "{name}" needs a size, as in {name}:200.')
        return Chunker(name, name, kind.size)
    if kind.size == 0 or (parts[3] and not kind.overlaps):
        raise InputError(f'The chunker "{name}" takes no {"size" if kind.size == 0 else "overlap"}. {_USAGE}')
    size, overlap = int(parts[2]), int(parts[3] or 0)
    if size < 1:
        raise InputError(f'The size in "{spec}" must be 1 or more.')
    if overlap >= size:
        raise InputError(f'The overlap in "{spec}" must be less than the size, or the chunks would never advance.')
    return Chunker(f"{name}:{size}+{overlap}" if overlap else f"{name}:{size}", name, size, overlap)


# Chunk ids, made from a chunk's text so that they survive edits elsewhere in the document.


def chunk_ids(document: Document, spans: Sequence[Span]) -> list[str]:
    """`DOCID#` and a hash of the chunk's words, then `-2`, `-3` for later chunks with the same hash.

    Hashes are counted, not texts: of 50,000 different sentences, two share 32 bits one time in four.

    >>> first, second = chunk_ids(Document("a", "Fire it. Fire it."), [(0, 8), (9, 17)])
    >>> second == first + "-2"
    True
    """
    seen: dict[str, int] = {}
    ids = []
    for start, end in spans:
        digest = xxh32_hexdigest(" ".join(document.text[start:end].split()).encode(errors="surrogatepass"))
        count = seen[digest] = seen.get(digest, 0) + 1
        ids.append(f"{document.id}#{digest}" if count == 1 else f"{document.id}#{digest}-{count}")
    return ids


@dataclass(frozen=True, eq=False)
class CutDocument:
    """A document and its chunks' spans. One id depends on the others, so they are made together, once."""

    document: Document
    spans: Sequence[Span]

    @cached_property
    def _ids(self) -> list[str]:
        return chunk_ids(self.document, self.spans)

    def chunk(self, position: int, chunker: Chunker) -> Chunk:
        """A document that is kept whole lends its own id to its one chunk."""
        document, (start, end) = self.document, self.spans[position]
        chunk_id = document.id if chunker.keeps_whole(document) else self._ids[position]
        return Chunk(chunk_id, document, start, end, lead_of(document, start, end) if chunker.leads else "")
