import io
import sys

import pytest

from whyrank import progress
from whyrank.cli.output import bars


@pytest.fixture
def wait(monkeypatch):
    """Moves a clock of the test's own."""
    now = [1000.0]
    monkeypatch.setattr(bars, "monotonic", lambda: now[0])
    with progress.shown_by(bars.terminal_bar):
        yield lambda seconds: now.__setitem__(0, now[0] + seconds)


def work(wait, label, total, steps, seconds):
    with progress.task(label, total) as advance:
        for _ in range(steps):
            wait(seconds)
            advance(100)


def test_short_work_leaves_a_log_empty(wait, capsys):
    work(wait, "Encoding", 2000, 9, 1)
    work(wait, "Searching", 2000, 9, 1)
    assert capsys.readouterr() == ("", "")


def test_long_work_writes_plain_lines_with_an_estimate(wait, capsys):
    work(wait, "Encoding", 1500, 15, 2)
    first = "Encoding: 500 of 1,500 in 0:00:10, about 0:00:20 left\n"
    assert capsys.readouterr() == ("", first + "Encoding: 1,000 of 1,500 in 0:00:20, about 0:00:10 left\n")


def test_work_of_unknown_size_gets_no_estimate(wait, capsys):
    work(wait, "Indexing documents", None, 3, 4)
    assert capsys.readouterr().err == "Indexing documents: 300 in 0:00:12\n"


def test_a_wait_before_the_first_step_does_not_spoil_the_estimate(wait, capsys):
    with progress.task("Searching", 10) as advance:
        for seconds in (60, 10):
            wait(seconds)
            advance(1)
    assert capsys.readouterr().err.endswith("Searching: 2 of 10 in 0:01:10, about 0:01:20 left\n")


def test_short_tasks_within_a_long_one_report_the_long_one(wait, capsys):
    with progress.task("Trying settings", 4) as advance:
        for _ in range(2):
            work(wait, "Searching", 300, 3, 2)
            advance(1)
    assert capsys.readouterr().err == "Trying settings: 1 of 4 in 0:00:10\n"


def test_ten_hours_fill_no_log(wait, capsys):
    work(wait, "Encoding", 360_000, 3600, 10)
    assert 20 < capsys.readouterr().err.count("\n") < 100


def test_a_terminal_gets_a_bar_with_an_estimate(wait, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    bars._bars.cache_clear()
    with progress.task("Encoding", 500) as advance:
        for _ in range(2):
            wait(1)
            advance(100)
        bars._bars().refresh()
    bars._bars.cache_clear()
    assert "200 of 500 in 0:00:02, about 0:00:03 left" in terminal.getvalue()
