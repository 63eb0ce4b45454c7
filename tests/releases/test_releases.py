"""What a release stored and printed holds in every later one. `pin.py` wrote the fixtures, under that release."""

import json
import shutil
from pathlib import Path

import pytest

import whyrank
from tests.releases import pin

FIXTURES = Path(__file__).parents[1] / "fixtures"
DEFAULTS_THEN = {"analyzer": "english", "chunk": "classic"}  # As the changelog gives them.
ROUNDED = ("adapted", "learned")  # Their sums go through BLAS, whose last bits differ between processors.


@pytest.fixture(autouse=True, params=sorted(path.name for path in FIXTURES.glob("release-*")))
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / request.param, tmp_path / "release"))


def lines(name):
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


def as_then(now, then, *, rounded=False):
    """`now` without the keys that were added since."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_then(now.get(key, "missing"), value, rounded=rounded) for key, value in then.items()}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return [as_then(one, other, rounded=rounded) for one, other in zip(now, then, strict=True)]
    return pytest.approx(now, abs=1e-6) if rounded and isinstance(then, float) else now


def only_queries(texts):
    assert set(texts) <= set(pin.QUERIES), "a chunk was encoded again, though the release had kept its vector"
    return pin.letters(texts)


only_queries.cache_key = pin.letters.cache_key


@pytest.mark.parametrize("method", pin.METHODS)
def test_searches_give_the_same_hits_scores_and_version(method):
    then = lines("searches.jsonl")[pin.METHODS.index(method)]
    now = pin.searches(whyrank.Index.open("studio.index", encoder=only_queries), method)
    assert as_then(now, then, rounded=method.startswith(ROUNDED)) == then


def test_a_fresh_build_under_the_defaults_of_that_release_has_the_same_version():
    then = [info["index_version"] for info in lines("versions.jsonl")]
    built = (whyrank.Index.build("studio", **DEFAULTS_THEN | settings) for settings in pin.SETTINGS)
    assert [index.info()["index_version"] for index in built] == then


def test_a_saved_index_still_ranks_by_bm25_also_after_it_is_brought_up_to_date():
    then = lines("searches.jsonl")[pin.METHODS.index("bm25")]
    assert as_then(pin.searches(whyrank.Index.open("studio.index"), None), then) == then
    pin.printed("index studio --out studio.index")
    assert as_then(pin.searches(whyrank.Index.open("studio.index"), None), then) == then


def test_an_index_is_whole_and_follows_updates():
    version = lines("versions.jsonl")[0]["index_version"]
    assert pin.printed("check studio.index")["index_version"] == version
    index = whyrank.Index.open("studio.index")
    index.update(add=[{"id": "new", "text": "A zebra."}])
    assert index.search("zebra").doc_ids == ["new"]
    index.update(remove=["new"])
    assert index.info()["index_version"] == version


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.model] * (name in ("dense", "hybrid"))) for name in pin.FROZEN]
)
def test_a_lock_still_matches(name):
    shutil.copy("cases.jsonl", f"locks/{name}")
    frozen = pin.printed(f"eval studio.index --cases locks/{name}/cases.jsonl {pin.FROZEN[name]}")["frozen"]
    assert (frozen["settings_match"], frozen["cases_match"]) == (True, True), frozen["summary"]


@pytest.mark.parametrize("cases", ["cases.jsonl", "cases.csv"])
def test_cases_give_the_same_report_and_pass_it_as_a_baseline(cases):
    then = json.loads(Path("report.json").read_text("utf-8"))
    now = pin.printed(f"eval studio.index --cases {cases} --baseline report.json")
    gated = [name for name in then["runs"][0]["measures"] if not name.startswith("Words")]
    assert {gate["measure"]: gate["passed"] for gate in now["gates"]} == dict.fromkeys(gated, True)
    assert (now["cases_hash"], now["index_version"]) == (then["cases_hash"], then["index_version"])
    kept = {key: then["runs"][0][key] for key in ("measures", "causes", "denominators")}
    assert as_then(now["runs"][0], kept) == kept


def test_a_grammar_gives_the_same_answer():
    (then,) = lines("answer.jsonl")
    kept = {key: then[key] for key in ("answer", "doc_id", "rank", "reason", "index_version")}
    assert (
        as_then(pin.printed("answer sheets 'What is the price of the Cedar kiln?' --chunk classic --method bm25"), kept)
        == kept
    )


def test_neighbours_that_a_settings_file_shows_in_search_change_no_lock():
    shutil.copy("cases.jsonl", "locks/bm25")
    Path("studio/whyrank.toml").write_text('context = 1\nanalyzer = "english"\nchunk = "classic"\nmethod = "bm25"')
    assert pin.printed("eval studio --cases locks/bm25/cases.jsonl")["frozen"]["settings_match"]
