"""`whyrank info`."""

from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.defaults import FILE, read_defaults
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target
from whyrank.cli.output.terminal import print_json, say
from whyrank.index.format.folder import is_index
from whyrank.index.store import LocalStore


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
    if method := read_defaults(Path(target)).get("method"):
        facts["method"] = f"{method}, by {FILE}"
    for name, value in facts.items():
        shown = ", ".join(value) if isinstance(value, list) else f"{value:,}" if isinstance(value, int) else value
        say(f"{name.replace('_', ' '):<18} {shown or '-'}")
