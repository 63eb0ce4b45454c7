"""What a run holds for one case, whatever made it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from whyrank.errors import InputError
from whyrank.evaluation.spans import Returned


class ReturnedChunk(Protocol):
    """A `Chunk` or a hit."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def text(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Ranking:
    """Parallel sequences, best hit first. A document stands once for each of its chunks that was returned.

    Measures follow this order and never read `scores`. Only SpanRecall and Words read `chunks`, as far as their cutoff.
    """

    doc_ids: Sequence[str] = ()
    scores: Sequence[float] = ()
    chunks: Sequence[ReturnedChunk] | None = None

    def top_chunks(self, k: int | None) -> list[ReturnedChunk]:
        if self.chunks is None and len(self.doc_ids):
            raise InputError("SpanRecall and Words need chunks, and this run names only documents. Evaluate an index.")
        return list(islice(self.chunks or (), k))

    def places(self, k: int | None) -> Returned:
        """The document id, start and end of the first k chunks."""
        pairs = zip(self.doc_ids, self.top_chunks(k), strict=False)
        return [(doc_id, chunk.start, chunk.end) for doc_id, chunk in pairs]


Run = Mapping[str, Ranking]  # By case id.
