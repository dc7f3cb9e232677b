"""Runs the built-in scorer's network over a call's windows, with a profile of the caller."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from health.features import compute_features
from health.scores import Samples

MODEL_FILENAME = "builtin.onnx"
TRACKS = ("risk", "burst", "second_voice", "caller")
DIMENSIONS = (
    "noise",
    "speaker_reverb",
    "speaker_loudness",
    "interfering_speech",
    "packet_loss",
    "codec_degradation",
)
FRAMES_PER_S = 10
VOICE_SIZE = 32
PITCH_COUNT = 48
EMBEDDING_SIZE = VOICE_SIZE + PITCH_COUNT + 1
"""An embedding is `VOICE_SIZE` learned values, a pitch distribution, and the log power."""
MIN_ENROLMENT_FRAMES = 3
MAX_ENROLMENT_FRAMES = 80
"""Eight seconds of speech. Beyond this count, earlier frames lose weight."""
ENROLLED_FRAMES = slice(FRAMES_PER_S)
"""Only a window's first second is enrolled, so that no voice is compared with itself."""


def create_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@cache
def load_packaged_session(filename: str) -> onnxruntime.InferenceSession:
    return create_session(files("health").joinpath(filename).read_bytes())


@dataclass(frozen=True, eq=False)
class Prediction:
    """The network's uncalibrated output. Each track has `FRAMES_PER_S` frames a second."""

    tracks: dict[str, NDArray[np.float32]]
    dimensions: dict[str, float]
    embeddings: NDArray[np.float32]
    """One column per frame."""
    caller_embedding: NDArray[np.float32]
    enrolled_frame_count: float


class _CallerProfile:
    """A running mean of the caller's embeddings.

    Frames are weighted by power, so the caller soon displaces a radio that was heard first.
    """

    def __init__(self) -> None:
        self.embedding = np.zeros(EMBEDDING_SIZE, np.float32)
        self.frame_count = 0.0
        self._total_weight = 0.0

    def enrol_frames(self, embeddings: NDArray[np.float32], is_caller: NDArray[np.bool_]) -> None:
        if not is_caller.any():
            return
        embeddings = embeddings[:, is_caller]
        powers = np.exp(embeddings[-1])
        frame_count = self.frame_count + len(powers)
        self.frame_count = min(frame_count, MAX_ENROLMENT_FRAMES)
        self._total_weight = self._total_weight * self.frame_count / frame_count + powers.sum()
        self.embedding += (embeddings - self.embedding[:, None]) @ powers / self._total_weight


class WindowPredictor:
    """Keeps a speaker embedding of the caller, to detect a passenger who speaks alone."""

    def __init__(self) -> None:
        self._caller = _CallerProfile()

    def predict(self, window: Samples) -> Prediction:
        frame_count = self._caller.frame_count * (self._caller.frame_count >= MIN_ENROLMENT_FRAMES)
        caller_embedding = self._caller.embedding.copy()
        inputs = {
            "features": compute_features(window)[None],
            "caller": caller_embedding[None],
            "frame_count": np.array([[frame_count]], np.float32),
        }
        session = load_packaged_session(MODEL_FILENAME)
        (tracks,), (dimensions,), (embeddings,) = session.run(None, inputs)
        prediction = Prediction(
            dict(zip(TRACKS, tracks.clip(0, 1), strict=True)),
            dict(zip(DIMENSIONS, dimensions.clip(0, 1).tolist(), strict=True)),
            embeddings,
            caller_embedding,
            frame_count,
        )
        is_caller = prediction.tracks["caller"][ENROLLED_FRAMES] > 0.5
        self._caller.enrol_frames(embeddings[:, ENROLLED_FRAMES], is_caller)
        return prediction
