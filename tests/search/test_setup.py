"""Restrictions fail closed, a saved index carries its setup, and an open one follows commits."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

import whyrank
from whyrank import Index, InputError, StorageError
from whyrank.access import following as following_module
from whyrank.access.confined import Confined
from whyrank.cli.main import cli
from whyrank.search.index import read_again

pytestmark = pytest.mark.filterwarnings("ignore:Documents left out", "ignore:A whyrank.toml excludes")


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("top/a/hr/pay.md", "top/a/drafts/raise.md", "top/a/lunch.md", "top/a/tea.md", "top/b/other.md"):
        write(name, f"Pay, says {Path(name).stem}.")
    write("top/a/whyrank.toml", 'where = "folder!=hr"\nexclude = ["drafts/"]\n')


def run(*arguments, status=0):
    result = CliRunner().invoke(cli, [*arguments, "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output if status else json.loads(result.stdout)


def found(*arguments):
    return stems(hit["doc_id"] for hit in run("search", arguments[0], "pay", *arguments[1:])["hits"])


def stems(doc_ids):
    return sorted(Path(doc_id).stem for doc_id in doc_ids)


def test_further_rules_add_to_those_of_the_folder():
    assert found("top/a", "--where", "filetype=md") == ["lunch", "tea"]
    assert found("top/a", "--exclude", "tea.md", "--exclude", "!drafts/") == ["lunch"]
    assert stems(Index.build("top/a", exclude="tea.md").search("pay", where="").doc_ids) == ["lunch"]


def test_only_an_explicit_act_lifts_them():
    run("index", "top/a", "--out", "saved")
    assert found("top/a", "--where", "") == found("saved", "--where", "") == ["lunch", "pay", "tea"]
    assert found("top/a", "--exclude", "") == ["lunch", "raise", "tea"]
    assert found("top/a", "--where", "", "--where", "path!=tea.md") == ["lunch", "pay"]
    assert stems(Index.open("saved", where="").search("pay").doc_ids) == ["lunch", "pay", "tea"]
    for nothing in (None, [], {}):
        assert stems(Index.open("saved", where=nothing).search("pay").doc_ids) == ["lunch", "tea"]
    assert stems(Confined(Index.open("saved"), where="").search("pay", where=[]).doc_ids) == ["lunch", "tea"]


def test_a_copy_of_an_index_that_was_opened_without_its_policy_keeps_that_policy():
    run("index", "top/a", "--out", "saved")
    Index.open("saved", where="").save("copy")
    assert found("copy") == ["lunch", "tea"]


def test_they_hold_however_the_source_is_reached_and_for_it_alone():
    run("index", "top/b", "top/a", "--out", "second")
    run("index", "top/b", "--out", "added")
    run("add", "added", "top/a")
    run("add", "added", "top/a/hr/pay.md", "top/a/drafts")
    for target in ("top", "second", "added"):
        assert found(target) == ["lunch", "other", "tea"]
    assert stems(Index.build([Path("top/a"), Path("top/b")]).search("pay").doc_ids) == ["lunch", "other", "tea"]
    assert found("top/a/hr") == found("top/a/drafts") == found("top/a/hr/pay.md") == []


def test_a_link_does_not_lead_around_them():
    Path("top/a/copy.md").symlink_to("hr/pay.md")
    Path("top/b/draft.md").symlink_to("../a/drafts/raise.md")
    assert found("top/a") == ["lunch", "tea"]
    assert found("top") == ["lunch", "other", "tea"]


def test_a_new_rule_in_a_nested_file_takes_documents_out_at_the_next_index():
    run("index", "top", "--out", "saved")
    write("top/a/whyrank.toml", 'where = "path=tea.md"')
    run("index", "top", "--out", "saved")
    assert found("saved") == ["other", "tea"]


@pytest.mark.parametrize("target", ["top/a", "top", "top/a/hr"])
@pytest.mark.parametrize("fault", ["where = ", "wehre = 'x=1'", "where = 'no rule'", "where = 3", None])
def test_a_settings_file_that_cannot_be_read_is_an_error(target, fault):
    os.remove("top/a/whyrank.toml")  # noqa: PTH107
    Path("top/a/whyrank.toml").symlink_to("nowhere") if fault is None else write("top/a/whyrank.toml", fault)
    with pytest.raises(InputError, match=r"whyrank\.toml"):
        Index.build(target)


def test_an_index_remembers_excluded_patterns_and_adds_to_them():
    run("index", "top/a", "--out", "saved", "--exclude", "tea.md")
    write("top/a/new.md", "Pay.")
    run("index", "top/a", "--out", "saved", "--exclude", "lunch.md")
    assert found("saved") == ["new"]
    write("top/a/whyrank.toml", "")
    run("index", "top/a", "--out", "saved")
    assert found("saved") == ["new", "pay", "raise"]


def test_an_index_is_not_served_while_it_holds_what_its_own_file_excludes():
    run("index", "top/a", "--out", "saved")
    write("saved/whyrank.toml", 'exclude = "tea.md"')
    assert "whyrank index" in run("search", "saved", "pay", status=2)
    run("index", "top/a", "--out", "saved")
    assert found("saved") == ["lunch"]


def test_info_says_where_each_setting_came_from():
    run("index", "top/a", "--out", "saved", "--chunk", "sentence")
    write("saved/whyrank.toml", 'method = "tfidf"')
    setup = run("info", "saved")["setup"]
    assert setup["where"] == {"value": ["folder!=hr"], "origin": "a/whyrank.toml"}
    assert setup["chunk"] == {"value": "sentence", "origin": "a flag"}
    assert setup["method"] == {"value": "tfidf", "origin": str(Path("saved/whyrank.toml").absolute())}
    assert setup["k"] == {"value": 10, "origin": "the default"}


def test_a_threshold_holds_only_for_the_method_that_it_was_learned_for():
    write("top/b/whyrank.toml", 'method = "bm25"\nsupport = 1e9')
    assert Index.build("top/b").search("pay").support.weak
    assert not Index.build("top/b").search("pay", method="tfidf").support.weak
    assert not run("search", "top/b", "pay", "--method", "tfidf")["support"]["weak"]


def test_an_open_index_follows_commits_and_its_settings_file():
    run("index", "top/a", "--out", "saved")
    index = Index.open("saved")
    before = index.search("pay")
    run("remove", "saved", "tea.md")
    assert stems(index.search("pay").doc_ids) == ["lunch"]
    assert stems(hit.doc_id for hit in before) == ["lunch", "tea"]
    write("saved/whyrank.toml", 'where = "path!=lunch.md"')
    assert not index.search("pay")


def test_a_served_folder_is_followed_and_nothing_is_served_while_its_rules_cannot_be_read(monkeypatch):
    monkeypatch.setattr(following_module, "_SECONDS", 0.01)
    index = whyrank.Index.build("top/a")
    confined = Confined(index)

    def comes_to(expected):
        for _ in range(2000):
            try:
                now = stems(confined.search("pay").doc_ids)
            except StorageError:
                now = None
            if now == expected:
                return True
            time.sleep(0.01)

    with following_module.following(index, confined), pytest.warns(match="Nothing is served|no longer restricts"):
        Path("top/a/tea.md").rename("top/a/coffee.md")
        assert comes_to(["coffee", "lunch"])
        write("top/a/whyrank.toml", "where = ")
        assert comes_to(None)
        write("top/a/whyrank.toml", 'where = "path=lunch.md"')
        assert comes_to(["lunch"])


def test_a_settings_file_that_vanishes_lifts_nothing_from_an_index_and_an_edit_says_what_it_lifts():
    run("index", "top/a", "--out", "saved")
    built = Index.build("top/a")
    Path("top/a/whyrank.toml").unlink()
    for _ in range(2):
        assert "rules still hold" in CliRunner().invoke(cli, ["index", "top/a", "--out", "saved"]).stderr
        assert found("saved") == ["lunch", "tea"]
    with pytest.warns(match="rules still hold"):
        read_again(built)
    assert stems(built.search("pay").doc_ids) == ["lunch", "tea"]
    write("top/a/whyrank.toml", "")
    assert (
        "no longer restricts: folder!=hr, drafts/"
        in CliRunner().invoke(cli, ["index", "top/a", "--out", "saved"]).stderr
    )
    assert found("saved") == ["lunch", "pay", "raise", "tea"]


@pytest.mark.parametrize("line", ['exclude = "draft/"', 'exclude = "Drafts"', 'where = "folder!=draftss"'])
def test_a_rule_that_nearly_names_a_folder_is_warned_of(line):
    write("top/a/whyrank.toml", line)
    with pytest.warns(match='"drafts" is, and is not kept out'):
        Index.build("top")


GERMAN = "Die Häuser sind alt, und wir haben sie mit dem Holz aus der Stadt gebaut."


def test_hidden_documents_have_no_say_in_the_language():
    for number in range(4):
        write(f"top/a/hr/{number}.md", GERMAN)
    assert run("index", "top/a", "--out", "saved")["language"] == "english"
    assert run("remove", "saved", "tea.md")["language"] == "english"
    assert run("info", "saved", "--chunk", "sentence")["language"] == "english"
    write("top/a/whyrank.toml", 'exclude = ["drafts/"]')
    assert run("index", "top/a", "--out", "saved")["language"] == "german"
    write("saved/whyrank.toml", 'where = "folder!=hr"')
    assert run("index", "top/a", "--out", "saved")["language"] == "english"


def test_the_language_is_that_of_the_eligible_documents_through_updates():
    hidden = [{"id": number, "text": "The pots are in the kiln, and it is hot.", "open": "no"} for number in range(4)]
    index = Index.build([{"id": "haus", "text": GERMAN, "open": "yes"}, *hidden[:2]], where="open=yes")
    index.update(add=hidden[2:])
    assert index.info()["language"] == "german"


@pytest.fixture
def tabled():
    """The table withholds what the front matter still calls public."""
    write("site/docs/hr/pay.md", "---\nseen: public\n---\nPay is secret.")
    write("site/docs/lunch.md", "Pay for lunch.")
    write("site/docs/access.csv", "path,seen\n*,public\nhr/*,staff\npay,staff\n")
    write("site/docs/whyrank.toml", 'metadata = "access.csv"\nwhere = "seen=public"\n')


@pytest.mark.usefixtures("tabled")
def test_a_rule_takes_its_table_of_metadata_along():
    assert found("site/docs") == found("site") == ["lunch"]
    assert found("site/docs/hr") == found("site/docs/hr/pay.md") == []
    run("index", "top/b", "--out", "saved")
    run("add", "saved", "site/docs")
    assert found("saved") == ["lunch", "other"]
    assert Index.build("site/docs", metadata={"*": {"seen": "public"}}).search("pay").doc_ids == ["lunch.md"]


@pytest.mark.usefixtures("tabled")
def test_a_part_of_a_folder_follows_the_rules_and_the_table_above_it():
    index = Index.build("site/docs/hr")
    write("site/docs/access.csv", "path,seen\n*,public\n")
    assert read_again(index)
    assert index.search("pay").doc_ids == ["pay.md"]
    write("site/whyrank.toml", 'exclude = "pay.md"')
    assert read_again(index)
    assert not index.search("pay")


@pytest.mark.filterwarnings("ignore:.*excludes")
def test_another_name_for_a_file_does_not_lead_around_them():
    files = [whyrank.File(f"{n}.md", Path("top/a", name)) for n, name in enumerate(["hr/pay.md", "drafts/raise.md"])]
    index = Index.build([*files, whyrank.File("tea.md", Path("top/a/tea.md"))])
    assert index.search("pay").doc_ids == ["tea.md"]


@pytest.mark.filterwarnings("ignore:.*of other kinds")
def test_an_archive_of_a_restricted_folder_serves_none_of_that_folder():
    write("top/b/whyrank.toml", "k = 5")
    shutil.make_archive("packed/all", "zip", "top")
    with pytest.warns(UserWarning, match="a/whyrank.toml restricts"):
        assert Index.build("packed").search("pay").doc_ids == ["all.zip/b/other.md"]


@pytest.mark.parametrize(
    "line",
    [
        r"exclude = 'hr\pay.md'",
        r"exclude = 'hr\*'",
        "exclude = 'hr\\'",
        "where = \"seen!='staff'\"",
        "where = 'seen!=board, staff'",
    ],
)
def test_a_restriction_holds_as_people_write_it(line):
    write("site/hr/pay.md", "---\nseen: staff\n---\nPay.")
    write("site/lunch.md", "---\nseen: all\n---\nPay.")
    write("site/whyrank.toml", line)
    assert found("site") == ["lunch"]


@pytest.mark.parametrize("target", ["top", "top/a", "top/a/hr"])
def test_several_patterns_in_one_are_refused(target):
    write("top/a/whyrank.toml", 'exclude = "drafts/, hr"')
    assert "is one pattern" in run("search", target, "pay", status=2)


@pytest.mark.parametrize("name", ["Whyrank.toml", "whyrank.toml.txt", ".whyrank.toml"])
def test_a_misnamed_settings_file_is_refused(name):
    Path("top/a/whyrank.toml").rename(Path("top/a", name))
    assert f"{name}: is not read" in run("search", "top", "pay", status=2)


@pytest.mark.usefixtures("tabled")
def test_a_table_gives_its_fields_from_above_and_from_within_without_any_rule():
    write("site/docs/whyrank.toml", 'metadata = "access.csv"')
    assert found("site", "--where", "seen=public") == ["lunch"]
    assert found("site/docs/hr", "--where", "seen=staff") == ["pay"]
    assert found("site") == ["lunch", "pay"]
    assert found("site/docs", "--metadata", "", "--where", "seen=public") == ["pay"]


@pytest.mark.usefixtures("tabled")
def test_a_missing_table_is_not_taken_from_the_working_folder():
    Path("site/docs/access.csv").rename("access.csv")
    assert "docs/access.csv" in run("search", "site/docs", "pay", status=2)


@pytest.mark.parametrize("target", ["site", "site/docs", "site/docs/old.zip"])
@pytest.mark.parametrize("rules", ['exclude = "hr/"', 'metadata = "access.csv"\nwhere = "seen=public"'])
def test_they_hold_within_an_archive(target, rules):
    write("site/docs/access.csv", "path,seen\n*,public\nold.zip/hr/*,staff\n")
    write("site/docs/whyrank.toml", rules)
    Path("top/a/whyrank.toml").unlink()
    shutil.make_archive("site/docs/old", "zip", "top/a")
    assert found(target) == ["lunch", "raise", "tea"]


@pytest.mark.parametrize("source", ["top", "top/a/hr"])
def test_no_other_settings_file_lifts_its_rules_by_vanishing(source):
    run("index", source, "--out", "saved")
    served = Index.build(source)
    Path("top/a/whyrank.toml").unlink()
    assert "whyrank.toml: is gone" in run("index", source, "--out", "saved", status=2)
    with pytest.raises(InputError, match="is gone"):
        read_again(served)
    write("top/a/whyrank.toml", "")
    run("index", source, "--out", "saved")
    assert "pay" in found("saved")


@pytest.mark.parametrize("rule", ['exclude = "tea.md"', 'where = "path!=tea.md"'])
def test_adding_a_folder_again_takes_out_what_it_now_restricts(rule):
    write("top/a/whyrank.toml", "")
    run("index", "top/b", "--out", "saved")
    run("add", "saved", "top/a")
    write("top/a/whyrank.toml", rule)
    run("add", "saved", "top/a")
    assert found("saved") == ["lunch", "other", "pay", "raise"]


@pytest.mark.parametrize("history", ['[["human", "lunch"]]', '[{"role": "user", "content": "lunch"}]', "lunch"])
def test_the_command_line_takes_a_history_as_python_does(history):
    hits = run("search", "top/a", "and that?", "--history", history)["hits"]
    assert [hit["doc_id"] for hit in hits] == ["lunch.md"]
    assert "no list of turns" in run("search", "top/a", "why", "--history", "[{'role': 'user'}]", status=2)


def test_converted_labels_replace_no_document():
    write("cases.jsonl", '{"query": "pay", "relevant": ["tea.md"]}')
    run("label", "--cases", "cases.jsonl", "--out", "top/a/tea.md", status=2)
    assert Path("top/a/tea.md").read_text() == "Pay, says tea."


@pytest.fixture
def staffed():
    """Only the board may see `pay`. Nothing is said of the folder `b`."""
    write("top/a/acl.csv", "path,group\n*,staff\nhr/pay.md,board\n")
    write("top/a/whyrank.toml", 'metadata = "acl.csv"')


def of_group(target, group, *arguments):
    return found(target, "--where", f"group={group}", *arguments)


@pytest.mark.usefixtures("staffed")
@pytest.mark.parametrize("sources", [["top/a", "top/b"], ["top/b", "top/a"], ["top"]])
@pytest.mark.parametrize("earlier", [None, "top/a"])
def test_a_table_covers_only_its_own_folder(sources, earlier):
    if earlier:
        run("index", earlier, "--out", "saved")
    run("index", *sources, "--out", "saved")
    assert of_group("saved", "staff") == ["lunch", "raise", "tea"]
    assert of_group("saved", "board") == ["pay"]
    assert run("index", *sources, "--out", "saved")["files_read"] == 0


@pytest.mark.usefixtures("staffed")
def test_a_table_is_matched_from_its_own_folder_after_the_source_is_narrowed():
    run("index", "top/a", "--out", "saved")
    run("index", "top/a/hr", "--out", "saved")
    assert of_group("saved", "board") == ["pay"]


@pytest.mark.usefixtures("staffed")
def test_a_table_goes_with_its_line_and_not_with_a_lost_file():
    run("index", "top/a", "--out", "saved")
    Path("top/a/whyrank.toml").unlink()
    for _ in range(2):
        run("index", "top/a", "--out", "saved")
        assert of_group("saved", "board") == ["pay"]
    write("top/a/whyrank.toml", "")
    Path("top/a/acl.csv").unlink()
    run("index", "top/a", "--out", "saved")
    assert all("group" not in hit.metadata for hit in Index.open("saved").search("pay"))


@pytest.mark.usefixtures("staffed")
def test_a_file_on_which_two_tables_disagree_is_left_out():
    write("top/all.csv", "path,Group\n*,staff\n")
    write("top/whyrank.toml", 'metadata = "all.csv"')
    assert list(run("index", "top", "--out", "saved")["skipped"]) == ["a/hr/pay.md"]
    assert found("saved") == ["lunch", "other", "raise", "tea"]


@pytest.mark.usefixtures("staffed")
def test_other_metadata_neither_lifts_a_table_below_nor_makes_a_document_of_one():
    write("teams.csv", "path,team\n*,red\n")
    assert of_group("top", "board", "--metadata", "teams.csv") == ["pay"]
    assert found("top/a", "--metadata", "teams.csv") == ["lunch", "pay", "raise", "tea"]
    shutil.make_archive("top/b/copy", "zip", "top/a")
    assert found("top/b") == ["other"]


def test_restricted_files_are_read_again_only_when_their_tags_may_have_changed():
    write("top/a/whyrank.toml", 'where = "team=red"')
    write("teams.csv", "path,team\n*,red\n")
    run("index", "top", "--out", "saved", "--metadata", "teams.csv")
    assert run("index", "top", "--out", "saved")["files_read"] == 0
    write("teams.csv", "path,team\n*,red\na/hr,blue\n")
    run("index", "top", "--out", "saved")
    assert found("saved") == ["lunch", "other", "raise", "tea"]


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("top/a", ["top/a", "top/b"]),
        ("top/a", ["top"]),
        ("top/a", ["top/a/hr"]),
        ("top", ["top/a"]),
        ("top", ["moved"]),
    ],
)
@pytest.mark.parametrize("settings", ['where = "folder!=hr"', 'metadata = "acl.csv"'])
@pytest.mark.usefixtures("staffed")
def test_a_vanished_file_is_missed_whatever_the_sources_become(first, then, settings):
    write("top/a/whyrank.toml", settings)
    run("index", first, "--out", "saved")
    Path("top/a/whyrank.toml").unlink()
    if then == ["moved"]:
        Path("top").rename("moved")
    assert "whyrank.toml: is gone" in run("index", *then, "--out", "saved", status=2)
    run("index", "top/b" if then != ["moved"] else "moved/b", "--out", "saved")


def test_sources_that_move_together_miss_no_file():
    run("index", "top/b", "top/a", "--out", "saved")
    Path("top").rename("moved")
    run("index", "moved/b", "moved/a", "--out", "saved")
    assert found("saved") == ["lunch", "other", "tea"]


def test_a_source_that_moves_and_loses_its_file_keeps_its_rules():
    run("index", "top/a", "--out", "saved")
    Path("top/a/whyrank.toml").unlink()
    Path("top/a").rename("moved")
    run("index", "moved", "--out", "saved")
    assert found("saved") == ["lunch", "tea"]
