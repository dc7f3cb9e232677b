"""Properties: spoken values parse back to themselves, and no input makes a parser raise."""

import re
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st
from num2words import num2words

from dispatch.dialogue.topics import TOPICS
from dispatch.fields import FORM
from dispatch.nlu.location.gazetteer import STATES
from dispatch.nlu.model.labels import ROLES, SLOT_KINDS
from dispatch.nlu.parser import RoadsideParser
from dispatch.values import Location, Tow, Vehicle
from tests.support.phrases import make_context, parse_text
from voice.forms.reading import Slot, TurnReading
from voice.spoken import say_digits, say_number
from voice.spoken.spelling import NATO

seeded_settings = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def parse_turns(field, *turns):
    known = {}
    for turn in turns:
        result = parse_text(turn, field, known=dict(known))
        known |= {proposal.field: proposal.value for proposal in result.proposals}
    assert set(known) <= {field}, (turns, known)
    return known.get(field)


def make_digit_forms(digits):
    doubled = re.sub(r"\b(\w+) \1\b", r"double \1", say_digits(digits))
    forms = [digits, " ".join(digits), "-".join(digits), say_digits(digits), doubled]
    return st.sampled_from([*forms, say_digits(digits).replace("zero", "oh")])


def make_number_forms(number):
    return st.sampled_from(
        [str(number), say_number(str(number)), num2words(number), say_digits(str(number))]
    )


callbacks = st.from_regex(r"[2-9][0-9]{2}[2-9][0-9]{6}", fullmatch=True)
plates = st.from_regex(r"[A-NP-Z0-9]{5,8}", fullmatch=True)
states = st.sampled_from(sorted(set(STATES) - {"DC"}))
highways = st.builds(
    Location,
    road=st.builds("{}{}".format, st.sampled_from(["I-", "US-", "Route "]), st.integers(1, 999)),
    direction=st.sampled_from(["north", "south", "east", "west"]),
    mile_marker=st.none() | st.integers(0, 899) | st.integers(1, 8990).map(lambda n: n / 10),
    exit=st.none() | st.from_regex(r"[1-9][0-9]{0,2}[ABC]?", fullmatch=True),
    shoulder=st.sampled_from([None, "left", "right"]),
    state=st.none() | states,
)
streets = st.builds(
    Location,
    road=st.sampled_from(["Elm Street", "North Oak Avenue", "5th Street", "50th Avenue"]),
    house_number=st.integers(1, 99999).map(str),
    cross_street=st.sampled_from([None, "Pine Road", "2nd Avenue"]),
    city=st.sampled_from(["Dayton", "San Jose", "Kansas City", "West Chester"]),
    state=st.none() | states,
)


@seeded_settings
@given(callbacks, st.data())
def test_callback_round_trips_in_any_form_over_any_turns(number, data):
    groups = [data.draw(make_digit_forms(group)) for group in (number[:3], number[3:6], number[6:])]
    separators = [data.draw(st.sampled_from([" ", ", ", ", um, ", "|"])) for _ in range(2)]
    spoken = groups[0] + separators[0] + groups[1] + separators[1] + groups[2]
    assert parse_turns("callback", *spoken.split("|")) == f"+1{number}"


@seeded_settings
@given(callbacks, st.integers(0, 9), st.integers(1, 9))
def test_any_callback_digit_can_be_corrected(number, index, shift):
    digit = str((int(number[index]) + shift) % 10)
    spoken = f"no, the {num2words(index + 1, to='ordinal')} digit is a {say_digits(digit)}"
    result = parse_text(spoken, "callback", reading_back=True, known={"callback": f"+1{number}"})
    assert result.answer == "no"
    assert [p.value for p in result.proposals] == [
        f"+1{number[:index]}{digit}{number[index + 1 :]}"
    ]


