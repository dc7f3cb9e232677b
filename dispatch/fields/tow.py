"""The details that decide which tow truck to send."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dispatch.nlu.tow import UNDECIDED, parse_destination, parse_tow
from dispatch.values import Tow
from voice.forms.events import Recheck
from voice.forms.fields import CompoundField
from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.topic import Question, make_recheck
from voice.forms.values import Value
from voice.spoken.text import say_text
from voice.spoken.tokens import merge_spans


@dataclass(frozen=True, kw_only=True, eq=False)
class TowField(CompoundField[Tow]):
    def parse_cued(self, turn: ParseInput) -> Extraction | None:
        return parse_destination(turn)

    def parse(self, turn: ParseInput) -> Extraction | None:
        """Leave the people count to `parse_remainder`: it would consume other fields' numbers."""
        return None

    def parse_remainder(self, turn: ParseInput, found: Extraction | None) -> Extraction | None:
        if found is None:
            return parse_tow(turn)
        known = {**turn.context.known, self.name: found.proposal.value}
        details = parse_tow(replace(turn, context=replace(turn.context, known=known)))
        if details is None:
            return found
        words = merge_spans([found.proposal.words, details.proposal.words])
        consumed_words = found.consumed_words | details.consumed_words
        return Extraction(replace(details.proposal, words=words), consumed_words)

    def is_applicable(self, values: Mapping[str, Value], *, is_open: bool) -> bool:
        return is_open and values.get("problem") in ("accident", "tow")

    def get_optional_parts(self, value: Tow | None) -> tuple[str, ...]:
        return tuple(part for part in self.part_labels if getattr(value, part, None) is None)

    def list_rechecks(self, value: Tow, part: str) -> list[Question]:
        if part == "people":
            return [make_recheck(self, Recheck(text=self.part_questions[part][0], part=part))]
        return super().list_rechecks(value, part)

    def say_value(self, value: Tow, *, disambiguate: bool) -> str:
        return ", ".join(map(say_text, _describe_parts(value)))

    def show_value(self, value: Tow) -> str:
        return ", ".join(_describe_parts(value))


def _describe_parts(tow: Tow) -> list[str]:
    parts = []
    if tow.flatbed is not None:
        parts.append("flatbed needed" if tow.flatbed else "no flatbed needed")
    if tow.trailer is not None:
        parts.append("with a trailer" if tow.trailer else "no trailer")
    if tow.people is not None:
        parts.append("1 person" if tow.people == 1 else f"{tow.people} people")
    if tow.destination:
        special = {UNDECIDED: "destination undecided", "home": "going home"}
        parts.append(special.get(tow.destination, f"going to {tow.destination}"))
    return parts


TOW = TowField(
    name="tow",
    label="Tow",
    gating="none",
    read_back_template="For the tow: {value}.",
    depends_on="problem",
    value_type=Tow,
    part_labels={
        "flatbed": "Needs a flatbed",
        "trailer": "Has a trailer",
        "people": "People",
        "destination": "Destination",
    },
    part_ranges={"people": (0, 99)},
    part_questions={
        "flatbed": ("Is it electric, or all wheel drive?",),
        "trailer": ("Are you pulling a trailer?",),
        "people": ("How many people are there, including you?",),
        "destination": ("Where would you like it towed? You can also decide later.",),
    },
    questions=("What should I change about the tow?",),
    yes_or_no_parts=("flatbed", "trailer"),
    spelled_parts=("destination",),
    open_ended_parts=("destination",),
    name_pattern="destination|trailer|passengers",
)
