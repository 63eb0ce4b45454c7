"""A TARGET to an Index."""

import os
from pathlib import Path
from typing import Any

from whyrank.cli.options.flags import given
from whyrank.cli.options.functions import functions_in_flags
from whyrank.cli.options.indexing import READING, SETTINGS
from whyrank.cli.output.terminal import note
from whyrank.cluster.address import is_url
from whyrank.errors import InputError
from whyrank.index.format.folder import is_index
from whyrank.search.index import Index, rebuilt


def open_target(target: str, flags: dict[str, Any]) -> Index:
    """`flags` holds what `index_flags` gave the command."""
    settings, reading = given(flags, SETTINGS), given(flags, READING)
    if not is_url(target) and not is_index(Path(target)):
        return Index.build(target, **settings, **reading, strict=flags.get("strict", False), **functions_in_flags())
    saved = Index.open(target, **functions_in_flags())
    if reading:
        flag = "--" + next(iter(reading)).replace("_", "-")
        raise InputError(f"{flag} says how to read sources, and {target} is an index. Give it to `whyrank index`.")
    index = rebuilt(saved, **settings) if settings else saved
    if index is not saved:
        note(
            f"{target} has other settings, so its documents were indexed again in memory. "
            "To store the new ones, give them to `whyrank index`."
        )
    return index


def refuse_swapped(target: str, query: str) -> None:
    # Path.exists raises for a name that is too long, as a query may be.
    if not is_url(target) and not os.path.exists(target) and os.path.exists(query):  # noqa: PTH110
        raise InputError(f"no such file or folder. Put the target, {query}, before the query.", file=target)
