"""Runs cases in the format of `roadside hear` through the real dialogue."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from dispatch.dialogue import Dialogue
from dispatch.dialogue.topics import TOPICS
from dispatch.fields import FORM, build_form
from dispatch.nlu.parser import RoadsideParser
from dispatch.settings import IntakeSettings
from voice.forms.events import FieldView
from voice.forms.parse_result import ParseContext
from voice.forms.topic import Question
from voice.forms.values import serialise_value
from voice.hearing import Utterance


def make_context(asked=None, **attributes):
    return replace(TOPICS[asked].make_context() if asked else ParseContext(), **attributes)


def parse_text(text, asked=None, *, area=None, **context):
    form = build_form(area, ask_name=True, ask_member_number=False) if area else FORM
    return RoadsideParser(form).parse(text.split(), make_context(asked, **context))


def load_cases(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines() if line.strip()]


@cache
def _get_settings():
    return IntakeSettings()


def run_case(case):
    """Return the dialogue's state after the case's turns.

    A case may add `known`, `asked`, `part`, `recent` and `reading_back`.
    """
    dialogue = Dialogue(_get_settings())
    gate, field, known = dialogue.gate, case["field"], case.get("known", {})
    for name, value in known.items():
        gate.restore(FieldView(name=name, state="needs_confirmation", value=value))
    is_answer = field == "answer"
    asked = case.get("asked") if is_answer else field
    is_read_back = case.get("reading_back", is_answer and asked in (None, *known))
    # As in `roadside hear`, a bare answer is to the read-back of a location.
    question = Question(TOPICS[asked or "location"], "read_back" if is_read_back else "ask")
    part, dialogue.state.recent_field = case.get("part"), case.get("recent")
    intents = set()
    for text in [" ".join(case["say"])] if is_answer else case["say"]:
        dialogue.assume_question(replace(question, part=part, is_optional=part == "letter_or_zero"))
        utterance = Utterance.typed(text)
        result = dialogue.parse_utterance(utterance)
        intents |= result.intents
        dialogue.handle_utterance(utterance)
        value = gate.get_value(field)
        part = next(iter(FORM[field].get_missing_parts(value)), None) if value else None
    entry = gate.get_entry(field)
    return {
        "value": result.answer if is_answer else serialise_value(gate.get_value(field)),
        "state": entry.state if entry else "incomplete",
        "danger": dialogue.state.is_urgent,
        "danger_noticed": dialogue.state.is_urgent or dialogue.state.is_safety_check_due,
        "answer": result.answer,
        "intents": sorted(intents),
        "about": result.named_field,
        "reference": result.reference,
        "fields": {name: serialise_value(value) for name, value in gate.get_values().items()},
    }


def matches_expectation(expected, actual):
    """An expectation lists only the keys that matter, and null means absent."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            matches_expectation(value, actual.get(key)) for key, value in expected.items()
        )
    return expected == actual


def find_mismatches(cases):
    results = [(case, run_case(case)) for case in cases]
    return [
        (case["say"], case["expect"], {key: actual[key] for key in case["expect"]})
        for case, actual in results
        if not matches_expectation(case["expect"], actual)
    ]
