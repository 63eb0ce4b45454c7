"""Limits and damage. The limits are lowered, so that the files stay small."""

import gzip
import zipfile

import pytest

from whyrank import Index, InputError, limits

MEGABYTE = b"x" * limits.MEGABYTE


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    for name in ("FILE_BYTES", "UNPACKED_BYTES", "RECORD_BYTES"):
        monkeypatch.setattr(limits, name, limits.MEGABYTE)


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.html", "a.json", "a.pdf", "a.jsonl", "a.csv", "a.tsv", "a.trec"])
@pytest.mark.parametrize("packed", [False, True])
def test_a_file_or_record_past_the_limit_is_refused(tmp_path, name, packed):
    path = tmp_path / (f"{name}.gz" if packed else name)
    # The bomb ends in damage, which a reader that stops in time never meets.
    path.write_bytes(gzip.compress(MEGABYTE) * 50 + b"damage" if packed else MEGABYTE * 2)
    with pytest.raises(InputError, match="limit of 1 MB"):
        Index.build(path)


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.ods", "a.docx"])
def test_a_zip_bomb_is_refused_unopened(tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("content.xml", MEGABYTE * 2)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        Index.build(tmp_path / name)


def test_a_streamed_file_may_pass_the_limit(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(('{"text": "kiln"' + " " * 500_000 + "}\n") * 3)
    assert Index.build(path).info()["documents"] == 3


@pytest.mark.parametrize("name", ["a.txt.gz", "a.jsonl.gz", "a.csv.gz"])
def test_half_a_gzip_file_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b'{"text": "kiln"}\n')[:-10])
    with pytest.raises(InputError, match="not a whole gzip file"):
        Index.build(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"), [("a.txt", "crème"), ("a.csv", "text\ncrème"), ("a.jsonl", '{"text": "crème"}')]
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_once_it_is_named(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding)
    with pytest.raises(InputError, match="--encoding"):
        Index.build(tmp_path / name)
    assert Index.build(tmp_path / name, encoding=encoding).search("crème")[0].text == "crème"
