"""`index`, `add`, `remove`, `info` and `check`."""

import shlex
from pathlib import Path
from typing import Any

import click
import msgspec

from whyrank.cli.options import flags
from whyrank.cli.options.defaults import apply_defaults
from whyrank.cli.options.indexing import SETTINGS, index_flags
from whyrank.cli.options.reading import READING, reading_flags
from whyrank.cli.options.target import open_target
from whyrank.cli.output.terminal import counted, print_json, say, warn
from whyrank.cluster.address import is_url
from whyrank.errors import InputError, StorageError
from whyrank.index.changes import Changes
from whyrank.index.folder import is_index
from whyrank.index.policy import NO_POLICY
from whyrank.index.store import LocalStore


class _LocalPath(flags.NamedPath):
    """The message does not repeat a URL, which may hold a password."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if is_url(value):
            advice = "To change what a cluster serves, change a local index and run `whyrank publish`."
            self.fail(f"give a path on this machine, not a URL. {advice}", param, ctx)
        return super().convert(value, param, ctx)


_PATH = _LocalPath()


def _sources(context: click.Context, parameter: click.Parameter, sources: tuple[Path, ...]) -> Any:
    """People name the index itself to refresh it. They are shown the command that does."""
    for folder in filter(is_index, sources):
        roots = LocalStore.open(folder).source_record.roots
        command = shlex.join(["whyrank", "index", *(roots or ["SOURCE"]), "--out", str(folder)])
        raise InputError(f"is a saved index, not a source. To bring it up to date, run: {command}", file=folder)
    return apply_defaults(context, parameter, sources)


@click.command()
@click.argument("sources", nargs=-1, required=True, type=_PATH, is_eager=True, callback=_sources)
@click.option("--out", required=True, type=_PATH, metavar="INDEX", help="The index's folder.")
@click.option("--rebuild", is_flag=True, help="Start afresh: forget the index's settings and added documents.")
@index_flags
@flags.threads_flag
@flags.json_flag
def index(sources: tuple[Path, ...], out: Path, rebuild: bool, threads: int, as_json: bool, **given: Any) -> None:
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
        threads=threads,
    )
    _report(store, changes, out, as_json)


@click.command()
@click.argument("folder", metavar="INDEX", type=_PATH)
@click.argument("sources", nargs=-1, required=True, type=_PATH)
@reading_flags
@flags.json_flag
def add(folder: Path, sources: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Add documents to an index, replacing those of the same id."""
    store = LocalStore.open(folder)
    _report(store, store.add_files(sources, flags.given(given, READING), strict=given["strict"]), folder, as_json)


@click.command()
@click.argument("folder", metavar="INDEX", type=_PATH)
@click.argument("ids", nargs=-1, required=True)
@flags.json_flag
def remove(folder: Path, ids: tuple[str, ...], as_json: bool) -> None:
    """Remove documents from an index, by their ids."""
    store = LocalStore.open(folder)
    _report(store, store.update([], ids), folder, as_json)


def _report(store: LocalStore, changes: Changes, folder: Path, as_json: bool) -> None:
    for line in changes.warnings():
        warn(line)
    view = store.view(NO_POLICY)
    documents = view.snapshot.documents
    if as_json:
        totals = {"documents": documents, "chunks": view.size, "index_version": view.version}
        print_json(totals | msgspec.structs.asdict(changes))
        return
    files = {
        "read": changes.files_read,
        "unchanged": changes.files_unchanged,
        "gone": changes.files_removed,
        "skipped as unreadable": len(changes.skipped),
        "of other kinds": len(changes.other_files),
        "ignored": changes.files_ignored,
    }
    if any(files.values()):
        say("Files: " + ", ".join(f"{count:,} {what}" for what, count in files.items() if count or what == "read"))
    kept = f", {changes.kept_without_source:,} kept that were added directly" if changes.kept_without_source else ""
    say(f"Documents: {changes.added:,} added, {changes.replaced:,} replaced, {changes.removed:,} removed{kept}")
    say(f"{folder} holds {counted(documents, 'document')} in {counted(view.size, 'chunk')} (version {view.version}).")


@click.command()
@flags.target_argument()
@index_flags
@flags.json_flag
def info(target: str, as_json: bool, **given: Any) -> None:
    """Show an index's size, version, settings and sources."""
    facts = open_target(target, given).info()
    if is_index(Path(target)):
        facts["sources"] = list(LocalStore.open(Path(target)).source_record.roots)
    if as_json:
        print_json(facts)
        return
    for name, value in facts.items():
        shown = ", ".join(value) if isinstance(value, list) else f"{value:,}" if isinstance(value, int) else value
        say(f"{name.replace('_', ' '):<18} {shown or '-'}")


@click.command()
@click.argument("folder", metavar="INDEX", type=_PATH)
@flags.json_flag
@click.pass_context
def check(context: click.Context, folder: Path, as_json: bool) -> None:
    """Verify the checksum of every file of an index. Exit status 1 if one is damaged."""
    try:
        snapshot = LocalStore.open(folder, thorough=True).snapshot
    except StorageError as error:
        if as_json:
            print_json({"ok": False, "problem": str(error)})
        warn(str(error), label="Error")
        context.exit(1)
    if as_json:
        print_json({"ok": True, "problem": None, "index_version": snapshot.version})
    else:
        say(f"{folder} is whole: {counted(snapshot.documents, 'document')}, and every checksum matches.")
