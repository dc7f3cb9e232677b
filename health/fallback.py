"""Keeps a call scored when its licensed scorer fails."""

from collections.abc import Callable

from health.scorer import Assessment, Scorer
from health.scores import Samples


class FallbackScorer:
    """Uses `primary` until it raises, and a scorer from `create_fallback` after that.

    The exception is re-raised, so that the tap reports it.
    """

    def __init__(self, primary: Scorer, create_fallback: Callable[[], Scorer]) -> None:
        self.name = primary.name
        self.pauses_for_agent: bool = getattr(primary, "pauses_for_agent", False)
        self._primary = primary
        self._create_fallback = create_fallback
        self._fallback: Scorer | None = None

    def assess(self, window: Samples) -> Assessment:
        if self._fallback:
            # After a pause a window repeats its audio, so tracks would not match the call's clock.
            return Assessment(self._fallback.assess(window).score)
        try:
            return self._primary.assess(window)
        except Exception:
            self._fallback = self._create_fallback()
            raise

    def close(self) -> None:
        if self._fallback:
            self._fallback.close()
        self._primary.close()
