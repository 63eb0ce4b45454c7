"""What an audit reports: a kind of fault, how often it occurs, some examples, and what mends it."""

from collections.abc import Sequence

from msgspec import Struct

from whyrank.model import Chunk
from whyrank.text.citation import cite

EXAMPLES = 10
_SHOWN_CHARACTERS = 300


class Example(Struct, frozen=True, kw_only=True):
    id: str | None = None  # Of a chunk.
    doc_id: str | None = None
    citation: str = ""
    text: str = ""
    note: str = ""


class Finding(Struct, frozen=True):
    finding: str
    count: int
    summary: str
    remedy: str
    examples: Sequence[Example]


def shortened(text: str, width: int) -> str:
    """On one line, and cut between words where there are any.

    >>> shortened("Fire  the\\nkiln slowly", 12)
    'Fire the …'
    """
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width else f"{line[:width].rsplit(' ', 1)[0]} …"


def example(chunk: Chunk, note: str = "", text: str | None = None) -> Example:
    shown = shortened(chunk.text if text is None else text, _SHOWN_CHARACTERS)
    citation = cite(chunk.document, chunk.start, chunk.end)
    return Example(id=chunk.id, doc_id=chunk.document.id, citation=citation, text=shown, note=note)
