"""An objection always takes effect, and a yes answers only the question before it."""

from dataclasses import replace

import pytest

from dispatch.backend import JobState, Request
from dispatch.dialogue.joining import handle_joined
from dispatch.events import CallbackNeeded
from tests.support.dialogue import ANSWERS, NOISE, PASSENGER, DialogueHarness
from voice.forms.events import FieldView


def make_dispatched_call():
    return DialogueHarness().advance_to("anything_else")


def make_stored_request(*, job):
    call = make_dispatched_call()
    return Request(tuple(call.jobs[0].values()), call.dialogue.state.job if job else None)


@pytest.mark.parametrize(
    "text",
    [
        "no that's wrong",
        "wait that's not where I am",
        "I'm on the other side",
        "no no no",
        "no that's the wrong place get me a person",
    ],
)
def test_objection_after_dispatch_disputes_job(text):
    call = make_dispatched_call()
    call.say(text)
    assert call.dialogue.state.disputed_fields == {"location"}
    assert "Stay safe" not in call.last_reply


@pytest.mark.parametrize("text", ["no wait", "no hold on"])
def test_wait_after_dispatch_holds_call(text):
    assert "Take your time" in make_dispatched_call().say(text)


def test_partial_correction_under_second_voice_disputes_location():
    call = make_dispatched_call()
    assert "ninety-five" in call.say("no I'm on Route 50", PASSENGER)
    assert call.dialogue.state.disputed_fields == {"location"}


@pytest.mark.parametrize(
    "text", ["no that's wrong I'm on I-95 north at exit 4", "hold on that's wrong"]
)
def test_objection_to_echo_revokes_field_despite_other_content(text):
    call = DialogueHarness().advance_to("location")
    call.say(text)
    assert call.get_field("callback").state == "needs_confirmation"


def test_fields_given_before_reference_survive_join():
    call = DialogueHarness()
    call.say("I'm actually on I-66 east at mile marker 50, right shoulder, in Virginia")
    assert "sixty-six" in call.apply_step(
        handle_joined(call.dialogue, make_stored_request(job=True))
    )
    assert call.dialogue.state.disputed_fields == {"location"}


def test_cancel_intent_survives_join():
    call = DialogueHarness()
    call.say("I want to cancel my request")
    call.enter_keys("481516")
    call.enter_keys("2025550147")
    assert call.last_question.topic == "cancel"


def test_cancel_with_goodbye_cancels():
    call = make_dispatched_call()
    call.say("cancel the truck")
    call.say("yes cancel it thanks bye")
    assert call.dialogue.outcome == "cancelled"


def test_objection_after_cancellation_hands_over():
    call = make_dispatched_call()
    call.say("cancel the truck")
    call.say("yes")
    assert "call you back" in call.say("no wait I still need the truck")
    assert any(isinstance(event, CallbackNeeded) for event in call.events)


def test_yes_after_handover_does_not_confirm():
    call = DialogueHarness(can_transfer=True).advance_to("name")
    call.max_played_prompts = 1
    call.say(ANSWERS["name"])
    call.say("get me a person")
    call.say("yes")
    assert call.get_field("location").state == "clean"


def test_yes_after_hold_does_not_confirm():
    call = DialogueHarness().advance_to("location", read_back=True)
    call.say("hold on")
    assert "mile marker" in call.say("yeah")
    assert not call.jobs


def test_rejected_gps_fix_is_not_dispatched():
    call = DialogueHarness().advance_to("location")
    call.apply_step(call.dialogue.share_location(37.5, -77.4, 12))
    call.say("I don't know")
    call.advance_to("location", read_back=True)
    call.say(f"no, it's on {ANSWERS['location']}")
    call.say("yes")
    assert "latitude" not in call.jobs[0]["location"].value


def test_resumed_call_reads_location_back_again():
    call = DialogueHarness(make_stored_request(job=False))
    assert "automated assistant" in call.last_reply and "mile marker" in call.last_reply
    assert not call.jobs


