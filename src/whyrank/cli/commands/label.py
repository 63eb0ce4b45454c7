"""`label`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.labels import warn_if_indexed
from whyrank.cli.options.language_model import llm_flags, named_llm
from whyrank.cli.options.target import open_target
from whyrank.cli.output.judging import KEYS, judge
from whyrank.cli.output.terminal import counted, note, print_json, say
from whyrank.errors import InputError
from whyrank.evaluation.case_files import read_cases
from whyrank.evaluation.cases import Case, cases_from_dicts, default_id
from whyrank.evaluation.queries import read_queries
from whyrank.index.format.folder import is_index
from whyrank.search.index import bind
from whyrank.workbench.labelling import model_judge
from whyrank.workbench.labelling.judgements import add_cases, convert, editable_cases
from whyrank.workbench.labelling.language_model import UNUSABLE
from whyrank.workbench.labelling.pooling import POOLED, Judging, needs_labels

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command(epilog="\b\n" + KEYS)
@flags.target_argument(required=False)
@click.option("--queries", type=_FILE, metavar="FILE", help="Questions to add: one a line, a table or JSON lines.")
@click.option("--cases", type=_FILE, metavar="FILE", help="JSON lines or a ratings table (TARGET/cases.jsonl).")
@click.option("--out", type=_FILE, metavar="FILE", help="Save here instead: .jsonl, .csv, .tsv or .xlsx.")
@click.option("--all", "every", is_flag=True, help="Also judge new hits of questions that have labels.")
@click.option("--method", multiple=True, metavar="SPEC", help=f"Pool these. Repeatable ({', '.join(POOLED)}).")
@click.option("--judge", "by_model", is_flag=True, help="Let the language model of --llm grade the pool.")
@llm_flags
@flags.k_flag(5)
@flags.where_flag
@index_flags
@flags.json_flag
@click.pass_context
def label(
    context: click.Context,
    /,
    target: str | None,
    queries: Path | None,
    cases: Path | None,
    out: Path | None,
    every: bool,
    method: tuple[str, ...],
    k: int,
    where: list[str],
    as_json: bool,
    **given: Any,
) -> None:
    """Judge the pooled hits of your questions. Every answer is saved at once; run it again to resume.

    Without a TARGET, it only converts --cases or --queries to the format of --out.
    """
    if target is None:
        if out is None or not (cases or queries):
            raise click.UsageError("Give a TARGET to label, or --cases FILE --out FILE to convert.")
        _refuse_to_replace(queries, out)
        convert(cases_from_dicts(_brought(cases, queries)), out)
        _print_state(out, as_json)
        return
    source = cases or _own_cases(Path(target))
    file = out or source
    if file is None:
        raise click.UsageError("Name the file for the labels with --cases FILE.")
    _refuse_to_replace(queries, file)
    # A method that whyrank.toml names joins the usual pool; methods on the command line replace it.
    chosen = context.get_parameter_source("method") is ParameterSource.COMMANDLINE
    specs = dict.fromkeys(method if chosen else (*method, *POOLED))
    if given["llm"] and not given["by_model"]:
        raise click.UsageError("--llm needs --judge.")
    llm, index = named_llm(given) if given["by_model"] else None, open_target(target, given)
    methods = [bind(index, spec, where) for spec in specs]
    copied = source if out and source and (cases or source.exists()) else None
    held = add_cases(file, _brought(copied, queries))
    warn_if_indexed(target, given, [queries, source, file])
    if not held:
        raise InputError("holds no questions. Give some with --queries FILE, one a line.", file=file)
    if llm:
        graded = model_judge.judge(index, llm, file, methods=specs, k=k, model=given["model"], where=where, every=every)
        _print_state(file, as_json, graded)
        return
    waiting = [case for case in held if every or needs_labels(case)]
    if waiting:
        note(f"Pooling the first {k} of {', '.join(specs)}. Saving to {file}.\n{KEYS}")
    for number, case in enumerate(waiting, 1):
        judging = Judging(file, case, methods, k)
        if (judging.waiting or needs_labels(case)) and not judge(judging, f"Question {number} of {len(waiting)}"):
            break
    _print_state(file, as_json)


def _own_cases(target: Path) -> Path | None:
    if not target.is_dir() or is_index(target):
        return None
    packed = target / "cases.jsonl.gz"
    return packed if packed.exists() and not packed.with_suffix("").exists() else packed.with_suffix("")


def _refuse_to_replace(queries: Path | None, file: Path) -> None:
    if queries and queries.resolve() == file.resolve():
        raise InputError("holds the questions, so it cannot take the labels too. Name another file.", file=file)


def _brought(cases: Path | None, queries: Path | None) -> list[Case]:
    """The cases, then the questions that they lack."""
    brought = read_cases(cases) if cases else []
    asked, ids = {default_id(case.query) for case in brought}, {case.id for case in brought}
    for query_id, text in (read_queries(queries) if queries else {}).items():
        if text and default_id(text) not in asked:
            brought.append(Case(default_id(text) if query_id in ids else query_id, text))
            asked.add(default_id(text))
    return brought


def _print_state(file: Path, as_json: bool, graded: dict[str, Any] | None = None) -> None:
    cases = editable_cases(file)
    done = [case for case in cases if not needs_labels(case)]
    answerable = sum(case.answerable for case in done)
    counts = {"answerable": answerable, "unanswerable": len(done) - answerable, "to_label": len(cases) - len(done)}
    if as_json:
        print_json({"file": str(file), "cases": len(cases), **counts, **(graded or {})})
    else:
        if graded:
            say(f"{graded['model']} gave {counted(graded['graded'], 'grade')}, marked as model-labelled.")
            for reason in (reason for reason in UNUSABLE if graded[reason]):
                say(f"No grade for {graded[reason]:,}: {UNUSABLE[reason]}. Run it again, or grade them yourself.")
        if graded and (both := graded["agreement"]):
            say(f"It agrees with a person on relevance in {both['same_side']:,} of {both['pairs']:,} pairs.")
        parts = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items())
        say(f"{file} holds {counted(len(cases), 'case')}: {parts}.")
