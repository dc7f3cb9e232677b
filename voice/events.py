"""The typed events of any call. `t` is seconds on the call's audio clock."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from health.scores import Band, Score

type FailingPart = Literal["stt", "llm", "tts", "scorer", "store"]


class Event(BaseModel):
    model_config = ConfigDict(frozen=True)

    t: float = 0.0


class Scored(Event):
    type: Literal["scored"] = "scored"
    raw: Score
    smoothed: Score
    band: Band


class CallerSaid(Event):
    """A turn, or with `final` false the turn so far, which the next such event replaces."""

    type: Literal["caller_said"] = "caller_said"
    text: str
    final: bool = True


class AgentSaid(Event):
    """Sent as the agent starts a reply."""

    type: Literal["agent_said"] = "agent_said"
    text: str


class AgentFinished(Event):
    """The reply has played out, or was cut off."""

    type: Literal["agent_finished"] = "agent_finished"
    interrupted: bool


class BargeInChanged(Event):
    """While not `enabled`, only words such as "stop" interrupt the agent."""

    type: Literal["barge_in"] = "barge_in"
    enabled: bool


class TurnTimed(Event):
    """Stages from the end of the caller's speech to the reply's first audio; they sum to total."""

    type: Literal["turn_timed"] = "turn_timed"
    end_of_turn_ms: float
    stt_ms: float
    understanding_ms: float
    tts_ms: float
    total_ms: float


class PartFailed(Event):
    """A component failed, and its local fallback, if there is one, has replaced it."""

    type: Literal["part_failed"] = "part_failed"
    part: FailingPart
    detail: str
