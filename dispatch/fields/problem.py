"""The service that the driver needs."""

from dataclasses import dataclass
from typing import ClassVar

from dispatch.nlu.problem import parse_problem
from voice.forms.fields.text import Choice, ChoiceField
from voice.forms.parse_input import Extraction, ParseInput


@dataclass(frozen=True, kw_only=True, eq=False)
class ProblemField(ChoiceField):
    shares_words: ClassVar[bool] = True

    def parse(self, turn: ParseInput) -> Extraction | None:
        return parse_problem(turn)


PROBLEM = ProblemField(
    name="problem",
    label="Problem",
    description="The service needed",
    gating="verified",
    choices={
        "battery": Choice("Battery", "a dead battery"),
        "flat_tire": Choice("Flat tire", "a flat tire"),
        "fuel": Choice("Fuel", "a fuel delivery"),
        "lockout": Choice("Lockout", "a lockout"),
        "stuck": Choice("Stuck", "a stuck vehicle"),
        "accident": Choice("Accident", "an accident"),
        "tow": Choice("Tow", "a tow"),
    },
    questions=(
        "What's wrong with the vehicle?",
        "Is it the battery, a flat tire, fuel, a lockout, or do you need a tow?",
    ),
    stt_prompt="What's wrong? A dead battery, a flat tire, out of gas, locked out, stuck, a tow?",
    name_pattern=r"(?<!no )problem|service",
    clarifying_question="What is the vehicle doing, or not doing?",
    is_read_back_last=True,
    read_back_template="This is for {value}.",
)
