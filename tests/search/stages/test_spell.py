import pytest

from whyrank import Index, InputError
from whyrank.search import vocabulary
from whyrank.text.spelling import speller

SPELL = "spell | bm25"
STUDIO = [
    "The thermocouple measures the temperature of the kiln.",
    "Glazes are running when the kiln is too hot.",
    "A crêpe texture, says the façade painter of Besançon.",
    "Set max_retries to 47 for the RAID controller.",
    "Form a bowl from the clay. Form it slowly, and form the rim last.",
    "A farm has clay.",
]


@pytest.fixture(scope="module")
def studio():
    return Index.build(STUDIO)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("kln", "kiln"),
        ("kilnn", "kiln"),
        ("Glazez", "glazes"),
        ("ruinning", "running"),  # As a document spells it, and not the stem.
        ("tmeperature", "temperature"),
        ("xemperature", "temperature"),
        ("thermocuopel", "thermocouple"),
        ("crepe", "crêpe"),
        ("besancon", "besançon"),
        ("thermo couple", "thermocouple"),
        ("kilntemperature", "kiln temperature"),
        ("thekiln", "the kiln"),
        ("fzrm", "farm"),  # The key beside it.
        ("fprm", "form"),
    ],
)
def test_a_slip_ranks_as_the_word_that_was_meant(studio, typed, meant):
    ranking = studio.search(f"hot {typed}", method="spell(weight=1) | bm25")
    assert ranking.corrections == {typed: meant}
    assert ranking == studio.search(f"hot {meant}", method="bm25")
    assert ranking.unknown_terms == []
    assert studio.search(f"hot {typed}", method="bm25").suggestions == {typed.lower(): meant}


@pytest.mark.parametrize(
    "query",
    [
        *["max_retrie", "48", "kiln2", "maxRetrie", "the RAIN", "--kilm", "kilm.txt", "runs", "zebra", "hasn't", "窑"],
        *["bowel", "clan", "firm", "dont", "min_retries", "ask Klay", "max_retries2"],
    ],
)
def test_real_words_names_codes_and_known_words_are_left_alone(studio, query):
    assert studio.search(query, method=SPELL).corrections == {}


CODE = ["Set max_connections.", "Call renewLibraryCard, or getUser.", "Pass --force.", "See core.hideDotFiles."]


@pytest.mark.parametrize(
    ("typed", "corrections", "first"),
    [
        ("max_conections", {"max_conections": "max_connections"}, ["0"]),
        ("MAX_CONECTIONS", {"MAX_CONECTIONS": "MAX_CONNECTIONS"}, ["0"]),
        ("renewLibaryCard()", {"renewLibaryCard": "renewLibraryCard"}, ["1"]),
        ("--froce", {"froce": "force"}, ["2"]),
        ("core.hideDotFlies", {"hideDotFlies": "hideDotFiles"}, ["3"]),
        ("hidedotfles", {"hidedotfles": "hidedotfiles"}, ["3"]),
        ("setUser", {}, ["0"]),
        ("--forge", {}, []),
    ],
)
def test_a_typo_in_an_identifier_is_mended(typed, corrections, first):
    ranking = Index.build(CODE).search(typed, method=SPELL)
    assert (ranking.corrections, ranking.doc_ids[:1]) == (corrections, first)


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("quick books", "Quickbooks"),
        ("log in", "login"),
        ("bluejay", "blue jay"),
        ("wifi", "wi fi"),
        ("color", "colour"),
    ],
)
def test_a_word_is_found_as_the_documents_write_it(typed, written):
    index = Index.build([f"Help with {written}.", "Help with a kiln.", "Quick and blue.", "Books on a jay.", "A log."])
    assert "0" in index.search(typed, method=SPELL).doc_ids
    assert "0" not in index.search(typed, method="bm25").doc_ids


@pytest.mark.parametrize(("typed", "written"), [("quick books", "Quickbooks"), ("power shot", "PowerShot")])
def test_a_name_that_is_only_written_as_one_word_outranks_a_part_of_it(typed, written):
    index = Index.build([f"See {written}.", "Old books.", "Power tools.", "A long shot.", "Quick help."])
    assert index.search(typed).doc_ids[0] == "0"


def test_a_real_word_is_never_suggested_away_but_an_earlier_index_ranks_as_it_did():
    earlier = Index.build(["a base"], analyzer="english", chunk="classic")
    assert earlier.search("bake", method=SPELL).corrections == {"bake": "base"}
    assert earlier.search("bake", method="bm25").suggestions == {}
    assert Index.build(["a base"]).search("bake", method=SPELL).corrections == {}


