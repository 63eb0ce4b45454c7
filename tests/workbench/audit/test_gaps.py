import json

import pytest
from click.testing import CliRunner

from whyrank import Index, audit
from whyrank.cli.main import cli
from whyrank.evaluation.queries import Question

PAGES = {
    "kiln.md": "# Kiln\n\nFire the kiln overnight. Let it cool for a day.",
    "glaze.md": "# Glaze\n\nStir the glaze. Dip the pot once.",
    "wages.md": "---\nteam: office\n---\n# Payroll\n\nPayroll runs on Friday.",
    "news.md": "# News\n\n" + "\n\n".join(f"In week {n} the hall was swept by rota {n}. " * 9 for n in range(9)),
}
PAGES["news.md"] += "\n\nThe raku booking, the raku price and the raku safety notes have moved."


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs").mkdir()
    for name, text in PAGES.items():
        (tmp_path / "docs" / name).write_text(text)
    return tmp_path / "docs"


def gaps(folder, log, **options):
    found = audit(Index.build(folder), log, **options)["gaps"]
    return [(gap["subject"], gap["count"], gap["verdict"], gap["place"] and gap["place"]["doc_id"]) for gap in found]


def test_failing_questions_are_grouped_by_subject_and_the_most_asked_lead(folder):
    log = ["is there a sauna", "sauna temperature", *["where is parking", "parking fees"] * 2, *["fire the kiln"] * 9]
    assert gaps(folder, log) == [("parking", 4, "lacking", None), ("sauna", 2, "lacking", None)]


def test_a_mere_mention_does_not_hide_a_gap_unless_people_were_content(folder):
    log = ["raku booking", "raku price", "raku safety"]
    assert not Index.build(folder).search(log[0]).support.weak
    assert gaps(folder, log) == [("raku", 3, "lacking", None)]
    assert gaps(folder, [Question(text, text, up=1) for text in log]) == []


@pytest.mark.parametrize(
    ("question", "method", "place", "why"),
    [
        (Question("1", "glase", 3), "bm25", "glaze.md", 'type "glase" for "glaze"'),
        (Question("1", "glaze", 3, down=2), None, "glaze.md", "turned down"),
        (Question("1", "payroll", 3, policy=("path!=wages.md",)), None, "wages.md", "policy keeps it"),
    ],
)
def test_a_subject_that_the_documents_hold_is_placed(folder, question, method, place, why):
    (gap,) = audit(Index.build(folder), [question], method=method)["gaps"]
    assert (gap["verdict"], gap["place"]["doc_id"], gap["count"]) == ("missed", place, 3) and why in gap["summary"]


def test_an_excluded_page_is_never_named_and_old_thumbs_lapse(folder):
    assert gaps(folder, ["payroll"], where="path!=wages.md") == [("payroll", 1, "lacking", None)]
    assert gaps(folder, [Question("1", "glaze", down=1, hits=("old.md",))]) == []


def test_a_subject_that_many_ask_for_is_not_taken_for_a_slip(folder):
    assert Index.build(folder).search("glazr").doc_ids == ["glaze.md"]
    log = [f"glazr {word}" for word in ("stir", "dip", "pot", "once", "the")]
    assert (gaps(folder, log), gaps(folder, log[:3])) == ([("glazr", 5, "lacking", None)], [])


def test_a_short_question_with_a_word_that_no_document_holds_is_a_gap_whatever_its_support(folder):
    (folder / "whyrank.toml").write_text("support = 0.01\n")
    assert gaps(folder, ["fire the kiln with propane"]) == [("fire kiln propane", 1, "lacking", None)]


def test_an_export_keeps_its_counts_and_may_have_a_row_for_the_empty_search(folder, tmp_path):
    (tmp_path / "export.csv").write_text('Search term;Total searches\n;88\nsauna;"1,204"\nkiln;7\n')
    with pytest.warns(UserWarning, match="line 2"):
        assert gaps(folder, tmp_path / "export.csv") == [("sauna", 1204, "lacking", None)]


def test_our_own_log_reaches_the_terminal_the_json_and_the_page(folder, tmp_path):
    log, page = tmp_path / "log.jsonl", tmp_path / "audit.html"
    index = Index.build(folder, log=log)
    index.feedback(index.search("stir the glaze").id, thumb="down")
    index.search_many(["<b>sauna</b>", "<b>sauna</b>", "fire the kiln"])
    command = ["audit", str(folder), "--queries", str(log)]
    printed = CliRunner().invoke(cli, [*command, "--report", str(page)], catch_exceptions=False).stdout
    assert printed.startswith("3 of 4 questions") and "sauna: asked 2 times" in printed and "1 thumb down" in printed
    assert "&lt;b&gt;sauna" in page.read_text() and "The documents seem to hold it, at glaze.md" in page.read_text()
    assert [gap["down"] for gap in json.loads(CliRunner().invoke(cli, [*command, "--json"]).stdout)["gaps"]] == [0, 1]
    refused = CliRunner().invoke(cli, ["questions", str(folder), "--llm", "json:dumps", "--out", f"{folder}/kiln.md"])
    assert (refused.exit_code, (folder / "kiln.md").read_text()) == (2, PAGES["kiln.md"])


def test_a_greeting_alone_is_no_subject(folder):
    assert gaps(folder, ["hi", "Hello there!", "ok thanks"] * 3 + ["parking"]) == [("parking", 1, "lacking", None)]


def test_the_files_of_a_rotated_log_add_up(folder, tmp_path):
    flags = []
    for name in ("log.1", "log"):
        Index.build(folder, log=tmp_path / name).search("parking")
        flags += ["--queries", str(tmp_path / name)]
    found = json.loads(CliRunner().invoke(cli, ["audit", str(folder), *flags, "--json"]).stdout)
    assert [(gap["subject"], gap["count"], gap["questions"]) for gap in found["gaps"]] == [("parking", 2, 1)]


def test_a_question_that_only_its_policy_leaves_without_hits_is_told_so(folder):
    (finding,) = audit(Index.build(folder), [Question("1", "kiln", policy=("team=office",))])["findings"][-1:]
    assert "The policy of those who asked" in finding["examples"][0]["note"]
