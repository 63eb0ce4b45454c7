"""Models of other architectures, run by the `sentence-transformers` library where that is installed."""

import importlib
import threading
from typing import Any

from msgspec.structs import replace

from whyrank.errors import InputError, MissingExtraError
from whyrank.vectors.encoders.conventions import Conventions, read_config, read_modules
from whyrank.vectors.encoders.encoder import Encoded
from whyrank.vectors.encoders.files import ModelFiles, gist
from whyrank.vectors.encoders.pretrained import ModelEncoder
from whyrank.vectors.encoders.tokenizer import well_formed

RUN_BY = {"library": "sentence-transformers"}


def load_with_library(files: ModelFiles, kind: str) -> Any:
    """`kind` names the library's class. It is given only local files, and may run none of the model's own code."""
    try:
        library = importlib.import_module("sentence_transformers")
    except ImportError as error:
        layers = [module.kind for module in read_modules(files) if module.kind not in ("Transformer", "Pooling")]
        parts = ", ".join(filter(None, [read_config(files).model_type, *layers])) or "not stated"
        raise MissingExtraError(
            f"The model {files.name} (architecture: {parts}) needs the sentence-transformers library, since only plain "
            "BERT and XLM-RoBERTa models with a tokenizer.json run without it. Install it with: pip install "
            "sentence-transformers"
        ) from error
    try:
        options = {"trust_remote_code": False, "local_files_only": True, "model_kwargs": {"use_safetensors": True}}
        return getattr(library, kind)(str(files.folder), device="cpu", **options)
    except Exception as error:  # It passes on those of PyTorch, transformers and tokenizers.
        raise InputError(
            f"could not be loaded by sentence-transformers ({gist(error)}). A model's own code is never run.",
            file=files.folder,
        ) from error


class LibraryEncoder(ModelEncoder):
    """Each text runs alone, since padding in a batch changes the last digits of its vector."""

    def __init__(self, files: ModelFiles, conventions: Conventions, max_tokens: int | None) -> None:
        self._model = model = load_with_library(files, "SentenceTransformer")
        self._lock = threading.Lock()  # Its tokenizer keeps its limit as state.
        if max_tokens:
            model.max_seq_length = max_tokens
        limit = int(min(model.max_seq_length or conventions.max_tokens, 10**9))
        super().__init__(files, replace(conventions, max_tokens=limit), conventions.pooling, RUN_BY)

    def _encode(self, prefix: str, is_query: bool, text: str) -> Encoded:
        encode = self._model.encode_query if is_query else self._model.encode_document
        text, tokenizer = well_formed(text), self._model.tokenizer
        with self._lock:
            try:
                vector = encode(text, prompt=prefix, show_progress_bar=False)
                length = len(tokenizer(prefix + text, verbose=False)["input_ids"]) if callable(tokenizer) else 0
            except Exception as error:
                raise InputError(f"The model {self.name} failed on a text ({gist(error)}).") from error
        return self._checked(vector, length > self.max_tokens)