def test_a_query_of_known_words_loads_no_list_of_words(monkeypatch):
    monkeypatch.setattr(vocabulary, "lexicon_of", None)
    monkeypatch.setattr(speller, "real_words", None)
    assert Index.build(STUDIO).search("the hot kiln max_retries", method=SPELL).doc_ids


def test_the_commoner_neighbour_wins():
    index = Index.build(["bake", "cake", "cake"])
    assert index.search("oake", method=SPELL).corrections == {"oake": "cake"}


def test_no_word_or_spelling_of_an_ineligible_document_shows():
    texts = {True: ["The merger runs."], False: ["Layoffs are running.", "merges", "merges"]}
    index = Index.build([{"text": text, "open": shown} for shown in texts for text in texts[shown]])
    fresh = Index.build(texts[True])
    for query, meant in [("layofs", None), ("runnign", None), ("mergex", "merger")]:
        expected = {query: meant} if meant else {}
        assert index.search(query, method=SPELL, where={"open": True}).corrections == expected
        assert (
            index.search(query, method="bm25", where={"open": True}).suggestions
            == fresh.search(query, method="bm25").suggestions
            == expected
        )


def test_corrections_follow_updates():
    index = Index.build([{"id": "old", "text": "porcelain"}, {"id": "other", "text": "kiln"}])
    assert index.search("porcelian", method=SPELL).doc_ids == ["old"]
    index.update(add=[{"id": "new", "text": "stoneware"}], remove=["old"])
    assert index.search("porcelian stonewear", method=SPELL).corrections == {"stonewear": "stoneware"}


def test_a_word_that_a_synonym_rule_knows_is_not_corrected(studio, tmp_path):
    (tmp_path / "rules").write_text("bowlk, kiln\n")
    assert studio.search("bowlk", method=SPELL).corrections == {"bowlk": "bowl"}
    ranking = studio.search("bowlk glazez", method=f"spell | bm25(synonyms={tmp_path / 'rules'})")
    assert ranking.corrections == {"glazez": "glazes"}


def test_its_arguments_limit_and_weigh_the_corrections(studio):
    assert studio.search("crepe kln", method="spell(edits=0) | bm25").corrections == {"crepe": "crêpe"}
    assert studio.search("thermocuopel", method="spell(edits=1) | bm25").corrections == {}
    halved = studio.search("kln", method="spell(weight=0.5) | bm25").scores
    assert halved == [score / 2 for score in studio.search("kiln", method="bm25").scores]
    assert studio.search("crepe thekiln", method=SPELL) == studio.search(
        "crêpe the kiln", method="bm25"
    )  # These are no guesses.
    with pytest.raises(InputError, match="edits must be"):
        studio.search("kiln", method="spell(edits=3) | bm25")


def test_an_index_without_a_list_of_words_still_gets_the_near_ones(monkeypatch):
    monkeypatch.setattr(vocabulary, "lexicon_of", lambda view: None)
    ranking = Index.build(STUDIO).search("ruinning crepe thekiln", method=SPELL)
    assert ranking.corrections == {"ruinning": "running", "crepe": "crêpe", "thekiln": "the kiln"}


def test_a_real_word_is_not_taken_for_a_stop_word(studio):
    ranking = studio.search("teh oven is thin", method=SPELL)
    assert (ranking.corrections, ranking.unknown_terms) == ({"teh": "the"}, ["oven", "thin"])
    assert studio.search("oven", method="bm25").suggestions == {}


@pytest.mark.parametrize(
    ("typed", "found"),
    [("call 02079460958", "0"), ("5551234567", "1"), ("555 12345 67", "1"), ("07700 900123", "2"), ("2079460958", "")],
)
def test_a_long_number_is_found_however_its_digits_are_grouped(typed, found):
    index = Index.build(["Ann: 020 7946 0958", "Bob: (555) 123-4567", "Cy: 07700900123", "Room 020, box 555"])
    assert "".join(index.search(typed, 1).doc_ids) == found


def test_a_number_is_not_taken_from_an_ineligible_document():
    index = Index.build([{"text": "020 7946 0958", "seen": "staff"}, {"text": "020", "seen": "all"}])
    assert not index.search("02079460958", where="seen=all").corrections
