"""Whether the documents seem to hold an answer. It is judged by the best hit, and needs no labels and no model.

The hit's own score would not do: it has another scale for each method, and grows with the length of the question.
"""

import math
from collections.abc import Sequence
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

THRESHOLD = 1.0

# Chosen on the collections of `benchmarks.support`, so that under a tenth of each one's answerable questions are weak.
_SATURATION, _LENGTH_SHARE, _USUAL_TERMS = 2.0, 0.3, 60
_MOST_WEIGHT = 4.0  # Of a question's words. No passage holds all of a long message.
_CORRECTED = 0.5  # What a word counts whose spelling was guessed.
_LEAST_TERMS = 1000  # Of a corpus, when allowing for chance matches.
_WORDS_SCALE = 14.0
_WITH_MODEL_WORDS, _WITH_MODEL_SIMILARITY = 0.5, 2.0
_MOST_WORDS = 64  # The rarest ones, of a longer message.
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
    corrected: bool


def support_of(method: Method, query: Asked, scored: Scored, threshold: float | None = None) -> Support:
    """Weak where the value is below the threshold, or there is no hit."""
    view, rewritten = method.view, method.rewritten(query)
    text = _question(view, rewritten)
    words = _words(method, rewritten, text, scored)
    if not len(scored.numbers):
        return Support(True, 0.0, _joined("there is no hit", _unknown(words)))
    length = float(view.lengths(scored.numbers[:1], _LENGTHS)[0])
    value, why = _word_evidence(words, length, view.size, view.total_length), _held(words, text != rewritten.text)
    if (similarity := _similarity(method, text, int(scored.numbers[0]))) is not None:
        value = _WITH_MODEL_WORDS * value + _WITH_MODEL_SIMILARITY * max(similarity, 0.0)
        why += f"; the model gives it a similarity of {max(similarity, 0):.2f}, where unrelated texts have 0"
    if corrections := rewritten.corrections[:_NAMED]:
        why = f"with {', '.join(f'{typed[:40]!r} read as {meant!r}' for typed, meant in corrections)}, {why}"
    if words and all(word.tf and not word.corrected for word in words):
        value = max(value, THRESHOLD)
    return Support(value < (THRESHOLD if threshold is None else threshold), value, why)


def _similarity(method: Method, text: str, number: int) -> float | None:
    """By the method's first model, if it has one."""
    return next((stage.similarity(text, number) for stage in dense_stages(method)), None)


def _question(view: View, query: Query) -> str:
    """A question that names nothing is judged together with the one before it."""
    analyzer = view.settings.analyzer
    return (
        with_subject(analyzer, query) if query.history and len(subject_terms(analyzer, query.text)) < 2 else query.text
    )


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
    rarest = sorted(zip(view.dfs(list(typed)), typed, strict=True))
    known = [term for df, term in rarest if df][:_MOST_WORDS]
    tfs: dict[str, float] = dict.fromkeys(known, 0)
    for number in scored.numbers[:1].tolist():
        tfs.update(zip(known, view.tfs(number, known), strict=True))
        for stage in method.pipeline.walk():
            for term, tf in stage.made_up_for(query, number).items():
                tfs[term] = max(tf, tfs.get(term, 0))
    guessed = {term for _, meant in query.corrections for term in analyzer.counts(meant)}
    return [
        _Word(df or int(term in tfs), typed[term], tfs.get(term, 0), term in guessed)
        for df, term in rarest
        if not df or term in tfs
    ]


def _word_evidence(words: Sequence[_Word], length: float, chunks: int, terms: int) -> float:
    """How much of the question the hit holds, and how often. In a larger corpus, more would match by chance.

    Here one of two words is unknown, and the other has the weight √(ln 4 / ln 12) = 0.7469:

    >>> round(_word_evidence([_Word(0, "pizza", 0, False), _Word(1, "kiln", 2, False)], 60, 5, 1000), 3)
    1.319
    """
    saturation, rarest = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * length / _USUAL_TERMS), bm25_idf(0, chunks)
    held = asked = 0.0
    for df, _, tf, corrected in words:
        weight = math.sqrt(bm25_idf(df, chunks) / rarest)
        asked += weight
        held += weight * tf / (tf + saturation) * (_CORRECTED if corrected else 1.0)
    return held and _WORDS_SCALE * held / math.sqrt(min(asked, _MOST_WEIGHT)) / math.log10(max(terms, _LEAST_TERMS))


def _held(words: Sequence[_Word], with_history: bool) -> str:
    whose = "the last two questions'" if with_history else "the question's"
    lacking = {word.typed for word in words if not word.tf}
    distinct = list(dict.fromkeys(word.typed for word in words))
    held = [typed for typed in distinct if typed not in lacking]
    if not distinct:
        return "the question has no searchable word"
    if len(distinct) == 1:
        said = f"the best hit {'holds' if held else 'lacks'} {whose} one word, {_listed(distinct)}"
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
