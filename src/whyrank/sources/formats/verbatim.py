"""What the formats share whose text is the file's own."""

import re
from collections.abc import Callable
from pathlib import Path

from whyrank.errors import InputError
from whyrank.layout import Layout, Origin, Span
from whyrank.model import Document
from whyrank.sources.files import read_text
from whyrank.sources.formats.front_matter import read_front_matter
from whyrank.sources.formats.outline import Outline


class Lines:
    """The lines of a text from `start` on, without their line ends, and where each lies."""

    def __init__(self, text: str, start: int = 0) -> None:
        self.texts: list[str] = re.split(r"\r\n?|\n", text[start:])
        self.starts = [start, *(found.end() for found in re.compile(r"\r\n?|\n").finditer(text, start))]

    def span(self, first: int, stop: int) -> Span:
        """Lines `first` up to `stop`, without the blank ones at the end."""
        last = min(stop, len(self.texts)) - 1
        while last > first and not self.texts[last].strip():
            last -= 1
        return self.starts[first], self.starts[last] + len(self.texts[last])


def read_source(path: Path, encoding: str) -> str:
    text = read_text(path, encoding=encoding)
    if "\0" in text:
        raise InputError(
            "holds NUL bytes, so it is binary or UTF-16. Leave it out with --exclude, or try --encoding utf-16-le.",
            file=path,
        )
    return text


def read_marked_up(
    path: Path, name: str, encoding: str, scan: Callable[[Lines], tuple[Outline, list[Span]]] | None = None
) -> Document:
    """A text with optional front matter. `scan` finds the headings and blocks of what follows that."""
    text = read_source(path, encoding)
    metadata, body = read_front_matter(text, path)
    outline, blocks = scan(Lines(text, body)) if scan else (Outline(), [])
    key = next((key for key in metadata if key.lower() == "title"), "")
    title = str(metadata.pop(key)).strip() if key and isinstance(metadata[key], str | int | float) else ""
    layout = Layout(sections=tuple(outline.sections), blocks=tuple(blocks), body=body, verbatim=True)
    return Document(name, text, title or outline.first_heading, metadata, Origin(name, layout=layout))
