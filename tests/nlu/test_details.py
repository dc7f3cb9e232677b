"""Values whose meaning depends on the words around their slots."""

import pytest

from tests.support.labelled import get_values, parse_labelled


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Come [after six](time).", "after six"),
        ("He can come before [noon](time).", "before noon"),
        ("Not before [noon](time).", "not before noon"),
        ("Don't send him [before nine](time).", "not before nine"),
    ],
)
def test_later_time_keeps_preposition_and_negation(text, expected):
    assert get_values(parse_labelled(f"anything_else | {text} |"))["service"].time == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "[Michigan City](city), on the [Indiana](state) side.",
            {"city": "Michigan City", "state": "IN"},
        ),
        ("[Portland](city), the [Maine](state) one.", {"city": "Portland", "state": "ME"}),
        (
            "Slow [lane](road) of [I-40](road) in [Amarillo](state).",
            {"road": "I-40", "city": "Amarillo"},
        ),
    ],
)
def test_town_and_state_survive_ambiguous_words(text, expected):
    location = get_values(parse_labelled(f"location | {text} |"))["location"]
    assert location.model_dump(exclude_none=True) == expected


def test_pair_of_companions_counts_as_two():
    assert get_values(parse_labelled("tow.people | Me and my parents. |"))["tow"].people == 3


def test_name_drops_contracted_verb():
    assert (
        get_values(parse_labelled("name | [Ida Brook](name)'s the name. |"))["name"] == "Ida Brook"
    )


@pytest.mark.parametrize(("act", "expected"), [("price", "yes"), ("question", "unclear")])
def test_plain_yes_counts_only_before_question_about_something_else(act, expected):
    line = f"read_back.vehicle | Correct. [What about that](question)? | {act}"
    assert parse_labelled(line).answer == expected
