import pytest

from whyrank import Index, InputError
from whyrank.evaluation.case_files import read_cases
from whyrank.evaluation.cases import Case
from whyrank.evaluation.queries import Question, read_questions
from whyrank.search.index import bind
from whyrank.workbench.labelling.edits import add_cases, quoted, revise
from whyrank.workbench.labelling.pooling import Judging, as_cases, by_need, hints_of


def test_the_terminal_never_drops_a_span_that_was_saved_elsewhere_meanwhile(tmp_path):
    file, method = tmp_path / "cases.jsonl", bind(Index.build(["kiln", "hot kiln", "a cold, old kiln"]), "bm25")
    judging = Judging(file, add_cases(file, [Case("q", "kiln")])[0], [method], 3)
    judging.grade(1)
    document = judging.waiting[0].document
    revise(file, "kiln", lambda case: quoted(case, document, 0, 3))
    with pytest.raises(InputError, match="labelled elsewhere"):
        judging.undo()
    judging.grade(0)
    judging.undo()
    assert [label.quote for label in read_cases(file)[0].labels] == ["hot"]


def test_the_most_asked_and_worst_served_come_first_and_a_thumb_is_no_label(tmp_path):
    (tmp_path / "log.csv").write_text("query,count,thumbs down\nkiln,10,0\nsourdough,4,0\nclay,2,2\nglaze,1,0\n")
    file, index = tmp_path / "cases.jsonl", Index.build(["A kiln.", "Wet clay.", "Blue glaze."])
    cases = add_cases(file, as_cases(read_questions(tmp_path / "log.csv")))
    # Their needs are 10 / 4, 4, 2 + 2 and 1 / 4.
    assert [case.query for case in by_need(index, cases)] == ["sourdough", "clay", "kiln", "glaze"]
    assert (hints_of(cases[2]), any(case.labelled for case in cases)) == ((2, 0, 2), False)
    later = add_cases(file, as_cases([Question("other", "Kiln", 30), Question("x", "kiln", policy=("a=b",))]))
    assert [hints_of(case)[0] for case in later] == [30, 4, 2, 1, 1]
