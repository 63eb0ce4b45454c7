import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from whyrank.errors import InputError
from whyrank.evaluation.case_files import cases_of, read_cases, write_cases
from whyrank.evaluation.cases import Case, cases_from_dicts, forbidden, hash_cases, own_policy
from whyrank.evaluation.qrels import cases_from_qrels
from whyrank.model import Turn

FIXTURE = Path(__file__).parents[1] / "fixtures" / "cases-1.jsonl"


def test_a_cases_file_tells_the_kinds_of_case_apart():
    hours, returns, laptop, new = read_cases(FIXTURE)
    assert (hours.answerable, hours.split, hours.extra) == (True, "dev", {"answer": "nine"})
    assert returns.relevant == {"box": 1, "map": 1}
    assert (laptop.labelled, laptop.counted, new.labelled) == (True, False, False)


@pytest.mark.parametrize("name", ["c.jsonl", "c.jsonl.gz", "c.csv", "c.tsv", "c.xlsx"])
def test_cases_survive_every_format(tmp_path, name):
    assert write_cases(tmp_path / name, read_cases(FIXTURE)) == []
    assert read_cases(tmp_path / name) == read_cases(FIXTURE)


def test_text_is_never_written_as_a_formula(tmp_path):
    cases = cases_from_dicts([{"query": " =1+1", "relevant": {"@a": -1}}])
    write_cases(tmp_path / "c.csv", cases)
    write_cases(tmp_path / "c.xlsx", cases)
    assert (tmp_path / "c.csv").read_text() == "query,docid,rating\n'=1+1,'@a,-1\n"
    with zipfile.ZipFile(tmp_path / "c.xlsx") as workbook:
        assert b"<f>" not in workbook.read("xl/worksheets/sheet1.xml")


def test_a_quepid_table_is_read_as_people_save_it(tmp_path):
    (tmp_path / "c.csv").write_text("Ratings\n\nQuery;DocID;Rating\nkiln;a;3.0\nclay\n -glaze;b;\nkiln;b;0\n")
    found = [(case.query, case.relevant) for case in read_cases(tmp_path / "c.csv")]
    assert found == [("kiln", {"a": 3, "b": 0}), ("clay", None), ("-glaze", None)]


def test_writing_says_what_it_changed(tmp_path):
    assert "out of the means" in write_cases(tmp_path / "c.jsonl", cases_from_qrels({"1": {"a": 0}}, {"1": "q"}))[0]
    assert "spaces around ids" in write_cases(tmp_path / "c.csv", [Case("1", "q", {"a ": 1})])[0]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"id": "1", "query": "q"}', "used twice"),
        ('{"id": "2"}', "query"),
        ('{"query": "q", "relevent": {}}', 'mean "relevant"'),
        ('{"query": "q", "span": []}', 'mean "spans"'),
        ('{"query": "q", "relevant": {"a": "high"}}', "not a number"),
        ('{"query": "q", "split": "val"}', "train, dev or test"),
        ('{"query": "q", "spans": [{"doc_id": "a", "start": 3, "end": 3}]}', "start < end"),
        ('{"query": "q", "spans": [{"any": []}]}', "alternatives"),
        ('{"query": "q", "format": 2}', "format 2"),
        ('{"query": "q", "relevant": {"a": 1, "a": 0}}', '"a" stands twice'),
        ("[1]", "object"),
        ("{", "not JSON"),
    ],
)
def test_a_bad_case_is_named_by_file_and_line(tmp_path, line, problem):
    (tmp_path / "c.jsonl").write_text('{"id": "1", "query": "q"}\n' + line)
    with pytest.raises(InputError, match=f"c.jsonl, line 2: .*{problem}"):
        read_cases(tmp_path / "c.jsonl")


def test_the_hash_follows_content_and_not_order():
    first, *rest = cases = read_cases(FIXTURE)
    assert hash_cases([*rest, replace(first, relevant={"007": 0, "desk": 2})]) == hash_cases(cases)
    for change in ({"relevant": {"desk": 1}}, {"split": "test"}, {"spans": ()}, {"query": "x"}, {"extra": {}}):
        assert hash_cases([replace(first, **change), *rest]) != hash_cases(cases)


