"""A command's --help: its few everyday flags first, and the rest in groups."""

import click

from whyrank.sources.settings_file import INDEXING, READING, SEARCHING

# By command, in the order shown. A command's own flags that are not named here follow these.
_EVERYDAY = {
    "index": "out models exclude",
    "search": "k where prompt history",
    "explain": "doc against",
    "eval": "cases report baseline max_drop minimum frozen",
    "compare": "cases method report",
    "improve": "cases models dry_run",
    "audit": "queries report",
    "label": "queries cases",
    "run": "out queries k",
    "freeze": "cases again",
    "serve": "api log port where cases",
    "mcp": "where log",
    "show": "where",
}
_GROUPS = {
    "Labels": ("cases", "queries", "qrels", "split", "measure", "rel", "ignore_identical_ids"),
    "Searching": (*SEARCHING, "history", "facet"),
    "Reading files": (*READING, "readers"),
    "Indexing": (*INDEXING, "chunks"),
}


def format_flags(command: click.Command, context: click.Context, formatter: click.HelpFormatter) -> None:
    flags = [each for each in command.get_params(context) if isinstance(each, click.Option)]
    helping = command.get_help_option(context)
    records = {"help" if each is helping else each.name: each.get_help_record(context) for each in flags}
    grouped = {name for names in _GROUPS.values() for name in names}
    own = [name for name in records if name not in grouped and name not in ("as_json", "help")]
    everyday = _EVERYDAY[command.name].split() if command.name in _EVERYDAY else own
    for heading, names in {"Options": [*everyday, "as_json", "help"], "More options": own, **_GROUPS}.items():
        if rows := [row for name in names if (row := records.pop(name, None))]:
            with formatter.section(heading):
                formatter.write_dl(rows)
