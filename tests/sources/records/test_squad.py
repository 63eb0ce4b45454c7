import json

import pytest

from whyrank import Index, InputError
from whyrank.sources.records.squad import read_questions


def squad(tmp_path, start):
    answer = {"text": "hot", "answer_start": start}
    asked = [{"id": 1, "question": "How?", "answers": [answer, answer]}, {"id": "2", "question": "Why?", "answers": []}]
    paragraphs = [{"context": "Wet clay.", "qas": []}, {"context": "🔥 It is hot.", "qas": asked}]
    (path := tmp_path / "a.json").write_text(json.dumps({"data": [{"title": "Kiln", "paragraphs": paragraphs}]}))
    return path


def test_questions_point_at_their_paragraphs_in_code_points(tmp_path):
    path = squad(tmp_path, 8)
    assert [(q.id, q.doc_id, q.answers) for q in read_questions(path)] == [
        ("1", "Kiln#1", [(8, 11)]),
        ("2", "Kiln#1", []),
    ]
    hit = Index.build(path).search("hot")[0]
    assert (hit.id, hit.title, hit.matches) == ("Kiln#1", "Kiln", [(8, 11)])


def test_an_answer_that_is_not_at_its_offset_is_refused(tmp_path):
    with pytest.raises(InputError, match='"hot" is not at offset 9'):
        read_questions(squad(tmp_path, 9))
