"""Text that is in the index more than once: copies of passages, and lines that many documents repeat."""

from collections import Counter

from whyrank.model import Chunk
from whyrank.search.copies import CopyGraph
from whyrank.text.lists import some
from whyrank.text.words import count_words
from whyrank.workbench.audit.findings import EXAMPLES, Corpus, Finding, example

_LINE_WORDS = 4  # A shorter line is a heading or a label, which documents of one kind rightly share.
_FEWEST_DOCUMENTS, _LEAST_SHARE = 4, 0.05


def copies(corpus: Corpus) -> Finding:
    numbers, chunks = corpus.view.numbers, corpus.chunks
    groups = CopyGraph(corpus.view, numbers).originals(numbers, len(numbers))[1]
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
