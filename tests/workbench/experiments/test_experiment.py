import math

import pytest

import whyrank
from whyrank.search.stages.lexical import Lexical
from whyrank.vectors.learned.model import query_hash

# Every document ties on `kiln`, so the order is that of the ids.
CROWD = [{"id": f"{number:04}", "text": "kiln hot"} for number in range(1, 1201)]


@pytest.fixture(scope="module")
def crowd():
    return whyrank.Index.build(CROWD)


@pytest.fixture(scope="module")
def studio():
    texts = {"a": "Kiln hot. Kiln cold. Kiln dry.", "b": "The kiln is near the door. Clay is wet."}
    return whyrank.Index.build([{"id": key, "text": text} for key, text in texts.items()], chunk="sentence")


def wanting(*doc_ids, **more):
    return {"id": "q", "query": "kiln", "relevant": list(doc_ids), **more}


def test_default_measures_follow_k(crowd):
    assert whyrank.evaluate(crowd, [wanting("0002")]).runs[0].measures == pytest.approx(
        {"nDCG@10": 1 / math.log2(3), "RR@10": 0.5, "R@10": 1}
    )
    spans = [{"doc_id": "0002", "quote": "hot"}]
    assert whyrank.evaluate(crowd, [wanting("0002", spans=spans)], k=1)["runs"][0]["measures"] == {
        "SpanRecall@1": 0,
        "Words@1": 2,
        "nDCG@1": 0,
        "RR@1": 0,
        "R@1": 0,
    }


def test_measures_read_beyond_k_while_hits_and_misses_stop_there(crowd):
    run = whyrank.evaluate(crowd, [wanting("0050", "0500")], k=2, measures=["R@100", "AP", "Words"]).runs[0]
    assert run.measures == pytest.approx({"R@100": 0.5, "AP": (1 / 50 + 2 / 500) / 2, "Words": 4})
    assert [hit.id for hit in run.cases[0].hits] == ["0001", "0002"]
    assert run.causes == {"outranked": 2}


def test_a_measure_without_a_cutoff_does_not_depend_on_its_neighbours(crowd):
    run = whyrank.evaluate(crowd, [wanting("1000", "1001")], measures=["R", "R@1200"]).runs[0]
    assert run.measures == {"R": 0.5, "R@1200": 1}


def test_document_measures_count_documents_not_chunks(studio):
    assert whyrank.evaluate(studio, [wanting("b")], k=2).runs[0].measures["RR@2"] == 0.5


def test_a_budget_is_not_capped_by_the_default_k(crowd):
    report = whyrank.evaluate(crowd, [wanting("0050", "0051")], budget=101, measures=["R@k", "R@100", "Words@k"])
    assert report.runs[0].measures == {"R": 0.5, "R@100": 0.5, "Words": 100}
    assert (len(report.runs[0].cases[0].hits), report.warnings) == (50, [])


@pytest.mark.parametrize("options", [{"k": 3}, {"measures": "Words@3"}])
def test_a_cutoff_that_comes_before_the_budget_is_reported(crowd, options):
    (warning,) = whyrank.evaluate(crowd, [wanting("0001")], budget=100, **options).warnings
    assert "a cutoff of 3 came before the budget" in warning


def test_cases_without_an_answer_are_listed_and_stay_out_of_the_means(studio):
    cases = [
        {"id": "found", "query": "clay", "relevant": ["b"]},
        {"id": "no hits", "query": "zebra", "relevant": ["b"]},
        {"id": "lured", "query": "kiln price", "relevant": {}},
        {"id": "silent", "query": "price", "relevant": {"a": 0}},
        {"id": "new", "query": "kiln"},
    ]
    (run,) = whyrank.evaluate(studio, cases, measures="RR")["runs"]
    assert (run["queries"], run["measures"], run["without_hits"]) == (2, {"RR": 0.5}, ["no hits"])
    assert [case["id"] for case in run["cases"] if case["unsupported_hit"]] == ["lured"]
    assert [len(case["hits"]) for case in run["cases"]] == [1, 0, 4, 0, 4]
    assert run["cases"][2]["unknown_terms"] == ["price"]


