"""Applies one of a call's writes to its request."""

import io
from collections.abc import Sequence

import numpy as np
import soundfile

from dispatch.events import (
    CallbackNeeded,
    CallEnded,
    CallEvent,
    CallStarted,
    Dispatched,
    MarkedUrgent,
)
from dispatch.fields import FORM
from dispatch.store import calls
from dispatch.store.change import AGENT, CALLER, Change, get_display_text, has_same_value
from dispatch.store.tables import CallRow, ClipRow, EventRow
from dispatch.writes import Amendment, Cancellation, Clip, Dispute, Write
from health.scores import SAMPLE_RATE
from voice.events import CallerSaid
from voice.forms.events import FieldChanged, FieldView

LATE_CANCELLATION_REASON = "The caller asked to cancel before the latest change to this request"


def apply_write(
    change: Change, call: CallRow, write: Write, *, is_late: bool = False, is_stale: bool = False
) -> None:
    """`is_late`: the call is over. `is_stale`: a later call has joined the request since."""
    match write:
        case Clip():
            _save_clip(change, write)
        case Dispute() if change.is_job:
            is_new = write.heard and not has_same_value(change.get_field(write.field), write.heard)
            change.dispute(write.field, write.heard if is_new else None)
        case Amendment() if change.is_job:
            for field in write.fields:
                is_refused = is_stale or change.is_finished
                if is_refused or not calls.apply_call_field(change, call, field):
                    dispute_differences(change, [field])
        case Cancellation() if not change.is_finished:
            if is_stale or (is_late and change.has_changed_since(call.seen_revision, "progress")):
                _request_callback(change, LATE_CANCELLATION_REASON)
            else:
                change.cancel()
        case Dispute() | Amendment() | Cancellation():
            pass
        case _:
            _apply_event(change, call, write, is_stale=is_stale)
            # Added one by one, because notes are merged against the call's earlier events.
            body = write.model_dump(mode="json")
            change.session.add(EventRow(call_id=call.id, type=write.type, at=change.now, body=body))


def dispute_differences(change: Change, fields: Sequence[FieldView]) -> None:
    """Dispute each of the job's fields for which the call has another value."""
    for field in fields:
        is_value = field.value is not None and field.name != FORM.notes_field
        if is_value and not has_same_value(change.get_field(field.name), field):
            change.dispute(field.name, field)


def _apply_event(change: Change, call: CallRow, event: CallEvent, *, is_stale: bool) -> None:
    match event:
        case CallStarted():
            call.scorer = event.scorer
        case CallerSaid() if event.text.strip():
            change.row.heard = True
        case FieldChanged():
            _apply_field(change, call, event.field, is_stale=is_stale)
        case MarkedUrgent():
            change.mark_urgent(event.reason)
        case Dispatched():
            call.unannounced, call.knows_job = False, True
        case CallbackNeeded():
            _request_callback(change, event.reason)
        case CallEnded() if call.outcome is None:
            call.ended_at, call.outcome = change.now, event.outcome
            call.ended_deliberately = event.is_deliberate
            change.row.heard |= event.outcome != "empty"
            if event.outcome == "cancelled" and not (
                change.is_finished or change.row.callback_reason
            ):
                _request_callback(change, "The caller believes that the request is cancelled")
            calls.detach_call(change, call, event.reason or "The call ended")


def _apply_field(change: Change, call: CallRow, field: FieldView, *, is_stale: bool) -> None:
    # A note replaces nothing, so it needs no read-back and no amendment.
    if field.name == FORM.notes_field:
        calls.apply_call_field(change, call, field)
    elif change.is_job:
        # A call that knows of the job sends its own disputes and amendments.
        if not call.knows_job and field.verified_by != "dispatcher":
            dispute_differences(change, [field])
    elif (is_stale and change.get_field(field.name)) or not calls.apply_call_field(
        change, call, field
    ):
        change.add_history("heard", field=field.name, after=get_display_text(field))


def _request_callback(change: Change, reason: str) -> None:
    change.row.heard = change.row.listed = True
    change.actor = AGENT
    change.request_callback(reason)
    change.actor = CALLER


def _save_clip(change: Change, clip: Clip) -> None:
    wav = io.BytesIO()
    soundfile.write(wav, np.frombuffer(clip.pcm, np.int16), SAMPLE_RATE, format="WAV")
    change.mark_changed("clips")
    change.session.merge(
        ClipRow(request_id=change.row.id, field=clip.field, saved_at=change.now, wav=wav.getvalue())
    )
