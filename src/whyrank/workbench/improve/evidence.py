"""What remedies are proposed from, and what is left for a person: the misses, and a sample of the documents."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from whyrank.evaluation.cases import Case
from whyrank.index.views.view import View
from whyrank.model import Chunk
from whyrank.search.selection import SearchOptions, select
from whyrank.search.suggestions import suggestions
from whyrank.text.matches import dropped_words
from whyrank.workbench.audit.checks import Sample
from whyrank.workbench.experiments.case_result import Miss
from whyrank.workbench.improve.candidates import Candidate
from whyrank.workbench.improve.selection import Ids, Values
from whyrank.workbench.improve.trials import Trials
from whyrank.workbench.retrievers.retriever import DEFAULT_K


class Evidence:
    def __init__(self, trials: Trials, start: Candidate) -> None:
        self.trials, self.method, self.cases = trials, trials.method(start), trials.objective.cases
        self._start = start

    @cached_property
    def misses(self) -> Mapping[str, Sequence[Miss]]:
        return {case.id: case.misses for case in self.trials.run(self._start).cases}

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.method.view)

    @cached_property
    def misspelt(self) -> Ids:
        return self._cases_where(lambda case: bool(suggestions(self.method, case.query)))

    @cached_property
    def with_dropped_words(self) -> Ids:
        return self._cases_where(lambda case: bool(dropped_words(self.method.view.settings.analyzer, case.query)))

    @cached_property
    def with_copies(self) -> Ids:
        chosen = select(self.method, [case.query for case in self.cases], DEFAULT_K, SearchOptions(collapse=True))
        return frozenset(case.id for case, hits in zip(self.cases, chosen, strict=True) if hits.copies)

    def _cases_where(self, holds: Callable[[Case], bool]) -> Ids:
        return frozenset(case.id for case in self.cases if holds(case))


class Situation(NamedTuple):
    """What a remedy may look at. Of the cases, that is `ids` alone, or the cross-validation would leak."""

    setup: Candidate
    ids: Ids
    evidence: Evidence

    @property
    def view(self) -> View:
        return self.evidence.trials.method(self.setup).view

    @property
    def chunks(self) -> Sequence[Chunk]:
        return self.evidence.sample.chunks

    @property
    def causes(self) -> Counter[str]:
        return Counter(miss.cause for case_id in self.ids for miss in self.evidence.misses[case_id])

    def share(self, some: Ids) -> str:
        return f"{len(some & self.ids):,} of {len(self.ids):,} questions"


# The misses that no setting can mend, as a short list for a person, and synonyms for a person to review.

_ADVICE = {
    "missing_source": "Add the document, or correct its id in the case.",
    "stale_source": "Quote the present text, or label the document that replaced it.",
    "ineligible": "Change the policy or the document's metadata, or mark the case unanswerable.",
    "perception": "Correct the picture or its description.",
}
_SUGGESTIONS, _CANDIDATES, _READ_CHARACTERS = 8, 3, 2000


def for_a_person(misses: Mapping[str, Sequence[Miss]]) -> list[dict[str, Any]]:
    """One entry for each document and cause, the one that most cases need first."""
    found = defaultdict[tuple[str, str], list[tuple[str, Miss]]](list)
    for case_id, miss in ((case_id, miss) for case_id, its in misses.items() for miss in its if miss.cause in _ADVICE):
        found[miss.cause, miss.doc_id].append((case_id, miss))
    return [
        {
            "cause": cause,
            "doc_id": doc_id,
            "cases": sorted({case_id for case_id, _ in its}),
            "evidence": its[0][1].evidence,
            "advice": _ADVICE[cause],
        }
        for (cause, doc_id), its in sorted(found.items(), key=lambda entry: (-len(entry[1]), entry[0]))
    ]


def suggested_synonyms(evidence: Evidence, values: Values) -> list[dict[str, Any]]:
    """Where a question and its answer still share no word: a word of the question, and the answer's telling words."""
    view, cases = evidence.method.view, defaultdict[str, list[str]](list)
    candidates = defaultdict[str, Counter[str]](Counter)
    for case in (case for case in evidence.cases if values[case.id] < 1):
        asked = _rarest_first(view, case.query)
        unknown = [word for word, df in asked if not df] or [word for word, _ in asked[: bool(case.spans)]]
        for text in _missed_texts(view, evidence.misses[case.id]):
            for word in unknown:
                cases[word].append(case.id)
                candidates[word].update({other: 1 / df for other, df in _rarest_first(view, text) if df})
    return [
        {
            "word": word,
            "candidates": [other for other, _ in candidates[word].most_common(_CANDIDATES)],
            "cases": sorted(set(cases[word])),
        }
        for word in sorted(cases, key=lambda word: (-len(set(cases[word])), word))[:_SUGGESTIONS]
    ]


def _missed_texts(view: View, misses: Sequence[Miss]) -> Iterator[str]:
    for miss in misses:
        if miss.cause == "lexical_mismatch" and (document := view.document(miss.doc_id)):
            yield miss.quote or document.title or document.text[:_READ_CHARACTERS]


def _rarest_first(view: View, text: str) -> list[tuple[str, int]]:
    """The text's words, as it spells them, with their df."""
    analyzer = view.settings.analyzer
    words = [word for word in dict.fromkeys(analyzer.tokens(text)) if analyzer.token_terms(word) and word.isalpha()]
    return sorted(
        zip(words, view.dfs([analyzer.token_terms(word)[0] for word in words]), strict=True), key=lambda pair: pair[1]
    )
