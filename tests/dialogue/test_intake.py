from dataclasses import replace

import pytest

from dispatch.backend import JobState, Request
from dispatch.events import MarkedUrgent
from tests.support.dialogue import ANSWERS, NOISE, DialogueHarness
from tests.support.fakes import NOISY
from tests.support.shared import ROOT
from voice.forms.events import FieldView


def make_dispatched_call():
    return DialogueHarness().advance_to("anything_else")


@pytest.mark.parametrize("topic", ["safety", "callback", "vehicle", "anything_else"])
def test_danger_prepends_911_advice_at_any_question(topic):
    call = DialogueHarness().advance_to(topic)
    assert call.say("the car is on fire").startswith("If anyone is hurt or in danger")
    assert any(isinstance(event, MarkedUrgent) for event in call.events)
    assert "hang_up" not in call.actions


def test_interrupted_911_advice_is_repeated():
    call = DialogueHarness().advance_to("callback")
    call.max_played_prompts = 0
    call.say("there's smoke coming from the hood")
    assert "nine one one" in call.say(ANSWERS["callback"])
    assert "nine one one" not in call.say(ANSWERS["location"])


def test_fields_given_in_one_turn_are_not_asked():
    call = DialogueHarness()
    call.say(
        "yes we're fine, my blue Honda Civic has a flat tire on I-95 north at exit 12, "
        "right shoulder, in Virginia"
    )
    call.advance_to("anything_else")
    topics = [event.topic for event in call.events if event.type == "asked" and not event.read_back]
    assert topics == ["safety", "callback", "plate", "name", "anything_else"]


def test_only_missing_location_parts_are_asked():
    call = DialogueHarness().advance_to("location")
    parts = []
    for text in ("I-95 near the gas station", "north", "mile 42", "Virginia", "the right one"):
        call.say(text)
        parts.append(call.last_question.part)
    assert parts == ["direction", "position", "town", "shoulder", None]
    assert call.get_field("location").value["mile_marker"] == 42


def test_unknown_location_gets_help_question():
    call = DialogueHarness().advance_to("location")
    assert "last exit" in call.say("I don't know where I am")
    call.say("I passed exit 60 on I-64")
    assert call.last_question.part == "direction"


def test_location_outside_service_area_is_asked_again():
    call = DialogueHarness(service_area=ROOT / "examples/service_area.toml").advance_to("location")
    call.say("I-95 north at mile 900")
    assert (call.last_question.part, call.get_field("location").state) == ("position", "incomplete")
    assert "mile_marker" not in call.get_field("location").value


def test_gps_fix_still_needs_road_direction_and_read_back():
    call = DialogueHarness().advance_to("location")
    call.apply_step(call.dialogue.share_location(37.5, -77.4, 12))
    assert call.last_question.part == "road"
    call.say("I-95")
    assert call.last_question.part == "direction"
    call.say("north")
    call.say("right")
    call.advance_to("location", read_back=True)
    assert "GPS" in call.last_reply and not call.jobs


def test_inaccurate_gps_fix_is_ignored():
    call = DialogueHarness().advance_to("location")
    assert call.dialogue.share_location(37.5, -77.4, 900) is None
    assert "location" not in call.dialogue.gate.entries


def test_tow_details_are_asked_and_do_not_block_dispatch():
    call = DialogueHarness().advance_to("problem")
    call.say("I need a tow")
    call.advance_to("tow")
    for text in ("yes", "no", "two of us", "I don't know yet"):
        assert call.last_question.topic == "tow"
        call.say(text)
    call.advance_to("anything_else")
    assert (
        call.jobs[0]["tow"].value.items()
        >= {"flatbed": True, "trailer": False, "people": 2}.items()
    )
    assert call.dialogue.state.read_back_fields == ["location"]


def test_plate_out_of_sight_becomes_unknown():
    call = DialogueHarness().advance_to("plate")
    call.say("no, I can't see it from here")
    assert call.get_field("plate").reasons == ("caller could not give it",)
    assert call.get_field("vehicle").state == "clean"


def test_ambiguous_oh_in_plate_is_asked():
    call = DialogueHarness().advance_to("plate")
    assert "letter O" in call.say("alpha oh lima 4 4 8 1")
    call.say("zero")
    assert call.last_question.read_back[0].value == "A0L4481"


def test_teen_is_read_back_and_corrected_by_digits():
    call = DialogueHarness().advance_to("location")
    call.say("Route 15 westbound at mile 8, right shoulder, in Virginia")
    assert "fifteen, one five" in call.advance_to("location", read_back=True).last_reply
    assert "fifty, five zero" in call.say("no, five zero")
    assert not call.jobs
    call.say("yes")
    assert call.jobs[0]["location"].value["road"] == "Route 50"


