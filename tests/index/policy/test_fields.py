"""The built-in fields, either, and facets."""

import gc
import os
import random
import unicodedata
import weakref
import zipfile
from datetime import UTC, datetime

import pytest

from whyrank import Document, Index, InputError
from whyrank.index.policy import parse_policy
from whyrank.index.policy.fields import Field
from whyrank.index.store import KEPT_VIEWS
from whyrank.index.sync import source_pass
from whyrank.index.views import facets
from whyrank.search.index import bind

FILES = {
    "menu.md": "2020-06-01",
    "hr/pay.md": "2024-01-31T23:30",
    "hr/old/pay [v2].TXT": "2019-05-05",
    "it/hr/kit.txt": "2024-02-01",
    unicodedata.normalize("NFD", "café/list.txt"): "2021-01-01",
}
MENU, PAY, OLD, KIT, CAFE = FILES


def write(folder, name, text, when=None):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, encoding="utf-8")
    if when:
        os.utime(folder / name, (0, datetime.fromisoformat(when).replace(tzinfo=UTC).timestamp()))


@pytest.fixture
def folder(tmp_path):
    for name, when in FILES.items():
        write(tmp_path / "share", name, "kiln", when)
    write(tmp_path / "share", "hr/rows.jsonl", '{"id": "row", "text": "kiln"}', "2022-01-01")
    return tmp_path / "share"


def eligible(index, where):
    return set(index.search("kiln", k=100, where=where).doc_ids)


def test_rules_know_each_files_path_folder_type_and_date(folder):
    index = Index.build(folder)
    index.update(add=[{"id": "loose", "text": "kiln"}])
    expected = {
        "path=hr/*": {PAY, OLD, "row"},
        "path=./hr/": {PAY, OLD, "row"},
        "path=HR/*": set(),
        "path!=hr/*": {MENU, KIT, CAFE},
        "path=**/hr/*.txt|*.md": {KIT, MENU, PAY},
        "path=hr/old/pay [v?].TXT": {OLD},
        "path=café/*": {CAFE},
        "folder=hr": {PAY, OLD, "row"},
        "folder!=hr/": {MENU, KIT, CAFE},
        "folder=.": {MENU},
        "filetype=.TXT": {OLD, KIT, CAFE},
        "file.type=jsonl|md": {MENU, PAY, "row"},
        "modified=2024-01-31": {PAY},
        "modified>2024-01-31": {KIT},
        "modified<2021": {MENU, OLD},
        "doc_id=loose|row": {"loose", "row"},
        "doc_id=LOOSE|hr/*": set(),
        "folder=it || doc_id=loose": {KIT, "loose"},
    }
    assert {rule: eligible(index, rule) for rule in expected} == expected
    for rule, doc_ids in expected.items():
        view = bind(index, "bm25", rule).view
        assert {each for each in [*FILES, "row", "loose"] if not view.policy.objection(view.document(each))} == doc_ids


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("path>3", "has no order"),
        ("modified=yesterday", "is a date"),
        ("extension=md", "Built in are doc_id and, for files, path, folder, filetype, modified"),
        ("folder=hr || it", "either of two rules"),
        ("path=" + "**/a" * 4, "more than 3 times"),
        ("path=" + "*a" * 1001, "1,000 wildcards"),
        (" || ".join(f"doc_id={number}" for number in range(101)), "100 alternatives"),
        ({"$or": []}, "list of policies"),
        ({"$or": [{"folder": "hr"}, {}]}, "none of them empty"),
        ({"$or": [["path=a", "path=b"]] * 30}, "over 100 rules"),
    ],
    ids=range(10),
)
def test_a_faulty_rule_names_its_remedy(folder, rule, message):
    with pytest.raises(InputError, match=message):
        eligible(Index.build(folder), rule)


