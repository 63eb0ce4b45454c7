import pytest

from whyrank import Index, InputError
from whyrank.search.index import bind
from whyrank.search.suggestions import word_warnings
from whyrank.text.analyzers import load_analyzer, recipe_for
from whyrank.text.matches import dropped_warnings, dropped_words

SHOP = ["这家商店星期天卖绿茶", "博物馆每天上午开门"]


@pytest.mark.parametrize("analyzer", ["han-bigram", "plain"])
@pytest.mark.parametrize(
    ("query", "unknown"),
    [
        ("商店星期天开门吗？", []),
        ("博物馆什么时候开门", []),
        ("茶", []),
        ("熊猫", ["熊猫"]),
        ("熊猫在博物馆吗", ["熊猫"]),
    ],
)
def test_chinese_is_warned_of_only_where_a_word_is_missing(analyzer, query, unknown):
    assert Index.build(SHOP, analyzer=analyzer).search(query).unknown_terms == unknown


def test_a_lone_character_is_told_that_only_pairs_are_searched():
    (line,) = dropped_warnings(load_analyzer(recipe_for("han-bigram")), "茶")
    assert "pairs" in line


@pytest.mark.parametrize(
    ("query", "english", "technical"),
    [
        ("rows WHERE a <> b", ["WHERE", "<>"], []),
        ("the .env file and -v", [".env", "-v"], []),
        ("the who", ["the", "who"], ["the", "who"]),
        ("prices in €", ["€"], ["€"]),
        ("How do I fire a kiln - and why?!", [], []),
        ("WHAT IS THE HEAT OF A KILN", [], []),
        ("C++ or C# by e-mail", [], []),
    ],
)
def test_what_looks_meant_and_is_dropped_is_named(query, english, technical):
    assert dropped_words(load_analyzer(recipe_for("english")), query) == english
    assert dropped_words(load_analyzer(recipe_for("technical")), query) == technical


@pytest.mark.parametrize(
    ("analyzer", "method", "parts"),
    [
        ("english", "bm25", '"gas kiln", -wood, glaz*'),
        ("technical", "bm25", '"gas kiln", glaz*'),
        ("english", "syntax | bm25", ""),
    ],
)
def test_syntax_without_its_stage_is_pointed_out(analyzer, method, parts):
    lines = word_warnings(
        bind(Index.build(["gas kiln"], analyzer=analyzer), method), '"gas kiln" "gas" -wood glaz* e-mail'
    )
    told = f'searched as plain words: {parts}. --method "syntax | bm25" reads the signs.'
    assert [line for line in lines if "plain words" in line] == [told] * bool(parts)


def test_stop_words_alone_are_said_to_be_dropped_and_not_unknown():
    (line,) = word_warnings(bind(Index.build(["the who"])), "the who")
    assert "drops all or part of: the, who" in line


def test_a_language_given_as_ocr_is_refused():
    with pytest.raises(InputError, match="follows the analyzer"):
        Index.build(["kiln"], ocr="deu")


def test_a_word_list_in_another_encoding_gets_a_remedy_that_works(tmp_path):
    (tmp_path / "stop.txt").write_text("kiln", encoding="utf-16")
    with pytest.raises(InputError, match=r"Save it as UTF-8\.$"):
        Index.build(["kiln"], stop_words=tmp_path / "stop.txt")


def test_a_stop_word_is_not_offered_since_it_would_find_nothing():
    (line,) = word_warnings(bind(Index.build(["kiln"]), "bm25"), "der klin")
    assert "Did you mean: kiln?" in line
