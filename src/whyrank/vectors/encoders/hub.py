"""A model's files: finding them in a folder or the hub's cache, downloading them, and checking that they are whole."""

import hashlib
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from glob import escape
from pathlib import Path
from types import ModuleType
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
        whole = hashlib.sha256("".join(map(checked_digest, self.parts())).encode())
        return {"name": self.name, "revision": self.revision, "file": self.weights, "sha256": whole.hexdigest()}


def checked_digest(path: Path) -> str:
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


# From a model's name to its files: in a local folder, in the hub's local cache, or else by download.

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_PINNED = {
    DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9",
    DEFAULT_RERANKER: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
}
_DEFAULT_WEIGHTS = "onnx/model_quantized.onnx"  # A quarter of the download, and twice as fast.

EXPORTS = ("onnx/model.onnx", "model.onnx")
TENSORS = (SAFETENSORS, f"{SAFETENSORS}.index.json", f"0_StaticEmbedding/{SAFETENSORS}")
# Only for a folder. The hub's cache holds just the files that were once asked for, so one there may hide a full one.
_SMALL_EXPORTS = ("onnx/model_quantized.onnx", "model_quantized.onnx")
PICKLED = "pytorch_model.bin"
_MODULES = "modules.json"
_SETTINGS = re.compile(r"([\w-]*config\w*|modules|tokenizer|\w*Pooling/config)\.json|\w*Dense/\w+\.(json|safetensors)")
# Settings, vocabularies and tensors, which is all that a model needs. None of it is code or a pickle.
_WITH_TENSORS = re.compile(r"(\w*\d_\w+/)?([\w.-]+\.(json|model)|vocab\.txt|merges\.txt|model(-[\w-]+)?\.safetensors)")
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(refs/pr/\d+|\w[\w.-]*))?")


def locate(model: str, weights: str | None, choices: Sequence[str] = (*EXPORTS, *TENSORS)) -> ModelFiles:
    """`model` is a folder, or OWNER/NAME with an optional @REVISION. `choices` are in order of preference."""
    folder = Path(model).expanduser()
    if model and folder.is_dir():
        return _in_folder(model, folder, weights, choices)
    named = _HUB_NAME.fullmatch(model)
    if named is None or folder.exists():
        raise InputError(
            f'The model "{model[:200]}" is not a folder, nor a name on the hub, which has the form OWNER/NAME. '
            f"Give such a name, or the folder that holds {TOKENIZER} and the weights."
        )
    name, revision = named[1], named[2] or _PINNED.get(named[1])
    weights = weights or (_DEFAULT_WEIGHTS if name == DEFAULT_MODEL else None)
    wanted = [weights] if weights else choices
    found, whole = _cached(name, revision, wanted)
    if found and whole:
        return found
    try:
        return _downloaded(name, revision, wanted)
    except InputError:
        if found:
            return found
        raise


def _in_folder(model: str, folder: Path, weights: str | None, choices: Sequence[str]) -> ModelFiles:
    if EXPORTS[0] in choices:
        place = choices.index(EXPORTS[-1]) + 1
        choices = [*choices[:place], *_SMALL_EXPORTS, *choices[place:]]
    chosen = _chosen(model, lambda name: (folder / name).is_file(), [weights] if weights else choices)
    files = ModelFiles(model, folder.absolute(), chosen)
    if files.exported and not (folder / TOKENIZER).is_file():
        raise InputError(f"has no {TOKENIZER}. Copy it there from the model's repository.", file=folder)
    return files


def _chosen(model: str, has: Callable[[str], bool], wanted: Sequence[str]) -> str:
    chosen = next(filter(has, wanted), None)
    if chosen.endswith((".bin", ".pt", ".pth", ".pkl")) if chosen else has(PICKLED) and SAFETENSORS in wanted:
        raise pickled(model, chosen or PICKLED)
    if chosen is None:
        usual = [name for name in wanted if name in (SAFETENSORS, *EXPORTS)] or wanted
        raise InputError(f"The model {model} has no {' or '.join(usual)}. Name the file of its weights with file=.")
    return chosen


