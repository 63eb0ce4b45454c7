"""A loss curve in block characters."""

from collections.abc import Sequence
from statistics import fmean

_EIGHTHS = " ▁▂▃▄▅▆▇█"


def curve(losses: Sequence[float], *, width: int = 60, height: int = 6) -> list[str]:
    """The scale starts at 0. A column is the mean of the losses that fall into it.

    >>> print(*curve([2.0, 1.5, 0.5, 0.25], height=2), sep="\\n")
    2.000 ┤█▄
        0 ┤██▄▂
           updates 0 to 3
    """
    count, width = len(losses), min(width, len(losses))
    columns = [fmean(losses[at * count // width : (at + 1) * count // width]) for at in range(width)]
    top = max(losses)
    levels = [round(8 * height * column / (top or 1)) for column in columns]
    labels = [f"{top:.3f}", *[""] * (height - 2), "0"]
    margin = len(labels[0])
    lines = []
    for row, label in zip(reversed(range(height)), labels, strict=True):
        blocks = "".join(_EIGHTHS[min(8, max(0, level - 8 * row))] for level in levels)
        lines.append(f"{label:>{margin}} {'┤' if label else '│'}{blocks}".rstrip())
    return [*lines, f"{'':{margin}}  updates 0 to {count - 1:,}"]
