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
        ("q.csv", 'id,query\n1.0,"kiln, hot"\n2.0,clay\n'),
        ("q.csv", "id;query\n1,0;kiln, hot\n2,0;clay\n"),
        ("q.csv", 'Nummer,Frage\n1,"kiln, hot"\n2,clay\n'),
        ("q.tsv", "id\tsearch terms\n1\tkiln, hot\n2\tclay\n"),
        ("q.csv", 'No.,query\n2,clay\n1,"kiln, hot"\n'),
        ("q.txt", "# From the help desk\nQuestions:\nkiln, hot\nclay\n"),
        ("q.txt", "2. clay\n1. kiln, hot\n"),
        ("q.txt", "2:clay\n1:kiln, hot\n"),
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


@pytest.mark.parametrize(
    ("name", "text", "queries"),
    [
        ("q.csv", "1.0,kiln\n1.1,clay\n", {"1.0": "kiln", "1.1": "clay"}),
        ("q.csv", "heat,kiln\nmud,clay\n", {"heat": "kiln", "mud": "clay"}),
        ("q.txt", "3.11 news\n1,000 pots\n", {"1": "3.11 news", "2": "1,000 pots"}),
        ("q.txt", "kiln\n# of pots\n", {"1": "kiln", "2": "# of pots"}),
        ("q.txt", "1984: a novel\nclay\n", {"1": "1984: a novel", "2": "clay"}),
    ],
)
def test_what_only_resembles_a_header_or_a_number_is_kept(tmp_path, name, text, queries):
    (tmp_path / name).write_text(text)
    assert read_queries(tmp_path / name) == queries
