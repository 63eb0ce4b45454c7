"""`freeze`."""

from pathlib import Path
from typing import Any

import click
import msgspec

from whyrank.cli.options import flags, labels
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.output.terminal import counted, print_json, say
from whyrank.search.diagnosis.explain import short_name
from whyrank.search.index import bind, setup_of
from whyrank.workbench.experiments import freezing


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
def freeze(target: str, again: bool, as_json: bool, **given: Any) -> None:
    """Record hashes of the settings and the test cases, before the test is run.

    Every report on test cases then says whether both still match whyrank.lock.
    """
    cases, index = labels.named_cases(target, given), labels.open_labelled_target(target, given)
    file, bound = freezing.lock_beside(cases.path or Path()), bind(index)
    settings = freezing.settings_of(bound, setup_of(index).options, given["context"]) | freezing.reading_of(index)
    lock = freezing.freeze(file, settings, cases, spec=bound.spec, again=again)
    if as_json:
        print_json({"file": str(file), **msgspec.structs.asdict(lock)})
    else:
        say(f"{file} holds the settings of {short_name(bound.spec)} and {counted(lock.cases, 'test case')}.")
