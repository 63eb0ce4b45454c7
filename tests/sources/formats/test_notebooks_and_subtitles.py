"""Notebooks and subtitles."""

import json

import pytest

SRT = (
    "1\r\n00:00:01,000 --> 00:00:03,000\r\nOpen the <i>sluice</i>\r\nslowly.\r\n\r\n"
    "2\r\n01:02:03,500 --> 01:02:05,000\r\nRye & oats.\r\n"
)
VTT = """WEBVTT

intro
00:01.000 --> 00:03.000 align:start
Open the <00:02.000><c>sluice</c> slowly.

NOTE not spoken

second cue
01:02:03.500 --> 01:02:05.000
Rye &amp; oats.
"""


@pytest.mark.parametrize(("name", "content"), [("a.srt", SRT), ("a.vtt", VTT)])
def test_what_is_said_is_cited_by_its_time(read, place, name, content):
    document = read(name, content)
    assert document.text == "Open the sluice slowly.\n\nRye & oats."
    assert [place(document, word) for word in ("sluice", "oats")] == [f"{name}, at 0:00:01", f"{name}, at 1:02:03"]


def test_a_notebook_is_cited_by_cell_and_a_comment_in_code_is_no_heading(read, place):
    outputs = [{"text": ["\x1b[31m42 sacks\n"]}, {"data": {"image/png": "QUJD", "text/plain": "<Figure>"}}]
    cells = [
        {"cell_type": "markdown", "source": ["# Yield\n", "By field."]},
        {"cell_type": "code", "source": ""},
        {"cell_type": "code", "source": "# count them\nprint(total)", "outputs": outputs},
    ]
    document = read("a.ipynb", json.dumps({"cells": cells}))
    assert document.text == "# Yield\nBy field.\n\n```\n# count them\nprint(total)\n```\n\n```\n42 sacks\n```"
    assert place(document, "42 sacks") == "a.ipynb, cell 3, Yield"
