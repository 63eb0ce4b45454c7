"""`evaluate` and `compare`: a whole experiment in one call."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from os import PathLike

import msgspec

from whyrank.answering.grammar import GrammarName
from whyrank.errors import InputError
from whyrank.evaluation.case_files import Cases, CaseSet, load_cases
from whyrank.evaluation.cases import is_guarded
from whyrank.index.policy import Where
from whyrank.search.context import Count
from whyrank.search.external_hits import GivenHit
from whyrank.search.index import Index, setup_of
from whyrank.search.setup import Setup
from whyrank.workbench.audit.gaps import gaps_of, served_by
from whyrank.workbench.experiments.experiment import Methods, all_cutoffs, contenders, experiment, listed, with_baseline
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.freezing import lock_beside, require_lock
from whyrank.workbench.experiments.gates import Bounds, GateError, Gates, leaks_in_other_splits
from whyrank.workbench.reports.report import Report
from whyrank.workbench.reports.summary import gate_line
from whyrank.workbench.retrievers.stored import Chunks, corpus_of, read_stored


class UnfinishedError(InputError):
    """Calls failed, so the gates cannot be judged. `report` has all that was finished."""

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report


def evaluate(
    index: Index | None,
    cases: Cases,
    *,
    methods: Methods | None = None,
    stored: Chunks | None = None,
    measures: str | Iterable[str] | None = None,
    k: int | None = None,
    where: Where = None,
    budget: int | None = None,
    collapse: bool | None = None,
    context: int | None = None,
    count: Count | None = None,
    split: str | None = None,
    rel: int | None = None,
    by: str | Iterable[str] = (),
    ignore_identical_ids: bool | None = None,
    grammar: GrammarName | None = None,
    strict: bool | None = None,
    baseline: str | PathLike[str] | None = None,
    max_drop: float | None = None,
    min: Bounds = None,
    max: Bounds = None,
    frozen: bool = False,
) -> Report:
    """Measure methods on cases, and say why each miss happened.

    What is not given is as the index's setup has it, so what is measured is what is served. `methods` are specs,
    functions or paths of saved runs; the last two need no index. A `budget` of words without a `k` alone limits the
    hits. With `context`, it measures `search(query, k).context(budget=budget, count=count, neighbours=context)`.
    `stored` are the chunks that your own retriever's store holds, which give its misses more causes; with no index,
    they are the corpus. `by` names keys to group the cases by. A bad label is left out and listed, unless `strict`.

    A failed gate raises `GateError`: a mean under its `min`, such as {"R@10": 0.8}, or over its `max`; one that fell by
    more than `max_drop` since the report `baseline`; if `frozen`, a mismatch with the lock; or any leak. A gate that
    cannot judge all the cases raises `InputError`.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    setup = _setup(index)
    read = load_cases(cases, split or ("test" if frozen else None), strict=setup.get("strict", strict, False))
    lock = lock_beside(read.path) if frozen and read.path else None
    if frozen:
        require_lock(lock)
    gates = Gates.asked(baseline, max_drop, min, max, lock)
    named = gates.measures(listed(setup.get("measure", measures)), setup.get("k", k))
    options = {"budget": budget, "collapse": collapse}
    index, chunks_held, is_corpus = _with_stored(index, stored, read)
    chosen = contenders(methods, index)
    measured = partial(
        experiment,
        index,
        methods=chosen,
        all_cutoffs=all_cutoffs(index, chosen, listed(k), options, context, count, ignore_identical_ids),
        measures=named,
        also=[bound.measure for bound in gates.bounds],
        where=where,
        rel=setup.get("rel", rel, 1),
        grammar=grammar,
        stored=chunks_held,
        is_corpus=is_corpus,
    )
    findings = measured(read, by=listed(by))
    _require_an_answer(findings)
    findings = _with_gaps(findings, index, where)
    try:
        findings = gates.judged(findings, named)
        if frozen and (guarded := list(filter(is_guarded, read.others))):  # A leak is one in any split.
            findings = replace(findings, gates=[*findings.gates, *leaks_in_other_splits(measured(guarded))])
        report = Report.of(findings)
    except InputError as error:
        if any(run.failed for run in findings.runs):
            raise UnfinishedError(error.problem, Report.of(findings)) from None
        raise
    if failed := [gate_line(gate) for gate in report.gates if not gate.passed]:
        raise GateError("\n".join(failed), report)
    return report


def compare(
    index: Index | None,
    cases: Cases,
    *,
    methods: Methods | None = None,
    stored: Chunks | None = None,
    chunks: str | Iterable[str] | None = None,
    ks: int | Iterable[int] | None = None,
    measures: str | Iterable[str] | None = None,
    where: Where = None,
    budget: int | None = None,
    collapse: bool | None = None,
    context: int | None = None,
    count: Count | None = None,
    split: str | None = None,
    rel: int | None = None,
    by: str | Iterable[str] = (),
    ignore_identical_ids: bool | None = None,
    grammar: GrammarName | None = None,
    strict: bool | None = None,
) -> Report:
    """As `evaluate`, with a run for each method, chunking and k, each tested against the first. It has no gates."""
    setup, options = _setup(index), {"budget": budget, "collapse": collapse}
    read = load_cases(cases, split, strict=setup.get("strict", strict, False))
    index, chunks_held, is_corpus = _with_stored(index, stored, read)
    chosen = with_baseline(contenders(methods, index))
    findings = experiment(
        index,
        read,
        chosen,
        chunks=listed(chunks),
        all_cutoffs=all_cutoffs(index, chosen, listed(ks), options, context, count, ignore_identical_ids),
        measures=setup.get("measure", measures),
        where=where,
        rel=setup.get("rel", rel, 1),
        by=listed(by),
        grammar=grammar,
        stored=chunks_held,
        is_corpus=is_corpus,
    )
    _require_an_answer(findings)
    return Report.of(findings)


def _with_stored(
    index: Index | None, stored: Chunks | None, cases: CaseSet
) -> tuple[Index | None, list[GivenHit] | None, bool]:
    """The index, the stored chunks, and whether the first is made of the second."""
    chunks = None if stored is None else read_stored(stored, cases.encoding)
    return (corpus_of(chunks, cases), chunks, True) if index is None and chunks else (index, chunks, False)


def _with_gaps(findings: Findings, index: Index | None, where: Where) -> Findings:
    method = findings.runs[0].retriever.method
    if not (index and method and findings.questions):
        return findings
    gaps, _ = gaps_of(method, served_by(index, findings.questions, method.spec, where))
    return replace(findings, gaps=msgspec.to_builtins(gaps))


def _require_an_answer(findings: Findings) -> None:
    if all(len(run.failed) == len(findings.cases) for run in findings.runs):
        run = findings.runs[0]
        raise InputError(f"Every call to {run.label} failed. The first: {next(iter(run.failed.values()))}")


def _setup(index: Index | None) -> Setup:
    if not isinstance(index, Index | None):
        raise InputError(f"The index is a {type(index).__name__}. Make one with Index.build or Index.open.")
    return setup_of(index) if index else Setup.resolve()
