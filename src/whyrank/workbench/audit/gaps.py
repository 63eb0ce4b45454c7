"""From a query log to its gaps: the questions that were served badly, grouped by subject, most asked first."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from whyrank import progress
from whyrank.errors import InputError
from whyrank.evaluation.cases import Problems
from whyrank.evaluation.queries import Question, read_questions
from whyrank.index.policy import Where, parse_policy
from whyrank.index.views.view import View
from whyrank.model import Chunk
from whyrank.scoring.arrays import Integers
from whyrank.scoring.weightings import Bm25, bm25_idf
from whyrank.search.index import Index, bind
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Query
from whyrank.search.suggestions import suggestions
from whyrank.search.support import support_of
from whyrank.text.analyzers import Analyzer
from whyrank.text.citation import cite
from whyrank.text.languages import COURTESY
from whyrank.text.leads import is_record, lead_parts, section_of
from whyrank.text.spelling.typos import everyday_share
from whyrank.text.tokens import fold

GAPS, _EXAMPLES = 50, 5
_HITS, _BATCH = 3, 1000
_READ_WORDS = 60  # Of a question.
_RIVAL = 0.5  # A word may be a question's subject if it weighs this share of its weightiest.
_TELLING = 0.3  # The least rarity of a subject: that of one word in 5,000.
_CANDIDATES = 30  # Chunks, among which a subject's place is looked for.
_CHARACTERS_FOR_A_USE = 800  # A document is about a word that it uses once in so much text.
_SHORT = 5  # Terms. So short a question turns on any word of it that no document holds.
_NO_SLIP = 5  # Questions.
_FEW_MENTIONS = 50  # Passages. For a word in no more, an entry in a list of terms is as good as a heading.
_LOOKED_UP, _FEWEST_QUESTIONS, _SAMPLED = 400, 3, 12  # Subjects, the questions that make one, and those that are read.
_ONLY_COURTESY = re.compile(
    r"\A\W*(?:(?:hi|hello|hey|there|good (?:morning|afternoon|evening)|thanks|thank you|ok|okay|bye)\b\W*)+\Z", re.I
)


class Served(NamedTuple):
    """How the index serves a question now."""

    question: Question
    view: View
    numbers: Integers  # Of the first hits.
    weak: bool

    @property
    def doc_ids(self) -> list[str]:
        return self.view.doc_ids(self.numbers)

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


def read_log(path: Path, warn: Callable[[str], object], encoding: str = "utf-8") -> list[Question]:
    """An export often has a row for the empty search, which is left out."""
    problems = Problems()
    questions = read_questions(path, encoding=encoding, problems=problems)
    if problems.found:
        warn(f"Rows that are no question, and were left out: {len(problems.found):,}. {problems.found[0].evidence}")
    return questions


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
                    served[place] = Served(questions[place], own.view, hits.numbers, weak)
                advance(len(batch))
    return [served[place] for place in range(len(questions))]


def gaps_of(method: Method, served: Sequence[Served]) -> tuple[list[Gap], int]:
    """The largest gaps, and how often a question was served badly."""
    subjects, gaps = _Subjects(method, served), list[Gap]()
    failing = subjects.failing()
    for term, members in subjects.groups(failing):
        if gap := _gap(subjects, term, members):
            gaps.append(gap)
        if len(gaps) == 2 * GAPS:
            break
    gaps.sort(key=lambda gap: (-gap.count, -gap.down, gap.subject))
    return gaps[:GAPS], sum(served[place].question.count for place in failing)


class _Subjects:
    """The terms of every question, how well each would name a subject, and where the documents treat it."""

    def __init__(self, method: Method, served: Sequence[Served]) -> None:
        self.served, self._method, self._view, analyzer = served, method, method.view, method.view.settings.analyzer
        self._naming = cache(lambda token: [t for word in analyzer.words_of(token) for t in _named(analyzer, word)])
        texts = (_ONLY_COURTESY.sub("", COURTESY.sub(" ", each.question.query)) for each in served)
        tokens = [analyzer.tokens(text)[:_READ_WORDS] for text in texts]
        self._terms = [tuple(dict.fromkeys(t for token in its for t, _ in self._naming(token))) for its in tokens]
        spellings, asking = defaultdict[str, Counter[str]](Counter), defaultdict[str, list[int]](list)
        for token, count in Counter(token for its in tokens for token in its).items():
            for term, word in self._naming(token):
                spellings[term][word] += count
        for place, terms in enumerate(self._terms):
            for term in terms:
                asking[term].append(place)
        self.spelt, self._asking = {term: its.most_common(1)[0][0] for term, its in spellings.items()}, asking
        self.dfs = dict(zip(asking, self._view.dfs(list(asking)), strict=True))
        self._weights, self._chunk = {term: self._weight(term) for term in asking}, lru_cache(4096)(self._view.chunk)
        self._about = defaultdict[str, list[int]](list)  # For each term, the questions whose subject it may be.
        for place, terms in enumerate(self._terms):
            for term in _leading(terms, self._weights):
                self._about[term].append(place)
        most = self.most_mentions = max(
            _FEW_MENTIONS, self._view.size / 20
        )  # A commoner word, such as "example", is no subject.
        common = (term for term, its in self._about.items() if len(its) >= _FEWEST_QUESTIONS and self.dfs[term] <= most)
        leading = heapq.nlargest(_LOOKED_UP, common, key=lambda term: len(self._about[term]))
        self.untreated = {term for term in leading if self._rarity(term) > _TELLING and self._is_untreated(term)}

    def _rarity(self, term: str) -> float:
        """From near 0 for "how" or "42", to 1 for a word that is less than one in 100,000 of everyday speech."""
        word = self.spelt[term]
        if not any(map(str.isalpha, word)) or (len(word) == 1 and word.isascii()):
            return 0.1
        english = self._view.settings.recipe.language == "english"
        return min(1.0, -math.log10(everyday_share(word) + 1e-9) / 5) ** 4 if english else 1.0

    def _weight(self, term: str) -> float:
        """A word that no other question has, such as a name or a slip, would leave each in a group of its own."""
        shared = 1.0 if len(self._asking[term]) > 1 else _RIVAL
        return bm25_idf(self.dfs[term], self._view.size + 1) * self._rarity(term) * shared

    def _is_untreated(self, term: str) -> bool:
        """An index or a release note may hold all of a question's words, which then has support and no answer.

        The sign is that few hits are about this word, or have a title with another of their question's words.
        """
        places, meant, on_subject = self._about[term], self._meant_term(term), list[bool]()
        for place in places[:: 1 + len(places) // _SAMPLED]:
            own = {t for t in self._terms[place] if self.dfs[t] < self._view.size / 4 and self._rarity(t) > _TELLING}
            chunks = map(self._chunk, self.served[place].numbers.tolist())
            on_subject += [self._treats(hit, meant) or bool(own & self._terms_in(hit.document.title)) for hit in chunks]
        return 3 * sum(on_subject) <= len(on_subject)

    def _terms_in(self, text: str) -> set[str]:
        return {term for token in self._view.settings.analyzer.tokens(text) for term, _ in self._naming(token)}

    def _treats(self, chunk: Chunk, term: str) -> bool:
        """Whether a title or heading above it has the term, or its document uses that often."""
        document, (df,) = chunk.document, self._view.dfs([term])
        lead = lead_parts(document, chunk.start, chunk.end)
        if df > _FEW_MENTIONS and document.layout:
            lead = lead._replace(headings=section_of(document.text, document.layout, chunk.start, chunk.end).headings)
        if term in self._terms_in(str(lead._replace(header=""))):
            return True
        stem, text = term if self.spelt.get(term, term).startswith(term) else term[:-1], document.text
        may_do = term in self._terms_in(chunk.text) and len(text) < 10 * df * _CHARACTERS_FOR_A_USE
        return may_do and fold(text).count(stem) >= max(
            len(text) / _CHARACTERS_FOR_A_USE, 1 if is_record(document) else 4
        )

    def failing(self) -> list[int]:
        """The places of the questions that were served badly. A click speaks for the hits, as a thumb up does."""
        unserved = {place for term in self.untreated for place in self._about[term]}
        unknown = (t for t in self._about if not self.dfs[t] and self._rarity(t) > _TELLING and not self.meant(t))
        unserved.update(place for term in unknown for place in self._about[term] if len(self._terms[place]) <= _SHORT)
        return [
            place
            for place, each in enumerate(self.served)
            if each.failing
            or (place in unserved and each.question.up <= each.question.down and not each.question.clicks)
        ]

    def groups(self, failing: Sequence[int]) -> Iterator[tuple[str, list[int]]]:
        """The term that accounts for the most asking takes its questions, and so on for those that are left."""
        failures = Counter(term for place in failing for term in self._terms[place])
        weights = {
            term: self._weights[term]
            * math.sqrt(count / (len(self._asking[term]) + 1))
            * (1 + (term in self.untreated))
            for term, count in failures.items()
        }
        claims = defaultdict[str, dict[int, float]](dict)
        for place in failing:
            for term, share in _leading(self._terms[place], weights).items():
                claims[term][place] = self.served[place].question.count * share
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
        others = [
            other for other, n in shared.most_common() if 3 * n > 2 * len(members) and self._rarity(other) > _TELLING
        ]
        chosen = {term, *sorted(others, key=lambda other: -self._weights[other])[:2]}
        fullest = max((self._terms[place] for place in members), key=lambda its: len(chosen.intersection(its)))
        return [each for each in fullest if each in chosen]

    def meant(self, term: str) -> str:
        """The word that the method searches for in its place, or would with `spell`.

        One that many questions have, and more than have its correction, is no slip.
        """
        if self.dfs[term]:
            return ""
        word = self.spelt[term]
        corrections = dict(self._method.rewritten(word).corrections) or suggestions(self._method, word)
        meant = next(iter(corrections.values()), "")
        rightly = min((len(self._asking.get(other, ())) for other in self._terms_in(meant)), default=0)
        return "" if len(self._asking[term]) >= max(_NO_SLIP, rightly) else meant

    def _meant_term(self, term: str) -> str:
        return min(self._terms_in(self.meant(term)), default=term)

    def homes(self, subject: Sequence[str], term: str) -> dict[str, Chunk]:
        """The documents that treat a term, best first, each with its best chunk."""
        term, homes = self._meant_term(term), dict[str, Chunk]()
        (hits,) = self._view.top([dict.fromkeys(subject, 0.5) | {term: 1.0}], dict, Bm25(), _CANDIDATES)
        treating = [chunk for chunk in map(self._chunk, hits.numbers.tolist()) if self._treats(chunk, term)]
        if others := {each for each in subject if self.dfs[each]} - {term}:  # One shared word may be chance.
            treating = [chunk for chunk in treating if others & self._terms_in(f"{chunk.lead} {chunk.text}")]
        # One short section is no treatment of what hundreds of passages mention.
        if term not in self.untreated or len(treating) >= min(_CANDIDATES / 3, self.dfs[term] / 10):
            for chunk in treating:
                homes.setdefault(chunk.document.id, chunk)
        return homes


def _leading(terms: Sequence[str], weights: Mapping[str, float]) -> dict[str, float]:
    """Those that rival the weightiest, each with its share of that weight."""
    best = max(map(weights.__getitem__, terms), default=0.0)
    return {term: weights[term] / best for term in terms if weights[term] >= _RIVAL * best > 0}


def _named(analyzer: Analyzer, word: str) -> list[tuple[str, str]]:
    """The terms that name a word, each as it is shown. A run of Chinese gives several."""
    terms = analyzer.naming_terms(word)
    return [(term, word if len(terms) == 1 else term) for term in terms]


def _gap(subjects: _Subjects, term: str, members: Sequence[int]) -> Gap | None:
    """None if the first hits are where the subject is treated, and nobody objected to them."""
    word, terms = subjects.spelt[term], subjects.subject(term, members)
    homes, served = subjects.homes(terms, term), [subjects.served[place] for place in members]
    is_subject = subjects.dfs[term] <= subjects.most_mentions
    failed = [each for each in served if each.rejected or (is_subject and homes.keys().isdisjoint(each.doc_ids))]
    if not failed:
        return None
    failed.sort(key=lambda each: (-each.question.count, -each.question.down, len(each.question.query)))
    asked, place = [each.question for each in failed], None
    unknown = (subjects.spelt[each] for each in terms if not subjects.dfs[each])
    lacked = "" if subjects.dfs[term] else '" or "'.join(unknown)
    summary = f"The documents seem to lack it: {_why_lacking(lacked or word, subjects.dfs[term])}."
    if home := next(iter(homes.values()), None):
        place = Place(home.id, home.document.id, cite(home.document, home.start, home.end))
        why = _why_missed(failed[0], homes, word, subjects.meant(term))
        summary = f"The documents seem to hold it, at {place.citation}, but {why}."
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
