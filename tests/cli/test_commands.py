"""`index`, `search`, `explain`, `add`, `remove`, `info` and `check`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from whyrank.cli.main import COMMANDS, cli

RECORDS = [
    {"id": "a", "text": "kiln hot", "public": True},
    {"id": "b", "text": "kiln", "public": False},
    {"id": "c", "text": "clay wet", "public": True},
]
# Runs the command, fails if it opens a socket, and lists what it imported.
WATCHED = """
import atexit, os, sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and os._exit(9))
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from whyrank.cli.main import main
main()
"""


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("notes").mkdir()
    write("notes/records.jsonl", *RECORDS)


def write(name, *records):
    Path(name).write_text("\n".join(map(json.dumps, records)))


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False, color=True)
    assert result.exit_code == status, result.output
    return result


def result_of(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)


def watched(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *arguments, "--json"],
        capture_output=True,
        env=os.environ | {"WHYRANK_KERNELS": "", **environment},
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), set(done.stderr.decode().split())


def test_search_gives_the_promised_json():
    result = result_of("search", "notes", "Kilns zebra", "--where", "public=true", "--method", "bm25")
    assert (
        result.items() >= {"query": "Kilns zebra", "method": "bm25", "unknown_terms": ["zebra"], "reason": None}.items()
    )
    assert result["index_version"] == result_of("info", "notes")["index_version"]
    score = pytest.approx(0.693147, abs=1e-6)
    place = {"rank": 1, "id": "a", "doc_id": "a", "start": 0, "end": 8, "citation": "records.jsonl, line 1"}
    content = {"title": "", "lead": "", "text": "kiln hot", "metadata": {"public": True}, "matches": [[0, 4]]}
    assert result["hits"] == [place | content | {"score": score, "terms": [{"term": "kiln", "score": score}]}]


def test_explain_and_info_give_the_promised_json():
    result = result_of("explain", "notes", "kiln", "--doc", "a", "-k", "1")
    assert result.items() >= {"id": "a", "doc_id": "a", "rank": 2, "cause": "outranked"}.items()
    assert result["terms"][0].items() >= {"term": "kiln", "tf": 1, "df": 2, "score": result["score"]}.items()
    assert result["terms"][0]["idf"] == pytest.approx(0.470004, abs=1e-6)  # ln 1.6
    assert result_of("info", "notes").items() >= {"documents": 3, "chunks": 3, "terms": 4}.items()


def test_results_go_to_stdout_and_warnings_to_stderr():
    result = run("search", "notes", "hot zebra")
    assert "kiln «hot»" in result.stdout
    assert "zebra" in result.stderr
    assert "zebra" not in result.stdout
    assert "No hits" in run("search", "notes", "zebra").stdout
    assert "lexical_mismatch" in run("explain", "notes", "kiln", "--doc", "c").stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("search nowhere kiln", "no such file"),
        ("search notes kiln -k -1", "-k"),
        ("search notes kiln -k 1000001", "-k"),
        ("search notes kiln --method bm25(b=2)", "between 0 and 1"),
        ("search notes kiln --where colour=red", "colour"),
        ("search notes kiln --where public=\udce9", "not valid"),
        ("search notes kiln --analyzer klingon", "klingon"),
        ("search notes kiln --chunk words:4+4", "overlap"),
        ("search notes kiln --title-weight -1", "title weight"),
        ("search notes kiln --encoding klingon", "klingon"),
        ("search notes kiln --images fr", "fr"),
        ("search notes kiln --exclude \udce9", "not valid"),
        ("search saved kiln --encoding cp1252", "is an index"),
        ("index notes --out notes", "not a whyrank index"),
        ("index saved --out other", "is a saved index"),
        ("index notes nowhere --out saved", "no such file"),
        ("add saved nowhere", "no such file"),
        ("add nowhere notes", "does not exist"),
        ("remove saved a nobody", "nobody"),
        ("check notes", "not a whyrank index"),
    ],
    ids=ascii,
)
def test_bad_input_gets_status_2_and_leaves_everything_as_it_was(command, message):
    run("index", "notes", "--out", "saved")
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    result = run(*command.split(), status=2)
    assert message in result.stderr
    assert not result.stdout
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before


def test_add_and_remove_say_what_they_did():
    assert "3 added" in run("index", "notes", "--out", "saved").stdout
    write("more.jsonl", {"id": "a", "text": "glaze"}, {"id": "d", "text": "glaze"})
    assert "1 added, 1 replaced, 0 removed" in run("add", "saved", "more.jsonl").stdout
    assert result_of("remove", "saved", "b", "c").items() >= {"removed": 2, "documents": 2}.items()
    assert result_of("info", "saved")["index_version"] == result_of("info", "more.jsonl")["index_version"]


def test_nothing_in_a_folder_vanishes_silently():
    for name, content in {"old.txt": b"caf\xe9", "song.mp3": b"\0", "stock.csv": b"id,text\n1,slip\nTotal,\n"}.items():
        Path("notes", name).write_bytes(content)
    result = run("index", "notes", "--out", "saved")
    assert "2 read, 1 skipped as unreadable, 1 of other kinds" in result.stdout
    assert all(part in result.stderr for part in ("old.txt", "--encoding", "song.mp3", "no text: 1 (line 3)"))
    assert "old.txt" in run("search", "notes", "kiln").stderr
    run("index", "notes", "--out", "saved", "--strict", status=2)


def test_check_fails_with_status_1_until_the_index_is_rebuilt():
    run("index", "notes", "--out", "saved")
    (segment,) = Path("saved").glob("*.segment")
    segment.write_bytes(segment.read_bytes()[:100])
    assert segment.name in result_of("check", "saved", status=1)["problem"]
    run("search", "saved", "kiln", status=2)
    run("index", "notes", "--out", "saved", "--rebuild")
    assert result_of("check", "saved")["ok"]


@pytest.mark.parametrize("command", ["search notes kiln", "search notes kiln --json", "explain notes kiln"])
def test_users_text_cannot_steer_the_terminal(command):
    trap = "\x1b]0;x\x07\x9b2J\u202e[bold]"
    write("notes/records.jsonl", {"id": trap, "title": trap, "text": f"{trap} kiln"})
    output = run(*command.split()).output
    assert "[bold]" in output
    assert not any(character in output for character in ("\x1b]", "\x07", "\x9b", "\u202e"))


def test_a_folder_gives_defaults_and_flags_override_them():
    Path("notes/whyrank.toml").write_text('method = "keyword"\nanalyzer = "plain"\n[where]\npublic = true\n')
    result = run("search", "notes", "kiln", "--json")
    assert [(hit["id"], hit["score"]) for hit in json.loads(result.stdout)["hits"]] == [("a", 1)]
    assert len(result_of("search", "notes", "kiln", "--where", "")["hits"]) == 2
    run("index", "notes", "--out", "saved")
    assert result_of("info", "saved")["analyzer"] == "plain"


@pytest.mark.parametrize("line", ["k = 0", "k = [1, 2]", "chunk = ", 'out = "elsewhere"', 'method = "bm26"'])
def test_bad_defaults_name_their_file(line):
    Path("notes/whyrank.toml").write_text(line)
    assert "whyrank.toml" in run("search", "notes", "kiln", status=2).stderr


def test_a_new_process_searches_a_saved_index_with_its_settings_and_no_heavy_import():
    write("notes/records.jsonl", *({"id": doc_id, "text": "running shoes"} for doc_id in "cab"), {"text": "run"})
    run("index", "notes", "--out", "saved", "--analyzer", "ascii")
    expected = result_of("search", "notes", "running shoes", "--analyzer", "ascii")
    assert [hit["id"] for hit in expected["hits"]] == ["a", "b", "c"]
    for seed in "12":
        result, modules = watched("search", "saved", "running shoes", PYTHONHASHSEED=seed)
        assert result == expected
        assert not modules & {"numba", "scipy", "rich"}


def test_a_first_evaluation_needs_no_compiler_and_no_network():
    write("notes/cases.jsonl", {"id": "q", "query": "clay", "relevant": {"c": 1}})
    result, modules = watched("eval", "notes", "--measure", "RR@10")
    assert result["runs"][0]["measures"] == {"RR@10": 1}
    assert "numba" not in modules


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    assert command in run(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["index", "", "--out", "saved"], "the path is empty"),
        (["search", "", "kiln"], "the path is empty"),
        (["search", "notes", "kiln", "hot"], "quotation marks"),
        (["search", "notes", "kiln", "-k", "ten"], "a whole number from 1 to 1,000,000, not 'ten'"),
    ],
)
def test_a_slip_on_the_command_line_is_explained(arguments, message):
    assert message in run(*arguments, status=2).stderr


def test_no_word_is_blamed_when_the_policy_leaves_nothing():
    result = run("search", "notes", "kiln", "--where", "public=maybe")
    assert "The policy leaves no document" in result.stdout
    assert result.stderr == ""


def test_a_closed_pipe_is_quiet_and_is_no_failed_gate():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "whyrank", "search", "notes", "kiln"]
    with os.fdopen(writer) as pipe:
        result = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, check=False)
    assert (result.returncode, result.stderr) == (141, b"")


def test_help_cuts_no_summary_short():
    assert not [line for line in run("--help").stdout.splitlines()[1:] if line.endswith("...")]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("serach notes kiln", "Did you mean 'search'?"),
        ("evaluate notes", "Did you mean 'eval'?"),
        ("search kiln notes", "Put the target, notes, before the query."),
        ("explain kiln notes", "Put the target, notes, before the query."),
        ("search notes hot kiln", "(kiln). Put quotation marks"),
        ("search notes kiln --top 3", "Did you mean '-k'?"),
        ("search notes --enable-shared", "put it last, after --."),
        ("index notes -o notes.index", "Did you mean '--out'?"),
        ("compare notes --method bm25 rm3", "Each value needs its own flag"),
        ("search notes kiln --method bm25,rm3", "repeat --method"),
        ("eval notes --min RR@10=60", "RR@10 is at most 1"),
        ("eval notes --cases questions.txt", "label them first"),
    ],
)
def test_a_slip_on_the_command_line_is_told_its_remedy(line, advice):
    Path("questions.txt").write_text("How hot is the kiln?\n")
    write("notes/cases.jsonl", {"query": "kiln", "relevant": ["a"]})
    assert advice in run(*line.split(), status=2).stderr


def test_a_query_that_looks_like_a_flag_goes_after_two_dashes():
    assert json.loads(run("search", "notes", "--json", "--", "--clay").stdout)["hits"][0]["doc_id"] == "c"


def test_a_search_without_hits_does_not_warn_about_them():
    assert "klin. Check the spelling" in run("search", "notes", "klin", "--method", "bm25").stderr


def test_an_index_given_as_a_source_is_answered_with_the_command_that_updates_it():
    run("index", "notes", "--out", "saved")
    assert f"run: whyrank index {Path('notes').resolve()} --out saved" in run("index", "saved", status=2).stderr


def test_a_source_that_is_left_out_is_named():
    write("other.jsonl", {"id": "z", "text": "slip"})
    run("index", "notes", "--out", "saved")
    assert f"{Path('notes').resolve()} was not given" in run("index", "other.jsonl", "--out", "saved").stderr


@pytest.mark.parametrize(("flag", "word"), [(["--images"], "circle"), (["--images", "zh"], "圆形")])
def test_pictures_are_described_in_english_unless_a_language_is_named(flag, word):
    picture = pytest.importorskip("PIL.Image").new("RGB", (96, 96), "white")
    pytest.importorskip("PIL.ImageDraw").Draw(picture).ellipse((20, 20, 76, 76), fill="red")
    picture.save("notes/dot.png")
    assert [hit["doc_id"] for hit in result_of("search", "notes", word, *flag)["hits"]] == ["dot.png"]