@pytest.mark.parametrize(
    "turns", [["no, the last digit is a nine"], ["no", "the last digit is a nine"]]
)
def test_correction_can_name_one_digit(turns):
    call = DialogueHarness().advance_to("callback")
    call.say(ANSWERS["callback"], NOISE)
    for text in turns:
        call.say(text)
    assert call.last_question.read_back[0].value == "+12025550149"


def test_new_dictation_after_no_replaces_value():
    call = DialogueHarness().advance_to("callback")
    call.say(ANSWERS["callback"], NOISE)
    call.say("no")
    call.say("three oh three")
    call.say("five five five oh one one nine")
    assert call.last_question.read_back[0].value == "+13035550119"


def test_problem_can_be_corrected_at_final_read_back():
    call = DialogueHarness().advance_to("location", read_back=True)
    call.say("no")
    assert "battery" in call.say("the battery is dead")
    call.say("yes")
    assert call.jobs[0]["problem"].value == "battery"


def test_caller_id_can_be_accepted_or_declined():
    accepted, declined = (
        DialogueHarness(caller_id="+13035550119"),
        DialogueHarness(caller_id="+13035550119"),
    )
    for call, answer in ((accepted, "yes"), (declined, "no")):
        call.say("yes")
        call.say(answer)
    assert accepted.get_field("callback").verified_by == "caller_id"
    assert "callback" not in declined.dialogue.gate.entries
    assert (declined.last_question.topic, declined.last_question.method) == ("callback", "plain")


def test_repeat_and_hold_do_not_count_as_attempts():
    call = DialogueHarness().advance_to("plate")
    assert "license plate" in call.say("can you repeat that")
    assert "Take your time" in call.say("hold on")
    assert [call.stay_silent() for _ in range(5)] == [""] * 5
    call.say(ANSWERS["plate"])
    assert call.get_field("plate").state == "clean"


def test_arrival_time_is_given_only_when_supplied():
    call = make_dispatched_call()
    assert "hasn't been assigned" in call.say("when will the truck get here")
    call.dialogue.apply_stored_request(Request(job=JobState("481516", "en_route", 25)))
    assert "25 minutes" in call.say("when will the truck get here")


def test_change_after_dispatch_is_disputed_until_confirmed():
    call = make_dispatched_call()
    call.say("actually it's a red Honda Civic")
    assert call.dialogue.state.disputed_fields == {"vehicle"}
    assert "updated" in call.say("yes")
    assert call.actions == ["dispatch", "amend"]
    assert not call.dialogue.state.disputed_fields


def test_cancellation_requires_confident_yes():
    call = make_dispatched_call()
    call.say("cancel the truck")
    call.say("yes", NOISE, 0.05)
    assert call.dialogue.outcome == "dispatched"
    call.say("yes")
    assert call.dialogue.outcome == "cancelled"


def test_earlier_job_is_joined_by_reference():
    call = DialogueHarness()
    assert "reference" in call.say("I called earlier about my truck")
    assert "callback number" in call.say("1 2 3 4 5 6")
    assert "can't find" in call.say("202 555 0147")
    assert "found your request" in call.enter_keys("481516")


def test_dispatcher_edit_confirms_field():
    call = DialogueHarness().advance_to("callback")
    edit = FieldView(name="plate", state="confirmed", value="XYZ987", verified_by="dispatcher")
    call.dialogue.apply_stored_request(Request(fields=(edit,)))
    call.advance_to("anything_else")
    assert call.jobs[0]["plate"].value == "XYZ987"


def test_handover_asks_for_callback_number():
    call = DialogueHarness()
    call.say("let me talk to a person")
    assert call.last_question.topic == "callback"
    assert "call you back" in call.say(ANSWERS["callback"])
    assert call.dialogue.outcome == "callback"


def test_audio_hint_is_given_once():
    call = DialogueHarness().advance_to("callback")
    call.dialogue.state.audio_score = replace(NOISY, noise=0.9)
    replies = [call.say("Thank you.", NOISE) for _ in range(4)]
    assert sum("window" in reply for reply in replies) == 1


@pytest.mark.parametrize("turns", [["no, wrong mile marker"], ["no", "the mile marker"]])
def test_naming_wrong_part_asks_only_for_that_part(turns):
    call = DialogueHarness().advance_to("location", read_back=True)
    for text in turns:
        call.say(text)
    assert call.last_question.part == "position"
    call.say("mile marker four three")
    assert (
        call.last_question.read_back[0].value.items() >= {"road": "I-95", "mile_marker": 43}.items()
    )


