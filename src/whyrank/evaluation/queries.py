"""Queries by id: from JSON lines, tables, TREC topics, or plain text with one question a line."""

import html
import json
import re
from collections.abc import Callable, Iterator
from itertools import dropwhile
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from whyrank import limits
from whyrank.errors import InputError
from whyrank.evaluation.cases import STRICT, Problems, parse_id
from whyrank.evaluation.columns import QUERY, QUERY_ID, Columns, first_lines, mostly, read_columns, without_point
from whyrank.sources.files import read_lines, read_text, suffix
from whyrank.sources.tables import workbooks

Entry = tuple[int, object, object]  # A line number, an id (None if the file has none) and a text.

_ID = (*QUERY_ID, "number", "num", "no", "no.", "nr", "nr.")
COLUMNS = Columns({"id": _ID, "query": QUERY}, ("query",), {1: ("query",), 2: ("id", "query")})
LISTED = re.compile(r"\s*(\d+)(?:[.):,;]\s+|[:,;](?!\d))(.+)")
TOPIC = re.compile(r"<top(?:ic)?(\s[^<>]*)?>", re.IGNORECASE)
TOPIC_TAGS = "top|topics?|num|title|query|question|desc|description|narr|narrative|dom|smry|con|fac|def|head|subtopic"
TOPIC_TAG = re.compile(rf"<(/?(?:{TOPIC_TAGS}))(?:\s[^<>]*)?>", re.IGNORECASE)
TOPIC_LABEL = re.compile(r"^(?:number|topic|description)\s*:\s*", re.IGNORECASE)


def read_queries(
    path: str | PathLike[str],
    *,
    encoding: str = "utf-8",
    warn: Callable[[str], None] | None = None,
    problems: Problems = STRICT,
) -> dict[str, str]:
    """Texts by id, in the file's order. Queries without ids are numbered from 1, which `warn` is told."""
    path = Path(path)
    queries: dict[str, str] = {}
    earlier = len(problems.found)
    for line, given_id, text in _entries(path, encoding, problems):
        if given_id is None and problems.found[earlier:]:
            # Without ids, leaving a row out would shift every later label by one.
            raise InputError(problems.found[earlier].evidence)
        try:
            query_id = str(len(queries) + 1) if given_id is None else parse_id(given_id, "id")
            if not isinstance(text, str):
                raise InputError(f'query "{query_id}" has no text. Give each query an id and a text.')
            if len(text) > limits.QUERY_CHARACTERS:
                raise InputError(f"the query is longer than the limit of {limits.QUERY_CHARACTERS:,} characters.")
            if query_id in queries:
                raise InputError(f'the id "{query_id}" is used twice. Give each query an id of its own.')
        except InputError as error:
            problems.add(error.problem, path, line, case=str(given_id or ""))
            continue
        queries[query_id] = text.strip()
        if warn and given_id is None and len(queries) == 1:
            # A heading taken for a question would shift every label by one.
            warn(f'{path} has no ids, so its questions are numbered in order. Query 1 is "{queries["1"][:60]}".')
    problems.refuse_if_most(path, good=len(queries))
    if not queries:
        raise InputError("holds no queries. Write one question a line, or use a table or JSON lines.", file=path)
    return queries


def _entries(path: Path, encoding: str, problems: Problems) -> Iterator[Entry]:
    lines = first_lines(path, encoding)
    if suffix(path) in (".jsonl", ".ndjson", ".json") or mostly(lines[:1], r'\{\s*"'):
        return _json_entries(path, encoding, problems)
    if any(TOPIC.match(line) for line in lines) or (mostly(lines[:1], "<") and TOPIC.search("".join(lines))):
        return _topic_entries(read_text(path, encoding=encoding))
    header = any(len(COLUMNS.places(re.split("[,;\t]", line))) > 1 for line in lines)
    if header or suffix(path) in (".csv", ".tsv", *workbooks.SUFFIXES) or mostly(lines, r"[^\t]+\t"):
        return _table_entries(path, encoding, problems)
    return _line_entries(path, encoding)


