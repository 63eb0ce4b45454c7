"""What `improve` found, in sentences and a table, for the terminal and for a page."""

from collections.abc import Mapping
from typing import Any

from whyrank.search.stages import linear, questions
from whyrank.text.lists import some
from whyrank.workbench.reports.layout import Table, render_page

_VERDICTS = {
    "higher": "The gain is more than chance would give.",
    "lower": "Tuning made the held-out cases worse.",
    "unclear": "This could be chance.",
    "too_few": "Too few cases differ to tell.",
}
_LISTED = 10

Result = Mapping[str, Any]


def tried_line(result: Result) -> str:
    settings = f"{result['tried']:,} setting{'s' * (result['tried'] != 1)}"
    cases = f"{result['cases']:,} {result['split']} cases"
    return f"Tried {settings} for {_measure(result)} on {cases}. This is not a test."


def _measure(result: Result) -> str:
    return str(result["measure"]) + (f" within {result['budget']:,} words" if result["budget"] else "")


def gain_lines(result: Result) -> list[str]:
    held = result["cross_validated"]
    # The t interval knows nothing of the measure's range, 0 to 1.
    low, high = (min(max(end, -result["before"]), 1 - result["before"]) for end in held["interval"])
    p = "p < 0.001" if held["p_value"] < 0.001 else f"p = {held['p_value']:.3f}"
    return [
        f"Cross-validated gain: {held['gain']:+.4f}, roughly {low:+.4f} to {high:+.4f} ({p}).",
        f"Cases won {len(held['wins']):,}, lost {len(held['losses']):,}. {_VERDICTS[held['verdict']]}",
        f"{held['agreeing_folds']} of {held['folds']} folds chose the same best settings.",
    ]


def causes_line(result: Result) -> str:
    causes = ", ".join(f"{count:,} {cause}" for cause, count in result["causes"].items())
    # What was learned from these very cases would hide their misses, so they are diagnosed without it.
    learned = any(file in result["start"]["method"] for file in (questions.FILE, linear.FILE))
    misses = "Misses without what was learned from labels" if learned else "Misses"
    return f"At the start, {result['measure']} is {result['before']:.4f}. {misses}: {causes or 'none'}."


def effective(result: Result) -> list[Mapping[str, Any]]:
    return [each for each in result["remedies"] if each["fixed"] or each["broken"]]


def idle_lines(result: Result) -> list[str]:
    idle = [each["remedy"] for each in result["remedies"] if not (each["fixed"] or each["broken"])]
    return [f"These changed no case: {', '.join(idle)}."] if idle else []


def remedy_table(result: Result) -> Table:
    """Each row is measured on top of the rows above it that hold up."""
    rows = [
        [
            each["remedy"],
            f"{each['gain']:+.4f}",
            f"{len(each['fixed']):,}",
            f"{len(each['broken']):,}",
            f"{1000 * (each['seconds'][1] - each['seconds'][0]):+.1f}",
            f"{round(each['words'][1] - each['words'][0]):+,}",
            "kept" if each["kept"] else "",
        ]
        for each in effective(result)
    ]
    return Table(["remedy", "gain", "fixed", "broken", "ms a query", "words read", ""], rows, "<>>>>><")


def remedy_line(remedy: Mapping[str, Any]) -> str:
    answers = f" It is meant for: {', '.join(remedy['causes'])}." if remedy["causes"] else ""
    return f"{remedy['remedy']}: {remedy['why']}.{answers}"


def verdict_lines(result: Result) -> list[str]:
    held, lines = (
        result["cross_validated"],
        [] if result["finished"] else ["Time ran out before every remedy was tried."],
    )
    if result["changed"]:
        lines += ["The fault shows without the labels, so it is mended all the same."] * (held["verdict"] != "higher")
        return [*lines, f"Expect {_measure(result)} to go from {result['before']:.4f} to about {held['mean']:.4f}."]
    more = result["more_cases"]
    settle = (
        f"About {more:,} more cases would settle it."
        if more
        else "No remedy showed a gain that more cases would confirm."
        if result["finished"]
        else "Give it more time."
    )
    return [*lines, f"No gain is sure enough, so nothing is changed. {settle}"]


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
