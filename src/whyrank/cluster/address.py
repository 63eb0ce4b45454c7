"""Where a published index lives: `http(s)://HOST:PORT[,HOST:PORT...]/NAME`."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from whyrank.errors import InputError

_URL = re.compile(r"\s*(https?)://(.*)", re.IGNORECASE | re.DOTALL)
# Also a mistyped or missing scheme: taken for a path, such a URL would be repeated in messages, with its password.
_MEANT_AS_URL = re.compile(r"\s*([a-z][a-z0-9+]+://|https?:/|[^/\s:]+:[^/\s]+@[\w.-]+:\d+/)", re.IGNORECASE)
_WITHOUT_SCHEME = re.compile(r"\s*((\[[\w:]+\]|[\w.-]+):\d{2,5},?)+(/[^/\s]*)?/?\s*")
# No wildcard, comma or leading dot: a name must never stand for several indexes, or for one of the cluster's own.
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,199}")
_FORM = "Write http(s)://HOST:PORT/NAME, as in http://127.0.0.1:9200/notes."


@dataclass(frozen=True)
class Address:
    scheme: str
    nodes: tuple[tuple[str, int], ...]
    name: str

    def __str__(self) -> str:
        nodes = (f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.nodes)
        return f"{self.scheme}://{','.join(nodes)}/{self.name}"


def is_url(target: object) -> bool:
    """Also for HOST:PORT/NAME, unless a file has that name, so that the missing scheme can be pointed out."""
    if not isinstance(target, str):
        return False
    return bool(_MEANT_AS_URL.match(target) or (_WITHOUT_SCHEME.fullmatch(target) and not os.path.lexists(target)))


def parse_address(url: str) -> Address:
    """No message repeats the URL, since a mistyped one may hold a password anywhere.

    >>> print(parse_address("HTTPS://one,two:9201/notes/"))
    https://one:443,two:9201/notes
    """
    if "@" in url or "?" in url:
        raise InputError(
            "A cluster's URL must hold no credentials and no parameters. "
            "Set WHYRANK_OPENSEARCH_USER and WHYRANK_OPENSEARCH_PASSWORD instead."
        )
    parts = _URL.match(url)
    if parts is None and _WITHOUT_SCHEME.fullmatch(url):
        raise InputError(f"A cluster's URL starts with http:// or https://. {_FORM}")
    if parts is None:
        raise InputError(f"That is not the URL of a cluster. {_FORM}")
    if "://" in parts[2]:
        raise InputError("Write the scheme once, before the first node, as in http://one:9200,two:9200/notes.")
    scheme = parts[1].lower()
    nodes, _, name = parts[2].strip().rstrip("/").partition("/")
    if not _NAME.fullmatch(name):
        raise InputError(f"The URL must end in a name of up to 200 small letters, digits and . _ -. {_FORM}")
    return Address(scheme, tuple(_node(text, scheme) for text in nodes.split(",")), name)


def _node(text: str, scheme: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{text.strip()}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not re.fullmatch(r"[\w.:-]+", host):
        raise InputError(f"The URL has no valid host and port. {_FORM}")
    return host, port or (443 if scheme == "https" else 80)
