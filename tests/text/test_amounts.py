import pytest

from whyrank.errors import InputError
from whyrank.text.values import parse_amount


@pytest.mark.parametrize(
    ("number", "spellings"),
    [
        (1234.75, ["1,234.75", "1.234,75", "1\u202f234,75", "1'234.75", "1.23475E+03", "$1,234.75", "1234,75 €"]),
        (-12.5, ["-12.50", "−12,5", "(12.50)", "－１２．５", "-$12.50", "$-12.50"]),
        (1234567, ["1,234,567", "1.234.567", "12,34,567"]),
        (0.125, ["12.5%", "0,125", ".125"]),
        (None, ["", "n/a", "3.11.7", "1,2,3", "12 34", "2021-03-25", "192.168.1.1", "$", "1e999"]),
    ],
)
def test_every_format_gives_the_same_number(number, spellings):
    assert [parse_amount(text) for text in spellings] == [number] * len(spellings)


def test_one_mark_before_three_digits_needs_the_decimal_mark():
    assert [parse_amount(text, decimal_comma=True) for text in ("1,234", "1.234")] == [1.234, 1234]
    assert [parse_amount(text, decimal_comma=False) for text in ("1,234", "1.234")] == [1234, 1.234]
    with pytest.raises(InputError, match=r"Write 1234 or 1\.234"):
        parse_amount("1,234")
