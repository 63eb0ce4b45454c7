from dataclasses import replace

import pytest

from whyrank.evaluation import model_labels as marks
from whyrank.evaluation.case_files import read_cases, write_cases
from whyrank.evaluation.cases import Case, case_from_dict

DRAFT = marks.drafted(case_from_dict({"query": "when", "spans": [{"doc_id": "desk", "quote": "At nine."}]}), "m")


def test_a_draft_is_model_labelled_until_a_person_has_checked_all_of_it():
    judged = marks.graded_by_model(DRAFT, "map", 0, "m")
    kept = marks.accepted(judged)
    assert (marks.is_pending_draft(judged), marks.is_pending_draft(kept)) == (True, False)
    assert (marks.unreviewed(kept), marks.is_model_labelled(kept)) == (["map"], True)
    checked = marks.reviewed(kept, "map")
    assert (marks.is_model_labelled(checked), marks.graded_pairs(checked)) == (False, [(0, 0)])


def test_a_model_never_replaces_a_persons_grade_or_the_document_of_a_span():
    assert marks.graded_by_model(DRAFT, "desk", 0, "m") == DRAFT
    twice = marks.graded_by_model(marks.graded_by_model(Case("1", "q", {"a": 1}), "a", 1, "m"), "a", 0, "m")
    assert (twice.relevant, marks.graded_pairs(twice), marks.is_model_labelled(twice)) == ({"a": 1}, [(1, 0)], False)


def test_a_grade_edited_in_the_file_is_a_persons():
    edited = replace(marks.graded_by_model(Case("1", "q"), "a", 2, "m"), relevant={"a": 0})
    assert (marks.unreviewed(edited), marks.graded_pairs(edited)) == ([], [(0, 2)])


@pytest.mark.parametrize("name", ["c.jsonl", "c.csv", "c.xlsx"])
def test_the_marks_survive_every_format(tmp_path, name):
    case = marks.graded_by_model(DRAFT, "map", 0, "m")
    assert write_cases(tmp_path / name, [case]) == []
    assert read_cases(tmp_path / name) == [case]


def test_agreement_is_cohens_kappa():
    # Both say yes 20 times and no 15 times, of 50: 0.7 observed, 0.5 * 0.6 + 0.5 * 0.4 = 0.5 by chance.
    pairs = [(1, 1)] * 18 + [(2, 1)] * 2 + [(1, 0)] * 5 + [(0, 1)] * 10 + [(0, 0)] * 15
    cases = [marks.graded_by_model(Case("1", "q", {"a": person}), "a", model, "m") for person, model in pairs]
    assert marks.agreement(cases) == marks.Agreement(50, 33, 35, pytest.approx(0.4))
    assert marks.agreement(cases[:18]).kappa is None
    assert marks.agreement([DRAFT, Case("1", "q", {"a": 1}, extra={"model_labels": "yes"})]) is None
