import pytest

import whyrank
from whyrank.cluster.address import Address, parse_address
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
