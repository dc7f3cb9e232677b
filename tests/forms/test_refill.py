"""The form engine under an agent that is not the roadside one."""

import asyncio
import subprocess
import sys
from dataclasses import replace

import pytest

from examples.refill import FORM
from tests.support.dialogue import BURST, NOISE, FormHarness
from tests.support.shared import ROOT
from voice.forms.dialogue import FormDialogue
from voice.forms.executor import FormActions
from voice.forms.fields import ChoiceField, CodeField, DateField, TextField
from voice.forms.fields.text import Choice
from voice.forms.form import Form

ANSWERS = {
    "prescription": "four four seven one nine oh two",
    "birth_date": "March fourth, sixty-one",
    "phone": "two oh two five five five oh one four seven",
}
EXPECTED = {"prescription": "4471902", "birth_date": "1961-03-04", "phone": "+12025550147"}


class RefillHarness(FormHarness):
    run_coroutine = staticmethod(asyncio.run)

    def __init__(self, form=FORM, error=None):
        self.orders, self.handovers = [], []

        async def submit(values):
            if error:
                raise error
            self.orders.append(values)
            return "Ordered."

        async def hand_over(reason, fields):
            self.handovers.append(reason)

        dialogue = FormDialogue.for_form(form)
        super().__init__(dialogue, FormActions(dialogue, submit, hand_over))
        self.apply_step(dialogue.open())

    def advance_to(self, topic=None):
        """Answer truthfully until `topic` is asked, or to the end of the call."""
        for _ in range(10):
            if self.has_ended or self.last_question.topic == topic:
                return self
            self.say("yes" if self.last_question.read_back else ANSWERS[self.last_question.topic])
        raise AssertionError(self.last_reply)


def test_example_orders_refill_from_terminal():
    turns = [ANSWERS["prescription"], "yes", ANSWERS["birth_date"], "yes", ANSWERS["phone"], "yes"]
    command = [sys.executable, ROOT / "examples/refill.py"]
    run = subprocess.run(
        command, input="\n".join(turns), capture_output=True, text=True, check=True
    )
    assert f"Refill ordered: {EXPECTED}" in run.stdout
    assert run.stdout.endswith("Your refill has been ordered. Goodbye.\n")


def test_clean_required_field_is_read_back_before_submission():
    call = RefillHarness()
    assert "four four seven one, nine zero two" in call.say(ANSWERS["prescription"])
    assert not call.orders
    assert call.advance_to().orders == [EXPECTED]


@pytest.mark.parametrize(
    "turns",
    [
        ["4471902", "sorry, it ends in three, not two"],
        ["4471902", "no", "the last digit is a three"],
        ["4471902", "no, 4471903"],
        ["four four seven", "one nine oh three"],
        ["four four seven one nine oh two, sorry, three"],
    ],
)
def test_corrected_code_is_read_back_and_submitted(turns):
    call = RefillHarness()
    for text in turns:
        call.say(text)
    assert [view.value for view in call.last_question.read_back] == ["4471903"]
    assert call.advance_to().orders == [EXPECTED | {"prescription": "4471903"}]


@pytest.mark.parametrize(
    "turns",
    [
        ["March 4th, 1961"],
        ["3/4/61"],
        ["March fourth", "nineteen sixty-one"],
        ["March fourth", "it's 1961"],
        ["March 14th 1961", "no, March 4th"],
        ["March 14th 1961", "no, the fourth"],
        ["March 4th 1962", "no, sixty-one"],
        ["May 4th 1961", "no", "March 4th 1961"],
    ],
)
def test_date_is_completed_or_corrected_over_turns(turns):
    call = RefillHarness().advance_to("birth_date")
    for text in turns:
        call.say(text)
    assert "March fourth, nineteen sixty-one" in call.last_reply
    assert call.advance_to().orders == [EXPECTED]


@pytest.mark.parametrize("text", ["February 30th 1961", "March 4th 2099", "next Tuesday"])
def test_impossible_date_is_asked_again(text):
    call = RefillHarness().advance_to("birth_date")
    assert "the month, the day and the year" in call.say(text)


def test_all_fields_in_one_turn_are_separated():
    call = RefillHarness()
    call.say("prescription number 4471902, date of birth March 4th 1961, my number is 202 555 0147")
    for name in EXPECTED:
        assert [view.name for view in call.last_question.read_back] == [name]
        call.say("yes")
    assert call.orders == [EXPECTED]


def test_keyed_values_are_said_back_and_can_be_rejected():
    call = RefillHarness()
    assert "nine zero nine" in call.enter_keys("4471909")
    call.say("no")
    call.enter_keys("4471902")
    assert "March fourth" in call.enter_keys("03041961")
    assert call.advance_to().orders == [EXPECTED]


def test_yes_under_burst_does_not_confirm():
    call = RefillHarness()
    call.say(ANSWERS["prescription"])
    assert "press one" in call.say("yes", BURST)
    assert call.get_field("prescription").state == "clean"


def test_noisy_verified_field_is_read_back():
    call = RefillHarness().advance_to("phone")
    call.say(ANSWERS["phone"], NOISE)
    assert call.last_question.read_back and not call.orders


