"""A case, which is a question with its labels, its form as a line of JSON, and the labels that cannot be read."""

import difflib
import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Integral
from os import PathLike
from typing import Any

import msgspec

from whyrank import limits
from whyrank.checks import checked_query
from whyrank.errors import InputError
from whyrank.evaluation.spans import Requirement, SpanLabel
from whyrank.index.policy import Policy, parse_policy
from whyrank.model import Turn
from whyrank.search.pipeline.query import Asked, Query, as_query, asked_after


class LabelProblem(msgspec.Struct, frozen=True):
    case: str  # Empty where a line does not say, and so is `doc_id`.
    doc_id: str
    problem: str  # `unreadable`, `stale`, `ambiguous`, `missing` or `unusable`.
    evidence: str


class Problems:
    """Given to a reader of labels, it collects what is left out. A strict one raises the first error instead.

    Whatever writes a file back must read it strictly, or the lines that were left out would be lost.
    """

    def __init__(self, *, strict: bool = False) -> None:
        self._strict = strict
        self.found: list[LabelProblem] = []
        self._errors: list[InputError] = []

    def add(
        self,
        problem: str,
        file: str | PathLike[str] | None,
        line: int | None,
        *,
        case: str = "",
        doc_id: str = "",
        guards: bool = False,
    ) -> None:
        """Without a file, `line` is the position in a list. A line that `guards` against a leak is never left out."""
        error = InputError(problem, file=file, line=line) if file else InputError(f"case {line}: {problem}")
        if self._strict or guards:
            raise error from None
        self._errors.append(error)
        self.found.append(LabelProblem(case, doc_id, "unreadable", str(error)))

    def add_error(self, error: InputError) -> None:
        self.add(error.problem, error.file, error.line)

    def refuse_if_most(self, file: str | PathLike[str] | None, *, good: int) -> None:
        """A file with more bad labels than good ones is of another kind, or was saved wrongly as a whole."""
        errors = [error for error in self._errors if error.file == file]
        if len(errors) > good:
            raise errors[0] from None


STRICT = Problems(strict=True)


def unread_warning(unread: Sequence[LabelProblem]) -> str:
    several = f"{len(unread):,} labels cannot be read, and are left out (--strict refuses them). The first:"
    one = "A label cannot be read, and is left out (--strict refuses it)."
    return f"{several if unread[1:] else one} {unread[0].evidence}"


# A case, which is a question with its labels, and its form as a dict or a line of JSON.

SPLITS = ("train", "dev", "test")
FORMAT = 1  # A line without `format` is of format 1.
KEYS = ("id", "query", "relevant", "spans", "split")
SPAN_KEYS = ("doc_id", "quote", "start", "end")
MISTAKEN_KEYS = {"_id": "id", "qid": "id", "question": "query", "text": "query", "qrels": "relevant", "quote": "spans"}
LARGEST_GRADE = 2**31 - 1
WHERE, FORBIDDEN, HISTORY = "where", "forbidden", "history"  # Keys of a case's `extra`, or columns of a table.
# A key of a case's `extra`, for what its rows hold beside labels: other columns, and documents not yet rated.
TABLE_ROWS = "table_rows"
YES, NO = ("yes", "y", "true", "x"), ("no", "n", "false", "none", "-", "n/a")  # As people fill a table's cells.
_TURN = re.compile(r"^\s*(user|human|assistant|agent|ai|bot|system)\s*:", re.IGNORECASE | re.MULTILINE)

Skip = Callable[[InputError, str], None]  # Told of a bad grade or span, and of its document's id.


class NewerFormatError(InputError):
    """No bad label, but a file that only a later release reads rightly."""


@dataclass(frozen=True, slots=True)
class Case:
    """`relevant` maps document ids to grades; None means not yet labelled. `extra` holds a line's other keys."""

    id: str
    query: str
    relevant: Mapping[str, int] | None = None
    spans: tuple[Requirement, ...] = ()
    split: str = "dev"
    from_qrels: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.relevant is None and self.spans:
            object.__setattr__(self, "relevant", {label.doc_id: 1 for label in self.labels})

    @property
    def labels(self) -> list[SpanLabel]:
        """Every span, alternatives included."""
        return [label for requirement in self.spans for label in requirement.labels]

    @property
    def history(self) -> tuple[Turn, ...]:
        """The conversation before the question, oldest first. Empty if it is unreadable, which a report then says."""
        try:
            return parse_history(written(self, HISTORY))
        except InputError:
            return ()

    @property
    def asked(self) -> Asked:
        """As a method takes it."""
        query = checked_query(self.query)
        return Query.of(query, history) if (history := self.history) else query

    @property
    def labelled(self) -> bool:
        return self.relevant is not None

    @property
    def answerable(self) -> bool:
        return any(grade > 0 for grade in (self.relevant or {}).values())

    @property
    def counted(self) -> bool:
        """Whether it enters the means. As in trec_eval, any query that qrels judge does."""
        return self.answerable or (self.from_qrels and self.labelled)


