"""Archives and e-mail."""

import io
import mailbox
import zipfile
from email.message import EmailMessage

import pytest

from whyrank import Index, InputError, limits


def packed(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def message(subject, body, **content):
    mail = EmailMessage()
    mail["Subject"], mail["From"], mail["To"] = subject, "Office <Office@example.org>", "mill@example.org"
    mail["Date"] = "Tue, 05 Mar 2024 09:00:00 +0100"
    mail.set_content(body, **content)
    return mail


def test_an_archive_is_read_like_a_folder_and_what_is_left_out_is_named(read_all, place):
    inner = packed({"stock.csv": "id,text\n7,Spelt\n"})
    files = {
        "../docs/a.md": "# Stones\nDress them.",
        "old.zip": inner,
        "bad.pdf": "x",
        "a.exe": "x",
        "private/b.md": "x",
    }
    (guide, row), omitted = read_all("a.zip", packed(files | {"__MACOSX/._a.md": "\0"}), exclude=("private/",))
    assert (guide.id, place(guide, "Dress")) == ("a.zip/docs/a.md", "a.zip/docs/a.md, line 2, Stones")
    assert (row.id, place(row, "Spelt")) == ("a.zip/old.zip/stock.csv#7", "a.zip/old.zip/stock.csv, line 2")
    assert omitted[0].startswith("bad.pdf: is damaged") and "1 (a.exe)" in omitted[1] and len(omitted) == 2


def test_an_archive_past_a_limit_is_skipped_and_the_rest_is_indexed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.MEGABYTE)
    monkeypatch.setattr(limits, "MEMBERS", 5)
    deep = packed({"a.txt": "rye"})
    for _ in range(4):
        deep = packed({"a.zip": deep})
    half = packed({"a.txt": "oat " * 150_000})
    locked = bytearray(packed({"a.txt": "rye"}))
    locked[locked.index(b"PK\1\2") + 8] |= 1
    files = {
        "big": packed({"a.txt": "rye " * 300_000}),
        "deep": deep,
        "locked": locked,
        "sum": packed({"1.zip": half, "2.zip": half}),
    }
    for name, content in (files | {"many": packed({f"{n}.txt": "rye" for n in range(6)})}).items():
        (tmp_path / f"{name}.zip").write_bytes(content)
    (tmp_path / "good.txt").write_text("rye")
    with pytest.warns(UserWarning) as caught:
        assert Index.build(tmp_path, chunk="document").search("rye").doc_ids == ["good.txt"]
    said = "\n".join(str(warning.message) for warning in caught)
    for reason in (
        "big.zip: unpacks to",
        "more than 4 archives",
        "locked.zip: is encrypted",
        "sum.zip: unpacks",
        "5 files",
    ):
        assert reason in said


def test_a_message_is_read_in_its_character_set_with_its_attachments(read_all, place):
    mail = message("Счёт за муку", "Оплатите в марте.", charset="koi8-r")
    mail.add_attachment("sku,kilos\nÆ,25\n", subtype="csv", filename="order.csv", charset="cp1252")
    mail.add_attachment(message("Earlier", "Send the sacks."))
    mail.add_attachment(b"x", maintype="image", subtype="png", filename="scan.png")
    (body, order, earlier), omitted = read_all("a.eml", mail.as_bytes())
    assert body.text.endswith("\n\nОплатите в марте.") and place(body, "Оплатите") == "a.eml, Счёт за муку"
    assert body.metadata == {"from": "office@example.org", "to": ["mill@example.org"], "date": "2024-03-05"}
    assert (order.text, order.metadata["from"]) == ("sku: Æ\nkilos: 25", "office@example.org")
    assert place(earlier, "sacks") == "a.eml/attachment.eml, Earlier"
    assert ["scan.png" in part and "--ocr" in part for part in omitted] == [True]


def test_a_body_in_two_forms_is_read_once(read):
    mail = message("Flour", "See below.")
    mail.add_alternative("<p>Rye</p><p>Oat</p>", subtype="html")
    assert read("a.eml", mail.as_bytes()).text.endswith("+0100\n\nRye\n\nOat")


def test_a_mailbox_cites_each_message_and_outlasts_a_sealed_one(tmp_path, read_all, place):
    sealed = message("Secret", b"x", maintype="application", subtype="pkcs7-mime")
    box = mailbox.mbox(tmp_path / "a.mbox")
    for mail in (message("First", "Rye.\n\nFrom here on, oats."), sealed, message("Third", "Spelt.")):
        box.add(mail)
    box.close()
    content = (tmp_path / "a.mbox").read_bytes()
    (first, third), omitted = read_all("a.mbox", content)
    line = content.count(b"\n", 0, content.rindex(b"From MAILER")) + 1
    assert first.text.endswith("Rye.\n\nFrom here on, oats.")
    assert (third.id, place(third, "Spelt")) == ("a.mbox#3", f"a.mbox, line {line}, message 3, Third")
    assert ["message 2" in part and "encrypted" in part for part in omitted] == [True]


@pytest.mark.parametrize("name", ["a.eml", "a.mbox", "a.zip", "a.ipynb", "a.srt", "a.rtf", "a.epub", "a.pptx", "a.odt"])
def test_a_file_that_is_not_what_its_name_says_is_refused(read_all, name):
    with pytest.raises(InputError, match=name):
        read_all(name, "Rye and oats.")


def test_an_archive_cut_short_does_not_pass_for_one_within_it(read_all):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("old.zip", packed({"a.txt": "Rye"}))
        archive.writestr("b.txt", "Spelt " * 200)
    with pytest.raises(InputError, match="damaged"):
        read_all("a.zip", content.getvalue()[:-500])


def test_an_archive_gives_no_credentials_and_none_of_our_own_files(read_all):
    files = {"home/credentials": "token = rye", "cases.jsonl": '{"query": "rye", "text": "rye"}', "a.txt": "rye"}
    documents, omitted = read_all("a.zip", packed(files))
    assert [document.id for document in documents] == ["a.zip/a.txt"]
    assert omitted == ["home/credentials, which holds a private key or credentials."]
