"""The sentences and tables of a report, as plain text that each format lays out and escapes in its own way."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from whyrank.evaluation.model_labels import is_model_labelled, model_labels
from whyrank.model import Arithmetic
from whyrank.search.diagnosis.causes import CAUSES, CHECKS
from whyrank.text.words import some
from whyrank.workbench.experiments.case_result import CaseResult
from whyrank.workbench.experiments.findings import Contrast, Findings, Gate
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.reports.layout import Table
from whyrank.workbench.retrievers.external import External, UserFunction

_SPLITS = {
    "test": "These cases are a test.",
    "dev": "These cases are development data, not a test.",
    "train": "These cases are training data, not a test.",
}
_VERDICTS = {
    "higher": "better",
    "lower": "worse",
    "unclear": "no clear difference",
    "too_few": "cannot tell: too few cases differ",
}
_DEPTHS = (1, 5, 10, 20, 50, 100, 1000)
DEPTHS_CAPTION = "Recall by depth, in hits read"


def figure(value: float | None, name: str = "") -> str:
    return "-" if value is None else f"{value:.1f}" if name.startswith("Words") else f"{value:.4f}"


def standing(findings: Findings) -> list[str]:
    """How far the figures can be trusted."""
    mixture = f"These cases mix splits ({findings.split}): as a whole they are development data, not a test."
    frozen = [str(findings.frozen["summary"])] if findings.frozen else []
    return [_SPLITS.get(findings.split, mixture), *frozen, *labelling(findings)]


def notes(findings: Findings) -> list[str]:
    """What of `standing` calls for something to be done. That development data is no test does not."""
    split, *others = standing(findings)
    if findings.frozen and (
        findings.frozen.get("settings_match", False) is None or any(g.measure == "frozen" for g in findings.gates)
    ):
        del others[0]
    return [split, *others] if "+test" in findings.split else others


def labelling(findings: Findings) -> list[str]:
    """Nothing where no model has touched any case."""
    if not any(model_labels(case).model or is_model_labelled(case) for case in findings.cases):
        return []
    kept = sum(model_labels(case).accepted for case in findings.cases)
    drafts = f" A person accepted {kept:,} of the model's drafts." if kept else ""
    share = f"{findings.model_labelled:,} of {len(findings.cases):,} cases"
    lines = [f"Model-labelled, and not checked by a person: {share}.{drafts}"]
    if (found := findings.agreement) is None:
        return [*lines, "No person graded a pair that the model graded, so their agreement is unknown."]
    kappa = "" if found.kappa is None else f" (Cohen's kappa {found.kappa:.2f})"
    return [
        *lines,
        f"Of {found.pairs:,} pairs that a person graded too, they agree on relevance for {found.same_side:,}{kappa}, "
        f"and on the grade for {found.same_grade:,}.",
    ]


def answer_sentence(results: Sequence[CaseResult]) -> str:
    """One that anyone can repeat. Empty if no case has an answer."""
    if not (measured := [case for case in results if case.measured]):
        return ""
    where = ("the first hit", "the first two hits", "the first three hits")[measured[0].first - 1]
    found = sum(case.answered for case in measured)
    return f"The answer is in {where} for {found:,} of {counted(len(measured), 'question')}."


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def opening(findings: Findings) -> list[str]:
    """What a reader wants to know first."""
    lines = []
    for run in findings.runs:
        said = [*first_steps(run), answer_sentence(run.cases), _of_unlabelled(findings, run)]
        lines += [f"{run.label}: {line}" if findings.runs[1:] else line for line in said if line]
    return lines or ["No case has a relevant document, so nothing was measured."]


def first_steps(run: MeasuredRun) -> list[str]:
    """For a retriever that is not ours: its fault, if it has one, and the best remedy that was tried."""
    steps = []
    if run.fault:
        documents = Counter(miss.doc_id for case in run.cases for miss in case.misses if miss.cause == run.fault)
        named = some([doc_id for doc_id, _ in documents.most_common()], 3)
        steps.append(CHECKS[run.fault].advice.format(misses=_of_misses(run, run.causes[run.fault]), documents=named))
    for best in (remedy for remedy in run.remedies[:1] if remedy.found > remedy.lost):
        loss = f", and lose {best.lost or 'none'}"
        if best.untried:
            loss = f"{loss * bool(best.lost)}; it was not tried on {counted(best.untried, 'question')} without a miss"
        steps.append(f"{best.doing} would find {_of_misses(run, best.found)}{loss}.")
        if "keyword" in best.change and not run.retriever.knows_its_chunks:
            steps[-1] += " That searched your source, and not your store: give --stored to try it on your own chunks."
    return steps


def _of_misses(run: MeasuredRun, count: int) -> str:
    total = sum(run.causes.values())
    return f"{count:,} of your {total:,} misses" if total > 1 else "your one miss"


def remedies(findings: Findings) -> Table:
    several = len(findings.runs) > 1
    rows = [
        [*[run.label] * several, each.change, f"{each.found:,}", f"{each.lost:,}", f"{each.untried:,}"]
        for run in findings.runs
        for each in run.remedies
    ]
    return Table([*["run"] * several, "remedy", "finds", "loses", "not tried on"], rows, "<" * several + "<>>>")


def calls(findings: Findings) -> list[str]:
    """What a user's functions were asked, and what would let a diagnosis see more."""
    lines = []
    for run in {run.method: run for run in findings.runs}.values():
        retriever, unexplained = run.retriever, run.causes.keys() & {"outranked", "not_returned"}
        if isinstance(retriever, UserFunction):
            lines.append(f"{run.method} was called {counted(retriever.calls.made, 'time')}.")
            if unexplained and not any(case.outside.is_deep for case in run.cases if case.outside and case.misses):
                lines += ["Give it a parameter k, so that misses can be looked for further down."] * (
                    not retriever.calls.takes_k
                )
        if isinstance(retriever, External) and unexplained and not retriever.store and run.has_passages:
            lines.append("The chunks of your store (--stored, stored=) would give more causes.")
    return lines


