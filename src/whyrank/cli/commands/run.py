"""`run`."""

from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags, labels
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.output.terminal import counted, print_json, say, warn
from whyrank.evaluation.queries import read_queries
from whyrank.evaluation.runs import write_run
from whyrank.retrieval.index import bind
from whyrank.retrieval.selection import SearchOptions
from whyrank.workbench.experiments.running import make_run
from whyrank.workbench.retrievers.cutoffs import FULL_DEPTH


@click.command()
@flags.target_argument()
@click.option("--queries", type=labels.FILE, metavar="FILE", help="Queries by id. By default, the target's own.")
@click.option("--out", required=True, type=labels.FILE, metavar="RUN", help="The file to write.")
@labels.split_flag
@flags.k_flag(FULL_DEPTH)
@flags.method_flag
@flags.where_flag
@flags.search_flags
@index_flags
@flags.threads_flag
@flags.json_flag
def run(target: str, queries: Path | None, out: Path, method: str, as_json: bool, **given: Any) -> None:
    """Write a TREC run: k documents for each query, each at its best chunk."""
    labels.refuse_overwriting(out, [queries, target])
    if queries and given["split"]:
        raise click.UsageError("--split chooses among the target's own cases. Leave it out beside --queries.")
    if queries:
        texts = read_queries(queries, encoding=labels.encoding_of(given), warn=warn)
    else:
        texts = {case.id: case.query for case in labels.named_cases(target, given)}
    labels.warn_if_indexed(target, given, [queries])
    bound = bind(labels.open_labelled_target(target, given), method, given["where"])
    rankings = make_run(bound, texts, k=given["k"], options=SearchOptions.among(given), threads=given["threads"])
    for line in [*bound.warnings(), *write_run(out, rankings, tag=bound.spec, k=given["k"])]:
        warn(line)
    lines = sum(min(given["k"], len(set(ranking.doc_ids))) for ranking in rankings.values())
    empty = [query_id for query_id, ranking in rankings.items() if not ranking.doc_ids]
    if as_json:
        facts = {"queries": len(texts), "hits": lines, "without_hits": empty}
        print_json({"method": bound.spec, "index_version": bound.view.version, **facts})
    else:
        asked = f"{len(texts):,} {'query' if len(texts) == 1 else 'queries'}"
        say(f"Wrote {counted(lines, 'hit')} for {asked} to {out}" + (f"; {len(empty):,} had none." if empty else "."))
