"""Turns window scores into readings: the EMA, the band and the interference latch."""

from dataclasses import astuple, replace

from health.scores import Reading, Score, get_band

EMA_ALPHA = 0.3
INTERFERENCE_ON_THRESHOLD = 0.35
INTERFERENCE_OFF_THRESHOLD = 0.20
G711_CODEC_DEGRADATION = 0.50
"""The maximum codec degradation that is attributed to ordinary 8 kHz G.711 audio."""


class Smoother:
    def __init__(self, *, narrowband: bool = False) -> None:
        self._narrowband = narrowband
        self._last: Reading | None = None

    def add(self, t: float, score: Score) -> Reading:
        """Update the EMA and the latch with the window that ends at the whole second `t`."""
        raw = self._compensate_narrowband(score)
        smoothed = self._smooth(raw)
        interference = False
        if last := self._last:
            is_triggered = (
                min(raw.interfering_speech, last.raw.interfering_speech)
                >= INTERFERENCE_ON_THRESHOLD
            )
            is_latched = (
                last.interference and smoothed.interfering_speech >= INTERFERENCE_OFF_THRESHOLD
            )
            interference = is_triggered or is_latched
        self._last = Reading(t, raw, smoothed, get_band(smoothed.risk), interference)
        return self._last

    def preview(self, t: float, score: Score) -> Reading:
        """Return the reading for a window that ends between two hops.

        It overlaps its neighbours almost entirely, so it updates neither the EMA nor the latch.
        """
        raw = self._compensate_narrowband(score)
        smoothed = self._smooth(raw)
        interference = self._last is not None and self._last.interference
        return Reading(t, raw, smoothed, get_band(smoothed.risk), interference)

    def _smooth(self, raw: Score) -> Score:
        if self._last is None:
            return raw
        pairs = zip(astuple(self._last.smoothed), astuple(raw), strict=True)
        return Score(*(old + EMA_ALPHA * (new - old) for old, new in pairs))

    def _compensate_narrowband(self, score: Score) -> Score:
        if not self._narrowband:
            return score
        excess = max(0.0, score.codec_degradation - G711_CODEC_DEGRADATION) / (
            1 - G711_CODEC_DEGRADATION
        )
        return replace(score, codec_degradation=excess)
