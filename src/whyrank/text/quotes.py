"""Finding a quote in a document's text, although it was copied from the rendered page, typed, or read otherwise.

Text and quote are both squeezed: what may have changed is left out, and the rest must be equal. A letter, a digit or a
sign that differs always makes a quote stale, since the passage may now say something else.
"""

import html
import re
import threading
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple
from unicodedata import combining, normalize

import numpy as np
from cachetools import LRUCache, cached
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from whyrank.layout import Span

_KEPT_CHARACTERS = 1 << 25  # Of the texts that stay squeezed, at some 8 bytes each.
_SCANNED_CHARACTERS = 1 << 16  # Up to here, scanning for a quote is as quick as looking it up.
_KEPT_QUOTES = 4096  # Of a long text. Measures, diagnosis and checks each ask for the same ones.
_GRAM = 6
_MULTIPLIERS = np.uint64(0x9E3779B97F4A7C15) ** np.arange(1, _GRAM + 1, dtype=np.uint64)

# What a PDF draws beside a letter, and the mark that it stands for.
_ACCENTS = str.maketrans({"`": "\u0300", "\u02c6": "\u0302", "\u02c7": "\u030c", "\u0131": "i"})
_BREAKS = re.compile(
    r"[-\u2010\u2011](?<=[^\W\d_].)(?=\s*(?:[^\W\d_]|\Z))"  # A hyphen within a word, not a minus or a range.
    r"|[\u00ad\u200b-\u200d\u2060\ufeff\ufffe\x02|^\[\]]"  # Invisible, between cells, or around a raised mark.
)
_NUMBER = r"(?:\d{1,3}|[A-Za-z]|[ivxlc]{2,6}|[IVXLC]{2,6})"
_NUMBERING = re.compile(
    rf"^[ \t]*(?:\(?{_NUMBER}(?:\.{_NUMBER})*[.)]|\d{{1,3}}(?:\.\d{{1,3}})*|[-*\u2022\u25e6\u25aa])(?=[ \t])",
    re.MULTILINE,
)

_TAGS = "a|b|i|u|s|p|em|strong|code|kbd|tt|var|samp|mark|span|sub|sup|small|abbr|br|img"
_TAGS += "|div|pre|h[1-6]|[oud]l|li|d[dt]|t[rdh]|table|tbody|thead|acronym|blockquote|cite|q|hr|section"
# Of Markdown, HTML, reStructuredText and AsciiDoc: what a rendered page does not show, and has letters in it.
_TARGETS = re.compile(
    r"\]\((?:[^()\n]|\([^()\n]{0,200}\)){0,1000}\)|\]\[[^\[\]\n]{0,100}\]"
    rf"|</?(?:{_TAGS})(?:\s[^<>]{{0,1000}})?/?>|<[^<>\s]{{1,1000}}>(?=`)|:[a-z:]{{2,20}}:(?=`)"
    r"|</[a-z][\w:-]{0,30}>|<[a-z][\w:-]{0,30}\s+[\w:-]{1,40}=[^<>]{0,1000}>"  # Unlike <file>, these are surely tags.
    r"|link(?:git)?:(?:[^\s\[]{0,1000}/[^\s\[]{0,200}(?=\[))?"
)
_EMPHASIS = re.compile(
    r"(?<![\d*])\*+|\*+(?![\d*])|(?<![^\W_])_+|_+(?![^\W_])|~~|`|!(?=\[)|\\(?=[^\w\s]|_)|^[ \t]*(?:>[ \t]*)+|^#+ "
    r"|(?<=-)-+|[\u2022\u25e6\u25aa]",
    re.MULTILINE,
)
_ENTITY = re.compile(r"&#?\w{2,10};")
_TYPED = str.maketrans(
    dict.fromkeys('\u2018\u2019\u201a\u201b\u02bc\u00b4\u2032\u201c\u201d\u201e\u201f\u00ab\u00bb\u2039\u203a"', "'")
    | dict.fromkeys("\u2012\u2013\u2014\u2015\u2212", "-")
)
_SIGN = re.compile(r"[-.,](?=\d)(?:(?<=\d.)|(?<!\S-)(?<=-))")


class _Squeezing(NamedTuple):
    spelling: Callable[[str], str]  # Of one character.
    left_out: tuple[re.Pattern[str], ...] = ()
    prepared: Callable[[str], str] = str  # It keeps every character's place.


def _unspaced(text: str) -> str:
    return "".join(normalize("NFKD", text).split())


def _unaccented(text: str) -> str:
    return "".join(character for character in _unspaced(text.translate(_ACCENTS)) if not combining(character))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, _unspaced(text).casefold()))


def _accents(text: str) -> list[str]:
    return sorted(filter(combining, _unspaced(text.translate(_ACCENTS))))


def _unescaped(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]).ljust(len(entity[0])), text) if "&" in text else text


def _as_typed(text: str) -> str:
    return _unescaped(text).translate(_TYPED)


def _signed(text: str) -> str:
    """A number's signs become letters, since 1.5 is not 15."""
    return _SIGN.sub(lambda sign: "z" if sign[0] == "-" else "q", _unescaped(text))


_RESPACED = _Squeezing(_unspaced)
_REREAD = _Squeezing(_unaccented, (_BREAKS,))
_NUMBERED = _Squeezing(_unaccented, (_NUMBERING, _BREAKS))
_RENDERED = _Squeezing(_unaccented, (_TARGETS, _EMPHASIS, _BREAKS), _as_typed)
_RENDERED_LIST = _Squeezing(_unaccented, (_NUMBERING, *_RENDERED.left_out), _as_typed)
_RESPELT = _Squeezing(_letters)
_WORDING = _Squeezing(_letters, (_TARGETS,), _signed)


