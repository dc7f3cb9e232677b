"""Selects the service that a turn calls for, and the details that go with it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dispatch.nlu.model.labels import PROBLEMS
from dispatch.values import Service
from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.reading import Slot
from voice.spoken.repairs import REPAIR, is_rejected
from voice.spoken.tokens import Phrase

_MIN_ANSWER_PROBABILITY = 0.4
_MIN_VOLUNTEERED_PROBABILITY = 0.7
_RETRACTION = rf"{REPAIR}|not|dont|just|only|turns out|found"
_NOW = r"(?:right )?now|right away|today|immediately|asap|as soon as"
_FUEL_TYPES = {"diesel": "diesel", "premium": "premium gasoline", "e 85": "E85"}


def parse_problem(turn: ParseInput) -> Extraction | None:
    reading, known = turn.reading, turn.get_known_text("problem")
    problem = max(PROBLEMS, key=reading.get_probability)
    probability = reading.get_probability(problem)
    if (known if problem != "tow" and probability < 0.5 else problem) == "flat_tire" and (
        reading.has_act("no_spare")
    ):
        problem, probability = "tow", reading.get_probability("no_spare")
    is_answer = turn.is_asked("problem") and not turn.context.reading_back
    if probability < (_MIN_ANSWER_PROBABILITY if is_answer else _MIN_VOLUNTEERED_PROBABILITY):
        return None
    # A later symptom ("it's the front tire") elaborates on a tow or an accident.
    is_elaboration = known == "accident" or (known == "tow" and problem != "accident")
    is_retracted = turn.is_expected("problem") or turn.phrase.has_match(_RETRACTION)
    if is_elaboration and not is_retracted:
        return None
    # No one word states a problem, so the evidence is every word that is not another value.
    other_words = {index for slot in reading.slots for index in slot.words}
    indexes = sorted({*range(len(turn.words))} - other_words) or range(len(turn.words))
    found = turn.make_extraction("problem", problem, [range(indexes[0], indexes[-1] + 1)])
    return Extraction(replace(found.proposal, probability=probability), frozenset())


def parse_service(turn: ParseInput) -> Extraction | None:
    reading, known = turn.reading, turn.get_known_parts("service", Service)
    parts: dict[str, Any] = {}
    spans = []
    for slot in reading.find_slots("fuel_type"):
        words = turn.phrase.mask_words({*range(len(turn.words))} - {*slot.words})
        fuel_type = next((name for key, name in _FUEL_TYPES.items() if words.has_match(key)), None)
        # "Out of gas" is said of any fuel, so it only corrects a type that was given.
        if fuel_type or known.fuel_type or not words.has_match("gas|fuel"):
            parts["fuel_type"] = fuel_type or "gasoline"
            spans.append(slot.words)
    if "fuel_type" not in parts and reading.has_act("fuel"):
        for match in turn.phrase.find("diesel"):
            if not is_rejected(turn.phrase, match.start):
                parts["fuel_type"] = "diesel"
                spans.append(turn.phrase.get_word_indexes(match.start, match.stop))
    is_immediate = any(not is_rejected(turn.phrase, m.start) for m in turn.phrase.find(_NOW))
    is_retracted = reading.find_slots("time", role="negated") or (
        is_immediate and (turn.context.reading_back or turn.is_expected("service"))
    )
    if known.time and is_retracted and not reading.has_act("yes"):
        parts["time"] = None
    if times := reading.find_slots("time"):
        parts["time"] = _describe_time(turn, times)
        spans += [slot.words for slot in times]
    for act, part, value in (
        ("has_spare", "has_spare", True),
        ("no_spare", "has_spare", False),
        ("trailer_problem", "is_on_trailer", True),
    ):
        if reading.get_probability(act) >= _MIN_VOLUNTEERED_PROBABILITY:
            parts[part] = value
    if (service := known.model_copy(update=parts)) == known:
        return None
    found = turn.make_extraction("service", service, spans or [range(len(turn.words))])
    return replace(found, consumed_words=frozenset(index for span in spans for index in span))


def _describe_time(turn: ParseInput, slots: Sequence[Slot]) -> str:
    """Keep the preposition and its negation, without which "not before 5" would be reversed."""
    text = " ".join(turn.get_slot_text(slot) for slot in slots)
    prefix = Phrase.of(" ".join(turn.words[: slots[0].words.start]))
    if prefix.matches_before(len(prefix), "before|after|by|around"):
        text = f"{prefix.get_text(len(prefix) - 1)} {text}"
    if re.match("to|this|next|after|before|by|around|first", text, re.IGNORECASE):
        text = text[0].lower() + text[1:]
    clause = [prefix, *prefix.split_clauses()][-1]
    is_negated = text.startswith("before") and clause.has_match("not|dont|cant|cannot|wont|no")
    return f"not {text}" if is_negated else text
