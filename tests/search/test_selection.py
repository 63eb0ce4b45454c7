import random

import pytest

from whyrank import Index
from whyrank.search.copies import _Kept
from whyrank.search.index import bind
from whyrank.search.selection import SearchOptions, rank_documents, select

RULE = "Let the kiln cool for a whole day before you open its door, and wear the thick gloves that hang by the {}."


def test_collapse_shows_one_of_many_twins_and_fills_k_from_below():
    texts = [RULE.format("sink")] * 60 + [RULE.format("window")]
    texts.append("A kiln " + " ".join(f"shelf{number}" for number in range(30)))
    hits = Index.build(texts).search("kiln", k=2, collapse=True)
    assert hits.doc_ids == ["0", "61"]
    assert [len(hit.twins) for hit in hits] == [60, 0]


def test_collapse_keeps_texts_that_only_share_words():
    assert (
        len(Index.build(["the kiln heats the clay", "the clay heats the kiln", "kiln"]).search("kiln", collapse=True))
        == 3
    )


@pytest.mark.parametrize(("budget", "doc_ids"), [(3, ["0"]), (6, ["0"]), (7, ["0", "1"]), (8, ["0", "1", "2"])])
def test_a_budget_stops_before_the_hit_that_would_pass_it(budget, doc_ids):
    index = Index.build(["kiln hot dry", "kiln hot and big", "kiln"])
    assert index.search("kiln hot dry", method="keyword", budget=budget).doc_ids == doc_ids


def test_a_budget_below_the_best_hit_gives_the_reason():
    hits = Index.build(["周末开放"]).search("周末", budget=3)
    assert (list(hits), hits.reason) == ([], "over_budget")


def test_context_stays_inside_the_document():
    index = Index.build(["Before.", "One. Two kilns. Three. Four. Five.", "After."], chunk="sentence")
    hit = index.search("kiln")[0]
    assert [[chunk.text for chunk in side] for side in hit.context(2)] == [["One."], ["Three.", "Four."]]
    assert (hit.start, hit.end, hit.matches) == (5, 15, [(9, 14)])


def test_documents_count_once_however_many_chunks_they_have():
    method = bind(Index.build(["Kiln. " * 50, "A kiln is hot."], chunk="sentence"), "bm25")
    assert method.view.doc_ids(rank_documents(method, ["kiln"], 2)[0].numbers) == ["0", "1"]


def test_collapse_joins_one_text_cut_at_different_places_but_not_a_sentence_and_its_page():
    words = ["kiln", *(f"w{number}" for number in range(99))]
    texts = [" ".join(words[:count]) for count in (20, 60, 100)]
    hits = Index.build(texts).search("kiln", collapse=True)
    assert [(hit.doc_id, [twin.id for twin in hit.twins]) for hit in hits] == [("0", []), ("1", ["2"])]


def test_collapse_finds_the_copies_that_comparing_with_every_hit_finds(monkeypatch):
    rng = random.Random(0)
    pages = [[f"w{rng.randrange(12)}" for _ in range(40)] for _ in range(15)]
    cuts = (rng.choice(pages)[rng.randrange(3) : rng.randint(3, 40)] for _ in range(300))
    index = Index.build([" ".join(["kiln", *(word for word in cut if rng.random() > 0.03)]) for cut in cuts])
    method = bind(index, "bm25")
    fast = select(method, ["kiln w1"], 60, SearchOptions(collapse=True))[0]
    monkeypatch.setattr(_Kept, "_candidates", lambda self, keys, held: range(len(self)))
    plain = select(method, ["kiln w1"], 60, SearchOptions(collapse=True))[0]
    assert len(fast.copies) > 10
    assert (fast.numbers.tolist(), fast.copies) == (plain.numbers.tolist(), plain.copies)


@pytest.mark.parametrize("k", [3, 60])
def test_collapsing_many_queries_at_once_equals_collapsing_each(k):
    rng = random.Random(1)
    pages = [[f"w{rng.randrange(30)}" for _ in range(40)] for _ in range(25)]
    cuts = (rng.choice(pages)[rng.randrange(3) : rng.randint(3, 40)] for _ in range(300))
    method = bind(Index.build([" ".join(word for word in cut if rng.random() > 0.02) or "w0" for cut in cuts]), "bm25")
    queries, options = [f"w{n} w{n + 1}" for n in range(20)], SearchOptions(collapse=True)
    together, alone = select(method, queries, k, options), [select(method, [query], k, options)[0] for query in queries]
    assert all(chosen.copies for chosen in alone)
    assert [(each.numbers.tolist(), each.copies) for each in together] == [
        (each.numbers.tolist(), each.copies) for each in alone
    ]
