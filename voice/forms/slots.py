"""Applies a caller's words to the fields."""

import math
from collections.abc import Sequence
from dataclasses import replace

from voice.forms import prompts
from voice.forms.attempts import add_audio_hint, count_digression, count_failure, fail_attempt
from voice.forms.background import has_low_confidence
from voice.forms.corrections import (
    count_correction,
    dispute_fields,
    reject_field,
    reopen_part,
    report_objection,
)
from voice.forms.estimates import Hearing
from voice.forms.fields import CompoundField
from voice.forms.hearings import Parse, measure_proposal
from voice.forms.parse_result import ParseResult, Proposal
from voice.forms.recheck_answers import (
    can_answer_recheck,
    propose_recheck_answer,
    resolve_recheck,
    withdraw_rejected_value,
)
from voice.forms.review import repeat_review
from voice.forms.state import DialogueState
from voice.forms.topic import Question
from voice.hearing import UNINTELLIGIBLE, Utterance
from voice.spoken.tokens import merge_spans

_MIN_NOTE_CONFIDENCE = 0.15


def fill_slots(
    state: DialogueState, parse: Parse, utterance: Utterance, result: ParseResult
) -> list[str]:
    """Propose the turn's values to the gate. Return the names of the fields that changed."""
    gate, question = state.gate, state.question
    changed: list[str] = []
    for proposal in result.proposals or _find_restatement(state, result):
        name, spec = proposal.field, state.form[proposal.field]
        if name == question.topic and can_answer_recheck(state, utterance):
            changed += [name] if propose_recheck_answer(state, parse, utterance, result) else []
            continue
        words = utterance.words[proposal.words.start : proposal.words.stop]
        old, was_rejected = gate.get_value(name), name in state.rejected_fields
        if (entry := gate.get_entry(name)) and entry.state == "confirmed":
            state.failure_counts[name] = 0
        is_denial = "stop_word" in result.cues and (question.is_confirmation or gate.is_submitted)
        if old is not None and (was_rejected or is_denial):
            value = spec.drop_superseded_parts(old, proposal.value)
            if value != proposal.value:
                proposal = replace(proposal, value=value, corrects=True)
        if name != question.field:
            proposal = replace(proposal, doubts=(*proposal.doubts, "unasked"))
        hearing = _measure_hearing(state, parse, utterance, result, proposal)
        if not (gate.propose(proposal, words, hearing) or was_rejected):
            continue
        changed.append(name)
        if gate.is_submitted and name not in gate.entries and state.form.notes_field:
            # Nothing else would store these words if the call ended before their read-back.
            gate.append_note(state.form.notes_field, utterance.words)
        # A "no" to a joint read-back may have been about this field alone.
        joint = (other.name for other in state.form.fields if name in other.read_back_with)
        state.rejected_fields -= {name, *joint}
        state.unavailable_fields.discard(name)
        is_being_confirmed = question.is_confirmation and question.topic == name
        if report_objection(state, name):
            continue
        if spec.is_overlong(proposal.value):
            gate.clear_value(name)
            fail_attempt(state, name, prompts.MISSED_THAT)
        elif is_being_confirmed and result.answer == "yes" and not proposal.corrects:
            count_digression(state)  # an addition is no failure, but must not repeat forever
        elif (proposal.corrects and not was_rejected) or (is_being_confirmed and words):
            count_correction(state, name, old, proposal.value, words)
    if changed:
        state.recent_field = question.field if question.field in changed else changed[-1]
    return changed


def _measure_hearing(
    state: DialogueState,
    parse: Parse,
    utterance: Utterance,
    result: ParseResult,
    proposal: Proposal,
) -> Hearing | None:
    if not (hearing := measure_proposal(state.gate, parse, utterance, result, proposal)):
        return None
    is_denial = result.answer == "no" or bool(result.cues & {"stop_word", "objection"})
    is_read_back = state.question.is_confirmation
    if proposal.field in state.rejected_fields or (
        proposal.corrects and (is_denial or is_read_back)
    ):
        return replace(hearing, purpose="objection")
    return replace(hearing, purpose="restatement") if proposal.corrects else hearing


def record_notes(state: DialogueState, utterance: Utterance, result: ParseResult) -> ParseResult:
    """Append the turn's notes, and return `result` with only those that were kept.

    Nobody reads a note back, so one that the recogniser probably invented is dropped.
    """
    kept = []
    for span in result.notes:
        words, name = utterance.words[span.start : span.stop], state.form.notes_field
        is_real = not has_low_confidence(words, _MIN_NOTE_CONFIDENCE)
        if name and is_real and state.gate.append_note(name, words):
            kept.append(span)
    return replace(result, notes=tuple(kept))


def is_heard(state: DialogueState, utterance: Utterance, result: ParseResult) -> bool:
    """Return whether the words are probably what the caller said, whether or not they helped."""
    return (
        utterance.text not in ("", UNINTELLIGIBLE)
        and not result.reading.has_act("garbled")
        and not any(w.audio and (w.audio.burst or w.audio.second_voice) for w in utterance.words)
        and not has_low_confidence(utterance.words, state.gate.policy.limits.word_confidence)
    )


