import shutil
import sys

import numpy as np
import pytest

import whyrank
from whyrank import Index
from whyrank.vectors import approximate

pytest.importorskip("faiss")

RANDOM = np.random.default_rng(0)
CENTRES = RANDOM.normal(size=(40, 30))
VECTORS = CENTRES[np.arange(3100) % 40] + 0.7 * RANDOM.normal(size=(3100, 30))
QUERIES = [f"c{n % 40} {n}" for n in range(3050, 3090)]
DENSE = "dense(search=approximate)"


def encoder(texts):
    return VECTORS[[int(text.split()[1]) for text in texts]]


encoder.cache_key = "clustered"


def note(n):
    return {"id": str(n), "text": f"c{n % 40} {n}", "topic": n % 40, "user": n // 30}


@pytest.fixture(scope="module", autouse=True)
def small_lists():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(approximate, "LISTED_FROM", 500)
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    Index.build(map(note, range(3000)), analyzer="english").save(folder := tmp_path_factory.mktemp("approximate"))
    Index.open(folder, encoder=encoder).search(QUERIES[0], method=DENSE)
    return folder


@pytest.mark.parametrize("method", ["dense(search={})", "hybrid(search={})", "hybrid(search={},fusion=rrf,feedback=0)"])
@pytest.mark.parametrize("where", [None, "topic<20", "user=7"])
def test_nearly_all_of_the_exact_top_ten_is_found(folder, method, where):
    index = Index.open(folder, encoder=encoder)
    exact, rough = (
        index.search_many(QUERIES, method=method.format(way), where=where) for way in ("exact", "approximate")
    )
    assert np.mean([len({*one.doc_ids} & {*other.doc_ids}) for one, other in zip(exact, rough, strict=True)]) >= 9.5
    assert (exact[0].approximate, rough[0].approximate) == (False, True)
    if where == "topic<20":
        assert all(hit.metadata["topic"] < 20 for ranking in rough for hit in ranking)


def test_strength_scales_high_cosines_as_exact_search_does():
    def high(texts):
        return [[*VECTORS[int(text[-4:]) if text[-1].isdigit() else len(text)], 15] for text in texts]

    index = Index.build([f"c{n % 40} {n:04}" for n in range(600)], encoder=high)
    exact, rough = (
        index.search(QUERIES[0], 3, method=f"hybrid(search={way},fusion=strength)") for way in ("exact", "approximate")
    )
    assert rough.scores == pytest.approx(exact.scores, abs=0.01)


def test_scores_are_exact_and_neither_k_nor_batch_nor_reopening_changes_them(folder):
    index, query = Index.open(folder, encoder=encoder), QUERIES[3]
    exact = {hit.id: hit.score for hit in index.search(query, 3000, method="dense")}
    deep = index.search(query, 1500, method=DENSE)
    assert deep.scores == [exact[doc_id] for doc_id in deep.doc_ids] == sorted(deep.scores, reverse=True)
    assert len(deep) == 1500
    assert Index.open(folder, encoder=encoder).search_many(QUERIES, 7, method=DENSE, threads=2)[3] == deep[:7]


def test_updates_are_followed_and_an_addition_needs_no_grouping(folder, tmp_path, monkeypatch):
    index = Index.open(shutil.copytree(folder, tmp_path / "copy"), encoder=encoder)
    built = approximate._built
    monkeypatch.setattr(approximate, "_built", None)
    first = index.search(QUERIES[0], method=DENSE).doc_ids
    index.update(add=[note(3050)])
    assert index.search(QUERIES[0], method=DENSE).doc_ids == ["3050", *first[:-1]]
    monkeypatch.setattr(approximate, "_built", built)
    index.update(remove=first[:1])
    assert index.search(QUERIES[0], method=DENSE).doc_ids == ["3050", *first[1:]]


def test_damaged_lists_are_built_again(folder):
    expected = Index.open(folder, encoder=encoder).search_many(QUERIES, method=DENSE)
    [lists] = folder.glob("cache/vectors/*/*.lists")
    lists.write_bytes(lists.read_bytes()[:-100])
    assert Index.open(folder, encoder=encoder).search_many(QUERIES, method=DENSE) == expected


@pytest.mark.parametrize("method", [DENSE, "fuse(bm25, dense(search=approximate), weights=0:1)"])
def test_a_miss_that_exact_search_would_find_has_the_cause_approximation(folder, monkeypatch, method):
    index, query, search = Index.open(folder, encoder=encoder), QUERIES[0], approximate._Listed.search
    exact = index.search(query, 50, method="dense").doc_ids

    def blind(listed, vector, k):
        rows, estimates = search(listed, vector, k)
        return rows[rows != int(exact[1])], estimates[rows != int(exact[1])]

    monkeypatch.setattr(approximate._Listed, "search", blind)
    explained = index.explain(query, exact[1], method=method)
    assert (explained.cause, explained.facts["exact_rank"]) == ("approximation", 2)
    assert index.explain(query, exact[40], method=method).cause != "approximation"
    report = whyrank.evaluate(index, [{"query": query, "relevant": [exact[1]]}], methods=[method])
    assert report.runs[0].cases[0].misses[0].cause == "approximation"


def test_mistakes_are_named(folder, monkeypatch):
    index = Index.open(folder, encoder=encoder)
    with pytest.raises(whyrank.InputError, match="exact or approximate"):
        index.search(QUERIES[0], method="dense(search=fast)")
    with pytest.raises(whyrank.InputError, match="Use minmax or rrf"):
        index.search(QUERIES[0], method="hybrid(search=approximate,fusion=zscore)")
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(whyrank.MissingExtraError, match="approximate"):
        index.search(QUERIES[0], method=DENSE)


def test_a_faiss_that_misses_many_chunks_is_refused(monkeypatch):
    monkeypatch.setattr(approximate.library(), "__version__", "1.12.0")
    with pytest.raises(ImportError, match=r"faiss-cpu>=1\.13"):
        approximate.library()
