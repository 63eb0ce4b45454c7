import zipfile
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
import xlsxwriter

import whyrank
from whyrank import Index, InputError
from whyrank.sources.files import SourceFile
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_file

FIXTURES = Path(__file__).parents[2] / "fixtures"


def read(path, **options):
    """The documents, and what was left out."""
    omitted = []
    return list(read_file(SourceFile(path, path.name, True), ReadOptions(**options), omitted.append)), omitted


def column(tmp_path, cells, separator=",", name="price"):
    lines = [f"text{separator}{name}", *(f'kiln{separator}"{cell}"' for cell in cells)]
    (path := tmp_path / "a.csv").write_text("\n".join(lines), "utf-8")
    return path


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                sheet.write_row(row, 0, cells)
    return path


@pytest.mark.parametrize(
    ("separator", "cells"),
    [
        (",", ["12.5", "1234.75", "2000"]),
        (",", ["12.50", "1,234.75", "2,000"]),
        (",", ["$12.50", "$1,234.75", "$2,000.00"]),
        (",", ["1.25E+01", "1.23475E+03", "2.00E+03"]),
        (";", ["12,50", "1.234,75", "2.000"]),
        (";", ["12.50", "1234.75", "2000.000"]),
        ("\t", ["12,5 €", "1\u00a0234,75 €", "2.000 €"]),
    ],
)
def test_formatted_numbers_filter_as_clean_ones(tmp_path, separator, cells):
    index = Index.build(column(tmp_path, cells, separator))
    assert [hit.metadata["price"] for hit in index.search("kiln")] == [12.5, 1234.75, 2000]
    assert index.search("kiln", where="price=12.5").doc_ids == ["a.csv#1"]
    assert index.search("kiln", where="price>1000").doc_ids == ["a.csv#2", "a.csv#3"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("code", ["007", "+4930123", "12E3", "12345678901234567890", "555 123 456"]),
        ("Version", ["3.10", "3.20"]),
        ("python", ["3.10", "3.11.7"]),
        ("shelves", ["1,2", "1,2,3"]),
    ],
)
def test_codes_versions_and_lists_stay_as_typed(tmp_path, name, cells):
    assert [document.metadata[name] for document in read(column(tmp_path, cells, name=name))[0]] == cells


def test_numbers_typed_as_text_in_a_sheet_follow_their_column(tmp_path):
    rows = [["text", "price", "weight"], ["kiln", "1.234,75", 1.234], ["clay", "2.000", 3]]
    documents, _ = read(workbook(tmp_path / "a.xlsx", Stock=rows))
    assert [tuple(document.metadata.values()) for document in documents] == [(1234.75, 1.234), (2000, 3)]


def test_a_number_that_nothing_settles_is_named_by_the_filter_that_needs_it(tmp_path):
    index = Index.build(column(tmp_path, ["1,234", "5"]))
    with pytest.raises(InputError, match='"1,234" is ambiguous'):
        index.search("kiln", where="price>2")


