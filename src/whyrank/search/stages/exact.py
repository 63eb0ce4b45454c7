"""`exact`: puts first the definition or the page whose name is the query, or the only document that holds a code."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from whyrank.caching import Memo
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, Chunk, TermScore
from whyrank.scoring.arrays import Scored, deeper
from whyrank.scoring.conditions import AnyTerm, Condition, Phrase
from whyrank.scoring.weightings import IN_NAME, Bm25
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Reranker
from whyrank.text.leads import Lead, anchored_names, lead_parts
from whyrank.text.tokens import fold

LIFT = 0.1  # How far a lifted chunk stands above the next, as a share of the first hit's score.
MOST_HOLDERS = 8  # Chunks of the one document that holds a code.
FIRST_DEFINITIONS, MOST_DEFINITIONS = 30, 400  # Chunks that are read for one.
FEW_WORDS, TITLE_WORDS, MOST_PAGES = 3, 4, 2
# The only holder of a code is always put first. That of a name is too if the query is short, or if it has this share of
# the best BM25 score. That of any other word must hold all the terms of a short query.
CODE, NAME, WORD = range(3)
LEAST_SHARE = 0.7
LEAST_COUNT = 0.85  # In the query. A name that `focus` took for small talk, such as Tuesday, counts less.

_REMEMBERED_QUERIES = 256
_BY_NAME = Bm25(name_bonus=100)  # The chunks that define a term come before all others.
_BY_LEAD = Bm25(lead_bonus=100)
# Letters with digits, a number too long for a year, or words joined by _ or a dot.
_CODE = re.compile(r"[^\W\d_]-?\d|\d[^\W\d_]\d|\d{5}|\w[_.]\w\w")
_CAPITALS = re.compile(r"[a-z][A-Z]|[A-Z]{3}")
_HINT = re.compile(rf"{_CODE.pattern}|{_CAPITALS.pattern}|\s[-A-Z]| defin")
_NAME = re.compile(r"^-|[A-Z_]|\w\.\w")
_ASKING = frozenset(
    "class def fn func function struct enum interface trait method option flag setting parameter "  # noqa: SIM905
    "define defined definition".split()
)
_QUALIFIES = re.compile(r"::|(?<=\w)#(?=\w)")
_ALIASES = re.compile(r"[,|/]\s+|\s+[|/]\s*|\n")
_ARGUMENTS = re.compile(r"(?<=\w)(?:\s*[(\[=]|\s+[<A-Z]).*|(?<=^-\w) .*", re.DOTALL)


class ExactConfig(StageConfig):
    def create(self, view: View, resources: Resources) -> Reranker:
        return Exact(view)


class Match(NamedTuple):
    numbers: list[int]  # Best first.
    why: str
    others: Sequence[int] = ()  # Nothing is lifted if one of these is the first hit already.


def names_of(lead: Lead) -> set[str]:
    """The ways to ask for what a chunk defines.

    >>> sorted(names_of(Lead(headings=("OPTIONS", "-S[<key>], --[no-]sign"), defines="-S[<key>], --[no-]sign")))
    ['--no-sign', '--sign', '-S']
    >>> sorted(names_of(Lead(headings=("Pool.Item.close",), defines="close")))
    ['Item.close', 'Pool.Item.close', 'close']
    """
    written = [lead.defines.replace("[no-]", prefix) for prefix in ("", "no-")]
    names = {_ARGUMENTS.sub("", alias.strip()) for each in written for alias in _ALIASES.split(each)}
    if lead.headings and lead.headings[-1].endswith(f".{lead.defines}"):
        names.update(_endings(lead.headings[-1]))
    return names - {""}


def _endings(qualified: str) -> Iterator[str]:
    parts = qualified.split(".")
    return (".".join(parts[start:]) for start in range(len(parts)))


class _Defined(NamedTuple):
    """What one chunk defines."""

    names: set[str]  # The ways to ask for it.
    anchored: set[str]  # Its names in full, if anchors give them.
    qualified: str  # Or else its name within its file.
    around: set[str]  # The words of its lead.

    @classmethod
    def of(cls, chunk: Chunk) -> "_Defined":
        lead = lead_parts(chunk.document, chunk.start, chunk.end)
        if not lead.defines:
            return cls(set(), set(), "", set())
        anchored = anchored_names(chunk.document, chunk.start, chunk.end)
        names, qualified = names_of(lead).union(*map(_endings, anchored)), (lead.defines, *lead.headings)[-1]
        return cls(names, anchored, "" if anchored else qualified, set(re.findall(r"\w+", str(lead))))

    def is_member(self, name: str) -> bool:
        """As `push` is of Vec.push, on a page about Vec."""
        *owners, member = name.split(".")
        return bool(owners) and member in self.names and owners[-1] in self.around


def _words(text: str) -> list[str]:
    """In a script without spaces, up to three characters count as one.

    >>> _words("错误E4711在哪里出现 now")
    ['错误', 'E4711', '在哪里', '出现', 'now']
    """
    return text.split() if text.isascii() else re.findall(r"[^\s\u0e00-\U0010ffff]+|[\u0e00-\U0010ffff]{1,3}", text)


def _name_words(name: str) -> list[str]:
    """
    >>> _name_words("git-rebase(1)"), _name_words("Git rebase?")
    (['git', 'rebase'], ['git', 'rebase'])
    """
    return re.findall(r"[^\W_]+", re.sub(r"\(\d\w?\)$", "", fold(name)))


def _parts(name: str) -> list[str]:
    return _name_words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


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
        text = query.text
        bare = text.islower() and text.replace(" ", "").isalpha() and " defin" not in text  # Spares most the pattern.
        if not (len(hits.numbers) and (len(_words(text)) <= TITLE_WORDS or (not bare and _HINT.search(text)))):
            return {}, ""
        match = self._matches.get(query, lambda: self._named(query) or self._only_holder(query))
        first, top = int(hits.numbers[0]), float(hits.scores[0])
        if match is None or match.numbers == [first] or first in match.others:
            return {}, ""
        steps = range(len(match.numbers), 0, -1)
        return {n: top + step * LIFT * (abs(top) or 1) for n, step in zip(match.numbers, steps, strict=True)}, match.why

    def _named(self, query: Query) -> Match | None:
        """Definitions that are spelt as the query is, then pages, then other definitions. A module's page leads."""
        (same, alike), pages = self._definitions(query), self._pages(query)
        modules = pages if "." in query.text.strip(". ") else []
        numbers = list(dict.fromkeys([*modules, *same, *pages, *(() if same else alike)]))
        return Match(numbers, "the query names what this chunk defines, or the page that it opens") if numbers else None

    def _name_in(self, text: str) -> str | None:
        """The query's one word or, among words that only ask about it, one that is written as names are."""
        words = [word.strip("`'\"?,").removesuffix("()") for word in _words(text)]
        words = [_QUALIFIES.sub(".", word) for word in words]
        if len(words) > 1:
            words = [word for word in words if word.lower() not in _ASKING and self.view.settings.analyzer.terms(word)]
            words = words if all(map(_NAME.search, words)) or _ASKING.intersection(text.split()) else []
        return words[0] if len(words) == 1 else None

    def _joined(self, text: str) -> str | None:
        """A few plain words as one, if a chunk holds that. The analyzer finds it in a name with signs or humps."""
        words = text.lower().split()
        if not (1 < len(words) <= TITLE_WORDS and (name := "".join(words)).isalpha()):
            return None
        return name if any(self.view.dfs(self.view.settings.analyzer.terms(name))) else None

    def _definitions(self, query: Query) -> tuple[list[int], list[int]]:
        """Those spelt as the query is; and those in any letter case or, as work_mem is for "work mem", with signs."""
        view, typed = self.view, self._name_in(query.text)
        if not (view.settings.leads and (name := typed or self._joined(query.text))):
            return [], []
        terms = view.settings.analyzer.counts(name)
        defined: dict[int, _Defined] = {}
        for found in deeper(partial(self._search, query, terms, _BY_NAME), FIRST_DEFINITIONS, MOST_DEFINITIONS):
            new = found.numbers[len(defined) :]
            defined.update(zip(new.tolist(), map(_Defined.of, view.chunks(new)), strict=True))
            same = [number for number, own in defined.items() if name in own.names]
            same = same or [number for number, own in defined.items() if own.is_member(name)]
            if same or not len(new) or IN_NAME not in view.marks(int(new[-1]), list(terms)):
                break
        if not typed:  # Words that name many things, as "data type" does, are probably meant as words.
            words = query.text.lower().split()
            spaced = [number for number, own in defined.items() if words in map(_parts, own.names)]
            return [], spaced if len(spaced) == 1 else []
        alike = [number for number, own in defined.items() if name.casefold() in map(str.casefold, own.names)]
        # As in httpx.get, where a package or module stands before the whole qualified name.
        outer = [number for number, own in defined.items() if f".{name}".endswith(f".{own.qualified}")]
        return sorted(same or outer, key=lambda n: (name not in defined[n].anchored, n not in outer)), alike

    def _pages(self, query: Query) -> list[int]:
        """The openings of the documents whose title or file name is the query."""
        view, words, terms = self.view, _name_words(query.text), self.view.settings.analyzer.counts(query.text)
        if not view.settings.leads or len(_words(query.text)) > TITLE_WORDS:
            return []
        found, firsts = self._search(query, terms, _BY_LEAD, MOST_DEFINITIONS), dict[str, int]()
        leading = found.numbers[found.scores > 0.9 * found.scores.max(initial=0)]
        if not len(leading) or not any(view.marks(int(leading[0]), list(terms))):
            return []
        for doc_id, number in zip(view.doc_ids(leading), leading.tolist(), strict=True):
            firsts.setdefault(doc_id, number)
        openings = []
        for chunk in view.chunks(np.array([*firsts.values()][:FIRST_DEFINITIONS])):
            lead = lead_parts(chunk.document, chunk.start, chunk.end)
            if words in (_name_words(lead.title), _name_words(lead.name.rpartition("/")[2])):
                openings.append(view.chunks_of(chunk.document.id).start)
        admitted = [number for number in openings if not (query.condition and query.condition.objection(number))]
        return admitted[:MOST_PAGES]

    def _only_holder(self, query: Query) -> Match | None:
        view, asked, terms = self.view, self._singled_out(query), self.terms(query)
        short = len(query.own_terms(terms)) <= FEW_WORDS or len(_words(query.text)) <= FEW_WORDS
        for df, term in sorted(zip(view.dfs(list(asked)), asked, strict=True)):
            if not 0 < df <= MOST_HOLDERS:
                continue
            holders = view.top([{term: 1.0}], dict, Bm25(), df)[0].numbers
            best = self._search(query, terms, Bm25(), 1, AnyTerm((term,)))
            if not len(best.numbers) or len({*view.doc_ids(holders), *self._writing_apart(term)}) > 1:
                continue
            if asked[term] == WORD:
                meant = all(view.tfs(int(best.numbers[0]), list(view.settings.analyzer.counts(query.text))))
            else:
                share = best.scores[0] / self._search(query, terms, Bm25(), 1).scores[0]
                meant = asked[term] == CODE or short or (share >= LEAST_SHARE and terms.get(term, 0) > LEAST_COUNT)
            if meant:
                return Match(best.numbers.tolist(), f"no other document holds {term}", holders.tolist())
        return None

    def _singled_out(self, query: Query) -> dict[str, int]:
        """The terms of the query's codes and names and, if it has few words, of those too. None is a correction."""
        analyzer, words, found = self.view.settings.analyzer, _words(query.text), dict[str, int]()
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

    def _search(self, query: Query, terms: Mapping[str, float], weighting: Bm25, k: int, *required: AnyTerm) -> Scored:
        own = query.condition.clauses if query.condition else Condition()
        condition = Condition((*own.required, *required), own.excluded)
        return self.view.top([terms], dict, weighting, k, condition_of=lambda _: condition or None)[0]
