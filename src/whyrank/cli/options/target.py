"""A TARGET to an Index."""

from pathlib import Path
from typing import Any

from whyrank.cli.options.flags import given
from whyrank.cli.options.indexing import SETTINGS
from whyrank.cli.options.reading import READING
from whyrank.cli.output.terminal import note
from whyrank.cluster.address import is_url
from whyrank.errors import InputError
from whyrank.index.folder import is_index
from whyrank.retrieval.index import Index, rebuilt


def open_target(target: str, flags: dict[str, Any]) -> Index:
    """`flags` holds what `index_flags` gave the command."""
    settings, reading = given(flags, SETTINGS), given(flags, READING)
    if not is_url(target) and not is_index(Path(target)):
        return Index.build(target, **settings, **reading, strict=flags.get("strict", False))
    saved = Index.open(target)
    if reading:
        flag = "--" + next(iter(reading)).replace("_", "-")
        raise InputError(f"{flag} says how to read sources, and {target} is an index. Give it to `whyrank index`.")
    index = rebuilt(saved, **settings) if settings else saved
    if index is not saved:
        note(f"{target} has other settings, so its documents were indexed again in memory.")
    return index
