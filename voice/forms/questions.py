"""Selects the next question about a field, and asks it."""

from dataclasses import replace
from typing import Any

from voice.forms import prompts
from voice.forms.entries import Entry
from voice.forms.events import Asked, Method
from voice.forms.policy import UNASKED
from voice.forms.rechecks import select_recheck
from voice.forms.response import Step
from voice.forms.spec import FieldSpec
from voice.forms.state import DialogueState
from voice.forms.topic import MAX_ATTEMPTS, METHODS, Question


def select_next_question(state: DialogueState) -> Question | None:
    """Return the next `Question`, or None if no field blocks the action or is still to be asked."""
    form, gate = state.form, state.gate
    values = gate.get_values()
    # A change after submission can make other fields apply, until it has been confirmed.
    unsettled = {name for name in form.gating_fields if not gate.is_settled(name)}
    applicable = [
        spec.name
        for spec in form.fields
        if spec.is_applicable(values, is_open=not gate.is_submitted or spec.depends_on in unsettled)
    ]
    for name in (*sorted(state.rejected_fields), *applicable):
        if question := select_field_question(state, form[name]):
            return question
    due = [spec for spec in form.fields if spec.name in unsettled or _needs_read_back(state, spec)]
    # What remains was volunteered for a field that is not asked, or is read back last.
    due.sort(key=lambda spec: spec.is_read_back_last)
    rechecks = filter(None, (_question_likely_error(state, spec) for spec in due))
    return next(rechecks, None) or next((Question(spec, "read_back") for spec in due), None)


def select_field_question(state: DialogueState, spec: FieldSpec[Any]) -> Question | None:
    name, entry = spec.name, state.gate.get_entry(spec.name)
    method = METHODS[min(state.failure_counts[name], MAX_ATTEMPTS - 1)]
    if entry and entry.state == "unknown":
        return None
    if name in state.rejected_fields:
        return Question(spec, "which_part" if spec.part_patterns else "ask", method=method)
    # A field that does not gate the action is optional to give, but is verified once given.
    is_verified = spec.gating != "none" or (entry is not None and spec.is_read_back_if_doubtful)
    if is_verified and (entry is None or entry.state == "incomplete"):
        return _ask_for_missing_part(state, spec, method)
    if entry and entry.state == "confirmed":
        return None
    parts: tuple[str | None, ...]
    if entry:
        parts = entry.open_doubts or spec.get_optional_parts(entry.value)
    else:
        parts = spec.get_optional_parts(None) or (None,)
    for part in parts:
        if (name, part) not in state.answered:
            return Question(spec, part=part, is_optional=True)
    if not _needs_read_back(state, spec):
        return None
    read_back = None if spec.is_read_back_last else Question(spec, "read_back")
    return _question_likely_error(state, spec) or read_back


def _question_likely_error(state: DialogueState, spec: FieldSpec[Any]) -> Question | None:
    entry = state.gate.get_entry(spec.name)
    if not (entry and entry.state == "needs_confirmation" and entry.is_likely_wrong):
        return None
    return select_recheck(state.gate, spec.name) or Question(spec, "review")


def _needs_read_back(state: DialogueState, spec: FieldSpec[Any]) -> bool:
    entry = state.gate.get_entry(spec.name)
    if entry is None or entry.state == "incomplete" or state.gate.is_settled(spec.name):
        return False
    return spec.gating != "none" or spec.is_read_back_if_doubtful or UNASKED in entry.reasons


def ask_question(state: DialogueState, question: Question) -> Step:
    """Make `question` the current one, and return the reply that ends with it."""
    gate = state.gate
    suggestion = question.subject.get_suggestion(question, gate.get_value(question.topic))
    is_number = bool(question.field and question.subject.key_count) and not question.part
    has_keys = question.states_value or bool(suggestion) or is_number
    # With a second voice, a yes confirms nothing and a dictation is usually corrupted. In loud
    # noise, a caller who seems silent may have answered.
    is_speech_unreliable = state.has_recent_second_voice or state.silence_count > 0
    if is_speech_unreliable and (question.is_choice if question.recheck else has_keys):
        question = replace(question, method="keypad")
    entries: tuple[Entry, ...] = ()
    if question.states_value:
        entries = _add_read_back(state, question)
    else:
        if question.kind == "reconfirm" and gate.read_back:
            entries = gate.read_back.subject
        else:
            gate.end_read_back()
        # Only a prompt before the question shows whether the caller's words began before it.
        if question.recheck and (state.question.recheck is None or state.response.is_empty):
            state.response.remove_if_alone(prompts.GOT_IT)
            state.response.add_prompts(prompts.RECHECK_LEAD_IN)
        value = gate.get_value(question.topic)
        state.response.add_prompts(prompts.build_question(question, value))
    state.question = question
    state.emit(
        Asked(
            topic=question.topic,
            part=question.part,
            method=question.method,
            yes_or_no=question.is_yes_or_no,
            read_back=tuple(entry.to_view() for entry in entries),
            suggestion=suggestion,
            recheck=question.recheck,
            is_review=question.kind == "review",
        )
    )
    return state.response.build_step()


def find_failed_field(state: DialogueState) -> FieldSpec[Any] | None:
    """Return a field that must be confirmed and has no attempts left."""
    for name in state.form.required_fields:
        if state.failure_counts[name] >= MAX_ATTEMPTS and not state.gate.is_settled(name):
            return state.form[name]
    return None


def _ask_for_missing_part(state: DialogueState, spec: FieldSpec[Any], method: Method) -> Question:
    if spec.name in state.unavailable_fields and spec.help_questions:
        return Question(spec, "help", method=method)
    value = state.gate.get_value(spec.name)
    if value is None and method == "plain":
        return Question(spec)
    missing = spec.get_missing_parts(value) if value is not None else ()
    return Question(spec, part=missing[0] if missing else spec.first_part, method=method)


def _add_read_back(state: DialogueState, question: Question) -> tuple[Entry, ...]:
    gate, offers_keypad = state.gate, question.method == "keypad"
    entries = gate.begin_read_back(question.topic, is_review=question.kind == "review")
    state.response.remove_if_alone(prompts.GOT_IT)
    if gate.is_caller_id(entries[0]):
        reply = prompts.build_caller_id_offer(entries[0], offers_keypad=offers_keypad)
    elif question.kind == "review":
        reply = prompts.build_review(entries[0], offers_keypad=offers_keypad)
    else:
        reply = prompts.build_field_read_back(
            entries, is_amendment=gate.is_submitted, offers_keypad=offers_keypad
        )
    if not (gate.is_caller_id(entries[0]) or question.topic in state.read_back_fields):
        state.read_back_fields.append(question.topic)
    state.response.add_prompts(*reply)
    return entries
