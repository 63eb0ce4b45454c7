"""Files that are never documents, known by their content whatever they are called: secrets, and what whyrank wrote.

Labels, reports and logs repeat the questions, and quote documents that a policy may exclude.
"""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from whyrank.errors import InputError
from whyrank.model import Document

HEAD_BYTES = 16_384

_SECRET_NAME = re.compile(
    r"""(id_(rsa|dsa|ecdsa|ed25519)(_sk)? | _?netrc | htpasswd | kubeconfig | pgpass(\.conf)? | credentials
    | .*\.(p12|pfx|ppk|jks|keystore|kdbx|env) | (credentials|passwords)\.(txt|csv)
    | (.*[._-])?(credentials|secrets)\.(json|ya?ml|toml|ini) | client_secret.*\.json)(\.(gz|bak|old))?""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_KEY_HEADER = r"----[- ]BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?[- ]----"
# A manual may show the header, but not with a key after it.
_KEY = re.compile(
    _KEY_HEADER + r"""(?:[\w-]{1,20}: [^\n\\]{0,200}|\\++[rn]|//|[\s"'+,>#*\\]++){0,40}+(?:\\?[A-Za-z0-9+/]){60}"""
    r"|AGE-SECRET-KEY-1[0-9A-Z]{58}|Private-Lines: \d+(?:\\[rn]|\s)++[A-Za-z0-9+/]{40}"
)
_KEY_SIGNS = ("PRIVATE KEY", "AGE-SECRET-KEY-1", "Private-Lines: ")
_HOLDERS = (str, list, dict)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_SECRET_STARTS = (
    _KEY_HEADER,
    r"PuTTY-User-Key-File-",
    r"(#.*\n)*+AGE-SECRET-KEY-1",
    r"([#;].*\n|\s)*+\[[^\]\n]+\]\s++((\[.*+|[\w .-]++=.*+)\s++)*?(?i:aws_secret_access_key|password) *= *\S",
    r"machine\s+\S+\s+login\s+\S+\s+password\s",  # netrc
    r"(https?://[^\s:/@]+:[^\s@]+@\S+\s*)++\Z",  # git's stored credentials
    r"(?=(#.*|(export )?[A-Z]\w*=.*|\s)*+\Z)"  # dotenv
    r"(.*+\n)*?(export )?(?=\w*?(PASSWORD|SECRET|TOKEN|API_KEY))\w++=[^\s$]",
    r'\{\s*"type": *"(service_account|authorized_user)",[^{}]*"(private_key|refresh_token)"',
    r'(?i:[\w ,"]{0,60}access key id"?,"?secret access key|(name,)?"?url"?,"?username"?,"?password)',
)
_SECRET_START = re.compile("|".join(_SECRET_STARTS))

_OWN_NAME = re.compile(
    r"whyrank\.(toml|lock)|whyrank-(answers\.toml|(questions|ranker)\.json)|(.*\.)?cases\.jsonl(\.gz)?",
    re.IGNORECASE | re.DOTALL,
)
_OWN_STARTS = (
    r"WHYRANK( TOKEN MEANS)?\n",
    r"<!-- Written by whyrank",
    r'(?s:<!doctype html>.{0,600}?<meta name="generator" content="whyrank)',
    r"(?s:<!doctype html>.{0,200}?style-src 'unsafe-inline'; .{0,80}?base-uri 'none'; form-action 'none'.>\s+<meta)",
    r"(?s:# Retrieval report\s+- .*?\n\| run \|)",
    r"([^\t\n]++\tQ0\t[^\t\n]++\t|\S+ Q0 \S+ )\d+\s[-+.\deinf]+\s\S+\r?$",  # A TREC run.
    r'token,d1[,\r]|\{\n"\w+": \[-?\d\.\d+(e-\d+)?[,\]]',  # A model's export.
)
_OWN_START = re.compile("|".join(_OWN_STARTS), re.MULTILINE)
_OWN_JSON = re.compile(
    r'"(index_version|cases_hash|settings_hash)": ?"[0-9a-f]{16}|"trained_queries": ?\[|"event": ?"feedback", ?"id"'
    r'|\A\{\s*"format": ?\d+,\s*("questions"|"weights"|"index_version"|"event"|"checksum")|\A\{"query_id":.*"hits":'
)
_JSON_KEY = re.compile(r'"(\w+)": ?')
_CASE_KEYS = frozenset(("format", "id", "query", "split", "history", "where", "count", "thumbs_up", "thumbs_down"))
_LABEL_KEYS = frozenset(("relevant", "spans", "forbidden"))
_QUERY_COLUMNS = frozenset(("query", "queryid", "qid"))
_LABEL_COLUMNS = frozenset(("docid", "corpusid", "docno")), frozenset(("rating", "grade", "relevance", "score"))


def is_secret(name: str, head: str = "") -> bool:
    """Whether a file of this name, which starts with `head`, is a private key or credentials."""
    return bool(_SECRET_NAME.fullmatch(name)) or holds_secret(name, head)


def holds_secret(name: str, head: str) -> bool:
    """By its content alone. Among a file's many records, one that quotes a key does not make it so."""
    return bool(_SECRET_START.match(head)) or (not re.search(r"(?i)\.(jsonl|ndjson)", name) and _holds_key(head))


def is_secret_document(document: Document) -> bool:
    """As it was read: so also far down a file, and in a format whose bytes do not show it."""
    for value in document.metadata.values():
        if isinstance(value, _HOLDERS) and _holds_key(str(value)):
            return True
    text = document.text
    return _holds_key(text) or (len(text) > HEAD_BYTES and bool(_SECRET_START.match(text)))


def may_hold_key(content: bytes) -> bool:
    return any(sign.encode() in content for sign in _KEY_SIGNS)


def without_keys(record: str) -> str:
    """A line of JSON in which each string has lost its keys. One that is cut short takes the rest of its string."""

    def cleared(string: re.Match[str]) -> str:
        text, kept, start = string[0], [], 0
        while key := _KEY.search(text, start):
            kept += [text[start : key.start()], "[a private key, left out]"]
            end = re.compile(r'----[- ]END [A-Z0-9 ]*[- ]----|(?="?\Z)').search(text, key.end())
            start = end.end() if end else len(text)
        return "".join([*kept, text[start:]])

    return _JSON_STRING.sub(cleared, record) if _holds_key(record) else record


def _holds_key(text: str) -> bool:
    pem, age, putty = _KEY_SIGNS  # This sees every record, and a loop would double its time.
    return (pem in text or age in text or putty in text) and bool(_KEY.search(text))


def is_output(name: str, head: str = "") -> bool:
    """Whether it is whyrank's settings, or labels, a report, a run, a log, a lock or something learned."""
    if _OWN_NAME.fullmatch(name) or _OWN_START.match(head):
        return True
    line = head.partition("\n")[0]
    if line.startswith("{"):
        keys = set(_JSON_KEY.findall(line)) if '"query"' in line else set()
        is_case = "query" in keys and "text" not in keys and bool(keys <= _CASE_KEYS or keys & _LABEL_KEYS)
        return is_case or bool(_OWN_JSON.search(head))
    columns = set(re.split(r"[,;\t|]", re.sub(r'[ "\r_-]', "", line[:500].lower())))
    is_report = columns >= {"run", "id", "query", "status"}
    return is_report or bool(columns & _QUERY_COLUMNS and all(columns & names for names in _LABEL_COLUMNS))


def head_of(path: str | Path) -> str:
    """Empty for a file that cannot be read, whose reader will say what is wrong."""
    name = os.fspath(path).lower()
    with suppress(OSError, EOFError, zlib.error):
        with gzip.open(path) if name.endswith(".gz") else open(path, "rb", buffering=0) as file:  # noqa: PTH123
            start = file.read(HEAD_BYTES)
        return _first_strings(path) if name.endswith(".xlsx") else decoded(start)
    return ""


def decoded(content: bytes) -> str:
    """The head of a file with this content."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content[:HEAD_BYTES].decode("utf-16" if wide else "utf-8-sig", "replace")


def _first_strings(workbook: str | Path) -> str:
    """As one row of CSV. A workbook lists its texts in the order in which they came, so a header's come first."""
    import zipfile

    with suppress(zipfile.BadZipFile, KeyError, RuntimeError, ValueError), zipfile.ZipFile(workbook) as package:
        strings = "xl/sharedStrings.xml"
        with package.open(strings if strings in package.namelist() else "xl/worksheets/sheet1.xml") as part:
            return ",".join(re.findall(r"<t(?: [^>]*)?>([^<]*)</t>", decoded(part.read(HEAD_BYTES)))[:12])
    return ""


def refuse_overwriting_document(output: str | os.PathLike[str], sources: Iterable[str | os.PathLike[str]]) -> None:
    """Call this before writing `output`. Within the sources, it may replace only an earlier output."""
    real = Path(os.path.realpath(output))
    if not (os.path.isfile(real) and real.stat().st_size) or is_output(real.name, head_of(real)):  # noqa: PTH113
        return
    for source in sources:
        if real.is_relative_to(os.path.realpath(source)):
            raise InputError(f"is a document of {source}, and would be lost. Choose another name.", file=output)
