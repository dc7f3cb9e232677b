"""Which digits belong to a phone number or a plate."""

import pytest

from dispatch.fields import FORM
from dispatch.nlu.parser import RoadsideParser
from tests.support.labelled import get_values, parse_labelled
from voice.spoken.spelling import SPELLING_WORDS

KNOWN = {"callback": "+16145550123", "plate": "HTK4410"}


@pytest.mark.parametrize(
    ("recent", "line"),
    [
        ("callback", "location | sorry, it's [1123](house_number) |"),
        ("callback", "read_back.callback | yes, and the gate code is [0124](gate_code) | yes"),
        ("callback", "read_back.callback | ten four | yes"),
        ("callback", "problem | the dealer's number is [330 555 0171](phone:other) |"),
        ("plate", "vehicle | no, it's a [2010](year) |"),
        ("plate", "problem | he drove off, his plate was [JRW 2290](plate:other) | accident"),
    ],
)
def test_digits_of_another_slot_change_no_code(recent, line):
    values = get_values(parse_labelled(line, known=KNOWN, recent=recent))
    assert values.keys().isdisjoint(KNOWN)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("location | no, [0124](house_number) |", "+16145550124"),
        ("read_back.callback | it's a [six](number) at the end | no", "+16145550126"),
        ("read_back.callback | the area code's [740](phone) | no", "+17405550123"),
    ],
)
def test_fragment_patches_the_callback(line, expected):
    result = parse_labelled(line, known=KNOWN, recent="callback")
    assert get_values(result)["callback"] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("555 0119, with a 504 area code", "+15045550119"),
        ("seven forty five five five oh one twenty three", "+17405550123"),
        ("plus 45 32 55 50 19", None),
        ("+65 6255 5019", None),
        ("plus one 614 555 0123", "+16145550123"),
        ("1 6 1 4 5 5 5 0 1 2", "+11614555012"),
    ],
)
def test_dictated_callback(text, expected):
    assert get_values(parse_labelled(f"callback | {text} |")).get("callback") == expected


def test_corrected_letter_is_not_part_of_the_restated_plate():
    result = parse_labelled("plate | HTM 441, sorry, that's an N, HTN 441 |")
    assert get_values(result) == {"plate": "HTN441"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [("[GMC](make) [4821](plate)", "GMC4821"), ("it's a [GMC](make), [TKA 482](plate)", "TKA482")],
)
def test_plate_keeps_leading_letters_that_spell_a_make(line, expected):
    assert get_values(parse_labelled(f"plate | {line} |"))["plate"] == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("plate | my plate reads [Delta,](plate:other) [Lima, Zulu, 868](plate) |", "DLZ868"),
        ("plate | it reads [366](house_number) [Yankee,](road) [Foxtrot, Mike](plate) |", "366YFM"),
    ],
)
def test_plate_keeps_a_first_group_that_the_model_mislabels(line, expected):
    assert get_values(parse_labelled(line)) == {"plate": expected}


@pytest.mark.parametrize("word", SPELLING_WORDS)
def test_start_of_a_spelled_plate_is_no_danger_and_no_name(word):
    for text in (f"My plate reads {word}.", f"{word} Victor Yankee"):
        result = RoadsideParser(FORM).parse(text.split(), FORM["plate"].make_context())
        assert not (result.danger or result.is_danger_suspected or result.get_proposal("name"))
