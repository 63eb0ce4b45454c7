"""`whyrank info`."""

from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target
from whyrank.cli.output.terminal import print_json, say
from whyrank.index.format.folder import is_index
from whyrank.index.store import LocalStore
from whyrank.scoring.paths import path_in_use
from whyrank.text.lists import some

_LISTED = 20


@click.command()
@flags.target_argument()
@index_flags
@flags.json_flag
def info(target: str, as_json: bool, **given: Any) -> None:
    """Show an index's size, version and sources, and each setting with where it came from."""
    facts = open_target(target, given, looks_at=None).info()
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
