"""What searches would miss: passages too long for an encoder or lost among others, and questions that find nothing."""

import re
from collections import Counter
from collections.abc import Sequence

from whyrank.scoring.weightings import Bm25
from whyrank.search.pipeline.method import REASONS, Method
from whyrank.search.suggestions import suggestions
from whyrank.workbench.audit.findings import EXAMPLES, Corpus, Example, Finding, example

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
