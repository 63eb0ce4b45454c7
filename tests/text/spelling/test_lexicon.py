import random

from rapidfuzz.distance import OSA

from whyrank.text.spelling import lexicon as lexicons
from whyrank.text.spelling.lexicon import Lexicon

PLAIN = str.maketrans({"é": "e", "œ": "oe", "ё": "е"})


def test_it_finds_the_words_that_comparing_with_each_finds():
    chance = random.Random(0)
    words = sorted({"".join(chance.choices("aeoéœkжё", k=chance.randint(2, 6))) for _ in range(1500)})
    lexicon = Lexicon("".join(f"{word}\0{word}_1\0" for word in words).encode())
    plain = {word: word.translate(PLAIN) for word in words}
    for _ in range(200):
        typed = "".join(chance.choices("aeokж", k=chance.randint(3, 7)))
        for edits in range(3):
            near = {word for word in words if OSA.distance(typed, plain[word]) == edits}
            assert set(lexicon.near(typed, edits)) == {
                word for word in near if edits < 2 or plain[word][:2] == typed[:2]
            }


def test_the_words_around_a_word_give_what_the_whole_lexicon_does(monkeypatch):
    chance = random.Random(1)
    spellings = "".join(
        "".join(chance.choices("aaekkoé._'", k=chance.randint(1, 7))) + "\0" for _ in range(600)
    ).encode()
    whole = Lexicon(spellings)
    monkeypatch.setattr(lexicons, "_SIFTED_BYTES", 0)
    for _ in range(60):
        typed = "".join(chance.choices("aeko", k=chance.randint(3, 7)))
        around = Lexicon(spellings).around(typed)
        for word, edits in [(typed, 0), (typed, 1), (typed, 2), (typed[:3], 0), (typed[-3:], 0)]:
            assert around.near(word, edits) == whole.near(word, edits)
    assert len(around.spellings) < len(spellings)
