import numpy as np
import pytest

from health.scores import SAMPLE_RATE
from voice.local.whisper_mel import compute_log_mel

# faster-whisper 1.2.1's FeatureExtractor on a one-second sweep from 0 to 8 kHz.
# Band count -> frame -> (loudest band, its value, mean of all bands).
REFERENCE_FRAMES = {
    80: {
        0: (1, 1.2958, -0.3884),
        12: (25, 1.4454, -0.2514),
        40: (56, 1.3813, -0.4326),
        100: (79, 0.8961, -0.519),
    },
    128: {5: (16, 1.5018, -0.215), 90: (124, 1.3238, -0.4411)},
}


def generate_tone(frequency_hz, amplitude=20_000):
    phase = 2 * np.pi * frequency_hz * np.arange(SAMPLE_RATE) / SAMPLE_RATE
    return np.round(amplitude * np.sin(phase)).astype(np.int16)


@pytest.mark.parametrize("band_count", REFERENCE_FRAMES)
def test_sweep_matches_reference_implementation(band_count):
    time_s = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    sweep = np.round(20_000 * np.sin(2 * np.pi * 4000 * time_s**2)).astype(np.int16)
    mel = compute_log_mel(sweep, band_count)
    assert mel.shape == (band_count, 101) and mel.dtype == np.float32
    for index, expected in REFERENCE_FRAMES[band_count].items():
        frame = mel[:, index]
        assert (frame.argmax(), frame.max(), frame.mean()) == pytest.approx(expected, abs=1e-3)


def test_tenfold_amplitude_adds_one_half():
    quiet, loud = (compute_log_mel(generate_tone(1000, level), 80) for level in (2000, 20_000))
    assert loud.max() - quiet.max() == pytest.approx(np.log10(100) / 4, abs=1e-3)


def test_dynamic_range_is_limited_to_eighty_decibels():
    mel = compute_log_mel(np.pad(generate_tone(1000), (0, SAMPLE_RATE)), 80)
    assert np.ptp(mel) == pytest.approx(8 / 4)


def test_silence_gives_the_floor_value():
    assert np.allclose(compute_log_mel(np.zeros(1600, np.int16), 80), -1.5)
