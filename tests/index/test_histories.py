"""Any history of updates equals a fresh build."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from whyrank import Document, Index
from whyrank.index.write import revision

IDS = st.sampled_from("abcdefghijkLé")
TEXTS = st.lists(st.sampled_from(["kiln", "Kilns.", "clay", "hot", "the", "glaze.", "max_heat", "周末"]), max_size=9)
DOCUMENTS = st.builds(
    Document,
    IDS,
    TEXTS.map(" ".join),
    st.sampled_from(["", "Kiln"]),
    st.fixed_dictionaries({"year": st.integers(0, 2)}),
)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name) / "index"
        self.patch = pytest.MonkeyPatch()
        self.patch.setattr(revision, "_FAN_IN", 3)  # So that short histories hold merges.

    def teardown(self):
        self.patch.undo()
        self.scratch.cleanup()

    @initialize(chunk=st.sampled_from(["auto", "sentence", "words:3+1"]), first=st.lists(DOCUMENTS, max_size=13))
    def build(self, chunk, first):
        self.chunk, self.documents, self.opened = chunk, {document.id: document for document in first}, False
        self.index = Index.build(self.documents.values(), chunk=chunk)

    @rule(documents=st.lists(DOCUMENTS, min_size=1, max_size=8, unique_by=lambda document: document.id))
    def add_or_replace(self, documents):
        self.index.update(add=documents)
        self.documents |= {document.id: document for document in documents}

    @precondition(lambda self: self.documents)
    @rule(data=st.data(), added=st.lists(DOCUMENTS, max_size=1))
    def remove_and_add(self, data, added):
        removed = data.draw(st.lists(st.sampled_from(sorted(self.documents)), min_size=1, max_size=3))
        self.index.update(add=added, remove=removed)
        self.documents = {doc_id: document for doc_id, document in self.documents.items() if doc_id not in removed}
        self.documents |= {document.id: document for document in added}

    @rule()
    def reopen(self):
        if not self.opened:  # Once it is opened, updates are durable with no save.
            self.index.save(self.folder)
        self.index, self.opened = Index.open(self.folder), True

    @invariant()
    def equals_a_fresh_build(self):
        documents = [document for _, document in sorted(self.documents.items())]
        fresh = Index.build(documents, chunk=self.chunk)
        recent = Index.build([document for document in documents if document.metadata["year"]], chunk=self.chunk)
        for fact in ("index_version", "documents", "chunks", "terms"):
            assert self.index.info()[fact] == fresh.info()[fact]
        query = "kiln kiln hot glaze heat 周末"
        for method in ("bm25", "tfidf", "keyword"):
            assert self.index.search(query, 99, method=method) == fresh.search(query, 99, method=method)
            assert self.index.search(query, 3, method=method, where="year>0") == recent.search(query, 3, method=method)


TestHistory = History.TestCase
TestHistory.settings = settings(
    max_examples=20,
    stateful_step_count=20,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
