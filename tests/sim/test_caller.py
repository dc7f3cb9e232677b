import asyncio

import numpy as np
import pytest

from dispatch.dialogue.topics import TOPICS
from dispatch.events import CallEnded
from sim.audio.traffic import choose_truck_time_s
from sim.caller import phrasing
from sim.caller.live import LiveCaller
from sim.caller.policy import AGREEMENTS, CallerPolicy, KeypadReply, SpokenReply
from sim.caller.synthesizer import SPEECH_RMS, CallerSynthesizer
from sim.caller.truth import Truth
from voice.events import AgentFinished, AgentSaid
from voice.forms.events import Asked, FieldView

LOCATION = {"road": "Route 50", "direction": "west", "mile_marker": 42, "state": "VA"}
TRUTH = Truth(callback="(202) 555-0147", problem="fuel", plate="7kbd 219", location=LOCATION)


def create_read_back(name, value, **options):
    view = FieldView(name=name, state="needs_confirmation", value=value)
    return Asked(topic=name, yes_or_no=True, read_back=(view,), **options)


def test_policy_accepts_correct_read_back_with_omitted_part():
    assert (
        CallerPolicy(TRUTH).get_reply(create_read_back("location", LOCATION | {"state": None})).text
        in AGREEMENTS
    )


def test_policy_corrects_wrong_part_and_then_repeats_digit_by_digit():
    policy, asked = (
        CallerPolicy(TRUTH),
        create_read_back("location", LOCATION | {"road": "Route 15"}),
    )
    assert policy.get_reply(asked).text == "No, It is Route fifty."
    assert policy.get_reply(asked).text == "No, It is Route five zero."


def test_policy_rejects_read_back_with_extra_part():
    reply = CallerPolicy(TRUTH).get_reply(create_read_back("location", LOCATION | {"exit": "9"}))
    assert reply.text.startswith("No, I'm on Route fifty")


@pytest.mark.parametrize(("road", "expected"), [("21st Street", []), ("22nd Street", ["road"])])
def test_find_errors_equates_numeric_and_spelled_ordinals(road, expected):
    truth = Truth(problem="fuel", location={"road": "Twenty-First Street"})
    assert truth.find_errors("location", {"road": road}) == expected


@pytest.mark.parametrize(
    ("unit", "expected"), [("Unit four B", []), ("unit 4B", []), ("unit five B", ["unit"])]
)
def test_find_errors_equates_digits_and_words_in_a_verbatim_part(unit, expected):
    truth = Truth(problem="fuel", location={"unit": "unit 4B"})
    assert truth.find_errors("location", {"unit": unit}) == expected


def test_policy_accepts_wrong_read_backs_at_careless_rate():
    asked = create_read_back("plate", "7KPD219")
    replies = [
        CallerPolicy(TRUTH, false_accept_rate=0.1, seed=seed).get_reply(asked).text
        for seed in range(1000)
    ]
    assert 70 < sum(reply in AGREEMENTS for reply in replies) < 130


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (Asked(topic="callback", method="keypad"), KeypadReply("2025550147#")),
        (Asked(topic="location", part="position", method="keypad"), KeypadReply("42#")),
        (Asked(topic="location", part="road", method="keypad"), KeypadReply("50#")),
        (create_read_back("plate", "7KBD219", method="keypad"), KeypadReply("1")),
        (create_read_back("plate", "7KBD218", method="keypad"), KeypadReply("2")),
        (
            Asked(topic="location", part="town", method="keypad"),
            SpokenReply(("We are in Virginia.",)),
        ),
        (
            Asked(topic="plate", method="keypad"),
            SpokenReply(("It's seven, Kilo, Bravo, Delta, two one nine.",)),
        ),
        (Asked(topic="vehicle"), SpokenReply(("I don't know.",))),
    ],
)
def test_policy_uses_keypad_only_for_numeric_answers(asked, expected):
    assert CallerPolicy(TRUTH).get_reply(asked) == expected


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (Asked(topic="offer_person"), SpokenReply(("No, thank you.",))),
        (Asked(topic="offer_person", method="keypad"), KeypadReply("2")),
        (Asked(topic="special_vehicle"), SpokenReply(("No, it's a regular car.",))),
        (Asked(topic="needs_help"), SpokenReply(("Yes, I do.",))),
        (
            create_read_back("service", {"fuel_type": "E85"}),
            SpokenReply(("No, The fuel type is wrong.",)),
        ),
        (create_read_back("name", "Harley"), SpokenReply(("No, That's wrong.",))),
    ],
)
def test_policy_declines_offers_and_values_that_it_did_not_give(asked, expected):
    assert CallerPolicy(TRUTH).get_reply(asked) == expected


def test_policy_has_a_reply_for_every_topic():
    policy = CallerPolicy(TRUTH)
    assert all(policy.get_reply(Asked(topic=topic)).text for topic in TOPICS)


