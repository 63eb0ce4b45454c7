import asyncio
import math

import pytest

import whyrank

pytestmark = pytest.mark.integration
standard = pytest.importorskip("langchain_tests.integration_tests.retrievers")
WhyrankRetriever = pytest.importorskip("whyrank.integrations.langchain").WhyrankRetriever


@pytest.mark.asyncio
@pytest.mark.filterwarnings("ignore:.*not an async function")
class TestStandard(standard.RetrieversIntegrationTests):
    @property
    def retriever_constructor(self):
        return WhyrankRetriever

    @property
    def retriever_constructor_params(self):
        return {"index": whyrank.Index.build([f"kiln {number}" for number in range(5)])}

    @property
    def retriever_query_example(self):
        return "kiln"


def test_a_document_carries_its_score_and_true_citation(notes):
    (found,) = WhyrankRetriever(index=whyrank.Index.build(notes), where={"open": "yes"}).invoke("kiln")
    assert (found.id, found.page_content, found.metadata["year"]) == ("a", "kiln hot", 2020)
    assert (found.metadata["score"], found.metadata["citation"]) == (pytest.approx(math.log(2)), "a")


@pytest.mark.parametrize("name", ["where", "filter"])
@pytest.mark.parametrize(
    ("given", "ids"), [(None, ["a", "c"]), ({}, ["a", "c"]), ({"open": "no"}, []), ("year>2020", ["c"])]
)
def test_a_calls_filter_only_narrows(notes, name, given, ids):
    retriever = WhyrankRetriever(index=whyrank.Index.build(notes), where=iter(["open=yes"]))
    for found in (
        retriever.invoke("kiln clay", **{name: given}),
        asyncio.run(retriever.ainvoke("kiln clay", **{name: given})),
    ):
        assert [document.id for document in found] == ids


def test_a_misspelt_filter_is_an_error(notes):
    index = whyrank.Index.build(notes)
    with pytest.raises(ValueError, match="filters"):
        WhyrankRetriever(index=index, filters={"open": "yes"})
    with pytest.raises(whyrank.InputError, match="filters"):
        WhyrankRetriever(index=index).invoke("kiln", filters={"open": "yes"})


@pytest.mark.parametrize(
    ("successor", "where", "shown"), [("b", "open=yes", "another document"), ("c", "open=yes", "c"), ("b", None, "b")]
)
def test_a_successor_is_named_only_if_it_is_eligible(notes, successor, where, shown):
    notes[0]["superseded_by"] = successor
    (found,) = WhyrankRetriever(index=whyrank.Index.build(notes), where=where).invoke("hot")
    assert found.metadata["superseded_by"] == shown
