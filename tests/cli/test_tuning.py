"""`improve`, on notes in which a long document answers and a short one only mentions the word."""

import json
import runpy
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from whyrank import Index
from whyrank.cli.main import cli
from whyrank.search.index import local_store, store_of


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
    monkeypatch.syspath_prepend(tmp_path)
    Path("notes").mkdir()
    texts = {f"long{n}": f"w{n} w{n}.\n\n" + "Filler text. " * 30 for n in range(10)}
    texts |= {f"short{n}": f"w{n} only" for n in range(10)} | {"secret": "w1 w1 w1"}
    records = [{"id": doc_id, "text": text, "open": doc_id != "secret"} for doc_id, text in texts.items()]
    write_lines("notes/notes.jsonl", records)
    Path("notes/whyrank.toml").write_text(OWN)
    write_cases()


OWN = '# Mine.\nMethod = "bm25" # Plain.\nanalyzer = "english"\nexclude = "drafts/"\n\n[where]\nopen = true\n'


def whyrank(command, status=0):
    result = CliRunner().invoke(cli, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in command else result.output


def settings(file="notes/whyrank.toml"):
    return tomllib.loads(Path(file).read_text())


def test_it_writes_what_eval_then_uses_and_keeps_the_rest_of_the_file():
    found = whyrank("improve notes --vary b -k 1 --json")
    assert (found["cases"], found["before"], found["cross_validated"]["gain"]) == (10, 0, 1)
    assert (found["cross_validated"]["p_value"], found["certainty"], found["answered"]) == (2 / 2**10, "shown", [0, 10])
    assert Path("notes/whyrank.toml").read_text().startswith('# Mine.\nMethod = "bm25(b=0)" # Plain.\n')
    assert settings() == tomllib.loads(OWN) | {"Method": "bm25(b=0)", "support": found["changed"]["support"]}
    assert whyrank("eval notes --split dev -k 1 --json")["runs"][0]["measures"]["nDCG@1"] == found["fitted"] == 1


def test_a_file_elsewhere_gets_the_restrictions_and_keeps_its_own():
    Path("other.toml").write_text('where = "doc_id!=short1"\n')
    for file in ("new.toml", "other.toml"):
        whyrank(f"improve notes --vary b --out {file}")
    (rule,) = settings("new.toml")["where"]
    assert (settings("new.toml")["exclude"], settings("new.toml")["analyzer"]) == (["drafts/"], "english")
    assert settings("other.toml")["where"] == ["doc_id!=short1", rule]
    assert "secret" not in Index.build("notes", where=["", rule]).search("w1").doc_ids


def test_test_cases_have_no_say():
    before = whyrank("improve notes --vary b --dry-run --json")["cross_validated"]
    write_cases(test_answer="short")
    assert whyrank("improve notes --vary b --dry-run --json")["cross_validated"] == before
    assert "never take part" in whyrank("improve notes --split test", 2)
    write_lines("queries.jsonl", [{"_id": "1", "text": "w1"}])
    Path("test.tsv").write_text("1\tlong1\t1\n")
    assert "never take part" in whyrank("improve notes --queries queries.jsonl --qrels test.tsv", 2)
    assert Path("notes/whyrank.toml").read_text() == OWN


def test_chunkings_are_compared_at_equal_reading_and_a_saved_index_is_cut_anew():
    write_cases(spans=True)
    whyrank("index notes --out saved")
    found = whyrank("improve saved --cases notes/cases.jsonl --vary chunk --budget 10 --json")
    assert (found["measure"], found["before"], found["fitted"]) == ("SpanRecall", 0, 1)
    for _ in range(2):
        index = Index.open("saved")
        assert store_of(index) is local_store(index, "opened") and index.info()["chunk"] == found["best"]["chunk"]
        assert {hit.text for hit in index.search("w1")} == {"w1 w1.", "w1 only"}
        whyrank("index notes --out saved")
    assert whyrank("improve notes --vary b --measure SpanRecall@5 --dry-run --json")["budget"] == 500


def test_other_arguments_of_the_spec_are_kept_and_found_from_the_folder():
    Path("words.txt").write_text("filler, padding\n")
    whyrank("improve notes --vary b --method bm25(synonyms=words.txt)")
    assert settings()["Method"] == "bm25(synonyms=../words.txt,b=0)"
    assert whyrank("search notes padding --json")["hits"]


def test_beside_vectors_no_other_index_is_tried():
    tried = [each["remedy"] for each in whyrank("improve notes --method adapted --dry-run --json")["remedies"]]
    assert "weight" in tried and not {"chunk", "analyzer"} & set(tried)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--method tfidf --vary k1", "has no k1"),
        ("--measure Words@5", "--budget"),
        ("--measure SpanRecall", "needs cases with spans"),
        ("--out notes/cases.jsonl", "no .toml"),
        ("--out missing/whyrank.toml", "cannot be written"),
        ("--stored notes/notes.jsonl", "your own retriever"),
        ("--report notes/page.html", "would be lost"),
    ],
)
def test_a_search_that_cannot_succeed_is_refused(flags, problem):
    Path("notes/page.html").write_text("<p>A document.</p>")
    assert problem in whyrank(f"improve notes {flags}", 2)


def test_it_does_not_rule_out_the_remedies_that_it_had_no_time_for():
    said = whyrank("improve notes --time 1e-9")
    assert "Give it more time" in said and "No remedy" not in said and Path("notes/whyrank.toml").read_text() == OWN


def test_a_second_improve_says_that_its_misses_leave_out_what_was_learned():
    Path("notes/whyrank-questions.json").write_text('{"format": 1, "questions": []}')
    Path("notes/whyrank.toml").write_text('method = "fuse(bm25,questions(file=whyrank-questions.json),weights=9:1)"')
    assert "Misses without what was learned" in whyrank("improve notes --vary k1")


def test_a_prompt_without_hits_is_empty_and_a_passage_is_not_set_against_itself():
    printed = CliRunner().invoke(cli, ["search", "notes", "zebra", "--prompt"])
    assert printed.stdout == "" and "No hits" in printed.stderr
    assert "same passage" in Index.build(["kiln"]).explain("kiln", "0", against="0").gap.why


def test_a_learned_stage_without_its_file_says_what_writes_it():
    assert "whyrank improve" in CliRunner().invoke(cli, ["search", "notes", "w1", "--method", "bm25 | linear"]).stderr


@pytest.mark.parametrize(
    ("module", "definition", "documents"),
    [
        ("plain_store", "def find(query)", "notes"),
        ("async_store", "async def find(query, top_k)", "--stored chunks.jsonl"),
    ],
)
def test_the_printed_python_puts_the_result_in_front_of_ones_own_retriever(module, definition, documents):
    texts = {f"long{n}": f"Error w{n} means that valve {n} is stuck." for n in range(10)}
    write_lines("chunks.jsonl", [{"text": text, "source": doc_id} for doc_id, text in texts.items()])
    # It knows the first code alone, and gives that page for all.
    Path(f"{module}.py").write_text(f"asked = []\n{definition}:\n    asked.append(query)\n    return ['long0']\n")
    found = whyrank(f"improve {documents} --cases notes/cases.jsonl --method {module}:find --json")
    assert (found["answered"], found["calls"] <= 10 + 3 * 9) == ([1, 10], True)
    assert found["calls"] == len(__import__(module).asked) and Path("notes/whyrank.toml").read_text() == OWN
    Path("served.py").write_text(found["python"])
    hits = runpy.run_path("served.py")["search"]("w1").doc_ids
    assert {"long1", "long0"} <= set(hits[:3]) and "secret" not in hits
