import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from whyrank import Index, InputError, evaluate
from whyrank.cli.main import cli

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXTS = {"a": "kiln kiln hot", "b": "kiln clay wet", "c": "crème glaze"}
CASES = [
    {"id": "heat", "query": "kiln", "relevant": {"a": 1}},
    {"id": "second", "query": "kiln", "relevant": {"b": 1}},
    {"id": "price", "query": "kiln price", "relevant": {}},
]


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def whyrank(line, status=0):
    result = CliRunner().invoke(cli, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def measures(line):
    return [run["measures"] for run in json.loads(whyrank(f"{line} --json").stdout)["runs"]]


@pytest.fixture(autouse=True)
def studio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("studio").mkdir()
    for name, text in TEXTS.items():
        write_lines(f"studio/{name}.jsonl", [{"id": name, "text": text}])
    write_lines("studio/cases.jsonl", CASES)
    Path("queries.tsv").write_text("1\tkiln\n2\tzebra\n")
    Path("qrels.txt").write_text("1 0 b 1\n2 0 c 1\n")


def test_misses_and_unsupported_hits_are_shown_by_default_and_values_on_request():
    text = whyrank("eval studio -k 1").stdout
    assert text.startswith("The answer is in the first hit for 1 of 2 questions.\n")
    assert "Means over 2 cases" in text and "b: outranked" in text
    every = whyrank("eval studio -k 1 --per-case").stdout
    for expected in ("Cases of auto", "development data", "log2(rank + 1)"):
        assert expected in every and expected not in text
    assert "hits: a" in every
    assert "second 1 0.0000 0.0000 0.0000 kiln" in " ".join(whyrank("eval studio -k 1 --per-case").stdout.split())


def test_the_output_stays_short_for_many_cases():
    write_lines("many.jsonl", [CASES[1 + number % 2] | {"id": number} for number in range(300)])
    assert len(whyrank("eval studio --cases many.jsonl -k 1").stdout.splitlines()) < 60


def test_a_written_run_measures_as_the_index_does():
    assert "2 hits for 2 queries" in whyrank("run studio --queries queries.tsv --out a.run").stdout
    expected = [{"RR@10": 0.25}]
    assert measures("eval --run a.run --qrels qrels.txt --measure rr@10") == expected
    assert measures("eval studio --queries queries.tsv --qrels qrels.txt --measure rr@10") == expected


def test_saved_runs_are_compared_and_an_empty_one_scores_zero():
    Path("a.run").write_text("1 Q0 b 1 2 x\n2 Q0 c 1 2 x\n")
    Path("b.run").write_text("")
    line = "compare --run a.run --run b.run --qrels qrels.txt --measure AP"
    assert measures(line) == [{"AP": 1}, {"AP": 0}]
    assert "cannot tell" in whyrank(line).stdout
    assert "b.run lost on AP: 1, 2" in whyrank(line).stdout


def test_the_encoding_applies_to_labels_beside_a_saved_index():
    whyrank("index studio --out saved")
    Path("cases.csv").write_text("query;docid;rating\ncrème;c;1\n", encoding="cp1252")
    assert measures("eval saved --cases cases.csv --encoding cp1252 --measure RR") == [{"RR": 1}]


def test_a_minimum_fails_with_the_cases_under_it():
    whyrank("eval studio --min RR@10=0.75")
    assert "fall short: second." in whyrank("eval studio --min AP=0.76", 1).stdout
    failed = whyrank("eval studio --min AP=0.76 --json", 1)
    assert json.loads(failed.stdout)["gates"][0]["cases"] == ["second"]


def test_a_drop_from_the_baseline_fails_with_the_cases_that_got_worse():
    whyrank("eval studio --measure RR@10 --report base.json")
    whyrank("eval studio --baseline base.json")
    Path("studio/b.jsonl").unlink()
    whyrank("eval studio --baseline base.json --max-drop 0.25")
    assert "0.7500 to 0.5000; it may drop by 0.2. Cases that fall short: second." in (
        whyrank("eval studio --baseline base.json --max-drop 0.2", 1).stdout
    )


def test_a_report_of_format_1_still_serves_as_a_baseline():
    Path("old.json").write_bytes((FIXTURES / "report-1.json").read_bytes())
    assert "RR@10 went from 0.7500 to 0.7500" in whyrank("eval studio --baseline old.json").stdout
    Path("new.json").write_text('{"format": 2}')
    assert "format 2" in whyrank("eval studio --baseline new.json", 2).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("eval studio --baseline base.json --measure AP", "has no AP"),
        ("eval studio --baseline base.json -k 1", "another k"),
        ("eval studio --baseline base.json --queries queries.tsv --qrels qrels.txt", "other cases"),
        ("eval studio --baseline base.json --max-drop nan", "0 or more"),
        ("eval studio --baseline base.json --report base.json", "also an input"),
        ("eval studio --baseline qrels.txt", "not a JSON report"),
        ("eval studio --max-drop 0.1", "needs --baseline"),
        ("eval studio --min SpanRecall@5=0", "cannot be judged"),
        ("eval studio --min RR=nan", "MEASURE=NUMBER"),
        ("eval studio --min Words@5=1", "cannot be a gate"),
        ("eval studio --report r.pdf", ".html"),
        ("eval studio --split test", 'no case has the split "test"'),
        ("eval studio --qrels qrels.txt", "--queries"),
        ("eval studio --queries queries.tsv --min RR=0.5", "Label the cases"),
        ("eval studio --queries queries.tsv --baseline base.json", "other cases"),
        ("eval --qrels qrels.txt", "TARGET"),
        ("eval --run other.run --qrels qrels.txt", '"1", "2" in the labels, but "q1"'),
        ("run studio --queries queries.tsv --out queries.tsv", "also an input"),
    ],
)
def test_what_cannot_be_judged_is_an_error_and_never_a_pass(line, message):
    whyrank("eval studio --report base.json")
    Path("other.run").write_text("q1 Q0 b 1 2 x\n")
    assert message in whyrank(line, 2).stderr


