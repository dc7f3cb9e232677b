"""The log-mel spectrogram that Whisper takes as input."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from health.scores import SAMPLE_RATE, Samples

_FRAME_SAMPLES = 400
_HOP_SAMPLES = 160
_DYNAMIC_RANGE_LOG10 = 8.0
_PERIODIC_HANN = np.hanning(_FRAME_SAMPLES + 1)[:-1].astype(np.float32)
# Slaney's mel scale: linear up to mel 15 at 1 kHz, then a factor of 6.4 every 27 mels.
_KNEE_MEL, _KNEE_HZ, _LOG_HZ_PER_MEL = 15, 1000, np.log(6.4) / 27


def compute_log_mel(samples: Samples, band_count: int) -> NDArray[np.float32]:
    """Return an array of `band_count` rows, with a column for each 10 ms of `samples`."""
    waveform = np.pad(samples.astype(np.float32) / 32768, (0, _HOP_SAMPLES))
    centered = np.pad(waveform, _FRAME_SAMPLES // 2, "reflect")
    frames = sliding_window_view(centered, _FRAME_SAMPLES)[::_HOP_SAMPLES][:-1]
    power = np.square(np.abs(np.fft.rfft(frames * _PERIODIC_HANN)))
    log_power = np.log10(np.maximum(_build_filters(band_count) @ power.T, 1e-10))
    clipped = np.maximum(log_power, log_power.max() - _DYNAMIC_RANGE_LOG10)
    return np.asarray(clipped / 4 + 1, np.float32)


@cache
def _build_filters(band_count: int) -> NDArray[np.float32]:
    """Return triangular filters of unit area, one row a band."""
    nyquist_mel = _KNEE_MEL + np.log(SAMPLE_RATE / 2 / _KNEE_HZ) / _LOG_HZ_PER_MEL
    mels = np.linspace(0, nyquist_mel, band_count + 2)
    above_knee = np.exp(_LOG_HZ_PER_MEL * (mels - _KNEE_MEL))
    corners_hz = _KNEE_HZ * np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, above_knee)
    bins_hz = np.fft.rfftfreq(_FRAME_SAMPLES, 1 / SAMPLE_RATE)
    triangles = [
        np.interp(bins_hz, corners, [0, 2 / (corners[2] - corners[0]), 0])
        for corners in sliding_window_view(corners_hz, 3)
    ]
    return np.array(triangles, np.float32)
