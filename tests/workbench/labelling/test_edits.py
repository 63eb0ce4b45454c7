import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import xlsxwriter

from whyrank import Document, InputError
from whyrank.evaluation.case_files import read_cases
from whyrank.evaluation.spans import SpanLabel
from whyrank.workbench.labelling.edits import graded, quoted, revise

DOCUMENT = Document("a", "Fire it. Wait. Fire it.")


def record_grade(file, query, doc_id, grade):
    return revise(file, query, lambda case: graded(case, doc_id, grade))


def record_span(file, query, document, start, end):
    return revise(file, query, lambda case: quoted(case, document, start, end))


def test_a_span_is_a_quote_with_offsets_only_if_it_repeats(tmp_path):
    file = tmp_path / "cases.jsonl"
    for start, end in ((8, 15), (14, 23), (9, 14)):
        record_span(file, "how to  fire", DOCUMENT, start, end)
    (case,) = read_cases(file)
    assert (case.relevant, case.labels) == ({"a": 1}, [SpanLabel("a", "Wait."), SpanLabel("a", "Fire it.", 15, 23)])


@pytest.mark.parametrize("span", [(8, 9), (5, 5), (-3, 23), (0, 24)])
def test_a_span_without_text_is_refused(tmp_path, span):
    with pytest.raises(InputError, match="no text"):
        record_span(tmp_path / "cases.jsonl", "fire", DOCUMENT, *span)


def test_rejecting_a_document_drops_its_spans(tmp_path):
    record_span(tmp_path / "cases.jsonl", "fire", DOCUMENT, 9, 14)
    case = record_grade(tmp_path / "cases.jsonl", "fire", "a", 0)
    assert (case.relevant, case.spans) == ({"a": 0}, ())


def test_grades_from_several_threads_are_all_kept(tmp_path):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: record_grade(tmp_path / "c.jsonl", "fire", str(number), 1), range(12)))
    assert [len(case.relevant) for case in read_cases(tmp_path / "c.jsonl")] == [12]


def test_a_workbook_of_several_sheets_is_not_rewritten(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "c.xlsx") as workbook:
        workbook.add_worksheet().write_row(0, 0, ["query", "docid", "rating"])
        workbook.add_worksheet().write(0, 0, "my notes")
    with pytest.raises(InputError, match="several sheets"):
        record_grade(tmp_path / "c.xlsx", "fire", "a", 1)


WRITER = """
import sys
from pathlib import Path
from whyrank.workbench.labelling.edits import graded, revise
print(flush=True)
sys.stdin.readline()
for number in range(20):
    revise(Path(sys.argv[1]), "fire", lambda case: graded(case, f"{sys.argv[2]}{number}", 1))
"""


def test_grades_from_two_processes_are_all_kept(tmp_path):
    command = [sys.executable, "-c", WRITER, str(tmp_path / "c.jsonl")]
    writers = [subprocess.Popen([*command, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE) for name in "ab"]
    for writer in writers:
        writer.stdout.readline()
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda writer: writer.communicate(b"\n"), writers))
    assert [len(case.relevant) for case in read_cases(tmp_path / "c.jsonl")] == [40]


def test_the_other_lines_stay_as_they_were_typed(tmp_path):
    file, typed = tmp_path / "c.jsonl", b'{ "query":"caf\\u00e9",  "relevant": ["a"] }'
    file.write_bytes(typed + b'\r\n\r\n{"query": "fire"}')
    record_grade(file, "fire", "a", 2)
    assert file.read_bytes().splitlines()[0] == typed
    assert [case.relevant for case in read_cases(file)] == [{"a": 1}, {"a": 2}]


def test_a_file_with_a_byte_order_mark_takes_a_grade(tmp_path):
    (tmp_path / "c.jsonl").write_text('{"query": "café"}\n{"query": "fire"}\n', "utf-8-sig")
    record_grade(tmp_path / "c.jsonl", "fire", "a", 2)
    assert {case.query: case.relevant for case in read_cases(tmp_path / "c.jsonl")} == {"café": None, "fire": {"a": 2}}
