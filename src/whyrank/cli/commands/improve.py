"""`improve`."""

import os
from pathlib import Path
from typing import Any

import click

from whyrank import limits
from whyrank.cli.options import flags, labels
from whyrank.cli.options.indexing import SETTINGS, index_flags
from whyrank.cli.output.terminal import note, one_line, print_json, print_table, say, warn
from whyrank.errors import InputError
from whyrank.index.format.folder import is_index
from whyrank.saving import replacing, write_text
from whyrank.search.index import bind
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.selection import SearchOptions
from whyrank.workbench.improve import presentation
from whyrank.workbench.improve.candidates import Candidate, as_flags
from whyrank.workbench.improve.improvement import FILE, Improvement, updated_defaults
from whyrank.workbench.improve.improving import Search, after
from whyrank.workbench.improve.selection import Objective, choose_objective
from whyrank.workbench.retrievers.builtin import Builtin
from whyrank.workbench.retrievers.retriever import DEFAULT_K, Cutoffs

tuning_flags = flags.stacked(
    flags.target_argument(),
    labels.label_flags,
    flags.method_flag,
    click.option("--vary", multiple=True, metavar="NAME", help="Try only these, such as k1 or chunk. Repeatable."),
    click.option("--measure", multiple=True, metavar="NAME", help="To raise: SpanRecall given spans, or else nDCG@k."),
    click.option(
        "-k", type=click.IntRange(1, limits.K), metavar="N", help=f"The cutoff that @k stands for ({DEFAULT_K})."
    ),
    click.option("--rel", type=click.IntRange(1), default=1, metavar="GRADE", help="The lowest relevant grade (1)."),
    flags.where_flag,
    flags.search_flags,
    click.option(
        "--out", type=labels.FILE, metavar="FILE", help="Write the settings here, not to TARGET/whyrank.toml."
    ),
    click.option("--dry-run", is_flag=True, help="Write nothing."),
    index_flags,
    flags.json_flag,
)


def settings_file(folder: Path | None, given: dict[str, Any]) -> Path | None:
    """Checked before the search, which may be long. A function can be named only by a flag, so no file names one."""
    file: Path | None = given["out"] or (folder / FILE if folder else None)
    if file is None or given["dry_run"] or any(":" in stage.name for stage in parse_spec(given["method"]).walk()):
        return None
    if file.suffix.lower() != ".toml":
        raise InputError("is no .toml file. Give the settings a name such as whyrank.toml.", file=file)
    if not os.access(file.parent, os.W_OK):
        raise InputError("cannot be written. Name another file with --out, or add --dry-run.", file=file)
    updated_defaults(file, {})
    return file


def objective_of(target: str, given: dict[str, Any]) -> Objective:
    # Told a split, qrels would take it as their own, even from a file named test.tsv.
    cases = labels.named_cases(target, given if given["qrels"] else given | {"split": given["split"] or "dev"})
    return choose_objective(
        cases, given["measure"], Cutoffs(given["k"] or DEFAULT_K, SearchOptions.among(given)), given["rel"]
    )


def search_of(target: str, objective: Objective, given: dict[str, Any]) -> Search:
    index, start = (
        labels.open_labelled_target(target, given),
        Candidate(parse_spec(given["method"]), objective.cutoffs.options),
    )
    for line in Builtin(bind(index, str(start.unlearned().spec), given["where"])).warnings(objective.cases):
        warn(line)
    return Search(index, objective, given["method"], given["where"])


def written(found: Improvement, target: str, file: Path | None, given: dict[str, Any]) -> dict[str, Any]:
    """Saves it, and gives the command's result. The index flags are saved too, as the rest was chosen for them."""
    own = {name.replace("_", "-"): value for name, value in flags.given(given, SETTINGS).items()}
    found.result["settings"] = (
        {"method": None} | own | ({"collapse": True} if given["collapse"] else {}) | found["settings"]
    )
    if file:
        found.save(file)
    return found.to_dict() | {"file": file and str(file)}


@click.command()
@tuning_flags
@click.option("--models", is_flag=True, help="Also try hybrid and rerank, which download models.")
@click.option("--time", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="Try no more after so long.")
@flags.page_flag
def improve(target: str, as_json: bool, report: Path | None, **given: Any) -> None:
    """Diagnose the development cases, try remedies for their misses, and keep those that hold up.

    It writes whyrank.toml, which later commands read, only if the cross-validated gain is more than chance would give.
    """
    stop, file = after(given["time"]), settings_file(Path(target) if Path(target).is_dir() else None, given)
    objective = objective_of(target, given)
    found = search_of(target, objective, given).improve(given["vary"], models=given["models"], stop=stop)
    result = written(found, target, file if found["changed"] else None, given)
    for line in result["not_tried"]:
        warn(f"a remedy could not be tried: {line}")
    if report:
        with replacing(report) as draft:
            queries = {case.id: case.query for case in objective.cases}
            write_text(draft, [presentation.page(result, queries, as_flags(result["settings"]))])
        note(f"Wrote {report}.")
        labels.warn_if_indexed(target, given, [report])
    if result["file"] and found.setup.settings and is_index(Path(target)):
        needed = as_flags({name.replace("_", "-"): value for name, value in found.setup.settings})
        note(f"Until you run `whyrank index` with {needed}, each search indexes {target} again in memory.")
    if as_json:
        print_json(result)
    else:
        _print_result(result, learned=bool(found.learned))


def _print_result(result: dict[str, Any], *, learned: bool) -> None:
    say(f"{presentation.tried_line(result)}\n{presentation.causes_line(result)}\n")
    for remedy in presentation.effective(result):
        say(one_line(presentation.remedy_line(remedy)), bold=remedy["kept"])
        say(f"   {one_line(remedy['change'])}", dim=True)
    if presentation.effective(result):
        header, rows, align = presentation.remedy_table(result)
        say()
        print_table(header, rows, align=align)
        say()
    for heading, lines in {
        "For a person": presentation.by_hand_lines(result),
        "Synonyms to review": presentation.synonym_lines(result),
    }.items():
        if lines:
            say(heading, bold=True)
            say("".join(f"   {one_line(line)}\n" for line in lines))
    say(
        "\n".join(
            [*presentation.idle_lines(result), *presentation.gain_lines(result), *presentation.verdict_lines(result)]
        )
    )
    if result["file"]:
        say(f"Wrote {result['file']}: {as_flags(result['settings'])}")
    elif result["changed"]:
        advice = " To get the files that they name, give --out FILE.toml." * learned
        say(f"Nothing was written. As flags: {as_flags(result['settings'])}{advice}")
