"""Finds the tokens of folded UTF-8 text: what `text.phrases.tokens_in_order` gives, compiled."""

import numpy as np

from whyrank.scoring.kernels.jit import Array, inlined, kernel, leaf

OTHER, LETTER, MARK, UNSPACED, HAN = range(5)
_UNDERSCORE, _DOT, _APOSTROPHE, _PLUS, _HASH = b"_.'+#"
_HYPHEN, _AMPERSAND, _COMMA, _SLASH = b"-&,/"

# What the `auto` analyzer needs to know of a byte, as bits.
DIGIT, ALPHA, SIGN, BEFORE_SIGN, SYMBOL, OPERATOR, VISIBLE = (1 << bit for bit in range(7))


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


@leaf
def _joins(text: Array, place: int, bits: Array) -> bool:
    """Whether the byte here joins two words into a name: dry-run, AT&T, 1,000, I/O."""
    joint = text[np.uint64(place)]
    if joint == _COMMA:
        thousands = bits[text[place - 1]] & bits[text[place + 1]] & bits[text[place + 2]] & bits[text[place + 3]]
        return bool(thousands & ~bits[text[place + 4]] & DIGIT)
    if joint == _SLASH:
        letters = bits[text[place - 1]] & bits[text[place + 1]] & ALPHA
        return bool(letters != 0 and (bits[text[place - 2]] | bits[text[place + 2]]) & (ALPHA | DIGIT) == 0)
    return bool(joint == _HYPHEN or joint == _AMPERSAND)  # noqa: SIM109


@leaf
def _name_end(text: Array, end: int, classes: Array, bits: Array) -> int:
    while _joins(text, end, bits):
        kind, after = _read(text, end + 1, classes)
        if kind != LETTER:
            break
        end = _word_end(text, after, classes)
    return end


@leaf
def _signed_start(text: Array, place: int, done: int, bits: Array) -> int:
    """Where the signs begin that belong to the word here. No token reaches past `done`."""
    start = place
    while start > max(done, place - 2) and bits[text[start - 1]] & SIGN:
        start -= 1
    return place if bits[text[start - 1]] & BEFORE_SIGN or bits[text[place]] & DIGIT else start


@leaf
def _operator_end(text: Array, place: int, bits: Array) -> int:
    """`place` again, unless an operator stands here."""
    end, seen = place, 0
    while end < place + 3 and bits[text[end]] & SYMBOL:
        end, seen = end + 1, seen | bits[text[end]]
    alone = not (bits[text[place - 1]] | bits[text[end]]) & VISIBLE
    return end if alone and seen & OPERATOR and end - place > 1 else place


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
def scan(text: Array, text_ends: Array, classes: Array, bits: Array, spans: Array, token_counts: Array) -> int:
    """Write each token's byte span, and each text's number of tokens. Spaces follow every text, and end the array.

    With `bits`, tokens are cut as the `auto` analyzer cuts them, and otherwise as the general one does.
    """
    place = count = done = 0
    names = len(bits) > 0
    for number in range(len(text_ends)):
        before = count
        while place < text_ends[number]:
            kind, after = _read(text, place, classes)
            if kind == LETTER:
                end = _word_end(text, after, classes)
                if names and text[np.uint64(end)] != 32:
                    end = _name_end(text, end, classes, bits)
                if names and text[place - 1] != 32:
                    place = _signed_start(text, place, done, bits)
                spans[count, 0], spans[count, 1] = place, end
                place, done, count = end, end, count + 1
            elif kind >= UNSPACED:
                place, count = _unspaced_run(text, place, classes, spans, count)
            elif names and bits[text[np.uint64(place)]] & SYMBOL:
                end = _operator_end(text, place, bits)
                if end > place:
                    spans[count, 0], spans[count, 1] = place, end
                    done, count = end, count + 1
                place = max(end, after)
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
