"""Causes that lie in the stages of a method: which of them lost the passage."""

from typing import Any

from whyrank.model import Chunk, Document
from whyrank.search.diagnosis.inquiry import Finding, Inquiry, Trace, Wanted
from whyrank.search.pipeline.method import REASONS
from whyrank.text.chunkers.spec import parse_chunker


def filtered(inquiry: Inquiry) -> Finding | None:
    trace = inquiry.outcome.trace
    condition = trace.rewritten.condition if trace else None
    if condition is None or not inquiry.numbers or inquiry.placings[0]:
        return None
    objections = list(map(condition.objection, inquiry.numbers))
    return Finding(str(objections[0]), {"stage": "syntax"}) if all(objections) else None


def demoted(inquiry: Inquiry) -> Finding | None:
    trace, k = inquiry.outcome.trace, inquiry.outcome.k
    if trace is None or not trace.method.pipeline.rerankers:
        return None
    ranks = [placed and placed.rank for placed in inquiry.placings]
    within = [place for place, rank in enumerate(ranks) if rank and rank <= k]
    if not within or within[-1] == len(ranks) - 1:
        return None
    stage, (before, after) = trace.method.pipeline.rerankers[within[-1]].name, ranks[within[-1] :][:2]
    evidence = f"It came at rank {before}, and {stage} " + (f"moved it to rank {after}." if after else "left it out.")
    return Finding(evidence, _facts(inquiry, trace) | {"stage": stage, "rank_before": before})


def mismatch(inquiry: Inquiry) -> Finding | None:
    trace, wanted = inquiry.outcome.trace, inquiry.wanted
    if trace is None or (wanted.places and not inquiry.numbers):
        return None
    retriever, query = trace.method.pipeline.retriever, trace.rewritten
    # Any other retriever needs no shared term, unless it could make nothing of the query.
    if not (
        retriever.lexical or (not inquiry.outcome.retrieved.doc_ids and retriever.reason(query) == "no_known_terms")
    ):
        return None
    terms = sorted(retriever.terms(query))
    if wanted.places:
        chunks = map(retriever.view.chunk, inquiry.numbers)
        held = (
            retriever.view.settings.chunk_terms(chunk.document.title, _sentences(chunk, wanted)) for chunk in chunks
        )
        shares = any(not set(terms).isdisjoint(each) for each in held)
    else:
        shares = any(retriever.shares_a_term(query, number) for number in inquiry.numbers)
    evidence = f"{'The required text' if wanted.places else 'It'} holds none of the query's terms: {', '.join(terms)}."
    facts = {"stage": retriever.name, "missing_terms": terms, "unknown_terms": trace.method.unknown_terms(trace.query)}
    return None if shares else Finding(evidence if terms else REASONS["empty_query"], facts)


def beyond_depth(inquiry: Inquiry) -> Finding | None:
    trace = inquiry.outcome.trace
    rerankers = (
        list(zip(trace.method.pipeline.rerankers, inquiry.placings, strict=False))
        if trace and trace.method.pipeline.rerankers
        else []
    )
    last, placed = next(((part, placed) for part, placed in reversed(rerankers) if part.depth), (None, None))
    if not (trace and last and last.depth and placed and placed.rank > max(last.depth, inquiry.outcome.k)):
        return None
    evidence = f"It came at rank {placed.rank}, and {last.name} sees only the first {last.depth}."
    facts = _facts(inquiry, trace) | {"stage": last.name, "rank_before": placed.rank, "depth": last.depth}
    return Finding(evidence + _lacking(facts), facts)


def outranked(inquiry: Inquiry) -> Finding | None:
    outcome, trace = inquiry.outcome, inquiry.outcome.trace
    retrieved, last = outcome.retrieved, min(outcome.k, len(outcome.retrieved.doc_ids))
    if trace is None:
        if last < outcome.k:
            return None
        rank, rival = inquiry.stages[0].rank, retrieved.passage(last - 1).id
        own = f"It came at rank {rank}" if rank else _absent(inquiry)
        return Finding(f"{own}; rank {last} went to {rival}.", {"stage": outcome.name, "rank": rank, "rival": rival})
    if (placed := inquiry.placings[-1]) is None:
        return None
    facts = _facts(inquiry, trace) | {
        "stage": [trace.method.pipeline.retriever, *trace.method.pipeline.rerankers][-1].name
    }
    for original, copies in retrieved.copies.items():
        if not set(copies).isdisjoint(inquiry.numbers):
            shown = trace.method.view.chunk(original).id
            return Finding(f"It was collapsed into its near-duplicate {shown}.", facts | {"collapsed_into": shown})
    rival, score = retrieved.passage(last - 1).id, retrieved.scores[last - 1]
    evidence = (
        f"It scored {placed.score:.6f} and came at rank {placed.rank}; rank {last} went to {rival} with {score:.6f}."
    )
    evidence += " Ties go to the lower id." * (score == placed.score)
    if trace.method.lacks_evidence(trace.query):
        evidence += f" {REASONS['no_evidence']}"
    return Finding(evidence + _lacking(facts), facts | {"rival": rival, "rival_score": score})


def not_returned(inquiry: Inquiry) -> Finding:
    trace = inquiry.outcome.trace
    if trace is None:
        return Finding(f"{_absent(inquiry)}.", {"stage": inquiry.outcome.name})
    if inquiry.wanted.places and not inquiry.numbers:
        return Finding("It lies outside every chunk, as front matter does. Quote other text.")
    pipeline = trace.method.pipeline
    stage = [pipeline.retriever, *pipeline.rerankers][inquiry.placings.index(None)].name
    reason = "" if inquiry.outcome.retrieved.doc_ids else pipeline.retriever.reason(trace.rewritten)
    return Finding(REASONS.get(reason, f"{stage} does not rank it at any depth."), {"stage": stage})


def _absent(inquiry: Inquiry) -> str:
    return f"It is not among the {len(inquiry.outcome.retrieved.doc_ids):,} results of {inquiry.outcome.name}"


def _facts(inquiry: Inquiry, trace: Trace) -> dict[str, Any]:
    """Its final rank and score, and the terms of the query's own words that its best chunk lacks."""
    view, final = trace.method.view, inquiry.placings[-1]
    number = next(placed.number for placed in reversed(inquiry.placings) if placed)
    terms = sorted(
        view.settings.analyzer.counts(trace.rewritten.text).keys() & trace.method.query_terms(trace.query).keys()
    )
    lacking = [term for term, tf in zip(terms, view.tfs(number, terms), strict=True) if not tf]
    placed = {"id": view.chunk(number).id, "rank": final and final.rank, "score": final and final.score}
    return placed | {"missing_terms": lacking if trace.method.lexical else []}


def _lacking(facts: dict[str, Any]) -> str:
    return f" Its chunk lacks: {', '.join(facts['missing_terms'])}." if facts["missing_terms"] else ""


def _sentences(chunk: Chunk, wanted: Wanted) -> str:
    """A span stands for its whole sentences: a bare answer, such as a date, never repeats its question."""
    spans = parse_chunker("sentence").spans(Document(chunk.id, chunk.text))
    return " ".join(
        chunk.text[start:end] for start, end in spans if wanted.touched_by(chunk.start + start, chunk.start + end)
    )
