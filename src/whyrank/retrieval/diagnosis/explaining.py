"""`explain`: a passage's score written out, its way through the stages, and the cause if it was not returned."""

from typing import Any

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.view import View
from whyrank.model import Explanation
from whyrank.retrieval.diagnosis.attempts import attempts
from whyrank.retrieval.diagnosis.causes import diagnose
from whyrank.retrieval.diagnosis.gaps import gap_between
from whyrank.retrieval.diagnosis.inquiry import Inquiry, Outcome, Wanted
from whyrank.retrieval.method import REASONS, Method
from whyrank.retrieval.pipeline.pipeline import joined
from whyrank.retrieval.pipeline.query import Query
from whyrank.retrieval.selection import Selection, retrieved
from whyrank.text.citation import cite, is_named


def explain(method: Method, query: str, wanted: str | None, k: int, against: str | None = None) -> Explanation:
    """`wanted` and `against` are ids of documents or chunks. With no `wanted`, the best hit is explained."""
    view, (scored,) = method.view, method.rank([query], k)
    hits = retrieved(method, query, Selection(scored))
    outcome = Outcome(query, method.spec, hits, k, len(hits.doc_ids), view=view, method=method)
    blank = Explanation(
        query=query,
        method=method.spec,
        index_version=view.version,
        unknown_terms=tuple(method.unknown_terms(query)),
        why=REASONS.get(method.reason(query, scored) or "", ""),
    )
    if wanted is None and not hits.doc_ids:
        return blank
    first = Wanted(hits.doc_ids[0], numbers=scored.numbers[:1].tolist()) if wanted is None else _wanted(view, wanted)
    inquiry = Inquiry(outcome, first)
    explanation = _explained(blank, inquiry, method)
    if against is None:
        return (
            replace(explanation, remedies=attempts(inquiry, method))
            if explanation.cause and inquiry.numbers
            else explanation
        )
    other = _explained(blank, Inquiry(outcome, _wanted(view, against)), method)
    if other.id is None:
        raise InputError(f"There is no passage to compare with: {other.why or f'{against} has no text.'}")
    return replace(explanation, against=other, gap=gap_between(explanation, other) if explanation.id else None)


def _wanted(view: View, written: str) -> Wanted:
    if view.document(written) is None:
        doc_id = written.rpartition("#")[0]
        if numbers := [number for number in view.chunks_of(doc_id) if is_named(view.chunk(number), written)]:
            return Wanted(doc_id, numbers=numbers)
    return Wanted(written)


def _explained(blank: Explanation, inquiry: Inquiry, method: Method) -> Explanation:
    final = inquiry.placings[-1]
    fields: dict[str, Any] = {"doc_id": inquiry.wanted.doc_id, "rank": final and final.rank, "stages": inquiry.stages}
    if not final or final.rank > inquiry.outcome.k:
        cause = diagnose(inquiry)
        fields |= {"cause": cause.name, "why": cause.evidence, "facts": cause.facts}
    if not inquiry.numbers:
        return replace(blank, **fields)
    number = next((placed.number for placed in reversed(inquiry.placings) if placed), inquiry.numbers[0])
    chunk, arithmetic = method.view.chunk(number), method.arithmetic(blank.query, number)
    written = joined([arithmetic, method.pipeline.details(Query(blank.query, blank.query), number)])
    fields |= {
        "score": arithmetic.score,
        "terms": arithmetic.terms,
        "steps": written.steps,
        "statistics": written.statistics,
    }
    return replace(blank, **fields, id=chunk.id, citation=cite(chunk.document, chunk.start, chunk.end), text=chunk.text)
