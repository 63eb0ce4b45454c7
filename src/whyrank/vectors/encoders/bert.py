"""BERT and its relatives without PyTorch: an ONNX graph is built from the published weights.

The graph takes one text at a time, so it needs no padding and no mask.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from whyrank.errors import import_extra
from whyrank.vectors.encoders.conventions import ROBERTAS, Config
from whyrank.vectors.encoders.hub import TOKENIZER, ModelFiles, damaged, read_json, read_tensors
from whyrank.vectors.encoders.runtime import Tokens, failed, open_session

# Builds an ONNX graph node by node from named weights, at full precision or in 8 bits.

BITS = (8, 32)
_LEAST_SIZE = np.ones(1, np.float32)  # Scaling a smaller token up would widen the range by its negative values.
_RUNTIME_DOMAIN = "com.microsoft"
_RUNTIME_OPERATORS = ("DynamicQuantizeMatMul", "MultiHeadAttention", "Gelu", "FastGelu")


def rounded(weights: Any) -> tuple[Any, Any]:
    """Whole numbers of 8 bits, and the scale of each row.

    Processors without VNNI multiply two neighbouring weights by inputs of up to 255 and add them in 16 bits. So that
    this cannot overflow, no such pair may sum to more than 128. Halving every weight instead triples the error.

    >>> [part.tolist() for part in rounded(np.array([[200.0, 54.0, 250.0, -99.8]]))]
    [[[100, 27, 125, -50]], [2.0]]
    """
    pairs = np.add.reduceat(weights, np.arange(0, weights.shape[1], 2), axis=1)
    largest = np.maximum(np.abs(weights).max(axis=1), np.abs(pairs).max(axis=1))
    scales = np.where(largest == 0, 1, largest / 127)
    with np.errstate(invalid="ignore"):  # A weight that is no number spoils its scale, and the results are checked.
        return np.rint(weights / scales[:, None]).astype(np.int8), scales


class Graph:
    """Each method adds nodes, and returns the name of their result. Values have the shape (1, tokens, width)."""

    INPUT = "embedded"

    def __init__(self, weights: Mapping[str, Any], bits: int, epsilon: float) -> None:
        self._onnx = import_extra("onnx", extra="dense")
        self._weights, self._bits, self._epsilon = weights, bits, epsilon
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name, domain = f"node{len(self._nodes)}", _RUNTIME_DOMAIN if operator in _RUNTIME_OPERATORS else ""
        self._nodes.append(self._onnx.helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name

    def linear(self, value: str, layer: str) -> str:
        if self._bits == 32:
            return self.exact_linear(value, layer)
        return self._rounded_product(value, *self._parameters(layer))

    def linear_by_token(self, value: str, layer: str) -> str:
        """For an activation's output, where one token's huge value would leave all the others few of the 256 steps."""
        if self._bits == 32:
            return self.exact_linear(value, layer)
        weights, bias = self._parameters(layer)
        sizes = self.node("Max", self.node("ReduceMax", value, axes=[2]), self._constant(_LEAST_SIZE))
        product = self._rounded_product(self.node("Mul", value, self.node("Reciprocal", sizes)), weights)
        return self.node("Add", self.node("Mul", product, sizes), self._constant(bias))

    def _rounded_product(self, value: str, weights: Any, bias: Any = None) -> str:
        whole, scales = rounded(weights)
        added = () if bias is None else ("", self._constant(bias))
        return self.node("DynamicQuantizeMatMul", value, self._constant(whole.T), self._constant(scales), *added)

    def exact_linear(self, value: str, layer: str) -> str:
        weights, bias = self._parameters(layer)
        return self.node("Add", self.node("MatMul", value, self._constant(weights.T)), self._constant(bias))

    def normalized(self, value: str, layer: str) -> str:
        # ONNX Runtime's SkipLayerNormalization, which also does the addition before, takes three times as long.
        constants = map(self._constant, self._parameters(layer))
        return self.node("LayerNormalization", value, *constants, epsilon=self._epsilon)

    def first_token(self, value: str) -> str:
        return self.node("Gather", value, self._constant(np.zeros(1, np.int64)), axis=1)

    def session(self, output: str, source: Path) -> Any:
        """`source` is the file that an error names."""
        helper, floats = self._onnx.helper, self._onnx.TensorProto.FLOAT
        ends = ([helper.make_tensor_value_info(name, floats, None)] for name in (self.INPUT, output))
        model = helper.make_model(
            helper.make_graph(self._nodes, "model", *ends, self._constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_DOMAIN, 1)],
            ir_version=8,
        )
        return open_session(source, model.SerializeToString())

    def _parameters(self, layer: str) -> tuple[Any, Any]:
        weights, bias = (np.asarray(self._weights[f"{layer}.{part}"], np.float32) for part in ("weight", "bias"))
        return weights, bias

    def _constant(self, array: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name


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
