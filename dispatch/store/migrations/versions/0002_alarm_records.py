"""Store alarms as rows, and add the columns for spooling, retention and erasure.

SQLite's tables are altered in place: recreating `requests` would cascade to every other table.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TIMESTAMP = sa.DateTime(timezone=True)
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
FINISHED_STATUSES = ("cleared", "cancelled", "gone_on_arrival")
CARD_PRIORITY, ACTIVE_CARD_PRIORITY, JOB_PRIORITY, FLAGGED_JOB_PRIORITY, ALARM_PRIORITY = range(5)


def upgrade() -> None:
    _add_columns()
    _create_tables()
    metadata = sa.MetaData()
    metadata.reflect(op.get_bind())
    _backfill_columns(metadata)
    _copy_dispatcher_notes(metadata)
    _create_alarms(metadata)
    op.drop_index("ix_requests_closed_at_pressing_created_at", "requests")
    for name in ("pressing", "moved_from", "stand_down"):
        op.drop_column("requests", name)
    for table, *columns in (
        ("requests", "closed_at", "priority", "created_at"),
        ("requests", "erasure_pending"),
        ("requests", "erased_with"),
        ("calls", "transcript_deleted_at", "predates_retention", "started_at"),
        ("outbox", "scheduled_at"),
        ("alarms", "request_id"),
    ):
        op.create_index("_".join(("ix", table, *columns)), table, columns)


def _add_columns() -> None:
    def add(table: str, name: str, column_type: Any, default: Any = None) -> None:
        column = sa.Column(name, column_type, nullable=default is None, server_default=default)
        op.add_column(table, column)

    add("requests", "finished_from", sa.Text())
    add("requests", "priority", sa.Integer(), "0")
    add("requests", "heard_fields", sa.JSON(), "{}")
    add("requests", "arrival_set_at", TIMESTAMP)
    add("requests", "dispatcher_notes", sa.Text(), "")
    add("requests", "on_scene_at", TIMESTAMP)
    add("requests", "erasure_pending", sa.Boolean(), sa.false())
    add("requests", "erased_with", sa.Text())
    add("calls", "sequence", sa.Integer(), "0")
    add("calls", "knows_job", sa.Boolean(), sa.false())
    add("calls", "ended_deliberately", sa.Boolean(), sa.false())
    add("calls", "predates_retention", sa.Boolean(), sa.false())
    add("calls", "transcript_deleted_at", TIMESTAMP)
    add("outbox", "scheduled_at", TIMESTAMP)


def _create_tables() -> None:
    op.create_table(
        "alarms",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("request_id", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text()),
        sa.Column("previous", sa.Text()),
        sa.Column("undo_state", sa.JSON()),
        sa.Column("raised_at", TIMESTAMP, nullable=False),
        sa.Column("raised_by", sa.Text(), nullable=False),
        sa.Column("ended_at", TIMESTAMP),
        sa.Column("acknowledged_by", sa.Text()),
        sa.ForeignKeyConstraint(
            ["request_id"], ["requests.id"], name="fk_alarms_request_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_alarms"),
    )
    shared_settings = op.create_table(
        "shared_settings",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_shared_settings"),
    )
    op.bulk_insert(
        shared_settings, [{"name": "upgraded_at", "value": datetime.now(UTC).isoformat()}]
    )


def _backfill_columns(metadata: sa.MetaData) -> None:
    requests, history, calls, outbox, switches = (
        metadata.tables[name] for name in ("requests", "history", "calls", "outbox", "switches")
    )

    def select_last_change(column: sa.Column[Any], status: object) -> sa.ScalarSelect[Any]:
        return (
            sa.select(column)
            .where(history.c.request_id == requests.c.id, history.c.action == "status")
            .where(history.c.after == status)
            .order_by(history.c.id.desc())
            .limit(1)
            .scalar_subquery()
        )

    is_job = requests.c.dispatched_at.is_not(None)
    op.execute(
        requests.update().values(
            finished_from=sa.case(
                (
                    requests.c.status.in_(FINISHED_STATUSES),
                    select_last_change(history.c.before, requests.c.status),
                )
            ),
            on_scene_at=sa.case(
                (
                    requests.c.status.in_(("on_scene", *FINISHED_STATUSES)),
                    select_last_change(history.c.at, "on_scene"),
                )
            ),
            # The pages of an erased row may still be in SQLite's write-ahead log.
            erasure_pending=requests.c.erased_at.is_not(None),
            priority=sa.case(
                (is_job & requests.c.pressing, FLAGGED_JOB_PRIORITY),
                (is_job, JOB_PRIORITY),
                (requests.c.live | requests.c.urgent, ACTIVE_CARD_PRIORITY),
                else_=CARD_PRIORITY,
            ),
        )
    )
    op.execute(calls.update().values(predates_retention=True))
    op.execute(outbox.update().values(scheduled_at=outbox.c.created_at))
    op.execute(switches.insert().values(name="webhook_gone", enabled=False))


def _copy_dispatcher_notes(metadata: sa.MetaData) -> None:
    requests, history = metadata.tables["requests"], metadata.tables["history"]
    query = sa.select(history.c.request_id, history.c.after).where(history.c.action == "note")
    notes = defaultdict(list)
    for request_id, text in op.get_bind().execute(query.order_by(history.c.id)):
        notes[request_id].append(text)
    for request_id, texts in notes.items():
        search = "".join(" " + re.sub(r"[\W_]+", "", text.casefold()) for text in texts)
        statement = requests.update().where(requests.c.id == request_id)
        op.execute(
            statement.values(dispatcher_notes="\n".join(texts), search=requests.c.search + search)
        )


def _create_alarms(metadata: sa.MetaData) -> None:
    requests, history, alarms = (
        metadata.tables[name] for name in ("requests", "history", "alarms")
    )
    connection = op.get_bind()
    for row in connection.execute(requests.select().where(requests.c.closed_at.is_(None))).all():
        entries = connection.execute(
            history.select().where(history.c.request_id == row.id).order_by(history.c.id)
        )
        last_entries = {(entry.action, entry.field): entry for entry in entries}
        values = []
        for cause, detail, previous, history_key in _list_causes(row):
            entry = last_entries.get(history_key)
            values.append(
                {
                    "request_id": row.id,
                    "cause": cause,
                    "detail": detail,
                    "previous": previous,
                    "raised_at": entry.at if entry else row.created_at,
                    "raised_by": entry.actor if entry else "System",
                }
            )
        if values:
            connection.execute(alarms.insert(), sorted(values, key=lambda a: a["raised_at"]))
            op.execute(requests.update().filter_by(id=row.id).values(priority=ALARM_PRIORITY))


def _list_causes(row: Any) -> Iterator[tuple[str, str | None, str | None, tuple[str, str | None]]]:
    """Yield each alarm's cause, detail and previous value, and the history entry that dates it."""
    location = row.fields.get("location", {}).get("text")
    is_finished = row.status in FINISHED_STATUSES
    if row.status == "received" and not row.claimed_by:
        yield "new_job", None, None, ("dispatched", None)
    if row.callback_reason and row.dispatched_at:
        yield "call_back", row.callback_reason, None, ("call_back", None)
    elif row.callback_reason and not row.claimed_by:
        yield "new_card", row.callback_reason, None, ("call_back", None)
    # A claim silenced the released alarm, even if it preceded the report.
    if row.urgent:
        yield "urgent", None, None, ("urgent", None)
    if row.moved_from:
        yield "moved", location, row.moved_from, ("changed", "location")
    if "location" in row.disputed and not is_finished:
        yield "disputed", None, location, ("disputed", "location")
    if row.stand_down:
        yield "cancelled", row.truck, None, ("status", None)
    if row.delivery == "failed":
        yield "delivery_failed", row.delivery_error, None, ("delivery_failed", None)
