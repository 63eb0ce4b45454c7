"""`exact`: puts first the definition or the page whose name is the query, or the only document that holds a code."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from whyrank.caching import Memo
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import Scored
from whyrank.scoring.conditions import AnyTerm, Condition, Phrase
from whyrank.scoring.weightings import Bm25
from whyrank.search.definitions import MOST_DEFINITIONS, TITLE_WORDS, best_for, named_by, split_words
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Reranker
from whyrank.text.tokens import fold

LIFT = 0.1  # How far a lifted chunk stands above the next, as a share of the first hit's score.
MOST_HOLDERS = 8  # Chunks of the one document that holds a code.
FIRST_HOLDERS = 3
FEW_WORDS = 3
# The only holder of a code is always put first. That of a name is too if the query is short, or if it has this share of
# the best BM25 score. That of any other word must hold all the terms of a short query.
CODE, NAME, WORD = range(3)
LEAST_SHARE = 0.7
LEAST_COUNT = 0.85  # In the query. A name that `focus` took for small talk, such as Tuesday, counts less.

_REMEMBERED_QUERIES = 256
# Letters with digits, a number too long for a year, or words joined by _ or a dot.
_CODE = re.compile(r"[^\W\d_]-?\d|\d[^\W\d_]\d|\d{5}|\w[_.]\w\w")
_CAPITALS = re.compile(r"[a-z][A-Z]|[A-Z]{3}")
_ASKS = " defin", " implement"
_HINT = re.compile("|".join([_CODE.pattern, _CAPITALS.pattern, r"\s[-A-Z]", *_ASKS]))


class ExactConfig(StageConfig):
    def create(self, view: View, resources: Resources) -> Reranker:
        return Exact(view)


class Match(NamedTuple):
    numbers: list[int]  # Best first.
    why: str
    others: Sequence[int] = ()  # Nothing is lifted if one of these is the first hit already.
    sure: Sequence[int] = ()  # Those of `numbers` that are beyond doubt what was asked for.


class Exact(Reranker):
    """It looks its matches up in the index, so it serves after any retriever, wherever that had them."""

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._matches: Memo[Query, Match | None] = Memo(_REMEMBERED_QUERIES)

    def reorder_all(self, queries: Sequence[Query], rankings: Sequence[Scored]) -> Iterable[Scored]:
        return map(self.reorder, queries, rankings)

    def reorder(self, query: Query, hits: Scored) -> Scored:
        lifted, _ = self._lifted(query, hits)
        if not lifted:
            return hits
        rest = hits.at(~np.isin(hits.numbers, list(lifted)))
        return Scored(np.append(list(lifted), rest.numbers), np.append(list(lifted.values()), rest.scores))

    def finally_scored(self, query: Query, first: Scored, number: int, before: Arithmetic) -> Arithmetic:
        lifted, why = self._lifted(query, first)
        if number not in lifted:
            return before
        steps = len(lifted) - list(lifted).index(number)
        working = f"{first.scores[0]:.6f} + {steps} × {LIFT:g} × {abs(first.scores[0]) or 1:.6f} − {before.score:.6f}"
        part = TermScore("[exact]", lifted[number] - before.score, working=working)
        step = f"exact: {why}, so it is lifted above the first hit's {first.scores[0]:.6f}"
        return Arithmetic(lifted[number], (*before.terms, part), (*before.steps, step), before.statistics)

    def _lifted(self, query: Query, hits: Scored) -> tuple[dict[int, float], str]:
        """The chunks to put first, with their scores. Of the hits, only the first counts."""
        if not (len(hits.numbers) and (match := self._match(query))):
            return {}, ""
        first, top = int(hits.numbers[0]), float(hits.scores[0])
        if match.numbers == [first] or first in match.others:
            return {}, ""
        steps = range(len(match.numbers), 0, -1)
        return {n: top + step * LIFT * (abs(top) or 1) for n, step in zip(match.numbers, steps, strict=True)}, match.why

    def vouches(self, query: Query, number: int) -> str:
        match = self._match(query)
        return match.why if match and number in match.sure else ""

    def _match(self, query: Query) -> Match | None:
        text = query.text
        bare = text.islower() and text.replace(" ", "").isalpha() and not any(map(text.__contains__, _ASKS))
        if len(split_words(text)) > TITLE_WORDS and (bare or not _HINT.search(text)):  # `bare` spares most the pattern.
            return None
        return self._matches.get(query, lambda: self._named(query) or self._only_holder(query) or self._holders(query))

    def _named(self, query: Query) -> Match | None:
        sure, likely = named_by(self.view, query)
        why = "the query names what this chunk defines, or the page that it opens"
        return Match(list(dict.fromkeys(sure + likely)), why, sure=sure) if sure or likely else None

    def _only_holder(self, query: Query) -> Match | None:
        view, asked, terms = self.view, self._singled_out(query), self.terms(query)
        short = len(query.own_terms(terms)) <= FEW_WORDS or len(split_words(query.text)) <= FEW_WORDS
        for df, term in sorted(zip(view.dfs(list(asked)), asked, strict=True)):
            if not 0 < df <= MOST_HOLDERS:
                continue
            holders = view.top([{term: 1.0}], dict, Bm25(), df)[0].numbers
            best = best_for(view, query, terms, Bm25(), 1, AnyTerm((term,)))
            if not len(best.numbers) or len({*view.doc_ids(holders), *self._writing_apart(term)}) > 1:
                continue
            if asked[term] == WORD:
                meant = all(view.tfs(int(best.numbers[0]), list(view.settings.analyzer.counts(query.text))))
            else:
                share = best.scores[0] / best_for(view, query, terms, Bm25(), 1).scores[0]
                meant = asked[term] == CODE or short or (share >= LEAST_SHARE and terms.get(term, 0) > LEAST_COUNT)
            if meant:
                return Match(best.numbers.tolist(), f"no other document holds {term}", holders.tolist())
        return None

    def _holders(self, query: Query) -> Match | None:
        """For a query that is one code or identifier. A chunk may repeat a part of that so often as to outscore it."""
        asked = self._singled_out(query) if len(split_words(query.text)) == 1 else {}
        if len(codes := [term for term, kind in asked.items() if kind == CODE]) != 1:
            return None
        held = best_for(self.view, query, self.terms(query), Bm25(), MOST_DEFINITIONS, AnyTerm((codes[0],)))
        holders = held.numbers.tolist()
        return Match(holders[:FIRST_HOLDERS], f"it holds {codes[0]} whole", holders) if holders else None

    def _singled_out(self, query: Query) -> dict[str, int]:
        """The terms of the query's codes and names and, if it has few words, of those too. None is a correction."""
        analyzer, words, found = self.view.settings.analyzer, split_words(query.text), dict[str, int]()
        guessed = {term for _, meant in query.corrections for term in analyzer.terms(meant)}
        for place, word in enumerate(words):
            capital = word[0].isupper() and place and words[place - 1][-1] not in ".?!:"
            named = (capital or _CAPITALS.search(word)) and not query.text.isupper()
            kind = CODE if _CODE.search(word) else NAME if named else WORD
            for token in analyzer.tokens(word) if kind != WORD or len(words) <= FEW_WORDS else ():
                found |= {term: kind for term in analyzer.token_terms(fold(token))[:1] if term not in guessed}
        return found

    def _writing_apart(self, term: str) -> list[str]:
        """Documents that have a code with other signs or spaces between its parts."""
        parts = tuple(re.findall(r"[^\W_]+", term))
        if len(parts) < 2:
            return []
        condition = Condition((Phrase(parts),))
        (found,) = self.view.top([{}], dict, Bm25(), MOST_HOLDERS + 1, condition_of=lambda _: condition)
        return self.view.doc_ids(found.numbers)
