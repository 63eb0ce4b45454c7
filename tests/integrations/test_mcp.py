import asyncio
import json
import math
import subprocess
import sys

import pytest

import whyrank
from whyrank import limits
from whyrank.access.confined import Confined

pytestmark = pytest.mark.integration


@pytest.fixture
def arguments(tmp_path, notes):
    """A folder that makes the command print a note and a warning as it starts."""
    (tmp_path / "notes.jsonl").write_text("".join(json.dumps(note) + "\n" for note in notes))
    (tmp_path / "broken.jsonl").write_text("{")
    (tmp_path / "whyrank.toml").write_text('where = ["open=yes"]\nmethod = "bm25"')
    return ["-m", "whyrank", "mcp", str(tmp_path)]


def called(server, *calls):
    async def session():
        async with pytest.importorskip("mcp").Client(server) as client:
            tools = (await client.list_tools()).tools
            return tools, [await client.call_tool(name, given) for name, given in calls]

    return asyncio.run(session())


def test_the_official_client_searches_within_the_policy_given_at_start(arguments):
    tools, (found, widened, explained, hidden, read, secret, absent, filed, huge) = called(
        pytest.importorskip("mcp").StdioServerParameters(command=sys.executable, args=arguments),
        ("search", {"query": "kiln"}),
        ("search", {"query": "kiln", "where": "open=no"}),
        ("explain", {"query": "kiln", "doc_id": "c"}),
        ("explain", {"query": "kiln", "doc_id": "b"}),
        ("read_passage", {"id": "a"}),
        ("read_passage", {"id": "b"}),
        ("read_passage", {"id": "z"}),
        ("search", {"query": "kiln", "method": "bm25(synonyms=words.txt)"}),
        ("search", {"query": "kiln", "k": limits.TOOL_HITS + 1}),
    )
    assert [tool.name for tool in tools if tool.annotations.read_only_hint] == [
        "search",
        "context",
        "explain",
        "read_passage",
    ]
    (hit,) = found.structured_content["hits"]
    assert (hit["citation"], hit["score"]) == ("notes.jsonl, line 1", pytest.approx(math.log(2)))
    assert widened.structured_content["hits"] == []
    assert [result.structured_content["cause"] for result in (explained, hidden)] == [
        "lexical_mismatch",
        "missing_source",
    ]
    assert read.structured_content["text"] == "kiln hot"
    assert secret.content[0].text == absent.content[0].text.replace('"z"', '"b"')
    assert "not offered" in filed.content[0].text
    assert all(result.is_error for result in (secret, filed, huge))


def test_stdout_holds_nothing_but_the_protocol(arguments):
    pytest.importorskip("mcp")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, *arguments], text=True, **pipes) as server:
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
        print(json.dumps(request), file=server.stdin, flush=True)
        first = server.stdout.readline()
        rest, messages = server.communicate(timeout=60)
    assert (json.loads(first)["result"]["serverInfo"]["name"], rest, server.returncode) == ("whyrank", "", 0)
    assert "broken.jsonl" in messages


def test_a_long_text_is_read_in_parts():
    text = "kiln " * (limits.TOOL_CHARACTERS // 5) + "the end"
    module = pytest.importorskip("whyrank.integrations.mcp", exc_type=ImportError)
    _, (found, rest) = called(
        module.create_server(Confined(whyrank.Index.build([text], chunk="document"))),
        ("search", {"query": "kiln"}),
        ("read_passage", {"id": "0", "offset": limits.TOOL_CHARACTERS}),
    )
    (hit,) = found.structured_content["hits"]
    assert (hit["text"] + rest.structured_content["text"], hit["next_offset"]) == (text, limits.TOOL_CHARACTERS)
    assert "next_offset" not in rest.structured_content


def test_a_new_commit_is_seen_without_a_restart(tmp_path):
    whyrank.Index.build(["clay"]).save(tmp_path / "index")
    module = pytest.importorskip("whyrank.integrations.mcp", exc_type=ImportError)
    server = module.create_server(Confined(whyrank.Index.open(tmp_path / "index")))
    _, (before,) = called(server, ("search", {"query": "kiln"}))
    whyrank.Index.open(tmp_path / "index").update(add=[{"id": "new", "text": "kiln"}])
    _, (after,) = called(server, ("search", {"query": "kiln"}))
    assert [[hit["id"] for hit in found.structured_content["hits"]] for found in (before, after)] == [[], ["new"]]


def test_an_unknown_argument_is_refused_and_no_field_fills_the_reply():
    from whyrank.integrations.mcp import create_server

    notes = [{"id": str(number), "text": f"kiln {number}", "log": "x" * 160_000, "year": 2020} for number in range(5)]
    _, (filtered, found, context) = called(
        create_server(Confined(whyrank.Index.build(notes))),
        ("search", {"query": "kiln", "filter": {"year": 1999}}),
        ("search", {"query": "kiln"}),
        ("context", {"query": "kiln", "budget": 9}),
    )
    assert filtered.is_error and "It takes: query, k, where, method" in filtered.content[0].text
    hit = found.structured_content["hits"][0]
    assert (hit["metadata"], hit["metadata_left_out"]) == ({"year": 2020}, ["log"])
    assert context.structured_content["text"] == "[1] 0\nkiln 0\n\n[2] 1\nkiln 1"
