"""One list of bakes, with merged and empty cells and hidden text, in each format."""

from pathlib import Path

import pytest

from whyrank import InputError
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_content
from whyrank.sources.tables.grid import Cell, table_texts

SAVED = Path(__file__).parents[2] / "fixtures" / "tables"
HEADER = "Oven | Loaf | Trays Ordered | Trays Baked"


def read(kind):
    omitted = []
    (document,) = read_content((SAVED / f"bakes.{kind}").read_bytes(), f"bakes.{kind}", ReadOptions(), omitted.append)
    return document, " ".join(omitted)


@pytest.mark.parametrize("kind", ["docx", "odt", "rtf", "pptx", "odp", "pdf"])
def test_each_value_keeps_its_row_and_headers(kind):
    document, _ = read(kind)
    (table,) = document.layout.tables
    rows = f"{HEADER}\nDeck | Rye | 12 | 11\nDeck | Spelt |  | 9\nRack | Closed"
    assert table.header == HEADER
    assert document.text[table.start : table.end] == rows + " | Closed | Closed"


@pytest.mark.parametrize("kind", ["docx", "odt", "rtf", "pdf"])
def test_a_list_is_marked_after_its_lead_in(kind):
    document, _ = read(kind)
    ((start, end),) = document.layout.lists
    assert document.text[:start].rstrip().endswith("Bring these:")
    assert document.text[start:end].replace("\uf0b7", "").split() == ["Gloves", "Twine"]


@pytest.mark.parametrize("kind", ["docx", "odt", "rtf"])
def test_text_that_is_hidden_by_itself_or_by_its_style_is_left_out_and_counted(kind):
    document, omitted = read(kind)
    assert "secret" not in document.text and "hidden runs of text: " in omitted


@pytest.mark.parametrize("kind", ["pptx", "odp"])
def test_slides_give_their_charts_and_notes_but_nothing_hidden(kind):
    document, omitted = read(kind)
    assert document.text.endswith("Crates\n| Buns | Rolls\n2023 | 64 | 26\n2024 | 70 | 29\n\nNotes: Mention the frost.")
    assert [page.number for page in document.layout.pages] == [1, 3]
    assert "secret" not in document.text and "hidden slides: 1." in omitted and "hidden shapes: 1." in omitted


def marked(*names):
    return [Cell(name, is_header=True) for name in names]


def test_a_second_header_starts_a_second_table():
    tables = table_texts([marked("Guest", "Rent"), ["Ivy", "55"], marked("Tool", "Kilos"), ["Hoe", "2"]])
    assert [(text[:header], text[header:]) for text, header in tables] == [
        ("Guest | Rent", "\nIvy | 55"),
        ("Tool | Kilos", "\nHoe | 2"),
    ]


def test_a_row_of_values_under_a_wide_name_is_no_second_header():
    ((text, header),) = table_texts([[Cell("Name", across=2), "Town"], ["Ann", "Lee", "York"], ["Bo", "Ng", "Hull"]])
    assert (text[:header], text[header:]) == ("Name | Name | Town", "\nAnn | Lee | York\nBo | Ng | Hull")


def test_a_bar_within_a_cell_moves_no_value():
    assert table_texts([["Sign", "Use"], ["a | b", "or"]])[0].text == "Sign | Use\na \\| b | or"


def test_merges_cannot_multiply_a_table_without_end():
    with pytest.raises(InputError, match="limit of 5,000,000 cells"):
        table_texts([[Cell("rye " * 50_000, down=10**9), "x"], *[["y"]] * 1000])
