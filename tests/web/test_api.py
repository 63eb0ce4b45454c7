import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from whyrank import Index
from whyrank.web import guards, schemas

ROUTES = ("search", "context", "explain", "feedback", "info")
PAIR = [{"id": "a", "text": "🔥 kiln hot", "seen": "all"}, {"id": "c", "text": "clay wet", "seen": "all"}]


def test_search_and_explain_give_the_documented_json(serve):
    client = serve(PAIR, analyzer="ascii")
    found = client.get("/api/search?q=kiln+zebra&k=&where=").json()
    (hit,) = found["hits"]
    assert (hit["score"], hit["matches"], found["unknown_terms"]) == (pytest.approx(math.log(2)), [[2, 6]], ["zebra"])
    explained = client.get("/api/explain?q=kiln&doc=c").json()
    assert (explained["rank"], explained["cause"]) == (None, "lexical_mismatch")
    for body, schema in ((found, schemas.Ranking), (hit, schemas.Hit), (explained, schemas.Explanation)):
        assert set(schema.model_validate(body).model_fields_set) == set(body)
    assert {*client.get("/openapi.json").json()["paths"]} == {"/healthz", *(f"/api/{name}" for name in ROUTES)}


def test_bad_input_is_refused_with_its_cause(serve):
    client = serve(PAIR)
    for request, cause in {
        "search": "q: Field required",
        "search?q=a&k=0": "k: Input should be greater than or equal to 1",
        "search?q=a&k=1001": "less than or equal to 1000",
        "search?q=a&k=ten": "k: Input should be a valid integer",
        "search?q=a&were=seen=all": "were: Extra inputs",
        "search?q=a&where=seen": "is not a rule",
        "search?q=a&where=colour=red": 'No document has the field "colour"',
        "search?q=a&method=bm25(k1=-1)": "k1 must lie between",
        "search?q=a&method=bm25(synonyms=words.txt)": "not offered here",
        "explain?q=a&method=dense": "not offered here",
        "lab/case?case=none": 'No case has the id "none"',
        "lab/case?q=a&chunk=words:100%2B99": "overlap of at most half",
        "lab/similarities?x=nan&y=1": "x: Input should be",
    }.items():
        refused = client.get(f"/api/{request}")
        assert refused.status_code == 400 and cause in refused.json()["error"], request


def test_facets_count_all_the_matching_documents(serve, notes):
    reply = serve(notes).get("/api/search?q=kiln+clay&k=1&facet=room").json()
    assert (len(reply["hits"]), reply["facets"]) == (1, {"room": {"front": 2, "back": 1}})


def test_new_commits_show_without_a_restart(serve, tmp_path):
    Index.build(PAIR).save(tmp_path / "index")
    client = serve(Index.open(tmp_path / "index"))
    assert client.get("/api/search?q=glaze").json()["hits"] == []
    Index.open(tmp_path / "index").update(add=[{"id": "g", "text": "glaze"}])
    assert [hit["id"] for hit in client.get("/api/search?q=glaze").json()["hits"]] == ["g"]


def test_no_route_tells_an_excluded_document_from_a_missing_one(serve):
    secret = {"id": "merger", "text": "kiln takeover", "seen": "board", "buyer": "acme"}
    cases = [
        {"id": "open", "query": "kiln", "relevant": {"a": 1, "merger": 1}},
        {"id": "shut", "query": "who buys us", "spans": [{"doc_id": "merger", "quote": "takeover"}]},
        {"id": "taught", "query": "acquisition", "relevant": {"merger": 1}, "split": "train"},
    ]
    holding, lacking = (serve(each, cases=cases, where="seen=all") for each in ([*PAIR, secret], PAIR))
    unprompted = ["info", "lab/overview", "lab/versions", "lab/documents", "lab/cases", "lab/cases?chunk=words:1"]
    unprompted += ["lab/case?case=open", "lab/learning", "lab/parameters", "search?q=kiln&method=rm3"]
    prompted = ["search?q=takeover", "search?q=kiln&where=seen=board", "search?q=kiln&where=buyer=acme"]
    prompted += ["explain?q=kiln&doc=merger", "lab/passage?doc=merger", "lab/picture?doc=merger", "lab/case?case=shut"]
    prompted += ["lab/why?q=kiln&doc=merger", "lab/case?case=open&find=takeover", "lab/search?q=takeovre"]
    prompted += ["lab/search?q=takeovre&method=spell|bm25&analyzer=plain", "explain?q=kiln&against=merger"]
    unprompted += ["search?q=kiln&facet=seen&facet=doc_id"]
    prompted += ["search?q=kiln&facet=buyer"]
    for request in unprompted + prompted:
        one, other = (client.get(f"/api/{request}") for client in (holding, lacking))
        assert (one.status_code, one.text) == (other.status_code, other.text), request
        if request in unprompted:
            assert one.is_success and not any(word in one.text for word in ("merger", "takeov", "buy", "acqui"))
    label = {"case": "open", "doc_id": "merger", "grade": 0}
    assert holding.post("/api/lab/grade", json=label).json() == {"error": 'No document has the id "merger".'}


KILNS = [{"id": f"k{number}", "text": "kiln " + "shelf " * number, "owner": "aB"[number % 2]} for number in range(5)]


def test_a_body_gives_what_a_url_does_and_may_hold_a_policy_as_an_object(serve):
    client = serve(KILNS, api=True)
    by_url = client.get("/api/search", params={"q": "kiln", "k": 2, "where": "owner==B"}).json()
    assert [hit["doc_id"] for hit in by_url["hits"]] == ["k1", "k3"]
    assert client.post("/api/search", json={"query": "kiln", "k": 2, "where": {"owner": "B"}}).json() == by_url
    for body in ({"q": "kiln", "filter": {}}, {"q": "kiln", "history": [{"role": "cook"}]}, {"q": 1}, ["kiln"]):
        refused = client.post("/api/search", json=body)
        assert (refused.status_code, list(refused.json())) == (400, ["error"])


