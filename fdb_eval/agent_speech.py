"""Records the agent's audio, and transcribes it as the benchmark's latency script requires."""

from collections.abc import Callable
from typing import Any

import numpy as np
from livekit.agents import stt

from fdb_eval.data import AsrChunk
from health.scores import SAMPLE_RATE, Samples
from voice.pipe import to_frame
from voice.turns.transcript import extract_words

# A longer gap starts a new segment, so that the silence between replies is not transcribed.
_MAX_GAP_S = 0.3


class AgentSpeechRecorder:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._segments: list[tuple[float, list[Samples]]] = []
        self._end_s = float("-inf")

    def push(self, samples: Samples) -> None:
        now_s = self._clock()
        if now_s > self._end_s + _MAX_GAP_S:
            self._segments.append((now_s, []))
            self._end_s = now_s
        self._segments[-1][1].append(samples)
        self._end_s += len(samples) / SAMPLE_RATE

    async def transcribe(self, engine: stt.STT[Any]) -> list[AsrChunk]:
        """Return one chunk per word, timed on the clock. `engine` must give word times."""
        chunks = []
        for start_s, frames in self._segments:
            event = await engine.recognize(to_frame(np.concatenate(frames)))
            chunks += [
                AsrChunk(text=word.text, timestamp=(round(word.start_s, 3), round(word.end_s, 3)))
                for word in extract_words(event, start_s)
            ]
        return chunks