def _of_unlabelled(findings: Findings, run: MeasuredRun) -> str:
    if findings.compared:
        changed = sum(change.run == run.label for change in findings.changed)
        questions = counted(findings.compared, "question")
        return f"The first hits changed for {changed:,} of {questions} without labels."
    if not findings.questions or run.support is None:
        return ""
    weak = sum(case.support.weak for case in run.cases if case.support)
    return f"The support is weak for {weak:,} of {counted(len(run.cases), 'question')} without labels."


def support(findings: Findings) -> list[str]:
    """How far `weak` can be trusted on these cases. Nothing where it was never said, and never should have been."""
    lines = []
    for run in findings.runs:
        if (counts := run.support) and (counts["false_alarms"] or counts["unanswerable"]):
            parts = {
                "unanswerable": "{catches:,} of {unanswerable:,} unanswerable",
                "answerable": "{false_alarms:,} of {answerable:,} answerable",
            }
            shares = " and ".join(part.format_map(counts) for kind, part in parts.items() if counts[kind])
            lines.append(f"{run.label}: " * bool(findings.runs[1:]) + f"The support is weak for {shares} questions.")
    return lines


def changes(findings: Findings) -> Table:
    several = len(findings.runs) > 1
    rows = [
        [*[each.run] * several, each.query, f"{each.count:,}", ", ".join(each.before), ", ".join(each.after)]
        for each in findings.changed
    ]
    return Table([*["run"] * several, "question", "asked", "before", "now"], rows, "<" * several + "<><<")


def gaps(findings: Findings) -> Table:
    rows = [[gap["subject"], f"{gap['count']:,}", gap["examples"][0]["query"], gap["summary"]] for gap in findings.gaps]
    return Table(["subject", "asked", "for example", "verdict"], rows, "<><<")


def verdict(findings: Findings) -> list[str]:
    """The opening, after what the gates said and before what the comparisons did."""
    failed, gates = sum(not gate.passed for gate in findings.gates), len(findings.gates)
    lines = [f"Gates failed: {failed} of {gates}." if failed else "Every gate passed."] if gates else []
    lines += opening(findings)
    heading, first = findings.columns[findings.lead], findings.runs[0]
    for run, column, outcome in findings.comparisons:
        if column == findings.lead:
            counts = f"{outcome.difference:+.4f}; {len(outcome.wins):,} won, {len(outcome.losses):,} lost"
            lines.append(f"{run.label} against {first.label} on {heading}: {_VERDICTS[outcome.verdict]} ({counts}).")
    return lines


def setup(findings: Findings) -> list[str]:
    """What is needed to repeat the experiment."""
    first, lines = findings.runs[0], []
    if findings.view:
        settings = findings.view.settings.described()
        chunks = ", ".join(dict.fromkeys(run.settings["chunk"] for run in findings.runs))
        lines.append(
            f"Index {findings.index_version}: analyzer {settings['analyzer']}, chunk {chunks}, "
            f"title weight {settings['title_weight']}, policy {' and '.join(findings.policy) or 'none'}."
        )
    all_cutoffs = "; ".join(dict.fromkeys(str(run.cutoffs) for run in findings.runs))
    budget = " Every measure sees only what fits the budget." if first.budget else ""
    threshold = f" Relevant means a grade of {first.rel} or more." if first.rel != 1 else ""
    lines.append(f"Hits and misses at {all_cutoffs}.{budget}{threshold}")
    for run in findings.runs:
        if provenance := run.retriever.provenance():
            lines.append(f"{run.label}: {_spelt(provenance)}.")
    return lines


