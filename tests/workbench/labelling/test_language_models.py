"""`questions` and `label --judge`, against scripted models and, if one is named, a real server."""

import json
import os
import re
import threading
import time
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner

import whyrank
from whyrank.cli.main import cli
from whyrank.evaluation.case_files import read_cases
from whyrank.evaluation.model_labels import is_model_labelled, unreviewed
from whyrank.workbench.labelling import edits

NOTES = [{"id": f"n{n}", "text": f"Shelf {n} holds the blue glaze. Ask first.", "open": n < 6} for n in range(8)]


def writer(prompt):
    number = re.search(r"Shelf (\d)", prompt)[1]
    return "Here you are: " + json.dumps(
        {"question": f"What is on rack {number}?", "quote": f"Shelf {number} holds the blue glaze."}
    )


def completion(content, finish_reason="stop"):
    return json.dumps({"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]})


def refusal(message, code):
    return 400, {}, json.dumps({"error": {"message": message, "code": code}})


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
            good = 200, {}, completion(writer(asked["messages"][0]["content"]))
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
    server.script += [
        (400, {}, "no schemas"),
        busy,
        None,
        (200, {}, completion("No.")),
        None,
        (401, {}, "secret is wrong"),
    ]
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


def test_a_reasoning_model_is_asked_in_the_way_that_it_demands(file, server):
    server.script += [
        refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", "unsupported_parameter"),
        refusal("Unsupported value: 'temperature' does not support 0 with this model.", "unsupported_value"),
    ]
    assert whyrank.questions(whyrank.Index.build(NOTES), server.url, file, drafts=2, model="o3")["added"] == 2
    sent = [sorted(body) for _, _, body in server.seen]
    assert sent[2:] == 2 * [["max_completion_tokens", "messages", "model", "response_format"]]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((200, {}, completion('It might be {"grade": 0}, but', "length")), "cut_off"),
        ((200, {}, completion('<think>It might be {"grade": 0}, but')), "malformed"),
        ((200, {}, completion(None, "content_filter")), "filtered"),
        (refusal("The prompt triggered the content management policy.", "content_filter"), "filtered"),
    ],
)
def test_an_unfinished_or_filtered_reply_is_no_grade_and_stops_nothing(file, server, reply, reason):
    file.write_text('{"query": "shelf 2"}\n')
    server.script += [reply, (200, {}, completion('{"grade": 1}'))]
    result = whyrank.judge(whyrank.Index.build(NOTES), server.url, file, methods="bm25", k=2, model="small")
    assert (result[reason], result["graded"], read_cases(file)[0].relevant) == (1, 1, {"n0": 1})


def test_an_overloaded_server_is_waited_for_as_long_as_it_says(file, server, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    server.script.append((529, {"Retry-After": formatdate(time.time() + 30, usegmt=True)}, "overloaded"))
    assert whyrank.questions(whyrank.Index.build(NOTES), server.url, file, drafts=1, model="small")["added"] == 1
    assert waits == [pytest.approx(25, abs=5)]


def test_a_web_page_is_no_language_model(file, server):
    server.script.append((200, {}, "<html>Please log in</html>"))
    with pytest.raises(whyrank.WhyrankError, match="gave no chat completion"):
        whyrank.questions(whyrank.Index.build(NOTES), server.url, file, model="small")


def test_drafts_that_were_thrown_away_do_not_come_back(file):
    index = whyrank.Index.build(NOTES)
    whyrank.questions(index, writer, file, drafts=3)
    first = read_cases(file)
    file.write_text("")
    whyrank.questions(index, writer, file, drafts=8)
    assert len({case.query for case in [*first, *read_cases(file)]}) == 3 + len(read_cases(file)) == 8


def test_a_judge_reads_a_long_passage_to_its_end(file):
    file.write_text('{"query": "kiln"}\n')
    index = whyrank.Index.build(["The kiln is old. " * 600 + "It fires at noon."], chunk="document")
    whyrank.judge(index, lambda prompt: json.dumps({"grade": 2 * ("at noon" in prompt)}), file)
    assert read_cases(file)[0].relevant == {"0": 2}


def test_only_a_person_makes_a_question_unanswerable(file):
    file.write_text('{"query": "shelf 2"}\n{"query": "shelf 3", "relevant": {}}\n')
    whyrank.judge(whyrank.Index.build(NOTES), lambda prompt: '{"grade": 0}', file, methods="bm25", k=2, every=True)
    judged, declared = read_cases(file)
    assert (judged.labelled, unreviewed(judged), edits.is_unanswerable(declared)) == (False, ["n2", "n0"], True)
    for case in (judged, replace(judged, relevant={"n2": 0, "n0": 0})):  # The second as earlier releases saved it.
        assert not edits.set_grade(edits.set_grade(case, "n2", 0), "n0", 0).labelled
        assert edits.is_unanswerable(edits.set_unanswerable(case, True))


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
