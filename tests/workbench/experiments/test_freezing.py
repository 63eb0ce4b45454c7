import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from whyrank import GateError, Index, compare, evaluate
from whyrank.cli.main import cli
from whyrank.workbench.experiments.freezing import frozen_status, read_lock

LOCK = Path(__file__).parents[2] / "fixtures" / "whyrank-1.lock"


def write_lines(file, records):
    Path(file).write_text("".join(json.dumps(record) + "\n" for record in records))


def write_cases(*, test_answer="long", spans=False):
    cases = [{"id": f"d{n}", "query": f"w{n}", "relevant": {f"long{n}": 1}} for n in range(10)]
    if spans:
        cases = [case | {"spans": [{"doc_id": f"long{n}", "quote": f"w{n} w{n}."}]} for n, case in enumerate(cases)]
    tests = [{"id": f"t{n}", "query": f"w{n % 10}", "relevant": [f"{test_answer}{n % 10}"]} for n in range(30)]
    write_lines("notes/cases.jsonl", cases + [case | {"split": "test"} for case in tests])


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes").mkdir()
    texts = {f"long{n}": f"w{n} w{n}.\n\n" + "Filler text. " * 30 for n in range(10)}
    texts |= {f"short{n}": f"w{n} only" for n in range(10)}
    write_lines("notes/notes.jsonl", [{"id": doc_id, "text": text} for doc_id, text in texts.items()])
    write_cases()


