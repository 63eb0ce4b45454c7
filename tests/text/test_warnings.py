import pytest

from whyrank import Index
from whyrank.text.analyzers import load_analyzer, recipe_for
from whyrank.text.dropped import dropped_warnings, dropped_words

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
