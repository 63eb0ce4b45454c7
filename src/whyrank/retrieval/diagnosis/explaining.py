"""Why a document has its score, and why it was not returned."""

from collections.abc import Collection
from typing import Any, NamedTuple

from whyrank.index.view import View
from whyrank.model import SUCCESSOR, Explanation
from whyrank.retrieval.method import REASONS, Method
from whyrank.retrieval.selection import deeper
from whyrank.text.citation import cite


class Cause(NamedTuple):
    name: str
    evidence: str


class Placing(NamedTuple):
    rank: int
    number: int
    score: float


_DEEPEST_PATH = 16


def meant_id(view: View, written: str) -> str | None:
    """The eligible document's id within a longer path, or within a citation that was pasted."""
    for path in dict.fromkeys([written, written.partition(", ")[0], written.partition("#")[0]]):
        parts = path.strip().replace("\\", "/").split("/")[-_DEEPEST_PATH:]
        for doc_id in ("/".join(parts[first:]) for first in range(len(parts))):
            if (document := view.document(doc_id)) and not view.policy.objection(document.metadata):
                return doc_id
    return None


def source_fault(view: View, doc_id: str) -> Cause | None:
    """What keeps a document from being a right hit, whatever the query."""
    document = view.document(doc_id)
    if document is None:
        return Cause("missing_source", f'No document has the id "{doc_id}".')
    objection = view.policy.objection(document.metadata)
    if successor := document.metadata.get(SUCCESSOR):
        return Cause("stale_source", f"It is superseded by {successor}. {objection or ''}".strip())
    return Cause("ineligible", objection) if objection else None


def _placing(method: Method, query: str, numbers: Collection[int], depth: int = 100) -> Placing | None:
    """The best placed of these chunks, however far down; None if none is a hit."""
    view = method.view
    if method.lexical and len(numbers) <= 200:  # Spares a search of the whole index for a chunk that is not in it.
        terms = list(method.query_terms(query))
        if not any(any(view.tfs(number, terms)) for number in numbers):
            return None
    for scored in deeper(method, query, depth):
        for place, number in enumerate(scored.numbers.tolist()):
            if number in numbers:
                return Placing(place + 1, number, float(scored.scores[place]))
    return None


def mismatch(method: Method, query: str, what: str = "It") -> Cause:
    terms = ", ".join(sorted(method.query_terms(query)))
    evidence = f"{what} holds none of the query's terms: {terms}." if terms else REASONS["empty_query"]
    return Cause("lexical_mismatch", evidence)


def outranked(placed: Placing, rank: int, rival: str, score: float | None) -> Cause:
    """`rival` is the id of the last chunk that was returned."""
    tie = " Ties go to the lower id." if score == placed.score else ""
    own = f"It scored {placed.score:.6f} and came at rank {placed.rank}"
    return Cause("outranked", f"{own}; rank {rank} went to {rival} with {score:.6f}.{tie}")


def _last_returned(method: Method, query: str, k: int) -> tuple[str, float]:
    scored = method.rank([query], k)[0]
    return method.view.chunk(int(scored.numbers[-1])).id, float(scored.scores[-1])


def explain(method: Method, query: str, wanted: str | None, k: int) -> Explanation:
    """`wanted` is a document's id, or a chunk's; None stands for the best hit."""
    view = method.view
    fields: dict[str, Any] = {"query": query, "method": method.spec, "index_version": view.version}
    fields["unknown_terms"] = tuple(method.unknown_terms(query))
    best = method.rank([query], 1)[0]
    reason = REASONS.get(method.reason(query, best) or "", "")
    if wanted is None:
        if not len(best.numbers):
            return Explanation(**fields, why=reason)
        return _of_chunk(method, query, int(best.numbers[0]), fields | {"rank": 1, "why": reason})
    doc_id, numbers = _chunks(view, wanted)
    fault, document = source_fault(view, doc_id), view.document(doc_id)
    if fault and document is None:
        meant = meant_id(view, doc_id)
        hint = f'Did you mean "{meant}"?' if meant else "A file's id is its whole path below the source folder."
        return Explanation(**fields, doc_id=doc_id, cause=fault.name, why=f"{fault.evidence} {hint}")
    if fault and document and view.policy.objection(document.metadata):
        return Explanation(**fields, doc_id=doc_id, cause=fault.name, why=fault.evidence)
    placed = _placing(method, query, numbers)
    if placed and placed.rank <= k:
        return _of_chunk(method, query, placed.number, fields | {"rank": placed.rank, "why": reason})
    cause = fault or (outranked(placed, k, *_last_returned(method, query, k)) if placed else mismatch(method, query))
    fields |= {"cause": cause.name, "why": cause.evidence, "rank": placed.rank if placed else None}
    if not numbers:
        return Explanation(**fields, doc_id=doc_id)
    return _of_chunk(method, query, placed.number if placed else numbers[0], fields)


def _chunks(view: View, wanted: str) -> tuple[str, range]:
    if view.document(wanted) is None:
        doc_id = wanted.rpartition("#")[0]
        for number in view.chunks_of(doc_id):
            if view.chunk(number).id == wanted:
                return doc_id, range(number, number + 1)
    return wanted, view.chunks_of(wanted)


def _of_chunk(method: Method, query: str, number: int, fields: dict[str, Any]) -> Explanation:
    chunk, arithmetic = method.view.chunk(number), method.arithmetic(query, number)
    return Explanation(
        **fields,
        id=chunk.id,
        doc_id=chunk.document.id,
        score=arithmetic.score,
        terms=arithmetic.terms,
        steps=arithmetic.steps,
        statistics=arithmetic.statistics,
        citation=cite(chunk.document, chunk.start, chunk.end),
        text=chunk.text,
    )