def parse_grade(value: object) -> int:
    """Spreadsheets write the grade 1 as `1.0` or `1,0`.

    >>> [parse_grade(grade) for grade in (2, "1.0", "1,0", "-2")]
    [2, 1, 1, -2]
    """
    advice = "Use 0 for not relevant, and 1 or more for relevant."
    text = str(value).strip()
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f'grade "{text}" is not a number. {advice}')
    if not number.is_integer() or abs(number) > LARGEST_GRADE:
        raise InputError(f'grade "{text}" is not a whole number of at most {LARGEST_GRADE}. {advice}')
    return int(number)


def parse_split(value: object) -> str:
    split = str(value).strip().lower()
    if split not in SPLITS:
        raise InputError(f'split "{value}" is unknown. Use train, dev or test.')
    return split


def parse_id(value: object, name: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | Integral) or not str(value).strip():
        raise InputError(f'"{name}" is {"missing" if value in (None, "") else repr(value)}. Give it a string.')
    return str(value)


def default_id(query: str) -> str:
    """The id of a case that was given none. Unlike a row number, it survives sorting and new rows."""
    return "q-" + hashlib.sha256(" ".join(query.split()).encode(errors="replace")).hexdigest()[:10]


def _refuse(error: InputError, doc_id: str) -> None:
    raise error


def case_from_dict(fields: Mapping[str, Any], skip: Skip = _refuse) -> Case:
    if not isinstance(fields, Mapping):
        raise InputError('a case must be an object, such as {"id": "hours", "query": "when is it open"}.')
    if isinstance(version := fields.get("format"), int) and version > FORMAT:
        raise NewerFormatError(f"this case is of format {version}, and this whyrank reads {FORMAT}. Upgrade whyrank.")
    extra = {key: value for key, value in fields.items() if key not in KEYS}
    for key in extra:
        _refuse_misspelling(str(key), present=fields)
    query, spans = fields.get("query"), fields.get("spans")
    if not isinstance(query, str) or not query.strip():
        raise InputError('"query" is missing, empty or not a string. Give it the text of the question.')
    if len(query) > limits.QUERY_CHARACTERS:
        raise InputError(f"the query is longer than the limit of {limits.QUERY_CHARACTERS:,} characters. Shorten it.")
    if not isinstance(spans, list | tuple | None):
        raise InputError('"spans" must be a list, such as [{"doc_id": "desk", "quote": "It opens at nine."}].')
    case_id, split = parse_id(fields.get("id", default_id(query)), "id"), parse_split(fields.get("split") or "dev")
    relevant = _parse_relevant(fields.get("relevant"), skip)
    if relevant is None and spans is not None and not spans:
        relevant = {}
    return Case(case_id, query, relevant, tuple(_parse_spans(spans or (), skip)), split, extra=extra)


def without_verdict(case: Case) -> Case:
    """For a case that lost a label: that one may have been its answer, so it is not taken for unanswerable."""
    return case if case.answerable or case.spans else replace(case, relevant=None)


def _refuse_misspelling(key: str, *, present: Mapping[str, Any]) -> None:
    """Kept as an extra key, a misspelt `relevant` would silently leave the case unlabelled."""
    name = key.strip().lower()
    absent = [known for known in KEYS if known not in present]
    meant = MISTAKEN_KEYS.get(name) or next(iter(difflib.get_close_matches(name, absent, n=1, cutoff=0.75)), None)
    if meant in absent:
        raise InputError(f'the key "{key}" is unknown. Did you mean "{meant}"? If not, give it a name less like that.')


def _parse_relevant(relevant: object, skip: Skip) -> dict[str, int] | None:
    if relevant is None:
        return None
    if not isinstance(relevant, Mapping | list | tuple):
        raise InputError('"relevant" must map document ids to grades, such as {"desk": 1}.')
    grades = {}
    for doc_id, grade in relevant.items() if isinstance(relevant, Mapping) else ((each, 1) for each in relevant):
        try:
            grades[parse_id(doc_id, "relevant")] = parse_grade(grade)
        except InputError as error:
            skip(error, doc_id if isinstance(doc_id, str) else "")
    return grades if grades or not relevant else None


