"""`whyrank show`."""

from collections.abc import Iterable, Mapping
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target
from whyrank.cli.output.terminal import counted, one_line, print_json, print_table, say
from whyrank.index.views.documents import StoredDocument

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
