"""`serve`."""

import os
from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target
from whyrank.cli.output.terminal import note, print_json, say, warn
from whyrank.errors import import_extra
from whyrank.search.index import bind
from whyrank.search.selection import DEFAULT_K


@click.command()
@flags.target_argument()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="8000; 0 takes any free port.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="127.0.0.1. Elsewhere needs WHYRANK_TOKEN.")
@click.option(
    "--method",
    multiple=True,
    metavar="SPEC",
    help="Offer this method, which may name a file or a model. Repeatable; the first is the default.",
)
@flags.where_flag
@click.option("--cases", type=click.Path(path_type=Path, dir_okay=False), help="The cases to show, and to label into.")
@flags.k_flag()
@flags.search_flags
@index_flags
@flags.json_flag
def serve(
    target: str,
    port: int,
    host: str,
    method: tuple[str, ...],
    cases: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Serve the lab and a JSON API. No request can widen --where."""
    for module in ("fastapi", "uvicorn"):
        import_extra(module, extra="web")
    from whyrank.access.confined import Confined
    from whyrank.web.app import create_app
    from whyrank.web.lab.session import Lab
    from whyrank.web.server import TOKEN_VARIABLE, address_of, listen, run

    # The port is taken first, so that a refusal does not wait for a long build.
    listener, access = listen(host, port, os.environ.get(TOKEN_VARIABLE))
    with listener:
        confined = Confined(open_target(target, given), methods=method)
        for spec in method or confined.methods[:1]:  # A missing file or model shows now, and not at the first request.
            bound = bind(confined.current(), spec)
            if not confined.local:  # So does a weighting that a cluster refuses.
                bound.rank([""], 1)
            for line in bound.warnings():
                warn(line)
        with Lab(
            confined,
            target=target,
            cases=cases,
            k=confined.setup.get("k", default=DEFAULT_K),
            options=confined.setup.options,
        ) as lab:
            app, address = create_app(lab, access), address_of(listener)
            if as_json:
                print_json({"url": address})
            else:
                say(f"The lab is at {address}")
            note("Press Ctrl-C to stop." + (f" Requests need the token in {TOKEN_VARIABLE}." if access.token else ""))
            run(app, listener)
