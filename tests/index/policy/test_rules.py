import random
from datetime import date

import pytest

from whyrank import Document, Index, InputError
from whyrank.index.policy import parse_policy

METADATA = {
    "a": {"year": 999, "lang": "en", "on": "2021-03-03", "tags": ["x", "y"], "draft": True, "v": "3.10"},
    "b": {"year": 2020, "lang": "DE", "on": "4 March 2021 10:00", "tags": [], "draft": False, "v": "3.1"},
    "c": {"year": "2021", "lang": "a|b", "on": "2022-01-01", "price": "1,234.75", "size": "1,234"},
    "d": {"year": None, "price": 12.5, "seen": "01/02/2024"},
}


@pytest.fixture(scope="module")
def index():
    return Index.build([Document(doc_id, "kiln", metadata=fields) for doc_id, fields in METADATA.items()])


@pytest.mark.parametrize(
    ("where", "eligible"),
    [
        ("lang=en", "a"),
        (" LANG = de ", "b"),
        ("lang=en|de", "ab"),
        ("lang!=en", "bc"),
        ("lang!=en|de", "c"),
        (r"lang=a\|b", "c"),
        ({"lang": "a|b"}, "c"),
        ({"lang": ["en", "DE"]}, "ab"),
        ({"lang": ["en", "de"]}, "a"),
        ({"lang": " en"}, ""),
        ("lang==de", ""),
        ({"year": "2020"}, "b"),
        ({"year": "02020"}, ""),
        ({"price": "1234.75"}, ""),
        ({"lang": []}, ""),
        ("year>=2020", "bc"),
        ("year<2020", "a"),
        ("year=2020.0", "b"),
        ({"year": 2021}, "c"),
        (["year>999", "year<=2020"], "b"),
        ("on>2021-03-03", "bc"),
        ("on<=2021-03-04", "ab"),
        ("on<2021-03-04T09:00", "a"),
        ("on>=2022", "c"),
        ({"on": date(2021, 3, 4)}, "b"),
        ("tags=y", "a"),
        ("tags!=y", "b"),
        ({"draft": False}, "b"),
        ("draft=1", ""),
        ("v=3.10", "a"),
        ("price>1000", "c"),
        ("price=1234.75", "c"),
        ("price=12.50", "d"),
        ("price<1,000.00", "d"),
        ("size=1,234", "c"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_rule_admits_just_its_documents(index, where, eligible):
    assert "".join(index.search("kiln", where=where).doc_ids) == eligible


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("colour=red", r'"colour".*The fields are: draft, lang'),
        ("lang", "not a rule"),
        ("lang=", "not a rule"),
        ("year=>2020", "not a rule"),
        ("lang>en", "numbers and dates"),
        ("on>01/02/2024", "ambiguous"),
        ("seen>2024-01-15", r"seen>2024-01-15.*01/02/2024.*ambiguous"),
        ("size>5", r"size>5.*1,234.*ambiguous"),
        ("size=1234", "ambiguous"),
        ("price=1,234", "ambiguous"),
        ({"lang": None}, "cannot compare"),
    ],
)
def test_a_rule_that_cannot_be_judged_names_the_cause(index, where, message):
    with pytest.raises(InputError, match=message):
        index.search("kiln", where=where)


@pytest.mark.parametrize(("rule", "value"), [("n>10", "12 kg"), ("n>2021-01-01", 44280), ("n=2021-03-25", 44280)])
def test_a_value_that_cannot_be_compared_is_left_out_with_a_warning(rule, value):
    with pytest.warns(UserWarning, match=f'{rule} leaves out .*"{value}"'):
        assert not Index.build([{"text": "kiln", "n": value}]).search("kiln", where=rule)


def test_private_documents_affect_no_statistic():
    texts = {"a": "kiln hot", "b": "kiln secret", "c": "clay wet"}
    index = Index.build([{"id": doc_id, "text": text, "public": doc_id != "b"} for doc_id, text in texts.items()])
    hits = index.search("kiln secret", k=5, where={"public": True})
    assert [(hit.doc_id, round(hit.score, 6)) for hit in hits] == [("a", 0.693147)]
    assert hits.unknown_terms == ["secret"]


def test_a_policy_that_leaves_nothing_says_so(index):
    assert index.search("kiln", where="year>3000").reason == "no_eligible_documents"


@pytest.mark.parametrize("method", ["bm25", "tfidf", "keyword"])
def test_a_filtered_search_equals_a_fresh_index_bit_for_bit(method):
    rng = random.Random(0)
    words = [f"w{number}" for number in range(60)]
    documents = [
        {"id": str(number), "text": " ".join(rng.choices(words, k=rng.randrange(30))), "year": rng.randrange(5)}
        for number in range(150)
    ]
    whole = Index.build(documents, chunk="words:8")
    fresh = Index.build([document for document in documents if document["year"] >= 3], chunk="words:8")
    for query in (" ".join(rng.choices(words, k=4)) for _ in range(20)):
        hits = whole.search(query, k=30, method=method, where="year>=3")
        assert hits
        assert hits == fresh.search(query, k=30, method=method)


@pytest.mark.parametrize("author", [{"name": "Jo"}, [{"name": "Jo"}]])
@pytest.mark.parametrize(("where", "eligible"), [("author=Jo", ["b"]), ("author!=Jo", [])])
def test_a_nested_value_passes_no_rule_and_is_warned_of(author, where, eligible):
    index = Index.build([{"id": "a", "text": "kiln", "author": author}, {"id": "b", "text": "kiln", "author": "Jo"}])
    with pytest.warns(UserWarning, match="a field of its own"):
        assert index.search("kiln", where=where).doc_ids == eligible


def test_any_collection_of_values_means_any_of_them(index):
    assert index.search("kiln", where={"year": range(2020, 2022)}).doc_ids == ["b", "c"]
    with pytest.raises(InputError, match="cannot compare"):
        index.search("kiln", where={"year": lambda year: year > 2020})


def test_of_two_spellings_in_one_document_an_earlier_rule_does_not_choose():
    both = {"a": {"lang": "de", "LANG": "ru"}, "b": {"lang": "ru", "LANG": "de"}}
    index = Index.build(Document(doc_id, "kiln", metadata=fields) for doc_id, fields in both.items())
    assert [index.search("kiln", where=f"{name}=de").doc_ids for name in ("lang", "LANG", "Lang")] == [
        ["a"],
        ["b"],
        ["b"],
    ]


def tenants(*names):
    return Index.build([Document(name, "kiln", metadata={"tenant": name, "n": n}) for n, name in enumerate(names)])


def test_a_typed_rule_forgives_letter_case_only_where_one_value_fits():
    index = tenants("aB3x", "Ab3X", "Zed")
    found = {rule: index.search("kiln", where=rule).doc_ids for rule in ("tenant=aB3x", "tenant=ZED", "tenant!=AB3X")}
    assert found == {"tenant=aB3x": ["aB3x"], "tenant=ZED": ["Zed"], "tenant!=AB3X": ["Zed"]}
    assert not index.search("kiln", where=["n>0", "tenant=aB3x"])  # An earlier rule does not leave one value to fit.
    with pytest.raises(InputError, match="several values") as refusal:
        index.search("kiln", where="tenant=ab3x")
    assert "Ab3X" not in str(refusal.value)
    index.update(remove=["Ab3X"])
    assert index.search("kiln", where="tenant=ab3x").doc_ids == ["aB3x"]
    assert not index.search("kiln", where={"tenant": "ab3x"})


def test_any_dictionary_reads_back_from_its_rules():
    rng, pieces = random.Random(0), [*'aA =!<>|\\"\n', "||", "[]", "é", "\\|", "\u00a0"]

    def text():
        return "".join(rng.choices(pieces, k=rng.randrange(5)))

    for _ in range(2000):
        choices = [{text(): [text() for _ in range(rng.randrange(3))]} for _ in range(rng.randint(1, 3))]
        policy = parse_policy({"$or": choices})
        assert parse_policy(policy.rules()) == policy


@pytest.mark.filterwarnings("error")
def test_no_message_tells_of_a_document_that_another_rule_excludes():
    index = Index.build(
        [
            {"id": "a", "text": "kiln", "group": "staff", "size": 3, "seen": "2024-05-05"},
            {"id": "b", "text": "kiln", "group": "hr", "size": "9 secret", "seen": "01/02/2024", "salary": 1},
        ]
    )
    assert index.search("kiln", where=["size>1", "seen>2020", "group=staff"]).doc_ids == ["a"]
    ranking = index.search("kiln", where="group=staff")
    for where in (["nope=1", "group=staff"], "nope=1 || group=staff"):
        with pytest.raises(InputError, match=r"The fields are: group, seen, size\."):
            index.search("kiln", where=where)
    with pytest.raises(InputError, match=r"The fields are: group, seen, size\."):
        ranking.facets("nope")
    assert ranking.facets("salary") == {}
