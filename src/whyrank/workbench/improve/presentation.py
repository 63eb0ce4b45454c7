"""What `improve` found, in sentences and a table, for the terminal and for a page."""

from collections.abc import Mapping
from typing import Any

from whyrank.evaluation.significance import TIE
from whyrank.search.stages import linear, questions
from whyrank.text.words import some
from whyrank.workbench.reports.layout import Table, render_page
from whyrank.workbench.reports.summary import counted

_LISTED, _FEW_CASES = 10, 10

Result = Mapping[str, Any]


def tried_line(result: Result) -> str:
    calls = f" Calls to your retriever: {result['calls']:,}." if result["calls"] else ""
    cases = f"{result['cases']:,} {result['split']} cases"
    return f"Tried {counted(result['tried'], 'setting')} for {_measure(result)} on {cases}.{calls}"


def _measure(result: Result) -> str:
    return str(result["measure"]) + (f" within {result['budget']:,} words" if result["budget"] else "")


def gain_lines(result: Result) -> list[str]:
    """None if there was nothing to bet on."""
    if result["best"] == result["start"]:
        return []
    held = result["cross_validated"]
    # The t interval knows nothing of the measure's range, 0 to 1.
    low, high = (min(max(end, -result["before"]), 1 - result["before"]) for end in held["interval"])
    p = "p < 0.001" if held["p_value"] < 0.001 else f"p = {held['p_value']:.3f}"
    open_ = ", which leaves it open" if low < 0 < high else ""
    return [f"On cases set aside, the gain is {held['gain']:+.4f}, roughly {low:+.4f} to {high:+.4f} ({p}){open_}."]


def _had_learned(result: Result) -> bool:
    return any(file in result["start"]["method"] for file in (questions.FILE, linear.FILE))


def causes_line(result: Result) -> str:
    causes = ", ".join(f"{count:,} {cause}" for cause, count in result["causes"].items())
    # What was learned from these very cases would hide their misses, so they are diagnosed without it.
    misses = "Misses without what was learned from labels" if _had_learned(result) else "Misses"
    return f"At the start, {result['measure']} is {result['before']:.4f}. {misses}: {causes or 'none'}."


def effective(result: Result) -> list[Mapping[str, Any]]:
    return [each for each in result["remedies"] if each["fixed"] or each["broken"]]


def idle_lines(result: Result) -> list[str]:
    idle = [each["remedy"] for each in result["remedies"] if not (each["fixed"] or each["broken"])]
    return [f"These gained nothing: {', '.join(idle)}."] if idle else []


def remedy_table(result: Result) -> Table:
    """Each row is measured on the cases that chose it, on top of what was chosen above it."""
    rows = [
        [
            each["remedy"],
            f"{each['gain']:+.4f}",
            f"{len(each['fixed']):,}",
            f"{len(each['broken']):,}",
            f"{1000 * (each['seconds'][1] - each['seconds'][0]):+.1f}",
            f"{round(each['words'][1] - each['words'][0]):+,}",
            ("kept" if each["gain"] > 0 else "kept, as it usually helps") if each["kept"] else "",
        ]
        for each in effective(result)
    ]
    return Table(["remedy", "gain", "fixed", "broken", "ms a query", "words read", ""], rows, "<>>>>><")


def remedy_line(remedy: Mapping[str, Any]) -> str:
    answers = f" It is meant for: {', '.join(remedy['causes'])}." if remedy["causes"] else ""
    return f"{remedy['remedy']}: {remedy['why']}.{answers}"


def verdict_lines(result: Result) -> list[str]:
    """What anyone can repeat, how sure it is, and what else was set."""
    lines = [result["summary"], *(_bet_lines(result) if result["certainty"] else [_why_not(result)])]
    if result["changed"] and _had_learned(result):
        lines.append("What was learned from labels is learned anew from these cases.")
    if "support" in result["changed"]:
        lines.append(
            f"With a support threshold of {result['changed']['support']:g}, "
            "at most one answerable question in ten is called weak."
        )
    return lines + ["Time ran out before every remedy was tried. Give it more time."] * (not result["finished"])


def _bet_lines(result: Result) -> list[str]:
    held, (before, after) = result["cross_validated"], result["answered"]
    *others, last = dict.fromkeys(each["remedy"] for each in result["remedies"] if each["kept"])
    kept = f"{', '.join(others)} and {last}" if others else last
    moved = f"{len(held['wins']):,} got better and {len(held['losses']):,} worse"
    record = f"Of the cases that had no part in the choice, {moved}"
    if held["gain"] <= TIE:
        return [
            f"With {kept}, expect a small gain in {_measure(result)}.",
            "The gain is likely, but not shown: that usually helps, and these cases neither confirm nor refute it.",
        ]
    return [
        f"With {kept}, expect {'as many' if after == before else f'that for {after:,}'}, "
        f"and {_measure(result)} to go from {result['before']:.4f} to about {held['mean']:.4f}.",
        f"The gain is shown. {record}, which is more than chance would give."
        if result["certainty"] == "shown"
        else f"The gain is likely, but not shown. {record}, which chance could give too. More cases would tell.",
    ]


def _why_not(result: Result) -> str:
    if result["before"] >= 1:
        return "Every case has its best score already, so the ranking stays as it is."
    if not result["finished"]:
        return "The ranking stays as it is."
    if not result["labels_beat_chance"]:
        advice = "Label more cases" if result["cases"] < _FEW_CASES else "Check that they belong to these questions"
        return f"The labels fit the hits no better than chance would, so nothing is changed. {advice}."
    if result["best"] == result["start"]:
        return "No remedy gained on enough cases to bet on it, so the ranking stays as it is."
    return "The best remedies did not hold up on cases that were set aside, so the ranking stays as it is."


def by_hand_lines(result: Result) -> list[str]:
    lines = [
        f"{each['doc_id']} ({some(each['cases'], 3)}): {each['evidence']} {each['advice']}"
        for each in result["by_hand"]
    ]
    return lines[:_LISTED] + ([f"… and {len(lines) - _LISTED:,} more, which --json lists."] if lines[_LISTED:] else [])


def synonym_lines(result: Result) -> list[str]:
    return [
        f"{each['word']}: {', '.join(each['candidates'])}? ({some(each['cases'], 3)})" for each in result["synonyms"]
    ]


def page(result: Result, queries: Mapping[str, str], flags: str) -> str:
    return render_page(
        "improve.html",
        result=result,
        queries=queries,
        flags=flags,
        verdict=verdict_lines(result),
        summary=[tried_line(result), causes_line(result), *idle_lines(result), *gain_lines(result)],
        effective=effective(result),
        remedies=remedy_table(result),
        remedy_line=remedy_line,
        lists={
            "For a person": by_hand_lines(result),
            "Synonyms to review": synonym_lines(result),
            "Not tried": result["not_tried"],
        },
    )
