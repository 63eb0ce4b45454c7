"""Finds what a query names: the chunks that define that name, and the pages or files that bear it."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from whyrank.index.views.view import View
from whyrank.model import Chunk
from whyrank.scoring.arrays import Scored, deeper
from whyrank.scoring.conditions import AnyTerm, Condition
from whyrank.scoring.weightings import IN_NAME, Bm25
from whyrank.search.pipeline.query import Query
from whyrank.text.analyzers import Analyzer
from whyrank.text.leads import Lead, anchored_names, lead_parts
from whyrank.text.tokens import fold

FIRST_DEFINITIONS, MOST_DEFINITIONS = 30, 400  # Chunks that are read for one.
TITLE_WORDS, MOST_PAGES = 4, 2

_BY_NAME = Bm25(name_bonus=100)  # The chunks that define a term come before all others.
_BY_LEAD = Bm25(lead_bonus=100)
_NAME = re.compile(r"^-|[A-Z_]|\w\.\w")
_IDENTIFIER = re.compile(r"_|[a-z][A-Z]")
_ASKING = frozenset(
    "class def fn func function struct enum interface trait method option flag setting parameter "  # noqa: SIM905
    "define defined definition implemented implementation".split()
)
_CALL = re.compile(r"(?<=\w)\([\w, *&]*\)")
_QUALIFIES = re.compile(r"::|(?<=\w)#(?=\w)")
_ALIASES = re.compile(r"[,|/]\s+|\s+[|/]\s*|\n")
_ARGUMENTS = re.compile(r"(?<=\w)(?:\s*[(\[=]|\s+[<A-Z]).*|(?<=^-\w) .*", re.DOTALL)
_FILE = re.compile(r"(\S+)\.[A-Za-z]\w{0,7}")


class Named(NamedTuple):
    """Each best first."""

    sure: list[int]  # Spelt as the query is.
    likely: list[int]


def named_by(view: View, query: Query) -> Named:
    """A page with that very title or file name leads. Then come definitions, other pages, and other spellings."""
    if not view.settings.leads:
        return Named([], [])
    defined, pages = _definitions(view, query), _pages(view, query)
    return Named([*pages.sure, *defined.sure], [*pages.likely, *defined.likely])


def best_for(view: View, query: Query, terms: Mapping[str, float], weighting: Bm25, k: int, *held: AnyTerm) -> Scored:
    """A search of its own, under the query's condition."""
    own = query.condition.clauses if query.condition else Condition()
    condition = Condition((*own.required, *held), own.excluded)
    return view.top([terms], dict, weighting, k, condition_of=lambda _: condition or None)[0]


def split_words(text: str) -> list[str]:
    """In a script without spaces, up to three characters count as one.

    >>> split_words("错误E4711在哪里出现 now")
    ['错误', 'E4711', '在哪里', '出现', 'now']
    """
    return text.split() if text.isascii() else re.findall(r"[^\s\u0e00-\U0010ffff]+|[\u0e00-\U0010ffff]{1,3}", text)


def _name_in(analyzer: Analyzer, text: str) -> str | None:
    """The query's one word or, among words that only ask about it, one that is written as names are."""
    words = [word.strip("`'\"?,") for word in split_words(_QUALIFIES.sub(".", _CALL.sub("", text)))]
    if len(words) > 1:
        words = [word for word in words if word.lower() not in _ASKING and analyzer.terms(word)]
        words = words if all(map(_NAME.search, words)) or _ASKING.intersection(text.split()) else []
    return words[0] if len(words) == 1 else None


def _definitions(view: View, query: Query) -> Named:
    if not (name := _name_in(view.settings.analyzer, query.text)):
        return Named([], _written_apart(view, query))
    defined, same = _defining(view, query, name)
    # As in httpx.get, where a package or module stands before the whole qualified name.
    outer = [number for number, own in defined.items() if f".{name}".endswith(f".{own.qualified}")]
    if same:
        same.sort(key=lambda n: (name not in defined[n].anchored, n not in outer, name not in defined[n].qualified))
        return Named(same, [])
    spellings = {name.casefold(), name.casefold().removeprefix("--")}
    return Named([], outer or [n for n, own in defined.items() if spellings.intersection(map(str.casefold, own.names))])


