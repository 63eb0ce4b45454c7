"""`freeze`, and where its lock file lies."""

from pathlib import Path
from typing import Any

import click
import msgspec

from whyrank.cli.options import flags, labels
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.output.terminal import counted, print_json, say
from whyrank.search.index import bind
from whyrank.search.selection import SearchOptions
from whyrank.workbench.experiments import freezing


def lock_file(target: str | None, given: dict[str, Any]) -> Path:
    return freezing.lock_beside(Path(given["cases"] or given["qrels"] or target or "."))


@click.command()
@flags.target_argument()
@labels.label_flags
@flags.method_flag
@flags.where_flag
@flags.search_flags
@labels.context_flag
@click.option("--again", is_flag=True, help="Replace a lock that no longer matches. Reports will say so.")
@index_flags
@flags.json_flag
def freeze(target: str, method: str, again: bool, as_json: bool, **given: Any) -> None:
    """Record hashes of the settings and the test cases, before the test is run.

    Every report on test cases then says whether both still match whyrank.lock.
    """
    cases, file = labels.named_cases(target, given), lock_file(target, given)
    bound = bind(labels.open_labelled_target(target, given), method, given["where"])
    settings = freezing.settings_of(bound, SearchOptions.among(given), given["context"])
    lock = freezing.freeze(file, settings, cases, spec=bound.spec, again=again)
    if as_json:
        print_json({"file": str(file), **msgspec.structs.asdict(lock)})
    else:
        say(f"{file} holds the settings of {bound.spec} and {counted(lock.cases, 'test case')}.")
