"""Markdown: CommonMark with tables."""

import re
from collections.abc import Iterator
from functools import cache

from markdown_it import MarkdownIt

from whyrank.layout import Span
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.outline import Outline
from whyrank.sources.formats.verbatim import Lines, read_marked_up
from whyrank.sources.options import Omit, ReadOptions
from whyrank.text.leads import HEADING_CHARACTERS

_BLOCKS = {"fence", "code_block", "table_open"}
_SHOWN = {"text", "code_inline"}
_HEADING_ID = re.compile(r"\{ ?#[^{}]*\}$")


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    yield read_marked_up(file.path, file.name, options.encoding, scan)


@cache
def _parser(*, inline: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable("table")
    return parser if inline else parser.disable("inline")  # Only headings need their inline markup read.


def scan(lines: Lines) -> tuple[Outline, list[Span]]:
    outline, blocks = Outline(), []
    tokens = _parser(inline=False).parse("\n".join(lines.texts))
    for position, token in enumerate(tokens):
        if token.map and token.type in _BLOCKS:
            blocks.append(lines.span(*token.map))
        elif token.map and token.type == "heading_open" and token.level == 0:
            outline.open(lines.starts[token.map[0]], int(token.tag[1]), _shown(tokens[position + 1].content))
    return outline, blocks


def _shown(heading: str) -> str:
    source = _HEADING_ID.sub("", heading[: 4 * HEADING_CHARACTERS].replace("\n", " "))
    parts = _parser(inline=True).parseInline(source)[0].children or []
    return "".join(part.content for part in parts if part.type in _SHOWN)
