import random

import pytest

from whyrank.text.alignment import Fingerprints, align

PAGE = """# Kilns

## Loading

Wear gloves. Load the **lower** shelf first, as [the guide](guide.md#load) says.

## Firing

Fire it to cone six for 1.5 hours. Guests are allowed near the kiln while it cools overnight.
"""
LOADING = "Load the **lower** shelf first, as [the guide](guide.md#load) says"
FIRING = "Fire it to cone six for 1.5 hours. Guests are allowed near the kiln while it cools overnight."


def held(text):
    return [PAGE[start:end] for start, end in align(text, PAGE).pieces]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("Load the lower\nshelf  first, as the guide says", LOADING + "."),
        ('<p>Load the <b>lower</b> shelf first, as <a href="guide.html">the guide</a> says.</p>', LOADING + "."),
        ("Document: kilns.md\n\n" + FIRING.upper(), FIRING),
        ("Kilns > Loading: " + FIRING, FIRING),
    ],
)
def test_spaces_markup_and_added_titles_change_no_place(text, place):
    assert held(text) == [place]


@pytest.mark.parametrize(("old", "new"), [("1.5", "15"), ("are allowed", "are not allowed"), ("six", "ten")])
def test_other_wording_leaves_a_gap(old, new):
    first, second = held(FIRING.replace(old, new))
    assert FIRING.startswith(first) and FIRING.endswith(second) and old not in first + second


def test_fingerprints_find_the_documents_that_a_scan_finds():
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefgh周é", k=draw.randint(2, 7))) for _ in range(60)]
    documents = [" ".join(draw.choices(words, k=draw.randint(0, 200))) for _ in range(30)]
    documents += documents[:5]
    fingerprints = Fingerprints(documents)
    for document in filter(None, documents * 4):
        start = draw.randrange(len(every := document.split()))
        text = " ".join(every[start : start + draw.choice([2, 6, 12, 100])])
        assert fingerprints.holders(text) == [place for place, each in enumerate(documents) if text in each]
        assert 1 in Fingerprints([documents[0], text]).parts_of(document)
    assert fingerprints.holders("Nothing like this stands in any of the documents, whatever its length.") == []
