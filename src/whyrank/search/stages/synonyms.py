"""`synonyms(file=FILE)`: queries are rewritten by a dictionary, so the index itself never changes."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from whyrank import limits
from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Rewriter
from whyrank.sources.files import BOM, decoding, read_bytes
from whyrank.text.analyzers import Analyzer, Token
from whyrank.text.tokens import HAN, fold, unicode_pattern

_VERSION = re.compile(r"^[ \t]*#+[ \t]*version[ \t]*[:：][ \t]*(\S[^\r\n]*)", re.IGNORECASE | re.MULTILINE)
_LINE_END = re.compile(r"\r\n|\r|\n")
_COMMENT = r"^\s*#|\s#(?!\S)"  # Neither C# nor #1 begins one.
_DECIMAL_COMMA = re.compile(r"(?<!\\)\|\s*\d+,\d+\s*(?:,|$)")
_ESCAPE = re.compile(r"\\(.)")
_WEIGHT = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
# The commas of Chinese and Japanese keyboards separate as well.
_COMMA = "[,，、]"
# Solr would read these as part of one long phrase, which would silently never match.
_STRAY = {"[;；]": "a semicolon", r"\t": "a tab", "->|→|⇒|(?<!=)=(?!=)": "an arrow other than =>"}
_MAX_WEIGHT = 1000


class Entry(NamedTuple):
    phrase: str
    weight: float = 1.0


class Rule(NamedTuple):
    """A query that holds one of `phrases` gets all of `synonyms` in its place."""

    line: int
    phrases: tuple[Entry, ...]
    synonyms: tuple[Entry, ...]


def version_of(text: str) -> str | None:
    """
    >>> version_of("# Version: 2024-05 \\ntv, television")
    '2024-05'
    """
    found = _VERSION.search(_LINE_END.sub("\n", text))
    return found[1].strip() if found else None


def parse_rules(text: str, path: Path) -> Iterator[Rule]:
    for number, line in enumerate(_LINE_END.split(text), 1):
        rule = _split(line, _COMMENT)[0].strip()
        if not re.sub(rf"{_COMMA}|[;\s]", "", rule):  # A spreadsheet saves an empty row as its separators.
            continue
        try:
            yield _rule(number, rule)
        except InputError as error:
            raise InputError(error.problem, file=path, line=number) from None


def _rule(number: int, line: str) -> Rule:
    if _DECIMAL_COMMA.search(line):
        raise InputError("has a weight with a decimal comma. Write a point, or a space after a comma that separates.")
    sides = [_entries(side) for side in _split(line, "=>")]
    if len(sides) > 2:
        raise InputError("has more than one =>. Write one rule on each line.")
    if not all(sides):
        raise InputError("has nothing on one side of =>. Write, for example: tv => television")
    if len(sides) == 2 and any(entry.weight != 1 for entry in sides[0]):
        raise InputError("has a weight before =>, where it means nothing. Move it to the right side.")
    if len(sides[0]) * len(sides[-1]) > limits.SYNONYM_PAIRS:
        raise InputError(f"relates more than {limits.SYNONYM_PAIRS:,} pairs of phrases. Write one rule on each line.")
    return Rule(number, sides[0], sides[-1])


def _entries(side: str) -> tuple[Entry, ...]:
    return tuple(_entry(piece.strip()) for piece in _split(side, _COMMA) if piece.strip())


def _entry(piece: str) -> Entry:
    r"""
    >>> _entry(r"a\, b|0.5")
    Entry(phrase='a, b', weight=0.5)
    """
    for pattern, name in _STRAY.items():
        if len(_split(piece, pattern)) > 1:
            raise InputError(f'"{piece[:80]}" holds {name}. Separate with commas or =>, or put \\ before it.')
    phrase, *weights = (part.strip() for part in _split(piece, r"\|"))
    if not weights:
        return Entry(_ESCAPE.sub(r"\1", phrase))
    if not (phrase and len(weights) == 1 and _WEIGHT.fullmatch(weights[0]) and 0 < float(weights[0]) <= _MAX_WEIGHT):
        raise InputError(
            f'"{piece[:80]}" is not PHRASE|WEIGHT. A weight lies above 0, is at most {_MAX_WEIGHT:,} and has a '
            "decimal point, as in tv|0.5. Write \\| for the character itself."
        )
    return Entry(_ESCAPE.sub(r"\1", phrase), float(weights[0]))


def _split(text: str, separator: str) -> list[str]:
    """Cut at each separator that no backslash escapes. The escapes are kept."""
    pieces, start = [], 0
    for match in re.finditer(rf"\\.|({separator})", text):
        if match[1] is not None:
            pieces.append(text[start : match.start()])
            start = match.end()
    return [*pieces, text[start:]]


# `synonyms(file=FILE)`: queries are rewritten by a dictionary, so the index itself never changes.

Key = tuple[str, ...]

_LISTED_LINES = 5


class Synonym(NamedTuple):
    weight: float
    terms: Mapping[str, float]
    source: str


class Match(NamedTuple):
    """Where a query holds a phrase of the dictionary."""

    tokens: range
    key: Key
    synonyms: Mapping[Key, Synonym]


class Dictionary:
    """A synonym file, as one analyzer reads it."""

    def __init__(self, content: bytes, path: Path, analyzer: Analyzer) -> None:
        with decoding(path, "utf-8"):
            text = content.decode().removeprefix(BOM)
        self._analyzer = analyzer
        # A lone character is no term there, yet many Chinese words are one, and a rule must be able to name them.
        self._pairs_only = analyzer.recipe.name == "han-bigram"
        self.version, self.sha256 = version_of(text), hashlib.sha256(content).hexdigest()
        self.idle: list[str] = []  # Entries that can have no effect, each with its line.
        self._rules: dict[Key, dict[Key, Synonym]] = {}
        for rule in parse_rules(text, path):
            if len(rule.phrases) == 1 and rule.phrases is rule.synonyms:
                self.idle.append(f'line {rule.line}, "{rule.phrases[0].phrase[:40]}" stands alone')
                continue
            keys = {entry.phrase: self._key(entry.phrase) for entry in (*rule.phrases, *rule.synonyms)}
            terms = {entry.phrase: self._counts(entry.phrase) for entry in rule.synonyms}
            # A phrase of stop words, such as "it", can be asked for, but never be found.
            void = [phrase for phrase, key in keys.items() if not key or terms.get(phrase) == {}]
            self.idle += [f'line {rule.line}, "{phrase[:40]}" gives no term' for phrase in void]
            for asked in (entry.phrase for entry in rule.phrases if keys[entry.phrase]):
                source = f'synonym of "{asked}", line {rule.line}'
                for phrase, weight in (entry for entry in rule.synonyms if entry.phrase not in void):
                    synonyms = self._rules.setdefault(keys[asked], {})
                    if keys[phrase] not in synonyms or synonyms[keys[phrase]].weight < weight:
                        synonyms[keys[phrase]] = Synonym(weight, terms[phrase], source)
        self.empty = not self._rules
        self._lengths = sorted({len(key) for key in self._rules}, reverse=True)

    def tokens(self, text: str) -> list[Token]:
        """In the order of the text, where an analyzer may give them kind by kind."""
        folded = self._analyzer.fold(text)
        tokens = list(self._analyzer.scan(folded))
        if self._pairs_only:
            tokens += [(match[0], *match.span()) for match in unicode_pattern(HAN).finditer(folded)]
        return sorted(tokens, key=lambda token: token[1:])

    def terms(self, token: str) -> tuple[str, ...]:
        lone = self._pairs_only and len(token) == 1 and not token.isascii()
        return () if lone else self._analyzer.token_terms(token)

    def _counts(self, text: str) -> dict[str, float]:
        counts: dict[str, float] = {}
        for token in self._analyzer.tokens(text):
            for term, count in self._analyzer.weighted_terms(token):
                counts[term] = counts.get(term, 0.0) + count
        return counts

    def _key(self, text: str) -> Key:
        return tuple(self._form(token) for token, _, _ in self.tokens(text))

    def _form(self, token: str) -> str:
        """Stop words are kept, or "check in" would match every "check"."""
        naming = self._analyzer.naming_terms(token) if self.terms(token) else ()
        return " ".join(naming) or f"({token.lower()})"

    def matches(self, tokens: list[Token]) -> Iterator[Match]:
        """From the left, the longest phrase at each place. Matches do not overlap, and are not expanded again."""
        forms, start = [self._form(token) for token, _, _ in tokens], 0
        while start < len(forms):
            keys = (tuple(forms[start : start + length]) for length in self._lengths)
            key = next((key for key in keys if key in self._rules), ())
            if key:
                yield Match(range(start, start + len(key)), key, self._rules[key])
            start += len(key) or 1


_dictionary = lru_cache(maxsize=4)(Dictionary)


@dataclass(frozen=True, kw_only=True)
class SynonymsConfig(StageConfig):
    file: str = argument("", path=True)

    def create(self, view: View, resources: Resources) -> Rewriter:
        return Synonyms(view, self.file)


class Synonyms(Rewriter):
    def __init__(self, view: View, file: str) -> None:
        super().__init__(view)
        if not file.strip():
            raise InputError("synonyms needs a file, as in bm25(synonyms=synonyms.txt) or synonyms(file=…).")
        self._file, self._path = file, Path(file).expanduser()
        self._content = read_bytes(self._path)
        self._dictionary = _dictionary(self._content, self._path, view.settings.analyzer)

    def rewritten(self, query: Query) -> Query:
        analyzer, tokens = self.view.settings.analyzer, self._dictionary.tokens(query.text)
        matches = list(self._dictionary.matches(tokens))
        replaced = {place for match in matches for place in match.tokens}
        kept = [token for place, (token, _, _) in enumerate(tokens) if place not in replaced]
        asked = set(analyzer.asked([token for token, _, _ in tokens], query.text))
        counts = analyzer.count(
            [token for token in kept if token in asked and self._dictionary.terms(token)], query.text
        )
        if query.terms is not None:  # An earlier stage may have dropped a term of the text, or weighed it down.
            counts = {term: min(count, query.terms[term]) for term, count in counts.items() if term in query.terms}
        typed, sources = analyzer.counts(query.text), dict(query.sources or {})
        for match in matches:
            for term, (weight, source) in _terms_for(match).items():
                counts[term] = counts.get(term, 0.0) + weight
                if term not in typed:
                    sources.setdefault(term, source)
        for term, weight in (query.terms or {}).items():  # What an earlier stage added stays.
            if weight > typed.get(term, 0.0):
                counts[term] = max(counts.get(term, 0.0), weight)
        return replace(query, terms=counts, sources=sources)

    def still_unknown(self, query: Query, words: list[str]) -> list[str]:
        """A word is not unknown where the index holds every term of one of its synonyms."""
        tokens = self._dictionary.tokens(query.text)
        recovered = {
            place
            for match in self._dictionary.matches(tokens)
            if any(all(self.view.dfs(_whole_terms(synonym))) for synonym in match.synonyms.values())
            for place in match.tokens
        }
        covered = {offset for place in recovered for offset in range(*tokens[place][1:])}
        # A pair of characters that only straddles the edge of a phrase is no word of its own.
        bare = {token for token, start, end in tokens if covered.isdisjoint(range(start, end))}
        excused = {token for token, _, _ in tokens} - bare
        excused |= {word for token in excused for word in (fold(token), *self.view.settings.analyzer.words_of(token))}
        return [word for word in words if word not in excused]

    def made_up_for(self, query: Query, number: int) -> Mapping[str, float]:
        tokens, found = self._dictionary.tokens(query.text), dict[str, float]()
        for match in self._dictionary.matches(tokens):
            tf = max(min(self.view.tfs(number, _whole_terms(each)), default=0) for each in match.synonyms.values())
            found |= {term: tf for at in match.tokens for term in self._dictionary.terms(tokens[at][0]) if tf}
        return found

    def provenance(self) -> dict[str, Any]:
        dictionary = self._dictionary
        return {"synonyms": {"file": self._file, "version": dictionary.version, "sha256": dictionary.sha256}}

    def warnings(self) -> list[str]:
        idle, analyzer = self._dictionary.idle, self.view.settings.recipe.name
        if not idle:
            return [f"{self._file} holds no rules, so nothing is added."] if self._dictionary.empty else []
        more = f"; and {len(idle) - _LISTED_LINES:,} more" if len(idle) > _LISTED_LINES else ""
        listed = "; ".join(idle[:_LISTED_LINES]) + more
        return [f"{self._file} has entries that find nothing with the {analyzer} analyzer: {listed}."]

    def outdated(self) -> bool:
        # By content: a file's time does not tell two edits apart that come close together.
        return read_bytes(self._path) != self._content


def _whole_terms(synonym: Synonym) -> list[str]:
    return [term for term, count in synonym.terms.items() if count >= 1]


def _terms_for(match: Match) -> dict[str, tuple[float, str]]:
    """A term that several synonyms share counts once, at its largest weight. The phrase as typed weighs 1."""
    terms: dict[str, tuple[float, str]] = {}
    for key, synonym in match.synonyms.items():
        for term, count in synonym.terms.items():
            weight = (1.0 if key == match.key else synonym.weight) * count
            if term not in terms or terms[term][0] < weight:
                terms[term] = weight, synonym.source
    return terms