def _spelt(facts: Mapping[str, object]) -> str:
    """
    >>> _spelt({"encoder": {"name": "mini", "prefix": "", "version": None}, "seed": 0})
    'encoder (name mini), seed 0'
    """
    values = {name: f"({_spelt(value)})" if isinstance(value, Mapping) else value for name, value in facts.items()}
    return ", ".join(f"{name} {value}" for name, value in values.items() if value not in ("", None))


def averaging(findings: Findings) -> list[str]:
    """The denominators, and the gain formula."""
    first, cases = findings.runs[0], findings.cases
    fewer = [f"{name} over {len(values):,}" for name, values in first.values.items() if len(values) != first.queries]
    counts = {
        "unanswerable, left out": sum(case.labelled and not case.counted for case in cases),
        "without a relevant document, counted as 0": sum(case.counted and not case.answerable for case in cases),
        "whose call failed, left out": len(first.failed),
        "unlabelled, left out": sum(not case.labelled for case in cases),
    }
    parts = [f"Means over {first.queries:,} case{'' if first.queries == 1 else 's'}", *fewer]
    lines = ["; ".join(parts + [f"{count:,} {what}" for what, count in counts.items() if count]) + "."]
    lines += [
        f"{run.label} has no hits, and counts 0, for: {some(run.without_hits)}."
        for run in findings.runs
        if run.without_hits
    ]
    return lines + ["nDCG has linear gain: grade / log2(rank + 1)."] * ("nDCG" in findings.formulas)


def means(findings: Findings) -> Table:
    rows = [
        [
            run.label,
            *(figure(run.measures[run.columns[column].name], name) for column, name in findings.columns.items()),
        ]
        for run in findings.runs
    ]
    return Table(["run", *findings.columns.values()], rows, "<" + ">" * len(findings.columns))


def groups(findings: Findings, key: str) -> Table:
    several, rows = len(findings.runs) > 1, []
    for name, case_ids in findings.groups[key].items():
        for run in findings.runs:
            values = run.means_of(case_ids)
            figures = [
                figure(values[run.columns[column].name], heading) for column, heading in findings.columns.items()
            ]
            rows.append([name, *[run.label] * several, f"{len(case_ids):,}", *figures])
    header = [key, *["run"] * several, "cases", *findings.columns.values()]
    return Table(header, rows, "<" * (1 + several) + ">" * (1 + len(findings.columns)))


def depths(findings: Findings) -> Table:
    """Recall within so many hits. The last column is all that each run ever finds."""
    curves = {run.label: run.recall_by_depth for run in findings.runs if run.recall_by_depth}
    deepest = max((max(curve) for curve in curves.values()), default=0)
    shown = [depth for depth in _DEPTHS if depth < deepest]
    rows = [
        [label, *(figure(curve.get(depth, curve[max(curve)])) for depth in (*shown, deepest))]
        for label, curve in curves.items()
    ]
    return Table(["run", *(f"{depth:,}" for depth in (*shown, deepest))], rows, "<" + ">" * (len(shown) + 1))


def contrasts(findings: Findings, shown: Sequence[Contrast]) -> Table:
    rows = [
        [
            run.label,
            findings.columns[column],
            f"{outcome.difference:+.4f}",
            "{:+.4f} to {:+.4f}".format(*outcome.interval) if outcome.interval else "-",
            f"{outcome.adjusted_p_value:.4f}" if outcome.adjusted_p_value >= 0.0001 else "<0.0001",
            f"{len(outcome.wins)}/{len(outcome.losses)}/{len(outcome.ties)}",
            _VERDICTS[outcome.verdict],
        ]
        for run, column, outcome in shown
    ]
    return Table(["run", "measure", "difference", "95% interval", "p", "won/lost/tied", "verdict"], rows, "<<>>>><")


def contrasts_caption(findings: Findings) -> str:
    return f"Against {findings.runs[0].label} (paired randomisation test; p after Holm's correction)"


