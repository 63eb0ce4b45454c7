"""`improve` and `freeze`, on notes in which a long document answers and a short one only mentions the word."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from whyrank import Index, compare, evaluate
from whyrank.cli.main import cli
from whyrank.workbench.experiments.freezing import frozen_status, read_lock

LOCK = Path(__file__).parents[1] / "fixtures" / "whyrank-1.lock"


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


def test_tuning_writes_what_eval_then_uses_and_keeps_the_rest_of_the_file():
    Path("notes/whyrank.toml").write_text('# Mine.\nMethod = "bm25" # Plain.\nk = 1\n')
    tuned = whyrank("improve notes --vary b --json")
    assert (tuned["cases"], tuned["before"], tuned["cross_validated"]["gain"]) == (10, 0, 1)
    assert tuned["cross_validated"]["p_value"] == 2 / 2**10
    assert Path("notes/whyrank.toml").read_text() == '# Mine.\nMethod = "bm25(b=0)" # Plain.\nk = 1\n'
    assert whyrank("eval notes --split dev --json")["runs"][0]["measures"]["nDCG@1"] == tuned["fitted"] == 1


def test_test_cases_have_no_say():
    before = whyrank("improve notes --vary b --dry-run --json")["cross_validated"]
    write_cases(test_answer="short")
    assert whyrank("improve notes --vary b --dry-run --json")["cross_validated"] == before
    assert "never take part" in whyrank("improve notes --split test", 2)
    write_lines("queries.jsonl", [{"_id": "1", "text": "w1"}])
    Path("test.tsv").write_text("1\tlong1\t1\n")
    assert "never take part" in whyrank("improve notes --queries queries.jsonl --qrels test.tsv", 2)
    assert not Path("notes/whyrank.toml").exists()


def test_chunkings_are_compared_at_equal_reading():
    write_cases(spans=True)
    tuned = whyrank("improve notes --vary chunk --budget 10 --json")
    assert (tuned["measure"], tuned["before"], tuned["fitted"]) == ("SpanRecall", 0, 1)
    assert tomllib.loads(Path("notes/whyrank.toml").read_text())["chunk"] == tuned["best"]["chunk"] != "auto"
    assert whyrank("improve notes --vary b --measure SpanRecall@5 --dry-run --json")["budget"] == 500


def test_other_arguments_of_the_spec_are_kept_and_found_from_the_folder():
    Path("words.txt").write_text("filler, padding\n")
    whyrank("improve notes --vary b --method bm25(synonyms=words.txt)")
    assert Path("notes/whyrank.toml").read_text() == 'method = "bm25(synonyms=../words.txt,b=0)"\n'
    assert whyrank("search notes padding --json")["hits"]


def test_a_fusions_weight_is_tuned_and_its_index_is_kept():
    tried = [each["remedy"] for each in whyrank("improve notes --method adapted --dry-run --json")["remedies"]]
    assert "weight" in tried and "chunk" not in tried


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--method tfidf --vary k1", "has no k1"),
        ("--measure Words@5", "--budget"),
        ("--measure SpanRecall", "needs cases with spans"),
        ("--out notes/cases.jsonl", "no .toml"),
        ("--out missing/whyrank.toml", "cannot be written"),
    ],
)
def test_a_search_that_cannot_succeed_is_refused(flags, problem):
    assert problem in whyrank(f"improve notes {flags}", 2)


def matches(flags=""):
    frozen = whyrank(f"eval notes --split test --json {flags}")["frozen"]
    return frozen["settings_match"], frozen["cases_match"]


def test_a_test_report_says_whether_settings_and_cases_still_match():
    assert "Nothing was frozen" in whyrank("eval notes --split test")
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


def test_indexing_a_folder_says_which_of_its_defaults_the_index_will_not_use():
    Path("notes/whyrank.toml").write_text('method = "rm3"\nwhere = "doc_id=long1"\nchunk = "sentence"\n')
    command = ["index", "notes", "--out", "saved"]
    assert "which sets method, where. Copy" in CliRunner().invoke(cli, command).stderr
    shutil.copy("notes/whyrank.toml", "saved")
    assert "Warning" not in CliRunner().invoke(cli, command).stderr


def test_improve_does_not_rule_out_the_remedies_that_it_had_no_time_for():
    said = CliRunner().invoke(cli, ["improve", "notes", "--time", "1e-9"]).stdout
    assert "Give it more time" in said and "No remedy showed" not in said


def test_a_second_improve_says_that_its_misses_leave_out_what_was_learned():
    Path("notes/whyrank-questions.json").write_text('{"format": 1, "questions": []}')
    Path("notes/whyrank.toml").write_text(
        'method = "fuse(bm25,questions(file=whyrank-questions.json),weights=0.85:0.15)"'
    )
    assert "Misses without what was learned" in CliRunner().invoke(cli, ["improve", "notes", "--vary", "k1"]).stdout


def test_a_prompt_without_hits_is_empty_and_a_passage_is_not_set_against_itself():
    printed = CliRunner().invoke(cli, ["search", "notes", "zebra", "--prompt"])
    assert printed.stdout == "" and "No hits" in printed.stderr
    assert "same passage" in Index.build(["kiln"]).explain("kiln", "0", against="0").gap.why


def test_a_learned_stage_without_its_file_says_what_writes_it():
    assert "whyrank improve" in CliRunner().invoke(cli, ["search", "notes", "w1", "--method", "bm25 | linear"]).stderr
