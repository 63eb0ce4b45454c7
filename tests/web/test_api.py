import math

import pytest

from whyrank import Index
from whyrank.web import schemas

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
    assert list(client.get("/openapi.json").json()["paths"]) == ["/api/search", "/api/explain", "/api/info"]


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