def test_pages_follow_each_other_without_a_gap(serve):
    client, offset, ranks = serve(KILNS, api=True), 0, []
    while offset is not None:
        page = client.get("/api/search", params={"q": "kiln", "k": 2, "offset": offset}).json()
        offset, ranks = page["next_offset"], [*ranks, [(hit["rank"], hit["doc_id"]) for hit in page["hits"]]]
    assert ranks == [[(1, "k0"), (2, "k1")], [(3, "k2"), (4, "k3")], [(5, "k4")]]


def test_the_context_is_that_of_python(serve):
    index = Index.build(KILNS)
    served = serve(index, api=True).post("/api/context", json={"q": "kiln", "budget": 8}).json()
    assert served["text"] == index.search("kiln").context(budget=8).text == "[1] k0\nkiln \n\n[2] k1\nkiln shelf "
    assert served["support"]["weak"] is False


def test_the_api_alone_has_no_lab_and_its_health_needs_no_token(serve):
    client = serve(KILNS, api=True, token="t" * 16)
    assert (client.get("/healthz").json(), client.get("/api/info").status_code) == ({"ok": True}, 401)
    client.headers["Authorization"] = f"Bearer {'t' * 16}"
    assert [client.get(path).status_code for path in ("/", "/api/lab/overview", "/api/info")] == [404, 404, 200]
    assert client.post("/api/lab/delete", json={}).status_code == 404


def test_writing_in_the_lab_needs_the_token_that_was_made_at_start(serve, cases, notes):
    client = serve(notes, cases=cases)
    del client.headers["Authorization"]
    assert client.get("/api/lab/cases").status_code == 200
    assert client.post("/api/lab/delete", json={"id": "hot"}).status_code == 401


def test_only_the_pages_of_an_allowed_origin_may_call_and_never_the_lab(serve):
    client, ours = serve(KILNS, origins=["HTTPS://Shop.example/"]), {"Origin": "https://shop.example"}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type,authorization"}
    assert client.options("/api/search", headers=ours | asking).status_code == 200
    assert client.get("/api/search?q=kiln", headers=ours).headers["access-control-allow-origin"] == ours["Origin"]
    assert client.get("/api/search?q=kiln", headers={"Origin": "https://other.example"}).status_code == 403
    assert client.get("/api/lab/overview", headers=ours).status_code == 403


def test_feedback_is_logged_against_its_search(serve, tmp_path):
    client = serve(Index.build(KILNS, log=tmp_path / "log.jsonl"), api=True)
    search_id = client.get("/api/search?q=kiln").json()["id"]
    assert client.post("/api/feedback", json={"id": search_id, "click": "k1"}).json() == {"ok": True}
    assert client.post("/api/feedback", json={"id": "other", "thumb": "up"}).status_code == 400
    logged = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert [(line["event"], line["id"]) for line in logged] == [("search", search_id), ("feedback", search_id)]


def test_overload_is_refused_at_once_and_health_still_answers(serve, monkeypatch):
    monkeypatch.setattr(guards, "_WORKING", 1)
    monkeypatch.setattr(guards, "_LONGEST_WAIT", 0.01)
    entered, released = threading.Event(), threading.Event()

    def slow(query):
        entered.set()
        released.wait(30)
        return ["k0"]

    client = serve(Index.build(KILNS, methods={"slow": slow}), methods=["slow"], api=True)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(client.get, "/api/search?q=kiln")
        entered.wait(30)
        refused, health = client.get("/api/search?q=kiln"), client.get("/healthz")
        released.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert (first.result().status_code, health.status_code) == (200, 200)


def test_a_request_cannot_ask_for_unbounded_work(serve):
    client = serve(KILNS, api=True)
    for asked in ({"method": "bm25 | proximity(depth=100000)"}, {"offset": 1000, "k": 2}, {"q": "a " * 20_000}):
        assert client.post("/api/search", json={"q": "kiln"} | asked).status_code == 400


def test_a_shipped_service_hides_from_explain_what_the_request_excludes(serve):
    notes = [*PAIR, {"id": "pay", "text": "kiln wages", "seen": "staff"}]
    asked = {"q": "kiln", "where": {"seen": "all"}}
    shipped = serve(notes, api=True)
    hidden, absent = (shipped.post("/api/explain", json=asked | {"doc": doc}).text for doc in ("pay", "zzz"))
    assert hidden == absent.replace("zzz", "pay")
    assert shipped.post("/api/explain", json=asked).json()["rank"] == 1
    assert serve(notes).post("/api/explain", json=asked | {"doc": "pay"}).json()["cause"] == "ineligible"


def test_the_last_page_is_short_where_the_limit_falls_within_it(serve):
    client = serve(["kiln"] * 1010, api=True)
    page = client.post("/api/search", json={"q": "kiln", "k": 30, "offset": 990}).json()
    assert (len(page["hits"]), page["next_offset"]) == (10, None)


def test_a_served_index_that_vanishes_is_no_fault_of_the_request(serve, tmp_path):
    Index.build(KILNS).save(tmp_path / "saved")
    client = serve(Index.open(tmp_path / "saved"), api=True)
    (tmp_path / "saved").rename(tmp_path / "moved")
    with pytest.warns(UserWarning, match="does not exist"):
        answer = client.get("/api/search", params={"q": "kiln"})
    assert answer.status_code == 503
    assert str(tmp_path) not in answer.text
