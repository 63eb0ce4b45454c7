"""Pages drawn by hand, in orders and ways that real programs use."""

import random
import textwrap

import pytest

from whyrank.sources.formats.pdf.lines import Line, PdfPage
from whyrank.sources.formats.pdf.paragraphs import compose

PROSE = (
    "The miller opens the sluice at dawn, and the wheel takes a minute to reach its pace. Grain falls from the hopper "
    "into the eye of the stone, where it is drawn outwards along the furrows. If the meal comes out warm, the stones "
    "are too close, and he eases them apart with a lever. By noon there are twenty sacks on the floor, and the carter "
    "from Upton is waiting in the yard. They load together, count twice, and write the number in a book that hangs by "
    "the door. In the afternoon he dresses the spare stone, which takes him until dark."
)


def drawn(*pages, page="", catalog="", objects=()):
    """Pages of operators, or of (x, y, text) and an optional size. The further objects are numbered from 100."""
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>>>>>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    parts = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for lines in pages:
        stream = "\n".join(line if isinstance(line, str) else text(*line) for line in lines)
        parts.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{font}{page}/Contents {len(parts) + 2} 0 R>>")
        parts.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body = "".join(f"{n} 0 obj\n{part}\nendobj\n" for n, part in [*enumerate(parts, 1), *enumerate(objects, 100)])
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode("cp1252")


def text(x, y, words, size=10):
    """Each letter of this font is 0.6 of its size wide."""
    return f"BT /F {size} Tf {x} {y} Td ({words}) Tj ET"


def flat(document):
    return " ".join(document.text.split())


