"""`index`, `add`, `remove` and `compact`: the commands that change a saved index."""

import shlex
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from whyrank.checks import MAX_THREADS
from whyrank.cli.options import flags
from whyrank.cli.options.flags import LOCAL_PATH, Whole
from whyrank.cli.options.indexing import index_flags, reading_flags
from whyrank.cli.options.target import encode_new, typed_layer
from whyrank.cli.output.changes import print_changes
from whyrank.cli.output.terminal import counted, print_json, say
from whyrank.errors import InputError
from whyrank.index.format.folder import is_index
from whyrank.index.store import LocalStore
from whyrank.search.building import index_sources
from whyrank.search.index import Index, local_store, open_index, setup_of
from whyrank.search.setup import Setup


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


@click.command()
@click.argument("folder", metavar="INDEX", type=LOCAL_PATH)
@click.argument("sources", nargs=-1, required=True, type=LOCAL_PATH)
@reading_flags
@flags.json_flag
def add(folder: Path, sources: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Add documents to an index, replacing those of the same id."""
    index, typed = open_index(folder), Setup.resolve(typed_layer())
    store, restrictions = local_store(index, "changed"), replace(setup_of(index).restrictions, lifted=typed.lifted)
    changes = store.add_files(sources, typed.reading, strict=given["strict"], restrictions=restrictions)
    print_changes(store, changes, folder, as_json)
    encode_new(folder)


@click.command()
@click.argument("folder", metavar="INDEX", type=LOCAL_PATH)
@click.argument("ids", nargs=-1, required=True)
@flags.json_flag
def remove(folder: Path, ids: tuple[str, ...], as_json: bool) -> None:
    """Remove documents from an index, by their ids, and erase their text from it."""
    store = local_store(open_index(folder), "changed")
    print_changes(store, store.update([], ids), folder, as_json)


@click.command()
@click.argument("folder", metavar="INDEX", type=LOCAL_PATH)
@flags.json_flag
def compact(folder: Path, as_json: bool) -> None:
    """Rewrite an index so that nothing of a removed or replaced document stays in it, or in its caches."""
    index = Index.open(folder)
    purged, facts = index.compact(), index.info()
    if as_json:
        print_json(
            {name: facts[name] for name in ("documents", "chunks", "index_version", "bytes")} | {"purged": purged}
        )
        return
    say(f"Purged {counted(purged, 'removed or replaced document')}, and cleaned the caches.")
    say(f"{folder} holds {counted(facts['documents'], 'document')} (version {facts['index_version']}).")
