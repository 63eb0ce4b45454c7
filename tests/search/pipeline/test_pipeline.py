import json
import math
import random

import pytest
from click.testing import CliRunner

from whyrank import Index, InputError, evaluate
from whyrank.cli.main import cli
from whyrank.model import Turn
from whyrank.search.index import bind
from whyrank.search.pipeline.query import Query

# Equal lengths, so that bm25 ranks "kiln" by its count: a, b, c, d.
NOTES = [
    {"id": "a", "text": "kiln kiln kiln kiln", "open": True},
    {"id": "b", "text": "kiln kiln kiln clay", "open": False},
    {"id": "c", "text": "kiln kiln clay clay", "open": True},
    {"id": "d", "text": "kiln clay clay clay", "open": True},
]


def clays(query, texts):
    return [text.count("clay") for text in texts]


def letters(texts):
    return [[text.count(letter) for letter in "abcdefghijklmnopqrstuvwxyz0123456789"] for text in texts]


@pytest.fixture
def index():
    return Index.build(NOTES, rerankers={"clays": clays}, methods={"mine": lambda query: ["d", "nowhere", "b", "a"]})


@pytest.fixture(scope="module")
def shuffled():
    rng = random.Random(0)
    texts = [" ".join(f"w{rng.randrange(15)}" for _ in range(rng.randint(3, 25))) for _ in range(60)]
    return Index.build(
        texts,
        chunk="words:6",
        encoder=letters,
        rerankers={"odd": lambda query, texts: [-len(text) % 7 - 9 for text in texts]},
    )


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("rm3(terms=5,k1=2)", "feedback(terms=5) | bm25(k1=2)"),
        ("hybrid", "feedback(share=0.3) | fuse(bm25, dense, weights=0.4:0.6)"),
        ("hybrid(fusion=rrf,weight=0.5,feedback=0)", "fuse(bm25, dense, fusion=rrf)"),
        *(
            ("fuse(bm25, tfidf, weights=1:3)", f"fuse(bm25, tfidf, weights={weights})")
            for weights in ("1,3", "[0.25, 0.75]", '"1 3"', "(1,3)")
        ),
    ],
)
def test_a_short_name_scores_as_its_pipeline(shuffled, short, long):
    assert shuffled.search("w1 w2", method=short) == shuffled.search("w1 w2", method=long) != []


@pytest.mark.parametrize(
    "method",
    [
        "bm25 | odd(depth=7)",
        "rm3 | proximity(depth=9) | odd(depth=4,weight=0.5)",
        "bm25 | diverse | odd(depth=5)",
        "dense | odd(depth=12) | diverse(per_document=2)",
        "fuse(rm3, bm25 | odd(depth=3), hybrid, fusion=zscore) | proximity",
    ],
)
def test_a_greater_k_keeps_the_first_hits_and_every_score_is_the_sum_of_its_parts(shuffled, method):
    whole = shuffled.search("w1 w2 w3", 1000, method=method)
    assert whole.scores == sorted(whole.scores, reverse=True)
    for k in (1, 3, 8, 20):
        assert shuffled.search("w1 w2 w3", k, method=method) == whole[:k]
    for hit in whole[:15]:
        explained = shuffled.explain("w1 w2 w3", hit.id, k=15, method=method)
        assert (explained.rank, explained.stages[-1].rank, explained.stages[-1].score) == (
            hit.rank,
            hit.rank,
            hit.score,
        )
        assert explained.score == pytest.approx(hit.score) == math.fsum(term.score for term in explained.terms)


@pytest.mark.parametrize(
    ("method", "right"),
    [
        ("proximity | bm25", "bm25 | proximity"),
        ("bm25 | feedback", "feedback | bm25"),
        ("diverse", "bm25 | diverse"),
        ("bm25 | tfidf", "fuse(bm25, tfidf)"),
    ],
)
def test_a_stage_in_the_wrong_place_is_shown_the_right_order(index, method, right):
    with pytest.raises(InputError) as error:
        index.search("kiln", method=method)
    assert f'"{right}"' in str(error.value)


def test_a_reranker_reorders_its_depth_and_the_rest_follow(index):
    assert index.search("kiln", method="bm25 | clays(depth=3)").doc_ids == ["c", "b", "a", "d"]


def test_a_reranker_sees_each_eligible_text_once():
    seen = []
    index = Index.build(NOTES, rerankers={"spy": lambda query, texts: seen.extend(texts) or clays(query, texts)})
    options = {"k": 1, "where": "open=true"}
    evaluate(index, [{"query": "kiln", "relevant": {"a": 1}}], methods="bm25 | spy", **options).to_dict()
    index.explain("kiln", "a", method="bm25 | spy(weight=0.5)", against="c", **options)
    assert seen == [note["text"] for note in NOTES if note["open"]]


@pytest.mark.parametrize("scores", [[1], [1, 2, 3, math.nan], "high", None])
def test_a_reranker_that_gives_no_score_for_each_text_is_named(scores):
    with pytest.raises(InputError, match="The reranker bad"):
        Index.build(NOTES, rerankers={"bad": lambda query, texts: scores}).search("kiln", method="bm25 | bad")


