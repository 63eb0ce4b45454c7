import math
import random

import numpy as np
import pytest

from whyrank import Index
from whyrank.search.index import bind
from whyrank.search.support import conformal_threshold, support_of

NOTES = [
    {"id": "kiln", "text": "Fire the kiln slowly. The kiln cools overnight.", "open": True},
    {"id": "clay", "text": "Stoneware clay costs 18 euros.", "open": True},
    {"id": "glaze", "text": "The best glaze is stirred well.", "open": True},
    {"id": "lunch", "text": "Staff get pizza from Naples.", "open": False},
]


@pytest.fixture(scope="module")
def index():
    return Index.build(NOTES)


def test_the_value_as_by_hand():
    # Both chunks have 2 terms. A word in one of them has the idf ln 2, and an unknown one ln 6.
    weight, saturation = math.sqrt(math.log(2) / math.log(6)), 2 * (0.7 + 0.3 * 2 / 60)
    expected = 14.5 * weight / (1 + saturation) / math.sqrt(weight + 3.5 / 6) / 3.5
    assert Index.build(["kiln hot", "clay wet"]).search("kiln zebra").support.value == pytest.approx(expected)


@pytest.mark.parametrize("method", ["auto", "bm25", "tfidf", "rm3"])
def test_a_stray_word_is_weak_whatever_the_method_and_k_and_hits_are_still_returned(index, method):
    hits = index.search("best sourdough bread recipe", method=method)
    assert (hits.doc_ids, hits.support.weak) == (["glaze"], True)
    assert hits.support.why == (
        "the best hit holds 1 of the question's 4 words ('best'), "
        "and no document holds 'bread', 'recipe' or 'sourdough'"
    )
    assert hits.support == index.search("best sourdough bread recipe", 1).support
    assert not index.search("how slowly should the kiln cool?", method=method).support.weak


def test_only_eligible_documents_count(index):
    support = index.search("best pizza in naples", where={"open": True}).support
    assert support == Index.build(NOTES[:3]).search("best pizza in naples").support
    assert support.weak and "no document holds 'naples' or 'pizza'" in support.why
    assert not index.search("best pizza in naples").support.weak


def test_a_corrected_word_counts_and_is_named(index):
    typed, meant = (index.search(query).support for query in ("stonewear", "stoneware"))
    assert typed.value == meant.value
    assert typed.why.startswith("with 'stonewear' read as 'stoneware', ")


def test_the_one_mention_of_a_code_in_a_long_passage_is_not_weak():
    long = " ".join(f"word{letter}" for letter in "abcdefghij" * 40)
    assert not Index.build([f"{long} E4711", "kiln"], chunk="document").search("E4711").support.weak


def test_a_follow_up_is_judged_with_its_subject_and_a_new_subject_alone(index):
    history = [("user", "do you sell stoneware clay")]
    assert not index.search("and how much is that?", history=history).support.weak
    assert index.search("what about sourdough?", history=history).support.weak


@pytest.mark.parametrize("query", ["", "the of", "zebra"])
def test_no_hit_is_weak_under_any_threshold(index, query):
    method = bind(index)
    assert support_of(method, query, method.rank([query], 3)[0], -1.0)[:2] == (True, 0.0)


def test_a_threshold_of_the_setup_decides(tmp_path):
    Index.build(NOTES).save(tmp_path)
    (tmp_path / "whyrank.toml").write_text("support = 50.0")
    assert Index.open(tmp_path).search("kiln").support.weak


@pytest.mark.parametrize(
    ("texts", "answered", "other"),
    [
        (["Der Brennofen kühlt über Nacht ab.", "Der Ton ist nass."], "Wann kühlt der Brennofen ab?", "Pizza in Rom"),
        (["图书馆周末开放", "食堂提供午餐"], "图书馆周末开放吗", "那不勒斯最好的披萨店周围"),
    ],
)
def test_other_languages(texts, answered, other):
    assert [Index.build(texts).search(query).support.weak for query in (answered, other)] == [False, True]


def test_characters_and_their_pairs_count_as_parts_of_words():
    # Both chunks have 3 terms. The question has 窑 and 炉 and their pair, and then two unknown terms.
    known, saturation = math.sqrt(math.log(2) / math.log(6)), 2 * (0.7 + 0.3 * 3 / 60)
    held, asked = 3 * known / (1 + saturation) / 2.5, (3 * known + 3.5 / 6 + 1) / 2.5
    value = Index.build(["窑炉", "泥土"]).search("窑炉马").support.value
    assert value == pytest.approx(14.5 * held / math.sqrt(asked) / 3.5)


