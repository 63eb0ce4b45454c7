import math

import pytest
from selectolax.lexbor import LexborHTMLParser

import whyrank

COLUMNS = ["qid", "query", "docno", "score", "rank", "text"]


def test_rankings_become_one_frame_in_pyterriers_columns():
    index = whyrank.Index.build(["kiln hot", "clay wet"])
    frame = whyrank.to_pandas(index.search_many(["kiln", "zebra", "clay"]), ["a", "b", 7])
    ln2 = pytest.approx(math.log(2))
    assert list(frame.columns) == COLUMNS
    assert frame.to_numpy().tolist() == [["a", "kiln", "0", ln2, 0, "kiln hot"], ["7", "clay", "1", ln2, 0, "clay wet"]]


def test_a_document_stands_once_at_its_best_chunk():
    ranking = whyrank.Index.build(["Kiln one two. Kiln.", "Kiln one two three."], chunk="sentence").search("kiln")
    rows = ranking.to_pandas()[["qid", "docno", "rank", "text"]].to_numpy().tolist()
    assert (len(ranking), rows) == (3, [["1", "0", 0, "Kiln."], ["1", "1", 1, "Kiln one two three."]])


def test_an_empty_frame_keeps_its_columns_and_types():
    frame = whyrank.Index.build(["kiln"]).search("zebra").to_pandas()
    assert (list(frame.columns), frame["score"].dtype, frame["rank"].dtype) == (COLUMNS, "float64", "int64")


@pytest.mark.parametrize("qids", [["a"], ["a", "a"]])
def test_each_ranking_needs_a_qid_of_its_own(qids):
    with pytest.raises(whyrank.InputError, match="one for each"):
        whyrank.to_pandas(whyrank.Index.build(["kiln"]).search_many(["a", "b"]), qids)


def test_markup_stays_text_in_a_notebook():
    markup = "<img src=x onerror=alert(1)> kiln"
    page = LexborHTMLParser(whyrank.Index.build([{"id": markup, "text": markup}]).search(markup)._repr_html_())
    assert not page.css("img")
    assert [cell.text() for cell in page.css("td")][2:] == [markup, markup]
