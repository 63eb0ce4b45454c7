"""The default analyzer: names however they are typed, and the documents' own language."""

import random

import numpy as np
import pytest

from whyrank import Index
from whyrank.index.policy import NO_POLICY
from whyrank.index.write import revision
from whyrank.search.index import view_of
from whyrank.text.analyzers import load_analyzer, recipe_for
from whyrank.text.languages import SAMPLES, collection_language
from whyrank.text.phrases import phrase_tokens, tokens_in_order

AUTO = load_analyzer(recipe_for("auto"))


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("The running shoes", "run shoe"),
        ("getHTTPHeaders", "getHTTPHeaders gethttphead get http header"),
        ("core.hideDotFiles", "core.hidedotfiles hideDotFiles core hidedotfil hide dot file"),
        ("max_connections", "max_connections max connect maxconnect"),
        ("--no-ff -X -x", "--no-ff no-ff ff noff -X x -x x"),
        ("HAVING having IT's", "HAVING IT"),
        ("C++ v3.11", "c++ c v3.11 v 3.11 3 11"),
        ("1,000 10-20 555-1234", "1,000 1 000 1000 10-20 10 20 555-1234 555 1234 5551234"),
        ("1,299.50", "1,299.50 1 299.50 1299.50 1299 299 50"),
        ("AT&T I/O and/or", "at&t t att i/o o io"),
        ("a ->> b -- **c** ##", "->> b c"),
        ("9f3a77c0d1", "9f3a77c0d1"),
    ],
)
def test_a_name_gives_itself_its_words_and_its_parts(text, terms):
    assert AUTO.terms(text) == terms.split()


@pytest.mark.parametrize(
    "forms",
    [
        ["wi-fi", "wi fi", "WiFi"],
        ["wi\u2011fi", "wifi"],
        ["E-4711", "E4711", "E 4711"],
        ["750ml", "750 ml"],
        ["1.5l", "1.5 l"],
        ["user_name", "userName", "user-name", "user name"],
        ["node.js", "nodejs"],
        ["--force", "force"],
        ["1,000", "1000"],
    ],
)
def test_each_spelling_finds_the_others_and_itself_first(forms):
    index = Index.build([f"new {form} here" for form in [*forms, "kiln"]])
    for place, form in enumerate(forms):
        hits = index.search(form, method="bm25")
        assert (hits.doc_ids[0], len(hits)) == (str(place), len(forms))
        assert hits.scores[0] > hits.scores[1]


def test_a_quantity_is_not_taken_for_its_neighbour():
    index = Index.build(["Bottle, 250 ml", "Bottle of steel, 750 ml", "Bottle, 7.50 l"])
    hits = index.search("bottle 750ml", method="bm25")
    assert (hits.doc_ids[0], hits.unknown_terms) == ("1", [])


@pytest.mark.parametrize(
    ("query", "terms"),
    [
        ("rows HAVING a count", ["row", "HAVING", "count"]),
        ("HOW DO I FIRE A KILN", ["fire", "kiln"]),
        ("having", ["HAVING"]),
        ("and what about it", []),
    ],
)
def test_a_stop_word_is_asked_for_only_where_it_looks_meant(query, terms):
    assert list(AUTO.counts(query)) == terms


def test_initials_count_as_the_word_that_they_spell():
    assert Index.build(["U.S. taxes", "UK taxes"]).search("u.k. taxes").doc_ids == ["1", "0"]


def texts(seed, count):
    rng = random.Random(seed)
    pieces = [*"abAB01  .._'+#--&/,", "the", "THE", "kilns", "'s", "é", "图书", ",000", "1.5"]
    return ["".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(count)]


def test_phrases_see_the_general_words_and_can_rely_on_their_terms():
    english = load_analyzer(recipe_for("english"))
    for text in texts(0, 3000):
        words = phrase_tokens(AUTO, text)
        assert words == phrase_tokens(english, text)
        assert {term for word in words for term in AUTO.held_terms(word)} <= set(AUTO.terms(text))
        assert words == tuple(word for token in tokens_in_order(AUTO, text) for word in AUTO.words_of(token))


def test_many_tokens_at_once_give_what_each_gives():
    tokens = AUTO.tokens(" ".join([*texts(3, 3000), "CPUs ÉCole Straße ǅa AbÉ"]))
    for rows, of_one in zip(AUTO.analyze_all(tokens), (AUTO.terms_of, AUTO.words_of), strict=True):
        expected = [(place, string) for place, token in enumerate(tokens) for string in of_one(token)]
        assert sorted(zip(rows.tokens.tolist(), rows.strings, strict=True), key=lambda pair: pair[0]) == expected