def test_a_saved_run_gives_trec_evals_published_figures(public_data):
    folder = public_data / "trec_eval"
    published = {line.split()[0]: line.split()[2] for line in (folder / "out.test").read_text().splitlines()}
    (found,) = measures(f"eval --run {folder}/results.test --qrels {folder}/qrels.test --measure AP --measure P@5")
    assert [f"{value:.4f}" for value in found.values()] == [published["map"], published["P_5"]]


@pytest.mark.parametrize("given", ["studio --queries queries.tsv", "--run saved.run"])
def test_query_ids_that_a_spreadsheet_saved_as_numbers_still_meet(given):
    Path("qrels.csv").write_text("qid,docid,rating\n1.0,b,1.0\n2.0,c,1.0\n")
    Path("saved.run").write_text("1 Q0 a 1 2 x\n1 Q0 b 2 1 x\n")
    assert measures(f"eval {given} --qrels qrels.csv --measure RR") == [{"RR": (1 / 2 + 0) / 2}]


def test_queries_that_meet_their_labels_by_position_say_which_is_first():
    Path("fragen.csv").write_text("Frage\nkiln\nzebra\n")
    assert 'Query 1 is "Frage"' in whyrank("eval studio --queries fragen.csv --qrels qrels.txt").stderr
    assert "numbered" not in whyrank("eval studio --queries queries.tsv --qrels qrels.txt").stderr


@pytest.mark.parametrize("target", ["studio", "saved"])
def test_no_output_replaces_a_document_but_one_may_replace_an_earlier_output(target):
    Path("studio/lunch.md").write_text("Soup.")
    whyrank("index studio --out saved")
    for line in (f"eval {target} --report studio/lunch.md", f"run {target} --cases studio --out studio/lunch.md"):
        assert "would be lost" in whyrank(f"{line} --cases studio/cases.jsonl", 2).stderr
    with pytest.raises(InputError, match="would be lost"):
        evaluate(Index.build("studio"), CASES).save("studio/lunch.md")
    assert Path("studio/lunch.md").read_text() == "Soup."
    for _ in range(2):
        whyrank(f"eval {target} --cases studio --report studio/report.md --report studio/report.html")
    assert len(list(Index.build("studio").documents())) == 4


def test_what_the_settings_file_serves_is_what_is_measured():
    Path("studio/whyrank.toml").write_text('method = "keyword"\nk = 1\nwhere = "doc_id!=a"\nmeasure = ["R@k"]\n')
    for run in (json.loads(whyrank("eval studio --json").stdout), evaluate(Index.build("studio"), CASES)):
        (run,) = run["runs"]
        assert (run["method"], run["measures"], run["causes"]) == ("keyword", {"R@1": 0.5}, {"ineligible": 1})


def test_support_is_measured_and_gated():
    Path("studio/whyrank.toml").write_text("support = 1000.0\n")  # Everything is weak.
    assert "weak for 1 of 1 unanswerable and 2 of 2 answerable" in whyrank("eval studio --min Catches=1").stdout
    assert "fall short: heat, second" in whyrank("eval studio --max FalseAlarms=0.1", 1).stdout
    Path("studio/whyrank.toml").write_text("support = -1000.0\n")
    whyrank("eval studio --min Catches=0.5", 1)
    whyrank("eval studio --measure FalseAlarms --report base.json")
    Path("studio/whyrank.toml").write_text("support = 1000.0\n")
    assert "may rise by 0" in whyrank("eval studio --baseline base.json", 1).stdout


@pytest.mark.parametrize("line", ["--queries asked.log --baseline base.json", "--baseline asked.log"])
def test_logged_questions_list_their_changed_hits_and_get_no_verdict(line):
    whyrank("index studio --out saved")
    index = Index.open("saved", log="asked.log")
    for query in ("clay", "glaze", "glaze", "kiln"):
        index.search(query)
    whyrank("eval studio --queries asked.log --report base.json")
    write_lines("studio/d.jsonl", [{"id": "d", "text": "glaze clay"}])
    report = json.loads(whyrank(f"eval studio {line} --json").stdout)
    changed = [(each["query"], each["count"], each["before"], sorted(each["after"])) for each in report["changed"]]
    assert (changed, report["gates"]) == ([("glaze", 2, ["c"], ["c", "d"]), ("clay", 1, ["b"], ["b", "d"])], [])
    assert whyrank(f"eval studio {line}").stdout.startswith("The first hits changed for 2 of 3 questions")


def test_a_logged_search_is_compared_only_as_deep_as_it_asked():
    write_lines("studio/d.jsonl", [{"id": "d", "text": "glaze clay"}])
    whyrank("index studio --out saved")
    for k in (1, 5):
        Index.open("saved", log="asked.log").search("glaze" if k == 1 else "clay", k)
    assert json.loads(whyrank("eval saved --baseline asked.log --json").stdout)["changed"] == []
