"""Loads a stored request into the dialogue, and merges it with what this call has heard."""

from collections.abc import Sequence

from dispatch.backend import Request
from dispatch.dialogue import topics
from dispatch.dialogue.state import RoadsideState
from dispatch.events import Dispatched
from dispatch.values import GPS_PARTS, Location
from voice.forms.entries import Entry
from voice.forms.events import FieldView
from voice.forms.parse_result import Proposal


def adopt_request(state: RoadsideState, request: Request, *, keeps_edits: bool) -> None:
    """Replace the fields with the stored ones. Where this call differs, that is read back.

    With `keeps_edits`, a dispatcher's value replaces this call's with no read-back.
    """
    gate, stored = state.gate, {view.name: view for view in request.fields}
    edited = {name for name, view in stored.items() if view.verified_by == "dispatcher"}
    own_entries = [
        entry
        for name, entry in gate.entries.items()
        # The store has already merged this call's notes.
        if name != state.form.notes_field
        and entry.value not in (None, state.restored_values.get(name))
        and not (keeps_edits and name in edited)
    ]
    _restore_request(state, request)
    for entry in own_entries:
        if entry.name in stored:
            _propose_entry(state, entry)
        elif request.job:
            state.disputed_fields.add(entry.name)
            state.job_values.pop(entry.name, None)
    state.record_field_changes()
    for name, heard in request.disputes.items():
        if name in state.disputed_fields:
            continue
        if not (heard and _propose_entry(state, Entry.from_view(state.form[name], heard))):
            gate.revoke(name, "questioned in an earlier call")
    state.record_field_changes()


def restore_edits(state: RoadsideState, request: Request) -> list[str]:
    """Apply the dispatchers' edits that are new to this call, and return the fields' names."""
    edits = [
        view
        for view in request.fields
        if view.verified_by == "dispatcher" and view.model_dump_json() not in state.restored_views
    ]
    _restore_fields(state, edits)
    state.seen_revision = request.revision
    return [view.name for view in edits]


def _restore_request(state: RoadsideState, request: Request) -> None:
    gate = state.gate
    if request.job:
        # It precedes the restored fields, which the store would otherwise take for the caller's.
        state.emit(Dispatched(reference=request.job.reference))
    _restore_fields(state, request.fields)
    state.seen_revision, state.has_contact = request.revision, True
    state.is_urgent |= request.urgent
    state.job, gate.is_submitted = request.job, request.job is not None
    if request.job:
        state.record_job_values()
    elif (location := gate.entries.get("location")) and location.verified_by == "read_back":
        gate.revoke("location", "confirmed in an earlier call")
    if request.fields:
        state.mark_answered(topics.SAFETY)


def _restore_fields(state: RoadsideState, views: Sequence[FieldView]) -> None:
    for view in views:
        state.restore_field(view)
        state.restored_views.add(view.model_dump_json())
        state.restored_values[view.name] = value = state.gate.entries[view.name].value
        if isinstance(value, Location):
            state.anchored_location = value


def _propose_entry(state: RoadsideState, entry: Entry) -> bool:
    value, known = entry.value, state.gate.get_value(entry.name)
    if value is None or value == known:
        return False
    if isinstance(known, Location) and value == entry.spec.get_device_parts(value):
        value = known.model_copy(update={part: getattr(value, part) for part in GPS_PARTS})
    words = [word for utterance in entry.evidence for word in utterance.words]
    return state.gate.propose(Proposal(entry.name, value, range(0)), words)
