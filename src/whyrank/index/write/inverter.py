"""Makes a segment's postings and word sequences, on the plain path. `compiled.py` gives its long loops to kernels.

Text becomes a stream of token numbers at once, so it is not held, and each distinct token is analyzed only once.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, compress, count
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from whyrank import limits
from whyrank.index.format.container import all_strings, pack_strings, string_bounds, terminated
from whyrank.index.format.documents import TEXT
from whyrank.index.format.postings import pack_postings, term_hash
from whyrank.index.format.sequences import encode_numbers
from whyrank.index.settings import LEAD_FIELDS, Settings
from whyrank.ranges import end_to_end
from whyrank.scoring.arrays import Integers
from whyrank.text.analyzers.general import Analyzer, Rows
from whyrank.text.phrases import tokens_in_order

Arrays = dict[str, Integers]  # By their names in docs/formats.md.

_RESERVED_TOKENS = 10_000_000  # Only the pages that are written cost memory, and the system gets them back.
_ANALYZED_TOKENS = 20_000  # So many new tokens are analyzed at a time.
_VOCABULARY_TOKENS = 300_000  # Past this the vocabulary starts afresh, so that memory does not grow with the corpus.


class Inverted(NamedTuple):
    arrays: Arrays
    overlong: list[str]  # The tokens that were too long to be terms.


class Ragged(NamedTuple):
    """Rows of any length: row r is `values[bounds[r]:bounds[r + 1]]`. It never changes, so threads can share it."""

    values: Integers = np.zeros(0, np.uint32)
    bounds: Integers = np.zeros(1, np.int64)

    def longer(self, values: Integers, sizes: Any) -> "Ragged":
        ends = len(self.values) + np.cumsum(sizes, dtype=np.int64)
        return Ragged(np.append(self.values, values), np.append(self.bounds, ends))

    def sizes(self, rows: Integers) -> Integers:
        return np.diff(self.bounds).take(rows)

    def gather(self, rows: Integers) -> Integers:
        """
        >>> Ragged(np.array([7, 8, 9]), np.array([0, 2, 2, 3])).gather(np.array([2, 1, 0])).tolist()
        [9, 7, 8]
        """
        return np.asarray(self.values.take(end_to_end(self.bounds.take(rows), self.sizes(rows))))


class Numbering:
    """Numbers distinct strings in the order first seen."""

    def __init__(self) -> None:
        self._firsts: dict[str, int] = {}  # Where each string first came, among all that were asked for.
        self._numbers: Integers = np.zeros(0, np.uint32)  # By those places.
        self._spellings: Integers = np.zeros(0, np.uint8)

    def __len__(self) -> int:
        return len(self._firsts)

    def number(self, strings: Sequence[str]) -> Integers:
        asked, known = len(self._numbers), len(self)
        firsts = np.fromiter(map(self._firsts.setdefault, strings, count(asked)), np.int64, len(strings))
        is_new = firsts == np.arange(asked, asked + len(strings))
        self._numbers = np.append(self._numbers, (known - 1 + is_new.cumsum()).astype(np.uint32))
        new = terminated(list(compress(strings, is_new.tobytes())))
        self._spellings = np.append(self._spellings, np.frombuffer(new, np.uint8))
        return self._numbers.take(firsts)

    @property
    def spellings(self) -> Integers:
        """Every string so far, each followed by NUL."""
        return self._spellings


class Analysis(NamedTuple):
    """What tokens give: terms, or words."""

    of_tokens: Ragged
    spellings: Ragged


class Inverter:
    """Takes the chunks of one segment after another."""

    numbering: type[Numbering] = Numbering

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._start_vocabulary()
        self._start_segment()

    def _start_vocabulary(self) -> None:
        self.tokens, self._terms, self._words = self.numbering(), self.numbering(), self.numbering()
        self._analyzed_bytes, self._token_terms, self._token_words = 0, Ragged(), Ragged()

    def _start_segment(self) -> None:
        self._stream, self._count = np.empty(_RESERVED_TOKENS, np.uint32), 0
        self._sizes: list[Integers] = []  # Of each line, in tokens.
        self._fields = bytearray()
        self._overlong: list[str] = []

    def add(self, lines: Sequence[str], fields: bytes) -> None:
        """As a `Piece` has them."""
        if not self.settings.title_weight:
            lines, fields = list(compress(lines, fields)), fields.replace(b"\0", b"")
        tokens, sizes = self.scan(lines)
        end = self._count + len(tokens)
        if end > len(self._stream):
            self._stream = np.resize(self._stream, 2 * end)
        self._stream[self._count : end], self._count = tokens, end
        self._sizes.append(sizes)
        self._fields += fields
        if len(self.tokens) - len(self._token_terms.bounds) >= _ANALYZED_TOKENS:
            self._analyze_new_tokens()

    def _analyze_new_tokens(self) -> None:
        spellings, analyzer = self.tokens.spellings, self.settings.analyzer
        new, self._analyzed_bytes = all_strings(spellings[self._analyzed_bytes :].data), len(spellings)
        if max(map(len, new), default=0) > limits.TERM_CHARACTERS:
            self._overlong += [token for token in new if len(token) > limits.TERM_CHARACTERS]
        terms, words = analyzer.analyze_all(new)
        self._token_terms = self._token_terms.longer(*_by_token(terms, self._terms, len(new)))
        self._token_words = self._token_words.longer(*_by_token(words, self._words, len(new)))

    def finisher(self) -> Callable[[], Inverted]:
        """Ends a segment. The function that makes its arrays may run on another thread, beside the next segment."""
        self._analyze_new_tokens()
        lines = Ragged(self._stream[: self._count], np.append(0, np.concatenate(self._sizes).cumsum()))
        terms = Analysis(self._token_terms, _strings(self._terms.spellings))
        words = Analysis(self._token_words, _strings(self._words.spellings))
        finish = partial(self._finish, lines, np.frombuffer(self._fields, np.uint8), terms, words, self._overlong)
        self._start_segment()
        if len(self.tokens) > _VOCABULARY_TOKENS:
            self._start_vocabulary()
        return finish

    def _finish(
        self, lines: Ragged, fields: Integers, terms: Analysis, words: Analysis, overlong: list[str]
    ) -> Inverted:
        is_text = fields == TEXT
        owners, chunks = is_text.cumsum() - is_text, int(is_text.sum())
        hashes = self.hashes(terms.spellings)
        order = _term_order(terms.spellings, hashes)
        # A title that counts three times is read three times.
        chosen = {"": np.arange(len(fields)).repeat(np.where(fields, 1, self.settings.title_weight))}
        for code, name in enumerate(LEAD_FIELDS if self.settings.leads else ()):
            chosen[f"{name}."] = np.flatnonzero(fields == code)
        arrays = self._sequences(lines, is_text, words)
        for prefix, rows in chosen.items():
            held, own = self.invert(lines, rows, owners[rows], chunks, terms.of_tokens, order)
            own |= pack_strings("terms", self.gather(terms.spellings, held)) | {"term_hashes": hashes[held]}
            arrays |= {prefix + name: array for name, array in own.items()}
        return Inverted(arrays, overlong)

    def _sequences(self, lines: Ragged, is_text: Any, words: Analysis) -> Arrays:
        """Words are numbered from 1, commonest first, and then in the order first seen."""
        seen, counts = self.count(lines.values, len(words.of_tokens.bounds) - 1)
        of_seen, known = words.of_tokens.gather(seen), len(words.spellings.bounds) - 1
        in_order = self.count(of_seen, known)[0]
        totals = np.bincount(of_seen, counts[seen].repeat(words.of_tokens.sizes(seen)), known)
        in_order = in_order[np.argsort(-totals[in_order], kind="stable")]
        numbers = np.zeros(known, np.int64)
        numbers[in_order] = np.arange(1, len(in_order) + 1)
        octets, ends = encode_numbers(numbers[words.of_tokens.values])
        of_tokens = Ragged(octets, np.append(0, ends)[words.of_tokens.bounds])
        bounds = self.running_sizes(of_tokens, lines)
        ended = ~is_text & (np.diff(bounds) > 0)
        return {
            "words": self.gather(words.spellings, in_order),
            "sequences": np.insert(self.gather(of_tokens, lines.values), bounds[1:][ended], 0),
            "sequence_bounds": np.append(0, (bounds[1:] + ended.cumsum())[is_text]),
        }

    # The steps that the compiled path does in its own way.

    def scan(self, lines: Sequence[str]) -> tuple[Integers, Integers]:
        """The numbers of the lines' tokens, and how many each line has."""
        analyzer = self.settings.analyzer
        if not analyzer.general:
            tokens, sizes = _flattened([tokens_in_order(analyzer, line) for line in lines])
            return self.tokens.number(tokens), sizes
        # No token spans a space, so what stands between two spaces is cut only once.
        distinct, pieces = distinct_pieces(lines)
        is_ascii, is_word = (
            np.fromiter(map(test, distinct), bool, len(distinct)) for test in (str.isascii, str.isalnum)
        )
        kinds = [is_ascii & is_word, is_ascii & ~is_word, ~is_ascii]
        words, marked, others = (list(compress(distinct, kind.tobytes())) for kind in kinds)
        of_pieces = Ragged().longer(
            self.tokens.number(words if analyzer.keeps_case else [*map(str.lower, words)]), [1] * len(words)
        )
        for tokens, sizes in (_flattened(list(map(analyzer.tokens, marked))), _tokens_of_each(analyzer, others)):
            of_pieces = of_pieces.longer(self.tokens.number(tokens), sizes)
        rows = np.empty(len(distinct), np.uint32)
        rows[np.concatenate(list(map(np.flatnonzero, kinds)))] = np.arange(len(distinct))
        pieces = Ragged(rows.take(pieces.values), pieces.bounds)
        return of_pieces.gather(pieces.values), np.diff(self.running_sizes(of_pieces, pieces))

    def count(self, numbers: Integers, limit: int) -> tuple[Integers, Integers]:
        """The distinct numbers in the order first seen, and the count of each number below the limit."""
        firsts = np.full(limit, len(numbers))
        np.minimum.at(firsts, numbers, np.arange(len(numbers)))
        return numbers[np.sort(firsts[firsts < len(numbers)])], np.bincount(numbers, minlength=limit)

    def gather(self, octets: Ragged, rows: Integers) -> Integers:
        return octets.gather(rows)

    def running_sizes(self, rows: Ragged, lines: Ragged) -> Integers:
        """The lines' bounds, once each of their numbers is replaced by its row."""
        return np.append(0, rows.sizes(lines.values).cumsum())[lines.bounds]

    def hashes(self, terms: Ragged) -> Integers:
        return np.fromiter(map(term_hash, all_strings(terms.values.data)), np.uint32)

    def invert(
        self, lines: Ragged, rows: Integers, owners: Integers, chunks: int, terms: Ragged, order: Integers
    ) -> tuple[Integers, Arrays]:
        """The terms that some lines hold, in the given order of all terms, and their postings.

        `owners` are those lines' chunks, and `terms` has a row for each token.
        """
        tokens, ranks = lines.gather(rows), np.empty(len(order), np.int64)
        ranks[order] = np.arange(len(order))
        holders = owners.repeat(lines.sizes(rows)).repeat(terms.sizes(tokens))
        keys = np.sort(ranks.take(terms.gather(tokens)) << 32 | holders)
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        keys, counts = keys.take(firsts), np.diff(firsts, append=len(keys))
        dfs = np.bincount(keys >> 32, minlength=len(order))
        packed = pack_postings(np.append(0, dfs[dfs > 0].cumsum()), keys & 0xFFFFFFFF, counts, chunks)
        return order[dfs > 0], packed | {"chunk_lengths": np.bincount(holders, minlength=chunks)}


