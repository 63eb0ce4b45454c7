from pathlib import Path

import msgspec
import pytest

from whyrank.errors import InputError
from whyrank.evaluation.runs import SavedHit, SavedRanking, read_passage_run

FIXTURE = Path(__file__).parents[1] / "fixtures" / "passages-1.jsonl"


def test_a_run_of_format_1_opens():
    hit = SavedHit("desk#0", "desk", 0, 23, 1.5, "The desk opens at nine.")
    assert read_passage_run(FIXTURE) == {"hours": SavedRanking("hours", [msgspec.to_builtins(hit)], k=1)}


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"query_id": "hours", "hits": []}', "second line"),
        ('{"query_id": "2", "hits": [{"score": 1}]}', "neither an id nor a text"),
        ('{"query_id": "2", "hits": [], "format": 3}', "Upgrade"),
        ('{"id": "2", "query": "a case"}', "no ranking"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, problem):
    (tmp_path / "r.jsonl").write_text(FIXTURE.read_text() + line)
    with pytest.raises(InputError, match=f"line 2: .*{problem}"):
        read_passage_run(tmp_path / "r.jsonl")


def test_a_run_of_format_2_says_which_calls_failed():
    assert read_passage_run(FIXTURE.with_name("passages-2.jsonl"))["hours"].error == "TimeoutError: no answer"
