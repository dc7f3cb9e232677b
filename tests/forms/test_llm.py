"""An LLM's quotes, and what they give a form that has no local model."""

import json
from dataclasses import replace

import pytest

from examples.refill import FORM
from tests.forms.test_refill import ANSWERS, RefillHarness
from tests.support.llm import make_report, say_with_llm
from voice.forms.fields import ChoiceField, TextField
from voice.forms.fields.text import Choice
from voice.forms.grounding import QuoteLocator
from voice.forms.llm_tools import build_tool_schema, decode_reading
from voice.forms.overruling import overrule_result
from voice.forms.parse_result import ParseResult
from voice.forms.parser import TurnParser

CHOICES = {"pickup": Choice("Pickup"), "mail": Choice("Mail")}
DELIVERY = ChoiceField(name="delivery", label="Delivery method", choices=CHOICES)
MEDICINE = TextField(name="medicine", label="Medicine", gating="verified")


@pytest.mark.parametrize(
    ("text", "quotes", "expected"),
    [
        ("On Elm Street, by the bank.", ["elm street", "BANK"], [(1, 3), (5, 6)]),
        ("it's I 95, call 555 -0147.", ["I-95", "555-0147"], [(1, 3), (4, 6)]),
        ("O\N{RIGHT SINGLE QUOTATION MARK}Neil - Road", ["O'Neil Road"], [(0, 3)]),
        ("42 years old on Route 42 at mile 42", ["Route 42", "42"], [(4, 6), (8, 9)]),
        ("Dayton on Elm", ["Elm", "Dayton"], [(2, 3), (0, 1)]),
        ("Elm Street", ["Elm Street", "Street"], [(0, 2), None]),
        ("exit 142 Elmwood", ["42", "Elm", "exit Elmwood", "Elmwood Road"], [None] * 4),
        ("well - yes", ["", "-"], [None, None]),
    ],
)
def test_quote_is_located_as_whole_unclaimed_words(text, quotes, expected):
    locator = QuoteLocator(text.split())
    spans = [locator.claim_span(quote) for quote in quotes]
    assert [span and (span.start, span.stop) for span in spans] == expected


@pytest.mark.parametrize(("occurrence", "start"), [(None, 0), (2, 4), (3, 0), (-1, 0)])
def test_occurrence_selects_among_repeats(occurrence, start):
    locator = QuoteLocator(["42", "minutes", "at", "mile", "42"])
    assert locator.claim_span("42", occurrence).start == start


def test_slot_kinds_are_field_names():
    slots = build_tool_schema(TurnParser(FORM))["parameters"]["properties"]["slots"]
    assert slots["items"]["properties"]["kind"]["enum"] == list(FORM.specs)


def test_exclusive_acts_sum_to_one_and_unknown_acts_are_dropped():
    arguments = json.dumps(make_report("yes no hold confirm", probability=0.8))
    reading = decode_reading(TurnParser(FORM), arguments, ["hm"], ParseResult())
    assert reading.acts == {"yes": 0.5, "no": 0.5, "hold": 0.8}


@pytest.mark.parametrize(
    "arguments",
    [
        *("", "{", "[]", "null", "{}", '{"acts": [], "slots": []}', '{"acts": "no"}', "[" * 9999),
        '{"acts": [{"act": "no", "probability": NaN}]}',
        json.dumps(make_report("no", probability=7)),
        json.dumps(make_report("confirm", ("state", "confirmed"))),
        json.dumps(make_report("", ("prescription", "four", "mine"))),
        json.dumps(make_report("", ("prescription", "1234567"))),
        json.dumps(make_report("", *[("prescription", "four")] * 65)),
    ],
    ids=lambda arguments: arguments[:40],
)
def test_malformed_or_empty_reply_leaves_local_result(arguments):
    call = RefillHarness()
    utterance = call.make_utterance(ANSWERS["prescription"])
    local = call.dialogue.parse_utterance(utterance)
    assert overrule_result(call.dialogue, utterance, local, arguments) is local


def test_quote_is_parsed_as_if_its_field_had_been_asked_for():
    text = "I came into the world on March fourth, sixty-one if that helps"
    call = RefillHarness()
    assert not call.dialogue.parse_utterance(call.make_utterance(text)).get_proposal("birth_date")
    result = say_with_llm(call, text, make_report("", ("birth_date", "march fourth sixty one")))
    assert [proposal.doubts[-1] for proposal in result.proposals] == ["readings_differ"]
    date = call.get_field("birth_date")
    assert (date.value, date.words) == ("1961-03-04", "March fourth, sixty-one")


@pytest.mark.parametrize(
    ("text", "expected_state"),
    [("Lipitor", "clean"), ("my doctor put me on Lipitor last spring", "needs_confirmation")],
)
def test_value_is_clean_only_if_both_readings_have_it(text, expected_state):
    call = RefillHarness(replace(FORM, fields=[MEDICINE, DELIVERY]))
    say_with_llm(call, text, make_report("", ("medicine", "lipitor")))
    medicine = call.get_field("medicine")
    assert (medicine.value, medicine.state) == ("Lipitor", expected_state)


def test_llm_removes_value_that_is_a_request():
    call = RefillHarness(replace(FORM, fields=[MEDICINE]))
    say_with_llm(call, "the dog barked over every word", make_report("repeat"))
    assert (call.dialogue.gate.entries, call.last_reply) == ({}, "What's the medicine?")


def test_llm_removes_somebody_elses_number():
    call = RefillHarness()
    say_with_llm(
        call, "my wife's is 4471902", make_report("", ("prescription", "4471902", "other"))
    )
    assert not call.dialogue.gate.entries


def test_misquoted_value_is_left_to_local_parser():
    call = RefillHarness()
    say_with_llm(call, ANSWERS["prescription"], make_report("none", ("prescription", "4471903")))
    assert call.get_field("prescription").value == "4471902"


def test_partial_correction_keeps_other_digits_and_is_a_no():
    call = RefillHarness()
    call.say(ANSWERS["prescription"])
    report = make_report("yes", ("prescription", "seven"))
    assert say_with_llm(call, "no, the first digit is seven", report).answer == "no"
    assert call.get_field("prescription").value == "7471902"


def test_llm_infers_choice_which_is_read_back():
    call = RefillHarness(replace(FORM, fields=[DELIVERY]))
    say_with_llm(call, "I'll swing by after work", make_report("", ("delivery.pickup", "swing by")))
    assert [(view.value, view.state) for view in call.last_question.read_back] == [
        ("pickup", "needs_confirmation")
    ]


def test_llm_request_for_person_is_offered_and_llm_cannot_accept_it():
    call = RefillHarness()
    say_with_llm(call, "is the pharmacist around by any chance", make_report("person"))
    assert call.last_question.topic == "offer_person"
    say_with_llm(call, "it has been such a long week", make_report("yes person"))
    assert not call.handovers
    call.say("yes")
    assert call.handovers == ["Caller asked for a person"]
