"""Attaches a call to an earlier request, once the caller has shown that it is theirs.

That takes the request's callback number, spoken or as the caller ID, and either its reference or
the browser that made it. A failure never reveals which of the two was wrong.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from dispatch.backend import MAX_FAILED_JOINS_PER_CALL, Request
from dispatch.dialogue import prompts, restoring, topics
from dispatch.dialogue.state import RoadsideState
from voice.forms.cancellation import CANCEL_QUESTION
from voice.forms.events import FieldView
from voice.forms.response import Step
from voice.forms.topic import MAX_ATTEMPTS

if TYPE_CHECKING:
    from dispatch.dialogue.policy import Dialogue


def get_credentials(state: RoadsideState) -> tuple[str | None, str | None]:
    """Return the reference and the number, which are the arguments of `JOIN_REQUEST`."""
    number = state.gate.get_value("callback") if state.gate.is_settled("callback") else None
    return state.join.reference, number if isinstance(number, str) else None


def is_join_due(state: RoadsideState) -> bool:
    join = state.join
    reference, number = credentials = get_credentials(state)
    if state.job or state.is_cancelled or credentials in join.failed_credentials:
        return False
    if len(join.failed_credentials) >= MAX_FAILED_JOINS_PER_CALL:
        return False
    if reference:
        return bool(number or state.caller_id)
    return bool(number) and join.has_earlier_request


def start_join(dialogue: Dialogue) -> Step:
    """Handle a caller who mentions an earlier request without its reference."""
    join = dialogue.state.join
    if not join.has_earlier_request or join.failed_credentials:
        return dialogue.ask(topics.REFERENCE)
    join.needs_number = True
    return dialogue.advance()


def quote_reference(dialogue: Dialogue, reference: str) -> Step:
    join = dialogue.state.join
    join.reference, join.needs_number = reference, True
    return dialogue.advance()


def select_join_step(dialogue: Dialogue) -> Step | None:
    """Ask for the number that a pending join lacks, or fail the join if it cannot get one."""
    state, join = dialogue.state, dialogue.state.join
    if not join.needs_number or state.job or state.is_cancelled or state.handover:
        return None
    if len(join.failed_credentials) >= MAX_FAILED_JOINS_PER_CALL:
        return _hand_over(dialogue)
    entry = state.gate.get_entry("callback")
    if not join.has_asked_number:
        join.has_asked_number = True
        if state.gate.is_settled("callback") and not join.has_removed_callback:
            join.own_callback = entry
        _remove_callback(state)
        return dialogue.ask(topics.REQUEST_NUMBER)
    if entry and entry.state == "unknown":
        return _hand_over(dialogue)
    # The number is one that has already failed with this reference.
    return _retry_join(dialogue) if state.gate.is_settled("callback") else None


def handle_joined(dialogue: Dialogue, request: Request | None) -> Step:
    """`request` is None if no open request matches the credentials."""
    state, join = dialogue.state, dialogue.state.join
    if not request:
        join.failed_credentials.add(get_credentials(state))
        return _retry_join(dialogue) if join.has_asked_number else dialogue.advance()
    if join.own_callback and join.own_callback.value:
        state.gate.entries["callback"] = join.own_callback
    join.needs_number = join.has_asked_number = False
    state.gate.candidates.pop("callback", None)
    restoring.adopt_request(state, request, keeps_edits=False)
    status = prompts.describe_status(request.job) if request.job else [prompts.WELCOME_BACK]
    state.response.add_required_prompts(prompts.FOUND_REQUEST, *status)
    return dialogue.ask(CANCEL_QUESTION) if state.intends_to_cancel else dialogue.advance()


def retry_reference(dialogue: Dialogue, *, is_unavailable: bool = False) -> Step:
    failure_counts = dialogue.state.failure_counts
    failure_counts["reference"] += 1
    if is_unavailable or failure_counts["reference"] >= MAX_ATTEMPTS:
        return _hand_over(dialogue)
    return dialogue.ask(replace(topics.REFERENCE, method="keypad"))


def is_join_unfinished(state: RoadsideState) -> bool:
    is_started = state.join.needs_number or state.question.topic == "reference"
    return is_started and not (state.job or state.is_cancelled or state.handover)


def build_callback_reason(state: RoadsideState) -> str:
    """Describe the request that the caller has asked for and has not joined."""
    if reference := state.join.reference:
        verb = "cancel" if state.intends_to_cancel else "discuss"
        return f"Caller wants to {verb} request {reference}, which could not be verified"
    verb = "wants to cancel" if state.intends_to_cancel else "is asking about"
    return f"Caller {verb} an earlier request"


def _retry_join(dialogue: Dialogue) -> Step:
    state, join = dialogue.state, dialogue.state.join
    join.needs_number = join.has_asked_number = False
    if not join.reference:
        return dialogue.ask(topics.REFERENCE)
    if len(join.failed_credentials) >= MAX_FAILED_JOINS_PER_CALL:
        return _hand_over(dialogue, is_mismatch=True)
    state.response.add_prompts(prompts.NO_SUCH_REQUEST)
    return retry_reference(dialogue)


def _hand_over(dialogue: Dialogue, *, is_mismatch: bool = False) -> Step:
    state, join = dialogue.state, dialogue.state.join
    reason = build_callback_reason(state)
    if join.reference:
        # The number that was given for the request may not be where this caller can be reached.
        _remove_callback(state)
        if join.own_callback and join.own_callback.value:
            state.gate.entries["callback"] = join.own_callback
        elif state.caller_id:
            state.gate.offer_caller_id("callback", state.caller_id)
    join.reference, join.needs_number, join.has_asked_number = None, False, False
    return dialogue.hand_over(reason, *[prompts.NO_SUCH_REQUEST] * is_mismatch)


def _remove_callback(state: RoadsideState) -> None:
    """No event reports the removal, so a card keeps the last number if the call drops."""
    state.gate.restore(FieldView(name="callback", state="incomplete"))  # resets its estimate
    del state.gate.entries["callback"]
    state.join.has_removed_callback = True
    state.failure_counts["callback"] = 0
    state.rejected_fields.discard("callback")
