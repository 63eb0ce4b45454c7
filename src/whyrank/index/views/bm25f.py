"""A chunk's fields, and BM25F: how their weights make one tf and one length.

This is the form of Robertson, Zaragoza and Taylor (2004). A field of weight 3 counts as if it were written three times,
and BM25 is then as it always is. So `title=3` scores exactly as an index built with `--title-weight 3`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from whyrank.errors import InputError
from whyrank.index.format.segment import Segment
from whyrank.index.settings import Settings
from whyrank.index.views.corpus import LocalCorpus
from whyrank.model import SUCCESSOR, Chunk, Document
from whyrank.scoring.arrays import Flags, Floats, Integers, Scored
from whyrank.scoring.conditions import Condition
from whyrank.scoring.scorer import Q, Scorer, Scoring, TermCounts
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


# In a local view, a field's postings are made from the stored documents when it is first given a weight,
# and kept with the segment. So any index can serve any field, and one that nobody asks for costs nothing.


class _Field:
    """One field of one segment. Chunks that share a text, such as a title, share its analysis."""

    def __init__(self, segment: Segment, name: str, settings: Settings) -> None:
        texts: dict[str, int] = {}
        codes, indexed = [], []
        for number in range(segment.documents):
            document = segment.document(number)
            for start, end in segment.spans(number):
                field = field_text(document, start, end, name, settings)
                codes.append(texts.setdefault(field.text, len(texts)))
                indexed.append(field.indexed)
        by_term: defaultdict[str, list[int]] = defaultdict(list)
        lengths = []
        for code, text in enumerate(texts):
            counts = Counter(settings.analyzer.terms(text))
            lengths.append(counts.total())
            for term, count in counts.items():
                by_term[term] += (code, count)
        self._by_term = {term: np.array(pairs, np.uint32) for term, pairs in by_term.items()}
        self._codes, self._texts = np.array(codes, np.intp), len(texts)
        self.indexed = np.array(indexed, np.int64)
        self.lengths = np.array(lengths, np.int64)[self._codes]

    def counts(self, term: str) -> Integers | None:
        """For each chunk; None if all are 0."""
        pairs = self._by_term.get(term)
        if pairs is None:
            return None
        in_texts = np.zeros(self._texts, np.int64)
        in_texts[pairs[::2]] = pairs[1::2]
        return in_texts[self._codes]


class _Fields:
    """All that has been read of one segment's fields."""

    def __init__(self) -> None:
        self.by_name: dict[str, _Field] = {}
        self.holders: dict[str, Integers] | None = None  # For each field, a chunk of each document that has it.


_READ: WeakKeyDictionary[Segment, _Fields] = WeakKeyDictionary()


def _field(segment: Segment, name: str, settings: Settings) -> _Field:
    fields = _READ.setdefault(segment, _Fields()).by_name
    if name not in fields:
        fields[name] = _Field(segment, name, settings)
    return fields[name]


def _names(segment: Segment, eligible: Flags) -> set[str]:
    """Of the fields that the documents of these chunks have."""
    read = _READ.setdefault(segment, _Fields())
    if read.holders is None:
        holders = defaultdict(list)
        for number in range(segment.documents):
            for name in field_names(segment.document(number)) if (chunks := segment.chunks_of(number)) else ():
                holders[name].append(chunks.start)
        read.holders = {name: np.array(firsts) for name, firsts in holders.items()}
    return {name for name, firsts in read.holders.items() if eligible[firsts].any()}


class FieldedCorpus:
    """Only the plain path scores it. Conditions keep to the text and the title, as they are indexed."""

    table = None

    def __init__(self, whole: LocalCorpus, weights: FieldWeights, settings: Settings) -> None:
        self._whole, self._weights = whole, weights
        self.slots, self.size, self.bits = whole.slots, whole.size, whole.bits
        self.meeting, self.tie_ranks, self.norms = whole.meeting, whole.tie_ranks, whole.norms
        self.marks, eligible = whole.marks, whole.eligible
        self._segments = [(segment, slice(base, base + segment.chunks)) for segment, base in whole.segments()]
        if self.size and any(name not in BUILT_IN for name, _ in weights):
            check_fields(weights, {name for segment, own in self._segments for name in _names(segment, eligible[own])})
        self._fields = [[_field(segment, name, settings) for name, _ in weights] for segment, _ in self._segments]
        # Whole numbers are summed first, so that the average does not depend on the layout of the index.
        rest, *of_fields = (int(lengths[eligible].sum()) for lengths in self._length_parts())
        self.average_length: float = weighted(rest, of_fields, weights) / self.size if self.size else 0.0

    def count_queries(self, queries: int) -> None:
        pass

    def _length_parts(self) -> Integers:
        """A row for the rest, and one for each field."""
        parts = np.zeros((1 + len(self._weights), self.slots), np.int64)
        for (segment, own), fields in zip(self._segments, self._fields, strict=True):
            parts[0, own] = unweighted(segment.lengths.astype(np.int64), [(f.lengths, f.indexed) for f in fields])
            parts[1:, own] = [field.lengths for field in fields]
        return parts

    @property
    def lengths(self) -> Floats:
        rest, *of_fields = self._length_parts()
        return np.asarray(weighted(rest, of_fields, self._weights), float)

    def postings(self, terms: Sequence[str]) -> tuple[list[int], Integers, Floats]:
        """A chunk holds a term if the weighted count is above 0."""
        bounds, numbers, counts = self._whole.postings(terms)
        eligible, ends, found, tfs = self._whole.eligible, [0], [np.empty(0, np.int64)], [np.empty(0)]
        for term, (start, end) in zip(terms, pairwise(bounds), strict=True):
            indexed = np.zeros(self.slots, np.int64)
            indexed[numbers[start:end]] = counts[start:end]
            ends.append(ends[-1])
            for (_, own), fields in zip(self._segments, self._fields, strict=True):
                in_fields = [field.counts(term) for field in fields]
                some = np.flatnonzero(sum((c for c in in_fields if c is not None), indexed[own]) != 0)
                of_fields = [np.zeros_like(some) if each is None else each[some] for each in in_fields]
                rest = unweighted(indexed[own][some], zip(of_fields, (f.indexed[some] for f in fields), strict=True))
                tf = weighted(rest, of_fields, self._weights)
                kept = (tf > 0) & eligible[own][some]
                found.append(some[kept] + own.start)
                tfs.append(tf[kept])
                ends[-1] += len(found[-1])
        return ends, np.concatenate(found), np.concatenate(tfs)


class FieldedView(WeightedView):
    def __init__(self, view: Chunks, corpus: LocalCorpus, weights: FieldWeights) -> None:
        super().__init__(view, weights)
        self._whole, self._corpus = corpus, FieldedCorpus(corpus, weights, view.settings)
        self.average_length = self._corpus.average_length

    def dfs(self, terms: Sequence[str]) -> list[int]:
        return [end - start for start, end in pairwise(self._corpus.postings(terms)[0])]

    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        weighting: Weighting,
        k: int,
        threads: int = 1,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]:
        return self._scorer(weighting).top(queries, terms_of, k, threads, condition_of)

    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats:
        return self._scorer(weighting).score(counts, numbers)

    def _scorer(self, weighting: Weighting) -> Scorer:
        return self._whole.kept((self.weights, weighting), lambda: Scorer(weighting, self._corpus))
