import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import whyrank
from whyrank.cli.main import cli
from whyrank.workbench.experiments.gates import GateError

DOCUMENTS = [
    {"id": "pay", "text": "Pay pay day is Friday.", "group": "hr"},
    {"id": "faq", "text": "Ask your manager about pay and about leave.", "group": "all"},
    {"id": "oven", "text": "The oven is hot.", "group": "all"},
]
CASES = [
    {"id": "hr", "query": "pay", "relevant": ["pay"], "where": {"group": ["hr", "all"]}},
    {"id": "guest", "query": "pay", "relevant": ["faq"], "where": "group=all", "forbidden": ["pay"]},
    {"id": "kiln", "query": "kiln", "relevant": ["oven"]},
]


@pytest.fixture
def index():
    return whyrank.Index.build(DOCUMENTS)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set").mkdir()
    for name, lines in (("d.jsonl", DOCUMENTS), ("set/c.jsonl", [case | {"split": "test"} for case in CASES])):
        Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return lambda name, *flags: CliRunner().invoke(cli, [name, "d.jsonl", "--cases", "set/c.jsonl", *flags])


def failed(*arguments, **keywords):
    with pytest.raises(GateError) as raised:
        whyrank.evaluate(*arguments, **keywords)
    return {gate.measure: gate.cases for gate in raised.value.report.gates if not gate.passed}


def test_each_case_is_searched_under_its_own_policy_and_the_common_one(index):
    run = whyrank.evaluate(index, CASES, k=1).runs[0]
    assert [[hit.doc_id for hit in case.hits] for case in run.cases] == [["pay"], ["faq"], []]
    assert run.cases[1].hits[0].score == index.search("pay", where="group=all")[0].score
    assert whyrank.evaluate(index, CASES, where="group=all").runs[0].cases[0].misses[0].cause == "ineligible"


@pytest.mark.parametrize("least", [{"R@1": 0.7}, "R@1=0.7", ["R@1>=0.7"]])
def test_a_failed_minimum_raises(index, least):
    assert failed(index, CASES, min=least) == {"R@1": ["kiln"]}
    assert [gate.passed for gate in whyrank.evaluate(index, CASES, min={"R@1": 0.6}).gates] == [True, True]


def test_a_leak_fails_without_being_asked_for(index, command):
    assert failed(index, [{"id": "q", "query": "pay", "forbidden": "pay"}]) == {"leaks": ["q"]}
    Path("set/c.jsonl").write_text('{"query": "pay", "forbidden": ["pay"]}')
    assert command("eval").exit_code == 1
    assert "leaked" in command("compare").stderr


def test_a_function_leaks_what_the_policy_would_have_dropped(index):
    unnamed = [{**CASES[1], "forbidden": None}]
    assert failed(index, unnamed, methods=lambda query: index.search(query)) == {"leaks": ["guest"]}
    assert failed(None, CASES, methods=lambda query: ["faq", "pay"], k=1) == {"leaks": ["guest"]}
    told = whyrank.evaluate(index, CASES, methods=lambda query, where: index.search(query, where=where), measures="RR")
    assert told.runs[0].measures == {"RR": pytest.approx(2 / 3)}


@pytest.mark.parametrize(
    "change",
    [
        {"where": "gruop=all"},
        {"where": "the lobby"},
        {"forbidden": {"pay": 1}},
        {"forbidden": ["pay", "renamed"]},
        {"history": 7},
        {"split": "x"},
    ],
)
def test_a_gate_that_could_not_catch_a_leak_is_an_error(index, change):
    with pytest.raises(whyrank.InputError, match=r"cannot be judged|split"):
        whyrank.evaluate(index, [CASES[0], CASES[1] | change, CASES[2]])


def test_a_baseline_gates_on_the_shared_cases_and_says_so(index, tmp_path):
    whyrank.evaluate(index, CASES, measures="R@1").save(tmp_path / "b.json")
    more = [*CASES, {"id": "new", "query": "zebra", "relevant": ["faq"]}]
    summary = whyrank.evaluate(index, more, baseline=tmp_path / "b.json").gates[0].summary
    assert "0.6667 to 0.6667" in summary
    assert "3 cases shared with the baseline, and leaves out 1 added (new)" in summary
    index.update(add=[{"id": "ad", "text": "pay pay", "group": "hr"}])
    easy = [{"id": str(at), "query": "oven", "relevant": ["oven"]} for at in range(9)]
    assert failed(index, CASES + easy, baseline=tmp_path / "b.json", max_drop=0.3) == {"R@1": ["hr"]}
    with pytest.raises(whyrank.InputError, match="1 of its 3 are as they were"):
        whyrank.evaluate(index, [CASES[0], CASES[2] | {"relevant": ["faq"]}], baseline=tmp_path / "b.json")


def test_a_bad_label_is_listed_unless_reading_is_strict(command):
    with Path("set/c.jsonl").open("w") as file:
        file.write(json.dumps(CASES[0]) + "\n\n\n")
        file.write('{"id": "bad", "query": "oven", "relevant": {"oven": "high"}}')
    (problem,) = json.loads(command("eval", "--json").stdout)["label_problems"]
    assert (problem["case"], problem["problem"], "line 4" in problem["evidence"]) == ("bad", "unreadable", True)
    assert command("eval", "--strict").exit_code == 2


