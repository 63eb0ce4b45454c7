from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_content
from whyrank.text.rendering import blocks_of


def shown(page, start=""):
    (document,) = read_content(page, "a.html", ReadOptions())
    blocks = blocks_of(document, document.text.index(start), len(document.text))
    return [(block.kind, ["".join(run.text for run in cell) for cell in block.cells]) for block in blocks]


def test_the_rows_of_a_table_of_one_column_flow_as_text():
    assert shown("<table><tr><td>Fire it.<tr><td>Cool it.</table>") == [
        ("paragraph", ["Fire it."]),
        ("paragraph", ["Cool it."]),
    ]


def test_a_table_that_goes_on_has_its_caption_above_its_header():
    page = "<table><caption>Cones</caption><tr><th>Cone<th>Heat<tr><td>04<td>1060<tr><td>6<td>1220</table>"
    assert shown(page, "6 |") == [("line", ["Cones"]), ("header", ["Cone", "Heat"]), ("row", ["6", "1220"])]
