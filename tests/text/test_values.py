from datetime import datetime

import pytest

from whyrank.errors import InputError
from whyrank.text.values import parse_date, parse_number


@pytest.mark.parametrize(
    "text",
    [
        *("2021-03-25", "2021/3/25", "2021.03.25", "2021年3月25日", "25/03/2021", "3/25/2021", "3/25/21", "25.03.2021"),
        *("25 March 2021", "25-Mar-21", "March 25, 2021", "Thursday, March 25th, 2021", "25MAR2021", "2021-Mar-25"),
        *("2021-03-25 00:00:00", "2021-03-25T01:00+01:00", "3/25/2021 12:00 AM", "Thu, 25 Mar 2021 00:00:00 GMT"),
    ],
)
def test_every_spelling_gives_the_same_date(text):
    assert parse_date(text) == datetime(2021, 3, 25)


@pytest.mark.parametrize("text", ["", "2021", "3.11.10", "31/02/2021", "25 Mars 2021", "13/13/2021", "0000-01-01"])
def test_other_text_is_no_date(text):
    assert parse_date(text) is None


def test_an_ambiguous_date_is_refused_unless_its_order_is_given():
    assert parse_date("01/02/2024", day_first=True) == datetime(2024, 2, 1)
    assert parse_date("01/02/2024", day_first=False) == datetime(2024, 1, 2)
    with pytest.raises(InputError, match="2024-02-01 or 2024-01-02"):
        parse_date("01/02/2024")


@pytest.mark.parametrize("text", ["", "inf", "1e999", "0x10", "1.2.3", "9" * 5000], ids=lambda text: text[:9])
def test_only_finite_decimals_are_numbers(text):
    assert parse_number(text) is None