@pytest.mark.filterwarnings("error")
def test_no_document_changes_what_a_built_in_name_means(folder):
    write(folder, "hr/a.md", "---\nFolder: reports\nfile.folder: reports\ndoc_id: menu.md\n---\nkiln")
    index = Index.build(folder)
    for rule, second in (("folder!=hr", "file.folder"), ({"folder": "reports"}, "own.folder"), ("doc_id=a", "doc.id")):
        with pytest.raises(InputError, match=f"ambiguous.*{second}"):
            eligible(index, rule)
    assert eligible(index, "file.folder!=hr") == eligible(index, "path!=hr/*") == {MENU, KIT, CAFE}
    assert eligible(index, "own.folder=reports") == eligible(index, "own.doc_id=menu.md") == {"hr/a.md"}
    assert eligible(index, "doc.id=menu.md") == {MENU}


def test_records_keep_a_built_in_name_where_there_are_no_files_to_tell_apart(tmp_path):
    write(tmp_path, "mail.jsonl", '{"id": "a", "text": "kiln", "folder": "in"}\n{"id": "b", "text": "kiln"}')
    assert eligible(Index.build(tmp_path), "folder=in") == {"a"}
    assert eligible(Index.build([{"id": "a", "text": "kiln", "path": "x/*"}]), "path=x/*") == {"a"}


def test_in_a_dictionary_only_a_paths_star_is_a_wildcard(folder):
    index = Index.build(folder)
    assert not any(eligible(index, where) for where in ({"folder": "*"}, {"filetype": "m?"}, {"path": "men?.md"}))
    assert eligible(index, {"path": "it/*"}) == eligible(index, {"folder": "it/"}) == {KIT}


def test_a_files_time_is_no_part_of_the_version(folder):
    before = Index.build(folder).info()["index_version"]
    os.utime(folder / MENU, (5, 5))
    assert Index.build(folder).info()["index_version"] == before


PEOPLE = [
    Document("a", "kiln", metadata={"group": ["hr", "it"], "owner": "ann", "year": 2019}),
    Document("b", "kiln", metadata={"group": "it", "owner": "DOM\\", "year": 2024}),
    Document("c", "kiln", metadata={"owner": "x || group=hr"}),
    Document("d", "kiln", metadata={"group": "hr or owner=ann", "owner": "=b"}),
]


@pytest.mark.parametrize(
    ("where", "doc_ids"),
    [
        ("group=hr||year>2020", "ab"),
        (["group=it || doc_id=c", "owner!=ann"], "bc"),
        ("group=hr or owner=ann", "d"),
        ({"$or": [{"group": "hr"}, {"doc_id": ["c", "z"]}]}, "ac"),
        ({"$or": [{"group": []}, {"owner": "ann"}]}, "a"),
        ({"$or": [{"group": "it", "year": 2024}, "owner=ann"], "year": [2019, 2024]}, "ab"),
        ({"$or": [{"$or": ["doc_id=a", "doc_id=b"]}, ["doc_id=c", "year>0"]]}, "ab"),
        (["year<2020", {"$or": ["group=it", "doc_id=c"]}], "a"),
        ({"owner": "x || group=hr"}, "c"),
        ({"$or": [{"owner": "DOM\\"}, {"owner": "=b"}]}, "bd"),
        ({"owner": ["DOM\\", "ann"]}, "ab"),
    ],
)
def test_either_admits_its_documents_and_reads_back_from_its_rules(where, doc_ids):
    index = Index.build(PEOPLE)
    assert eligible(index, where) == set(doc_ids)
    assert parse_policy(parse_policy(where).rules()) == parse_policy(where)


def test_an_explanation_gives_what_each_alternative_lacks():
    why = Index.build(PEOPLE).explain("kiln", "c", where="group=hr || doc_id=a")
    assert why.cause == "ineligible"
    assert "group=hr || doc_id=a excludes it: it has no group, and its doc_id is c" in why.why


def test_a_thousand_policies_leave_a_bounded_number_of_views():
    index = Index.build([Document(str(n), "kiln", metadata={"owner": f"u{n}"}) for n in range(1000)])
    views = weakref.WeakSet()
    for number in range(1000):
        views.add(bind(index, "bm25", {"owner": f"u{number}"}).view)
        if number % 50 == 0:
            assert index.search("kiln", where={"owner": f"u{number}"}).doc_ids == [str(number)]
    gc.collect()
    assert len(views) <= KEPT_VIEWS + 16


