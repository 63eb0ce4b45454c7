"""`spell`: searches for the likeliest neighbour of each word that no eligible document holds, and for compounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Rewriter, Search
from whyrank.search.vocabulary import speller_of
from whyrank.text.spelling.speller import MOST_EDITS, Compound, corrected

# What two words count for as one. Where documents also write them apart, the compound is mostly an identifier that its
# parts have found already, and 0.4 cost .07 of nDCG@10 on manuals.
_ONLY_SPELLING, _OTHER_SPELLING = 1.2, 0.001
_JOINED = "joined from"


@dataclass(frozen=True, kw_only=True)
class SpellConfig(StageConfig):
    edits: int = argument(MOST_EDITS, tried=(0, 1, 2))
    # Of a word whose letters were changed. That is a guess, so it counts less than a word that was typed.
    weight: float = argument(0.9, tried=(0.5, 0.7, 0.9, 1))

    def create(self, view: View, resources: Resources) -> Rewriter:
        if not 0 <= self.edits <= MOST_EDITS:
            raise InputError(f"edits must be 0 (accents alone), 1 or {MOST_EDITS}, not {self.edits}.")
        if not 0 < self.weight <= 1:
            raise InputError(f"The weight of a corrected word must be above 0 and at most 1, not {self.weight:g}.")
        return Spell(view, self.edits, self.weight)


class Spell(Rewriter):
    turn = 1

    def __init__(self, view: View, edits: int, weight: float) -> None:
        super().__init__(view)
        self._speller, self._weight = speller_of(view, edits=edits), weight

    def rewrite(self, queries: Sequence[Query], search: Search) -> list[Query]:
        rewritten, found = list(queries), self._speller.screen([query.text for query in queries])
        for place in sorted(found.with_unknown):
            rewritten[place] = self._corrected(queries[place])
        for place, compounds in found.compounds.items():
            rewritten[place] = self._with_compounds(rewritten[place], compounds)
        return rewritten

    def _with_compounds(self, query: Query, compounds: dict[str, Compound]) -> Query:
        """Also searches for wifi, where the query says wi fi. An earlier stage may have dropped one of the words."""
        terms, counts = dict(self.terms(query)), self.view.settings.analyzer.counts
        new = {term: compound.words for term, compound in compounds.items() if term not in terms}
        if query.terms is not None:
            new = {term: words for term, words in new.items() if counts(words).keys() <= terms.keys()}
        if not new:
            return query
        sources = {**(query.sources or {}), **{term: f'{_JOINED} "{words}"' for term, words in new.items()}}
        step = "spell: also as one word: " + ", ".join(new.values())
        terms |= {term: _ONLY_SPELLING if compounds[term].is_only else _OTHER_SPELLING for term in new}
        return replace(query, terms=terms, sources=sources, steps=(*query.steps, step))

    def made_up_for(self, query: Query, number: int) -> Mapping[str, float]:
        """A chunk that has getcwd holds both words of "get cwd"."""
        joined = {term: source for term, source in (query.sources or {}).items() if source.startswith(_JOINED)}
        tfs, terms = self.view.tfs(number, list(joined)) if joined else (), self.view.settings.analyzer.terms
        pairs = zip(joined.values(), tfs, strict=True)
        return {term: tf for source, tf in pairs if tf for term in terms(source.removeprefix(_JOINED))}

    def _corrected(self, query: Query) -> Query:
        spared = partial(self._is_made_up_for, query)
        corrections = self._speller.corrections(query.text, spared)
        if not corrections:
            return query
        text, pairs = corrected(query.text, corrections), {each.typed: each.meant for each in corrections}
        counts, sources = self.view.settings.analyzer.counts, dict(query.sources or {})
        before, after = counts(query.text), counts(text)
        # What earlier stages made of the other words stays.
        terms = {term: count for term, count in (query.terms or before).items() if term in after or term not in before}
        weights = {}
        for each in corrections:
            for term in counts(each.meant):
                weights[term] = self._weight if each.is_guess else 1.0
                if term not in before:
                    sources[term] = f'corrected from "{each.typed}"'
        for term, count in after.items():
            if (more := count - before.get(term, 0.0)) > 0:
                terms[term] = terms.get(term, 0.0) + more * weights.get(term, 1.0)
        condition = query.condition
        if condition is not None:
            condition = condition.respelt(lambda part: corrected(part, self._speller.corrections(part, spared)))
        step = "spell: " + ", ".join(f"{typed} → {meant}" for typed, meant in pairs.items())
        return replace(
            query,
            text=text,
            terms=terms,
            sources=sources,
            condition=condition,
            corrections=(*query.corrections, *pairs.items()),
            steps=(*query.steps, step),
        )

    def _is_made_up_for(self, query: Query, word: str) -> bool:
        """By a later stage, as a rule of synonyms makes up for an unknown word."""
        return not all(rewriter.still_unknown(query, [word]) for rewriter in self.later)
