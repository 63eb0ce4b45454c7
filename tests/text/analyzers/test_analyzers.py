""""""

import pytest

from whyrank import Index, InputError
from whyrank.index.settings import default_settings
from whyrank.text.analyzers import load_analyzer, recipe_for, with_word_lists
from whyrank.text.matches import find_matches


def build(**texts):
    return Index.build([{"id": doc_id, "text": text} for doc_id, text in texts.items()])


@pytest.mark.parametrize(
    ("analyzer", "text", "terms"),
    [
        ("english", "The running shoes", ["run", "shoe"]),
        ("english", "system index copy run", ["system", "index", "copi", "run"]),
        ("english", "the kiln’s door", ["kiln", "door"]),
        ("english", "fire\u00adclay", ["fireclay"]),
        ("german", "die Häuser und Katzen", ["haus", "katz"]),
        ("russian", "книги", ["книг"]),
        ("plain", "The running Shoes", ["the", "running", "shoes"]),
        ("plain", "C++ 3.11.7", ["c++", "c", "3.11.7", "3", "11", "7"]),
        ("plain", "max_connections", ["max_connections", "max", "connections"]),
        ("plain", "한국어", ["한국", "국어"]),
        ("ascii", "The book is NOT no books-47", ["book", "not", "no", "books", "47"]),
        ("alphabetic", "The B2B books", ["the", "b", "b", "books"]),
        ("han-bigram", "红色小圆形", ["红色", "色小", "小圆", "圆形"]),
        ("han-bigram", "红，色 小", ["红色", "色小"]),
        ("han-bigram", "Red Circle 2", ["redcircle2"]),
    ],
)
def test_each_analyzer_follows_its_recipe(analyzer, text, terms):
    assert Index.build([], analyzer=analyzer).analyze(text) == terms


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("cre\u0300me", "crème"),
        ("４７", "47"),
        ("Straße", "STRASSE"),
        ("İzmir", "izmir"),
        ("图书馆周末开放", "周末"),
        ("图书馆周末开放", "馆"),
        ("set max_connections", "connections"),
        ("図書館でコーヒーを飲む", "コーヒー"),
    ],
)
def test_a_query_finds_another_spelling_or_a_part(text, query):
    assert build(a=text, b="clay").search(query).doc_ids == ["a"]


@pytest.mark.parametrize(
    ("exact", "others"),
    [
        ("दिन", ["दान"]),
        ("ข้าว", ["ข่าว"]),
        ("vitamin k", ["vitamin d"]),
        ("C++", ["C", "C#"]),
        ("C#", ["C", "C++"]),
        ("3.11.7", ["7.11.3"]),
        ("max_connections", ["max pool connections"]),
    ],
)
def test_the_exact_word_comes_first_with_no_tie(exact, others):
    hits = Index.build([*others, exact]).search(exact)
    assert hits[0].text == exact
    assert all(score < hits[0].score for score in hits.scores[1:])


def test_a_huge_token_is_dropped_and_reported():
    with pytest.warns(UserWarning, match=r"x+… \([0-9,]+ characters"):
        index = build(a="x" * 1_000_000 + " kiln")
    assert index.search("kiln")[0].matches == [(1_000_001, 1_000_005)]


@pytest.mark.parametrize("analyzer", ["ascii", "alphabetic", "han-bigram"])
def test_a_narrow_analyzer_reports_what_it_cannot_read(analyzer):
    with pytest.warns(UserWarning, match="печь"):
        index = Index.build(["kiln, печь"], analyzer=analyzer)
    assert index.search("kiln, печь").unknown_terms == ["печь"]


def test_an_unknown_analyzer_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"klingon.*plain.*german"):
        recipe_for("klingon")


@pytest.mark.parametrize(
    ("analyzer", "text", "query", "marked"),
    [
        ("english", "Kilns and a kiln.", "kiln", ["Kilns", "kiln"]),
        ("english", "🔥 Straße ﬁre cre\u0300me", "fire crème", ["ﬁre", "cre\u0300me"]),
        ("english", "İİİ kiln", "kiln", ["kiln"]),
        ("english", "图书馆周末开放", "周末开", ["周末开"]),
        ("ascii", "İİİ kiln", "kiln", ["kiln"]),
        ("han-bigram", "红 色，小圆形", "小圆", ["小圆"]),
    ],
)
def test_matches_are_offsets_into_the_unfolded_text(analyzer, text, query, marked):
    loaded = load_analyzer(recipe_for(analyzer))
    assert [text[start:end] for start, end in find_matches(loaded, text, loaded.terms(query))] == marked


