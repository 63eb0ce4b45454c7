"""When two names, versions or values are the same. Each is compared whole, never by a prefix."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from whyrank.text.tokens import fold

_HAN = "\u3400-\u4dbf\u4e00-\u9fff"
_SPACE_BY_HAN = re.compile(f"(?<=[{_HAN}]) | (?=[{_HAN}])")
_VERSION = re.compile(r"(?:version ?|v\.? ?|第|版本)?(\d.*?)(?:\.0)*(?:版本?)?")


def has_han(text: str) -> bool:
    return re.search(f"[{_HAN}]", text) is not None


def plain(text: str) -> str:
    """
    >>> plain(" Kiln  Ａ1 "), plain("青窑 A1")
    ('kiln a1', '青窑a1')
    """
    return _SPACE_BY_HAN.sub("", " ".join(fold(text).split()))


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """
    >>> name_key("Max_Temperature") == name_key("max temperature")
    True
    """
    return plain(name.replace("_", " ").replace("-", " "))


def version_key(version: str) -> str:
    """
    >>> [version_key(version) for version in ("V2", "2.0", "第2版", "3.10", "Spring")]
    ['2', '2', '2', '3.10', 'spring']
    """
    text = plain(version)
    match = _VERSION.fullmatch(text)
    return match[1] if match else text


def value_key(value: str) -> str:
    """Letter case counts beside a number, where it may be a unit's.

    >>> value_key("Red") == value_key("red"), value_key("5 mW") == value_key("5 MW")
    (True, False)
    """
    if not any(map(str.isdigit, value)):
        return plain(value)
    return _SPACE_BY_HAN.sub("", " ".join(unicodedata.normalize("NFKC", value).split()))


def as_text(value: Any) -> str:
    """A column's value as an answer; empty for one that is missing or nested."""
    if isinstance(value, list):
        return ", ".join(filter(None, map(as_text, value)))
    if value is None or isinstance(value, dict):
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value).strip()
