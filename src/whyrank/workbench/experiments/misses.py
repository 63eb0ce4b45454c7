"""What a ranking missed of a case's labels. `retrieval.diagnosis` gives the cause of each miss."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.spans import Coverage, Requirement, SpanLabel, coverage, label_coverage, locate, respelt_quote
from whyrank.model import StageRank
from whyrank.retrieval.checks import checked_query
from whyrank.retrieval.diagnosis.causes import CAUSES, diagnose
from whyrank.retrieval.diagnosis.inquiry import Inquiry, Outcome, Wanted
from whyrank.retrieval.passages import Passage, Retrieved
from whyrank.vision.attributes import misperceived
from whyrank.workbench.retrievers.cutoffs import DEFAULT_K, Cutoffs
from whyrank.workbench.retrievers.retriever import Retriever

_NEAREST_FIRST = (
    "split_span",
    "budget_loss",
    "demoted",
    "outranked",
    "beyond_depth",
    "lexical_mismatch",
    "not_returned",
)


class Miss:
    """`quote` is the required text, where a span was missed. `facts` is the evidence as data."""

    def __init__(self, inquiry: Inquiry, quote: str | None = None) -> None:
        self._inquiry, self.doc_id, self.quote = inquiry, inquiry.wanted.doc_id, quote
        self.cause, self.evidence, self.facts = diagnose(inquiry)

    @property
    def stages(self) -> tuple[StageRank, ...]:
        return self._inquiry.stages

    @property
    def rank(self) -> int | None:
        """However far down; None if it is no hit at any depth."""
        final = self._inquiry.placings[-1] if self._inquiry.placings else self.stages[-1]
        return final.rank if final else None

    def to_dict(self) -> dict[str, Any]:
        names = ("doc_id", "cause", "evidence", "quote", "rank", "facts", "stages")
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
    """One case beside the `listed` hits that were returned for it."""

    def __init__(self, case: Case, retriever: Retriever, retrieved: Retrieved, cutoffs: Cutoffs, listed: int) -> None:
        self._case, self._retriever, self._truths = case, retriever, true_attributes(case)
        k, seen = cutoffs.k or max(DEFAULT_K, listed), (retriever.view, retriever.method)
        self._outcome = Outcome(checked_query(case.query), retriever.name, retrieved, k, listed, cutoffs.budget, *seen)

    def misses(self, relevant: Mapping[str, int]) -> list[Miss]:
        """A document with spans is judged by them, so that an alternative which was not needed is no miss."""
        outcome, spans = self._outcome, self._case.spans if self._retriever.has_text() else ()
        settled = {label.doc_id for entry in spans for label in entry.labels}
        settled.update(outcome.retrieved.doc_ids[: outcome.listed])
        documents = [Wanted(doc_id, truth=self._truths.get(doc_id, {})) for doc_id in relevant if doc_id not in settled]
        of_spans = [miss for entry in spans for miss in self._of_requirement(entry)]
        return [*of_spans, *(Miss(Inquiry(outcome, wanted)) for wanted in documents)]

    def _of_requirement(self, entry: Requirement) -> list[Miss]:
        """Those of the alternative that came closest."""
        if coverage(entry, self._returned, self._retriever.text_of) is Coverage.FULL:
            return []
        options = [[miss for label in labels for miss in self._of_label(label)] for labels in entry.alternatives]
        return min(options, key=lambda misses: (len(misses), max(map(_distance, misses))))

    def _of_label(self, label: SpanLabel) -> Iterator[Miss]:
        text_of = self._retriever.text_of
        if label_coverage(label, self._returned, text_of) is Coverage.FULL:
            return
        text = text_of(label.doc_id)
        places = locate(label, text).places
        wanted = Wanted(
            label.doc_id,
            places,
            stale="" if places else f"Its text no longer holds {described(label)}.{nearest_quote(label, text)}",
            truth=self._truths.get(label.doc_id, {}),
            coverage=lambda hits: label_coverage(label, _places(hits), text_of),
        )
        yield Miss(
            Inquiry(self._outcome, wanted), label.quote or (text[label.start : label.end] if text and places else None)
        )

    @cached_property
    def _returned(self) -> list[tuple[str, int, int]]:
        return _places(self._outcome.retrieved.passages(self._outcome.listed))


def _places(hits: Sequence[Passage]) -> list[tuple[str, int, int]]:
    return [(hit.doc_id, hit.start, hit.end) for hit in hits]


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
