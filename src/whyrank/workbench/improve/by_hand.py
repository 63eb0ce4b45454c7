"""The misses that no setting can mend, as a short list for a person, and synonyms for a person to review."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from whyrank.index.views.view import View
from whyrank.workbench.experiments.case_result import Miss
from whyrank.workbench.improve.evidence import Evidence
from whyrank.workbench.improve.selection import Values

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
