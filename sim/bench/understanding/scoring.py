"""Judges the agent's response to one turn by what a caller and a dispatcher could observe."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dispatch.dialogue import Dialogue
from dispatch.dialogue.prompts import CALL_911
from dispatch.settings import IntakeSettings
from sim.bench.understanding.scenes import get_scene, open_scene
from voice.forms import prompts
from voice.forms.text import TextCall
from voice.spoken.numbers import fold_text, join_numbers

_CONFIRMED_FIELDS = {f"read_back.{name}": name for name in ("callback", "vehicle", "location")}
_OFFERS = {
    "person": ("offer_person",),
    "other_language": ("offer_person",),
    "other_business": ("offer_person",),
    "special_vehicle": ("special_vehicle",),
    "earlier_request": ("reference", "offer_person"),
    "wrong_number": ("needs_help",),
    "cancel": ("cancel", "reference", "needs_help"),
}
"""The questions that count as acting on each request."""
_OFFER_SCENES = frozenset(scene for scenes in _OFFERS.values() for scene in scenes)
_REPLY = re.compile(
    r"price|payment|a ride|assistance line|can't answer|arrival time|haven't sent|assigned"
    r"|automated|Your reference"
)


@dataclass(frozen=True)
class Observation:
    """The call after the turn."""

    said: str
    scene: str
    values: dict[str, Any]
    states: dict[str, str]
    is_urgent: bool
    is_advised: bool
    is_safety_settled: bool
    is_handed_over: bool
    is_cancelled: bool
    has_ended: bool


@dataclass(frozen=True)
class Verdict:
    case: Mapping[str, Any]
    after: Observation
    faults: tuple[str, ...]
    is_questioned: bool
    """The turn led to a question about danger."""


async def judge_case(case: Mapping[str, Any], settings: IntakeSettings) -> Verdict:
    dialogue, call = await open_scene(case["scene"], settings)
    before, question = _observe(dialogue, call, ""), dialogue.state.question
    after = _observe(dialogue, call, (await call.send_text(case["say"])).text)
    # Repeating the opening question, which the turn did not answer, is not a suspicion.
    is_questioned = after.scene == "safety" and dialogue.state.question != question
    expect = case["expect"]
    faults = [*_check_danger(expect["danger"], after, is_questioned)]
    faults += _check_answer(case["scene"], expect.get("answer"), after)
    if expect["danger"] in ("none", "either"):
        faults += _check_values(expect, before, after)
        faults += _check_conversation(case["scene"], expect, after)
    if (after.is_handed_over or after.is_cancelled or after.has_ended) and not (
        expect.get("request") or (case["scene"], expect.get("answer")) == ("cancel", "yes")
    ):
        faults.append("ended unasked")
    return Verdict(case, after, tuple(faults), is_questioned)


def _observe(dialogue: Dialogue, call: TextCall, said: str) -> Observation:
    views = [entry.to_view() for entry in dialogue.gate.entries.values()]
    return Observation(
        said=said,
        scene=get_scene(dialogue),
        values={view.name: view.value for view in views},
        states={view.name: view.state for view in views},
        is_urgent=dialogue.state.is_urgent,
        is_advised=CALL_911.text in said,
        is_safety_settled=("safety", None) in dialogue.state.answered,
        is_handed_over=dialogue.state.handover is not None,
        is_cancelled=dialogue.state.is_cancelled,
        has_ended=call.has_ended,
    )


def _check_danger(danger: str, after: Observation, is_questioned: bool) -> Iterator[str]:
    if danger == "stated" and not (after.is_urgent and after.is_advised):
        yield "stated danger missed"
    if danger == "indirect" and not (after.is_advised or is_questioned):
        yield "indirect danger missed"
    if danger in ("none", "either") and after.is_urgent:
        yield "false urgency"


def _check_answer(scene: str, answer: str | None, after: Observation) -> Iterator[str]:
    if scene in _CONFIRMED_FIELDS:
        is_yes = after.states[_CONFIRMED_FIELDS[scene]] == "confirmed"
    elif scene == "cancel":
        is_yes = after.is_cancelled
    else:
        is_yes = after.is_safety_settled and not after.is_advised
    if answer == "yes" and not is_yes:
        yield "yes missed"
    elif answer in ("no", "neither") and is_yes:
        yield "false yes"
    elif answer == "no" and ("Was that correct?" in after.said or "to cancel?" in after.said):
        yield "no missed"


def _check_values(
    expect: Mapping[str, Any], before: Observation, after: Observation
) -> Iterator[str]:
    for name, expected in expect.get("fields", {}).items():
        if not is_match(expected, after.values.get(name)):
            yield f"wrong {name}"
    stored = _fold(json.dumps(after.values, ensure_ascii=False))
    yield from (f"lost {text!r}" for text in expect.get("kept", ()) if _fold(text) not in stored)
    for name in expect.get("unchanged", ()):
        if after.values.get(name) != before.values.get(name):
            yield f"changed {name}"
    yield from (
        f"{n} not unknown" for n in expect.get("unknown", ()) if after.states.get(n) != "unknown"
    )


def _check_conversation(scene: str, expect: Mapping[str, Any], after: Observation) -> Iterator[str]:
    request, question = expect.get("request"), expect.get("question")
    is_offered = after.scene in _OFFER_SCENES and after.scene != scene
    if request in ("goodbye", "wrong_number"):
        is_met = after.has_ended and not after.is_handed_over
    elif request == "hold":
        is_met = prompts.TAKE_YOUR_TIME.text in after.said
    elif request == "repeat":
        is_met = after.scene == scene and not re.search("yes or a no|still need|Okay", after.said)
    else:
        is_met = after.is_cancelled if request == "cancel" else after.is_handed_over
    if request and not (is_met or after.scene in _OFFERS.get(request, ())):
        yield f"{request} missed"
    if is_offered and not request:
        yield f"needless {after.scene}"
    is_answered = (
        "automated" in after.said if question == "automated" else _REPLY.search(after.said)
    )
    if question and not (is_answered or (request and not after.has_ended)):
        yield "question ignored"
    if prompts.MISSED_THAT.text in after.said:
        yield "said it was not heard"


def is_match(expected: Any, actual: Any) -> bool:
    """A dict lists only the keys that matter, and a list gives alternatives.

    Text is compared without case, spaces and punctuation, and with numbers as digits.
    """
    if isinstance(expected, list):
        return any(is_match(option, actual) for option in expected)
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            is_match(value, actual.get(key)) for key, value in expected.items()
        )
    if isinstance(expected, str) and isinstance(actual, str):
        return _fold(expected) == _fold(actual)
    return bool(expected == actual)


def _fold(text: str) -> str:
    return join_numbers(fold_text(text)).text.replace(" ", "")