def _written_apart(view: View, query: Query) -> list[int]:
    """Of "HashMap entry", or of work_mem for "work mem". Words that name many things are probably meant as words."""
    words = query.text.split()
    if len(words) == 2 and all(map(str.isidentifier, words)) and _IDENTIFIER.search(query.text):
        return _defining(view, query, ".".join(words))[1]
    joined, parts = "".join(words).lower(), list(map(str.lower, words))
    if not (len(words) <= TITLE_WORDS and joined.isalpha() and any(view.dfs(view.settings.analyzer.terms(joined)))):
        return []
    found = [number for number, own in _defining(view, query, joined)[0].items() if parts in map(_parts, own.names)]
    return found if len(found) == 1 else []


def _defining(view: View, query: Query, name: str) -> tuple[dict[int, "_Defined"], list[int]]:
    """What the likeliest chunks define, and those of them that define this name."""
    terms, defined, same = view.settings.analyzer.counts(name), dict[int, _Defined](), list[int]()
    for found in deeper(partial(best_for, view, query, terms, _BY_NAME), FIRST_DEFINITIONS, MOST_DEFINITIONS):
        new = found.numbers[len(defined) :]
        defined.update(zip(new.tolist(), map(_Defined.of, view.chunks(new)), strict=True))
        same = [number for number, own in defined.items() if name in own.names]
        same = same or [number for number, own in defined.items() if own.has_member(name)]
        if same or not len(new) or IN_NAME not in view.marks(int(new[-1]), list(terms)):
            break
    return defined, same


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

    def has_member(self, name: str) -> bool:
        """As `push` is Vec.push, on a page about Vec."""
        *owners, member = name.split(".")
        return bool(owners) and member in self.names and owners[-1] in self.around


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


def _pages(view: View, query: Query) -> Named:
    """The openings of the documents whose title or file name is the query."""
    text, pages = query.text.strip(), Named([], [])
    if len(split_words(text)) > TITLE_WORDS:
        return pages
    words, is_dotted = _name_words(text), "." in text.strip(".")
    terms = view.settings.analyzer.counts(file[1] if (file := _FILE.fullmatch(text)) else text)
    found, firsts = best_for(view, query, terms, _BY_LEAD, MOST_DEFINITIONS), dict[str, int]()
    leading = found.numbers[found.scores > 0.9 * found.scores.max(initial=0)]
    if not len(leading) or not any(view.marks(int(leading[0]), list(terms))):
        return pages
    for doc_id, number in zip(view.doc_ids(leading), leading.tolist(), strict=True):
        firsts.setdefault(doc_id, number)
    for chunk in view.chunks(np.array([*firsts.values()][:FIRST_DEFINITIONS])):
        lead, doc_id = lead_parts(chunk.document, chunk.start, chunk.end), chunk.document.id
        is_like = words in (_name_words(lead.title), _name_words(lead.name.rpartition("/")[2]))
        is_same = lead.title == text or (is_dotted and (is_like or f"/{doc_id}".endswith(f"/{text}")))
        if is_same or is_like:
            opening = view.chunks_of(doc_id).start
            if not (query.condition and query.condition.objection(opening)):
                (pages.sure if is_same else pages.likely).append(opening)
    return Named(pages.sure[:MOST_PAGES], pages.likely[: max(0, MOST_PAGES - len(pages.sure))])


def _name_words(name: str) -> list[str]:
    """
    >>> _name_words("git-rebase(1)"), _name_words("Git rebase?")
    (['git', 'rebase'], ['git', 'rebase'])
    """
    return re.findall(r"[^\W_]+", re.sub(r"\(\d\w?\)$", "", fold(name)))


def _parts(name: str) -> list[str]:
    return _name_words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
