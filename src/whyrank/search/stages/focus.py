"""`focus`: in a long message, the sentences that are about the collection's subjects count more than small talk."""

import math
import re
from dataclasses import dataclass

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Rewriter
from whyrank.text.phrases import phrase_tokens
from whyrank.text.spelling.typos import everyday_share

LEAST_WEIGHT = 0.02
_EVERYDAY_FROM = 1e-6  # A word that the collection lacks is small talk if it is as common as this, or else is a name.
_SENTENCE_END = re.compile(r"(?<=[.?!;])\s+|[。？！]|\n\s*\n")
_SHOWN_CHARACTERS = 30


@dataclass(frozen=True, kw_only=True)
class FocusConfig(StageConfig):
    words: int = 25  # A message with fewer is left as it is.
    odds: float = 8.0

    def create(self, view: View, resources: Resources) -> Rewriter:
        if self.odds <= 0:
            raise InputError(f"odds is how much commoner a word must be here than in talk, but is {self.odds:g}.")
        return Focus(view, self.words, self.odds)


def keyness(share: float, everyday: float, odds: float) -> float:
    """From 0 to 1. It is a half where a word's share of the collection is `odds` times its share of everyday talk.

    >>> keyness(0.008, 0.001, 8), keyness(0.008, 0, 8), keyness(0, 0.001, 8)
    (0.5, 1.0, 0.0)
    """
    return share / (share + odds * everyday) if share else 0.0


class Focus(Rewriter):
    def __init__(self, view: View, words: int, odds: float) -> None:
        super().__init__(view)
        self._words, self._odds = words, odds

    def rewritten(self, query: Query) -> Query:
        if len(query.text) < 2 * self._words or len(query.text.split()) < self._words or not self.view.total_length:
            return query
        analyzer, sentences = self.view.settings.analyzer, _SENTENCE_END.split(query.text)
        keys = self._keyness(query.text)
        means = [_mean([keys[word] for word in phrase_tokens(analyzer, each) if word in keys]) for each in sentences]
        if not any(means):
            return query
        weights = [max(round((mean / max(means)) ** 2, 2), LEAST_WEIGHT) for mean in means]
        own = {term: (1 + 2 * key) / 3 for word, key in keys.items() for term in analyzer.token_terms(word)}
        weighted: dict[str, list[float]] = {}
        for sentence, weight in zip(sentences, weights, strict=True):
            for term in analyzer.counts(sentence):
                weighted.setdefault(term, []).append(weight)
        terms = {
            term: count * _mean(weighted.get(term, [1.0])) * own.get(term, 1.0)
            for term, count in self.terms(query).items()
        }
        shown = (f'"{each[:_SHOWN_CHARACTERS]}…" {weight:g}' for each, weight in zip(sentences, weights, strict=True))
        steps = (
            f"focus: a word's keyness = share / (share + {self._odds:g} × its share of everyday English), "
            "where share = df / the length of all chunks",
            f"a sentence weighs (its words' mean keyness / the highest such mean)²: {', '.join(shown)}",
            "count in query = count as typed × the mean weight of the term's sentences × (1 + 2 × keyness) / 3",
        )
        return replace(query, terms=terms, steps=(*query.steps, *steps))

    def _keyness(self, text: str) -> dict[str, float]:
        """Of each word that has a term, unless neither the collection nor everyday talk knows it."""
        view, analyzer = self.view, self.view.settings.analyzer
        terms = {word: own[0] for word in phrase_tokens(analyzer, text) if (own := analyzer.token_terms(word))}
        english, keys = analyzer.recipe.language == "english", {}
        for word, df in zip(terms, view.dfs(list(terms.values())), strict=True):
            everyday = everyday_share(word) if english else 0.0
            if df or everyday >= _EVERYDAY_FROM or not english:
                keys[word] = keyness(df / view.total_length, everyday, self._odds)
        return keys


def _mean(values: list[float]) -> float:
    return math.fsum(values) / len(values) if values else 0.0
