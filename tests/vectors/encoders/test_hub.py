"""The hub's own client, against a cache and a server that are made here."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from whyrank import InputError
from whyrank.vectors.encoders.hub import locate

pytestmark = pytest.mark.model
COMMIT = "0" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    client = pytest.importorskip("huggingface_hub")
    pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(client.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(client.constants, "HF_HUB_OFFLINE", True)
    return client


@pytest.fixture
def server(hub, monkeypatch):
    """It never answers for a/silent, and refuses any other model as the hub does one that does not exist."""
    over = threading.Event()

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            if "silent" in self.path:
                over.wait(30)
                return
            self.send_response(401)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as listening:
        threading.Thread(target=listening.serve_forever, args=[0.01]).start()
        api = hub.HfApi(f"http://127.0.0.1:{listening.server_port}", token=False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub, "model_info", api.model_info)
        yield
        over.set()
        listening.shutdown()


def cache(folder, revision, weights):
    files = {f"refs/{revision}": COMMIT, f"snapshots/{COMMIT}/tokenizer.json": "", f"snapshots/{COMMIT}/{weights}": ""}
    for name, content in files.items():
        (path := folder / "models--a--b" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)


def test_an_export_in_a_pull_request_can_be_named(hub, tmp_path):
    cache(tmp_path, "refs/pr/3", "onnx/model.onnx")
    files = locate("a/b@refs/pr/3", None)
    assert (files.weights, files.revision) == ("onnx/model.onnx", COMMIT)


def test_a_cached_8_bit_file_does_not_stand_in_for_the_full_one(hub, tmp_path):
    cache(tmp_path, "main", "onnx/model_quantized.onnx")
    assert locate("a/b", "onnx/model_quantized.onnx").revision == COMMIT
    with pytest.raises(InputError, match="not cached"):
        locate("a/b", None)


@pytest.mark.parametrize("name", ["models/mini--lm", "models/minilm.", "a/b.git"])
def test_a_name_that_the_hub_forbids_is_a_clear_error(hub, name):
    with pytest.raises(InputError, match="is no local folder"):
        locate(name, None)


def test_an_unknown_or_private_model_is_told_from_a_bad_connection(server):
    with pytest.raises(InputError, match=r"no such model.*HF_TOKEN"):
        locate("a/b", None)


def test_a_hub_that_never_answers_is_given_up(server, hub, monkeypatch):
    monkeypatch.setattr(hub.constants, "HF_HUB_ETAG_TIMEOUT", 0.2)
    with pytest.raises(InputError, match=r"(?i)timed? ?out"):
        locate("a/silent", None)


def test_weights_that_another_library_cached_serve_offline(hub, tmp_path):
    cache(tmp_path, "main", "model.safetensors")
    assert locate("a/b", None).weights == "model.safetensors"


@pytest.mark.parametrize("export", [True, False])
def test_a_download_takes_no_code_nor_pickle_and_an_export_comes_first(hub, tmp_path, monkeypatch, export):
    cache(tmp_path, "main", "model.safetensors")  # As Sentence Transformers leaves it.
    needed = ["tokenizer.json", "modules.json", "1_Pooling/config.json"]
    tensors = ["2_Dense/model.safetensors", "model.safetensors"]
    listed = [*needed, *tensors, "pytorch_model.bin", "modeling.py", *(["onnx/model.onnx"] if export else [])]
    fetched = []

    def download(name, file, revision):
        fetched.append(file)
        cache(tmp_path, "main", file)
        return str(tmp_path / "models--a--b" / "snapshots" / COMMIT / file)

    listing = SimpleNamespace(siblings=[SimpleNamespace(rfilename=file) for file in listed])
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hub, "model_info", lambda *_, **__: listing)
    monkeypatch.setattr(hub, "hf_hub_download", download)
    assert locate("a/b", None) == locate("a/b", None)
    assert fetched == needed + ([tensors[0], "onnx/model.onnx"] if export else tensors)