def _parse_spans(entries: Iterable[object], skip: Skip) -> Iterator[Requirement]:
    for entry in entries:
        try:
            yield _parse_requirement(entry)
        except InputError as error:
            skip(error, _text_under("doc_id", entry))


def _text_under(key: str, entry: object) -> str:
    value = entry.get(key) if isinstance(entry, Mapping) else None
    return str(value) if isinstance(value, str | Integral) else ""


def _parse_requirement(entry: object) -> Requirement:
    if not isinstance(entry, Mapping) or "any" not in entry:
        return Requirement(((parse_label(entry),),))
    options = entry["any"]
    if len(entry) > 1 or not isinstance(options, list | tuple) or not options or not all(options):
        raise InputError('"any" must stand alone and list alternatives, each a span or a list of spans.')
    groups = [option if isinstance(option, list | tuple) else [option] for option in options]
    return Requirement(tuple(tuple(map(parse_label, group)) for group in groups))


def parse_label(span: object) -> SpanLabel:
    shape = 'A span has "doc_id", and "quote" or both "start" and "end".'
    if not isinstance(span, Mapping):
        raise InputError(f"a span is not an object. {shape}")
    if unknown := [key for key in span if key not in SPAN_KEYS]:
        raise InputError(f'a span has the unknown key "{unknown[0]}". {shape}')
    doc_id, quote, start, end = (span.get(key) for key in SPAN_KEYS)
    doc_id = parse_id(doc_id, "doc_id")
    if quote is not None and not (isinstance(quote, str) and quote.strip()):
        raise InputError(f"a quote is empty or not a string. {shape}")
    if quote is not None and start is None and end is None:
        return SpanLabel(doc_id, quote)
    if not (isinstance(start, Integral) and isinstance(end, Integral) and 0 <= int(start) < int(end)):
        raise InputError(f"a span has start {start!r} and end {end!r}. {shape} Use whole numbers, 0 <= start < end.")
    return SpanLabel(doc_id, quote, int(start), int(end))


def case_to_dict(case: Case) -> dict[str, Any]:
    fields: dict[str, Any] = {"id": case.id, "query": case.query}
    if case.relevant is not None:
        fields["relevant"] = dict(case.relevant)
    if case.spans:
        fields["spans"] = [_requirement_to_dict(requirement) for requirement in case.spans]
    if case.split != "dev":
        fields["split"] = case.split
    return fields | {key: value for key, value in case.extra.items() if key not in KEYS}


def _requirement_to_dict(requirement: Requirement) -> dict[str, Any]:
    if len(requirement.labels) == 1:
        return _label_to_dict(requirement.labels[0])
    groups = [[_label_to_dict(label) for label in alternative] for alternative in requirement.alternatives]
    return {"any": [group[0] if len(group) == 1 else group for group in groups]}


def _label_to_dict(label: SpanLabel) -> dict[str, Any]:
    return {key: value for key in SPAN_KEYS if (value := getattr(label, key)) is not None}


def cases_from_dicts(entries: Iterable[Case | Mapping[str, Any]], problems: Problems = STRICT) -> list[Case]:
    """Check dicts shaped like the lines of a cases file. A `Case` among them is taken as it is."""
    return collect_cases(enumerate(entries, 1), None, problems)


def collect_cases(
    entries: Iterable[tuple[int, Any]], file: str | PathLike[str] | None, problems: Problems
) -> list[Case]:
    """Check numbered entries. A problem gives the number as a line of `file`, or as a position if there is none."""
    cases: dict[str, Case] = {}
    skipped: list[tuple[InputError, str]] = []
    for number, entry in entries:
        skipped.clear()
        try:
            case = entry if isinstance(entry, Case) else case_from_dict(entry, lambda *bad: skipped.append(bad))
            if case.id in cases:
                raise InputError(f'the id "{case.id}" is used twice. Give each case an id of its own.')
        except NewerFormatError as error:
            STRICT.add(error.problem, file, number)
        except InputError as error:
            guards = isinstance(entry, Mapping) and "forbidden" in entry
            problems.add(error.problem, file, number, case=_text_under("id", entry), guards=guards)
        else:
            cases[case.id] = without_verdict(case) if skipped else case
            for fault, doc_id in skipped:
                problems.add(fault.problem, file, number, case=case.id, doc_id=doc_id)
    problems.refuse_if_most(file, good=count_labels(cases.values()))
    return list(cases.values())


