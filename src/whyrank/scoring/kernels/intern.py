"""Numbers distinct tokens with an open-addressing hash table, so that each is stemmed only once.

A slot holds a key and a token's number. A token of up to 8 bytes is its own key. A longer one has a hash with the low
byte 0xFF, which starts no UTF-8 text, and is compared with its stored spelling.
"""

import numpy as np

from whyrank.scoring.kernels.instructions import prefetch
from whyrank.scoring.kernels.jit import Array, Whole, inlined, kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 divided by the golden ratio.
_ALL = np.uint64(0xFFFFFFFFFFFFFFFF)
_ONE = np.uint64(1)
_AHEAD = 12  # A token's slot is fetched so many tokens before it is needed.


@inlined
def _key(octets: Array, start: Whole, end: Whole) -> np.uint64:
    """`octets[i]` is the 8 bytes from byte i, as one little-endian number."""
    if end - start <= 8:
        return np.uint64(octets[start] & (_ALL >> np.uint64(64 - 8 * (end - start))))
    key = octets[end - 8]
    for place in range(start, end - 8, 8):
        key = (key * _MIXER) ^ (key >> np.uint64(29)) ^ octets[place]
    return np.uint64(((key * _MIXER) ^ (key >> np.uint64(29))) | np.uint64(0xFF))


@inlined
def _home(key: np.uint64, mask: np.uint64) -> np.uint64:
    return (((key ^ (key >> np.uint64(32))) * _MIXER) >> np.uint64(32)) & mask


@inlined
def _spelled(text: Array, start: Whole, end: Whole, spellings: Array, first: Whole) -> bool:
    for offset in range(end - start):
        if text[np.uint64(start + offset)] != spellings[np.uint64(first + offset)]:
            return False
    return bool(spellings[first + end - start] == 0)


@kernel
def intern(
    text: Array, octets: Array, spans: Array, numbers: Array, slots: Array, spellings: Array, used: Array
) -> int:
    """Write each token's number, until the table is half full or `spellings` is. Returns how many were written.

    The second word of a slot holds the offset of the spelling above the number. `used` counts tokens and their bytes.
    """
    mask = np.uint64(len(slots) - 1)
    for token in range(len(spans)):
        ahead = min(token + _AHEAD, len(spans) - 1)
        prefetch(slots, 2 * _home(_key(octets, np.int64(spans[ahead, 0]), np.int64(spans[ahead, 1])), mask))
        start, end = np.int64(spans[token, 0]), np.int64(spans[token, 1])
        key = _key(octets, start, end)
        slot = _home(key, mask)
        while slots[slot, 0] != 0:
            if slots[slot, 0] == key and (
                end - start <= 8 or _spelled(text, start, end, spellings, np.int64(slots[slot, 1] >> np.uint64(32)))
            ):
                break
            slot = (slot + _ONE) & mask
        if slots[slot, 0] == 0:
            first = used[1]
            if 2 * used[0] >= len(slots) or first + end - start >= len(spellings):
                return token
            for offset in range(end - start):
                spellings[first + offset] = text[start + offset]
            spellings[first + end - start] = 0
            slots[slot, 0], slots[slot, 1] = key, (first << 32) | used[0]
            used[0], used[1] = used[0] + 1, first + end - start + 1
        numbers[token] = slots[slot, 1] & np.uint64(0xFFFFFFFF)
    return len(spans)


@kernel
def rehash(slots: Array, larger: Array) -> None:
    mask = np.uint64(len(larger) - 1)
    for old in range(len(slots)):
        if slots[old, 0] != 0:
            slot = _home(slots[old, 0], mask)
            while larger[slot, 0] != 0:
                slot = (slot + _ONE) & mask
            larger[slot, 0], larger[slot, 1] = slots[old, 0], slots[old, 1]
