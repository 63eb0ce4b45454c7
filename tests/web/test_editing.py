"""Changing cases through the lab's routes: every rule holds on the server, whatever the page does."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from whyrank import Index, InputError
from whyrank.access.confined import Confined
from whyrank.evaluation.case_files import read_cases, write_cases
from whyrank.evaluation.cases import case_to_dict, cases_from_dicts
from whyrank.evaluation.model_labels import drafted, graded_by_model
from whyrank.web.lab.editing import Shown
from whyrank.web.lab.session import Lab

HOT = {"doc_id": "kiln", "start": 4, "end": 15, "quote": "kiln is hot"}
SAVED_HOT = HOT | {"start": None, "end": None}
QUOTED = {"id": "q", "query": "kiln", "relevant": {"kiln": 2}, "spans": [{"doc_id": "kiln", "quote": "kiln is hot"}]}
PLAIN = {"id": "q", "query": "kiln", "relevant": {"kiln": 1}}


class Window:
    """Shows one case, and sends each change with what it showed, as the page does."""

    def __init__(self, client, **asked):
        self.client, self.asked = client, asked
        self.look()

    def look(self):
        self.shown = self.client.get("/api/lab/case", params=self.asked).json()
        return self.shown

    def send(self, route, **change):
        shown = self.shown
        seen = shown["revisions"].get(change["doc_id"], "") if "doc_id" in change else shown["revision"]
        body = {"case": shown["id"] or "", "q": shown["query"], "seen": seen, **change}
        return self.client.post(f"/api/lab/{route}", json=body)

    def change(self, route, **change):
        token = self.send(route, **change).raise_for_status().json()["undo"]
        self.look()
        return token

    def undo(self, token):
        return self.client.post("/api/lab/undo", json={"token": token})


def test_a_review_that_agrees_with_the_model_makes_other_windows_stale(serve, notes, saved_cases):
    draft, judged = cases_from_dicts([QUOTED, {"id": "r", "query": "clay"}])
    client = serve(notes, cases=map(case_to_dict, (drafted(draft, "tiny"), graded_by_model(judged, "clay", 2, "tiny"))))
    one, other = Window(client, case="q"), Window(client, case="q")
    one.change("accept")
    assert "changed elsewhere" in other.send("delete").json()["error"]
    one, other = Window(client, case="r"), Window(client, case="r")
    one.change("grade", doc_id="clay", grade=2)
    assert "changed elsewhere" in other.send("grade", doc_id="clay", grade=0).json()["error"]
    assert [case["relevant"] for case in saved_cases()] == [{"kiln": 2}, {"clay": 2}]


def test_labels_are_saved_and_taken_back(serve, notes, saved_cases):
    window = Window(serve(notes), q="is it hot")
    window.change("add-span", **HOT)
    assert saved_cases()[0]["spans"] == [{"doc_id": "kiln", "quote": "kiln is hot"}]
    window.change("remove-span", **SAVED_HOT)
    window.change("grade", doc_id="kiln", grade=2)
    assert (saved_cases()[0]["relevant"], "spans" in saved_cases()[0]) == ({"kiln": 2}, False)
    window.change("grade", doc_id="kiln", grade=None)
    assert set(saved_cases()[0]) == {"id", "query"}


@pytest.mark.parametrize(
    ("route", "change"),
    [
        ("grade", {"doc_id": "kiln", "grade": 0}),
        ("delete", {}),
        ("rename", {"query": "oven"}),
        ("split", {"split": "test"}),
    ],
)
def test_a_stale_window_is_refused(serve, notes, saved_cases, route, change):
    client = serve(notes, cases=[PLAIN])
    one, other = Window(client, case="q"), Window(client, case="q")
    one.change("add-span", **HOT)
    before = saved_cases()
    assert (other.send(route, **change).status_code, saved_cases()) == (409, before)


@pytest.mark.parametrize(("route", "change"), [("delete", {}), ("rename", {"query": "glaze"})])
def test_a_grade_for_a_question_that_is_gone_is_refused(serve, notes, route, change):
    client = serve(notes, cases=[PLAIN])
    one, other = Window(client, case="q"), Window(client, case="q")
    one.send(route, **change).raise_for_status()
    assert other.send("grade", doc_id="clay", grade=1).status_code == 409


def test_two_servers_save_forty_grades_at_once(serve, saved_cases):
    index = Index.build([{"id": f"d{number}", "text": "kiln"} for number in range(40)])
    windows = [Window(serve(index), q="kiln") for _ in range(2)]
    with ThreadPoolExecutor(8) as threads:
        replies = threads.map(lambda n: windows[n % 2].send("grade", doc_id=f"d{n}", grade=1).status_code, range(40))
    assert (set(replies), [len(case["relevant"]) for case in saved_cases()]) == ({200}, [40])


def test_no_grade_costs_a_document_its_spans(serve, notes, saved_cases):
    window = Window(serve(notes, cases=[QUOTED]), case="q")
    assert "holds a span" in window.send("grade", doc_id="kiln", grade=0).json()["error"]
    window.change("grade", doc_id="kiln", grade=None)
    assert "holds a span" in window.send("grade", doc_id="kiln", grade=None).json()["error"]
    assert saved_cases() == [QUOTED | {"relevant": {"kiln": 1}}]


def test_a_question_is_unanswerable_only_when_its_user_says_so(serve, notes, saved_cases):
    window = Window(serve(notes), q="kiln")
    window.change("grade", doc_id="glaze", grade=0)
    assert (window.shown["outcome"], window.shown["grades"][0]["grade"]) == ("unlabelled", 0)
    window.change("grade", doc_id="kiln", grade=1)
    assert saved_cases()[0]["relevant"] == {"glaze": 0, "kiln": 1}
    assert "is answerable" in window.send("unanswerable", unanswerable=True).json()["error"]
    window.change("grade", doc_id="kiln", grade=None)
    assert window.shown["outcome"] == "unlabelled"
    window.change("unanswerable", unanswerable=True)
    window.change("grade", doc_id="clay", grade=0)
    assert (window.shown["outcome"], saved_cases()[0]["relevant"]) == ("unanswerable", {"glaze": 0, "clay": 0})
    Window(window.client, q="zebra").change("unanswerable", unanswerable=True)
    assert saved_cases()[1]["relevant"] == {}


@pytest.mark.parametrize("name", ["cases.jsonl", "cases.csv"])
def test_every_change_can_be_undone(serve, notes, tmp_path, name):
    file = tmp_path / name
    write_cases(file, cases_from_dicts([{"query": "first"}, QUOTED, {"query": "last"}]))
    window, contents, tokens = Window(serve(notes, file=file), case="q"), [], []
    for route, change in [
        ("grade", {"doc_id": "clay", "grade": 0}),
        ("add-span", {"doc_id": "kiln", "start": 17, "end": 24, "quote": "Open it", "alternative": True}),
        ("remove-span", SAVED_HOT),
        ("remove-span", SAVED_HOT | {"quote": "Open it"}),
        ("grade", {"doc_id": "kiln", "grade": None}),
        ("unanswerable", {"unanswerable": True}),
        ("split", {"split": "test"}),
        ("rename", {"query": "oven"}),
        ("delete", {}),
    ]:
        contents.append(read_cases(file))
        tokens.append(window.change(route, **change))
    assert [case.query for case in read_cases(file)] == ["first", "last"]
    for token, content in zip(reversed(tokens), reversed(contents), strict=True):
        window.undo(token).raise_for_status()
        assert read_cases(file) == content


def test_undo_keeps_what_another_window_did_since(serve, notes, saved_cases):
    client = serve(notes, cases=[QUOTED])
    one, other = Window(client, case="q"), Window(client, case="q")
    removal = one.change("remove-span", **SAVED_HOT)
    grading = other.change("grade", doc_id="glaze", grade=1)
    one.undo(removal).raise_for_status()
    assert saved_cases() == [QUOTED | {"relevant": {"kiln": 2, "glaze": 1}}]
    one.change("grade", doc_id="clay", grade=0)
    one.change("grade", doc_id="glaze", grade=2)
    assert (other.undo(grading).status_code, saved_cases()[0]["relevant"]["glaze"]) == (409, 2)


def test_undoing_the_first_label_of_a_new_question_removes_its_case(serve, notes, saved_cases):
    window = Window(serve(notes), q="kiln")
    assert (window.undo(window.change("grade", doc_id="kiln", grade=1)).json()["case"], saved_cases()) == (None, [])


@pytest.mark.parametrize(("query", "problem"), [(" wet  clay ", "asks that question already"), (" ", "empty")])
def test_a_case_cannot_be_renamed_to_nothing_or_to_another(serve, notes, query, problem):
    window = Window(serve(notes, cases=[PLAIN, {"query": "wet clay"}]), case="q")
    assert problem in window.send("rename", query=query).json()["error"]


def test_a_span_of_text_that_has_changed_is_not_saved(serve, notes, tmp_path):
    assert "has changed" in Window(serve(notes), q="hot").send("add-span", **HOT | {"quote": "oven"}).json()["error"]
    assert not (tmp_path / "cases.jsonl").exists()


def test_the_labels_that_the_policy_hides_are_neither_shown_nor_changed(serve, notes, saved_cases):
    cases = [PLAIN | {"relevant": {"kiln": 2, "glaze": 1}}, {"id": "u", "query": "oven", "unfinished": ["kiln"]}]
    window = Window(serve(notes, where="room=front", cases=cases), case="q")
    assert window.send("grade", doc_id="kiln", grade=None).status_code == window.send("delete").status_code == 400
    window.change("grade", doc_id="clay", grade=0)
    assert saved_cases()[0]["relevant"] == {"kiln": 2, "glaze": 1, "clay": 0}
    assert Window(window.client, case="u").shown["grades"] == []


def test_a_squad_file_is_measured_and_never_written(tmp_path):
    question = {"id": "q", "question": "what is hot", "answers": [{"text": "kiln", "answer_start": 0}]}
    file = tmp_path / "squad.json"
    file.write_text(json.dumps({"data": [{"title": "T", "paragraphs": [{"context": "kiln hot", "qas": [question]}]}]}))
    lab = Lab(Confined(Index.build(file)), target=str(file))
    assert [case.id for case in lab.casebook.cases()] == ["q"]
    with pytest.raises(InputError, match="--cases FILE"):
        lab.editor.grade(Shown("q", ""), "T#0", 0)
