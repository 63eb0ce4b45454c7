"""Where a query's words stand in a few chunks: how far apart, which in a row, and which in the lead.

The plain way reads the chunks' text. The compiled way reads their stored words, and must give the same bits.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import accumulate, chain, count, pairwise, repeat
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from whyrank import limits
from whyrank.caching import Memo
from whyrank.index.format.container import all_strings
from whyrank.index.settings import TITLE
from whyrank.index.views.view import LocalView, View
from whyrank.scoring.arrays import Flags, Floats, Integers
from whyrank.text.analyzers import Analyzer
from whyrank.text.phrases import tokens_in_order

if TYPE_CHECKING:
    from whyrank.scoring.segments import SegmentTable

Pair = tuple[str, str]  # The keys of two words in a row: a word's first term, or a stop word with a space.
_Read = tuple[Integers, Integers, Integers, Integers, Integers]

_STORED_WORDS_FROM = 50_000  # Characters. The words of a longer chunk are unpacked sooner than its text is cut.
_CHUNKS_A_QUERY = 1.5  # The plain way reads so many in the time that a plain search of a small index takes.
_REMEMBERED_LONG_CHUNKS = 64
_NO_KEY = 2**32 - 1
_NO_TERMS = 1  # The place of an empty list in `_Lexicon.terms`.


class Sought(NamedTuple):
    terms: Sequence[str]  # In summing order.
    idfs: Sequence[float]
    pairs: Collection[Pair]


class Found(NamedTuple):
    """What one chunk holds of it."""

    distances: dict[str, int]
    pairs: set[Pair]
    lead_matches: int  # Of the lead's words, those that have a sought term.
    lead_words: int


@lru_cache(8)
def _of_words(analyzer: Analyzer) -> Analyzer:
    """Stored words have neither capitals nor hyphens. The general rules cut the same ones, and find terms sooner."""
    return Analyzer(analyzer.recipe) if analyzer.keeps_case else analyzer


def pairs_of(analyzer: Analyzer, text: str) -> dict[Pair, None]:
    """
    >>> from whyrank.text.analyzers import load_analyzer, recipe_for
    >>> list(pairs_of(load_analyzer(recipe_for("english")), "Firing the kilns"))
    [('fire', 'the '), ('the ', 'kiln')]
    """
    analyzer = _of_words(analyzer)
    return dict.fromkeys(pairwise(_keys(analyzer.token_terms, tokens_in_order(analyzer, text))))


def _keys(terms_of: Callable[[str], Sequence[str]], words: Sequence[str]) -> list[str]:
    return [terms[0] if terms else word + " " for word, terms in zip(words, map(terms_of, words), strict=True)]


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
    settings, local, analyzer, found = view.settings, view.local, _of_words(view.settings.analyzer), []
    if local:
        local.corpus.count_queries(int(len(numbers) / _CHUNKS_A_QUERY))
    for number, chunk in zip(numbers.tolist(), view.chunks(numbers), strict=True):
        lead = [tokens_in_order(analyzer, line) for _, line in settings.lead_lines(chunk)]
        if local and chunk.end - chunk.start > _STORED_WORDS_FROM and _has_words(view):
            remembered = local.kept(Found, lambda: Memo[Hashable, Found](_REMEMBERED_LONG_CHUNKS))
            key = number, tuple(sought.terms), tuple(sought.pairs)  # Showing a hit asks again.
            found.append(remembered.get(key, partial(_find_in_stored, local, number, lead, sought)))
        else:
            found.append(_find(analyzer, lead, tokens_in_order(analyzer, chunk.text), sought))
    return found


def _find_in_stored(view: LocalView, number: int, lead: list[list[str]], sought: Sought) -> Found:
    segment, own = view.snapshot.place(number)
    stored = segment.words(view.settings)
    sequence = stored.of(own)
    text = sequence[np.flatnonzero(sequence == 0).max(initial=-1) + 1 :]
    return _find(_of_words(view.settings.analyzer), lead, np.array(["", *stored.all()], object)[text].tolist(), sought)


def _find(analyzer: Analyzer, lead: list[list[str]], words: list[str], sought: Sought) -> Found:
    wanted, distinct = set(sought.terms), list({*words, *chain.from_iterable(lead)})
    terms = dict(zip(distinct, map(analyzer.token_terms, distinct), strict=True))
    held = {word: wanted.intersection(own) for word, own in terms.items() if not wanted.isdisjoint(own)}
    apart = distances((place, held[word]) for place, word in enumerate(words) if word in held)
    key_of = dict(zip(distinct, _keys(terms.__getitem__, distinct), strict=True)).__getitem__
    lines = (pairwise(map(key_of, line)) for line in ([*lead, words] if sought.pairs else ()))
    met = set(sought.pairs).intersection(chain.from_iterable(lines))
    return Found(apart, met, sum(word in held for line in lead for word in line), sum(map(len, lead)))


def shares(found: Found, sought: Sought) -> tuple[float, float, float]:
    """Each from 0 to 1: closeness, the share of the pairs that the chunk has, and the share of its lead that is sought.

    >>> shares(Found({"a": 2, "b": 2}, {("a", "b")}, 1, 4), Sought("ab", [3.0, 1.0], [("a", "b")]))
    (0.5, 1.0, 0.25)
    """
    near = 0.0
    for term, idf in zip(sought.terms, sought.idfs, strict=True):
        near += idf / found.distances.get(term, math.inf)
    pairs, lead = len(found.pairs) / max(len(sought.pairs), 1), found.lead_matches / max(found.lead_words, 1)
    return near / (math.fsum(sought.idfs) or 1.0), pairs, lead


def measure(view: View, queries: Sequence[Sought], numbers: Integers, hits: Sequence[int]) -> Floats:
    """The three rows of `shares` for some chunks, of which so many are the hits of each query."""
    if lexicon := _lexicon(view):
        return lexicon.measure(queries, numbers, hits)
    own_hits = (numbers[start:end] for start, end in pairwise(accumulate(hits, initial=0)))
    rows = [shares(each, own) for own, its in zip(queries, own_hits, strict=True) for each in find(view, its, own)]
    return np.array(rows, float).reshape(-1, 3).T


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


def unpack_words(view: View) -> None:
    """So that the first search on the compiled path need not."""
    _lexicon(view)


def _has_words(view: View) -> bool:
    return view.settings.analyzer.general and view.words_are_ready


def _lexicon(view: View) -> "_Lexicon | None":
    if not (view.local and (table := view.local.snapshot.table) and _has_words(view)):
        return None
    return view.local.snapshot.kept(_Lexicon, lambda: _Lexicon(table))


class _Lexicon:
    """The compiled way, for all the views of a snapshot. It learns a word's terms when the word may first matter."""

    def __init__(self, table: "SegmentTable") -> None:
        from whyrank.scoring.kernels import proximity

        self._kernels, self._analyzer = proximity, _of_words(table.analyzer)
        recipe = table.analyzer.recipe
        self._opens_as_its_stem = recipe.stemmer == "english" or not recipe.stemmer_version
        segments, rows = table.words
        firsts = [*accumulate((len(words) + 1 for words in segments), initial=0)]
        self._spellings = [(words.spellings, np.array(words.spelling_bounds, np.uint32)) for words in segments]
        addresses = [[array.ctypes.data for array in arrays] for arrays in self._spellings]
        self._rows = np.column_stack([rows, addresses, firsts[:-1], np.array(firsts[1:]) - 1])
        self._lexicon = np.zeros((firsts[-1] + 1, 3), np.uint32)  # As the kernels describe it.
        self._lexicon[firsts[:-1]] = proximity.LINE_END, _NO_TERMS, 0
        self._lexicon[-1] = proximity.OTHER_WORD, _NO_TERMS, 0
        self._terms, self._used = np.zeros(1 << 16, np.uint32), _NO_TERMS + 1
        self._numbers: dict[str, int] = {}  # Of the terms and keys.
        self._new_numbers = count(proximity.FIRST_KEY)
        self._lock = threading.Lock()

    def measure(self, queries: Sequence[Sought], numbers: Integers, hits: Sequence[int]) -> Floats:
        keys, idfs, sizes = list[str](), list[float](), list[int]()
        for own, chunks in zip(queries, hits, strict=True):
            keys += chain(own.terms, *own.pairs)
            idfs += *own.idfs, math.fsum(own.idfs) or 1.0
            sizes += chunks, len(own.terms), len(own.pairs)
        table, found = np.array(sizes, np.int64).reshape(-1, 3), np.empty((3, len(numbers)))
        self._kernels.measure(*self._read(numbers, keys, table), np.array(idfs), table, found)
        return found

    def counts(self, numbers: Integers, terms: Sequence[str]) -> Integers:
        counts = np.zeros((2 * len(numbers), len(terms)), np.int64)
        self._kernels.count_terms(*self._read(numbers, terms, np.array([[len(numbers), len(terms), 0]])), counts)
        return counts

    def _read(self, chunks: Integers, keys: Sequence[str], sizes: Integers) -> _Read:
        """The chunks' words and their bounds, what the kernels look them up in, and the numbers of the keys."""
        spelt = "\0".join([*keys, "\0"]).encode(errors="replace") if self._opens_as_its_stem else b""
        ends = np.empty(2 * len(chunks) + 1, np.int64)
        words = self._kernels.read_words(
            self._rows, chunks.astype(np.int64), self._lexicon, np.frombuffer(spelt, np.uint8), sizes, ends
        )
        with self._lock:  # Even if all are known: another thread may still be writing their rows.
            if len(words) > ends[-1]:
                self._learn(words[ends[-1] :])
            asked = np.array([*map(self._numbers.get, keys, repeat(_NO_KEY))], np.uint64)
            return words, ends, self._lexicon, self._terms, asked

    def _learn(self, unknown: Integers) -> None:
        analyzer, number_of, listed = self._analyzer, self._numbers.setdefault, list[int]()
        unknown, octets = self._kernels.spell_words(self._rows, unknown, self._lexicon)
        spelt, stop_words, longest = all_strings(octets.data), analyzer.stop_words, limits.TERM_CHARACTERS
        keys = list(map(number_of, analyzer.stems(spelt), self._new_numbers))  # Right for all but these few:
        for at in [
            at for at, word in enumerate(spelt) if not word.isalnum() or word in stop_words or len(word) > longest
        ]:
            terms = analyzer.token_terms(spelt[at])
            own = list(map(number_of, terms or (spelt[at] + " ",), self._new_numbers))
            self._lexicon[unknown[at], 1] = 0 if len(terms) == 1 else self._used + len(listed) if terms else _NO_TERMS
            keys[at] = own[0]
            listed += (len(own), *own) if len(own) > 1 else ()
        if listed:
            end = self._used + len(listed)
            if end > len(self._terms):
                self._terms = np.append(self._terms, np.zeros(end, np.uint32))
            self._terms[self._used : end], self._used = listed, end
        self._lexicon[unknown, 0] = keys
