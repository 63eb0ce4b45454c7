"""A report as one self-contained HTML page, and as a notebook's table.

`templates/report.js` draws the cases from data. Every case gets a row, and its misses and hits are added, worst case
first, until the page has its size.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from whyrank.evaluation.groups import evident_keys, grouped, names_by_case
from whyrank.evaluation.model_labels import is_model_labelled
from whyrank.evaluation.significance import TIE
from whyrank.model import Document
from whyrank.search.diagnosis.causes import CAUSES
from whyrank.search.passages import Passage
from whyrank.text.citation import cite
from whyrank.text.matches import find_matches
from whyrank.text.rendering import blocks_of, typed_words
from whyrank.workbench.experiments.case_result import CaseResult, Miss
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.reports import plot, summary
from whyrank.workbench.reports.layout import render_page

Shown = dict[str, Any]  # The script's types say what each holds.

PAGE_BYTES = 4_000_000  # Of these data. The rest of a page is small, so that it can be mailed.
_WORST = 5
_LISTED = 300  # Labels to mend, and changed questions.
_WHOLE_ROWS = 20
_EXPLAINED_ROWS = 100  # Those whose hits show their matches and arithmetic.
_SHOWN = 20  # Hits of such a row, and misses of any.
_BRIEF_HITS = 5
_TURNS = 4
_CHARACTERS = 1000
_LEAD_IN = 200


def render(findings: Findings) -> str:
    data = _data(findings)
    opening = data["runs"][data["opening"]]
    worst = [row for row in opening["rows"][:_WORST] if row["causes"] or (row["change"] or 0) < 0]
    return render_page(
        "report.html",
        script="report.js",
        report=findings,
        summary=summary,
        causes=CAUSES,
        most=max((count for run in findings.runs for count in run.causes.values()), default=0),
        by_depth=plot.by_depth(findings),
        by_words=plot.by_words(findings) if findings.view else None,
        listed=_LISTED,
        opening=opening,
        worst=[(data["cases"][row["case"]], row) for row in worst],
        cases=msgspec.to_builtins(data),
    )


def notebook_table(findings: Findings) -> str:
    return render_page("notebook.html", report=findings, summary=summary)


def _data(findings: Findings) -> Shown:
    data: Shown = {
        "measures": list(findings.columns.values()),
        "lead": list(findings.columns).index(findings.lead),
        "rel": findings.runs[0].rel,
        "opening": min(1, len(findings.runs) - 1),  # The run that is shown first.
        "cases": _cases(findings),
        "runs": [_run(findings, run) for run in findings.runs],
        "excerpts": [],
    }
    details = _Details(data)
    for case, row, part in _by_worth(findings, data):
        if not details.add(case, row, part):
            break
    return data


def _filled(**fields: Any) -> Shown:
    return {name: value for name, value in fields.items() if value not in (None, "", [], ()) and value is not False}


def _cases(findings: Findings) -> list[Shown]:
    groups = findings.groups or {key: grouped(findings.cases, key) for key in evident_keys(findings.cases)}
    names = {key: names_by_case(each) for key, each in groups.items()}
    return [
        {"id": case.id, "query": _shortened(case.query)}
        | _filled(
            groups=[_shortened(f"{key}: {name}") for key in names for name in names[key][case.id]],
            model_labelled=is_model_labelled(case),
        )
        for case in findings.cases
    ]


def _run(findings: Findings, run: MeasuredRun) -> Shown:
    """A row's `change` is on the leading measure, since the baseline or else the first run."""
    first, lead = findings.runs[0], run.columns[findings.lead].name
    before, against = findings.before.get(run.label, {}), "the baseline" if run.label in findings.before else None
    if not against and run is not first:
        before, against = first.values[first.columns[findings.lead].name], first.label
    merits = [lead, *(measure.name for measure in run.columns.values() if measure.family.higher_is_better)]

    def row(place: int, case: CaseResult) -> Shown:
        values = [case.measures.get(run.columns[column].name) for column in findings.columns]
        change = case.measures[lead] - before[case.id] if case.id in before and lead in case.measures else None
        return {
            "case": place,
            "status": case.status,
            "values": [None if value is None else round(value, 6) for value in values],
            "causes": [*["leak"] * bool(case.leaks), *case.causes],
            "change": 0 if change is not None and abs(change) <= TIE else change,
            "counts": (len(case.misses), case.listed),
        } | _filled(leaks=case.leaks, weak=bool(case.support and case.support.weak))

    def badness(row: Shown) -> tuple[float, ...]:
        """Leaks, then the greatest losses, then the lowest values; among equals, what lay furthest down."""
        case = run.cases[row["case"]]
        furthest = max((depth or float("inf") for depth in case.depths), default=0)
        # A case without spans has no SpanRecall, and is placed by the next measure that it has.
        value = next((case.measures[name] for name in merits if name in case.measures), float("inf"))
        return not case.leaks, min(row["change"] or 0, 0), value, -furthest, "weak" not in row

    rows = sorted((row(place, case) for place, case in enumerate(run.cases)), key=badness)
    return {"label": run.label, "against": against, "rows": rows}