MANUAL = {
    "unless": "An UNLESS clause guards the rule.",
    "prose": "Nothing happens unless the rule is loaded, and the clause of the licence says so.",
    "contains": "The operator @> tests containment.",
    "contained": "The operator <@ tests the reverse.",
    "gpus": "Idle GPUs are switched off.",
    "env": "Keep secrets in the .env file, which the loader reads when it starts.",
    "bare": "The env command.",
    "upper": "Pass -X to skip the start-up file.",
    "lower": "Pass -x to expand rows.",
    "flag": "With --dry-run nothing at all is written to any disk.",
    "apart": "A dry run.",
    "camel": "Call fetchRemoteBranch first.",
}


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("UNLESS", "unless"),
        ("what does @> mean?", "contains"),
        ("<@?", "contained"),
        ("GPU", "gpus"),
        ("gpus", "gpus"),
        (".env", "env"),
        ("-X", "upper"),
        ("-x", "lower"),
        ("--dry-run", "flag"),
        ("remote branches", "camel"),
        ("fetchremotebranch", "camel"),
    ],
)
def test_technical_finds_keywords_operators_flags_and_identifiers(query, first):
    hits = Index.build([{"id": key, "text": text} for key, text in MANUAL.items()], analyzer="technical").search(query)
    assert hits.doc_ids[0] == first
    assert all(score < hits[0].score for score in hits.scores[1:])


@pytest.mark.parametrize(
    ("query", "terms"),
    [
        ("for loop", ["for", "loop"]),
        ("what is the loop for in a kiln?", ["loop", "kiln"]),
        ("what is the `for` loop in a kiln?", ["for", "loop", "kiln"]),
        ("what is the loop FOR in a kiln?", ["loop", "for", "FOR", "kiln"]),
        ("10⁶", ["10", "6"]),
    ],
)
def test_technical_asks_for_a_keyword_only_where_it_looks_meant(query, terms):
    assert list(load_analyzer(recipe_for("technical")).counts(query)) == terms


@pytest.mark.parametrize(
    ("name", "text", "terms"),
    [
        ("english", "The news of AT&T and the kilns", ["news", "of", "at&t", "and", "kilns"]),
        ("english", "New\n York's .NET, not asp.net", ["new york", "s", ".net", "not", "asp.net", "asp", "net"]),
        ("technical", "THE At&t KILNS fired", ["at&t", "kilns", "fire"]),
        ("ascii", "the AT&T cat&tail", ["at&t", "cat", "tail"]),
        ("han-bigram", "去图书馆吧", ["图书馆"]),
    ],
)
def test_any_analyzer_takes_a_stop_list_and_protected_terms(name, text, terms):
    protect = ["kilns", "AT&T", ".NET", "New York", "图书馆"]
    assert load_analyzer(with_word_lists(recipe_for(name), stop_words=["The"], protect=protect)).terms(text) == terms


def test_lists_are_read_as_people_write_them_and_stay_with_the_index(tmp_path):
    (tmp_path / "stop").write_bytes("\ufeff# Solr's comment\r\nKiln, clay | Snowball's\r\n\r\n".encode())
    (tmp_path / "protect").write_text("# Names\nC#\n#include\n  Running  # a club\n")
    Index.build(["x"], stop_words=tmp_path / "stop", protect=str(tmp_path / "protect")).save(tmp_path / "index")
    index = Index.open(tmp_path / "index")
    assert index.analyze("the kiln running C# #include") == ["the", "running", "c#", "#include"]
    assert (index.info()["stop_words"], index.info()["protect"]) == (["clay", "kiln"], ["#include", "c#", "running"])
    listed = Index.build(["x"], stop_words=["clay", "kiln"], protect=["running", "#include", "C#"])
    assert listed.info()["index_version"] == index.info()["index_version"] != Index.build(["x"]).info()["index_version"]


def test_lists_outlast_another_analyzer_and_can_be_undone():
    own = default_settings().changed(stop_words=[], protect=["häuser"])
    assert own.changed(analyzer="german").analyzer.terms("die Häuser") == ["die", "häuser"]
    assert own.changed(stop_words="", protect="") == default_settings()


@pytest.mark.parametrize(
    ("given", "message"), [("english", "no such file"), ([3], "strings"), (True, "list"), (["x" * 300], "limit")]
)
def test_a_bad_list_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Index.build(["x"], stop_words=given)
