"""Whether the documents seem to hold an answer. It is judged by the best hit, and needs no labels and no model.

The hit's own score would not do: it has another scale for each method, and grows with the length of the question.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from whyrank.index.views.view import View
from whyrank.scoring.arrays import Scored
from whyrank.scoring.weightings import Bm25, bm25_idf
from whyrank.search.models import dense_stages
from whyrank.search.pipeline.history import subject_terms, with_subject
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Asked, Query
from whyrank.text.analyzers import Analyzer
from whyrank.text.tokens import UNSPACED, only_words, unicode_pattern

THRESHOLD = 1.0

# Chosen on the collections of `benchmarks.support`, so that under a tenth of their answerable questions are weak.
_SATURATION, _LENGTH_SHARE, _USUAL_TERMS = 2.0, 0.3, 60
_MOST_WEIGHT = 4.0  # Of a question's words. No passage holds all of a long message.
_SMALL, _LARGE = 3.5, 6  # Corpora, by the logarithm of their terms. That a small one lacks one word says little.
_WORDS_ALONE, _WORDS_WITH_MODEL, _SIMILARITY = 14.5, 6.0, 8.5
_SMALL_TALK = 0.25  # A word that the method weighs less than this, as `focus` may, is no part of the question.
_OWN_SUBJECT = 3  # Terms. A follow-up with fewer is judged together with the question before it.
_MOST_WORDS = 64  # The rarest ones, of a longer message.
_FEW_POSTINGS, _POSTINGS_A_CHARACTER = 10_000, 10
_TERMS_A_WORD = 2.5  # In a script without spaces, whose terms are characters and pairs of them.
_NAMED = 3
_LENGTHS = Bm25()


class Support(NamedTuple):
    weak: bool
    value: float  # Higher is better supported. It is no probability.
    why: str

    def to_dict(self) -> dict[str, bool | float | str]:
        return self._asdict()


class _Word(NamedTuple):
    df: int
    typed: str
    tf: float  # In the best hit.


def support_of(method: Method, query: Asked, scored: Scored, threshold: float | None = None) -> Support:
    """Weak where the value is below the threshold, or there is no hit."""
    view, rewritten = method.view, method.rewritten(query)
    text = _question(view, rewritten)
    words = _words(method, rewritten, text, scored)
    if not len(scored.numbers):
        return Support(True, 0.0, _joined("there is no hit", _unknown(words)))
    length = float(view.lengths(scored.numbers[:1], _LENGTHS)[0])
    size = max(math.log10(view.total_length or 1), _SMALL)  # In a larger corpus, more matches by chance.
    evidence, why = _word_evidence(words, length, view.size, size), _held(words, text != rewritten.text)
    holds_all, by_model = bool(words) and all(word.tf for word in words), ""
    if (similarity := _similarity(method, text, int(scored.numbers[0]))) is None:
        value = _WORDS_ALONE * evidence / size
    else:
        value = (_WORDS_WITH_MODEL * evidence + _SIMILARITY * max(similarity, 0.0)) / size
        by_model = f"; the model gives it a similarity of {max(similarity, 0):.2f}, where unrelated texts have 0"
    corrections = rewritten.corrections[:_NAMED]
    if holds_all and not corrections:
        value = max(value, THRESHOLD)
    is_guess = corrections and only_words(text) and text.islower()  # A misspelt identifier is still meant as one.
    if value < THRESHOLD and not is_guess:
        reasons = (stage.vouches(rewritten, int(scored.numbers[0])) for stage in method.pipeline.walk())
        if reason := next(filter(None, reasons), ""):
            value, why = THRESHOLD, reason
    if corrections:
        why = f"with {', '.join(f'{typed[:40]!r} read as {meant!r}' for typed, meant in corrections)}, {why}"
    weak = value < (THRESHOLD if threshold is None else threshold)
    return Support(weak, value, why + ", but only in passing" * (weak and holds_all) + by_model)


def _similarity(method: Method, text: str, number: int) -> float | None:
    """By the method's first model, if it has one."""
    return next((stage.similarity(text, number) for stage in dense_stages(method)), None)


def _question(view: View, query: Query) -> str:
    analyzer = view.settings.analyzer
    leans = query.history and len(subject_terms(analyzer, query.text)) < _OWN_SUBJECT
    return with_subject(analyzer, query) if leans else query.text


@lru_cache(maxsize=50_000)
def _naming_terms(analyzer: Analyzer, token: str) -> Sequence[str]:
    return analyzer.naming_terms(token)