def _by_worth(findings: Findings, data: Shown) -> Iterator[tuple[CaseResult, Shown, str]]:
    """The worst cases whole, then the misses of the others, then their first hits."""
    runs = list(zip(findings.runs, data["runs"], strict=True))
    order = [(run, shown["rows"][at]) for at in range(len(findings.cases)) for run, shown in runs]
    for rows, part in (
        (order[:_WHOLE_ROWS], "misses"),
        (order[:_WHOLE_ROWS], "explained"),
        (order[_WHOLE_ROWS:], "misses"),
        (order[_WHOLE_ROWS:_EXPLAINED_ROWS], "explained"),
        (order[_EXPLAINED_ROWS:], "hits"),
    ):
        yield from ((run.cases[row["case"]], row, part) for run, row in rows)


class _Details:
    """Fills rows, and keeps count of the page's size. A passage that many cases share is stored once."""

    def __init__(self, data: Shown) -> None:
        self._excerpts, self._room = data["excerpts"], PAGE_BYTES - _size(data)
        self._places: dict[tuple[str, int, str], int] = {}

    def add(self, case: CaseResult, row: Shown, part: str) -> bool:
        """Whether there is room for more."""
        if part == "misses":
            added = _filled(
                misses=list(map(self._miss, case.misses[:_SHOWN])),
                unknown=case.unknown_terms[:_SHOWN],
                support=case.support and case.support.why,
                failure=case.failure and _shortened(case.failure),
                history=[(turn.role, _shortened(turn.content, _LEAD_IN)) for turn in case.case.history[-_TURNS:]],
            )
        elif part == "explained":
            added = {"hits": [self._hit(case, hit.rank - 1, hit) for hit in case.hits[:_SHOWN]]}
        else:
            added = {"hits": [self._hit(case, place) for place in range(min(case.listed, _BRIEF_HITS))]}
        self._room -= _size(added)
        row |= added if self._room > 0 else {}
        return self._room > 0

    def _miss(self, miss: Miss) -> Shown:
        shown = {"doc_id": miss.doc_id, "cause": miss.cause, "evidence": _shortened(miss.evidence)}
        shown |= _filled(quote=miss.quote and _shortened(miss.quote), remedies=miss.remedies)
        if document := miss.document:
            chunk = miss.passage or Passage("", "")
            start, end, marks = chunk.start, chunk.end, []
            if miss.places:
                marks = [next((at for at in miss.places if at[0] < end and start < at[1]), miss.places[0])]
                first, last = marks[0]
                line = document.text.rfind("\n", max(0, first - _LEAD_IN), first) + 1 or first
                start, end = start if end and first - _LEAD_IN <= start <= first else line, max(end, last)
            shown |= _filled(excerpt=self._excerpt(document, document, start, end), marks=marks)
        return shown | {"stages": miss.stages}

    def _hit(self, case: CaseResult, place: int, explained: Passage | None = None) -> Shown:
        hit, score, view = case.retrieved.passage(place), case.retrieved.scores[place], case.view
        document = view.document(hit.doc_id) if view else None
        if document and document.text[hit.start : hit.end] == hit.text:
            excerpt = self._excerpt(document, document, hit.start, hit.end)
        else:  # It is shown as their retriever gave it.
            excerpt = self._excerpt(None, Document(hit.id, hit.text), 0, len(hit.text))
        shown = {"id": hit.id, "excerpt": excerpt, "score": "" if score is None else summary.figure(score)}
        shown |= _filled(grade=(case.case.relevant or {}).get(hit.doc_id))
        if explained and (arithmetic := explained.arithmetic) and view:
            analyzer, text = view.settings.analyzer, hit.text[:_CHARACTERS]
            terms = {term.term: 1.0 for term in arithmetic.terms if term.tf}
            marks: Sequence[tuple[int, int]] = find_matches(analyzer, text, terms) if terms else ()
            shown |= _filled(
                marks=[(hit.start + start, hit.start + end) for start, end in marks], steps=arithmetic.steps
            )
            shown["arithmetic"] = summary.arithmetic(arithmetic, typed_words(analyzer, [case.query, text]))
        return shown

    def _excerpt(self, cited: Document | None, document: Document, start: int, end: int) -> int:
        """Its place among the page's excerpts."""
        last = min(end, start + _CHARACTERS)
        if (key := (document.id, start, document.text[start:last])) not in self._places:
            title, citation = (cited.title, cite(cited, start, end)) if cited else ("", "")
            excerpt = {"title": _shortened(title), "citation": _shortened(citation)}
            excerpt |= _filled(blocks=blocks_of(document, start, last), cut=last < end)
            self._places[key] = len(self._excerpts)
            self._excerpts.append(excerpt)
            self._room -= _size(excerpt) + 1
        return self._places[key]


def _shortened(text: str, most: int = _CHARACTERS) -> str:
    return text if len(text) <= most else text[:most] + " …"


def _size(value: object) -> int:
    """In a page, each of <, >, & and ' is written as an escape of six bytes."""
    encoded = msgspec.json.encode(value)
    return len(encoded) + 5 * sum(map(encoded.count, b"<>&'"))
