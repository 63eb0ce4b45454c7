import pytest
from spellchecker import SpellChecker

from whyrank.text.spelling.typos import real_words
from whyrank.text.tokens import fold


@pytest.mark.parametrize(("language", "code"), [("english", "en"), ("russian", "ru"), ("persian", "fa")])
def test_the_dictionaries_are_read_as_their_own_library_reads_them(language, code):
    known = SpellChecker(language=code).word_frequency.dictionary
    words = sorted(known)
    for word in map(fold, [*words[::400], words[-1]]):
        for asked in (word, word + "q", word[:-1]):
            assert (asked in real_words(language)) == (asked in known)
