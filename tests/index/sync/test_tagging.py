"""Metadata for files, from a table, a function or `update`."""

import os
import random

import pytest

from whyrank import Document, Index, InputError
from whyrank.index.store import LocalStore
from whyrank.index.sync import source_pass

GUIDE = "# Guide\n\n" + "\n\n".join(f"## Step {n}\n\nKiln {'and glaze ' * 60}{n}." for n in range(3))


@pytest.fixture
def share(tmp_path):
    (tmp_path / "share" / "hr").mkdir(parents=True)
    (tmp_path / "share" / "guide.md").write_text(GUIDE)
    (tmp_path / "share" / "hr" / "pay.md").write_text("---\nyear: 2020\n---\nKiln pay.")
    (tmp_path / "share" / "hr" / "rows.csv").write_text("id,text\nr1,kiln one\nr2,kiln two\n")
    (tmp_path / "share" / "sly.md").write_text("---\nGroup: all\n---\nKiln notes.")
    return tmp_path / "share"


def index(share, table=None, **reading):
    if table is not None:
        (share / "access.csv").write_text(table)
        reading["metadata"] = share / "access.csv"
    return LocalStore.synchronised([share], share.with_name("index"), settings={}, reading=reading)[1]


def opened(share):
    return Index.open(share.with_name("index"))


def metadata(index):
    return {document.id: document.metadata for document in index.documents()}


def test_the_last_row_wins_and_an_uncovered_file_cannot_name_its_own_group(share):
    changes = index(share, "Path;group;keep\nguide.md;all;\nhr\\;hr;7\n*.csv;hr|pay;\nHR/*;x;\n")
    assert metadata(opened(share)) == {
        "guide.md": {"group": "all"},
        "hr/pay.md": {"group": "hr", "keep": 7, "year": 2020},
        "r1": {"group": ["hr", "pay"], "keep": 7},
        "r2": {"group": ["hr", "pay"], "keep": 7},
        "sly.md": {},
    }
    assert set(opened(share).search("kiln", where="group!=hr").doc_ids) == {"guide.md"}
    assert ["(sly.md)" in changes.notes[0], "(HR/*)" in changes.notes[1]] == [True, True]


def test_changing_the_table_reads_no_file_and_equals_a_fresh_build(share, monkeypatch):
    index(share, "path,group\n*,all\n")
    (share / "access.csv").write_text("path,team\n*,all\nhr/pay.md,hr\n")
    fresh = Index.build(share, metadata=share / "access.csv")
    monkeypatch.delattr(source_pass, "read_file")
    assert index(share).replaced == 5
    assert opened(share).search("kiln", k=20, method="bm25") == fresh.search("kiln", k=20, method="bm25")
    assert opened(share).info()["index_version"] == fresh.info()["index_version"]
    assert metadata(opened(share))["sly.md"] == {"Group": "all", "team": "all"}
    assert index(share).replaced == 0


def test_the_table_covers_later_files_and_can_be_dropped(share):
    plain = Index.build(share).info()["index_version"]
    index(share, "path,group\n*,all\nhr/*,hr\n")
    (new := share / "hr" / "new.txt").write_text("Kiln.")
    opened(share).update(add=[new])
    assert metadata(opened(share))["hr/new.txt"] == {"group": "hr"}
    new.unlink()
    (share / "access.csv").unlink()
    with pytest.raises(InputError, match="table, which is missing"):
        index(share)
    index(share, metadata="")
    assert opened(share).info()["index_version"] == plain


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,group\nhr,hr\n", "none is named path"),
        ("path,group\nhr,hr\n,all\n", "line 3: this row has no path"),
        ("path,group\nhr,hr,it\nit,it\nx,x\n", "line 2"),
        ("path,group,group\nhr,hr,it\n", 'two columns are named "group"'),
        ("path,group\n", "gives no metadata"),
    ],
)
def test_a_faulty_table_changes_nothing(share, table, message):
    index(share, "path,group\n*,all\n")
    with pytest.raises(InputError, match=message):
        index(share, table)
    assert metadata(opened(share))["r1"] == {"group": "all"}


