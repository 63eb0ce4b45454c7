import pytest

from whyrank.errors import InputError
from whyrank.evaluation.queries import read_queries


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.jsonl", '{"_id": "1", "text": "kiln, hot"}\n\n{"ID": 2, "Query": "clay"}\n'),
        ("q.tsv", "1\tkiln, hot\n2\tclay\n"),
        ("q.txt", "1\tkiln, hot\n2\tclay\n"),
        ("q.txt", "\ufeffkiln, hot\r\n\r\nclay\r\n"),
        ("q.csv", '1,"kiln, hot"\n2,clay\n'),
        ("q.csv", 'Question\n"kiln, hot"\nclay\n'),
        ("q.csv", "Questions;\n;\nText;Query ID\nkiln, hot;1\n;\nclay;2\n"),
        ("q", "<top>\n<num> Number: 001\n<title> Topic: kiln,\nhot\n<desc> x\n</top>\n<top><num>2<title>clay</top>"),
        ("q", "<TOP>\n<num>1</num><title>\nkiln, hot\n</title></TOP><top><num>2</num><title>clay</title></top>"),
    ],
)
def test_every_form_gives_the_same_queries(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_queries(tmp_path / name) == {"1": "kiln, hot", "2": "clay"}


@pytest.mark.parametrize(
    ("name", "text"), [("q.tsv", "1\ta\n1\tb\n"), ("q.tsv", "1\ta\n2\n"), ("q.jsonl", '{"_id": 1, "text": "a"}\n{')]
)
def test_a_bad_query_is_named_by_line(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="line 2"):
        read_queries(tmp_path / name)


def test_a_table_without_a_text_column_is_refused(tmp_path):
    (tmp_path / "q.csv").write_text("id\n1\n2\n")
    with pytest.raises(InputError, match="header that names query"):
        read_queries(tmp_path / "q.csv")
