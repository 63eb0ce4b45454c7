import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

import whyrank
from whyrank.cli.main import cli

draw = random.Random(3)
WORDS = [f"w{number}" for number in range(25)]
SENTENCES = [[f"S{doc}x{at} {' '.join(draw.choices(WORDS, k=6))}." for at in range(12)] for doc in range(8)]
DOCUMENTS = [{"id": f"d{doc}", "text": " ".join(sentences)} for doc, sentences in enumerate(SENTENCES)]
CASES = [
    {
        "id": f"q{number}",
        "query": " ".join(SENTENCES[doc][at].split()[1:3]),
        "spans": [{"doc_id": f"d{doc}", "quote": " ".join(SENTENCES[doc][at : at + 1 + number % 2])}],
    }
    for number, (doc, at) in enumerate((draw.randrange(8), draw.randrange(11)) for _ in range(25))
]


@pytest.fixture(scope="module")
def index():
    return whyrank.Index.build(DOCUMENTS, chunk="sentence")


@pytest.fixture
def command(index, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    index.save("index")
    Path("c.jsonl").write_text("".join(json.dumps(case) + "\n" for case in CASES))
    return lambda name, *flags: json.loads(
        CliRunner().invoke(cli, [name, "index", "--cases", "c.jsonl", "--json", *flags], catch_exceptions=False).stdout
    )


@pytest.mark.parametrize("flags", [[], ["--budget", "20"], ["--budget", "40", "--context", "1"]])
def test_a_run_with_passages_gives_exactly_the_live_measures(command, flags):
    command("run", "-k", "5", "--out", "r.jsonl")
    live, saved = (command("eval", "-k", "5", *flags, *run) for run in ([], ["--run", "r.jsonl"]))
    assert [case["measures"] for case in saved["runs"][0]["cases"]] == [
        case["measures"] for case in live["runs"][0]["cases"]
    ]
    assert not [line for line in saved["warnings"] if "r.jsonl" in line]


def test_a_run_says_when_it_holds_less_than_is_measured(command):
    command("run", "-k", "2", "--out", "r.jsonl")
    assert "was saved with -k 2" in command("eval", "-k", "5", "--run", "r.jsonl")["warnings"][0]


@pytest.mark.parametrize("asked", [{"min": "SpanRecall@10=0.1"}, {"measures": "Words"}, {"budget": 50}, {"context": 0}])
def test_a_run_of_documents_has_no_measure_of_passages(index, command, asked):
    command("run", "--out", "r.run")
    with pytest.raises(whyrank.InputError, match="has no passages"):
        whyrank.evaluate(index, CASES, methods=Path("r.run"), **asked)
    assert list(command("eval", "--run", "r.run")["runs"][0]["measures"]) == ["nDCG@10", "RR@10", "R@10"]


def test_a_saved_passage_is_found_after_its_document_has_changed(command):
    command("run", "-k", "5", "--out", "r.jsonl")
    moved = whyrank.Index.build([each | {"text": "New. " + each["text"]} for each in DOCUMENTS])
    report = whyrank.evaluate(moved, CASES, methods=Path("r.jsonl"), k=5)
    assert report.runs[0].measures == command("eval", "-k", "5")["runs"][0]["measures"]


@pytest.mark.parametrize(("budget", "count"), [(45, None), (160, len), (None, None)])
def test_the_very_context_of_a_search_is_measured(index, budget, count):
    run = whyrank.evaluate(index, CASES, budget=budget, context=1, count=count).runs[0]
    for case, result in zip(CASES, run.cases, strict=True):
        context = index.search(case["query"]).context(budget=budget, count=count, neighbours=1)
        assert [hit.text for hit in result.hits] == [part.text for part in context.passages]
        assert result.measures["SpanRecall@10"] == (case["spans"][0]["quote"] in context.text) == (not result.misses)
    assert ("budget_loss" in run.causes) == bool(budget)


def test_recall_by_depth_is_what_a_greater_k_would_give(index):
    by_depth = whyrank.evaluate(index, CASES, methods="bm25", k=2, budget=9).runs[0].recall_by_depth
    names = [f"SpanRecall@{depth}" for depth in (*by_depth, 1000)]
    means = list(whyrank.evaluate(index, CASES, methods="bm25", measures=names).runs[0].measures.values())
    assert [*by_depth.values(), by_depth[max(by_depth)]] == pytest.approx(means)
    assert by_depth[10] > by_depth[2]


def test_recall_by_depth_tells_rank_7_from_rank_2000():
    index = whyrank.Index.build([{"id": f"{number:04}", "text": "kiln"} for number in range(1, 2001)])
    run = whyrank.evaluate(index, [{"query": "kiln", "relevant": ["0007", "2000", "gone", "0001"]}], k=1).runs[0]
    assert run.cases[0].depths == [7, 2000, None, 1]
    assert [run.recall_by_depth[depth] for depth in (5, 10, 1000, 2000)] == [0.25, 0.5, 0.5, 0.75]


def test_measures_are_grouped_by_any_key():
    cases = [
        {"query": "a", "relevant": ["hit"], "tags": ["x", "y"]},
        {"query": "b", "relevant": ["other"], "tags": "y"},
        {"query": "c"},
    ]
    groups = whyrank.evaluate(None, cases, methods=lambda query: ["hit"], measures="RR", by="tags")["runs"][0]["groups"]
    found = {name: (group["cases"], group["measures"]["RR"]) for name, group in groups["tags"].items()}
    assert found == {"x": (1, 1), "y": (2, 0.5), "(none)": (1, None)}
    with pytest.raises(whyrank.InputError, match="one of: split, model_labelled, tags"):
        whyrank.evaluate(None, cases, methods=lambda query: [], by="tag")


def test_a_query_that_is_a_document_does_not_find_itself():
    index = whyrank.Index.build([{"id": "pro", "text": "Kilns are good."}, {"id": "con", "text": "Kilns are bad."}])
    cases = [{"id": "pro", "query": "Kilns are good.", "relevant": ["con"]}]
    plain, ignoring = (whyrank.evaluate(index, cases, k=2, ignore_identical_ids=flag) for flag in (False, None))
    assert (plain.runs[0].measures["nDCG@2"], ignoring.runs[0].measures["nDCG@2"]) == (
        pytest.approx(0.6309, abs=1e-4),
        1,
    )
    coincidence = whyrank.evaluate(index, [cases[0] | {"query": "good kilns"}])
    assert coincidence.runs[0].cases[0].hits[0].doc_id == "pro"
