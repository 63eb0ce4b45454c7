import sys

import pytest
from click.testing import CliRunner

from tests.search.stages.test_fusion import word_sums
from tests.vectors.test_cache import Counting, notes
from whyrank import Index
from whyrank.cli.main import cli
from whyrank.index.settings import default_settings
from whyrank.search.models import models_method
from whyrank.vectors.encoders.languages import MULTILINGUAL_MODEL
from whyrank.vectors.store.cache import key_of


def test_chunks_are_encoded_when_they_are_added_and_only_then():
    index = Index.build(notes(3), models=True, encoder=(encoder := Counting()))
    assert encoder.seen == ["note 0", "note 1", "note 2"]
    index.update(add=[{"id": "1", "text": "kiln"}])
    assert encoder.seen[3:] == ["kiln"]
    assert "fusion=strength" in index.search("query").to_dict()["method"]


@pytest.mark.parametrize("method", [None, "hybrid"])
def test_the_only_match_of_a_code_stays_first(method):
    def encoder(texts):
        return word_sums(["nothing alike" if "tray" in text else "error" for text in texts])

    tickets = [f"error E{4700 + number} error" for number in range(9)] + ["the tray jams with E4711 now and then"]
    assert Index.build(tickets, models=True, encoder=encoder).search("error E4711", 1, method=method).doc_ids == ["9"]


def test_another_language_gets_a_model_that_knows_it():
    assert MULTILINGUAL_MODEL in models_method(default_settings().changed(analyzer="german"))
    assert MULTILINGUAL_MODEL not in models_method(default_settings())


def test_a_missing_extra_leaves_a_saved_index_as_it_was(tmp_path, monkeypatch):
    (tmp_path / "kiln.txt").write_text("The kiln is hot.")
    command = ["index", str(tmp_path / "kiln.txt"), "--out", str(tmp_path / "index")]
    CliRunner().invoke(cli, command)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "[dense]" in CliRunner().invoke(cli, [*command, "--models"]).stderr
    assert Index.open(tmp_path / "index").search("kiln").doc_ids == ["kiln.txt"]


def test_a_saved_copy_takes_the_vectors_along_but_not_those_of_removed_texts(tmp_path):
    index = Index.build(notes(300), models=True, encoder=Counting())
    index.update(add=[{"id": "new", "text": "kiln"}], remove=["7"])
    index.save(tmp_path)
    found = Index.open(tmp_path, encoder=(encoder := Counting())).search("query", 400)
    assert found == index.search("query", 400)
    assert not [text for text in encoder.seen if text.startswith(("note", "kiln"))]
    assert not any(key_of("note 7") in file.read_bytes() for file in tmp_path.glob("cache/vectors/*/*"))
