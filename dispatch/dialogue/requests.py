"""Handles what a caller says about the call or the job, rather than about a field."""

from typing import TYPE_CHECKING

from dispatch.dialogue import joining, prompts, safety, topics
from dispatch.dialogue.state import RoadsideState
from voice.forms import prompts as common
from voice.forms.attempts import MAX_DIGRESSIONS
from voice.forms.cancellation import CANCEL_QUESTION
from voice.forms.parse_result import ParseResult
from voice.forms.response import CANCEL, Step
from voice.forms.topic import MAX_ATTEMPTS
from voice.gate import is_sure_yes
from voice.hearing import Utterance

if TYPE_CHECKING:
    from dispatch.dialogue.policy import Dialogue


def reply_to_remarks(state: RoadsideState, result: ParseResult) -> None:
    """Answer the turn's questions, and acknowledge its notes."""
    intents = result.intents
    replies = [reply for intent, reply in prompts.REPLIES.items() if intent in intents]
    if "status" in intents and state.job:
        replies += prompts.describe_status(state.job)
    elif "status" in intents and "existing_request" not in intents:
        # The turn's yes may be about to send the request.
        replies += [common.NOT_SENT_YET] * (result.answer != "yes") + [prompts.NO_ARRIVAL_TIME]
    if "clarify" in intents:
        replies.append(prompts.EXPLANATIONS.get(state.question.topic, prompts.EXPLANATION))
    is_explained = intents or result.danger or result.is_danger_suspected
    if result.notes and not is_explained:
        replies.append(common.NOTED)
    state.response.add_required_prompts(*replies)


def handle_intents(
    dialogue: Dialogue, utterance: Utterance, result: ParseResult, *, is_about_fields: bool
) -> Step | None:
    """Handle the intents that are valid in reply to any question."""
    state, intents, topic = dialogue.state, result.intents, dialogue.state.question.topic
    spoken_fields = {name for name, entry in state.gate.entries.items() if entry.evidence}
    if "wrong_number" in intents and not (state.job or state.is_urgent or is_about_fields):
        is_certain = "wrong_number" in result.explicit_intents or topic == "needs_help"
        if is_certain and spoken_fields <= {"callback", "notes"}:
            return end_wrong_number(state)
        if topic != "needs_help":
            return dialogue.ask(topics.NEEDS_HELP)
    state.intends_to_cancel |= "cancel" in intents
    if result.reference and not state.job:
        return joining.quote_reference(dialogue, result.reference)
    asks_to_cancel = "cancel" in intents and topic != "cancel"
    if state.join.needs_number and not state.handover and intents & {"cancel", "existing_request"}:
        return None if is_about_fields else dialogue.handle_dialogue_intents(frozenset({"repeat"}))
    # A cancellation with nothing to cancel is about an earlier call.
    is_about_earlier_call = "existing_request" in intents or (
        asks_to_cancel and state.gate.entries.keys() <= {"notes"}
    )
    if is_about_earlier_call and not (state.job or state.handover) and topic != "reference":
        if topic == "safety" and result.answer == "yes":
            safety.resolve_safety(state, utterance, result)
        return joining.start_join(dialogue)
    if asks_to_cancel:
        return dialogue.ask(CANCEL_QUESTION)
    if is_about_fields:
        return None
    # A "no" that began before "anything else?" is about the job that was just announced.
    is_early_no = result.answer == "no" and state.is_early(utterance)
    is_bare_wait = (
        "opens_with_wait" in result.cues and not result.notes and intents <= {"hold", "goodbye"}
    )
    if topic == "anything_else" and is_bare_wait:
        return None if is_early_no else _handle_side_request(dialogue, frozenset({"hold"}))
    if "goodbye" in intents and state.job and intents & {*prompts.REPLIES, "status", "automated"}:
        return dialogue.advance()  # the reply may prompt another question
    if "goodbye" in intents and state.job and not state.disputed_fields and topic != "cancel":
        return None if is_early_no and len(utterance.words) <= 2 else dialogue.say_goodbye()
    is_reference_request = topic == "anything_else" and "repeat" in intents
    if result.answer != "unclear" and state.question.is_yes_or_no and not is_reference_request:
        return None
    return _handle_side_request(dialogue, intents)


def resolve_topic(
    dialogue: Dialogue, utterance: Utterance, result: ParseResult, *, has_changes: bool
) -> Step | None:
    """Evaluate the answer to a question that is not about a field."""
    state, topic = dialogue.state, dialogue.state.question.topic
    if state.question.field or (has_changes and topic != "safety"):
        return None
    if topic == "reference":
        return joining.retry_reference(dialogue, is_unavailable="cannot_say" in result.intents)
    if topic == "safety":
        safety.resolve_safety(state, utterance, result)
    elif result.danger or state.is_safety_check_due:
        return None
    elif topic == "needs_help" and result.answer == "no":
        is_sure = is_sure_yes(utterance.words, state.gate.policy.limits)
        return end_wrong_number(state) if is_sure and not state.is_early(utterance) else None
    elif topic == "anything_else" and dialogue.select_question() is None:
        return _resolve_closing(dialogue, utterance, result)
    return None


def _handle_side_request(dialogue: Dialogue, intents: frozenset[str]) -> Step | None:
    state = dialogue.state
    if state.question.topic == "safety" and state.digression_count >= MAX_DIGRESSIONS:
        return None  # from here on, a digression counts as an unclear answer
    is_repeat = "repeat" in intents and not intents & {"hold", "change"}
    if is_repeat and state.job and not state.disputed_fields:
        state.response.add_prompts(*prompts.announce_job(state.job))
    return dialogue.handle_dialogue_intents(intents)


def _resolve_closing(dialogue: Dialogue, utterance: Utterance, result: ParseResult) -> Step | None:
    """Evaluate the answer to "Is there anything else?"."""
    state = dialogue.state
    if result.notes or result.intents - {"goodbye"}:
        return None
    state.failure_counts["anything_else"] += 1
    if state.failure_counts["anything_else"] > MAX_ATTEMPTS:
        return dialogue.say_goodbye()
    if result.answer == "yes" and not state.is_early(utterance):
        state.failure_counts["anything_else"] = 0
        return Step((prompts.GO_AHEAD,))
    return dialogue.say_goodbye() if result.answer == "no" else None


def end_wrong_number(state: RoadsideState) -> Step:
    """A cancellation, so that the call is on record and nobody is asked to call back."""
    state.closing = prompts.WRONG_NUMBER
    return Step(action=CANCEL)
