"""The flags that name cases, and the cases that they name."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from whyrank import limits
from whyrank.cli.options import flags
from whyrank.cli.options.target import open_target
from whyrank.cli.output.terminal import warn
from whyrank.cluster.address import is_url
from whyrank.errors import InputError
from whyrank.evaluation.case_files import cases_of, judged_questions, load_cases, with_conversations
from whyrank.evaluation.cases import SPLITS, Case, CaseSet, Problems, unread_of, unread_warning
from whyrank.evaluation.columns import spelt_like
from whyrank.evaluation.qrels import Qrels, read_qrels
from whyrank.evaluation.queries import Question, read_questions
from whyrank.index.format.folder import is_index
from whyrank.search.index import Index
from whyrank.sources.listing import list_files
from whyrank.sources.options import ReadOptions
from whyrank.sources.records import squad

FILE = click.Path(path_type=Path, readable=False)

split_flag = click.option(
    "--split", type=click.Choice(SPLITS, case_sensitive=False), help="Only the cases of this split."
)
context_flag = click.option(
    "--context",
    type=flags.Whole(0, limits.K),
    metavar="N",
    help="Measure the context for a prompt: the hits, with N neighbours on each side, within the budget.",
)
identical_ids_flag = click.option(
    "--ignore-identical-ids", is_flag=True, help="Take from a query's hits the document that has its id, as BEIR does."
)
label_flags = flags.stacked(
    click.option("--cases", type=FILE, metavar="FILE", help="Cases as JSON lines, or a query,docid,rating table."),
    click.option("--queries", type=FILE, metavar="FILE", help="Queries by id, to go with --qrels."),
    click.option("--qrels", type=FILE, metavar="FILE", help="Judgements in TREC's or BEIR's form."),
    split_flag,
)


def encoding_of(given: dict[str, Any]) -> str:
    return given.get("encoding") or "utf-8"


def named_cases(target: str | None, given: dict[str, Any], *, need_text: bool = True, quiet: bool = False) -> CaseSet:
    """Those that `label_flags` name, or else those that the target brings. `quiet` leaves bad labels to the report."""
    problems = Problems(strict=bool(given.get("strict")))
    cases = _read(target, given, problems, need_text)
    unread = [*unread_of(cases), *problems.found]
    if unread and not quiet:
        warn(unread_warning(unread))
    return CaseSet(cases, unread)


def _read(target: str | None, given: dict[str, Any], problems: Problems, need_text: bool) -> list[Case]:
    cases, queries, qrels, split = (given.get(name) for name in ("cases", "queries", "qrels", "split"))
    encoding = encoding_of(given)
    if cases and (queries or qrels):
        raise InputError("Give either --cases, or --queries with --qrels, not both.")
    if cases:
        return load_cases(cases, split, encoding=encoding, strict=bool(given.get("strict")))
    if qrels:
        judged = read_qrels(qrels, encoding=encoding, problems=problems)
        if queries:
            asked = read_questions(queries, encoding=encoding, warn=warn, problems=problems, numbered=True)
        else:
            asked = _own_queries(target, judged, encoding, problems)
        if need_text and not asked:
            raise InputError("--qrels holds no questions to search for. Add --queries FILE.")
        stem = qrels.name.lower().partition(".")[0]
        cases = judged_questions(judged, asked, split or (stem if stem in SPLITS else "dev"))
        return with_conversations(cases, queries.parent if queries else Path(target or "."), encoding, problems)
    if queries or target is None:
        raise InputError("There are no labels. Give --qrels FILE or --cases FILE.")
    if is_url(target):
        raise InputError("A cluster holds no cases. Name a file of them with --cases or --queries.")
    if not Path(target).exists():
        raise InputError("does not exist, or brings no cases. Check the name, or give --cases FILE.", file=target)
    return cases_of(target, split, encoding=encoding, problems=problems)


def _own_queries(target: str | None, judged: Qrels, encoding: str, problems: Problems) -> list[Question]:
    """The judged queries of a BEIR folder."""
    if target is None or not (file := Path(target, "queries.jsonl")).is_file():
        return []
    asked = {each.id: each for each in read_questions(file, encoding=encoding, problems=problems, numbered=True)}
    judged = spelt_like(judged, asked)
    return [each for each in asked.values() if each.id in judged]


def open_labelled_target(target: str, given: dict[str, Any]) -> Index:
    """Beside a saved index, --encoding concerns the label files alone."""
    is_source = Path(target).exists() and not is_index(Path(target))
    warn_if_indexed(target, given, map(given.get, ("cases", "queries", "qrels", "baseline")))
    return open_target(target, given if is_source else given | {"encoding": None})


def warn_if_indexed(target: str | None, given: dict[str, Any], files: Iterable[Path | None]) -> None:
    """Labels and reports repeat the questions, so as documents they would be the best hit for each."""
    folder = Path(target).resolve() if target and Path(target).is_dir() and not is_index(Path(target)) else None
    inside = {file.resolve(): file for file in files if file and folder in file.resolve().parents}
    if folder is None or not inside:
        return
    options = ReadOptions(**flags.given(given, ("include", "exclude")))
    for found in list_files(folder, options).files:
        if found.path in inside and not (found.path.suffix == ".json" and squad.is_squad(found.path)):
            warn(
                f"{inside[found.path]} lies among the documents, so it is searched as one, which distorts every "
                f"measure. Move it out of {target}, or give --exclude {found.name}."
            )


def refuse_overwriting(output: Path, inputs: list[Path | str | None]) -> None:
    if output.exists() and any(file and Path(file).exists() and output.samefile(file) for file in inputs):
        raise InputError("is also an input of this command, and would be lost. Choose another name.", file=output)
