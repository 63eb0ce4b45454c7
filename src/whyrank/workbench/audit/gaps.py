"""From a query log to its gaps: the questions that were served badly, grouped by subject, most asked first."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Literal, NamedTuple

from msgspec import Struct

from whyrank import progress
from whyrank.errors import InputError
from whyrank.evaluation.queries import Question
from whyrank.index.policy import Where, parse_policy
from whyrank.index.views.view import View
from whyrank.model import Chunk
from whyrank.scoring.weightings import Bm25, bm25_idf
from whyrank.search.index import Index, bind
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Query
from whyrank.search.suggestions import suggestions
from whyrank.search.support import support_of
from whyrank.text.citation import cite

GAPS, _EXAMPLES = 50, 5
_HITS, _BATCH = 3, 1000
_READ_WORDS = 60  # Of a question.
_RIVAL = 0.6  # A word may be a question's subject if it weighs this share of its weightiest.
_CANDIDATES = 20  # Chunks, among which a subject's place is looked for.
# A document treats a word that none of its headings has if it uses it so often or, being short, once in so much text.
_TREATED, _CHARACTERS_FOR_A_USE = 8, 800
_OFTEN, _LOOKED_UP = 3, 1000  # A subject is looked up if it was asked for so often, and is among so many.


class Served(NamedTuple):
    """How the index serves a question now."""

    question: Question
    view: View
    doc_ids: Sequence[str]  # Of the first hits.
    weak: bool

    @property
    def rejected(self) -> bool:
        """Thumbs for hits that have changed since say nothing of these."""
        asked = self.question
        return asked.down > asked.up and (not asked.hits or asked.hits[0] in self.doc_ids or not self.doc_ids)

    @property
    def failing(self) -> bool:
        return self.rejected or (self.weak and self.question.up <= self.question.down)


class Asked(Struct, frozen=True):
    query: str
    count: int
    down: int


class Place(Struct, frozen=True):
    id: str  # Of a chunk.
    doc_id: str
    citation: str


class Gap(Struct, frozen=True):
    subject: str
    count: int  # How often its questions were asked.
    questions: int
    down: int
    verdict: Literal["lacking", "missed"]
    place: Place | None  # Where the documents hold the subject.
    examples: Sequence[Asked]
    summary: str  # The verdict, the place and the reason, as a sentence.


def served_by(index: Index, questions: Sequence[Question], method: str | None, where: Where) -> list[Served]:
    """In the order given. Each is searched for after its own history, and under its own policy too."""
    by_policy, served = defaultdict[tuple[str, ...], list[int]](list), dict[int, Served]()
    for place, question in enumerate(questions):
        by_policy[question.policy].append(place)
    with progress.task("Searching for the questions", len(questions)) as advance:
        for rules, places in by_policy.items():
            own = bind(index, method, where)
            with suppress(InputError):  # An old rule may name a field that no document has any more.
                own = bind(index, method, [*parse_policy(where).rules(), *rules])
            for batch in (places[first : first + _BATCH] for first in range(0, len(places), _BATCH)):
                asked = [Query.of(questions[place].query, questions[place].history) for place in batch]
                for place, query, hits in zip(batch, asked, own.rank(asked, _HITS), strict=True):
                    weak = support_of(own, query, hits, own.support_threshold).weak
                    served[place] = Served(questions[place], own.view, own.view.doc_ids(hits.numbers), weak)
                advance(len(batch))
    return [served[place] for place in range(len(questions))]


def gaps_of(method: Method, served: Sequence[Served]) -> tuple[list[Gap], int]:
    """The largest gaps, and how often a question was served badly."""
    subjects, gaps = _Subjects(method, served), list[Gap]()
    failing = [place for place, each in enumerate(served) if each.failing or subjects.is_untreated(place)]
    for term, members in subjects.groups(failing):
        if gap := _gap(subjects, term, members):
            gaps.append(gap)
        if len(gaps) == 2 * GAPS:
            break
    gaps.sort(key=lambda gap: (-gap.count, -gap.down, gap.subject))
    return gaps[:GAPS], sum(served[place].question.count for place in failing)


@cache
def _everyday_share() -> Callable[[str], float]:
    """A word's share of spoken English."""
    from spellchecker import SpellChecker

    return SpellChecker(language="en").word_usage_frequency


