"""The local index is the reference: a published one must give the same, bit for bit."""

import random

import pytest

import whyrank
from whyrank import limits
from whyrank.caching import Memo
from whyrank.errors import InputError
from whyrank.search.index import view_of

pytestmark = pytest.mark.cluster

WORDS = ["kiln", "clay", "3.11.7", "c++", "max_size", "周末", "crème", *(f"w{n}" for n in range(60))]
VALUES = {
    "lang": ["en", "EN", " de ", "Straße", ["en", "fr"], [], None, {"a": 1}, "x" * 40_000],
    "year": [*range(1990, 2030), 2020.5, "2021", True, 2**70],
    "date": ["2024-01-31", "2024-01-31T09:30:00", "5 March 2023", "2019-12-01", "soon"],
    "version": ["3.10", "3.1", 3.1],
    "LANG": ["ru"],
}
POLICIES = [
    *(
        "lang=en",
        "LANG=ru",
        "Lang=STRASSE|de",
        {"lang": [" de ", "EN"]},
        "lang!=en",
        "lang=none",
        "version=3.1",
        "year=true",
        "year>=2020",
    ),
    *("date=2024-01-31", "date<2024-01-31T09:00", "date>=2020", ["year<2010", "lang!=de"]),
    "year=" + "|".join(str(year) for year in range(1990, 2030) if year % 3),
]
METHODS = ["auto", "bm25", "keyword", "bm25(k1=0.5,b=0)", "bm25(k1=3,b=1)", "bm25(k1=0)"]


def sentence(rng, longest):
    return " ".join(rng.choices(WORDS, [1 / n for n in range(1, len(WORDS) + 1)], k=rng.randint(1, longest))) + ". "


def document(rng, doc_id):
    metadata = {field: rng.choice(values) for field, values in VALUES.items() if rng.random() < 0.7}
    text = "".join(sentence(rng, rng.choice([3, 20, 200])).capitalize() for _ in range(rng.choice([1, 1, 2, 6])))
    return {"id": doc_id, "text": text, "title": rng.choice(["", "Glaze"]), "metadata": metadata}


@pytest.fixture(scope="module")
def pair(node, publish):
    rng = random.Random(1)
    ids = ["é" * 600, "\uff5e", "🔥", 'a "b"/#c', *(f"d{n}" for n in range(300))]
    rng.shuffle(ids)
    blank = [{"id": "blank", "text": "", "metadata": {"rare": 1}}, {"id": "stop", "text": "the of"}]
    local = whyrank.Index.build([*(document(rng, doc_id) for doc_id in ids), *blank], chunk="sentence")
    local.update(add=[document(rng, f"d{n}") for n in range(290, 320)], remove=["d1", "d2"])
    return local, publish(local, f"{node}/pair", shards=3)


def ranked(index, queries, k, **options):
    options = {"method": "bm25"} | options
    return [(ranking.doc_ids, ranking.scores) for ranking in index.search_many(queries, k, **options)]


@pytest.mark.parametrize("method", [*METHODS, "tfidf"])
@pytest.mark.parametrize("k", [1, 10, 300])
def test_rankings_equal_the_local_ones(pair, method, k):
    rng = random.Random(k)
    queries = ["", "zebra", "glaze", *(sentence(rng, 6) for _ in range(30))]
    local, published = (ranked(index, queries, k, method=method, threads=2) for index in pair)
    assert published == local
    assert any(len(doc_ids) == k for doc_ids, _ in local)


@pytest.mark.filterwarnings("ignore:.*leaves out values")
@pytest.mark.parametrize("where", POLICIES)
def test_a_policy_means_what_it_means_locally(pair, where):
    queries = [" ".join(WORDS), "kiln w7 w59", "3.11.7", "zebra"]
    for method, k in (("bm25", 1000), ("bm25", 3), ("keyword", 3)):
        local, published = (ranked(index, queries, k, method=method, where=where) for index in pair)
        assert published == local
        assert bool(local[0][0]) == (where != "lang=none")


@pytest.mark.parametrize("options", [{}, {"method": "tfidf"}, {"where": "lang=en"}, {"where": "rare=1"}])
def test_hits_and_explanations_equal_the_local_ones(pair, options):
    def seen(index):
        ranking = index.search("kiln w3 c++ zebra", collapse=True, **options).to_dict(context=1)
        wanted = [None, "d7", "blank", "stop", "é" * 600, "🔥", *(hit["id"] for hit in ranking["hits"][:2])]
        return ranking, [index.explain("kiln w3 c++ zebra", doc_id, **options) for doc_id in wanted]

    assert seen(pair[1]) == seen(pair[0])