@pytest.mark.parametrize("order", ["down", "across", "right first", "shuffled"])
@pytest.mark.parametrize(("columns", "width"), [(2, 36), (3, 24)])
def test_columns_are_read_in_order_however_they_are_drawn(read, order, columns, width):
    lines = textwrap.wrap(PROSE, width)
    height = -(-len(lines) // columns)
    placed = [(60 + n // height * (6 * width + 14), 700 - 12 * (n % height), line) for n, line in enumerate(lines)]
    keys = {"down": lambda at: at[0], "across": lambda at: -at[1], "right first": lambda at: -at[0]}
    placed.sort(key=keys.get(order, lambda at: random.Random(at[2]).random()))
    title = "A day at the mill, as it was told to a visitor from the town"
    assert flat(read("a.pdf", drawn([(60, 730, title), *placed]))) == f"{title} {PROSE}"


@pytest.mark.parametrize("order", ["by row", "by column"])
def test_a_table_is_read_by_rows(read, order):
    rows = [("Flour", "Use", "Kilos"), ("Rye", "Dark loaves", "25"), ("Oat", "Biscuits", "10"), ("Spelt", "Rolls", "5")]
    cells = [(60 + 150 * c, 700 - 14 * r, cell) for r, row in enumerate(rows) for c, cell in enumerate(row)]
    document = read("a.pdf", drawn(cells if order == "by row" else sorted(cells, key=lambda at: at[0])))
    assert document.text == "\n".join(" | ".join(row) for row in rows)
    assert document.layout.blocks == ((0, len(document.text)),)


def test_wrapped_cells_stay_in_their_row(read):
    rows = [
        (
            "The wheel turns but the stones stand still, even with grain.",
            "Knock the wedge back in, and then try it slowly.",
        ),
        (
            "The meal is warm and smells of flint, or it is grey.",
            "Part the stones by a hair, and sieve what was ground.",
        ),
        ("The sluice sticks, mostly after a frost or a flood.", "Grease the rack, and clear out any branches."),
    ]
    cells = [
        (60 + 170 * c, 700 - 44 * r - 12 * n, line)
        for r, row in enumerate(rows)
        for c, cell in enumerate(row)
        for n, line in enumerate(textwrap.wrap(cell, 25))
    ]
    assert read("a.pdf", drawn(cells)).text == "\n".join(" | ".join(row) for row in rows)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("turn", ["1 0 0 1 0 0", "0 1 -1 0 612 0", "-1 0 0 -1 612 792", "0 -1 1 0 0 792"])
def test_a_turned_page_is_read_in_order(read, rotate, turn):
    lines = [(60, 500 - 12 * n, line) for n, line in enumerate(textwrap.wrap(PROSE, 70))]
    assert flat(read("a.pdf", drawn([f"{turn} cm", *lines], page=f"/Rotate {rotate}"))) == PROSE


def test_a_hyphen_stays_in_a_compound_and_leaves_a_broken_word(read):
    lines = ["The roof is water-", "repellent and the foun-", "dation is sound, both pre-", "and post-war."]
    document = read("a.pdf", drawn([(60, 700 - 12 * n, line) for n, line in enumerate(lines)]))
    assert flat(document) == "The roof is water-repellent and the foundation is sound, both pre- and post-war."


def test_accents_join_their_letters_and_raised_marks_do_not(read):
    accents = [(60, 700, "caf"), (78, 700, "´"), (78, 700, "e"), (90, 700, "Zurich"), (96, 700, "¨")]
    marks = [(60, 688, "barley"), (96, 692, "7", 6), (100, 688, ", 10"), (124, 692, "3", 6), (134, 688, "sacks")]
    assert flat(read("a.pdf", drawn(accents + marks))) == "café Zürich barley^7, 10^3 sacks"


def test_a_stroke_on_the_baseline_is_an_underscore_and_spaced_letters_are_a_word(read):
    lines = [(60, 700, "sack"), "0.4 w 85 700 m 88 700 l S", (89, 700, "size is set by the one who fills it")]
    letters = [(60 + 8.5 * n, 688, letter) for n, letter in enumerate("else")]
    assert flat(read("a.pdf", drawn(lines + letters))) == "sack_size is set by the one who fills it else"


def test_filled_fields_stand_beside_their_labels(read):
    fields = [
        "<</Subtype/Widget/FT/Tx/T(a)/V(Cracked millstone)/Rect[150 695 400 712]>>",
        "<</Subtype/Widget/FT/Ch/Ff 131072/T(b)/V(u)/Opt[[(u)(Urgent)][(l)(Later)]]/Rect[150 665 400 682]>>",
        "<</Subtype/Widget/FT/Tx/F 2/T(c)/V(hidden)/Rect[150 600 400 620]>>",
    ]
    links = "[100 0 R 101 0 R 102 0 R]"
    content = drawn(
        [(60, 700, "Fault:"), (60, 670, "When:")],
        page=f"/Annots{links}",
        catalog=f"/AcroForm<</Fields{links}>>",
        objects=fields,
    )
    assert read("a.pdf", content).text == "Fault: | Cracked millstone\nWhen: | Urgent"


def test_a_sentence_runs_past_a_footnote_and_cites_both_pages(read, place):
    first = [(60, 112, "The carter loads the sacks and drives them to"), (60, 80, "Note: he is paid by the mile.", 7)]
    document = read("a.pdf", drawn(first, [(60, 700, "the bakery before noon.")]))
    assert flat(document).startswith("The carter loads the sacks and drives them to the bakery before noon. Note")
    assert (place(document, "to\nthe bakery"), place(document, "paid")) == ("a.pdf, pages 1–2", "a.pdf, page 1")


def test_contents_and_index_entries_go_but_a_price_list_stays(read):
    contents = [(60, 700, "Stones ........ 2"), (60, 686, "Sacks ......... 3"), (60, 672, "Windlass ...... 3")]
    prices = [(60, 700, "Sacks are sewn."), (60, 650, "Rye ........ 2"), (60, 636, "Oat ........ 1")]
    index = [(60, 700, "dressed, 2"), (60, 686, "sewn, 3")]
    document = read("a.pdf", drawn(contents, [(60, 700, "Stones are dressed.")], prices, index))
    assert flat(document) == "Windlass … 3 Stones are dressed. Sacks are sewn. Rye ........ 2 Oat ........ 1"


def test_bookmarks_that_open_the_top_of_a_page_find_their_headings(read, place):
    marks = ["<</Title(Gear 12)/Dest[3 0 R/Fit]/Next 101 0 R>>", "<</Title(Gear 48)/Dest[3 0 R/Fit]>>"]
    lines = [(60, 700, "3.1 Gear 12"), (60, 680, "Oak."), (60, 650, "3.2 Gear 48"), (60, 630, "Iron.")]
    document = read("a.pdf", drawn(lines, catalog="/Outlines<</First 100 0 R>>", objects=marks))
    assert [place(document, word) for word in ("Oak", "Iron")] == ["a.pdf, page 1, Gear 12", "a.pdf, page 1, Gear 48"]


def test_without_bookmarks_large_type_is_a_heading(read, place):
    lines = [(60, 700, "1 Mill", 16), (60, 670, "1.1 Wheel", 13), (60, 650, PROSE[:70]), (60, 620, "1.2 Stone", 13)]
    document = read("a.pdf", drawn([*lines, (60, 600, "Granite.")]))
    assert place(document, "Granite") == "a.pdf, page 1, 1 Mill > 1.2 Stone"


def test_a_scanned_paragraph_does_not_go_on_from_the_page_before():
    def seen(text, y, size, opens):
        return Line(text, 50, 50 + 6 * len(text), y, size, opens_paragraph=opens)

    first = [seen("Sack Weight", 700, 12, True), seen("Rye 25", 680, 9, True)]
    second = [seen("Sluice", 750, 9, True), seen("Open it slowly.", 730, 12, False)]
    text, _ = compose([PdfPage(1, "", 0, 800, first), PdfPage(2, "", 0, 800, second)], [])
    assert " ".join(text.split()) == "Sack Weight Rye 25 Sluice Open it slowly."


def ledger(rows, head, body, top=700):
    """Cells of 90 points, in which 0 is flush left and 1 is flush right."""
    return [
        (60 + 90 * c + (c and (body if r else head) * (80 - 6 * len(cell))), top - 14 * r, cell)
        for r, row in enumerate(rows)
        for c, cell in enumerate(row)
        if cell
    ]


@pytest.mark.parametrize(("head", "body"), [(0, 0), (0, 1), (1, 1), (0.5, 1), (0.5, 0.5)])
def test_an_empty_cell_keeps_its_place_however_the_columns_are_set(read, head, body):
    rows = [
        ("Entry", "In", "Out", "Left"),
        ("Bread", "310", "", "810"),
        ("Yeast", "", "62", "748"),
        ("", "8", "", "756"),
    ]
    lines = read("a.pdf", drawn(ledger(rows, head, body))).text.split("\n")
    assert lines == ["Entry | In | Out | Left", "Bread | 310 |  | 810", "Yeast |  | 62 | 748", "| 8 |  | 756"]


def test_a_table_keeps_its_columns_and_header_on_the_next_page(read):
    first = ledger([("Entry", "In", "Out"), ("Bread", "310", ""), ("Yeast", "", "62")], 1, 1, top=200)
    document = read("a.pdf", drawn(first, ledger([("Paint", "", "12"), ("Seed", "", "3")], 1, 1, top=600)))
    assert document.text.endswith("Yeast |  | 62\nPaint |  | 12\nSeed |  | 3")
    assert [(table.end, table.header) for table in document.layout.tables] == [(len(document.text), "Entry | In | Out")]


def test_a_rule_above_a_sum_merges_no_cells(read):
    rows = [("Entry", "Sum"), ("Bread", "310"), ("Yeast", "62"), ("", "372")]
    rules = [f"{left} {y} m 240 {y} l S" for left, y in ((55, 697), (150, 669), (55, 654))]
    assert read("a.pdf", drawn([*ledger(rows, 0, 0), *rules])).text == "Entry | Sum\nBread | 310\nYeast | 62\n| 372"


@pytest.mark.parametrize("ligature", ["06440627", "FEFB"])
def test_the_letters_of_a_ligature_are_read_from_the_right(read, ligature):
    cmap = f"begincmap 1 begincodespacerange <00> <FF> endcodespacerange 3 beginbfchar <41> <0643> <42> <{ligature}> "
    cmap += "<43> <0645> endbfchar endcmap"
    content = drawn([(300, 700, "CBA")], objects=[f"<</Length {len(cmap)}>>\nstream\n{cmap}\nendstream"])
    assert read("a.pdf", content.replace(b"/Encoding/WinAnsiEncoding", b"/ToUnicode 100 0 R")).text == "كلام"


ROTA = [
    ("Room", "Monday", "Friday", "Fee"),
    ("Kiln", "Ann", "Bo", "12"),
    ("Shop", "", "Hal", "5"),
    ("Yard", "", "", "7"),
]


@pytest.mark.parametrize(("x", "words"), [(222, "Closed"), (228, "14")])
def test_a_cell_in_the_middle_of_two_columns_is_under_both(read, x, words):
    lines = read("a.pdf", drawn([*ledger(ROTA, 0.5, 0.5), (x, 658, words)])).text.split("\n")
    assert lines == [
        "Room | Monday | Friday | Fee",
        "Kiln | Ann | Bo | 12",
        "Shop |  | Hal | 5",
        f"Yard | {words} | {words} | 7",
    ]


@pytest.mark.parametrize(
    ("lowest", "row"), [(668, "Yard | 30 | 30 | 7"), (654, "Yard | 30 |  | 7"), (None, "Yard | 30 |  | 7")]
)
def test_a_cell_is_merged_across_where_a_wall_breaks_off(read, lowest, row):
    walls = [f"{x} {y} m {x} 710 l S" for x, y in ((55, 654), (145, 654), (235, lowest), (325, 654), (415, 654)) if y]
    text = read("a.pdf", drawn([*ledger([*ROTA[:3], ("Yard", "30", "", "7")], 0, 0), *walls])).text
    assert text.split("\n")[2:] == ["Shop |  | Hal | 5", row]


def test_character_spacing_parts_words_unless_it_is_even(read):
    kerned = "BT /F 10 Tf 60 700 Td (sif) Tj 3 Tc (tt) Tj 0 Tc 33 0 Td (he meal) Tj ET"
    assert flat(read("a.pdf", drawn([kerned, "BT /F 10 Tf 2 Tc 60 660 Td (FLOUR) Tj ET"]))) == "sift the meal FLOUR"


def defined(document):
    return {entry.name: " ".join(document.text[entry.body : entry.end].split()) for entry in document.layout.entries}


def test_terms_have_their_definitions_below_or_beside_them(read):
    first = [
        (60, 712, "The mill takes these options, which the miller reads out"),
        (60, 700, "at dawn, before the wheel has reached its pace."),
        (60, 680, "--coarse"),
        (60, 668, "--rough"),
        (120, 656, "Parts the stones by a hair."),
        (60, 636, "-q"),
        (120, 636, "Greases the rack, so that"),
        (120, 624, "the sluice makes no noise."),
        (60, 604, "--sack-size=KILOS"),
        (120, 592, "Says how much goes into a sack, which"),
    ]
    second = [(150, 700, "the carter must lift."), (90, 680, "All else is left to the miller.")]  # A wider margin.
    assert defined(read("a.pdf", drawn(first, second))) == {
        "--coarse, --rough": "Parts the stones by a hair.",
        "-q": "| Greases the rack, so that the sluice makes no noise.",
        "--sack-size=KILOS": "Says how much goes into a sack, which the carter must lift.",
    }


@pytest.mark.parametrize(
    "lines",
    [
        [(60, "while grain"), (90, "turn the stone"), (60, "while meal"), (90, "fill the sack")],
        [(60, "Morning"), (80, "He opens the sluice. The wheel"), (60, "turns"), (80, "He rests at noon.")],
        [(60, "1. Rye"), (90, "It makes dark loaves."), (60, "2. Oat"), (90, "It makes biscuits.")],
    ],
    ids=["listing", "first lines", "numbered"],
)
def test_other_indents_define_nothing(read, lines):
    assert not defined(read("a.pdf", drawn([(x, 700 - 12 * n, line) for n, (x, line) in enumerate(lines)])))


def test_a_page_of_contents_stays_as_an_empty_page_and_a_blank_one_does_not(read, place):
    contents = [(60, 700, "Stones ........ 3"), (60, 686, "Sacks ......... 4"), (60, 672, "Sewn ...... 4")]
    document = read("a.pdf", drawn(contents, [], [(60, 700, "Stones are dressed.")], [(60, 700, "Sacks are sewn.")]))
    assert ([page.number for page in document.layout.pages], place(document, "Stones")) == ([1, 3, 4], "a.pdf, page 3")


def test_walls_decide_the_column_where_another_is_empty_throughout(read):
    rows = [("Entry", "Out", "In"), ("Rent", "500", ""), ("Gas", "40", ""), ("Water", "30", "")]
    walls = [f"{x} 654 m {x} 710 l S" for x in (55, 145, 235, 325)]
    lines = read("a.pdf", drawn([*ledger(rows, 0, 1), *walls])).text.split("\n")
    assert lines[:2] == ["Entry | Out | In", "Rent | 500 |"]
