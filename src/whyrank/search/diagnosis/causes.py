"""The causes of a miss, and the one function that decides among them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from whyrank.model import SUCCESSOR, Chunk, Document
from whyrank.search.diagnosis import store_causes
from whyrank.search.diagnosis.inquiry import Finding, Inquiry, Trace, Wanted
from whyrank.search.diagnosis.names import document_quoted, meant_id, near_names
from whyrank.search.pipeline.method import REASONS
from whyrank.search.pipeline.query import as_query
from whyrank.search.pipeline.stage import Reranker
from whyrank.sources.pictures.describe import misperceived
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.text.rendering import typed_words
from whyrank.text.words import count_words

DEEPEST_RERANK = 200


def missing(inquiry: Inquiry) -> Finding | None:
    if inquiry.view is None or inquiry.document or store_causes.absent_from_corpus(inquiry):
        return None
    doc_id = inquiry.wanted.doc_id
    if moved := _moved(inquiry):
        return Finding(f'No document has the id "{doc_id}". {moved.evidence}', moved.facts)
    skipped = inquiry.outcome.skipped
    if skipped and not meant_id(inquiry.view, doc_id) and (file := skipped(doc_id)):
        return Finding(f"{file.file} {file.why}", {"meant": None, "skipped": file.file})
    nearest = near_names(inquiry.view, doc_id)
    hint = "A file's id is its whole path below the source folder."
    hint = "Did you mean " + " or ".join(f'"{name}"' for name in nearest) + "?" if nearest else hint
    facts = {"meant": next(iter(nearest), None), "nearest": nearest}
    return Finding(f'No document has the id "{doc_id}". {hint}', facts)


def _moved(inquiry: Inquiry) -> Finding | None:
    view, quote = inquiry.view, inquiry.wanted.quote
    if view is None or not quote or (doc_id := document_quoted(view, quote)) is None:
        return None
    return Finding(f'The quote now stands in "{doc_id}": give the case that id.', {"meant": doc_id})


def stale(inquiry: Inquiry) -> Finding | None:
    if inquiry.wanted.stale and not store_causes.absent_from_corpus(inquiry):
        moved = _moved(inquiry) or Finding("")
        return Finding(f"{inquiry.wanted.stale} {moved.evidence}".strip(), moved.facts)
    successor = inquiry.document and inquiry.document.metadata.get(SUCCESSOR)
    evidence = f"It is superseded by {successor}. {inquiry.objection or ''}".strip()
    return Finding(evidence, {SUCCESSOR: successor}) if successor else None


def ineligible(inquiry: Inquiry) -> Finding | None:
    return (
        Finding(inquiry.objection, {"policy": inquiry.view.policy.rules()})
        if inquiry.view and inquiry.objection
        else None
    )


def misperceived_picture(inquiry: Inquiry) -> Finding | None:
    truth = inquiry.wanted.truth
    if not (inquiry.document and truth and (wrong := misperceived(inquiry.document.metadata, truth))):
        return None
    errors = "; ".join(f"its {name} was seen as {seen}, but is {true}" for name, (seen, true) in wrong.items())
    return Finding(f"The picture was described wrongly: {errors}.", {"attributes": list(wrong)})


def filtered(inquiry: Inquiry) -> Finding | None:
    trace = inquiry.outcome.trace
    condition = trace.rewritten.condition if trace else None
    if condition is None or not inquiry.numbers or inquiry.placings[0]:
        return None
    objections = list(map(condition.objection, inquiry.numbers))
    return Finding(str(objections[0]), {"stage": "syntax"}) if all(objections) else None


def misled(inquiry: Inquiry) -> Finding | None:
    outcome = inquiry.outcome
    query = as_query(outcome.query)
    rank = store_causes.rank_without_history(inquiry)
    if query.history and outcome.method:
        (alone,) = outcome.method.rank([query.typed], outcome.k)
        rank = next((at for at, number in enumerate(alone.numbers.tolist(), 1) if number in inquiry.numbers), None)
    if rank is None or ((later := inquiry.stages[-1].rank) is not None and later <= outcome.k):
        return None
    evidence = f"The question alone finds it at rank {rank}; after the earlier turns it "
    evidence += f"comes at rank {later}." if later else "is no hit."
    return Finding(evidence, {"rank_alone": rank, "rank": later})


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
    if query.history and inquiry.placings[0]:  # An earlier turn found it.
        return None
    # Any other retriever needs no shared term, unless it could make nothing of the query.
    if not (
        retriever.lexical or (not inquiry.outcome.retrieved.doc_ids and retriever.reason(query) == "no_known_terms")
    ):
        return None
    terms = sorted(retriever.terms(query))
    if wanted.places:
        chunks = map(retriever.view.chunk, inquiry.numbers)
        held = (retriever.view.settings.chunk_terms(chunk, _sentences(chunk, wanted)) for chunk in chunks)
        shares = any(not set(terms).isdisjoint(each) for each in held)
    else:
        shares = any(retriever.shares_a_term(query, number) for number in inquiry.numbers)
    subject = "The required text" if wanted.places else "It"
    evidence = f"{subject} holds none of the query's words: {_as_typed(trace, terms)}."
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
    if not hasattr(last, "scores_of") and not _would_rise(inquiry, trace, last, placed.rank):
        return None
    evidence = f"It came at rank {placed.rank}, and {last.name} sees only the first {last.depth}."
    facts = _facts(inquiry, trace) | {"stage": last.name, "rank_before": placed.rank, "depth": last.depth}
    return Finding(evidence + _lacking(trace, facts), facts)


def _would_rise(inquiry: Inquiry, trace: Trace, reranker: Reranker, depth: int) -> bool:
    """Whether a reranker that needs no model would have put it within k, had it seen so far."""
    pipeline = trace.method.pipeline
    if depth > DEEPEST_RERANK:
        return False
    (seen,) = pipeline.ranked([trace.rewritten], depth, pipeline.rerankers.index(reranker))
    first = reranker.reorder(trace.rewritten, seen).numbers[: inquiry.outcome.k]
    return not set(inquiry.numbers).isdisjoint(first.tolist())


def outranked(inquiry: Inquiry) -> Finding | None:
    outcome, trace = inquiry.outcome, inquiry.outcome.trace
    retrieved, last = outcome.retrieved, min(outcome.k, len(outcome.retrieved.doc_ids))
    if trace is None:
        if last < (outcome.outside.k if outcome.outside else outcome.k):
            return None
        rank, rival = inquiry.stages[0].rank, retrieved.passage(last - 1).id
        own = f"It came at rank {rank}" if rank else _absent(inquiry)
        evidence = f"{own}; rank {last} went to {rival}.{store_causes.by_keywords(inquiry)}"
        return Finding(evidence, {"stage": outcome.name, "rank": rank, "rival": rival})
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
    return Finding(evidence + _lacking(trace, facts), facts | {"rival": rival, "rival_score": score})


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
    outcome = inquiry.outcome
    hits = outcome.outside.deep if outcome.outside else outcome.retrieved
    return f"It is not among the {len(hits.doc_ids):,} results of {outcome.name}"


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


def _lacking(trace: Trace, facts: dict[str, Any]) -> str:
    return f" Its chunk lacks: {_as_typed(trace, facts['missing_terms'])}." if facts["missing_terms"] else ""


def _as_typed(trace: Trace, terms: list[str]) -> str:
    words = typed_words(trace.method.view.settings.analyzer, [trace.rewritten.text])
    return ", ".join(dict.fromkeys(words.get(term, term) for term in terms))


def _sentences(chunk: Chunk, wanted: Wanted) -> str:
    """A span stands for its whole sentences: a bare answer, such as a date, never repeats its question."""
    spans = parse_chunker("sentence").spans(Document(chunk.id, chunk.text))
    return " ".join(
        chunk.text[start:end] for start, end in spans if wanted.touched_by(chunk.start + start, chunk.start + end)
    )


# The causes of a miss, and the one function that decides among them.

# The check for a miss that is only due to approximate search.


def missed(inquiry: Inquiry) -> Finding | None:
    outcome = inquiry.outcome
    if outcome.method is None or not inquiry.numbers or (exact := outcome.method.exact) is None:
        return None
    for rank, number in enumerate(exact.rank([outcome.query], outcome.k)[0].numbers.tolist(), 1):
        if number in inquiry.numbers:
            evidence = f"Approximate search passed it over. With search=exact it has rank {rank}."
            return Finding(evidence, {"exact_rank": rank})
    return None


# Causes that lie in how far the hits were read, and in where the chunks were cut.


def budget_loss(inquiry: Inquiry) -> Finding | None:
    outcome = inquiry.outcome
    if not outcome.budget or inquiry.covered(outcome.k) <= inquiry.covered(outcome.listed):
        return None
    rank = 1 + next(place for place in inquiry.touching(outcome.k) if place >= outcome.listed)
    words = sum(count_words(hit.text) for hit in outcome.retrieved.passages(rank))
    evidence = f"It came at rank {rank}; reading that far takes {words} words, and the budget is {outcome.budget}."
    return Finding(evidence, {"rank": rank, "words": words, "budget": outcome.budget})


def split_span(inquiry: Inquiry) -> Finding | None:
    outcome, wanted = inquiry.outcome, inquiry.wanted
    if outcome.outside and outcome.outside.stored:
        return store_causes.cut_by_their_chunker(inquiry)
    if not (wanted.coverage and inquiry.covered(outcome.listed)):
        return None
    held = [[hit.start, hit.end] for hit in map(outcome.retrieved.passage, inquiry.touching(outcome.listed))]
    (start, end), shown = wanted.places[0], ", ".join(f"{first}–{last}" for first, last in held)
    evidence = f"The span runs over characters {start}–{end}; the hits hold only {shown}."
    return Finding(evidence, {"span": [start, end], "held": held})


class Check(NamedTuple):
    holds: Callable[[Inquiry], Finding | None]
    summary: str
    # If it is a fault of someone's own retriever: what leads their report. It takes {misses} and {documents}.
    advice: str = ""


# The first that holds is the cause.
CHECKS = {
    "missing_source": Check(missing, "No document has that id."),
    "stale_source": Check(stale, "Its text no longer holds the quote, or it is superseded."),
    "ineligible": Check(ineligible, "The policy excludes it."),
    "perception": Check(misperceived_picture, "A picture was described wrongly."),
    "budget_loss": Check(budget_loss, "It was within k, but the word budget cut it."),
    "outdated_copy": Check(
        store_causes.outdated_copy,
        "Your store has an older version of the text.",
        "Your store is out of date for {misses}. Ingest again, replacing the old chunks: {documents}.",
    ),
    "not_ingested": Check(
        store_causes.not_ingested,
        "No stored chunk holds it.",
        "Your store lacks the answer to {misses}. Ingest: {documents}.",
    ),
    "misspelt_query": Check(
        store_causes.misspelt_query, "The question has a typo.", "A typo in the question caused {misses}."
    ),
    "crowded_out": Check(
        store_causes.crowded_out,
        "Copies, or one document, took the places.",
        "Copies, or chunks of one document, crowded out {misses}. Store each chunk once.",
    ),
    "split_span": Check(
        split_span,
        "The span is cut across chunks, and not all of them were returned.",
        "Your chunks cut the answer to {misses} in pieces. Return longer ones, or with more overlap.",
    ),
    "filtered_out": Check(
        store_causes.filtered_out,
        "It is stored, but not even its own text finds it.",
        "A filter hides the answer to {misses}. See why it excludes: {documents}.",
    ),
    "beyond_encoder": Check(
        store_causes.beyond_encoder,
        "It lies further into its chunk than your encoder reads.",
        "The answer to {misses} lies beyond what your encoder reads. Use shorter chunks.",
    ),
    "exact_term": Check(
        store_causes.exact_term,
        "It holds the name or code that was asked for, and most hits do not.",
        "Your retriever passed over the exact name or code in {misses}.",
    ),
    "filtered_by_query": Check(filtered, "A phrase or condition of the query excludes it."),
    "history": Check(misled, "The question alone finds it, and the earlier turns led away."),
    "approximation": Check(missed, "Exact search would have returned it."),
    "demoted": Check(demoted, "It was within k until a later stage."),
    "lexical_mismatch": Check(mismatch, "The required text shares no term with the query."),
    "beyond_depth": Check(beyond_depth, "The retriever ranked it too low to reach the reranker."),
    "just_past_k": Check(store_causes.just_past_k, "It came within twice the hits that are read."),
    "outranked": Check(outranked, "Other hits took the first k places."),
    "not_returned": Check(not_returned, "The retriever left it out."),
}
CAUSES = {name: check.summary for name, check in CHECKS.items()}


class Cause(NamedTuple):
    name: str
    evidence: str
    facts: dict[str, Any]


def diagnose(inquiry: Inquiry) -> Cause:
    """Why something that was wanted is not among the hits that were returned."""
    findings = ((name, check.holds(inquiry)) for name, check in CHECKS.items())
    return next(Cause(name, found.evidence, dict(found.facts)) for name, found in findings if found)
