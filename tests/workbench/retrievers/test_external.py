from types import SimpleNamespace

import pytest

import whyrank

CASE = {"id": "q", "query": "kiln", "spans": [{"doc_id": "b", "quote": "Kiln hot."}]}


@pytest.fixture(scope="module")
def index():
    records = [
        {"id": "a", "text": "Clay wet.", "open": False},
        {"id": "b", "text": "Glaze dry. Kiln hot.", "open": True},
    ]
    return whyrank.Index.build(records, chunk="sentence")


def run_of(index, results, **options):
    options = {"measures": ["RR", "SpanRecall@10", "Words@10"]} | options
    return whyrank.evaluate(index, [CASE], methods=[lambda query: results], **options).runs[0]


@pytest.mark.parametrize(
    ("results", "words"),
    [
        (["a", "b"], 6),
        ([("a", 0.1), ("b", 0.9)], 6),
        ({"b": 0.1, "a": 0.9}, 6),
        (["Clay wet.", "Kiln\nhot."], 4),
        ([{"id": "a"}, {"doc_id": "b", "text": "Kiln hot."}], 4),
        ([{"docno": "a"}, {"doc_id": "b", "start": 11, "end": 20}], 4),
        (["a", SimpleNamespace(page_content="Kiln hot.", metadata={}, id="4f2")], 4),
    ],
)
def test_any_shape_of_ranking_is_measured(index, results, words):
    assert run_of(index, results).measures == {"RR": 0.5, "SpanRecall@10": 1, "Words@10": words}


def test_our_own_search_as_a_function_measures_as_its_spec_does(index):
    methods = ["bm25", index.search, lambda query: [hit.id for hit in index.search(query)]]
    spec, *functions = whyrank.compare(index, [CASE], methods=methods).runs
    assert [run.measures for run in functions] == [spec.measures] * 2


@pytest.mark.parametrize(
    ("results", "options", "cause"),
    [
        (["a", "b"], {"k": 1}, "just_past_k"),
        (["a", "b"], {"budget": 3}, "budget_loss"),
        ([{"doc_id": "b", "text": "hot."}], {}, "split_span"),
        (["b"], {"where": {"open": False}}, "ineligible"),
        ([], {}, "not_returned"),
    ],
)
def test_a_functions_misses_are_diagnosed(index, results, options, cause):
    assert run_of(index, results, **options).causes == {cause: 1}


def test_hits_outside_the_policy_are_dropped_and_counted(index):
    run = run_of(index, ["a", "b"], where={"open": True})
    assert run.measures["RR"] == 1
    assert "1 hits that the policy excludes" in run.warnings[0]


def test_ids_that_the_index_lacks_keep_their_place_and_are_reported(index):
    run = run_of(index, ["doc-a", "b"])
    assert run.measures["RR"] == 0.5
    assert "doc-a" in run.warnings[0]


def test_without_an_index_documents_are_measured_and_text_is_refused():
    assert run_of(None, ["a", "b"], measures=None).measures["RR@10"] == 0.5
    with pytest.raises(whyrank.InputError, match="need text"):
        run_of(None, ["a", "b"])


@pytest.mark.parametrize("results", [None, "b", {"a", "b"}, [0.5], [("b", float("nan"))], {"hits": ["b"]}])
def test_what_is_no_ranking_is_refused(index, results):
    with pytest.raises(whyrank.InputError, match="best first"):
        run_of(index, results)


def test_a_printed_report_shows_its_warnings():
    cases = [{"query": "kiln", "relevant": ["0"]}]
    report = whyrank.evaluate(whyrank.Index.build(["kiln"]), cases, methods={"mine": lambda query: ["0", "gone"]})
    assert "Warning: mine returned ids or texts that the index lacks: gone." in str(report)