def test_a_qualified_name_is_held_where_its_members_are():
    index = Index.build([{"id": "a", "title": "pottery", "text": "Kiln.fire heats it."}, "Clay is wet."])
    assert (
        index.search("pottery.Kiln.fire").support.why
        == "the best hit holds the question's one word, 'pottery.Kiln.fire'"
    )
    assert index.search("pottery.Kiln.clay").support.weak


@pytest.mark.parametrize("shared", [0, 2])
def test_a_model_supports_a_paraphrase_even_if_it_finds_all_texts_alike(shared):
    def encoder(texts):
        def own(text):
            return np.random.default_rng(0 if "kiln" in text or "oven" in text else [*text.encode()]).normal(size=400)

        return [own(text) + shared for text in texts]

    index = Index.build(NOTES, encoder=encoder)
    assert [index.search(query, method="dense").support.weak for query in ("oven", "zebra")] == [False, True]


def test_the_conformal_threshold_calls_a_tenth_of_new_questions_weak():
    draw = random.Random(0)
    weak = [draw.random() < conformal_threshold([draw.random() for _ in range(19)]) for _ in range(4000)]
    assert sum(weak) / len(weak) == pytest.approx(2 / 20, abs=0.015)


def test_a_synonym_in_the_hit_counts_as_the_word(index, tmp_path):
    (tmp_path / "synonyms.txt").write_text("oven, kiln\n")
    support = index.search("oven", method=f'synonyms(file="{tmp_path}/synonyms.txt") | auto').support
    assert (support.weak, support.why) == (False, "the best hit holds the question's one word, 'oven'")


def test_the_hits_text_gives_the_same_support_as_the_postings(monkeypatch):
    draw, words = random.Random(0), ["kiln", "Kilns", "renewCard", "wi-fi", "the", "750ml", "clay", "周末"]
    texts = [" ".join(draw.choices(words, k=draw.randint(1, 9))) for _ in range(60)]
    index = Index.build({"id": str(at), "title": draw.choice(words), "text": t} for at, t in enumerate(texts[:30]))
    from_postings = [index.search(query).support for query in texts[30:]]
    monkeypatch.setattr("whyrank.search.support._FEW_POSTINGS", 0)
    monkeypatch.setattr("whyrank.search.support._POSTINGS_A_CHARACTER", 0)
    assert [index.search(query).support for query in texts[30:]] == from_postings


def test_small_talk_in_a_long_message_is_no_part_of_the_question(index):
    talk = "Good morning, I hope that you are well and that your family had a nice time last week. Thanks a lot, dear. "
    support = index.search(talk + "Does the kiln cool overnight?").support
    assert (support.weak, support.why) == (False, "the best hit holds all of the question's 3 words")


def test_greetings_and_thanks_are_no_part_of_the_question(index):
    polite = index.search("Hi, could you please tell me about stoneware clay? Thanks!").support
    assert polite.why == "the best hit holds both of the question's words"
    assert "'thanks'" in index.search("stoneware thanks page").support.why


def test_a_misspelt_identifier_is_supported_by_its_definition(tmp_path):
    (tmp_path / "a.md").write_text("## peak_heat\n\n" + "It says how warm the kiln gets in the end. " * 9)
    (tmp_path / "b.md").write_text("".join(f"## Step {n}\n\nMind the peak_heat.\n\n" for n in range(20)))
    support = Index.build(tmp_path).search("peak_haet").support
    assert (support.weak, "the query names what this chunk defines" in support.why) == (False, True)


def test_a_small_context_keeps_the_note():
    ranking = Index.build(["best " + "clay " * 80, "kiln"]).search("best pizza in naples")
    context = ranking.context(budget=40)
    assert (context.text.splitlines()[-1], context.size) == ("Note: these passages may not answer the question.", 40)


def test_two_words_are_held_where_they_stand_as_one():
    hits = Index.build(["Call getcwd.", "Get clay.", "The cwd is a long way off.", *["Dry pots."] * 20]).search(
        "get cwd"
    )
    assert (hits[0].doc_id, hits.support.weak, "holds both" in hits.support.why) == ("0", False, True)
