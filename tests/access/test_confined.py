import math

import msgspec
import pytest

from whyrank import Index, InputError
from whyrank.access.confined import Confined
from whyrank.evaluation.cases import case_to_dict, cases_from_dicts
from whyrank.index.views.view import Store
from whyrank.search.index import rebuilt

OPEN = [
    {"id": "a", "text": "Kiln hot.", "seen": "all", "year": 2020},
    {"id": "c", "text": "Clay wet.", "seen": "all", "year": 2024, "superseded_by": "merger"},
]
SECRET = {"id": "merger", "text": "Kiln takeover.", "seen": "board", "buyer": "acme", "superseded_by": "a"}


class Remote(Store):
    """A store that is not a local one, as a cluster is not."""

    def __init__(self, store):
        self.store = store

    def view(self, policy):
        view = self.store.view(policy)
        view.version = "published"
        return view

    def refresh(self):
        return False

    def counts(self):
        return self.store.counts()


def confine(documents, remote=False, **options):
    index = Index.build(documents, chunk="sentence")
    return Confined(Index(Remote(index._store)) if remote else index, where="seen=all", **options)


def outcome(ask, confined):
    try:
        return msgspec.json.encode(ask(confined)).decode()
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(
    "ask",
    [
        lambda confined: confined.search("kiln takeover clay").to_dict(),
        lambda confined: confined.search("kiln", method="tfidf", where="seen=all|board").to_dict(),
        lambda confined: confined.search("kiln", where="seen=board").to_dict(),
        lambda confined: confined.search("kiln", where="buyer=x").to_dict(),
        lambda confined: confined.search("kiln", where="nothing=x").to_dict(),
        lambda confined: confined.explain("kiln", "merger"),
        lambda confined: confined.explain("kiln", "merger#0"),
        lambda confined: confined.explain("kiln", "c"),
        lambda confined: confined.passage("merger"),
        lambda confined: confined.passage("c"),
        lambda confined: confined.info(),
    ],
)
def test_an_excluded_document_is_answered_as_a_missing_one(ask, remote):
    assert outcome(ask, confine([*OPEN, SECRET], remote)) == outcome(ask, confine(OPEN, remote))


@pytest.mark.parametrize("remote", [False, True])
def test_an_excluded_successor_is_not_named_and_cannot_be_guessed(remote):
    confined = confine([*OPEN, SECRET], remote)
    assert confined.explain("kiln", "c").why == "It is superseded by another document."
    assert confined.search("clay")[0].metadata["superseded_by"] == "another document"
    with pytest.raises(InputError, match="cannot test superseded_by"):
        confined.search("clay", where="Superseded_By=merger")


def test_a_successor_that_can_be_seen_is_named():
    assert confine([*OPEN, SECRET | {"seen": "all"}]).explain("kiln", "c").why == "It is superseded by merger."


def test_a_request_narrows_the_policy_and_is_told_of_its_own_rule():
    confined = confine([*OPEN, SECRET])
    assert confined.search("kiln").scores == [pytest.approx(math.log(2))]
    assert confined.search("kiln clay", where="year>2020").doc_ids == ["c"]
    assert confined.explain("kiln", "a", where="year>2020").cause == "ineligible"


def test_another_chunking_stays_confined():
    index = rebuilt(confine([*OPEN, SECRET]).current(), chunk="words:1")
    assert index.search("kiln").doc_ids == ["a"]
    assert index.search("clay")[0].metadata["superseded_by"] == "another document"


@pytest.mark.parametrize("spec", ["bm25(synonyms=words.txt)", "bm25(synonyms=1)", "learned(model=m)", "dense"])
def test_a_request_names_no_file_and_no_model(spec):
    with pytest.raises(InputError, match=r"not offered here|no method"):
        confine(OPEN).search("kiln", method=spec)


def test_a_request_changes_numbers_of_a_spec_given_at_start():
    confined = confine(OPEN, methods=["bm25(synonyms=words.txt)"])
    assert confined.method() == "bm25(synonyms=words.txt)"
    assert confined.method("BM25(k1=2, synonyms=words.txt)") == "bm25(k1=2,synonyms=words.txt)"
    assert confined.method("bm25(b=0)") == "bm25(b=0)"


def test_new_commits_show_and_a_document_made_private_goes(tmp_path):
    Index.build(OPEN).save(tmp_path / "index")
    confined = Confined(Index.open(tmp_path / "index"), where="seen=all")
    assert confined.search("kiln").doc_ids == ["a"]
    Index.open(tmp_path / "index").update(add=[OPEN[0] | {"seen": "board"}, SECRET | {"seen": "all"}])
    assert confined.search("kiln").doc_ids == ["merger"]


def test_a_passage_is_read_with_its_neighbours():
    confined = confine([{"id": "d", "text": "One. Two. Three. Four.", "seen": "all"}])
    found = confined.search("two")[0].id
    assert confined.passage(found)["text"] == "Two."
    assert confined.passage(found, context=1)["text"] == "One. Two. Three."


def test_cases_lose_their_labels_on_documents_that_cannot_be_seen():
    quote = {"doc_id": "merger", "quote": "takeover"}
    cases = cases_from_dicts(
        [
            {"id": "secret", "query": "who buys us", "spans": [quote]},
            {"id": "mixed", "query": "kiln", "relevant": {"a": 1, "merger": 2}, "spans": [quote]},
        ]
    )
    shown = [case_to_dict(case) for case in confine([*OPEN, SECRET]).cases(cases)]
    assert shown == [{"id": "mixed", "query": "kiln", "relevant": {"a": 1}}]


@pytest.mark.parametrize("chunk", ["auto", "document", "sentence"])
def test_front_matter_does_not_name_an_excluded_successor(tmp_path, chunk):
    (tmp_path / "old.md").write_text("---\nseen: all\nsuperseded_by: merger.md\n---\nKiln hot.\n")
    (tmp_path / "merger.md").write_text("---\nseen: board\n---\nKiln sold.\n")
    confined = Confined(Index.build(tmp_path, chunk=chunk), where="seen=all")
    shown = str([confined.passage("old.md"), confined.search("kiln").to_dict(), confined.explain("kiln", "old.md")])
    assert "Kiln hot." in shown and "merger" not in shown
