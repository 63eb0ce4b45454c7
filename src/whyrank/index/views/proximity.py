"""Where a query's words stand in a few chunks: how far apart, which in a row, and which in the lead.

The plain way reads the chunks' text. The compiled way reads their stored words, and must give the same bits.
"""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain, count, pairwise, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from whyrank.index.settings import TITLE
from whyrank.index.views.view import View
from whyrank.scoring.arrays import Flags, Floats, Integers
from whyrank.text.analyzers import Analyzer
from whyrank.text.phrases import tokens_in_order

if TYPE_CHECKING:
    from whyrank.scoring.segments import SegmentTable, Words

Pair = tuple[str, str]  # The keys of two words in a row. A word's key is its first term or, for a stop word, itself.

_STORED_WORDS_FROM = 50_000  # Characters. The words of a longer chunk are unpacked sooner than its text is cut.
_CHUNKS_A_QUERY = 1.5  # The plain way reads so many in the time that a plain search of a small index takes.
_LEARNED_AT_ONCE = 1000
_FEW_WORDS = 40  # More are spelt sooner all at once.
_NO_TERMS = 1  # The place of an empty list in `_Lexicon.terms`.


class Sought(NamedTuple):
    terms: Sequence[str]  # In summing order.
    idfs: Sequence[float]
    pairs: Collection[Pair]


class Found(NamedTuple):
    """What one chunk holds of it."""

    distances: dict[str, int]
    pairs: set[Pair]
    lead_matches: int  # Of the lead's terms, those that are sought.
    lead_terms: int


@lru_cache(8)
def _of_words(analyzer: Analyzer) -> Analyzer:
    """Stored words have neither capitals nor hyphens. The general rules cut the same ones, and find terms sooner."""
    return Analyzer(analyzer.recipe) if analyzer.keeps_case else analyzer


def pairs_of(analyzer: Analyzer, text: str) -> dict[Pair, None]:
    """
    >>> from whyrank.text.analyzers import load_analyzer, recipe_for
    >>> list(pairs_of(load_analyzer(recipe_for("english")), "Firing the kilns"))
    [('fire', 'the'), ('the', 'kiln')]
    """
    analyzer = _of_words(analyzer)
    return dict.fromkeys(pairwise(_keys(analyzer.token_terms, tokens_in_order(analyzer, text))))


def _keys(terms_of: Callable[[str], Sequence[str]], words: Sequence[str]) -> list[str]:
    return [terms[0] if terms else word for word, terms in zip(words, map(terms_of, words), strict=True)]


def distances(places: Iterable[tuple[int, Collection[str]]]) -> dict[str, int]:
    """For each term, how many words away the nearest other one is. It takes places in order, each with its terms.

    >>> distances([(0, ["kiln"]), (2, ["hot"]), (3, ["kiln"]), (6, ["clay"])])
    {'kiln': 1, 'hot': 1, 'clay': 3}
    """
    latest: dict[str, int] = {}
    nearest: dict[str, int] = {}
    for place, terms in places:
        for term in terms:
            for other, earlier in latest.items():
                if other != term:
                    for each in (other, term):
                        nearest[each] = min(nearest.get(each, place - earlier), place - earlier)
        latest.update(dict.fromkeys(terms, place))
    return nearest


def find(view: View, numbers: Integers, sought: Sought) -> list[Found]:
    """The plain way. Distances are those in the text. A pair may also stand in one line of the lead."""
    analyzer, wanted, pairs, found = _of_words(view.settings.analyzer), set(sought.terms), set(sought.pairs), []
    for lead, words in _read(view, numbers):
        terms = {word: analyzer.token_terms(word) for word in {*words, *chain.from_iterable(lead)}}
        held = {word: wanted.intersection(own) for word, own in terms.items() if not wanted.isdisjoint(own)}
        apart = distances((place, held[word]) for place, word in enumerate(words) if word in held)
        lines = (_keys(terms.__getitem__, line) for line in ([*lead, words] if pairs else ()))
        met = pairs.intersection(chain.from_iterable(map(pairwise, lines)))
        in_lead = [term for line in lead for word in line for term in terms[word]]
        found.append(Found(apart, met, sum(term in wanted for term in in_lead), len(in_lead)))
    return found


