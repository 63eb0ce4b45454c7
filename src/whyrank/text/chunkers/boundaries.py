"""Where the sentences of one paragraph end."""

import re
from collections.abc import Iterator

import regex
from sentencex import get_sentence_boundaries

from whyrank.layout import Span
from whyrank.text.chunkers.structure import between, split

SENTENCE_CHARACTERS = 1000
WINDOW_CHARACTERS = 8000  # What sentencex sees at once: its time grows faster than its input.

_LIST_ENTRY = r"\n(?=[ \t]*(?:[-*+•]|[0-9]{1,2}[.)])[ \t])"
_UNSEEN = re.compile(r"[\n\ud800-\udfff]")  # Wrapped lines are no ends, and sentencex refuses lone surrogates.
_LIST_NUMBER = re.compile(r"\s*[0-9]{1,3}[.)]\s*")
_CONTINUES_GRAPHEME = regex.compile(r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}]")
_PLAIN_END = r"[.!?][\"'”’)\]]?\s|[。！？][”’」』）]?"


def sentences(text: str, start: int, end: int) -> list[Span]:
    """The sentences of a paragraph, of any length. Each entry of a list starts a new one."""
    spans = []
    for entry_start, entry_end in split(text, start, end, _LIST_ENTRY):
        ends = (cut for cut in _ends(text, entry_start, entry_end) if not _CONTINUES_GRAPHEME.match(text, cut))
        cuts = [cut for cut in ends if not _LIST_NUMBER.fullmatch(text, entry_start, cut)]
        spans += between(text, [entry_start, *cuts, entry_end])
    return spans


def _ends(text: str, start: int, end: int) -> Iterator[int]:
    while start < end:
        stop = min(start + WINDOW_CHARACTERS, end)
        found = get_sentence_boundaries("en", _UNSEEN.sub(" ", text[start:stop]))  # Offsets are in code points.
        ends: list[int] = []
        for cut in [*(start + sentence["start_index"] for sentence in found[1:]), stop]:
            previous = ends[-1] if ends else start
            if cut - previous > SENTENCE_CHARACTERS:  # A stray quotation mark or bracket swallows sentences.
                ends += [first for first, _ in split(text, previous, cut, _PLAIN_END)[1:]]
            ends.append(cut)
        yield from ends[:-1]
        # The window's last sentence may be unfinished, so the next window takes it up again.
        start = ends[-2] if stop < end and len(ends) > 1 and ends[-2] > start else stop
