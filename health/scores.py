"""Audio quality scores. All audio is mono int16 at `SAMPLE_RATE`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000
WINDOW_S = 5
GOOD_BELOW = 0.30
BAD_ABOVE = 0.50

type Samples = NDArray[np.int16]
type Band = Literal["good", "warn", "bad"]


def get_band(risk: float) -> Band:
    return "good" if risk < GOOD_BELOW else "bad" if risk > BAD_ABOVE else "warn"


@dataclass(frozen=True)
class Score:
    """One window's risk and six dimensions, each in 0..1. Loudness does not imply risk."""

    risk: float
    noise: float
    speaker_reverb: float
    speaker_loudness: float
    interfering_speech: float
    packet_loss: float
    codec_degradation: float


@dataclass(frozen=True)
class Reading:
    """A scored window, which ends at `t` seconds on the call's audio clock."""

    t: float
    raw: Score
    smoothed: Score
    band: Band
    interference: bool
    """Set by two consecutive windows with a second voice, until the smoothed value falls."""


@dataclass(frozen=True)
class SpanRisk:
    """The audio quality of one span of the call."""

    smoothed_risk: float
    risk: float
    """Unsmoothed, and limited to the span as far as the scorer's time resolution allows."""
    burst: bool
    second_voice: bool

    def merge_worst(self, other: SpanRisk) -> SpanRisk:
        return SpanRisk(
            max(self.smoothed_risk, other.smoothed_risk),
            max(self.risk, other.risk),
            self.burst or other.burst,
            self.second_voice or other.second_voice,
        )
