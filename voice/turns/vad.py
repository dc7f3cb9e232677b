"""Voice activity detection and acoustic end-of-turn prediction, with the SDK's local models."""

import asyncio

import numpy as np
from livekit.local_inference import EOT, EOT_MAX_SAMPLES, VAD, VAD_WINDOW_SAMPLES
from scipy import signal

from health.scores import SAMPLE_RATE, Samples

_ACTIVATION_THRESHOLD = 0.5
_DEACTIVATION_THRESHOLD = 0.35
_RESET_INTERVAL_WINDOWS = 20
_PITCH_BAND = signal.butter(2, [60, 300], "bandpass", fs=SAMPLE_RATE, output="sos")
_PITCH_GAIN = 2
_HARMONIC_GAIN = 0.15


class VoiceActivityDetector:
    """Classifies 32 ms windows as speech or non-speech.

    Inference runs inline: a window takes about 0.1 ms, less than dispatching it to a thread.
    """

    def __init__(self) -> None:
        self._active_model, self._standby_model = VAD(), VAD()
        self._filter_state = np.zeros((len(_PITCH_BAND), 2))
        self._pending: Samples = np.zeros(0, np.int16)
        self._window_count = 0
        self._is_speech = False

    def push(self, samples: Samples) -> list[tuple[float, bool]]:
        """Return `(end_s, is_speech)` for each window that `samples` completes."""
        pending = np.concatenate([self._pending, samples])
        complete_length = len(pending) - len(pending) % VAD_WINDOW_SAMPLES
        self._pending = pending[complete_length:]
        results = []
        for window in pending[:complete_length].reshape(-1, VAD_WINDOW_SAMPLES):
            threshold = _DEACTIVATION_THRESHOLD if self._is_speech else _ACTIVATION_THRESHOLD
            self._is_speech = self.predict(window) >= threshold
            self._window_count += 1
            results.append((self._window_count * VAD_WINDOW_SAMPLES / SAMPLE_RATE, self._is_speech))
        return results

    def predict(self, window: Samples) -> float:
        """Return the speech probability of the next window.

        The model's recurrent state loses sensitivity to short words after some seconds of steady
        noise, and a newly reset state is insensitive too. Two instances are therefore reset
        alternately, and the result comes from the older one, which has 0.64 to 1.28 s of context.
        """
        if self._window_count % _RESET_INTERVAL_WINDOWS == 0:
            self._active_model, self._standby_model = self._standby_model, self._active_model
            self._standby_model.reset()
        window = self._extend_bandwidth(window)
        self._standby_model.predict(window)
        return self._active_model.predict(window)

    def _extend_bandwidth(self, window: Samples) -> Samples:
        """Regenerate the frequencies that the model relies on and that a telephone channel removes.

        Rectifying voiced speech produces the sums and differences of its harmonics, including the
        fundamental below 300 Hz. Only the VAD receives this signal.
        """
        rectified = np.abs(window, dtype=np.float32)
        pitch, self._filter_state = signal.sosfilt(_PITCH_BAND, rectified, zi=self._filter_state)
        extended = window + _PITCH_GAIN * pitch + _HARMONIC_GAIN * rectified
        samples: Samples = np.clip(extended, -32768, 32767).astype(np.int16)
        return samples


async def predict_end_of_turn(audio: Samples) -> float:
    """Return the probability that the turn has ended, from the last 1.2 s of `audio`."""
    return await asyncio.to_thread(lambda: EOT().predict(audio[-EOT_MAX_SAMPLES:]))
