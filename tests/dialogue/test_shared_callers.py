"""Turns of ordinary callers from the shared directory, whose expectations are given in prose."""

import json
import re

import pytest

from tests.support.dialogue import ANSWERS, NOISE, DialogueHarness
from tests.support.phrases import find_mismatches, load_cases
from tests.support.shared import get_shared_path

AREA = """
state = "OH"
towns = ["Toledo", "Delta", "Perrysburg"]
roads = [{ name = "I-75", markers = [170, 211] }, { name = "US-24" }]
"""
SETUP_TURNS = {
    "location.position": ["I-75 southbound in Ohio"],
    "location.shoulder": ["US 24 westbound at exit 63 in Ohio"],
    "location.road": ["mile marker 4"],
    "location (signs": ["I-75 northbound", "I don't know"],
}
# By line number: patterns that the description of the call must match, or after "!" must not.
CHECKS = {
    **dict.fromkeys([1, 2, 3, 4], ("!mile_marker", "!run from")),
    5: ('"shoulder": "right"', "!mile_marker"),
    6: ('"shoulder": "left"', "!mile_marker"),
    7: (), 8: ("!Which shoulder",), 9: ("ramp",),
    10: ('"515"', '"Perrysburg"', '"destination": "[^"]*5715', '!"vehicle"'),
    11: ('"landmark": "[^"]*Patrick', '!"city"'),
    12: ("Toledo Hospital", "(?:3|third)"), 13: ("partment 12",), 14: ("uilding C", "4419"),
    15: ('"I-75"', "ramp", "Alexis", "!nearest"), 16: ("rest area", "!nearest"), 17: ("address",),
    18: ("County Road 6", "!my area"), 19: ("cover|area", "!asked=problem"),
    20: ('"County Road 6"',), 21: ("handover", "!Live"), 22: ('"I-75"', '"north"'),
    23: ("hospital", "(?:3|third)"), 24: ('"city": "Toledo"', "!Which part"),
    25: ("tomorrow morning", "!has been sent"), 26: ("has been sent", "uilding C"),
    27: ('"problem": "tow"',), 28: ('"problem": "tow"',), 29: ('"problem": "tow"',),
    30: ('"problem": "fuel"', "diesel"), 31: ('"flat_tire"', "is_on_trailer"),
    32: ('"Nissan"', "What model"), 33: ("asked=special_vehicle",), 34: ('!"model"', '!"year"'),
    35: ("asked=special_vehicle",), 36: ("asked=special_vehicle",), 37: ("Silverado 2500",),
    38: ("asked=plate",), 39: ("asked=name",), 40: ('"destination": "[^"]*dealer[^"]*Alexis',),
    41: ('"destination": "Ballas[^"]*5715',), 42: ('"problem": "battery"',),
    43: ('"people": 2', "ride"), 44: ('!"problem"',), 45: ("asked=offer_person", '!"problem"'),
    46: ("automated",), 47: ("automated",), 48: ("Goodbye",), 49: ("tomorrow", "asked=callback"),
    **dict.fromkeys([50, 51], ("payment", "asked=callback")),
    **dict.fromkeys([52, 53, 74], ("asked=callback",)),
    54: ("asked=reference",),
    **dict.fromkeys([55, 56], ("urgent", "handover", "nueve uno uno")),
    57: ("asked=location",), 58: ("Goodbye",), 59: ('"notes": "[^"]*4419',), 60: ("truck|noted",),
    61: ("asked=cancel",), 62: ('"name": "Harley"',), 63: ("Tractor Supply", "asked=problem"),
    64: ('"problem": "battery"',), 65: ('"problem": "(?:battery|tow)"', "asked=vehicle"),
    66: ('"accident"', '!"vehicle"'), 67: ('!"vehicle"', "asked=vehicle"), 68: ("injuries",),
    69: ("asked=cancel", '!"road"'), 70: ('"name": "Sam"', "asked=anything_else"),
    71: ("Goodbye",), 72: ('"Venture"',), 73: ("Which part",),
}  # fmt: skip


def reach_question(asked, area_path):
    call = DialogueHarness(service_area=area_path)
    topic = re.match(r"\w+", asked)[0]
    if prefix := next((prefix for prefix in SETUP_TURNS if asked.startswith(prefix)), None):
        call.advance_to("location")
        for text in SETUP_TURNS[prefix]:
            call.say(text)
    elif asked in ("location read-back", "any read-back"):
        call.advance_to("location").say("Monroe Street near the hospital in Sylvania, Ohio")
        call.advance_to("location", read_back=True)
    elif "read-back" in asked:
        text = "a silver Chevy Corvette" if topic == "vehicle" else ANSWERS[topic]
        call.advance_to(topic).say(text, NOISE)
    elif asked == "vehicle.model":
        call.advance_to("vehicle").say("a white Ford")
    elif topic == "tow":
        call.advance_to("problem").say("I need a tow")
        call.advance_to("tow")
        while call.last_question.part != asked.removeprefix("tow."):
            call.answer_question()
    elif "cancellation" in asked:
        call.advance_to("anything_else").say("cancel it")
        call.say("yes")
    else:
        if "Sparks" in asked:
            call.advance_to("location").say("212 Oak Street in Sparks, Nevada")
        call.advance_to(topic)
    return call


@pytest.mark.parametrize("line_number", sorted(CHECKS))
def test_shared_caller_turn_is_handled(line_number, tmp_path):
    case = load_cases(get_shared_path("cases") / "callers.jsonl")[line_number - 1]
    (area_path := tmp_path / "area.toml").write_text(AREA)
    call = reach_question(case["asked"], area_path if line_number in (3, 4, 15, 18, 19) else None)
    reply, state = call.say(case["say"]), call.dialogue.state
    values = {name: call.get_field(name).value for name in state.gate.entries}
    flags = ["urgent"] * state.is_urgent + ["handover"] * bool(state.handover)
    description = f"{json.dumps(values)} {reply} asked={call.last_question.topic} {flags}"
    checks = CHECKS[line_number]
    defaults = [f"!{flag}" for flag in ("urgent", "handover", "didn't catch") if flag not in checks]
    for check in (*checks, *defaults):
        is_found = re.search(check.removeprefix("!"), description) is not None
        assert is_found != check.startswith("!"), f"{check}: {description}"


def test_shared_reported_cases_give_expected_values():
    assert find_mismatches(load_cases(get_shared_path("cases") / "reported.jsonl")) == []