def test_change_to_closed_job_hands_over():
    call = make_dispatched_call()
    call.dialogue.apply_stored_request(Request(job=JobState("481516", "gone_on_arrival")))
    assert "call you back" in call.say("I'm at mile marker 44")
    assert "amend" not in call.actions


def test_dispatcher_edit_answers_current_question():
    call = DialogueHarness().advance_to("plate")
    edit = FieldView(name="plate", state="confirmed", value="XYZ987", verified_by="dispatcher")
    call.apply_step(call.dialogue.apply_stored_request(Request(fields=(edit,))))
    assert call.last_question.topic == "name"


def test_new_danger_repeats_911_advice():
    call = DialogueHarness().advance_to("callback")
    call.say("there's smoke")
    assert "nine one one" in call.say("now the car is on fire")


def test_call_back_is_not_promised_on_rejected_number():
    call = DialogueHarness().advance_to("callback")
    call.say(ANSWERS["callback"], NOISE)
    call.say("no")
    assert "call us again" in [call.stay_silent() for _ in range(3)][-1]


@pytest.mark.parametrize(
    ("text", "digits"),
    [
        (
            "two zero two five five five zero 1:47",
            "two zero two, five five five, zero one four seven",
        ),
        (
            "two oh two, triple five, oh one sixty-one",
            "two zero two, five five five, zero one six one",
        ),
        ("Oh, sorry, it's 202 555 0100", "two zero two, five five five, zero one zero zero"),
    ],
)
def test_irregular_number_formats_are_echoed_by_digit(text, digits):
    assert digits in DialogueHarness().advance_to("callback").say(text).lower()


@pytest.mark.parametrize("text", ["Thank you.", "mile marker, exit, northbound, license plate"])
def test_hallucinated_words_change_no_field(text):
    call = DialogueHarness().advance_to("location", read_back=True)
    before = dict(call.dialogue.gate.entries)
    call.say(text, replace(NOISE, burst=True), 0.01)
    assert call.dialogue.gate.entries == before
    assert not call.jobs


@pytest.mark.parametrize("text", ["get me a person", "forget it, cancel that", "goodbye"])
def test_disruptive_intent_under_second_voice_needs_repetition(text):
    call = DialogueHarness().advance_to("location")
    assert "didn't catch" in call.say(text, PASSENGER)
    assert call.last_question.topic == "location" and not call.actions
    assert "didn't catch" not in call.say(text, PASSENGER)


def test_misheard_make_is_not_person_intent():
    call = DialogueHarness().advance_to("vehicle")
    call.say("it's a white human Sonata")
    assert call.get_field("vehicle").value["model"] == "Sonata" and not call.actions


def test_change_to_tow_after_dispatch_asks_tow_details():
    call = DialogueHarness().advance_to("anything_else")
    for answer in ("actually I need a tow", "no", "no trailer", "two people", "not sure"):
        call.say(answer)
    for field in ("tow", "problem"):
        assert call.last_question.read_back[0].name == field
        call.say("yes")
    assert (call.jobs[-1]["problem"].value, call.jobs[-1]["tow"].value.get("people")) == ("tow", 2)
    assert call.last_question.topic == "anything_else"


def test_wrong_number_after_dispatch_disputes_callback():
    call = DialogueHarness().advance_to("anything_else")
    call.say("the number is wrong")
    assert (call.last_question.topic, call.dialogue.state.disputed_fields) == (
        "callback",
        {"callback"},
    )


def test_resumed_call_announces_existing_job():
    first = DialogueHarness().advance_to("anything_else")
    again = DialogueHarness(Request(tuple(first.jobs[0].values()), first.dialogue.state.job))
    reference = first.last_reply[
        first.last_reply.index("Your request") : first.last_reply.index("Is there")
    ]
    assert reference in again.last_reply and not again.actions
