"""Serves a very small language model with llama.cpp, to test `questions` and `label --judge` against a real server.

    pip install gguf && python scripts/language_model.py FOLDER
    LANGUAGE_MODEL_URL=http://127.0.0.1:8089/v1 pytest -k real_server

It needs `llama-server` on PATH. The model is published as safetensors, so it is first written to FOLDER as GGUF.
"""

import json
import os
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def convert(source, file):
    config, writer = json.loads((source / "config.json").read_text()), gguf.GGUFWriter(file, "llama")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(float(config["rope_theta"]))
    tokenizer = json.loads((source / "tokenizer.json").read_text("utf-8"))
    tokens, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    ordered = sorted(tokens, key=tokens.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(ordered)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in ordered])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(source / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbouring coordinates, not halves.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(
            names.get_name(name, (".weight",)), tensor.astype(np.float16 if tensor.ndim > 1 else np.float32)
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    file = Path(sys.argv[1], "smollm2.gguf")
    if not file.exists():
        convert(Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])), file)
    os.execvp("llama-server", ["llama-server", "-m", file, "--host", "127.0.0.1", "--port", "8089", *sys.argv[2:]])
