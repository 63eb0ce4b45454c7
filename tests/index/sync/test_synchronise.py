"""`index`, run again on sources that have changed."""

import os
import shutil

import pytest
from click.testing import CliRunner

from whyrank import File, Index, InputError
from whyrank.cli.main import cli
from whyrank.index.store import LocalStore
from whyrank.index.sync import source_pass, synchronise


@pytest.fixture
def notes(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "kiln.md").write_text("# Kiln\n\nThe kiln is hot.\n")
    (folder / "clay.txt").write_text("The clay is wet.\n")
    (folder / "stock.csv").write_text("id,text\ns1,kiln shelf\ns2,blue glaze\n")
    return folder


@pytest.fixture
def out(notes):
    index(notes, out=notes.parent / "index")
    return notes.parent / "index"


def index(*sources, out, settings=None, strict=False, rebuild=False, remove_missing=False, **reading):
    """The counts that are not zero."""
    changes = LocalStore.synchronised(
        sources,
        out,
        settings=settings or {},
        reading=reading,
        strict=strict,
        rebuild=rebuild,
        remove_missing=remove_missing,
    )[1]
    return {name: getattr(changes, name) for name in changes.__struct_fields__ if getattr(changes, name)}


def assert_fresh(out, notes, **flags):
    query = "kiln clay glaze hot cold"
    saved, fresh = (each.search(query, method="bm25") for each in (Index.open(out), Index.build(notes, **flags)))
    assert saved.to_dict() == fresh.to_dict()


def test_unchanged_and_touched_files_are_not_read(notes, out, monkeypatch):
    monkeypatch.delattr(source_pass, "read_file")
    os.utime(notes / "clay.txt", (0, 0))
    assert index(notes, out=out) == {"files_unchanged": 3}


def test_sources_that_have_moved_are_not_read(notes, out):
    assert index(notes.rename(notes.with_name("moved")), out=out) == {"files_unchanged": 3}


