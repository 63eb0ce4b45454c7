"""The flags that read sources and set up an index. They default to None, so that a saved index keeps its own."""

import os
import re
from typing import Any

import click

from whyrank.cli.options.flags import stacked
from whyrank.cli.options.functions import load_function
from whyrank.sources.options import UserReader, user_readers

# The flags that say how source files are read.

READING = (
    *("id_field", "text_field", "title_field", "encoding", "include", "exclude"),
    *("images", "ocr", "readers", "metadata"),
)


class _LanguageFlag(click.Option):
    """A flag whose value may be left out. It takes the next word only if that is a language, and not a source."""

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        super().add_to_parser(parser, ctx)
        parse = parser.parse_args

        def parse_args(args: list[str]) -> Any:
            bare = [
                word in self.opts and not _is_language(after)
                for word, after in zip(args, [*args[1:], ""], strict=False)
            ]
            return parse([f"{word}=en" if is_bare else word for word, is_bare in zip(args, bare, strict=True)])

        parser.parse_args = parse_args


def _is_language(word: str) -> bool:
    """An unknown one counts too, so that it gets the error which lists them."""
    code = re.fullmatch(r"([a-z]{2})(?:[-_]\w+)?(?::\w*)?", word.lower())
    return code is not None and (word.lower() in ("en", "zh") or not os.path.exists(word))  # noqa: PTH110


def _readers(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> tuple[UserReader | str, ...]:
    functions = {}
    for text in filter(None, given):
        suffix, _, name = text.partition("=")
        if not name:
            raise click.BadParameter(f"write .SUFFIX=module:function, as in .pdf=mine:read, not {text!r}.")
        functions[suffix.strip()] = load_function(name.strip())
    return user_readers(functions) or given


reading_flags = stacked(
    click.option("--id-field", metavar="NAME", help="The column that holds ids."),
    click.option(
        "--text-field", multiple=True, metavar="NAME", help="A column that holds text; '*' adds the rest. Repeatable."
    ),
    click.option("--title-field", metavar="NAME", help="The column that holds titles."),
    click.option("--encoding", metavar="NAME", help="The encoding of text files that declare none, if not UTF-8."),
    click.option("--include", multiple=True, metavar="GLOB", help="Read only these files, such as '*.md'. Repeatable."),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out these files. Repeatable."),
    click.option(
        "--images",
        cls=_LanguageFlag,
        is_flag=False,
        flag_value="en",
        metavar="[en|zh]",
        help="Describe and index pictures, in this language (English if none is named).",
    ),
    click.option("--ocr/--no-ocr", default=None, help="Read scanned pages and pictures of text, with Tesseract."),
    click.option(
        "--reader",
        "readers",
        multiple=True,
        callback=_readers,
        metavar=".SUFFIX=MODULE:FUNCTION",
        help="Read such files with your own function; '' for none. Repeatable.",
    ),
    click.option(
        "--metadata",
        metavar="FILE",
        help="A table that gives files metadata by path pattern, such as path,group. '' for none.",
    ),
    click.option("--strict", is_flag=True, help="Stop at a file that cannot be read, instead of skipping it."),
)


SETTINGS = ("analyzer", "stop_words", "protect", "chunk", "title_weight")
CHUNKERS = "auto (default), document, passage[:N], sentence, words:N[+OVERLAP] or chars:N"

chunk_flag = click.option("--chunk", metavar="SPEC", help=f"{CHUNKERS}.")
# For a command that declares its own --chunk.
index_flags_but_chunk = stacked(
    click.option(
        "--analyzer",
        metavar="NAME",
        help="auto (default), auto:german, …, english, german, …, technical, plain, ascii, alphabetic, han-bigram.",
    ),
    click.option("--stop-words", metavar="FILE", help="Words to leave out, in place of the analyzer's; '' to undo."),
    click.option("--protect", metavar="FILE", help="Terms never to stem, split or drop, one a line; '' to undo."),
    click.option("--title-weight", type=int, metavar="W", help="Count a title's terms W times in each chunk (1)."),
    reading_flags,
)
index_flags = stacked(chunk_flag, index_flags_but_chunk)
