"""What a query may demand of its hits, beside a score: phrases and terms that they hold, or do not."""

from msgspec import Struct

from whyrank.text.analyzers import Analyzer


class Phrase(Struct, frozen=True):
    """Met where these words, from `phrase_tokens`, stand in a row in a chunk's text or in its scored title."""

    tokens: tuple[str, ...]


class AnyTerm(Struct, frozen=True):
    """Met where a chunk holds at least one of these terms."""

    terms: tuple[str, ...]


Clause = Phrase | AnyTerm


class Condition(Struct, frozen=True):
    required: tuple[Clause, ...] = ()
    excluded: tuple[Clause, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.required or self.excluded)


def clause_terms(analyzer: Analyzer, phrase: Phrase) -> list[str]:
    """Terms that every chunk with the phrase holds."""
    return list(dict.fromkeys(term for word in phrase.tokens for term in analyzer.held_terms(word)))
