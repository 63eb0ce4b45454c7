"""Questions without labels: from JSON lines, the query log, tables, TREC topics, or a text with one on each line."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import chain, dropwhile
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from whyrank import limits
from whyrank.errors import InputError
from whyrank.evaluation.cases import (
    HISTORY,
    NO,
    STRICT,
    WHERE,
    YES,
    Case,
    Problems,
    default_id,
    own_policy,
    parse_history,
    parse_id,
)
from whyrank.evaluation.columns import (
    NUMBER,
    QUERY,
    QUERY_ID,
    Columns,
    first_lines,
    mostly,
    read_columns,
    without_point,
)
from whyrank.model import Turn
from whyrank.sources.files import read_lines, read_text, suffix
from whyrank.sources.tables import workbooks

LOG_FORMAT = 1

_ID = (*QUERY_ID, "number", "num", "no", "no.", "nr", "nr.")
_SEARCHED = ("search term", "search terms", "search query", "search", "top queries", "user question", "user query")
_COUNT = ("count", "total searches", "searches", "search count", "query count", "frequency", "freq", "times asked")
_EVENTS = ("number of searches", "num searches", "total count", "event count", "impressions", "requests")
COLUMNS = Columns(
    {
        "id": _ID,
        "query": (*QUERY, *_SEARCHED, "keyword", "term", "prompt", "message"),
        "count": (*_COUNT, *_EVENTS, "asked", "times", "occurrences", "total unique searches", "volume", "total", "n"),
        "up": ("thumbs up", "up", "upvotes", "likes", "positive", "👍"),
        "down": ("thumbs down", "down", "downvotes", "dislikes", "negative", "not helpful", "unhelpful", "👎"),
        "thumb": ("thumb", "thumbs", "feedback", "user feedback", "vote", "helpful", "was helpful"),
        HISTORY: (HISTORY,),
        WHERE: (WHERE,),
    },
    ("query",),
    {1: ("query",), 2: ("id", "query")},
)
_TOTALS = ("total", "totals", "grand total", "sum")
_PLACEHOLDERS = ("(not set)", "(not provided)", "(other)", "(empty)")  # Of analytics, for searches that they lack.
_THUMBS = dict.fromkeys((*YES, "up", "thumbsup", "like", "good", "helpful", "positive", "1", "+1", "👍"), "up")
_THUMBS |= dict.fromkeys(("no", "n", "false", "down", "thumbsdown", "dislike", "bad", "negative", "-1", "👎"), "down")
_THUMBS |= dict.fromkeys(("nothelpful", "unhelpful"), "down")
LISTED = re.compile(r"\s*(\d+)(?:[.):,;]\s+|[:,;](?!\d))(.+)")
_COUNTED = re.compile(r"(?=[ \d]{4,7} ) +(\d+) (.+)")  # As `uniq -c` writes it.
_SAME_VISIT = 600  # Seconds.
_LOG_LINE = re.compile(r'^\W?\{.{0,40}"event":\s*"(search|feedback)"')
TOPIC = re.compile(r"<top(?:ic)?(\s[^<>]*)?>", re.IGNORECASE)
TOPIC_TAGS = "top|topics?|num|title|query|question|desc|description|narr|narrative|dom|smry|con|fac|def|head|subtopic"
TOPIC_TAG = re.compile(rf"<(/?(?:{TOPIC_TAGS}))(?:\s[^<>]*)?>", re.IGNORECASE)
TOPIC_LABEL = re.compile(r"^(?:number|topic|description)\s*:\s*", re.IGNORECASE)


class Question(msgspec.Struct):
    """One that people asked `count` times. A thumb or a click is a hint, and never a label."""

    id: str
    query: str
    count: int = 1
    up: int = 0
    down: int = 0
    clicks: tuple[str, ...] = ()  # The ids of hits.
    history: tuple[Turn, ...] = ()
    policy: tuple[str, ...] = ()
    hits: tuple[str, ...] = ()  # Their documents' ids, as last logged.
    k: int | None = None  # How many were asked for then.
    weak: bool | None = None  # Its support, as last logged.

    def as_case(self) -> Case:
        extra = {HISTORY: msgspec.to_builtins(list(self.history)), WHERE: list(self.policy)}
        return Case(self.id, self.query, extra={key: value for key, value in extra.items() if value})


class Entry(NamedTuple):
    line: int
    id: object  # None if the file has none.
    text: object
    further: Mapping[str, Any] = {}  # Its other fields, under their names in `COLUMNS`.


def read_queries(
    path: str | PathLike[str],
    *,
    encoding: str = "utf-8",
    warn: Callable[[str], None] | None = None,
    problems: Problems = STRICT,
) -> dict[str, str]:
    """Texts by id, in the file's order."""
    asked = read_questions(path, encoding=encoding, warn=warn, problems=problems, numbered=True)
    return {question.id: question.query for question in asked}


