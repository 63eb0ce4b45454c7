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


STRICT = "http://purl.oclc.org/ooxml"


def strict(body, **parts):
    """A file in Strict Open XML, with one broken link. Each further part is linked by its name, as its kind and id."""
    spaces = f'xmlns:w="{STRICT}/wordprocessingml/main" xmlns:r="{STRICT}/officeDocument/relationships"'

    def links(targets):
        link = f'<Relationship Id="{{0}}" Type="{STRICT}/officeDocument/relationships/{{0}}" Target="{{1}}"/>'
        return f"<Relationships>{''.join(link.format(*target) for target in targets.items())}</Relationships>"

    names = {kind: f"{kind}.html" if kind == "aFChunk" else f"{kind}.xml" for kind in parts}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("_rels/.rels", links({"officeDocument": "/word/main.xml"}))
        archive.writestr("word/_rels/main.xml.rels", links(names | {"image": "../NULL"}))
        archive.writestr("word/main.xml", f"<w:document {spaces}><w:body>{body}</w:body></w:document>")
        for kind, part in parts.items():
            archive.writestr(f"word/{names[kind]}", f"<w:root {spaces}>{part}</w:root>")
    return content.getvalue()


def test_diagrams_and_embedded_parts_are_read(read):
    body = '<w:p><w:r><w:t>Steps</w:t><relIds r:dm="diagramData"/><blip r:embed="image"/></w:r></w:p>'
    diagram = "<pt><t><p><r><t>Sow</t></r></p></t></pt><pt><t><p><r><t>Reap</t></r></p></t></pt>"
    content = strict(body + '<w:altChunk r:id="aFChunk"/>', diagramData=diagram, aFChunk="<p>Thresh</p>")
    assert read("a.docx", content).text == "Steps\n\nSow\nReap\n\nThresh"


def test_lists_count_on_and_restart_as_word_draws_them(read, place):
    level = '<w:lvl w:ilvl="{}"><w:start w:val="1"/><w:numFmt w:val="{}"/><w:lvlText w:val="{}"/></w:lvl>'
    scheme = level.format(0, "upperRoman", "%1.") + level.format(1, "decimal", "%1.%2")
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>'
    lists = (f'<w:num w:numId="{n}"><w:abstractNumId w:val="0"/>{restart * (n == 3)}</w:num>' for n in (1, 2, 3))
    entry = (
        '<w:p><w:pPr><w:numPr><w:ilvl w:val="{}"/><w:numId w:val="{}"/></w:numPr></w:pPr><w:r><w:t>{}</w:t></w:r></w:p>'
    )
    body = "".join(
        entry.format(*at) for at in [(0, 1, "Sow"), (1, 1, "Rye"), (0, 2, "Reap"), (1, 2, "Oat"), (0, 3, "Sell")]
    )
    document = read(
        "a.docx", strict(body, numbering=f'<w:abstractNum w:abstractNumId="0">{scheme}</w:abstractNum>{"".join(lists)}')
    )
    assert document.text.split("\n\n") == ["I. Sow", "I.1 Rye", "II. Reap", "II.1 Oat", "IX. Sell"]
    assert place(document, "Oat") == "a.docx, paragraph II.1"


@pytest.mark.parametrize(("rise", "text"), [("8", "10^6 cones"), ("1", "106 cones"), ("-8", "106 cones")])
def test_text_raised_by_a_distance_stays_apart(read, rise, text):
    body = f'<w:r><w:t>10</w:t></w:r><w:r><w:rPr><w:position w:val="{rise}"/></w:rPr><w:t>6</w:t></w:r>'
    assert read("a.docx", strict(f"<w:p>{body}<w:r><w:t> cones</w:t></w:r></w:p>")).text == text
    shift = f"\\up{rise}".replace("up-", "dn")
    assert read("a.rtf", f"{{\\rtf1 10{{{shift} 6}} cones}}").text == text
    assert read("a.rtf", f"{{\\rtf1 10{shift} 6\\up0  cones}}").text == text
