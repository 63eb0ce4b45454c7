"""Question templates: words, {slots}, [optional words] and (one|of|these). They are never regular expressions."""

import math
import re
from collections.abc import Iterator
from itertools import product

from whyrank import limits
from whyrank.answering.spelling import plain
from whyrank.errors import InputError

# Literal text at the even places, and slots' names at the odd ones.
Pattern = tuple[str, ...]

SLOTS = ("subject", "field", "version")
_GROUP = re.compile(r"(\[[^][()]*\]|\([^][()]*\))")
_SLOT = re.compile(r"\{([^{}]*)\}")


def wordings(template: str) -> list[str]:
    """
    >>> wordings("(Who|What) is [the] one")
    ['who is the one', 'who is one', 'what is the one', 'what is one']
    """
    pieces = _GROUP.split(template)
    if any(mark in piece for piece in pieces[::2] for mark in "[]()|"):
        raise InputError(f'"{template}" has a stray or nested bracket, or a | outside brackets. Write [a|b] or (a|b).')
    choices = [
        piece[1:-1].split("|") + [""] * piece.startswith("[") if place % 2 else [piece]
        for place, piece in enumerate(pieces)
    ]
    if math.prod(map(len, choices)) > limits.GRAMMAR_WORDINGS:
        raise InputError(f'"{template}" has more than {limits.GRAMMAR_WORDINGS:,} wordings. Give it fewer choices.')
    return [plain("".join(chosen)) for chosen in product(*choices)]


def simplest(template: str) -> str:
    """
    >>> simplest("(What|Who) is [the] {subject}'s {field}")
    "what is {subject}'s {field}"
    """
    return wordings(_GROUP.sub(lambda group: "" if group[0].startswith("[") else group[0], template))[0]


def bare(question: str) -> str:
    return plain(question).rstrip("?.!。 ")


def patterns(template: str, *, needs: tuple[str, ...]) -> list[Pattern]:
    found = [tuple(_SLOT.split(bare(wording))) for wording in wordings(template)]
    for pattern in found:
        if problem := _problem(pattern, needs):
            raise InputError(
                f'"{template}" {problem}. Write a template such as "what is the {{field}} of {{subject}}".'
            )
    return found


def _problem(pattern: Pattern, needs: tuple[str, ...]) -> str | None:
    slots = pattern[1::2]
    if any(slot not in SLOTS for slot in slots) or any(brace in text for text in pattern[::2] for brace in "{}"):
        return "has a slot other than {subject}, {field} and {version}"
    if missing := [slot for slot in needs if slot not in slots]:
        return f"lacks {{{missing[0]}}}"
    if len(set(slots)) < len(slots):
        return "has a slot twice"
    return None if all(pattern[2:-1:2]) else "has two slots with nothing between them"


def fillings(pattern: Pattern, text: str) -> Iterator[dict[str, str]]:
    """Every way to fill the slots: only the records can tell which "of" ends the field.

    >>> [filled["field"] for filled in fillings(("", "field", " of ", "subject", ""), "date of birth of ada")]
    ['date', 'date of birth']
    """
    if not (text.startswith(pattern[0]) and text.endswith(pattern[-1])):
        return
    rest, (slot, following) = text[len(pattern[0]) :], pattern[1:3]
    if len(pattern) == 3:
        if last := rest[: len(rest) - len(following)].strip():
            yield {slot: last}
        return
    end = 0
    while (end := rest.find(following, end + 1)) > 0:
        for others in fillings(pattern[2:], rest[end:]):
            yield {slot: rest[:end].strip(), **others}
