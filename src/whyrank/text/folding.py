"""Make equivalent spellings equal."""

import re
import unicodedata

# Soft hyphens, joiners, direction marks, variation selectors and the BOM are invisible, and must not cut a word.
_INVISIBLE = "\u00ad\u034f\u200c-\u200f\u202a-\u202e\u2060-\u2064\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef"
# NFKC would spell the trade marks as letters, glued to their word.
_REPLACED = {"’": "'", "ʼ": "'", "™": " ", "℠": " "}
_SPECIAL = re.compile(f"[{_INVISIBLE}{''.join(_REPLACED)}]")


def normalise(text: str) -> str:
    """As `fold`, but letter case stays."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", _SPECIAL.sub(lambda match: _REPLACED.get(match[0], ""), text))


def fold(text: str) -> str:
    """Unicode normalisation (NFKC) and case folding.

    >>> fold("Straße İzmir ４７ cre\\u0300me")
    'strasse izmir 47 crème'
    """
    if text.isascii():
        return text.lower()
    # Case folding leaves the dot of İ behind as a mark, and takes some letters apart: hence the second pass.
    folded = normalise(text).casefold().replace("i\u0307", "i")
    return unicodedata.normalize("NFC", folded)