def test_policy_corrects_a_service_detail_and_never_counts_notes_as_wrong():
    truth = Truth(problem="fuel", service={"fuel_type": "diesel"})
    reply = CallerPolicy(truth).get_reply(create_read_back("service", {"fuel_type": "gasoline"}))
    assert reply.text == "No, It takes diesel."
    assert truth.find_errors("notes", "I have a dog with me.") == []


def test_policy_uses_scripted_replies_first_and_counts_repetitions():
    policy = CallerPolicy(TRUTH, scripted_replies={"callback": ["Hang on."]})
    first, second, third = (policy.get_reply(Asked(topic="callback")) for _ in range(3))
    assert first.text == "Hang on."
    assert (second.repetition_index, third.repetition_index, third.text) == (0, 1, second.text)


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        ("15", "fifteen"),
        ("295", "two ninety-five"),
        ("405", "four oh five"),
        ("300", "three hundred"),
        ("2009", "two thousand nine"),
        ("1420", "fourteen twenty"),
        ("12.4", "twelve point four"),
    ],
)
def test_say_number_uses_us_grouping(number, expected):
    assert phrasing.say_number(number) == expected


def test_choose_truck_time_targets_number_or_returns_none():
    reply = SpokenReply(("We are somewhere close to mile marker forty",))
    assert 3.2 < choose_truck_time_s(reply, 4.0, seed=1) < 3.7
    assert choose_truck_time_s(SpokenReply(("Yes, that's right.",)), 1.0, seed=1) is None


def test_synthesizer_caches_each_take_separately():
    first, cached, second_take = (
        CallerSynthesizer().synthesize(SpokenReply(("No, north.",), repetition_index))
        for repetition_index in (0, 0, 1)
    )
    assert np.array_equal(first, cached)
    assert not np.array_equal(first, second_take)


def test_synthesizer_trims_and_normalises_recording():
    low_level_clip = np.pad((100 * np.sin(np.arange(16_000) / 5)).astype(np.int16), 16_000)
    speech = CallerSynthesizer("no such voice", {"Yes.": lambda: low_level_clip}).synthesize(
        SpokenReply(("Yes.",))
    )
    assert len(speech) < 19_000
    assert speech[2000:-2000].std() == pytest.approx(SPEECH_RMS, rel=0.05)


RECORDED_PHRASES = {
    "location": ["location 1", "location 2"],
    "callback": ["callback 1"],
    "yes": ["yes 1", "yes 2"],
    "no": ["no 1"],
}


def test_policy_with_recordings_rejects_wrong_read_back_and_plays_next_recording():
    policy = CallerPolicy(TRUTH, recorded_phrases=RECORDED_PHRASES)
    wrong_read_back = create_read_back("location", LOCATION | {"road": "Route 15"})
    questions = [
        Asked(topic="location"),
        wrong_read_back,
        wrong_read_back,
        create_read_back("location", LOCATION),
        create_read_back("plate", "7KPD219"),
        create_read_back("plate", "7KBD219"),
    ]
    assert [policy.get_reply(asked).phrases for asked in questions] == [
        ("location 1",),
        ("no 1", "location 2"),
        ("no 1", "location 1"),
        ("yes 1",),
        ("no 1", "It's seven, K, B, D, two one nine."),
        ("yes 2",),
    ]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (Asked(topic="safety"), SpokenReply(("yes 1",))),
        (Asked(topic="anything_else"), SpokenReply(("no 1",))),
        (Asked(topic="location", part="direction"), SpokenReply(("location 1",))),
        (Asked(topic="location", part="shoulder"), SpokenReply(("I don't know.",))),
        (Asked(topic="callback", method="slowly"), SpokenReply(("callback 1",))),
        (Asked(topic="callback", method="keypad"), KeypadReply("2025550147#")),
    ],
)
def test_policy_with_recordings_selects_reply_for_question(asked, expected):
    assert CallerPolicy(TRUTH, recorded_phrases=RECORDED_PHRASES).get_reply(asked) == expected


async def test_live_caller_discards_reply_to_superseded_question():
    keys = asyncio.Queue()
    caller = LiveCaller(CallerPolicy(TRUTH), None, send=lambda _: None, press=keys.put_nowait)
    task = asyncio.create_task(caller.run())
    for asked in (
        create_read_back("plate", "7KBD218", method="keypad"),
        Asked(topic="location", part="position", method="keypad"),
    ):
        for event in (asked, AgentSaid(text="A question?"), AgentFinished(interrupted=False)):
            caller.on_event(event)
        await asyncio.sleep(0)

    assert [await keys.get() for _ in range(3)] == ["4", "2", "#"]
    caller.on_event(CallEnded(outcome="callback", reason="End of test"))
    await task
