"""What one run gave for one case: its hits, misses and leaks. `search.diagnosis` gives each miss its cause."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import filterfalse
from typing import Any, NamedTuple

import msgspec

from whyrank.errors import InputError
from whyrank.evaluation.cases import WHERE, Case, forbidden, hash_labels, written
from whyrank.evaluation.model_labels import is_model_labelled
from whyrank.evaluation.spans import (
    Coverage,
    Requirement,
    SpanLabel,
    coverage,
    label_coverage,
    locate,
    place_coverage,
    respelt_quote,
)
from whyrank.layout import Span
from whyrank.model import Attempt, Document, StageRank
from whyrank.search.context import build_context
from whyrank.search.diagnosis.causes import CAUSES, Cause, diagnose
from whyrank.search.diagnosis.inquiry import Inquiry, Outcome, Wanted
from whyrank.search.diagnosis.outside import REMEDIES, Outside, Remedy
from whyrank.search.passages import Passage, Retrieved
from whyrank.search.pipeline.method import Method
from whyrank.search.support import Support, support_of
from whyrank.sources.pictures.describe import misperceived
from whyrank.text.words import count_words
from whyrank.workbench.retrievers.retriever import DEFAULT_K, Cutoffs, Retriever

_NEAREST_FIRST = (
    "split_span",
    "budget_loss",
    "demoted",
    "just_past_k",
    "outranked",
    "beyond_depth",
    "lexical_mismatch",
    "not_returned",
)
FIRST_HITS = 3
_NEVER = sys.maxsize  # The depth of what no ranking holds.


Need = Requirement | str  # An entry of a case's spans, or the id of a relevant document that has none.


class Tried(NamedTuple):
    """What a remedy does to one case."""

    found: int  # Of its misses.
    lost: int


class Miss:
    """`quote` is the required text, where a span was missed. `facts` is the evidence as data."""

    def __init__(self, inquiry: Inquiry, quote: str | None = None, cause: Cause | None = None) -> None:
        self._inquiry, self.doc_id, self.quote = inquiry, inquiry.wanted.doc_id, quote
        self.cause, self.evidence, self.facts = cause or diagnose(inquiry)
        self.remedies: tuple[Attempt, ...] = ()  # Tried only around a retriever that is not ours.
        self.need: Need = self.doc_id  # What it is part of.

    @property
    def stages(self) -> tuple[StageRank, ...]:
        return self._inquiry.stages

    @property
    def rank(self) -> int | None:
        """However far down; None if it is no hit at any depth."""
        final = self._inquiry.placings[-1] if self._inquiry.placings else self.stages[-1]
        return final.rank if final else None

    @property
    def document(self) -> Document | None:
        """None where it is missing, or the policy hides it."""
        return None if self._inquiry.objection else self._inquiry.document

    @property
    def places(self) -> tuple[Span, ...]:
        return self._inquiry.wanted.places

    @property
    def passage(self) -> Passage | None:
        """The missed text at its best chunk, or else at its first. None where the policy hides it."""
        inquiry = self._inquiry
        if inquiry.view is None or not inquiry.numbers:
            return None
        placed = next(filter(None, reversed(inquiry.placings)), None)
        return Passage.of(inquiry.view.chunk(placed.number if placed else inquiry.numbers[0]))

    def to_dict(self) -> dict[str, Any]:
        names = ("doc_id", "cause", "evidence", "quote", "rank", "facts", "stages", "remedies")
        return msgspec.json.decode(
            msgspec.json.encode({name: getattr(self, name) for name in names}), type=dict[str, Any]
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Miss) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"Miss(doc_id={self.doc_id!r}, cause={self.cause!r}, evidence={self.evidence!r}, quote={self.quote!r})"


class MissFinder:
    """One case beside the first `listed` hits that were returned for it, or beside the `context` made of them."""

    def __init__(
        self,
        case: Case,
        retriever: Retriever,
        retrieved: Retrieved,
        cutoffs: Cutoffs,
        listed: int,
        context: Sequence[Passage] | None,
        has_passages: bool,
    ) -> None:
        self._case, self._text_of, self._truths = case, retriever.text_of, true_attributes(case)
        self._spans, self._cutoffs = case.spans if has_passages else (), cutoffs
        k, budget = cutoffs.k or max(DEFAULT_K, listed), cutoffs.of_hits.budget
        self.outside = retriever.outside(case, retrieved, cutoffs, k, has_passages)
        view, method = retriever.scope(case)
        self._outcome = Outcome(
            case.asked, retriever.name, retrieved, k, listed, budget, view, method, self.outside, retriever.skipped
        )
        self._context = context
        self._wanteds: dict[SpanLabel, Wanted] = {}

    def needs(self, relevant: Mapping[str, int]) -> list[Need]:
        """A document with spans is judged by them, so that an alternative which was not needed is no miss."""
        quoted = {label.doc_id for entry in self._spans for label in entry.labels}
        return [*self._spans, *(doc_id for doc_id in relevant if doc_id not in quoted)]

    def is_met(self, need: Need) -> bool:
        if isinstance(need, str):
            return any(hit.doc_id == need for hit in self._returned)
        return coverage(need, self._returned, self._text_of) is Coverage.FULL

    def misses(self, need: Need) -> list[Miss]:
        """Of alternatives, those of the one that came closest."""
        if isinstance(need, str):
            return [self._miss(Wanted(need, truth=self._truths.get(need, {})))]
        options = [[miss for label in labels for miss in self._of_label(label)] for labels in need.alternatives]
        closest = min(options, key=lambda misses: (len(misses), max(map(_distance, misses))))
        for miss in closest:
            miss.need = need
        return closest

    def depth_in(self, need: Need, hits: Retrieved) -> int | None:
        """How many of some other hits must be read to meet it."""
        if isinstance(need, str):
            return Wanted(need).depth_in(hits)
        depths = (max(self._wanted(label).depth_in(hits) or _NEVER for label in each) for each in need.alternatives)
        return depth if (depth := min(depths)) < _NEVER else None

    def _of_label(self, label: SpanLabel) -> Iterator[Miss]:
        if label_coverage(label, self._returned, self._text_of) is not Coverage.FULL:
            wanted, text = self._wanted(label), self._text_of(label.doc_id)
            yield self._miss(wanted, label.quote or (text[label.start : label.end] if text and wanted.places else None))

    def _wanted(self, label: SpanLabel) -> Wanted:
        if label not in self._wanteds:
            self._wanteds[label] = self._located(label)
        return self._wanteds[label]

    def _located(self, label: SpanLabel) -> Wanted:
        text_of = self._text_of
        places = locate(label, text := text_of(label.doc_id)).places
        return Wanted(
            label.doc_id,
            places,
            stale="" if places else f"Its text no longer holds {described(label)}.{nearest_quote(label, text)}",
            quote=label.quote or "",
            truth=self._truths.get(label.doc_id, {}),
            coverage=lambda hits: label_coverage(label, hits, text_of),
        )

    def _miss(self, wanted: Wanted, quote: str | None = None) -> Miss:
        inquiry = Inquiry(self._outcome, wanted)
        return Miss(inquiry, quote, self._left_out_of_context(inquiry) or self._neighbour_left_out(wanted))

    def _neighbour_left_out(self, wanted: Wanted) -> Cause | None:
        outcome, budget, neighbours = self._outcome, self._cutoffs.budget, self._cutoffs.context
        if not (budget and neighbours and outcome.view):
            return None
        parts = build_context(outcome.view, outcome.retrieved.passages(outcome.listed), neighbours=neighbours).passages
        if not wanted.is_in([Passage("", part.doc_id, part.start, part.end) for part in parts]):
            return None
        evidence = f"It lies beside a hit, and the context had no room for it within the budget of {budget:,}."
        return Cause("budget_loss", evidence, {"budget": budget})

    def _left_out_of_context(self, inquiry: Inquiry) -> Cause | None:
        """The cause, where the hits held more of it than the context that was made of them."""
        wanted, listed = inquiry.wanted, self._outcome.listed
        if self._context is None or inquiry.covered(listed) <= (
            wanted.coverage(self._context) if wanted.coverage else 0
        ):
            return None
        rank, budget = inquiry.touching(listed)[-1 if wanted.places else 0] + 1, self._cutoffs.budget
        words = self._outcome.retrieved.passage(rank - 1).text.split()
        if budget is None or any(" ".join(words) in " ".join(part.text.split()) for part in self._context):
            evidence = f"It came at rank {rank}, and the context already held the same words from another place."
            return Cause("outranked", evidence, {"rank": rank})
        evidence = f"It came at rank {rank}, and the context had no room for it within the budget of {budget:,}."
        return Cause("budget_loss", evidence, {"rank": rank, "budget": budget})

    @cached_property
    def _returned(self) -> Sequence[Passage]:
        """The hits of labelled documents, with their ranks."""
        outcome = self._outcome
        hits = outcome.retrieved if self._context is None else Retrieved.of(self._context)
        labelled = {*(self._case.relevant or ()), *(label.doc_id for label in self._case.labels)}
        places = range(min(outcome.listed, len(hits.doc_ids)) if self._context is None else len(hits.doc_ids))
        return [hits.passage(at)._replace(rank=at + 1) for at in places if hits.doc_ids[at] in labelled]

    def is_answered(self, relevant: Mapping[str, int], first: int) -> bool:
        hits = [hit for hit in self._returned if hit.rank <= first]
        if self._spans:
            return all(coverage(entry, hits, self._text_of) is Coverage.FULL for entry in self._spans)
        return any(hit.doc_id in relevant for hit in hits)

    def rank_of(self, doc_id: str) -> int | None:
        """That of the first listed hit which holds any of a document's spans or, if it has none, any of it."""
        labels = [label for entry in self._spans for label in entry.labels if label.doc_id == doc_id]
        wanted = Wanted(
            doc_id, tuple(place for label in labels for place in locate(label, self._text_of(doc_id)).places)
        )
        hits = (hit for hit in self._returned if hit.doc_id == doc_id and wanted.touched_by(hit.start, hit.end))
        return next((hit.rank for hit in hits), None)

    def depths(self, relevant: Mapping[str, int]) -> list[int | None]:
        """How many hits must be read for each span or, without spans, each relevant document. None if none suffice."""
        depths = [
            min(max(map(self._depth_of_label, labels)) for labels in entry.alternatives) for entry in self._spans
        ] or [self._depth_of_document(doc_id) for doc_id in relevant]
        return [None if depth == _NEVER else depth for depth in depths]

    def _depth_of_document(self, doc_id: str) -> int:
        doc_ids = (self.outside.deep if self.outside else self._outcome.retrieved).doc_ids
        if doc_id in doc_ids:
            return doc_ids.index(doc_id) + 1
        return self._traced(Inquiry(self._outcome, Wanted(doc_id)).numbers)

    def _depth_of_label(self, label: SpanLabel) -> int:
        outcome = self._outcome
        if self.outside:
            return self._wanted(label).depth_in(self.outside.deep) or _NEVER
        inquiry = Inquiry(outcome, self._wanted(label))
        places, text = inquiry.wanted.places, self._text_of(label.doc_id) or ""
        hits = (
            [(place + 1, outcome.retrieved.passage(place)) for place in inquiry.touching(outcome.k)] if places else []
        )
        depth = _covering_depth(places, [(rank, hit.start, hit.end) for rank, hit in hits], text)
        if depth < _NEVER or not (outcome.method and outcome.view):
            return depth
        chunks = [(self._traced([number]), outcome.view.chunk(number)) for number in inquiry.numbers]
        return _covering_depth(places, [(rank, chunk.start, chunk.end) for rank, chunk in chunks], text)

    def _traced(self, numbers: Sequence[int]) -> int:
        """The best rank of these chunks, however far down."""
        trace = self._outcome.trace
        if trace is None or not numbers or (placed := trace.final(numbers)) is None:
            return _NEVER
        own = trace.method.view.chunks_of(self._case.id) if self._cutoffs.ignore_identical_ids else ()
        above = (trace.final([number]) for number in own)
        return placed.rank - sum(each.rank < placed.rank for each in above if each)


