from pathlib import Path

import pytest
import xlsxwriter

from whyrank import Index
from whyrank.sources.files import SourceFile
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_file
from whyrank.sources.tables.number_formats import formatted
from whyrank.sources.tables.rows import read_rows
from whyrank.sources.tables.workbooks import read_sheets

SAVED = Path(__file__).parents[2] / "fixtures" / "tables"


@pytest.mark.parametrize(
    ("number", "code", "shown"),
    [
        (1234.59, "####.#", "1234.6"),
        (8.9, "#.000", "8.900"),
        (0.631, "0.#", "0.6"),
        (2.5, "0", "3"),
        (12000, "#,", "12"),
        (12200000, "0.0,,", "12.2"),
        (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
        (-5, "[$€-407] 0.00", "-€ 5.00"),
        (0, '0;-0;"none"', "none"),
        (5.25, "# ???/???", "5 1/4"),
        (12200000, "0.00E+00", "1.22E+07"),
        (12345678, "000-00-0000", "012-34-5678"),
        (5551234, "[<=9999999]###-####;(###) ###-####", "555-1234"),
        (7, '"SKU-"0000', "SKU-0007"),
        (45356.75, "dddd, mmmm d, yyyy h:mm AM/PM", "Tuesday, March 5, 2024 6:00 PM"),
        (45356, "dd/mm/yy", "05/03/24"),
    ],
)
def test_a_number_is_shown_by_its_format(number, code, shown):
    assert formatted(float(number), code)[1] == shown


def read(path):
    omitted = []
    return list(read_file(SourceFile(path, path.name, True), ReadOptions(), omitted.append)), omitted


def test_merged_cells_fill_their_rows_and_may_make_a_header_of_two(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for cells, value in {"A1:D1": "Stock", "A2:A3": "id", "B2:B3": "text", "C2:D2": "kilos", "A4:A5": "x"}.items():
            sheet.merge_range(cells, value)
        sheet.write_row("C3", ["min", "max"])
        sheet.write_row("B4", ["Rye", 1, 2])
        sheet.write("B5", "Oat")
        sheet.merge_range("C5:D5", 3)
    assert [(document.id, document.text, document.metadata) for document in read(path)[0]] == [
        ("x", "Rye", {"kilos min": 1, "kilos max": 2}),
        ("x#5", "Oat", {"kilos min": 3, "kilos max": 3}),
    ]


@pytest.mark.parametrize("saved", [0, "", "#DIV/0!"])
def test_a_formula_whose_result_is_not_known_is_named(tmp_path, saved):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet("Stock")
        sheet.write_row("A1", ["text", "total"])
        sheet.write("A2", "Rye")
        sheet.write_formula("B2", "=6*7", None, saved)
    (document,), (omitted,) = read(path)
    assert document.metadata == {} and 'sheet "Stock"' in omitted and "1 (B2)" in omitted


def test_a_stray_cell_adds_one_short_row(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["text", "Rye"])
        sheet.write("XFD1048576", "x")
    assert [(number, len(cells)) for _, rows in read_sheets(path) for number, cells in rows] == [
        (1, 52),
        (2, 52),
        (1048576, 52),
    ]
    assert [document.text for document in read(path)[0]] == ["Rye"]


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_all_that_is_seen_is_read_and_all_that_is_hidden_is_counted(kind):
    documents, omitted = read(SAVED / f"shed.{kind}")
    assert [(document.id.partition("#")[2], document.title, document.text) for document in documents[:2]] == [
        ("1", "Tools in stock – Shed", "Tool: Hoe\nKilos: 2\n\nComment on Kilos: Weighed wet"),
        ("3", "Tools in stock – Shed", "Tool: Axe\nKilos: 4"),
    ]
    assert "Lock the door" in str(documents) and "Weights compared" in str(documents)
    assert "secret" not in str(documents)
    for part in ('rows of sheet "Shed": 1 (5)', 'columns of sheet "Shed": 1 (B)', "sheets: 1 (Wages)"):
        assert f"hidden {part}" in " ".join(omitted)


def test_hidden_records_are_left_out_but_a_table_of_metadata_keeps_its_hidden_rules(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["id", "text"], ["a", "Rye"], ["b", "Oat"]]):
            sheet.write_row(row, 0, cells)
        sheet.set_row(1, options={"hidden": True})
    assert [document.id for document in read(path)[0]] == ["b"]
    assert [row.cells["id"] for row in read_rows(path)] == ["a", "b"]


def test_a_comment_is_shown_only_with_its_row(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["text", "group"], ["Rye", "staff"], ["Oat", "all"]]):
            sheet.write_row(row, 0, cells)
        sheet.write_comment("D2", "Mouldy")
    index = Index.build(path)
    assert index.search("mouldy").doc_ids == ["a.xlsx#1"]
    assert not index.search("mouldy", where="group!=staff")
