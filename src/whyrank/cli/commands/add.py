"""`whyrank add`."""

from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.flags import LOCAL_PATH
from whyrank.cli.options.indexing import READING, reading_flags
from whyrank.cli.output.changes import print_changes
from whyrank.index.store import LocalStore


@click.command()
@click.argument("folder", metavar="INDEX", type=LOCAL_PATH)
@click.argument("sources", nargs=-1, required=True, type=LOCAL_PATH)
@reading_flags
@flags.json_flag
def add(folder: Path, sources: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Add documents to an index, replacing those of the same id."""
    store = LocalStore.open(folder)
    print_changes(store, store.add_files(sources, flags.given(given, READING), strict=given["strict"]), folder, as_json)
