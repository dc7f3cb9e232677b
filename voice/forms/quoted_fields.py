"""Parses the fields that read no slots, from the words that an LLM quotes for them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from voice.forms.fields import ChoiceField
from voice.forms.form import Form
from voice.forms.parse_result import ParseResult, Proposal
from voice.forms.parser import TurnParser
from voice.forms.reading import Slot, TurnReading
from voice.forms.spec import FieldSpec
from voice.spoken.tokens import merge_spans


def get_quoted_fields(form: Form) -> dict[str, FieldSpec[Any]]:
    """Return each field that is quoted whole, by its slot kind."""
    labels = form.labels
    excluded = {form.notes_field, *(labels.tagged_fields if labels else ())}
    kinds = labels.field_kinds if labels else {}
    return {kinds.get(s.name, s.name): s for s in form.fields if s.name not in excluded}


def get_choice_kinds(spec: FieldSpec[Any]) -> Mapping[str, str]:
    """Return the key of each choice by its slot kind, for words that imply it without naming it."""
    choices = spec.choices if isinstance(spec, ChoiceField) else ()
    return {f"{spec.name}.{key}": key for key in choices}


def parse_quoted_fields(
    parser: TurnParser, words: Sequence[str], reading: TurnReading, local: ParseResult
) -> list[Proposal]:
    proposals = []
    for kind, spec in get_quoted_fields(parser.form).items():
        known, choices = local.context.known.get(spec.name), get_choice_kinds(spec)
        slots = reading.find_slots(kind, *choices)
        if not slots:
            continue
        if key := choices.get(slots[-1].kind):
            corrects = known not in (None, key)
            proposal: Proposal | None = Proposal(spec.name, key, slots[-1].words, (), corrects)
        else:
            proposal = _parse_slots(parser, spec, words, slots, local)
        if proposal and not (local.context.reading_back and proposal.value == known):
            probability = min(slot.probability for slot in slots)
            proposals.append(replace(proposal, probability=probability))
    return proposals


def _parse_slots(
    parser: TurnParser,
    spec: FieldSpec[Any],
    words: Sequence[str],
    slots: Sequence[Slot],
    local: ParseResult,
) -> Proposal | None:
    """Parse the words of `slots` alone, as if the field had been asked for."""
    indexes = [index for slot in slots for index in slot.words]
    span = merge_spans(slot.words for slot in slots)
    parsed = local.get_proposal(spec.name)
    if parsed and {*parsed.words}.isdisjoint(indexes):
        parsed = None
    # A partial correction ("the last digit is seven") depends on the words around the quote.
    if parsed and (parsed.words == span or (spec.is_code and parsed.corrects)):
        return parsed
    part = local.context.part if local.context.asked == spec.name else None
    context = replace(spec.make_context(), part=part, known=local.context.known)
    reading = TurnReading(slots=(replace(slots[0], words=range(len(indexes))),))
    found = parser.parse([words[i] for i in indexes], context, reading).get_proposal(spec.name)
    return replace(found, words=span) if found else parsed
