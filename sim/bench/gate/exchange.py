"""The interface between a benchmark call's dialogue and its audio."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from health.scores import Score
from sim.caller.policy import KeypadReply, Reply
from voice.hearing import Utterance


@dataclass(frozen=True)
class Request:
    """The agent says `prompts`. If they play to their end, the caller gives `reply`."""

    prompts: tuple[str, ...] = ()
    reply: Reply | None = None
    is_dictation: bool = False
    ends_after_prompts: bool = False
    """If false, the exchange lasts until there is an input for the dialogue."""
    on_played: Callable[[int, float], None] = field(
        default=lambda index, end_s: None, compare=False
    )
    """Gets each prompt's index as it ends, since endpointing depends on what has been played."""


@dataclass(frozen=True)
class Silence:
    has_sound: bool


type DialogueInput = Utterance | KeypadReply | Silence


@dataclass(frozen=True)
class Response:
    end_s: float
    prompt_ends_s: tuple[float, ...]
    """The end time of each prompt that was played completely."""
    has_replied: bool
    """The caller began the request's reply, and may still be speaking."""
    input: DialogueInput | None
    audio_score: Score | None = None


class Line(Protocol):
    async def run_exchange(self, request: Request) -> Response: ...


type ExchangeLog = list[tuple[Request, Response]]


class DivergenceError(Exception):
    """A call made a request that no earlier call made at that point."""


class RecordingLine:
    def __init__(self, line: Line) -> None:
        self._line = line
        self.log: ExchangeLog = []

    async def run_exchange(self, request: Request) -> Response:
        response = await self._line.run_exchange(request)
        self.log.append((request, response))
        return response


class ReplayLine:
    """Repeats the responses of any call in `logs` that has made the same requests so far."""

    def __init__(self, logs: list[ExchangeLog]) -> None:
        self._remaining_logs = logs

    async def run_exchange(self, request: Request) -> Response:
        matching = [log for log in self._remaining_logs if log and log[0][0] == request]
        if not matching:
            raise DivergenceError
        self._remaining_logs = [log[1:] for log in matching]
        response = matching[0][0][1]
        for index, end_s in enumerate(response.prompt_ends_s):
            request.on_played(index, end_s)
        return response
