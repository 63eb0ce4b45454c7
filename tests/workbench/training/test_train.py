import csv
import json

import pytest
from click.testing import CliRunner
from xxhash import xxh3_64_hexdigest

import whyrank
from whyrank.cli.main import cli
from whyrank.search.index import bind

DOCUMENTS = [
    {"id": "a", "text": "Kiln hot. Fire slowly.", "open": True},
    {"id": "b", "text": "Clay wet.", "open": True},
    {"id": "c", "text": "Secret glaze.", "open": False},
]
PAIRS = [{"query": "Big  Oven", "relevant": {"a": 1, "b": 0}}, {"query": "mud", "relevant": ["b"]}]
MARKED = [pair | {"split": "train"} for pair in PAIRS]
HELD_OUT = [{"query": "zebra", "relevant": ["a"], "split": "test"}, {"query": "yak", "relevant": ["a"]}]
WORDS = {"kiln", "hot", "fire", "slowly", "clay", "wet", "secret", "glaze"}


def built(documents=DOCUMENTS, **options):
    return whyrank.Index.build(documents, analyzer="plain", **options)


def trained(pairs=PAIRS, index=None, **options):
    return whyrank.train(index or built(), pairs, **{"dim": 4, "updates": 20} | options)


def write_lines(path, entries):
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return path


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").mkdir()
    write_lines(tmp_path / "notes" / "corpus.jsonl", DOCUMENTS)
    common = "train notes --out m --analyzer plain --dim 4 --updates 20"
    return lambda flags="": CliRunner().invoke(cli, f"{common} {flags}".split())


def test_the_defaults_recover_a_paraphrase_and_the_model_names_its_queries(tmp_path):
    index, method = built(), f"learned(model={tmp_path / 'm'})"
    model = whyrank.train(index, PAIRS)
    model.save(tmp_path / "m")
    assert [index.search(query, method=method)[0].doc_id for query in ("oven", "mud")] == ["a", "b"]
    hashes = sorted(map(xxh3_64_hexdigest, (b"big oven", b"mud")))
    assert bind(index, method).provenance() == {"model_hash": model.model_hash, "trained_queries": hashes}


def test_development_and_test_cases_reach_neither_vocabulary_nor_objective():
    model = trained(MARKED + HELD_OUT)
    assert set(model.vectors()) == WORDS | {"big", "oven", "mud"}
    assert (model.pairs, model.parameters, model.losses) == (2, 44, trained().losses)


def test_order_and_chunking_change_nothing():
    assert trained(PAIRS[::-1], built(DOCUMENTS[::-1], chunk="sentence")).model_hash == trained().model_hash


def test_ineligible_documents_and_their_queries_stay_out():
    with pytest.warns(UserWarning, match='1 where the document is ineligible or empty \\(such as "c"'):
        model = trained([*PAIRS, {"query": "paint", "relevant": ["c"]}], where={"open": True})
    assert model.model_hash == trained(index=built(DOCUMENTS[:2])).model_hash


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (HELD_OUT, "no training case"),
        ([PAIRS[0] | {"split": "dev"}], "no training case"),
        ([{"query": "oven", "relevant": ["q"]}], 'missing \\(such as "q"'),
        ([{"query": "?", "relevant": ["a"]}], "no searchable word"),
        ([{"query": "oven"}], "No training case has a relevant document"),
    ],
)
def test_useless_pairs_are_an_error(pairs, message):
    with pytest.raises(whyrank.InputError, match=message):
        trained(pairs)


def test_a_table_trains_unless_it_states_another_split(tmp_path):
    (tmp_path / "p.csv").write_text("Query;DocID;Rating\nBig Oven;a;1\nmud;b;1\n")
    assert trained(tmp_path / "p.csv").model_hash == trained().model_hash
    (tmp_path / "p.csv").write_text("query,docid,rating,split\nmud,b,1,dev\n")
    with pytest.raises(whyrank.InputError, match="no training case"):
        trained(tmp_path / "p.csv")


