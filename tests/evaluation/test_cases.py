import json

import pytest

from whyrank.errors import InputError
from whyrank.evaluation.case_files import read_cases
from whyrank.evaluation.cases import Problems
from whyrank.evaluation.qrels import read_qrels
from whyrank.evaluation.queries import read_queries
from whyrank.evaluation.spans import SpanLabel


@pytest.fixture
def read(tmp_path):
    def read(reader, name, *lines):
        (tmp_path / name).write_text("\n".join(lines))
        problems = Problems()
        found = reader(tmp_path / name, problems=problems)
        places = [each.evidence.removeprefix(str(tmp_path / name)).partition(":")[0] for each in problems.found]
        return found, [
            (each.case, each.doc_id, at.lstrip(", ")) for each, at in zip(problems.found, places, strict=True)
        ]

    return read


def test_a_cases_file_loses_only_its_bad_lines_grades_and_spans(read):
    cases, problems = read(
        read_cases,
        "c.jsonl",
        "{broken",
        '{"id": "1", "query": "q", "relevant": {"a": 1, "b": "high", "c": 0, "d": 0}}',
        '{"id": "2", "query": "q", "spans": [{"doc_id": "a", "start": -1, "end": 4}, {"doc_id": "b", "quote": "x"}]}',
        '{"id": "3", "query": "q", "relevant": {"a": 0, "b": "?"}}',
        '{"id": "1", "query": "again"}',
    )
    assert [case.relevant for case in cases] == [{"a": 1, "c": 0, "d": 0}, {"b": 1}, None]
    lines = [("", ""), ("1", "b"), ("2", "a"), ("3", "b"), ("1", "")]
    assert problems == [(*each, f"line {line}") for line, each in enumerate(lines, 1)]


def test_a_ratings_table_loses_only_its_bad_rows(read):
    rows = ["id,query,docid,rating", "k,kiln,a,1", "k,kiln,b,yes", ",,c,1", "c,clay,a,2", "c,clay,b,0", "c,cl,ay,d,1"]
    cases, problems = read(read_cases, "c.csv", *rows)
    assert [case.relevant for case in cases] == [{"a": 1}, {"a": 2, "b": 0}]
    assert problems == [("k", "b", "line 3"), ("", "c", "line 4"), ("", "", "line 7")]


def test_qrels_lose_their_bad_rows_and_both_of_two_grades_that_disagree(read):
    rows = ["1 0 my file 1", "1 0 a 1", "1 0 b x", "2 0 a 1", "2 0 a 0", "2 0 a 1", "2 0 b 1", "2 0 c 0"]
    qrels, problems = read(read_qrels, "qrels", *rows)
    assert qrels == {"1": {"a": 1}, "2": {"b": 1, "c": 0}}
    assert problems == [("", "", "line 1"), ("1", "b", "line 3"), ("2", "a", "line 5")]


def test_a_query_without_text_is_listed(read):
    queries, problems = read(read_queries, "q.tsv", "1\tkiln", "2\t", "3\tclay")
    assert (queries, problems) == ({"1": "kiln", "3": "clay"}, [("2", "", "line 2")])


@pytest.mark.parametrize(
    ("reader", "name", "lines", "problem"),
    [
        (read_queries, "q.jsonl", ['{"text": "a"}', "{", '{"text": "b"}'], "line 2"),  # The ids would shift.
        (read_cases, "c.jsonl", ['{"query": "a"}', '{"query": "b"}', '{"query": "c", "format": 9}'], "Upgrade"),
        (read_cases, "c.json", ["[", '{"query": "a"}', "]"], "line 1: this is not JSON"),
        (read_qrels, "qrels", ["1 0 a yes", "1 0 b no", "1 0 c 1"], "line 1"),
    ],
)
def test_a_fault_of_the_whole_file_still_refuses_it(read, reader, name, lines, problem):
    with pytest.raises(InputError, match=problem):
        read(reader, name, *lines)


def test_a_squad_answer_at_a_wrong_offset_is_found_by_its_text(read):
    answers = [("dry", -1), ("Fire", 14), ("Fire", -1), ("wet", 3), ("DRY CLAY", None), ("", 0)]
    questions = [
        {"id": number, "question": "q", "answers": [{"text": text, "answer_start": start}]}
        for number, (text, start) in enumerate(answers)
    ]
    paragraph = {"context": "Fire dry clay. Fire it.", "qas": [*questions, {"id": "mute"}]}
    cases, problems = read(read_cases, "s.json", json.dumps({"data": [{"title": "T", "paragraphs": [paragraph]}]}))
    places = [(None, 5, 8), (None, 15, 19), ("Fire",), ("wet",), (None, 5, 13)]
    assert [case.labels for case in cases] == [*([SpanLabel("T#0", *place)] for place in places), []]
    assert problems == [("5", "T#0", ""), ("mute", "T#0", "")]
