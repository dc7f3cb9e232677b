"""Deletes data that has outlived its retention period."""

from datetime import datetime, timedelta

from sqlalchemy import delete, select, update

from dispatch.store.accounts import SYSTEM
from dispatch.store.change import CLOCK_TOLERANCE, change_request
from dispatch.store.database import Database
from dispatch.store.erasure import erase_request
from dispatch.store.settings import StoreSettings
from dispatch.store.sign_ins import SESSION_LIFETIME
from dispatch.store.tables import (
    CallRow,
    ClipRow,
    EventRow,
    RequestRow,
    SharedSettingRow,
    SignInRow,
)

REFERENCE_RETENTION = timedelta(days=30)
UNLISTED_RETENTION = timedelta(days=1)
BATCH_SIZE = 50
"""Rows per transaction, so that a backlog does not block a call's writes."""


def delete_expired_data(database: Database, settings: StoreSettings) -> bool:
    """Delete one batch of each kind of data. Return `True` if more may have expired."""
    _expire_sign_ins(database)
    row_counts = (
        _delete_clips(database, settings),
        _delete_transcripts(database, settings),
        _delete_unlisted_requests(database),
        _release_references(database),
        _erase_finished_requests(database, settings),
    )
    # Unconditional, because a reader may have blocked it after an earlier deletion.
    database.truncate_wal()
    return BATCH_SIZE in row_counts


def _resolve_period(database: Database, name: str, days: float, *, is_explicit: bool) -> timedelta:
    """Share an explicit period. A default one is extended to the last period that was shared."""
    with database.read() as session:
        shared = session.get(SharedSettingRow, name)
        shared_days = float(shared.value) if shared else None
    if not is_explicit:
        return timedelta(days=max(days, shared_days or 0))
    if days != shared_days:
        with database.write() as session:
            session.merge(SharedSettingRow(name=name, value=str(days)))
    return timedelta(days=days)


def _delete_clips(database: Database, settings: StoreSettings) -> int:
    is_explicit = "keep_audio_days" in settings.model_fields_set
    cutoff = database.now() - _resolve_period(
        database, "keep_audio_days", settings.keep_audio_days, is_explicit=is_explicit
    )
    is_expired = ClipRow.saved_at < cutoff
    with database.read() as session:
        upgraded_at = datetime.fromisoformat(session.get_one(SharedSettingRow, "upgraded_at").value)
        # A process with a longer period may not have been upgraded yet, and so not have shared it.
        if not is_explicit and cutoff < upgraded_at:
            return 0
        ids = session.scalars(select(ClipRow.request_id).where(is_expired).limit(BATCH_SIZE)).all()
    if ids:
        with database.write() as session:
            session.execute(delete(ClipRow).where(ClipRow.request_id.in_(ids), is_expired))
    return len(ids)


def _delete_transcripts(database: Database, settings: StoreSettings) -> int:
    is_explicit = "keep_transcripts_days" in settings.model_fields_set
    days, calls_days = settings.keep_transcripts_days, settings.keep_calls_days or 0
    period = _resolve_period(database, "keep_transcripts_days", days, is_explicit=is_explicit)
    # Whoever keeps calls for longer than the default expects their transcripts too.
    if not is_explicit and timedelta(days=calls_days) > period:
        period = _resolve_period(database, "keep_transcripts_days", calls_days, is_explicit=True)
    now = database.now()
    query = (
        select(CallRow.id)
        .join(RequestRow)
        .where(
            CallRow.transcript_deleted_at.is_(None),
            CallRow.predates_retention.in_([False, True] if is_explicit else [False]),
            CallRow.started_at < now - period,
            CallRow.ended_at.is_not(None),
            RequestRow.closed_at.is_not(None),
        )
    )
    with database.read() as session:
        ids = session.scalars(query.limit(BATCH_SIZE)).all()
    if ids:
        with database.write() as session:
            session.execute(
                update(CallRow).where(CallRow.id.in_(ids)).values(transcript_deleted_at=now)
            )
            session.execute(delete(EventRow).where(EventRow.call_id.in_(ids)))
    return len(ids)


def _delete_unlisted_requests(database: Database) -> int:
    is_expired = ~RequestRow.listed & (RequestRow.closed_at < database.now() - UNLISTED_RETENTION)
    with database.read() as session:
        ids = session.scalars(select(RequestRow.id).where(is_expired).limit(BATCH_SIZE)).all()
    if ids:
        with database.write() as session:
            session.execute(delete(RequestRow).where(RequestRow.id.in_(ids), is_expired))
    return len(ids)


def _release_references(database: Database) -> int:
    is_expired = RequestRow.closed_at < database.now() - REFERENCE_RETENTION
    query = select(RequestRow.id).where(
        RequestRow.listed, RequestRow.held_reference.is_not(None), is_expired
    )
    with database.read() as session:
        ids = session.scalars(query.limit(BATCH_SIZE)).all()
    if ids:
        with database.write() as session:
            session.execute(
                update(RequestRow)
                .where(RequestRow.id.in_(ids), is_expired)
                .values(held_reference=None)
            )
    return len(ids)


def _erase_finished_requests(database: Database, settings: StoreSettings) -> int:
    if not settings.keep_calls_days:
        return 0
    query = select(RequestRow.id).where(
        RequestRow.listed,
        RequestRow.closed_at < database.now() - timedelta(days=settings.keep_calls_days),
        RequestRow.erased_at.is_(None),
        RequestRow.delivery != "pending",
    )
    with database.read() as session:
        ids = session.scalars(query.limit(BATCH_SIZE)).all()
    for request_id in ids:
        with change_request(database, request_id, SYSTEM) as change:
            if change.row.closed_at and not change.row.erased_at:
                erase_request(change)
    return len(ids)


def _expire_sign_ins(database: Database) -> None:
    now = database.now()
    with database.write() as session:
        session.execute(delete(SignInRow).where(SignInRow.expires_at < now))
        # After the clock steps back. Deleting these would sign out a dispatcher who is on duty.
        session.execute(
            update(SignInRow)
            .where(SignInRow.expires_at > now + SESSION_LIFETIME + CLOCK_TOLERANCE)
            .values(expires_at=now + SESSION_LIFETIME)
        )
