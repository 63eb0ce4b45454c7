import json

from whyrank import Index
from whyrank.evaluation.case_files import read_cases


def squad(tmp_path, start):
    answer = {"text": "hot", "answer_start": start}
    asked = [{"id": 1, "question": "How?", "answers": [answer, answer]}, {"id": "2", "question": "Why?", "answers": []}]
    paragraphs = [{"context": "Wet clay.", "qas": []}, {"context": "🔥 It is hot.", "qas": asked}]
    (path := tmp_path / "a.json").write_text(json.dumps({"data": [{"title": "Kiln", "paragraphs": paragraphs}]}))
    return path


def test_questions_point_at_their_paragraphs_in_code_points(tmp_path):
    path = squad(tmp_path, 8)
    assert [[(at.doc_id, at.start, at.end) for at in case.labels] for case in read_cases(path)] == [
        [("Kiln#1", 8, 11)],
        [],
    ]
    hit = Index.build(path).search("hot")[0]
    assert (hit.id, hit.title, hit.matches) == ("Kiln#1", "Kiln", [(8, 11)])


def test_a_bad_answer_does_not_cost_the_documents(tmp_path):
    assert Index.build(squad(tmp_path, "nine")).search("hot").doc_ids == ["Kiln#1"]
