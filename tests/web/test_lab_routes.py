import io
import json
import time

import numpy as np
import pytest
from PIL import Image, ImageDraw

from whyrank import Index, InputError
from whyrank.access.confined import Confined
from whyrank.access.screens import ScreenedStore
from whyrank.index.policy import NO_POLICY
from whyrank.workbench.lab.cases import Setup
from whyrank.workbench.lab.session import Lab


def test_causes_and_words_follow_chunking_and_budget(serve, notes, cases):
    client = serve(notes, cases=cases)

    def rows(settings):
        return [(row["causes"], row["words"]) for row in client.get(f"/api/lab/cases?{settings}").json()["cases"]]

    assert rows("k=1") == [([], 8), (["lexical_mismatch"], 0)]
    assert rows("k=1&chunk=sentence")[0] == (["split_span"], 4)
    assert rows("k=1&budget=7")[0] == (["budget_loss"], 0)
    assert client.get("/api/lab/cases?k=1").json()["measures"][0] == {"name": "SpanRecall@1", "mean": 0.5, "cases": 2}


def test_labels_are_saved_and_taken_back(serve, notes, saved_cases):
    client, label = serve(notes), {"q": "is it hot", "doc_id": "kiln"}
    client.post("/api/lab/add-span", json=label | {"start": 4, "end": 15, "quote": "kiln is hot"})
    assert saved_cases()[0]["spans"] == [{"doc_id": "kiln", "quote": "kiln is hot"}]
    client.post("/api/lab/remove-span", json=label | {"start": None, "end": None, "quote": "kiln is hot"})
    client.post("/api/lab/grade", json=label | {"grade": 2})
    assert (saved_cases()[0]["relevant"], "spans" in saved_cases()[0]) == ({"kiln": 2}, False)
    client.post("/api/lab/grade", json=label | {"grade": None})
    assert set(saved_cases()[0]) == {"id", "query"}


def test_a_span_of_text_that_has_changed_is_not_saved(serve, notes, tmp_path):
    span = {"q": "is it hot", "doc_id": "kiln", "start": 4, "end": 8, "quote": "oven"}
    assert "has changed" in serve(notes).post("/api/lab/add-span", json=span).json()["error"]
    assert not (tmp_path / "cases.jsonl").exists()


def test_labelling_keeps_the_labels_that_the_policy_hides(serve, notes, saved_cases):
    client = serve(notes, where="room=front", cases=[{"id": "q", "query": "kiln", "relevant": {"kiln": 2, "glaze": 1}}])
    client.post("/api/lab/grade", json={"case": "q", "doc_id": "kiln", "grade": None})
    client.post("/api/lab/grade", json={"case": "q", "doc_id": "clay", "grade": 0})
    assert saved_cases()[0]["relevant"] == {"kiln": 2, "glaze": 1, "clay": 0}


def test_a_squad_file_is_measured_and_never_written(tmp_path):
    question = {"id": "q", "question": "what is hot", "answers": [{"text": "kiln", "answer_start": 0}]}
    file = tmp_path / "squad.json"
    file.write_text(json.dumps({"data": [{"title": "T", "paragraphs": [{"context": "kiln hot", "qas": [question]}]}]}))
    lab = Lab(Confined(Index.build(file)), target=str(file))
    assert lab.cases.summary(Setup())["cases"][0]["outcome"] == "found"
    with pytest.raises(InputError, match="--cases FILE"):
        lab.casebook.grade(lab.casebook.find("q", ""), "T#0", 0)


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
    monkeypatch.setattr("whyrank.workbench.lab.learning._REST_SECONDS", 0)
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
    monkeypatch.setattr("whyrank.workbench.lab.learning._REST_SECONDS", 60)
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