def _words(method: Method, query: Query, text: str, scored: Scored) -> list[_Word]:
    """The question's distinct words but for stop words, rarest first. A synonym in the hit counts as the word."""
    view, typed = method.view, dict[str, str]()
    analyzer = view.settings.analyzer
    for token in analyzer.asked(analyzer.tokens(text), text):
        for term in _naming_terms(analyzer, token):
            typed.setdefault(term, token)
    if weights := query.terms:
        typed = {term: token for term, token in typed.items() if weights.get(term, 1.0) >= _SMALL_TALK} or typed
    rarest = sorted(zip(view.dfs(list(typed)), typed, strict=True))
    known = dict([(term, df) for df, term in rarest if df][:_MOST_WORDS])
    tfs: dict[str, float] = dict.fromkeys(known, 0)
    for number in scored.numbers[:1].tolist():
        tfs.update(zip(known, _tfs(view, number, known), strict=True))
        for stage in method.pipeline.walk():
            for term, tf in stage.made_up_for(query, number).items():
                tfs[term] = max(tf, tfs.get(term, 0))
        for term, token in typed.items():  # A manual has Path.glob on the page of pathlib, and never pathlib.Path.glob.
            if (
                "." in token
                and not tfs.get(term)
                and (tf := min(view.tfs(number, _members(analyzer, token)), default=0))
            ):
                tfs[term] = tf
    return [
        _Word(df or int(term in tfs), typed[term], tfs.get(term, 0)) for df, term in rarest if not df or term in tfs
    ]


def _members(analyzer: Analyzer, name: str) -> list[str]:
    """The terms of a qualified name's last two members. A version or an address has none."""
    members = name.split(".")[-2:]
    if not all(map(str.isidentifier, members)):
        return []
    return [term for each in members for term in _naming_terms(analyzer, each)]


def _tfs(view: View, number: int, dfs: Mapping[str, int]) -> list[int]:
    """From the postings or from the chunk's text, whichever is less to read."""
    if (postings := sum(dfs.values())) > _FEW_POSTINGS:
        chunk = view.chunk(number)
        if (chunk.end - chunk.start) * _POSTINGS_A_CHARACTER < postings:
            return list(map(Counter(view.settings.chunk_terms(chunk)).__getitem__, dfs))
    return view.tfs(number, list(dfs))


def _word_evidence(words: Sequence[_Word], length: float, chunks: int, size: float) -> float:
    """How much of the question the hit holds, and how often.

    The first word is the rarest. Here it is unknown and weighs 3 / 6, and the other √(ln 4 / ln 12) = 0.7469,
    of which the hit has 2 / (2 + 2):

    >>> round(_word_evidence([_Word(0, "pizza", 0), _Word(1, "kiln", 2)], 60, 5, 3), 4)
    0.3344
    """
    saturation, rarest = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * length / _USUAL_TERMS), bm25_idf(0, chunks)
    held = asked = 0.0
    for df, typed, tf in words:
        weight = math.sqrt(bm25_idf(df, chunks) / rarest) if df or asked else min(size / _LARGE, 1.0)
        weight /= 1 if typed.isascii() or not unicode_pattern(UNSPACED).match(typed) else _TERMS_A_WORD
        asked += weight
        held += weight * tf / (tf + saturation)
    return held and held / math.sqrt(min(asked, _MOST_WEIGHT))


def _held(words: Sequence[_Word], with_history: bool) -> str:
    whose = "the last two questions'" if with_history else "the question's"
    lacking = {word.typed for word in words if not word.tf}
    distinct = list(dict.fromkeys(word.typed for word in words))
    held = [typed for typed in distinct if typed not in lacking]
    if not distinct:
        return "the question has no searchable word"
    if len(distinct) == 1:
        said = f"the best hit {'holds' if held else 'lacks'} {whose} one word, {_listed(distinct)}"
    elif len(held) == len(distinct) == 2:
        said = f"the best hit holds both of {whose} words"
    elif held and lacking:
        said = f"the best hit holds {len(held)} of {whose} {len(distinct)} words ({_listed(held, 'and')})"
    else:
        said = f"the best hit holds {'all' if held else 'none'} of {whose} {len(distinct)} words"
    elsewhere = [word.typed for word in words if word.df and not word.tf]
    return _joined(f"{said} but not {_listed(elsewhere)}" if held and elsewhere else said, _unknown(words))


def _unknown(words: Sequence[_Word]) -> str:
    unknown = [word.typed for word in words if not word.df]
    return f"no document holds {_listed(unknown)}" if unknown else ""


def _joined(first: str, second: str) -> str:
    return f"{first}, and {second}" if second else first


def _listed(words: Sequence[str], last: str = "or") -> str:
    """
    >>> _listed(["a"]), _listed(["a", "b", "c"]), _listed(["a", "b", "c", "d", "e"], "and")
    ("'a'", "'a', 'b' or 'c'", "'a', 'b', 'c' and 2 more")
    """
    words = list(dict.fromkeys(words))
    named = [f"'{word[:40]}'" for word in words[:_NAMED]] + [f"{len(words) - _NAMED} more"] * (len(words) > _NAMED)
    return f"{', '.join(named[:-1])} {last} {named[-1]}" if len(named) > 1 else named[0]


def conformal_threshold(values: list[float], share: float = 0.1) -> float | None:
    """From the values of answerable questions: at most that share of later ones fall below it. None for too few.

    >>> conformal_threshold([value / 100 for value in range(1, 30)]), conformal_threshold([0.5] * 8)
    (0.03, None)
    """
    rank = math.floor(round(share * (len(values) + 1), 9))
    return sorted(values)[rank - 1] if rank else None
