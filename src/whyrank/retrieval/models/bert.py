"""BERT and its relatives without PyTorch: an ONNX graph is built from the published weights.

The graph takes one text at a time, so it needs no padding and no mask.
"""

from pathlib import Path
from typing import Any

import numpy as np

from whyrank.retrieval.models.conventions import ROBERTAS, Config
from whyrank.retrieval.models.files import TOKENIZER, ModelFiles, damaged, read_json, read_tensors
from whyrank.retrieval.models.graph import Graph
from whyrank.retrieval.models.runtime import failed
from whyrank.retrieval.models.tokenizer import Tokens

_ACTIVATIONS = {"gelu": "Gelu", "gelu_new": "FastGelu", "gelu_pytorch_tanh": "FastGelu", "relu": "Relu"}


class _Config(Config):
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    position_embedding_type: str | None = None
    is_decoder: bool = False
    auto_map: Any = None  # Code of the model's own, which may compute anything under BERT's name.


def is_bert(files: ModelFiles) -> bool:
    """Whether `Bert` computes this model."""
    config = read_json(files.folder / "config.json", _Config, _Config())
    usual = config.hidden_act in _ACTIVATIONS and config.position_embedding_type in (None, "absolute")
    usual = usual and config.model_type in ("bert", *ROBERTAS) and not config.is_decoder and not config.auto_map
    return usual and files.weights.endswith(".safetensors") and (files.folder / TOKENIZER).is_file()


class Bert:
    """Gives a vector for each token or, with `classify`, the classifier's outputs for the whole text."""

    def __init__(self, files: ModelFiles, bits: int, *, classify: bool = False) -> None:
        self._path: Path = files.folder / files.weights
        self._config = config = read_json(files.folder / "config.json", _Config, _Config())
        weights = {_plain_name(name): tensor for name, tensor in read_tensors(self._path).items()}
        try:
            self._words = weights["embeddings.word_embeddings.weight"]
            self._positions = weights["embeddings.position_embeddings.weight"][config.first_position :]
            self._types = weights["embeddings.token_type_embeddings.weight"]
            graph = Graph(weights, bits, config.layer_norm_eps)
            tokens = graph.normalized(graph.INPUT, "embeddings.LayerNorm")
            for layer in range(config.num_hidden_layers):
                first_only = classify and layer == config.num_hidden_layers - 1
                tokens = self._layer(graph, tokens, f"encoder.layer.{layer}", first_only)
            self._session = graph.session(self._classified(graph, tokens) if classify else tokens, self._path)
        except KeyError as error:
            raise damaged(self._path, f"it lacks the tensor {error}") from error

    def _layer(self, graph: Graph, tokens: str, name: str, first_only: bool) -> str:
        """A classifier reads only the first token, so its last layer computes no other."""
        asking = graph.first_token(tokens) if first_only else tokens
        queries = graph.linear(asking, f"{name}.attention.self.query")
        keys, values = (graph.linear(tokens, f"{name}.attention.self.{part}") for part in ("key", "value"))
        attended = graph.node("MultiHeadAttention", queries, keys, values, num_heads=self._config.num_attention_heads)
        mixed = graph.node("Add", graph.linear(attended, f"{name}.attention.output.dense"), asking)
        mixed = graph.normalized(mixed, f"{name}.attention.output.LayerNorm")
        wide = graph.node(_ACTIVATIONS[self._config.hidden_act], graph.linear(mixed, f"{name}.intermediate.dense"))
        output = graph.node("Add", graph.linear_by_token(wide, f"{name}.output.dense"), mixed)
        return graph.normalized(output, f"{name}.output.LayerNorm")

    def _classified(self, graph: Graph, first: str) -> str:
        roberta = self._config.model_type in ROBERTAS
        inner, outer = ("classifier.dense", "classifier.out_proj") if roberta else ("pooler.dense", "classifier")
        return graph.exact_linear(graph.node("Tanh", graph.exact_linear(first, inner)), outer)

    def run(self, tokens: Tokens) -> Any:
        try:
            types = self._types[tokens.types if len(self._types) > 1 else 0]
            embedded = self._words[tokens.ids].astype(np.float32) + types + self._positions[: len(tokens.ids)]
            return self._session.run(None, {Graph.INPUT: embedded[None]})[0][0]
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise failed(self._path, tokens, error) from error


def _plain_name(name: str) -> str:
    """A model with a classifier keeps its layers under a prefix, and old files have other names for a layer norm."""
    name = name.removeprefix("bert.").removeprefix("roberta.")
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
