"""The interface of an audio quality scorer."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from health.scores import SAMPLE_RATE, WINDOW_S, Samples, Score

WINDOW_SAMPLES = WINDOW_S * SAMPLE_RATE


@dataclass(frozen=True, eq=False)
class Tracks:
    """Values in 0..1 for equal frames that together span the window. 0.5 or more is a detection."""

    risk: NDArray[np.float32]
    burst: NDArray[np.float32]
    second_voice: NDArray[np.float32]


@dataclass(frozen=True)
class Assessment:
    score: Score
    tracks: Tracks | None = None
    """`None` if the scorer cannot localise degradation within the window."""


class Scorer(Protocol):
    """One per call. `Tap` calls both methods from a dedicated thread, so they may block.

    A scorer with a true `pauses_for_agent` attribute gets no audio from the agent's turns.
    One with a `preview` method gets the windows that end between two hops there, not in `assess`.
    """

    @property
    def name(self) -> str: ...

    def assess(self, window: Samples) -> Assessment:
        """Score exactly `WINDOW_SAMPLES` samples."""
        ...

    def close(self) -> None: ...
