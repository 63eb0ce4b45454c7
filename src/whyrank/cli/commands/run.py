"""`run`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from whyrank import limits
from whyrank.cli.options import flags, labels
from whyrank.cli.options.functions import whole_function
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.output.terminal import counted, note, print_json, say, warn
from whyrank.errors import InputError
from whyrank.evaluation.case_files import with_conversations
from whyrank.evaluation.cases import Case, Problems, unread_warning
from whyrank.evaluation.queries import read_questions
from whyrank.evaluation.runs import SavedRanking, is_named_for_passages, read_passage_run, write_passage_run, write_run
from whyrank.search.diagnosis.explain import short_name
from whyrank.search.index import setup_of
from whyrank.text.words import some
from whyrank.workbench.retrievers.builtin import Builtin, document_run, passage_run
from whyrank.workbench.retrievers.calls import Calls
from whyrank.workbench.retrievers.external import Known, UserFunction
from whyrank.workbench.retrievers.retriever import FULL_DEPTH, Cutoffs, Retriever

_PASSAGES = 100  # Their text is saved too, so a thousand would make a run very large.


@click.command()
@flags.target_argument()
@click.option("--queries", type=labels.FILE, metavar="FILE", help="Queries by id. By default, the target's own.")
@click.option("--cases", type=labels.FILE, metavar="FILE", help="Cases instead, each under its own policy.")
@click.option(
    "--out", required=True, type=labels.FILE, metavar="RUN", help="The file to write. A .jsonl file holds passages."
)
@labels.split_flag
@click.option(
    "-k", type=flags.Whole(1, limits.K), metavar="N", help=f"Documents ({FULL_DEPTH:,}), or passages ({_PASSAGES})."
)
@flags.method_flag
@flags.where_flag
@flags.search_flags
@labels.identical_ids_flag
@index_flags
@flags.threads_flag
@flags.json_flag
def run(target: str, queries: Path | None, out: Path, as_json: bool, **given: Any) -> None:
    """Save the hits for each query: k documents as a TREC run, or k passages as JSON lines."""
    if queries and (given["split"] or given["cases"]):
        raise click.UsageError("--split and --cases choose cases. Leave them out beside --queries.")
    cases = _as_cases(target, queries, given) if queries else labels.named_cases(target, given)
    index = labels.open_labelled_target(target, given | {"queries": queries})
    labels.refuse_overwriting(
        out, [queries, given["cases"], target, Path(target, "cases.jsonl"), Path(target, "queries.jsonl")], index
    )
    k = given["k"] or (_PASSAGES if is_named_for_passages(out) else FULL_DEPTH)
    if is_named_for_passages(out) and given["method"] and (function := whole_function(given["method"])):
        calls = Calls(given["method"], function)
        calls.depth = k
        _save_answers(UserFunction(calls, Known(index)), cases, out, as_json)
        return
    retriever = Builtin.of(index)
    cutoffs = Cutoffs(k, setup_of(index).options, ignore_identical_ids=given["ignore_identical_ids"])
    cutoffs = retriever.settled(cutoffs, cases)
    if is_named_for_passages(out):
        saved = passage_run(retriever, cases, cutoffs)
        write_passage_run(out, saved)
        counts, warnings = {str(ranking.query_id): len(ranking.hits) for ranking in saved}, []
    else:
        rankings = document_run(retriever, cases, cutoffs, given["threads"])
        warnings = write_run(out, rankings, tag=short_name(retriever.name), k=k)
        counts = {query_id: min(k, len(set(ranking.doc_ids))) for query_id, ranking in rankings.items()}
    for line in [*retriever.method.warnings(), *warnings]:
        warn(line)
    _say_written(retriever, counts, out, as_json)


def _save_answers(retriever: UserFunction, cases: list[Case], out: Path, as_json: bool) -> None:
    """A run in which calls failed is finished, not begun again."""
    kept: dict[str, SavedRanking] = {}
    with suppress(InputError):
        earlier = read_passage_run(out)
        if any(each.error for each in earlier.values()):
            kept = {case_id: each for case_id, each in earlier.items() if not each.error}
    kept |= {str(each.query_id): each for each in retriever.saved([case for case in cases if case.id not in kept])}
    write_passage_run(out, (kept[case.id] for case in cases))
    _say_written(
        retriever, {case.id: len(kept[case.id].hits) for case in cases if not kept[case.id].error}, out, as_json
    )
    note(f"{retriever.name} was called {counted(retriever.calls.made, 'time')}.")
    for why in retriever.failed.values():
        raise InputError(f"Calls failed for {some(retriever.failed)}: {why}. Run this again to ask only those.")


def _say_written(retriever: Retriever, counts: dict[str, int], out: Path, as_json: bool) -> None:
    hits, empty = sum(counts.values()), [query_id for query_id, count in counts.items() if not count]
    if as_json:
        facts = {"queries": len(counts), "hits": hits, "without_hits": empty}
        print_json({"method": retriever.name, "index_version": retriever.view and retriever.view.version, **facts})
    else:
        asked = f"{len(counts):,} {'query' if len(counts) == 1 else 'queries'}"
        say(f"Wrote {counted(hits, 'hit')} for {asked} to {out}" + (f"; {len(empty):,} had none." if empty else "."))


def _as_cases(target: str, queries: Path, given: dict[str, Any]) -> list[Case]:
    problems = Problems(strict=bool(labels.stated(target, given, "strict")))
    encoding = labels.encoding_of(given, target)
    asked = read_questions(queries, encoding=encoding, warn=warn, problems=problems, numbered=True)
    if problems.found:
        warn(unread_warning(problems.found))
    return with_conversations([each.as_case() for each in asked], queries.parent, encoding, Problems())
