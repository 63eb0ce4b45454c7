"""The compiled way of building against its plain reference: the same segment, byte for byte."""

import random
import string

import pytest

import whyrank
from whyrank.index.format.postings import term_hash
from whyrank.index.write import builder, inverter
from whyrank.text.tokens import ASCII_WORD, unicode_tokens

PIECES = [
    *"abAB019  ..__''++##-\n\t\0",
    *["the", "running", "don't", "l'eau", "Straße", "İz", "cre\u0300me", "４７", "’", "™", "\u00ad", "\u200d", "½"],
    *["दिन", "ข้าว", "ทำ", "图", "书馆", "𠀀", "カー", "ｶﾞ", "한국", "\u0301", "🔥", "。", "Ελλάς", "ǅ", "ᵁ", "x" * 254],
    *["abcdefgh", "abcdefghi", "internationalisation"],
    *[
        "--",
        "&",
        ",",
        ",000",
        "/",
        "I/O",
        "$",
        "@",
        "\\",
        ")",
        "`",
        "<",
        "=",
        ">",
        "::",
        "THE",
        "aB",
        "\u2011",
        "\u2028",
    ],
]


def segments(monkeypatch, choice, documents, **options):
    monkeypatch.setenv("WHYRANK_KERNELS", choice)
    index = whyrank.Index.build(documents, **options)
    return [bytes(part.segment.buffer) for part in index._store.snapshot.parts]


def documents(seed, count):
    rng = random.Random(seed)

    def text(longest):
        return "".join(rng.choices(PIECES, k=rng.randrange(longest)))

    return [{"id": str(number), "title": text(3), "text": text(25)} for number in range(count)]


@pytest.mark.filterwarnings("ignore:Tokens dropped")
@pytest.mark.parametrize(
    ("analyzer", "title_weight", "chunk"),
    [
        ("auto", 1, "auto"),
        ("auto:french", 2, "words:3+1"),
        ("english", 1, "auto"),
        ("plain", 0, "auto"),
        ("french", 3, "words:3+1"),
        ("german", 2, "chars:9"),
    ],
)
def test_both_paths_write_the_same_bytes(monkeypatch, analyzer, title_weight, chunk):
    corpus, options = documents(analyzer, 600), {"analyzer": analyzer, "title_weight": title_weight, "chunk": chunk}
    assert segments(monkeypatch, "always", corpus, **options) == segments(monkeypatch, "never", corpus, **options)


@pytest.mark.filterwarnings("ignore:Tokens dropped")
def test_threads_and_a_restarted_vocabulary_change_no_byte(monkeypatch):
    monkeypatch.setattr(builder, "SEGMENT_CHUNKS", 100)
    monkeypatch.setattr(builder, "_BATCH_DOCUMENTS", 50)
    monkeypatch.setattr(inverter, "_VOCABULARY_TOKENS", 700)
    corpus = documents(0, 1500)
    plain = segments(monkeypatch, "never", corpus)
    assert len(plain) > 10
    assert segments(monkeypatch, "always", corpus, threads=3) == plain


def test_a_vocabulary_that_outgrows_its_tables_changes_no_byte(monkeypatch):
    rng = random.Random(0)
    corpus = [" ".join("".join(rng.choices(string.ascii_lowercase, k=28)) for _ in range(100)) for _ in range(400)]
    assert segments(monkeypatch, "always", corpus) == segments(monkeypatch, "never", corpus)


def test_terms_with_one_hash_stay_apart(monkeypatch):
    assert term_hash("plumless") == term_hash("buckeroo")
    corpus = ["plumless", "buckeroo buckeroo"]
    assert segments(monkeypatch, "always", corpus, analyzer="plain") == segments(
        monkeypatch, "never", corpus, analyzer="plain"
    )
    index = whyrank.Index.build(corpus, analyzer="plain")
    assert [index.search(word).doc_ids for word in ("plumless", "buckeroo")] == [["0"], ["1"]]


def test_the_ascii_pattern_finds_what_the_unicode_one_does():
    rng = random.Random(0)
    for _ in range(2000):
        text = "".join(rng.choices("ab1 ._'+#-", k=rng.randrange(16)))
        assert [match.span() for match in ASCII_WORD.finditer(text)] == list(unicode_tokens(text))
