"""Text that was lost or changed when its file was read, and text in a language that the analyzer does not serve."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from whyrank.index.views.view import View
from whyrank.model import Chunk, Document
from whyrank.text import stopwords
from whyrank.text.analyzers import Analyzer, load_analyzer, recipe_for
from whyrank.text.folding import fold
from whyrank.text.lists import some
from whyrank.text.tokens import unicode_pattern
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
