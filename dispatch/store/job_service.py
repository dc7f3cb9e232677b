"""Operations on a job by dispatchers and the company's system.

Concurrency is optimistic: an operation passes the revision that its author saw, and fails if an
aspect that it depends on has changed since. Changes to other aspects do not conflict.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy import delete, select, update

from dispatch.backend import BackendError, JobStatus
from dispatch.position import Parts
from dispatch.store.accounts import Actor
from dispatch.store.change import (
    PRE_ARRIVAL_STATUSES,
    Change,
    NotFoundError,
    change_request,
    get_display_text,
)
from dispatch.store.conflicts import ConflictError
from dispatch.store.database import Database
from dispatch.store.duplicates import find_duplicate_jobs
from dispatch.store.edits import Edit, apply_edit
from dispatch.store.erasure import complete_erasures, erase_request_and_cards
from dispatch.store.revisions import check_revision
from dispatch.store.tables import FINISHED_STATUSES, AlarmRow, HistoryRow, MessageRow, SwitchRow
from dispatch.store.transitions import TransitionName, get_previous_status, is_claimant
from voice.forms.events import FieldView

REOPENED_CARD_REASON = "A dispatcher reopened this card"


class JobService:
    """One actor's operations on one job."""

    def __init__(self, database: Database, job_id: str, actor: Actor) -> None:
        self._database = database
        self._job_id = job_id
        self._actor = actor

    def claim(self, *, instead_of: str | None = None) -> None:
        with self._open_change() as change:
            is_takeover = instead_of is not None and is_claimant(change.row, instead_of)
            _set_claim(change, "take_over" if is_takeover else "claim")

    def release(self) -> None:
        with self._open_change() as change:
            if change.row.claimed_by:
                change.apply("release", before=change.row.claimed_by)
                change.row.claimed_by = None

    def edit(
        self,
        field: FieldView,
        revision: int,
        *,
        base: Parts | None = None,
        keep_coordinates: bool = False,
        note: str | None = None,
    ) -> None:
        with self._open_change() as change:
            apply_edit(change, Edit(field, revision, base, keep_coordinates))
            if note and not _has_note(change, note):
                _add_note(change, note)

    def dispatch(self, revision: int, *, not_duplicate_of: Collection[str] = ()) -> None:
        """Create a job from a live call or a call-back card, if its fields pass the gate."""
        with self._open_change(revision) as change:
            change.check("dispatch")
            jobs = find_duplicate_jobs(change.session, change.row)
            if any(job.id not in not_duplicate_of for job in jobs):
                references = ", ".join(str(job.reference) for job in jobs)
                raise ConflictError(
                    f"This caller or vehicle already has a job: {references}.",
                    "duplicate",
                    duplicate_ids=[job.id for job in jobs],
                )
            _set_claim(change, "take_over")
            change.create_job()

    def update_progress(
        self,
        *,
        status: JobStatus | None = None,
        truck: str | None = None,
        minutes_away: int | None = None,
        clear_arrival: bool = False,
        note: str | None = None,
        revision: int | None = None,
    ) -> None:
        """Apply the values that are not in effect yet, so that a retry changes nothing."""
        with self._open_change(revision) as change:
            row = change.row
            if status is None and truck and row.status == "received":
                status = "assigned"
            new_status = status if status != row.status else None
            new_truck = truck if truck != row.truck else None
            is_repeat = not new_status and not new_truck
            if is_repeat and _is_repeated_arrival(change, minutes_away):
                minutes_away = None
            # A report can name the truck that finished the job, and a finished job accepts none.
            is_closing = new_status in FINISHED_STATUSES
            if new_status and not is_closing:
                _set_status(change, new_status)
            if new_truck:
                change.apply("assign", before=row.truck, after=new_truck)
                row.truck = new_truck
            if new_status and is_closing:
                _set_status(change, new_status)
            has_new_arrival = _update_arrival(change, minutes_away, clear_arrival)
            if has_new_arrival or not is_repeat:
                self._claim_as_dispatcher(change)
            if note and not (is_repeat and _has_note(change, note)):
                _add_note(change, note)

    def step_back(self, revision: int) -> None:
        """Return to the previous status, which reopens a finished request."""
        with self._open_change(revision) as change:
            transition: TransitionName = "reopen" if change.is_finished else "step_back"
            change.set_status(transition, get_previous_status(change.row) or change.row.status)
            if not change.is_job:
                change.row.callback_reason = REOPENED_CARD_REASON
            self._claim_as_dispatcher(change)

    def acknowledge_alarm(self, alarm_id: int) -> None:
        with self._open_change() as change:
            alarm = next((alarm for alarm in change.row.alarms if alarm.id == alarm_id), None)
            if alarm is None:
                raise NotFoundError("This job has no such alarm.")
            if not alarm.acknowledged_by:
                _acknowledge_alarm(change, alarm)

    def acknowledge(self, revision: int) -> None:
        """Acknowledge the open moves or, if there are none, the cancellation."""
        with self._open_change() as change:
            row = change.row
            alarms = row.list_open_alarms("moved") or row.list_open_alarms("cancelled")
            if alarms:
                # With `acknowledgement`, the retry of a move's cannot end a cancellation's.
                aspects = ("location", "alarm:cancelled", "acknowledgement")
                check_revision(change.session, row, revision, aspects)
            for alarm in alarms:
                _acknowledge_alarm(change, alarm)

    def mark_called_back(self, revision: int) -> None:
        with self._open_change(revision) as change:
            change.check("mark_called_back")
            if change.row.callback_reason or change.row.list_open_alarms("call_back"):
                change.apply("mark_called_back")
                change.row.callback_reason = None

    def add_note(self, text: str) -> None:
        with self._open_change() as change:
            _add_note(change, text)

    def retry_delivery(self) -> None:
        with self._open_change() as change:
            pending_messages = update(MessageRow).filter_by(request_id=change.row.id)
            change.session.execute(pending_messages.values(due_at=change.now))
            change.session.get_one(SwitchRow, "webhook_gone").enabled = False

    def abandon_delivery(self) -> None:
        """Stop sending a job that was forwarded by other means, later changes included."""
        with self._open_change() as change:
            change.apply("abandon_delivery")
            change.session.execute(delete(MessageRow).filter_by(request_id=change.row.id))
            change.row.delivery, change.row.delivery_error = "abandoned", None

    def resume_delivery(self) -> None:
        with self._open_change() as change:
            change.apply("resume_delivery")
            change.row.delivery = "none"

    def erase(self, spooled_call_ids: Collection[str] = ()) -> None:
        with change_request(self._database, self._job_id, self._actor.name) as change:
            change.apply("erase")
            if not change.row.erased_at:
                erase_request_and_cards(change)
        # On a failure the erasure stays pending, and maintenance completes it.
        with suppress(BackendError):
            complete_erasures(self._database, spooled_call_ids)

    @contextmanager
    def _open_change(self, revision: int | None = None) -> Iterator[Change]:
        with change_request(self._database, self._job_id, self._actor.name) as change:
            if change.row.erased_at:
                raise ConflictError("This job has been erased.")
            change.role, change.seen_revision = self._actor.role, revision
            yield change

    def _claim_as_dispatcher(self, change: Change) -> None:
        if self._actor.role == "dispatcher":
            _set_claim(change, "claim")


