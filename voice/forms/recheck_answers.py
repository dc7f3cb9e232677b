"""Applies the answer to a recheck. No answer to one counts as a failed attempt."""

import math
from dataclasses import replace

from voice.forms import prompts
from voice.forms.attempts import add_audio_hint, count_digression
from voice.forms.corrections import reject_field, report_objection
from voice.forms.estimates import get_spoken_text
from voice.forms.events import Recheck
from voice.forms.hearings import Parse
from voice.forms.parse_result import ParseContext, ParseResult
from voice.forms.recheck_parser import RecheckAnswer, RecheckParser, is_neither, substitute_option
from voice.forms.rechecks import MAX_RECHECKS, select_recheck
from voice.forms.rivals import measure_hearing
from voice.forms.state import DialogueState
from voice.hearing import Utterance, Word

OPTION_KEYS = ("1", "2")
# Few of the errors in a short answer turn one option into the other.
_SELECTION_ERROR_SHARE = 0.25
_MIN_SELECTION_ERROR = 0.03
"""An inattentive caller picks an option when neither is right."""
_MAX_JOINS = 6
"""Per call. A join refunds a recheck, so continuous background speech would never exhaust them."""


def can_answer_recheck(state: DialogueState, utterance: Utterance) -> bool:
    """Words that began before the question continue the previous answer: a code's last digit."""
    return state.question.recheck is not None and not state.is_early(utterance)


def apply_recheck_parser(
    state: DialogueState, parse: Parse, utterance: Utterance, result: ParseResult
) -> ParseResult:
    """Return `result`, with the turn parsed as the answer to the current recheck, if any."""
    if not can_answer_recheck(state, utterance):
        return result
    parser = _create_parser(state, parse, result.context)
    return parser.apply_answer([w.text for w in utterance.words], result) if parser else result


def join_split_answer(state: DialogueState, utterance: Utterance) -> Utterance:
    """Reopen the last recheck if `utterance` continues its dictation after a long pause."""
    unfinished, state.unfinished_recheck = state.unfinished_recheck, None
    if not (unfinished and state.is_early(utterance)) or state.joined_turn_count >= _MAX_JOINS:
        return utterance
    state.joined_turn_count += 1
    state.question, start = unfinished
    gate, name = state.gate, state.question.topic
    gate.rechecks[name] = gate.rechecks[name][:-1]
    gate.end_read_back()
    state.response.question_start_s = -math.inf
    return Utterance(start.words + utterance.words)


def propose_recheck_answer(
    state: DialogueState, parse: Parse, utterance: Utterance, result: ParseResult
) -> bool:
    """Return False if the turn does not answer the current recheck."""
    parser, words = _create_parser(state, parse, result.context), utterance.words
    if not parser or not (answer := parser.parse_answer([word.text for word in words])):
        return False
    proposal = answer.proposal
    evidence = words[proposal.words.start : proposal.words.stop]
    error = state.gate.policy.estimate_error(proposal, evidence)
    if answer.is_selection:
        _propose_selection(state, answer, evidence, error)
        return True
    if parser.recheck.options and is_neither([word.text for word in words]):
        _exclude_options(state, parser.recheck)
    hearing = measure_hearing(parser.spec, proposal, words, error, answer.scope, parser.parse_value)
    state.gate.propose(proposal, evidence, replace(hearing, purpose="recheck"))
    report_objection(state, proposal.field)
    return True


def resolve_recheck(
    state: DialogueState, utterance: Utterance, result: ParseResult, *, is_answered: bool
) -> None:
    """Record that the current recheck has had its turn."""
    gate, question, name = state.gate, state.question, state.question.topic
    if not (recheck := question.recheck):
        return
    is_digression = bool(result.danger or result.is_danger_suspected or result.proposals)
    if state.is_early(utterance) or (is_digression and not is_answered):
        count_digression(state)
        return
    state.digression_count = 0
    gate.record_recheck(name, recheck)
    if is_answered:
        return
    if recheck.options and (result.answer == "no" or is_neither(utterance.text.split())):
        _exclude_options(state, recheck)
        state.response.add_prompts(prompts.SORRY)
    elif "cannot_say" in result.intents:
        _drop_unknown_part(state, recheck.part)
        state.response.add_prompts(prompts.NO_PROBLEM)
    else:
        if result.is_unfinished and not recheck.options:
            state.unfinished_recheck = question, utterance
        is_yes = bool(recheck.options) and result.answer == "yes"
        state.response.add_prompts(prompts.NEED_CHOICE if is_yes else prompts.MISSED_THAT)
        add_audio_hint(state)
        has_rechecks_left = len(gate.rechecks[name]) < MAX_RECHECKS
        if recheck.options and question.method != "keypad" and has_rechecks_left:
            state.follow_up = replace(question, method="keypad")


