import io
import zipfile

import docx
import pytest
from docx.oxml import OxmlElement

from whyrank.errors import InputError


def saved(file):
    file.save(content := io.BytesIO())
    return content.getvalue()


def test_headings_and_tables_come_in_order(read, place):
    file = docx.Document()
    file.add_heading("Firing", 1)
    cells = file.add_table(1, 3).rows[0].cells
    cells[0].merge(cells[1]).text, cells[2].text = "Cone", "6"
    file.add_heading("Cooling", 2)
    file.add_paragraph("Wait.")
    document = read("a.docx", saved(file))
    assert (document.title, document.text) == ("Firing", "Firing\n\nCone | 6\n\nCooling\n\nWait.")
    assert place(document, "Wait") == "a.docx, Firing > Cooling"


def test_tracked_changes_read_as_accepted(read):
    file = docx.Document()
    paragraph = file.add_paragraph("Fire ")
    for tag, text in [("w:del", "fast"), ("w:ins", "slowly")]:
        change = OxmlElement(tag)
        change.append(paragraph.add_run(text)._r)
        paragraph._p.append(change)
    assert read("a.docx", saved(file)).text == "Fire slowly"


def test_other_files_are_refused(read):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as container:
        container.writestr("a.txt", "clay")
    for content in (b"", archive.getvalue(), saved(docx.Document())[:900]):
        with pytest.raises(InputError, match="damaged"):
            read("a.docx", content)


def test_aligned_tabs_part_words_and_equations_keep_their_text(read):
    file = docx.Document()
    run = file.add_paragraph().add_run("Cone")._r
    run.append(OxmlElement("w:ptab"))
    run.append(symbol := OxmlElement("m:t"))
    symbol.text = "x"
    assert read("a.docx", saved(file)).text == "Cone\tx"