def test_exit_after_no_replaces_mile_marker():
    call = DialogueHarness().advance_to("location", read_back=True)
    call.say("no, exit 60")
    location = call.last_question.read_back[0].value
    assert (location["exit"], location.get("mile_marker")) == ("60", None)


def test_accident_triggers_injury_question():
    call = DialogueHarness().advance_to("problem")
    assert "no injuries" in call.say("we got rear ended")
    assert "nine one one" in call.say("no")


def test_unclear_safety_answers_get_911_advice():
    call = DialogueHarness()
    call.say("purple monkey")
    assert "nine one one" in call.say("purple monkey")
    assert call.last_question.topic == "callback"


def test_overlong_number_is_asked_from_start():
    call = DialogueHarness().advance_to("callback")
    assert "starting with the area code" in call.say("My number is 20255510147")
    call.say(ANSWERS["callback"])
    assert call.get_field("callback").value == "+12025550147"


def test_doubtful_name_is_read_back_and_corrected():
    call = DialogueHarness().advance_to("name")
    assert "Dana Wright" in call.say("my name is Dana Wright", NOISE)
    call.say("no, my name is Dana White", NOISE)
    call.advance_to("anything_else")
    assert (call.jobs[0]["name"].value, call.jobs[0]["name"].state) == ("Dana White", "confirmed")


def test_unverifiable_name_is_unknown_and_does_not_block_dispatch():
    call = DialogueHarness().advance_to("name")
    for _ in range(3):
        call.say("my name is Dana Wright", NOISE)
        call.say("no")
    call.advance_to("anything_else")
    assert (call.jobs[0]["name"].value, call.jobs[0]["name"].state) == (None, "unknown")


def test_keyed_callback_is_said_back_and_no_revokes_it():
    call = DialogueHarness().advance_to("callback")
    assert "zero one four eight" in call.enter_keys("2025550148")
    call.say("no")
    assert (call.last_question.topic, call.get_field("callback").state) == (
        "callback",
        "needs_confirmation",
    )


def test_change_to_tow_details_is_asked_for():
    call = DialogueHarness().advance_to("problem")
    call.say("I need a tow")
    call.advance_to("tow")
    for text in ("yes", "no", "two of us", "take it home", "the destination is wrong"):
        call.say(text)
    assert call.last_question.topic == "tow"
    call.say("tow it to the dealer")
    assert call.advance_to("anything_else").jobs[0]["tow"].value["destination"] == "the dealer"


def test_keyed_number_with_unassigned_area_code_is_read_back():
    call = DialogueHarness().advance_to("callback")
    call.enter_keys("5785550147")
    assert [view.value for view in call.last_question.read_back] == ["+15785550147"]
    call.say("yes")
    assert call.get_field("callback").state == "confirmed"


@pytest.mark.parametrize(
    "ending", ["Ohio, 45402", "Ohio 454-02", "Ohio four five four oh two", "Ohio, zip code 45402"]
)
def test_zip_code_is_not_parsed_as_house_or_route_number(ending):
    call = DialogueHarness().advance_to("location")
    call.say(f"812 Elm Street, Dayton, {ending}")
    call.advance_to("location", read_back=True)
    call.say(f"no, 821 Elm Street, Dayton, {ending}")
    expected = {"house_number": "821", "road": "Elm Street", "city": "Dayton", "state": "OH"}
    assert call.last_question.read_back[0].value == expected | {"zip_code": "45402"}


def test_house_number_alone_does_not_end_turn():
    call = DialogueHarness().advance_to("location")
    assert (
        call.dialogue.judge_completeness(call.make_utterance("My address is 812.")) == "incomplete"
    )


@pytest.mark.parametrize(
    ("topic", "text", "expected"),
    [
        ("location", "My address.", "incomplete"),
        ("location", "I don't know.", "unsure"),
        ("callback", "It's 2 0 2", "mid_value"),
        ("plate", "The plate is 5.", "mid_value"),
    ],
)
def test_turn_stays_open_while_the_caller_looks_up_a_value(topic, text, expected):
    call = DialogueHarness().advance_to(topic)
    assert call.dialogue.judge_completeness(call.make_utterance(text)) == expected


def test_ambiguous_yes_does_not_confirm_or_raise_alarm():
    call = DialogueHarness()
    assert "nine one one" not in call.say("Yeah?", confidence=0.3)
    call.advance_to("location", read_back=True)
    assert "Was that correct?" in call.say("Yeah?")


def test_house_number_does_not_patch_whole_callback():
    call = DialogueHarness().advance_to("location")
    call.say("554.")
    assert (call.get_field("callback").value, call.get_field("callback").state) == (
        "+12025550147",
        "clean",
    )
