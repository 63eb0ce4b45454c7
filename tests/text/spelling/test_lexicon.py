import random

from rapidfuzz.distance import OSA

from whyrank.text.spelling.lexicon import Lexicon

PLAIN = str.maketrans({"é": "e", "œ": "oe", "ё": "е"})


def test_it_finds_the_words_that_comparing_with_each_finds():
    chance = random.Random(0)
    words = sorted({"".join(chance.choices("aeoéœkжё", k=chance.randint(2, 6))) for _ in range(1500)})
    lexicon = Lexicon("".join(f"{word}\0{word}_1\0" for word in words))
    plain = {word: word.translate(PLAIN) for word in words}
    for _ in range(200):
        typed = "".join(chance.choices("aeokж", k=chance.randint(3, 7)))
        for edits in range(3):
            near = {word for word in words if OSA.distance(typed, plain[word]) == edits}
            assert set(lexicon.near(typed, edits)) == {
                word for word in near if edits < 2 or plain[word][:2] == typed[:2]
            }
