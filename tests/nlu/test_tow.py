"""The tow's details, from labelled slots."""

import pytest

from dispatch.values import Location, Tow
from tests.support.labelled import get_values, parse_labelled


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Like I said, [Hal's Auto](landmark:destination), please.", "Hal's Auto"),
        ("The nearest [tire shop](landmark:destination).", "the nearest tire shop"),
        ("[Home](landmark:destination).", "home"),
        ("[Home Depot](landmark:destination).", "Home Depot"),
        (
            "to the [shop](landmark:destination) that did the brakes, on [Oak](road:destination)",
            "the shop, on Oak",
        ),
        ("[sixty two](house_number) [Elm Street](road) in [Kent](city)", "62 Elm Street in Kent"),
        ("[One Stop Auto](landmark:destination)", "One Stop Auto"),
        ("[Midas](landmark:negated), no, [Meineke](landmark:destination)", "Meineke"),
    ],
)
def test_destination_is_the_place_and_nothing_else(text, expected):
    result = parse_labelled(f"tow.destination | {text} |")
    assert get_values(result) == {"tow": Tow(destination=expected)}


def test_destination_is_separate_from_pickup():
    result = parse_labelled(
        "location | I'm at [9](house_number) [Ash Lane](road), going to "
        "[Rudy Honda](landmark:destination) in [Troy](city:destination) |"
    )
    assert get_values(result) == {
        "location": Location(house_number="9", road="Ash Lane"),
        "tow": Tow(destination="Rudy Honda in Troy"),
    }


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("tow.destination | I'll have to ask my son | cannot_say", Tow(destination="undecided")),
        ("tow.destination | not sure, try a jump first | cannot_say battery", None),
        ("tow.flatbed | I charge it at night | yes", Tow(flatbed=True)),
        ("tow.flatbed | no, but [it needs a rollback](note) | no", Tow(flatbed=True)),
        ("tow.flatbed | no idea | cannot_say", None),
        ("tow.trailer | there's only the car | no", Tow(trailer=False)),
        ("tow.people | two besides me |", Tow(people=3)),
        ("tow.people | me and my three cousins |", Tow(people=4)),
        ("tow.people | Two. My sister is here. |", Tow(people=2)),
        ("tow.people | me and [a two year old](note) |", Tow(people=2)),
        ("tow.people | me and two dogs |", Tow(people=1)),
        ("tow.people | we were four but one left, so three |", Tow(people=3)),
    ],
)
def test_indirect_answer_gives_its_part(line, expected):
    assert get_values(parse_labelled(line)).get("tow") == expected