def test_a_users_retriever_keeps_its_order_and_obeys_the_policy(index):
    ranking = index.search("kiln", method="mine", where="open=true")
    assert (ranking.doc_ids, ranking.scores) == (["d", "a"], [1, 1 / 2])
    # Half of its scaled score (d 1, b 1/2, a 1/3), and half of keyword's, which is 1 for all.
    assert index.search("kiln", method="fuse(mine, keyword)").scores == pytest.approx([1, 3 / 4, 2 / 3, 1 / 2])


@pytest.mark.parametrize(
    ("doc_id", "cause", "ranks"), [("a", "demoted", [1, 3]), ("d", "beyond_depth", [4, 4]), ("b", "outranked", [2, 2])]
)
def test_explain_and_evaluate_name_the_stage_that_lost_a_passage(index, doc_id, cause, ranks):
    method = "bm25 | clays(depth=3)"
    explained = index.explain("kiln", doc_id, k=1, method=method)
    (miss,) = evaluate(index, [{"query": "kiln", "relevant": {doc_id: 1}}], methods=method, k=1).runs[0].cases[0].misses
    assert (miss.cause, miss.evidence, miss.facts, miss.stages) == (
        cause,
        explained.why,
        explained.facts,
        explained.stages,
    )
    assert [(stage.stage, stage.rank) for stage in miss.stages] == list(zip(["bm25", "clays"], ranks, strict=True))
    assert (explained.cause, miss.facts["stage"], miss.facts["rank"]) == (cause, "clays", ranks[1])


def test_a_document_whose_vector_is_zero_gets_one_cause():
    index = Index.build(["kiln", "kiln clay"], encoder=lambda texts: [[float(text != "kiln")] for text in texts])
    (miss,) = evaluate(index, [{"query": "hot kiln", "relevant": {"0": 1}}], methods="dense").runs[0].cases[0].misses
    assert miss.cause == index.explain("hot kiln", "0", method="dense").cause == "not_returned"


def test_two_passages_side_by_side():
    index = Index.build(["kiln hot", "kiln wet", "clay dry", "clay red"])
    gap = index.explain("hot kiln", "1", against="0", method="bm25").gap
    idf = math.log(1 + 3.5 / 1.5)  # Of "hot". At the average length, one occurrence scores its idf.
    assert [(term.term, term.tf, term.other_tf) for term in gap.terms] == [("hot", 0, 1), ("kiln", 1, 1)]
    assert [gap.score, *(term.gap for term in gap.terms)] == pytest.approx([-idf, -idf, 0])
    assert "which 1 lacks" in gap.why


def test_proximity_by_hand():
    index = Index.build(["hot clay wet kiln", "clay wet kiln hot", "ash ash ash ash"])
    plain = 2 * math.log(1 + 1.5 / 2.5)
    ranking = index.search("hot kiln", method="bm25 | proximity(weight=0.6)")
    assert (ranking.doc_ids, ranking.scores) == (["1", "0"], pytest.approx([plain * 1.6, plain * (1 + 0.6 / 3)]))


def test_diverse_caps_the_hits_of_a_document():
    index = Index.build([{"id": "a", "text": "Kiln. " * 30}, {"id": "b", "text": "A kiln is hot."}], chunk="sentence")
    assert index.search("kiln", 3, method="bm25 | diverse(per_document=2)").doc_ids == ["a", "a", "b"]
    assert index.explain("kiln", index.search("kiln")[1].id, method="bm25 | diverse").cause == "demoted"


def test_only_a_flag_names_a_function(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "stages_of_mine.py").write_text(
        "def find(query): return ['a', 'c']\ndef order(query, texts): return [text.count('clay') for text in texts]\n"
    )
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/notes.jsonl").write_text("\n".join(map(json.dumps, NOTES)))
    method = "stages_of_mine:find | stages_of_mine:order"
    result = CliRunner().invoke(cli, ["search", "notes", "kiln", "--method", method, "--json"])
    assert [hit["doc_id"] for hit in json.loads(result.stdout)["hits"]] == ["c", "a"]
    (tmp_path / "notes/whyrank.toml").write_text(f'method = "{method}"')
    result = CliRunner().invoke(cli, ["search", "notes", "kiln"])
    assert (result.exit_code, "only the flag --method" in result.stderr) == (2, True)
    with pytest.raises(InputError, match="only the flag --method"):
        Index.build(NOTES).search("kiln", method=method)


def test_queries_are_equal_by_content_and_not_by_the_names_of_their_rewriters():
    index = Index.build(["stoneware glaze", "porcelain glaze"])
    none, one, two = (bind(index, f"spell(edits={edits}) | bm25").rewritten("stonewre") for edits in (0, 1, 2))
    assert (none.text, one.text) == ("stonewre", "stoneware")
    assert none != one == two
    assert hash(one) == hash(two)
    assert Query.of("glaze") != Query.of("glaze", [Turn("user", "stoneware")])
