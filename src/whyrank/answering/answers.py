"""The field rule: accept a candidate whose subject, field and version match, or abstain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from whyrank.access.screens import screened
from whyrank.answering.catalogue import Catalogue, catalogue_of, resolved
from whyrank.answering.grammar import (
    Grammar,
    GrammarName,
    Interpretation,
    has_han,
    load_grammar,
    plain,
    simplest,
    value_key,
)
from whyrank.answering.records import Entry, NotARecord, Record, read_records
from whyrank.checks import checked_query
from whyrank.errors import InputError
from whyrank.index.policy import Where
from whyrank.layout import Span
from whyrank.model import Chunk
from whyrank.search.index import Index, bind
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.stage import local_view
from whyrank.search.results import Ranking
from whyrank.search.selection import deeper_by
from whyrank.text.citation import cite

# Why a record, or a retrieved chunk, does or does not answer a question.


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


CANDIDATES = 5  # How many a trace keeps. The rule itself reads the whole ranking.
_NAMED = 5


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A value with its citation, or None with a `reason`: outside_grammar, no_candidate or conflict."""

    question: str
    answer: str | None = None
    citation: str | None = None
    reason: str | None = None
    why: str
    doc_id: str | None = None
    rank: int | None = None  # Where retrieval had put the cited record.
    candidates: Ranking
    verdicts: tuple[str, ...]  # What the rule made of each candidate.

    def to_dict(self) -> dict[str, Any]:
        searched = self.candidates.to_dict()
        plain = ("question", "answer", "citation", "reason", "why", "doc_id", "rank")
        fields = {name: getattr(self, name) for name in plain}
        fields |= {name: searched[name] for name in ("method", "index_version", "policy")}
        hits = zip(searched["hits"], self.verdicts, strict=True)
        return fields | {"candidates": [hit | {"verdict": text} for hit, text in hits]}


class Fact(NamedTuple):
    record: Record
    entry: Entry

    @property
    def span(self) -> Span:
        return self.entry.span or self.record.span


def answer(
    index: Index,
    question: str,
    *,
    grammar: GrammarName | None = None,
    method: str | None = None,
    where: Where = None,
) -> Answer:
    """A field's value from the one matching record, or a refusal. `grammar` is "en", "zh" or a file; by default both.

    >>> index = Index.build(["Subject: Kiln\\nPrice: 900 EUR\\nStatus: current"])
    >>> answer(index, "What is the price of the kiln?").answer, answer(index, "Is the kiln dear?").reason
    ('900 EUR', 'outside_grammar')
    """
    if not isinstance(index, Index):
        raise InputError(f"`answer` takes an Index, not {type(index).__name__}. Get one from Index.build or .open.")
    return answer_by(bind(index, method, where), checked_query(question), load_grammar(grammar))


def answer_by(method: Method, question: str, grammar: Grammar) -> Answer:
    catalogue = catalogue_of(local_view(method.view, "the search for conflicting records"), grammar)
    candidates = Ranking(screened(method), question, method.rank([question], CANDIDATES)[0])
    worded = grammar.readings(question)
    readings = resolved(worded, grammar, catalogue, method)
    facts = list(dict.fromkeys(fact for reading in readings for fact in _facts(reading, catalogue)))
    if not readings:
        outcome = {"reason": "outside_grammar", "why": _outside(question, worded, grammar)}
    elif not facts:
        outcome = {"reason": "no_candidate", "why": _lacking(readings, catalogue)}
    else:
        outcome = _decide(facts, method, question)
    passed = [fact.record for fact in facts]
    verdicts = tuple(verdict(hit.chunk, readings, passed, grammar) for hit in candidates)
    return Answer(question=question, candidates=candidates, verdicts=verdicts, **outcome)  # type: ignore[arg-type]


def _facts(reading: Interpretation, catalogue: Catalogue) -> Iterator[Fact]:
    """A past record answers only for a version that was asked for by name, and that no current record gives."""
    passing = [record for record in catalogue.get(reading.subject, ()) if objection(record, reading) is None]
    for record in [record for record in passing if record.standing == "current"] or passing:
        yield from (Fact(record, entry) for entry in record.fields[reading.field])


def _decide(facts: list[Fact], method: Method, question: str) -> dict[str, Any]:
    # One fact for each value first, so that a shortened list still shows the disagreement.
    distinct = list({value_key(fact.entry.value): fact for fact in facts[::-1]}.values())[::-1]
    if len(distinct) > 1:
        sides = [f'"{fact.entry.value}" ({_citation(fact, method)})' for fact in distinct]
        return {"reason": "conflict", "why": f"Matching records disagree: {_some(sides)}. Retire or correct one."}
    best = _best_placed(facts, method, question)
    if best is None:
        why = (
            f"{_citation(facts[0], method)} would match, but {method.spec} did not propose it: its text shares no term "
            "with the question. Add synonyms, or index a row's columns too, with --text-field text --text-field '*'."
        )
        return {"reason": "no_candidate", "why": why}
    rank, fact = best
    record = fact.record
    traits = [record.subject, record.version and f"version {record.version}", record.status]
    return {
        "answer": fact.entry.value,
        "citation": _citation(fact, method),
        "doc_id": record.doc_id,
        "rank": rank,
        "why": f"From the record at rank {rank}: {', '.join(filter(None, traits))}.",
    }


def _best_placed(facts: list[Fact], method: Method, question: str) -> tuple[int, Fact] | None:
    view = method.view
    by_chunk = {
        number: fact
        for fact in facts[::-1]
        for number in view.chunks_of(fact.record.doc_id)
        if fact.record.overlaps(view.chunk(number))
    }
    for scored in deeper_by(method, question, CANDIDATES):
        if method.reason(question, scored):
            break
        for rank, number in enumerate(scored.numbers.tolist(), 1):
            if number in by_chunk:
                return rank, by_chunk[number]
    return None


def _citation(fact: Fact, method: Method) -> str:
    document = method.view.document(fact.record.doc_id)
    return cite(document, *fact.span) if document else fact.record.doc_id


def _outside(question: str, worded: Sequence[Interpretation], grammar: Grammar) -> str:
    if worded:
        known = ", ".join(dict.fromkeys(grammar.fields.values()))
        return f'"{worded[0].field}" is not a field of the grammar {grammar.name}.' + (known and f" It has: {known}.")
    alike = (template for template in grammar.examples if has_han(template) == has_han(question))
    example = simplest(next(alike, grammar.examples[0]))
    return f'The question fits no pattern of the grammar {grammar.name}. Ask as in "{example}", or add a pattern.'


def _lacking(readings: Sequence[Interpretation], catalogue: Catalogue) -> str:
    if not catalogue:
        return (
            "No eligible document is a record, with a subject and a status. If yours name these otherwise, or have no "
            'status, give a grammar file with lines such as records.subject = ["sku"] or records.status = [].'
        )
    for reading in readings:
        if records := catalogue.get(reading.subject):
            objections = [f"{record.doc_id}: {objection(record, reading)}" for record in records]
            return f"No record of {records[0].subject} passes. {_some(objections)}."
    return f'No eligible record has the subject "{readings[0].subject}".'


def _some(texts: list[str]) -> str:
    return "; ".join(texts[:_NAMED]) + (f"; and {len(texts) - _NAMED:,} more" if len(texts) > _NAMED else "")
