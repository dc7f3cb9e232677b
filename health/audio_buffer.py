"""A ring buffer of the call's latest audio, indexed by the sample clock."""

import numpy as np

from health.scores import SAMPLE_RATE, Samples

MAX_ZERO_RUN_S = 1.5
"""A longer run of zeros inside a span is missing audio; a shorter one is a noise-gated pause."""


class AudioRingBuffer:
    def __init__(self, capacity_s: int) -> None:
        self._ring = np.zeros(capacity_s * SAMPLE_RATE, np.int16)
        self.end = 0

    @property
    def start(self) -> int:
        return max(0, self.end - len(self._ring))

    def append(self, samples: Samples) -> None:
        retained = samples[-len(self._ring) :]
        self.end += len(samples)
        offset = (self.end - len(retained)) % len(self._ring)
        before_wrap = min(len(retained), len(self._ring) - offset)
        self._ring[offset : offset + before_wrap] = retained[:before_wrap]
        self._ring[: len(retained) - before_wrap] = retained[before_wrap:]

    def read(self, start: int, end: int) -> Samples:
        """Return a copy of the part of [`start`, `end`) that is still buffered."""
        start, end = max(start, self.start), min(end, self.end)
        offset, count = start % len(self._ring), max(0, end - start)
        head = self._ring[offset : offset + count]
        return np.concatenate([head, self._ring[: count - len(head)]])


def has_missing_audio(samples: Samples) -> bool:
    """Leading and trailing zeros are ignored, because word timestamps include adjacent pauses."""
    nonzero_indices = np.flatnonzero(samples)
    return not len(nonzero_indices) or bool(
        np.diff(nonzero_indices).max(initial=0) > MAX_ZERO_RUN_S * SAMPLE_RATE
    )
