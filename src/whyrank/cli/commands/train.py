"""`train`."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from whyrank import limits
from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target
from whyrank.cli.output.terminal import counted, note, print_json, say
from whyrank.errors import InputError
from whyrank.search.pipeline.specs import StageSpec

# A loss curve in block characters.

_EIGHTHS = " ▁▂▃▄▅▆▇█"


def curve(losses: Sequence[float], *, width: int = 60, height: int = 6) -> list[str]:
    """The scale starts at 0. A column is the mean of the losses that fall into it.

    >>> print(*curve([2.0, 1.5, 0.5, 0.25], height=2), sep="\\n")
    2.000 ┤█▄
        0 ┤██▄▂
           updates 0 to 3
    """
    count, width = len(losses), min(width, len(losses))
    columns = [fmean(losses[at * count // width : (at + 1) * count // width]) for at in range(width)]
    top = max(losses)
    levels = [round(8 * height * column / (top or 1)) for column in columns]
    labels = [f"{top:.3f}", *[""] * (height - 2), "0"]
    margin = len(labels[0])
    lines = []
    for row, label in zip(reversed(range(height)), labels, strict=True):
        blocks = "".join(_EIGHTHS[min(8, max(0, level - 8 * row))] for level in levels)
        lines.append(f"{label:>{margin}} {'┤' if label else '│'}{blocks}".rstrip())
    return [*lines, f"{'':{margin}}  updates 0 to {count - 1:,}"]


_FILE = click.Path(path_type=Path, readable=False)


@click.command()
@flags.target_argument()
@click.option("--pairs", type=_FILE, metavar="CASES", help="Training cases. By default, those that TARGET brings.")
@click.option("--out", required=True, type=_FILE, metavar="MODEL", help="The model's file.")
@click.option("--dim", type=click.IntRange(1, limits.MODEL_DIMENSIONS), metavar="N", help="Numbers for a token (128).")
@click.option("--rate", type=float, metavar="R", help="The learning rate (1).")
@click.option(
    "--updates", type=click.IntRange(0, limits.TRAINING_UPDATES), metavar="N", help="300, or more for a large corpus."
)
@click.option("--seed", type=int, metavar="N", help="Decides the initial vectors and the batches (0).")
@click.option("--export", type=_FILE, metavar="FILE", help="Also write every parameter, as .json or .csv.")
@flags.where_flag
@index_flags
@flags.json_flag
def train(
    target: str, pairs: Path | None, out: Path, export: Path | None, where: list[str], as_json: bool, **given: Any
) -> None:
    """Learn a vector for each token, for the method learned(model=MODEL).

    Cases of the split `train` give the pairs. Without any, the model learns from the corpus alone.
    """
    from whyrank.workbench.training import train as training
    from whyrank.workbench.training.train import check_export, check_model_path, own_training_cases

    check_model_path(out)
    if export:
        check_export(export)
        if export.resolve() == out.resolve():
            raise InputError("is named by both --out and --export. Give the export a name of its own.", file=out)
    index = open_target(target, given)
    cases = pairs or own_training_cases(Path(target)) or None
    if cases is None:
        note(f"{target} brings no training cases, so the model learns from the corpus alone. --pairs names some.")
    options = flags.given(given, ("dim", "rate", "updates", "seed"))
    trained = training.train(index, cases, where=where, **options)
    trained.save(out)
    if export:
        trained.export(export)
    if as_json:
        print_json(trained.to_dict())
        return
    _print_training(trained.to_dict())
    say(f"Saved model {trained.model_hash}. Use it with: --method '{StageSpec('learned', (('model', str(out)),))}'")
    if export:
        say(f"Exported every parameter to {export}.")


def _print_training(facts: dict[str, Any]) -> None:
    taught = f"{counted(facts['pairs'], 'pair')} and " if facts["pairs"] else ""
    manner = "full-batch gradient descent" if facts["full_batch"] else "mini-batches with Adagrad"
    size = f"{counted(facts['tokens'], 'token')} × {counted(facts['dim'], 'dimension')}"
    losses = facts["losses"]
    say(f"{taught}{counted(facts['documents'], 'document')}; {size} = {counted(facts['parameters'], 'parameter')}")
    say(f"{counted(facts['updates'], 'update')} by {manner}, rate {facts['rate']:g}, seed {facts['seed']}")
    for line in curve(losses):
        say(line)
    say(f"Loss {losses[0]:.3f} → {losses[-1]:.3f}, on what it was trained on. Only `eval` shows whether it helps.")
