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
from whyrank.evaluation.case_files import CaseSet, cases_of, judged_questions, load_cases, with_conversations
from whyrank.evaluation.cases import SPLITS, Case, Problems, unread_warning
from whyrank.evaluation.columns import spelt_like
from whyrank.evaluation.qrels import Qrels, read_qrels
from whyrank.evaluation.queries import Question, read_questions
from whyrank.index.format.folder import is_index
from whyrank.search.index import Index, store_of
from whyrank.search.setup import Setup, source_layer
from whyrank.sources.listing import list_files
from whyrank.sources.options import ReadOptions
from whyrank.sources.records import squad
from whyrank.sources.withheld import refuse_overwriting_document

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
    "--ignore-identical-ids/--keep-identical-ids",
    default=None,
    help="Whether a query's hits lose the document that has its id. As in BEIR, they do if queries are documents.",
)
stored_flag = click.option(
    "--stored", type=FILE, metavar="FILE", help="The chunks in your own retriever's store, which give more causes."
)
label_flags = flags.stacked(
    click.option("--cases", type=FILE, metavar="FILE", help="Cases as JSON lines, or a query,docid,rating table."),
    click.option("--queries", type=FILE, metavar="FILE", help="Queries by id, to go with --qrels; or a query log."),
    click.option("--qrels", type=FILE, metavar="FILE", help="Judgements in TREC's or BEIR's form."),
    split_flag,
)


def stated(target: str | None, given: dict[str, Any], key: str) -> Any:
    """A flag that says how files are read or, before the target is opened, its whyrank.toml."""
    folders = [Path(target)] if target and not is_url(target) else []
    return Setup.resolve(source_layer(folders)).get(key, given.get(key) or None)


def encoding_of(given: dict[str, Any], target: str | None = None) -> str:
    return stated(target, given, "encoding") or "utf-8"


def named_cases(
    target: str | None, given: dict[str, Any], *, need_text: bool = True, need_labels: bool = True, quiet: bool = False
) -> CaseSet:
    """Those that `label_flags` name, or else those that the target brings. `quiet` leaves bad labels to the report."""
    strict, encoding = bool(stated(target, given, "strict")), encoding_of(given, target)
    problems, (cases, queries, qrels) = Problems(strict=strict), map(given.get, ("cases", "queries", "qrels"))
    if cases and (queries or qrels):
        raise InputError("Give either --cases, or --queries with --qrels, not both.")
    if cases:
        read = load_cases(cases, given.get("split"), encoding=encoding, strict=strict)
    elif queries and not (qrels or need_labels):
        read = CaseSet.asked(read_questions(queries, encoding=encoding, problems=problems), problems, queries, encoding)
    else:
        labelled = _labelled(target, given, problems, encoding, need_text)
        read = CaseSet.of(labelled, problems, Path(qrels or target or "."), encoding)
    if read.unread and not quiet:
        warn(unread_warning(read.unread))
    return read


def _labelled(
    target: str | None, given: dict[str, Any], problems: Problems, encoding: str, need_text: bool
) -> list[Case]:
    queries, qrels, split = map(given.get, ("queries", "qrels", "split"))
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
    warn_if_indexed(target, given, map(given.get, ("queries", "qrels")))
    return open_target(target, given if is_source else given | {"encoding": None})


def warn_if_indexed(target: str | None, given: dict[str, Any], files: Iterable[Path | None]) -> None:
    """A plain list of questions looks like any other document, and would be the best hit for each of them."""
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


def refuse_overwriting(output: Path, inputs: list[Path | str | None], index: Index | None = None) -> None:
    """Neither an input of the command nor a document of the index's sources may be written over."""
    if output.exists() and any(file and Path(file).exists() and output.samefile(file) for file in inputs):
        raise InputError("is also an input of this command, and would be lost. Choose another name.", file=output)
    refuse_overwriting_document(output, store_of(index).sources if index else ())