def read_questions(
    path: str | PathLike[str],
    *,
    encoding: str = "utf-8",
    warn: Callable[[str], None] | None = None,
    problems: Problems = STRICT,
    numbered: bool = False,
) -> list[Question]:
    """In the file's order. A question without an id gets one from its text, and its repeats are added up.

    If they are to meet qrels, such questions are `numbered` from 1 instead, which `warn` is told.
    """
    path, earlier = Path(path), len(problems.found)
    if is_log(path, encoding):
        return _logged(path, encoding)
    questions: dict[str, Question] = {}
    for entry in _entries(path, encoding, problems):
        by_number = numbered and entry.id is None
        if by_number and problems.found[earlier:]:
            # Without ids, leaving a row out would shift every later label by one.
            raise InputError(problems.found[earlier].evidence)
        try:
            question = _question(entry, str(len(questions) + 1) if by_number else entry.id)
            if entry.id is not None and question.id in questions:
                raise InputError(f'the id "{question.id}" is used twice. Give each query an id of its own.')
        except InputError as error:
            problems.add(error.problem, path, entry.line, case=str(entry.id or ""))
            continue
        _add(questions, question)
        if warn and by_number and len(questions) == 1:
            # A heading taken for a question would shift every label by one.
            warn(f'{path} has no ids, so its questions are numbered in order. Query 1 is "{question.query[:60]}".')
    problems.refuse_if_most(path, good=len(questions))
    if not questions:
        raise InputError("holds no queries. Write one question a line, or use a table or JSON lines.", file=path)
    return list(questions.values())


def together(files: Iterable[Iterable[Question]]) -> list[Question]:
    """The questions of several files, such as a rotated log's. Ids of their own mean nothing in another file."""
    questions: dict[str, Question] = {}
    for asked in chain.from_iterable(files):
        _add(questions, replace(asked, id=_id_by_content(asked)))
    return list(questions.values())


def _question(entry: Entry, given_id: object) -> Question:
    own_id, further = None if given_id is None else parse_id(given_id, "id"), entry.further
    if not isinstance(entry.text, str):
        raise InputError(f'query "{own_id or entry.line}" has no text. Give each query an id and a text.')
    if len(entry.text) > limits.QUERY_CHARACTERS:
        raise InputError(f"the query is longer than the limit of {limits.QUERY_CHARACTERS:,} characters.")
    question = Question("", entry.text.strip())
    if further:
        question.history = parse_history(further.get(HISTORY))
        question.policy = tuple(own_policy(Case("", "", extra=further)).rules())
        question.count = _count(further.get("count"), blank=1)
        thumb = str(further.get("thumb", ""))
        if "down" in further and thumb.isdecimal():  # A column of counts, such as "helpful" beside "not helpful".
            further, thumb = {"up": thumb, **further}, ""
        meant = _THUMBS.get(without_point(re.sub("[\\s_\ufe0f\U0001f3fb-\U0001f3ff]|(?<=s)-", "", thumb).lower()))
        question.up, question.down = (_count(further.get(way)) + (meant == way) for way in ("up", "down"))
    question.id = own_id or _id_by_content(question)
    return question


def _count(cell: object, blank: int = 0) -> int:
    """
    >>> [_count(cell) for cell in (7, "7.0", "1,204", "1.204", "1 204", "", "x")]
    [7, 7, 1204, 1204, 1204, 0, 1]
    """
    text = "" if cell is None else str(cell).strip().lower()
    if not text or text in (*YES, *NO):
        return blank if text in ("", "-", "n/a") else int(text in YES)
    digits = re.sub(r"[\s.,'\u2019](?=\d{3}(?!\d))", "", without_point(text))
    if not digits.isdecimal() or len(digits) > 15:
        raise InputError(f'the count "{text}" is not a whole number. Write it in digits, such as 1200.')
    return int(digits)


def _id_by_content(question: Question) -> str:
    asker = repr((question.history, sorted(question.policy))) if question.history or question.policy else ""
    return default_id(question.query.lower() + asker)


def _add(questions: dict[str, Question], asked: Question) -> Question:
    if (known := questions.setdefault(asked.id, asked)) is not asked:
        known.count, known.up, known.down = known.count + asked.count, known.up + asked.up, known.down + asked.down
        known.hits, known.k, known.weak, known.clicks = asked.hits, asked.k, asked.weak, known.clicks + asked.clicks
    return known


class _LoggedHit(msgspec.Struct):
    doc_id: str


