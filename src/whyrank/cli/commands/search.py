"""`search`."""

from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target, refuse_swapped
from whyrank.cli.output.hits import print_hit, warn_of_search
from whyrank.cli.output.terminal import print_json, say
from whyrank.retrieval.index import bind
from whyrank.retrieval.index import search as search_by
from whyrank.retrieval.method import REASONS
from whyrank.retrieval.selection import SearchOptions


@click.command()
@flags.target_argument()
@click.argument("query")
@flags.k_flag()
@flags.method_flag
@flags.where_flag
@flags.search_flags
@click.option("--context", type=flags.Whole(0), default=0, metavar="N", help="Show N chunks before and after a hit.")
@index_flags
@flags.json_flag
def search(
    target: str, query: str, k: int, method: str, where: list[str], context: int, as_json: bool, **given: Any
) -> None:
    """Rank passages for a query, with the terms that made each score."""
    refuse_swapped(target, query)
    bound = bind(open_target(target, given), method, where)
    ranking = search_by(bound, query, k, SearchOptions.among(given))
    warn_of_search(bound, ranking.query, hits=bool(ranking))
    if as_json:
        print_json(ranking.to_dict(context=context))
        return
    if ranking.reason:
        say(("" if ranking else "No hits. ") + REASONS[ranking.reason])
    for hit in ranking:
        print_hit(hit, context)
