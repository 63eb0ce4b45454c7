"""An experiment: a run for each method, chunking and k, on the same cases."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from whyrank.answering.grammar import GrammarName
from whyrank.checks import checked_count
from whyrank.errors import InputError
from whyrank.evaluation.case_files import CaseSet
from whyrank.evaluation.cases import Case
from whyrank.evaluation.groups import grouped
from whyrank.index.policy import Where
from whyrank.search.context import Count
from whyrank.search.diagnosis.explain import label_of
from whyrank.search.diagnosis.names import is_left_out, why_skipped
from whyrank.search.external_hits import GivenHit
from whyrank.search.index import Index, rebuilt, setup_of, store_of, view_of
from whyrank.search.pipeline.specs import Spec, parse_spec
from whyrank.search.setup import Setup
from whyrank.workbench.experiments.case_result import check_attributes
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.freezing import lock_beside, reading_of, status_of_report
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.retrievers.builtin import Builtin
from whyrank.workbench.retrievers.calls import Calls, Function, served_depth
from whyrank.workbench.retrievers.external import Known, UserFunction, saved_run
from whyrank.workbench.retrievers.retriever import DEFAULT_K, Cutoffs, Retriever

_DEPTH_OF_A_BUDGET = 50

Contender = str | Function | PathLike[str]  # A spec, a function of a query, or the path of a saved run.
Methods = Contender | Iterable[Contender] | Mapping[str, Contender]


def experiment(
    index: Index | None,
    cases: Sequence[Case],
    methods: Sequence[tuple[str | None, Contender]],
    *,
    all_cutoffs: Sequence[Cutoffs],
    chunks: Sequence[str] = (),
    measures: str | Iterable[str] | None = None,
    also: Sequence[str] = (),
    where: Where = None,
    rel: int = 1,
    by: Sequence[str] = (),
    grammar: GrammarName | None = None,
    stored: Sequence[GivenHit] | None = None,
    is_corpus: bool = False,
) -> Findings:
    """`also` names measures to add to those asked for, or to the default ones."""
    if not cases:
        raise InputError("There are no cases. Give at least one question.")
    if index is None and (where or chunks or any(isinstance(method, str) for _, method in methods)):
        raise InputError("whyrank's methods, policies and chunkings need documents. Give an index or a source.")
    where = where if isinstance(where, Mapping | str | None) else list(where)  # It is read once for each run.
    read = cases if isinstance(cases, CaseSet) else CaseSet(cases)
    for measure in (*listed(measures), *also):
        all_cutoffs[0].measure(measure, checked_count("rel", rel))
    for case in cases:
        check_attributes(case)
    groups = {key: grouped(cases, key) for key in by}
    view = view_of(index, where) if index else None
    indexes = {chunk: rebuilt(index, chunk=chunk) for chunk in chunks} if index and chunks else {"": index}
    known = Known(index, where, stored, is_corpus)
    retrievers: list[tuple[str, Retriever]] = []
    for name, method in methods:
        if isinstance(method, str):
            own = {chunk: Builtin.of(each, method, where) for chunk, each in indexes.items() if each}
            retrievers += [(f"{name or label_of(each.name)} {chunk}".strip(), each) for chunk, each in own.items()]
        elif isinstance(method, PathLike):
            retrievers.append((name or str(method), saved_run(Path(method), known, encoding=read.encoding)))
        else:
            name = name or getattr(method, "__name__", type(method).__name__).strip("<>")
            calls = Calls(name, method)
            calls.depth = _depth(all_cutoffs, [*listed(measures), *also], rel, calls.own_depth)
            retrievers.append((name, UserFunction(calls, known)))
    skipped = cache(partial(why_skipped, store_of(index), near=False)) if index and view and not view.policy else None
    for _, retriever in retrievers:
        retriever.skipped = skipped
        if index:
            retriever.is_left_out = cache(partial(is_left_out, store_of(index)))
    spans = any(case.spans for case in cases) and all(retriever.has_passages() for _, retriever in retrievers)
    names = [*map(str, listed(measures) or all_cutoffs[0].default_measures(spans=spans)), *also]
    grid = list(product(retrievers, all_cutoffs))
    labels = _distinct([label + (f" k={cutoffs.k}" if all_cutoffs[1:] else "") for (label, _), cutoffs in grid])
    runs = [
        MeasuredRun(retriever, cutoffs, cases, names, rel, label)
        for ((_, retriever), cutoffs), label in zip(grid, labels, strict=True)
    ]
    for run in (run for run in runs if run.calls is not None):
        _ = run.remedies  # Every call is made now, while the user's client is sure to be open.
    report = Findings(
        view,
        cases,
        runs,
        grammar=grammar,
        unread=read.unread,
        groups=groups,
        questions=read.questions,
        reading=reading_of(index),
        sources=store_of(index).sources if index else (),
    )
    return replace(report, frozen=status_of_report(lock_beside(read.path), report)) if read.path else report


def _depth(all_cutoffs: Sequence[Cutoffs], names: Sequence[str], rel: int, own: int | None) -> int:
    """How many hits a function is asked for: as many as it serves, and as many as any measure says that it reads."""
    asked = [own or 1, *(each.k or own or _DEPTH_OF_A_BUDGET for each in all_cutoffs)]
    return max([*asked, *(all_cutoffs[0].measure(name, rel).k or 1 for name in names)])


def all_cutoffs(
    index: Index | None,
    methods: Sequence[tuple[str | None, Contender]],
    ks: Sequence[int],
    given: Mapping[str, Any],
    context: int | None = None,
    count: Count | None = None,
    ignore_identical_ids: bool | None = None,
) -> list[Cutoffs]:
    """Those of the index's setup, but for the `given` search options. A given budget alone limits the hits."""
    setup = setup_of(index) if index else Setup.resolve()
    options = setup.options.changed(**given)
    if count is not None and context is None:
        raise InputError("count sizes a context. Give context=0 to measure one without neighbours.")
    context = checked_count("context", context) if context not in (None, 0) else context
    checked: list[int | None] = [checked_count("k", k) for k in dict.fromkeys(ks)]
    served = served_depth((method for _, method in methods), setup.get("k", default=DEFAULT_K))
    usual = None if given.get("budget") and context is None else served
    return [Cutoffs(k, options, context, count, ignore_identical_ids) for k in checked or [usual]]


