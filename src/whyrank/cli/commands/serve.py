"""`serve` and `mcp`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import is_source, open_target
from whyrank.cli.output.terminal import note, print_json, say, warn
from whyrank.errors import import_extra
from whyrank.search.index import bind, warm_up

if TYPE_CHECKING:
    from whyrank.access.confined import Confined

_offer_flag = click.option(
    "--method",
    multiple=True,
    metavar="SPEC",
    help="Offer this method, which may name a file or a model. Repeatable; the first replaces the index's own.",
)


@click.command()
@flags.target_argument()
@click.option("--api", is_flag=True, help="Serve only the JSON API: no lab, and nothing to write labels or settings.")
@flags.log_flag
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="8000; 0 takes any free port.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="127.0.0.1. Elsewhere needs WHYRANK_TOKEN.")
@click.option("--allow-origin", multiple=True, metavar="ORIGIN", help="Let this site's pages call the API. Repeatable.")
@click.option("--cases", type=click.Path(path_type=Path, dir_okay=False), help="The cases to show, and to label into.")
@_offer_flag
@flags.where_flag
@flags.k_flag()
@flags.search_flags
@index_flags
@flags.json_flag
def serve(target: str, api: bool, port: int, host: str, cases: Path | None, as_json: bool, **given: Any) -> None:
    """Serve the lab and a JSON API. No request can widen the policy."""
    if api and cases:
        raise click.UsageError("--cases are for the lab, which --api leaves out.")
    for module in ("fastapi", "uvicorn"):
        import_extra(module, extra="web")
    from whyrank.web.app import create_app
    from whyrank.web.server import TOKEN_VARIABLE, address_of, listen, run

    # The port is taken first, so that a refusal does not wait for a long build.
    listener, access = listen(host, port, os.environ.get(TOKEN_VARIABLE), given["allow_origin"])
    with listener, _served(target, given) as confined, ExitStack() as stack:
        lab, address = None, address_of(listener)
        addresses = {"url": address}
        if not api:
            from whyrank.web.lab.session import Lab

            lab = stack.enter_context(Lab(confined, target=target, cases=cases, log=given["log"]))
            addresses["lab"] = f"{address}/#token={access.lab_token}" if access.lab_token else address
        app = create_app(confined, access, lab)
        if as_json:
            print_json(addresses)
        else:
            say(f"The API is at {address}" if api else f"The lab is at {addresses['lab']}")
        note("Press Ctrl-C to stop." + (f" Requests need the token in {TOKEN_VARIABLE}." if access.token else ""))
        run(app, listener)


@click.command()
@flags.target_argument()
@flags.log_flag
@_offer_flag
@flags.where_flag
@index_flags
def mcp(target: str, **given: Any) -> None:
    """Offer search, context, explain and read_passage to an MCP client, over stdio.

    To the client, a document that the policy excludes does not exist.
    """
    from whyrank.integrations.mcp import create_server

    with _served(target, given) as confined:
        create_server(confined).run("stdio")


@contextmanager
def _served(target: str, given: dict[str, Any]) -> Iterator["Confined"]:
    from whyrank.access.confined import Confined
    from whyrank.access.following import following

    index = open_target(target, given)
    confined = Confined(index, methods=given["method"])
    for spec in given["method"] or confined.methods[:1]:  # A missing file or model shows now, not at a request.
        bound = bind(confined.current(), spec)
        if not confined.local:  # So does a weighting that a cluster refuses.
            bound.rank([""], 1)
        for line in bound.warnings():
            warn(line)
    warm_up(confined.current())
    with following(index, confined) if is_source(target) else nullcontext():
        yield confined
