import fnmatch
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.releases.pin import printed
from whyrank import Index, InputError
from whyrank.saving import replacing
from whyrank.sources.listing import list_files
from whyrank.sources.options import ReadOptions
from whyrank.sources.tag_table import TagTable
from whyrank.sources.withheld import refuse_overwriting_document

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
    with pytest.warns(UserWarning, match=r"beside a BEIR corpus: 2 \(README.md, evidence.jsonl\)"):
        Index.build(tmp_path / "beir")
    shutil.rmtree(tmp_path / "beir/qrels")
    assert listed(tmp_path / "beir", {}) == ["README.md", "corpus.jsonl", "evidence.jsonl"]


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


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("source", [".", "docs", "docs/deep"])
def test_a_folder_in_a_repository_gives_the_files_that_git_would_add(tmp_path, source):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    files = {f"{folder}{name}.md": "" for folder in ("", "docs/", "docs/deep/", "docs/deep/tmp/") for name in "abcde"}
    ignores = {".gitignore": "/docs/a.md\nb.md\ntmp/\n!docs/deep/d.md", "docs/.gitignore": "!/b.md\ndeep/c.md"}
    listed(tmp_path, files | ignores | {".git/info/exclude": "d.md"})
    command = ["git", "ls-files", "--others", "--exclude-standard", "*.md"]
    by_git = subprocess.run(command, cwd=tmp_path / source, check=True, capture_output=True, text=True).stdout.split()
    assert listed(tmp_path / source, {}) == sorted(by_git)


def test_an_ignored_folder_that_is_named_is_read_under_the_other_patterns(tmp_path):
    listed(tmp_path, {".git/HEAD": "", ".gitignore": "build/\n*.txt\ndata/*", "data/a.md": "", "a.md": ""})
    assert listed(tmp_path / "build/html", {"a.md": "", "b.txt": ""}) == ["a.md"]
    with pytest.warns(UserWarning, match="Git ignores what"):
        assert listed(tmp_path / "data", {}) == []
    assert listed(tmp_path / "data", {".gitignore": "!*"}) == ["a.md"]


def test_no_link_brings_in_what_is_ignored_or_outside(tmp_path):
    listed(tmp_path, dict.fromkeys(["out/a.md", "w/.hidden.md", "w/hr/pay.md"], "kiln"))
    for link, target in {"a.md": "../out/a.md", "out": "../out", "b.md": ".hidden.md", "c.md": "hr/pay.md"}.items():
        (tmp_path / "w" / link).symlink_to(target)
    assert list_files(tmp_path / "w", ReadOptions()).ignored == 5
    with pytest.warns(UserWarning, match=r"not followed: 2 \(a.md, out\)"):
        assert Index.build(tmp_path / "w").search("kiln").doc_ids == ["hr/pay.md"]


def test_secrets_are_left_out_and_pages_about_them_are_not(tmp_path):
    header, body = "-----BEGIN RSA " + "PRIVATE KEY-----", "MIIE" * 16
    secrets = {
        "id_ed25519": "x",
        "aws/credentials": "x",
        "deploy": f"{header}\nabc",
        "notes.md": f"# Server\n\n```\n{header}\r\nProc-Type: 4,ENCRYPTED\r\n\r\n{body}\n```",
        "robot.json": f'{{"key": "{header}\\n{body}"}}',
        "cloud.txt": "\ufeff[default]\naws_access_key_id = A\naws_secret_access_key = B\n",
        "environment": "# Production\nHOST=db\nexport DB_PASSWORD=kiln\n",
        "user.csv": "Access key ID,Secret access key\nA,B\n",
    }
    pages = {
        "credentials.md": f"A key starts with {header} and is secret.\n\n[default]\naws_secret_access_key = B\n",
        "secrets.py": "TOKEN_SIZE=32\ndef token(): ...\n",
    }
    assert listed(tmp_path, secrets | pages) == sorted(pages)
    with pytest.warns(UserWarning, match="credentials, not read: 8 "):
        Index.build(tmp_path)
    with pytest.warns(UserWarning, match=r"not read: 1 \(deploy\)"):
        assert Index.build([tmp_path / "deploy", tmp_path / "secrets.py"]).info()["documents"] == 1


def test_our_outputs_are_no_documents_and_replace_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = Path(__file__).parents[1] / "fixtures"
    listed(Path("w"), {"kiln.md": "Never open a hot kiln.", "faq.jsonl": '{"id": "1", "query": "Why?", "text": "So."}'})
    for place, name in enumerate(["cases-1.jsonl", "passages-1.jsonl", "questions-1.json", "ranker-1.json"]):
        shutil.copy(stored / name, f"w/{place}{Path(name).suffix}")
    shutil.copy(stored / "whyrank-1.lock", "w/frozen.txt")
    Path("w/labels.jsonl").write_text('{"id": "a", "query": "kiln", "relevant": {"kiln.md": 1}}\n')
    for name in ("r.md", "r.html", "r.csv", "r.json"):
        printed(f"eval w --cases w/labels.jsonl --report w/{name}")
    for name in ("l.csv", "l.tsv", "l.xlsx", "l.jsonl.gz"):
        printed(f"label w --cases w/labels.jsonl --out w/{name}")
    printed("run w --queries w/labels.jsonl --out w/run.txt")
    Path("w/r.md").rename("w/renamed.txt")
    assert listed(Path("w"), {}) == ["faq.jsonl", "kiln.md"]
    assert not list_files(Path("w/renamed.txt"), ReadOptions()).files
    for name in ("w/r.html", "w/l.xlsx", "w/new.md"):
        refuse_overwriting_document(name, ["w"])
    with pytest.raises(InputError, match="would be lost"):
        refuse_overwriting_document("w/../w/kiln.md", [tmp_path / "w"])