def whyrank(command, status=0):
    result = CliRunner().invoke(cli, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in command else result.output


def matches(flags=""):
    frozen = whyrank(f"eval notes --split test --json {flags}")["frozen"]
    return frozen["settings_match"], frozen["cases_match"]


def test_a_test_report_says_whether_settings_and_cases_still_match():
    assert "Nothing was frozen" in whyrank("eval notes --split test --per-case")
    assert "Nothing is frozen" in whyrank("eval notes --frozen", 2)
    Path("notes/whyrank.toml").write_text('method = "bm25"')
    whyrank("freeze notes")
    assert matches() == matches("--method BM25(b=.75) -k 3") == matches("--method tfidf --method bm25") == (True, True)
    for flags in ("--method bm25(b=0.5)", "--chunk sentence", "--analyzer plain", "--title-weight 2", "--budget 99"):
        assert matches(flags) == (False, True)
    assert "only for: bm25." in whyrank("compare notes --split test --method tfidf --method bm25")
    write_cases(spans=True)
    assert matches() == (True, True)
    write_cases(test_answer="short")
    assert matches() == (True, False)
    assert whyrank("eval notes --split dev --json")["frozen"] is None


@pytest.mark.parametrize("cases", ["notes", "notes/cases.jsonl"])
def test_python_says_so_too(cases):
    Path("notes/whyrank.toml").write_text('method = "bm25"')
    whyrank("freeze notes")
    index = Index.build("notes")
    assert evaluate(index, cases, split="test").frozen == whyrank("eval notes --split test --json")["frozen"]
    assert "settings differ (k1)" in repr(evaluate(index, cases, methods="bm25(k1=2)", split="test"))
    write_cases(test_answer="short")
    frozen = compare(index, cases, methods=["tfidf", "bm25"], split="test")["frozen"]
    assert (frozen["settings_match"], frozen["cases_match"]) == (True, False)


def test_a_dictionary_is_frozen_by_its_content():
    Path("a.txt").write_text("filler, padding\n")
    shutil.copy("a.txt", "b.txt")
    whyrank("freeze notes --method bm25(synonyms=a.txt)")
    Path("a.txt").write_text("filler, stuffing\n")
    assert [matches(f"--method bm25(synonyms={name}.txt)")[0] for name in "ab"] == [False, True]


def test_freezing_anew_must_be_asked_for_and_is_reported():
    whyrank("freeze notes")
    assert whyrank("freeze notes --json")["revision"] == 1
    assert "differ (chunk" in whyrank("freeze notes --chunk sentence", 2)
    whyrank("freeze notes --chunk sentence --again")
    assert "frozen 2 times" in whyrank("eval notes --split test --chunk sentence")


def test_a_lock_of_format_1_is_read_and_a_newer_or_damaged_one_is_refused():
    assert frozen_status(LOCK, read_lock(LOCK).settings, [])["settings_match"]
    shutil.copy(LOCK, "notes/whyrank.lock")
    assert matches()[1]
    for text, problem in (('{"format": 2}', "format 2"), ('{"format": 1}', "damaged"), ("<<<", "damaged")):
        Path("notes/whyrank.lock").write_text(text)
        assert problem in whyrank("eval notes --split test", 2)


@pytest.mark.parametrize(
    "line",
    [
        'method = "keyword"',
        'chunk = "sentence"',
        'analyzer = "plain"',
        "budget = 50",
        'exclude = ["drafts/"]',
        'where = ["doc_id!=long1"]',
    ],
)
def test_the_gate_measures_what_is_served_and_says_how_to_serve_what_was_locked(line):
    Path("notes/whyrank.toml").write_text(line)
    whyrank("freeze notes")
    whyrank("eval notes --frozen")
    Path("notes/whyrank.toml").unlink()
    assert whyrank("eval notes --frozen", 1).endswith(f"in whyrank.toml:\n{line}\n")
    with pytest.raises(GateError, match="settings differ"):
        evaluate(Index.build("notes"), "notes", frozen=True)


@pytest.mark.parametrize("name", ["bm25", "tfidf", "keyword"])
def test_the_printed_lines_restore_a_source_to_the_lock_of_an_earlier_release(name):
    release = LOCK.parent / "release-2"
    Path("old").mkdir()
    Path("old/a.md").write_text("---\nshelf: public\n---\n\nThe kiln is hot.")
    for file in (release / "cases.jsonl", release / "locks" / name / "whyrank.lock"):
        shutil.copy(file, "old")
    Path("old/whyrank.toml").write_text("\n".join(whyrank("eval old --frozen --json", 1)["frozen"]["restore"]))
    whyrank("eval old --frozen")


def test_a_lock_of_the_first_release_names_its_method_and_none_names_python_code():
    whyrank("freeze notes --method rm3(terms=5,b=0.5)")
    lock = json.loads(Path("notes/whyrank.lock").read_text())
    for spec, lines in ((None, ['method = "rm3(b=0.5,terms=5)"']), ("bm25 | os:getcwd", [])):
        Path("notes/whyrank.lock").write_text(json.dumps(lock | {"spec": spec}))
        assert whyrank("eval notes --frozen --json", 1)["frozen"]["restore"] == lines


def test_an_exclusion_can_be_tested_by_forbidding_its_file():
    Path("notes/draft.md").write_text("w1 w1 w1")
    write_lines("notes/cases.jsonl", [{"query": "w1", "forbidden": ["draft.md"]}])
    Path("notes/whyrank.toml").write_text('exclude = ["draft*"]')
    assert "No forbidden document was returned" in whyrank("eval notes")
    Path("notes/whyrank.toml").unlink()
    whyrank("eval notes", 1)
    write_lines("notes/cases.jsonl", [{"query": "w1", "forbidden": ["notes.jsonl"]}])  # Its records have other ids.
    whyrank("eval notes", 2)


def test_a_lock_that_names_no_patterns_matches_whatever_is_excluded():
    Path("notes/whyrank.toml").write_text('exclude = ["x"]\nmethod = "bm25"\nanalyzer = "english"\nchunk = "sentence"')
    shutil.copy(LOCK, "notes/whyrank.lock")
    assert matches() == (True, True)
    renewed = whyrank("freeze notes --json")
    assert (renewed["revision"], renewed["settings"]["exclude"]) == (read_lock(LOCK).revision, ["x"])


@pytest.mark.parametrize("line", ['exclude = ["pay.md"]', 'where = ["filetype!=md"]'])
@pytest.mark.parametrize(("folder", "file"), [("notes/hr", "hr/whyrank.toml"), (".", "../whyrank.toml")])
@pytest.mark.filterwarnings("ignore:Documents left out")
def test_the_rules_of_other_folders_are_locked(folder, file, line):
    Path("notes/hr").mkdir()
    Path("notes/hr/pay.md").write_text("Salaries.")
    Path(folder, "whyrank.toml").write_text(line)
    whyrank("freeze notes")
    whyrank("index notes --out saved")
    whyrank("eval saved --cases notes/cases.jsonl --frozen")
    Path(folder, "whyrank.toml").unlink()
    assert f"Gone: {file}: {line}." in whyrank("eval notes --frozen", 1)
    Path(folder, "whyrank.toml").write_text("")
    whyrank("index notes --out saved")
    whyrank("eval saved --cases notes/cases.jsonl --frozen", 1)
