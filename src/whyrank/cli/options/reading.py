"""The flags that say how source files are read."""

import click

from whyrank.cli.options.flags import stacked

READING = ("id_field", "text_field", "title_field", "encoding", "include", "exclude", "images")

reading_flags = stacked(
    click.option("--id-field", metavar="NAME", help="The column that holds ids."),
    click.option(
        "--text-field", multiple=True, metavar="NAME", help="The column that holds text; '*' for all. Repeatable."
    ),
    click.option("--title-field", metavar="NAME", help="The column that holds titles."),
    click.option("--encoding", metavar="NAME", help="The encoding of every text file, if not UTF-8."),
    click.option("--include", multiple=True, metavar="GLOB", help="Read only these files, such as '*.md'. Repeatable."),
    click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out these files. Repeatable."),
    click.option(
        "--images",
        is_flag=False,
        flag_value="en",
        metavar="[en|zh]",
        help="Describe and index pictures, in this language (English if none is named).",
    ),
    click.option("--strict", is_flag=True, help="Stop at a file that cannot be read, instead of skipping it."),
)
