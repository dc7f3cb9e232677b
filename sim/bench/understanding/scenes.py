"""Drives a call in text up to the question that a case answers."""

from dispatch.calibration import TEXT_POLICY
from dispatch.call.actions import RoadsideActions
from dispatch.dialogue import Dialogue
from dispatch.settings import IntakeSettings
from voice.forms.text import CLEAN_AUDIO, TextCall

_MAX_TURNS = 20
_ANSWERS = {
    "safety": "Yes.",
    "callback": "202 555 0147",
    "location": "418 Maple Street, in Dayton, Ohio.",
    "problem": "The battery is dead.",
    "vehicle": "A blue Honda Civic.",
    "plate": "Alpha Romeo Lima 4 4 8 1",
    "tow.flatbed": "No.",
    "tow.trailer": "No.",
    "tow.people": "Two.",
    "name": "My name is Sam.",
    "anything_else": "Please cancel the request.",
}
_TOW = {"problem": "I need a tow."}
_OVERRIDES = {
    "location.position": {"location": "I-75 southbound in Ohio."},
    "location.shoulder": {"location": "I-75 southbound, mile marker 42, in Ohio."},
    "location.town": {"location": "418 Maple Street."},
    "tow.flatbed": _TOW,
    "tow.people": _TOW,
    "tow.destination": _TOW,
}
SCENES = (
    "safety", "callback", "location", "problem", "vehicle", "plate", "name", "anything_else",
    "cancel", "read_back.callback", "read_back.vehicle", "read_back.location", *_OVERRIDES,
)  # fmt: skip


def get_scene(dialogue: Dialogue) -> str:
    """Return the name of the question that `dialogue` has just asked."""
    question = dialogue.state.question
    if question.is_confirmation:
        return f"read_back.{question.topic}"
    return f"{question.topic}.{question.part}" if question.part else question.topic


async def open_scene(scene: str, settings: IntakeSettings) -> tuple[Dialogue, TextCall]:
    dialogue = Dialogue(settings, policy=TEXT_POLICY)
    call = TextCall(dialogue, RoadsideActions(dialogue))
    answers = _ANSWERS | _OVERRIDES.get(scene, {})
    await call.run_step(dialogue.open())
    for _ in range(_MAX_TURNS):
        if (current := get_scene(dialogue)) == scene:
            return dialogue, call
        # A value with no audio score is read back, with no recheck before that.
        audio = None if scene == f"read_back.{current}" else CLEAN_AUDIO
        utterance = call.make_utterance(answers.get(current, "Yes."), audio)
        await call.run_step(dialogue.handle_utterance(utterance))
    raise RuntimeError(f"scene {scene} was not reached in {_MAX_TURNS} turns")