def pickled(model: str, file: str) -> InputError:
    return InputError(
        f"The weights of the model {model} are in {file}, a pickle, which can run code and is never loaded. "
        f"Use a revision that has {SAFETENSORS}, or load the model yourself and save it again."
    )


def _client(part: str) -> ModuleType:
    """The package is lazy: a submodule is no attribute of it until something has imported it."""
    return import_extra(f"huggingface_hub{part}", extra="dense")


def _cached(name: str, revision: str | None, wanted: Sequence[str]) -> tuple[ModelFiles | None, bool]:
    """What the cache holds, and whether a download would give the same. Never touches the network.

    Other libraries fill this cache too, with only the files that they want.
    """
    hub, errors = _client(""), _client(".errors")

    def known(file: str) -> object:
        """A path, a mark that the hub has no such file, or None."""
        try:
            return hub.try_to_load_from_cache(name, file, revision=revision)
        except errors.HFValidationError as error:
            raise _unreachable(name, str(error)) from error

    for place, file in enumerate(wanted):
        if isinstance(path := known(file), str):
            folder = Path(path).parents[file.count("/")]
            files = ModelFiles(name, folder, file, folder.name)
            if not files.exported:
                return files, all(map(known, (*wanted[:place], TOKENIZER, _MODULES)))
            if isinstance(known(TOKENIZER), str):
                return files, SAFETENSORS not in wanted[:place] or bool(known(SAFETENSORS))
    return None, False


def _downloaded(name: str, revision: str | None, wanted: Sequence[str]) -> ModelFiles:
    hub, errors, constants = _client(""), _client(".errors"), _client(".constants")
    if constants.HF_HUB_OFFLINE:
        raise _unreachable(name, "it is not cached, and HF_HUB_OFFLINE is set")
    print(f"Downloading the model {name} from {constants.ENDPOINT}, once.", file=sys.stderr, flush=True)
    try:
        # Unlike a download, this request has no time limit of its own.
        listing = hub.model_info(name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        present = [file.rfilename for file in listing.siblings or ()]
        weights = _chosen(name, present.__contains__, wanted)
        # The weights come last, so that where they are cached the download was whole.
        paths = [hub.hf_hub_download(name, file, revision=revision) for file in (*_extras(present, weights), weights)]
    except InputError:
        raise
    except errors.RepositoryNotFoundError as error:  # Its first line gives only the status.
        cause = "the hub has no such model, or it is private or gated and needs HF_TOKEN"
        raise _unreachable(name, cause) from error
    except Exception as error:  # The client passes on the errors of whichever HTTP library its version uses.
        cause = str(error).strip().partition("\n")[0].removesuffix(": None.")
        raise _unreachable(name, cause or type(error).__name__) from error
    folder = Path(paths[-1]).parents[weights.count("/")]
    _note_absent(folder, {*EXPORTS, *TENSORS, TOKENIZER, _MODULES} - {*present})
    return ModelFiles(name, folder, weights, folder.name)


def _extras(present: Sequence[str], weights: str) -> list[str]:
    """A large export keeps its tensors beside the graph, as model.onnx_data."""
    needed = _WITH_TENSORS if ".safetensors" in weights else _SETTINGS
    return [file for file in present if file != weights and (needed.fullmatch(file) or file.startswith(weights))]


def _note_absent(snapshot: Path, files: set[str]) -> None:
    """In the hub cache's own way, so that the next run need not ask."""
    for file in files:
        mark = snapshot.parents[1] / ".no_exist" / snapshot.name / file
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()


def _unreachable(name: str, cause: str) -> InputError:
    return InputError(
        f"The model {name} is no local folder, and could not be downloaded: {cause.rstrip('.')}. Check the name and "
        "the connection, or copy the model to a folder and use model=FOLDER."
    )
