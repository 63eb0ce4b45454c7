import pytest
from click.testing import CliRunner

import whyrank
from whyrank.cli.main import cli
from whyrank.cluster.address import Address, is_url, parse_address
from whyrank.errors import InputError


def test_a_url_may_list_several_nodes():
    nodes = (("127.0.0.1", 9200), ("::1", 9201))
    assert parse_address("http://127.0.0.1:9200,[::1]:9201/my.notes/") == Address("http", nodes, "my.notes")


@pytest.mark.parametrize("name", ["", "*", "a,b", "_all", ".tasks", "Notes", "a/b", "a b", "x" * 201])
def test_a_name_stands_for_one_ordinary_index(name):
    with pytest.raises(InputError, match="must end in a name"):
        parse_address(f"http://127.0.0.1:9200/{name}")


@pytest.mark.parametrize(
    "url", ["https://ann:hunter2@one/a", "http://ann:hunter2/x@one/a", "http://one/a?p=hunter2", "http://ann:hunter2/a"]
)
def test_a_password_in_the_url_is_refused_and_not_repeated(url):
    with pytest.raises(InputError) as refusal:
        parse_address(url)
    assert "hunter2" not in str(refusal.value)


def test_opening_a_url_with_a_password_names_the_variables():
    with pytest.raises(InputError, match="WHYRANK_OPENSEARCH_PASSWORD"):
        whyrank.Index.open("http://ann:hunter2@127.0.0.1:9200/a")


TARGETS = ["search URL q", "explain URL q", "answer URL q", "run URL --out r", "train URL --out m", "publish . URL"]
TARGETS += [f"{name} URL" for name in ("eval", "compare", "info", "serve", "mcp", "label", "improve", "freeze")]
PATHS = ["index URL --out i", "index . --out URL", "add URL .", "add . URL", "remove URL a", "check URL"]


@pytest.mark.parametrize("scheme", ["http://", "HTTPS://", "htps://", "http:/", ""])
@pytest.mark.parametrize(
    ("command", "advice"),
    [
        *((command, "WHYRANK_OPENSEARCH_PASSWORD") for command in [*TARGETS, "publish URL ."]),
        *((command, "not a URL") for command in PATHS),
        ("publish a.md b.md URL", "one source"),
    ],
)
def test_no_command_repeats_a_password_in_a_url(command, advice, scheme, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = CliRunner().invoke(cli, command.replace("URL", f"{scheme}ann:hunter2@127.0.0.1:9200/notes").split())
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert advice in done.output
    assert "hunter2" not in done.output


@pytest.mark.parametrize("path", ["http", "C://notes", "mail/ann@home", "ann@home:2024/notes", "http-notes/a.md"])
def test_a_path_is_not_taken_for_a_url(path):
    assert not is_url(path)


def test_a_repeated_scheme_is_named():
    with pytest.raises(InputError, match="scheme once"):
        parse_address("http://one:9200,http://two:9200/notes")


@pytest.mark.parametrize("target", ["127.0.0.1:9200/notes", "one:9200,two:9200/notes", "[::1]:9200/notes/", "one:9200"])
def test_a_url_without_its_scheme_gets_a_hint(target):
    with pytest.raises(InputError, match="starts with http://"):
        whyrank.Index.open(target)


def test_a_folder_that_looks_like_a_host_stays_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whyrank.Index.build(["kiln"]).save("run:2024")
    assert whyrank.Index.open("run:2024").search("kiln")
