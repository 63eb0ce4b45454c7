"""A report as one self-contained HTML page, and as a notebook's table.

Every case gets a row. Its misses and hits are added, worst case first, until the page has its size.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from whyrank.evaluation.groups import evident_keys, grouped, names_by_case
from whyrank.evaluation.model_labels import is_model_labelled
from whyrank.evaluation.significance import TIE
from whyrank.layout import Span
from whyrank.model import Document, StageRank
from whyrank.search.diagnosis.causes import CAUSES
from whyrank.search.passages import Passage
from whyrank.text.citation import cite
from whyrank.text.matches import find_matches
from whyrank.workbench.experiments.case_result import CaseResult, Miss
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.reports import plot, summary
from whyrank.workbench.reports.layout import Table, render_page

PAGE_BYTES = 4_000_000  # Of these data. The rest of a page is small, so that it can be mailed.
_WHOLE_ROWS = 20
_EXPLAINED_ROWS = 100  # Those whose hits show their matches and arithmetic.
_SHOWN = 20  # Hits of such a row, and misses of any.
_BRIEF_HITS = 5
_CHARACTERS = 800
_LEAD_IN = 200


class Excerpt(Struct, frozen=True):
    title: str
    citation: str
    text: str


class ShownMiss(Struct, omit_defaults=True):
    doc_id: str
    cause: str
    evidence: str
    stages: Sequence[StageRank]
    quote: str | None = None
    excerpt: int | None = None  # Its place among the page's excerpts.
    marks: Sequence[Span] = ()  # In the excerpt's code points.


class ShownHit(Struct, omit_defaults=True):
    id: str
    excerpt: int
    score: str
    grade: int | None = None
    marks: Sequence[Span] = ()
    steps: Sequence[str] = ()
    arithmetic: Table | None = None


class Row(Struct, omit_defaults=True):
    case: int  # Its place among the page's cases.
    status: str
    values: list[float | None]
    causes: list[str]
    change: float | None  # On the leading measure, since the first run or the baseline.
    counts: tuple[int, int]  # Of all its misses and hits.
    leaks: Sequence[str] = ()
    unknown: Sequence[str] = ()
    misses: list[ShownMiss] | None = None  # None where the page has no room for them.
    hits: list[ShownHit] | None = None


class ShownRun(Struct):
    label: str
    against: str | None
    rows: list[Row]  # The worst first.


class ShownCase(Struct, omit_defaults=True):
    id: str
    query: str
    groups: Sequence[str] = ()
    model_labelled: bool = False


class PageCases(Struct):
    measures: list[str]
    lead: int  # The place of the leading measure.
    rel: int
    opening: int  # The run that is shown first.
    cases: list[ShownCase]
    runs: list[ShownRun]
    excerpts: list[Excerpt]

    def to_dict(self) -> Any:
        return msgspec.to_builtins(self)


def cases_for_script(findings: Findings) -> PageCases:
    runs = [_run(findings, run) for run in findings.runs]
    lead, opening = list(findings.columns).index(findings.lead), min(1, len(runs) - 1)
    page = PageCases(list(findings.columns.values()), lead, findings.runs[0].rel, opening, _cases(findings), runs, [])
    details = _Details(page)
    for wanted in _by_worth(findings, page):
        if not details.add(wanted):
            break
    return page


def _cases(findings: Findings) -> list[ShownCase]:
    groups = findings.groups or {key: grouped(findings.cases, key) for key in evident_keys(findings.cases)}
    names = {key: names_by_case(each) for key, each in groups.items()}
    return [
        ShownCase(
            case.id,
            _shortened(case.query),
            [_shortened(f"{key}: {name}") for key in names for name in names[key][case.id]],
            is_model_labelled(case),
        )
        for case in findings.cases
    ]


def _run(findings: Findings, run: MeasuredRun) -> ShownRun:
    first, lead = findings.runs[0], run.columns[findings.lead].name
    before, against = findings.before.get(run.label, {}), "the baseline" if run.label in findings.before else None
    if not against and run is not first:
        before, against = first.values[first.columns[findings.lead].name], first.label
    rows = []
    for place, case in enumerate(run.cases):
        values = [case.measures.get(run.columns[column].name) for column in findings.columns]
        change = case.measures[lead] - before[case.id] if case.id in before and lead in case.measures else None
        rows.append(
            Row(
                place,
                case.status,
                [None if value is None else round(value, 6) for value in values],
                [*["leak"] * bool(case.leaks), *case.causes],
                0 if change is not None and abs(change) <= TIE else change,
                (len(case.misses), case.listed),
                case.leaks,
            )
        )

    merits = [lead, *(measure.name for measure in run.columns.values() if measure.family.higher_is_better)]

    def badness(row: Row) -> tuple[float, ...]:
        """Leaks, then the greatest losses, then the lowest values; among equals, what lay furthest down."""
        case = run.cases[row.case]
        furthest = max((depth or float("inf") for depth in case.depths), default=0)
        # A case without spans has no SpanRecall, and is placed by the next measure that it has.
        value = next((case.measures[name] for name in merits if name in case.measures), float("inf"))
        return not row.leaks, min(row.change or 0, 0), value, -furthest

    return ShownRun(run.label, against, sorted(rows, key=badness))


class _Wanted(NamedTuple):
    run: MeasuredRun
    row: Row
    part: str  # `misses`, `hits` or `explained`.


def _by_worth(findings: Findings, page: PageCases) -> Iterator[_Wanted]:
    """The worst cases whole, then the misses of the others, then their first hits."""
    runs = list(zip(findings.runs, page.runs, strict=True))
    order = [(run, shown.rows[at]) for at in range(len(page.cases)) for run, shown in runs]
    for rows, part in (
        (order[:_WHOLE_ROWS], "misses"),
        (order[:_WHOLE_ROWS], "explained"),
        (order[_WHOLE_ROWS:], "misses"),
        (order[_WHOLE_ROWS:_EXPLAINED_ROWS], "explained"),
        (order[_EXPLAINED_ROWS:], "hits"),
    ):
        yield from (_Wanted(run, row, part) for run, row in rows)


class _Details:
    """Fills rows, and keeps count of the page's size. A passage that many cases share is stored once."""

    def __init__(self, page: PageCases) -> None:
        self._page, self._room = page, PAGE_BYTES - _size(page)
        self._places: dict[Excerpt, int] = {}

    def add(self, wanted: _Wanted) -> bool:
        """Whether there is room for more."""
        run, row, part = wanted
        case = run.cases[row.case]
        if part == "misses":
            row.misses, row.unknown = list(map(self._miss, case.misses[:_SHOWN])), case.unknown_terms[:_SHOWN]
        elif part == "explained":
            row.hits = [self._explained(run, case, hit) for hit in case.hits[:_SHOWN]]
        else:
            row.hits = [self._hit(run, case, place) for place in range(min(case.listed, _BRIEF_HITS))]
        added = _size((row.misses, row.unknown) if part == "misses" else row.hits) + len(',"misses":,"unknown":')
        self._room -= added
        return self._room > 0

    def _miss(self, miss: Miss) -> ShownMiss:
        quote = miss.quote and _shortened(miss.quote)
        shown = ShownMiss(miss.doc_id, miss.cause, _shortened(miss.evidence), miss.stages, quote)
        if document := miss.document:
            chunk = miss.passage or Passage("", "")
            start, end = chunk.start, chunk.end
            if miss.places:
                first, last = next((at for at in miss.places if at[0] < end and start < at[1]), miss.places[0])
                start, end = max(min(start, first) if end else first, first - _LEAD_IN), max(end, last)
                shown.marks = [(first - start, last - start)]
            shown.excerpt = self._excerpt(document, start, end, document.text[start:end])
        return shown

    def _hit(self, run: MeasuredRun, case: CaseResult, place: int) -> ShownHit:
        hit, score, view = case.retrieved.passage(place), case.retrieved.scores[place], run.retriever.view
        excerpt = self._excerpt(view.document(hit.doc_id) if view else None, hit.start, hit.end, hit.text)
        grade = (case.case.relevant or {}).get(hit.doc_id)
        return ShownHit(hit.id, excerpt, "" if score is None else summary.figure(score), grade)

    def _explained(self, run: MeasuredRun, case: CaseResult, hit: Passage) -> ShownHit:
        shown, view = self._hit(run, case, hit.rank - 1), run.retriever.view
        if hit.arithmetic and view:
            terms = {term.term: 1.0 for term in hit.arithmetic.terms if term.tf}
            shown.marks = find_matches(view.settings.analyzer, hit.text[:_CHARACTERS], terms) if terms else ()
            shown.steps, shown.arithmetic = hit.arithmetic.steps, summary.arithmetic(hit.arithmetic)
        return shown

    def _excerpt(self, document: Document | None, start: int, end: int, text: str) -> int:
        title, citation = (document.title, cite(document, start, end)) if document else ("", "")
        excerpt = Excerpt(_shortened(title), _shortened(citation), _shortened(text))
        if excerpt not in self._places:
            self._places[excerpt] = len(self._page.excerpts)
            self._page.excerpts.append(excerpt)
            self._room -= _size(excerpt) + 1
        return self._places[excerpt]


def _shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS else text[:_CHARACTERS] + " …"


def _size(value: object) -> int:
    """In a page, each of <, >, & and ' is written as an escape of six bytes."""
    encoded = msgspec.json.encode(value)
    return len(encoded) + 5 * sum(map(encoded.count, b"<>&'"))


# A report as one self-contained HTML page, and as a notebook's table.

_WORST = 5
_LABEL_PROBLEMS = 300


def render(findings: Findings) -> str:
    cases = cases_for_script(findings)
    opening = cases.runs[cases.opening]
    return render_page(
        "report.html",
        script="report.js",
        report=findings,
        summary=summary,
        causes=CAUSES,
        most=max((count for run in findings.runs for count in run.causes.values()), default=0),
        by_depth=plot.by_depth(findings),
        by_words=plot.by_words(findings) if findings.view else None,
        problems=findings.label_problems[:_LABEL_PROBLEMS],
        opening=opening,
        worst=[(cases.cases[row.case], row) for row in opening.rows[:_WORST] if row.causes or (row.change or 0) < 0],
        cases=cases.to_dict(),
    )


def notebook_table(findings: Findings) -> str:
    return render_page("notebook.html", report=findings, summary=summary)
