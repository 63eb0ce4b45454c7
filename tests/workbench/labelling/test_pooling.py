import pytest

from whyrank import Index, InputError
from whyrank.evaluation.case_files import read_cases
from whyrank.evaluation.cases import Case
from whyrank.search.index import bind
from whyrank.workbench.labelling.edits import add_cases, quoted, revise
from whyrank.workbench.labelling.pooling import Judging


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