def test_unavailable_verified_field_is_submitted_as_none():
    call = RefillHarness().advance_to("phone")
    call.say("I don't know it")
    assert call.orders == [EXPECTED | {"phone": None}]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I don't know", "Prescription number could not be verified"),
        ("blue", "Prescription number could not be verified"),
        ("let me talk to a person", "Caller asked for a person"),
        (None, "Caller went silent"),
    ],
)
def test_failed_form_hands_over_without_submitting(text, reason):
    call = RefillHarness()
    for _ in range(3):
        if not call.has_ended:
            call.say(text) if text else call.stay_silent()
    assert (call.has_ended, call.orders, call.handovers) == (True, [], [reason])


def test_failed_submission_is_not_announced():
    call = RefillHarness(error=OSError("the pharmacy's system is down")).advance_to()
    assert "couldn't put that through" in call.last_reply and "Ordered" not in call.last_reply
    assert call.handovers == ["The submission failed"]


def test_correction_after_submission_hands_over_without_second_order():
    call = RefillHarness().advance_to()
    call.say("no wait, my number is 303 555 0119")
    assert (call.orders, call.handovers) == (
        [EXPECTED],
        ["Caller disputed a field after submission"],
    )


def test_choice_and_text_fields_are_filled_and_corrected():
    choices = {"pickup": Choice("Pickup", pattern="pick ?(?:it )?up"), "mail": Choice("Mail")}
    fields = [
        ChoiceField(name="delivery", label="Delivery method", choices=choices),
        TextField(name="medicine", label="Medicine"),
    ]
    call = RefillHarness(replace(FORM, fields=fields))
    for text in (
        "by mail",
        "no, I'll pick it up",
        "yes",
        "um, Lipitor",
        "no, it's Lisinopril",
        "yes",
    ):
        call.say(text)
    assert call.orders == [{"delivery": "pickup", "medicine": "Lisinopril"}]


def test_duplicate_field_names_are_rejected():
    with pytest.raises(ValueError, match="distinct names"):
        Form(greeting="Hello.", fields=[CodeField(name="code", label="Code", length=4)] * 2)


def test_invalid_gating_is_rejected():
    with pytest.raises(ValueError, match="gating must be one of"):
        CodeField(name="code", label="Code", length=4, gating="confirm")


@pytest.mark.parametrize(
    "text", ["cancel the refill", "never mind", "202 555 0147, no, cancel that"]
)
def test_confirmed_cancellation_prevents_submission(text):
    call = RefillHarness().advance_to("phone")
    assert "want to cancel" in call.say(text)
    assert "is cancelled" in call.say("yes")
    assert (call.has_ended, call.orders) == (True, [])


def test_declined_cancellation_continues_form():
    call = RefillHarness().advance_to("phone")
    call.say("never mind")
    call.say("no")
    assert call.advance_to().orders == [EXPECTED]


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("my prescription is actually 4471903", {"prescription": "4471903"}),
        ("sorry the prescription ends in 3", {"prescription": "4471903"}),
        ("I was born in 1962 actually", {"birth_date": "1962-03-04"}),
        ("my birthday is March 5th", {"birth_date": "1961-03-05"}),
    ],
)
def test_named_field_is_corrected_at_later_question(text, change):
    call = RefillHarness().advance_to("phone")
    call.say(text)
    assert {view.name: view.value for view in call.last_question.read_back} == change
    assert call.advance_to().orders == [EXPECTED | change]


@pytest.mark.parametrize("is_keyed", [True, False])
def test_last_value_is_read_back_before_submission(is_keyed):
    call = RefillHarness().advance_to("phone")
    said = call.enter_keys("2025550147") if is_keyed else call.say(ANSWERS["phone"])
    assert said.count("zero one four seven") == 1 and not call.orders
    call.say("yes")
    assert call.orders == [EXPECTED]


def fill_form(fields, *turns):
    call = RefillHarness(replace(FORM, fields=fields))
    for text in turns:
        call.say(text)
    return call


def test_unanswered_optional_field_is_submitted_as_none():
    fields = [CodeField(name="code", label="Gate code", length=4, gating="none")]
    assert fill_form(fields, "I don't know").orders == [{"code": None}]


@pytest.mark.parametrize(
    "turns",
    [
        ["March 4 2020", "the start date is March 5 2020", "yes", "June 1 2021", "yes"],
        ["the end date is June 1 2021", "March 5 2020", "yes"],
    ],
)
def test_named_date_goes_to_its_own_field(turns):
    fields = [DateField(name=n, label=f"{n} date", gating="verified") for n in ("start", "end")]
    assert fill_form(fields, *turns).orders == [{"start": "2020-03-05", "end": "2021-06-01"}]


SIZE = ChoiceField(
    name="size",
    label="Size",
    gating="verified",
    choices={
        "s": Choice("Small"),
        "l": Choice("Large"),
        "xl": Choice("Extra large"),
        "2": Choice("Two pack"),
    },
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("extra large", "xl"),
        ("the two pack", "2"),
        ("I don't want small", None),
        ("anything but large", None),
    ],
)
def test_choice_respects_negation_and_longest_label(text, expected):
    assert fill_form([SIZE], text).dialogue.gate.get_value("size") == expected


@pytest.mark.parametrize("text", ["12-14 St. Mary's Rd, Apt #4B", "oil change"])
def test_text_field_keeps_words_verbatim(text):
    fields = [SIZE, TextField(name="note", label="Note")]
    call = fill_form(fields, "small", "no, large", "yes", text, "yes")
    assert call.orders == [{"size": "l", "note": text}]