def _tokens_of_each(analyzer: Analyzer, pieces: list[str]) -> tuple[list[str], Integers]:
    """As `tokens_in_order`, end to end, and how many each piece has. They are cut as one text."""
    folded = analyzer.fold("\n".join([*pieces, ""]))
    found = list(analyzer.scan(folded))
    starts, ends = (np.fromiter(map(itemgetter(place), found), np.int64, len(found)) for place in (1, 2))
    breaks = np.flatnonzero(np.frombuffer(folded.encode("utf-32-le"), "<u4") == ord("\n"))
    tokens = [found[place][0] for place in np.lexsort((ends, starts)).tolist()]
    return tokens, np.bincount(breaks.searchsorted(starts), minlength=len(pieces))


_IS_ALPHANUMERIC = np.array([chr(byte).isalnum() and byte < 128 for byte in range(256)])
_OPENS, _CLOSES = (np.isin(np.arange(256), list(marks)) for marks in (b'("[{', b')"]}.,;:!?'))
_LOW_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_MIXERS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)


def distinct_pieces(lines: Sequence[str]) -> tuple[list[str], Ragged]:
    """What stands between spaces, less a mark at either end that no token needs; and each line's places in that list.

    Equal pieces are found by sorting hashes of their bytes, in a third of the time that making them strings would take.
    A piece may be listed twice.

    >>> distinct, places = distinct_pieces(["hot kiln, (hot)", "kiln"])
    >>> [distinct[place] for place in places.values], len(distinct), places.bounds.tolist()
    (['hot', 'kiln', 'hot', 'kiln'], 2, [0, 3, 4])
    """
    encoded = list(map(str.encode, lines))
    text = np.frombuffer(b" ".join([b"", *encoded, bytes(16)]), np.uint8)
    visible = text > 32
    edges = np.flatnonzero(visible[1:] != visible[:-1]) + 1
    starts, ends = edges[::2].copy(), edges[1::2].copy()
    line_ends = np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)) + 1)
    bounds = np.append(0, starts.searchsorted(line_ends))
    ends -= _CLOSES.take(text.take(ends - 1)) & _IS_ALPHANUMERIC.take(text.take(ends - 2))
    starts += _OPENS.take(text.take(starts)) & _IS_ALPHANUMERIC.take(text.take(starts + 1))
    sizes, octets = ends - starts, np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    head = octets[starts] & _LOW_BYTES.take(sizes, mode="clip")
    tail = octets[starts + 8] & _LOW_BYTES.take(sizes - 8, mode="clip")
    # A hash with the piece's place in its low bits: sorting numbers is much faster than sorting places by numbers.
    low = np.uint64((1 << len(starts).bit_length()) - 1)
    keys = (head * _MIXERS[0] + tail * _MIXERS[1]) & ~low | np.arange(len(starts), dtype=np.uint64)
    keys.sort()
    order = (keys & low).view(np.int64)
    head, tail = head.take(order), tail.take(order)
    is_first = (sizes > 15).take(order)
    is_first[:1] = True
    is_first[1:] |= (head[1:] != head[:-1]) | (tail[1:] != tail[:-1])
    places, firsts = np.empty(len(order), np.uint32), order[is_first]
    places[order] = is_first.cumsum(dtype=np.uint32) - 1
    spelt = Ragged(text, np.column_stack([starts[firsts], ends[firsts] + 1]).ravel()).gather(np.arange(len(firsts)) * 2)
    spelt[(sizes[firsts] + 1).cumsum() - 1] = 0
    return all_strings(spelt.data), Ragged(places, bounds)


