"""`label`, and its dialogue, which goes to stderr and reads one answer from each line of stdin."""

import re
import shutil
import sys
import textwrap
from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.labels import refuse_overwriting, warn_if_indexed
from whyrank.cli.options.language_model import llm_flags, named_llm
from whyrank.cli.options.target import open_target
from whyrank.cli.output.terminal import counted, note, one_line, print_json, say, warn
from whyrank.errors import InputError
from whyrank.evaluation.case_files import TABLES, read_cases
from whyrank.evaluation.cases import Case, cases_from_dicts
from whyrank.evaluation.queries import read_questions
from whyrank.index.format.folder import is_index
from whyrank.search.diagnosis.explain import short_name
from whyrank.search.index import bind
from whyrank.sources.files import suffix
from whyrank.text.citation import cite
from whyrank.workbench.audit.gaps import read_log
from whyrank.workbench.labelling import model_labelling
from whyrank.workbench.labelling.edits import add_cases, convert, editable_cases, merged
from whyrank.workbench.labelling.language_model import UNUSABLE
from whyrank.workbench.labelling.pooling import (
    POOLED,
    Candidate,
    Judging,
    as_cases,
    by_need,
    hints_of,
    methods_for,
    needs_labels,
    usual_pool,
)

KEYS = """\
0 to 9   grade this document (0: not relevant)   Enter    leave it as it is
m 2 4-5  mark sentences as required              a 3      mark one as an alternative to the last
/WORDS   look for more hits with other words     b        take back the last answer
d        done with this question                 u        it is unanswerable
s        skip it for now                         q        quit"""
_MARK = re.compile(r"([ma])((?:[\s,]*\b\d{1,6}(?:-\d{1,6})?\b)+)")


def ask_about(judging: Judging, heading: str) -> bool:
    """Ask about one question until it is settled or skipped. False if the person quits."""
    _show(f"\n{heading}: {one_line(judging.case.query)}", bold=True)
    count, up, down = hints_of(judging.case)
    if count > 1 or up or down:
        note(f"Asked {counted(count, 'time')}." + f" Thumbs: {up:,} up, {down:,} down." * bool(up or down))
    for turn in judging.case.history[-2:]:
        note(f"Before it, the {turn.role} said: {one_line(turn.content[:200])}")
    shown = None
    while True:
        hit = judging.waiting[0] if judging.waiting else None
        if hit and hit is not shown:
            _show_hit(hit, len(judging.waiting), judging.case.query)
        shown = hit
        answer = _ask(_prompt(judging))
        if answer.lower() in ("q", "s"):
            return answer.lower() == "s"
        try:
            if _settles(judging, answer):
                return True
        except InputError as error:
            if error.file:  # The answer was not saved, and nor would the next one be.
                raise
            warn(str(error), label="Not done")


def _prompt(judging: Judging) -> str:
    if judging.waiting:
        return "Grade, or m, a, /, b, d, u, s, q, ?"
    if judging.case.answerable:
        return "No more hits. Enter if done, or /WORDS, b, q"
    return "No more hits, and none is relevant. /WORDS to look further, u if unanswerable, or s, b, q"


def _settles(judging: Judging, answer: str) -> bool:
    """Act on an answer, and say whether that ends the question."""
    key = answer.lower()
    if key == "u":
        judging.unanswerable()
        return True
    if key == "d" or not (key or judging.waiting):
        judging.finish()
        return True
    if not key:
        judging.pass_over()
    elif re.fullmatch("[0-9]", key):
        judging.grade(int(key))
    elif mark := _MARK.fullmatch(re.sub(r"^([ma])", r"\1 ", key)):
        runs = [(int(first), int(last or first)) for first, last in re.findall(r"(\d+)(?:-(\d+))?", mark[2])]
        judging.mark(runs, alternative=mark[1] == "a")
        note(f"Saved: {counted(len(judging.case.spans), 'required span')}. Mark more, give a grade, or press Enter.")
    elif key.startswith("/"):
        note(f"{counted(judging.search(answer[1:]), 'document')} found.")
    elif key == "b":
        judging.undo()
    else:
        note(KEYS)
    return False


def _ask(prompt: str) -> str:
    """The end of input, and Ctrl-C, quit."""
    try:
        _show(f"{prompt}: ", fg="cyan", nl=False)
        line = sys.stdin.readline()
    except KeyboardInterrupt:
        line = ""
    if not line or not sys.stdin.isatty():  # Nothing has echoed the answer.
        _show(one_line(line).strip())
    return line.strip() if line else "q"


def _show_hit(hit: Candidate, waiting: int, query: str) -> None:
    document = hit.document
    places = {start: cite(document, start, end) for start, end in hit.passages}
    place = places.pop(min(places)) if places else document.id
    names = [name for name in (document.id, document.title) if name not in place]
    _show(f"\n{one_line(' · '.join([*names, place]))} ({waiting} to judge)", bold=True)
    width = min(shutil.get_terminal_size().columns - 1, 110)
    for number, (start, end) in enumerate(hit.sentences, 1):
        if start in places:
            _show(f"\n{one_line(places[start])}", bold=True)
        sentence = one_line(document.text[start:end])
        _show(textwrap.fill(sentence, width, initial_indent=f"{number:>4}  ", subsequent_indent=" " * 6))
    if hit.earlier_grade is not None:
        note(f"You gave this document {hit.earlier_grade} before. The higher grade stands.")
    if places:  # Several passages push the question off the screen.
        _show(f"\nQuestion: {one_line(query)}", bold=True)