@seeded_settings
@given(plates, st.data())
def test_plate_round_trips_in_any_spelling(plate, data):
    def get_spoken_forms(c):
        if c.isdigit():
            return [c, say_digits(c)]
        return [c, NATO[c], f"{c} as in {NATO[c]}", f"{c} for {NATO[c].title()}"]

    spoken = ", ".join(
        data.draw(st.sampled_from(get_spoken_forms(character))) for character in plate
    )
    assert parse_turns("plate", f"it's {spoken}") == plate
    assert parse_turns("plate", plate) == plate


@seeded_settings
@given(st.integers(1, 999), st.integers(1, 899), st.data())
def test_highway_parts_parse_in_any_order(road, marker, data):
    parts = [
        data.draw(st.sampled_from(["on I ", "on interstate "]))
        + data.draw(make_number_forms(road)),
        data.draw(st.sampled_from(["westbound", "west bound", "heading west"])),
        data.draw(st.sampled_from(["mile marker ", "milepost "]))
        + data.draw(make_number_forms(marker)),
    ]
    spoken = data.draw(st.sampled_from([" ", ", ", "|"])).join(data.draw(st.permutations(parts)))
    expected = Location(road=f"I-{road}", direction="west", mile_marker=marker)
    assert parse_turns("location", *spoken.split("|")) == expected


@seeded_settings
@given(
    st.tuples(st.just("callback"), callbacks.map("+1{}".format))
    | st.tuples(st.just("plate"), plates)
    | st.tuples(st.just("location"), highways | streets),
    st.booleans(),
)
def test_spoken_value_round_trips(field_value, disambiguate):
    field, value = field_value
    spoken = FORM[field].say_value(value, disambiguate=disambiguate)
    assert parse_turns(field, spoken) == value, spoken


VOCABULARY = re.findall(
    r"\S+",
    """no, not yes sorry last first digit letter the a is oh O B D double triple as in to for and
    0 1 2 15 50 95 202 0147 12.4 1:47 5th fifty hundred point I US route exit mile marker north
    bound street road on at near between Elm Ohio St. Honda Civic blue 2019 my name plate number
    member reference tow it take me people flat spare miles past left right of . ? - ² ٣ é""",
)
KNOWN = {
    "callback": "+12025550147",
    "plate": "7KO219",
    "location": Location(road="Route 15", direction="north", exit="12B", city="Dayton"),
    "vehicle": Vehicle(make="Honda", model="Civic"),
    "tow": Tow(people=2),
    "problem": "flat_tire",
    "name": "Ann",
    "member_number": "123456",
}
fields = st.sampled_from(list(FORM.specs))
contexts = st.builds(
    make_context,
    asked=st.none() | st.sampled_from(list(TOPICS)),
    part=st.none()
    | st.sampled_from([part for spec in FORM.fields for part in spec.part_questions]),
    reading_back=st.booleans(),
    recent=st.none() | fields,
    known=st.sampled_from([{}, KNOWN]),
)
roles = st.sampled_from(["own", "own", *ROLES])
turns = st.lists(st.sampled_from(VOCABULARY) | st.text(max_size=6), max_size=14)


@settings(seeded_settings, max_examples=200)
@given(turns, contexts)
def test_arbitrary_words_give_speakable_proposals_within_turn(words, context):
    for proposal in RoadsideParser(FORM).parse(words, context).proposals:
        assert 0 <= proposal.words.start < proposal.words.stop <= len(words)
        assert re.fullmatch(
            r"[A-Za-z ,'-]*", FORM[proposal.field].say_value(proposal.value, disambiguate=True)
        )


@settings(seeded_settings, max_examples=300)
@given(turns, contexts, st.data())
def test_arbitrary_slots_give_speakable_values(words, context, data):
    """An LLM can give any kind and role to any span."""
    bounds = sorted(data.draw(st.sets(st.integers(0, len(words)))))
    slots = tuple(
        Slot(data.draw(st.sampled_from(SLOT_KINDS)), range(*span), data.draw(roles))
        for span in pairwise(bounds)
    )
    for proposal in RoadsideParser(FORM).parse(words, context, TurnReading({}, slots)).proposals:
        assert re.fullmatch(
            r"[A-Za-z ,'-]*", FORM[proposal.field].say_value(proposal.value, disambiguate=True)
        )
