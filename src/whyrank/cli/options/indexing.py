"""The flags that set up an index. They default to None, so that a saved index keeps its own settings."""

import click

from whyrank.cli.options.flags import stacked
from whyrank.cli.options.reading import reading_flags

SETTINGS = ("analyzer", "stop_words", "protect", "chunk", "title_weight")
CHUNKERS = "auto (default), document, passage[:N], sentence, words:N[+OVERLAP] or chars:N"

chunk_flag = click.option("--chunk", metavar="SPEC", help=f"{CHUNKERS}.")
# For a command that declares its own --chunk.
index_flags_but_chunk = stacked(
    click.option(
        "--analyzer",
        metavar="NAME",
        help="english (default), german, …, technical, plain, ascii, alphabetic, han-bigram.",
    ),
    click.option("--stop-words", metavar="FILE", help="Words to leave out, in place of the analyzer's; '' to undo."),
    click.option("--protect", metavar="FILE", help="Terms never to stem, split or drop, one a line; '' to undo."),
    click.option("--title-weight", type=int, metavar="W", help="Count a title's terms W times in each chunk (1)."),
    reading_flags,
)
index_flags = stacked(chunk_flag, index_flags_but_chunk)
