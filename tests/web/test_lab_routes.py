import io
import json
import re
import time

import numpy as np
import pytest
from PIL import Image, ImageDraw

from whyrank import Index, InputError
from whyrank.access.screens import ScreenedStore
from whyrank.index.policy import NO_POLICY
from whyrank.web.lab import summary
from whyrank.workbench.improve.improving import Search


def test_causes_and_words_follow_chunking_and_budget(serve, notes, cases):
    client = serve(notes, cases=cases)

    def rows(settings):
        return [(row["causes"], row["words"]) for row in client.get(f"/api/lab/cases?{settings}").json()["cases"]]

    assert rows("k=1") == [([], 8), (["lexical_mismatch"], 0)]
    assert rows("k=1&chunk=sentence")[0] == (["split_span"], 4)
    assert rows("k=1&budget=7")[0] == (["budget_loss"], 0)
    spans = client.get("/api/lab/cases?k=1").json()["measures"][0]
    assert (spans["name"], spans["mean"], spans["cases"]) == ("SpanRecall@1", 0.5, 2)


def test_a_baseline_shows_each_case_that_won_or_lost_with_its_rank_and_cause(serve, notes):
    cases = [{"id": name, "query": "kiln clay", "relevant": [name]} for name in ("clay", "glaze", "kiln")]
    client = serve(notes, cases=cases)
    ranks = [hit["id"] for hit in client.get("/api/search?q=kiln+clay").json()["hits"]]
    asked = {"k": 1, "where": f"doc_id!={ranks[0]}", "baseline": json.dumps({"k": 1})}
    summary = client.get("/api/lab/cases", params=asked).json()
    rows = {row["id"]: row for row in summary["cases"]}
    first, second, third = ((rows[name]["gain"], rows[name]["before"]["rank"], rows[name]["rank"]) for name in ranks)
    assert (first, sorted([second[::2], third[::2]]), second[1], third[1]) == ((-1, 1, None), [(0, 2), (1, 1)], 2, 3)
    assert (rows[ranks[0]]["before"]["causes"], rows[ranks[0]]["causes"]) == ([], ["ineligible"])
    assert (summary["comparison"]["difference"], summary["comparison"]["verdict"]) == (0, "too_few")


def test_the_means_follow_the_split_and_warn_of_test_cases_among_others(serve, notes):
    found, missed = ({"query": query, "relevant": ["kiln"]} for query in ("hot", "zebra"))
    client = serve(notes, cases=[found, missed | {"split": "test"}])
    replies = [client.get(f"/api/lab/cases?split={split}").json() for split in ("", "dev", "test")]
    assert [(each["measures"][0]["mean"], len(each["cases"])) for each in replies] == [(0.5, 2), (1, 2), (0, 2)]
    assert ["include test cases" in str(each["warnings"]) for each in replies] == [True, False, False]
    assert client.get("/api/lab/cases?split=train").json()["measures"] == []


def test_a_new_label_measures_one_case(serve, notes, monkeypatch):
    client, sizes = (
        serve(notes, cases=[{"id": str(n), "query": f"kiln {n}", "relevant": ["kiln"]} for n in range(30)]),
        [],
    )
    experiment = summary.experiment
    monkeypatch.setattr(
        summary, "experiment", lambda *given, **more: sizes.append(len(given[1])) or experiment(*given, **more)
    )
    client.get("/api/lab/cases?k=1")
    client.post("/api/lab/grade", json={"case": "7", "doc_id": "clay", "grade": 1}).raise_for_status()
    recall = client.get("/api/lab/cases?k=1").json()["measures"][0]
    assert (sizes, recall["mean"]) == ([30, 1], pytest.approx(29.5 / 30))


def test_a_case_is_searched_under_its_own_policy_and_a_leak_is_named(serve, notes):
    case = {"id": "q", "query": "kiln", "relevant": ["glaze"], "where": "room=front", "forbidden": ["glaze"]}
    shown = serve(notes, cases=[case]).get("/api/lab/case?case=q").json()
    assert ([hit["id"] for hit in shown["ranking"]["hits"]], shown["rank"], shown["leaks"]) == (["glaze"], 1, ["glaze"])


MANUALS = [
    {"id": "pdf/tools.pdf", "title": "Tool Handbook", "text": "Wire cuts clay."},
    {"id": "a/index.md", "title": "Home", "text": "A kiln."},
    {"id": "b/index.md", "title": "Home", "text": "Hot kiln, hot clay."},
]


@pytest.mark.parametrize("name", ["tool  handbook", "tools.pdf", "/srv/pdf/tools.pdf"])
def test_why_not_knows_a_document_by_its_title_or_file_name(serve, name):
    found = serve(MANUALS, title_weight=0).get("/api/lab/why", params={"q": "hot clay", "k": 1, "doc": name}).json()
    assert (found["explanation"]["cause"], found["passage"]["title"]) == ("outranked", "Tool Handbook")
    assert (found["lacks"], found["passage"]["matches"], found["rival"]["passage"]["id"]) == (
        ["hot"],
        [[10, 14]],
        "b/index.md",
    )


