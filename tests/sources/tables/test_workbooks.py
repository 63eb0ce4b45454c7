import pytest
import xlsxwriter

from whyrank.sources.files import SourceFile
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_file
from whyrank.sources.tables.number_formats import formatted
from whyrank.sources.tables.workbooks import read_sheets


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
