import random
from itertools import accumulate, pairwise

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from whyrank.errors import InputError
from whyrank.layout import Layout, Origin
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_file
from whyrank.text.chunkers.spec import chunk_ids, parse_chunker
from whyrank.text.words import count_words

CUTTERS = ["passage:5", "sentence", "words:3", "chars:4"]
PIECES = [
    "kiln",
    "Hot",
    ". ",
    "!",
    " ",
    "\n",
    "\n\n",
    "\r\n",
    '"',
    "(",
    "周末",
    "。",
    "ข้า",
    "👩‍🔬",
    "e\u0301",
    "🇫🇷",
    "- ",
]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
quick = settings(max_examples=60, derandomize=True, deadline=None)


def chunks(spec, source):
    document = Document("a", source) if isinstance(source, str) else source
    return [document.text[start:end] for start, end in parse_chunker(spec).spans(document)]


def sentences(count, seed=0):
    rng = random.Random(seed)
    return [f"The {' '.join(f'clay{rng.randrange(999)}' for _ in range(rng.randint(4, 20)))}." for _ in range(count)]


@pytest.fixture
def page(tmp_path):
    def read(text):
        (tmp_path / "a.md").write_bytes(text.encode())
        return next(read_file(SourceFile(tmp_path / "a.md", "a.md", True), ReadOptions()))

    return read


@pytest.mark.parametrize("spec", ["", "lines", "words", "words:0", "words:4+4", "chars:-1", "sentence:3", "chars:9+1"])
def test_a_bad_spec_is_refused(spec):
    with pytest.raises(InputError):
        parse_chunker(spec)


def test_specs_are_canonical():
    typed = ["auto", " Passage", "auto:80", "words:04+0"]
    assert [parse_chunker(spec).spec for spec in typed] == ["auto", "passage", "auto:80", "words:4"]


def test_auto_keeps_a_record_whole_and_cuts_a_file():
    assert chunks("auto:2", "a b c d") == ["a b c d"]
    assert chunks("auto", "") == [""]
    assert len(chunks("auto:2", Document("a", "a b c d", origin=Origin("a", layout=Layout())))) >= 2


def test_offsets_count_code_points():
    assert parse_chunker("sentence").spans(Document("a", "🔥 Hot.\r\nCold.")) == [(0, 6), (8, 13)]


def test_a_repeated_sentence_has_its_own_offsets_and_id():
    document = Document("a", "Fire it. Fire it. Fire\n it.")
    spans = parse_chunker("sentence").spans(document)
    first, *others = chunk_ids(document, spans)
    assert [start for start, _ in spans] == [0, 9, 18]
    assert regex.fullmatch("a#[0-9a-f]{8}", first)
    assert others == [f"{first}-2", f"{first}-3"]


def test_chars_holds_its_limit_without_a_delimiter():
    assert chunks("chars:100", "x" * 5000) == ["x" * 100] * 50


def test_chars_never_cuts_a_grapheme():
    assert chunks("chars:8", "周末" * 50) == ["周末" * 4] * 12 + ["周末" * 2]
    assert chunks("chars:8", "ab👩‍🔬" * 6) == ["ab👩‍🔬ab", "👩‍🔬ab👩‍🔬"] * 2
    assert chunks("chars:1", "👩‍🔬a") == ["👩‍🔬", "a"]


def test_overlap_leaves_no_window_of_repeats_alone():
    assert chunks("words:4+1", "1 2 3 4 5 6 7") == ["1 2 3 4", "4 5 6 7"]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee fired it\nat 9.30 today. ", "It held."],
        ["图书馆周末开放。", "几点关门？"],
        ["No full stop\n\n", "next paragraph"],
        ["Bring:\n", "1. Clay\n", "2. Water"],
    ],
)
def test_sentences_end_where_a_reader_ends_them(expected):
    assert chunks("sentence", "".join(expected)) == [sentence.strip() for sentence in expected]


