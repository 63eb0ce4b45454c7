"""Each fixture holds the mappings and any settings of a published index, and then the bulk requests that filled it."""

import json
import math
from pathlib import Path

import pytest

import whyrank
from tests.releases import pin
from tests.releases.test_releases import as_then
from whyrank.cluster.address import parse_address
from whyrank.cluster.client import Client

pytestmark = pytest.mark.cluster

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def loaded(node, name, api):
    def load(fixture):
        mappings, *lines = (FIXTURES / fixture).read_bytes().splitlines(True)
        mappings, index = json.loads(mappings), f"{name}-whyrank-0"
        mappings["_meta"]["whyrank"]["name"] = name
        settings = mappings.pop("settings", {}) | {"number_of_replicas": 0}
        api("PUT", f"/{index}", {"settings": settings, "mappings": mappings, "aliases": {name: {}}})
        records = [action + fields for action, fields in zip(lines[::2], lines[1::2], strict=True)]
        Client(parse_address(f"{node}/{name}")).each(f"/{index}/_bulk?refresh=true", records, "items")
        return whyrank.Index.open(f"{node}/{name}", encoder=pin.letters)

    return load


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_format_opens(loaded, version):
    [hit] = loaded(f"published-{version}.jsonl").search("kiln", where="visibility=public")
    assert (hit.doc_id, hit.text, round(hit.score, 6)) == ("a", "kiln hot", 0.693147)


def test_format_3_serves_its_setup_and_leads(loaded):
    index = loaded("published-3.jsonl")
    assert len(index.search("kiln clay")) == 2
    bonus = index.search("glaze").scores[0] - index.search("glaze", method="bm25").scores[0]
    assert bonus == pytest.approx(math.log(1 + 3.5 / 1.5))  # One idf, of a term in one chunk of four.


@pytest.mark.parametrize("version", [2, 3])
def test_later_formats_serve_phrases_fields_files_and_vectors(loaded, version):
    index = loaded(f"published-{version}.jsonl")
    assert index.search("kiln", method="tfidf").doc_ids == ["b", "a"]
    assert index.search('"kiln hot"', method="syntax | bm25").doc_ids == ["a"]
    assert index.search("private", method="bm25(visibility=1)", where="path=*.jsonl").doc_ids == ["b"]
    [hit] = index.search("link", 1, method="dense")
    assert (hit.doc_id, round(hit.score, 6), hit.chunk.document.origin.line) == ("b", 1.0, 2)


def test_what_the_first_release_published_gives_its_searches(loaded, node, name, publish, monkeypatch):
    monkeypatch.chdir(FIXTURES / "release-1")
    index, searches = loaded("release-1/published.jsonl"), Path("searches.jsonl").read_text("utf-8").splitlines()
    for method, then in zip(pin.METHODS, map(json.loads, searches), strict=True):
        if method.startswith(("bm25", "keyword", "rm3")):
            assert as_then(pin.searches(index, method), then) == then
    for options in (
        {"method": "syntax | bm25"},
        {"method": "bm25(title=2)"},
        {"method": "dense"},
        {"where": "file.path=a*"},
    ):
        with pytest.raises(whyrank.InputError, match="Publish it again"):
            index.search('"the kiln"', **options)
    assert publish(whyrank.Index.build(["the kiln"]), f"{node}/{name}").search('"the kiln"', method="syntax | bm25")
