import os
from pathlib import Path

import pytest

from whyrank import Index, InputError
from whyrank.sources.listing import list_files
from whyrank.sources.options import ReadOptions

TREC = "<DOC>\n<DOCNO>1</DOCNO>kiln</DOC>\n"


def listed(folder, files, **options):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, "utf-8", newline="")
    return [file.name for file in list_files(folder, ReadOptions(**options)).files]


def test_text_files_without_a_suffix_are_read_and_programs_are_not(tmp_path):
    files = {"README": "kiln", "LICENSE.MIT": "kiln", "Makefile": "all: kiln", "program": "\x7fELF\0", "x.bin": "kiln"}
    assert listed(tmp_path, files) == ["LICENSE.MIT", "Makefile", "README"]
    with pytest.warns(UserWarning, match=r"2 \(program, x.bin\)"):
        assert len(Index.build(tmp_path).search("kiln")) == 3


def test_a_beir_folder_gives_only_its_corpus(tmp_path):
    files = dict.fromkeys(["corpus.jsonl", "queries.jsonl", "evidence.jsonl", "qrels/test.tsv", "README.md"], "")
    assert listed(tmp_path / "beir", files) == ["corpus.jsonl"]
    assert listed(tmp_path, {"a.md": ""}) == ["a.md", "beir/corpus.jsonl"]


def test_topics_qrels_and_runs_beside_trec_documents_are_not_documents(tmp_path):
    labels = {"query-text.trec": "<top><num>1</num></top>", "qrels": "1 0 a 1", "bm25.txt": "1 Q0 a 1 2.5 tag"}
    assert listed(tmp_path, {"la/la010189": TREC, "fr.txt": TREC, **labels}) == ["fr.txt", "la/la010189"]


@pytest.mark.parametrize(
    ("gitignore", "options", "names"),
    [
        ("", {}, "a.md b.txt docs/a.md docs/old/c.md"),
        ("\ufeff/a.md\r\n# b.txt\r\n", {}, "b.txt docs/a.md docs/old/c.md"),
        ("*.md\n!docs/a.md\n", {}, "b.txt docs/a.md"),
        ("docs/\n!docs/a.md\n", {}, "a.md b.txt"),
        ("\\\n!\nold\n", {}, "a.md b.txt docs/a.md"),
        ("old/", {"include": ("*.md",)}, "a.md docs/a.md"),
        ("", {"include": ("./docs/",), "exclude": ("old",)}, "docs/a.md"),
        ("", {"include": ("docs/**/c.md", "*.txt")}, "b.txt docs/old/c.md"),
    ],
)
def test_patterns_work_as_in_git(tmp_path, gitignore, options, names):
    files = dict.fromkeys(["a.md", "b.txt", "docs/a.md", "docs/old/c.md", ".git/d.md", "~$a.docx", "whyrank.toml"], "")
    assert listed(tmp_path, files | {".gitignore": gitignore}, **options) == names.split()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_never_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.txt")
    assert list_files(tmp_path, ReadOptions()).others == ["pipe.txt"]


def test_a_suffix_that_include_names_is_read_as_text(tmp_path):
    files = {"logs/a.log": "kiln", "logs/b.log": "\0", "logs/c.svg": "kiln", "d.yaml": "kiln", "e.png": "kiln"}
    assert listed(tmp_path, files, include=("*.log", "logs/", "d.yaml", "*.png")) == ["d.yaml", "logs/a.log"]


def test_a_page_without_text_is_named(tmp_path):
    listed(tmp_path, {"app.html": "<script>draw('kiln')</script>", "__init__.py": ""})
    with pytest.warns(UserWarning, match=r"app\.html: .* no text") as caught:
        Index.build(tmp_path)
    assert len(caught) == 1


def test_a_pattern_that_starts_above_the_source_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"private/a.md": "", "b.md": ""}
    for pattern in ("docs/private", "./docs/private/", str(tmp_path / "docs/private")):
        with pytest.raises(InputError, match='Write "private"'):
            listed(Path("docs"), files, exclude=(pattern,))
    assert listed(Path("docs"), files | {"docs/private/c.md": ""}, exclude=("docs/private",)) == [
        "b.md",
        "private/a.md",
    ]
    assert listed(Path(), {}, exclude=("docs/private", "docs/docs")) == ["docs/b.md"]


def test_an_include_that_matches_nothing_says_so(tmp_path):
    with pytest.warns(UserWarning, match="--include matches no file"):
        assert listed(tmp_path, {"a.md": ""}, include=("*.md,*.txt",)) == []
