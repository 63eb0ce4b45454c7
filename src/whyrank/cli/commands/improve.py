"""`improve`."""

from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags, labels
from whyrank.cli.options.tuning import objective_of, search_of, settings_file, tuning_flags, written
from whyrank.cli.output.terminal import note, one_line, print_json, print_table, say, warn
from whyrank.index.format.folder import is_index
from whyrank.saving import replacing, write_text
from whyrank.workbench.improve import presentation
from whyrank.workbench.improve.improving import after
from whyrank.workbench.improve.setups import as_flags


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
