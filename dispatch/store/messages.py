"""Queues a job's webhook messages in the transaction that changes the job."""

import json
from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from sqlalchemy.orm import Session

from dispatch.store.tables import MessageRow, RequestRow, SwitchRow
from dispatch.store.transitions import Topic
from dispatch.store.views import Job

EXCLUDED_KEYS = {"delivery", "delivery_error", "transitions", "previous_status"}


def enqueue_messages(
    session: Session, row: RequestRow, topics: Sequence[Topic], actor: str, now: datetime
) -> None:
    # An abandoned job was forwarded by other means, so any message could dispatch a second truck.
    if not topics or not row.is_job or row.is_test or row.delivery == "abandoned":
        return
    if not session.get_one(SwitchRow, "webhook").enabled:
        return
    if row.delivery != "failed":
        row.delivery = "pending"
    session.flush()  # assigns the ids of new alarms
    data = Job.from_row(row).model_dump(mode="json", exclude=EXCLUDED_KEYS)
    for topic in topics:
        row.messages += 1
        body = {
            "type": topic,
            "timestamp": now.isoformat(),
            "sequence": row.messages,
            "actor": actor,
            "data": data,
        }
        session.add(
            MessageRow(
                id=f"msg_{uuid4().hex}",
                request_id=row.id,
                sequence=row.messages,
                body=json.dumps(body),
                created_at=now,
                due_at=now,
                scheduled_at=now,
            )
        )
