"""`questions` and `label --judge`, against scripted models and, if one is named, a real server."""

import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner

import whyrank
from whyrank.cli.main import cli
from whyrank.evaluation.case_files import read_cases
from whyrank.evaluation.model_labels import is_model_labelled

NOTES = [{"id": f"n{n}", "text": f"Shelf {n} holds the blue glaze. Ask first.", "open": n < 6} for n in range(8)]


def writer(prompt):
    number = re.search(r"Shelf (\d)", prompt)[1]
    return "Here you are: " + json.dumps(
        {"question": f"What is on rack {number}?", "quote": f"Shelf {number} holds the blue glaze."}
    )


@pytest.fixture
def file(tmp_path):
    return tmp_path / "cases.jsonl"


@pytest.fixture
def server():
    """Gives the scripted (status, headers, body) replies in turn, and then answers well."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            http.seen.append((self.path, self.headers["Authorization"], asked))
            good = 200, {}, json.dumps({"choices": [{"message": {"content": writer(asked["messages"][0]["content"])}}]})
            status, headers, body = (http.script and http.script.pop(0)) or good
            self.send_response(status)
            for header in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.seen, http.script, http.url = [], [], f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def test_drafts_are_marked_quoted_and_only_of_eligible_passages(file):
    prompts = []
    result = whyrank.questions(
        whyrank.Index.build(NOTES), lambda prompt: prompts.append(prompt) or writer(prompt), file, where="open=true"
    )
    cases = read_cases(file)
    assert (result["added"], len(prompts), sorted(case.labels[0].doc_id for case in cases)) == (
        6,
        6,
        [f"n{n}" for n in range(6)],
    )
    assert all(is_model_labelled(case) and case.labels[0].quote.endswith("blue glaze.") for case in cases)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("I cannot.", "malformed"),
        ('{"question": 3, "quote": null}', "malformed"),
        ('{"question": "Where is it?", "quote": "It holds the red glaze."}', "quote_not_found"),
        ('{"question": "holds the blue glaze?", "quote": "Ask first."}', "copies_passage"),
        ('{"question": "What does the passage advise?", "quote": "Ask first."}', "needs_passage"),
    ],
)
def test_a_bad_draft_is_dropped_and_counted(file, reply, reason):
    result = whyrank.questions(whyrank.Index.build(NOTES), lambda prompt: reply, file, drafts=1)
    assert (result["added"], result["dropped"]) == (0, {reason: 4})


def test_rate_limits_and_failures_lose_nothing_and_a_run_resumes(file, server, monkeypatch):
    monkeypatch.setenv("WHYRANK_LLM_KEY", "secret")
    index, busy = whyrank.Index.build(NOTES), (429, {"Retry-After": "0"}, "")
    server.script += [(400, {}, "no schemas"), busy, None, (200, {}, "<html>"), None, (401, {}, "secret is wrong")]
    with pytest.raises(whyrank.WhyrankError, match="401: … is wrong"):
        whyrank.questions(index, server.url, file, drafts=4, model="small")
    before = read_cases(file)
    assert whyrank.questions(index, server.url, file, drafts=4, model="small")["added"] == len(before) == 2
    assert read_cases(file)[:2] == before and len(server.seen) == 8
    assert {(path, key) for path, key, _ in server.seen} == {("/v1/chat/completions", "Bearer secret")}


@pytest.mark.parametrize(
    "message",
    [
        {"content": "<think>A {question}, then.</think>" + writer("Shelf 0")},
        {"content": writer("Shelf 0"), "reasoning": "Let me think. " * 20_000},
    ],
    ids=["in the text", "beside it"],
)
def test_a_server_may_send_the_models_thinking_too(file, server, message):
    server.script.append((200, {}, json.dumps({"choices": [{"message": message}]})))
    result = whyrank.questions(whyrank.Index.build(NOTES[:1]), server.url, file, drafts=1, model="small")
    assert (result["added"], result["dropped"]) == (1, {})


def test_text_follows_no_redirect_and_goes_nowhere_unasked(file, server, tmp_path):
    server.script.append((307, {"Location": f"{server.url}/elsewhere"}, ""))
    with pytest.raises(whyrank.WhyrankError, match="307"):
        whyrank.questions(whyrank.Index.build(NOTES), server.url, file, model="small")
    assert len(server.seen) == 1
    assert "--llm" in CliRunner().invoke(cli, ["questions", str(tmp_path)]).stderr


def test_a_judge_leaves_a_persons_grades_and_the_report_gives_the_agreement(file):
    file.write_text(
        '{"id": "a", "query": "shelf 1", "relevant": {"n1": 1, "n0": 1}}\n{"id": "b", "query": "shelf 2"}\n'
    )
    index, replies = (
        whyrank.Index.build(NOTES),
        iter(['{"grade": 2}', "dunno", '{"grade": 2}', '{"grade": 0}', '{"grade": "0"}']),
    )
    options = {"methods": "bm25", "k": 2}
    assert whyrank.judge(index, lambda prompt: next(replies), file, **options)["malformed"] == 1
    result = whyrank.judge(index, lambda prompt: next(replies), file, every=True, **options)
    assert [dict(case.relevant) for case in read_cases(file)] == [{"n1": 1, "n0": 1}, {"n2": 2, "n0": 0}]
    assert (result["agreement"]["pairs"], result["agreement"]["same_side"]) == (2, 1)
    assert "model-labelled" in repr(whyrank.evaluate(index, file)).lower()


def test_a_judge_grades_drafts_only_when_asked_for_all(file):
    index, options = whyrank.Index.build(NOTES), {"methods": "bm25", "k": 2}
    whyrank.questions(index, lambda prompt: writer(prompt).replace("rack", "the high shelf"), file, drafts=3)
    drafts = file.read_text()
    file.write_text(drafts + '{"query": "shelf 2"}\n')
    assert whyrank.judge(index, lambda prompt: '{"grade": 0}', file, **options)["graded"] == 2
    assert file.read_text().startswith(drafts)
    # Of each draft's two hits, one is the document that it quotes.
    assert whyrank.judge(index, lambda prompt: '{"grade": 0}', file, every=True, **options)["graded"] == 3


@pytest.mark.model
def test_a_real_server_drafts_and_grades(tmp_path):
    if not (url := os.environ.get("LANGUAGE_MODEL_URL")):
        pytest.skip("LANGUAGE_MODEL_URL names no server: scripts/language_model.py starts one")

    def run(*arguments):
        return json.loads(CliRunner().invoke(cli, [*map(str, arguments), "--json"], catch_exceptions=False).stdout)

    run("demo", "--copy", tmp_path)
    drafts = tmp_path / "drafts.cases.jsonl"
    drafted = run("questions", tmp_path, "--llm", url, "--drafts", 2, "--out", drafts)
    assert drafted["added"] and "malformed" not in drafted["dropped"]
    assert all(case.labels[0].quote in (tmp_path / case.labels[0].doc_id).read_text() for case in read_cases(drafts))
    graded = run("label", tmp_path, "--judge", "--llm", url, "--all", "-k", 1)
    assert graded["graded"] >= graded["agreement"]["pairs"] >= 4 and not graded["malformed"]