def test_rows_with_no_text_are_left_out_and_named(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,title,text,n\n1,,kiln,2\n2,Clay,,3\n,,,5\nTotal,,,5\n")
    documents, omitted = read(path)
    assert ([document.id for document in documents], omitted) == (
        ["1", "2"],
        ["rows with no text: 2 (line 4; line 5)."],
    )


def test_a_sheet_without_the_named_column_is_left_out_and_named(tmp_path):
    notes = [["About this file"], ["Exported on Monday"]]
    documents, omitted = read(
        workbook(tmp_path / "a.xlsx", Notes=notes, Stock=[["text"], ["kiln"]], Empty=[]), text_field=("text",)
    )
    assert [(document.id, document.origin.sheet, document.origin.row) for document in documents] == [
        ("a.xlsx#1", "Stock", 2)
    ]
    assert ['sheet "Notes"' in part for part in omitted] == [True]


def test_a_workbook_without_the_named_column_lists_the_columns_of_each_sheet(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Notes=[["About"], ["Monday"]], Stock=[["sku", "about it"], [1, "kiln"]])
    with pytest.raises(InputError, match=r"Notes.*Stock.*sku, about it.*--text-field"):
        read(path, text_field=("body",))


@pytest.mark.parametrize("name", ["stock.xls", "stock.ods"])
def test_other_workbooks_read_as_xlsx_does(name):
    """Each has a title in row 1, an empty row, and then a table that starts in column B."""
    (document,), _ = read(FIXTURES / name)
    assert (document.id, document.text, document.origin.row) == ("42", "Kiln shelf", 4)
    assert document.title == "Stock list"
    assert document.metadata == {"price": 12.5, "on": "2021-03-25", "sold": True}


@pytest.mark.parametrize("name", ["a.xls", "a.xlsx", "a.ods", "a.parquet"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name):
    (path := tmp_path / name).write_text("id,text\n1,kiln\n")
    with pytest.raises(InputError, match=f"{name}.* again"):
        read(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.txt", "kiln")
    with pytest.raises(InputError, match=f"{name}.* again"):
        read(path)


def parquet(path, **columns):
    arrow, writer = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    writer.write_table(arrow.table(columns), path)
    return path


def test_parquet_columns_become_json_values(tmp_path):
    columns = {"on": [date(2021, 3, 25), None], "price": [Decimal("12.50"), None], "tags": [["a"], []]}
    documents, omitted = read(parquet(tmp_path / "a.parquet", id=[1, 2], text=[b"kiln", b"clay"], **columns))
    assert [(document.id, document.text, document.metadata) for document in documents] == [
        ("1", "kiln", {"on": "2021-03-25", "price": 12.5, "tags": ["a"]}),
        ("2", "clay", {"tags": []}),
    ]
    assert not omitted


def test_parquet_columns_that_json_cannot_hold_are_left_out_and_named_once(tmp_path):
    columns = {"photo": [{"bytes": b"\xff"}] * 2, "wait": [timedelta(1)] * 2, "n": [1, 2]}
    documents, omitted = read(parquet(tmp_path / "a.parquet", text=["kiln", "clay"], **columns))
    assert [document.metadata for document in documents] == [{"n": 1}, {"n": 2}]
    assert [part.partition(":")[0] for part in omitted] == ['column "photo"', 'column "wait"']


def test_a_repeated_parquet_column_hides_no_other(tmp_path):
    arrow = pytest.importorskip("pyarrow")
    table = arrow.Table.from_arrays([["kiln"], ["hot"], ["wet"]], ["text", "note", "note"])
    pytest.importorskip("pyarrow.parquet").write_table(table, path := tmp_path / "a.parquet")
    assert read(path)[0][0].metadata == {"note": "hot", "note (column 3)": "wet"}


def test_parquet_times_are_read_to_the_microsecond(tmp_path):
    arrow = pytest.importorskip("pyarrow")
    kinds = {"at": arrow.timestamp("ns"), "utc": arrow.timestamp("ns", "UTC"), "clock": arrow.time64("ns")}
    columns = {name: arrow.array([61_123_456_789], kind) for name, kind in kinds.items()}
    (document,), _ = read(parquet(tmp_path / "a.parquet", text=["kiln"], **columns))
    assert document.metadata == {
        "at": "1970-01-01T00:01:01.123456",
        "utc": "1970-01-01T00:01:01.123456+00:00",
        "clock": "00:01:01.123456",
    }


@pytest.mark.parametrize("damage", [lambda b: b.replace(b"kiln", b"kilt"), lambda b: b[:4] + b"\xff" * 8 + b[12:]])
def test_a_damaged_parquet_page_is_refused(tmp_path, damage):
    table, path = pytest.importorskip("pyarrow").table({"text": ["kiln"]}), tmp_path / "a.parquet"
    pytest.importorskip("pyarrow.parquet").write_table(table, path, compression="none", write_page_checksum=True)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"cannot be read as Parquet \(.*\). Export it again"):
        read(path)


def test_a_duration_is_read_as_a_sheet_shows_it_and_an_impossible_one_is_refused(tmp_path):
    def timed(days):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["text", "firing"])
            sheet.write_row(1, 0, ["kiln", days], book.add_format({"num_format": "[h]:mm:ss"}))
        return read(tmp_path / "a.xlsx")[0][0].metadata

    assert timed(1.5) == {"firing": "36:00:00"}
    with pytest.raises(InputError, match="too large for its time format"):
        timed(4930123456)


def test_a_frame_gives_a_document_for_each_row():
    frame = pytest.importorskip("pandas").DataFrame(
        {"docno": ["a", "b"], "text": ["kiln", "clay"], "year": [2020, None]}
    )
    hits = whyrank.Index.build(frame).search("kiln clay")
    assert [(hit.doc_id, hit.metadata) for hit in hits] == [("a", {"year": 2020}), ("b", {"year": None})]
