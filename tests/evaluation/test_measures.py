import re

import pytest

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, cases_from_dicts
from whyrank.evaluation.measures import Mean, measure_run, parse_measure
from whyrank.evaluation.qrels import cases_from_qrels, read_qrels
from whyrank.evaluation.runs import read_run
from whyrank.model import Chunk, Document
from whyrank.search.passages import Passage, Retrieved

TREC_NAME = re.compile(r"map|ndcg|recip_rank|set_P|set_recall|Rprec|bpref|(P|recall|ndcg_cut|map_cut|success)_\d+")


def values(relevant, doc_ids, *names):
    results = measure_run([Case("q", "q", relevant)], {"q": Retrieved(doc_ids)}, names)
    return [by_case["q"] for by_case in results.values.values()]


def expected_values(path):
    for name, query_id, value in (line.split()[:3] for line in path.read_text().splitlines()):
        if TREC_NAME.fullmatch(name):
            yield name, query_id, float(value)
        elif name.startswith("unj_"):
            yield name.replace("unj_", "Judged@"), query_id, 1 - float(value)


@pytest.mark.parametrize(
    ("output", "qrels", "run", "rel", "depth"),
    [
        ("out.test", "qrels.test", "results.test", 1, None),
        ("out.test", "qrels.test.with-comments", "results.test", 1, None),
        ("out.test.a", "qrels.test", "results.test", 1, None),
        ("out.test.aq", "qrels.test", "results.test", 1, None),
        ("out.test.aqc", "qrels.test", "results.trunc", 1, None),
        ("out.test.aqcM", "qrels.test", "results.trunc", 1, 100),
        ("out.test.aql", "qrels.rel_level", "results.test", 2, None),
        ("out.test.meas_params", "qrels.test", "results.test", 1, None),
    ],
)
def test_measures_equal_trec_evals_expected_outputs(public_data, output, qrels, run, rel, depth):
    folder = public_data / "trec_eval"
    rankings = {key: Retrieved(ranking.doc_ids[:depth]) for key, ranking in read_run(folder / run).items()}
    expected = list(expected_values(folder / output))
    if run == "results.trunc" or rel == 2:
        # Judged is 1 - unj only where every query has hits and no grade is negative.
        expected = [row for row in expected if not row[0].startswith("Judged")]
    results = measure_run(cases_from_qrels(read_qrels(folder / qrels)), rankings, [row[0] for row in expected], rel=rel)
    assert len(expected) >= 11
    for name, query_id, value in expected:
        key = parse_measure(name, rel=rel).name
        found = results.means[key].value if query_id == "all" else results.values[key][query_id]
        assert found == pytest.approx(value, abs=5.001e-5), (name, query_id)


def test_a_judged_query_without_hits_counts_as_zero():
    cases = cases_from_qrels({"q1": {"a": 1}, "q2": {"b": 1}})
    results = measure_run(cases, {"q1": Retrieved(["a"])}, ["RR"])
    assert (results.means["RR"], results.without_hits) == (Mean(0.5, 2), ("q2",))
    assert measure_run(cases, {}, ["RR"]).means["RR"] == Mean(0.0, 2)


def test_query_ids_that_do_not_line_up_are_an_error_showing_both():
    with pytest.raises(InputError, match=r'"1" in the labels, but "q1" in the run'):
        measure_run(cases_from_qrels({"1": {"a": 1}}), {"q1": Retrieved(["a"])}, ["RR"])


def test_document_ids_that_do_not_line_up_are_a_warning_showing_both():
    (warning,) = measure_run(cases_from_qrels({"1": {"a": 1}}), {"1": Retrieved(["a.md"])}, ["RR"]).warnings
    assert '"a" in the labels, but "a.md" in the run' in warning


def test_a_negative_grade_gains_nothing():
    assert values({"a": -2, "b": 1}, ["a", "b"], "RR", "nDCG") == pytest.approx([0.5, 0.6309], abs=5e-5)


def test_an_unanswerable_query_counts_only_if_it_came_from_qrels():
    run, qrels = {"1": Retrieved(["a"])}, {"1": {"a": 1}, "2": {"a": 0}}
    trec = measure_run(cases_from_qrels(qrels), run, ["RR"])
    own = measure_run([*(Case(key, "q", grades) for key, grades in qrels.items()), Case("3", "q")], run, ["RR"])
    assert (trec.means["RR"], trec.values["RR"]) == (Mean(0.5, 2), {"1": 1, "2": 0})
    assert (own.means["RR"], own.values["RR"]) == (Mean(1.0, 1), {"1": 1})


def test_denominators_count_what_was_not_returned():
    found = values({"a": 1, "b": 1, "c": 1}, ["a"], "nDCG@3", "nDCG@1", "P@5", "R@5", "AP")
    assert found == pytest.approx([0.4693, 1, 0.2, 1 / 3, 1 / 3], abs=5e-5)


def test_rprec_and_bpref_by_hand():
    # Three are relevant and two are not. Above a stands no rejected document, above b one, and c is missing.
    found = values({"a": 1, "b": 1, "c": 1, "x": 0, "y": 0}, ["new", "a", "x", "b"], "Rprec", "Bpref")
    assert found == pytest.approx([1 / 3, (1 + 1 / 2) / 3])


def test_a_document_counts_once_at_its_best_chunk():
    found = values({"a": 0, "b": 1}, ["a", "a", "b", "b", "c"], "RR", "P@2", "Success@1", "Judged@10")
    assert found == [0.5, 0.5, 0, 2 / 3]


def test_span_recall_and_words_read_the_first_k_chunks():
    document = Document("a", "Kiln is hot. Clay is wet.")
    spans = [{"doc_id": "a", "quote": "is hot"}, {"doc_id": "a", "quote": "hot. Clay"}]
    cases = cases_from_dicts([{"id": "1", "query": "q", "spans": spans}, {"id": "2", "query": "q", "relevant": ["a"]}])
    run = {"1": Retrieved.of([Passage.of(Chunk("x", document, *place)) for place in [(0, 12), (13, 25)]])}
    results = measure_run(cases, run, ["SpanRecall@1", "SpanRecall@2", "Words@2"], text_of={"a": document.text}.get)
    assert list(results.means.values()) == [Mean(0.5, 1), Mean(1.0, 1), Mean(3.0, 2)]
    with pytest.raises(InputError, match="need chunks"):
        measure_run(cases, {"1": Retrieved(["a"])}, ["Words@2"])


@pytest.mark.parametrize(
    "name", ["", "F1", "P@0", "P@-1", "P@x", "P(rel=0)@5", "nDCG(rel=2)@5", "P@9999999", "ndcg_cut", "P.5,10"]
)
def test_a_bad_measure_name_is_refused(name):
    with pytest.raises(InputError, match=re.escape(f'"{name}"')):
        parse_measure(name)
