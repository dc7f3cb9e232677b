"""Places a simulated call through a `CallClient`, and measures its response latency."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from dispatch.events import CallEnded, CallEvent
from health.scores import SAMPLE_RATE, Samples
from sim.bench.clients import CallClient
from sim.bench.latency.turn_timer import find_audible_span
from sim.caller.live import LiveCaller
from sim.caller.policy import CallerPolicy, SpokenReply
from sim.caller.synthesizer import CallerSynthesizer
from voice.events import AgentSaid, PartFailed

HANG_UP_TIMEOUT_S = 30
_POLL_INTERVAL_S = 0.2
# A LiveKit room also transmits the agent's silence, so audio is detected by amplitude.
_AUDIBLE_THRESHOLD = 300


@dataclass(frozen=True)
class ResponseLatency:
    """The time from the last audible sample sent to the first audible sample received."""

    start_s: float
    ms: float


@dataclass
class TimedCall:
    start_s: float = field(default_factory=time.monotonic)
    end_s: float = 0.0
    seconds: float = 0.0
    """The duration of the audio sent."""
    outcome: str = "dropped"
    """The call's outcome, or the error code if it was rejected or terminated."""
    latencies: list[ResponseLatency] = field(default_factory=list)
    cut_turns: int = 0
    """The number of replies that started while the caller was still speaking."""
    failed_parts: int = 0


class _LatencyRecorder:
    def __init__(self, call: TimedCall, client: CallClient) -> None:
        self._call = call
        self._client = client
        self._last_audible_index: int | None = None
        self._speech_end_s: float | None = None
        self._is_reply_pending = False

    def on_speak(self, speech: Samples) -> None:
        self._last_audible_index = (
            self._client.sent_sample_count
            + len(self._client.pending_samples)
            + find_audible_span(speech)[1]
        )
        self._speech_end_s, self._is_reply_pending = None, False

    def on_sent(self, sent_at_s: float) -> None:
        self._call.seconds = self._client.sent_sample_count / SAMPLE_RATE
        if (
            self._last_audible_index is not None
            and self._last_audible_index < self._client.sent_sample_count
        ):
            elapsed_s = (self._client.sent_sample_count - self._last_audible_index) / SAMPLE_RATE
            self._speech_end_s, self._last_audible_index = sent_at_s - elapsed_s, None

    def on_reply(self) -> None:
        self._call.cut_turns += self._last_audible_index is not None
        self._is_reply_pending = self._speech_end_s is not None

    def on_audio(self, samples: Samples, starts_at_s: float) -> None:
        speech_end_s = self._speech_end_s
        if (
            self._is_reply_pending
            and speech_end_s is not None
            and samples.max(initial=0) > _AUDIBLE_THRESHOLD
        ):
            reply_start_s = starts_at_s + int(np.argmax(samples > _AUDIBLE_THRESHOLD)) / SAMPLE_RATE
            self._call.latencies.append(
                ResponseLatency(speech_end_s, 1000 * (reply_start_s - speech_end_s))
            )
            self._speech_end_s, self._is_reply_pending = None, False


async def place_timed_call(
    client: CallClient,
    policy: CallerPolicy,
    synthesizer: CallerSynthesizer,
    *,
    until: Callable[[TimedCall], bool],
    min_turn_interval_s: float = 0.0,
) -> TimedCall:
    """Run the call until the agent ends it, or hang up when `until` returns true.

    The caller inserts silence to average at most one turn per `min_turn_interval_s`.
    """
    call = TimedCall()
    recorder = _LatencyRecorder(call, client)

    def queue_speech(_: SpokenReply, speech: Samples) -> None:
        delay_s = max(0.0, len(call.latencies) * min_turn_interval_s - call.seconds)
        speech = np.pad(speech, (round(delay_s * SAMPLE_RATE), 0))
        recorder.on_speak(speech)
        client.say(speech)

    # `client` paces the audio, so each reply is queued in one piece.
    caller = LiveCaller(
        policy, synthesizer, send=lambda _: None, press=client.press, on_speak=queue_speech
    )

    def on_event(event: CallEvent) -> None:
        caller.on_event(event)
        if isinstance(event, AgentSaid):
            recorder.on_reply()
        elif isinstance(event, PartFailed):
            call.failed_parts += 1
        elif isinstance(event, CallEnded):
            call.outcome = event.outcome

    client.on_event = on_event
    client.on_sent, client.on_audio = recorder.on_sent, recorder.on_audio
    async with asyncio.TaskGroup() as tasks:
        client_task, caller_task = tasks.create_task(client.run()), tasks.create_task(caller.run())
        while not (client_task.done() or until(call)):
            await asyncio.wait([client_task], timeout=_POLL_INTERVAL_S)
        call.end_s = time.monotonic()
        caller_task.cancel()
        client.send({"type": "hang_up"})
        await asyncio.wait([client_task], timeout=HANG_UP_TIMEOUT_S)
        client_task.cancel()
    call.outcome = client.error or call.outcome
    return call
