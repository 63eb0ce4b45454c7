import asyncio
import math

import pytest

import whyrank

pytestmark = pytest.mark.integration


def filters(*parts, condition="and"):
    stores = pytest.importorskip("llama_index.core.vector_stores")
    leaves = [stores.MetadataFilter(key=p[0], operator=p[1], value=p[2]) if isinstance(p, tuple) else p for p in parts]
    return stores.MetadataFilters(filters=leaves, condition=condition)


@pytest.fixture
def retriever(notes):
    module = pytest.importorskip("whyrank.integrations.llamaindex", exc_type=ImportError)
    return lambda **options: module.WhyrankRetriever(whyrank.Index.build(notes), **options)


def ids(retriever):
    return sorted(found.node_id for found in retriever.retrieve("kiln clay"))


def test_a_node_carries_its_score_source_and_true_citation(retriever):
    public = retriever(where="open=yes")
    (found,) = asyncio.run(public.aretrieve("kiln"))
    assert (found.score, found.text, found.metadata["citation"]) == (pytest.approx(math.log(2)), "kiln hot", "a")
    assert (found.node.ref_doc_id, found.node.start_char_idx, found.node.end_char_idx) == ("a", 0, 8)
    assert found.node.hash == public.retrieve("hot kiln")[0].node.hash


@pytest.mark.parametrize(
    ("parts", "condition"),
    [
        *(([("year", operator, 2021)], "and") for operator in ("==", "<", "<=", ">", ">=")),
        ([("year", "in", [2020, 2022])], "and"),
        ([("tags", "any", ["x", "z"])], "and"),
        ([("tags", "all", ["x", "y"])], "and"),
        ([("open", "==", "yes|no")], "and"),
        ([("open", "==", "yes"), ("year", ">", 2020)], "and"),
        ([("year", "==", 2020), ("year", "in", [2021])], "or"),
        ([("open", "==", "no"), ("year", ">", 2021)], "or"),
        ([], "or"),
    ],
)
def test_filters_choose_what_llamaindex_itself_chooses(retriever, notes, parts, condition):
    given, by_id = filters(*parts, condition=condition), {note["id"]: note for note in notes}
    passes = pytest.importorskip("llama_index.core.vector_stores.utils").build_metadata_filter_fn(by_id.get, given)
    assert ids(retriever(filters=given)) == list(filter(passes, by_id))


@pytest.mark.parametrize(
    ("parts", "condition", "message"),
    [
        ([("open", "!=", "no")], "and", "lack the field"),
        ([("open", "nin", ["no"])], "and", "lack the field"),
        ([("open", "==", "no")], "not", "lack the field"),
        ([("open", "text_match", "y")], "and", "no equal"),
        ([("open", "contains", "y")], "and", "part of a text"),
        ([("open", "in", "yes")], "and", "needs a list"),
        ([("open", "in", [])], "and", "cannot be a rule"),
    ],
)
def test_a_filter_that_no_policy_states_is_refused(retriever, parts, condition, message):
    with pytest.raises(whyrank.InputError, match=message):
        retriever(filters=filters(*parts, condition=condition))


def test_further_filters_only_narrow(retriever):
    public = retriever(filters=filters(filters(("open", "==", "yes"))))
    assert ids(public.narrow(where="open=no")) == []
    assert ids(public.narrow(filters=filters(("year", ">", 2020)))) == ["c"]
    assert ids(public) == ["a", "c"]


def test_an_excluded_successor_stays_out_of_the_prompt(notes, retriever):
    notes[0]["superseded_by"] = "b"
    (found,) = retriever(where="open=yes").retrieve("hot")
    assert "superseded_by: another document" in found.node.get_content("llm")


def test_a_path_in_place_of_an_index_is_refused(retriever):
    with pytest.raises(whyrank.InputError, match="takes an Index, not str"):
        type(retriever())("notes.index")


def test_a_node_is_evaluated_as_its_own_document_and_not_as_a_twin():
    module = pytest.importorskip("whyrank.integrations.llamaindex", exc_type=ImportError)
    index = whyrank.Index.build([{"id": name, "text": "kiln hot", "shelf": name} for name in "ab"])
    retrieve = module.WhyrankRetriever(index, where="shelf=b").retrieve
    report = whyrank.evaluate(index, [{"query": "kiln", "relevant": ["b"]}], methods={"b": retrieve}, measures=["RR"])
    assert report.to_dict()["runs"][0]["measures"] == {"RR": 1}
