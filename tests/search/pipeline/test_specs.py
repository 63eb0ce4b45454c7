import pytest

from whyrank import Index, InputError
from whyrank.search.pipeline.specs import parse_spec


@pytest.mark.parametrize(
    ("typed", "printed"),
    [("BM25", "bm25"), (" bm25( ) ", "bm25"), ("bm25(K1 = 1.5,)", "bm25(k1=1.5)"), ("bm25(f='a,b')", 'bm25(f="a,b")')],
)
def test_a_spec_prints_as_it_parses(typed, printed):
    assert str(parse_spec(typed)) == printed
    assert parse_spec(printed) == parse_spec(typed)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "not a method"),
        ("bm25(k1=1", "not a method"),
        ("bm26", "Use one of: auto, bm25"),
        ("bm25(1.5)", "NAME=VALUE"),
        ("bm25(k1=print(1))", "NAME=VALUE"),
        ("bm25(k1=1+1)", "finite number"),
        ("bm25(b=0,b=1)", "twice"),
        ("bm25(k=1)", "It takes: k1, b"),
    ],
)
def test_a_bad_spec_names_its_fault(spec, message):
    with pytest.raises(InputError, match=message):
        Index.build(["kiln"]).search("kiln", method=spec)
