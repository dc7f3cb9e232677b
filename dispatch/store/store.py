"""The SQL implementation of `Backend`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import batched
from typing import Self, cast

from sqlalchemy import delete, insert, select
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from dispatch.backend import (
    MAX_FAILED_JOINS_PER_CALL,
    BackendError,
    JobState,
    JobStatus,
    RejectedWriteError,
    Request,
)
from dispatch.events import CallbackNeeded, CallInfo
from dispatch.spool import Spool
from dispatch.store import calls, joins
from dispatch.store.accounts import hash_secret
from dispatch.store.call_writes import apply_write, dispute_differences
from dispatch.store.change import CALLER, Change, NotFoundError
from dispatch.store.database import Database
from dispatch.store.settings import StoreSettings
from dispatch.store.tables import CallRow, SwitchRow
from dispatch.writes import (
    UNSTORED_WRITE_REASON,
    Amendment,
    Cancellation,
    Clip,
    SpoolEntry,
    Write,
)
from voice.errors import UserError
from voice.forms.events import FieldView

logger = logging.getLogger(__name__)

# Entries per transaction, so that a replay does not block the live calls' writes.
_BATCH_SIZE = 200


class Store:
    def __init__(self, database: Database, settings: StoreSettings) -> None:
        self.database = database
        self.settings = settings
        self.spool = Spool(settings.spool_path)

    @classmethod
    def open(cls, settings: StoreSettings) -> Self:
        """Connect and migrate. Raises `UserError` if the database cannot be used."""
        try:
            database = Database(settings.url)
            database.migrate()
            if settings.webhook_url:
                # Stored in the database, so that a worker without the variable still queues jobs.
                with database.write() as session:
                    session.get_one(SwitchRow, "webhook").enabled = settings.endpoint is not None
        except (BackendError, OSError) as error:
            raise UserError(f"DATABASE_URL: cannot open {settings.url}: {error}") from None
        return cls(database, settings)

    def close(self) -> None:
        self.database.close()

    @property
    def keeps_audio(self) -> bool:
        return bool(self.settings.keep_audio_days)

    def get_time(self) -> datetime:
        return self.database.now()

    def check_writable(self) -> None:
        """Commit a write that changes no data. Raises `BackendError`."""
        with self.database.write() as session:
            # SQLite would skip an update to the same value, and so miss a full disk.
            session.execute(insert(SwitchRow).values(name="probe", enabled=False))
            session.execute(delete(SwitchRow).filter_by(name="probe"))

    def open_call(self, call: CallInfo, started_at: datetime | None = None) -> Request:
        with self.database.write() as session, _detect_rejection():
            now = self.database.now()
            if row := session.get(CallRow, call.id):
                return _read_request(Change.lock(session, row.request_id, CALLER, now), row)
            started_at = min(started_at or now, now)
            change = joins.resume_dropped_request(session, call, started_at)
            change = change or calls.create_request(session, call, started_at)
            row = CallRow(
                id=call.id,
                request_id=change.row.id,
                channel=call.channel,
                caller_id=call.caller_id,
                token_hash=hash_secret(call.resume_token) if call.resume_token else None,
                started_at=started_at,
                heartbeat_at=now,
            )
            # Inherited, so that the job is still flagged as unannounced if this call drops too.
            row.unannounced = any(c.unannounced for c in calls.list_other_calls(change, row))
            session.add(row)
            change.now = now
            return _sync_request(change, row)

    def apply_entries(
        self, call_id: str, entries: Sequence[SpoolEntry], *, is_live: bool
    ) -> Request:
        for batch in batched(entries, _BATCH_SIZE, strict=False) if entries else [()]:
            try:
                request = self._apply_batch(call_id, batch, is_live=is_live)
            except RejectedWriteError:
                if not batch:
                    raise
                for entry in batch:
                    request = self._apply_or_replace(call_id, entry, is_live=is_live)
        return request

    def join(self, call_id: str, reference: str | None, number: str | None) -> Request | None:
        with self._lock_call(call_id) as (current, call):
            if current.is_job:  # the retry of a join that committed
                is_same_job = reference in (None, current.row.reference) and not current.is_finished
                return _sync_request(current, call) if is_same_job else None
            target = joins.find_verified_request(current, call, reference, number)
            if target is None or current.row.erased_at:
                call.failed_joins = min(call.failed_joins + 1, MAX_FAILED_JOINS_PER_CALL)
                return None
            joins.merge_request(current, call, target)
            return _sync_request(target, call)

    def dispatch(self, call_id: str, fields: Sequence[FieldView]) -> JobState:
        with self._lock_call(call_id) as (change, call):
            if change.row.erased_at:
                raise BackendError("the request has been erased")
            # After an outage, the dialogue may not have learnt of the browser's earlier request.
            numbers = (view.value for view in fields if view.name == "callback")
            number = next((value for value in numbers if isinstance(value, str)), None)
            if target := joins.find_verified_request(change, call, None, number):
                joins.merge_request(change, call, target)
                change = target
            if not change.is_job:
                fields = [view for view in fields if not calls.apply_call_field(change, call, view)]
                change.create_job()
                call.unannounced = True
            dispute_differences(change, fields)
            change.finish()
            return _get_job_state(change)

    def heartbeat(self, call_id: str) -> Request:
        with self._lock_call(call_id) as (change, call):
            return _sync_request(change, call)

    # These bypass the spool, so a retry repeats them.

    def record(self, call_id: str, writes: Sequence[Write]) -> JobState:
        with self._lock_call(call_id) as (change, call):
            for write in writes:
                self._apply_write(change, call, write)
            return _get_job_state(change)

    def amend(self, call_id: str, fields: Sequence[FieldView]) -> JobState:
        return self.record(call_id, [Amendment(fields=tuple(fields))])

    def cancel(self, call_id: str) -> None:
        self.record(call_id, [Cancellation()])

    def _apply_or_replace(self, call_id: str, entry: SpoolEntry, *, is_live: bool) -> Request:
        try:
            return self._apply_batch(call_id, [entry], is_live=is_live)
        except RejectedWriteError as error:
            logger.error("call %s: skipped a %s entry: %s", call_id, entry.write.type, error)
        flag = entry.model_copy(update={"write": CallbackNeeded(reason=UNSTORED_WRITE_REASON)})
        return self._apply_batch(call_id, [flag], is_live=is_live)

    def _apply_batch(
        self, call_id: str, entries: Sequence[SpoolEntry], *, is_live: bool
    ) -> Request:
        with self._lock_call(call_id, is_live=is_live) as (change, call), _detect_rejection():
            now = change.now
            entries = [entry for entry in entries if entry.sequence > call.sequence]
            for entry in entries:
                change.actor, change.now = CALLER, min(entry.at, now)
                call.sequence, call.seen_revision = entry.sequence, entry.seen_revision
                call.heartbeat_at = now if is_live else change.now
                is_stale = not is_live and calls.is_superseded(change, call, entry)
                self._apply_write(change, call, entry.write, is_late=not is_live, is_stale=is_stale)
            change.now = now
            if entries and call.ended_at and not call.outcome and not change.row.erased_at:
                # The call was closed as stale without these entries, which may need a card.
                calls.detach_call(change, call, calls.STALE_CALL_REASON)
            change.finish()
            change.session.flush()
            return _read_request(change, call)

    def _apply_write(self, change: Change, call: CallRow, write: Write, **flags: bool) -> None:
        if not change.row.erased_at and (self.keeps_audio or not isinstance(write, Clip)):
            apply_write(change, call, write, **flags)

    @contextmanager
    def _lock_call(self, call_id: str, *, is_live: bool = True) -> Iterator[tuple[Change, CallRow]]:
        with self.database.write() as session:
            request_id = session.scalar(select(CallRow.request_id).where(CallRow.id == call_id))
            if request_id is None:
                raise NotFoundError("the call was never opened")
            # A call's row is read and written only under its request's lock.
            change = Change.lock(session, request_id, CALLER, self.database.now())
            call = session.get_one(CallRow, call_id)
            if is_live:
                call.heartbeat_at = change.now
                if call.ended_at and not call.outcome and not change.row.erased_at:
                    calls.reopen_call(change, call)
            yield change, call
            change.finish()


@contextmanager
def _detect_rejection() -> Iterator[None]:
    """Raise `RejectedWriteError` for any error that does not mean an unavailable database."""
    try:
        yield
    except Exception as error:
        is_data_error = isinstance(error, DataError | IntegrityError)
        if isinstance(error, BackendError | DBAPIError) and not is_data_error:
            raise
        # The error's message may quote the caller.
        raise RejectedWriteError(type(error).__name__) from None


def _sync_request(change: Change, call: CallRow) -> Request:
    change.finish()
    call.seen_revision = change.row.revision
    return _read_request(change, call)


def _read_request(change: Change, call: CallRow) -> Request:
    row = change.row
    heard_fields = {name: FieldView.model_validate(view) for name, view in row.heard_fields.items()}
    return Request(
        fields=tuple(FieldView.model_validate(field) for field in row.fields.values()),
        job=_get_job_state(change) if change.is_job or change.is_finished else None,
        urgent=row.urgent,
        revision=row.revision,
        disputes={name: heard_fields.get(name) for name in row.disputed},
        has_earlier_request=bool(joins.list_earlier_request_ids(change, call)),
    )


def _get_job_state(change: Change) -> JobState:
    row = change.row
    return JobState(row.reference or "", cast(JobStatus, row.status), change.get_minutes_away())