def _read(view: View, numbers: Integers) -> Iterable[tuple[list[Sequence[str]], Sequence[str]]]:
    """The words of each line of a chunk's lead, and those of its text."""
    settings, local, analyzer = view.settings, view.local, _of_words(view.settings.analyzer)
    if local:
        local.corpus.count_queries(int(len(numbers) / _CHUNKS_A_QUERY))
    for number, chunk in zip(numbers.tolist(), view.chunks(numbers), strict=True):
        lead = [tokens_in_order(analyzer, line) for _, line in settings.lead_lines(chunk)]
        if local and chunk.end - chunk.start > _STORED_WORDS_FROM and _has_words(view):
            segment, own = local.snapshot.place(number)
            stored = segment.words(settings)
            sequence = stored.of(own)
            text = sequence[np.flatnonzero(sequence == 0).max(initial=-1) + 1 :]
            yield lead, np.array(["", *stored.all()], object)[text].tolist()
        else:
            yield lead, tokens_in_order(analyzer, chunk.text)


def measures(found: Found, sought: Sought) -> tuple[float, int, int, int]:
    """Σ idf / distance, in order; the number of pairs; the lead's terms that are sought; and all its terms."""
    near = 0.0
    for term, idf in zip(sought.terms, sought.idfs, strict=True):
        near += idf / found.distances.get(term, np.inf)
    return near, len(found.pairs), found.lead_matches, found.lead_terms


def measure(view: View, queries: Sequence[Sought], hits: Sequence[Integers]) -> Floats:
    """A row of `measures` for each hit of each query."""
    if lexicon := _lexicon(view):
        return lexicon.measure(queries, hits)
    rows = [
        measures(each, own) for own, numbers in zip(queries, hits, strict=True) for each in find(view, numbers, own)
    ]
    return np.array(rows, float).reshape(-1, 4)


def counts_in(view: View, numbers: Integers, terms: Sequence[str]) -> tuple[Floats, Flags]:
    """With a row for each chunk: the terms' counts among its words, and whether its lead holds them.

    The lead counts as often as a title does. Where that is never, the title stands in for it.
    """
    weight, analyzer = view.settings.title_weight, _of_words(view.settings.analyzer)
    if weight and (lexicon := _lexicon(view)):
        counts = lexicon.counts(numbers, terms)
    else:
        parts: list[Iterable[str]] = []
        for chunk in view.chunks(numbers):
            lines = view.settings.lead_lines(chunk) if weight else [(TITLE, chunk.document.title)]
            parts += [
                chain(*(tokens_in_order(analyzer, line) for _, line in lines)),
                tokens_in_order(analyzer, chunk.text),
            ]
        tallies = (Counter(chain.from_iterable(map(analyzer.token_terms, words))) for words in parts)
        counts = np.array([[tally[term] for term in terms] for tally in tallies]).reshape(len(parts), len(terms))
    return (weight * counts[::2] + counts[1::2]).astype(float), counts[::2] > 0


def prepare_words(view: View, learned: int) -> None:
    """Unpacks the stored words, and learns the commonest, so that the first searches on the compiled path need not."""
    if lexicon := _lexicon(view):
        lexicon.learn_first(learned)


def _has_words(view: View) -> bool:
    return view.settings.analyzer.general and view.words_are_ready


def _lexicon(view: View) -> "_Lexicon | None":
    if not (view.local and (table := view.local.snapshot.table) and _has_words(view)):
        return None
    return view.local.snapshot.kept(_Lexicon, lambda: _Lexicon(table))


