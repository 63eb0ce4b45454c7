"""A grammar: the questions that are understood, the fields' names, and how records name their parts."""

import math
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from whyrank import limits
from whyrank.errors import InputError
from whyrank.sources.files import read_text
from whyrank.text.tokens import fold

# When two names, versions or values are the same. Each is compared whole, never by a prefix.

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


# Question templates: words, {slots}, [optional words] and (one|of|these). They are never regular expressions.

# Literal text at the even places, and slots' names at the odd ones.
Pattern = tuple[str, ...]

SLOTS = ("subject", "field", "version")
_GROUP = re.compile(r"(\[[^][()]*\]|\([^][()]*\))")
_SLOT = re.compile(r"\{([^{}]*)\}")


def wordings(template: str) -> list[str]:
    """
    >>> wordings("(Who|What) is [the] one")
    ['who is the one', 'who is one', 'what is the one', 'what is one']
    """
    pieces = _GROUP.split(template)
    if any(mark in piece for piece in pieces[::2] for mark in "[]()|"):
        raise InputError(f'"{template}" has a stray or nested bracket, or a | outside brackets. Write [a|b] or (a|b).')
    choices = [
        piece[1:-1].split("|") + [""] * piece.startswith("[") if place % 2 else [piece]
        for place, piece in enumerate(pieces)
    ]
    if math.prod(map(len, choices)) > limits.GRAMMAR_WORDINGS:
        raise InputError(f'"{template}" has more than {limits.GRAMMAR_WORDINGS:,} wordings. Give it fewer choices.')
    return [plain("".join(chosen)) for chosen in product(*choices)]


def simplest(template: str) -> str:
    """
    >>> simplest("(What|Who) is [the] {subject}'s {field}")
    "what is {subject}'s {field}"
    """
    return wordings(_GROUP.sub(lambda group: "" if group[0].startswith("[") else group[0], template))[0]


def bare(question: str) -> str:
    return plain(question).rstrip("?.!。 ")


def patterns(template: str, *, needs: tuple[str, ...]) -> list[Pattern]:
    found = [tuple(_SLOT.split(bare(wording))) for wording in wordings(template)]
    for pattern in found:
        if problem := _problem(pattern, needs):
            raise InputError(
                f'"{template}" {problem}. Write a template such as "what is the {{field}} of {{subject}}".'
            )
    return found


def _problem(pattern: Pattern, needs: tuple[str, ...]) -> str | None:
    slots = pattern[1::2]
    if any(slot not in SLOTS for slot in slots) or any(brace in text for text in pattern[::2] for brace in "{}"):
        return "has a slot other than {subject}, {field} and {version}"
    if missing := [slot for slot in needs if slot not in slots]:
        return f"lacks {{{missing[0]}}}"
    if len(set(slots)) < len(slots):
        return "has a slot twice"
    return None if all(pattern[2:-1:2]) else "has two slots with nothing between them"


def fillings(pattern: Pattern, text: str) -> Iterator[dict[str, str]]:
    """Every way to fill the slots: only the records can tell which "of" ends the field.

    >>> [filled["field"] for filled in fillings(("", "field", " of ", "subject", ""), "date of birth of ada")]
    ['date', 'date of birth']
    """
    if not (text.startswith(pattern[0]) and text.endswith(pattern[-1])):
        return
    rest, (slot, following) = text[len(pattern[0]) :], pattern[1:3]
    if len(pattern) == 3:
        if last := rest[: len(rest) - len(following)].strip():
            yield {slot: last}
        return
    end = 0
    while (end := rest.find(following, end + 1)) > 0:
        for others in fillings(pattern[2:], rest[end:]):
            yield {slot: rest[:end].strip(), **others}


GrammarName = str | os.PathLike[str]  # en, zh or a file.

FILE = "whyrank-answers.toml"
FORMAT = 1
SHIPPED = ("en", "zh")
_GAP = ".{0,40}"  # What "..." in a note's phrase may skip.


class Interpretation(NamedTuple):
    """One way to understand a question."""

    subject: str
    field: str
    version: str | None


@dataclass(frozen=True, eq=False)
class Grammar:
    name: str
    examples: tuple[str, ...]  # Templates, as written.
    questions: Mapping[Pattern, str]  # With the field that a pattern without {field} asks for.
    fields: Mapping[str, str]  # From each alias to its field. Where it is empty, every name is a field.
    names: Mapping[str, tuple[str, ...]]  # The [records] table.
    note_names: frozenset[str]
    note_phrases: re.Pattern[str]

    def field(self, name: str) -> str | None:
        """The field that a column, a line or a question names."""
        key = name_key(name)
        if self.fields:
            return self.fields.get(key)
        return None if key in self.note_names else key

    def readings(self, question: str) -> list[Interpretation]:
        """The most specific first. Their fields are as the question words them."""
        if len(question) > limits.QUESTION_CHARACTERS:
            return []
        text, found = bare(question), set()
        for pattern, field in self.questions.items():
            for slots in fillings(pattern, text):
                version = version_key(slots["version"]) if "version" in slots else None
                found.add(Interpretation(slots["subject"], slots.get("field", field), version))
        return sorted(found, key=lambda one: (len(one.subject) + len(one.field), str(one)))


def grammar_beside(target: str | os.PathLike[str]) -> Path | None:
    """The grammar file in a source folder, or beside a source file."""
    folder = Path(target).parent if os.path.isfile(target) else Path(target)  # noqa: PTH113 (Path's may raise)
    return folder / FILE if os.path.isfile(folder / FILE) else None  # noqa: PTH113


