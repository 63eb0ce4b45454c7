"""`improve`."""

import os
from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags, labels
from whyrank.cli.options.functions import whole_function
from whyrank.cli.options.indexing import SETTINGS, index_flags
from whyrank.cli.output.terminal import note, one_line, print_json, print_table, say, warn
from whyrank.errors import InputError
from whyrank.saving import replacing, write_text
from whyrank.search.index import view_of
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.selection import OPTIONS
from whyrank.sources.settings_file import FILE, spelt
from whyrank.workbench.improve import presentation
from whyrank.workbench.improve.candidates import as_flags
from whyrank.workbench.improve.improvement import Improvement, updated_settings
from whyrank.workbench.improve.improving import Search, after, refuse_to_lose_vectors


@click.command()
@flags.target_argument(required=False)
@labels.label_flags
@click.option("--models", is_flag=True, help="Also try hybrid and rerank, which download models.")
@click.option("--dry-run", is_flag=True, help="Write nothing.")
@click.option("--vary", multiple=True, metavar="NAME", help="Try only these, such as k1 or chunk. Repeatable.")
@click.option("--time", type=click.FloatRange(0, min_open=True), metavar="SECONDS", help="Try no more after so long.")
@flags.method_flag
@labels.stored_flag
@click.option("--measure", multiple=True, metavar="NAME", help="To raise: SpanRecall given spans, or else nDCG@k.")
@flags.k_flag()
@click.option("--rel", type=flags.Whole(1), metavar="GRADE", help="The lowest relevant grade (1).")
@flags.where_flag
@flags.search_flags
@click.option("--out", type=labels.FILE, metavar="FILE", help="Write the settings here, not to TARGET/whyrank.toml.")
@flags.page_flag
@index_flags
@flags.json_flag
def improve(target: str | None, as_json: bool, report: Path | None, **given: Any) -> None:
    """Diagnose the development cases, try remedies for their misses, and take the best bet.

    It writes whyrank.toml, which every later search reads. For your own retriever, as --method module:function, it
    prints the Python that puts the result in front of it.
    """
    if target is None and not given["stored"]:
        raise click.UsageError("Give a TARGET, or --stored FILE with your own retriever as --method module:function.")
    stop, file = after(given["time"]), _settings_file(target, given)
    # Told a split, qrels would take it as their own, even from a file named test.tsv.
    cases = labels.named_cases(target, given if given["qrels"] else given | {"split": given["split"] or "dev"})
    index = labels.open_labelled_target(target, given) if target else None
    for output in filter(None, (report, file)):
        labels.refuse_overwriting(output, list(map(given.get, ("cases", "queries", "qrels", "stored"))), index)
    method = given["method"] and (whole_function(given["method"]) or given["method"])
    if index and not callable(method) and (given["models"] or "hybrid" in given["vary"]):
        refuse_to_lose_vectors(view_of(index))
    asked = {name: given[name] for name in ("measure", "k", "rel", *OPTIONS)}
    search = Search.of(index, cases, method, given["stored"], None if index else given["where"], **asked)
    for line in search.warnings():
        warn(line)
    if cost := search.cost(given["vary"], models=given["models"]):
        limit = f"It stops after {given['time']:g} seconds." if given["time"] else "--time SECONDS sets a limit."
        note(f"{cost} {limit}")
    found = search.improve(given["vary"], models=given["models"], stop=stop)
    result = _written(found, file, given)
    if report:
        with replacing(report) as draft:
            queries = {case.id: case.query for case in cases}
            write_text(draft, [presentation.page(result, queries, as_flags(result["settings"]))])
    if as_json:
        print_json(result)
    else:
        _print_result(result, learned=bool(found.learned))
    for line in result["not_tried"]:
        warn(f"not everything could be tried: {line}")
    if report:
        note(f"Wrote {report}.")


def _settings_file(target: str | None, given: dict[str, Any]) -> Path | None:
    """Checked before the search, which may be long. A function can be named only by a flag, so no file names one."""
    file: Path | None = given["out"] or (Path(target, FILE) if target and os.path.isdir(target) else None)  # noqa: PTH112
    stages = parse_spec(given["method"]).walk() if given["method"] else ()
    if file is None or given["dry_run"] or any(":" in stage.name for stage in stages):
        return None
    if file.suffix.lower() != ".toml":
        raise InputError("is no .toml file. Give the settings a name such as whyrank.toml.", file=file)
    if not os.access(file.parent, os.W_OK):
        raise InputError("cannot be written. Name another file with --out, or add --dry-run.", file=file)
    updated_settings(file, {})
    return file


def _written(found: Improvement, file: Path | None, given: dict[str, Any]) -> dict[str, Any]:
    """Saves it, and gives the command's result. The index flags are saved too, as the rest was chosen for them."""
    own = {spelt(name): value for name, value in flags.given(given, (*SETTINGS, "collapse")).items()}
    found.result["settings"] = {"method": None} | own | found["settings"]
    if found["python"] and found.outside and found.outside.needs_saving and not given["dry_run"]:
        return found.to_dict() | {"file": str(found.save(found.outside.folder))}
    return found.to_dict() | {"file": str(found.save(file)) if file and found["changed"] else None}


def _print_result(result: dict[str, Any], *, learned: bool) -> None:
    first, *others = presentation.verdict_lines(result)
    say(first, bold=True)
    say("\n".join(others))
    if result["python"]:
        say(f"\n{result['python']}")
    if result["file"]:
        say(f"Wrote {result['file']}." if result["python"] else f"Wrote {result['file']}, which every search now uses.")
    elif result["changed"] and not result["python"]:
        advice = " To get the files that they name, give --out FILE.toml." * learned
        say("Nothing was written." + f" As flags: {as_flags(result['settings'])}{advice}" * bool(result["certainty"]))
    if effective := presentation.effective(result):
        say()
        for remedy in (remedy for remedy in effective if remedy["kept"]):
            say(one_line(presentation.remedy_line(remedy)))
        header, rows, align = presentation.remedy_table(result)
        print_table(header, rows, align=align)
    for heading, lines in {
        "For a person": presentation.by_hand_lines(result),
        "Synonyms to review": presentation.synonym_lines(result),
    }.items():
        if lines:
            say(f"\n{heading}", bold=True)
            say("\n".join(f"   {one_line(line)}" for line in lines))
    closing = [presentation.tried_line(result), *presentation.gain_lines(result), presentation.causes_line(result)]
    say("\n" + "\n".join(closing), dim=True)
