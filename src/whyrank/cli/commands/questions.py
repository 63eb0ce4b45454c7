"""`questions`."""

from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags, labels
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.language_model import llm_flags, named_llm
from whyrank.cli.options.target import open_target
from whyrank.cli.output.terminal import counted, print_json, say, warn
from whyrank.index.format.folder import is_index
from whyrank.workbench.labelling import model_labelling


@click.command()
@flags.target_argument()
@llm_flags
@click.option("--drafts", type=flags.Whole(1), default=50, metavar="N", help="Drafts that the split should hold (50).")
@click.option("--out", type=labels.FILE, metavar="FILE", help="Add them to this file (TARGET/cases.jsonl).")
@click.option("--split", type=click.Choice(["dev", "test", "train"]), default="dev", help="The drafts' split (dev).")
@flags.where_flag
@index_flags
@flags.json_flag
def questions(target: str, out: Path | None, drafts: int, split: str, as_json: bool, **given: Any) -> None:
    """Draft cases with your own language model. Every one is saved at once; run it again to resume."""
    if out is None and (not Path(target).is_dir() or is_index(Path(target))):
        raise click.UsageError("Name the file for the cases with --out FILE.")
    llm, file = named_llm(given), out or Path(target, "cases.jsonl")
    index = open_target(target, given)
    labels.refuse_overwriting(file, [], index)
    result = model_labelling.questions(index, llm, file, drafts=drafts, model=given["model"], split=split)
    if result["added"] < result["wanted"]:
        advice = "Run it again for more, or use a stronger model." if result["dropped"] else "Every passage has one."
        warn(f"only {result['added']:,} of the {result['wanted']:,} cases that were wanted could be drafted. {advice}")
    if as_json:
        print_json(result)
        return
    for reason, times in result["dropped"].items():
        say(f"Dropped {times:,}: {model_labelling.DROPPED[reason]}.")
    review = " Review them with `whyrank serve`." if result["added"] else ""
    say(f"Added {counted(result['added'], 'model-labelled case')} to {file}.{review}")
