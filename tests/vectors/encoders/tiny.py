"""A small random BERT as a publisher would ship it, and the same network written out in plain NumPy."""

import json
import math

import numpy as np

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", ".", "?", ":", "the", "a", "is"]
WORDS += ["kiln", "hot", "wet", "clay", "dog", "barks", "glaze", "runs", "fire", "query"]
WIDTH, WIDE, HEADS, LAYERS, POSITIONS = 16, 30, 2, 2, 32
LINEAR = {f"attention.{name}": (WIDTH, WIDTH) for name in ("self.query", "self.key", "self.value", "output.dense")}
LINEAR |= {"intermediate.dense": (WIDE, WIDTH), "output.dense": (WIDTH, WIDE)}


def random_weights(labels):
    random = np.random.default_rng(5)
    shapes = {f"encoder.layer.{layer}.{name}": shape for layer in range(LAYERS) for name, shape in LINEAR.items()}
    shapes |= {"pooler.dense": (WIDTH, WIDTH), "classifier": (labels, WIDTH)} if labels else {}
    weights = {f"{name}.weight": random.normal(0, 0.3, shape) for name, shape in shapes.items()}
    weights |= {f"{name}.bias": random.normal(0, 0.1, shape[0]) for name, shape in shapes.items()}
    norms = [f"encoder.layer.{layer}.{name}" for layer in range(LAYERS) for name in ("attention.output", "output")]
    for name in ("embeddings", *norms):
        weights[f"{name}.LayerNorm.weight"] = random.normal(1, 0.1, WIDTH)
        weights[f"{name}.LayerNorm.bias"] = random.normal(0, 0.1, WIDTH)
    for name, rows in {"word": len(WORDS), "position": POSITIONS, "token_type": 2}.items():
        weights[f"embeddings.{name}_embeddings.weight"] = random.normal(0, 1, (rows, WIDTH))
    return {name: tensor.astype(np.float32) for name, tensor in weights.items()}


def save(folder, labels=0, files=(), weights=None, **config):
    """An encoder or, with `labels`, a cross-encoder. `files` are further JSON files, by name."""
    from safetensors.numpy import save_file

    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "truncation": {"direction": "Right", "max_length": 5, "strategy": "LongestFirst", "stride": 0},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: number for number, word in enumerate(WORDS)},
        },
    }
    sizes = {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "max_position_embeddings": POSITIONS}
    kind = {"model_type": "bert", "architectures": ["BertForSequenceClassification" if labels else "BertModel"]}
    settings = {"tokenizer": tokenizer, "config": kind | sizes | config, "1_Pooling/config": {"pooling_mode": "mean"}}
    for name, content in (settings | dict(files)).items():
        (path := folder / f"{name}.json").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
    save_file(weights or random_weights(labels), folder / "model.safetensors")
    return f'model="{folder}"'


def token_vectors(*texts, labels=0):
    """For one text or a pair, whose tokens stand between spaces."""
    weights = {name: tensor.astype(float) for name, tensor in random_weights(labels).items()}

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalized(x, name):
        scaled = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return scaled * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    tokens = [("[CLS]", 0)] + [(word, kind) for kind, text in enumerate(texts) for word in [*text.split(), "[SEP]"]]
    words, places, kinds = (weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type"))
    x = np.array([words[WORDS.index(word)] + places[place] + kinds[kind] for place, (word, kind) in enumerate(tokens)])
    x = normalized(x, "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        parts = (np.hsplit(linear(x, f"{layer}.attention.self.{name}"), HEADS) for name in ("query", "key", "value"))
        heads = [(np.exp(q @ k.T / math.sqrt(WIDTH / HEADS)), v) for q, k, v in zip(*parts, strict=True)]
        attended = np.hstack([attention @ v / attention.sum(axis=1, keepdims=True) for attention, v in heads])
        x = normalized(x + linear(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        wide = linear(x, f"{layer}.intermediate.dense")
        wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
        x = normalized(x + linear(wide, f"{layer}.output.dense"), f"{layer}.output")
    return linear(np.tanh(linear(x[0], "pooler.dense")), "classifier") if labels else x


def pair_score(query, text):
    return token_vectors(query, text, labels=1).item()


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)
