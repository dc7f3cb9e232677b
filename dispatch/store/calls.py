"""A call's start, fields and end, as they affect its request."""

from datetime import datetime
from uuid import uuid4

from sqlalchemy import select
from sqlalchemy.orm import Session

from dispatch.events import CallInfo
from dispatch.fields import FORM
from dispatch.store.change import AGENT, CALLER, Change, has_same_value
from dispatch.store.notes import apply_call_notes
from dispatch.store.tables import CallRow, RequestRow
from dispatch.writes import SpoolEntry
from voice.forms.events import FieldView

STALE_CALL_REASON = "The call was cut off"


def create_request(session: Session, info: CallInfo, now: datetime) -> Change:
    row = RequestRow(
        id=uuid4().hex,
        status="in_call",
        channel=info.channel,
        caller_id=info.caller_id,
        is_test=info.is_test,
        heard=info.caller_id is not None,
        fields={},
        disputed=[],
        revised={},
        created_at=now,
    )
    session.add(row)
    session.flush()
    change = Change(session, row, CALLER, now)
    change.add_history("called", after=info.channel)
    return change


def list_other_calls(change: Change, call: CallRow) -> list[CallRow]:
    query = select(CallRow).where(CallRow.request_id == change.row.id, CallRow.id != call.id)
    return list(change.session.scalars(query))


def resume_request(change: Change) -> None:
    """Mark the request live and clear its call-back card: the caller has reconnected."""
    change.row.live = change.row.listed = True
    change.mark_changed("calls")
    if change.row.status == "call_back":
        change.clear_callback()


def is_superseded(change: Change, call: CallRow, entry: SpoolEntry) -> bool:
    """Return whether another call has resumed or joined the request since `entry` was made."""
    if entry.seen_revision:
        return change.has_changed_since(entry.seen_revision, "calls")
    # The call had never read the request. Only the clock can order it, and that may have stepped.
    return any(other.started_at > entry.at for other in list_other_calls(change, call))


def reopen_call(change: Change, call: CallRow) -> None:
    """Reopen a call that was closed as stale while its worker or the database was stalled."""
    call.ended_at = None
    change.row.live = change.row.listed = True
    if (change.row.callback_reason or "").startswith(STALE_CALL_REASON):
        change.clear_callback()
    change.add_history("reconnected")


def apply_call_field(change: Change, call: CallRow, new_field: FieldView) -> bool:
    """Store a call's field. Return `False` if it conflicts with an edit the call has not seen."""
    if new_field.name == FORM.notes_field:
        apply_call_notes(change, call, new_field)
        return True
    old_field = change.get_field(new_field.name)
    was_edited = False
    if old_field and old_field.verified_by == "dispatcher":
        was_edited = True
        if has_same_value(old_field, new_field):
            change.set_field(old_field, record_history=True)
            return True
        if new_field.verified_by == "dispatcher":
            return True  # The call is replaying an earlier edit, not the caller's input.
        if change.has_changed_since(call.seen_revision, f"edit:{new_field.name}"):
            return False
    change.set_field(new_field, record_history=change.is_job or was_edited)
    return True


def detach_call(change: Change, call: CallRow, reason: str) -> None:
    """Detach an ended call, and request a call-back if it left the request unfinished."""
    row = change.row
    change.actor = AGENT
    row.live = any(other.ended_at is None for other in list_other_calls(change, call))
    if row.live or row.callback_reason or change.is_finished:
        return
    if not change.is_job:
        row.listed = row.heard
        if row.heard:
            change.request_callback(reason)
    elif row.disputed:
        change.request_callback(f"{reason}, with a correction unsettled")
    elif call.unannounced and call.outcome != "dispatched":
        change.request_callback(f"{reason}, and the caller may not know that the job was sent")
