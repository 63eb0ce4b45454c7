"""From text to the token ids that a model reads, under `tokenizers` before and after its version 1."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from whyrank.errors import import_extra
from whyrank.vectors.encoders.files import damaged

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def well_formed(text: str) -> str:
    """The library refuses a text that holds half of a surrogate pair."""
    return _SURROGATE.sub("\ufffd", text)


class Tokens(NamedTuple):
    ids: list[int]
    types: list[int]  # Which text of a pair each token belongs to.


class Frame:
    """The marks that a model wants around its texts, as in [CLS] question [SEP] passage [SEP].

    They are read off an example: `whole` is how the tokenizer joined the `texts`.

    >>> Frame(Tokens([101, 7, 102, 8, 102], [0, 0, 0, 1, 1]), [[7], [8]]).around([1, 2], [3])
    Tokens(ids=[101, 1, 2, 102, 3, 102], types=[0, 0, 0, 0, 1, 1])
    """

    def __init__(self, whole: Tokens, texts: Sequence[list[int]]) -> None:
        self._whole, end = whole, 0
        self._places: list[slice] = []
        for text in texts:
            start = whole.ids.index(text[0], end)
            end = start + len(text)
            self._places.append(slice(start, end))
        self.leading = self._places[0].start
        self.marks = len(whole.ids) - sum(map(len, texts))

    def around(self, *texts: list[int]) -> Tokens:
        ids, types = list(self._whole.ids), list(self._whole.types)
        for place, text in reversed(list(zip(self._places, texts, strict=True))):
            ids[place], types[place] = text, [types[place.start]] * len(text)
        return Tokens(ids, types)


class Tokenizer:
    """It never pads or cuts: what the file says of that is left over from its export, and is not the model's limit."""

    def __init__(self, path: Path) -> None:
        library = import_extra("tokenizers", extra="dense")
        try:
            self._encode = _encoding(library.Tokenizer.from_file(str(path)))
            self.single = self._frame("a")
        except Exception as error:  # It raises plain Exceptions.
            raise damaged(path, error) from error

    @cached_property
    def pair(self) -> Frame:
        return self._frame("a", "b")

    def _frame(self, *texts: str) -> Frame:
        whole = self._encode(*texts)
        return Frame(Tokens(whole.ids, whole.type_ids), [self.ids(text) for text in texts])

    def ids(self, text: str) -> list[int]:
        """Without the model's marks."""
        ids: list[int] = self._encode(well_formed(text), add_special_tokens=False).ids
        return ids


def _encoding(tokenizer: Any) -> Callable[..., Any]:
    if hasattr(tokenizer, "compile"):
        encode = partial(tokenizer.compile().encode, padding=None, truncation=None)
        return lambda *texts, **options: encode(texts if len(texts) > 1 else texts[0], **options)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return partial(tokenizer.encode)
