"""`info`, `check` and `show`: the commands that say what an index holds."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.flags import LOCAL_PATH
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target
from whyrank.cli.output.changes import warn_if_behind
from whyrank.cli.output.terminal import counted, one_line, print_json, print_table, say, warn
from whyrank.errors import StorageError
from whyrank.index.format.folder import is_index
from whyrank.index.store import LocalStore
from whyrank.index.views.documents import StoredDocument
from whyrank.scoring.paths import path_in_use
from whyrank.text.words import some

_LISTED = 20


@click.command()
@flags.target_argument()
@index_flags
@flags.json_flag
def info(target: str, as_json: bool, **given: Any) -> None:
    """Show an index's size, version and sources, and each setting with where it came from."""
    facts = open_target(target, given).info()
    if is_index(Path(target)):
        store = LocalStore.open(Path(target))
        facts |= {"sources": list(store.source_record.roots), "behind": store.is_behind()}
    facts["kernels"] = kernels = path_in_use()
    if as_json:
        print_json(facts)
        return
    setup = facts.pop("setup")
    for name in ("documents", "chunks", "terms", "language", "segments", "bytes", "index_version", "sources"):
        if name in facts:
            say(f"{name.replace('_', ' '):<14} {_shown(facts[name])}")
    say(f"{'search path':<14} {kernels['path']}. {kernels['why']}")
    say()
    for key, setting in setup.items():
        if setting["value"] not in (None, [], False) or setting["origin"] != "the default":
            say(f"{key:<14} {_shown(setting['value'])}  (from {setting['origin']})")


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return some(list(map(str, value)), _LISTED) or "-"
    return (
        str(value).lower() if isinstance(value, bool) else f"{value:,}" if isinstance(value, int) else str(value or "-")
    )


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


_TITLE_CHARACTERS, _METADATA_CHARACTERS = 50, 80  # In the list.


@click.command()
@flags.target_argument()
@click.argument("doc_id", metavar="[ID]", required=False)
@flags.where_flag
@index_flags
@flags.json_flag
def show(target: str, doc_id: str | None, where: list[str], as_json: bool, **given: Any) -> None:
    """List the documents, or print one as it was read and cut."""
    index = open_target(target, given)
    if doc_id is None:
        _print_list(index.documents(where=where), as_json)
    elif as_json:
        print_json(index.document(doc_id, where=where).to_dict())
    else:
        _print_document(index.document(doc_id, where=where))


def _print_list(documents: Iterable[StoredDocument], as_json: bool) -> None:
    listed = [document.summary() for document in documents]
    if as_json:
        print_json({"documents": listed})
        return
    rows = [
        [
            each["id"],
            f"{each['chunk_count']:,}",
            _short(each["title"], _TITLE_CHARACTERS),
            _short(_spelled(each["metadata"]), _METADATA_CHARACTERS),
        ]
        for each in listed
    ]
    if rows:
        print_table(["id", "chunks", "title", "metadata"], rows, align="<><<")
    say(f"{counted(len(rows), 'document')} in {counted(sum(each['chunk_count'] for each in listed), 'chunk')}.")


def _print_document(document: StoredDocument) -> None:
    chunks = document.chunks
    say(one_line(" · ".join(filter(None, [document.id, document.title]))), bold=True)
    file = {"path": document.path, "filetype": document.filetype, "modified": document.modified}
    for fields in ({name: value for name, value in file.items() if value}, document.metadata):
        if fields:
            say(one_line(_spelled(fields)))
    say(f"{counted(len(document.text), 'character')} in {counted(len(chunks), 'chunk')}.")
    for number, chunk in enumerate(chunks, 1):
        say()
        say(one_line(f"{number}. {chunk.citation} · {chunk.id} [{chunk.start}:{chunk.end}]"), bold=True)
        say("\n".join(f"   {line}".rstrip() for line in chunk.text.splitlines()))


def _spelled(fields: Mapping[str, Any]) -> str:
    """As rules spell them."""
    listed = {name: value if isinstance(value, list) else [value] for name, value in fields.items()}
    return ", ".join(f"{name}={'|'.join(map(str, values))}" for name, values in listed.items())


def _short(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
