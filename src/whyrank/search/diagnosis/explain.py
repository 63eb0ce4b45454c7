"""`explain`: a passage's score written out, its way through the stages, and the cause if it was not returned."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.settings import default_settings
from whyrank.index.views.view import Store, View
from whyrank.model import Attempt, Explanation, Gap, TermGap
from whyrank.search.diagnosis.causes import DEEPEST_RERANK, diagnose
from whyrank.search.diagnosis.inquiry import Inquiry, Outcome, Wanted
from whyrank.search.diagnosis.names import why_skipped
from whyrank.search.models import models_method
from whyrank.search.pipeline.method import REASONS, Method
from whyrank.search.pipeline.pipeline import joined
from whyrank.search.pipeline.query import Asked, as_query
from whyrank.search.pipeline.registry import default_method
from whyrank.search.pipeline.specs import Spec, StageSpec, parse_spec
from whyrank.search.selection import NO_OPTIONS, SearchOptions, retrieved, select
from whyrank.text.citation import cite, is_named
from whyrank.text.words import count_words

# Two explained passages side by side: which parts of their scores make the gap between them.

_NAMED_TERMS = 3


def gap_between(one: Explanation, other: Explanation) -> Gap:
    scores: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    tfs: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0])
    for side, explanation in enumerate([one, other]):
        for part in explanation.terms:
            scores[part.term][side] += part.score
            tfs[part.term][side] = part.tf
    terms = [TermGap(term, own, its, own - its, tfs[term][0], tfs[term][1]) for term, (own, its) in scores.items()]
    terms.sort(key=lambda term: -abs(term.gap))
    return Gap(one.score - other.score, tuple(terms), _summary(one, other, terms))


def _summary(one: Explanation, other: Explanation, terms: list[TermGap]) -> str:
    if one.id == other.id:
        return "These are one and the same passage. Name two that differ."
    if one.score == other.score:
        return "They have the same score, and a tie goes to the lower id."
    leader, trailer = (one, other) if one.score > other.score else (other, one)
    sign = math.copysign(1, one.score - other.score)
    ahead = [_reason(term, sign, leader, trailer) for term in terms if term.gap * sign > 0][:_NAMED_TERMS]
    behind = [f"{term.term} ({abs(term.gap):.4f})" for term in terms if term.gap * sign < 0][:_NAMED_TERMS]
    summary = f"{leader.id} leads by {leader.score - trailer.score:.4f}, through {'; '.join(ahead)}."
    return summary + (f" {trailer.id} does better on {', '.join(behind)}." if behind else "")


def _reason(term: TermGap, sign: float, leader: Explanation, trailer: Explanation) -> str:
    more, fewer = (term.tf, term.other_tf) if sign > 0 else (term.other_tf, term.tf)
    lengths = leader.statistics.get("length", 0), trailer.statistics.get("length", 0)
    if more and not fewer:
        why = f", which {trailer.id} lacks"
    elif more > fewer:
        why = f", which it holds {more:g} times against {fewer:g}"
    else:
        why = (
            f", as it is shorter: {lengths[0]:.4g} against {lengths[1]:.4g}" if more and lengths[0] < lengths[1] else ""
        )
    return f"{term.term} (+{abs(term.gap):.4f}){why}"


# Tries cheap changes of method on one miss, to see which would have found the passage.

_LOOKED_DOWN = 10  # Times k.
_OF_BM25 = ({"title": "3"}, {"headings": "2"}, {"b": "0.3"})


def attempts(inquiry: Inquiry, method: Method, options: SearchOptions) -> tuple[Attempt, ...]:
    """Those that find it, under the search's options, come first. A rank is None if it is not within ten times k."""
    outcome, wanted, tried = inquiry.outcome, set(inquiry.numbers), []

    def attempt(change: str, changed: Method, options: SearchOptions) -> Attempt:
        (scored,) = select(changed, [outcome.query], _LOOKED_DOWN * outcome.k, _unbudgeted(options))
        rank = next((rank for rank, number in enumerate(scored.numbers.tolist(), 1) if number in wanted), None)
        hits = retrieved(changed, outcome.query, scored).first(outcome.k)
        return Attempt(change, rank, rank is not None and rank <= hits.fitting(options.budget))

    for spec in _variants(inquiry, method):
        with suppress(InputError):  # An old index or a cluster may not serve it.
            tried.append(attempt(f'--method "{short_name(str(spec))}"', method.varied(spec), options))
    if inquiry.placings[-1] and not options.collapse:
        collapsed = attempt("--collapse", method, options.changed(collapse=True))
        tried += [collapsed] if collapsed.rank != inquiry.placings[-1].rank else []
    if options.budget and (places := inquiry.touching(outcome.k)):
        words = sum(count_words(hit.text) for hit in outcome.retrieved.passages(places[0] + 1))
        tried.append(Attempt(f"--budget {words}", places[0] + 1, True))
    return tuple(sorted(tried, key=lambda each: (not each.found, each.rank or 1 + _LOOKED_DOWN * outcome.k)))


