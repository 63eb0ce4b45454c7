"""Raised characters, such as note marks and exponents, written so that they do not fuse with the word before them."""

import re
import unicodedata

START, END = "\ufdd0", "\ufdd1"  # A reader puts these noncharacters around raised text.
LEAST_RISE = 4  # In half points. Converters from PDF shift plain text by less.

_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_RAISED = re.compile(rf"{START}([^{START}{END}]*){END}|(⁻?[{_DIGITS}]+)")
_ORDINAL = re.compile(r"st|nd|rd|th|e|er|re|ère|ème|nde?|o|a", re.IGNORECASE)
_UNIT = re.compile(r"(?<![^\W\d])(?:[kcdmµμ]?m|ft|in|yd|mi|s|[^\W\d_])$")


def marked(text: str) -> str:
    return f"{START}{text}{END}" if text else ""


def spelt(text: str) -> str:
    """The text with its raised parts as a person would type them.

    >>> spelt(f"rye{marked('12')}, 10⁶ spores, the 1{marked('st')} of 5 m{marked('2')}, {marked('3')}Ibid.")
    'rye^12, 10^6 spores, the 1st of 5 m², 3 Ibid.'
    """
    if text.isascii():
        return text
    text = re.sub(f"([{START}{END}])\\1+", r"\1", text) if START in text else text  # Raised within raised.
    return _RAISED.sub(_spell, text.replace(END + START, "")).replace(START, "").replace(END, "")


def _spell(found: re.Match[str]) -> str:
    raised = found[1] if found[2] is None else unicodedata.normalize("NFKC", found[2])
    before, after = found.string[max(found.start() - 4, 0) : found.start()], found.string[found.end() : found.end() + 1]
    if before[-1:].isdigit() and _ORDINAL.fullmatch(raised.strip()):
        return raised
    if raised in ("2", "3") and _UNIT.search(before):
        return _DIGITS[int(raised)] + " " * after.isalnum()
    joins = before[-1:].isalnum() or (before[-1:] in (".", ",", ":", ";") and before[-2:-1].isalnum())
    caret = "^" if joins and raised.lstrip("+-−")[:1].isalnum() else ""
    return caret + raised + " " * (raised[-1:].isalnum() and after.isalnum())