def places_of(quote: str, text: str) -> list[Span]:
    """Every place that is spelt most like the quote, in order.

    >>> places_of("fireresistant door", "A fire-resistant\\ndoor."), places_of("5 to 9", "5 to -9")
    ([(2, 21)], [])
    """
    looser = (_reread(quote, text, each) for each in (_REREAD, _NUMBERED, _RENDERED, _RENDERED_LIST))
    return _respaced(quote, text) or next(filter(None, looser), [])


def wording(text: str, *, kept: bool = False) -> "Squeezed":
    """Its letters, digits and numbers' signs, which no chunker or reader changes. A document's is `kept`."""
    return _squeezed(text, _WORDING) if kept else Squeezed(text, _WORDING)


def respelt_place(quote: str, text: str) -> Span | None:
    """The first place that differs from the quote only in letter case, accents and punctuation."""
    return next(_squeezed(text, _RESPELT).places(_letters(quote)), None)


def _respaced(quote: str, text: str) -> list[Span]:
    by_likeness: dict[tuple[bool, ...], list[Span]] = {}
    words, normal = quote.split(), normalize("NFKD", quote).split()
    for start, end in _squeezed(text, _RESPACED).places(_unspaced(quote)):
        found, spelt = text[start:end].split(), normalize("NFKD", text[start:end]).split()
        if "".join(spelt) == "".join(normal):  # Or it ends inside a character, as "cafe" does in "café".
            likeness = (found == words, "".join(found) == "".join(words), spelt == normal)
            by_likeness.setdefault(likeness, []).append((start, end))
    return by_likeness[max(by_likeness)] if by_likeness else []


def _reread(quote: str, text: str, squeezing: _Squeezing) -> list[Span]:
    """A list's numbers may have been added to the text, but those of the quote must be there."""
    unnumbered = squeezing._replace(left_out=tuple(each for each in squeezing.left_out if each is not _NUMBERING))
    places, wanted = [], _blanked(quote, unnumbered)
    for start, last in _squeezed(text, squeezing).places(_unaccented(wanted)):
        end = next((end for end in range(last, len(text)) if not combining(text[end])), len(text))
        if _accents(_blanked(text[start:end], unnumbered)) == _accents(wanted):
            places.append((start, end))
    return places


def _blanked(text: str, squeezing: _Squeezing) -> str:
    text = squeezing.prepared(text)
    for pattern in squeezing.left_out:
        text = pattern.sub(lambda match: " " * len(match[0]), text)
    return text


class Squeezed:
    """A text as it is compared, with the place in the original of each of its characters."""

    def __init__(self, text: str, squeezing: _Squeezing) -> None:
        self.size = min(len(text) + 1000, _KEPT_CHARACTERS // 8)  # A huge text is kept in several ways.
        text = _blanked(text, squeezing)
        spellings = {ord(character): squeezing.spelling(character) for character in set(text)}
        lengths = np.zeros(max(spellings, default=0) + 1, dtype=np.uint8)
        lengths[list(spellings)] = [len(spelling) for spelling in spellings.values()]
        self.text = text.translate({code: spelling or None for code, spelling in spellings.items()})
        self.sources = np.repeat(np.arange(len(text), dtype=np.uint32), lengths[_codes(text)])
        self._starts = lru_cache(_KEPT_QUOTES)(self._looked_up) if len(text) > _SCANNED_CHARACTERS else self._scanned

    def places(self, wanted: str) -> Iterator[Span]:
        """In the original text. They may overlap."""
        for start in self._starts(wanted):
            yield int(self.sources[start]), int(self.sources[start + len(wanted) - 1]) + 1

    def _scanned(self, wanted: str) -> Iterator[int]:
        start = -1
        while wanted and (start := self.text.find(wanted, start + 1)) >= 0:
            yield start

    @cached_property
    def _grams(self) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
        """The text cut into pieces of one length: their hashes in order, and where each begins."""
        hashes = _codes(self.text[: len(self.text) // _GRAM * _GRAM]).reshape(-1, _GRAM) @ _MULTIPLIERS
        order = np.argsort(hashes)
        return hashes[order], order * _GRAM

    def _looked_up(self, wanted: str) -> list[int]:
        """Wherever it stands, it holds whole pieces. For each way that they can fall, the rarest one is followed."""
        if len(wanted) < 2 * _GRAM - 1:
            return list(self._scanned(wanted))
        hashes, starts = self._grams
        sought = sliding_window_view(_codes(wanted), _GRAM) @ _MULTIPLIERS
        firsts, lasts = hashes.searchsorted(sought), hashes.searchsorted(sought, side="right")
        counts = (lasts - firsts).tolist()
        rarest = [min(range(shift, len(counts), _GRAM), key=counts.__getitem__) for shift in range(_GRAM)]
        candidates = (start - at for at in rarest if counts[at] for start in starts[firsts[at] : lasts[at]].tolist())
        return sorted(start for start in candidates if start >= 0 and self.text.startswith(wanted, start))


def _codes(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")


@cached(LRUCache(_KEPT_CHARACTERS, getsizeof=lambda squeezed: squeezed.size), lock=threading.Lock())
def _squeezed(text: str, squeezing: _Squeezing) -> Squeezed:
    return Squeezed(text, squeezing)
