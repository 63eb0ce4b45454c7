"""--ocr, --reader and --images, from the command line and from Python."""

import json
import shutil
import sys

import docx
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw, ImageFont

from whyrank import Document, Index, InputError, WhyrankError
from whyrank.cli.main import cli
from whyrank.sources.pictures import ocr

needs_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="needs the Tesseract program")


def run(*arguments):
    return CliRunner().invoke(cli, [*map(str, arguments), "--json"])


def hits(*arguments):
    return [(hit["citation"], hit["text"]) for hit in json.loads(run("search", *arguments).stdout)["hits"]]


def scanned(path, text):
    picture = Image.new("L", (900, 200), 255)
    ImageDraw.Draw(picture).text((40, 60), text, 0, ImageFont.load_default(40))
    picture.save(path, resolution=300)


@needs_tesseract
def test_scans_are_read_once_and_without_the_flag_the_note_names_it(tmp_path, monkeypatch):
    (folder := tmp_path / "scans").mkdir()
    scanned(folder / "a.pdf", "The miller dresses the stones.")
    scanned(folder / "b.png", "The carter loads the sacks.")
    index = tmp_path / "index"
    assert "--ocr" in json.loads(run("index", folder, "--out", index).stdout)["skipped"]["a.pdf"]
    run("index", folder, "--out", index, "--ocr")
    assert hits(index, "stones") == [("a.pdf, page 1", "The miller dresses the stones.")]
    monkeypatch.setattr(ocr, "_tesseract", None)
    (folder / "b.png").rename(folder / "c.png")
    assert json.loads(run("index", folder, "--out", index, "--chunk", "sentence").stdout)["files_read"] == 2
    assert hits(index, "sacks") == [("c.png", "The carter loads the sacks.")]


@needs_tesseract
def test_a_scan_that_is_pasted_into_word_is_named_or_read(tmp_path):
    scanned(tmp_path / "a.png", "The miller dresses the stones.")
    file = docx.Document()
    file.add_picture(str(tmp_path / "a.png"))
    file.save(tmp_path / "a.docx")
    with pytest.warns(UserWarning) as caught:
        Index.build(tmp_path / "a.docx")
    assert "add --ocr" in str(caught[0].message)
    assert Index.build(tmp_path / "a.docx", ocr=True).search("stones")[0].text == "The miller dresses the stones."


def test_a_language_that_tesseract_lacks_is_an_error_and_no_skip(tmp_path, monkeypatch):
    scanned(tmp_path / "a.png", "Farine")
    monkeypatch.setattr(ocr, "_tesseract", lambda arguments: "eng")
    monkeypatch.setattr(ocr, "_installed", ocr._installed.__wrapped__)
    with pytest.raises(WhyrankError, match="tesseract-ocr-fra"):
        Index.build(tmp_path, analyzer="french", ocr=True)


def test_a_users_reader_gives_markdown_or_documents_and_may_fail_on_one_file(tmp_path):
    for name in ("a.mill", "b.sack", "c.bad"):
        (tmp_path / name).write_bytes(b"\0rye")
    readers = {
        ".mill": lambda path: f"# Stones\n\n{path.read_text()[1:]}",
        "SACK": lambda path: [{"text": "oat", "kilos": 5}, Document("own", "spelt")],
        ".bad": lambda path: 1 / 0,
    }
    with pytest.warns(UserWarning, match=r"c\.bad.*ZeroDivisionError"):
        index = Index.build(tmp_path, readers=readers)
    assert index.search("rye")[0].citation == "a.mill, Stones"
    assert index.search("oat spelt", where="kilos=5").doc_ids == ["b.sack#1"]
    index.save(tmp_path / "index")
    (added := tmp_path / "d.mill").write_text(" barley")
    Index.open(tmp_path / "index", readers=readers).update(add=[added])
    assert Index.open(tmp_path / "index").search("barley")[0].citation == "d.mill, Stones"
    with pytest.raises(InputError, match="function"):
        Index.build(tmp_path, readers={".mill": "os:remove"})


def test_an_index_remembers_a_readers_name_but_never_loads_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "mill_reader.py").write_text("def read(path):\n    return path.read_text()[::-1]\n")
    (folder := tmp_path / "docs").mkdir()
    (folder / "a.txt").write_text("eyr")
    run("index", "docs", "--out", "index", "--reader", ".txt=mill_reader:read")
    assert run("index", "docs", "--out", "index").exit_code == 0
    (folder / "a.txt").write_text("tleps")
    refused = run("index", "docs", "--out", "index")
    assert refused.exit_code == 2 and "--reader .txt=mill_reader:read" in refused.output
    assert hits("index", "rye") == [("a.txt", "rye")]
    run("index", "docs", "--out", "index", "--reader", "")
    assert hits("index", "tleps") == [("a.txt, line 1", "tleps")]
    (folder / "whyrank.toml").write_text('reader = ".txt=mill_reader:read"')
    assert "not a setting" in run("search", "docs", "rye").output


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--images", "pictures", "blue"], "blue large square"),
        (["pictures", "--images", "blue"], "blue large square"),
        (["pictures", "blue", "--images"], "blue large square"),
        (["--images", "zh", "pictures", "蓝色大正方形"], "蓝色大正方形"),
    ],
)
def test_images_takes_only_a_language(tmp_path, monkeypatch, arguments, phrase):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pictures").mkdir()
    picture = Image.new("RGB", (64, 64), "white")
    picture.paste("blue", (10, 10, 50, 50))
    picture.save("pictures/a.png")
    assert [text for _, text in hits(*arguments)] == [phrase]
