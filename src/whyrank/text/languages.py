"""Tells the language of a collection, by the stop words or the script of some samples of it."""

import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from whyrank.text import stopwords
from whyrank.text.folding import fold
from whyrank.text.tokens import UNSPACED, unicode_pattern

SAMPLES = 128
_SAMPLE_CHARACTERS = 600
_STOP_SHARE = 0.12  # Running text in any language has a fifth to a half of stop words.
_SCRIPT_SHARE = 0.25  # Of the letters. A character there does the work of several Latin ones.
_KANA_SHARE = 0.1  # Of Japanese, which may be mostly Han.
# To pass for another language than English, a collection needs all of these:
_MAJORITY = 2 / 3  # Of the samples that show any language.
_COVERAGE = 0.2  # Of all samples.
_SIGNS = 8  # Different stop words or characters of that language.
_PUNCTUATION = string.punctuation + "¿¡«»„“”،؟।"


def collection_language(texts: Sequence[str]) -> str:
    """English, unless up to `SAMPLES` documents leave no doubt that it is another.

    >>> collection_language(["Der Ofen ist heiß, und wir warten bis zum Morgen auf die Töpfe.", "Das ist der Ton."])
    'german'
    >>> collection_language(["Der Ofen ist heiß."])
    'english'
    """
    samples = [sample for text in texts for sample in _samples(text, SAMPLES // len(texts))]
    votes, signs = Counter[str](), defaultdict[str, set[str]](set)
    for language, own in filter(None, map(_vote, samples)):
        votes[language] += 1
        signs[language] |= own
    best, count = max(votes.items(), key=lambda vote: vote[1], default=("english", 0))
    sure = count >= max(_MAJORITY * votes.total(), _COVERAGE * len(samples)) and len(signs[best]) >= _SIGNS
    return best if sure else "english"


def _samples(text: str, most: int) -> Iterator[str]:
    """Evenly spread, and away from the ends of a long text, where menus and licences stand."""
    count = max(1, min(most, len(text) // _SAMPLE_CHARACTERS))
    for place in range(count):
        start = max(0, (2 * place + 1) * len(text) // (2 * count) - _SAMPLE_CHARACTERS // 2)
        yield text[start : start + _SAMPLE_CHARACTERS]


def _vote(sample: str) -> tuple[str, set[str]] | None:
    """A language, and the signs of it."""
    if max(sample, default="") >= "\u0e00" and (vote := _script_vote(sample)):
        return vote
    words, speakers = [word.strip(_PUNCTUATION) for word in fold(sample).split()], _speakers()
    held = defaultdict[str, set[str]](set)
    for word in speakers.keys() & words:
        for language in speakers[word]:
            held[language].add(word)
    # Different words count, so that a table full of "a" or "no" passes for no language.
    best, *others = sorted(held, key=lambda language: (-len(held[language]), language != "english")) or ["english"]
    tied = best != "english" and others and len(held[others[0]]) == len(held[best])
    enough = len(held[best]) >= 2 and sum(map(held[best].__contains__, words)) >= _STOP_SHARE * len(words)
    return (best, held[best]) if enough and not tied else None


def _script_vote(sample: str) -> tuple[str, set[str]] | None:
    if not any("\u0e00" <= character < "\u2000" or character >= "\u3000" for character in set(sample)):
        return None  # Mere quotation marks need no Unicode tables.
    unspaced = "".join(unicode_pattern(UNSPACED).findall(sample))
    if len(unspaced) <= _SCRIPT_SHARE * sum(map(str.isalpha, sample)):
        return None
    scripts = stopwords.UNSPACED_SCRIPTS
    counts = {language: len(unicode_pattern(f"[{script}]").findall(unspaced)) for language, script in scripts.items()}
    is_japanese = counts["japanese"] >= _KANA_SHARE * len(unspaced)
    return "japanese" if is_japanese else max(counts, key=counts.__getitem__), set(unspaced)


@cache
def _speakers() -> dict[str, list[str]]:
    """For each stop word, its languages. A single Latin letter is as often a variable."""
    speakers = defaultdict(list)
    for language, words in stopwords.FOR_AUTO.items():
        for word in set(fold(words).split()).difference(string.ascii_lowercase):
            speakers[word].append(language)
    return dict(speakers)
