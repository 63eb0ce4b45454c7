import gzip
import json
import random
from datetime import date
from types import SimpleNamespace

import pytest
import xlsxwriter

from whyrank.errors import InputError
from whyrank.sources.files import SourceFile
from whyrank.sources.listing import list_files
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_file
from whyrank.sources.records import jsonl
from whyrank.sources.supplied import to_documents

OPTIONS = ReadOptions()


def read(path):
    return [(d.id, d.text, d.metadata) for d in read_file(SourceFile(path, path.name, True), OPTIONS)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '\ufeff{"_id": 7, "Text": "kiln"}\r\n\r\n'),
        ("a.json", '{"rows": [{"id": 7, "text": "kiln"}]}'),
        ("a.csv", "Stock list\n\nID ; Text\n7;kiln\n;\n"),
        ("a.tsv", "7\tkiln\n"),
        ("a.trec", "<DOC>\n<DOCNO> 7 </DOCNO>\n<TEXT>kiln</TEXT></DOC>"),
    ],
)
def test_every_format_gives_the_same_record(tmp_path, name, content):
    (path := tmp_path / f"{name}.gz").write_bytes(gzip.compress(content.encode()))
    assert read(path) == [("7", "kiln", {})]


def test_a_sheet_keeps_whole_numbers_and_codes(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["Stock"], ["id", "text", "code"], [42, "kiln", "007"]]):
            sheet.write_row(row, 0, cells)
    assert read(tmp_path / "a.xlsx") == [("42", "kiln", {"code": "007"})]


def test_a_column_settles_its_own_dates(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,on\nkiln,01/02/2024\nclay,25/12/2021\n")
    assert read(path) == [("a.csv#1", "kiln", {"on": "2024-02-01"}), ("a.csv#2", "clay", {"on": "2021-12-25"})]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b'id,text\n1,"kiln\n', "line 2: broken quoting"),
        ("a.jsonl", b'{"sku": 1, "about": "kiln"}', "sku, about.*--text-field"),
        ("a.jsonl", b'{"text": "a"}\n{"text": "\xe9"}\n', "line 2.*--encoding"),
        ("a.jsonl", b'{"text": "a", "m": ' + b"[" * 99 + b"]" * 99 + b"}", "nested deeper"),
        ("a.bin", b"\0\1", "binary"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_the_fast_jsonl_path_equals_the_plain_one(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonl, "_BLOCK_BYTES", 40)
    rng = random.Random(0)
    extras = [{}, {"id": 3}, {"_id": "é"}, {"title": None}, {"title": "t"}, {"n": 1, "metadata": {"n": 2, "m": [1]}}]
    lines = [json.dumps({"text": "a"} | rng.choice(extras)) + rng.choice(["\n", "\r\n", "\n\n"]) for _ in range(2000)]
    (path := tmp_path / "a.jsonl").write_bytes("".join(lines).encode())
    assert list(read_file(SourceFile(path, "a", True), OPTIONS)) == list(jsonl.read_plainly(path, "a", OPTIONS))


def test_python_values_become_documents():
    documents = to_documents(["kiln", {"id": 5, "text": "clay", "on": date(2021, 3, 3)}], OPTIONS)
    assert [(d.id, d.metadata) for d in documents] == [("0", {}), ("5", {"on": "2021-03-03"})]


def test_a_walk_accounts_for_every_entry(tmp_path):
    (tmp_path / "sub").mkdir()
    files = {".gitignore": "*.txt", "sub/.gitignore": "!b.txt", "a.txt": "", "sub/b.txt": "", "c.png": ""}
    for name, content in (files | {"cases.jsonl": ""}).items():
        (tmp_path / name).write_text(content)
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "gone.md").symlink_to(tmp_path / "nowhere")
    listing = list_files(tmp_path, OPTIONS)
    assert ([file.name for file in listing.files], listing.others, listing.ignored) == (["sub/b.txt"], ["c.png"], 5)
    assert [name for name, _ in listing.unreadable] == ["gone.md"]


def test_what_a_splitter_made_is_known_to_be_a_chunk_and_a_loaded_file_is_not():
    page = "The kiln is hot. " * 300
    values = [
        SimpleNamespace(page_content=page, metadata={"start_index": 0}),
        SimpleNamespace(page_content=page[:3000], metadata={}),
        SimpleNamespace(node_id="n", get_content=lambda: page, metadata={}),
        SimpleNamespace(page_content=page, metadata={}),
        SimpleNamespace(node_id="d", doc_id="d", get_content=lambda: page, metadata={}),
    ]
    assert [document.origin.whole for document in to_documents(values, ReadOptions())] == [True] * 3 + [False] * 2


RECORDS = "id,text,year\na1,The kiln is hot,2020\na2,The clay is wet,2021\n"


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("below", "found"),
    [
        (
            "\nTools\ntool,price,shelf\ntrowel,4,B",
            [("tool: trowel\nprice: 4\nshelf: B", {"tool": "trowel", "price": 4, "shelf": "B"})],
        ),
        ("\nMember,Role\nAnn,Potter", [("Member: Ann\nRole: Potter", {"Member": "Ann", "Role": "Potter"})]),
        ("\ntext,id,room,size\nDry glaze,b1,back,4", [("Dry glaze", {"room": "back", "size": 4})]),
        ("---,---,---\nyear,id,text\n2022,a3,Dry glaze", [("Dry glaze", {"year": 2022})]),
        ("\na3,Name,pending\na4,Dry,2022", [("Name", {"year": "pending"}), ("Dry", {"year": 2022})]),
        (
            "\nlast,Name,soon\nmore,The glaze is dry,2022",
            [("Name", {"year": "soon"}), ("The glaze is dry", {"year": 2022})],
        ),
    ],
)
def test_what_stands_below_records_keeps_its_own_header(tmp_path, kind, below, found):
    (tmp_path / "a.csv").write_text(RECORDS + below)
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, line in enumerate((RECORDS + below).split("\n")):
            sheet.write_row(row, 0, line.split(","))
    first = [("The kiln is hot", {"year": 2020}), ("The clay is wet", {"year": 2021})]
    assert [each[1:] for each in read(tmp_path / f"a.{kind}")] == first + found


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("Clay,Weight,Colour\n,kg,\nBall,20,red", ["Clay: Ball\nWeight kg: 20\nColour: red"]),
        ("Clay,Weight,Heat\nUnit,(kg),°C\nBall,20,900", ["Clay: Ball\nWeight (kg): 20\nHeat °C: 900"]),
        ("Clay,Weight\n,n/a\nBall,20", ["Weight: n/a", "Clay: Ball\nWeight: 20"]),
        ("```\nClay,Weight\n----,------\nBall,20\n(1 row)\n```", ["Clay: Ball\nWeight: 20", "(1 row)"]),
        ("id,text,weight\n-,-,kg\na1,Kiln,20", ["Kiln"]),
    ],
)
def test_units_and_typed_lines_are_no_rows(tmp_path, content, texts):
    (tmp_path / "a.csv").write_text(content, "utf-8")
    assert [text for _, text, _ in read(tmp_path / "a.csv")] == texts
