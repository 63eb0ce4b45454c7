"""`eval` and `compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from whyrank import limits
from whyrank.cli.commands.answer import chosen_grammar, grammar_flag
from whyrank.cli.commands.freeze import lock_file
from whyrank.cli.options import flags, labels
from whyrank.cli.options.functions import with_own_policy
from whyrank.cli.options.indexing import CHUNKERS, SETTINGS, index_flags, index_flags_but_chunk
from whyrank.cli.output.report import print_report
from whyrank.cli.output.terminal import note, print_json, warn
from whyrank.cluster.address import is_url
from whyrank.index.format.folder import is_index
from whyrank.search.selection import SearchOptions
from whyrank.workbench.experiments.experiment import Contender, all_cutoffs, experiment, with_baseline
from whyrank.workbench.experiments.freezing import locked, locked_method
from whyrank.workbench.experiments.gates import Gates
from whyrank.workbench.reports import summary
from whyrank.workbench.reports.report import Report, renderer

FAILED_GATE = 1
_K = click.IntRange(1, limits.K)
_K_HELP = "Hits to list and judge misses at: 10, or as many as fit a budget."

_shared_flags = flags.stacked(
    flags.target_argument(required=False),
    labels.label_flags,
    click.option("--run", "runs", multiple=True, type=labels.FILE, metavar="RUN", help="A saved run. Repeatable."),
    click.option("--method", multiple=True, metavar="SPEC", help="bm25 (default), tfidf, keyword, … Repeatable."),
    click.option("--measure", multiple=True, metavar="NAME", help="Such as nDCG@10, AP or SpanRecall@k. Repeatable."),
    click.option("--rel", type=click.IntRange(1), default=1, metavar="GRADE", help="The lowest relevant grade (1)."),
    flags.where_flag,
    flags.search_flags,
    labels.context_flag,
    labels.identical_ids_flag,
    click.option(
        "--by", multiple=True, metavar="KEY", help="Give the means for each value of this key of the cases. Repeatable."
    ),
    grammar_flag,
    click.option("--per-case", is_flag=True, help="Print every case's values, and every miss."),
    click.option(
        "--report", multiple=True, type=labels.FILE, metavar="FILE", help="Write .html, .md, .csv or .json. Repeatable."
    ),
)


@click.command("eval")
@_shared_flags
@click.option("-k", type=_K, metavar="N", help=_K_HELP)
@click.option("--baseline", type=labels.FILE, metavar="REPORT.json", help="Fail if a measure fell since this report.")
@click.option("--max-drop", type=float, metavar="X", help="How far a mean may fall below the baseline's (0).")
@click.option("--min", "minimum", multiple=True, metavar="MEASURE=X", help="Fail below this mean. Repeatable.")
@click.option("--frozen", is_flag=True, help="Run the settings of whyrank.lock on the test cases; fail on a mismatch.")
@index_flags
@flags.json_flag
@click.pass_context
def evaluate(command: click.Context, /, target: str | None, k: int | None, **given: Any) -> None:
    """Measure retrieval on labelled questions, and say why each miss happened.

    Exit status 1 if a gate (--baseline, --min, --frozen) fails, or a forbidden document leaks.
    """
    lock = lock_file(target, given) if given["frozen"] else None
    gates = Gates.asked(given["baseline"], given["max_drop"], given["minimum"], lock)
    if lock:
        _take_locked(command, target, given, lock)
    given["measure"] = gates.measures(given["measure"], k)
    report = _experiment(target, _methods(command, given), [k] if k else [], (), gates.also, given)
    report = gates.judged(report, given["measure"])
    _deliver(target, report, given)
    if not all(gate.passed for gate in report.gates):
        command.exit(FAILED_GATE)


@click.command()
@_shared_flags
@click.option("-k", multiple=True, type=_K, metavar="N", help=f"{_K_HELP} Repeatable.")
@click.option("--chunk", "chunks", multiple=True, metavar="SPEC", help=f"{CHUNKERS}. Repeatable.")
@index_flags_but_chunk
@flags.json_flag
@click.pass_context
def compare(
    command: click.Context, /, target: str | None, k: Sequence[int], chunks: Sequence[str], **given: Any
) -> None:
    """Evaluate each method, chunking and k, or saved runs, and test each against the first."""
    given["chunk"] = chunks[0] if chunks else None
    methods = with_baseline(_methods(command, given))
    _deliver(target, _experiment(target, methods, k, chunks if chunks[1:] else (), (), given), given)


def _take_locked(command: click.Context, target: str | None, given: dict[str, Any], lock: Path) -> None:
    """The lock gives what neither a flag nor whyrank.toml does. So either fails if it differs, as `search` would too.

    A saved index keeps its settings: one that was built otherwise must fail, and not be rebuilt in memory.
    """
    settings = locked(lock)
    if target is None or is_url(target) or is_index(Path(target)):
        settings = {name: value for name, value in settings.items() if name not in SETTINGS}
    if "method" in settings or not given["method"]:
        settings["method"] = (locked_method(settings),)
    chosen = (ParameterSource.COMMANDLINE, ParameterSource.DEFAULT_MAP)
    given |= {name: value for name, value in settings.items() if command.get_parameter_source(name) not in chosen}
    given["split"] = given["split"] or "test"


def _methods(command: click.Context, given: dict[str, Any]) -> list[tuple[str | None, Contender]]:
    """Beside saved runs, a method takes part only if it is asked for on the command line."""
    typed = command.get_parameter_source("method") is ParameterSource.COMMANDLINE
    specs = () if given["runs"] and not typed else given["method"] or ("bm25",)
    if typed:
        specs = [with_own_policy(spec) or spec for spec in specs]
    return [(None, method) for method in (*specs, *given["runs"])]


def _experiment(
    target: str | None,
    methods: Sequence[tuple[str | None, Contender]],
    ks: Sequence[int],
    chunks: Sequence[str],
    also: Sequence[str],
    given: dict[str, Any],
) -> Report:
    if target is None and not given["runs"]:
        raise click.UsageError("Give a TARGET to search, or --run RUN to measure a saved run.")
    inputs = [target, *given["runs"], *(given.get(name) for name in ("cases", "queries", "qrels", "baseline"))]
    for path in given["report"]:
        renderer(path)
        labels.refuse_overwriting(path, inputs)
    cases = labels.named_cases(
        target, given, need_text=any(not isinstance(method, Path) for _, method in methods), quiet=True
    )
    findings = experiment(
        None if target is None else labels.open_labelled_target(target, given),
        cases,
        methods,
        all_cutoffs=all_cutoffs(ks, SearchOptions.among(given), given["context"], None, given["ignore_identical_ids"]),
        chunks=chunks,
        measures=given["measure"],
        also=also,
        where=given["where"],
        rel=given["rel"],
        by=given["by"],
        grammar=chosen_grammar(given["grammar"], target) if target else None,
        encoding=labels.encoding_of(given),
        lock=lock_file(target, given),
    )
    return Report.of(findings)


def _deliver(target: str | None, report: Report, given: dict[str, Any]) -> None:
    for line in report.warnings:
        warn(line)
    paths: Sequence[Path] = given["report"]
    for path in paths:
        report.save(path)
        note(f"Wrote {path}.")
    labels.warn_if_indexed(target, given, paths)
    if not given["as_json"]:
        print_report(report, per_case=given["per_case"])
        return
    print_json(report.to_dict())
    for gate in report.gates:
        if not gate.passed:
            note(summary.gate_line(gate))
