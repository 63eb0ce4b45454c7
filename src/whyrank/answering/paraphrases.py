"""A question's words to the records' own names, by the grammar's aliases and the method's synonym dictionary."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from whyrank.answering.catalogue import Catalogue
from whyrank.answering.grammar import Grammar, Interpretation
from whyrank.answering.spelling import plain
from whyrank.retrieval.method import Method
from whyrank.retrieval.rewriters.solr import parse_rules
from whyrank.sources.files import read_text

Equivalents = Mapping[str, Sequence[str]]


def resolved(
    worded: Sequence[Interpretation], grammar: Grammar, catalogue: Catalogue, method: Method
) -> list[Interpretation]:
    """A synonym stands in for a whole name, and only for one that the records do not use themselves."""
    equivalents = _dictionary_of(method)
    named = any(reading.subject in catalogue for reading in worded)
    readings = []
    for asked, field, version in worded:
        others = [] if named else [subject for subject in equivalents.get(asked, ()) if subject in catalogue]
        for subject in others or [asked]:
            held = {name for record in catalogue.get(subject, ()) for name in record.fields}
            fields = [grammar.field(field)]
            if fields[0] not in held and not (grammar.fields and fields[0]):
                synonyms = [grammar.field(synonym) for synonym in equivalents.get(field, ())]
                fields = [name for name in synonyms if name in held or (name and grammar.fields)] or fields
            readings += [Interpretation(subject, name, version) for name in fields if name]
    return list(dict.fromkeys(readings))


def _dictionary_of(method: Method) -> Equivalents:
    if (dictionary := method.provenance().get("synonyms")) is None:
        return {}
    path = Path(dictionary["file"]).expanduser()
    return _equivalents(read_text(path), path)


@lru_cache(maxsize=4)
def _equivalents(text: str, path: Path) -> Equivalents:
    """A synonym of reduced weight is only a related word, and renames nothing."""
    equivalents: dict[str, list[str]] = {}
    for rule in parse_rules(text, path):
        synonyms = [plain(entry.phrase) for entry in rule.synonyms if entry.weight >= 1]
        for entry in rule.phrases:
            if entry.weight >= 1:
                equivalents.setdefault(plain(entry.phrase), []).extend(synonyms)
    return equivalents