def _covering_depth(places: Sequence[Span], ranked: Sequence[tuple[int, int, int]], text: str) -> int:
    """The first rank by which these passages, each a rank and its offsets, hold all of any one place."""
    held: list[Span] = []
    for rank, start, end in sorted(ranked):
        held.append((start, end))
        touched = (place for place in places if start < place[1] and place[0] < end)
        if any(place_coverage(place, held, text) is Coverage.FULL for place in touched):
            return rank
    return _NEVER


def _distance(miss: Miss) -> int:
    """How far a miss was from being found."""
    return [*_NEAREST_FIRST, *reversed(CAUSES)].index(miss.cause)


def described(label: SpanLabel) -> str:
    return f'the quote "{label.quote}"' if label.quote else f"the span {label.start}–{label.end}"


def nearest_quote(label: SpanLabel, text: str | None) -> str:
    """A sentence to add to the evidence for a stale quote, or nothing."""
    near = respelt_quote(label, text)
    return f' Letter case and punctuation count: the text has "{near}".' if near else ""


def true_attributes(case: Case) -> Mapping[str, Mapping[str, str]]:
    """What a case says its pictures really show, by document id. Other uses of the key are left alone."""
    truth = case.extra.get("attributes")
    if not isinstance(truth, Mapping):
        return {}
    return {doc_id: words for doc_id, words in truth.items() if isinstance(words, Mapping)}