@pytest.mark.parametrize("name", ["Home", "index.md"])
def test_why_not_offers_the_documents_that_share_a_name(serve, name):
    found = serve(MANUALS).get("/api/lab/why", params={"q": "clay", "doc": name}).json()
    assert [each["doc_id"] for each in found["candidates"]] == ["a/index.md", "b/index.md"]


def test_why_not_heeds_the_budget(serve, notes):
    assert serve(notes).get("/api/lab/why?q=kiln&doc=glaze&budget=10").json()["explanation"]["cause"] == "budget_loss"


def test_a_long_hit_opens_at_its_best_match(serve):
    text = "The kiln. " + "Filler words. " * 100 + "Kiln shelves need a wash. " + "Filler words. " * 100
    (hit,) = serve([{"id": "a", "text": text}], chunk="document").get("/api/lab/search?q=kiln+wash").json()["hits"]
    assert hit["best"] == text.index("Kiln shelves")


def test_the_bm25_hand_checks_agree_with_a_search(serve):
    # Ten chunks of 20 terms on average. One of 40 holds "kiln" twice: ln(1 + 9.5 / 1.5) × 2 × 3 / (2 + 2 × 1.5).
    client = serve(["kiln kiln" + " clay" * 38, *["clay " * 20] * 7, *["clay " * 10] * 2])
    (hit,) = client.get("/api/search?q=kiln&method=bm25(k1=2,b=0.5)").json()["hits"]
    checks = client.get("/api/lab/bm25?df=1&tf=2&length=40&k1=2&b=0.5").json()
    assert checks["score"]["value"] == hit["score"] == pytest.approx(1.992430 * 1.2)


class Learner:
    def __init__(self, client):
        self.client = client

    def status(self, **asked):
        return self.client.get("/api/lab/learning", params=asked).json()

    def order(self, action, **more):
        self.client.post("/api/lab/learning", json={"action": action, **more}).raise_for_status()
        return self.status()

    def parameters(self):
        return self.client.get("/api/lab/parameters").json()


@pytest.fixture
def learner(serve, notes, cases):
    taught = {"id": "t", "query": "damp", "relevant": {"clay": 1}, "split": "train"}
    return Learner(serve(notes, cases=[*cases, taught]))


def test_training_goes_by_25_stops_at_500_and_resets_to_the_same_vectors(learner, monkeypatch):
    monkeypatch.setattr("whyrank.web.lab.learning._REST_SECONDS", 0)
    initial = learner.parameters()
    assert learner.order("step")["updates"] == 25
    status, deadline = learner.order("train"), time.monotonic() + 60
    while status["running"] and time.monotonic() < deadline:
        status = learner.status()
    assert (status["updates"], learner.order("step")["updates"]) == (500, 500)
    assert status["losses"][-1] < status["losses"][0] / 2
    # "damp" is in no document, so only the model can find its span.
    assert status["recall"]["keyword"] == 0.5
    assert learner.status(q="damp")["vectors"]["chunks"][0]["doc_id"] == "clay"
    assert learner.parameters() != initial
    assert (learner.order("reset")["updates"], learner.parameters()) == (0, initial)


def test_pause_stops_after_the_batch_under_way(learner, monkeypatch):
    monkeypatch.setattr("whyrank.web.lab.learning._REST_SECONDS", 60)
    assert learner.order("train")["running"]
    paused = learner.order("pause")
    assert (paused["running"], paused["updates"]) == (False, 25)


def test_a_rate_that_diverges_is_reported(learner):
    assert "is too high" in learner.order("step", rate=1e6)["problem"]


def test_the_tables_follow_from_the_exported_parameters(learner):
    learner.order("step")
    table, shown = learner.parameters(), learner.status(q="kiln kiln hot zebra")["vectors"]
    query = np.mean([table[token] for token in ("kiln", "kiln", "hot")], axis=0)
    chunk = np.mean([table[token] for token in ("clay", "wet", "wedg", "clay", "first")], axis=0)
    row = next(row for row in shown["chunks"] if row["doc_id"] == "clay")
    assert (shown["mean"], shown["unknown_terms"]) == (pytest.approx(query), ["zebra"])
    assert (row["products"], row["score"]) == (pytest.approx(query * chunk), pytest.approx(query @ chunk))


def test_the_trained_model_serves_searches_cases_and_the_command_line(learner, notes, tmp_path):
    def scores_for(chunk):
        hits = client.get("/api/lab/search", params={"q": "damp", "method": "learned", "chunk": chunk}).json()["hits"]
        return [hit["score"] for hit in hits]

    client, untrained = learner.client, learner.client.get("/api/lab/search?q=damp&method=learned").json()
    learner.order("step")
    assert scores_for("") != [hit["score"] for hit in untrained["hits"]]
    (tmp_path / "lab.model").write_bytes(client.get("/api/lab/model").content)
    exported = Index.build(notes, chunk="sentence").search("damp", method=f"learned(model={tmp_path / 'lab.model'})")
    shown = [row["score"] for row in learner.status(q="damp", chunk="sentence")["vectors"]["chunks"]]
    assert (scores_for("sentence"), len(shown)) == (exported.scores, 6) == (shown, 6)
    assert client.get("/api/lab/case?case=hot&method=learned&chunk=sentence&k=1").json()["misses"][0]["wanted"]