def test_the_short_cuts_for_plain_words_give_what_the_full_rules_do():
    english = load_analyzer(recipe_for("english"))
    for text in texts(4, 3000):
        for analyzer in (AUTO, english):
            assert analyzer.tokens(text) == [token for token, _, _ in analyzer.scan(analyzer.fold(text))]
        for token in AUTO.tokens(text):
            exact, words, parts = AUTO.forms(token)
            assert AUTO.terms_of(token) == (*exact, *AUTO.stems(words + parts))


def test_compiled_queries_score_as_plain_ones(monkeypatch):
    corpus, queries, found = texts(1, 300), [*texts(2, 300), "the", "THE A B THE AB"], []
    for choice in ("never", "always"):
        monkeypatch.setenv("WHYRANK_KERNELS", choice)
        found.append([(h.doc_ids, h.scores) for h in Index.build(corpus).search_many(queries, method="bm25")])
    assert found[0] == found[1]


GERMAN = [
    "Die Häuser stehen an der Straße, und sie sind alt.",
    "Wir haben den Ofen mit Holz geheizt, weil es kalt war.",
    "Das Brot wird von einem Bäcker gebacken.",
]
ENGLISH = ["The houses stand by the road, and they are old.", "We fired the kiln with wood, as it was cold."]


@pytest.mark.parametrize(
    ("language", "corpus"),
    [
        ("german", GERMAN),
        ("german", GERMAN + ENGLISH),
        ("english", GERMAN[:2] + ENGLISH),
        ("english", GERMAN[:1]),
        ("english", ["de la Cruz", "van der Berg", "x = a + y * e", "Los Angeles, LA"] * 9),
        ("english", [*GERMAN, *["kiln 1200"] * 30]),
        ("french", ["Le four est chaud et nous attendons dans la cour, avec les pots qui sont sur une table."]),
        ("swedish", ["Ugnen är varm och vi väntar på att den ska svalna, men det går inte fort för oss."]),
        ("russian", ["Печь горячая, и мы ждём, когда она остынет, но это не быстро для нас и для них."]),
        ("chinese", ["图书馆周末开放，可以用 USB 借书。"]),
        ("japanese", ["図書館でコーヒーを飲むことができます。"]),
        ("thai", ["ห้องสมุดเปิดในวันหยุดสุดสัปดาห์"]),
    ],
)
def test_only_clear_signs_make_another_language(language, corpus):
    assert collection_language(corpus) == language


def test_the_language_is_stored_and_follows_updates_as_a_fresh_build_would(tmp_path):
    german = [{"id": f"de{place}", "text": text} for place, text in enumerate(GERMAN)]
    english = [{"id": f"en{place}", "text": text} for place, text in enumerate(ENGLISH)]
    Index.build(english, protect=["Holz"]).save(tmp_path)
    index = Index.open(tmp_path)
    for change, documents, language in [
        ({"add": german[:2]}, english + german[:2], "english"),
        ({"add": german[2:]}, english + german, "german"),
        ({"remove": ["de0", "de1", "de2", "en0", "en1"]}, [], "english"),
        ({"add": german}, german, "german"),
    ]:
        index.update(**change)
        facts, fresh = Index.open(tmp_path).info(), Index.build(documents, protect=["Holz"]).info()
        assert (facts["language"], facts["index_version"]) == (language, fresh["index_version"])
    assert index.search("ein Haus", method="bm25").doc_ids == ["de0"]


def test_a_named_language_stays():
    assert Index.build(GERMAN, analyzer="auto:english").info()["language"] == "english"
    assert Index.build(ENGLISH, analyzer="auto:german").analyze("die Häuser-Zeile")[1:3] == ["haus", "zeil"]


@pytest.mark.parametrize("count", [100, 200, 3000])
def test_the_sample_for_the_language_is_the_documents_with_the_lowest_fingerprints(count):
    snapshot = view_of(Index.build(texts(5, count))).snapshot
    (segment,) = (part.segment for part in snapshot.parts)
    lowest = np.argsort(segment.arrays["fingerprints"])[:SAMPLES].tolist()
    assert revision._sample(snapshot, NO_POLICY) == {(segment, number) for number in lowest}
