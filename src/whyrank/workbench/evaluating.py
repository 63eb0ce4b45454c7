"""`evaluate` and `compare`: a whole experiment in one call."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from whyrank.answering.grammar import GrammarName
from whyrank.evaluation.case_files import Cases, load_cases
from whyrank.index.policy import Where
from whyrank.search.context import Count
from whyrank.search.index import Index
from whyrank.search.selection import SearchOptions
from whyrank.workbench.experiments.experiment import Methods, all_cutoffs, contenders, experiment, listed, with_baseline
from whyrank.workbench.experiments.freezing import lock_beside, locked, locked_method
from whyrank.workbench.experiments.gates import GateError, Gates
from whyrank.workbench.reports.report import Report
from whyrank.workbench.reports.summary import gate_line


def evaluate(
    index: Index | None,
    cases: Cases,
    *,
    methods: Methods | None = None,
    measures: str | Iterable[str] | None = None,
    k: int | None = None,
    where: Where = None,
    budget: int | None = None,
    collapse: bool = False,
    context: int | None = None,
    count: Count | None = None,
    split: str | None = None,
    rel: int = 1,
    by: str | Iterable[str] = (),
    ignore_identical_ids: bool = False,
    grammar: GrammarName | None = None,
    strict: bool = False,
    baseline: str | PathLike[str] | None = None,
    max_drop: float | None = None,
    min: Mapping[str, float] | Iterable[str] | str | None = None,
    frozen: bool = False,
) -> Report:
    """Measure methods on cases, and say why each miss happened.

    `methods` are specs (by default "bm25"), functions or paths of saved runs; the last two need no index.
    `k` is 10 unless there is a `budget` of words, which then alone limits the hits. With `context`, what is measured is
    `search(query, k).context(budget=budget, count=count, neighbours=context)`. `by` names keys to group the cases by.
    A bad label is left out and listed, unless `strict`.

    A failed gate raises `GateError`: a mean under its `min`, such as {"R@10": 0.8}; one that fell by more than
    `max_drop` since the report `baseline`; a mismatch with the lock whose settings `frozen` runs; or any leak.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    lock = _lock_of(cases)
    gates = Gates.asked(baseline, max_drop, min, lock if frozen else None)
    options = {"budget": budget, "collapse": collapse or None}
    if frozen:
        kept, split = locked(lock), split or "test"
        methods = locked_method(kept) if methods is None else methods
        where, context = kept["where"] if where is None else where, kept["context"] if context is None else context
        options = kept | {name: value for name, value in options.items() if value is not None}
    measures = gates.measures(listed(measures), k)
    findings = experiment(
        index,
        load_cases(cases, split, strict=strict),
        contenders("bm25" if methods is None else methods),
        all_cutoffs=all_cutoffs(listed(k), SearchOptions.among(options), context, count, ignore_identical_ids),
        measures=measures,
        also=gates.also,
        where=where,
        rel=rel,
        by=listed(by),
        grammar=grammar,
        lock=lock,
    )
    report = Report.of(gates.judged(findings, measures))
    if failed := [gate_line(gate) for gate in report.gates if not gate.passed]:
        raise GateError("\n".join(failed), report)
    return report


def compare(
    index: Index | None,
    cases: Cases,
    *,
    methods: Methods = ("bm25",),
    chunks: str | Iterable[str] | None = None,
    ks: int | Iterable[int] | None = None,
    measures: str | Iterable[str] | None = None,
    where: Where = None,
    budget: int | None = None,
    collapse: bool = False,
    context: int | None = None,
    count: Count | None = None,
    split: str | None = None,
    rel: int = 1,
    by: str | Iterable[str] = (),
    ignore_identical_ids: bool = False,
    grammar: GrammarName | None = None,
    strict: bool = False,
) -> Report:
    """As `evaluate`, with a run for each method, chunking and k, each tested against the first. It has no gates."""
    options = SearchOptions(budget=budget, collapse=collapse)
    findings = experiment(
        index,
        load_cases(cases, split, strict=strict),
        with_baseline(contenders(methods)),
        chunks=listed(chunks),
        all_cutoffs=all_cutoffs(listed(ks), options, context, count, ignore_identical_ids),
        measures=measures,
        where=where,
        rel=rel,
        by=listed(by),
        grammar=grammar,
        lock=_lock_of(cases),
    )
    return Report.of(findings)


def _lock_of(cases: Cases) -> Path | None:
    return lock_beside(Path(cases)) if isinstance(cases, str | PathLike) else None
