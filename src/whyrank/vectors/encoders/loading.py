"""From the arguments of a stage to a model that is ready to run."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar, cast

from msgspec import Struct

from whyrank.errors import InputError
from whyrank.vectors.encoders import pretrained
from whyrank.vectors.encoders.bert import BITS, is_bert
from whyrank.vectors.encoders.conventions import is_cross_encoder, read_config, read_conventions, read_modules
from whyrank.vectors.encoders.cross_encoder import CrossEncoder, LibraryCrossEncoder, OnnxCrossEncoder, no_cross_encoder
from whyrank.vectors.encoders.encoder import Encoder
from whyrank.vectors.encoders.hub import EXPORTS, PICKLED, SAFETENSORS, TENSORS, ModelFiles, locate, pickled, read_json
from whyrank.vectors.encoders.pretrained import LibraryEncoder, OnnxEncoder, no_encoder
from whyrank.vectors.encoders.runtime import require_runtime

_USUAL_BITS = 8
_KEPT_MODELS = 4

Model = TypeVar("Model")


class _Router(Struct):
    types: dict[str, str] = {}  # The class of the layer in each folder.


def load_encoder(model: str, weights: str | None, given: dict[str, Any], bits: int = 0) -> Encoder:
    """`given` holds the fields of `Conventions` that the user set. Unless `bits` is given, an ONNX file comes first."""
    files = _located(model, weights, bits, (*EXPORTS, *TENSORS))
    if is_cross_encoder(files):
        raise no_encoder(files.name)
    conventions = read_conventions(files, given)
    if files.exported or (is_bert(files) and pretrained.are_known(files, conventions.later_layers)):
        return _loaded(OnnxEncoder, files, conventions, bits or _USUAL_BITS)
    _check_for_library(files, "pooling" if "pooling" in given else "bits=8" if bits == 8 else None)
    return _loaded(LibraryEncoder, files, conventions, given.get("max_tokens"))


def load_cross_encoder(model: str, weights: str | None, max_tokens: int, bits: int) -> CrossEncoder:
    files = _located(model, weights, bits, (SAFETENSORS, *EXPORTS, *TENSORS[1:]))
    if not files.exported and not is_cross_encoder(files):
        raise no_cross_encoder(files.name)
    conventions = read_conventions(files, {"max_tokens": max_tokens} if max_tokens else {})
    plain = len(read_modules(files)) < 2 and not read_config(files, "config_sentence_transformers").default_prompt_name
    if files.exported or (plain and is_bert(files)):
        return _loaded(OnnxCrossEncoder, files, conventions, bits or _USUAL_BITS)
    _check_for_library(files, "bits=8" if bits == 8 else None)
    return _loaded(LibraryCrossEncoder, files, conventions)


def _located(model: str, weights: str | None, bits: int, choices: Sequence[str]) -> ModelFiles:
    if bits not in (0, *BITS):
        raise InputError(f"bits must be 8, which is faster, or 32, for full precision, but is {bits}.")
    require_runtime()
    files = locate(model, weights, TENSORS if bits else choices)
    if bits and files.exported:
        raise InputError(
            f"bits is for weights in {SAFETENSORS}, and {files.weights} of {files.name} has a precision of its own. "
            "Leave bits out, or name a model as it was published, such as model=sentence-transformers/all-MiniLM-L6-v2."
        )
    if not files.exported:
        _check_harmless(files)
    return files


def _check_harmless(files: ModelFiles) -> None:
    """Sentence Transformers would import the classes that a folder names, and unpickle the weights of its layers."""
    modules = read_modules(files)
    for module in modules:
        folder = files.folder / module.path
        routed = read_json(folder / "router_config.json", _Router, _Router()).types
        for kind in (module.type, *routed.values()):
            if not kind.startswith("sentence_transformers."):
                raise InputError(
                    f"The model {files.name} needs code of its own ({kind[:100]}), which is never run. If you trust "
                    "it, load it in Python and give it to Index.build or Index.open as encoder=."
                )
        for part in (folder / name for name in ("", *routed) if module.path or name):
            if (part / PICKLED).exists() and not (part / SAFETENSORS).exists():
                raise pickled(files.name, f"{part.name}/{PICKLED}")
        if module.kind == "Dense" and not (folder / SAFETENSORS).exists():  # A pickle is not even downloaded.
            raise pickled(files.name, f"{module.path}/{PICKLED}")


def _check_for_library(files: ModelFiles, refused: str | None) -> None:
    if refused:
        raise InputError(f"The model {files.name} is run by sentence-transformers, which takes no {refused}.")


def _loaded(kind: Callable[..., Model], files: ModelFiles, *arguments: Any) -> Model:
    return cast("Model", _remembered(kind, files, files.stamps(), *arguments))


@lru_cache(maxsize=_KEPT_MODELS)
def _remembered(kind: Callable[..., object], files: ModelFiles, stamps: object, *arguments: Any) -> object:
    return kind(files, *arguments)