class _Subjects:
    """The terms of every question, how well each would name a subject, and where the documents treat it."""

    def __init__(self, method: Method, served: Sequence[Served]) -> None:
        self.served, self._method, self._view, analyzer = served, method, method.view, method.view.settings.analyzer
        naming, spellings = cache(analyzer.naming_terms), defaultdict[str, Counter[str]](Counter)
        tokens = [analyzer.tokens(each.question.query)[:_READ_WORDS] for each in served]
        self._terms = [tuple(dict.fromkeys(term for token in its for term in naming(token))) for its in tokens]
        for token, count in Counter(token for its in tokens for token in its).items():
            for term in naming(token):
                spellings[term][token if len(naming(token)) == 1 else term] += count
        self.spelt = {term: its.most_common(1)[0][0] for term, its in spellings.items()}
        self._asked = Counter(term for its in self._terms for term in its)
        self.dfs = dict(zip(self._asked, self._view.dfs(list(self._asked)), strict=True))
        self._weights = {term: self._weight(term) for term in self._asked}
        self._named = [max(its, key=self._weights.__getitem__, default="") for its in self._terms]
        counts = Counter[str]()
        for term, each in zip(self._named, served, strict=True):
            counts[term] += each.question.count
        often = (term for term, count in counts.most_common(_LOOKED_UP) if term and count >= _OFTEN)
        self._untreated = {term for term in often if self._rarity(term) > _RIVAL and not self.homes([term], term)}

    def _rarity(self, term: str) -> float:
        """From near 0 for "how" or "42", to 1 for a word that is less than one in 100,000 of everyday speech."""
        word = self.spelt[term]
        if not any(map(str.isalpha, word)) or (len(word) == 1 and word.isascii()):
            return 0.1
        english = self._view.settings.recipe.language == "english"
        return min(1.0, -math.log10(_everyday_share()(word) + 1e-9) / 5) ** 4 if english else 1.0

    def _weight(self, term: str) -> float:
        """A word that no other question has, such as a name or a slip, would leave each in a group of its own."""
        shared = 1.0 if self._asked[term] > 1 else _RIVAL
        return bm25_idf(self.dfs[term], self._view.size + 1) * self._rarity(term) * shared

    def is_untreated(self, place: int) -> bool:
        """An index or a release note may hold all of a question's words, which then has support and no answer."""
        asked = self.served[place].question
        return self._named[place] in self._untreated and asked.up <= asked.down and not asked.clicks

    def groups(self, failing: Sequence[int]) -> Iterator[tuple[str, list[int]]]:
        """The term that accounts for the most asking takes its questions, and so on for those that are left."""
        failures = Counter(term for place in failing for term in self._terms[place])
        weights = {term: self._weights[term] * math.sqrt(n / (self._asked[term] + 1)) for term, n in failures.items()}
        claims = defaultdict[str, dict[int, float]](dict)
        for place in failing:
            best = max(map(weights.__getitem__, self._terms[place]), default=0.0)
            for term in (term for term in self._terms[place] if weights[term] >= _RIVAL * best > 0):
                claims[term][place] = self.served[place].question.count * weights[term] / best
        heap, taken = [(-math.fsum(its.values()), term) for term, its in claims.items()], set[int]()
        heapq.heapify(heap)
        while heap:
            term = heapq.heappop(heap)[1]
            left = claims[term] = {place: claim for place, claim in claims[term].items() if place not in taken}
            if left and heap and (entry := (-math.fsum(left.values()), term)) > heap[0]:
                heapq.heappush(heap, entry)
            elif left:
                taken.update(left)
                yield term, list(left)

    def subject(self, term: str, members: Sequence[int]) -> list[str]:
        """The term, with up to two that most of its questions share, in the order in which they are typed."""
        shared = Counter(other for place in members for other in self._terms[place] if other != term)
        others = [other for other, n in shared.most_common() if 3 * n > 2 * len(members) and self._rarity(other) > 0.3]
        chosen = {term, *sorted(others, key=lambda other: -self._weights[other])[:2]}
        fullest = max((self._terms[place] for place in members), key=lambda its: len(chosen.intersection(its)))
        return [each for each in fullest if each in chosen]

    def meant(self, term: str) -> str:
        """What the method searches for in its place, or would with `spell`."""
        word = self.spelt[term]
        corrected = {} if self.dfs[term] else dict(self._method.rewritten(word).corrections)
        return "" if self.dfs[term] else next(iter((corrected or suggestions(self._method, word)).values()), "")

    def homes(self, subject: Sequence[str], term: str) -> dict[str, Chunk]:
        """The documents that treat a term, each with its best chunk: it is in a title or heading, or is used often."""
        view, analyzer = self._view, self._view.settings.analyzer
        term = next(iter(analyzer.naming_terms(self.meant(term))), term)
        (hits,) = view.top([dict.fromkeys(subject, 0.5) | {term: 1.0}], dict, Bm25(), _CANDIDATES)
        tfs = {number: view.tfs(number, [term])[0] for number in hits.numbers.tolist()}
        chunks, uses = {number: view.chunk(number) for number, tf in tfs.items() if tf}, Counter[str]()
        for number, chunk in chunks.items():
            uses[chunk.document.id] += tfs[number]
        named = [chunk for chunk in chunks.values() if term in analyzer.terms(chunk.lead or chunk.document.title)]
        using = [
            chunk
            for chunk in chunks.values()
            if uses[chunk.document.id] >= min(_TREATED, len(chunk.document.text) / _CHARACTERS_FOR_A_USE)
        ]
        homes: dict[str, Chunk] = {}
        for chunk in named + using:
            homes.setdefault(chunk.document.id, chunk)
        return homes


