"""Jupyter notebooks: Markdown cells, code and the text of its output, cited by cell."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.layout import Origin, Page
from whyrank.model import Document
from whyrank.sources.files import SourceFile, read_text
from whyrank.sources.formats.markdown import scan
from whyrank.sources.formats.verbatim import scanned
from whyrank.sources.options import Omit, ReadOptions

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_INLINE_PICTURE = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")
_TAG = re.compile(r"<(style|script)\b.*?</\1>|<[^<>]*>", re.DOTALL)


class _Output(Struct):
    text: str | list[str] = ""
    data: dict[str, Any] = {}
    ename: str = ""
    evalue: str = ""


class _Cell(Struct):
    cell_type: str
    source: str | list[str] = ""
    outputs: list[_Output] = []


class _Notebook(Struct):
    cells: list[_Cell]


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    try:
        notebook = msgspec.json.decode(read_text(file.path), type=_Notebook)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(
            f"is not a notebook of format 4 ({error}). Save it again in Jupyter.", file=file.path
        ) from error
    parts, pages, offset = [], [], 0
    for number, cell in enumerate(notebook.cells, 1):
        source = _INLINE_PICTURE.sub("", "".join(cell.source)).strip("\r\n")
        pieces = [source if cell.cell_type == "markdown" else _fenced(source), *map(_fenced, map(_shown, cell.outputs))]
        if part := "\n\n".join(filter(str.strip, pieces)):
            parts.append(part)
            pages.append(Page(offset, number))
            offset += len(part) + 2
    text = "\n\n".join(parts)
    outline = scanned(text, scan)
    layout = replace(outline.layout(text), pages=tuple(pages), unit="cell")
    yield Document(file.name, text, outline.first_heading, origin=Origin(file.name, layout=layout))


def _shown(output: _Output) -> str:
    """Beside a richer form, the plain one is often only an object's name."""
    forms = {kind: "".join(map(str, text)) for kind, text in output.data.items() if isinstance(text, str | list)}
    plain = forms.get("text/plain", "")
    if not plain or (plain.startswith("<") and plain.endswith(">")):
        plain = forms.get("text/markdown") or " ".join(_TAG.sub(" ", forms.get("text/html", "")).split())
    return _COLOUR.sub("", "".join(output.text) or plain or (output.ename and f"{output.ename}: {output.evalue}"))


def _fenced(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return f"{fence}\n{code.rstrip()}\n{fence}" if code.strip() else ""
