"""Decides which earlier request a call may resume or join, and merges the two."""

from datetime import datetime, timedelta

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from dispatch.backend import MAX_FAILED_JOINS_PER_CALL
from dispatch.events import CallInfo
from dispatch.fields import FORM
from dispatch.store import calls
from dispatch.store.accounts import hash_secret
from dispatch.store.call_writes import dispute_differences
from dispatch.store.change import AGENT, CALLER, Change, get_display_text, has_same_value
from dispatch.store.notes import append_notes
from dispatch.store.tables import FINISHED_STATUSES, CallRow, RequestRow
from voice.forms.events import FieldView

RESUME_TIMEOUT = timedelta(hours=1)
"""After this time the driver may have moved, and the browser may have another user."""
MAX_FAILED_JOINS_PER_HOUR = 20


def resume_dropped_request(session: Session, call: CallInfo, now: datetime) -> Change | None:
    """Return the request of the browser's last call, if that was cut off a short time ago."""
    if not call.resume_token:
        return None
    last_call = session.scalar(
        select(CallRow)
        .join(RequestRow)
        .where(CallRow.token_hash == hash_secret(call.resume_token))
        .where(RequestRow.is_test == call.is_test, RequestRow.listed)
        .order_by(CallRow.started_at.desc())
        .limit(1)
    )
    if not last_call or last_call.ended_deliberately:
        return None
    if now - last_call.heartbeat_at > RESUME_TIMEOUT:
        return None
    change = Change.lock(session, last_call.request_id, CALLER, now)
    if change.is_finished:
        return None
    calls.resume_request(change)
    change.add_history("resumed")
    return change


def list_earlier_request_ids(current: Change, call: CallRow) -> list[str]:
    """Return the browser's other open jobs and recent cards, newest first."""
    if not call.token_hash or current.is_job:
        return []
    is_recent = CallRow.heartbeat_at > current.now - RESUME_TIMEOUT
    query = (
        select(RequestRow.id)
        .join(CallRow)
        .where(CallRow.token_hash == call.token_hash, RequestRow.id != current.row.id)
        .where(RequestRow.listed, RequestRow.status.not_in(FINISHED_STATUSES))
        .where(RequestRow.dispatched_at.is_not(None) | is_recent)
        .order_by(CallRow.started_at.desc())
    )
    return list(dict.fromkeys(current.session.scalars(query)))


def find_verified_request(
    current: Change, call: CallRow, reference: str | None, number: str | None
) -> Change | None:
    """Lock the open request that `reference` or the browser names, if the caller owns it."""
    if call.failed_joins >= MAX_FAILED_JOINS_PER_CALL:
        return None
    session = current.session
    if reference:
        query = select(RequestRow.id).where(RequestRow.held_reference == reference)
        request_ids = list(session.scalars(query))
    else:
        request_ids = list_earlier_request_ids(current, call)
    for request_id in request_ids:
        target = Change.lock(session, request_id, CALLER, current.now)
        if target.is_finished or target.row.is_test != current.row.is_test:
            continue
        callback = target.get_field("callback")
        stored_number = callback.value if callback else None
        # With no callback number, only the phone that made the request can show that it owns it.
        if call.caller_id and call.caller_id == (stored_number or target.row.caller_id):
            return target
        is_match = number and number == stored_number
        # Unlike a reference, a browser's token cannot be guessed.
        if is_match and not (reference and _is_hourly_limit_reached(current)):
            return target
    return None


def merge_request(current: Change, call: CallRow, target: Change) -> None:
    """Move the call, and all that it and the dispatchers have stored, to `target`."""
    fields = [FieldView.model_validate(field) for field in current.row.fields.values()]
    statement = update(CallRow).where(CallRow.request_id == current.row.id)
    current.session.execute(statement.values(request_id=target.row.id))
    calls.resume_request(target)
    target.absorb(current)
    target.add_history("joined", after=call.channel)
    for field in fields:
        if field.name == FORM.notes_field:
            append_notes(target, field, field.text)
        elif field.verified_by == "dispatcher":
            target.actor = AGENT
            target.set_field(field, record_history=True)
            target.mark_changed(f"edit:{field.name}")
            target.actor = CALLER
        else:
            _merge_field(target, field)


def _merge_field(target: Change, field: FieldView) -> None:
    """`field` may be from a card that the call has joined, whose row has been deleted."""
    stored = target.get_field(field.name)
    if not (target.is_job or stored):
        target.set_field(field, record_history=False)
    elif field.name == "callback" or field.state in ("incomplete", "unknown"):
        return  # The number may be a failed attempt at the join.
    elif target.is_job:
        dispute_differences(target, [field])
    elif stored and stored.verified_by != "dispatcher":
        target.set_field(field, record_history=False)
    elif not has_same_value(stored, field):
        target.add_history("heard", field=field.name, after=get_display_text(field))


def _is_hourly_limit_reached(current: Change) -> bool:
    """The limit is shared by all callers, since a guesser can vary everything that names one."""
    is_recent = CallRow.started_at > current.now - timedelta(hours=1)
    failed_join_count = current.session.scalar(
        select(func.sum(CallRow.failed_joins)).where(is_recent)
    )
    return (failed_join_count or 0) >= MAX_FAILED_JOINS_PER_HOUR