class _LoggedSupport(msgspec.Struct):
    weak: bool


class _Event(msgspec.Struct):
    format: int
    event: str = ""
    id: str | int = ""
    time: datetime | None = None
    query: str = ""
    history: tuple[Turn, ...] | None = None
    policy: tuple[str, ...] = ()
    hits: tuple[_LoggedHit, ...] = ()
    k: int | None = None
    support: _LoggedSupport | None = None
    thumb: str | None = None
    click: str | None = None


def is_log(path: Path, encoding: str = "utf-8") -> bool:
    return any(map(_LOG_LINE.search, first_lines(path, encoding)))


def _logged(path: Path, encoding: str) -> list[Question]:
    """A line that a kill or a full disk cut short is passed over. Of several thumbs on one search, the last counts."""
    questions: dict[str, Question] = {}
    searches: dict[str | int, Question] = {}
    thumbs: dict[str | int, str] = {}
    latest: dict[str, _Event] = {}
    decode = msgspec.json.Decoder(_Event).decode
    for number, line in read_lines(path, encoding=encoding):
        try:
            event = decode(line)
        except (msgspec.DecodeError, RecursionError):
            continue
        if event.format > LOG_FORMAT:
            problem = f"this log is of format {event.format}, and this whyrank reads {LOG_FORMAT}. Upgrade whyrank."
            raise InputError(problem, file=path, line=number)
        if event.event == "search" and event.query.strip():
            asked = Question("", event.query.strip(), history=event.history or (), policy=event.policy)
            asked.id, asked.hits = _id_by_content(asked), tuple(hit.doc_id for hit in event.hits)
            asked.k, asked.count = event.k, int(not _is_later_page(event, latest.get(asked.id)))
            latest[asked.id] = event
            asked.weak = event.support.weak if event.support else None
            searches[event.id] = _add(questions, asked)
        elif event.event == "feedback" and event.id in searches:
            thumbs |= {event.id: event.thumb} if event.thumb else {}
            searches[event.id].clicks += (event.click,) if event.click else ()
    for search_id, thumb in thumbs.items():
        searches[search_id].up += thumb == "up"
        searches[search_id].down += thumb == "down"
    if not questions:
        raise InputError("holds no searches yet. Try again when questions have been logged.", file=path)
    return list(questions.values())


def _is_later_page(event: _Event, before: _Event | None) -> bool:
    """The same question, asked soon after for more hits, was not asked again."""
    if not (before and before.k and event.k and before.time and event.time):
        return False
    return before.k < event.k and event.time.timestamp() - before.time.timestamp() < _SAME_VISIT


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
    if records[1:] and "count" in records[-1][1] and records[-1][1]["query"].lower().strip(":") in _TOTALS:
        del records[-1]
    records = [record for record in records if record[1]["query"].lower() not in _PLACEHOLDERS]
    ids = [cells.get("id", "") for _, cells in records]
    texts = [cells["query"] for _, cells in records]
    if texts[1:] and all(map(NUMBER.fullmatch, texts[1:])) and all(re.search(r"[^\W\d] +\S|^\D+$", key) for key in ids):
        # Two columns without a header that we know: the question, and how often it was asked.
        counted = records if NUMBER.fullmatch(texts[0]) else records[1:]
        yield from (Entry(line, None, cells["id"], {"count": cells["query"]}) for line, cells in counted)
        return
    if ids[1:] and _is_header(ids[0], records[0][1]["query"], ids[1:]):
        del records[0], ids[0]
    pointed = all(without_point(key) != key for key in ids)  # Beside 1.1, the id 1.0 is meant.
    for (line, cells), key in zip(records, ids, strict=True):
        yield Entry(line, without_point(key) if pointed else cells.get("id"), cells["query"] or None, _further(cells))


def _further(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in ("id", "query")}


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
    if lines and all(counted := [_COUNTED.fullmatch(text.rstrip()) for _, text in lines]):
        return (Entry(n, None, row[2], {"count": row[1]}) for (n, _), row in zip(lines, counted, strict=True) if row)
    listed = [Entry(line, item[1], item[2]) for line, text in lines if (item := LISTED.match(text))]
    if len({entry.id for entry in listed}) == len(lines):
        return iter(listed)
    return (Entry(line, None, text) for line, text in lines)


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
        fields = {name: values[place] for name, place in places.items()}
        yield Entry(line, fields.get("id"), fields["query"], _further(fields))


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
        yield Entry(line, number, fields.get("title") or fields.get("query") or fields.get("desc") or None)


def _topic_field(body: str) -> str:
    unescaped = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), body)
    return TOPIC_LABEL.sub("", " ".join(unescaped.split()))
