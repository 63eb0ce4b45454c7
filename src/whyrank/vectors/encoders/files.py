"""A model's files on disk: reading its settings and weights, and checking that they are whole."""

import hashlib
from glob import escape
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from whyrank.errors import InputError, import_extra
from whyrank.sources.files import read_text

T = TypeVar("T")

TOKENIZER = "tokenizer.json"
SAFETENSORS = "model.safetensors"


class ModelFiles(NamedTuple):
    name: str
    folder: Path
    weights: str  # Relative to the folder.
    revision: str | None = None

    @property
    def exported(self) -> bool:
        """Whether the weights are an ONNX file, which holds the network too."""
        return ".safetensors" not in self.weights

    def parts(self) -> list[Path]:
        """The files that decide what the model computes."""
        weights = self.folder / self.weights
        if self.exported:  # A large one keeps its tensors beside the graph, as model.onnx_data.
            return [self.folder / TOKENIZER, *sorted(weights.parent.glob(escape(weights.name) + "*"))]
        patterns = (TOKENIZER, "config.json", "model-*.safetensors", "[0-9]*_*/config.json", f"[0-9]*_*/{SAFETENSORS}")
        return sorted({weights, *(path for pattern in patterns for path in self.folder.glob(pattern))})

    def stamps(self) -> tuple[tuple[int, int], ...]:
        """They change when a part is written again."""
        return tuple((stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, self.parts()))

    def described(self) -> dict[str, Any]:
        """Reads every part, and refuses a damaged one."""
        whole = hashlib.sha256("".join(map(_checked_digest, self.parts())).encode())
        return {"name": self.name, "revision": self.revision, "file": self.weights, "sha256": whole.hexdigest()}


def _checked_digest(path: Path) -> str:
    """The hub's cache names a large file by its SHA-256. A flipped bit in a weight would otherwise still load."""
    with path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    # Only the first link has that name. It may lead on to a store that all models share, which uses another hash.
    blob = path.readlink() if path.is_symlink() else path
    if blob.parent.name == "blobs" and len(blob.name) == len(digest) and blob.name != digest:
        raise damaged(path, "its checksum differs from the hub's")
    return digest


def read_json(path: Path, kind: type[T], missing: T) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=kind) if path.exists() else missing
    except (msgspec.DecodeError, RecursionError) as error:
        raise damaged(path, error) from error


def read_tensors(path: Path) -> dict[str, Any]:
    import_extra("ml_dtypes", extra="dense")  # It teaches NumPy bfloat16.
    library = import_extra("safetensors.numpy", extra="dense")
    try:
        tensors: dict[str, Any] = library.load_file(path)
    except Exception as error:  # Its own error derives from Exception alone.
        raise damaged(path, error) from error
    return tensors


def gist(error: Exception | str) -> str:
    """Of another library's message."""
    return str(error).strip().partition("\n")[0][-200:].rstrip(".")


def damaged(path: Path, error: Exception | str) -> InputError:
    cause = gist(error)
    # In the hub's cache the file is a link, and the client would only link it to the same bytes again.
    return InputError(f"is damaged or cannot be used ({cause}). Delete {path.resolve()} and fetch it again.", file=path)
