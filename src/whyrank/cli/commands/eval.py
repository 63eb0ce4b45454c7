"""`eval`, `compare` and `freeze`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from whyrank import limits
from whyrank.cli.commands.answer import chosen_grammar, grammar_flag
from whyrank.cli.options import flags, labels
from whyrank.cli.options.functions import whole_function
from whyrank.cli.options.indexing import CHUNKERS, index_flags, index_flags_but_chunk
from whyrank.cli.output.report import print_report
from whyrank.cli.output.terminal import counted, note, print_json, say, warn
from whyrank.evaluation.case_files import CaseSet
from whyrank.evaluation.queries import is_log
from whyrank.search.diagnosis.explain import label_of
from whyrank.search.index import Index, bind, setup_of
from whyrank.search.selection import OPTIONS
from whyrank.workbench import evaluating
from whyrank.workbench.experiments import freezing
from whyrank.workbench.experiments.gates import GateError
from whyrank.workbench.reports import summary
from whyrank.workbench.reports.report import renderer

FAILED_GATE = 1
_K = click.IntRange(1, limits.K)
_K_HELP = "Hits to list and judge misses at: 10, or as many as fit a budget."

_shared_flags = flags.stacked(
    flags.target_argument(required=False),
    labels.label_flags,
    labels.stored_flag,
    click.option("--run", "runs", multiple=True, type=labels.FILE, metavar="RUN", help="A saved run. Repeatable."),
    click.option(
        "--method",
        multiple=True,
        metavar="SPEC",
        help="In place of the index's own, or your own module:function. Repeatable.",
    ),
    click.option("--measure", multiple=True, metavar="NAME", help="Such as nDCG@10, AP or SpanRecall@k. Repeatable."),
    click.option("--rel", type=click.IntRange(1), metavar="GRADE", help="The lowest relevant grade (1)."),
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
@click.option(
    "--baseline",
    type=labels.FILE,
    metavar="REPORT.json",
    help="Fail if a measure fell since this report. Without labels, list the questions whose first hits changed.",
)
@click.option("--max-drop", type=float, metavar="X", help="How far a mean may fall below the baseline's (0).")
@click.option("--min", "minimum", multiple=True, metavar="MEASURE=X", help="Fail below this mean. Repeatable.")
@click.option("--max", "maximum", multiple=True, metavar="MEASURE=X", help="Fail above this mean. Repeatable.")
@click.option("--frozen", is_flag=True, help="Measure the test cases; fail if they or the settings left whyrank.lock.")
@index_flags
@flags.json_flag
@click.pass_context
def evaluate(command: click.Context, /, target: str | None, k: int | None, **given: Any) -> None:
    """Measure retrieval on labelled questions, and say why each miss happened.

    Exit status 1 if a gate (--baseline, --min, --max, --frozen) fails or a forbidden document leaks, and 2 if a gate
    cannot judge every case.
    """
    given["split"] = given["split"] or ("test" if given["frozen"] else None)
    if given["baseline"] and not (given["cases"] or given["queries"] or given["qrels"]) and is_log(given["baseline"]):
        given["queries"] = given["baseline"]
    gates = {name: given[name] for name in ("baseline", "max_drop", "frozen")}
    index, cases, shared = _inputs(target, given)
    try:
        report = evaluating.evaluate(index, cases, k=k, min=given["minimum"], max=given["maximum"], **gates, **shared)
    except GateError as error:
        _deliver(error.report, given)
        command.exit(FAILED_GATE)
    except evaluating.UnfinishedError as error:
        _deliver(error.report, given)
        raise
    _deliver(report, given)


@click.command()
@_shared_flags
@click.option("-k", multiple=True, type=_K, metavar="N", help=f"{_K_HELP} Repeatable.")
@click.option("--chunk", "chunks", multiple=True, metavar="SPEC", help=f"{CHUNKERS}. Repeatable.")
@index_flags_but_chunk
@flags.json_flag
def compare(target: str | None, k: Sequence[int], chunks: Sequence[str], **given: Any) -> None:
    """Evaluate each method, chunking and k, or saved runs, and test each against the first."""
    given["chunk"] = chunks[0] if chunks else None
    index, cases, shared = _inputs(target, given)
    _deliver(evaluating.compare(index, cases, ks=k, chunks=chunks if chunks[1:] else (), **shared), given)


def _inputs(target: str | None, given: dict[str, Any]) -> tuple[Index | None, CaseSet, dict[str, Any]]:
    """With the keywords that `evaluate` and `compare` share. Beside saved runs, a method must be asked for."""
    methods = [*(whole_function(spec) or spec for spec in given["method"]), *given["runs"]]
    if target is None and not (given["stored"] or any(not isinstance(method, str) for method in methods)):
        raise click.UsageError("Give a TARGET to search, --stored FILE, or --run RUN to measure a saved run.")
    for path in given["report"]:
        renderer(path)
    need_text = not given["runs"] or bool(given["method"])
    cases = labels.named_cases(target, given, need_text=need_text, need_labels=False, quiet=True)
    shared = {
        name: given[name] for name in (*OPTIONS, "stored", "where", "context", "rel", "by", "ignore_identical_ids")
    }
    shared |= {"methods": methods or None, "measures": given["measure"] or None}
    shared["grammar"] = chosen_grammar(given["grammar"], target) if target else None
    index = None if target is None else labels.open_labelled_target(target, given)
    inputs = [target, *given["runs"], *map(given.get, ("cases", "queries", "qrels", "baseline", "stored"))]
    for path in given["report"]:
        labels.refuse_overwriting(path, inputs, index)
    return index, cases, shared


def _deliver(report: Any, given: dict[str, Any]) -> None:
    """The result comes first, and the notes last."""
    paths: Sequence[Path] = given["report"]
    for path in paths:
        report.save(path)
    if given["as_json"]:
        print_json(report.to_dict())
        for gate in (gate for gate in report.gates if not gate.passed):
            note(summary.gate_line(gate))
    else:
        print_report(report, per_case=given["per_case"])
    for path in paths:
        note(f"Wrote {path}.")
    for line in report.warnings:
        warn(line)


__all__ = ["compare"]


@click.command()
@flags.target_argument()
@labels.label_flags
@flags.method_flag
@flags.where_flag
@flags.search_flags
@labels.context_flag
@click.option("--again", is_flag=True, help="Replace a lock that no longer matches. Reports will say so.")
@index_flags
@flags.json_flag
def freeze(target: str, again: bool, as_json: bool, **given: Any) -> None:
    """Record hashes of the settings and the test cases, before the test is run.

    Every report on test cases then says whether both still match whyrank.lock.
    """
    cases, index = labels.named_cases(target, given), labels.open_labelled_target(target, given)
    file, bound = freezing.lock_beside(cases.path or Path()), bind(index)
    settings = freezing.settings_of(bound, setup_of(index).options, given["context"]) | freezing.reading_of(index)
    lock = freezing.freeze(file, settings, cases, spec=bound.spec, again=again)
    if as_json:
        print_json({"file": str(file), **msgspec.structs.asdict(lock)})
    else:
        say(f"{file} holds the settings of {label_of(bound.spec)} and {counted(lock.cases, 'test case')}.")
