"""What remedies are proposed from, and what is left for a person: the misses, and a sample of the documents."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from whyrank.evaluation.cases import Case
from whyrank.index.views.view import View
from whyrank.model import Chunk
from whyrank.search.selection import DEFAULT_K, SearchOptions, select
from whyrank.search.suggestions import suggestions
from whyrank.text.languages import SAMPLES, collection_language
from whyrank.workbench.experiments.case_result import Miss
from whyrank.workbench.improve.candidates import Candidate
from whyrank.workbench.improve.selection import Ids, Values, groups_of
from whyrank.workbench.improve.trials import Trials

_SAMPLED_CHUNKS, _READ_CHARACTERS = 400, 600
_ADVICE = {
    "missing_source": "Add the document, or correct its id in the case.",
    "stale_source": "Quote the present text, or label the document that replaced it.",
    "ineligible": "Change the policy or the document's metadata, or mark the case unanswerable.",
    "perception": "Correct the picture or its description.",
    "not_ingested": "Add it to your store.",
    "outdated_copy": "Ingest the document again.",
    "filtered_out": "Check your store's filter.",
}
_SUGGESTIONS, _CANDIDATES = 8, 3


class Evidence:
    def __init__(self, trials: Trials, start: Candidate) -> None:
        self.trials, self.method, self.cases = trials, trials.method(start), trials.objective.cases
        # Without what was learned from these very cases, which would hide their misses.
        self.run = trials.run(replace(start, questions=0.0, linear=False), frozenset())

    @cached_property
    def misses(self) -> Mapping[str, Sequence[Miss]]:
        return {case.id: case.misses for case in self.run.cases}

    @cached_property
    def chunks(self) -> list[Chunk]:
        """Evenly spread over the eligible ones. On a cluster there are none."""
        view = self.method.view.local
        return list(map(view.chunk, view.numbers[:: 1 + view.size // _SAMPLED_CHUNKS].tolist())) if view else []

    @cached_property
    def language(self) -> str:
        """Text around each chunk is read too, as a tiny chunk tells nothing."""
        chunks = self.chunks[:: 1 + len(self.chunks) // SAMPLES]
        return collection_language(
            [chunk.document.text[chunk.start : chunk.start + _READ_CHARACTERS] for chunk in chunks]
        )

    @cached_property
    def misspelt(self) -> Ids:
        return self._cases_where(lambda case: bool(suggestions(self.method, case.query)))

    @cached_property
    def with_copies(self) -> Ids:
        chosen = select(self.method, [case.asked for case in self.cases], DEFAULT_K, SearchOptions(collapse=True))
        return frozenset(case.id for case, hits in zip(self.cases, chosen, strict=True) if hits.copies)

    def _cases_where(self, holds: Callable[[Case], bool]) -> Ids:
        return frozenset(case.id for case in self.cases if holds(case))


class Situation(NamedTuple):
    """What a remedy may look at. Of the cases, that is `ids` alone, or the cross-validation would leak."""

    now: Candidate
    ids: Ids
    evidence: Evidence

    @property
    def view(self) -> View:
        return self.evidence.trials.method(self.now).view

    @property
    def chunks(self) -> Sequence[Chunk]:
        return self.evidence.chunks

    @property
    def is_cut(self) -> bool:
        """Whether most chunks are a part of their document."""
        view, chunks = self.view, self.chunks[:: 1 + len(self.chunks) // 50]
        return 2 * sum(len(view.chunks_of(chunk.document.id)) > 1 for chunk in chunks) > len(chunks)

    @property
    def value(self) -> float:
        values = self.evidence.trials.values(self.now, self.ids)
        return statistics.fmean(values[case_id] for case_id in self.ids)

    @property
    def answers(self) -> list[list[str]]:
        """The relevant documents of each case."""
        grades = (case.relevant or {} for case in self.evidence.cases if case.id in self.ids)
        return [[doc_id for doc_id, grade in its.items() if grade > 0] for its in grades]

    @property
    def causes(self) -> Counter[str]:
        return Counter(miss.cause for case_id in self.ids for miss in self.evidence.misses[case_id])

    def share(self, some: Ids) -> str:
        return f"{len(some & self.ids):,} of {len(self.ids):,} questions"


def for_a_person(misses: Mapping[str, Sequence[Miss]]) -> list[dict[str, Any]]:
    """The misses that no setting mends: one entry for each document and cause, the one that most cases need first."""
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
    """A word that several unlike questions use, all in vain, and a rare word that each one's answer has in its place.

    One question is no evidence: any rare word of its answer would mend it.
    """
    view, groups = evidence.method.view, groups_of(evidence.cases)
    asking, instead = defaultdict[str, list[str]](list), dict[str, dict[str, str]]()
    spelt: dict[str, str] = {}
    for case in evidence.cases:
        asked, answers = _words(view, evidence.method.rewritten(case.query).text), dict[str, str]()
        for miss in evidence.misses[case.id] if values[case.id] == 0 else ():
            if miss.cause not in _ADVICE and (document := view.document(miss.doc_id)):
                answers |= _words(view, f"{document.title} {miss.quote or ''}".strip() or document.text[:200])
        spelt, instead[case.id] = asked | spelt, {term: word for term, word in answers.items() if term not in asked}
        for term in asked:
            asking[term].append(case.id if term not in answers else "")
    found: list[dict[str, Any]] = []
    for term, ids in sorted(asking.items(), key=lambda entry: (-len(entry[1]), entry[0])):
        if all(ids) and len({groups[case_id] for case_id in ids}) > 1:
            shared = sorted(set.intersection(*(set(instead[case_id]) for case_id in ids)))
            rare = [(df, other) for other, df in zip(shared, view.dfs(shared), strict=True) if df <= 1 + view.size / 20]
            if words := [instead[ids[0]][other] for _, other in sorted(rare)[:_CANDIDATES]]:
                found.append({"word": spelt[term], "candidates": words, "cases": sorted(ids)})
    # Where the same questions share several words, the one that is rarest in the documents is what they lack.
    found.sort(key=lambda each: (-len(each["cases"]), view.dfs(list(_words(view, each["word"])))))
    firsts = {tuple(each["cases"]): each for each in reversed(found)}
    return [each for each in found if firsts[tuple(each["cases"])] is each][:_SUGGESTIONS]


def _words(view: View, text: str) -> dict[str, str]:
    """By their terms."""
    analyzer = view.settings.analyzer
    words = (word.lower() for token in analyzer.tokens(text) for word in analyzer.words_of(token) if word.isalpha())
    return {terms[0]: word for word in words if (terms := analyzer.token_terms(word))}
