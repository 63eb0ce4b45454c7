"""`tune`."""

import os
import shlex
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from whyrank import limits
from whyrank.cli.options import defaults, flags, labels
from whyrank.cli.options.defaults_file import updated_defaults
from whyrank.cli.options.functions import functions_in_flags
from whyrank.cli.options.indexing import SETTINGS, index_flags
from whyrank.cli.output.terminal import counted, print_json, print_table, say, warn
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.index.folder import is_index
from whyrank.retrieval.index import Index, bind
from whyrank.retrieval.pipeline.specs import Spec
from whyrank.retrieval.pipeline.stages import with_paths
from whyrank.retrieval.selection import SearchOptions
from whyrank.saving import replacing, write_text
from whyrank.workbench.remedies import tuning
from whyrank.workbench.remedies.parameters import Objective, Parameters, choose_objective
from whyrank.workbench.retrievers.builtin import Builtin
from whyrank.workbench.retrievers.cutoffs import DEFAULT_K, Cutoffs

_VERDICTS = {
    "higher": "The gain is more than chance would give.",
    "lower": "Tuning made the held-out cases worse.",
    "unclear": "This could be chance.",
    "too_few": "Too few cases differ to tell.",
}


@click.command()
@flags.target_argument()
@labels.label_flags
@flags.method_flag
@click.option(
    "--vary", multiple=True, metavar="NAME", help="Vary only these, such as k1, chunk or proximity.weight. Repeatable."
)
@click.option("--measure", multiple=True, metavar="NAME", help="To raise: SpanRecall given spans, or else nDCG@k.")
@click.option("-k", type=click.IntRange(1, limits.K), metavar="N", help=f"The cutoff that @k stands for ({DEFAULT_K}).")
@click.option("--rel", type=click.IntRange(1), default=1, metavar="GRADE", help="The lowest relevant grade (1).")
@flags.where_flag
@flags.search_flags
@click.option("--out", type=labels.FILE, metavar="FILE", help="Write the settings here, not to TARGET/whyrank.toml.")
@click.option("--dry-run", is_flag=True, help="Write nothing.")
@index_flags
@flags.json_flag
def tune(target: str, method: str, out: Path | None, dry_run: bool, as_json: bool, **given: Any) -> None:
    """Search k1, b, title weight, chunking and a fusion's weight on development cases, and write whyrank.toml.

    The other flags give the starting point. It is kept unless the cross-validated gain is above 0.
    """
    file = None if dry_run else _settings_file(target, out)
    cutoffs = Cutoffs(given["k"] or DEFAULT_K, SearchOptions.among(given))
    objective = choose_objective(_development_cases(target, given), given["measure"], cutoffs, given["rel"])
    index = _saved_index(target, given)
    parameters = Parameters(index, method, given["where"], given["vary"])
    for line in Builtin(bind(index, method, given["where"])).warnings(objective.cases):
        warn(line)
    found = tuning.tune(parameters.axes, objective.cases, partial(parameters.measure, objective))
    if not found.fitted:
        raise InputError("Every setting scores 0. See why with `whyrank eval` on the same cases.")
    kept = parameters.kept(found)
    # The analyzer is written too, as the others were chosen for it.
    settings = flags.given(given, SETTINGS) | parameters.index_settings_at(kept)
    settings = {"method": str(parameters.spec_at(kept))} | {
        key.replace("_", "-"): value for key, value in settings.items()
    }
    if file:
        _write(file, target, settings | {"method": str(_seen_from(file.parent, parameters.spec_at(kept)))})
    result = _result(found, parameters, objective) | {"changed": parameters.changes(kept), "settings": settings}
    result["file"] = file and str(file)
    if as_json:
        print_json(result)
    else:
        _print_result(result)


def _saved_index(target: str, given: dict[str, Any]) -> Index:
    """Only a saved index keeps a trained model from one setting to the next, so a source is saved for the while."""
    index = labels.open_labelled_target(target, given)
    if not Path(target).exists() or is_index(Path(target)):
        return index
    temporary = click.get_current_context().with_resource(TemporaryDirectory(ignore_cleanup_errors=True))
    index.save(Path(temporary, "index"))
    return Index.open(Path(temporary, "index"), **functions_in_flags())


