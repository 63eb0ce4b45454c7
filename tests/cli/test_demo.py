import json
import math
import re
import tempfile
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

from whyrank import Index
from whyrank.cli.commands.demo import DEMOS
from whyrank.cli.main import cli
from whyrank.evaluation.case_files import read_cases
from whyrank.examples.comparison import compare_describers


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def whyrank(*arguments, status=0):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*arguments):
    return json.loads(whyrank(*arguments, "--json").stdout)


def results_of(name):
    return [step["result"] for step in as_json("demo", name)["steps"] if "command" in step]


def test_the_default_demo_ends_with_a_mended_miss_and_leaves_no_trace():
    printed = whyrank("demo").stdout
    commands = re.findall(r"^\$ whyrank (\w+)", printed, re.MULTILINE)
    assert commands == ["search", "search", "eval", "explain", "search"]
    assert printed.index("«food» «safe»") < printed.index("weak support") < printed.index("lexical_mismatch")
    assert "«Children» must be" in printed.rpartition("$ whyrank")[2]
    assert tempfile.gettempdir() not in printed
    assert not list(Path().iterdir())


def test_help_lists_every_demo():
    assert all(name in whyrank("demo", "--help").stdout for name in DEMOS)


def test_a_copy_that_would_overwrite_writes_nothing():
    Path("wheels.md").write_text("mine")
    assert "wheels.md" in whyrank("demo", "--copy", ".", status=2).stderr
    assert "not a folder" in whyrank("demo", "--copy", "wheels.md", status=2).stderr
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("wheels.md", "mine")]


def test_the_library_demo_opens_with_red_and_blue_and_ends_with_the_laptop():
    blue, *_, laptop = results_of("library")
    assert (blue["score"], blue["terms"][0]["idf"]) == pytest.approx((0.814802, 1.405465), abs=1e-6)
    assert (laptop["unknown_terms"], laptop["hits"][0]["doc_id"]) == (["laptop"], "books.md")


@pytest.mark.parametrize(("k", "recall", "of_two_passages"), [(1, 6.5 / 8, 0.5), (2, 7 / 8, 1)])
def test_a_second_hit_raises_the_librarys_recall_and_not_its_reciprocal_rank(k, recall, of_two_passages):
    whyrank("demo", "library", "--copy", "books")
    (run,) = as_json("eval", "books", "-k", str(k))["runs"]
    cases = {case["id"]: case for case in run["cases"]}
    assert (run["method"], run["queries"]) == ("tfidf", 8)
    assert (run["measures"][f"R@{k}"], run["measures"][f"RR@{k}"]) == (recall, 7 / 8)
    two = cases["hours-and-returns"]["measures"]
    assert (two[f"R@{k}"], two[f"RR@{k}"]) == (of_two_passages, 1)
    assert cases["laptop"]["unsupported_hit"]


def test_the_librarys_paraphrase_fails_at_any_k_until_the_thesaurus_is_used():
    whyrank("demo", "library", "--copy", ".")
    methods = ["--method", "tfidf", "--method", "bm25", "--method", "bm25(synonyms=synonyms.txt)"]
    runs = [{case["id"]: case for case in run["cases"]} for run in as_json("eval", ".", "-k", "99", *methods)["runs"]]
    causes = [[miss["cause"] for miss in cases["paraphrase"]["misses"]] for cases in runs]
    assert causes == [["lexical_mismatch"], ["lexical_mismatch"], []]
    assert runs[2]["laptop"]["unsupported_hit"]
    assert as_json("info", ".")["documents"] == len(list(Path().glob("*.md")))


def test_the_weekly_menu_scores_2_on_the_sentence_about_its_posting():
    whyrank("demo", "campus", "--copy", ".")
    hit = as_json("search", ".", "weekly menu menu")["hits"][0]
    assert (hit["score"], hit["text"]) == (2, "The weekly menu is posted on Monday.")
    assert [as_json("info", ".", "--chunk", chunk)["chunks"] for chunk in ("document", "sentence")] == [6, 12]


def test_the_campus_demo_trains_and_explains_what_its_text_calls_a_miss():
    *_, training, comparison, search, explanation = results_of("campus")
    assert training["losses"][-1] < training["losses"][0] == pytest.approx(math.log(6), abs=0.01)
    (missed,) = [case for case in comparison["runs"][1]["cases"] if case["query"] == search["query"]]
    assert missed["measures"] == {"SpanRecall@1": 0, "R@1": 1}
    assert explanation["id"] == missed["hits"][0]["id"]


def test_campus_has_six_questions_and_twelve_other_pairs_over_about_75_tokens():
    whyrank("demo", "campus", "--copy", ".")
    questions, pairs = read_cases("cases.jsonl"), read_cases("train.cases.jsonl")
    assert [len(case.labels) for case in questions] == [1] * 6
    assert [case.split for case in pairs] == ["train"] * 12
    index = Index.build(".", analyzer="alphabetic")
    texts = [path.read_text().split("---")[-1] for path in Path().glob("*.md")] + [case.query for case in pairs]
    assert 70 <= len(set(index.analyze(" ".join(texts)))) <= 80


def test_the_images_demo_blames_perception_under_the_fixed_threshold(monkeypatch):
    monkeypatch.setattr(
        "whyrank.cli.demos.images.compare_describers", partial(compare_describers, galleries=1, updates=1)
    )
    steps = as_json("demo", "images")["steps"]
    _, adaptive, fixed = [step["result"] for step in steps if "command" in step]
    assert "perception" not in adaptive["runs"][0]["causes"]
    assert fixed["runs"][0]["causes"]["perception"] > 0
    assert {row["describer"] for row in steps[-1]["table"]} == {"fixed", "adaptive", "learned"}


def test_the_chinese_pictures_are_found_by_their_phrases():
    search, adaptive, _ = results_of("images-zh")
    assert search["hits"][0]["text"] == "红色小圆形"
    assert "perception" not in adaptive["runs"][0]["causes"]
