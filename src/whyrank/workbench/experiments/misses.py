"""What a ranking missed, and the first cause that holds for each miss."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.results import without_point
from whyrank.evaluation.spans import Coverage, Requirement, SpanLabel, coverage, label_coverage, locate, respelt_quote
from whyrank.retrieval.diagnosis.explaining import Cause, meant_id, source_fault
from whyrank.text.words import count_words
from whyrank.vision.attributes import misperceived
from whyrank.workbench.retrievers.cutoffs import DEFAULT_K, Cutoffs
from whyrank.workbench.retrievers.retriever import Passage, Retrieved, Retriever, Wanted

# In the order in which they are tried.
CAUSES = {
    "missing_source": "No document has that id.",
    "stale_source": "Its text no longer holds the quote, or it is superseded.",
    "ineligible": "The policy excludes it.",
    "perception": "A picture was described wrongly.",
    "budget_loss": "It was within k, but the word budget cut it.",
    "split_span": "Only part of the span was returned.",
    "lexical_mismatch": "The required text shares no term with the query.",
    "outranked": "Other hits took the first k places.",
    "not_returned": "The retriever left it out, and gives no reason.",
}


class Miss(Struct, frozen=True):
    doc_id: str
    cause: str
    evidence: str
    quote: str | None = None  # The required text, where a span was missed.


class Diagnosis:
    """One case beside the `listed` hits that were returned for it."""

    def __init__(self, case: Case, retriever: Retriever, retrieved: Retrieved, cutoffs: Cutoffs, listed: int) -> None:
        self._case, self._retriever, self._retrieved, self._listed = case, retriever, retrieved, listed
        self._budget = cutoffs.budget
        self._k = cutoffs.k or max(DEFAULT_K, listed)
        self._absence = retriever.absence(case.query, retrieved, self._k)

    def misses(self, relevant: Mapping[str, int]) -> list[Miss]:
        """A document with spans is judged by them, so that an alternative which was not needed is no miss."""
        spans = self._case.spans if self._retriever.has_text() else ()
        settled = {label.doc_id for entry in spans for label in entry.labels}
        settled.update(self._retrieved.doc_ids[: self._listed])
        of_documents = [Miss(doc_id, *self._of_document(doc_id)) for doc_id in relevant if doc_id not in settled]
        return [*(miss for entry in spans for miss in self._of_requirement(entry)), *of_documents]

    def _of_document(self, doc_id: str) -> Cause:
        if fault := self._fault(doc_id):
            return fault
        cut = next(self._retrieved.places_of(doc_id, self._listed, self._k), None)
        return self._absence(Wanted(doc_id)) if cut is None else self._budget_loss(cut)

    def _of_requirement(self, entry: Requirement) -> list[Miss]:
        """Those of the alternative that came closest."""
        if coverage(entry, self._returned, self._retriever.text_of) is Coverage.FULL:
            return []
        options = [[miss for label in labels for miss in self._of_label(label)] for labels in entry.alternatives]
        return min(options, key=lambda misses: (len(misses), max(map(_distance, misses))))

    def _of_label(self, label: SpanLabel) -> Iterator[Miss]:
        covered = label_coverage(label, self._returned, self._retriever.text_of)
        if covered is not Coverage.FULL:
            text = self._retriever.text_of(label.doc_id)
            wanted = Wanted(label.doc_id, locate(label, text).places)
            quote = label.quote or (text[label.start : label.end] if text and wanted.places else None)
            yield Miss(label.doc_id, *self._label_cause(label, wanted, covered, exists=text is not None), quote)

    def _label_cause(self, label: SpanLabel, wanted: Wanted, covered: Coverage, *, exists: bool) -> Cause:
        if exists and not wanted.places:
            hint = nearest_quote(label, self._retriever.text_of(label.doc_id))
            return Cause("stale_source", f"Its text no longer holds {described(label)}.{hint}")
        if fault := self._fault(label.doc_id):
            return fault
        within_k = self._retrieved.passages(self._k)
        touching = [
            place
            for place, hit in enumerate(within_k)
            if hit.doc_id == label.doc_id and wanted.touched_by(hit.start, hit.end)
        ]
        if label_coverage(label, _places(within_k), self._retriever.text_of) > covered:
            return self._budget_loss(next(place for place in touching if place >= self._listed))
        if covered is Coverage.PARTIAL:
            held = ", ".join(f"{within_k[at].start}–{within_k[at].end}" for at in touching if at < self._listed)
            start, end = wanted.places[0]
            return Cause("split_span", f"The span runs over characters {start}–{end}; the hits hold only {held}.")
        return self._absence(wanted)

    def _fault(self, doc_id: str) -> Cause | None:
        view = self._retriever.view
        if view is None:
            return None
        if fault := source_fault(view, doc_id):
            meant = meant_id(view, without_point(doc_id)) if fault.name == "missing_source" else None
            return Cause(fault.name, f'{fault.evidence} Did you mean "{meant}"?') if meant else fault
        document, truth = view.document(doc_id), true_attributes(self._case).get(doc_id)
        if document and truth and (wrong := misperceived(document.metadata, truth)):
            errors = "; ".join(f"its {name} was seen as {seen}, but is {true}" for name, (seen, true) in wrong.items())
            return Cause("perception", f"The picture was described wrongly: {errors}.")
        return None

    def _budget_loss(self, place: int) -> Cause:
        words = sum(count_words(hit.text) for hit in self._retrieved.passages(place + 1))
        evidence = (
            f"It came at rank {place + 1}; reading that far takes {words} words, and the budget is {self._budget}."
        )
        return Cause("budget_loss", evidence)

    @cached_property
    def _returned(self) -> list[tuple[str, int, int]]:
        return _places(self._retrieved.passages(self._listed))


def _places(hits: Sequence[Passage]) -> list[tuple[str, int, int]]:
    return [(hit.doc_id, hit.start, hit.end) for hit in hits]


def _distance(miss: Miss) -> int:
    """How far a miss was from being found."""
    near = ("split_span", "budget_loss", "outranked", "lexical_mismatch", "not_returned")
    return near.index(miss.cause) if miss.cause in near else len(near) + len(CAUSES) - list(CAUSES).index(miss.cause)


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