def test_a_document_that_becomes_excluded_leaves_the_model(serve, notes):
    index = Index.build(notes)
    learner = Learner(serve(index, where="room=front"))
    assert "stir" in learner.parameters()
    index.update(add=[notes[2] | {"room": "back"}])
    assert "stir" not in learner.parameters()


def test_the_three_similarities_each_choose_another_notice(serve, notes):
    compared = serve(notes).get("/api/lab/similarities?x=2&y=1").json()
    assert compared["scores"]["dot"] == [11, 2.5, 6]
    assert compared["best"] == {"dot": [0], "cosine": [1], "distance": [2]}
    assert [notice["outdated"] for notice in compared["notices"]] == [True, False, False]


def test_a_picture_comes_with_its_mask_unless_excluded_or_changed(serve, tmp_path):
    def draw(name, colour):
        image = Image.new("RGB", (64, 64), "white")
        ImageDraw.Draw(image).rectangle((10, 20, 29, 39), colour)
        image.save(tmp_path / name)

    draw("red.png", "red")
    draw("blue.png", "blue")
    client = serve(tmp_path, images="en", where="colour=red")
    picture, mask = (client.get(f"/api/lab/picture?doc=red.png&mask={each}").content for each in ("false", "true"))
    assert Image.open(io.BytesIO(picture)).getpixel((15, 25))[:3] == (255, 0, 0)
    assert Image.open(io.BytesIO(mask)).getbbox() == (10, 20, 30, 40)
    assert client.get("/api/lab/picture?doc=blue.png").json() == {"error": 'No picture has the id "blue.png".'}
    draw("red.png", "green")
    assert "has moved or changed" in client.get("/api/lab/picture?doc=red.png").json()["error"]


def test_a_store_that_is_not_local_is_searched_and_measured_but_not_trained(serve, notes, cases):
    client = serve(Index(ScreenedStore(Index.build(notes)._store, NO_POLICY)), cases=cases, where="room=front")
    assert client.get("/api/lab/overview").json()["chunks"] == 2
    assert [hit["id"] for hit in client.get("/api/search?q=kiln").json()["hits"]] == ["glaze"]
    assert [row["id"] for row in client.get("/api/lab/cases").json()["cases"]] == ["damp"]
    assert "unavailable on a cluster" in client.get("/api/lab/learning").json()["error"]


def test_what_improve_learns_serves_the_page_and_is_applied_with_its_files(serve, tmp_path):
    # No question shares a word with its answer, so only the wording of the other questions can find it.
    names = ["anvil", "bucket", "chisel", "dolphin"]
    cases = [
        {"query": f"x{place} y{place}{turn}", "relevant": [name]}
        for place, name in enumerate(names)
        for turn in range(5)
    ]
    client = serve([{"id": name, "text": name} for name in names], cases=cases)
    assert "nothing to apply" in client.post("/api/lab/improve/apply").json()["error"]
    client.post("/api/lab/improve/start", json={}).raise_for_status()
    while (status := client.get("/api/lab/improve").json())["running"]:
        time.sleep(0.05)
    found = client.get("/api/lab/search", params={"q": "x2", "method": status["result"]["after"]["method"]}).json()
    assert found["hits"][0]["id"] == "chisel"
    client.post("/api/lab/improve/apply").raise_for_status()
    (named,) = re.findall(r"questions\(file=([^)]+)", (tmp_path / "whyrank.toml").read_text())
    assert (tmp_path / named).parent == tmp_path and (tmp_path / named).is_file()


def test_improve_refuses_to_encode_what_no_index_keeps_and_says_its_cost(serve, monkeypatch):
    def status():
        return client.get("/api/lab/improve").json()

    cases = [{"query": f"kiln {number}", "relevant": [str(number)]} for number in range(20)]
    client = serve([{"id": number, "text": "kiln"} for number in range(201)], cases=cases)
    client.post("/api/lab/improve/start", json={"models": True}).raise_for_status()
    while status()["running"]:
        time.sleep(0.05)
    assert "No saved index holds these 201 chunks" in status()["problem"]
    said = []

    def improve(*_, **__):
        said.append(status()["tasks"][0]["label"])
        raise InputError("Enough.")

    monkeypatch.setattr(Search, "seconds", lambda *_, **__: 250)
    monkeypatch.setattr(Search, "improve", improve)
    client.post("/api/lab/improve/start", json={}).raise_for_status()
    while status()["running"]:
        time.sleep(0.05)
    assert (said, status()["problem"]) == (["Trying every remedy takes about 4 minutes"], "Enough.")
