"""Finds the tokens of folded UTF-8 text: what `text.phrases.tokens_in_order` gives, compiled."""

import numpy as np

from whyrank.scoring.kernels.jit import Array, inlined, kernel

OTHER, LETTER, MARK, UNSPACED, HAN = range(5)
_UNDERSCORE, _DOT, _APOSTROPHE, _PLUS, _HASH = b"_.'+#"


@inlined
def _read(text: Array, place: int, classes: Array) -> tuple[int, int]:
    """The class of the character at `place`, and where the next one starts."""
    lead = np.int64(text[np.uint64(place)])
    if lead < 0x80:
        return classes[np.uint64(lead)], place + 1
    width = 2 + int(lead >= 0xE0) + int(lead >= 0xF0)
    point = lead & (0x7F >> width)
    for offset in range(1, width):
        point = (point << 6) | (text[np.uint64(place + offset)] & 0x3F)
    return classes[np.uint64(point)], place + width


@inlined
def _word_end(text: Array, place: int, classes: Array) -> int:
    while True:
        kind, after = _read(text, place, classes)
        if kind == LETTER or kind == MARK:  # noqa: SIM109
            place = after
            continue
        joint = text[np.uint64(place)]
        if joint == _UNDERSCORE:
            while text[after] == _UNDERSCORE:
                after += 1
        elif joint == _PLUS:
            return place + 2 if text[after] == _PLUS else place
        elif joint == _HASH:
            return place if _read(text, after, classes)[0] == LETTER else after
        elif joint != _DOT and joint != _APOSTROPHE:
            return place
        if _read(text, after, classes)[0] != LETTER:
            return place
        place = after


@kernel
def _unspaced_run(text: Array, place: int, classes: Array, spans: Array, count: int) -> tuple[int, int]:
    previous = -1
    kind, end = _read(text, place, classes)
    while kind >= UNSPACED:
        following, after = _read(text, end, classes)
        while following == MARK:
            end = after
            following, after = _read(text, end, classes)
        if previous >= 0:
            spans[count, 0], spans[count, 1] = previous, end
            count += 1
        if kind == HAN or (previous < 0 and following < UNSPACED):
            spans[count, 0], spans[count, 1] = place, end
            count += 1
        previous, place, kind, end = place, end, following, after
    return place, count


@kernel
def scan(text: Array, text_ends: Array, classes: Array, spans: Array, token_counts: Array) -> int:
    """Write each token's byte span, and each text's number of tokens. A space follows every text."""
    place = count = 0
    for number in range(len(text_ends)):
        before = count
        while place < text_ends[number]:
            kind, after = _read(text, place, classes)
            if kind == LETTER:
                end = _word_end(text, after, classes)
                spans[count, 0], spans[count, 1] = place, end
                place, count = end, count + 1
            elif kind >= UNSPACED:
                place, count = _unspaced_run(text, place, classes, spans, count)
            else:
                place = after
        token_counts[number] = count - before
    return count


@kernel
def lower_ascii(text: Array) -> Array:
    lowered = np.empty(len(text), np.uint8)
    for place in range(len(text)):
        lowered[place] = text[place] | (np.uint8(text[place] - 65) < 26) << 5
    return lowered