def _set_claim(change: Change, transition: TransitionName) -> None:
    if not is_claimant(change.row, change.actor):
        change.apply(transition, before=change.row.claimed_by)
        change.row.claimed_by = change.actor
        # A claimed request stays listed even if its call ends without speech.
        change.row.heard = True


def _set_status(change: Change, status: JobStatus) -> None:
    row = change.row
    if status == "received" and change.is_job and change.is_finished:
        # A truck that has not been stood down is still driving, so the job keeps it.
        previous_status = row.list_open_alarms("cancelled") and get_previous_status(row)
        change.set_status("reopen", previous_status or status)
    elif status == "cancelled":
        change.set_status("cancel", status)
        if not change.is_job:
            change.mark_changed("closed")
    else:
        change.set_status("close" if status in FINISHED_STATUSES else "advance", status)


def _update_arrival(change: Change, minutes_away: int | None, clear_arrival: bool) -> bool:
    """Return whether the arrival time changed."""
    row = change.row
    if minutes_away is not None and (row.status in PRE_ARRIVAL_STATUSES or not change.is_job):
        change.apply("set_arrival", after=str(minutes_away))
        row.arrives_at = change.now + timedelta(minutes=minutes_away)
        row.arrival_set_at = change.now
    elif clear_arrival and row.arrives_at:
        change.apply("clear_arrival")
        row.arrives_at = row.arrival_set_at = None
    else:
        return False
    return True


def _is_repeated_arrival(change: Change, minutes_away: int | None) -> bool:
    """Return whether the actor's own first attempt has already set `minutes_away`."""
    revision = change.seen_revision
    if revision is None or not change.has_changed_since(revision, "progress"):
        return False
    entry = change.session.scalar(
        select(HistoryRow)
        .filter_by(request_id=change.row.id, action="arrival", at=change.row.arrival_set_at)
        .limit(1)
    )
    return entry is not None and (entry.actor, entry.after) == (change.actor, str(minutes_away))


def _has_note(change: Change, text: str) -> bool:
    return f"\n{text}\n" in f"\n{change.row.dispatcher_notes}\n"


def _add_note(change: Change, text: str) -> None:
    change.apply("add_note", after=text)
    change.row.dispatcher_notes = f"{change.row.dispatcher_notes}\n{text}".strip()


def _acknowledge_alarm(change: Change, alarm: AlarmRow) -> None:
    if alarm.cause == "moved":
        change.apply("acknowledge_move", before=alarm.previous, after=alarm.detail)
        location = get_display_text(change.get_field("location"))
        if alarm.ended_at and alarm.detail != location and not change.is_finished:
            # The move was undone while the truck was being told of it.
            change.apply("move", before=alarm.detail, after=location)
    elif alarm.cause == "cancelled":
        change.apply("acknowledge_cancellation")
    else:
        change.apply("acknowledge", before=alarm.cause, after=alarm.detail)
    change.end_alarm(alarm, is_acknowledged=True)