def test_an_edit_that_keeps_the_size_and_time_is_seen(notes, out):
    before = (notes / "clay.txt").stat()
    (notes / "clay.txt").write_text("The clay is dry.\n")
    os.utime(notes / "clay.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert index(notes, out=out) == {"replaced": 1, "files_read": 1, "files_unchanged": 2}
    assert_fresh(out, notes)


def test_a_changed_table_adds_replaces_and_removes_rows(notes, out):
    (notes / "stock.csv").write_text("id,text\ns3,cold kiln\ns2,red glaze\n")
    assert index(notes, out=out) == {"added": 1, "replaced": 1, "removed": 1, "files_read": 1, "files_unchanged": 2}
    assert_fresh(out, notes)


def test_deleted_and_renamed_files_leave_nothing_behind(notes, out):
    (notes / "clay.txt").unlink()
    (notes / "kiln.md").rename(notes / "oven.md")
    (notes / "stock.csv").rename(notes / "store.csv")
    assert index(notes, out=out) == {"added": 1, "removed": 2, "files_read": 2, "files_removed": 3}
    assert_fresh(out, notes)


def test_a_newly_unreadable_file_is_named_and_dropped_whole_until_it_is_mended(notes, out):
    (notes / "stock.csv").write_text('id,text\ns1,kiln shelf\ns2,"blue glaze\n')
    with pytest.raises(InputError, match=r"stock\.csv, line 3"):
        index(notes, out=out, strict=True)
    assert Index.open(out).info()["documents"] == 4
    for _ in range(2):
        assert "line 3: broken quoting" in index(notes, out=out)["skipped"]["stock.csv"]
        assert Index.open(out).info()["documents"] == 2
    (notes / "stock.csv").write_text("id,text\ns1,kiln shelf\ns2,blue glaze\n")
    assert index(notes, out=out)["added"] == 2


def test_a_large_file_that_fails_late_is_skipped_whole(notes, monkeypatch):
    monkeypatch.setattr(source_pass, "_HELD_FILE_BYTES", 0)
    (notes / "late.csv").write_text('id,text\n1,a\n2,b\n3,c\n4,"d\n')
    with pytest.warns(UserWarning, match=r"late\.csv: line 5"):
        assert Index.build(notes).info()["documents"] == 4


def test_a_missing_source_leaves_the_index_whole(notes, out):
    with pytest.raises(InputError, match="no such file"):
        index(notes / "typo", out=out)
    assert_fresh(out, notes)


def test_an_id_that_an_unchanged_file_holds_is_a_duplicate(notes, out):
    (notes / "more.csv").write_text("id,text\ns1,cold\n")
    with pytest.raises(InputError, match=r'"s1" occurs twice.*stock\.csv, line 2.*more\.csv, line 2'):
        index(notes, out=out)


def test_two_sources_may_hold_files_of_one_name(notes, out):
    (other := notes.with_name("other")).mkdir()
    (other / "stock.csv").write_text("id,text\ns3,cold\n")
    assert index(notes, other, notes, out=out) == {"added": 1, "files_read": 1, "files_unchanged": 3}
    assert index(notes, other, out=out) == {"files_unchanged": 4}
    assert index(other, out=out)["sources_left_out"] == [str(notes.resolve())]
    assert_fresh(out, other)


def test_sources_win_over_updates_and_added_documents_stay(notes, out):
    added = [{"id": "extra", "text": "slip"}, {"id": "s1", "text": "cold"}]
    Index.open(out).update(add=added, remove=["clay.txt"])
    changes = index(notes, out=out)
    assert changes == {"added": 1, "replaced": 1, "kept_without_source": 1, "files_read": 2, "files_unchanged": 1}
    index(notes, out=out, settings={"analyzer": "plain"})
    Index.open(out).update(remove=["extra"])
    assert_fresh(out, notes, analyzer="plain")


def test_a_file_added_from_inside_a_source_has_the_id_that_index_gives_it(notes, out):
    (notes / "sub").mkdir()
    (notes / "sub" / "new.md").write_text("A cold kiln.")
    LocalStore.open(out).add_files([notes / "sub" / "new.md"], {})
    assert_fresh(out, notes)
    (notes / "sub" / "new.md").unlink()
    assert index(notes, out=out)["removed"] == 1


def test_flags_are_remembered_until_changed_or_rebuilt(notes, out):
    assert index(notes, out=out, settings={"chunk": "sentence"})["files_read"] == 3
    assert index(notes, out=out, exclude=("*.txt",))["files_unchanged"] == 2
    assert index(notes, out=out, title_field="id")["replaced"] == 2
    index(notes, out=out)
    assert_fresh(out, notes, chunk="sentence", exclude="*.txt", title_field="id")
    index(notes, out=out, rebuild=True)
    assert_fresh(out, notes)


@pytest.mark.parametrize("chunk", ["sentence", "passage"])
def test_chunk_ids_survive_an_edit_elsewhere(notes, out, chunk):
    def ids():
        index(notes, out=out, settings={"chunk": chunk})
        return {hit.id for hit in Index.open(out).search("firing", k=999)}

    text = "\n\n".join(f"Firing number {number} went {'very ' * (number % 40)}well." for number in range(200))
    (notes / "log.txt").write_text(text)
    before = ids()
    (notes / "log.txt").write_text("A new opening, of several words.\n\n" + text)
    assert len(before) > 10
    assert len(before - ids()) <= 2


def test_an_index_inside_its_source_is_not_a_source(notes):
    assert index(notes, out=notes / "index") == {"added": 4, "files_read": 3, "files_ignored": 1}
    assert index(notes, out=notes / "index") == {"files_unchanged": 3, "files_ignored": 1}


def test_one_file_name_in_two_sources_is_refused_with_a_remedy(notes, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "clay.txt").write_text("Other clay.\n")
    with pytest.raises(InputError, match=r'"clay\.txt" occurs twice: two sources hold .* folder above both'):
        index(notes, other, out=tmp_path / "index")


def test_a_mistyped_column_is_refused_and_the_index_stays_whole(notes, out):
    with pytest.raises(InputError, match=r'stock\.csv can no longer be read: .*no column "txet"'):
        index(notes, out=out, text_field=("txet",))
    assert_fresh(out, notes)
    assert index(notes, out=out, text_field=("txet",), exclude=("*.csv",))["removed"] == 2


def unmount(notes, monkeypatch):
    notes.rename(notes.with_name("elsewhere"))
    notes.mkdir()
    (notes / ".DS_Store").touch()


def unmount_within(notes, monkeypatch):
    (notes / "linked" / "far.txt").unlink()


def break_link(notes, monkeypatch):
    (notes / "linked").rename(notes.with_name("gone"))
    (notes / "linked").symlink_to("nowhere")


def link_out(notes, monkeypatch):
    (notes / "linked").symlink_to((notes / "linked").rename(notes.with_name("outside")))


def truncate(notes, monkeypatch):
    (notes / "stock.csv").write_text("")


def refusing(function, name):
    """As `chmod 0` would, which does not stop root."""

    def refuse(path, *arguments, **keywords):
        if os.path.basename(path) == name:  # noqa: PTH119
            raise PermissionError(13, "Permission denied")
        return function(path, *arguments, **keywords)

    return refuse


def lock_folder(notes, monkeypatch):
    monkeypatch.setattr(os, "scandir", refusing(os.scandir, "linked"))


def lock_file(notes, monkeypatch):
    (notes / "clay.txt").touch()
    monkeypatch.setattr(type(notes), "open", refusing(type(notes).open, "clay.txt"))


@pytest.mark.parametrize(
    ("accident", "message", "lost"),
    [
        (unmount, "notes has no file to read", 5),
        (unmount_within, "linked/ has no file to read", 1),
        (break_link, "linked is a broken link", 1),
        (link_out, "linked/ is a link.*name it as a source", 1),
        (truncate, r"0 bytes: 1 \(stock.csv", 2),
        (lock_folder, "linked/ cannot be listed", 1),
        (lock_file, r"cannot be opened: 1 \(clay.txt", 1),
    ],
)
def test_an_accident_removes_nothing_unless_that_is_asked_for(notes, out, monkeypatch, accident, message, lost):
    (mount := notes / "linked").mkdir()
    (mount / "far.txt").write_text("A far kiln.")
    monkeypatch.setattr(os.path, "ismount", lambda path: os.fspath(path) == str(mount))
    index(notes, out=out)
    accident(notes, monkeypatch)
    with pytest.raises(InputError, match=f"{message}.*remove {lost} document.*--remove-missing"):
        index(notes, out=out)
    assert Index.open(out).info()["documents"] == 5
    assert index(notes, out=out, remove_missing=True)["removed"] == lost
    assert "removed" not in index(notes, out=out)


def test_deleting_a_folders_last_file_is_no_accident(notes, out):
    (notes / "sub").mkdir()
    (notes / "sub" / "one.txt").write_text("One.")
    index(notes, out=out)
    (notes / "sub" / "one.txt").unlink()
    assert index(notes, out=out)["removed"] == 1


def rewriting(monkeypatch, file, times):
    """Another program rewrites the file each time that its first record has been read. Gives the last edition."""
    read, editions = source_pass.read_file, [0]

    def write():
        editions[0] += 1
        file.write_text(
            "".join(
                f'{{"id": "r{n}", "text": "edition{editions[0]} {"x " * (2500 + editions[0])}"}}\n' for n in range(9)
            )
        )

    def read_file(source, *arguments, **keywords):
        for number, document in enumerate(read(source, *arguments, **keywords)):
            yield document
            if source.path == file and number == 0 and next(turns, False):
                write()

    turns = iter(times)
    write()
    monkeypatch.setattr(source_pass, "read_file", read_file)
    return editions


@pytest.mark.parametrize(("held", "times"), [(10**6, [True]), (0, [True]), (0, [False, True])])
@pytest.mark.parametrize("alone", [False, True])
def test_a_file_rewritten_while_it_is_read_is_read_again(notes, monkeypatch, held, times, alone):
    monkeypatch.setattr(source_pass, "_HELD_FILE_BYTES", held)
    editions = rewriting(monkeypatch, notes / "log.jsonl", times)
    built = Index.build(notes / "log.jsonl" if alone else notes)
    assert len(built.search(f"edition{editions[0]}", k=99)) == 9


@pytest.mark.parametrize("held", [10**6, 0])
def test_a_file_that_never_holds_still_is_named_and_its_documents_stay(notes, out, monkeypatch, held):
    (notes / "log.jsonl").write_text('{"id": "r0", "text": "earlier"}')
    index(notes, out=out)
    monkeypatch.setattr(source_pass, "_HELD_FILE_BYTES", held)
    rewriting(monkeypatch, notes / "log.jsonl", [held > 0, True] * 20)
    assert "kept changing" in index(notes, out=out)["skipped"]["log.jsonl"]
    assert Index.open(out).search("earlier").doc_ids == ["r0"]
    monkeypatch.undo()
    assert index(notes, out=out)["added"] == 8


def test_files_whose_reader_has_a_new_version_are_read_again(notes, out, monkeypatch):
    monkeypatch.setattr(synchronise, "reader_version", lambda path, options: "99" if path.suffix == ".md" else "")
    assert index(notes, out=out)["files_read"] >= 1
    monkeypatch.setattr(synchronise, "reader_version", lambda path, options: "100" if path.suffix == ".md" else "")
    assert index(notes, out=out) == {"files_read": 1, "files_unchanged": 2}
    assert index(notes, out=out) == {"files_unchanged": 3}


def test_a_file_never_replaces_another_folders_file_of_its_name(notes, out, tmp_path):
    for name in ("one/README.md", "two/README.md", "two/clay.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"From {name}.")
    opened = Index.open(out)
    opened.update(add=[tmp_path / "one"])
    for name in ("README.md", "clay.txt"):
        with pytest.raises(InputError, match=f'would replace the document "{name}"'):
            opened.update(add=[tmp_path / "two" / name])
    (notes / "README.md").write_text("From notes.")
    with pytest.raises(InputError, match="would replace"):
        index(notes, out=out)
    (tmp_path / "one/README.md").write_text("Edited.")
    opened.update(add=[tmp_path / "one/README.md", File("two.md", tmp_path / "two/README.md")])
    assert opened.document("README.md").text == "Edited."
    opened.update(add=[tmp_path / "two/README.md"], remove=["README.md"])
    assert opened.document("README.md").text == "From two/README.md."


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
@pytest.mark.parametrize(
    ("name", "mode", "allowed"),
    [("clay.txt", 0o644, 0o44), ("clay.txt", 0o640, 0o40), ("clay.txt", 0o600, 0), (".", 0o700, 0)],
)
def test_an_index_is_as_private_as_its_sources(notes, out, tmp_path, name, mode, allowed):
    def encoder(texts):
        return [[1.0, len(text)] for text in texts]

    encoder.cache_key = "lengths"
    (notes / name).chmod(mode)
    index(notes, out=out)
    Index.build(notes).save(tmp_path / "built")
    Index.open(out).save(tmp_path / "copy")
    Index.open(out, encoder=encoder).search("kiln", method="dense")
    Index.open(out).update(add=["glaze"])
    (tmp_path / "usual").touch()
    expected = allowed & (tmp_path / "usual").stat().st_mode
    for folder in (out, tmp_path / "built", tmp_path / "copy"):
        assert {path.stat().st_mode & 0o44 for path in (folder, *folder.rglob("*"))} == {expected}


def test_an_index_records_no_absolute_path_and_moves_with_its_sources(notes, tmp_path):
    (notes / "access.csv").write_text("path,group\n*,staff\n")
    (tmp_path / "more.txt").write_text("More.")
    index(notes, out=tmp_path / "index", metadata=notes / "access.csv")
    Index.open(tmp_path / "index").update(add=[tmp_path / "more.txt"])
    assert not any(tmp_path.name.encode() in file.read_bytes() for file in (tmp_path / "index").iterdir())
    moved = shutil.copytree(tmp_path, tmp_path.with_name(tmp_path.name + "-moved"), copy_function=shutil.copy)
    store = LocalStore.open(moved / "index")
    assert (store.sources, store.is_behind()) == ([moved / "notes", moved / "more.txt"], False)
    alone = shutil.copytree(moved / "index", moved / "far/away/index")
    assert not LocalStore.open(alone).is_behind()
    assert index(notes, out=alone)["files_unchanged"] == 3


@pytest.mark.parametrize(
    ("name", "text", "behind"),
    [
        ("clay.txt", "The clay is dry.\n", True),
        ("clay.txt", None, True),
        ("sub/deep/new.md", "New.", True),
        ("new/new.md", "New.", True),
        ("broken.jsonl", '{"text": "Mended."}', True),
        ("sub/.gitignore", "*.md", True),
        ("whyrank.toml", 'where = "folder!=sub"', True),
        ("access.csv", "path,group\n*,hr\n", True),
        ("clay.txt", "The clay is wet.\n", False),
        ("sub/.a.md.swp", "An editor's.", False),
        ("sub/deep/a.o", "\0", False),
        ("tmp/a.md", "Ignored.", False),
        ("cases.jsonl", "{}", False),
    ],
)
def test_an_index_knows_when_it_is_behind_its_sources(notes, name, text, behind):
    (notes / "sub/deep").mkdir(parents=True)
    before = {"sub/a.md": "A.", "broken.jsonl": "{", ".gitignore": "tmp/", "access.csv": "path,group\n*,staff\n"}
    for each, content in before.items():
        (notes / each).write_text(content)
    index(notes, out=notes / "index", metadata=notes / "access.csv")
    assert not LocalStore.open(notes / "index").is_behind()
    (notes / name).parent.mkdir(exist_ok=True)
    (notes / name).write_text(text) if text else (notes / name).unlink()
    assert LocalStore.open(notes / "index").is_behind() == behind
    index(notes, out=notes / "index")
    assert not LocalStore.open(notes / "index").is_behind()


@pytest.mark.parametrize("command", [["search", "kiln"], ["info"], ["check"]])
def test_commands_say_that_an_index_is_behind(notes, out, command):
    def warnings():
        return CliRunner().invoke(cli, [command[0], str(out), *command[1:]]).stderr

    assert "behind" not in warnings()
    (notes / "clay.txt").write_text("Dry.")
    assert "is behind its sources" in warnings()


def test_other_settings_are_committed_from_the_stored_text(notes, out):
    store = LocalStore.open(out)
    store.reindex(store.snapshot.settings.changed(chunk="sentence"))
    assert_fresh(out, notes, chunk="sentence")
    assert index(notes, out=out) == {"files_unchanged": 3}


def test_a_bounded_look_sees_an_old_file_go_and_any_rule_change(notes):
    (notes / "sub").mkdir()
    for name in ("sub/old.md", "sub/.gitignore"):
        (notes / name).write_text("Old.")
        os.utime(notes / name, (1e9, 1e9))
    for folder in (notes, notes / "sub"):
        os.utime(folder, (1e9, 1e9))
    index(notes, out=(out := notes.parent / "index"))
    (notes / "sub/.gitignore").write_text("*.md")
    assert LocalStore.open(out).is_behind(1)
    (notes / "sub/.gitignore").write_text("Old.")
    assert not LocalStore.open(out).is_behind(2)
    (notes / "sub/old.md").unlink()
    assert LocalStore.open(out).is_behind(2)
