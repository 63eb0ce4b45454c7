import json

import pytest

from whyrank.errors import InputError
from whyrank.evaluation.queries import read_queries, read_questions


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


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "q.csv",
            'Search Term,Total Searches,Thumbs Up,Thumbs Down\nkiln hours,"1,200",3,\nKiln  hours,4,,2\nclay,1,0,0\n',
        ),
        ("q.csv", "Question;Count;Helpful;Not helpful\r\nkiln hours;1.204;3;2\r\nclay;n/a;0;0\r\nTotal;1.205;3;2\r\n"),
        (
            "q.tsv",
            "query\tn\tfeedback\n"
            + "kiln hours\t1\t👍\n" * 3
            + "kiln hours\t600.0\tThumbs down\n" * 2
            + "kiln hours\t\t\nclay\n",
        ),
        ("q.jsonl", '{"query": "kiln hours", "count": 1204, "up": 3, "down": 2}\n{"query": "clay"}\n'),
    ],
)
def test_an_export_keeps_its_counts_and_thumbs(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    read = [(each.query, each.count, each.up, each.down) for each in read_questions(tmp_path / name)]
    assert read == [("kiln hours", 1204, 3, 2), ("clay", 1, 0, 0)]


def test_questions_beside_bare_numbers_are_counted(tmp_path):
    (tmp_path / "q.csv").write_text("kiln hours,12\nclay,3\n")
    assert [(each.query, each.count) for each in read_questions(tmp_path / "q.csv")] == [
        ("kiln hours", 12),
        ("clay", 3),
    ]


def test_a_log_gives_each_question_once_for_each_asker(tmp_path):
    turn = {"role": "user", "content": "gas kiln"}
    events = [
        {"event": "search", "id": "a", "query": "Price", "hits": [{"doc_id": "old"}], "support": {"weak": False}},
        {"event": "search", "id": "b", "query": "price", "hits": [{"doc_id": "new"}], "support": {"weak": True}},
        {"event": "search", "id": "c", "query": "price", "history": [turn], "policy": ["group=staff"]},
        {"event": "feedback", "id": "a", "thumb": "up", "click": "old#1"},
        {"event": "feedback", "id": "a", "thumb": "down"},
    ]
    lines = [json.dumps({"format": 1} | event) for event in events]
    (tmp_path / "log").write_text("\n".join([lines[0], lines[1][:40], *lines[1:], lines[0][:50]]))
    plain, staff = read_questions(tmp_path / "log")
    assert (plain.count, plain.up, plain.down, plain.clicks, plain.hits, plain.weak) == (
        2,
        0,
        1,
        ("old#1",),
        ("new",),
        True,
    )
    assert staff.as_case().extra == {"history": [turn], "where": ["group=staff"]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "q.csv",
            "# ----\n# Searches\n\nSearch term,Event count,Total users\n(not set),90,7\nkiln,34,9\n2 glazes,1,1\n",
        ),
        ("q.csv", "Search terms\nTop queries,Clicks,Impressions,CTR\nkiln,2,34,6%\n2 glazes,0,1,0%\n"),
        ("q.txt", "     34 kiln\n      1 2 glazes\n"),
    ],
)
def test_the_exports_of_analytics_and_of_uniq_keep_their_counts(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert [(each.query, each.count) for each in read_questions(tmp_path / name)] == [("kiln", 34), ("2 glazes", 1)]


def test_a_title_that_is_a_column_s_name_is_no_header(tmp_path):
    (tmp_path / "q.csv").write_text("Search terms\nSearch term,Week,Site\nkiln,2,shop\n")
    assert list(read_queries(tmp_path / "q.csv").values()) == ["kiln"]


def test_later_pages_of_a_search_are_no_further_askings(tmp_path):
    searches = [(10, "09:00"), (20, "09:01"), (30, "09:02"), (10, "09:03"), (20, "11:00")]
    events = (
        {"format": 1, "event": "search", "id": str(n), "time": f"2025-01-01T{time}:00+00:00", "query": "kiln", "k": k}
        for n, (k, time) in enumerate(searches)
    )
    (tmp_path / "log.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    assert [each.count for each in read_questions(tmp_path / "log.jsonl")] == [3]