def apply_recheck_keys(state: DialogueState, digits: str) -> bool:
    """Return False if `digits` are a value, which is to be entered as for any other question."""
    gate, question, name = state.gate, state.question, state.question.topic
    if not (recheck := question.recheck) or (known := gate.get_value(name)) is None:
        return False
    spec = state.form[name]
    gate.record_recheck(name, recheck)
    if recheck.options and digits in OPTION_KEYS:
        option = recheck.options[OPTION_KEYS.index(digits)]
        _propose_selection(state, substitute_option(spec, recheck, known, option, range(0)), (), 0)
    elif recheck.options and len(digits) == 1:
        _exclude_options(state, recheck)
        state.response.add_prompts(prompts.SORRY)
    elif is_keyed_tail(state, digits):
        _propose_selection(state, substitute_option(spec, recheck, known, digits, range(0)), (), 0)
    elif (spec.key_count or (question.method == "keypad" and not recheck.options)) and (
        spec.parse_keys(digits, question, known) is not None
    ):
        gate.update_estimate(name, gate.get_estimate(name).discard_part(recheck.part))
        return False
    else:
        state.response.add_prompts(prompts.MISSED_THAT)
    withdraw_rejected_value(state, name)
    return True


def is_keyed_tail(state: DialogueState, digits: str) -> bool:
    """Return whether `digits` are as many as the last digits that the recheck asks for."""
    recheck, name = state.question.recheck, state.question.topic
    if not recheck or recheck.options or not recheck.offset:
        return False
    code = get_spoken_text(state.form[name], str(state.gate.get_value(name)))
    return len(digits) == len(code) - recheck.offset


def withdraw_rejected_value(state: DialogueState, name: str) -> None:
    """Start another attempt if the only step left is to read back a value that was rejected."""
    gate, entry = state.gate, state.gate.get_entry(name)
    if not entry or entry.value is None or entry.state != "needs_confirmation":
        return
    is_rejected = name not in state.rejected_fields and gate.get_estimate(name).is_rejected(
        entry.value
    )
    if is_rejected and not select_recheck(gate, name):
        state.follow_up = None
        reject_field(state, name)


def _create_parser(
    state: DialogueState, parse: Parse, context: ParseContext
) -> RecheckParser | None:
    question = state.question
    if not question.recheck or (known := state.gate.get_value(question.topic)) is None:
        return None
    return RecheckParser(state.form[question.topic], question.recheck, known, context, parse)


def _propose_selection(
    state: DialogueState, answer: RecheckAnswer, evidence: tuple[Word, ...], word_error: float
) -> None:
    proposal, error = (
        answer.proposal,
        max(word_error * _SELECTION_ERROR_SHARE, _MIN_SELECTION_ERROR),
    )
    hearing = measure_hearing(state.form[proposal.field], proposal, (), error, answer.scope)
    state.gate.propose(proposal, evidence, replace(hearing, purpose="selection"))
    report_objection(state, proposal.field)


def _drop_unknown_part(state: DialogueState, part: str) -> None:
    """A caller who does not know a part did not say it. It stays if the value needs it."""
    name = state.question.topic
    spec, known = state.form[name], state.gate.get_value(name)
    if not part or known is None or name in state.gate.candidates:
        return
    if not spec.get_missing_parts(spec.clear_part(known, part)):
        state.gate.clear_part(name, part)
        state.answered.add((name, spec.get_question_part(part)))


def _exclude_options(state: DialogueState, recheck: Recheck) -> None:
    gate, name = state.gate, state.question.topic
    if (known := gate.get_value(name)) is not None:
        gate.update_estimate(name, gate.get_estimate(name).reject_options(known, recheck))
