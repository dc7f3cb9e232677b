"""Leases queued webhook messages: the oldest of each job, to one sender at a time."""

import json
import random
from datetime import datetime, timedelta
from http import HTTPStatus

from sqlalchemy import ColumnElement, delete, exists, or_, select, true, update
from sqlalchemy.orm import aliased

from dispatch.delivery.webhook import TIMEOUT_S, Failure, Message
from dispatch.store.accounts import SYSTEM
from dispatch.store.change import CLOCK_TOLERANCE, Change, change_request
from dispatch.store.database import Database
from dispatch.store.tables import MessageRow, RequestRow, SwitchRow

LEASE_DURATION = timedelta(seconds=TIMEOUT_S + 5)
"""A crashed sender's messages are redelivered when their lease expires."""
ATTEMPTS_BEFORE_FAILED = 3
MAX_BACKOFF_S = 60
MAX_RETRY_AFTER_S = 3_600
OVERDUE_THRESHOLD = timedelta(minutes=1)
GONE_REASON = "the receiver answered 410 Gone, so nothing is sent until a retry or a restart"


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def enable_endpoint(self) -> None:
        with self._database.write() as session:
            session.get_one(SwitchRow, "webhook_gone").enabled = False

    def lease_messages(self, limit: int) -> list[Message]:
        now, earlier = self._database.now(), aliased(MessageRow)
        has_predecessor = exists().where(
            earlier.request_id == MessageRow.request_id, earlier.sequence < MessageRow.sequence
        )
        is_due = or_(MessageRow.due_at <= now, _is_scheduled_in_future(now))
        with self._database.read() as session:
            due_ids = session.scalars(
                select(MessageRow.id)
                .where(is_due, ~has_predecessor)
                .order_by(MessageRow.attempts, MessageRow.due_at)
                .limit(limit)
            ).all()
            is_gone = bool(due_ids) and session.get_one(SwitchRow, "webhook_gone").enabled
        if is_gone:
            self._fail_pending_deliveries(true(), GONE_REASON)
        if is_gone or not due_ids:
            return []
        with self._database.write() as session:
            # Rechecking `is_due` in the update prevents two senders from leasing one message.
            leased_rows = session.scalars(
                update(MessageRow)
                .where(MessageRow.id.in_(due_ids), is_due)
                .values(
                    due_at=now + LEASE_DURATION, scheduled_at=now, attempts=MessageRow.attempts + 1
                )
                .returning(MessageRow)
            )
            return [Message(row.id, row.request_id, row.body) for row in leased_rows]

    def mark_delivered(self, message: Message) -> None:
        with change_request(self._database, message.job_id, SYSTEM) as change:
            change.session.execute(delete(MessageRow).where(MessageRow.id == message.id))
            has_more = change.session.scalar(
                select(exists().where(MessageRow.request_id == message.job_id))
            )
            if change.row.delivery in ("failed", "abandoned"):
                change.apply("recover_delivery")
            # A message that was in flight does not undo a dispatcher's decision to stop.
            if change.row.delivery != "abandoned":
                change.row.delivery = "pending" if has_more else "delivered"
                change.row.delivery_error = None

    def mark_failed(self, message: Message, failure: Failure) -> None:
        """Schedule a retry. Retries continue until a dispatcher abandons the delivery."""
        with change_request(self._database, message.job_id, SYSTEM) as change:
            row = change.session.get(MessageRow, message.id)
            if row is None:
                return
            if failure.status_code == HTTPStatus.GONE:
                change.session.get_one(SwitchRow, "webhook_gone").enabled = True
                row.due_at = change.now
                _set_delivery_failed(change, GONE_REASON)
                return
            is_failed = row.attempts >= ATTEMPTS_BEFORE_FAILED
            # The jitter keeps the retries of jobs that failed together from arriving together.
            backoff_s = min(2 ** (row.attempts - 1), MAX_BACKOFF_S) * random.uniform(0.5, 1)
            if (
                is_failed
                and failure.was_sent
                and (successor := _skip_blocking(change, row, failure))
            ):
                row, backoff_s = successor, 0
            delay = timedelta(seconds=backoff_s + min(failure.retry_after_s, MAX_RETRY_AFTER_S))
            row.due_at, row.scheduled_at = change.now + delay, change.now
            change.row.delivery_error = failure.reason
            if is_failed or delay > OVERDUE_THRESHOLD:
                _set_delivery_failed(change, failure.reason)

    def flag_overdue_messages(self) -> None:
        """Mark overdue deliveries as failed: with no sender running, no attempt ever fails."""
        now = self._database.now()
        self._fail_pending_deliveries(
            or_(MessageRow.due_at < now - OVERDUE_THRESHOLD, _is_scheduled_in_future(now)),
            "no server with ROADSIDE_WEBHOOK_URL is sending it",
        )

    def _fail_pending_deliveries(self, condition: ColumnElement[bool], reason: str) -> None:
        query = select(MessageRow.request_id).where(condition).join(RequestRow)
        with self._database.read() as session:
            job_ids = session.scalars(
                query.where(RequestRow.delivery == "pending").distinct()
            ).all()
        for job_id in job_ids:
            with change_request(self._database, job_id, SYSTEM) as change:
                if change.row.delivery == "pending":
                    _set_delivery_failed(change, reason)


def _is_scheduled_in_future(now: datetime) -> ColumnElement[bool]:
    """True after the clock has stepped back, when `due_at` is later than was intended."""
    return MessageRow.scheduled_at > now + CLOCK_TOLERANCE


def _skip_blocking(change: Change, failed: MessageRow, failure: Failure) -> MessageRow | None:
    """Delete the messages that hold up a more important one, and return that one.

    Each message carries the whole job, so the receiver loses only intermediate states.
    """
    query = select(MessageRow).filter_by(request_id=failed.request_id).order_by(MessageRow.sequence)
    rows = change.session.scalars(query).all()
    topics = [json.loads(row.body)["type"] for row in rows]
    if "job.cancelled" in topics[1:]:
        skipped_count = topics.index("job.cancelled", 1)
    elif failure.is_refusal and topics[0] != "job.created" and len(rows) > 1:
        skipped_count = 1
    else:
        return None
    change.apply("skip_messages", after=str(skipped_count))
    for row in rows[:skipped_count]:
        change.session.delete(row)
    return rows[skipped_count]


def _set_delivery_failed(change: Change, reason: str) -> None:
    if change.row.delivery != "failed":
        change.apply("fail_delivery", after=reason)
    change.row.delivery, change.row.delivery_error = "failed", reason
