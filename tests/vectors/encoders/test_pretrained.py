import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from whyrank import Index
from whyrank.cli.main import cli
from whyrank.errors import InputError, MissingExtraError
from whyrank.search.index import bind
from whyrank.vectors.encoders.hub import DEFAULT_MODEL, locate
from whyrank.vectors.encoders.loading import load_encoder

NOTES = ["The kiln is hot.", "A dog barked at the postman all morning long, and would not stop.", "Wet clay."]


@pytest.fixture
def copy(tmp_path):
    """The default model as a local folder."""
    files, folder = locate(DEFAULT_MODEL, None), tmp_path / "model"
    folder.mkdir()
    for name in ("tokenizer.json", "config.json"):
        shutil.copy(files.folder / name, folder)
    shutil.copy(files.folder / files.weights, folder / "model.onnx")
    return folder


def search_without_hub(tmp_path, **environment):
    """A new process, whose hub is a port of this machine where nothing listens."""
    (tmp_path / "notes.txt").write_text("The kiln is hot.")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "NO_PROXY": "127.0.0.1"}
        command = [sys.executable, "-m", "whyrank", "search", str(tmp_path / "notes.txt"), "kiln", "--method", "dense"]
        return subprocess.run(command, env=os.environ | hub | environment, capture_output=True, text=True, timeout=120)


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MissingExtraError, match=r"pip install '.\[dense\]'"):
        Index.build(NOTES).search("oven", method="hybrid")


@pytest.mark.model
def test_the_cosine_is_that_of_the_published_vectors():
    # The similarity that the Sentence Transformers quickstart prints for this model and pair; ours is in 8 bits.
    hits = Index.build(["It's so sunny outside!"]).search("The weather is lovely today.", method="dense")
    assert hits.scores == pytest.approx([0.6660], abs=0.02)


@pytest.mark.model
def test_a_vector_does_not_depend_on_the_other_chunks():
    together = Index.build(NOTES).search("oven", 1, method="dense")
    assert together.doc_ids == ["0"]
    assert together == Index.build(NOTES[:1]).search("oven", method="dense")


@pytest.mark.model
@pytest.mark.parametrize("chunk", ["auto", "document"])
def test_the_end_of_a_long_record_is_read(chunk):
    start = "The committee met on Monday and went through the minutes of the last meeting once more. " * 20
    records = [start + "Parking is free.", start + "A dog barked at the postman all morning."]
    index = Index.build(records, chunk=chunk)
    assert index.search("noisy hound", 1, method="dense").doc_ids == ["1"]
    assert bind(index, "dense").warnings() == []


@pytest.mark.model
def test_the_settings_of_earlier_releases_cut_chunks_past_256_tokens_and_say_so():
    texts = ["hot " * 254, "hot " * 254 + "dog", "hot " * 253 + "dog"]  # With two marks, 254 words fit.
    index = Index.build(texts, chunk="classic", analyzer="english")
    hits = index.search("dog", method="dense")
    scores = dict(zip(hits.doc_ids, hits.scores, strict=True))
    assert scores["0"] == scores["1"] != scores["2"]
    assert bind(index, "hybrid").warnings()[0].startswith("1 of 3 chunks, such as 1,")


@pytest.mark.model
def test_a_local_folder_gives_the_same_scores_and_takes_prefixes_and_pooling(copy):
    index = Index.build(NOTES)
    expected = index.search("oven", method="dense")
    assert index.search("oven", method=f'dense(model="{copy}")') == expected
    assert index.search("oven", method=f'dense(model="{copy}",pooling=cls)').scores != expected.scores
    prefixed = Index.build(["kiln"]).search("oven", method='dense(query_prefix="hot ",chunk_prefix="wet ")')
    assert prefixed == Index.build(["wet kiln"]).search("hot oven", method="dense")


@pytest.mark.model
def test_unstated_pooling_gives_a_warning(copy):
    (copy / "config.json").unlink()
    assert "does not state its pooling" in bind(Index.build(NOTES), f'dense(model="{copy}")').warnings()[0]


@pytest.mark.model
def test_a_dense_layer_follows_an_export_that_gives_token_vectors(copy):
    from safetensors.numpy import save_file

    plain = load_encoder(str(copy), None, {}).query("oven").vector
    (layer := copy / "2_Dense").mkdir()
    (copy / "modules.json").write_text(json.dumps([{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]))
    (layer / "config.json").write_text(json.dumps({"activation_function": "torch.nn.modules.linear.Identity"}))
    save_file({"linear.weight": np.eye(3, 384, dtype=np.float32)}, layer / "model.safetensors")
    found = load_encoder(str(copy), None, {}).query("oven").vector
    assert found == pytest.approx(plain[:3] / np.linalg.norm(plain[:3]), abs=1e-5)


@pytest.mark.model
def test_a_layer_that_the_graph_lacks_is_refused(copy):
    (copy / "modules.json").write_text(json.dumps([{"type": "sentence_transformers.models.Dense"}]))
    with pytest.raises(InputError, match="Dense layer"):
        bind(Index.build(NOTES), f'dense(model="{copy}")')


@pytest.mark.model
@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json", "config.json"])
def test_a_damaged_file_is_named(copy, name):
    os.truncate(copy / name, (copy / name).stat().st_size // 2)
    with pytest.raises(InputError, match=f"{name}: is damaged"):
        Index.build(NOTES).search("oven", method=f'dense(model="{copy}")')


@pytest.mark.model
def test_weights_that_differ_from_the_hubs_checksum_are_refused(copy):
    (copy / "blobs").mkdir()
    (copy / "model.onnx").symlink_to((copy / "model.onnx").rename(copy / "blobs" / ("0" * 64)))
    with pytest.raises(InputError, match="checksum"):
        bind(Index.build(NOTES), f'dense(model="{copy}")')


@pytest.mark.model
@pytest.mark.parametrize("offline", ["0", "1"])
def test_an_unreachable_model_is_a_clear_error(tmp_path, offline):
    done = search_without_hub(tmp_path, HF_HUB_CACHE=str(tmp_path / "hub"), HF_HUB_OFFLINE=offline)
    assert (done.returncode, done.stdout) == (2, "")
    assert "could not be downloaded" in done.stderr and "Traceback" not in done.stderr
    assert (f"Downloading the model {DEFAULT_MODEL}" in done.stderr) == (offline == "0")


@pytest.mark.model
def test_a_cached_model_needs_no_network(tmp_path):
    locate(DEFAULT_MODEL, None)
    done = search_without_hub(tmp_path)
    assert (done.returncode, "Downloading" in done.stderr) == (0, False)


@pytest.mark.model
@pytest.mark.parametrize("method", ["dense", "hybrid"])
def test_the_library_paraphrase_is_recovered_and_the_laptop_stays_unsupported(tmp_path, method):
    library = str(tmp_path / "library")
    CliRunner().invoke(cli, ["demo", "library", "--copy", library])
    (run,) = json.loads(CliRunner().invoke(cli, ["eval", library, "--method", method, "--json"]).stdout)["runs"]
    cases = {case["id"]: case for case in run["cases"]}
    assert cases["paraphrase"]["hits"][0]["doc_id"] == "fines.md"
    assert (cases["laptop"]["answerable"], cases["laptop"]["unsupported_hit"]) == (False, True)
    asked = ["search", library, "Can I borrow a laptop?", "--method", method, "--json"]
    assert json.loads(CliRunner().invoke(cli, asked).stdout)["unknown_terms"] == ["laptop"]


def test_telemetry_is_turned_off_before_the_runtime_is_imported(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MissingExtraError):
        Index.build(NOTES).search("oven", method="dense")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
