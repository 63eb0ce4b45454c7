"""Ordinary sheets and CSV files, read with no flag."""

import io
import random

import pytest
import xlsxwriter

from whyrank import Index
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_content
from whyrank.sources.records import table_rows


def saved(drawing, kind):
    """Rows are divided by slashes. In a workbook, a cell after * is bold."""
    rows = [row.strip().split(",") for row in drawing.split("/")]
    if kind == "csv":
        return "\n".join(map(",".join, rows)).replace("*", "").encode()
    with xlsxwriter.Workbook(content := io.BytesIO(), {"strings_to_numbers": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                sheet.write(row, column, cell.lstrip("*"), bold if cell.startswith("*") else None)
    return content.getvalue()


def read(drawing, kind):
    documents = read_content(saved(drawing, kind), f"club.{kind}", ReadOptions())
    return [f"[{document.title}] {document.text}".replace("\n", ", ").removeprefix("[club] ") for document in documents]


SHEETS = {
    "plain": ("Tool,Shelf / Hoe,B2 / Fork,C1", ["Tool: Hoe, Shelf: B2", "Tool: Fork, Shelf: C1"]),
    "title and notes": (
        "Tools / / Tool,Kilos / Hoe,2 / Fork,3 / / Weighed in May / Source: Ann",
        ["[Tools] Tool: Hoe, Kilos: 2", "[Tools] Tool: Fork, Kilos: 3", "[Tools] Weighed in May, Source: Ann"],
    ),
    "pairs above": (
        "Made by,Ann / Place,York / / Tool,Shelf,Kilos / Hoe,B2,2",
        ["Made by | Ann, Place | York", "Tool: Hoe, Shelf: B2, Kilos: 2"],
    ),
    "pairs with no gap": (
        "Tools,,,May / Made by:,Ann / Tool,Shelf,Kilos,Left / Hoe,B2,2,1 / Axe,B3,4,0",
        [
            "Tools | May, Made by: | Ann",
            "Tool: Hoe, Shelf: B2, Kilos: 2, Left: 1",
            "Tool: Axe, Shelf: B3, Kilos: 4, Left: 0",
        ],
    ),
    "gaps and ragged rows": (
        "Tool,Out,In / Hoe,,2 / / Fork,3 / Axe / Saw,1,2,blunt",
        ["Tool: Hoe, In: 2", "Tool: Fork, Out: 3", "Tool: Axe", "Tool: Saw, Out: 1, In: 2, column 4: blunt"],
    ),
    "a gap between rows of words": (
        "Tool,Shelf / Hoe,top / / Fork,low / Axe,top",
        ["Tool: Hoe, Shelf: top", "Tool: Fork, Shelf: low", "Tool: Axe, Shelf: top"],
    ),
    "a missing value after a gap": (
        "Tool,Kilos / Hoe,2 / / Fork,none / Axe,4",
        ["Tool: Hoe, Kilos: 2", "Tool: Fork, Kilos: none", "Tool: Axe, Kilos: 4"],
    ),
    "a figure like a year after a gap": (
        "Bill,Sum / Gas,20 / / Rent,2000 / Food,350",
        ["Bill: Gas, Sum: 20", "Bill: Rent, Sum: 2000", "Bill: Food, Sum: 350"],
    ),
    "stacked": ("Guest,Rent / Ivy,55 / / Tool,Kilos / Hoe,2", ["Guest: Ivy, Rent: 55", "Tool: Hoe, Kilos: 2"]),
    "stacked, words below figures": (
        "Guest,Rent / Ivy,55 / / Tool,Shelf / Hoe,top",
        ["Guest: Ivy, Rent: 55", "Tool: Hoe, Shelf: top"],
    ),
    "stacked, wider": (
        "Guest,Town / Ivy,York / / Tool,Shelf,Use / Hoe,top,weeds",
        ["Guest | Town, Ivy | York", "Tool: Hoe, Shelf: top, Use: weeds"],
    ),
    "stacked, titled": (
        "Club / / People / Guest,Town / Ivy,York / / Shed / Tool,Shelf / Hoe,top",
        ["[Club – People] Guest: Ivy, Town: York", "[Club – Shed] Tool: Hoe, Shelf: top"],
    ),
    "the header again": (
        "Tool,Use / Hoe,weeds / Tool,Use / Axe,logs",
        ["Tool: Hoe, Use: weeds", "Tool: Axe, Use: logs"],
    ),
    "side by side": (
        "Guest,Rent,,Tool,Kilos / Ivy,55,,Hoe,2 / Max,61",
        ["Guest: Ivy, Rent: 55", "Guest: Max, Rent: 61", "Tool: Hoe, Kilos: 2"],
    ),
    "side by side, titled, at two heights": (
        "People / Guest,Town,,Shed / Ivy,York,,Tool,Shelf / ,,,Hoe,top / ,,,Axe,low",
        ["[People] Guest: Ivy, Town: York", "[Shed] Tool: Hoe, Shelf: top", "[Shed] Tool: Axe, Shelf: low"],
    ),
    "folded": ("Tool,Kilos,Tool,Kilos / Hoe,2,Axe,4", ["Tool: Hoe, Kilos: 2", "Tool: Axe, Kilos: 4"]),
    "a spacer": (
        "Crop,Sown,,Lifted,Sold / Okra,4,,3,1 / Swede,9,,8,2",
        ["Crop: Okra, Sown: 4, Lifted: 3, Sold: 1", "Crop: Swede, Sown: 9, Lifted: 8, Sold: 2"],
    ),
    "two rows of header": (
        "Crop,Hill,,Marsh, / ,Sown,Sold,Sown,Sold / Okra,4,3,5,2",
        ["Crop: Okra, Hill Sown: 4, Hill Sold: 3, Marsh Sown: 5, Marsh Sold: 2"],
    ),
    "years over names": (
        "Yield / ,2023,,2024 / Crop,Sown,Sold,Sown,Sold / Okra,4,3,5,2",
        ["[Yield] Crop: Okra, 2023 Sown: 4, 2023 Sold: 3, 2024 Sown: 5, 2024 Sold: 2"],
    ),
    "units": ("Crop,Mass,Area / ,kg,ha / Okra,4,3", ["Crop: Okra, Mass kg: 4, Area ha: 3"]),
    "sizes as names": ("Pot,10,15,20 / Clay,4,6,9", ["Pot: Clay, 10: 4, 15: 6, 20: 9"]),
    "an empty corner": (",2023,2024 / Okra,4,3", ["column 1: Okra, 2023: 4, 2024: 3"]),
    "groups": (
        "Crop,Sown / Roots / Swede,4 / Leaves / Kale,3",
        ["[club – Roots] Crop: Swede, Sown: 4", "[club – Leaves] Crop: Kale, Sown: 3"],
    ),
    "a form": ("Invoice,1042 / Total,75.5", ["Invoice | 1042, Total | 75.5"]),
    "a form that opens with words": (
        "Customer,Zenith Ltd / Order,A-7 / Due,75.5 / Terms,Net 30",
        ["Customer | Zenith Ltd, Order | A-7, Due | 75.5, Terms | Net 30"],
    ),
    "a form of words": ("Club,Rowers / Contact,Ann / Address,Quay", ["Club | Rowers, Contact | Ann, Address | Quay"]),
    "a form of fields": ("Name,Ola Berg / Manager,Tim / Reason,Ill", ["Name | Ola Berg, Manager | Tim, Reason | Ill"]),
    "questions": ("Any dogs?,No. / Any cats?,Yes.", ["Any dogs? | No., Any cats? | Yes."]),
    "a survey": ("Who are you?,Any pets? / Ann,Two", ["Who are you?: Ann, Any pets?: Two"]),
    "addresses": ("Ann,ann@x.org / Bob,bob@x.org", ["Ann | ann@x.org, Bob | bob@x.org"]),
    "a glossary": ("PTO,Paid time off / WFH,At home", ["PTO | Paid time off, WFH | At home"]),
    "an invoice": (
        "Number,A-7,,Due,2024-03-31 / Contact,Mia,,Terms,Net / / *Item,*Qty,*Price, / Beans,4,12.5,",
        ["Number | A-7 | Due | 2024-03-31, Contact | Mia | Terms | Net", "Item: Beans, Qty: 4, Price: 12.5"],
    ),
    "settings": ("Key,Value / Tries,3 / Mode,fast", ["Key: Tries, Value: 3", "Key: Mode, Value: fast"]),
    "contents without ids": ("Box,Contents,Place / 7,Lamps,Attic", ["Box: 7, Contents: Lamps, Place: Attic"]),
    "a column with no values": ("Tool,Remarks / Hoe, / Axe,", ["Tool: Hoe", "Tool: Axe", "Remarks"]),
}


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize("name", SHEETS)
def test_each_value_stands_under_its_own_headers(name, kind):
    drawing, expected = SHEETS[name]
    assert read(drawing, kind) == expected


def test_bold_labels_make_a_form_and_a_bold_header_ends_one():
    assert read("*Boat,Swan / *Oar,Ash / *Cox,Di", "xlsx") == ["Boat | Swan, Oar | Ash, Cox | Di"]
    assert read("Boat,Swan,Cox,Di / Oar,Ash,Bow,Al / / *Leg,*Miles / Out,4", "xlsx")[1:] == ["Leg: Out, Miles: 4"]


def test_several_rows_of_remarks_may_touch_the_header():
    remarks = "Kept by Ann,,ask first,or ring / old,,see below,please"
    rows = read(f"{remarks} / Tool,Shelf,Price,Count / Hoe,top,12,3 / Rake,low,9,4 / Saw,top,20,1", "csv")
    assert "Tool: Hoe, Shelf: top, Price: 12, Count: 3" in rows


def test_bold_type_starts_a_table_where_nothing_else_would():
    assert read("*Guest,*Town / Ivy,York / *Tool,*Shelf / Hoe,top", "xlsx") == [
        "Guest: Ivy, Town: York",
        "Tool: Hoe, Shelf: top",
    ]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_no_cell_is_lost_however_a_sheet_is_laid_out(kind):
    for seed in range(300 if kind == "csv" else 40):
        chance, width = random.Random(seed), 1 + seed % 7
        density = chance.random()
        rows = [
            [
                chance.choice(["w", "w", "*w", ""]) + f"7{row:02}{column}7" if chance.random() < density else ""
                for column in range(width)
            ]
            if chance.random() < 0.8
            else []
            for row in range(chance.randrange(1, 26))
        ]
        found = " ".join(read("/".join(map(",".join, rows)), kind))
        assert not [cell for cells in rows for cell in cells if cell.lstrip("*") not in found], seed


def test_a_long_file_goes_on_under_its_header(monkeypatch):
    monkeypatch.setattr(table_rows, "DIVIDED_ROWS", 3)
    assert read("Tools / Tool,Kilos / Hoe,2 / Axe,4,blunt", "csv") == [
        "[Tools] Tool: Hoe, Kilos: 2",
        "[Tools] Tool: Axe, Kilos: 4, column 3: blunt",
    ]


def test_tables_that_both_count_from_one_are_indexed_together(tmp_path):
    (tmp_path / "tools.csv").write_bytes(saved("ID,Tool,Kilos / 1,Hoe,2 / 2,Hoe,5", "csv"))
    (tmp_path / "crops.xlsx").write_bytes(saved("ID,Crop / 1,Okra", "xlsx"))
    index = Index.build(tmp_path)
    assert [hit.citation for hit in index.search("okra")] == ["crops.xlsx, sheet Sheet1, row 2"]
    assert index.search("hoe", where="Kilos>3").doc_ids == ["tools.csv#2"]
