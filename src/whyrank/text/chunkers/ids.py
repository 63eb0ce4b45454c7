"""Chunk ids, made from a chunk's text so that they survive edits elsewhere in the document."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from xxhash import xxh32_hexdigest

from whyrank.layout import Span
from whyrank.model import Chunk, Document
from whyrank.text.chunkers.spec import Chunker
from whyrank.text.leads import lead_of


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
