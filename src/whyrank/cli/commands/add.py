"""`whyrank add`."""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from whyrank.cli.options import flags
from whyrank.cli.options.flags import LOCAL_PATH
from whyrank.cli.options.indexing import reading_flags
from whyrank.cli.options.target import encode_new, typed_layer
from whyrank.cli.output.changes import print_changes
from whyrank.search.index import local_store, open_index, setup_of
from whyrank.search.setup import Setup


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
