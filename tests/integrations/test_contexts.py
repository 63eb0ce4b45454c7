import copy
import pickle
from importlib import import_module

import pytest

from whyrank import Index, InputError

pytestmark = pytest.mark.integration


@pytest.fixture(params=["langchain", "llamaindex"])
def framework(request):
    pytest.importorskip({"langchain": "langchain_core", "llamaindex": "llama_index.core"}[request.param])
    return import_module(f"whyrank.integrations.{request.param}").WhyrankRetriever


def texts(retriever, query):
    if hasattr(retriever, "invoke"):
        return [document.page_content for document in retriever.invoke(query)]
    return [node.text for node in retriever.retrieve(query)]


def test_a_retriever_and_its_copies_give_the_context(framework):
    index = Index.build(["Dry it. Fire the kiln. Cool it. Sell it."], chunk="sentence")
    retriever = framework(index=index, budget=9, neighbours=2)
    assert retriever.context("kiln").text == "[1] 0\nDry it. Fire the kiln. Cool it."
    for each in (retriever, copy.deepcopy(retriever), pickle.loads(pickle.dumps(retriever))):  # noqa: S301 (our own)
        assert texts(each, "kiln") == ["Dry it. Fire the kiln. Cool it."]


def test_a_users_stages_serve_by_name_and_a_wrong_name_shows_at_once(framework):
    index = Index.build(["kiln", "a hot kiln"], rerankers={"longest": lambda query, texts: list(map(len, texts))})
    assert texts(framework(index=index, method="bm25 | longest"), "kiln") == ["a hot kiln", "kiln"]
    with pytest.raises((InputError, ValueError), match='Did you mean "longest"'):
        framework(index=index, method="bm25 | longst")
