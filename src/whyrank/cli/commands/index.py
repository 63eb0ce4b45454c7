"""`whyrank index`."""

import shlex
from pathlib import Path
from typing import Any

import click

from whyrank.checks import MAX_THREADS
from whyrank.cli.options import flags
from whyrank.cli.options.flags import LOCAL_PATH, Whole
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import encode_new, typed_layer
from whyrank.cli.output.changes import print_changes
from whyrank.errors import InputError
from whyrank.index.format.folder import is_index
from whyrank.index.store import LocalStore
from whyrank.search.building import index_sources


def _sources(context: click.Context, parameter: click.Parameter, sources: tuple[Path, ...]) -> Any:
    """People name the index itself to refresh it. They are shown the command that does."""
    for folder in filter(is_index, sources):
        roots = LocalStore.open(folder).source_record.roots
        command = shlex.join(["whyrank", "index", *(roots or ["SOURCE"]), "--out", str(folder)])
        raise InputError(f"is a saved index, not a source. To bring it up to date, run: {command}", file=folder)
    return sources


@click.command()
@click.argument("sources", nargs=-1, required=True, type=LOCAL_PATH, callback=_sources)
@click.option("--out", required=True, type=LOCAL_PATH, metavar="INDEX", help="The index's folder.")
@click.option("--rebuild", is_flag=True, help="Start afresh: forget the index's settings and added documents.")
@click.option(
    "--remove-missing", is_flag=True, help="Also remove documents whose source is now empty or cannot be opened."
)
@click.option(
    "--models", is_flag=True, help="Rank with pretrained models too: download them, and encode the documents."
)
@index_flags
@click.option("--threads", type=Whole(1, MAX_THREADS), metavar="N", help="Cores to use (up to 4, for large sources).")
@flags.json_flag
def index(
    sources: tuple[Path, ...],
    out: Path,
    rebuild: bool,
    remove_missing: bool,
    models: bool,
    threads: int | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Create an index, or bring it up to date with its sources.

    Only changed files are read. Flags that are left out stay as the index has them.
    """
    store, changes = index_sources(
        sources, out, typed_layer(), models=models, rebuild=rebuild, remove_missing=remove_missing, threads=threads
    )
    print_changes(store, changes, out, as_json)
    encode_new(out)