def load_grammar(given: GrammarName | None) -> Grammar:
    """`en`, `zh` or a file. None stands for both shipped grammars."""
    if given is None or (isinstance(given, str) and given.lower() in SHIPPED):
        return _shipped_grammar((given.lower(),) if given else SHIPPED)
    if not os.path.isfile(given):  # noqa: PTH113
        raise InputError("is not a grammar. Give en, zh or the path of a TOML file.", file=given)
    text = read_text(Path(given))
    try:
        return _parse(text, str(given))
    except InputError as error:
        raise InputError(error.problem, file=given) from error


@cache
def _shipped(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "grammars" / f"{name}.toml").read_text(encoding="utf-8"))


def _shipped_questions(languages: tuple[str, ...]) -> list[str]:
    return [template for language in languages for template in _shipped(language)["questions"]]


@cache
def _shipped_grammar(languages: tuple[str, ...]) -> Grammar:
    return _build({"questions": _shipped_questions(languages)}, "+".join(languages))


@lru_cache(maxsize=16)
def _parse(text: str, name: str) -> Grammar:
    if len(text) > limits.GRAMMAR_CHARACTERS:
        raise InputError(f"is longer than the limit of {limits.GRAMMAR_CHARACTERS:,} characters. Shorten it.")
    try:
        written = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f'is not valid TOML: {error}. Write lines such as price = ["cost"].') from error
    version = {key.lower(): value for key, value in written.items()}.get("format", FORMAT)
    if type(version) is not int or version < 1:
        raise InputError(f"its format is {version!r}, which is no version number. Write format = {FORMAT}.")
    if version > FORMAT:
        raise InputError(f"is of format {version}, and this whyrank reads {FORMAT}. Upgrade whyrank.")
    return _build(_table(written, "the file", ("format", "questions", "fields", "asks", "records", "notes")), name)


def _build(written: dict[str, Any], name: str) -> Grammar:
    records, notes = (_over_defaults(written, table) for table in ("records", "notes"))
    if not records["subject"]:
        raise InputError('[records] subject is empty. Name the subject\'s column, as in subject = ["product"].')
    fields = _aliases(_table(written.get("fields", {}), "[fields]"))
    examples = _strings(written.get("questions", _shipped_questions(SHIPPED)), "questions")
    asked = [(template, "") for template in examples]
    for field, templates in _table(written.get("asks", {}), "[asks]").items():
        if fields and name_key(field) not in fields:
            raise InputError(f'[asks] names "{field}", which is not in [fields]. Declare it there.')
        asked += [(template, field) for template in _strings(templates, f"[asks] {field}")]
    if not asked:
        raise InputError("has no questions. Give some, or leave the key out to use the shipped ones.")
    return Grammar(
        name,
        tuple(template for template, _ in asked),
        _questions(asked),
        fields,
        {part: tuple(map(name_key, names)) for part, names in records.items()},
        frozenset(map(name_key, notes["names"])).difference(fields),
        _phrases(notes["phrases"]),
    )


def _questions(asked: list[tuple[str, str]]) -> dict[Pattern, str]:
    questions: dict[Pattern, str] = {}
    for template, field in asked:
        for pattern in patterns(template, needs=("subject",) if field else ("subject", "field")):
            if questions.setdefault(pattern, field) != field:
                raise InputError(f'"{template}" asks for both {questions[pattern]} and {field}. Keep one.')
        if len(questions) > limits.GRAMMAR_WORDINGS:
            raise InputError(f"the questions have more than {limits.GRAMMAR_WORDINGS:,} wordings. Give fewer choices.")
    return questions


def _aliases(table: dict[str, Any]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for field, aliases in table.items():
        for alias in (field, *_strings(aliases, f"[fields] {field}")):
            if (other := fields.setdefault(name_key(alias), name_key(field))) != name_key(field):
                raise InputError(f'"{alias}" names both {other} and {field}. Keep it under one of them.')
    return fields


def _phrases(templates: list[str]) -> re.Pattern[str]:
    phrases: list[str] = []
    for template in templates:
        for wording in wordings(template):
            parts = [part.strip() for part in wording.split("...")]
            if len(parts) > 2 or not all(parts):
                raise InputError(f'the phrase "{template}" may hold one "...", between words. Mend it.')
            phrases.append(_GAP.join(map(re.escape, parts)))
        if len(phrases) > limits.GRAMMAR_WORDINGS:
            raise InputError(f"the phrases have more than {limits.GRAMMAR_WORDINGS:,} wordings. Give fewer choices.")
    return re.compile("|".join(phrases) or "(?!)")


def _over_defaults(written: dict[str, Any], table: str) -> dict[str, list[str]]:
    defaults = _shipped("records")[table]
    given = _table(written.get(table, {}), f"[{table}]", tuple(defaults))
    return {key: _strings(value, f"[{table}] {key}") for key, value in (defaults | given).items()}


def _table(value: object, name: str, keys: tuple[str, ...] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f'{name} must be a table: that line, and under it lines such as name = ["a", "b"].')
    for key in value:
        if keys and key.lower() not in keys:
            raise InputError(f'{name} has the unknown key "{key}". Use: {", ".join(keys)}.')
    return {key.lower(): inner for key, inner in value.items()}


def _strings(value: object, name: str) -> list[str]:
    values = [value] if isinstance(value, str) else value
    if not isinstance(values, list) or not all(isinstance(text, str) and text.strip() for text in values):
        raise InputError(f'{name} must be a list of texts in quotation marks, such as ["a", "b"].')
    return values
