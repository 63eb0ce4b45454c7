"""The test cluster lacks the k-NN plugin. A proxy stands in for it, and takes only the documented requests."""

import json

import pytest

import whyrank
from tests.releases.pin import letters
from tests.search.stages.test_fusion import word_sums

pytestmark = pytest.mark.cluster

NOTES = [{"id": word, "text": word, "long": len(word) > 4} for word in ("kiln", "link", "clay", "glaze", "kilns")]


class Plugin:
    """Its graph never finds the first chunk that it was given."""

    def __init__(self):
        self.vectors, self.asked = {}, []

    def __call__(self, request):
        if request.path == "/_nodes/plugins":
            return 200, {"nodes": {"one": {"plugins": [{"name": "opensearch-knn"}]}}}
        bodies = list(map(json.loads, request.body.splitlines()))
        for before, body in zip([None, *bodies], bodies, strict=False):
            if "mappings" in body:
                method = {"name": "hnsw", "engine": "lucene", "space_type": "innerproduct"}
                assert body["settings"].pop("knn") is True
                field = body["mappings"]["properties"].pop("graph")
                assert field == {"type": "knn_vector", "dimension": 26, "method": method}
            if "graph" in body:
                self.vectors[before["index"]["_id"]] = body.pop("graph")
            if clause := body.get("query", {}).get("knn"):
                body["query"] = self.nearest(**clause["graph"])
        return request.forward(b"".join(json.dumps(body).encode() + b"\n" for body in bodies))

    def nearest(self, vector, k, filter=None):
        assert len(vector) == 26 and 1 <= k <= 10_000
        self.asked.append(filter)
        return {"bool": {"filter": [{"ids": {"values": list(self.vectors)[1:]}}, *([filter] if filter else [])]}}


def test_approximate_search_asks_the_plugin_and_scores_its_candidates_exactly(name, publish, proxy):
    local, plugin, method = whyrank.Index.build(NOTES, encoder=letters), Plugin(), "dense(search=approximate)"
    published = publish(local, f"{proxy(plugin)}/{name}", method)
    exact, rough = local.search("kiln", method="dense"), published.search("kiln", method=method)
    assert (rough.approximate, rough.doc_ids, rough.scores) == (True, exact.doc_ids[1:], exact.scores[1:])
    assert published.explain("kiln", "kiln", method=method).cause == "approximation"
    assert published.search("kiln", method="dense") == exact
    assert published.search("kiln", method="hybrid(search=approximate)", where="long=true").doc_ids == [
        "kilns",
        "glaze",
    ]
    assert plugin.asked[0] is None and plugin.asked[-1]


def test_mistakes_are_named(node, name, publish):
    local, url = whyrank.Index.build(NOTES, encoder=letters), f"{node}/{name}"
    with pytest.warns(UserWarning, match="lacks the k-NN plugin"):
        publish(local, url, "hybrid(search=approximate)")
    with pytest.raises(whyrank.InputError, match="published with the encoder letters"):
        whyrank.Index.open(url, encoder=lambda texts: letters(texts)).search("kiln", method="dense")
    with pytest.warns(UserWarning, match="has no vectors"), pytest.raises(whyrank.InputError, match="--method dense"):
        publish(local, url).search("kiln", method="hybrid")


@pytest.mark.parametrize("models", [False, True])
def test_a_conversation_and_its_support_are_those_of_the_local_index(node, name, publish, models):
    texts = ["cedar kiln price 900", "birch wheel price 400", "the cedar kiln is large", "glaze needs much stirring"]
    notes = [{"id": str(at), "text": text, "open": at != 2} for at, text in enumerate(texts)]
    local = whyrank.Index.build(notes, encoder=lambda texts: word_sums(map(str.lower, texts)), models=models)
    published = publish(local, f"{node}/{name}", None)
    for query in ("what is its price?", "glaez", "best pizza price"):
        asked = {"history": [("user", "cedar kiln")], "where": {"open": True}}
        ours, theirs = local.search(query, **asked), published.search(query, **asked)
        assert (theirs.doc_ids, theirs.scores, theirs.support) == (ours.doc_ids, ours.scores, ours.support)


def test_strength_scales_high_cosines_as_the_local_index_does(node, name, publish):
    local = whyrank.Index.build(NOTES, encoder=lambda texts: [[*each, 15] for each in word_sums(texts)], models=True)
    ours, theirs = local.search("kiln clay"), publish(local, f"{node}/{name}", None).search("kiln clay")
    assert (theirs.doc_ids, theirs.scores) == (ours.doc_ids, ours.scores)
