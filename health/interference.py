"""The belief that a second talker is speaking, from evidence that accumulates over a call."""

import math

import numpy as np
from numpy.typing import NDArray

from health.network import FRAMES_PER_S, VOICE_SIZE, Prediction, load_packaged_session
from health.scores import WINDOW_S, Samples
from health.segmentation import RECENT_S, REFERENCE_S, ModelFetcher, SpeakerSegmenter
from health.smoothing import INTERFERENCE_ON_THRESHOLD

DECISION_MODEL_FILENAME = "interference.onnx"
STATE_SIZE = 24
SEGMENTATION_FEATURE_COUNT = 17
MIN_SPEECH_PROBABILITY = 0.15
MIN_SECOND_VOICE_LOGIT = -6.0
# These two are set on the tune split, for at most 3% false switches in 30 s.
PRIOR_LOGIT = -0.9
NOISY_CODEC_SLOPE = 7.0
"""Noise on a telephone line makes the caller sound like another voice."""
LOGIT_GAIN = 2.0
"""Spreads the belief around the latch's threshold, so that a lone caller's lets the latch clear."""
_THRESHOLD_LOGIT = math.log(INTERFERENCE_ON_THRESHOLD / (1 - INTERFERENCE_ON_THRESHOLD))
_PEAK_LOGIT_INDICES = [3, -3]
"""In the evidence: the network's second voice in the window, and segmentation's other speaker."""
_LOGIT_SCALE = 4
_MIN_PROBABILITY = 1e-4


def _compute_peak_logit(probabilities: NDArray[np.float32], frame_count: int) -> float:
    """Return the log-odds of the mean of the `frame_count` highest values, scaled to about 1."""
    peak = np.sort(probabilities)[-frame_count:].mean().clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return math.log(peak / (1 - peak)) / _LOGIT_SCALE


def _compare_with_caller(prediction: Prediction, frames: slice) -> list[float]:
    """Return the similarity in voice and in pitch, and the difference in level."""
    if not prediction.enrolled_frame_count:
        return [0, 0, 0]
    embeddings, caller = prediction.embeddings[:, frames], prediction.caller_embedding
    mean = np.average(embeddings, axis=1, weights=np.exp(embeddings[-1]))
    voice, caller_voice = mean[:VOICE_SIZE], caller[:VOICE_SIZE]
    norm = np.linalg.norm(voice) * np.linalg.norm(caller_voice) + 1e-9
    return [
        float(voice @ caller_voice / norm),
        np.sqrt(np.abs(mean * caller)[VOICE_SIZE:-1]).sum(),
        np.tanh((mean[-1] - caller[-1]) / 3),
    ]


def _summarise_prediction(prediction: Prediction) -> list[float]:
    second_voice, caller = prediction.tracks["second_voice"], prediction.tracks["caller"]
    last_second = slice(-FRAMES_PER_S, None)
    return [
        *(_compute_peak_logit(second_voice[-s * FRAMES_PER_S :], 4 * s) for s in (1, 2, 3, 5)),
        float(second_voice[last_second].mean()),
        float(caller[last_second].mean()),
        *(prediction.dimensions[name] for name in ("noise", "speaker_reverb", "codec_degradation")),
        math.log1p(prediction.enrolled_frame_count) / 4,
        *_compare_with_caller(prediction, last_second),
        *_compare_with_caller(prediction, slice(-2 * FRAMES_PER_S, None)),
    ]


def _summarise_segmentation(activity: NDArray[np.float32]) -> list[float]:
    frames_per_s = activity.shape[1] // WINDOW_S
    reference, *seconds = np.split(activity, np.arange(REFERENCE_S, WINDOW_S) * frames_per_s, 1)
    _, other, overlap = activity[:, -RECENT_S * frames_per_s :]
    return [
        1,
        *(mean for part in (reference, *seconds) for mean in part.mean(axis=1)),
        _compute_peak_logit(other, frames_per_s // 2),
        _compute_peak_logit(other, frames_per_s),
        _compute_peak_logit(other[-frames_per_s:], frames_per_s // 3),
        _compute_peak_logit(overlap, frames_per_s // 2),
    ]


def _may_have_second_voice(prediction: Prediction) -> bool:
    """Segmentation takes most of the scorer's CPU time, so it is skipped unless this is true."""
    second_voice = prediction.tracks["second_voice"]
    speech = (prediction.tracks["caller"] + second_voice)[-FRAMES_PER_S:]
    logit = _LOGIT_SCALE * _compute_peak_logit(second_voice[-2 * FRAMES_PER_S :], 8)
    has_speech = float(np.sort(speech)[-3:].mean()) >= MIN_SPEECH_PROBABILITY
    return has_speech and logit > MIN_SECOND_VOICE_LOGIT


class EvidenceExtractor:
    """Turns each hop's window into the decision network's input, in inference and in training."""

    def __init__(self, fetch_model_file: ModelFetcher) -> None:
        self._segmenter = SpeakerSegmenter(fetch_model_file)

    def extract_evidence(self, window: Samples, prediction: Prediction) -> NDArray[np.float32]:
        self._segmenter.update_reference(window, prediction)
        segmentation_features = [0.0] * SEGMENTATION_FEATURE_COUNT
        if self._segmenter.reference_clip_count and _may_have_second_voice(prediction):
            segmentation_features = _summarise_segmentation(self._segmenter.segment(window))
        features = [
            *_summarise_prediction(prediction),
            self._segmenter.reference_clip_count / REFERENCE_S,
            *segmentation_features,
        ]
        return np.array(features, np.float32)


class InterferenceDetector:
    """A small recurrent network, trained by `sim.training.interference`, takes one step per hop."""

    def __init__(self, fetch_model_file: ModelFetcher) -> None:
        self.belief = self._previous_belief = 0.0
        self._extractor = EvidenceExtractor(fetch_model_file)
        self._session = load_packaged_session(DECISION_MODEL_FILENAME)
        self._state = np.zeros((1, 1, STATE_SIZE), np.float32)

    def add_window(self, window: Samples, prediction: Prediction) -> None:
        evidence = self._extractor.extract_evidence(window, prediction)
        was_triggered = min(self.belief, self._previous_belief) >= INTERFERENCE_ON_THRESHOLD
        if was_triggered and evidence[_PEAK_LOGIT_INDICES].max() <= 0:
            # The state can sustain a high belief for 20 s after both models stop finding a talker.
            self._state = np.zeros_like(self._state)
        inputs = {"evidence": evidence[None, None], "state": self._state}
        output, self._state = self._session.run(None, inputs)
        degradation = prediction.dimensions["noise"] * prediction.dimensions["codec_degradation"]
        logit = output.item() + PRIOR_LOGIT - NOISY_CODEC_SLOPE * degradation
        logit = _THRESHOLD_LOGIT + LOGIT_GAIN * (logit - _THRESHOLD_LOGIT)
        self._previous_belief, self.belief = self.belief, 1 / (1 + math.exp(-logit))