def count_labels(cases: Iterable[Case]) -> int:
    """A question that nobody has labelled counts too: it is a good line."""
    return sum(max(1, len(case.relevant or ()), len(case.spans)) for case in cases)


def hash_cases(cases: Iterable[Case]) -> str:
    """SHA-256 of the content. The order of cases, keys, spans and alternatives, and spacing in text, do not count."""
    return hashlib.sha256("\n".join(sorted(map(_canonical, cases))).encode()).hexdigest()


def hash_labels(case: Case) -> str:
    """Of all that decides one case's values: question, history, labels and policy, but not its split or a note."""
    extra = {key: value for key in (WHERE, HISTORY) if (value := written(case, key))}
    return hash_cases([replace(case, split="dev", extra=extra)])[:16]


def _canonical(case: Case) -> str:
    def spelt(label: SpanLabel) -> str:
        return json.dumps([label.doc_id, " ".join((label.quote or "").split()), label.start, label.end])

    spans = sorted(sorted(sorted(map(spelt, group)) for group in entry.alternatives) for entry in case.spans)
    relevant = None if case.relevant is None else dict(case.relevant)
    content = [case.id, " ".join(case.query.split()), relevant, spans, case.split, case.counted, dict(case.extra)]
    return json.dumps(content, sort_keys=True, default=str)


# What a case says of who asks: its own policy, under `where`, and the documents that it must never be given.


def _cells(case: Case, column: str) -> list[tuple[str, str]]:
    """What a table holds in one of its further columns, each cell with the document id of its row."""
    rows = case.extra.get(TABLE_ROWS)
    rows = [row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
    return [(row.get("docid", ""), str(row[name])) for row in rows for name in row if str(name).lower() == column]


def _decoded(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        if cell.lstrip().startswith(("[", "{")):
            return json.loads(cell)
    return cell


def written(case: Case, key: str) -> Any:
    """What a case has under a key, or else in its table's column of that name. None if it has neither."""
    if value := case.extra.get(key):
        return value
    cells = [_decoded(cell) for cell in dict.fromkeys(cell for _, cell in _cells(case, key))]
    return (cells if cells[1:] else cells[0]) or None if cells else None


def own_policy(case: Case) -> Policy:
    """That of whoever asks."""
    return parse_policy(written(case, WHERE))


def is_guarded(case: Case) -> bool:
    """Whether anything could leak to it."""
    return bool(written(case, WHERE) or written(case, FORBIDDEN))


def forbidden(case: Case) -> list[str]:
    """The ids of the documents that it must never be given."""
    doc_ids = _forbidden_ids(case.extra.get(FORBIDDEN))
    for doc_id, cell in _cells(case, FORBIDDEN):
        if cell.lower() not in NO:
            named = doc_id if cell.lower() in YES else _decoded(cell)
            listed = filter(None, map(str.strip, re.split(r"[,;|\n]", cell))) if named == cell else None
            doc_ids += _forbidden_ids(named if listed is None else list(listed))
    return list(dict.fromkeys(doc_ids))


def _forbidden_ids(named: object) -> list[str]:
    if isinstance(named, bool | dict):
        raise InputError(f'"{FORBIDDEN}" must list document ids, such as ["salaries.md"].')
    listed = [] if named is None else named if isinstance(named, list | tuple | set) else [named]
    return [parse_id(doc_id, FORBIDDEN) for doc_id in listed]


def parse_history(given: object) -> tuple[Turn, ...]:
    """A list of messages or, as a table's cell holds them, lines. A line that names no speaker is the user's.

    >>> parse_history("which kiln is largest\\nAgent: The gas kiln.")
    (Turn(role='user', content='which kiln is largest'), Turn(role='assistant', content='The gas kiln.'))
    """
    if isinstance(given, str) and (given := _decoded(given)) and isinstance(given, str):
        if given.lstrip().startswith(("[{", '["')):
            raise InputError(f'"{HISTORY}" is not valid JSON. Close its brackets and quotation marks.')
        unnamed, *pieces = _TURN.split(given)
        named = zip(pieces[::2], pieces[1::2], strict=True)
        given = [*filter(str.strip, unnamed.splitlines()), *({"role": r, "content": c.strip()} for r, c in named)]
    if isinstance(given, list | tuple):  # Public sets of conversations call a turn's content its text.
        given = [("user", turn) if isinstance(turn, str) else turn for turn in given]
        given = [{"content": turn.get("text"), **turn} if isinstance(turn, Mapping) else turn for turn in given]
    return as_query(asked_after("", given or None)).history
