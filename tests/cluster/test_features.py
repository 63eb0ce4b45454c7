"""Every stage and rule gives on a cluster what it gives locally, also after a publish that sent only the changes."""

import json
import random
import zlib

import numpy as np
import pytest

import whyrank
from whyrank.access.confined import Confined

pytestmark = pytest.mark.cluster

WORDS = [
    "the",
    "kiln",
    "clay",
    "not",
    "glaze",
    "glazes",
    "3.11.7",
    "->>",
    "CPUs",
    "renewCard",
    "a|b",
    "周末",
    "x" * 200,
    "crème",
]
WORDS += [f"word{letter}{other}" for letter in "abcdef" for other in "ghijk"]
QUERIES = ["kiln glaze", "glaze", "wordag CPU ->>", "clay notes red", "klin creme", "zebra", "", "周末 wordfk"]
SYNTAX = [
    '"the kiln"',
    '"the the"',
    "+clay -glaze kiln",
    "glaz* -word*",
    '+wordf* "not the" kiln',
    f'"{"x" * 200} the"',
    '"周末"',
]


def hashed(texts):
    seeds = [zlib.crc32(text.encode()) for text in texts]
    return [np.random.default_rng(seed).normal(size=9) * bool(seed % 11) for seed in seeds]


def words(rng, most):
    return " ".join(rng.choices(WORDS, [1 / n for n in range(1, len(WORDS) + 1)], k=rng.randint(1, most)))


def record(rng, n):
    fields = {"name": words(rng, 3), "body": words(rng, 25), "title": rng.choice(["", words(rng, 2)])}
    return json.dumps(
        {"id": f"r{n}", **fields, "colour": rng.choice(["red", "Red", ["blue", "clay"], f"c{n}"]), "n": n}
    )


@pytest.fixture(scope="module", params=["auto", "technical"])
def pair(request, node, publish, tmp_path_factory):
    rng, folder, url = random.Random(0), tmp_path_factory.mktemp("features"), f"{node}/features-{request.param}"
    for n in range(12):
        (folder / f"notes/{n % 3}").mkdir(parents=True, exist_ok=True)
        sections = (f"# {words(rng, 2)}\n\n{words(rng, 30)}. {words(rng, 9)}.\n\n" for _ in range(3))
        (folder / f"notes/{n % 3}/clay {n}.md").write_text("".join(sections))
    (folder / "kiln.py").write_text("def glaze():\n    return 1\n\n\ndef kiln():\n    return glaze() + glaze()\n")
    records = [record(rng, n) for n in range(150)]

    def built():
        (folder / "rows.jsonl").write_text("\n".join(records))
        return whyrank.Index.build(folder, analyzer=request.param, text_field=["name", "body"], encoder=hashed)

    publish(built(), url, "dense", full=True, shards=2)
    records[:4] = [record(rng, n) for n in (1, 1000)]
    (folder / "notes/0/clay 0.md").unlink()
    published = publish(local := built(), url, "dense")
    assert publish.facts["sent"] == 2
    return local, published


def seen(index, queries, **options):
    return [[ranking.doc_ids, ranking.scores] for k in (3, 120) for ranking in index.search_many(queries, k, **options)]


@pytest.mark.parametrize(
    ("method", "where"),
    [
        ("auto", None),
        ("auto", "n>20 || filetype=md"),
        ("bm25(lead_bonus=2,name_bonus=100,title=2)", None),
        ("tfidf", None),
        ("spell | rm3", None),
        ("spell | bm25", "n<9"),
        ("bm25 | proximity", None),
        ("bm25(title=3,headings=2,path=0.5)", None),
        ("bm25(name=2.5,body=0.5,colour=1)", "n>20"),
        ("bm25(title=0,name=0)", None),
        ("bm25(text=0,headings=1,b=1)", None),
        ("bm25(text=2)", "filetype=md"),
        ("dense", None),
        ("dense(search=approximate)", "n>20"),
        ("hybrid", None),
        ("hybrid(weight=0.3,title=2) | proximity", "colour=red"),
    ],
)
def test_methods_give_the_local_rankings(pair, method, where):
    local, published = (seen(index, QUERIES, method=method, where=where) for index in pair)
    assert published == local
    assert any(doc_ids for doc_ids, _ in local)


@pytest.mark.parametrize("method", ["syntax | bm25", "syntax | keyword", "syntax | bm25(title=2)", "syntax | hybrid"])
def test_phrases_and_conditions_give_the_local_rankings(pair, method):
    local, published = (seen(index, SYNTAX, method=method) for index in pair)
    assert published == local
    assert local[0][0]


@pytest.mark.parametrize(
    "where",
    [
        *("path=notes/1/*", "folder=notes/2|notes/0", "filetype!=md", "modified>=2020-01-01", "colour=c1000|c0|red"),
        *("doc_id=r7|r0|notes/1/clay 1.md", "doc_id!=r7", "n<9 || path=**/clay 4.md || doc_id=r99"),
    ],
)
def test_rules_and_facets_give_the_local_results(pair, where):
    def found(index):
        ranking = index.search("kiln clay", where=where)
        return ranking.to_dict(), [ranking.facets(field) for field in ("folder", "modified", "colour")]

    assert found(pair[1]) == found(pair[0])
    assert found(pair[0])[0]["hits"]


@pytest.mark.parametrize("method", ["hybrid", "tfidf", "bm25(name=2)"])
def test_explanations_are_the_local_ones(pair, method):
    local, published = (
        [index.explain("kiln glaze", doc, method=method) for doc in ("r7", "notes/1/clay 1.md", None)] for index in pair
    )
    assert published == local
    assert pair[1].explain("kiln", "r0", method=method).cause == "missing_source"


def test_a_server_with_a_fixed_policy_serves_vectors_and_fields(pair):
    methods = ["hybrid", "bm25(title=2)"]
    for method in methods:
        local, published = (
            Confined(index, where="n>99", methods=methods).search("kiln", method=method) for index in pair
        )
        assert published == local
        assert len(local) == 10


def test_what_a_cluster_cannot_fuse_exactly_says_so(pair):
    assert pair[1].search("kiln", method="hybrid(fusion=rrf)").approximate
    assert not pair[1].search("kiln", method="hybrid(search=approximate)").approximate  # Without the plugin it scans.
    with pytest.raises(whyrank.InputError, match="Use minmax or rrf"):
        pair[1].search("kiln", method="hybrid(fusion=zscore)")
    with pytest.raises(whyrank.InputError, match="no document has such a text field"):
        pair[1].search("kiln", method="bm25(colour=2)", where="filetype=md")
