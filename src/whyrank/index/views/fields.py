"""A chunk's fields, and BM25F: how their weights make one tf and one length.

This is the form of Robertson, Zaragoza and Taylor (2004). A field of weight 3 counts as if it were written three times,
and BM25 is then as it always is. So `title=3` scores exactly as an index built with `--title-weight 3`.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from whyrank.errors import InputError
from whyrank.index.settings import Settings
from whyrank.model import SUCCESSOR, Chunk, Document
from whyrank.scoring.arrays import Floats, Integers
from whyrank.scoring.scorer import Scoring
from whyrank.scoring.weightings import Bm25, Weighting
from whyrank.text.leads import section_of

FieldWeights = tuple[tuple[str, float], ...]  # In order of name, which is the order in which they are added.

BUILT_IN = ("title", "text", "headings", "path")
MOST_FIELDS = 32
MOST_WEIGHT = 1000


class FieldText(NamedTuple):
    text: str
    indexed: int  # How often the index has counted it already.


def field_name(name: str) -> str:
    """As a method's argument spells it.

    >>> field_name(" Product name")
    'product_name'
    """
    return re.sub(r"\W+", "_", name.strip().lower())


def _own_texts(document: Document) -> dict[str, str]:
    """The metadata that is text, or a list of texts. A successor is left out, since a policy may hide it."""
    texts = {}
    for name, value in document.metadata.items():
        parts = value if isinstance(value, list) else [value]
        if parts and all(isinstance(part, str) for part in parts):
            texts[field_name(name)] = "\n".join(parts)
    texts.pop(SUCCESSOR, None)
    return texts


def field_names(document: Document) -> set[str]:
    """Beside those that are built in."""
    return {*_own_texts(document), *(field_name(name) for name, _, _ in _parts(document))}


def _parts(document: Document) -> tuple[tuple[str, int, int], ...]:
    return document.origin.fields if document.origin else ()


def field_text(document: Document, start: int, end: int, name: str, settings: Settings) -> FieldText:
    """One field of the chunk from `start` to `end`. A document's own `headings` or `path` come before its file's."""
    if name == "title":
        return FieldText(document.title, settings.title_weight)
    for part, first, last in _parts(document):
        if field_name(part) == name:
            return FieldText(document.text[max(start, first) : min(end, last)], 1)
    if name == "text":
        return FieldText("" if _parts(document) else document.text[start:end], 1)
    if (own := _own_texts(document).get(name)) is not None:
        return FieldText(own, 0)
    if name == "headings" and document.layout:
        return FieldText("\n".join(section_of(document.text, document.layout, start, end).headings), 0)
    return FieldText(document.origin.file if name == "path" and document.origin else "", 0)


def unweighted(whole: Any, fields: Iterable[tuple[Any, Any]]) -> Any:
    """What is left of an indexed tf or length without some fields, each given as its count and how often it is indexed.

    >>> unweighted(5, [(2, 1), (1, 0)])
    3
    """
    rest = whole - sum(count * indexed for count, indexed in fields)
    return rest * (rest > 0)  # An analyzer that glues words together may find fewer terms in a whole than in its parts.


def weighted(rest: Any, counts: Sequence[Any], weights: FieldWeights) -> Any:
    """A tf or a length, from its `unweighted` rest and each field's own. These may be numbers or arrays.

    >>> weighted(3, [1, 2], (("path", 0.5), ("title", 3.0)))
    9.5
    """
    for count, (_, weight) in zip(counts, weights, strict=True):
        rest = rest + weight * count
    return rest


def check_fields(weights: FieldWeights, known: Collection[str]) -> None:
    """`known` are the names that eligible documents have."""
    for name, _ in weights:
        if name not in BUILT_IN and name not in known:
            fields = ", ".join([*BUILT_IN, *sorted(set(known).difference(BUILT_IN))[:MOST_FIELDS]])
            raise InputError(
                f'The method has no argument "{name}", and no document has such a text field. It takes: k1, b, '
                f"synonyms, and a weight for any of {fields}. If an earlier release indexed it as one of several "
                "text fields, run `whyrank index` again with --rebuild."
            )


class ByField(NamedTuple):
    """A tf or a length: what no weighted field holds, and what each one does."""

    rest: int
    fields: list[int]


class Chunks(Protocol):
    """What a weighted view needs of the view that it weighs."""

    settings: Settings
    size: int

    def chunk(self, number: int) -> Chunk: ...

    def tfs(self, number: int, terms: Sequence[str]) -> list[int]: ...

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats: ...


class WeightedView(Scoring):
    """Counts and lengths are weighted by field. What concerns one chunk is worked out from the stored document."""

    average_length: float = 0.0

    def __init__(self, view: Chunks, weights: FieldWeights) -> None:
        self.view, self.weights, self.size = view, weights, view.size

    def tfs(self, number: int, terms: Sequence[str]) -> list[float]:
        return [weighted(*counts, self.weights) for counts in self.by_field(number, terms)[1]]

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        return np.array([weighted(*self.by_field(number, ())[0], self.weights) for number in numbers.tolist()], float)

    def by_field(self, number: int, terms: Sequence[str]) -> tuple[ByField, list[ByField]]:
        """One chunk's length, and each term's tf."""
        view, chunk = self.view, self.view.chunk(number)
        texts = [field_text(chunk.document, chunk.start, chunk.end, name, view.settings) for name, _ in self.weights]
        counters = [Counter(view.settings.analyzer.terms(field.text)) for field in texts]

        def divided(whole: int, counts: list[int]) -> ByField:
            return ByField(unweighted(whole, zip(counts, (field.indexed for field in texts), strict=True)), counts)

        length = divided(int(view.lengths(np.array([number]), Bm25())[0]), [counter.total() for counter in counters])
        tfs = zip(terms, view.tfs(number, terms), strict=True)
        return length, [divided(tf, [counter[term] for counter in counters]) for term, tf in tfs]
