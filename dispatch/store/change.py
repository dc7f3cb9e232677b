"""A transaction on one request: its row, history, alarms and webhook messages commit together."""

import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import inspect, select, update
from sqlalchemy.orm import Session

from dispatch.backend import BackendError
from dispatch.fields import FieldName
from dispatch.position import Parts
from dispatch.store.database import Database
from dispatch.store.messages import enqueue_messages
from dispatch.store.moves import record_move
from dispatch.store.revisions import check_revision
from dispatch.store.search import build_search_text
from dispatch.store.tables import (
    FINISHED_STATUSES,
    AlarmCause,
    AlarmRow,
    HistoryRow,
    Priority,
    RequestRow,
    Role,
    Status,
)
from dispatch.store.transitions import TRANSITIONS, Author, Topic, TransitionName
from voice.forms.events import FieldView

CALLER = "Caller"
AGENT = "Agent"
SERVICE_FIELDS = ("problem", "tow", "service")
PRE_ARRIVAL_STATUSES = ("received", "assigned", "en_route")
CLOCK_TOLERANCE = timedelta(seconds=30)
"""A stored time further ahead than this means that the clock has stepped back."""


class NotFoundError(BackendError):
    pass


def get_display_text(field: FieldView | None) -> str | None:
    if field is None:
        return None
    return "unknown" if field.state == "unknown" else field.text


def get_parts(field: FieldView | None) -> Parts:
    return field.value if field and isinstance(field.value, dict) else {}


def has_same_value(first: FieldView | None, second: FieldView) -> bool:
    if first is None:
        return False
    return (first.value, get_display_text(first)) == (second.value, get_display_text(second))


