"""One setup behind every door: whatever a folder states, every way of searching it gives the same hits."""

import asyncio
import json
import pickle
import random
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

import whyrank
from whyrank.access.confined import Confined
from whyrank.cli.main import cli
from whyrank.web.server import serving

WORDS = ["kiln", "glaze", "clay", "wheel", "shelf", "firing", "stoneware", "apron", "bisque", "slip", "cone", "trim"]
SETTINGS = {
    "method": ["bm25", "tfidf", "spell | bm25(k1=1.6) | proximity", "rm3", "synonyms(file=words.syn) | bm25"],
    "where": [["folder!=hr"], ["audience=all"], "path=shop/*"],
    "exclude": [["drafts/"], "*3.md"],
    "analyzer": ["plain", "english"],
    "chunk": ["sentence", "words:9+2"],
    "title-weight": [0, 3],
    "k": [2, 7],
    "budget": [25, 70],
    "collapse": [True],
}
QUERIES = ["kiln glaze", "stonewear aprons", "oven trim cone"]


def printed(*arguments):
    result = CliRunner().invoke(cli, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(params=range(12))
def stated(request, tmp_path, monkeypatch):
    """A folder `docs` with a seeded mix of settings, and indexes of it that the command and Python saved."""
    monkeypatch.chdir(tmp_path)
    chance = random.Random(request.param)
    for number in range(16):
        file = Path("docs", ["hr", "drafts", "shop", "shop"][number % 4], f"{number}.md")
        file.parent.mkdir(parents=True, exist_ok=True)
        sentences = random.Random(number % 13).sample(WORDS, 12)
        text = " ".join(f"{' '.join(sentences[at : at + 4]).capitalize()}." for at in (0, 3, 5))
        file.write_text(f"---\naudience: {'all' if number % 3 else 'staff'}\n---\n# {chance.choice(WORDS)}\n\n{text}\n")
    Path("docs/words.syn").write_text("oven, kiln\n")
    settings = {key: chance.choice(values) for key, values in SETTINGS.items() if chance.random() < 0.55}
    Path("docs/whyrank.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    printed("index", "docs", "--out", "indexed")
    whyrank.Index.build("docs").save("built")
    whyrank.Index.open("indexed").save("copied")
    return settings


def hits(found):
    return [(hit["id"], hit["score"]) for hit in found["hits"]]


def is_restricted(doc_id, stated):
    number, where, exclude = int(Path(doc_id).stem), stated.get("where"), stated.get("exclude")
    return any(
        [
            where == ["folder!=hr"] and doc_id.startswith("hr/"),
            where == ["audience=all"] and not number % 3,
            where == "path=shop/*" and not doc_id.startswith("shop/"),
            exclude == ["drafts/"] and doc_id.startswith("drafts/"),
            exclude == "*3.md" and number % 10 == 3,
        ]
    )


def test_the_command_python_http_and_eval_give_the_same_hits(stated):
    expected = {query: hits(printed("search", "docs", query)) for query in QUERIES}
    assert any(expected.values())
    assert not any(is_restricted(name.partition("#")[0], stated) for found in expected.values() for name, _ in found)
    built = whyrank.Index.build("docs")
    assert {query: hits(built.search(query).to_dict()) for query in QUERIES} == expected
    indexes = [pickle.loads(pickle.dumps(built)), *map(whyrank.Index.open, ["indexed", "built", "copied"])]  # noqa: S301
    Path("docs").rename("elsewhere")  # A saved index needs nothing of its source.

    for index in indexes:
        assert {query: hits(index.search(query).to_dict()) for query in QUERIES} == expected
        assert [hits(ranking.to_dict()) for ranking in index.search_many(QUERIES)] == list(expected.values())
    assert {query: hits(printed("search", "indexed", query)) for query in QUERIES} == expected
    with serving(Confined(indexes[1])) as (address, _), httpx.Client(base_url=address, trust_env=False) as client:
        assert {query: hits(client.get("/api/search", params={"q": query}).json()) for query in QUERIES} == expected
        assert {query: hits(client.post("/api/search", json={"q": query}).json()) for query in QUERIES} == expected

    cases = [{"id": query, "query": query, "relevant": ["shop/2.md"]} for query in QUERIES]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    k = stated.get("k", 10)
    for report in (whyrank.evaluate(indexes[1], cases).to_dict(), printed("eval", "indexed", "--cases", "cases.jsonl")):
        assert {case["id"]: hits(case)[:k] for case in report["runs"][0]["cases"]} == expected


@pytest.mark.integration
def test_mcp_and_both_frameworks_give_those_hits_too(stated):
    mcp = pytest.importorskip("mcp")
    from whyrank.integrations import langchain, llamaindex
    from whyrank.integrations.mcp import create_server

    index = whyrank.Index.open("indexed")

    async def by_mcp(query):
        async with mcp.Client(create_server(Confined(index))) as client:
            return (await client.call_tool("search", {"query": query})).structured_content

    for query in QUERIES:
        expected = hits(printed("search", "docs", query))
        assert hits(asyncio.run(by_mcp(query))) == expected[: stated.get("k", 5)]
        documents = langchain.WhyrankRetriever(index=index).invoke(query)
        assert [(each.id, each.metadata["score"]) for each in documents] == expected[: stated.get("k", 4)]
        nodes = llamaindex.WhyrankRetriever(index).retrieve(query)
        assert [(each.node_id, each.score) for each in nodes] == expected[: stated.get("k", 4)]
