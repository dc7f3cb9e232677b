"""The schema. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from enum import IntEnum
from typing import Any, ClassVar, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from dispatch.backend import JobStatus
from dispatch.fields import FieldName

type Status = Literal["in_call", "call_back"] | JobStatus
type Delivery = Literal["none", "pending", "delivered", "failed", "abandoned"]
type Role = Literal["dispatcher", "system"]
type AlarmCause = Literal[
    "new_job",
    "new_card",
    "call_back",
    "urgent",
    "moved",
    "disputed",
    "cancelled",
    "service_changed",
    "delivery_failed",
]
UNDERWAY_STATUSES: tuple[Status, ...] = ("assigned", "en_route", "on_scene")
FINISHED_STATUSES: tuple[Status, ...] = ("cleared", "cancelled", "gone_on_arrival")

# SQLite autoincrements only a column declared exactly INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")


class Priority(IntEnum):
    CARD = 0
    ACTIVE_CARD = 1
    JOB = 2
    FLAGGED_JOB = 3
    ALARM = 4
    """Exempt from the board's limit."""


class UtcDateTime(TypeDecorator[datetime]):
    """Normalises to UTC: SQLite stores no time zone, and PostgreSQL returns the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


class SanitisedText(TypeDecorator[str]):
    """Replaces NUL characters, for which PostgreSQL would reject the whole write."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\N{REPLACEMENT CHARACTER}")


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {datetime: UtcDateTime, str: SanitisedText}


