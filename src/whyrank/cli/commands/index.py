"""`whyrank index`."""

import shlex
from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.defaults import FILE, apply_defaults, read_defaults
from whyrank.cli.options.flags import LOCAL_PATH
from whyrank.cli.options.indexing import READING, SETTINGS, index_flags
from whyrank.cli.output.changes import print_changes
from whyrank.cli.output.terminal import warn
from whyrank.errors import InputError
from whyrank.index.format.folder import is_index
from whyrank.index.store import LocalStore
from whyrank.search.selection import OPTIONS

_OF_A_SEARCH = ("method", "where", *OPTIONS)


def _sources(context: click.Context, parameter: click.Parameter, sources: tuple[Path, ...]) -> Any:
    """People name the index itself to refresh it. They are shown the command that does."""
    for folder in filter(is_index, sources):
        roots = LocalStore.open(folder).source_record.roots
        command = shlex.join(["whyrank", "index", *(roots or ["SOURCE"]), "--out", str(folder)])
        raise InputError(f"is a saved index, not a source. To bring it up to date, run: {command}", file=folder)
    return apply_defaults(context, parameter, sources)


@click.command()
@click.argument("sources", nargs=-1, required=True, type=LOCAL_PATH, is_eager=True, callback=_sources)
@click.option("--out", required=True, type=LOCAL_PATH, metavar="INDEX", help="The index's folder.")
@click.option("--rebuild", is_flag=True, help="Start afresh: forget the index's settings and added documents.")
@click.option(
    "--remove-missing", is_flag=True, help="Also remove documents whose source is now empty or cannot be opened."
)
@index_flags
@flags.threads_flag
@flags.json_flag
def index(
    sources: tuple[Path, ...], out: Path, rebuild: bool, remove_missing: bool, threads: int, as_json: bool, **given: Any
) -> None:
    """Create an index, or bring it up to date with its sources.

    Only changed files are read. Flags that are left out stay as the index has them.
    """
    store, changes = LocalStore.synchronised(
        sources,
        out,
        settings=flags.given(given, SETTINGS),
        reading=flags.given(given, READING),
        strict=given["strict"],
        rebuild=rebuild,
        remove_missing=remove_missing,
        threads=threads,
    )
    print_changes(store, changes, out, as_json)
    _warn_of_defaults_left_behind(sources, out)


def _warn_of_defaults_left_behind(sources: tuple[Path, ...], out: Path) -> None:
    """An index stores no method and no policy, so its searches would differ from those of the folder."""
    for source in sources:
        if left := [key for key in read_defaults(source) if key in _OF_A_SEARCH and key not in read_defaults(out)]:
            warn(
                f"searches of {out} do not read {source / FILE}, which sets {', '.join(left)}. "
                f"Copy those lines to {out / FILE}, with any files that they name."
            )
