"""The checks of an audit: text that was lost or garbled, text that is repeated, and what searches would miss."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from whyrank.index.views.view import View
from whyrank.model import Chunk, Document
from whyrank.scoring.weightings import Bm25
from whyrank.search.copies import CopyFinder
from whyrank.search.pipeline.method import REASONS, Method
from whyrank.search.suggestions import suggestions
from whyrank.text import stopwords
from whyrank.text.analyzers import Analyzer, load_analyzer, recipe_for
from whyrank.text.folding import fold
from whyrank.text.lists import some
from whyrank.text.tokens import unicode_pattern
from whyrank.text.words import count_words
from whyrank.workbench.audit.findings import EXAMPLES, Corpus, Example, Finding, example

# What a sample of an index's chunks says about its documents: their language, and whether they are technical.

_CHUNKS = 400
_READ_CHARACTERS = 2000
_FEWEST_WORDS = 8
_STOP_SHARE = 0.15  # Running text in any language has about a third of stop words.
_SCRIPTS = {"Cyrillic": "russian", "Greek": "greek", "Arabic": "arabic", "Devanagari": "hindi", "Tamil": "tamil"}
_IDENTIFIER = re.compile(r"[A-Za-z]_[A-Za-z]|[a-z][A-Z][a-z]|\w\(\)|(?<![\w-])--[a-z]|\w::\w|->")
_TECHNICAL_SHARE = 0.2  # Of the chunks.


@cache
def _stop_lists() -> dict[str, frozenset[str]]:
    return {language: frozenset(fold(words).split()) for language, words in stopwords.BY_LANGUAGE.items()}


def language_of(text: str) -> str | None:
    """By its stop words. None for a text with too few of any known language's.

    >>> language_of("Der Ofen ist heiß, und wir warten bis zum Morgen auf die Töpfe."), language_of("kiln 1200")
    ('german', None)
    """
    words = Counter(load_analyzer(recipe_for("plain")).tokens(text[:_READ_CHARACTERS]))
    held = {language: [words[word] for word in words.keys() & stops] for language, stops in _stop_lists().items()}
    # Distinct words count, so that a table full of "a" or "no" passes for no language.
    best = max(held, key=lambda language: (len(held[language]), sum(held[language])))
    enough = words.total() >= _FEWEST_WORDS and len(held[best]) > 2 and sum(held[best]) >= _STOP_SHARE * words.total()
    return best if enough else None


def analyzer_for(text: str, current: Analyzer) -> str | None:
    """The language of a text or, if the current analyzer cannot read much of it, `plain`."""
    text = text[:_READ_CHARACTERS]
    if language := language_of(text):
        return language
    letters = sum(map(str.isalpha, text))
    for script, name in _SCRIPTS.items() if not text.isascii() else ():
        if 2 * len(unicode_pattern(rf"\p{{{script}}}").findall(text)) > letters > _FEWEST_WORDS:
            return name
    return "plain" if 2 * sum(map(len, current.unread(text))) > letters > 0 else None


class Sample:
    """Evenly spread over the eligible chunks. On a cluster it is empty."""

    def __init__(self, view: View) -> None:
        self._analyzer = view.settings.analyzer
        numbers = view.local.numbers if view.local else np.zeros(0, np.int64)
        self.chunks: list[Chunk] = [view.chunk(number) for number in numbers[:: 1 + len(numbers) // _CHUNKS].tolist()]

    @cached_property
    def analyzer(self) -> str | None:
        """That of the commonest language. Text around each chunk is read too, as a tiny chunk tells nothing."""
        texts = (chunk.document.text[chunk.start : chunk.start + _READ_CHARACTERS] for chunk in self.chunks)
        languages = Counter(filter(None, (analyzer_for(text, self._analyzer) for text in texts)))
        return (
            min(languages, key=lambda name: (-languages[name], name))
            if languages.total() > len(self.chunks) / 5
            else None
        )

    @cached_property
    def is_technical(self) -> bool:
        return sum(bool(_IDENTIFIER.search(chunk.text)) for chunk in self.chunks) > _TECHNICAL_SHARE * len(self.chunks)


_GARBLED = {
    "UTF-8 read as Latin-1": re.compile("[ÂÃ][\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]|â€|[ÐÑ][\x80-\xbf][ÐÑ]"),
    "characters that could not be decoded": re.compile("\ufffd"),
    "a font's own codes": re.compile(r"(?:\(cid:\d+\)\s*){2}|[\ue000-\uf8ff]{3}|[\x00-\x08\x0e-\x1b]{2}"),
    "spaces within words": re.compile(r"(?<!\S)(?!a b c|b c d|A B C)(?:[^\W\d_] ){12}"),
    "no spaces between words": re.compile(r"(?<![\w/.=+-])[A-Za-z](?=[a-z]*the)[a-z]{45,}(?![\w/=+-])"),
}
_SHOWN_BEFORE = 40


def no_text(corpus: Corpus) -> Finding:
    view = corpus.view
    found = [Example(citation=name, note="the file gave no text") for name in corpus.unread_files]
    pages = len(found)
    for part in view.snapshot.parts:
        for document in (
            each for batch in part.batches() for each in batch.documents if not view.policy.objection(each)
        ):
            if blank := list(_blank_pages(document)):
                note = f"{document.layout.unit if document.layout else ''} {some(map(str, blank))}"
                found.append(Example(doc_id=document.id, citation=document.id, note=note))
            elif not document.text.strip():
                found.append(Example(doc_id=document.id, citation=document.id, note="the document has no text"))
            pages += len(blank) or not document.text.strip()
    return Finding(
        "no_text",
        pages,
        f"Pages or documents with no text: {pages:,}. No search can find what they show.",
        "--ocr reads scans and pictures of text. For records, --text-field NAME names the column that holds the text.",
        sorted(found, key=lambda each: each.citation)[:EXAMPLES],
    )


def _blank_pages(document: Document) -> Iterator[int]:
    layout = document.layout
    if layout and layout.pages and layout.unit == "page":
        ends = [*(page.start for page in layout.pages[1:]), len(document.text)]
        filled = {
            page.number for page, end in zip(layout.pages, ends, strict=True) if document.text[page.start : end].strip()
        }
        yield from (number for number in range(1, layout.pages[-1].number + 1) if number not in filled)


def garbled(corpus: Corpus) -> Finding:
    found = []
    for chunk in corpus.chunks.values():
        matches = ((kind, pattern.search(chunk.text)) for kind, pattern in _GARBLED.items())
        if sign := next(((kind, match.start()) for kind, match in matches if match), None):
            found.append((chunk, *sign))
    return Finding(
        "garbled",
        len(found),
        f"{len(found):,} passages look garbled, so their words cannot be found as people type them.",
        "--encoding NAME reads text files in their true encoding. Print a PDF with broken fonts as pictures for --ocr.",
        [example(chunk, kind, chunk.text[max(0, at - _SHOWN_BEFORE) :]) for chunk, kind, at in found[:EXAMPLES]],
    )


def language(corpus: Corpus) -> Finding:
    analyzer, found, total = corpus.view.settings.analyzer, [], 0
    for document, chunks in corpus.documents():
        middle, total = chunks[len(chunks) // 2], total + 1
        fitting = analyzer_for(document.text[min(middle.start, max(0, len(document.text) - 1000)) :], analyzer)
        if fitting and fitting != analyzer.recipe.language:
            found.append((middle, fitting))
    wanted = Counter(name for _, name in found).most_common()
    remedy = f"--analyzer {wanted[0][0]}" if wanted else ""
    if wanted and 2 * wanted[0][1] <= total:
        remedy += " in an index of their own, or --analyzer plain, which favours no language"
    return Finding(
        "language",
        len(found),
        f"{len(found):,} of {total:,} documents need another analyzer than {analyzer.recipe.name}: "
        + ", ".join(f"{count:,} {name}" for name, count in wanted)
        + ".",
        f"{remedy}.",
        [example(chunk, name) for chunk, name in found[:EXAMPLES]],
    )


# Text that is in the index more than once: copies of passages, and lines that many documents repeat.

_LINE_WORDS = 4  # A shorter line is a heading or a label, which documents of one kind rightly share.
_COMPARISONS = 32  # For each chunk, so that the time grows as the input.
_FEWEST_DOCUMENTS, _LEAST_SHARE = 4, 0.05


def copies(corpus: Corpus) -> Finding:
    numbers, chunks = corpus.view.numbers, corpus.chunks
    groups = CopyFinder(corpus.view, numbers).originals(numbers, len(numbers), _COMPARISONS)[1]
    count = sum(map(len, groups.values()))
    exact = sum(
        chunks[copy].text.split() == chunks[original].text.split() for original, its in groups.items() for copy in its
    )
    largest = sorted(groups, key=lambda original: -len(groups[original]) * len(chunks[original].text))[:EXAMPLES]
    return Finding(
        "copies",
        count,
        f"{count:,} of {len(chunks):,} passages repeat another: {exact:,} word for word, and {count - exact:,} nearly.",
        "--collapse shows one hit for each set of copies. --exclude GLOB leaves out a second copy of the same files.",
        [
            example(chunks[number], f"also in {some((chunks[copy].id for copy in groups[number]), 3)}")
            for number in largest
        ],
    )


def boilerplate(corpus: Corpus) -> Finding:
    holders, first, texts = Counter[str](), dict[str, Chunk](), set[str]()
    for document, chunks in corpus.documents():
        if document.text not in texts:  # Whole copies are counted elsewhere.
            texts.add(document.text)
            lines = {" ".join(line.split()): chunk for chunk in chunks for line in chunk.text.splitlines()}
            holders.update(lines.keys())
            first |= {line: chunk for line, chunk in lines.items() if holders[line] == _FEWEST_DOCUMENTS}
    least = max(_FEWEST_DOCUMENTS, _LEAST_SHARE * len(texts))
    common = [
        line
        for line in first
        if holders[line] >= least and count_words(line) >= _LINE_WORDS and any(map(str.isalpha, line))
    ]
    common.sort(key=lambda line: (-holders[line], line))
    return Finding(
        "boilerplate",
        len(common),
        f"Lines that many documents repeat: {len(common):,}. They match everywhere, and take room in a prompt.",
        "--collapse, where they fill whole passages. Your own --reader .SUFFIX=module:function can cut them out.",
        [example(first[line], f"in {holders[line]:,} of {len(texts):,} documents", line) for line in common[:EXAMPLES]],
    )


# What searches would miss: passages too long for an encoder or lost among others, and questions that find nothing.

_PIECE = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+|\S")  # No model's tokenizer gives fewer tokens.
_OWN_TERMS, _K = 12, 10
_SEARCHED_CHUNKS = 50_000
_LISTED_WORDS = 30


def too_long(corpus: Corpus) -> Finding:
    limit = corpus.max_tokens
    sizes = ((len(_PIECE.findall(chunk.text)), chunk) for chunk in corpus.chunks.values() if len(chunk.text) > limit)
    found = sorted(((size, chunk) for size, chunk in sizes if size > limit), key=lambda pair: -pair[0])
    return Finding(
        "too_long",
        len(found),
        f"At least {len(found):,} passages run past {limit:,} tokens. `dense` and `hybrid` do not read their ends.",
        f"--chunk passage:{max(10, limit * 2 // 50 * 10)}. BM25 alone needs no change.",
        [example(chunk, f"at least {size:,} tokens") for size, chunk in found[:EXAMPLES]],
    )


def unfindable(corpus: Corpus) -> Finding:
    view, dfs = corpus.view, corpus.view.vocabulary
    numbers = [number for number, chunk in corpus.chunks.items() if chunk.text.strip()][
        :: 1 + len(corpus.chunks) // _SEARCHED_CHUNKS
    ]

    def rarest(number: int) -> dict[str, float]:
        terms = view.settings.analyzer.counts(corpus.chunks[number].text)
        return dict.fromkeys(sorted(terms.keys() & dfs.keys(), key=lambda term: (dfs[term], term))[:_OWN_TERMS], 1.0)

    found = [
        (number, hits)
        for number, hits in zip(numbers, view.top(numbers, rarest, Bm25(), _K), strict=True)
        if number not in hits.numbers
    ]
    return Finding(
        "unfindable",
        len(found),
        f"{len(found):,} of {len(numbers):,} passages are not among the first {_K} hits for their own rarest words.",
        "--chunk with a larger size joins short passages to their neighbours, and --collapse clears away copies. "
        "--analyzer technical keeps signs and stop words.",
        [
            example(
                corpus.chunks[number],
                f"{view.chunk(int(hits.numbers[0])).id} comes first"
                if len(hits.numbers)
                else "it has no searchable word",
            )
            for number, hits in found[:: 1 + len(found) // (EXAMPLES + 1)][:EXAMPLES]
        ],
    )


def no_hits(method: Method, queries: Sequence[str]) -> Finding:
    asked = Counter(queries)
    rankings = zip(asked, method.rank(list(asked), 1), strict=True)
    empty = Counter({query: asked[query] for query, hits in rankings if not len(hits.numbers)})
    return Finding(
        "no_hits",
        empty.total(),
        f"{empty.total():,} of {len(queries):,} questions find nothing.",
        f'--method "spell | {method.spec}" mends typing. For other words, add synonyms, or write the missing page.',
        [
            Example(
                text=query, note=f"{_times(count)}. {REASONS[method.reason(query, method.rank([query], 1)[0]) or '']}"
            )
            for query, count in empty.most_common(EXAMPLES)
        ],
    )


def unknown_words(method: Method, queries: Sequence[str]) -> Finding:
    words = Counter[str]()
    for query, count in Counter(queries).items():
        words.update(dict.fromkeys(method.unknown_terms(query), count))

    def note(word: str, count: int) -> str:
        return _times(count) + "".join(f"; perhaps {meant}" for meant in suggestions(method, word).values())

    return Finding(
        "unknown_words",
        len(words),
        f"People typed {len(words):,} words that no document holds.",
        f'--method "spell | {method.spec}" for misspellings. For the rest, synonyms: "bm25(synonyms=FILE)".',
        [Example(text=word, note=note(word, count)) for word, count in words.most_common(_LISTED_WORDS)],
    )


def _times(count: int) -> str:
    return "asked once" if count == 1 else f"asked {count:,} times"
