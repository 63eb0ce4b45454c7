import gzip
import random

import numpy as np
import pytest

from whyrank.errors import InputError
from whyrank.evaluation import runs
from whyrank.evaluation.runs import read_run, untie, write_run
from whyrank.search.passages import Retrieved


@pytest.mark.parametrize(
    "text",
    [
        "q Q0 a 1 1.0 t\nq Q0 b 2 1.0 t\nq Q0 c 3 2.5 t\n",
        "\ufeffq Q0 c 3 2.5 t\r\n\r\n# note\r\nq Q0 b 2 1 t more junk\r\nq\tQ0\ta\t1\t 1.0\tt junk\r\n",
        "My best run\nq Q0 a 1 1.0 t\nq Q0 b 2 1.0 t\nq Q0 c 3 2.5 t\n",
        "My run\nScore;Query ID;DocID\n1,0;q;a\n;;\n1;q;b\n2,5;q;c\n",
        "qid Q0 docno rank score tag\nq Q0 a 1 1.0 t\nq Q0 b 2 1.0 t\nq Q0 c 3 2.5 t\n",
        "q,Q0,a,1,1.0,t\nq,Q0,b,2,1.0,t\nq,Q0,c,3,2.5,t\n",
    ],
)
def test_a_run_is_ordered_by_score_then_id_descending_however_it_was_saved(tmp_path, text):
    (tmp_path / "run.gz").write_bytes(gzip.compress(text.encode()))
    assert read_run(tmp_path / "run.gz") == {"q": Retrieved(("c", "b", "a"), (2.5, 1.0, 1.0))}


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("q Q0 a 2 1 t", "twice"),
        ("q Q0 b 2 nan t", "finite"),
        ("q Q0 b 2 inf t", "finite"),
        ("q Q0 b", "six fields"),
        ("q Q0 my file 2 1 t", "six fields"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, problem):
    (tmp_path / "run").write_text(f"q Q0 a 1 2 t\n{line}\n")
    with pytest.raises(InputError, match=f"run, line 2: .*{problem}"):
        read_run(tmp_path / "run")


def test_the_fast_reader_agrees_with_the_whole_rule(tmp_path):
    draw, path, plain = random.Random(1), tmp_path / "run", {}
    ends = ["t", "t", "t junk", "t\n# q Q0 z 1 1", "t\n"]
    path.write_text("".join(f"{draw.choice('qqqr')} Q0 d{n} 1 {n % 7} {draw.choice(ends)}\n" for n in range(500)))
    for number, line in enumerate(path.read_text().splitlines(), 1):
        runs._add_line(plain, line, path, number)
    assert runs._read_trec(path, "utf-8") == plain


def test_ties_are_lowered_by_the_least_float32_step():
    draw = random.Random(2)
    for _ in range(200):
        scores = sorted(draw.choices([3.0, 1 + 1e-12, 1.0, 0.1, 1e-45, 0.0, -0.0, -2.0], k=9), reverse=True)
        plain = scores[:1]
        for score in scores[1:]:
            below = np.nextafter(np.float32(plain[-1]), np.float32(-np.inf))
            plain.append(score if np.float32(score) <= below else float(below))
        assert untie(scores).tolist() == plain


@pytest.mark.parametrize("score", [7.1, 0.0, -3.0])
def test_a_written_run_keeps_its_order_here_and_in_pytrec_eval(tmp_path, score):
    assert write_run(tmp_path / "run", {"q": Retrieved(["a", "a", "b", "c", "d"], [score] * 5)}, k=3) == []
    assert read_run(tmp_path / "run")["q"].doc_ids == ("a", "b", "c")
    peer = pytest.importorskip("ir_measures")
    assert peer.calc_aggregate([peer.RR], {"q": {"a": 1}}, peer.read_trec_run(str(tmp_path / "run")))[peer.RR] == 1


def test_ids_with_spaces_survive_with_a_warning(tmp_path):
    run = {"q 1": Retrieved(("chapter 2", "a, b.md"), (2.0, 1.0)), "q2": Retrieved(("x\u00a0y", "z"), (2.0, 1.0))}
    assert "trec_eval" in write_run(tmp_path / "run.gz", run)[0]
    assert read_run(tmp_path / "run.gz") == run


@pytest.mark.parametrize("ranking", [Retrieved(["a\tb"], [1.0]), Retrieved(["a"], [float("nan")])])
def test_a_refused_run_leaves_the_old_file(tmp_path, ranking):
    (tmp_path / "run").write_text("old")
    with pytest.raises(InputError):
        write_run(tmp_path / "run", {"q": ranking})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "text",
    [
        '"7"\t"10"\t"1"\n"7"\t"30"\t"2"\n"7"\t"20"\t"3"\n',
        "7\t30\t2\n7\t10\t1\n7\t20\t10\n",
        "\ufeff7 10 1\r\n7 30 2\r\n7 20 3\r\n",
        "Rank,QID,PID\n0,7,10\n1,7,30\n2.0,7,20\n",
    ],
)
def test_an_ms_marco_run_is_ordered_by_its_ranks(tmp_path, text):
    (tmp_path / "run").write_bytes(text.encode())
    assert read_run(tmp_path / "run")["7"].doc_ids == ("10", "30", "20")


@pytest.mark.parametrize("text", ["q a 0.9\nq b 0.5\n", "q a 17\nq b 12\n", "q\ta\t1\nq\tb\t1\n"])
def test_scores_and_grades_are_not_taken_for_ranks(tmp_path, text):
    (tmp_path / "run").write_text(text)
    with pytest.raises(InputError, match="header `qid docid score`"):
        read_run(tmp_path / "run")