def _unbudgeted(options: SearchOptions) -> SearchOptions:
    return SearchOptions.among(options.described() | {"budget": None})


def _variants(inquiry: Inquiry, method: Method) -> Iterator[Spec]:
    stages, pipeline, placed = parse_spec(method.spec).stages, method.pipeline, inquiry.placings
    running, first_reranker = {part.name for part in pipeline.inner}, len(stages) - len(pipeline.rerankers)
    if "spell" not in running and method.unknown_terms(inquiry.outcome.query):
        yield Spec((StageSpec("spell"), *stages))
    for place, reranker in enumerate(pipeline.rerankers, first_reranker):
        yield Spec((*stages[:place], *stages[place + 1 :]))
        reached = placed[place - first_reranker]
        if reached and reranker.depth and reranker.depth < reached.rank <= DEEPEST_RERANK:
            yield Spec((*stages[:place], stages[place].given({"depth": str(reached.rank)}), *stages[place + 1 :]))
    costly = any(hasattr(reranker, "scores_of") for reranker in pipeline.rerankers)  # New hits would need a model.
    if method.lexical and not costly:
        if "feedback" not in running:
            yield Spec((*stages[: first_reranker - 1], StageSpec("feedback"), *stages[first_reranker - 1 :]))
        for arguments in _OF_BM25 if stages[first_reranker - 1].name in ("bm25", "rm3") else ():
            yield Spec(
                (*stages[: first_reranker - 1], stages[first_reranker - 1].given(arguments), *stages[first_reranker:])
            )
    if placed[-1]:
        yield from (Spec((*stages, StageSpec(name))) for name in ("proximity", "diverse") if name not in running)


def explain(
    method: Method,
    query: Asked,
    wanted: str | None,
    k: int,
    against: str | None = None,
    options: SearchOptions = NO_OPTIONS,
    store: Store | None = None,
    withheld: bool = False,
) -> Explanation:
    """`wanted` and `against` are ids of documents or chunks. With no `wanted`, the best hit is explained.

    `store` and `withheld` are those of `why_skipped`.
    """
    view, (scored,) = method.view, select(method, [query], k, _unbudgeted(options))
    hits = retrieved(method, query, scored)
    told = withheld or not view.policy  # No policy can be applied to a file that was not read.
    skipped = partial(why_skipped, store, withheld=withheld) if store and told else None
    outcome = Outcome(
        query, method.spec, hits, k, hits.fitting(options.budget), options.budget, view, method, skipped=skipped
    )
    blank = Explanation(
        query=as_query(query).typed,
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
            replace(explanation, remedies=attempts(inquiry, method, options))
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
    rank = next((place + 1 for place in inquiry.touching(inquiry.outcome.k)), final and final.rank)
    fields: dict[str, Any] = {"doc_id": inquiry.wanted.doc_id, "rank": rank, "stages": inquiry.stages}
    if not inquiry.touching(inquiry.outcome.listed):
        cause = diagnose(inquiry)
        fields |= {"cause": cause.name, "why": cause.evidence, "facts": cause.facts}
    if not inquiry.numbers:
        return replace(blank, **fields)
    number = next((placed.number for placed in reversed(inquiry.placings) if placed), inquiry.numbers[0])
    chunk, arithmetic = method.view.chunk(number), method.arithmetic(inquiry.outcome.query, number)
    written = joined([arithmetic, method.pipeline.details(as_query(inquiry.outcome.query), number)])
    fields |= {
        "score": arithmetic.score,
        "terms": arithmetic.terms,
        "steps": written.steps,
        "statistics": written.statistics,
    }
    return replace(blank, **fields, id=chunk.id, citation=cite(chunk.document, chunk.start, chunk.end), text=chunk.text)


def label_of(spec: str) -> str:
    """For people. Unlike a short name, it need not be a method that they could type."""
    usual = str(parse_spec(models_method(default_settings())))
    with_any_model = re.escape(usual).replace("dense", r"dense(?:\(model=[^(),]*\))?")
    return short_name(re.sub(with_any_model, "auto with models", spec))


def short_name(spec: str) -> str:
    """The default method goes by its name, and not by its stages."""
    return spec.replace(str(parse_spec(default_method(default_settings()))), "auto")
