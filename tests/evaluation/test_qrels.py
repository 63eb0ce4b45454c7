import pytest

from whyrank.errors import InputError
from whyrank.evaluation.qrels import cases_from_qrels, read_qrels


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffq1 0 a 1\r\n\r\nq1 0 b 0\r\n\r\n",
        "# note\nq1\t0\ta\t1\n#more notes stand in here\nq1\t0\tb\t0\n",
        "query-id\tcorpus-id\tscore\nq1\ta\t1\n# note\nq1\tb\t0\n",
        "q1,a,1.0\nq1,b,0\nq1,b,0\n",
        "Our judgements;;\n;;\nRating;Doc ID;QID\n1,0;a;q1\n0;b;q1\n",
        "Our judgements\nq1 0 a 1\nq1 0 b 0\n",
    ],
)
def test_every_form_gives_the_same_judgements(tmp_path, text):
    (tmp_path / "qrels").write_bytes(text.encode())
    assert read_qrels(tmp_path / "qrels") == {"q1": {"a": 1, "b": 0}}


@pytest.mark.parametrize("line", ["q1 0 a 0", "q1 0 b high", "q1 0 b 0.5", "q1 0 b nan", "q1 0 b", "q1 0 my b 1"])
def test_a_bad_row_is_named_by_line(tmp_path, line):
    (tmp_path / "qrels").write_text(f"q1 0 a 1\n{line}\n")
    with pytest.raises(InputError, match="qrels, line 2"):
        read_qrels(tmp_path / "qrels")


def test_queries_and_qrels_must_share_an_id():
    with pytest.raises(InputError, match='"1" in the qrels, but "q1" in the queries'):
        cases_from_qrels({"1": {"a": 1}}, {"q1": "kiln"})