def _term_order(spellings: Ragged, hashes: Integers) -> Integers:
    """By hash, and then by spelling."""
    keys = np.sort(hashes.astype(np.uint64) << np.uint64(32) | np.arange(len(hashes), dtype=np.uint64))
    terms = np.asarray(keys & np.uint64(0xFFFFFFFF), np.int64)
    same = hashes[terms[1:]] == hashes[terms[:-1]]
    colliding, (spelt, bounds) = np.flatnonzero(np.append(same, False) | np.append(False, same)), spellings
    terms[colliding] = sorted(terms[colliding], key=lambda t: (hashes[t], spelt[bounds[t] : bounds[t + 1]].tobytes()))
    return terms


def _by_token(rows: Rows, numbering: Numbering, tokens: int) -> tuple[Integers, Integers]:
    """The strings' numbers in the order of their tokens, and how many each token has."""
    numbers = numbering.number(rows.strings)
    return numbers[np.argsort(rows.tokens, kind="stable")], np.bincount(rows.tokens, minlength=tokens)


def _strings(spellings: Integers) -> Ragged:
    return Ragged(spellings, string_bounds(spellings))


def _flattened(rows: list[list[str]]) -> tuple[list[str], Integers]:
    return list(chain.from_iterable(rows)), np.fromiter(map(len, rows), np.int64, len(rows))
