"""Chunk ids, made from a chunk's text so that they survive edits elsewhere in the document."""

from collections.abc import Sequence
from functools import lru_cache

from xxhash import xxh32_hexdigest

from whyrank.model import Document, Span


def chunk_id(document: Document, spans: Sequence[Span], position: int) -> str:
    """`DOCID#` and a hash of the chunk's words, then `-2`, `-3` for later chunks with the same hash.

    >>> first, second = (chunk_id(Document("a", "Fire it. Fire it."), [(0, 8), (9, 17)], n) for n in (0, 1))
    >>> second == first + "-2"
    True
    """
    return f"{document.id}#{_suffixes(document.text, tuple(spans))[position]}"


@lru_cache(maxsize=16)
def _suffixes(text: str, spans: tuple[Span, ...]) -> list[str]:
    """Hashes are counted, not texts: of 50,000 different sentences, two share 32 bits one time in four."""
    seen: dict[str, int] = {}
    suffixes = []
    for start, end in spans:
        digest = xxh32_hexdigest(" ".join(text[start:end].split()).encode(errors="surrogatepass"))
        count = seen[digest] = seen.get(digest, 0) + 1
        suffixes.append(digest if count == 1 else f"{digest}-{count}")
    return suffixes
