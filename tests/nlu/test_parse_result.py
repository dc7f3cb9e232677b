"""The parts of a parse result other than its values, and the specs' checks."""

import pytest

from dispatch.fields import FORM
from dispatch.nlu.parser import RoadsideParser
from dispatch.values import Location, Tow, Vehicle
from tests.support.phrases import make_context, parse_text
from voice.forms.parse_result import ParseResult
from voice.forms.topic import Question

HIGHWAY = Location(road="I-95", direction="north", mile_marker=42)
GPS = {"latitude": 38.9, "longitude": -77.0, "accuracy_m": 12}


def test_each_proposal_spans_only_its_own_words():
    text = "um hi so I'm on I-95 north, it's a blue Civic, plate 7KBD219, call me at 202-555 -0147."
    said = {p.field: " ".join(text.split()[i] for i in p.words) for p in parse_text(text).proposals}
    assert said == {
        "location": "I-95 north,",
        "vehicle": "blue Civic,",
        "plate": "7KBD219,",
        "callback": "202-555 -0147.",
    }


@pytest.mark.parametrize(
    ("field", "text", "doubts"),
    [
        ("callback", "202-555-0147", ()),
        ("callback", "202 555 01 to 7", ("guessed_word",)),
        ("callback", "202 555 oh one fifteen", ("teen_or_ten",)),
        ("callback", "202 555 0147, sorry, 0148", ("self_corrected",)),
        ("callback", "I think 202 555 0147", ("hedged",)),
        ("callback", "202 155 0147", ("unusual",)),
        ("plate", "bravo delta 4 4 8 1", ()),
        ("plate", "B D 4 4 8 1", ("similar_letters",)),
        ("plate", "H R oh 4 8 1", ("letter_or_zero",)),
        ("plate", "H R O as in Oscar 4 8 1", ()),
        ("plate", "H R 4", ("unusual",)),
        ("location", "Route 15 north", ("teen_or_ten",)),
        ("location", "Route one five north", ()),
        ("location", "Rude 7 north", ("guessed_word",)),
        ("vehicle", "Honda Civic", ()),
        ("vehicle", "Honda Camry", ("unusual",)),
        ("vehicle", "a Tucker Torpedo", ("unusual",)),
    ],
)
def test_parser_reports_doubts(field, text, doubts):
    (proposal,) = parse_text(text, field).proposals
    assert proposal.doubts == doubts


def test_added_part_is_not_correction():
    known = {"location": HIGHWAY}
    assert not parse_text("right shoulder", "location", known=known).proposals[0].corrects
    assert parse_text("southbound", "location", known=known).proposals[0].corrects


@pytest.mark.parametrize("text", ["no, sixty", "no, seven"])
def test_ambiguous_correction_is_only_no(text):
    result = parse_text(text, "location", reading_back=True, known={"location": HIGHWAY})
    assert (result.proposals, result.answer) == ((), "no")


def test_echo_of_read_back_proposes_nothing():
    echo = "mile marker forty-two, is that right"
    result = parse_text(echo, "location", reading_back=True, known={"location": HIGHWAY})
    assert (result.proposals, result.answer) == ((), "unclear")


@pytest.mark.parametrize("text", ["it's a", "I'm at mile marker", "um", "yes, but", "B as in"])
def test_unfinished_turn_is_detected(text):
    assert parse_text(text, "location").is_unfinished


@pytest.mark.parametrize("text", ["exit 12 A", "wrong exit", "yes it is", "I think so", "uh uh"])
def test_finished_turn_is_not_unfinished(text):
    assert not parse_text(text, "location").is_unfinished


@pytest.mark.parametrize("words", [[], [""], [" ", "\n"], ["...", "?"]])
def test_empty_words_give_empty_result(words):
    assert RoadsideParser(FORM).parse(words, make_context("plate")) == ParseResult()


def test_danger_is_detected_beyond_token_limit():
    result = RoadsideParser(FORM).parse(
        [
            *["and", "then", "7"] * 1500,
            "it's",
            "on",
            "fire",
            *["and", "then", "7"] * 1500,
            "x" * 10_000,
        ],
        make_context("plate"),
    )
    assert result.danger


def test_denied_danger_is_not_danger():
    assert parse_text("the car's on fire").danger
    assert not parse_text("it's not on fire").danger


@pytest.mark.parametrize(
    ("location", "missing", "optional"),
    [
        (Location(), ("road", "position"), ()),
        (
            Location(road="I-95", landmark="near the Shell"),
            ("direction", "position"),
            ("town", "shoulder"),
        ),
        (HIGHWAY, (), ("town", "shoulder")),
        (Location(road="Elm Street", landmark="near the Shell", state="OH"), ("town",), ()),
        (Location(road="Route 9", house_number="12", city="Troy"), (), ()),
        (Location(**GPS), (), ("road",)),
        (Location(road="I-95", **GPS), ("direction",), ("shoulder",)),
    ],
)
def test_location_missing_and_optional_parts(location, missing, optional):
    assert (
        FORM["location"].get_missing_parts(location),
        FORM["location"].get_optional_parts(location),
    ) == (
        missing,
        optional,
    )


def test_other_fields_missing_and_optional_parts():
    assert FORM["callback"].get_missing_parts("5550147") == ("digits",)
    assert FORM["vehicle"].get_missing_parts(Vehicle(color="red")) == ("make",)
    assert FORM["vehicle"].get_optional_parts(Vehicle(make="Kia")) == ("model", "color")
    assert FORM["tow"].get_optional_parts(Tow(flatbed=False, people=1)) == (
        "trailer",
        "destination",
    )


@pytest.mark.parametrize(
    ("field", "keys", "part", "known", "value"),
    [
        ("callback", "2025550147", None, None, "+12025550147"),
        ("callback", "12025550147", None, None, "+12025550147"),
        ("callback", "202555014", None, None, None),
        ("callback", "0000000000", None, None, None),
        ("plate", "0492718", None, None, "0492718"),
        ("plate", "123456789", None, None, None),
        ("vehicle", "2019", None, None, None),
        ("location", "12", "position", HIGHWAY, HIGHWAY.model_copy(update={"mile_marker": 12})),
        ("location", "85", "road", HIGHWAY, HIGHWAY.model_copy(update={"road": "I-85"})),
        ("location", "1", "direction", HIGHWAY, None),
        (
            "location",
            "14",
            "position",
            Location(road="Elm Street"),
            Location(road="Elm Street", house_number="14"),
        ),
    ],
)
def test_parse_keys_returns_value_or_none(field, keys, part, known, value):
    question = Question(FORM[field], part=part, method="keypad")
    assert FORM[field].parse_keys(keys, question, known) == value