def won_and_lost(findings: Findings, most: int) -> list[str]:
    """On the first measure that was compared."""
    return [
        f"{run.label} {verb} on {findings.columns[column]}: {some(case_ids, most)}"
        for run, column, outcome in findings.comparisons[: len(findings.runs) - 1]
        for verb, case_ids in (("won", outcome.wins), ("lost", outcome.losses))
        if case_ids
    ]


def causes(findings: Findings) -> Table:
    present = [cause for cause in CAUSES if any(cause in run.causes for run in findings.runs)]
    rows = [[run.label, *(f"{run.causes.get(cause, 0):,}" for cause in present)] for run in findings.runs]
    return Table(["run", *present], rows if present else [], "<" + ">" * len(present))


def case_values(run: MeasuredRun) -> Table:
    rows = [
        [
            case.id,
            str(len(case.relevant)),
            *(figure(case.measures.get(name), name) for name in run.measures),
            case.query,
        ]
        for case in run.cases
        if case.case.counted
    ]
    return Table(["case", "relevant", *run.measures, "query"], rows, "<>" + ">" * len(run.measures) + "<")


def arithmetic(sum_of: Arithmetic, words: Mapping[str, str]) -> Table:
    """`words` are shown in place of their stems."""
    rows = [
        [
            words.get(term.term, term.term) + ("" if term.source == "query" else f" (+{term.source})"),
            *((f"{term.tf:g}", str(term.df), f"{term.idf:.6f}") if term.df else ("", "", "")),
            term.working,
            f"{term.score:.6f}",
        ]
        for term in sum_of.terms
        if term.score
    ]
    total = ["score", "", "", "", "", f"{sum_of.score:.6f}"]
    return Table(["term", "tf", "df", "idf", "product", "part"], [*rows, total], "<>>><>")


def retrieved(case: CaseResult, most: int) -> str:
    """What came back for a case that has no right answer."""
    found = case.retrieved
    hits = [
        found.passage(place).id + ("" if found.scores[place] is None else f" ({figure(found.scores[place])})")
        for place in range(min(most, case.listed))
    ]
    more = f" and {case.listed - most:,} more" if case.listed > most else ""
    unknown = f"; unknown to the index: {some(case.unknown_terms)}" if case.unknown_terms else ""
    kind = "weak hits" if case.support and case.support.weak else "unsupported hits" if case.unsupported_hit else "hits"
    return (f"{kind}: {', '.join(hits)}{more}" if hits else "no hits") + unknown


def gate_line(gate: Gate, most: int = 20) -> str:
    which = "In the cases" if gate.measure == "leaks" else "Cases that fall short"
    worse = f" {which}: {some(gate.cases, most)}." if gate.cases and not gate.passed else ""
    return f"Gate {'passed' if gate.passed else 'FAILED'} for {gate.run}: {gate.summary}{worse}"


# The tables of a report on field answers. They have no rows where no case has an `answer`.


def answer_counts(findings: Findings) -> Table:
    columns = [_counts(figures) for figures in findings.answers.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]] if columns else []
    return Table(["figure", *findings.answers], rows, "<" + ">" * len(columns))


def _counts(figures: dict[str, Any]) -> dict[str, str]:
    return {
        "Relevant record at rank 1": "{retrieved_first} of {judged}".format_map(figures),
        "Right answers": "{right} of {answerable}".format_map(figures),
        "Rescued from a lower rank": "{rescued} of {right}".format_map(figures),
        "Wrong answers": "{wrong} of {questions}".format_map(figures),
        "Right abstentions": f"{figures['right_abstentions']} of {figures['questions'] - figures['answerable']}",
        "Wrong abstentions": "{wrong_abstentions} of {answerable}".format_map(figures),
    }


def answer_traces(findings: Findings) -> Table:
    rows = [
        [label, trace["id"], *_cells(trace).values()]
        for label, figures in findings.answers.items()
        for trace in figures["cases"]
    ]
    return Table(["run", "case", "outcome", "expected", "answer", "citation or reason"], rows, "<" * 6)


def answer_cells(findings: Findings, run: MeasuredRun) -> dict[str, dict[str, str]]:
    """By case. Every row of a report with answers has the same columns."""
    found = {trace["id"]: trace for trace in findings.answers.get(run.label, {}).get("cases", ())}
    return {case.id: _cells(found.get(case.id, {})) if findings.answers else {} for case in findings.cases}


def _cells(trace: dict[str, Any]) -> dict[str, str]:
    cells = {"answer_outcome": trace.get("outcome"), "expected": trace.get("expected"), "answer": trace.get("answer")}
    cells["citation_or_reason"] = trace.get("citation") or trace.get("reason")
    return {name: cell or "" for name, cell in cells.items()}
