import pytest

from whyrank import Document, Index, InputError, limits

METHODS = ["bm25", "tfidf", "keyword"]
KILNS = [Document("a", "kiln hot"), Document("b", "kiln cold"), Document("c", "clay wet")]


@pytest.mark.parametrize("chunk", ["auto", "sentence"])
@pytest.mark.parametrize("texts", [[], [""], ["the of"]])
def test_nothing_to_index_still_saves_opens_and_searches(tmp_path, texts, chunk):
    Index.build(texts, chunk=chunk).save(tmp_path / "index")
    index = Index.open(tmp_path / "index")
    assert (index.info()["documents"], index.info()["terms"]) == (len(texts), 0)
    for method in METHODS:
        hits = index.search("kiln", method=method)
        assert (list(hits), hits.reason) == ([], "empty_index")
        assert index.explain("kiln", "0", method=method).cause == ("lexical_mismatch" if texts else "missing_source")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("query", "reason", "unknown"),
    [("", "empty_query", []), ("the ?", "empty_query", []), ("Zebra", "no_known_terms", ["zebra"])],
)
def test_hits_are_never_padded_with_zero_scores(method, query, reason, unknown):
    index = Index.build(KILNS, analyzer="english")
    hits = index.search(query, method=method)
    assert (list(hits), hits.reason, hits.unknown_terms) == ([], reason, unknown)
    assert list(index.explain(query, method=method).unknown_terms) == unknown


def test_k_past_the_matches_gives_them_all():
    assert len(Index.build(["kiln"] * 3 + ["clay"]).search("kiln", k=10)) == 3


@pytest.mark.parametrize("k", [-1, 0, 1.5, True, "3", limits.K + 1])
def test_k_out_of_range_is_refused(k):
    with pytest.raises(InputError, match="k must be"):
        Index.build(KILNS).search("kiln", k=k)


def test_a_query_past_the_limit_is_refused():
    with pytest.raises(InputError, match="limit is 100,000"):
        Index.build(KILNS).search("k" * 100_001)


def test_a_duplicate_id_is_refused_by_name():
    with pytest.raises(InputError, match='"a" occurs twice'):
        Index.build([Document("a", "kiln"), Document("a", "clay")])


def test_to_bm25_a_query_is_words_and_never_syntax():
    index = Index.build(["fault in the kiln", "a 12 inch shelf", "clay"])
    assert index.search('fault: kiln (12" shelf', method="bm25") == index.search("fault kiln 12 shelf", method="bm25")
    assert index.search("-kiln AND clay*", method="bm25").doc_ids == ["2", "0"]


def test_a_removal_leaves_no_stale_statistics():
    index = Index.build(KILNS)
    assert len(index.search("kiln")) == 2
    index.update(remove=["b"])
    assert [(hit.doc_id, round(hit.score, 6)) for hit in index.search("kiln")] == [("a", 0.693147)]
    assert index.info()["terms"] == 4


@pytest.mark.parametrize(
    "change",
    [
        {"add": [Document("d", "glaze")], "remove": ["a", "nobody"]},
        {"add": [Document("d", "glaze"), Document("d", "slip")], "remove": ["a"]},
        {"add": [Document("d", "glaze"), 7]},
        {"add": [Document("d\0", "glaze")]},
    ],
)
def test_a_refused_update_changes_nothing(tmp_path, change):
    Index.build(KILNS).save(tmp_path / "index")
    index = Index.open(tmp_path / "index")
    before = index.info()
    with pytest.raises(InputError):
        index.update(**change)
    assert index.info() == Index.open(tmp_path / "index").info() == before


def test_a_ranking_outlives_the_version_that_made_it(tmp_path):
    Index.build(KILNS).save(tmp_path / "index")
    index = Index.open(tmp_path / "index")
    hits = index.search("kiln")
    index.update(remove=["a", "b", "c"])
    assert [hit.text for hit in hits] == ["kiln hot", "kiln cold"]


@pytest.mark.parametrize("threads", [1, 2])
def test_many_queries_rank_as_single_ones(threads):
    index, queries = Index.build(KILNS), ["kiln", "", "zebra", "wet kiln"]
    assert index.search_many(queries, k=2, threads=threads) == [index.search(query, k=2) for query in queries]


def test_the_version_follows_content_and_settings_but_not_order():
    def version(documents, **settings):
        return Index.build(documents, **settings).info()["index_version"]

    assert version(KILNS) == version(KILNS[::-1])
    edits = [Document("a", "kiln hot."), Document("a", "kiln hot", "Kiln"), Document("a", "kiln hot", "", {"n": 1})]
    versions = [version([first, *KILNS[1:]]) for first in [KILNS[0], Document("z", "kiln hot"), *edits]]
    versions += [version(KILNS, analyzer="plain"), version(KILNS, chunk="sentence"), version(KILNS, title_weight=2)]
    assert len(set(versions)) == 8


def test_a_caller_cannot_change_the_index_through_a_hit():
    index = Index.build([{"text": "kiln", "tags": ["hot"]}])
    index.search("kiln")[0].metadata["tags"].append("cold")
    assert index.search("kiln")[0].metadata == {"tags": ["hot"]}
