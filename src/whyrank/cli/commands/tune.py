"""`tune`."""

from pathlib import Path
from typing import Any

import click

from whyrank.cli.options.tuning import objective_of, search_of, settings_file, tuning_flags, written
from whyrank.cli.output.terminal import print_json, print_table, say
from whyrank.index.format.folder import is_index
from whyrank.workbench.improve.presentation import gain_lines, tried_line
from whyrank.workbench.improve.setups import as_flags


@click.command()
@tuning_flags
def tune(target: str, as_json: bool, **given: Any) -> None:
    """Search only a method's numbers, the chunking and the title weight, and write whyrank.toml.

    The other flags give the starting point. It is kept unless the cross-validated gain is above 0.
    """
    file = settings_file(Path(target) if Path(target).is_dir() and not is_index(Path(target)) else None, given)
    result = written(search_of(target, objective_of(target, given), given).tune(given["vary"]), target, file, given)
    if as_json:
        print_json(result)
        return
    say(tried_line(result) + "\n")
    rows = [[name, start, result["best"][name]] for name, start in result["start"].items()]
    means = [result["measure"], f"{result['before']:.4f}", f"{result['fitted']:.4f}"]
    print_table(["", "start", "best"], [*rows, means], align="<>>")
    say("\n" + "\n".join(gain_lines(result)))
    if not result["changed"]:
        say("Nothing did better on held-out cases, so the starting settings stay.")
    chosen = as_flags(result["settings"])
    say(f"Wrote {result['file']}: {chosen}" if result["file"] else f"Nothing was written. As flags: {chosen}")