def test_the_threshold_narrows_the_relevant_set(crowd):
    case = {"query": "kiln", "relevant": {"0001": 1, "0004": 2, "0099": 1}}
    (run,) = whyrank.evaluate(crowd, [case], rel=2, measures="RR")["runs"]
    assert run["measures"] == {"RR(rel=2)": 0.25}
    assert [run["cases"][0][key] for key in ("relevant", "denominator", "misses")] == [{"0004": 2}, 1, []]


def test_a_report_names_its_split(studio):
    cases = [wanting("a"), wanting("b", id="held", split="test")]
    assert whyrank.evaluate(studio, cases)["split"] == "dev+test"
    report = whyrank.evaluate(studio, cases, split="test")
    assert (report["split"], [case.id for case in report.runs[0].cases]) == ("test", ["held"])


def test_stale_and_ambiguous_quotes_are_reported(studio):
    report = whyrank.evaluate(studio, [wanting("a", spans=[{"doc_id": "a", "quote": q} for q in ("Kiln", "warm")])])
    assert [each["problem"] for each in report["label_problems"]] == ["ambiguous", "stale"]
    assert ["stale" in line for line in report.warnings] == [True]


def test_training_on_the_cases_is_reported_without_the_list_of_hashes(studio, monkeypatch):
    provenance = {"model_hash": "abc", "trained_queries": [query_hash("kiln")]}
    monkeypatch.setattr(Lexical, "provenance", lambda self: provenance)
    monkeypatch.setattr(Lexical, "warnings", lambda self: ["Cut short."])
    report = whyrank.evaluate(studio, [wanting("a", query=" KILN "), wanting("b", id="other", query="clay")])
    assert report["runs"][0]["provenance"] == {"model_hash": "abc"}
    assert report.warnings == ["Cut short.", "auto was trained on 1 of these cases (q), so its figures flatter it."]


def test_a_grid_has_a_run_for_each_setting(studio):
    case = wanting("a", spans=[{"doc_id": "a", "quote": "hot. Kiln cold"}])
    report = whyrank.compare(studio, [case], methods=["keyword"], chunks=["sentence", "document"], ks=[1, 2])
    assert [(run["chunk"], run["k"], run["measures"][f"SpanRecall@{run['k']}"]) for run in report["runs"]] == [
        ("sentence", 1, 0),
        ("sentence", 2, 1),
        ("document", 1, 1),
        ("document", 2, 1),
    ]
    first = report["comparisons"][0]
    assert [first[key] for key in ("measure", "difference", "wins", "verdict")] == ["SpanRecall@k", 1, ["q"], "too_few"]


def test_eight_wins_of_eight_are_significant_after_correction():
    cases = [wanting("a", id=str(number)) for number in range(8)]
    methods = {"wrong": lambda query: ["b"], "right": lambda query: ["a"], "second": lambda query: ["b", "a"]}
    comparisons = whyrank.compare(None, cases, methods=methods, measures="RR")["comparisons"]
    assert [(each["adjusted_p_value"], each["verdict"]) for each in comparisons] == [(2 * 2 / 2**8, "higher")] * 2


def test_synonyms_alone_are_compared_with_plain_bm25(studio, tmp_path):
    (tmp_path / "synonyms.txt").write_text("oven, kiln\n")
    method = f"bm25(synonyms={tmp_path / 'synonyms.txt'})"
    report = whyrank.compare(studio, [wanting("a", query="oven")], methods=method, measures="R@10")
    assert [(run.method, run.measures["R@10"]) for run in report.runs] == [("bm25", 0), (method, 1)]


@pytest.mark.parametrize(
    "options", [{"k": 0}, {"budget": 0}, {"rel": 0}, {"methods": []}, {"methods": [3]}, {"measures": ["F1"]}]
)
def test_bad_arguments_are_refused(studio, options):
    with pytest.raises(whyrank.InputError):
        whyrank.evaluate(studio, [wanting("a")], **options)