def contenders(methods: Methods | None, index: Index | None) -> list[tuple[str | None, Contender]]:
    """Each with the name that the caller gave it, if any. By default, the index's own method."""
    if methods is None:
        methods = setup_of(index).method if isinstance(index, Index) else "auto"
    named = list(methods.items()) if isinstance(methods, Mapping) else [(None, each) for each in listed(methods)]
    if not named or not all(isinstance(method, str | PathLike) or callable(method) for _, method in named):
        raise InputError(
            'Give at least one method, each a spec such as "bm25", a function, or the Path of a run. '
            "Of a retriever, give its .invoke or .retrieve."
        )
    return [(None if name is None else str(name), method) for name, method in named]


def with_baseline(methods: list[tuple[str | None, Contender]]) -> list[tuple[str | None, Contender]]:
    """Synonyms can harm as well as help, so a lone method that has them is set beside itself without them."""
    if len(methods) > 1 or not isinstance(methods[0][1], str):
        return methods
    spec = parse_spec(methods[0][1])
    kept = Spec(tuple(stage for stage in spec.stages if stage.name != "synonyms"))
    plain = kept.mapped(
        lambda stage: replace(stage, arguments=tuple(each for each in stage.arguments if each[0] != "synonyms"))
    )
    return methods if plain == spec else [(None, str(plain)), *methods]


def listed(values: Any) -> list[Any]:
    if values is None:
        return []
    return [values] if isinstance(values, str) or callable(values) or not isinstance(values, Iterable) else list(values)


def _distinct(labels: Sequence[str]) -> list[str]:
    """
    >>> _distinct(["lambda", "bm25", "lambda"])
    ['lambda', 'bm25', 'lambda (2)']
    """
    seen: Counter[str] = Counter()
    distinct = []
    for label in labels:
        seen[label] += 1
        distinct.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return distinct
