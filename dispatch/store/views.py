"""Read models, shared by the board, the API and the webhook."""

from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from dispatch.fields import FieldName
from dispatch.store.tables import AlarmCause, Delivery, RequestRow, Status
from dispatch.store.transitions import Action, get_previous_status, list_allowed_actions
from voice.forms.events import FieldView


class View(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)


class Alarm(View):
    id: int
    cause: AlarmCause
    detail: str | None = Field(description="The reason, or the new value.")
    previous: str | None = Field(description="The value that was replaced.")
    raised_at: datetime
    raised_by: str


class Job(View):
    """A request for help at any stage. It has a reference once it has been dispatched."""

    id: str
    revision: int = Field(description="Incremented by every change. Send it with an update.")
    reference: str | None
    status: Status
    urgent: bool
    is_test: bool
    live: bool = Field(description="A call is in progress.")
    channel: str
    caller_id: str | None = Field(description="Unverified: it can be forged.")
    fields: dict[FieldName, FieldView] = Field(
        description="`notes` holds the caller's words that fit no other field. It is never read "
        "back, and can grow after dispatch."
    )
    disputed: list[FieldName] = Field(
        description="Fields that the caller has disputed since dispatch."
    )
    heard_fields: dict[FieldName, FieldView] = Field(
        description="What the caller gave for a disputed field. It has not been confirmed."
    )
    moved_from: str | None = Field(description="The earlier location, until acknowledged.")
    stand_down: bool = Field(description="A `cancelled` alarm is open.")
    alarms: list[Alarm] = Field(description="The open alarms, oldest first.")
    urgent_reasons: list[str]
    transitions: list[Action] = Field(
        description="What the status allows a dispatcher who holds the claim to do."
    )
    previous_status: Status | None = Field(description="The result of a step back or a reopen.")
    callback_reason: str | None = Field(description="Why the caller needs a call-back.")
    claimed_by: str | None
    truck: str | None
    arrives_at: datetime | None
    delivery: Delivery
    delivery_error: str | None
    created_at: datetime
    dispatched_at: datetime | None
    on_scene_at: datetime | None
    closed_at: datetime | None = Field(description="When it left the board.")
    erased_at: datetime | None
    erasure_pending: bool = Field(description="Erasure has been requested and has not finished.")

    @classmethod
    def from_row(cls, row: RequestRow, **extra_values: object) -> Self:
        moves = row.list_open_alarms("moved")
        reasons = (alarm.detail for alarm in row.alarms if alarm.cause == "urgent")
        values = {
            "moved_from": moves[0].previous if moves else None,
            "stand_down": bool(row.list_open_alarms("cancelled")),
            "alarms": row.list_open_alarms(),
            "urgent_reasons": list(dict.fromkeys(filter(None, reasons))),
            "transitions": list_allowed_actions(row),
            "previous_status": get_previous_status(row),
            **extra_values,
        }
        columns = {name: getattr(row, name) for name in cls.model_fields if name not in values}
        return cls.model_validate(columns | values)


class ExportedJob(Job):
    dispatcher_notes: str


class CallSummary(View):
    id: str
    channel: str
    caller_id: str | None
    scorer: str | None
    started_at: datetime
    ended_at: datetime | None
    outcome: str | None
    transcript_deleted_at: datetime | None


class HistoryEntry(View):
    at: datetime
    actor: str
    action: str
    field: FieldName | None
    before: str | None
    after: str | None


class JobDetail(Job):
    calls: list[CallSummary]
    history: list[HistoryEntry]
    clips: list[FieldName] = Field(description="Fields whose audio can be played.")
    linked: list[Job] = Field(description="Other requests with the same caller ID.")


class StoredEvent(View):
    id: int
    body: dict[str, Any]


class TurnTiming(View):
    call_id: str
    job_id: str
    channel: str
    live: bool
    at: datetime
    end_of_turn_ms: float
    stt_ms: float
    understanding_ms: float
    tts_ms: float
    total_ms: float
