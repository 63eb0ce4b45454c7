"""Chunker specs, such as `passage:200` or `words:100+20`. A chunker's module is imported when it first cuts."""

import importlib
import re
from dataclasses import dataclass

from whyrank.errors import InputError
from whyrank.layout import Span
from whyrank.model import Document

PASSAGE_WORDS = 100  # The highest mean span recall in `benchmarks.chunking`; from 75 to 200 it is nearly flat.


@dataclass(frozen=True)
class _Kind:
    module: str  # In this package, with `cut(document, chunker) -> list[Span]`.
    size: int | None = 0  # The default size; None if one must be given, 0 if none is taken.
    overlaps: bool = False


_KINDS = {
    "auto": _Kind("passage", size=PASSAGE_WORDS),
    "classic": _Kind("passage", size=PASSAGE_WORDS),  # What `auto` was in releases without leads.
    "document": _Kind("document"),
    "passage": _Kind("passage", size=PASSAGE_WORDS),
    "sentence": _Kind("sentence"),
    "words": _Kind("words", size=None, overlaps=True),
    "chars": _Kind("chars", size=None),
}
_USAGE = "Use auto[:N], classic[:N], document, passage[:N], sentence, words:N[+OVERLAP] or chars:N."


@dataclass(frozen=True)
class Chunker:
    """One way to cut documents. `size` is in words, for `chars` in characters, and 0 where there is none."""

    spec: str
    name: str
    size: int = 0
    overlap: int = 0

    @property
    def leads(self) -> bool:
        """Whether its chunks have leads."""
        return self.name == "auto"

    def keeps_whole(self, document: Document) -> bool:
        return self.name == "document" or (self.name in ("auto", "classic") and document.layout is None)

    def spans(self, document: Document) -> list[Span]:
        """The document's chunks, in order of their distinct starts."""
        module = "document" if self.keeps_whole(document) else _KINDS[self.name].module
        spans: list[Span] = importlib.import_module(f"{__package__}.{module}").cut(document, self)
        return spans


def parse_chunker(spec: str) -> Chunker:
    """Read a spec.

    >>> parse_chunker("Words:100+20")
    Chunker(spec='words:100+20', name='words', size=100, overlap=20)
    """
    parts = re.fullmatch(r"([a-z]+)(?: *: *([0-9]{1,9})(?: *\+ *([0-9]{1,9}))?)?", str(spec).strip().lower())
    if parts is None or parts[1] not in _KINDS:
        raise InputError(f'"{spec}" is not a chunker. {_USAGE}')
    name, kind = parts[1], _KINDS[parts[1]]
    if parts[2] is None:
        if kind.size is None:
            raise InputError(f'The chunker "{name}" needs a size, as in {name}:200.')
        return Chunker(name, name, kind.size)
    if kind.size == 0 or (parts[3] and not kind.overlaps):
        raise InputError(f'The chunker "{name}" takes no {"size" if kind.size == 0 else "overlap"}. {_USAGE}')
    size, overlap = int(parts[2]), int(parts[3] or 0)
    if size < 1:
        raise InputError(f'The size in "{spec}" must be 1 or more.')
    if overlap >= size:
        raise InputError(f'The overlap in "{spec}" must be less than the size, or the chunks would never advance.')
    return Chunker(f"{name}:{size}+{overlap}" if overlap else f"{name}:{size}", name, size, overlap)
