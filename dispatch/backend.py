"""A call's storage interface. Every method blocks, and raises `BackendError` on failure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from dispatch.events import CallInfo
from dispatch.spool import Spool
from dispatch.writes import SpoolEntry
from voice.forms.events import FieldView

type JobStatus = Literal[
    "received", "assigned", "en_route", "on_scene", "cleared", "cancelled", "gone_on_arrival"
]
HEARTBEAT_S = 2.0
MAX_FAILED_JOINS_PER_CALL = 4


class BackendError(Exception):
    """The write may not have happened, so the caller must not be told that it did."""


class RejectedWriteError(BackendError):
    """The write's own data caused the failure, so a retry would fail too."""


@dataclass(frozen=True)
class JobState:
    reference: str
    """Six digits, so that it can be said or keyed."""
    status: JobStatus
    minutes_away: int | None = None
    """Set only by a dispatcher or the company's system."""


@dataclass(frozen=True)
class Request:
    """The stored state of the request that a call belongs to."""

    fields: tuple[FieldView, ...] = ()
    job: JobState | None = None
    """For a request that was closed before dispatch, cancelled and with an empty reference."""
    urgent: bool = False
    revision: int = 0
    disputes: Mapping[str, FieldView | None] = field(default_factory=dict)
    """The job's disputed fields, each with the unconfirmed value that was heard, if any."""
    has_earlier_request: bool = False
    """The call's browser made another open request, which its callback number alone can join."""


class JobBackend(Protocol):
    """The writes that the dialogue's actions make."""

    def join(self, call_id: str, reference: str | None, number: str | None) -> Request | None:
        """Attach the call to the open job with `reference`, or to its browser's earlier request.

        Return None unless `number` or the caller ID is that request's callback number.
        """

    def dispatch(self, call_id: str, fields: Sequence[FieldView]) -> JobState:
        """Store the job and queue its delivery. If it exists, dispute the `fields` that differ."""

    def amend(self, call_id: str, fields: Sequence[FieldView]) -> JobState:
        """Replace `fields` in the job. One that conflicts with an unseen edit becomes a dispute."""

    def cancel(self, call_id: str) -> None:
        """Cancel the request, whether or not it has become a job, unless it is finished."""

    def heartbeat(self, call_id: str) -> Request:
        """Mark the call as live, and return its request."""


class Backend(JobBackend, Protocol):
    spool: Spool

    @property
    def keeps_audio(self) -> bool: ...

    def get_time(self) -> datetime: ...

    def open_call(self, call: CallInfo, started_at: datetime | None = None) -> Request:
        """Idempotent. With the token of a call that has just dropped, resumes its request."""

    def apply_entries(
        self, call_id: str, entries: Sequence[SpoolEntry], *, is_live: bool
    ) -> Request:
        """Apply, in order and at their own times, the `entries` not yet applied.

        With `is_live` it is also a heartbeat, which is due every `HEARTBEAT_S`: a call whose
        heartbeat stops becomes a call-back card. An entry that the database rejects is replaced
        by a call-back flag.
        """