class _Lexicon:
    """The compiled way. It learns each word's terms when a chunk first shows it, for all the views of a snapshot."""

    def __init__(self, table: "SegmentTable") -> None:
        from whyrank.scoring.kernels import proximity

        self._kernels, self._analyzer = proximity, _of_words(table.analyzer)
        self._words, rows = table.words
        ends = np.cumsum([len(words) + 1 for words in self._words])
        self._firsts = np.append(0, ends)
        self._rows = np.column_stack([rows, self._firsts[:-1], ends - 1])
        self._lexicon = np.zeros((ends[-1], 2), np.uint32)  # As the kernels describe it.
        self._lexicon[self._firsts[:-1]] = 1, _NO_TERMS  # The end of a line has a key that no query has.
        self._terms, self._used = np.zeros(1 << 16, np.uint32), _NO_TERMS + 1
        self._numbers: dict[str, int] = {}  # Of the terms and keys.
        self._unused_numbers = count(2)
        self._lock = threading.Lock()

    def measure(self, queries: Sequence[Sought], hits: Sequence[Integers]) -> Floats:
        read = self._read(np.concatenate(hits))
        asked = self._numbered(chain.from_iterable(chain(own.terms, *own.pairs) for own in queries))
        idfs = np.array([idf for own in queries for idf in own.idfs], float)
        sizes = [(len(numbers), len(own.terms), len(own.pairs)) for own, numbers in zip(queries, hits, strict=True)]
        return self._kernels.measure(*read, asked, idfs, np.array(sizes, np.int64))

    def counts(self, numbers: Integers, terms: Sequence[str]) -> Integers:
        return self._kernels.count_terms(*self._read(numbers), self._numbered(terms))

    def learn_first(self, words: int) -> None:
        """A segment's words are numbered from the commonest. Searches get their turn between the slices."""
        for first, end in pairwise(self._firsts.tolist()):
            for start in range(first, min(end, first + words), _LEARNED_AT_ONCE):
                with self._lock:
                    unknown = np.flatnonzero(self._lexicon[start : min(end, start + _LEARNED_AT_ONCE), 0] == 0)
                    self._learn(start + unknown)

    def _numbered(self, terms: Iterable[str]) -> Integers:
        return np.array(list(map(self._numbers.get, terms, repeat(0))), np.uint64)

    def _read(self, chunks: Integers) -> tuple[Integers, ...]:
        words, ends, unknown = self._kernels.read_words(self._rows, chunks.astype(np.int64), self._lexicon)
        with self._lock:  # Even if all are known: another thread may still be writing their rows.
            if len(unknown):
                self._learn(_distinct(unknown))
            return words, ends, self._lexicon, self._terms

    def _learn(self, unknown: Integers) -> None:
        """They come in order. Most are plain words, whose one term is their stem, and are stemmed in one call."""
        analyzer, bounds, spelt = self._analyzer, unknown.searchsorted(self._firsts).tolist(), list[str]()
        for words, first, (start, end) in zip(self._words, self._firsts.tolist(), pairwise(bounds), strict=False):
            spelt += _spelt(words, unknown[start:end] - first) if start < end else ()
        keys, starts, listed = list(analyzer.stems(spelt)), np.zeros(len(spelt), np.uint32), list[int]()
        stopped = np.fromiter(map(analyzer.stop_words.__contains__, spelt), bool, len(spelt))
        for at in np.flatnonzero(stopped | ~analyzer.plain_words(spelt)[1]).tolist():
            terms = analyzer.terms_of(spelt[at])
            keys[at] = terms[0] if terms else spelt[at]
            starts[at] = 0 if len(terms) == 1 else self._used + len(listed) if terms else _NO_TERMS
            listed += [len(terms), *self._new_numbers(terms)] if len(terms) > 1 else ()
        end = self._used + len(listed)
        if end > len(self._terms):
            self._terms = np.append(self._terms, np.zeros(end, np.uint32))
        self._terms[self._used : end], self._used = listed, end
        self._lexicon[unknown, 1], self._lexicon[unknown, 0] = starts, list(self._new_numbers(keys))

    def _new_numbers(self, terms: Iterable[str]) -> Iterable[int]:
        return map(self._numbers.setdefault, terms, self._unused_numbers)


def _spelt(words: "Words", numbers: Integers) -> list[str]:
    if len(numbers) < _FEW_WORDS:
        return list(map(words.__getitem__, numbers.tolist()))
    bounds = np.asarray(words.spelling_bounds)
    starts = bounds[numbers - 1].astype(np.int64)
    sizes = bounds[numbers] - starts
    places = np.arange(sizes.sum()) + (starts + sizes - np.cumsum(sizes)).repeat(sizes)
    return words.spellings[places].tobytes().decode().split("\0")[:-1]


def _distinct(numbers: Integers) -> Integers:
    """As `np.unique`, in a tenth of its time."""
    ordered = np.sort(numbers)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]
