import pytest

from whyrank import limits

TOKEN = "a-token-for-the-tests"
SEARCH = "/api/search?q=kiln"


def test_only_this_machines_names_are_served(serve, notes):
    client = serve(notes)
    statuses = {
        host: client.get(SEARCH, headers={"Host": host}).status_code
        for host in ("localhost:9", "[::1]:80", "127.0.0.1", "other.test", "127.0.0.1.other.test", "a@localhost")
    }
    assert list(statuses.values()) == [200, 200, 200, 403, 403, 403]


def test_only_the_servers_own_origin_may_call_it(serve, notes):
    client = serve(notes)
    origins = [str(client.base_url), "http://other.test", "null", "http://127.0.0.1:1"]
    assert [client.get(SEARCH, headers={"Origin": each}).status_code for each in origins] == [200, 403, 403, 403]
    embedded, linked = ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": use} for use in ("image", "document"))
    assert [client.get("/", headers=each).status_code for each in (embedded, linked)] == [403, 200]


def test_a_token_guards_all_but_the_pages_own_files(serve, notes):
    client = serve(notes, token=TOKEN)
    for path in (SEARCH, "/openapi.json", "/api/lab/overview"):
        given = ["", "Bearer wrong", f"Basic {TOKEN}", "Bearer é".encode(), f"Bearer {TOKEN}"]
        assert [client.get(path, headers={"Authorization": each}).status_code for each in given] == [401] * 4 + [200]
    assert client.get("/").status_code == client.get("/static/main.js").status_code == 200


def test_a_long_url_is_refused(serve, notes):
    refused = serve(notes).get("/api/search", params={"q": "x" * limits.URL_BYTES})
    assert (refused.status_code, "32,768 bytes" in refused.json()["error"]) == (414, True)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_is_refused(serve, notes, chunked):
    pieces = [b" " * limits.BODY_BYTES, b"{}"]
    refused = serve(notes).post("/api/lab/learning", content=iter(pieces) if chunked else b"".join(pieces))
    assert refused.status_code == 413


def test_every_reply_forbids_inline_and_foreign_content(serve, notes):
    client = serve(notes)
    for path in ("/", SEARCH, "/nothing"):
        policy = client.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert [client.get(path).status_code for path in ("/docs", "/redoc", "/static/..%2Fapp.py")] == [404] * 3
