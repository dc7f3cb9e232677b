"""The scorer that needs no key: small networks, trained by `sim.training`."""

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

from health.interference import InterferenceDetector
from health.network import Prediction, WindowPredictor
from health.scorer import Assessment, Tracks
from health.scores import GOOD_BELOW, Samples, Score
from health.segmentation import ModelFetcher

BURST_ODDS_DIVISOR = 5.0
SECOND_VOICE_ODDS_DIVISOR = 4.0
PACKET_LOSS_ODDS_DIVISOR = 1.5
RISK_ODDS_DIVISOR = 1.1
RISK_EXPONENT = 1.5
"""Spreads the odds of risk around the good band's limit, so that traffic at 0 dB is bad."""


def _correct_for_prior(
    probability: NDArray[np.float32], odds_divisor: float
) -> NDArray[np.float32]:
    """Divide the odds of an event that is far more frequent in training than in calls."""
    return np.asarray(probability / (probability + odds_divisor * (1 - probability)), np.float32)


def _spread_risk(risk: NDArray[np.float32]) -> NDArray[np.float32]:
    above = (risk / GOOD_BELOW) ** RISK_EXPONENT * GOOD_BELOW
    below = ((1 - risk) / (1 - GOOD_BELOW)) ** RISK_EXPONENT * (1 - GOOD_BELOW)
    return np.asarray(above / (above + below), np.float32)


def _calibrate_prediction(prediction: Prediction, interfering_speech: float) -> Assessment:
    tracks, scores = prediction.tracks, dict(prediction.dimensions)
    risk = _spread_risk(_correct_for_prior(tracks["risk"], RISK_ODDS_DIVISOR))
    # A cubic mean weights peaks, because a brief degradation is enough to lose a digit.
    window_risk = float(np.cbrt(np.mean(risk**3)))
    scores["packet_loss"] = _correct_for_prior(
        np.array(scores["packet_loss"], np.float32), PACKET_LOSS_ODDS_DIVISOR
    ).item()
    scores["interfering_speech"] = interfering_speech
    return Assessment(
        Score(risk=window_risk, **scores),
        Tracks(
            risk,
            _correct_for_prior(tracks["burst"], BURST_ODDS_DIVISOR),
            _correct_for_prior(tracks["second_voice"], SECOND_VOICE_ODDS_DIVISOR),
        ),
    )


class BuiltinScorer:
    """The first instance in a process loads a speaker segmentation model by `fetch_model_file`."""

    name = "built-in"

    def __init__(self, fetch_model_file: ModelFetcher = hf_hub_download) -> None:
        self._predictor = WindowPredictor()
        self._detector = InterferenceDetector(fetch_model_file)

    def assess(self, window: Samples) -> Assessment:
        prediction = self._predictor.predict(window)
        self._detector.add_window(window, prediction)
        return _calibrate_prediction(prediction, self._detector.belief)

    def preview(self, window: Samples) -> Assessment:
        """A reply waits for this window, so `interfering_speech` is that of the last hop."""
        return _calibrate_prediction(self._predictor.predict(window), self._detector.belief)

    def close(self) -> None:
        """Nothing to release: calls share the networks."""