def _gap(subjects: _Subjects, term: str, members: Sequence[int]) -> Gap | None:
    """None if the first hits are where the subject is treated, and nobody objected to them."""
    word, terms = subjects.spelt[term], subjects.subject(term, members)
    homes, served = subjects.homes(terms, term), [subjects.served[place] for place in members]
    failed = [each for each in served if each.rejected or homes.keys().isdisjoint(each.doc_ids)]
    if not failed:
        return None
    failed.sort(key=lambda each: (-each.question.count, -each.question.down, len(each.question.query)))
    asked, place = [each.question for each in failed], None
    summary = f"The documents seem to lack it: {_why_lacking(word, subjects.dfs[term])}."
    if home := next(iter(homes.values()), None):
        place = Place(home.id, home.document.id, cite(home.document, home.start, home.end))
        why = _why_missed(failed[0], homes, word, subjects.meant(term))
        summary = f"The documents hold it, at {place.citation}, but {why}."
    return Gap(
        subject=" ".join(subjects.spelt[each] for each in terms),
        count=sum(each.count for each in asked),
        questions=len(asked),
        down=sum(each.down for each in asked),
        verdict="missed" if place else "lacking",
        place=place,
        summary=summary,
        examples=[Asked(each.query, each.count, each.down) for each in asked[:_EXAMPLES]],
    )


def _why_lacking(word: str, df: int) -> str:
    passages = "one passage mentions" if df == 1 else f"{df:,} passages mention"
    return f'{passages} "{word}", and no page is about it' if df else f'no document holds "{word}"'


def _why_missed(first: Served, homes: Mapping[str, Chunk], word: str, meant: str) -> str:
    if meant and homes.keys().isdisjoint(first.doc_ids):
        return f'people type "{word}" for "{meant}"'
    if all(first.view.policy.objection(chunk.document) for chunk in homes.values()):
        return "the policy keeps it from those who ask"
    if not homes.keys().isdisjoint(first.doc_ids):
        return "people turned down what was found there"
    return f"the search gives {first.doc_ids[0]} first" if first.doc_ids else "the search finds nothing"
