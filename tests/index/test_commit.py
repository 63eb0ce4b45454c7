"""Writers that die, meet another writer, or have readers beside them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from whyrank import Document, Index, InputError, StorageError
from whyrank.index.format import folder as folders
from whyrank.index.write.commit import writing

KILLS = Path(__file__).parents[2] / "scripts" / "kills.py"
# Each commit replaces both documents, so a reader that saw half of one would find two different rounds.
READER = """
import sys, whyrank
held, rounds = whyrank.Index.open(sys.argv[1]), set()
while "round last" not in rounds:
    fresh = whyrank.Index.open(sys.argv[1])
    held.refresh()
    for index in (fresh, held):
        first, second = (hit.text for hit in index.search("round"))
        assert first == second
        if first not in rounds:
            rounds.add(first)
            print(first, flush=True)
"""


@pytest.fixture
def saved(tmp_path):
    Index.build(["kiln hot", "clay wet"]).save(tmp_path / "index")
    return tmp_path / "index"


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_kills_and_full_disks_leave_the_old_or_the_new_index():
    done = subprocess.run([sys.executable, KILLS, "--kills=20", "--documents=120"], capture_output=True, text=True)
    assert done.stdout.endswith("30 interruptions, 0 failures\n"), done.stdout + done.stderr


def test_a_second_writer_is_told_so_and_readers_are_not_held_up(saved):
    with writing(saved):
        with pytest.raises(StorageError, match="Another writer"):
            Index.open(saved).update(remove=["0"])
        assert Index.open(saved).search("kiln").doc_ids == ["0"]
    Index.open(saved).update(remove=["0"])


def test_a_writer_builds_on_what_another_has_committed(saved):
    one, other = Index.open(saved), Index.open(saved)
    one.update(add=[Document("a", "glaze")])
    other.update(add=[Document("b", "glaze")])
    assert (one.refresh(), one.refresh(), one.search("glaze").doc_ids) == (True, False, ["a", "b"])


def test_a_reader_in_another_process_works_through_commits_and_merges(saved):
    index = Index.open(saved)
    index.update(add=[Document(twin, "round first") for twin in "01"])
    with subprocess.Popen([sys.executable, "-c", READER, saved], stdout=subprocess.PIPE, text=True) as reader:
        try:
            for name in [*map(str, range(20)), "last"]:
                assert reader.stdout.readline().startswith("round")
                index.update(add=[Document(f"filler {name}", "clay")])
                index.update(add=[Document(twin, f"round {name}") for twin in "01"])
            assert reader.wait(60) == 0
        finally:
            reader.kill()
    assert index.info()["segments"] < 12


def test_a_reader_that_loses_a_race_with_a_commit_opens_the_new_version(saved, monkeypatch):
    writer, open_segment = Index.open(saved), folders._open_segment

    def overtaken(*arguments):
        monkeypatch.undo()
        writer.update(add=[Document("0", "glaze"), Document("1", "slip")])
        return open_segment(*arguments)

    monkeypatch.setattr(folders, "_open_segment", overtaken)
    assert Index.open(saved).search("glaze").doc_ids == ["0"]


@pytest.mark.parametrize("target", [".", "thesis.txt"])
def test_what_is_not_an_index_is_never_overwritten(tmp_path, target):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="not a whyrank index"):
        Index.build(["kiln"]).save(tmp_path / target)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("thesis.txt", "mine")]


def test_a_commit_keeps_other_files_in_the_folder(saved):
    (saved / "notes.sources").write_text("mine")
    Index.build(["glaze"]).save(saved)
    assert (saved / "notes.sources").read_text() == "mine"


@pytest.mark.skipif(os.name != "posix", reason="only there can a folder be synced")
def test_a_commit_syncs_its_files_then_names_them_so_that_a_power_cut_loses_nothing(saved, monkeypatch):
    steps, replace = [], Path.replace

    def rename(path, target):
        steps.append(f"name {target.suffix}")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", rename)
    monkeypatch.setattr(os, "fsync", lambda fd: steps.append("sync folder" if os.path.isdir(fd) else "sync file"))  # noqa: PTH112
    Index.open(saved).update(add=["glaze"])
    assert steps == ["sync file", "name .segment", "sync folder", "sync file", "name .json", "sync folder"]