class RequestRow(Base):
    """One driver's request for help: a call, then a call-back card or a job."""

    __tablename__ = "requests"
    __table_args__ = (
        Index(None, "closed_at", "priority", "created_at"),
        Index(None, "listed", "closed_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    status: Mapped[Status] = mapped_column(SanitisedText)
    finished_from: Mapped[Status | None] = mapped_column(SanitisedText)
    """The status that a finished request had before it was finished."""
    reference: Mapped[str | None]
    held_reference: Mapped[str | None] = mapped_column(unique=True)
    """`reference`, until it is released for reuse: there are only 900,000 values."""
    channel: Mapped[str]
    caller_id: Mapped[str | None]
    is_test: Mapped[bool]
    urgent: Mapped[bool] = mapped_column(default=False)
    live: Mapped[bool] = mapped_column(default=True)
    heard: Mapped[bool] = mapped_column(default=False)
    """The call had speech, a field or a caller ID, so it warrants a call-back."""
    listed: Mapped[bool] = mapped_column(default=True)
    """`False` after a call ends with `heard` unset."""
    priority: Mapped[int] = mapped_column(default=0)
    """A `Priority`, which selects the open requests to show when they exceed the board's limit."""
    fields: Mapped[dict[str, Any]] = mapped_column(JSON)
    disputed: Mapped[list[FieldName]] = mapped_column(JSON)
    heard_fields: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    """The caller's unconfirmed value of each disputed field that has one."""
    callback_reason: Mapped[str | None]
    claimed_by: Mapped[str | None]
    truck: Mapped[str | None]
    arrives_at: Mapped[datetime | None]
    arrival_set_at: Mapped[datetime | None]
    """When `arrives_at` was set. A time in the future means that the clock has stepped back."""
    dispatcher_notes: Mapped[str] = mapped_column(default="")
    """A copy of the notes in the history, one per line, for search and export."""
    delivery: Mapped[Delivery] = mapped_column(SanitisedText, default="none")
    delivery_error: Mapped[str | None]
    messages: Mapped[int] = mapped_column(default=0)
    revision: Mapped[int] = mapped_column(default=0)
    revised: Mapped[dict[str, int]] = mapped_column(JSON)
    """The revision at which each field or other aspect last changed, for conflict detection."""
    search: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(index=True)
    dispatched_at: Mapped[datetime | None]
    on_scene_at: Mapped[datetime | None]
    closed_at: Mapped[datetime | None]
    """`None` while the request is on the board."""
    erased_at: Mapped[datetime | None]
    erasure_pending: Mapped[bool] = mapped_column(default=False, index=True)
    erased_with: Mapped[str | None] = mapped_column(index=True)
    """The id of the request whose erasure covers this one. Such a group completes together."""
    alarms: Mapped[list[AlarmRow]] = relationship(
        order_by="AlarmRow.id", cascade="all, delete-orphan", passive_deletes=True
    )

    @property
    def is_job(self) -> bool:
        return self.dispatched_at is not None

    @property
    def is_finished(self) -> bool:
        return self.status in FINISHED_STATUSES

    @property
    def has_truck_underway(self) -> bool:
        return not self.is_finished and (self.status in UNDERWAY_STATUSES or bool(self.truck))

    def list_open_alarms(self, *causes: AlarmCause) -> list[AlarmRow]:
        """Return the open alarms with any of `causes`, or all of them, oldest first."""
        open_alarms = (alarm for alarm in self.alarms if alarm.ended_at is None)
        return [alarm for alarm in open_alarms if not causes or alarm.cause in causes]


class AlarmRow(Base):
    __tablename__ = "alarms"

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    request_id: Mapped[str] = mapped_column(
        ForeignKey("requests.id", ondelete="CASCADE"), index=True
    )
    cause: Mapped[AlarmCause] = mapped_column(SanitisedText)
    detail: Mapped[str | None]
    previous: Mapped[str | None]
    undo_state: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    """For a move, the serialised `MoveOrigin`."""
    raised_at: Mapped[datetime]
    raised_by: Mapped[str]
    ended_at: Mapped[datetime | None]
    acknowledged_by: Mapped[str | None]
    """`None` with `ended_at` set means that the alarm was withdrawn."""


class CallRow(Base):
    __tablename__ = "calls"
    __table_args__ = (Index(None, "transcript_deleted_at", "predates_retention", "started_at"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    request_id: Mapped[str] = mapped_column(
        ForeignKey("requests.id", ondelete="CASCADE"), index=True
    )
    channel: Mapped[str]
    caller_id: Mapped[str | None] = mapped_column(index=True)
    token_hash: Mapped[str | None] = mapped_column(index=True)
    scorer: Mapped[str | None]
    seen_revision: Mapped[int] = mapped_column(default=0)
    """The request's revision when this call last read it."""
    unannounced: Mapped[bool] = mapped_column(default=False)
    """The job is stored, but the call has not reported announcing it to the caller."""
    sequence: Mapped[int] = mapped_column(default=0)
    """The last spool entry that has been applied."""
    knows_job: Mapped[bool] = mapped_column(default=False)
    ended_deliberately: Mapped[bool] = mapped_column(default=False)
    failed_joins: Mapped[int] = mapped_column(default=0)
    started_at: Mapped[datetime] = mapped_column(index=True)
    heartbeat_at: Mapped[datetime]
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
    outcome: Mapped[str | None]
    """`None` with `ended_at` set means that the call was closed as stale."""
    predates_retention: Mapped[bool] = mapped_column(default=False)
    """Stored before transcripts had a default retention, which therefore does not apply."""
    transcript_deleted_at: Mapped[datetime | None]


class EventRow(Base):
    __tablename__ = "events"
    __table_args__ = (Index(None, "call_id", "id"), Index(None, "type", "id"))

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    call_id: Mapped[str] = mapped_column(ForeignKey("calls.id", ondelete="CASCADE"))
    type: Mapped[str]
    at: Mapped[datetime]
    body: Mapped[dict[str, Any]] = mapped_column(JSON)


class ClipRow(Base):
    __tablename__ = "clips"

    request_id: Mapped[str] = mapped_column(
        ForeignKey("requests.id", ondelete="CASCADE"), primary_key=True
    )
    field: Mapped[FieldName] = mapped_column(SanitisedText, primary_key=True)
    saved_at: Mapped[datetime] = mapped_column(index=True)
    wav: Mapped[bytes]


class HistoryRow(Base):
    __tablename__ = "history"

    id: Mapped[int] = mapped_column(Serial, primary_key=True)
    request_id: Mapped[str] = mapped_column(
        ForeignKey("requests.id", ondelete="CASCADE"), index=True
    )
    at: Mapped[datetime]
    actor: Mapped[str]
    action: Mapped[str]
    field: Mapped[FieldName | None] = mapped_column(SanitisedText)
    before: Mapped[str | None]
    after: Mapped[str | None]


class MessageRow(Base):
    """The outbox. A row is deleted once its message has been delivered."""

    __tablename__ = "outbox"
    __table_args__ = (Index(None, "request_id", "sequence", unique=True),)

    id: Mapped[str] = mapped_column(primary_key=True)
    request_id: Mapped[str] = mapped_column(ForeignKey("requests.id", ondelete="CASCADE"))
    sequence: Mapped[int]
    body: Mapped[str]
    attempts: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime]
    due_at: Mapped[datetime] = mapped_column(index=True)
    scheduled_at: Mapped[datetime | None] = mapped_column(index=True)
    """When `due_at` was set. A time in the future means that the clock has stepped back."""


class AccountRow(Base):
    __tablename__ = "accounts"

    key: Mapped[str] = mapped_column(primary_key=True)
    """The case-folded name."""
    name: Mapped[str]
    role: Mapped[Role] = mapped_column(SanitisedText)
    secret_hash: Mapped[str] = mapped_column(unique=True)


class SignInRow(Base):
    __tablename__ = "sign_ins"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str]
    name: Mapped[str]
    expires_at: Mapped[datetime]


class SwitchRow(Base):
    """A flag shared by all processes, regardless of their environment variables."""

    __tablename__ = "switches"

    name: Mapped[Literal["webhook", "webhook_gone"]] = mapped_column(
        SanitisedText, primary_key=True
    )
    enabled: Mapped[bool]


class SharedSettingRow(Base):
    """A value shared by all processes, regardless of their environment variables."""

    __tablename__ = "shared_settings"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]