def _show(text: str, **style: Any) -> None:
    click.secho(text, err=True, **style)


_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command(epilog="\b\n" + KEYS)
@flags.target_argument(required=False)
@click.option("--queries", type=_FILE, metavar="FILE", help="Questions to add: a log, a table, or one a line.")
@click.option("--cases", type=_FILE, metavar="FILE", help="JSON lines or a ratings table (TARGET/cases.jsonl).")
@click.option("--out", type=_FILE, metavar="FILE", help="Save here instead: .jsonl, .csv, .tsv or .xlsx.")
@click.option("--all", "every", is_flag=True, help="Also judge new hits of questions that have labels.")
@click.option(
    "--method", multiple=True, metavar="SPEC", help=f"Pool these. Repeatable (the index's own, {', '.join(POOLED)})."
)
@click.option("--judge", "by_model", is_flag=True, help="Let the language model of --llm grade the pool.")
@llm_flags
@flags.k_flag(5)
@flags.where_flag
@index_flags
@flags.json_flag
def label(
    target: str | None,
    queries: Path | None,
    cases: Path | None,
    out: Path | None,
    every: bool,
    method: tuple[str, ...],
    k: int,
    as_json: bool,
    **given: Any,
) -> None:
    """Judge the pooled hits of your questions. Every answer is saved at once; run it again to resume.

    Without a TARGET, it only converts --cases or --queries to the format of --out.
    """
    if target is None:
        if out is None or not (cases or queries):
            raise click.UsageError("Give a TARGET to label, or --cases FILE --out FILE to convert.")
        _refuse_to_replace(queries, out)
        if suffix(out) not in (".jsonl", ".ndjson", ".json", *TABLES):
            raise InputError("is not named as a file of cases. Use .jsonl, .csv, .tsv or .xlsx.", file=out)
        convert(cases_from_dicts(_cases_to_add(cases, queries)), out)
        _print_state(out, as_json)
        return
    source = cases or _own_cases(Path(target))
    file = out or source
    if file is None:
        raise click.UsageError("Name the file for the labels with --cases FILE.")
    _refuse_to_replace(queries, file)
    if given["llm"] and not given["by_model"]:
        raise click.UsageError("--llm needs --judge.")
    llm, index = named_llm(given) if given["by_model"] else None, open_target(target, given)
    specs = list(dict.fromkeys(method)) or usual_pool(index)
    for spec in specs:
        bind(index, spec)  # A wrong one is refused before anything is written.
    if file != source:
        refuse_overwriting(file, [], index)
    copied = source if out and source and (cases or source.exists()) else None
    held, names = add_cases(file, _cases_to_add(copied, queries)), ", ".join(map(short_name, specs))
    warn_if_indexed(target, given, [queries])
    if not held:
        raise InputError("holds no questions. Give some with --queries FILE, one a line.", file=file)
    if llm:
        graded = model_labelling.judge(index, llm, file, methods=specs, k=k, model=given["model"], every=every)
        _print_state(file, as_json, graded)
        return
    waiting = by_need(index, [case for case in held if every or needs_labels(case)])
    if waiting:
        note(f"Pooling the first {k} of {names}. Saving to {file}.\n{KEYS}")
    for number, case in enumerate(waiting, 1):
        judging = Judging(file, case, methods_for(index, specs, None, case), k)
        if (judging.waiting or needs_labels(case)) and not ask_about(judging, f"Question {number} of {len(waiting)}"):
            break
    _print_state(file, as_json)


def _own_cases(target: Path) -> Path | None:
    if not target.is_dir() or is_index(target):
        return None
    packed = target / "cases.jsonl.gz"
    return packed if packed.exists() and not packed.with_suffix("").exists() else packed.with_suffix("")


def _refuse_to_replace(queries: Path | None, file: Path) -> None:
    if queries and queries.resolve() == file.resolve():
        raise InputError("holds the questions, so it cannot take the labels too. Name another file.", file=file)


def _cases_to_add(cases: Path | None, queries: Path | None) -> list[Case]:
    """The cases, then the questions that they lack."""
    if queries and queries.suffix.lower() == ".txt":
        asked = as_cases(read_questions(queries, numbered=True))
    else:
        asked = as_cases(read_log(queries, warn)) if queries else []
    return merged(read_cases(cases) if cases else [], asked)


def _print_state(file: Path, as_json: bool, graded: dict[str, Any] | None = None) -> None:
    cases = editable_cases(file)
    done = [case for case in cases if not needs_labels(case)]
    answerable = sum(case.answerable for case in done)
    counts = {"answerable": answerable, "unanswerable": len(done) - answerable, "to_label": len(cases) - len(done)}
    if as_json:
        print_json({"file": str(file), "cases": len(cases), **counts, **(graded or {})})
    else:
        if graded:
            say(f"{graded['model']} gave {counted(graded['graded'], 'grade')}, marked as model-labelled.")
            for reason in (reason for reason in UNUSABLE if graded[reason]):
                say(f"No grade for {graded[reason]:,}: {UNUSABLE[reason]}. Run it again, or grade them yourself.")
        if graded and (both := graded["agreement"]):
            say(f"It agrees with a person on relevance in {both['same_side']:,} of {both['pairs']:,} pairs.")
        parts = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items())
        say(f"{file} holds {counted(len(cases), 'case')}: {parts}.")
        if begun := sum(case.answerable for case in cases) - answerable:
            say(f"Half done, but with an answer, and so measured already: {begun:,}.")
