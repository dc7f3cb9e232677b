"""The caller's changes to a job. Each is stored as soon as it is confirmed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dispatch.backend import Request
from dispatch.dialogue import prompts
from dispatch.dialogue.state import RoadsideState
from voice.forms.events import FieldView
from voice.forms.response import Step

if TYPE_CHECKING:
    from dispatch.dialogue.policy import Dialogue


def list_unsubmitted_fields(state: RoadsideState) -> list[str]:
    """Return the disputed fields whose current entries have not been sent to the store."""
    if not state.job or state.is_cancelled:
        return []
    return [
        name
        for name in state.form.specs
        if name in state.disputed_fields
        and state.gate.get_entry(name) != state.submitted_entries.get(name)
    ]


def list_confirmed_changes(state: RoadsideState) -> list[str]:
    return [
        name
        for name in list_unsubmitted_fields(state)
        if state.gate.is_settled(name) and name not in state.rejected_fields
    ]


def submit_changes(dialogue: Dialogue) -> tuple[FieldView, ...]:
    """Return the fields for an amendment, and mark them as sent.

    Once nothing is left to ask, they include the fields that are never read back.
    """
    state, entries = dialogue.state, dialogue.gate.entries
    if dialogue.select_question() or state.handover:
        names = list_confirmed_changes(state)
    else:
        names = [view.name for view in state.gate.release() if view.name in state.disputed_fields]
    state.submitted_entries |= {name: entries[name] for name in names}
    return tuple(entries[name].to_view() for name in names)


def handle_amended(dialogue: Dialogue, changes: Sequence[FieldView], request: Request) -> Step:
    state, job = dialogue.state, request.job
    if job and job.status == "cancelled":
        return dialogue.handle_cancelled()
    state.job = job or state.job
    if dialogue.is_job_closed:
        return dialogue.advance()
    stored_values = {view.name: view.value for view in request.fields}
    if any(stored_values.get(view.name) != view.value for view in changes):
        reason = "The caller's change conflicts with a dispatcher's"
        return dialogue.hand_over(reason, prompts.CHANGE_CONFLICTS)
    names = [view.name for view in changes]
    for name in names:
        state.submitted_entries.pop(name)
    state.disputed_fields -= set(names)
    if not list_unsubmitted_fields(state):
        has_changed = state.record_job_values()
        return dialogue.handle_submitted(prompts.UPDATED if has_changed else prompts.UNCHANGED)
    values = state.gate.get_values()
    changed = [name for name in names if values.get(name) != state.job_values.get(name)]
    state.response.add_prompts(*(prompts.announce_change(state.form[name]) for name in changed))
    return dialogue.advance()
