import pytest

from whyrank import Index, InputError
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.text.citation import cite


def pdf(pages, catalog="", trailer=""):
    """Pages of (height, text) lines. Page n, from 0, is object 3 + 2n."""
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for lines in pages:
        stream = "\n".join(f"BT /F 10 Tf 72 {y} Td ({text}) Tj ET" for y, text in lines)
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]{font}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF".encode()


def test_a_running_header_stays_once_and_hyphens_are_mended(read):
    bodies = [
        [(700, "Raise the tem-"), (688, "perature."), (660, "A well-known glaze is well-"), (648, "known.")],
        [(700, "Wait.")],
        [(700, "Unload.")],
    ]
    pages = [[(760, "Kiln manual"), *body, (40, f"Page {n} of 3")] for n, body in enumerate(bodies, 1)]
    expected = ["Kiln manual", "Raise the temperature.", "A well-known glaze is well-known.", "Wait.", "Unload."]
    assert read("a.pdf", pdf(pages)).text.split("\n\n") == expected


def test_passages_cite_their_page_label_and_bookmark(read):
    labels = "/PageLabels<</Nums[0<</S/r>>1<</S/D/St 6>>]>>"
    outline = "/Outlines<</First<</Title(Cooling)/Dest[5 0 R/Fit]>>>>"
    pages = [[(700, "Preface.")], [(700, "Before."), (660, "2.1 Cooling"), (640, "Wait.")], [(700, "Unload.")]]
    document = read("a.pdf", pdf(pages, labels + outline))
    assert [(document.text[a:b], cite(document, a, b)) for a, b in parse_chunker("auto").spans(document)] == [
        ("Preface.", "a.pdf, page 1 (printed i)"),
        ("Before.", "a.pdf, page 2 (printed 6)"),
        ("2.1 Cooling\n\nWait.", "a.pdf, page 2 (printed 6), Cooling"),
        ("Unload.", "a.pdf, page 3 (printed 7), Cooling"),
    ]


def test_text_that_merely_recurs_is_kept(read):
    pages = [[(720, "Fire it."), (708, "Wait."), (696, f"Load {n}")] for n in range(1, 5)]
    assert read("a.pdf", pdf(pages)).text.count("Fire it.\nWait.\nLoad") == 4


LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]"


@pytest.mark.parametrize(
    ("content", "message"),
    [(pdf([[]]), "has no text"), (b"", "damaged"), (b"%PDF-1.4 x", "damaged"), (pdf([[]], trailer=LOCK), "encrypted")],
    ids=range(4),
)
def test_a_file_without_readable_text_says_why(read, content, message):
    with pytest.raises(InputError, match=message):
        read("a.pdf", content)


def test_scanned_pages_among_others_are_named_and_blank_ones_are_not(tmp_path):
    picture = b"BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
    text = b"BT /F 10 Tf 72 700 Td (Scanned page) Tj ET"
    content = pdf([[(700, "Kiln.")], [], [(700, "Scanned page")]]).replace(text, picture.ljust(len(text)))
    (tmp_path / "a.pdf").write_bytes(content)
    with pytest.warns(UserWarning, match=r"a\.pdf: 1 of 3 pages \(3\), with pictures and no text"):
        assert Index.build(tmp_path).search("kiln").doc_ids == ["a.pdf"]
