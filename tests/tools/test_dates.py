import datetime

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from voice.spoken.dates import find_date, say_date
from voice.spoken.numbers import fold_numbers
from voice.spoken.saying import say_digits, say_number, say_ordinal
from voice.spoken.tokens import Phrase, tokenise


def find_date_in(text):
    return find_date(Phrase(fold_numbers(tokenise(text.split()))), latest_year=2027)


def parse_date_parts(text):
    date = find_date_in(text)
    return date and (date.year, date.month, date.day)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("March fourth, sixty-one", (1961, 3, 4)),
        ("March 4th, 1961", (1961, 3, 4)),
        ("March the 4th of '61.", (1961, 3, 4)),
        ("the fourth of March nineteen sixty-one", (1961, 3, 4)),
        ("four March nineteen sixty-one", (1961, 3, 4)),
        ("3/4/61", (1961, 3, 4)),
        ("three four sixty-one", (1961, 3, 4)),
        ("Oh, three, four, sixty-one.", (1961, 3, 4)),
        ("03-04-1961", (1961, 3, 4)),
        ("03041961", (1961, 3, 4)),
        ("1961-03-04", (1961, 3, 4)),
        ("oh three oh four nineteen sixty one", (1961, 3, 4)),
        ("one two nineteen sixty-one", (1961, 1, 2)),
        ("June second, two thousand and five", (2005, 6, 2)),
        ("June second twenty oh five", (2005, 6, 2)),
        ("June second, oh five", (2005, 6, 2)),
        ("June 2nd, 27", (2027, 6, 2)),
        ("June 2nd, 28", (1928, 6, 2)),
        ("March fourth sixty-one and my number is 202 555 0147", (1961, 3, 4)),
        ("February 29th", (None, 2, 29)),
        ("March 4th, 20 people", (None, 3, 4)),
        ("March 4th, 10:30", (None, 3, 4)),
        ("a table for 2 March 15", (None, 3, 15)),
        ("March 5th, 1961, not March 4th", (1961, 3, 5)),
        ("March 4th, no, April 4th", (None, 4, 4)),
        ("March fourth, sixty-one, no, sixty-two", (1962, 3, 4)),
        ("March fourth, sorry, fifth, sixty-one", (1961, 3, 5)),
    ],
)
def test_find_date_parses_spoken_forms(text, expected):
    assert parse_date_parts(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "February 30th",
        "February 29th, 1961",
        "March 4th, no, April 31st",
        "13/4/61",
        "not March 4th",
        "March 1961",
        "202-555-0147",
        "4471902",
        "one one one six one",
    ],
)
def test_find_date_returns_none_for_invalid_rejected_or_ambiguous_date(text):
    assert find_date_in(text) is None


def test_find_date_returns_word_indexes():
    assert find_date_in("I was born March twenty first, sixty one, in Ohio").words == range(3, 8)


@seed(0)
@settings(max_examples=150, deadline=None)
@given(st.dates(datetime.date(1928, 1, 1), datetime.date(2027, 12, 31)))
def test_formatted_date_round_trips(date):
    year = say_number(str(date.year))
    for text in (
        say_date(date),
        say_date(date).replace(",", ""),
        f"the {say_ordinal(date.day)} of {date:%B} {year}",
        f"{date.month}/{date.day}/{date:%y}",
        say_digits(f"{date:%m%d%Y}").replace("zero", "oh"),
    ):
        assert parse_date_parts(text) == (date.year, date.month, date.day), text