def test_facets_count_matching_documents_and_not_hits():
    index = Index.build(
        [
            Document("a", "Kiln one. Kiln two.", metadata={"team": ["HR", "hr", "it"], "n": 1.0}),
            Document("b", "Kiln.", metadata={"team": "hr", "n": 1}),
            Document("c", "Glaze.", metadata={"team": "hr", "n": True}),
            Document("d", "Clay.", metadata={"team": "art", "superseded_by": "c"}),
            Document("e", "Kiln."),
        ],
        chunk="sentence",
    )
    ranking = index.search("kiln glaze", k=1)
    assert list(ranking.facets("team").items()) == [("hr", 3), ("HR", 1), ("it", 1)]
    assert ranking.facets("n") == {"1": 2, "true": 1}
    assert index.search("kiln glaze", where="team!=it").facets("team") == {"hr": 2}
    assert index.search("zebra").facets("team") == {}
    with pytest.raises(InputError, match="The fields are: n, superseded_by, team"):
        ranking.facets("teem")
    with pytest.raises(InputError, match="may name an excluded document"):
        index.search("clay", where="team=art").facets("superseded_by")


def test_each_count_of_a_facet_is_what_its_rule_admits(folder):
    index = Index.build(folder)
    assert index.search("kiln").facets("folder") == {"hr": 3, ".": 1, "café": 1, "hr/old": 1, "it": 1, "it/hr": 1}
    for field in ("path", "folder", "filetype", "modified", "doc_id"):
        counts = index.search("kiln").facets(field)
        assert counts
        assert counts == {value: len(eligible(index, {field: value})) for value in counts}


def test_facets_from_columns_equal_the_plain_count():
    rng, values = random.Random(0), ["a", "A", " a", "b", "", None, 1, 1.0, 2.5, True, "true", ["a"], {"a": 1}]

    def document(number):
        value = rng.choice(values) if rng.random() < 0.5 else rng.sample(values, rng.randrange(4))
        return Document(str(number), " ".join(rng.choices(["Kiln.", "Clay."], k=rng.randrange(3))), "", {"x": value})

    index = Index.build(map(document, range(80)), chunk="sentence")
    index.update(add=map(document, range(70, 120)), remove=["3"])
    view = bind(index, "bm25").view
    for size in (0, 1, 10, 60):
        numbers = view.numbers[rng.sample(range(view.size), size)]
        documents = map(view.document, set(view.doc_ids(numbers)))
        assert list(facets.facet(view, lambda _, found=numbers: found, "x").items()) == list(
            facets.from_documents(documents, Field("x")).items()
        )


def test_a_field_may_have_any_name():
    names = ['say "hi"', "a\\b", "größe", "value", "a b"]
    index = Index.build([Document(name, "kiln", metadata={name: 1}) for name in names])
    assert [eligible(index, {name.upper(): 1}) for name in names] == [{name} for name in names]


def test_a_rule_on_an_archive_reaches_the_files_within(tmp_path):
    write(tmp_path, "a.txt", "kiln")
    with zipfile.ZipFile(tmp_path / "pay.zip", "w") as archive:
        archive.writestr("b.txt", "kiln")
        archive.writestr("c.md", "kiln")
    index = Index.build(tmp_path)
    assert (eligible(index, "path!=*.zip"), eligible(index, "filetype=md")) == ({"a.txt"}, {"pay.zip/c.md"})


def test_an_index_without_dates_says_how_to_get_them(folder, monkeypatch):
    monkeypatch.setattr(source_pass, "modified_second", lambda stamp: 0)
    with pytest.warns(UserWarning, match="Run `whyrank index`"):
        assert not eligible(Index.build(folder), "modified>2000")


@pytest.mark.parametrize("rule", ["folder!=HR", "path!=hr", "path!=Hr/*"])
@pytest.mark.filterwarnings("error")
def test_a_rule_that_excludes_files_is_read_as_widely_as_it_can_be_meant(folder, rule):
    assert eligible(Index.build(folder), rule) == {MENU, KIT, CAFE}


def test_a_rule_that_was_meant_to_exclude_files_and_excludes_none_is_warned_of(folder):
    with pytest.warns(UserWarning, match="excludes no file"):
        assert PAY in eligible(Index.build(folder), "path!=share/hr/*")
