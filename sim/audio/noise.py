"""Synthetic roadside noise and room responses. Generated noise has an RMS of 1."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal

from health.scores import SAMPLE_RATE, Samples

type Wave = NDArray[np.float32]
type Curve = NDArray[np.floating]

FRAME = SAMPLE_RATE // 50
_BLOCK_SAMPLES = 512
_BACKGROUND_FRAME_FRACTION = 0.1
_FREQUENCIES_HZ = np.fft.rfftfreq(_BLOCK_SAMPLES, 1 / SAMPLE_RATE)[None, :] + 1
_HIGH_PASS = signal.butter(2, 100, "highpass", fs=SAMPLE_RATE, output="sos")


def compute_rms(wave: Curve) -> float:
    return float(np.sqrt(np.mean(np.square(wave))))


def compute_active_rms(wave: Curve) -> float:
    """Return the RMS of the non-silent frames, so that pauses do not affect an SNR."""
    levels = np.sqrt(np.square(np.pad(wave, (0, -len(wave) % FRAME))).reshape(-1, FRAME).mean(1))
    return compute_rms(levels[levels >= 0.03 * levels.max()])


def decibels_to_gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def normalise_rms(wave: NDArray[np.number]) -> Wave:
    """Scale to unit RMS after a high-pass filter, so that inaudible rumble does not count."""
    filtered: Wave = signal.sosfilt(_HIGH_PASS, wave).astype(np.float32)
    return filtered / max(compute_rms(filtered), 1e-9)


def generate_traffic(rng: Generator, seconds: float) -> Wave:
    """Generate engine rumble plus the tyre noise of passing cars."""
    cars = _generate_envelope(
        rng, seconds, interval_s=rng.uniform(1.5, 4), width_s=rng.uniform(0.6, 1.5)
    )
    rumble = rng.uniform(0.5, 3) * _compute_low_pass_gain(rng.uniform(120, 350), 1.5)
    tyres = _compute_band_pass_gain(
        rng.uniform(650, 1100) * (1 + 0.3 * cars), rng.uniform(0.5, 1.2)
    )
    return _generate_normalised_noise(
        rng, seconds, rumble + tyres * (0.6 + rng.uniform(0.2, 0.6) * cars)
    )


def generate_wind(rng: Generator, seconds: float) -> Wave:
    gusts = _generate_envelope(
        rng, seconds, interval_s=rng.uniform(1.5, 3), width_s=rng.uniform(0.3, 0.9)
    )
    flutter = np.exp(rng.uniform(0.1, 0.4) * rng.standard_normal(gusts.shape))
    buffeting = (
        _compute_low_pass_gain(rng.uniform(120, 300) * (1 + 2 * gusts), rng.uniform(1.2, 2.5))
        * flutter
    )
    whistle = _compute_band_pass_gain(rng.uniform(500, 900) * (1 + gusts), rng.uniform(2, 6))
    return _generate_normalised_noise(
        rng, seconds, (0.4 + gusts) * (buffeting + rng.uniform(0, 0.8) * whistle)
    )


def generate_hiss(rng: Generator, seconds: float) -> Wave:
    """Generate stationary noise with a random spectrum, like rain or a fan."""
    spectrum = np.interp(
        np.log2(_FREQUENCIES_HZ), np.arange(6, 14), np.cumsum(rng.normal(-3, 4, 8))
    )
    return _generate_normalised_noise(rng, seconds, 10 ** (spectrum / 20))


def generate_truck(rng: Generator, seconds: float) -> Wave:
    """Generate the engine and tyre noise of a passing truck, with a Doppler shift."""
    pitch = rng.uniform(45, 110) * np.linspace(1.08, 0.92, round(seconds * SAMPLE_RATE))
    low_pass = signal.butter(2, rng.uniform(500, 1800), fs=SAMPLE_RATE, output="sos")
    engine = normalise_rms(signal.sosfilt(low_pass, _generate_sawtooth(pitch)))
    roar = _generate_normalised_noise(
        rng, seconds, _compute_low_pass_gain(rng.uniform(900, 3500), rng.uniform(1, 2))
    )
    return normalise_rms(rng.uniform(0.2, 1.2) * engine + roar)


def generate_horn(rng: Generator, seconds: float) -> Wave:
    """Generate a two-tone horn or a siren."""
    t = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    if rng.random() < 0.6:
        pitch = np.full(len(t), rng.uniform(150, 500))
        return normalise_rms(
            _generate_sawtooth(pitch) + _generate_sawtooth(pitch * rng.uniform(1.15, 1.3))
        )
    modulation = 1 + 0.35 * np.sin(2 * np.pi * rng.uniform(0.2, 4) * t)
    return normalise_rms(_generate_sawtooth(rng.uniform(700, 1100) * modulation))


def apply_pass_envelope(sound: Wave, ramp_s: float = 0.1) -> Wave:
    """Fade `sound` in and out over `ramp_s` seconds."""
    window: Curve = signal.windows.tukey(len(sound), 2 * ramp_s * SAMPLE_RATE / len(sound))
    return (sound * window).astype(np.float32)


def generate_room_response(rng: Generator, rt60_s: float, direct_db: float) -> Wave:
    """Generate a unit-energy impulse response with direct-to-reverberant ratio `direct_db`."""
    t = np.arange(round(rt60_s * SAMPLE_RATE)) / SAMPLE_RATE
    white = rng.standard_normal(len(t))
    low = signal.lfilter([0.4], [1, -0.6], white)
    # Early reflections are sparse, and high frequencies decay faster.
    tail = low * 10 ** (-3 * t / rt60_s) + (white - low) * 10 ** (-4.5 * t / rt60_s)
    density = np.clip((t / 0.04) ** 2, 0.02, 1)
    tail *= (rng.random(len(t)) < density) / np.sqrt(density) * (t > 0.002)
    tail *= decibels_to_gain(-direct_db) / np.linalg.norm(tail)
    tail[0] = 1
    response: Wave = (tail / np.linalg.norm(tail)).astype(np.float32)
    return response


def extract_background(clip: Samples, length: int) -> Samples:
    """Return `length` samples of noise with the spectrum of the quietest frames of `clip`."""
    padded = np.pad(clip, (0, max(0, _BLOCK_SAMPLES - len(clip))))
    frames = (
        padded[: len(padded) // _BLOCK_SAMPLES * _BLOCK_SAMPLES]
        .reshape(-1, _BLOCK_SAMPLES)
        .astype(np.float64)
    )
    # Digital silence is padding or packet loss, not background noise.
    frames = frames[frames.std(axis=1) > 0]
    if not len(frames) or not length:
        return np.zeros(length, np.int16)
    quietest = frames[
        frames.std(axis=1).argsort()[: 1 + int(_BACKGROUND_FRAME_FRACTION * len(frames))]
    ]
    hz, power = signal.periodogram(quietest, window="hann")
    spectrum = np.sqrt(np.interp(np.fft.rfftfreq(length), hz, power.mean(axis=0)) / 2)
    white = np.fft.rfft(np.random.default_rng(0).standard_normal(length))
    return to_samples(np.fft.irfft(white * spectrum, length).astype(np.float32))


def to_samples(wave: Curve) -> Samples:
    return np.clip(np.round(wave), -32768, 32767).astype(np.int16)


def _generate_sawtooth(pitch_hz: Curve) -> Curve:
    return 2 * (np.cumsum(pitch_hz) / SAMPLE_RATE % 1) - 1


def _compute_low_pass_gain(corner_hz: float | Curve, order: float) -> Curve:
    return 1 / np.sqrt(1 + (_FREQUENCIES_HZ / corner_hz) ** (2 * order))


def _compute_band_pass_gain(centre_hz: Curve, q: float) -> Curve:
    return 1 / np.sqrt(1 + (q * (_FREQUENCIES_HZ / centre_hz - centre_hz / _FREQUENCIES_HZ)) ** 2)


def _count_blocks(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE) // (_BLOCK_SAMPLES // 2) + 2


def _generate_envelope(
    rng: Generator, seconds: float, *, interval_s: float, width_s: float
) -> Curve:
    """Return a column vector of summed Gaussian peaks, with one row per block."""
    t = np.linspace(0, seconds, _count_blocks(seconds))[:, None]
    peaks = np.arange(0, seconds + interval_s, interval_s)
    peaks += rng.uniform(-0.5, 0.5, len(peaks)) * interval_s
    gaussians = rng.uniform(0.4, 1, len(peaks)) * np.exp(-(((t - peaks) / width_s) ** 2))
    envelope: Curve = gaussians.sum(axis=1, keepdims=True)
    return envelope


def _generate_normalised_noise(rng: Generator, seconds: float, spectrum: Curve) -> Wave:
    return normalise_rms(_generate_coloured_noise(rng, seconds, spectrum))


def _generate_coloured_noise(rng: Generator, seconds: float, spectrum: Curve) -> Curve:
    """Generate noise with amplitude `spectrum`, which has one row, or one row per block."""
    white = np.fft.rfft(rng.standard_normal((_count_blocks(seconds), _BLOCK_SAMPLES), np.float32))
    blocks = np.fft.irfft(white * spectrum) * signal.windows.cosine(_BLOCK_SAMPLES)
    overlapped: Curve = blocks[1:, : _BLOCK_SAMPLES // 2] + blocks[:-1, _BLOCK_SAMPLES // 2 :]
    return overlapped.ravel()[: round(seconds * SAMPLE_RATE)]
