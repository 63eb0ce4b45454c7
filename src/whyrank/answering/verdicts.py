"""Why a record, or a retrieved chunk, does or does not answer a question."""

from collections.abc import Sequence

from whyrank.answering.grammar import Grammar, Interpretation
from whyrank.answering.records import NotARecord, Record, read_records
from whyrank.answering.spelling import plain
from whyrank.model import Chunk


def objection(record: Record, reading: Interpretation) -> str | None:
    """None for a record that passes."""
    if plain(record.subject) != reading.subject:
        return f"its subject is {record.subject}"
    if reading.field not in record.fields:
        return f"it has no {reading.field}"
    if not record.has_version(reading.version):
        return f"its version is {record.version or 'not given'}"
    if record.standing == "current" or (record.standing == "past" and reading.version):
        return None
    unlisted = ", which the grammar does not list as current" if record.standing == "other" else ""
    return f"its status is {record.status}{unlisted}"


def verdict(chunk: Chunk, readings: Sequence[Interpretation], passed: Sequence[Record], grammar: Grammar) -> str:
    try:
        records = [record for record in read_records(chunk.document, grammar) if record.overlaps(chunk)]
    except NotARecord as why:
        return f"not a record: {why}"
    if not (readings and records):
        return "not judged"
    if any(record in passed for record in records):
        return "passes"
    pairs = [(record, reading) for record in records for reading in readings]
    nearest = max(pairs, key=lambda pair: plain(pair[0].subject) == pair[1].subject)
    return f"rejected: {objection(*nearest) or 'a current record gives that version'}"
