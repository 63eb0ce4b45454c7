"""Printing. Users' text passes through `safe`, so that it can never steer the terminal."""

import re
import sys
import unicodedata
from collections import deque
from collections.abc import Sequence
from typing import Any

import click
import msgspec

# Control characters but for the line feed and the tab, and the marks that reverse the direction of text.
_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_RECENT_WARNINGS = 8


def safe(text: object) -> str:
    r"""
    >>> print(safe("a\x1b[2J"))
    a\x1b[2J
    """
    return _STEERING.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text).replace("\r\n", "\n"))


def one_line(text: object) -> str:
    return safe(re.sub(r"\s+", " ", str(text)))


def say(text: object = "", **style: Any) -> None:
    """Print a result. `style` goes to `click.style`."""
    click.secho(safe(text), **style)


def note(text: str) -> None:
    click.secho(safe(text), err=True, dim=True)


def warn(text: str, *, label: str = "Warning") -> None:
    """A line that a command has just given is not repeated: a model may warn both before and after long work."""
    context = click.get_current_context(silent=True)
    recent = context.meta.setdefault("warnings", deque(maxlen=_RECENT_WARNINGS)) if context else []
    if (label, text) in recent:
        return
    recent.append((label, text))
    click.echo(click.style(f"{label}: ", fg="red" if label == "Error" else "yellow") + safe(text), err=True)


def print_json(value: Any) -> None:
    """Always UTF-8, whatever the locale."""
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    click.echo(_STEERING.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode())


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], *, align: str, indent: str = "") -> None:
    """`align` holds < or > for each column. No cell is ever cut, so that figures can be copied."""
    cells = [[one_line(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        gaps = [" " * (room - width(cell)) for cell, room in zip(row, widths, strict=True)]
        padded = [cell + gap if side == "<" else gap + cell for cell, gap, side in zip(row, gaps, align, strict=True)]
        click.secho(indent + "  ".join(padded).rstrip(), bold=number == 0 or None)


def width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(unicodedata.category(character) == "Mn" for character in text)


def is_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
