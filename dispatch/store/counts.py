"""Counts for the metrics endpoint, read from the database so that they cover all workers."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import func, select

from dispatch.store.database import Database
from dispatch.store.queries import IS_OPEN
from dispatch.store.tables import AlarmRow, CallRow, EventRow, MessageRow, RequestRow, SwitchRow

WINDOW = timedelta(hours=1)
MAX_FAILURE_EVENTS = 1_000


@dataclass(frozen=True)
class Counts:
    open_by_status: dict[str, int]
    live_by_channel: dict[str, int]
    recent_by_outcome: dict[str, int]
    recent_failed_parts: list[str]
    open_alarms_by_cause: dict[str, int]
    urgent_unclaimed: int
    undelivered: int
    failed_deliveries: int
    oldest_undelivered_s: float


def is_webhook_enabled(database: Database) -> bool:
    with database.read() as session:
        return session.get_one(SwitchRow, "webhook").enabled


def collect_counts(database: Database) -> Counts:
    now, row_count = database.now(), func.count()
    outcome = func.coalesce(CallRow.outcome, "cut_off")
    with database.read() as session:
        statuses = select(RequestRow.status, row_count).where(IS_OPEN).group_by(RequestRow.status)
        live = select(CallRow.channel, row_count).filter_by(ended_at=None).group_by(CallRow.channel)
        ended = select(outcome, row_count).where(CallRow.ended_at > now - WINDOW)
        failures = session.scalars(
            select(EventRow)
            .filter_by(type="part_failed")
            .order_by(EventRow.id.desc())
            .limit(MAX_FAILURE_EVENTS)
        ).all()
        open_count = select(row_count).where(IS_OPEN)
        unclaimed = open_count.where(RequestRow.urgent, RequestRow.claimed_by.is_(None))
        alarms = (
            select(AlarmRow.cause, row_count)
            .where(AlarmRow.request_id.in_(select(RequestRow.id).where(IS_OPEN)))
            .filter_by(ended_at=None)
            .group_by(AlarmRow.cause)
        )
        undelivered, oldest = session.execute(
            select(row_count, func.min(MessageRow.created_at))
        ).one()
        return Counts(
            open_by_status=dict(session.execute(statuses).all()),
            live_by_channel=dict(session.execute(live).all()),
            recent_by_outcome=dict(session.execute(ended.group_by(CallRow.outcome)).all()),
            recent_failed_parts=[row.body["part"] for row in failures if row.at > now - WINDOW],
            open_alarms_by_cause=dict(session.execute(alarms).all()),
            urgent_unclaimed=session.scalar(unclaimed) or 0,
            undelivered=undelivered,
            failed_deliveries=session.scalar(open_count.where(RequestRow.delivery == "failed"))
            or 0,
            oldest_undelivered_s=max(0, (now - oldest).total_seconds()) if oldest else 0.0,
        )