@pytest.mark.parametrize(("name", "cases"), [("train.cases.jsonl", PAIRS), ("cases.jsonl", MARKED + HELD_OUT)])
def test_a_folder_brings_its_own_training_cases(run, tmp_path, name, cases):
    write_lines(tmp_path / "notes" / name, cases)
    assert json.loads(run("--json").stdout)["losses"] == trained().losses


def test_a_beir_folder_trains_on_its_train_qrels(run, tmp_path):
    queries = [{"_id": str(place), "text": text} for place, text in enumerate(["big oven", "mud", "zebra"])]
    write_lines(tmp_path / "notes" / "queries.jsonl", queries)
    (qrels := tmp_path / "notes" / "qrels").mkdir()
    (qrels / "train.tsv").write_text("query-id\tcorpus-id\tscore\n0\ta\t1\n1\tb\t1\n")
    (qrels / "test.tsv").write_text("query-id\tcorpus-id\tscore\n2\ta\t1\n")
    assert json.loads(run("--json").stdout)["model_hash"] == trained().model_hash


def test_without_training_cases_the_corpus_alone_trains_and_the_command_says_so(run, tmp_path):
    write_lines(tmp_path / "notes" / "cases.jsonl", PAIRS)
    result = run("--export e.json")
    assert "corpus alone" in result.stderr and "updates 0 to 20" in result.stdout
    assert set(json.loads((tmp_path / "e.json").read_text())) == WORDS


def test_both_exports_hold_every_parameter_exactly(tmp_path):
    model = trained()
    model.export(tmp_path / "e.json")
    model.export(tmp_path / "e.CSV")
    rows = list(csv.reader((tmp_path / "e.CSV").read_text().splitlines()))
    assert json.loads((tmp_path / "e.json").read_text()) == model.vectors()
    assert {row[0]: list(map(float, row[1:])) for row in rows[1:]} == model.vectors()


@pytest.mark.parametrize(("name", "content"), [("e.csv", "id,text\n1,kiln\n"), ("e.json", '{\n"a": ["kiln"]\n}')])
def test_an_export_replaces_only_an_export(tmp_path, name, content):
    file = tmp_path / name
    trained(dim=1).export(file)
    first = file.read_text()
    trained().export(file)
    assert file.read_text() != first
    file.write_text(content)
    with pytest.raises(whyrank.InputError, match="is not an export"):
        trained().export(file)
    assert file.read_text() == content


def test_a_report_marks_a_case_of_which_the_model_knows_no_word(tmp_path):
    trained().save(tmp_path / "m")
    cases = [{"id": "lucky", "query": "yak", "relevant": ["a"]}, {"id": "known", "query": "clay", "relevant": ["b"]}]
    cases.append({"id": "unlucky", "query": "yak", "relevant": ["c"]})
    report = whyrank.evaluate(built(), cases, methods=[f"learned(model={tmp_path / 'm'})"], k=1)
    assert any("knows no word of 2 of these cases (lucky, unlucky)" in line for line in report.warnings)
    assert "Ties go to the lower id. The model knows no word" in json.dumps(report.to_dict())


def test_evaluate_and_explain_give_one_cause_where_no_word_is_known():
    index = built()
    report = whyrank.evaluate(index, [{"query": "yak", "relevant": ["a"]}], methods=["adapted"], k=1)
    assert index.explain("yak", "a", method="adapted").cause == "lexical_mismatch"
    assert "It holds none of the query's words: yak." in json.dumps(report.to_dict())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rate 1e9", "lower rate"),
        ("--rate nan", "rate must be"),
        ("--seed -1", "seed must be"),
        ("--export e.txt", ".json or .csv"),
        ("--out nowhere/m", "no folder"),
        ("--out p.jsonl", "is not a model"),
        ("--where open=never", "No training pair"),
    ],
)
def test_a_refusal_writes_nothing(run, tmp_path, flags, message):
    pairs = write_lines(tmp_path / "p.jsonl", PAIRS).read_text()
    result = run(f"--pairs p.jsonl {flags}")
    assert result.exit_code == 2 and message in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes", "p.jsonl"]
    assert (tmp_path / "p.jsonl").read_text() == pairs
