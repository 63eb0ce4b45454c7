"""`mcp`."""

from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target


@click.command()
@flags.target_argument()
@click.option(
    "--method", multiple=True, metavar="SPEC", help="A method to offer. Repeatable; the first is the default."
)
@flags.where_flag
@flags.log_flag
@index_flags
def mcp(target: str, method: tuple[str, ...], **given: Any) -> None:
    """Offer search, explain and read_passage to an MCP client, over stdio.

    To the client, a document that --where excludes does not exist.
    """
    from whyrank.access.confined import Confined
    from whyrank.integrations.mcp import create_server
    from whyrank.search.index import bind

    confined = Confined(open_target(target, given), methods=method)
    for spec in (
        method or confined.methods[:1]
    ):  # A missing file or model is the owner's error, and must not wait for the first call.
        bind(confined.current(), spec)
    create_server(confined).run("stdio")
