"""A TARGET to an Index, under the flags of the command that is running."""

import os
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from whyrank.cli.options.flags import LIFTED
from whyrank.cli.options.functions import functions_in_flags
from whyrank.cli.output.changes import warn_if_behind
from whyrank.cli.output.terminal import note, warn
from whyrank.cluster.address import is_url
from whyrank.errors import InputError
from whyrank.index.format.folder import is_index
from whyrank.index.format.manifest import Layer
from whyrank.search.index import Index, bind, build_index, local_store, open_index, setup_of, store_of, view_of
from whyrank.search.setup import LIFT, Setup, given_layer
from whyrank.sources.settings_file import KEYS, spelt


def typed_layer(**instead: Any) -> Layer:
    """The flags that were typed and are settings. One that a command takes several times, as `--method`, is not."""
    context = click.get_current_context()
    several = {name for name in ("method", "k", "chunk") if isinstance(context.params.get(name), tuple)}
    typed = {
        name: value
        for name, value in context.params.items()
        if name in {*KEYS, "readers"} - several and context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
    if context.meta.get(LIFTED):
        typed["where"] = [LIFT, *typed["where"]]
    return given_layer("a flag", **(typed | instead))


def is_source(target: str) -> bool:
    return not is_url(target) and not is_index(Path(target))


def open_target(target: str, flags: dict[str, Any], *, looks_at: int | None = None) -> Index:
    """`setup_of` it then has the settings that hold. `flags` may put other values in place of typed ones."""
    given = typed_layer(**{name: flags[name] for name in ("chunk", "encoding", "text_field") if name in flags})
    if is_source(target):
        index = build_index(target, given, log=flags.get("log"), **functions_in_flags())
    else:
        if reading := Setup.resolve(given).reading.keys() | (given.values.keys() & {"exclude"}):
            flag = "--" + spelt(min(reading))
            raise InputError(f"{flag} says how to read sources, and {target} is an index. Give it to `whyrank index`.")
        index = open_index(target, [given], log=flags.get("log"), **functions_in_flags())
        if not is_url(target):
            warn_if_behind(local_store(index, "opened"), target, looks_at)
        if not is_url(target) and store_of(index) is not local_store(index, "opened"):
            note(
                f"{target} has other settings, so its documents were indexed again in memory. "
                "To store the new ones, run `whyrank index` with them."
            )
    return index


def encode_new(folder: Path) -> None:
    """After a change to a saved index: the work that its own method would otherwise leave to the next search."""
    from whyrank.search.models import encode, needs_encoding

    index = open_index(folder)
    try:
        view_of(index)
    except InputError as error:
        warn(f"{folder} cannot be searched under its policy. {error}")
        return
    if needs_encoding(setup_of(index).method):
        try:
            encode(bind(index))
        except KeyboardInterrupt:
            warn("Some passages have no vector yet. Run the command again, and it goes on from here.")
            raise


def refuse_swapped(target: str, query: str) -> None:
    # Path.exists raises for a name that is too long, as a query may be.
    if not is_url(target) and not os.path.exists(target) and os.path.exists(query):  # noqa: PTH110
        raise InputError(f"no such file or folder. Put the target, {query}, before the query.", file=target)
