"""Applies a caller's keys to the fields."""

import math
from typing import Any

from voice.forms import key_entry, prompts
from voice.forms.attempts import count_digression, fail_attempt
from voice.forms.corrections import reject_field, report_objection
from voice.forms.keypad import NO_KEY, YES_KEY
from voice.forms.parse_result import ParseResult, Proposal
from voice.forms.recheck_answers import apply_recheck_keys
from voice.forms.response import Step
from voice.forms.spec import FieldSpec
from voice.forms.state import DialogueState
from voice.forms.topic import Question
from voice.forms.values import Value
from voice.hearing import Utterance
from voice.prompt import Prompt

_KEYS_NOT_USED = Prompt("I couldn't use those keys.")


def apply_keys(state: DialogueState, digits: str) -> None:
    """Apply one keypad entry to the field in question."""
    gate, question, name = state.gate, state.question, state.question.field
    state.echoed_fields = ()
    if name is None:
        if digits not in (YES_KEY, NO_KEY):
            state.response.add_prompts(_KEYS_NOT_USED)
        return
    if question.is_confirmation and digits in (YES_KEY, NO_KEY):
        if digits == NO_KEY:
            reject_field(state, name)
        elif question.kind == "review" and gate.is_awaiting_answer(math.inf):
            gate.keep_value(name)
        elif gate.confirm("keypad"):
            state.response.add_prompts(prompts.THANKS)
        else:
            count_digression(state)
        return
    if apply_recheck_keys(state, digits):
        return
    spec, known = state.form[name], gate.get_value(name)
    if known is None and (cleared := gate.cleared_values.get(name)) is not None:
        known = spec.get_keypad_base(cleared, question)
    if (keyed := spec.parse_keys(digits, question, known)) is not None:
        if question.is_yes_or_no and question.is_optional:
            state.mark_answered(question)
        _set_keyed_value(state, name, keyed)
    elif question.is_optional and question.method == "keypad":
        state.response.add_prompts(prompts.MISSED_THAT)
    else:
        state.mark_answered(question)
        fail_attempt(state, name, prompts.MISSED_THAT)


def apply_unasked_keys(state: DialogueState, spec: FieldSpec[Any], digits: str) -> None:
    """Apply an entry that is a whole value of `spec`, which is not the field in question."""
    state.echoed_fields = ()
    keyed = spec.parse_keys(digits, Question(spec), None)
    if keyed is None:
        return
    if state.gate.is_submitted and not isinstance(keyed, Proposal):
        # Only a yes to a read-back amends what has been submitted.
        keyed = Proposal(spec.name, keyed, range(0), ("unasked",))
    state.failure_counts[spec.name] = 0
    _set_keyed_value(state, spec.name, keyed)


def _set_keyed_value(state: DialogueState, name: str, keyed: Value | Proposal) -> None:
    gate = state.gate
    state.rejected_fields.discard(name)
    if isinstance(keyed, Proposal):
        gate.propose(keyed, ())
        return
    gate.enter(name, keyed, "keypad")
    state.unavailable_fields.discard(name)
    if not report_objection(state, name):
        state.response.add_prompts(prompts.GOT_IT)
        if (entry := gate.entries[name]).state == "confirmed":
            # No read-back follows, so this is the caller's chance to notice a wrong key.
            state.response.add_prompts(prompts.build_echo(entry))
            state.echoed_fields = (name,)


def continue_key_entry(
    state: DialogueState, utterance: Utterance, result: ParseResult
) -> Step | None:
    """Return the reply to a turn that leaves the caller's unfinished entry as it is."""
    if not state.keypad.digits or result.danger or result.is_danger_suspected:
        return None
    is_answer = result.get_proposal(state.question.topic) or result.answer != "unclear"
    is_hold = result.intents == {"hold"} and not is_answer
    if is_hold and key_entry.is_entry_unfinished(state):
        if state.may_be_other_speaker(utterance):
            return Step()
        state.keypad.keep_digits()
        return Step((prompts.TAKE_YOUR_TIME,))
    return None if key_entry.is_entry_abandoned(state, utterance, result) else Step()
