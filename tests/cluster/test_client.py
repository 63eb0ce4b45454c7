"""Faults are made by a proxy in front of a real node, which does all the searching."""

import base64
import itertools
import json
import shutil
import ssl
import subprocess

import pytest

import whyrank
from whyrank.cluster import client, view
from whyrank.cluster.address import parse_address
from whyrank.cluster.client import ClusterError
from whyrank.errors import InputError

pytestmark = pytest.mark.cluster

QUERIES = [f"kiln w{n}" for n in range(40)]


@pytest.fixture(scope="module")
def local():
    return whyrank.Index.build(f"kiln w{n} " + "hot " * n for n in range(40))


@pytest.fixture(scope="module")
def served(node, publish, local):
    publish(local, f"{node}/served", shards=2)
    return "served"


def test_requests_that_are_too_large_are_split(local, name, publish, proxy):
    refused = set()

    def limit(request):
        if len(request.body) > 4000:
            refused.add(request.path.partition("?")[0].rpartition("/")[2])
            return 413, {}
        return request.forward()

    assert publish(local, f"{proxy(limit)}/{name}").search_many(QUERIES) == local.search_many(QUERIES)
    assert refused == {"_bulk", "_msearch"}


def test_one_record_that_is_too_large_is_an_error(local, name, publish, proxy):
    url = proxy(lambda request: (413, {}) if "_bulk" in request.path else request.forward())
    with pytest.raises(ClusterError, match=r"http\.max_content_length"):
        publish(local, f"{url}/{name}")


def test_busy_replies_and_busy_items_are_sent_again(local, name, publish, proxy):
    turns = itertools.count()

    def busy(request):
        if next(turns) % 2:
            return 429, {}
        lines = request.body.splitlines(True)
        key = "items" if "_bulk" in request.path else "responses" if "_msearch" in request.path else None
        if not key or len(lines) == 2:
            return request.forward()
        status, reply = request.forward(b"".join(lines[2:]))
        rejection = {"status": 429, "error": {"type": "rejected_execution_exception"}}
        return status, {key: [{"index": rejection} if key == "items" else rejection, *reply[key]]}

    assert publish(local, f"{proxy(busy)}/{name}").search_many(QUERIES, 1) == local.search_many(QUERIES, 1)


def test_records_that_a_busy_node_rejects_are_asked_for_again(local, served, proxy):
    turns = itertools.count()

    def busy(request):
        status, reply = request.forward()
        if "docs" in reply and next(turns) % 2 == 0:
            reply["docs"][0] = {"error": {"type": "rejected_execution_exception"}}
        return status, reply

    assert whyrank.Index.open(f"{proxy(busy)}/{served}").search("kiln") == local.search("kiln")


def test_a_passing_fault_of_a_gateway_does_not_end_a_publish(local, name, publish, proxy):
    faults = [502, 504]
    url = proxy(lambda request: (faults.pop(), {}) if faults and "_bulk" in request.path else request.forward())
    assert publish(local, f"{url}/{name}").search("kiln") == local.search("kiln")
    assert not faults


def test_a_node_that_is_unavailable_is_passed_over(local, served, node, proxy):
    url = f"{proxy(lambda request: (503, {}))},{node.removeprefix('http://')}/{served}"
    assert whyrank.Index.open(url).search("kiln") == local.search("kiln")


def test_a_cluster_that_stays_busy_is_an_error(proxy):
    with pytest.raises(ClusterError, match="too busy"):
        whyrank.Index.open(f"{proxy(lambda request: (429, {}))}/any")


@pytest.mark.parametrize("fault", [{"timed_out": True}, {"_shards": {"total": 2, "successful": 1, "failed": 0}}])
def test_a_partial_result_is_an_error(served, proxy, fault):
    def partial(request):
        status, reply = request.forward()
        for response in reply.get("responses", []):
            response |= fault
        return status, reply

    with pytest.raises(ClusterError, match="no result would be exact"):
        whyrank.Index.open(f"{proxy(partial)}/{served}").search("kiln")


def test_a_small_batch_takes_one_search_request_and_statistics_are_fetched_once(served, proxy, monkeypatch):
    monkeypatch.setattr(view, "FOLLOW_SECONDS", 600)
    asked = []

    def note(request):
        asked.append(request.path.partition("?")[0].rpartition("/")[2])
        return request.forward()

    index = whyrank.Index.open(f"{proxy(note)}/{served}")
    for _ in range(2):
        assert all(ranking.doc_ids for ranking in index.search_many(QUERIES, 1, method="bm25"))
    assert asked == ["_mapping", "_mget", "_mget", "_msearch", "_msearch"]


def test_a_reader_of_many_terms_reads_their_statistics_ahead(node, name, publish, proxy):
    texts = (" ".join(f"t{n}x{m}" for m in range(100 + n)) for n in range(150))
    local = whyrank.Index.build(texts, analyzer="english")
    publish(local, f"{node}/{name}")
    fetched = []

    def note(request):
        if "_mget" in request.path:
            fetched.append(json.loads(request.body)["ids"])
        return request.forward()

    index = whyrank.Index.open(f"{proxy(note)}/{name}")
    for query in (f"t{n}x0" for n in range(100)):
        assert index.search(query, method="bm25").scores == local.search(query, method="bm25").scores
    # 26,175 terms make 52 buckets. After the setup, a request takes the one wanted, and as many more as are held.
    assert [len(ids) for ids in fetched[1:]] == [1, 2, 4, 8, 16, 21]


def test_credentials_come_from_the_environment_and_are_never_shown(served, proxy, monkeypatch):
    def guard(request):
        given = base64.b64decode(request.headers["authorization"].split()[1]).decode()
        status = {"ann:grün€": 200, "ann:hunter2": 401}.get(given, 400)
        return request.forward() if status == 200 else (status, {"error": {"reason": f"not {given}"}})

    url = f"{proxy(guard)}/{served}"
    monkeypatch.setenv(client.USER, "ann")
    monkeypatch.setenv(client.PASSWORD, "grün€")
    assert whyrank.Index.open(url).search("kiln")
    for password, message in (("hunter2", "refused access"), ("hunter3", "refused a request")):
        monkeypatch.setenv(client.PASSWORD, password)
        with pytest.raises(ClusterError, match=message) as refusal:
            whyrank.Index.open(url)
        assert password not in str(refusal.value)


def test_credentials_never_leave_the_machine_unencrypted(monkeypatch):
    monkeypatch.setenv(client.USER, "ann")
    monkeypatch.setenv(client.PASSWORD, "right")
    with pytest.raises(InputError, match="unencrypted"):
        client._credentials(parse_address("http://search.invalid/a"))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
@pytest.mark.parametrize("certified", ["IP:127.0.0.1", "DNS:another.invalid"])
def test_tls_is_verified(served, proxy, monkeypatch, tmp_path, certified):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -days 1 -subj /CN=test -addext"
    subprocess.run([*make.split(), f"subjectAltName={certified}"], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    url = f"{proxy(lambda request: request.forward(), tls)}/{served}"
    with pytest.raises(ClusterError, match=client.CA):
        whyrank.Index.open(url)
    monkeypatch.setenv(client.CA, str(tmp_path / "ca.pem"))
    if certified.startswith("IP"):
        assert whyrank.Index.open(url).search("kiln")
    else:
        with pytest.raises(ClusterError, match="TLS"):
            whyrank.Index.open(url)
