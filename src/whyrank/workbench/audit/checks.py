"""The checks of an audit: text that was lost or garbled, text that is repeated, and what searches would miss."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

from whyrank.evaluation.queries import Question
from whyrank.model import Chunk, Document
from whyrank.scoring.weightings import Bm25
from whyrank.search.diagnosis.names import why_skipped
from whyrank.search.pipeline.method import REASONS, Method
from whyrank.search.pipeline.query import Query
from whyrank.search.suggestions import suggestions
from whyrank.text.analyzers import Analyzer, load_analyzer, recipe_for
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.text.languages import language_of
from whyrank.text.leads import is_record
from whyrank.text.tokens import unicode_pattern
from whyrank.text.words import count_words, some
from whyrank.workbench.audit.findings import EXAMPLES, Corpus, Example, Finding, example, remedy
from whyrank.workbench.audit.gaps import Served

_READ_CHARACTERS = 2000
_FEWEST_WORDS = 8
_SCRIPTS = {"Cyrillic": "russian", "Greek": "greek", "Arabic": "arabic", "Devanagari": "hindi", "Tamil": "tamil"}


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


_GARBLED = {
    "UTF-8 read as Latin-1": re.compile("[ÂÃ][\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]|â€|[ÐÑ][\x80-\xbf][ÐÑ]"),
    "characters that could not be decoded": re.compile("\ufffd"),
    "a font's own codes": re.compile(r"(?:\(cid:\d+\)\s*){2}|[\ue000-\uf8ff]{3}|[\x00-\x08\x0e-\x1b]{2}"),
    "spaces within words": re.compile(r"(?<!\S)(?!a b c|b c d|A B C)(?:[^\W\d_] ){12}"),
    "no spaces between words": re.compile(r"(?<![\w/.=+-])[A-Za-z](?=[a-z]*the)[a-z]{45,}(?![\w/=+-])"),
}
_SHOWN_BEFORE = 40
_SCAN = re.compile(r"\.(pdf|png|jpe?g|tiff?|webp|bmp|gif)$", re.IGNORECASE)


def skipped(corpus: Corpus) -> Finding:
    """A file with no document has no fields, so no policy can admit it."""
    names = [] if corpus.view.policy else sorted(file.name for file in corpus.sources.skipped.values())
    reasons = {name: why_skipped(corpus.store, name, near=False) for name in names[:EXAMPLES]}
    return Finding(
        "skipped",
        len(names),
        f"Files that could not be read: {len(names):,}. No search can find what they hold.",
        "Each note says why. Mend or replace the file, or leave it out with --exclude GLOB.",
        [
            Example(citation=name, note=found.why if found else "it could not be read")
            for name, found in reasons.items()
        ],
    )


def no_text(corpus: Corpus) -> Finding:
    view = corpus.view
    unread = [] if view.policy else [file.name for file in corpus.sources.files.values() if not file.documents]
    found = [Example(citation=name, note="the file gave no text") for name in unread]
    pages, records = len(found), 0
    for part in view.snapshot.parts:
        for document in (
            each for batch in part.batches() for each in batch.documents if not view.policy.objection(each)
        ):
            if blank := list(_blank_pages(document)):
                note = f"{document.layout.unit if document.layout else ''} {some(map(str, blank))}"
                found.append(Example(doc_id=document.id, citation=document.id, note=note))
            elif not document.text.strip():
                found.append(Example(doc_id=document.id, citation=document.id, note="the document has no text"))
                records += is_record(document) and bool(document.metadata)
            pages += len(blank) or not document.text.strip()
    return Finding(
        "no_text",
        pages,
        f"Pages or documents with no text: {pages:,}. No search can find what they show.",
        remedy(
            {
                "--ocr reads scans and pictures of text.": not corpus.sources.options.ocr
                and any(_SCAN.search(each.citation) for each in found),
                "--text-field NAME names the column that holds a record's text.": records,
            },
            "Give them some text, or leave them out with --exclude GLOB.",
        ),
        sorted(found, key=lambda each: each.citation)[:EXAMPLES],
    )


def _blank_pages(document: Document) -> Iterator[int]:
    layout = document.layout
    if layout and layout.pages and layout.unit == "page":
        read = {page.number for page in layout.pages}
        yield from (number for number in range(1, layout.pages[-1].number + 1) if number not in read)


def garbled(corpus: Corpus) -> Finding:
    found = []
    for chunk in corpus.chunks.values():
        matches = ((kind, pattern.search(chunk.text)) for kind, pattern in _GARBLED.items())
        if sign := next(((kind, match.start()) for kind, match in matches if match), None):
            found.append((chunk, *sign))
    misread = codecs.lookup(corpus.sources.options.encoding).name in ("iso8859-1", "iso8859-15", "cp1252")
    by_encoding = [chunk for chunk, kind, _ in found if misread and kind.startswith("UTF-8")]
    by_font = [chunk for chunk, kind, _ in found if _SCAN.search(chunk.document.id) and not kind.startswith("UTF-8")]
    return Finding(
        "garbled",
        len(found),
        f"{len(found):,} passages look garbled, so their words cannot be found as people type them.",
        remedy(
            {
                "--encoding utf-8 reads them as they were written.": by_encoding,
                "Print a PDF with broken fonts as pictures, and read those with --ocr.": by_font,
                "The fault is in the files themselves: export them again from where they came.": len(found)
                > len(by_encoding) + len(by_font),
            }
        ),
        [example(chunk, kind, chunk.text[max(0, at - _SHOWN_BEFORE) :]) for chunk, kind, at in found[:EXAMPLES]],
    )


def language(corpus: Corpus) -> Finding:
    analyzer, found, total, suited = corpus.view.settings.analyzer, [], 0, 0
    for document, chunks in corpus.documents():
        middle, total = chunks[len(chunks) // 2], total + 1
        fitting = analyzer_for(document.text[min(middle.start, max(0, len(document.text) - 1000)) :], analyzer)
        suited += fitting == analyzer.recipe.language
        if fitting and fitting != analyzer.recipe.language:
            found.append((middle, fitting))
    wanted = Counter(name for _, name in found).most_common()
    name, count = wanted[0] if wanted else ("", 0)
    flag = f"--analyzer auto:{name}" if analyzer.keeps_case and name != "plain" else f"--analyzer {name}"
    apart = f"Index the {name} ones apart, with --include GLOB {flag}. Here their words match only as spelt."
    return Finding(
        "language",
        len(found),
        f"{len(found):,} of {total:,} documents need another analyzer than {analyzer.recipe.language}: "
        + ", ".join(f"{count:,} {name}" for name, count in wanted)
        + ".",
        f"{flag}." if count > suited and 2 * count > len(found) else apart,
        [example(chunk, name) for chunk, name in found[:EXAMPLES]],
    )


# Text that is in the index more than once: copies of passages, and lines that many documents repeat.

_LINE_WORDS = 4  # A shorter line is a heading or a label, which documents of one kind rightly share.
_FEWEST_DOCUMENTS, _LEAST_SHARE = 4, 0.05


def copies(corpus: Corpus) -> Finding:
    chunks, groups = corpus.chunks, corpus.copies
    files = Counter(its.text for its, _ in corpus.documents() if not is_record(its))
    count = sum(map(len, groups.values()))
    exact = sum(
        chunks[copy].text.split() == chunks[original].text.split() for original, its in groups.items() for copy in its
    )
    largest = sorted(groups, key=lambda original: -len(groups[original]) * len(chunks[original].text))[:EXAMPLES]
    return Finding(
        "copies",
        count,
        f"{count:,} of {len(chunks):,} passages repeat another: {exact:,} word for word, and {count - exact:,} nearly.",
        remedy(
            {
                "--collapse shows one hit for each set of copies.": not corpus.collapsed,
                "--exclude GLOB leaves out a second copy of the same files.": len(files) < files.total(),
            },
            "Searches show one hit for each set already. Delete the copies if they are not meant.",
        ),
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
        "Delete them from the documents, or cut them out with your own --reader .SUFFIX=module:function.",
        [example(first[line], f"in {holders[line]:,} of {len(texts):,} documents", line) for line in common[:EXAMPLES]],
    )


# What searches would miss: passages too long for an encoder or lost among others, and questions that find nothing.

_PIECE = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+|\S")  # No model's tokenizer gives fewer tokens.
_OWN_TERMS, _K = 12, 10
_SEARCHED_CHUNKS, _READ_POSTINGS = 50_000, 50_000_000
_RECUT = 50  # Documents on which another chunking is tried.
_LISTED_WORDS = 30


def too_long(corpus: Corpus) -> Finding:
    limit = corpus.max_tokens
    sizes = ((len(_PIECE.findall(chunk.text)), chunk) for chunk in corpus.chunks.values() if len(chunk.text) > limit)
    found = sorted(((size, chunk) for size, chunk in sizes if size > limit), key=lambda pair: -pair[0])
    return Finding(
        "too_long",
        len(found),
        f"At least {len(found):,} passages run past {limit:,} tokens. An encoder with that limit loses their ends.",
        _shorter_chunks(corpus, [chunk.document for _, chunk in found]),
        [example(chunk, f"at least {size:,} tokens") for size, chunk in found[:EXAMPLES]],
    )


def _shorter_chunks(corpus: Corpus, documents: Sequence[Document]) -> str:
    """The largest size at which these documents fit. `auto` keeps a record whole, and so may not do."""
    tried, words = list({document.id: document for document in documents}.values())[:_RECUT], corpus.max_tokens * 2 // 5
    sizes = [size for size in (words // 10 * 10, words // 20 * 10, words // 40 * 10) if size]
    specs = [f"{name}:{size}" for name in ("auto", "passage") for size in sizes] + [f"chars:{corpus.max_tokens}"]
    for chunker in map(parse_chunker, specs):
        pieces = (document.text[start:end] for document in tried for start, end in chunker.spans(document))
        if all(len(_PIECE.findall(piece)) <= corpus.max_tokens for piece in pieces):
            break
    return f"--chunk {chunker.spec}, for an encoder of your own. whyrank's methods read all of a passage."


def unfindable(corpus: Corpus) -> Finding:
    """A passage with a word that few others have is found by it. Of the rest, as many are tried as time allows."""
    view, dfs = corpus.view, corpus.view.vocabulary
    copied = {number for copies in corpus.copies.values() for number in copies}  # Those are a finding of their own.
    numbers = [number for number, chunk in corpus.chunks.items() if chunk.text.strip() and number not in copied]
    numbers, rarest = numbers[:: 1 + len(numbers) // _SEARCHED_CHUNKS], dict[int, dict[str, float]]()
    for number in numbers:
        own = view.settings.analyzer.counts(corpus.chunks[number].text).keys() & dfs.keys()
        terms = sorted(own, key=lambda term: (dfs[term], term))[:_OWN_TERMS]
        if not terms or dfs[terms[0]] > _K:
            rarest[number] = dict.fromkeys(terms, 1.0)
    tried = list(rarest)[:: 1 + sum(dfs[term] for terms in rarest.values() for term in terms) // _READ_POSTINGS]
    rankings = zip(tried, view.top(tried, rarest.__getitem__, Bm25(), _K), strict=True)
    found = [(corpus.chunks[number], hits.numbers) for number, hits in rankings if number not in hits.numbers]
    technical, checked = load_analyzer(recipe_for("technical")), len(numbers) - len(rarest) + len(tried)
    return Finding(
        "unfindable",
        len(found),
        f"{len(found):,} of {checked:,} passages are not among the first {_K} hits for their own rarest words.",
        remedy(
            {
                "--analyzer technical keeps the signs and small words that they are made of.": found
                and all(not len(hits) and technical.terms(chunk.text) for chunk, hits in found)
            },
            "Nothing tells them from other passages. Where they matter, give them a heading or words of their own.",
        ),
        [
            example(chunk, f"{view.chunk(int(hits[0])).id} comes first" if len(hits) else "it has no searchable word")
            for chunk, hits in found[:: 1 + len(found) // (EXAMPLES + 1)][:EXAMPLES]
        ],
    )


def no_hits(method: Method, served: Sequence[Served]) -> Finding:
    empty = sorted((each.question for each in served if not each.doc_ids), key=lambda asked: -asked.count)
    count, total = (sum(asked.count for asked in its) for its in (empty, [each.question for each in served]))

    def reason(asked: Question) -> str:
        query = Query.of(asked.query, asked.history)
        own = method.reason(query, method.rank([query], 1)[0])
        return REASONS[own] if own else "The policy of those who asked keeps its hits from them."

    return Finding(
        "no_hits",
        count,
        f"{count:,} of {total:,} questions find nothing.",
        _other_words(method, [asked.query for asked in empty[:_LISTED_WORDS]]),
        [Example(text=asked.query, note=f"{times(asked.count)}. {reason(asked)}") for asked in empty[:EXAMPLES]],
    )


def unknown_words(method: Method, served: Sequence[Served]) -> Finding:
    """Only the questions with a token that the index lacks are read closely."""
    analyzer, words = method.view.settings.analyzer, Counter[str]()

    @cache
    def is_known(token: str) -> bool:
        return all(method.view.dfs(analyzer.token_terms(token)))

    @cache
    def unknown_in(text: str) -> list[str]:
        return method.unknown_terms(text)

    for asked in (each.question for each in served):
        lacking = [token for token in analyzer.tokens(asked.query) if not is_known(token)]
        texts = lacking if asked.query.isascii() else [asked.query]  # Unspaced words are known only in their context.
        words.update({word: asked.count for text in texts for word in unknown_in(text)})

    def note(word: str, count: int) -> str:
        return times(count) + "".join(f"; perhaps {meant}" for meant in suggestions(method, word).values())

    commonest = words.most_common(_LISTED_WORDS)
    return Finding(
        "unknown_words",
        len(words),
        f"People typed {len(words):,} words that no document holds.",
        _other_words(method, [word for word, _ in commonest]),
        [Example(text=word, note=note(word, count)) for word, count in commonest],
    )


def _other_words(method: Method, texts: Sequence[str]) -> str:
    misspelt = any(suggestions(method, text) for text in texts)
    rest = "Where the documents have another word for it, add a synonym. Otherwise write the missing page."
    return remedy({f'--method "spell | {method.spec}" mends the typing.': misspelt, rest: True})


def times(count: int) -> str:
    return "asked once" if count == 1 else f"asked {count:,} times"
