import csv
import json
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import whyrank
from whyrank.workbench.reports.plot import curve

MARKUP = "=kiln <img src=x onerror=alert(1)> | [a](b) *c* `d`"
DOCUMENTS = [{"id": "<b>a</b>", "text": "<script>alert(1)</script> kiln kiln"}, {"id": "b", "text": "kiln hot " * 9}]
CASES = [
    {"id": "<i>1</i>", "query": MARKUP, "relevant": ["<b>a</b>", "</details>gone"]},
    {"id": "2", "query": "hot", "relevant": ["b"]},
    {"id": "3", "query": "kiln price", "relevant": {}},
]


def make_report():
    return whyrank.compare(whyrank.Index.build(DOCUMENTS), CASES, methods=["bm25", "keyword"])


def saved(report, path: Path):
    report.save(path)
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("suffix", ["html", "md", "csv", "json"])
def test_every_format_is_repeatable_and_says_how_far_it_can_be_trusted(tmp_path, suffix):
    first, second = (replace(make_report(), frozen={"summary": "Settings changed"}) for _ in range(2))
    text = saved(first, tmp_path / f"first.{suffix}")
    assert text == saved(second, tmp_path / f"second.{suffix}")
    assert "Settings changed" in text
    assert {"csv": ",dev,", "json": '"split": "dev"'}.get(suffix, "development data") in text


def test_json_is_the_dict(tmp_path):
    report = make_report()
    assert json.loads(saved(report, tmp_path / "r.json")) == report.to_dict() == dict(report)


def test_markdown_shows_users_text_as_it_is(tmp_path):
    tokens = MarkdownIt("commonmark").enable("table").parse(saved(make_report(), tmp_path / "r.md"))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert MARKUP in [child.content for child in inline]


def test_csv_holds_no_formula(tmp_path):
    rows = list(csv.DictReader(saved(make_report(), tmp_path / "r.csv").splitlines()))
    assert rows[0]["query"] == "'" + MARKUP
    assert [row["R@10"] for row in rows] == ["0.5", "1.0", ""] * 2


def test_frames_have_pyterriers_columns():
    pytest.importorskip("pandas")
    report = make_report()
    assert report.to_pandas()[["name", "R@10"]].values.tolist() == [["bm25", 0.75], ["keyword", 0.75]]
    assert list(report.to_pandas("cases")) == ["name", "qid", "measure", "value"]
    assert report.to_pandas("hits").query("qid == '2'")[["docno", "rank"]].values.tolist() == [["b", 0]] * 2
    assert set(report.to_pandas("misses")["cause"]) == {"missing_source"}


def test_a_notebook_gets_a_table_of_escaped_text():
    html = whyrank.evaluate(None, CASES, methods={"<b>": lambda query: ["b"]})._repr_html_()
    assert "<td>&lt;b&gt;</td>" in html


def test_the_plot_has_a_point_for_each_hit_read():
    index = whyrank.Index.build([{"id": "a", "text": "kiln hot"}, {"id": "b", "text": "kiln is very cold"}])
    report = whyrank.evaluate(index, [{"query": "kiln", "relevant": ["a", "b"]}])
    assert curve(report.runs[0], spans=False) == [(1, 2, 0.5), (2, 6, 1)]


def test_a_printed_comparison_has_its_intervals_and_verdicts():
    assert "| +0.0000 to +0.0000 | 1.0000 | 0/0/2 | cannot tell: too few cases differ |" in str(make_report())


@pytest.mark.parametrize("suffix", ["html", "md", "csv"])
def test_every_format_counts_the_model_labelled_cases_and_gives_the_agreement(tmp_path, suffix):
    marks = [{"grades": {"b": 1}}, {"grades": {"b": 0}}, {"grades": {"b": 1}, "reviewed": ["b"]}]
    cases = [{**CASES[1], "id": str(at), "model_labels": {"model": "m", **each}} for at, each in enumerate(marks)]
    report = whyrank.evaluate(whyrank.Index.build(DOCUMENTS), cases)
    text = saved(report, tmp_path / f"r.{suffix}")
    assert "not checked by a person: 1 of 3 cases" in text
    assert "Of 2 pairs that a person graded too, they agree on relevance for 1" in text
    assert (report["model_labelled"], report["agreement"]["pairs"]) == (1, 2)
