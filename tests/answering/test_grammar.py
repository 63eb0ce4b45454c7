from pathlib import Path

import pytest

import whyrank
from whyrank.answering.grammar import load_grammar

FIXTURE = Path(__file__).parents[1] / "fixtures" / "grammar-1.toml"


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "g.toml").write_text(text, encoding="utf-8")
        return tmp_path / "g.toml"

    return write


def test_format_1_gives_aliases_and_questions_for_one_field():
    index = whyrank.Index.build(["Subject: Kiln\nStatus: current\nTop temperature: 1280\nColour: red"])
    questions = ["How hot does the kiln get?", "What's the maximum temperature of kiln", "What is the colour of kiln"]
    results = [whyrank.answer(index, question, grammar=FIXTURE) for question in questions]
    assert [result.answer or result.reason for result in results] == ["1280", "1280", "outside_grammar"]


def test_columns_and_statuses_can_be_renamed(written):
    grammar = written(
        '\ufeffQuestions = "{field} for {subject}"\n[Records]\nsubject="SKU"\nstatus="State"\ncurrent="Live"'
    )
    rows = [{"sku": "A1", "state": "live", "price": 1}, {"sku": "A1", "state": "current", "price": 2}]
    assert whyrank.answer(whyrank.Index.build(rows, text_field="*"), "price for a1", grammar=grammar).answer == "1"


def test_records_need_a_status_unless_the_grammar_says_otherwise(written):
    index, question = whyrank.Index.build([{"item": "A1", "price": 1}], text_field="*"), "What is the price of A1?"
    assert "no status" in whyrank.answer(index, question).verdicts[0]
    assert whyrank.answer(index, question, grammar=written("[records]\nstatus = []")).answer == "1"


def test_a_template_is_not_a_regular_expression(written):
    grammar = load_grammar(written('questions = [".* {field} of+ {subject}"]'))
    assert grammar.readings("any price off kiln") == []
    assert grammar.readings(".* price of+ kiln") == [("kiln", "price", None)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format = 2", "format 2"),
        ('format = "1"', "no version number"),
        ("questions = [", "not valid TOML"),
        ("question = []", 'unknown key "question"'),
        ("questions = []", "no questions"),
        ("questions = [1]", "list of texts"),
        ('fields = ["a"]', "must be a table"),
        ('questions = ["what is {subject}"]', "lacks {field}"),
        ('questions = ["{field} of {thing}"]', "slot other than"),
        ('questions = ["{field}{subject}"]', "nothing between"),
        ('questions = ["{field} of {subject} {subject}"]', "twice"),
        ('questions = ["((a+)+) {field} of {subject}"]', "nested bracket"),
        (f'questions = ["{"(a|b)" * 60} {{field}} of {{subject}}"]', "wordings"),
        ('[fields]\na = ["x"]\nb = ["X"]', "names both"),
        ('[fields]\na = []\n[asks]\nb = ["how {subject}"]', "not in"),
        ("[records]\nsubject = []", "subject is empty"),
        ('[notes]\nphrases = ["a...b...c"]', "may hold one"),
    ],
)
def test_a_bad_grammar_is_refused_with_its_file(written, text, message):
    with pytest.raises(whyrank.InputError, match=f"g.toml: .*{message}"):
        load_grammar(written(text))


def test_an_unknown_grammar_names_the_shipped_ones():
    with pytest.raises(whyrank.InputError, match="en, zh"):
        load_grammar("fr")