def resolve_answer(
    state: DialogueState, utterance: Utterance, result: ParseResult, changed: Sequence[str]
) -> None:
    """Evaluate the turn as an answer to the current question."""
    question, name = state.question, state.question.field
    is_early, echoed, state.echoed_fields = state.is_early(utterance), state.echoed_fields, ()
    is_bare_no = result.answer == "no" and not changed and not result.danger
    is_digression = bool(changed or result.danger or result.is_danger_suspected or result.notes)
    is_objection = is_bare_no or "change" in result.intents
    is_unavailable = "cannot_say" in result.intents
    is_explained = is_unavailable and len(utterance.words) > 2
    may_concern_echo = (is_early or not question.is_yes_or_no) and not is_explained
    wrong_part = None if changed or result.danger else result.named_part
    # A caller who repeats the last group of a dictation has not failed to give the rest.
    repeats_digits = question.part == "digits" and result.get_proposal(question.topic)
    if question.kind == "which_part" and wrong_part:
        reopen_part(state, *wrong_part)
    elif result.named_field and is_objection and result.named_field not in changed:
        reject_field(state, result.named_field)
    elif is_bare_no and echoed and may_concern_echo:
        dispute_fields(state, echoed, is_certain=not is_unavailable)
    elif question.recheck:
        resolve_recheck(state, utterance, result, is_answered=name in changed)
    elif name and question.is_confirmation:
        _resolve_read_back(state, name, utterance, result, changed)
    elif name in changed:
        state.digression_count = 0
        state.mark_answered(question)
    elif name and (is_digression or is_early or repeats_digits) and not is_unavailable:
        count_digression(state)
    elif name:
        was_heard = is_heard(state, utterance, result)
        _resolve_missing_answer(state, name, is_unavailable=is_unavailable, was_heard=was_heard)
    if wrong_part and is_objection and wrong_part[0] in state.rejected_fields:
        reopen_part(state, *wrong_part)
    for other in dict.fromkeys([*changed, *([name] if name and question.recheck else [])]):
        withdraw_rejected_value(state, other)
    _acknowledge_fields(state, changed)


def _find_restatement(state: DialogueState, result: ParseResult) -> list[Proposal]:
    """Return the rejected value if the turn gives only parts that it has already.

    The parser proposes nothing for those, but they answer "Which part is wrong?".
    """
    spec, value = state.question.subject, state.gate.get_value(state.question.topic)
    if state.question.kind != "which_part" or not isinstance(spec, CompoundField) or not value:
        return []
    slots = result.reading.find_slots(*spec.part_labels)
    if not slots or result.named_field or "objection" in result.cues:
        return []
    return [Proposal(spec.name, value, merge_spans([slot.words for slot in slots]))]


def _resolve_read_back(
    state: DialogueState,
    name: str,
    utterance: Utterance,
    result: ParseResult,
    changed: Sequence[str],
) -> None:
    gate = state.gate
    start_s = utterance.words[0].start_s if utterance.words else math.inf
    is_digression = result.danger or result.is_danger_suspected or result.notes
    if name in changed:
        return
    if "keep" in result.cues and gate.is_awaiting_answer(start_s):
        gate.keep_value(name)
    elif result.answer == "yes" and gate.confirm(utterance.words):
        state.digression_count = 0
        state.response.add_prompts(prompts.THANKS)
    elif result.answer == "no" and not changed and not result.danger:
        reject_field(state, name)
    elif changed or is_digression or not gate.is_awaiting_answer(start_s):
        count_digression(state)
    elif state.question.kind == "review":
        repeat_review(state, name)
    else:
        if state.question.kind == "reconfirm":
            count_failure(state, name)
        if (entry := gate.get_entry(name)) is None or entry.state == "unknown":
            state.response.add_prompts(prompts.MOVING_ON)
        elif result.answer == "unclear" and is_heard(state, utterance, result):
            state.response.add_prompts(prompts.NEED_YES_OR_NO)
        else:
            state.response.add_prompts(prompts.MISSED_THAT)
            add_audio_hint(state)
        if gate.is_awaiting_answer(start_s):
            state.follow_up = Question(state.form[name], "reconfirm", method="keypad")


def _resolve_missing_answer(
    state: DialogueState, name: str, *, is_unavailable: bool, was_heard: bool
) -> None:
    question = state.question
    if question.is_optional:
        state.mark_answered(question)
        state.recent_field = name  # or the next number could extend an earlier field's code
    elif is_unavailable and name in state.form.required_fields:
        state.unavailable_fields.add(name)
        count_failure(state, name)
    elif is_unavailable:
        state.rejected_fields.discard(name)
        state.gate.mark_unknown(name, "caller could not give it")
    else:
        if name in state.rejected_fields or question.part == "digits":
            state.rejected_fields.discard(name)
            state.gate.clear_value(name)
        spec = state.form[name]
        is_first = question == Question(spec) and state.gate.get_value(name) is None
        if was_heard and is_first and spec.clarifying_question:
            state.follow_up = Question(spec, "clarify")
            fail_attempt(state, name, prompts.OKAY)
        else:
            fail_attempt(state, name, prompts.NOT_AN_ANSWER if was_heard else prompts.MISSED_THAT)
        return
    state.response.add_prompts(prompts.NO_PROBLEM)


def _acknowledge_fields(state: DialogueState, changed: Sequence[str]) -> None:
    """Echo the clean values that will pass the gate with no read-back."""
    entries = (state.gate.entries.get(name) for name in changed)
    echoed = [e for e in entries if e and e.state == "clean" and e.spec.gating == "verified"]
    if changed and state.response.is_empty:
        state.response.add_prompts(prompts.GOT_IT)
    state.response.add_prompts(*map(prompts.build_echo, echoed))
    state.echoed_fields = tuple(entry.name for entry in echoed)
