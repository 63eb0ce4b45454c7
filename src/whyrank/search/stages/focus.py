"""`focus`: the words that name subjects count more, and in a long message so do the sentences that have them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Rewriter, Search
from whyrank.text.languages import COURTESY
from whyrank.text.phrases import phrase_tokens
from whyrank.text.spelling.typos import everyday_share
from whyrank.text.tokens import only_words

LEAST_WEIGHT = 0.02
_EVERYDAY_FROM = 1e-6  # A word that the collection lacks is small talk if it is as common as this, or else is a name.
_SENTENCE_END = re.compile(r"(?<=[.?!;])\s+|[。？！]|\n\s*\n")
_SHOWN_CHARACTERS = 30


@dataclass(frozen=True, kw_only=True)
class FocusConfig(StageConfig):
    repeats: float = argument(1.0, tried=(0, 0.5, 1, 2))
    words: int = 25  # In a shorter message, all sentences count alike.
    odds: float = 8.0

    def create(self, view: View, resources: Resources) -> Rewriter:
        if self.repeats < 0:
            raise InputError(f"repeats is the most by which a term's weight grows, but is {self.repeats:g}.")
        if self.odds <= 0:
            raise InputError(f"odds is how much commoner a word must be here than in talk, but is {self.odds:g}.")
        return Focus(view, self)


def keyness(share: float, everyday: float, odds: float) -> float:
    """From 0 to 1. It is a half where a word's share of the collection is `odds` times its share of everyday talk.

    >>> keyness(0.008, 0.001, 8), keyness(0.008, 0, 8), keyness(0, 0.001, 8)
    (0.5, 1.0, 0.0)
    """
    return share / (share + odds * everyday) if share else 0.0


def repeat_weight(repeats: int, df: int, weight: float) -> float:
    """A chunk repeats the words that it is about (Church, 2000). The 2 keeps a rare term from swinging by one chunk.

    >>> repeat_weight(repeats=5, df=8, weight=1.0)
    1.5
    """
    return 1 + weight * repeats / (df + 2)


class Focus(Rewriter):
    def __init__(self, view: View, config: FocusConfig) -> None:
        super().__init__(view)
        self._repeats, self._words, self._odds = config.repeats, config.words, config.odds

    def rewrite(self, queries: Sequence[Query], search: Search) -> list[Query]:
        queries = [query if only_words(query.text) else self._less_courtesy(query) for query in queries]
        queries = [self._by_sentence(query) if len(query.text) >= self._words else query for query in queries]
        if not self._repeats:
            return queries
        counts = list(map(self.terms, queries))
        terms = list(set(chain.from_iterable(counts)))
        weights = map(repeat_weight, self.view.repeats(terms), self.view.dfs(terms), repeat(self._repeats))
        weight_of = dict(zip(terms, weights, strict=True))
        return [
            replace(
                query,
                terms={term: count * weight_of[term] for term, count in own.items()},
                steps=(*query.steps, partial(self._repeats_step, own)),
            )
            for query, own in zip(queries, counts, strict=True)
        ]

    def _repeats_step(self, counts: Mapping[str, float]) -> str:
        terms = list(counts)
        known = (each for each in zip(terms, self.view.repeats(terms), self.view.dfs(terms), strict=True) if each[2])
        return (
            f"focus: count in query × (1 + {self._repeats:g} × chunks that repeat the term / (df + 2)): "
            + ", ".join(f"{term} {repeats} / {df + 2}" for term, repeats, df in known)
        )

    def _less_courtesy(self, query: Query) -> Query:
        rest, found = COURTESY.subn(" ", query.text)
        counts = self.view.settings.analyzer.counts
        if not (found and (meant := counts(rest)) and (polite := counts(query.text).keys() - meant.keys())):
            return query
        terms = {term: count * (LEAST_WEIGHT if term in polite else 1) for term, count in self.terms(query).items()}
        step = f"focus: greetings and thanks count {LEAST_WEIGHT:g}: {', '.join(sorted(polite))}"
        return replace(query, terms=terms, steps=(*query.steps, step))

    def _by_sentence(self, query: Query) -> Query:
        if len(query.text.split()) < self._words or not self.view.total_length:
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
