"""Measures response latency on the caller's side of an in-process call."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from livekit import rtc
from livekit.agents.voice.io import AudioOutput, AudioOutputCapabilities

from health.scores import SAMPLE_RATE, Samples
from sim.caller.synthesizer import FRAME
from voice.events import AgentFinished, AgentSaid, CallerSaid, Event, TurnTimed
from voice.forms.events import Asked
from voice.pipe import PipeInput, to_samples

_AUDIBLE_THRESHOLD = 0.03  # relative to the peak amplitude
_SETTLE_S = 0.4
_WAIT_TIMEOUT_S = 20.0


@dataclass(frozen=True)
class TurnTiming:
    reply_ms: float | None
    """`None` if the turn was cut off or got no reply."""
    was_cut_off: bool
    stages: TurnTimed | None


def find_audible_span(samples: Samples) -> tuple[int, int]:
    amplitude = np.abs(samples.astype(np.int32))
    indices = np.flatnonzero(amplitude >= _AUDIBLE_THRESHOLD * amplitude.max())
    return int(indices[0]), int(indices[-1])


class UnpacedOutput(AudioOutput):
    """Accepts audio without pacing, and records each frame's arrival time."""

    def __init__(self) -> None:
        capabilities = AudioOutputCapabilities(pause=True)
        super().__init__(label="turn_timer", capabilities=capabilities, sample_rate=SAMPLE_RATE)
        self.arrivals: list[tuple[float, Samples]] = []
        self._buffered_s = 0.0

    async def capture_frame(self, frame: rtc.AudioFrame) -> None:
        await super().capture_frame(frame)
        self.arrivals.append((time.perf_counter(), to_samples(frame)))
        if not self._buffered_s:
            self.on_playback_started(created_at=time.time())
        self._buffered_s += frame.duration

    def flush(self) -> None:
        super().flush()
        if played_s := self._buffered_s:
            self._buffered_s = 0.0
            self.on_playback_finished(playback_position=played_s, interrupted=False)

    def clear_buffer(self) -> None:
        self.flush()

    def get_first_sound_time_s(self) -> float:
        """Return the earliest time the reply could be audible and then play without underrun."""
        arrival_times, chunks = zip(*self.arrivals, strict=True)
        offsets_s = np.cumsum([0, *map(len, chunks[:-1])]) / SAMPLE_RATE
        leading_silence_s = find_audible_span(np.concatenate(chunks))[0] / SAMPLE_RATE
        return float(np.max(np.array(arrival_times) - offsets_s)) + leading_silence_s


class TurnTimer:
    def __init__(self, degrade: Callable[[Samples], Samples]) -> None:
        self.audio_input = PipeInput()
        self.audio_output = UnpacedOutput()
        self.events: list[Event] = []
        self._degrade = degrade
        self._next_frame_s = time.perf_counter()

    @property
    def question(self) -> Asked | None:
        """The question in the last reply, or `None` if it had none."""
        turn_events = [
            event
            for event in self.events
            if isinstance(event, Asked) or (isinstance(event, CallerSaid) and event.final)
        ]
        last_event = turn_events[-1]
        return last_event if isinstance(last_event, Asked) else None

    async def send_audio(self, speech: Samples) -> float:
        """Stream `speech` in real time, and return the time of its last audible sample."""
        self._next_frame_s = max(self._next_frame_s, time.perf_counter() - FRAME / SAMPLE_RATE)
        speech_end_s = self._next_frame_s + find_audible_span(speech)[1] / SAMPLE_RATE
        padded = np.pad(speech, (0, -len(speech) % FRAME))
        for frame in padded.reshape(-1, FRAME):
            self._next_frame_s += FRAME / SAMPLE_RATE
            await asyncio.sleep(self._next_frame_s - time.perf_counter())
            self.audio_input.push(self._degrade(frame))
        return speech_end_s

    async def wait_until(self, predicate: Callable[[], object]) -> None:
        deadline = time.perf_counter() + _WAIT_TIMEOUT_S
        while not predicate() and time.perf_counter() < deadline:
            await self.send_audio(np.zeros(FRAME, np.int16))

    async def wait_for_reply(self, start_index: int) -> None:
        def has_finished() -> bool:
            speech_events = [
                e for e in self.events[start_index:] if isinstance(e, AgentSaid | AgentFinished)
            ]
            return bool(speech_events) and isinstance(speech_events[-1], AgentFinished)

        await self.wait_until(has_finished)
        await self.send_audio(np.zeros(int(_SETTLE_S * SAMPLE_RATE), np.int16))
        await self.wait_until(has_finished)

    async def time_turn(self, speech: Samples) -> TurnTiming:
        start_index = len(self.events)
        self.audio_output.arrivals.clear()
        speech_end_s = await self.send_audio(speech)
        ended_early = bool(self._get_final_transcripts(start_index))
        await self.wait_for_reply(len(self.events))
        turns = self._get_final_transcripts(start_index)
        was_cut_off = ended_early or len(turns) > 1
        if was_cut_off or not turns or not self.audio_output.arrivals:
            return TurnTiming(None, was_cut_off, None)
        stages = next((e for e in self.events[start_index:] if isinstance(e, TurnTimed)), None)
        reply_ms = (self.audio_output.get_first_sound_time_s() - speech_end_s) * 1000
        return TurnTiming(reply_ms, False, stages)

    def _get_final_transcripts(self, start_index: int) -> list[CallerSaid]:
        return [e for e in self.events[start_index:] if isinstance(e, CallerSaid) and e.final]