@pytest.mark.parametrize("gate", [["--min", "R@1=0"], ["--baseline", "b.json"], ["--frozen"], []])
def test_no_gate_passes_beside_a_line_that_cannot_be_read(command, gate):
    command("freeze")
    command("eval", "--report", "b.json")
    Path("set/c.jsonl").write_text(Path("set/c.jsonl").read_text().rstrip().removesuffix("}"))
    failed = command("eval", *gate)
    assert (failed.exit_code, "line 3" in failed.stderr) == (2, True)


def test_a_field_answer_obeys_the_policy_of_its_case():
    sheets = [{"id": "pay", "text": "Subject: Cedar kiln\nStatus: current\nPrice: 900", "group": "hr"}, DOCUMENTS[2]]
    case = {"query": "What is the price of the Cedar kiln?", "answer": "900"}
    cases = [case | {"id": group, "where": f"group={group}"} for group in ("hr", "all")]
    traces = whyrank.evaluate(whyrank.Index.build(sheets), cases)["runs"][0]["answers"]["cases"]
    assert [trace["answer"] for trace in traces] == ["900", None]


@pytest.mark.parametrize(
    ("guard", "said"),
    [
        ({"forbiden": ["pay"]}, '"forbiden" is not checked'),
        ({"Forbidden": "pay"}, '"Forbidden" is not checked'),
        ({"forbidden": ["oven", "p*"]}, "takes exact ids"),
        ({"forbidden": ["oven"], "Where": "group=all"}, '"Where" was not applied'),
    ],
)
def test_no_gate_passes_on_what_only_looks_like_a_guard(index, guard, said):
    with pytest.raises(whyrank.InputError, match=said):
        whyrank.evaluate(index, [{"query": "pay", "relevant": ["faq"]} | guard])


def test_a_column_forbids_and_other_keys_are_only_warned_of(index, tmp_path):
    (tmp_path / "c.csv").write_text("query,docid,rating,forbidden\npay,faq,1,pay\n")
    assert list(failed(index, tmp_path / "c.csv")) == ["leaks"]
    report = whyrank.evaluate(index, [CASES[0] | {"forbidden_words": ["x"], "Where": "Paris"}], min={"R@1": 1})
    assert 'mean "forbidden"' in " ".join(report.warnings)


def test_a_function_that_takes_the_policy_is_given_it_and_checked_on_the_command_line(command):
    Path("guarded_search.py").write_text(
        "def careful(query, where): return ['faq'] if where == 'group=all' else ['pay']\n"
        "def careless(query, where): return ['pay']\n"
    )
    assert command("eval", "--method", "guarded_search:careful").exit_code == 0
    command("freeze", "--method", "guarded_search:careful")
    assert command("eval", "--frozen", "--method", "guarded_search:careful").exit_code == 0
    assert command("eval", "--frozen", "--method", "guarded_search:careful", "--budget", "9").exit_code == 1
    leaked = command("eval", "--method", "guarded_search:careless")
    assert leaked.exit_code == 1 and "guarded_search:careless: Forbidden documents leaked: pay" in leaked.stdout


def test_a_policy_that_admits_nothing_guards_nothing_unless_that_is_meant(index):
    case = {"query": "pay", "forbidden": ["pay"], "where": "group=al"}
    with pytest.raises(whyrank.InputError, match="admits no document"):
        whyrank.evaluate(index, [case])
    assert [gate.passed for gate in whyrank.evaluate(index, [case | {"relevant": []}]).gates] == [True]


def test_a_frozen_gate_fails_on_a_leak_in_any_split(command):
    assert command("freeze").exit_code == command("eval", "--frozen").exit_code == 0
    with Path("set/c.jsonl").open("a") as file:
        file.write('{"id": "later", "query": "oven", "forbidden": ["oven"]}\n')
    result = command("eval", "--frozen", "--report", "report.html")
    assert result.exit_code == 1
    assert "leaked: oven. That is in cases of other splits: later." in " ".join(result.output.split())


def test_no_gate_passes_beside_labels_under_another_key(index):
    with pytest.raises(whyrank.InputError, match='"expected" is not read as a label'):
        whyrank.evaluate(index, [CASES[0], {"query": "kiln", "expected": ["oven"]}], min="R@10=1")


def test_a_drop_that_no_measure_can_make_is_refused(command):
    command("eval", "--report", "before.json")
    assert "For 1%, write 0.01" in command("eval", "--baseline", "before.json", "--max-drop", "5").output


def test_a_saved_run_that_lacks_a_guarded_case_passes_no_gate(index, tmp_path):
    (tmp_path / "run.jsonl").write_text('{"query_id": "kiln", "hits": [{"doc_id": "oven"}]}\n')
    with pytest.raises(whyrank.InputError, match="lacks it, so it was not checked for leaks"):
        whyrank.evaluate(index, CASES, methods=tmp_path / "run.jsonl")