def check_attributes(case: Case) -> None:
    try:
        for truth in true_attributes(case).values():
            misperceived({}, truth)
    except InputError as error:
        raise InputError(f'case "{case.id}": {error.problem}') from None


# What one run gave for one case: its hits, and the misses and leaks among them.


class Measuring(NamedTuple):
    """What all the cases of a run share."""

    retriever: Retriever
    cutoffs: Cutoffs
    rel: int
    has_passages: bool


class Standing(NamedTuple):
    """Where a relevant document, or its span, came."""

    rank: int | None
    cause: str | None  # None if it was found.


class CaseResult:
    """`retrieved` is what is measured: the `ranked` hits themselves, or the passages of the context made of them."""

    def __init__(
        self, run: Measuring, case: Case, ranked: Retrieved, retrieved: Retrieved, measures: dict[str, float]
    ) -> None:
        self._run, self.case, self.ranked, self.retrieved, self.measures = run, case, ranked, retrieved, measures
        self.id, self.query, self.labelled, self.answerable = case.id, case.query, case.labelled, case.answerable
        self.relevant = {doc_id: grade for doc_id, grade in (case.relevant or {}).items() if grade >= run.rel}
        fitting = retrieved.fitting(run.cutoffs.of_hits.budget)
        self.listed = min(fitting, run.cutoffs.k or fitting)
        self.view = run.retriever.view
        self.failure = run.retriever.failed.get(case.id)
        self.unsupported_hit = case.labelled and not case.answerable and self.listed > 0

    @property
    def measured(self) -> bool:
        """Whether it has an answer, and hits to hold against that."""
        return self.answerable and not self.failure

    @property
    def first(self) -> int:
        """How many of the hits a person reads."""
        return min(FIRST_HITS, self._run.cutoffs.k or FIRST_HITS)

    @cached_property
    def answered(self) -> bool:
        """Whether the `first` hits hold all its spans or, without spans, a relevant document."""
        return self.measured and self._finder.is_answered(self.relevant, self.first)

    @cached_property
    def support(self) -> Support | None:
        served = self.listed if self.ranked is self.retrieved else self._run.cutoffs.k
        return served_support(self._run.retriever.scope(self.case).method, self.case, self.ranked, served)

    @cached_property
    def hits(self) -> list[Passage]:
        found, grades = self.retrieved, self.case.relevant or {}
        return [
            hit._replace(
                rank=at + 1, score=found.scores[at], grade=grades.get(hit.doc_id), arithmetic=found.arithmetic(at)
            )
            for at, hit in enumerate(found.passages(self.listed))
        ]

    @cached_property
    def misses(self) -> list[Miss]:
        misses = [miss for need in self.unmet for miss in self._finder.misses(need)]
        for miss in misses if self.outside else ():
            miss.remedies = self._attempts(miss.need)
        return misses

    @cached_property
    def unmet(self) -> list[Need]:
        return list(filterfalse(self._finder.is_met, self._finder.needs(self.relevant))) if self.measured else []

    @property
    def outside(self) -> Outside | None:
        return self._finder.outside if self.measured else None

    @cached_property
    def _remedied(self) -> dict[Remedy, tuple[Retrieved, int]]:
        """For each remedy that can be tried: the hits with it, and how many of them would be served."""
        remedied, outside = {}, self.outside
        for remedy in REMEDIES if outside else ():
            if outside and (hits := remedy.hits(outside)) is not None:
                remedied[remedy] = hits, hits.first(remedy.reads * outside.k).fitting(self._run.cutoffs.of_hits.budget)
        return remedied

    def _attempt(self, remedy: Remedy, need: Need) -> Attempt:
        hits, served = self._remedied[remedy]
        rank, k = self._finder.depth_in(need, hits), self.outside.k if self.outside else 0
        return Attempt(remedy.spelt(remedy.change, k), rank, rank is not None and rank <= served)

    def _attempts(self, need: Need) -> tuple[Attempt, ...]:
        attempts = (self._attempt(remedy, need) for remedy in self._remedied)
        return tuple(sorted(attempts, key=lambda each: (not each.found, each.rank or _NEVER)))

    def tried(self, remedy: Remedy) -> Tried | None:
        """None if that would take a call that may not be made."""
        if remedy not in self._remedied:
            return None
        met = [need for need in self._finder.needs(self.relevant) if need not in self.unmet]
        found = sum(self._attempt(remedy, miss.need).found for miss in self.misses)
        return Tried(found, sum(not self._attempt(remedy, need).found for need in met))

    @cached_property
    def causes(self) -> list[str]:
        return list(dict.fromkeys(miss.cause for miss in self.misses))

    @property
    def outcome(self) -> str:
        if self.failure:
            return "failed"
        if self.answerable:
            return "missed" if self.misses else "found"
        return "unanswerable" if self.labelled else "unlabelled"

    @property
    def status(self) -> str:
        """A leak outweighs any outcome."""
        return "leaked" if self.leaks else self.outcome

    @cached_property
    def standings(self) -> dict[str, Standing]:
        """By the id of each relevant document."""
        found = {doc_id: Standing(rank, None) for doc_id in self.relevant if (rank := self._finder.rank_of(doc_id))}
        return found | {miss.doc_id: Standing(miss.rank, miss.cause) for miss in reversed(self.misses)}

    @cached_property
    def rank(self) -> int | None:
        """That of its best placed answer, however far down."""
        return min((standing.rank for standing in self.standings.values() if standing.rank), default=None)

    @cached_property
    def words(self) -> int:
        return sum(count_words(hit.text) for hit in self.retrieved.passages(self.listed))

    @cached_property
    def values(self) -> dict[str, float]:
        """The measures by their names without the cutoff."""
        return {name.partition("@")[0]: value for name, value in self.measures.items()}

    @cached_property
    def depths(self) -> list[int | None]:
        return self._finder.depths(self.relevant) if self.measured else []

    @cached_property
    def _finder(self) -> MissFinder:
        run = self._run
        offered, context = self.listed, None
        if run.cutoffs.context is not None:
            offered = min(run.cutoffs.k or DEFAULT_K, len(self.ranked.doc_ids))
            context = self.retrieved.passages(self.listed)
        return MissFinder(self.case, run.retriever, self.ranked, run.cutoffs, offered, context, run.has_passages)

    @cached_property
    def leaks(self) -> list[str]:
        """The documents that it was given and must not be: those it forbids, and those outside its own policy."""
        retriever, banned = self._run.retriever, set[str]()
        with suppress(InputError):  # The report lists it, and its gates cannot be judged.
            banned.update(forbidden(self.case))
        withheld = retriever.withheld(self.case)
        banned.update(withheld if written(self.case, WHERE) else ())
        given = (
            [*retriever.returned(self.ranked, self.listed if self.ranked is self.retrieved else 0), *withheld]
            if banned
            else []
        )
        given += self.retrieved.doc_ids[: self.listed]
        if not retriever.has_text():  # Nothing has traced a chunk's id to its document.
            given += [name.rpartition("#")[0] for name in given]
        return sorted(banned.intersection(given))

    @property
    def unknown_terms(self) -> list[str]:
        method = self._run.retriever.scope(self.case).method
        return method.unknown_terms(self.case.asked) if method else []

    def to_dict(self) -> dict[str, Any]:
        plain = ("id", "query", "labelled", "answerable", "unsupported_hit", "unknown_terms", "leaks", "depths")
        return {name: getattr(self, name) for name in plain} | {
            "split": self.case.split,
            "support": self.support and self.support.to_dict(),
            "failure": self.failure,
            "model_labelled": is_model_labelled(self.case),
            "labels_hash": hash_labels(self.case),
            "relevant": dict(self.relevant),
            "denominator": len(self.relevant),
            "measures": dict(self.measures),
            "hits": list(map(_hit_to_dict, self.hits)),
            "misses": [miss.to_dict() for miss in self.misses],
        }


def served_support(method: Method | None, case: Case, hits: Retrieved, served: int | None) -> Support | None:
    """As a search for so many hits gives it. None for a retriever that is not ours."""
    if method is None or hits.scored is None:
        return None
    return support_of(method, case.asked, hits.scored.at(slice(served)), method.support_threshold)


def _hit_to_dict(hit: Passage) -> dict[str, Any]:
    fields = {name: getattr(hit, name) for name in ("rank", "id", "doc_id", "start", "end", "score", "grade")}
    return fields | {"terms": [{"term": term.term, "score": term.score} for term in hit.terms]}