def test_a_killed_writers_draft_goes_at_the_next_run_and_a_living_ones_stays(tmp_path):
    killed = "import os, sys, pathlib, whyrank.saving as s\nwith s.replacing(pathlib.Path(sys.argv[1])): os._exit(0)"
    with replacing(tmp_path / "a.toml") as living:
        subprocess.run([sys.executable, "-c", killed, tmp_path / "b.toml"], check=True)
        assert len(list(tmp_path.iterdir())) == 2
        list_files(tmp_path, ReadOptions())
        assert list(tmp_path.iterdir()) == [living]


def test_a_table_finds_the_rows_that_trying_every_pattern_finds():
    rng = random.Random(0)
    rows = {"".join(rng.choices("ab/*?", k=rng.randint(1, 5))).strip("/"): {} for _ in range(200)}
    rows = {pattern: {pattern: 1} for pattern in rows if pattern and "**/" not in pattern}
    table = TagTable.of(rows)
    for _ in range(100):
        parts = ["".join(rng.choices("ab", k=rng.randint(1, 3))) for _ in range(rng.randint(1, 3))]
        names = ["/".join(parts[: end + 1]) for end in range(len(parts))]
        matched = {name for name, value in table(names[-1]).items() if value}
        assert matched == {pattern for pattern in rows if fnmatch.filter(names, pattern)}


@pytest.mark.parametrize(("name", "hinted"), [("kiln.JPG", True), ("kiln.mp3", False)])
def test_pictures_that_are_not_read_bring_the_flag_that_reads_them(tmp_path, name, hinted):
    (tmp_path / name).write_bytes(b"\0")
    with pytest.warns(UserWarning, match="other kinds") as caught:
        Index.build(tmp_path)
    assert ("--images" in str(caught[0].message)) == hinted


KEY = "-----BEGIN EC " + "PRIVATE KEY-----\n" + ("MHcC/EEI" * 8 + "\n") * 2 + "tail==\n-----END EC PRIVATE KEY-----\n"
PROSE = "The kiln is hot.\n\n" * 1000


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.md", PROSE + KEY),
        ("run.html", f"<p>{PROSE}</p><p>{KEY.replace(chr(10), '<br>')}</p>"),
        ("run.py", "x = 1\n" * 3000 + "".join(f"# {line}\n" for line in KEY.splitlines())),
        ("run.txt", PROSE + "AGE-SECRET-" + "KEY-1" + "Q" * 58),
        ("run.json", json.dumps([{"text": PROSE}, {"text": "Robot", "login": {"key": KEY}}])),
        ("settings", "HOST=db\n" * 3000 + "DB_PASSWORD=MHcC\n"),
    ],
    ids=lambda value: value[:8],
)
def test_a_secret_far_down_a_file_is_not_indexed(tmp_path, name, content):
    listed(tmp_path, {name: content, "manual.md": f"{PROSE}A key starts with {KEY.splitlines()[0]}\n\nKeep it safe."})
    with pytest.warns(UserWarning, match=f"Left out of {name}: .* a private key or credentials"):
        documents = list(Index.build(tmp_path).documents())
    assert [each.id for each in documents] == ["manual.md", *["run.json#1"] * name.endswith(".json")]


def test_a_record_of_jsonl_loses_only_its_keys(tmp_path):
    records = [{"text": f'Use "{KEY}" or {KEY}.'}, {"text": "Cut", "log": [KEY[:-40], "kept"]}, {"text": "Clay"}]
    listed(tmp_path, {"a.jsonl": "\n".join(json.dumps(record).replace("/", "\\/") for record in records)})
    gone = "[a private key, left out]"
    assert [(each.text, each.metadata) for each in Index.build(tmp_path).documents()] == [
        (f'Use "{gone}\n" or {gone}\n.', {}),
        ("Cut", {"log": [gone, "kept"]}),
        ("Clay", {}),
    ]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize(
    "settings",
    [
        {".config/git/ignore": "a.md\n/docs/b.md\nc.md"},
        {".config/git/ignore": "d.md", ".gitconfig": "[include]\npath = more", "more": "[core]\nexcludesfile = ~/own"},
    ],
)
def test_the_users_own_excludes_hold_within_a_repository(tmp_path, monkeypatch, settings):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    listed(tmp_path, settings | {"own": "a.md\n/docs/b.md\nc.md"})
    files = {f"docs/{name}.md": "" for name in "abcd"} | {".gitignore": "!c.md"}
    assert len(listed(tmp_path / "repo", files)) == 4
    subprocess.run(["git", "init", "-q", tmp_path / "repo"], check=True)
    assert listed(tmp_path / "repo", {}) == ["docs/c.md", "docs/d.md"]
    assert listed(tmp_path / "repo/docs", {}) == ["c.md", "d.md"]


def test_a_built_sites_search_index_does_not_bring_back_an_excluded_page(tmp_path):
    (tmp_path / "search").mkdir()
    (tmp_path / "index.md").write_text("Kilns are hot.")
    (tmp_path / "pay.md").write_text("Ann earns nine.")
    (tmp_path / "search/search_index.json").write_text('{"docs": [{"location": "pay", "text": "Ann earns nine."}]}')
    (tmp_path / "searchindex.js").write_text('Search.setIndex({"terms": {"earns": 1}})')
    with pytest.warns(UserWarning, match="not read: 2"):
        assert not Index.build(tmp_path, exclude=["pay.md"]).search("earns")
