import json

import pytest
from click.testing import CliRunner

import whyrank
from whyrank.cli.main import cli

TEXTS = {
    "old": "Subject: Kiln\nStatus: outdated\nPrice: 1",
    "new": "Subject: Kiln\nStatus: current\nPrice: 2\nSize: 3",
    "wheel": "Subject: Wheel\nStatus: current\nPrice: 4",
}


def case(field, subject, relevant, **answer):
    return {"id": f"{field} {subject}", "query": f"What is the {field} of {subject}?", "relevant": relevant, **answer}


@pytest.fixture
def index():
    return whyrank.Index.build([{"id": name, "text": text} for name, text in TEXTS.items()])


def test_retrieval_and_answers_are_counted_apart(index):
    cases = [
        case("price", "kiln", ["new"], answer=2),  # Right, from rank 2.
        case("size", "kiln", ["new"], answer="3"),  # Right, from rank 1.
        case("price", "wheel", ["wheel"], answer="5"),  # Retrieved, and wrong.
        case("price", "the kiln", ["old"], answer="2"),  # The right value from the wrong record.
        case("size", "the kiln", [], answer=None),  # Answered where it should not be.
        case("colour", "wheel", ["wheel"], answer="red"),  # Retrieved, and refused.
        case("price", "oven", [], answer=None),
        case("size", "wheel", ["wheel"]),
    ]
    figures = whyrank.evaluate(index, cases)["runs"][0]["answers"]
    traces = figures.pop("cases")
    assert figures == {
        **{"grammar": "en+zh", "questions": 7, "judged": 5, "retrieved_first": 4, "answerable": 5},
        **{"right": 2, "rescued": 1, "wrong": 3, "right_abstentions": 1, "wrong_abstentions": 1},
    }
    assert ([hit["id"] for hit in traces[0]["candidates"]], traces[0]["citation"]) == (["old", "new", "wheel"], "new")


def test_reference_answers_over_prose_add_no_figures_unless_a_grammar_is_given():
    index, cases = whyrank.Index.build(["The kiln costs 2."]), [case("price", "kiln", ["0"], answer="2")]
    assert "answers" not in whyrank.evaluate(index, cases)["runs"][0]
    assert whyrank.evaluate(index, cases, grammar="en")["runs"][0]["answers"]["wrong_abstentions"] == 1


@pytest.mark.parametrize("name", ["r.md", "r.html", "r.csv", "r.json"])
def test_every_format_holds_the_answers(index, tmp_path, name):
    whyrank.evaluate(index, [case("price", "wheel", ["wheel"], answer="<i>31415")]).save(tmp_path / name)
    written = (tmp_path / name).read_text(encoding="utf-8")
    assert ("&lt;i&gt;31415" if name in ("r.md", "r.html") else "<i>31415") in written


@pytest.mark.parametrize("demo", ["answers", "answers-zh"])
def test_the_dictionary_removes_the_demos_one_wrong_abstention(tmp_path, demo):
    CliRunner().invoke(cli, ["demo", demo, "--copy", str(tmp_path)])
    method = f"bm25(synonyms={tmp_path / 'synonyms.txt'})"
    runs = json.loads(CliRunner().invoke(cli, ["compare", str(tmp_path), "--method", method, "--json"]).stdout)["runs"]
    counts = [[run["answers"][key] for key in ("right", "wrong_abstentions", "right_abstentions")] for run in runs]
    assert counts == [[4, 1, 3], [5, 0, 3]]
