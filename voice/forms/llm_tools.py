"""The tool through which an LLM returns a `TurnReading`. It has no side effect."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, get_args

from pydantic import BaseModel, Field, ValidationError

from voice.forms.grounding import QuoteLocator
from voice.forms.labels import ANSWERS, INTENTS
from voice.forms.parse_result import ParseResult
from voice.forms.parser import TurnParser
from voice.forms.quoted_fields import get_choice_kinds, get_quoted_fields
from voice.forms.reading import Role, Slot, TurnReading

TOOL_NAME = "report_reading"
_NO_ACT = {"none": "No other act applies."}
"""Distinguishes a turn that holds nothing from a reply that is empty."""
_ROLE_DESCRIPTION = (
    "own: the caller's own, or where they are now. other: somebody else's, or only mentioned. "
    "destination: where they want to be taken. negated: denied, or replaced later in the turn."
)
_MAX_ITEMS = 64

type _Probability = Annotated[float, Field(ge=0, le=1)]


class _ReportedAct(BaseModel):
    act: str
    probability: _Probability


class _ReportedSlot(BaseModel):
    kind: str
    quote: str
    role: Role = "own"
    probability: _Probability
    occurrence: int | None = None


class _Report(BaseModel):
    acts: list[_ReportedAct] = Field(default=[], max_length=_MAX_ITEMS)
    slots: list[_ReportedSlot] = Field(default=[], max_length=_MAX_ITEMS)


def build_tool_schema(parser: TurnParser) -> dict[str, Any]:
    """The schema has no references, which some OpenAI-compatible servers do not resolve."""
    acts = {act: text for group in _get_act_groups(parser) for act, text in group.items()}
    probability = {"type": "number", "description": "That this is right, from 0 to 1"}
    act = {"act": _describe_enum(acts), "probability": probability}
    slot = {
        "kind": _describe_enum(_get_slot_kinds(parser)),
        "quote": {"type": "string", "description": "Whole words, copied from the transcript"},
        "role": {
            "type": "string",
            "enum": list(get_args(Role.__value__)),
            "description": _ROLE_DESCRIPTION,
        },
        "probability": probability,
        "occurrence": {
            "type": "integer",
            "description": "If the quote is in the transcript more than once: which one, from 1",
        },
    }
    lists = {
        name: {"type": "array", "items": _describe_object(properties)}
        for name, properties in (("acts", act), ("slots", slot))
    }
    return {
        "name": TOOL_NAME,
        "description": "Report every act of the turn, and every slot in the order spoken.",
        "parameters": _describe_object(lists),
    }


def decode_reading(
    parser: TurnParser, arguments: str, words: Sequence[str], local: ParseResult
) -> TurnReading | None:
    """Return the reading in the tool's JSON `arguments`, or None if they are malformed or empty."""
    try:
        report = _Report.model_validate_json(arguments)
    except ValidationError:
        return None
    reported = {one.act: one.probability for one in report.acts}
    acts: dict[str, float] = {}
    for group in _get_act_groups(parser):
        total = max(1.0, sum(reported.get(act, 0.0) for act in group))
        acts |= {act: reported[act] / total for act in group if act in reported}
    kinds, locator = _get_slot_kinds(parser), QuoteLocator(words)
    slots, misquoted = [], set()
    for one in report.slots:
        if one.kind in kinds and (span := locator.claim_span(one.quote, one.occurrence)):
            slots.append(Slot(one.kind, span, one.role, one.probability))
        else:
            misquoted.add((one.kind, one.role))
    if not (acts or slots):
        return None
    # An LLM that writes "I-95" for "I ninety five" has not said that the local slot is wrong.
    used_indexes = {index for slot in slots for index in slot.words}
    for slot in _list_local_slots(parser, local):
        if (slot.kind, slot.role) in misquoted and used_indexes.isdisjoint(slot.words):
            slots.append(slot)
            used_indexes.update(slot.words)
    return TurnReading(acts, tuple(sorted(slots, key=lambda slot: slot.words.start)))


def _get_act_groups(parser: TurnParser) -> list[Mapping[str, str]]:
    if labels := parser.form.labels:
        return [*labels.act_groups, _NO_ACT]
    intents = ({name: INTENTS.get(name, name)} for name in parser.intent_patterns)
    return [ANSWERS, *intents, _NO_ACT]


def _get_slot_kinds(parser: TurnParser) -> dict[str, str]:
    form = parser.form
    kinds = dict(form.labels.slot_kinds) if form.labels else {}
    for kind, spec in get_quoted_fields(form).items():
        kinds[kind] = spec.description or spec.label
        for choice_kind, key in get_choice_kinds(spec).items():
            kinds[choice_kind] = f"Words that imply {spec.show_value(key)!r} without naming it"
    return kinds


def _list_local_slots(parser: TurnParser, local: ParseResult) -> Iterable[Slot]:
    for kind, spec in get_quoted_fields(parser.form).items():
        if proposal := local.get_proposal(spec.name):
            yield Slot(kind, proposal.words, probability=proposal.probability)
    yield from local.reading.slots


def _describe_enum(descriptions: Mapping[str, str]) -> dict[str, Any]:
    lines = (f"{name}: {text}" for name, text in descriptions.items())
    return {"type": "string", "enum": list(descriptions), "description": "\n".join(lines)}


def _describe_object(properties: Mapping[str, Any]) -> dict[str, Any]:
    required = [name for name in properties if name != "occurrence"]
    return {"type": "object", "properties": properties, "required": required}
