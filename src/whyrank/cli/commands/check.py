"""`whyrank check`."""

from pathlib import Path

import click

from whyrank.cli.options import flags
from whyrank.cli.options.flags import LOCAL_PATH
from whyrank.cli.output.changes import warn_if_behind
from whyrank.cli.output.terminal import counted, print_json, say, warn
from whyrank.errors import StorageError
from whyrank.index.store import LocalStore


@click.command()
@click.argument("folder", metavar="INDEX", type=LOCAL_PATH)
@flags.json_flag
@click.pass_context
def check(context: click.Context, folder: Path, as_json: bool) -> None:
    """Verify the checksum of every file of an index. Exit status 1 if one is damaged."""
    try:
        store = LocalStore.open(folder, thorough=True)
    except StorageError as error:
        if as_json:
            print_json({"ok": False, "problem": str(error)})
        warn(str(error), label="Error")
        context.exit(1)
    snapshot, behind = store.snapshot, warn_if_behind(store, folder)
    if as_json:
        print_json({"ok": True, "problem": None, "index_version": snapshot.version, "behind": behind})
    else:
        say(f"{folder} is whole: {counted(snapshot.documents, 'document')}, and every checksum matches.")
