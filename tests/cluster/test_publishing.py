import json
import re

import pytest

import whyrank
from whyrank.cluster import layout, publishing, view
from whyrank.cluster.client import ClusterError
from whyrank.errors import InputError

pytestmark = pytest.mark.cluster


def version(number):
    return whyrank.Index.build([{"id": f"v{number}", "text": f"kiln {number}"}])


def test_a_reader_follows_each_publish_and_asks_no_more_often_than_it_must(node, name, publish, proxy, monkeypatch):
    url, paths = f"{node}/{name}", []
    publish(version(1), url)
    reader = whyrank.Index.open(f"{proxy(lambda request: paths.append(request.path) or request.forward())}/{name}")
    publish(version(2), url)
    assert reader.search("kiln").doc_ids == ["v2"]
    monkeypatch.setattr(view, "FOLLOW_SECONDS", 60)
    paths.clear()
    assert reader.search("kiln").doc_ids == ["v2"]
    assert not any("_mapping" in path for path in paths)
    publish(version(3), url)
    with pytest.raises(ClusterError, match="has been removed"):
        reader.search("kiln")
    assert [reader.refresh(), reader.refresh(), reader.search("kiln").doc_ids] == [True, False, ["v3"]]


def records_held(api, name):
    """By every index that the name has had, with the deleted ones that are still in their files."""
    indexes = api("GET", f"/{name}-*/_segments")["indices"].values()
    segments = [
        part for index in indexes for [shard] in index["shards"].values() for part in shard["segments"].values()
    ]
    return len(indexes), sum(part["num_docs"] + part["deleted_docs"] for part in segments)


@pytest.mark.parametrize("change", [{"remove": ["3"]}, {"add": [{"id": "3", "text": "kiln"}]}])
def test_no_version_keeps_a_record_of_what_was_removed_or_replaced(node, name, publish, api, change):
    local = whyrank.Index.build(f"kiln {n}" for n in range(40))
    publish(local, f"{node}/{name}")
    local.update(add=["clay"])
    publish(local, f"{node}/{name}")
    assert records_held(api, name)[0] == 2  # Nothing had to go, so open readers keep their version.
    local.update(**change)
    publish(local, f"{node}/{name}")
    assert publish.facts["sent"] == len(change.get("add", ()))
    publish(local, f"{node}/{name}fresh")
    assert records_held(api, name) == records_held(api, f"{name}fresh")


def test_the_setup_travels_and_what_its_policy_withholds_does_not(node, name, installed, proxy, tmp_path):
    (tmp_path / "hr").mkdir()
    (tmp_path / "hr/qzxname.md").write_text("---\nqzxfield: qzxvalue\n---\nKiln qzxtext.")
    (tmp_path / "a.md").write_text("The kiln is hot.")
    (tmp_path / "b.md").write_text("The kiln is a kiln.")
    (tmp_path / "words.syn").write_text("oven, kiln\n")
    (tmp_path / "whyrank.toml").write_text('where = "folder!=hr"\nmethod = "tfidf | proximity"\nk = 1\n')
    sent = []

    def note(request):
        packed = re.findall(rb'"packed":"([^"]*)"', request.body)
        sent.extend([request.body, *(layout.unpack(each.decode()) for each in packed)])
        return request.forward()

    for method, query in (([], "kiln"), ([f"--method=bm25(synonyms={tmp_path / 'words.syn'})"], "oven")):
        installed("publish", tmp_path, f"{proxy(note)}/{name}", *method)
        local = json.loads(installed("search", tmp_path, query, *method, "--json").stdout)
        published = whyrank.Index.open(f"{node}/{name}").search(query).to_dict()
        assert [hit["doc_id"] for hit in published["hits"]] == ["b.md"]
        assert (published["hits"], published["policy"]) == (local["hits"], ["folder!=hr"])
    assert b"is hot" in b"".join(sent)
    assert b"qzx" not in b"".join(sent)


def test_a_published_shard_is_one_segment(node, name, publish, proxy, api, monkeypatch):
    def cut(request):  # A refresh ends a segment.
        answer = request.forward()
        api("POST", f"/{name}-*/_refresh")
        return answer

    monkeypatch.setattr(publishing, "_BULK_BYTES", 1)
    publish(whyrank.Index.build(["kiln", "clay", "ash"]), f"{proxy(cut)}/{name}")
    assert api("GET", f"/{name}/_stats/segments")["_all"]["primaries"]["segments"]["count"] == 1


def test_a_refused_item_fails_the_publish_and_leaves_the_previous_one_serving(node, name, publish, proxy, api):
    def spoil(request):  # The node itself then refuses the item, under status 200.
        return request.forward(request.body.replace(b'"length":2', b'"length":"none"'))

    publish(version(1), f"{node}/{name}")
    with pytest.raises(ClusterError, match=r"failed to parse field \[length\]"):
        publish(version(2), f"{proxy(spoil)}/{name}")
    assert whyrank.Index.open(f"{node}/{name}").search("kiln").doc_ids == ["v1"]
    assert len(api("GET", f"/{name}-*")) == 1


