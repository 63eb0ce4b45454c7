import json
import stat
from pathlib import Path

import pytest

from whyrank import Index, InputError

NOTES = [{"id": "a", "text": "kiln hot", "open": "yes"}, {"id": "b", "text": "clay wet", "open": "yes"}]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "questions.jsonl"


def lines(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_a_search_and_its_feedback_are_logged_without_any_text_of_a_document(log):
    index = Index.build(NOTES, log=log)
    ranking = index.search("kiln", where="open=yes", history=[{"role": "user", "content": "hello"}])
    index.feedback(ranking.id, thumb="down")
    search, feedback = lines(log)
    assert (search["query"], search["policy"], search["index_version"]) == (
        "kiln",
        ["open=yes"],
        index.info()["index_version"],
    )
    assert search["hits"] == [{"id": "a", "doc_id": "a", "score": ranking.scores[0]}]
    assert (search["support"]["weak"], search["history"]) == (False, [{"role": "user", "content": "hello"}])
    assert (feedback["event"], feedback["id"], feedback["thumb"]) == ("feedback", search["id"], "down")
    assert "hot" not in log.read_text()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def test_nothing_is_logged_unless_asked():
    assert Index.build(NOTES).search("kiln").id is None
    with pytest.raises(InputError, match="Nothing is logged"):
        Index.build(NOTES).feedback("0" * 16, thumb="up")


def test_a_line_that_was_cut_short_costs_no_later_line(log):
    log.write_text('{"format":1,"event":"search","id":"00')
    Index.build(NOTES, log=log).search("clay")
    assert json.loads(log.read_text().splitlines()[1])["query"] == "clay"


def test_another_file_is_not_appended_to(log):
    log.write_text("# Lunch\n")
    with pytest.raises(InputError, match="no query log"):
        Index.build(NOTES, log=log)
    assert log.read_text() == "# Lunch\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_warns_once_and_stops_no_search():
    index = Index.build(NOTES, log="/dev/full")
    with pytest.warns(match="No space left") as warned:
        assert [index.search("kiln").doc_ids for _ in range(3)] == [["a"]] * 3
    assert len(warned) == 1


def test_a_click_must_be_on_a_hit_of_that_search_whoever_logged_it(log):
    records = [{"id": f"k{number:02}", "text": "kiln"} for number in range(30)]
    search_id = Index.build(records, log=log).search("kiln", k=25, method="bm25").id
    other = Index.build(records, log=log)
    other.search_many(["kiln"] * 100, k=30)
    for click in ("k00", "k24"):
        other.feedback(search_id, click=click)
    with pytest.raises(InputError, match="not on a hit"):
        other.feedback(search_id, click="k25")
    assert [line["click"] for line in lines(log) if "click" in line] == ["k00", "k24"]
