import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whyrank.text.words import count_words, word_edges, word_spans


@pytest.mark.parametrize(
    ("text", "count"),
    [("", 0), ("don't re-fire\tit", 3), ("图书馆", 3), ("コーヒー", 4), ("ข้าว", 3), ("가마 온도", 2), ("用C++写", 3)],
)
def test_a_word_is_a_run_or_an_unspaced_grapheme(text, count):
    assert count_words(text) == count


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(max_codepoint=127)) | st.text())
def test_the_count_agrees_with_the_spans(text):
    assert count_words(text) == len(word_spans(text, 0, len(text)))


@settings(derandomize=True, deadline=None)
@given(st.text(st.sampled_from("ab é→я \n\t\xa0\x1c\x85\u2003\u200b\u2028"), min_size=1) | st.text(min_size=1))
def test_the_edges_agree_with_the_spans(text):
    text *= 250 // len(text) + 1
    assert list(zip(*word_edges(text, 3, len(text) - 2), strict=True)) == word_spans(text, 3, len(text) - 2)
    assert count_words(text) == len(word_spans(text))
