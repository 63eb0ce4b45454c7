"""Small files that would unpack or repeat themselves into more than a machine holds."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path

import pytest
import xlsxwriter

from whyrank import Index, InputError, WhyrankError, limits
from whyrank.sources import packages

SAVED = Path(__file__).parents[2] / "fixtures" / "tables"


def packed(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def edited(name, part, old, new):
    with zipfile.ZipFile(SAVED / name) as source:
        members = {member: source.read(member) for member in source.namelist()}
    return packed(members | {part: members[part].replace(old, new, 1)})


def test_a_row_that_is_repeated_millions_of_times_is_refused(read_all):
    repeated = edited(
        "shed.ods", "content.xml", b"<table:table-row ", b'<table:table-row table:number-rows-repeated="4999999" '
    )
    with pytest.raises(InputError, match=r"a\.ods: repeats values in more than the limit"):
        read_all("a.ods", repeated)


@pytest.mark.parametrize(
    ("name", "part", "old", "empty"),
    [
        ("bakes.docx", "word/document.xml", b"<w:body>", b"<w:p/>"),
        ("bakes.odt", "content.xml", b"<text:sequence-decls>", b"<text:p/>"),
        ("bakes.pptx", "ppt/slides/slide1.xml", b"<p:spTree>", b"<p:sp/>"),
        ("shed.xlsx", "xl/worksheets/sheet1.xml", b"<sheetData>", b"<c/>"),
    ],
)
def test_too_many_elements_are_refused(read_all, monkeypatch, name, part, old, empty):
    monkeypatch.setattr(limits, "XML_NODES", 50_000)
    with pytest.raises(InputError, match="limit of 50,000 elements"):
        read_all(name, edited(name, part, old, old + empty * 100_000))


def test_the_members_of_archives_within_an_archive_count_together(read_all, monkeypatch):
    monkeypatch.setattr(limits, "MEMBERS", 10)
    inner = packed({f"{number}.txt": "rye" for number in range(4)})
    assert len(read_all("a.zip", packed({"1.zip": inner, "2.zip": inner}))[0]) == 8
    with pytest.raises(InputError, match=r"a\.zip: holds more than the limit of 10 files"):
        read_all("a.zip", packed({"1.zip": inner, "2.zip": inner, "3.zip": inner}))


def repeating_workbook():
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["Grain", *["rye " * 8000] * 100])
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt.gz", lambda: gzip.compress(b"rye " * 500_000)),
        ("a.zip", lambda: packed({"a.txt": b"rye " * 500_000})),
        ("a.zip", lambda: packed({"a.csv": b"text\n" + b"a\n" * 10_000})),
        ("a.csv", lambda: b"rye " * 2000 + b",oat\n" + b"1,2\n" * 1000),
        ("a.xlsx", repeating_workbook),
    ],
)
def test_what_a_file_may_expand_to_follows_its_size(read_all, monkeypatch, name, content):
    monkeypatch.setattr(limits, "SMALL_UNPACKED_BYTES", limits.MEGABYTE)
    with pytest.raises(InputError, match="more than the limit of"):
        read_all(name, content())


@pytest.mark.parametrize("error", [MemoryError(), zlib.error("Error -4 while decompressing data")])
def test_a_lack_of_memory_is_not_damage_and_skips_no_file(tmp_path, monkeypatch, error):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(packages, "parse_xml", fail)
    (tmp_path / "a.docx").write_bytes((SAVED / "bakes.docx").read_bytes())
    with pytest.raises(WhyrankError, match=r"a\.docx: memory ran out"):
        Index.build(tmp_path)


def test_a_message_of_too_many_parts_is_refused(read_all):
    with pytest.raises(InputError, match="limit of 3,000 parts"):
        read_all("a.eml", 'Content-Type: multipart/mixed; boundary="b"\n\n' + "--b\n\nrye\n" * 3001 + "--b--")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.zip", packed({f"{number}.md": "# a\n" * 2000 for number in range(3)})),
        ("a.zip", packed({"in.zip": packed({f"{number}.html": "<p>a" * 1000 for number in range(3)})})),
        ("a.md.gz", gzip.compress(b"a\r\r" * 3000)),
    ],
    ids=["markdown", "html", "gzip"],
)
def test_the_lines_of_all_that_a_small_file_unpacks_to_count_together(read_all, monkeypatch, name, content):
    monkeypatch.setattr(limits, "SMALL_LINES", 6000)
    assert read_all(name, content)
    monkeypatch.setattr(limits, "SMALL_LINES", 5000)
    with pytest.raises(InputError, match="limit of 5,000 lines"):
        read_all(name, content)
    assert read_all("plain.md", b"a\n" * 6000)


def test_the_chapters_of_a_book_count_together(read_all, monkeypatch):
    monkeypatch.setattr(limits, "PARAGRAPHS", 100)
    spine = '<package><item id="a" href="a.html"/>' + '<itemref idref="a"/>' * 3 + "</package>"
    book = {"META-INF/container.xml": '<rootfile full-path="a.opf"/>', "a.opf": spine, "a.html": "<p>a" * 40}
    with pytest.raises(InputError, match="limit of 100 paragraphs"):
        read_all("a.epub", packed(book))