class Change:
    """Holds the request's row lock. Call `finish` before the transaction commits."""

    def __init__(self, session: Session, row: RequestRow, actor: str, now: datetime) -> None:
        self.session = session
        self.row = row
        self.actor = actor
        self.role: Role | Literal["agent"] = "agent"
        self.now = now
        self.seen_revision: int | None = None
        """The revision that the actor read, or `None` to skip conflict detection."""
        self._initial_state = self._snapshot_row()
        self._changed_aspects: set[str] = set()
        self._topics: list[Topic] = []

    @classmethod
    def lock(cls, session: Session, request_id: str, actor: str, now: datetime) -> Change:
        row = session.get(RequestRow, request_id, with_for_update=True, populate_existing=True)
        if row is None:
            raise NotFoundError("There is no such job.")
        return cls(session, row, actor, now)

    @property
    def is_job(self) -> bool:
        return self.row.is_job

    @property
    def is_finished(self) -> bool:
        return self.row.is_finished

    def get_field(self, name: FieldName) -> FieldView | None:
        stored = self.row.fields.get(name)
        return FieldView.model_validate(stored) if stored else None

    def get_minutes_away(self) -> int | None:
        row = self.row
        if not row.arrives_at or row.arrives_at <= self.now or row.is_finished:
            return None
        if row.arrival_set_at and row.arrival_set_at > self.now + CLOCK_TOLERANCE:
            return None
        remaining = row.arrives_at - max(self.now, row.arrival_set_at or self.now)
        return math.ceil(remaining / timedelta(minutes=1))

    def has_changed_since(self, revision: int, aspect: str) -> bool:
        return self.row.revised.get(aspect, 0) > revision

    def mark_changed(self, aspect: str) -> None:
        self._changed_aspects.add(aspect)

    def check(self, name: TransitionName) -> None:
        """Raise `ConflictError` if the transition is refused."""
        transition = TRANSITIONS[name]
        for guard in transition.guards:
            guard(self.row, Author(self.actor, self.role))
        if self.seen_revision is not None:
            check_revision(self.session, self.row, self.seen_revision, transition.depends_on)

    def apply(
        self,
        name: TransitionName,
        *,
        field: FieldName | None = None,
        before: str | None = None,
        after: str | None = None,
        alarm_detail: str | None = None,
    ) -> AlarmRow | None:
        """Check and record a transition, and return its alarm. Call it before changing the row.

        `before` and `after` go to the history, and to the alarm unless `alarm_detail` is given.
        """
        self.check(name)
        transition = TRANSITIONS[name]
        self._changed_aspects.update(transition.changes)
        if transition.history:
            self.add_history(transition.history, field=field, before=before, after=after)
        is_published = self.is_job or transition.topic == "job.created"
        if transition.topic and is_published and transition.topic not in self._topics:
            self._topics.append(transition.topic)
        for cause in (*transition.acknowledges, *transition.withdraws):
            for alarm in self.row.list_open_alarms(cause):
                self.end_alarm(alarm, is_acknowledged=cause in transition.acknowledges)
        author = Author(self.actor, self.role)
        if transition.alarm and transition.alarm_condition(self.row, author):
            detail = after if alarm_detail is None else alarm_detail or None
            open_details = [alarm.detail for alarm in self.row.list_open_alarms(transition.alarm)]
            if not (transition.coalesces and detail in open_details):
                return self._raise_alarm(transition.alarm, detail, before)
        return None

    def add_history(
        self,
        action: str,
        *,
        field: FieldName | None = None,
        before: str | None = None,
        after: str | None = None,
    ) -> None:
        self.session.add(
            HistoryRow(
                request_id=self.row.id,
                at=self.now,
                actor=self.actor,
                action=action,
                field=field,
                before=before,
                after=after,
            )
        )
        self.mark_changed("history")

    def end_alarm(self, alarm: AlarmRow, *, is_acknowledged: bool) -> None:
        alarm.ended_at = self.now
        alarm.acknowledged_by = self.actor if is_acknowledged else None
        self.mark_changed("alarms")

    def set_field(self, new_field: FieldView, *, record_history: bool) -> None:
        """Store a field and resolve any dispute over it."""
        row, name, old_field = self.row, new_field.name, self.get_field(new_field.name)
        if new_field.state == "unknown":
            new_field = new_field.model_copy(update={"value": None, "text": ""})
        if new_field == old_field and name not in row.disputed:
            return
        is_same = has_same_value(old_field, new_field)
        before, after = get_display_text(old_field), get_display_text(new_field)
        if not record_history:
            self.apply("store_field")
        elif is_same:
            self.apply("confirm_field", field=name, after=after)
        else:
            self.apply("change_field", field=name, before=before, after=after)
        if name == "location" and self.is_job:
            self.apply("settle_location")
            old_parts, new_parts = get_parts(old_field), get_parts(new_field)
            record_move(self, old_parts, new_parts, before=before, after=after)
        elif name in SERVICE_FIELDS and not is_same:
            self.apply("change_service", before=before, after=after)
        row.fields = {**row.fields, name: new_field.model_dump(mode="json")}
        row.disputed = [other for other in row.disputed if other != name]
        self._set_heard_field(name, None)
        row.heard = True
        self.mark_changed(name)
        if self.role == "agent" and not is_same:
            self.mark_changed(f"call:{name}")

    def dispute(self, name: FieldName, heard: FieldView | None = None) -> None:
        """Mark a field as disputed. `heard` is the caller's unconfirmed value, if there is one."""
        row, stored = self.row, self.row.heard_fields.get(name)
        heard_text = get_display_text(heard)
        is_repeat = heard_text == get_display_text(stored and FieldView.model_validate(stored))
        if name not in row.disputed or (heard and not is_repeat):
            self.apply(
                "dispute_location" if name == "location" else "dispute",
                field=name,
                before=get_display_text(self.get_field(name)),
                after=heard_text,
            )
            row.disputed = list(dict.fromkeys([*row.disputed, name]))
            self.mark_changed(name)
        self._set_heard_field(name, heard)

    def set_status(self, transition: TransitionName, status: Status) -> None:
        row = self.row
        self.apply(transition, before=row.status, after=status, alarm_detail=row.truck or "")
        if status in FINISHED_STATUSES:
            row.finished_from = row.status
            if not self.is_job:
                row.callback_reason = None
        if status == "received":
            row.truck = None
        if status == "received" or status not in PRE_ARRIVAL_STATUSES:
            row.arrives_at = row.arrival_set_at = None
        if status == "on_scene":
            row.on_scene_at = row.on_scene_at or self.now
        elif status in PRE_ARRIVAL_STATUSES:
            row.on_scene_at = None
        row.status = status

    def cancel(self) -> None:
        if self.row.status != "cancelled":
            self.set_status("cancel", "cancelled")
            self.row.callback_reason = None

    def drop_arrival(self) -> None:
        if self.row.arrives_at:
            self.apply("drop_arrival")
            self.row.arrives_at = self.row.arrival_set_at = None

    def mark_urgent(self, reason: str | None = None) -> None:
        self.apply("report_danger", after=reason)
        self.row.urgent = self.row.heard = True

    def request_callback(self, reason: str) -> None:
        if self.row.callback_reason != reason:
            self.apply("request_callback" if self.is_job else "create_card", after=reason)
            self.row.callback_reason = reason
        if not self.is_job:
            self.row.status = "call_back"

    def clear_callback(self) -> None:
        """The caller is connected again, so a card becomes a call in progress."""
        self.row.callback_reason = None
        if self.row.status == "call_back":
            self.row.status = "in_call"

    def create_job(self) -> None:
        row, reference = self.row, self._allocate_reference()
        transition: TransitionName = "create_job" if self.role == "agent" else "dispatch"
        detail = ""
        if self.is_finished and row.claimed_by:
            detail = f"{row.claimed_by} had closed this request while the caller was confirming it"
        self.apply(transition, after=reference, alarm_detail=detail)
        row.reference = row.held_reference = reference
        row.dispatched_at, row.status, row.callback_reason = self.now, "received", None
        row.heard = True

    def absorb(self, other: Change) -> None:
        """Take over the history, alarms and flags of `other`, and delete its row."""
        row, source = self.row, other.row
        self.session.flush()
        for table in (HistoryRow, AlarmRow):
            statement = update(table).where(table.request_id == source.id)
            self.session.execute(statement.values(request_id=row.id))
        for expired_row in (row, source):
            self.session.expire(expired_row, ["alarms"])
        row.dispatcher_notes = f"{row.dispatcher_notes}\n{source.dispatcher_notes}".strip()
        if source.urgent and not row.urgent:
            self.apply("inherit_urgency")
            row.urgent = True
        if source.callback_reason:
            self.request_callback(source.callback_reason)
        self.mark_changed("alarms")
        # Otherwise its fields and audio would survive an erasure of this request.
        self.session.delete(source)
        self.session.flush()

    def finish(self) -> None:
        row = self.row
        is_unchanged = not self._changed_aspects and self._snapshot_row() == self._initial_state
        if is_unchanged or inspect(row).deleted:
            return
        if row.erased_at:
            row.alarms, row.heard_fields, row.dispatcher_notes = [], {}, ""
        row.revision += 1
        row.revised = row.revised | dict.fromkeys(self._changed_aspects, row.revision)
        needs_dispatcher = bool(row.callback_reason) or row.delivery == "failed"
        row.priority = _compute_priority(row, needs_dispatcher)
        is_open = row.listed and (needs_dispatcher or not self.is_finished)
        is_open |= row.priority == Priority.ALARM
        row.closed_at = None if is_open else row.closed_at or self.now
        row.search = build_search_text(row)
        enqueue_messages(self.session, row, self._topics, self.actor, self.now)
        self._topics = []

    def _raise_alarm(self, cause: AlarmCause, detail: str | None, previous: str | None) -> AlarmRow:
        alarm = AlarmRow(
            cause=cause, detail=detail, previous=previous, raised_at=self.now, raised_by=self.actor
        )
        self.row.alarms.append(alarm)
        self.mark_changed("alarms")
        self.mark_changed(f"alarm:{cause}")
        return alarm

    def _set_heard_field(self, name: FieldName, heard: FieldView | None) -> None:
        others = {key: value for key, value in self.row.heard_fields.items() if key != name}
        self.row.heard_fields = others | ({name: heard.model_dump(mode="json")} if heard else {})

    def _allocate_reference(self) -> str:
        for _ in range(200):
            reference = str(100_000 + secrets.randbelow(900_000))
            holder_query = select(RequestRow.id).where(RequestRow.held_reference == reference)
            if self.session.scalar(holder_query) is None:
                return reference
        raise BackendError("every reference is in use")

    def _snapshot_row(self) -> list[object]:
        return [getattr(self.row, column.key) for column in RequestRow.__table__.columns]


def _compute_priority(row: RequestRow, needs_dispatcher: bool) -> Priority:
    if row.list_open_alarms():
        return Priority.ALARM
    is_active = row.urgent or row.live
    if not row.is_job:
        return Priority.ACTIVE_CARD if is_active else Priority.CARD
    return Priority.FLAGGED_JOB if is_active or needs_dispatcher or row.disputed else Priority.JOB


@contextmanager
def change_request(database: Database, request_id: str, actor: str) -> Iterator[Change]:
    with database.write() as session:
        change = Change.lock(session, request_id, actor, database.now())
        yield change
        change.finish()
