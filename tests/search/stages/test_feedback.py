import math

import pytest

from whyrank import Index
from whyrank.errors import InputError

NOTES = ["kiln glaze", "glaze brush", "clay wet", "wheel spin"]


def test_feedback_scores_as_by_hand():
    # All lengths are equal, so a term scores its weight times its idf.
    kiln, glaze = math.log(1 + 3.5 / 1.5), math.log(2)
    added = 0.5 * glaze / (kiln + glaze)
    hits = Index.build(NOTES).search("kiln", method="rm3")
    assert hits.doc_ids == ["0", "1"]
    assert hits.scores == pytest.approx([(1 - added) * kiln + added * glaze, added * glaze])


def test_an_explanation_marks_added_terms_and_sums_to_the_score():
    index = Index.build(NOTES)
    explanation = index.explain("kiln", "1", method="rm3")
    assert {part.term: part.source for part in explanation.terms} == {"kiln": "query", "glaze": "feedback from 0"}
    assert sum(part.score for part in explanation.terms) == index.search("kiln", method="rm3").scores[1]
    assert "added by feedback, but not in this chunk: glaze" in index.explain("kiln", "2", method="rm3").steps


@pytest.mark.parametrize("method", ["rm3(feedback=0)", "rm3(share=0)", "rm3(terms=1)"])
def test_feedback_that_adds_nothing_is_bm25(method):
    index = Index.build(NOTES)
    assert index.search("kiln", method=method) == index.search("kiln")


def test_private_documents_lend_no_terms():
    public = [{"id": str(number), "text": text, "open": 1} for number, text in enumerate(NOTES)]
    mixed = Index.build([{"id": "secret", "text": "kiln kiln wheel", "open": 0}, *public])
    assert mixed.search("kiln", method="rm3", where="open=1") == Index.build(public).search("kiln", method="rm3")


def test_a_batch_ranks_as_single_queries_do():
    index, queries = Index.build(NOTES), ["kiln", "", "glaze clay"]
    assert index.search_many(queries, method="rm3") == [index.search(query, method="rm3") for query in queries]


@pytest.mark.parametrize(
    ("texts", "query", "reason"),
    [(NOTES, "the", "empty_query"), ([], "kiln", "empty_index"), (NOTES, "laptop", "no_known_terms")],
)
def test_no_hits_come_with_their_reason(texts, query, reason):
    hits = Index.build(texts, analyzer="english").search(query, method="rm3")
    assert (len(hits), hits.reason) == (0, reason)


@pytest.mark.parametrize("argument", ["feedback=-1", "terms=0", "share=1", "k1=-1"])
def test_arguments_out_of_range_are_refused(argument):
    with pytest.raises(InputError, match=argument.partition("=")[0]):
        Index.build(NOTES).search("kiln", method=f"rm3({argument})")
