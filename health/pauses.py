"""Windows that restart after each of the agent's turns, for a scorer that would rate their echo."""

from collections import deque

import numpy as np

from health.audio_buffer import AudioRingBuffer
from health.scorer import WINDOW_SAMPLES
from health.scores import SAMPLE_RATE, Samples

_MIN_SAMPLES = SAMPLE_RATE // 2
_CROSSFADE_SAMPLES = SAMPLE_RATE // 100


class PausedRanges:
    """The sample ranges of `audio` during which scoring is paused."""

    def __init__(self, audio: AudioRingBuffer) -> None:
        self._audio = audio
        self._ranges: deque[range] = deque()
        self._last_window_end = 0

    def __contains__(self, index: int) -> bool:
        return any(index in paused for paused in self._ranges)

    def add_range(self, start: int, end: int) -> None:
        if self._ranges and self._ranges[-1].stop == start:
            start = self._ranges.pop().start
        self._ranges.append(range(start, end))
        while self._ranges[0].stop < self._audio.start:
            self._ranges.popleft()

    def read_window(self, end: int) -> Samples | None:
        """Return the audio from the last pause to `end`; `None` if paused or it is too short.

        A short answer cannot fill a window, so it is repeated. `end` must increase on each call.
        """
        if end - 1 in self:
            return None
        index = sum(paused.stop < end for paused in self._ranges) - 1
        resumed_at = self._ranges[index].stop if index >= 0 else 0
        samples = self._audio.read(max(resumed_at, end - WINDOW_SAMPLES), end)
        if len(samples) < _MIN_SAMPLES:
            return None
        if self._last_window_end < resumed_at:
            # No window holds the audio just before the pause, so it must not get this one's score.
            start = min(self._last_window_end, self._ranges[index].start)
            self._ranges[index] = range(start, resumed_at)
        self._last_window_end = end
        return samples if len(samples) == WINDOW_SAMPLES else _repeat_to_window(samples)


def _repeat_to_window(samples: Samples) -> Samples:
    """Crossfade the repetitions, because a discontinuity would be scored as packet loss."""
    head, body, tail = np.split(samples, [_CROSSFADE_SAMPLES, -_CROSSFADE_SAMPLES])
    gain = np.linspace(0, 1, _CROSSFADE_SAMPLES)
    crossfade = np.rint(tail * (1 - gain) + head * gain).astype(np.int16)
    period = np.concatenate([crossfade, body])
    repeated = np.tile(period, WINDOW_SAMPLES // len(period) + 1)
    return np.concatenate([repeated, tail])[-WINDOW_SAMPLES:]