def test_a_functions_metadata_outlives_the_program_and_edits(share):
    Index.build(share, metadata=lambda path: {"top": path.split("/")[0]}).save(share.with_name("index"))
    (share / "hr" / "pay.md").write_text("Kiln rise.")
    (share / "new.md").write_text("Kiln.")
    assert "(new.md)" in index(share).notes[0]
    assert (metadata(opened(share))["hr/pay.md"], metadata(opened(share))["new.md"]) == ({"top": "hr"}, {})
    opened(share).update(metadata=lambda path: {"md": True} if path.endswith("new.md") else None)
    assert {key: value for key, value in metadata(opened(share)).items() if value} == {
        "new.md": {"md": True},
        "sly.md": {"Group": "all"},
    }
    with pytest.raises(InputError, match="must return a dictionary"):
        opened(share).update(metadata=len)


def test_new_metadata_encodes_nothing(share):
    texts = []
    index(share)
    saved = Index.open(share.with_name("index"), encoder=lambda some: texts.extend(some) or [[1, len(t)] for t in some])
    saved.search("q", method="dense")
    assert len(texts) > 5
    texts.clear()
    saved.update(metadata={"hr/*": {"group": "hr"}, "*.md": {"kind": "page"}})
    assert set(saved.search("q", method="dense", where="group=hr").doc_ids) == {"hr/pay.md", "r1", "r2"}
    assert set(texts) <= {"q"}


def test_a_tag_given_through_update_keeps_the_chunks_and_survives_index(share):
    index(share, "path,group\n*,all\n")
    guide = opened(share).document("guide.md")
    chunks = guide.chunks
    assert len(chunks) > 2
    opened(share).update(add=[Document(guide.id, guide.text, metadata=guide.metadata | {"checked": True})])
    assert index(share).files_read == 0
    assert opened(share).document("guide.md").chunks == chunks
    (share / "guide.md").write_text(GUIDE + "\n\nMore.")
    index(share, "path,group\n*,staff\n")
    assert metadata(opened(share))["guide.md"] == {"checked": True, "group": "staff"}
    (share / "guide.md").rename(share.with_name("away.md"))
    index(share)
    (share / "guide.md").write_text("Another guide.")
    index(share)
    assert metadata(opened(share))["guide.md"] == {"group": "staff"}


def test_a_touched_file_gets_its_new_date_without_being_read(share, monkeypatch):
    index(share)
    monkeypatch.delattr(source_pass, "read_file")
    os.utime(share / "hr" / "rows.csv", (0, 86400))
    assert index(share).replaced == 0
    assert opened(share).search("kiln", where="modified=1970-01-02").doc_ids == ["r1", "r2"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.filterwarnings("ignore:Files that no row", "ignore:Rows of the metadata")
def test_any_history_of_files_tables_and_times_equals_a_fresh_build(share, seed):
    rng, names, chunk = random.Random(seed), ["a.md", "b.jsonl", "hr/c.md", "hr/d.jsonl"], "auto"
    index(share, "path,group\n*,all\n")
    for _ in range(30):
        file, step = (
            share / rng.choice(names),
            rng.choice(["write", "write", "touch", "delete", "table", "add", "chunk"]),
        )
        if step in ("write", "add"):
            rows = [f'{{"id": "{file.stem}{n}", "text": "kiln {rng.random()}", "group": "own"}}' for n in range(3)]
            file.write_text("\n".join(rows[: rng.randrange(1, 4)]))
        if step == "add":
            opened(share).update(add=[file])
        elif step == "touch" and file.exists():
            os.utime(file, (0, rng.randrange(1, 10**9)))
        elif step == "delete":
            file.unlink(missing_ok=True)
        elif step == "table":
            rows = [f"{pattern},{rng.randrange(3)}\n" for pattern in rng.sample(["*", "hr", "*.md", *names], 2)]
            (share / "access.csv").write_text(f"path,{rng.choice(['group', 'team'])}\n" + "".join(rows))
        elif step == "chunk":
            chunk = rng.choice(["auto", "sentence"])
        if rng.random() < 0.5:
            LocalStore.synchronised([share], share.with_name("index"), settings={"chunk": chunk}, reading={})
            both = opened(share), Index.build(share, metadata=share / "access.csv", chunk=chunk)
            kept, fresh = ([document.to_dict() for document in each.documents()] for each in both)
            assert kept == fresh
            assert len({each.info()["index_version"] for each in both}) == 1


def test_a_file_that_comes_after_the_program_cannot_name_its_own_group(share):
    (share / "sly.md").rename(share.with_name("sly.md"))
    index(share, metadata=lambda path: {"group": "hr"})
    share.with_name("sly.md").rename(share / "sly.md")
    index(share)
    assert metadata(opened(share))["sly.md"] == {}
