"""Work on many strings at once. Each string ends with NUL, and string s starts at `bounds[s]`."""

import numpy as np

from whyrank.scoring.kernels.jit import Array, kernel

_CRC32_POLYNOMIAL = 0xEDB88320


@kernel
def crc32(spellings: Array, bounds: Array) -> Array:
    """The twin of `zlib.crc32`, for each string."""
    table = np.arange(256)
    for _ in range(8):
        for byte in range(256):
            table[byte] = (table[byte] >> 1) ^ (_CRC32_POLYNOMIAL * (table[byte] & 1))
    hashes = np.empty(len(bounds) - 1, np.uint32)
    for string in range(len(hashes)):
        crc = 0xFFFFFFFF
        for place in range(bounds[string], bounds[string + 1] - 1):
            crc = table[(crc ^ spellings[place]) & 0xFF] ^ (crc >> 8)
        hashes[string] = crc ^ 0xFFFFFFFF
    return hashes


@kernel
def gather(spellings: Array, bounds: Array, chosen: Array) -> Array:
    """The chosen strings, end to end."""
    size = 0
    for string in chosen:
        size += bounds[string + 1] - bounds[string]
    gathered, size = np.empty(size, np.uint8), 0
    for string in chosen:
        for place in range(bounds[string], bounds[string + 1]):
            gathered[size] = spellings[place]
            size += 1
    return gathered
