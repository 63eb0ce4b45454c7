"""The dialogue of `label`. It goes to stderr, and reads one answer from each line of stdin."""

import re
import shutil
import sys
import textwrap
from typing import Any

import click

from whyrank.cli.output.terminal import counted, note, one_line, warn
from whyrank.errors import InputError
from whyrank.text.citation import cite
from whyrank.workbench.labelling.pooling import Candidate, Judging

KEYS = """\
0 to 9   grade this document (0: not relevant)   Enter    leave it as it is
m 2 4-5  mark sentences as required              a 3      mark one as an alternative to the last
/WORDS   look for more hits with other words     b        take back the last answer
d        done with this question                 u        it is unanswerable
s        skip it for now                         q        quit"""
_MARK = re.compile(r"([ma])((?:[\s,]*\b\d{1,6}(?:-\d{1,6})?\b)+)")


def judge(judging: Judging, heading: str) -> bool:
    """Ask about one question until it is settled or skipped. False if the person quits."""
    _show(f"\n{heading}: {one_line(judging.case.query)}", bold=True)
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
