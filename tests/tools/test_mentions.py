import datetime

import pytest

from voice.spoken.grounding import Mention, find_mention
from voice.spoken.numbers import fold_numbers
from voice.spoken.tokens import Phrase, tokenise


def find_mention_in(value, text, **options):
    return find_mention(value, Phrase(fold_numbers(tokenise(text.split()))), **options)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("2025550147", "two oh two five five five oh one four seven"),
        ("+12025550147", "it's two oh two, triple five, oh one forty-seven"),
        ("(202) 555-0147", "area code 202, um, five five five, then zero one four seven"),
        ("2025550147", "order 4471902, and call two oh two five five five oh one four seven"),
        ("8005550161", "eight hundred five five five oh one sixty-one"),
        ("+18005550123", "one eight hundred five five five oh one two three"),
        ("2025550161", "202 555 01 60 1"),
        ("4551", "four double five one"),
        ("7KBD209", "seven kilo bravo delta two oh nine"),
        ("7KBD219", "seven K B as in boy D two nineteen"),
        ("4471903", "4471902, sorry, it ends in three, not two"),
        (15, "route fifteen"),
        (2.0, "two nights"),
        ("Main Street", "a street called Main"),
        ("12 Elm Street, Reston", "I'm at 12 Elm Street in Reston"),
        ("12 Elm Street in Reston", "12 Elm Street, Reston"),
        ("12 Elm Street, Reston", "I'm in Reston, at 12 Elm Street"),
        ("12 Elm Street, Reston", "12 Elm Street, over in Reston. It's the street by the mall"),
        ("Route 7, Reston", "on Route 7 in Reston"),
        ("pets_allowed", "so pets are allowed"),
        ("March 15", "to Denver 15th of March"),
        (datetime.date(1961, 3, 4), "March fourth, sixty-one"),
        ("March 4, 1961", "three four sixty-one"),
    ],
)
def test_spoken_value_is_whole_mention(value, text):
    assert find_mention_in(value, text).is_whole


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (15, "fifty, not fifteen"),
        ("551", "not double five one"),
        ("2025550148", "two oh two five five five oh one four seven"),
        ("202555014", "two oh two five five five oh one four seven"),
        ("4471903", "4471902, and three refills"),
        ("12", "AB12"),
        (True, "true"),
        (None, "none"),
        ("K42", ""),
    ],
)
def test_rejected_or_unspoken_value_has_no_mention(value, text):
    assert find_mention_in(value, text) == Mention(frozenset(), is_whole=False)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("12 Oak Street", "Main Street"),
        ("40 Elm Street", "I've been waiting 40 minutes at 12 Elm Street"),
        ("40 Elm Street", "I've been waiting 40 minutes on Elm Street"),
        ("40 Elm Street", "exit 40 on Elm Street"),
        ("Exit 40", "at the exit for 40 minutes"),
        ("12 Oak Street", "12 Elm Street, by Oak Avenue"),
        ("Oak Street", "Elm Street at Oak Avenue"),
        ("Oak Street at Elm Avenue", "Elm Street at Oak Avenue"),
        ("12 Elm Street, Vienna", "from 12 Elm Street in Reston to Vienna"),
        ("Denver to Boston", "Boston to Denver"),
        ("12A Elm Street", "12 Elm Street"),
        ("Front Street", "Elm Street"),
        ("lights on", "lights off"),
        ("March 15", "March 4th, for 15 people"),
        (datetime.date(1962, 3, 4), "March fourth, sixty-one"),
        (datetime.date(1961, 4, 3), "3/4/1961 or April"),
    ],
)
def test_partly_spoken_value_is_partial_mention(value, text):
    mention = find_mention_in(value, text)
    assert mention.words and not mention.is_whole


def test_mention_has_word_indexes_of_last_occurrence():
    assert find_mention_in("551", "551 as I said, double five one, thanks").words == {4, 5, 6}


@pytest.mark.parametrize(
    ("known_code", "text"), [("4471902", "no, the last digit is three"), ("4471", "nine oh three")]
)
def test_fragment_grounds_value_only_with_known_code(known_code, text):
    assert find_mention_in("4471903", text, known_code=known_code).is_whole
    assert not find_mention_in("4471903", text).is_whole
    assert not find_mention_in("4471903", "no", known_code=known_code).is_whole
