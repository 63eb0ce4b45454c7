import random

import pytest

from whyrank import Index

SYNTAX = "syntax | bm25"
TEXTS = {
    "gas": "The gas kiln is fired weekly.",
    "apart": "A kiln that burns gas needs connections.",
    "electric": "The electric kiln is connected by e-mail order, with --force.",
    "hamlet": "To be or not to be.",
    "cone": 'A cone on a 12" shelf at -5 degrees.',
    "open": "图书馆周末开放",
    "closed": "周末图书馆关闭",
}


def build(**options):
    return Index.build([{"id": doc_id, "text": text} for doc_id, text in TEXTS.items()], **options)


@pytest.fixture(scope="module", params=["english", "technical"])
def index(request):
    return build(analyzer=request.param)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ('"gas kiln"', "gas"),
        ("“GAS  Kiln”", "gas"),
        ('kiln -"gas kiln"', "apart electric"),
        ('"gas kilns"', ""),
        ("kiln +burning", "apart"),
        ("kiln -gas", "electric"),
        ("kiln +e-mail", "electric"),
        ("kiln +that", "apart"),
        ('"to be or not to be"', "hamlet"),
        ("connecti*", "apart electric"),
        ("con*", "apart cone electric"),
        ("kiln -con*", "gas"),
        ("cone +elec*", "electric"),
        ("kiln +zeb*", ""),
        ("+e-ma*", "electric"),
        ('"by e mail"', "electric"),
        ('请问"馆周末"的时间', "open"),
        ("周末 -关闭", "open"),
        ('a " stray "gas kiln"', "gas"),
    ],
)
def test_phrases_signs_and_prefixes(index, query, found):
    assert sorted(index.search(query, method=SYNTAX).doc_ids) == found.split()


@pytest.mark.parametrize(
    "query",
    ["e-mail", "--force", '12" shelf 14" cone', '"gas kiln', "-5 degrees", "kiln - gas", "ls -l kiln", "A* kiln"],
)
def test_what_only_looks_like_syntax_is_text(index, query):
    assert index.search(query, method=SYNTAX) == index.search(query, method="bm25") != []


def test_no_query_is_an_error(index):
    chance = random.Random(0)
    pieces = [*'"“”+-*() \n\0\\', "kiln", "gas", "the", "周", "é", "co", "12"]
    for _ in range(300):
        query = "".join(chance.choices(pieces, k=chance.randrange(12)))
        ranking = index.search(query, method="syntax | spell | bm25")
        assert bool(ranking) == (ranking.reason is None), query


def test_phrases_equal_a_plain_scan():
    chance, words = random.Random(1), ["the", "of", "kiln", "kilns", "gas"]
    texts = [" ".join(chance.choices(words, k=8)) for _ in range(80)]
    index = Index.build(texts)
    for _ in range(40):
        phrase = " ".join(chance.choices(words, k=chance.randint(1, 4)))
        hits = index.search(f'"{phrase}"', 100, method=SYNTAX)
        assert sorted(hit.text for hit in hits) == sorted(text for text in texts if f" {phrase} " in f" {text} ")


def test_a_condition_changes_no_score(index):
    plain = index.search("gas kiln", method="bm25")
    assert index.search('"gas kiln"', method=SYNTAX).scores == [plain.scores[plain.doc_ids.index("gas")]]


def test_a_removed_passage_is_told_why(index):
    explanation = index.explain("kiln -gas", "apart", method=SYNTAX)
    assert explanation.cause == "filtered_by_query"
    assert "holds gas" in explanation.why
    assert index.search('"kiln gas"', method=SYNTAX).reason == "filtered_by_query"


def test_a_rare_word_of_a_prefix_counts_no_more_than_a_common_one():
    hits = Index.build(["glaze", "glaze", "glacier", "kiln"]).search("gla*", method=SYNTAX)
    assert hits.scores == pytest.approx([0.693147] * 3, abs=1e-6)  # ln(1 + 2.5 / 2.5)


def test_a_prefix_sees_no_spelling_of_an_ineligible_document():
    index = Index.build([{"text": "happy", "open": True}, {"text": "happiness", "open": False}])
    assert len(index.search("happin*", method=SYNTAX)) == 2
    assert index.search("happin*", method=SYNTAX, where={"open": True}) == []


@pytest.mark.parametrize(
    "retriever", ["bm25", "tfidf", "rm3", "feedback | bm25", "dense", "hybrid", "fuse(bm25, dense)"]
)
def test_it_composes_with_spell_and_any_retriever(retriever):
    index = build(encoder=lambda texts: [[1.0, text.count("kiln"), len(text) / 50] for text in texts])
    method = f"syntax | spell | {retriever}"
    assert index.search('"gas klin"', method=method).doc_ids == ["gas"]
    assert index.search("+klin conn* -electric -weekly", method=method).doc_ids == ["apart"]


def test_synonyms_keep_a_prefix_and_a_condition(tmp_path):
    (tmp_path / "rules").write_text("oven, kiln\n")
    ranking = build().search("oven con* -electric", method=f"syntax | bm25(synonyms={tmp_path / 'rules'})")
    assert sorted(ranking.doc_ids) == ["apart", "cone", "gas"]


@pytest.mark.parametrize("method", [SYNTAX, "syntax | spell | bm25"])
def test_the_prefix_of_an_identifier_does_not_find_its_parts(method):
    index = Index.build(["max_connections", "many connections", "a kiln"])
    assert {hit.text for hit in index.search("max_conn* klin", method=method)} - {"a kiln"} == {"max_connections"}
