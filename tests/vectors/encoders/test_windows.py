import random
from itertools import pairwise

import pytest

from whyrank.vectors.encoders.windows import even_parts, windows

PIECES = [
    "Fire it. ",
    "clay ",
    "\n\n",
    "Is the glaze dry? ",
    "周末开放" * 9,
    "。",
    "x" * 70,
    "\n- one ",
    "\r\n",
    "\ud800",
]


@pytest.mark.parametrize("seed", range(20))
def test_windows_fit_and_leave_nothing_out(seed):
    draw = random.Random(seed)
    text, room = "".join(draw.choices(PIECES, k=60)), draw.randint(7, 120)
    spans = list(windows(text, room, len))
    assert all(0 < end - start <= room for start, end in spans)
    assert all(earlier[1] < later[1] for earlier, later in pairwise(spans))
    read = {place for start, end in spans for place in range(start, end)}
    assert all(place in read for place, character in enumerate(text) if not character.isspace())


@pytest.mark.parametrize("seed", range(20))
def test_even_parts_fit_and_leave_nothing_out(seed):
    draw = random.Random(seed)
    text, room = "".join(draw.choices(PIECES, k=60)), draw.randint(12, 120)
    parts = even_parts(f"T\n{text}", room, len)
    assert all(len(part) <= room and part.startswith("T") for part in parts)
    assert "".join("".join(part[1:] for part in parts).split()) == "".join(text.split())
