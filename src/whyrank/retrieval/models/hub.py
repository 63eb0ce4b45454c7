"""From a model's name to its files: in a local folder, in the hub's local cache, or else by download."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from whyrank.errors import InputError, import_extra

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_DEFAULT_WEIGHTS = "onnx/model_quantized.onnx"  # A quarter of the download, and twice as fast.

TOKENIZER = "tokenizer.json"
# The hub's cache holds only the files that were once asked for, so an 8-bit file there may hide a full one.
_HUB_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_FOLDER_WEIGHTS = (*_HUB_WEIGHTS, "onnx/model_quantized.onnx", "model_quantized.onnx")
_SETTINGS = re.compile(r"(\w*config\w*|modules|\w*Pooling/config)\.json")
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(refs/pr/\d+|\w[\w.-]*))?")


class ModelFiles(NamedTuple):
    name: str
    folder: Path
    weights: str  # Relative to the folder.
    revision: str | None = None


def locate(model: str, weights: str | None) -> ModelFiles:
    """`model` is a folder, or OWNER/NAME with an optional @REVISION."""
    folder = Path(model).expanduser()
    if model and folder.is_dir():
        return _in_folder(model, folder, weights)
    named = _HUB_NAME.fullmatch(model)
    if named is None or folder.exists():
        raise InputError(
            f'The model "{model[:200]}" is not a folder, nor a name on the hub such as {DEFAULT_MODEL}. '
            f"Give the folder that holds {TOKENIZER} and the ONNX file."
        )
    name, revision = named[1], named[2]
    if name == DEFAULT_MODEL:
        revision, weights = revision or _DEFAULT_REVISION, weights or _DEFAULT_WEIGHTS
    wanted = [weights] if weights else _HUB_WEIGHTS
    return _cached(name, revision, wanted) or _downloaded(name, revision, wanted)


def _in_folder(model: str, folder: Path, weights: str | None) -> ModelFiles:
    if not (folder / TOKENIZER).is_file():
        raise InputError(f"has no {TOKENIZER}. Copy it there from the model's repository.", file=folder)
    wanted = [weights] if weights else _FOLDER_WEIGHTS
    present = [name for name in wanted if (folder / name).is_file()]
    return ModelFiles(model, folder.absolute(), _chosen(model, present, wanted))


def _chosen(model: str, present: Sequence[str], wanted: Sequence[str]) -> str:
    for name in wanted:
        if name in present:
            return name
    raise InputError(
        f"The model {model} has no {' or '.join(wanted)}. Use an ONNX export of it, or name its ONNX file with file=."
    )


def _client(part: str) -> ModuleType:
    """The package is lazy: a submodule is no attribute of it until something has imported it."""
    return import_extra(f"huggingface_hub{part}", extra="dense")


def _cached(name: str, revision: str | None, wanted: Sequence[str]) -> ModelFiles | None:
    """Never touches the network."""
    hub, errors = _client(""), _client(".errors")
    for file in wanted:
        try:
            found = [hub.try_to_load_from_cache(name, part, revision=revision) for part in (TOKENIZER, file)]
        except errors.HFValidationError as error:
            raise _unreachable(name, str(error)) from error
        if all(isinstance(path, str) for path in found):
            folder = Path(found[0]).parent
            return ModelFiles(name, folder, file, folder.name)
    return None


def _downloaded(name: str, revision: str | None, wanted: Sequence[str]) -> ModelFiles:
    hub, errors, constants = _client(""), _client(".errors"), _client(".constants")
    if constants.HF_HUB_OFFLINE:
        raise _unreachable(name, "it is not cached, and HF_HUB_OFFLINE is set")
    print(f"Downloading the model {name} from {constants.ENDPOINT}, once.", file=sys.stderr, flush=True)
    try:
        # Unlike a download, this request has no time limit of its own.
        listing = hub.model_info(name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        present = [file.rfilename for file in listing.siblings or ()]
        weights = _chosen(name, present, wanted)
        extras = [file for file in present if _SETTINGS.fullmatch(file) or _is_part_of(file, weights)]
        # The weights come last, so that where they are cached the download was whole.
        paths = [hub.hf_hub_download(name, file, revision=revision) for file in (TOKENIZER, *extras, weights)]
    except InputError:
        raise
    except errors.RepositoryNotFoundError as error:  # Its first line gives only the status.
        raise _unreachable(name, "the hub has no such model, or it is private or gated and needs HF_TOKEN") from error
    except Exception as error:  # The client passes on the errors of whichever HTTP library its version uses.
        cause = str(error).strip().partition("\n")[0].removesuffix(": None.")
        raise _unreachable(name, cause or type(error).__name__) from error
    folder = Path(paths[0]).parent
    return ModelFiles(name, folder, weights, folder.name)


def _is_part_of(file: str, weights: str) -> bool:
    """A large model keeps its tensors beside the graph, as model.onnx_data."""
    return file != weights and file.startswith(weights)


def _unreachable(name: str, cause: str) -> InputError:
    return InputError(
        f"The model {name} is no local folder, and could not be downloaded: {cause.rstrip('.')}. Check the name and "
        "the connection, or copy the model to a folder and use dense(model=FOLDER)."
    )