def test_a_stray_quotation_mark_does_not_swallow_a_long_paragraph():
    assert len(chunks("sentence", f'"{" ".join(sentences(300))}"')) == 300


@pytest.mark.parametrize("spec", CUTTERS)
@quick
@given(text=texts | st.text())
def test_chunks_are_trimmed_and_ordered_and_lose_nothing(spec, text):
    spans = parse_chunker(spec).spans(Document("a", text))
    assert all(text[start:end] == text[start:end].strip() != "" for start, end in spans)
    assert all(before[1] <= after[0] for before, after in pairwise(spans))
    assert "".join("".join(text[start:end] for start, end in spans).split()) == "".join(text.split())


@pytest.mark.parametrize("spec", CUTTERS)
@quick
@given(text=texts)
def test_chunks_end_between_graphemes(spec, text):
    edges = {0, *accumulate(map(len, regex.findall(r"\X", text)))}
    assert {edge for span in parse_chunker(spec).spans(Document("a", text)) for edge in span} <= edges


@quick
@given(text=texts, size=st.integers(1, 12))
def test_passages_hold_their_limit(text, size):
    assert all(count_words(passage) <= size for passage in chunks(f"passage:{size}", text))


@pytest.mark.parametrize(("spec", "limit"), [("sentence", 1000), ("passage", 3000)])
@pytest.mark.parametrize("unit", ["x", "x ", "周", "\u0301", "🇫", '"', "\ud800"], ids=ascii)
def test_text_with_no_delimiter_is_capped(spec, limit, unit):
    assert max(map(len, chunks(spec, unit * 10_000))) <= limit


@pytest.mark.parametrize("spec", [*CUTTERS, "document"])
def test_front_matter_is_in_no_chunk(page, spec):
    assert chunks(spec, page("---\nowner: Ada\n---\nKiln")) == ["Kiln"]


def test_a_heading_stays_with_the_text_under_it(page):
    document = page("# Firing\n\nCooling\n-------\n\nWait.\n\n## Glaze\nDip.\n\n## Empty\n")
    assert chunks("passage", document) == ["# Firing\n\nCooling\n-------\n\nWait.", "## Glaze\nDip.", "## Empty"]
    assert chunks("sentence", document)[3:5] == ["## Glaze", "Dip."]
    assert chunks("passage:12", page("# Firing\n\n" + "hot " * 12))[0].startswith("# Firing\n\nhot")


def test_a_block_that_fits_is_kept_whole(page):
    block = "```\n" + "Fire it. Wait.\n\n" * 9 + "```"
    assert chunks("passage:30", page(f"Do as follows.\n\n{block}\n\nThen rest."))[1] == block


def test_paragraphs_that_fit_are_not_cut():
    paragraphs = [" ".join(["Some clay is wet."] * 5) + f" Note {number}." for number in range(9)]
    assert chunks("passage:30", "\n\n".join(paragraphs)) == paragraphs


@pytest.mark.parametrize("separator", [" ", "\n", "\n\n"])
def test_an_insertion_changes_only_the_passages_near_it(separator):
    lines = sentences(600)
    before = chunks("passage:150", separator.join(lines))
    assert len(before) > 60
    assert min(map(count_words, before)) >= 50
    for position in range(0, 600, 75):
        after = chunks("passage:150", separator.join([*lines[:position], *sentences(3, seed=1), *lines[position:]]))
        assert len(set(before) - set(after)) <= 4


@pytest.mark.parametrize("spec", ["passage:40", "sentence"])
def test_line_ends_change_no_chunk(page, spec):
    text = "---\na: 1\n---\n# A\n" + "\n".join(sentences(40)) + "\n\nB\n===\n\n```\na\n\nb\n```\n" + "xy\n" * 900
    windows = chunks(spec, page(text.replace("\n", "\r\n")))
    assert [chunk.replace("\r\n", "\n") for chunk in windows] == chunks(spec, page(text))