def _table_entries(path: Path, encoding: str, problems: Problems) -> Iterator[Entry]:
    records = list(read_columns(path, COLUMNS, encoding=encoding, skip=problems.add_error))
    ids = [cells.get("id", "") for _, cells in records]
    if ids[1:] and _is_header(ids[0], records[0][1]["query"], ids[1:]):
        del records[0], ids[0]
    pointed = all(without_point(key) != key for key in ids)  # Beside 1.1, the id 1.0 is meant.
    for (line, cells), key in zip(records, ids, strict=True):
        yield line, without_point(key) if pointed else cells.get("id"), cells["query"] or None


def _is_header(key: str, text: str, below: list[str]) -> bool:
    """Whether a first row holds column names that we do not know, such as `Nummer,Frage` above numbered rows."""
    if not re.fullmatch(r"[^\d?]+", key + text) or len(text.split()) > 3 or not key:
        return False
    return "id" in COLUMNS.places([key, "query"]) or all(re.search(r"\d", other) for other in below)


def _line_entries(path: Path, encoding: str) -> Iterator[Entry]:
    """One question a line. If the lines are a numbered list, its numbers are the ids."""
    lines = list(dropwhile(lambda row: row[1].startswith("# "), read_lines(path, encoding=encoding)))
    if lines[1:] and lines[0][1].strip(": \r\n").lower() in ("query", "queries", "question", "questions"):
        del lines[0]
    listed = [(line, item[1], item[2]) for line, text in lines if (item := LISTED.match(text))]
    if len({number for _, number, _ in listed}) == len(lines):
        return iter(listed)
    return ((line, None, text) for line, text in lines)


def read_json_lines(path: Path, encoding: str, problems: Problems = STRICT) -> Iterator[tuple[int, Any]]:
    for number, line in read_lines(path, encoding=encoding):
        try:
            record = msgspec.json.decode(line)
            json.loads(line, object_pairs_hook=_refuse_repeats)
        except InputError as error:
            problems.add(error.problem, path, number, guards="forbidden" in line)
        except (msgspec.DecodeError, RecursionError) as error:
            problem = f"this is not JSON ({error}). Write one whole object on each line."
            problems.add(problem, path, number, guards="forbidden" in line)
        else:
            yield number, record


def _refuse_repeats(pairs: list[tuple[str, object]]) -> None:
    """Decoders keep only the last value, which would silently drop a label."""
    seen = set()
    for key, _ in pairs:
        if key in seen:
            raise InputError(f'the key "{key}" stands twice in one object. Keep one.')
        seen.add(key)


def _json_entries(path: Path, encoding: str, problems: Problems) -> Iterator[Entry]:
    for line, record in read_json_lines(path, encoding, problems):
        places = COLUMNS.places(list(record)) if isinstance(record, dict) else {}
        if not places:
            problems.add('this is no query. Write {"_id": "1", "text": "a question"}.', path, line)
            continue
        values = list(record.values())
        yield line, values[places["id"]] if "id" in places else None, values[places["query"]]


def _topic_entries(text: str) -> Iterator[Entry]:
    """A field runs to the next tag, which reads the classic style and the one with closing tags alike."""
    openings = list(TOPIC.finditer(text))
    line, position = 1, 0
    for opening, end in zip(openings, [*(later.start() for later in openings[1:]), len(text)], strict=False):
        line, position = line + text.count("\n", position, opening.start()), opening.start()
        pieces = TOPIC_TAG.split(text[opening.end() : end])
        fields = {tag.lower(): _topic_field(body) for tag, body in zip(pieces[1::2], pieces[2::2], strict=True)}
        attribute = re.search(r"""number\s*=\s*["']([^"']*)""", opening[1] or "")
        number = attribute[1] if attribute else fields.get("num", "")
        # The early tracks number a topic 051, and its judgements 51.
        number = re.sub(r"^0+(?=\d+$)", "", number) if "number:" in "".join(pieces[:5]).lower() else number
        yield line, number, fields.get("title") or fields.get("query") or fields.get("desc") or None


def _topic_field(body: str) -> str:
    unescaped = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), body)
    return TOPIC_LABEL.sub("", " ".join(unescaped.split()))
