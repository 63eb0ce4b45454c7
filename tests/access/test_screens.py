"""A server's fixed policy against requests with either, ids and paths."""

import pytest

from whyrank import Document, File, Index, InputError
from whyrank.access.confined import Confined
from whyrank.access.screens import ScreenedStore
from whyrank.index.policy import parse_policy
from whyrank.search.index import store_of

FIXED = "path=open/* || owner=ann"


@pytest.fixture
def index():
    return Index.build(
        [
            File("open/a.md", "Kiln.", {"owner": "bob"}),
            File("shut/b.md", "Kiln.", {"owner": "ann"}),
            File("shut/c.md", "Kiln secret.", {"owner": "cy", "hidden": 1}),
        ]
    )


@pytest.fixture(params=["local", "screened"])
def served(request, index):
    if request.param == "local":
        return Confined(index, where=FIXED).current()
    return Index(ScreenedStore(store_of(index), parse_policy(FIXED)))


@pytest.mark.parametrize(
    "asked",
    [None, "path=*", "owner=cy || filetype=md", "doc_id=shut/c.md|shut/b.md||owner=bob", {"$or": [FIXED, "owner=cy"]}],
)
def test_no_request_widens_a_fixed_policy(served, asked):
    ranking = served.search("kiln secret", where=asked)
    assert (ranking.doc_ids, ranking.unknown_terms) == (["open/a.md", "shut/b.md"], ["secret"])
    assert ranking.facets("owner") == {"ann": 1, "bob": 1}
    assert served.explain("kiln", "shut/c.md", where=asked).cause == "missing_source"


def test_an_alternative_does_not_tell_a_hidden_field_from_none(served):
    def outcome(field):
        try:
            return served.search("kiln", where=f"{field}=1 || owner=bob").doc_ids
        except InputError as error:
            return str(error).replace(field, "FIELD")

    assert outcome("hidden") == outcome("absent")
    with pytest.raises(InputError, match="cannot test superseded_by"):
        served.search("kiln", where="owner=bob || superseded_by=shut/c.md")


def test_a_later_document_cannot_change_what_a_fixed_rule_means(index):
    confined = Confined(index, where="path!=shut/*")
    index.update(add=[File("shut/d.md", "---\npath: open\n---\nKiln.")])
    assert confined.search("kiln").doc_ids == ["open/a.md"]


def test_a_fixed_field_that_has_gone_admits_nothing_and_names_no_other():
    index = Index.build([])
    confined = Confined(index, where="group!=hr")
    index.update(add=[Document("a", "kiln", metadata={"hidden": 1})])
    assert confined.search("kiln").doc_ids == []
