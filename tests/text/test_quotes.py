import random
import re

import pytest

from whyrank.text import quotes
from whyrank.text.quotes import places_of


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("Runs on LinuxWindows today", "Runs on Linux\nWindows today"),
        ("a w o r k shop", "a workshop"),
        ("a fireproof shelf", "a fire-proof shelf"),
        ("regular main-\ntenance", "regular maintenance"),
        ("regular main\u00adtenance", "regular maintenance"),
        ("made of millet12 and 106 grains", "made of millet[12] and 10^6 grains"),
        ("made of millet12 and 106 grains", "made of millet\u00b9\u00b2 and 10\u2076 grains"),
        ("Cone Heat 6 1222", "Cone | Heat\n6 | 1222"),
        ("the caf\u00b4e in Z\u00a8urich is na\u00a8\u0131ve", "the café in Zürich is naïve"),
        ("un r\u02c6ole compl`ete", "un rôle complète"),
        ("un caf\u00b4e", "un cafe\u0301"),
        ("Duties\nSweep up. Lock the door.", "Duties\n2.1 Sweep up.\n(b)\tLock the door."),
        ("In late autumn fit it", "In **late autumn** fit it"),
        ('don\'t say "hot" -- ever...', "don\u2019t say \u201chot\u201d \u2014 ever\u2026"),
        ("it\u2019s 5\u20139 feet", "it's 5-9 feet"),
        ("See the feeding page first", 'See [the feeding page](a_(b).md "Feed") first'),
        ("Run git add on R&D files", "Run `git add` on <b>R&amp;D</b> _files"),
        ("Call open or the docs now", "Call :func:`open` or `the docs <https://x.test/a>`_ now"),
        ("Set `max_size` to **ten** only", "Set max_size to ten only"),
        ("Note: wear gloves and a mask", "Note:\n> wear gloves\n> and a mask"),
        ("Bring clay tools", "Bring\n\u2022 clay\niv. tools"),
    ],
)
def test_a_quote_of_what_an_older_reader_gave_is_found(then, now):
    assert places_of(then, f"Before. {now} After.") == [(8, 8 + len(now))]


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ("store at 5 degrees", "store at -5 degrees"),
        ("takes 12 hours", "takes 1-2 hours"),
        ("Dogs are allowed", "Dogs are not allowed"),
        ("costs euros", "costs 20 euros"),
        ("2. Sweep up", "3. Sweep up"),
        ("the cafe", "the café"),
        ("^", "kiln"),
        ("takes 23 hours", "takes 2*3 hours"),
        ("takes 12 hours", "takes 1\u20132 hours"),
        ("git add <file> now", "git add <folder> now"),
    ],
)
def test_a_passage_that_says_something_else_is_not_the_quote(then, now):
    assert places_of(then, now) == []


def test_the_places_that_are_spelt_most_like_the_quote_win():
    assert places_of("re sign", "resign, re-sign, re  sign, re\nsign") == [(17, 25), (27, 34)]


def test_looking_a_quote_up_agrees_with_scanning_for_it(monkeypatch):
    monkeypatch.setattr(quotes, "_SCANNED_CHARACTERS", 0)
    draw = random.Random(0)
    for _ in range(300):
        text = "".join(draw.choices(["ab", "ab", "ab ", "周\n", "🔥"], [9, 9, 9, 1, 1], k=draw.randint(1, 80)))
        start = draw.randrange(len(text))
        wanted = "".join(text[start : start + draw.randint(1, 40)].split())
        pattern = r"\s*".join(wanted)
        expected = [match.span(1) for match in re.finditer(f"(?=({pattern}))", text)] if wanted else []
        assert list(quotes._squeezed(text, quotes._RESPACED).places(wanted)) == expected
