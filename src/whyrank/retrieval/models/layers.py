"""The layers that a Sentence Transformers model applies to a pooled vector."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from whyrank.retrieval.models.conventions import Module
from whyrank.retrieval.models.files import SAFETENSORS, ModelFiles, damaged, read_json, read_tensors
from whyrank.retrieval.vectors.exact import unit
from whyrank.scoring.arrays import Floats

Layer = Callable[[Floats], Floats]

_ACTIVATIONS: dict[str, Layer] = {"Tanh": np.tanh, "Identity": np.asarray, "ReLU": lambda vector: vector.clip(0)}


class _Dense(Struct):
    activation_function: str = "Tanh"
    use_residual: bool = False

    @property
    def activation(self) -> Layer | None:
        return None if self.use_residual else _ACTIVATIONS.get(self.activation_function.rpartition(".")[2])


def are_known(files: ModelFiles, modules: Sequence[Module]) -> bool:
    """Whether `read_layer` computes them all."""
    return all(
        each.kind == "Normalize" or (each.kind == "Dense" and _config(files, each).activation) for each in modules
    )


def read_layer(files: ModelFiles, module: Module) -> Layer:
    if module.kind == "Normalize":
        return unit
    path, activation = files.folder / module.path / SAFETENSORS, _config(files, module).activation
    tensors = {name: np.asarray(tensor, np.float64) for name, tensor in read_tensors(path).items()}

    def dense(vector: Floats) -> Any:
        weights = tensors.get("linear.weight")
        if activation is None or weights is None or weights.shape[1:] != vector.shape:
            raise damaged(path, f"it is no layer for vectors of {len(vector)} numbers")
        return activation((weights * vector).sum(axis=1) + tensors.get("linear.bias", 0.0))

    return dense


def _config(files: ModelFiles, module: Module) -> _Dense:
    return read_json(files.folder / module.path / "config.json", _Dense, _Dense())
