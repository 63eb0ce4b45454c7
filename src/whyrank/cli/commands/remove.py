"""`whyrank remove`."""

from pathlib import Path

import click

from whyrank.cli.options import flags
from whyrank.cli.options.flags import LOCAL_PATH
from whyrank.cli.output.changes import print_changes
from whyrank.search.index import local_store, open_index


@click.command()
@click.argument("folder", metavar="INDEX", type=LOCAL_PATH)
@click.argument("ids", nargs=-1, required=True)
@flags.json_flag
def remove(folder: Path, ids: tuple[str, ...], as_json: bool) -> None:
    """Remove documents from an index, by their ids, and erase their text from it."""
    store = local_store(open_index(folder), "changed")
    print_changes(store, store.update([], ids), folder, as_json)
