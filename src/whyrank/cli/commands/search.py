"""`search`."""

from dataclasses import replace
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target, refuse_swapped
from whyrank.cli.output.changes import SEARCH_LOOKS_AT
from whyrank.cli.output.hits import print_facets, print_ranking, warn_of_search
from whyrank.cli.output.terminal import note, print_json, say
from whyrank.errors import InputError
from whyrank.search.context import Context
from whyrank.search.index import bind, setup_of
from whyrank.search.index import search as search_by
from whyrank.search.pipeline.method import REASONS
from whyrank.search.selection import DEFAULT_K


@click.command()
@flags.target_argument()
@click.argument("query")
@flags.k_flag()
@flags.history_flag
@flags.method_flag
@flags.where_flag
@flags.search_flags
@click.option("--context", type=flags.Whole(0), metavar="N", help="Show N chunks before and after a hit.")
@click.option("--prompt", is_flag=True, help="Print the context for a prompt: merged, cited and within any budget.")
@click.option("--facet", multiple=True, metavar="FIELD", help="Count the matching documents by a field. Repeatable.")
@index_flags
@flags.json_flag
def search(
    target: str,
    query: str,
    facet: tuple[str, ...],
    as_json: bool,
    **given: Any,
) -> None:
    """Rank passages for a query, with the terms that made each score."""
    refuse_swapped(target, query)
    index = open_target(target, given, looks_at=SEARCH_LOOKS_AT)
    bound, setup = bind(index), setup_of(index)
    options, k, context = setup.options, setup.get("k", default=DEFAULT_K), setup.get("context", default=0)
    # With neighbours, only the merged context can be held to a budget.
    as_prompt = given["prompt"] or (context and options.budget)
    ranking = search_by(bound, query, k, replace(options, budget=None) if as_prompt else options, given["history"])
    prompt = ranking.context(budget=options.budget, neighbours=context) if as_prompt else None
    facets = {field: ranking.facets(field) for field in facet}
    if as_json:
        found: dict[str, Any] = ranking.to_dict(context=context) | ({"facets": facets} if facets else {})
        print_json(found | {"hits": _within(prompt, found["hits"]), "context": prompt.to_dict()} if prompt else found)
    elif prompt and prompt.passages:
        say(prompt.text)
    elif prompt and ranking:
        raise InputError(f"A budget of {options.budget} words does not even hold the first citation. Raise it.")
    elif given["prompt"]:
        note(f"No hits. {REASONS[str(ranking.reason)]}")
    else:
        print_ranking(ranking, bound, context)
        print_facets(facets)
    warn_of_search(
        bound, ranking.query, hits=bool(ranking), unknown_told=bool(ranking) and ranking.support.weak and not as_json
    )


def _within(prompt: Context, hits: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The hits and neighbours that the context holds whole, each only once."""
    listed: set[str] = set()

    def is_new(chunk: dict[str, Any]) -> bool:
        spans = [(each.start, each.end) for each in prompt.passages if each.doc_id == chunk["doc_id"]]
        new = chunk["id"] not in listed and any(start <= chunk["start"] and chunk["end"] <= end for start, end in spans)
        listed.add(chunk["id"])
        return new

    kept = list(filter(is_new, hits))
    for sides in (hit.get("context", {}) for hit in kept):
        sides |= {side: list(filter(is_new, chunks)) for side, chunks in sides.items()}
    return kept