def test_records_that_were_acknowledged_but_lost_fail_the_publish(name, publish, proxy, api):
    def lose(request):
        if "_bulk" in request.path:
            return 200, {"items": [{"index": {"status": 201}}] * (request.body.count(b"\n") // 2)}
        return request.forward()

    with pytest.raises(ClusterError, match="holds 0 of the 5 records"):
        publish(version(1), f"{proxy(lose)}/{name}")
    assert api("GET", f"/{name}*") == {}


@pytest.mark.parametrize(
    ("marker", "answer", "message"),
    [
        (b"_flush", (200, {"_shards": {"total": 1, "successful": 0, "failed": 1}}), "failed to flush"),
        (b"mappings", (400, {"error": {"reason": "unknown parameter [recovery_source_enabled]"}}), "2.15 or newer"),
    ],
)
def test_a_step_that_the_cluster_cannot_take_fails_the_publish(name, publish, proxy, api, marker, answer, message):
    url = proxy(lambda request: answer if marker in request.path.encode() + request.body else request.forward())
    with pytest.raises(ClusterError, match=message):
        publish(version(1), f"{url}/{name}")
    assert api("GET", f"/{name}*") == {}


def test_a_switch_that_not_every_node_confirms_gives_a_warning(name, publish, proxy):
    def slow(request):
        answer = request.forward()
        return (200, {"acknowledged": False}) if "_aliases" in request.path else answer

    with pytest.warns(UserWarning, match="Not every node"):
        assert publish(version(1), f"{proxy(slow)}/{name}").search("kiln").doc_ids == ["v1"]


def test_the_next_publish_removes_what_a_broken_one_left(node, name, publish, proxy, api):
    def drop(request):
        return (502, {}) if request.command in ("POST", "DELETE") else request.forward()

    with pytest.warns(UserWarning, match="may remain"), pytest.raises(ClusterError, match="cannot be reached"):
        publish(version(1), f"{proxy(drop)}/{name}")
    [left] = api("GET", f"/{name}-*")
    publish(version(2), f"{node}/{name}")
    assert left not in api("GET", f"/{name}-*")


def test_a_switch_whose_reply_is_lost_stays_in_place(node, name, publish, proxy):
    def drop(request):
        answer = request.forward()
        return (504, {}) if "_aliases" in request.path else answer

    with pytest.raises(ClusterError):
        publish(version(1), f"{proxy(drop)}/{name}")
    assert whyrank.Index.open(f"{node}/{name}").search("kiln").doc_ids == ["v1"]


def test_of_two_publishes_at_once_the_later_wins(node, name, publish, proxy, api):
    def overtake(request):
        if "_bulk" in request.path:
            publish(version(2), f"{node}/{name}")
        return request.forward()

    with pytest.raises(ClusterError):
        publish(version(1), f"{proxy(overtake)}/{name}")
    assert whyrank.Index.open(f"{node}/{name}").search("kiln").doc_ids == ["v2"]
    assert len(api("GET", f"/{name}-*")) == 1


def test_indexes_and_aliases_of_others_are_left_alone(node, name, publish, api):
    theirs = f"{name}-whyrank-0123456789ab"
    api("PUT", f"/{theirs}", {"aliases": {f"{name}-alias": {}}})
    api("PUT", f"/{name}-whyrank-bare")
    for taken in (theirs, f"{name}-alias"):
        with pytest.raises(InputError, match="whyrank did not publish"):
            publish(version(1), f"{node}/{taken}")
        with pytest.raises(InputError, match="not published by whyrank"):
            whyrank.Index.open(f"{node}/{taken}")
    publish(version(1), f"{node}/{name}")
    assert list(api("GET", f"/{name}-alias")) == [theirs]
    assert len(api("GET", f"/{name}-*")) == 3


def test_mistakes_are_named(node, name, publish):
    with pytest.raises(InputError, match="does not exist"):
        whyrank.Index.open(f"{node}/{name}")
    with pytest.raises(InputError, match="needs 2 data nodes"):
        publish(version(1), f"{node}/{name}", replicas=1)


def test_a_newer_format_is_neither_read_nor_replaced(node, name, publish, api):
    publish(version(1), f"{node}/{name}")
    api("PUT", f"/{name}/_settings", {"blocks.write": False})
    api("PUT", f"/{name}/_mapping", {"_meta": {"whyrank": {"format": 99, "name": name}}})
    with pytest.raises(ClusterError, match="format 99"):
        whyrank.Index.open(f"{node}/{name}")
    with pytest.raises(ClusterError, match="format 99"):
        publish(version(2), f"{node}/{name}")
