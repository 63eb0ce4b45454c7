import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from whyrank.cli.main import cli
from whyrank.evaluation.case_files import read_cases
from whyrank.evaluation.cases import case_to_dict


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes").mkdir()
    Path("notes/a.txt").write_text("The kiln is hot. Wait a day. Wear gloves.")
    Path("notes/b.txt").write_text("A kiln needs power. \x1b[2JAsk the staff first.")
    Path("notes/c.txt").write_text("Children are welcome.")
    Path("questions.txt").write_text("hot kiln\npower\n")


def label(*arguments, answers=(), status=0):
    typed = "".join(f"{answer}\n" for answer in answers)
    result = CliRunner().invoke(cli, ["label", *arguments], input=typed, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def start(*answers):
    return label("notes", "--queries", "questions.txt", answers=answers)


def saved(file="notes/cases.jsonl"):
    return [case_to_dict(case) for case in read_cases(file)]


def test_grades_and_marked_sentences_are_saved_as_quotes():
    result = start("m 1-2", "a3", "2", "0", "", "u")
    either = [{"doc_id": "a.txt", "quote": quote} for quote in ("The kiln is hot. Wait a day.", "Wear gloves.")]
    assert saved() == [
        {"id": "1", "query": "hot kiln", "relevant": {"a.txt": 2, "b.txt": 0}, "spans": [{"any": either}]},
        {"id": "2", "query": "power", "relevant": {}},
    ]
    assert "\x1b" not in result.output


def test_a_session_that_is_cut_off_resumes_at_the_next_hit():
    start("1")
    assert saved()[0]["relevant"] == {"a.txt": 1}
    resumed = start("0", "d", "q")
    assert "a.txt" not in resumed.stderr
    assert saved() == [
        {"id": "1", "query": "hot kiln", "relevant": {"a.txt": 1, "b.txt": 0}},
        {"id": "2", "query": "power"},
    ]


def test_rejected_hits_alone_do_not_make_a_question_unanswerable():
    start("0", "0", "", "s", "q")
    assert not read_cases("notes/cases.jsonl")[0].labelled
    assert "to judge" not in start("u", "q").stderr.partition("Question 2")[0]
    assert saved()[0] == {"id": "1", "query": "hot kiln", "relevant": {"a.txt": 0, "b.txt": 0}}


def test_other_words_reach_a_document_that_the_question_misses():
    start("s", "/children", "1", "")
    assert saved()[1]["relevant"] == {"c.txt": 1}


def test_an_answer_can_be_taken_back_and_a_bad_one_changes_nothing():
    start("b", "m 9", "m 2-1", "what", "3", "u", "b", "q")
    assert saved()[0] == {"id": "1", "query": "hot kiln"}


def test_only_all_asks_about_new_hits_of_a_labelled_question():
    Path("notes/cases.jsonl").write_text('{"id": "x", "query": "kiln", "relevant": {"a.txt": 1}, "note": "mine"}\n')
    assert json.loads(label("notes", "--json", answers="2").stdout)["to_label"] == 0
    label("notes", "--all", answers=["2", ""])
    assert saved() == [{"id": "x", "query": "kiln", "relevant": {"a.txt": 1, "b.txt": 2}, "note": "mine"}]


def test_a_document_outside_the_policy_is_never_shown():
    Path("r.jsonl").write_text('{"id": "a", "text": "kiln", "on": 1}\n{"id": "b", "text": "kiln secret", "on": 0}\n')
    shown = label("r.jsonl", "--queries", "questions.txt", "--out", "c.jsonl", "--where", "on=1", answers="11").output
    assert "secret" not in shown
    assert saved("c.jsonl")[0]["relevant"] == {"a": 1}


def test_a_table_keeps_its_notes_and_its_original():
    original = "My ratings\nquery;docid;rating;notes\npower;;;ask Jo\nhot kiln;b.txt;;unsure\n"
    Path("t.csv").write_text(original)
    label("notes", "--cases", "t.csv", answers=["s", "2", "0", ""])
    rows = ["query;docid;rating;notes", "power;;;ask Jo", "hot kiln;a.txt;2;", "hot kiln;b.txt;0;unsure"]
    assert Path("t.csv").read_text().splitlines() == rows
    assert [path.read_text() for path in Path().glob("t.csv.*")] == [original]


def test_out_takes_the_labels_and_is_resumed_from():
    Path("t.csv").write_text("query,docid,rating\nhot kiln,,\n")
    label("notes", "--cases", "t.csv", "--out", "c.jsonl", answers="2")
    label("notes", "--cases", "t.csv", "--out", "c.jsonl", answers="0d")
    assert [case["relevant"] for case in saved("c.jsonl")] == [{"a.txt": 2, "b.txt": 0}]
    assert Path("t.csv").read_text() == "query,docid,rating\nhot kiln,,\n"


def test_without_a_target_cases_are_converted_and_a_replaced_file_is_kept():
    start("m 1", "d", "q")
    label("--cases", "notes/cases.jsonl", "--out", "c.xlsx")
    Path("back.jsonl").write_text('{"query": "old"}\n')
    label("--cases", "c.xlsx", "--out", "back.jsonl")
    assert saved("back.jsonl") == saved()
    assert Path("back.jsonl.orig").read_text() == '{"query": "old"}\n'


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("notes", "no questions"),
        ("--cases c.jsonl", "Give a TARGET"),
        ("notes/a.txt --queries questions.txt", "--cases"),
        ("notes --queries questions.txt --out questions.txt", "holds the questions"),
        ("notes --queries questions.txt --out c.ods", "only reads"),
        ("notes --queries questions.txt --out missing/c.jsonl", "cannot be written"),
    ],
)
def test_labels_that_could_not_be_saved_are_never_asked_for(arguments, problem):
    assert problem in label(*arguments.split(), status=2).stderr


MANUAL = "# Firing\n\nThe kiln is hot.\n\n# Clay\n\nClay is wet.\n\n# Safety\n\nWear gloves at the oven.\n"


def label_manual(question, *answers):
    Path("manual.md").write_text(MANUAL)
    Path("questions.txt").write_text(question)
    return label("manual.md", "--queries", "questions.txt", "--out", "c.jsonl", answers=answers).stderr


def test_other_words_reach_another_passage_of_a_rejected_document():
    assert "You gave this document 0 before" in label_manual("kiln", "0", "/gloves", "m 2", "2", "d")
    quote = {"doc_id": "manual.md", "quote": "Wear gloves at the oven."}
    assert saved("c.jsonl") == [{"id": "1", "query": "kiln", "relevant": {"manual.md": 2}, "spans": [quote]}]


def test_rejecting_another_passage_keeps_a_documents_grade_and_quotes():
    label_manual("kiln", "m 2", "2", "/gloves", "0", "d")
    quote = {"doc_id": "manual.md", "quote": "The kiln is hot."}
    assert saved("c.jsonl") == [{"id": "1", "query": "kiln", "relevant": {"manual.md": 2}, "spans": [quote]}]


def test_other_words_do_not_displace_a_passage_that_was_still_to_judge():
    label_manual("kiln", "/gloves", "m 2 4", "d")
    assert [span["quote"] for span in saved("c.jsonl")[0]["spans"]] == ["The kiln is hot.", "Wear gloves at the oven."]


def test_passages_from_different_places_are_each_cited():
    shown = label_manual("kiln gloves", "q")
    assert "manual.md, line 1, Firing (1 to judge)" in shown
    assert "The kiln is hot.\n\nmanual.md, line 9, Safety\n   3  # Safety" in shown
    assert "oven.\n\nQuestion: kiln gloves\n" in shown
