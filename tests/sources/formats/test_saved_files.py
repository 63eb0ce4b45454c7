"""Files that LibreOffice saved, searched as a user would."""

import io
import random
import zipfile
from pathlib import Path

import pytest

from whyrank import Index, InputError

SAVED = Path(__file__).parents[2] / "fixtures" / "saved"
FILES = sorted(path.name for path in SAVED.iterdir() if path.suffix not in (".md", ".fodt"))


@pytest.mark.parametrize(
    ("name", "query", "citation"),
    [
        ("mill.docx", "larder", "1 Grinding > 1.1 Sacks"),
        ("mill.docx", "pebbles", "paragraphs 1–2(a), 1 Grinding"),
        ("mill.docx", "arrears", "2 Selling"),
        ("mill.docx", "MH-204", "Header"),
        ("mill.odt", "larder", "1 Grinding > 1.1 Sacks"),
        ("mill.odt", "wheat", "paragraphs 1–2(a), 1 Grinding"),
        ("mill.odt", "arrears", "2 Selling"),
        ("mill.odt", "MH-204", "Header"),
        ("mill.rtf", "larder", "1 Grinding > 1.1 Sacks"),
        ("mill.rtf", "wheat", "1 Grinding"),
        ("mill.rtf", "MH-204", "Header and footer"),
        ("mill.epub", "Łódź", "Selling"),
        ("mill.pdf", "larder", "page 1, 1 Grinding > 1.1 Sacks"),
        *((f"talk.{kind}", "year", "slide 1, The mill's year") for kind in ("pptx", "odp")),
        *((f"talk.{kind}", "drought", "slide 2, Harvest") for kind in ("pptx", "odp")),
        *((f"talk.{kind}", "spelt", "slide 3") for kind in ("pptx", "odp")),
        *((f"talk.{kind}", "breweries", "slide 4, Buyers") for kind in ("pptx", "odp")),
    ],
)
def test_the_citation_leads_to_the_true_place(name, query, citation):
    assert [hit.citation for hit in Index.build(SAVED / name, title_weight=0).search(query)] == [f"{name}, {citation}"]


@pytest.mark.parametrize("kind", ["docx", "odt", "rtf", "epub", "pdf"])
def test_every_format_gives_the_same_words(read, kind):
    text = read(f"mill.{kind}", (SAVED / f"mill.{kind}").read_bytes()).text
    assert "Rye | Dark loaves that keep for a week in a cool and airy larder | 25 kg\nOat | Biscuits | 10 kg" in text
    assert "after 10^5 turns" in text and "The café in Łódź pays monthly." in text and "spelt1" not in text
    assert text.count("Closed on Sundays.") == 1


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_a_cell_is_found_as_it_is_shown_and_compared_by_its_value(read_all, kind):
    (_, oat), _ = read_all(f"a.{kind}", (SAVED / f"cells.{kind}").read_bytes(), text_field=("text", "*"))
    shown = "shelf: North\nzip: 02134\nphone: (555) 123-4567\ncut: 7.5%\nprice: 1,234.57 EUR\non: 5 Mar 2024"
    assert oat.text == f"Oat\n\n{shown}"
    assert [oat.metadata[name] for name in ("cut", "price", "on")] == [0.075, 1234.567, "2024-03-05"]


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_cut_short_is_refused(read_all, name):
    content = (SAVED / name).read_bytes()
    with pytest.raises(InputError, match=f"{name}: is damaged"):
        read_all(name, content[: len(content) // 3])


@pytest.mark.parametrize("name", [name for name in FILES if zipfile.is_zipfile(SAVED / name)])
def test_a_missing_part_gives_text_or_a_clear_error(read_all, name):
    with zipfile.ZipFile(SAVED / name) as source:
        parts = {part: source.read(part) for part in source.namelist()}
    for missing in random.Random(0).sample(sorted(parts), 6):
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
            for part in parts.keys() - {missing}:
                target.writestr(part, parts[part])
        try:
            documents, omitted = read_all(name, copy.getvalue())
        except InputError as error:
            assert "save it again" in str(error)
        else:
            assert documents or omitted
