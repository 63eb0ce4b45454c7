"""Telling when a model that knows only English is given text in another script."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any
from unicodedata import name, normalize

from msgspec import Struct

from whyrank.vectors.encoders.hub import TOKENIZER, ModelFiles, read_json

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
_SAMPLED_CHARACTERS = 2000
_FOREIGN_SHARE = 0.3  # Of a text's letters. An English text may hold a Greek symbol, or quote a name.
_FOREIGN_TEXTS = 0.1  # Of the texts at hand.
_LEAST_GREEK = 4  # Letters. Fewer are symbols, as in "α and β".
# English vocabularies hold the letters of other scripts, but hardly a word: BERT's has under 20 such tokens.
_FOREIGN_WORDS = 500
_ENGLISH_WORDS = ("the", "which", "would", "because", "people", "through", "government")
_SCRIPTS = {"CJK": "Han", "IDEOGRAPHIC": "Han", "KATAKANA-HIRAGANA": "Katakana"}


class _Model(Struct):
    vocab: dict[str, int] | list[Any] = []


class _Tokenizer(Struct):
    model: _Model | None = None


@lru_cache(maxsize=8)
def is_english(files: ModelFiles) -> bool:
    """Whether the model's vocabulary has English words, and next to none in other scripts."""
    model = read_json(files.folder / TOKENIZER, _Tokenizer, _Tokenizer()).model
    tokens = [entry if isinstance(entry, str) else entry[0] for entry in (model.vocab if model else ())]
    words = {token.lstrip("#▁Ġ") for token in tokens}
    foreign = [word for word in words if len(word) > 1 and not word.isascii() and _script(word[-1])]
    # A vocabulary of bytes spells other scripts in Latin letters, so there only a small one is known to be English.
    small = len(tokens) < 60_000
    return small and words.issuperset(_ENGLISH_WORDS) and len(foreign) < _FOREIGN_WORDS


@lru_cache(maxsize=65_536)
def _script(character: str) -> str | None:
    """None for a Latin letter, and for what is no letter."""
    first = name(character, "LATIN").split()[0] if character.isalpha() else "LATIN"
    return None if first in ("LATIN", "MODIFIER") else _SCRIPTS.get(first, first.title())


def other_script(text: str) -> str | None:
    """The script of a text that is to a good part not in Latin letters.

    >>> other_script("Где печь?"), other_script("iPhone 的价格"), other_script("Crème of α and β")
    ('Cyrillic', 'Han', None)
    """
    if text.isascii():
        return None
    letters = Counter(map(_script, filter(str.isalpha, normalize("NFKC", text[:_SAMPLED_CHARACTERS]))))
    total = letters.total()
    del letters[None]
    if letters["Greek"] < _LEAST_GREEK:
        del letters["Greek"]
    return letters.most_common(1)[0][0] if letters and letters.total() >= _FOREIGN_SHARE * total else None


def script_warnings(files: ModelFiles, texts: Sequence[str], what: str, instead: str) -> list[str]:
    """`what` says what the texts are, as in "the query is". `instead` is a model that would serve."""
    scripts = Counter(filter(None, map(other_script, texts)))
    if not scripts or scripts.total() < _FOREIGN_TEXTS * len(texts) or not is_english(files):
        return []
    return [
        f"The model {files.name} knows only English, but {what} in {scripts.most_common(1)[0][0]} script, where its "
        f"scores mean little. Use a multilingual one, such as model={instead}."
    ]


def warn(lines: Iterable[str]) -> None:
    """Python shows each distinct line once."""
    for line in lines:
        warnings.warn(line, stacklevel=1)
