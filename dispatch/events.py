"""The events of a roadside call: one stream that the store, the pages and the simulator read."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from voice.events import (
    AgentFinished,
    AgentSaid,
    BargeInChanged,
    CallerSaid,
    Event,
    PartFailed,
    Scored,
    TurnTimed,
)
from voice.forms.events import Asked, FieldChanged
from voice.forms.keypad import CallerKeyed

type Outcome = Literal["dispatched", "callback", "cancelled", "empty"]
"""`empty`: no speech, caller ID, key press or GPS was received, so no call-back is possible."""


class CallInfo(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    channel: Literal["browser", "phone", "console", "simulator"]
    caller_id: str | None = None
    """E.164, or None where it was withheld."""
    is_test: bool = False
    resume_token: str | None = None
    """A browser's secret, with which it resumes its own dropped call."""


class CallStarted(Event):
    type: Literal["call_started"] = "call_started"
    call_id: str
    scorer: str


class MarkedUrgent(Event):
    """One for each report of danger."""

    type: Literal["urgent"] = "urgent"
    reason: str | None = None
    """The caller's words, or the answer that they gave."""


class Dispatched(Event):
    type: Literal["dispatched"] = "dispatched"
    reference: str


class CallbackNeeded(Event):
    """A person must call back. The card is created at once, even if the call continues."""

    type: Literal["callback_needed"] = "callback_needed"
    reason: str


class CallEnded(Event):
    type: Literal["call_ended"] = "call_ended"
    outcome: Outcome | Literal["unsaved"]
    """`unsaved` is sent to the caller's page in place of an outcome that the store lacks."""
    reason: str
    is_deliberate: bool = False
    """The caller or the agent hung up, so the browser's next call may be another person's."""


type CallEvent = Annotated[
    CallStarted
    | Scored
    | CallerSaid
    | CallerKeyed
    | AgentSaid
    | AgentFinished
    | BargeInChanged
    | TurnTimed
    | PartFailed
    | FieldChanged
    | Asked
    | MarkedUrgent
    | Dispatched
    | CallbackNeeded
    | CallEnded,
    Field(discriminator="type"),
]
