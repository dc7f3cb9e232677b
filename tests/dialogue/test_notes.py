"""What fits no field is kept in the caller's words, and service details are read back."""

import pytest

from tests.support.dialogue import DialogueHarness


def test_notes_accumulate_and_reach_job_without_read_back():
    call = DialogueHarness().advance_to("problem")
    assert "note" in call.say("The battery is dead. Tell the driver I have a big dog in the back.")
    call.advance_to("plate")
    call.say("Please have him call when he's close.")
    call.advance_to("anything_else")
    notes = call.jobs[0]["notes"].value
    assert "big dog" in notes and "call when he's close" in notes
    assert "notes" not in call.dialogue.state.read_back_fields


def test_note_is_not_failed_attempt():
    call = DialogueHarness().advance_to("plate")
    call.say("Please have him call when he's close.")
    assert (call.last_question.topic, call.last_question.method) == ("plate", "plain")


def test_gate_code_after_dispatch_is_note_and_disputes_nothing():
    call = DialogueHarness().advance_to("anything_else")
    call.say("Oh, the gate code is 7702.")
    assert "7702" in call.get_field("notes").value
    assert call.get_field("location").state == "confirmed"
    assert not call.dialogue.state.disputed_fields and not call.has_ended


def test_yes_with_unit_confirms_location_and_keeps_unit():
    call = DialogueHarness().advance_to("location", read_back=True)
    call.say("Yes, apartment 9.")
    assert "apartment 9" in call.jobs[0]["notes"].value


def test_barely_recognised_words_make_no_note():
    call = DialogueHarness().advance_to("plate")
    assert "note" not in call.say("Please have him call when he's close.", confidence=0.05)
    assert "notes" not in call.dialogue.gate.entries


@pytest.mark.parametrize(
    ("text", "problem", "service", "spoken"),
    [
        ("I ran out of diesel.", "fuel", {"fuel_type": "diesel"}, "the fuel is diesel"),
        ("I have a flat, but I've got a spare.", "flat_tire", {"has_spare": True}, "is a spare"),
        ("I have a flat and no spare.", "tow", {"has_spare": False}, "no spare"),
        ("I need a jump tomorrow morning.", "battery", {"time": "tomorrow morning"}, "tomorrow"),
    ],
)
def test_service_details_are_read_back_with_location(text, problem, service, spoken):
    call = DialogueHarness().advance_to("problem")
    call.say(text)
    call.advance_to("location", read_back=True)
    assert spoken in call.last_reply
    call.say("Yes.")
    job = call.jobs[0]
    assert (job["problem"].value, job["service"].value) == (problem, service)
    assert job["service"].state == "confirmed"


def test_later_time_at_last_read_back_is_confirmed_before_dispatch():
    call = DialogueHarness().advance_to("location", read_back=True)
    assert "tomorrow" in call.say("Yes, but not until tomorrow afternoon.")
    assert not call.jobs
    call.say("Yes.")
    assert "tomorrow afternoon" in call.jobs[0]["service"].value["time"]


def test_later_time_is_withdrawn_at_read_back():
    call = DialogueHarness().advance_to("problem")
    call.say("I need a jump tomorrow morning.")
    call.advance_to("location", read_back=True)
    assert "wanted now" in call.say("No, I need it now.")
    call.say("Yes.")
    assert call.jobs[0]["service"].value == {}


def test_notes_never_exhaust_closing_question():
    call = DialogueHarness().advance_to("anything_else")
    for code in range(7701, 7707):
        call.say(f"Oh, the gate code is {code}.")
    assert not call.has_ended and "7706" in call.get_field("notes").value


def test_time_given_after_dispatch_is_noted_before_its_read_back():
    call = DialogueHarness().advance_to("anything_else")
    call.say("I don't need it until tomorrow morning.")
    assert call.last_question.read_back and "tomorrow" in call.get_field("notes").value