def test_a_folder_brings_its_cases_file(tmp_path):
    with pytest.raises(InputError, match="brings no cases"):
        cases_of(tmp_path)
    write_cases(tmp_path / "cases.jsonl", read_cases(FIXTURE))
    assert [case.id for case in cases_of(tmp_path, "test")] == ["returns"]


def test_public_collections_bring_their_published_counts(public_data):
    test, train = cases_of(public_data / "scifact"), cases_of(public_data / "scifact", "train")
    assert (len(test), test[0].split, len(train), train[0].split) == (300, "test", 809, "train")
    assert sum(len(case.spans) for case in cases_of(public_data / "xquad" / "xquad.zh.json")) == 1190


@pytest.mark.parametrize("between", ["c.jsonl", "c.xlsx"])
def test_notes_and_unrated_rows_survive_the_trip(tmp_path, between):
    table = "query,docid,rating,Notes,by\nkiln,a,2,'=good,me\nkiln,b,,look again,\nkiln,c,,,\nclay,,,ask,\n"
    (tmp_path / "first.csv").write_text(table)
    assert write_cases(tmp_path / between, read_cases(tmp_path / "first.csv")) == []
    assert write_cases(tmp_path / "last.csv", read_cases(tmp_path / between)) == []
    assert (tmp_path / "last.csv").read_text() == table


def test_a_rewritten_table_keeps_its_separator(tmp_path):
    (tmp_path / "c.csv").write_text("query;docid;rating\nkiln;a;1\n")
    write_cases(tmp_path / "c.csv", read_cases(tmp_path / "c.csv"))
    assert (tmp_path / "c.csv").read_text() == "query;docid;rating\nkiln;a;1\n"


def test_a_header_without_ratings_is_named_rather_than_the_row_below_it(tmp_path):
    (tmp_path / "c.csv").write_text("query,docid,Ann,Bo\nkiln,a,1,2\n")
    with pytest.raises(InputError, match=r"line 1: this row \(query, docid, Ann, Bo\)"):
        read_cases(tmp_path / "c.csv")


@pytest.mark.parametrize("name", ["c.csv", "c.xlsx", "c.jsonl"])
@pytest.mark.parametrize("relevant", [{"a": 2}, {}])
def test_a_history_and_a_span_on_an_ungraded_document_survive_any_form(tmp_path, name, relevant):
    history = [{"role": "user", "content": "gas kiln"}, {"role": "assistant", "content": "It is large."}]
    line = {"query": "price", "relevant": relevant, "spans": [{"doc_id": "b", "quote": "ten"}], "history": history}
    cases = cases_from_dicts([line])
    assert write_cases(tmp_path / name, cases) == []
    assert read_cases(tmp_path / name) == cases
    assert cases[0].history == (Turn("user", "gas kiln"), Turn("assistant", "It is large."))


def test_a_tables_columns_forbid_documents_and_give_a_policy_and_a_history(tmp_path):
    (tmp_path / "c.csv").write_text(
        "query,docid,rating,Forbidden,where,history\n"
        'pay,a,1,"x.md; y.md",group=staff,"user: who earns most\nassistant: Managers."\n'
        "pay,z.md,0,yes,,\npay,b,1,no,,\n"
    )
    (case,) = read_cases(tmp_path / "c.csv")
    assert (forbidden(case), own_policy(case).rules()) == (["x.md", "y.md", "z.md"], ["group=staff"])
    assert case.history == (Turn("user", "who earns most"), Turn("assistant", "Managers."))


def test_a_beir_folder_brings_its_conversations_and_unanswerable_questions(tmp_path):
    (tmp_path / "qrels").mkdir()
    (tmp_path / "qrels/test.tsv").write_text("1\ta\t1\n")
    (tmp_path / "queries.jsonl").write_text('{"_id": "1", "text": "price"}\n')
    (tmp_path / "unanswerable.jsonl").write_text('{"_id": "2", "text": "pizza"}\n')
    (tmp_path / "conversations.jsonl").write_text('{"_id": "1", "history": [{"role": "agent", "text": "A kiln."}]}\n')
    one, two = cases_of(tmp_path)
    assert one.history == (Turn("assistant", "A kiln."),)
    assert (two.labelled, two.counted, two.history) == (True, False, ())