def _settings_file(target: str, out: Path | None) -> Path | None:
    """Checked before the search, which may be long. Only a source folder has a file of its own."""
    file = out or (Path(target, defaults.FILE) if Path(target).is_dir() and not is_index(Path(target)) else None)
    if file and file.suffix.lower() != ".toml":
        raise InputError("is no .toml file. Give the settings a name such as whyrank.toml.", file=file)
    if file and not os.access(file.parent, os.W_OK):
        raise InputError("cannot be written. Name another file with --out, or add --dry-run.", file=file)
    if file:
        updated_defaults(file, {})
    return file


def _write(file: Path, target: str, settings: dict[str, Any]) -> None:
    text = updated_defaults(file, settings if file.exists() else defaults.read_defaults(Path(target)) | settings)
    with replacing(file) as draft:
        write_text(draft, [text])


def _seen_from(folder: Path, spec: Spec) -> Spec:
    """A file that the spec names is looked for beside whyrank.toml."""
    return with_paths(
        spec, lambda path: os.path.relpath(Path(path).resolve(), folder.resolve()) if Path(path).exists() else path
    )


def _development_cases(target: str, given: dict[str, Any]) -> list[Case]:
    split = given["split"] or "dev"
    # Told a split, qrels would take it as their own, even from a file named test.tsv.
    cases = labels.named_cases(target, given if given["qrels"] else given | {"split": split})
    if any(case.split == "test" for case in cases):
        raise InputError("These are test cases, which never take part in tuning. Give development cases.")
    return [case for case in cases if case.answerable]


def _result(found: tuning.Tuning, parameters: Parameters, objective: Objective) -> dict[str, Any]:
    gain = found.gain
    return {
        "measure": objective.measure,
        "budget": objective.cutoffs.budget,
        "split": objective.cases[0].split,
        "cases": len(objective.cases),
        "tried": found.tried,
        "start": {name: parameters.present[name] for name in parameters.names},
        "best": dict(zip(parameters.names, found.best, strict=True)),
        "before": found.before,
        "fitted": found.fitted,
        "cross_validated": {
            "mean": found.held_out,
            "gain": gain.difference,
            "interval": gain.interval,
            "p_value": gain.p_value,
            "verdict": gain.verdict,
            "wins": gain.wins,
            "losses": gain.losses,
            "folds": found.folds,
            "agreeing_folds": found.agreeing_folds,
        },
    }


def _print_result(result: dict[str, Any]) -> None:
    measure, held = result["measure"], result["cross_validated"]
    budget = f" within {counted(result['budget'], 'word')}" if result["budget"] else ""
    cases = counted(result["cases"], f"{result['split']} case")
    say(f"Tried {counted(result['tried'], 'setting')} for {measure}{budget} on {cases}. This is not a test.\n")
    rows = [[name, start, result["best"][name]] for name, start in result["start"].items()]
    print_table(
        ["", "start", "best"], [*rows, [measure, f"{result['before']:.4f}", f"{result['fitted']:.4f}"]], align="<>>"
    )
    low, high = held["interval"]
    say(f"\nCross-validated gain: {held['gain']:+.4f}, roughly {low:+.4f} to {high:+.4f} (p = {held['p_value']:.3f}).")
    say(f"Cases won {len(held['wins']):,}, lost {len(held['losses']):,}. {_VERDICTS[held['verdict']]}")
    say(f"{held['agreeing_folds']} of {held['folds']} folds chose the same best settings.")
    if not result["changed"]:
        say("Nothing did better on held-out cases, so the starting settings stay.")
    chosen = " ".join(f"--{name} {shlex.quote(str(value))}" for name, value in result["settings"].items())
    say(f"Wrote {result['file']}: {chosen}" if result["file"] else f"Nothing was written. As flags: {chosen}")
