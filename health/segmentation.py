"""Compares the latest speech with the caller's earlier speech, by speaker segmentation."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from health.network import FRAMES_PER_S, Prediction, create_session
from health.scores import SAMPLE_RATE, WINDOW_S, Samples

type ModelFetcher = Callable[[str, str], Path | str]
"""Returns the local path of a file, given its Hugging Face repository and name."""

MODEL_REPOSITORY = "onnx-community/pyannote-segmentation-3.0"
MODEL_PATH = "onnx/model.onnx"
REFERENCE_S = 2
RECENT_S = WINDOW_S - REFERENCE_S
REFERENCE_DECAY = 0.97
"""The share of its weight that a reference clip keeps each second."""
MIN_REFERENCE_FRAMES = 2
_SPEAKERS_BY_CLASS = np.array(
    [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [1, 0, 1], [0, 1, 1]], np.float32
)
"""The model's classes are silence, each of three speakers, and each pair of them."""


@cache
def load_segmentation_session(fetch_model_file: ModelFetcher) -> onnxruntime.InferenceSession:
    return create_session(Path(fetch_model_file(MODEL_REPOSITORY, MODEL_PATH)).read_bytes())


class SpeakerSegmenter:
    """Keeps the `REFERENCE_S` one-second clips with the loudest speech of the caller alone."""

    def __init__(self, fetch_model_file: ModelFetcher) -> None:
        self._session = load_segmentation_session(fetch_model_file)
        self._weighted_clips: list[tuple[float, Samples]] = []

    @property
    def reference_clip_count(self) -> int:
        return len(self._weighted_clips)

    def update_reference(self, window: Samples, prediction: Prediction) -> None:
        """Consider the last second before the recent audio. Call this once per hop."""
        frames = slice((REFERENCE_S - 1) * FRAMES_PER_S, REFERENCE_S * FRAMES_PER_S)
        is_alone = (prediction.tracks["caller"] * (1 - prediction.tracks["second_voice"]))[frames]
        clips = [(REFERENCE_DECAY * weight, clip) for weight, clip in self._weighted_clips]
        if is_alone.sum() >= MIN_REFERENCE_FRAMES:
            amplitudes = np.exp(prediction.embeddings[-1, frames] / 2)
            clip = window[(REFERENCE_S - 1) * SAMPLE_RATE : REFERENCE_S * SAMPLE_RATE].copy()
            clips.append((float(is_alone @ amplitudes), clip))
        if len(clips) > REFERENCE_S:
            del clips[int(np.argmin([weight for weight, _ in clips]))]
        self._weighted_clips = clips

    def segment(self, window: Samples) -> NDArray[np.float32]:
        """Return the probabilities of the reference speaker, of another speaker and of overlap.

        Each is a row of frames over `window`, whose start is replaced with the reference clips.
        """
        clips = [clip for _, clip in self._weighted_clips]
        waveform = np.concatenate([*clips, window[len(clips) * SAMPLE_RATE :]]) / np.float32(32768)
        ((log_probabilities,),) = self._session.run(None, {"input_values": waveform[None, None]})
        probabilities = np.exp(log_probabilities)
        activity = probabilities @ _SPEAKERS_BY_CLASS
        # Recent frames count a little, so that they decide if the reference has no speech.
        is_reference = np.linspace(0, WINDOW_S, len(activity)) < REFERENCE_S
        speaker_index = (np.where(is_reference, 1, 0.1) @ activity).argmax()
        speaker_counts = _SPEAKERS_BY_CLASS.sum(axis=1)
        has_reference_speaker = _SPEAKERS_BY_CLASS[:, speaker_index]
        masks = [has_reference_speaker, speaker_counts > has_reference_speaker, speaker_counts > 1]
        return np.asarray(np.stack(masks) @ probabilities.T, np.float32)
