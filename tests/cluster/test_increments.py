import json
import random

import pytest

import whyrank
from whyrank.cluster import records
from whyrank.cluster.client import ClusterError
from whyrank.search.index import view_of

pytestmark = pytest.mark.cluster


def note(rng, doc_id):
    text = " ".join(f"Kiln w{rng.randrange(30)} w{rng.randrange(400)}." for _ in range(rng.choice([0, 1, 1, 3])))
    return {
        "id": doc_id,
        "text": text,
        rng.choice(["year", "year", "year", f"rare{rng.randrange(9)}"]): rng.randrange(40),
    }


def seen(index):
    options = [{"method": "bm25"}, {"method": "tfidf"}, {"method": "keyword"}, {"where": "year>=20"}]
    return [index.search(query, 7, **each).to_dict() for query in ("kiln", "w3 w7 w300") for each in options]


@pytest.mark.parametrize("gap", [1 << 24, 1])
def test_any_history_of_publishes_equals_the_local_index(node, name, publish, monkeypatch, gap):
    """With the small gap, new documents soon find no numbers, and everything is sent again."""
    monkeypatch.setattr(records, "_GAP", gap)
    rng, sent = random.Random(gap), []
    ids = [f"{rng.random():.6f}" for _ in range(80)]
    local = whyrank.Index.build([note(rng, doc_id) for doc_id in ids], chunk="sentence")
    publish(local, f"{node}/{name}", shards=2)
    for turn in range(3):
        added = [ids[turn], f"!{9 - turn}", f"~{turn}", f"{rng.random():.6f}"]
        local.update(add=[note(rng, doc_id) for doc_id in added], remove=[ids.pop(), ids.pop()])
        assert seen(publish(local, f"{node}/{name}")) == seen(local)
        sent.append(publish.facts["sent"])
    assert sent == [4, 4, 4] if gap > 1 else max(sent) > 80


def test_a_row_added_at_the_top_of_a_file_sends_little_and_moves_the_citations(node, name, publish, proxy, tmp_path):
    sizes = []

    def measure(request):
        sizes[-1] += len(request.body)
        return request.forward()

    rng, url, file = random.Random(0), f"{proxy(measure)}/{name}", tmp_path / "rows.jsonl"
    rows = [json.dumps(note(rng, f"d{n}") | {"text": f"kiln w{n}"}) for n in range(500)]
    for some in (rows[1:], rows, rows):
        file.write_text("\n".join(some))
        sizes.append(0)
        published = publish(local := whyrank.Index.build(file), url)
    assert sizes[2] <= sizes[1] < sizes[0] / 10
    assert publish.facts["sent"] == 0
    assert published.search("w7")[0].citation == local.search("w7")[0].citation
    assert published.search("w7")[0].chunk.document.origin.line == 8


def test_readers_see_the_old_version_until_the_new_one_is_whole(node, name, publish, proxy, api):
    local, url, found = whyrank.Index.build(f"kiln {n}" for n in range(9)), f"{node}/{name}", []
    reader, before = publish(local, url), local.search("kiln").doc_ids
    local.update(add=[{"id": "new", "text": "kiln"}], remove=before[:2])

    def fail(request):
        answer = request.forward()
        return (400, {}) if "_flush" in request.path else answer

    with pytest.raises(ClusterError):
        publish(local, f"{proxy(fail)}/{name}")
    assert len(api("GET", f"/{name}-*")) == 1

    def watch(request):
        answer = request.forward()
        found.append(whyrank.Index.open(url).search("kiln").doc_ids)
        return answer

    after = publish(local, f"{proxy(watch)}/{name}").search("kiln").doc_ids
    assert publish.facts["sent"] == 1
    assert found == [before] * found.count(before) + [after] * found.count(after)
    assert (reader.search("kiln").doc_ids, after[0]) == (after, "new")
    publish(local, url)
    assert len(api("GET", f"/{name}-*")) == 2


def test_a_removed_documents_words_are_not_suggested(node, name, publish):
    local = whyrank.Index.build([{"id": "gone", "text": "zebra"}, *(f"kiln {n}" for n in range(20)), "cobra"])
    assert publish(local, f"{node}/{name}").search("zebrra", method="spell | bm25").doc_ids == ["gone"]
    local.update(remove=["gone"])
    assert b"zebra" not in view_of(publish(local, f"{node}/{name}")).spelt_words()


def test_everything_is_sent_if_asked_or_if_the_cluster_will_not_clone(node, name, publish, proxy):
    local, url = whyrank.Index.build(["kiln", "clay"]), f"{node}/{name}"
    for options in ({}, {"full": True}, {"shards": 2}):
        publish(local, url, **options)
        assert publish.facts["sent"] == 2
    refusing = proxy(lambda request: (403, {}) if "_clone" in request.path else request.forward())
    with pytest.warns(UserWarning, match="cannot be cloned"):
        assert publish(local, f"{refusing}/{name}").search("kiln")