def test_a_reader_that_has_forgotten_its_hits_fetches_them_again(pair):
    ranking = pair[1].search("kiln clay")
    publication = view_of(pair[1]).publication
    publication.encoded_rows, publication.known_ids = Memo(10), Memo(10)
    assert ranking.to_dict() == pair[0].search("kiln clay").to_dict()


def test_synonyms_rank_as_they_do_locally(pair, tmp_path):
    (tmp_path / "synonyms.txt").write_text("oven, kiln\n")
    method = f'bm25(synonyms="{tmp_path / "synonyms.txt"}")'
    local, published = (index.search("oven", method=method).to_dict() for index in pair)
    assert published == local
    assert local["hits"]


def test_info_is_the_local_one(pair):
    local, published = (index.info() for index in pair)
    assert published == {key: value for key, value in local.items() if key not in ("segments", "bytes")}


def test_what_a_cluster_cannot_do_is_refused(pair):
    with pytest.raises(InputError, match="cannot serve tfidf under a policy exactly"):
        pair[1].search("kiln", method="tfidf", where="lang=en")
    with pytest.raises(InputError, match='No document has the field "colour"'):
        pair[1].search("kiln", where="colour=red")
    with pytest.raises(InputError, match="publish it again"):
        pair[1].update(remove=["d7"])


def test_a_query_past_the_clause_limit_is_exact(node, name, publish):
    rng = random.Random(2)
    words = [f"t{n}" for n in range(2500)]
    rows = [{"id": str(n), "text": " ".join(rng.sample(words, rng.randint(5, 60))), "n": n} for n in range(400)]
    local = whyrank.Index.build(rows)
    published = publish(local, f"{node}/{name}")
    for options in ({}, {"method": "keyword"}, {"method": "tfidf"}, {"where": "n>50"}):
        assert ranked(published, [" ".join(words)], 5, **options) == ranked(local, [" ".join(words)], 5, **options)


def test_ties_and_k_past_the_result_window(node, name, publish):
    ids = [f"{n:05}" for n in range(10_500)]
    local = whyrank.Index.build({"id": doc_id, "text": "kiln hot"} for doc_id in reversed(ids))
    published = publish(local, f"{node}/{name}", shards=2)
    for method in ("keyword", "bm25"):
        for k in (3, 10_200, 20_000):
            assert published.search("kiln", k, method=method).doc_ids == ids[:k]


def test_a_field_with_too_many_values_is_refused_by_name(node, name, publish, monkeypatch):
    monkeypatch.setattr(limits, "CLUSTER_FIELD_VALUES", 3)
    local = whyrank.Index.build({"id": str(n), "text": "kiln", "serial": n, "odd": n % 2} for n in range(4))
    with pytest.warns(UserWarning, match='"serial" has over 3 distinct values'):
        published = publish(local, f"{node}/{name}")
    assert published.search("kiln", where="odd=1").doc_ids == ["1", "3"]
    with pytest.raises(InputError, match='"serial" has over 3 distinct values'):
        published.search("kiln", where="serial=1")


@pytest.mark.parametrize("texts", [[], [""], ["the of"]])
def test_an_index_without_terms_gives_no_hits(node, name, publish, texts):
    published = publish(whyrank.Index.build(texts), f"{node}/{name}")
    assert published.search("kiln").reason == "empty_index"


def test_a_document_of_many_chunks_is_stored_once(node, name, publish, api):
    rng = random.Random(3)
    text = " ".join(f"Word {rng.getrandbits(64):x}." for _ in range(2000))
    published = publish(whyrank.Index.build([text], chunk="sentence"), f"{node}/{name}")
    assert published.info()["chunks"] > 1000
    assert api("GET", f"/{name}/_stats/store")["_all"]["primaries"]["store"]["size_in_bytes"] < 40 * len(text)


def test_a_long_query_under_many_rules_stays_within_the_clause_limit(node, name, publish):
    words = [f"t{n}" for n in range(1200)]
    local = whyrank.Index.build({"id": str(n), "text": " ".join(words[n::60]), "n": n} for n in range(60))
    published = publish(local, f"{node}/{name}")
    rules = [f"n!={100 + rule}|" + "|".join(map(str, range(0, 60, 5))) for rule in range(100)]
    assert ranked(published, [" ".join(words)], 5, where=rules) == ranked(local, [" ".join(words)], 5, where=rules)
