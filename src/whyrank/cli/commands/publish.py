"""`publish`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.functions import functions_in_flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target, typed_layer
from whyrank.cli.output.terminal import counted, print_json, say, warn
from whyrank.cluster.address import is_url, parse_address
from whyrank.cluster.publishing import Publisher
from whyrank.errors import InputError
from whyrank.index.format.folder import is_index
from whyrank.search import models
from whyrank.search.building import index_sources
from whyrank.search.index import Index, bind, carried_setup, local_store, open_index, store_of, view_of


@click.command(context_settings={"allow_extra_args": True})  # click's refusal would repeat the URL.
@click.argument("source", metavar="SOURCE_OR_INDEX")
@click.argument("url", metavar="URL/NAME")
@click.option("--shards", type=click.IntRange(1, 1024), metavar="N", help="Shards (one for 20 million chunks).")
@click.option("--replicas", type=click.IntRange(0), metavar="N", help="Copies of each shard (1; 0 on a single node).")
@click.option("--threads", type=click.IntRange(1, 32), default=2, metavar="N", help="Requests under way at once (2).")
@click.option(
    "--method", metavar="SPEC", help="Serve this in place of the index's own, with any vectors that it needs."
)
@click.option("--full", is_flag=True, help="Send everything, not only what has changed.")
@index_flags
@flags.json_flag
def publish(
    source: str,
    url: str,
    shards: int | None,
    replicas: int | None,
    threads: int,
    method: str | None,
    full: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Copy a collection to an OpenSearch cluster. Its URL is then a TARGET.

    Only what has changed is sent, and the name moves to the new version when that is complete. Credentials come from
    WHYRANK_OPENSEARCH_USER and WHYRANK_OPENSEARCH_PASSWORD; WHYRANK_OPENSEARCH_CA names the PEM file of a private
    authority.
    """
    if click.get_current_context().args:
        raise click.UsageError("Give one source and one URL. For several sources, publish an index made of them.")
    if is_url(source):
        parse_address(source)  # A password in it is the graver mistake.
        raise InputError("The source comes first, and must be on this machine: whyrank publish SOURCE URL/NAME")
    publisher = Publisher(parse_address(url), shards=shards, replicas=replicas)
    with _indexed(Path(source), given) as index:
        if not view_of(index).size:
            raise InputError(f"{source} has no document to serve, so nothing was published. Check the path and flags.")
        facts = models.publish(publisher, bind(index), carried_setup(index), threads=threads, full=full)

    if as_json:
        print_json(facts)
        return
    held = f"{counted(facts['documents'], 'document')} in {counted(facts['chunks'], 'chunk')}"
    spread = f"{counted(facts['shards'], 'shard')} with {counted(facts['replicas'], 'replica')}"
    say(f"{facts['url']} serves {held} (version {facts['index_version']}), from {spread}.")
    vectors = f", with vectors from {facts['vectors']}" if facts["vectors"] else ""
    say(f"Sent {counted(facts['sent'], 'document')}{vectors}.")


@contextmanager
def _indexed(source: Path, given: dict[str, Any]) -> Iterator[Index]:
    """A source is first indexed on disk, because the weights need the whole collection's statistics."""
    if is_index(source):
        index = open_target(str(source), given)
        if store_of(index) is not local_store(index, "published"):
            raise InputError(f"{source} is an index, and is published as it is. Give those flags to `whyrank index`.")
        yield index
        return
    with TemporaryDirectory(prefix="whyrank-") as scratch:
        folder = Path(scratch) / "index"
        for line in index_sources([source], folder, typed_layer())[1].warnings():
            warn(line)
        yield open_index(folder, **functions_in_flags())
