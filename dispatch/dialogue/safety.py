"""Stated danger gets the advice and the urgent flag. Suspected danger gets a question."""

from collections.abc import Sequence

from dispatch.dialogue import prompts, topics
from dispatch.dialogue.state import RoadsideState
from dispatch.events import MarkedUrgent
from voice.forms import prompts as common
from voice.forms.keypad import NO_KEY, YES_KEY
from voice.forms.parse_result import ParseResult
from voice.forms.slots import is_heard
from voice.forms.topic import Question
from voice.hearing import Utterance
from voice.prompt import Prompt

_MAX_SAFETY_CHECKS = 2


def respond_to_danger(state: RoadsideState, utterance: Utterance, result: ParseResult) -> None:
    """The same words in consecutive turns get the advice once."""
    is_checking = state.question == topics.SAFETY_CHECK and state.is_safety_check_due
    # An answer to the check that again suggests danger, and is not a yes, has settled it.
    is_stated = result.danger or (
        is_checking and result.is_danger_suspected and result.answer != "yes"
    )
    is_foreign = "other_language" in result.intents
    advice = [prompts.CALL_911_IN_SPANISH] * is_foreign + [prompts.CALL_911]
    if is_stated and utterance.text != state.last_danger_text:
        is_answer = state.question.topic == "safety"
        prefix = "Asked if everyone is safe: " * is_answer
        _mark_urgent(state, advice, f'{prefix}"{utterance.text}"')
    elif result.is_danger_suspected and not is_stated:
        can_ask = not (is_checking or is_foreign or state.handover or state.is_urgent)
        if can_ask and state.safety_check_count < _MAX_SAFETY_CHECKS:
            state.is_safety_check_due = True
            state.safety_check_count += 1
        else:
            state.response.add_required_prompts(*advice, first=True)
    state.last_danger_text = utterance.text if is_stated else None


def advise_if_unchecked(state: RoadsideState) -> None:
    """Replace a check that is due with the advice, because the intake is ending."""
    if state.is_safety_check_due:
        _end_check(state, is_unclear=True)


def select_safety_question(state: RoadsideState) -> Question | None:
    if ("safety", None) not in state.answered and not state.job:
        return topics.SAFETY
    is_new = not state.job or "problem" in state.disputed_fields
    is_accident = is_new and state.gate.get_value("problem") == "accident"
    return topics.INJURY_CHECK if is_accident and not state.has_checked_injuries else None


def resolve_safety(state: RoadsideState, utterance: Utterance, result: ParseResult) -> None:
    """Evaluate the answer to any question about danger."""
    if state.is_safety_check_due and state.question != topics.SAFETY_CHECK:
        return  # this answer raised the suspicion
    is_unclear = result.answer == "unclear" and not state.is_urgent
    _count_answer(state, is_unclear=is_unclear)
    if state.response.is_empty:
        apology = common.OKAY if is_heard(state, utterance, result) else common.MISSED_THAT
        state.response.add_prompts(apology if is_unclear else common.THANKS)


def resolve_safety_keys(state: RoadsideState, digits: str) -> None:
    if digits == NO_KEY:
        _mark_urgent(state, [prompts.CALL_911], "Asked if everyone is safe: keyed no")
    else:
        _count_answer(state, is_unclear=digits != YES_KEY)


def _count_answer(state: RoadsideState, *, is_unclear: bool) -> None:
    state.failure_counts["safety"] += 1
    if is_unclear and state.failure_counts["safety"] == 1 and not _is_background_check(state):
        return
    state.mark_answered(state.question)
    state.digression_count = state.failure_counts["safety"] = 0
    is_accident = state.gate.get_value("problem") == "accident"
    state.has_checked_injuries |= is_accident and state.question != topics.SAFETY
    _end_check(state, is_unclear=is_unclear)


def _end_check(state: RoadsideState, *, is_unclear: bool) -> None:
    # Without a reliable answer, assume danger: a false positive costs one prompt.
    if is_unclear and state.background_check == "likely":
        _advise_on_background(state)
    elif is_unclear and state.background_check != "suspected":
        state.response.add_required_prompts(prompts.CALL_911, first=True)
    if _is_background_check(state):
        state.background_check = "done"
    state.is_safety_check_due = False


def _is_background_check(state: RoadsideState) -> bool:
    return state.background_check in ("suspected", "likely")


def respond_to_background(state: RoadsideState, *, is_likely: bool) -> None:
    """In one call, background speech gets at most one question and one advice, and no flag."""
    if state.is_urgent:
        return
    if state.background_check == "unused" and not (state.handover or state.is_safety_check_due):
        state.is_safety_check_due = True
        state.background_check = "likely" if is_likely else "suspected"
    elif is_likely and _is_background_check(state):
        state.background_check = "likely"
    elif is_likely:
        _advise_on_background(state)


def _advise_on_background(state: RoadsideState) -> None:
    if not state.has_advised_on_background:
        state.has_advised_on_background = True
        state.response.add_required_prompts(prompts.CALL_911, first=True)


def _mark_urgent(state: RoadsideState, advice: Sequence[Prompt], reason: str) -> None:
    state.response.add_required_prompts(*advice, first=True)
    state.mark_answered(topics.SAFETY)
    state.has_checked_injuries = True
    _end_check(state, is_unclear=False)
    state.is_urgent = True
    state.emit(MarkedUrgent(reason=reason))
