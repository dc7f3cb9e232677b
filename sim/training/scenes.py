"""Generates five-second windows of random calls, labelled with the degradation applied."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from health.scorer import WINDOW_SAMPLES
from health.scores import SAMPLE_RATE, Samples
from sim.audio import noise
from sim.audio.channel import PACKET, G711Codec, generate_packet_loss
from sim.audio.noise import Curve, Wave, decibels_to_gain, normalise_rms, to_samples
from sim.training.effects import apply_opus_codec, drop_packets
from sim.training.sources import AudioSources, choose_random
from sim.training.speakers import (
    AcousticPath,
    Speaker,
    apply_path,
    generate_other_speaker,
    generate_path,
    generate_speaker,
    generate_speech,
)

FRAME_COUNT = 50
FRAME_SAMPLES = WINDOW_SAMPLES // FRAME_COUNT
OCTAVES_HZ = (100, 300, 600, 1200, 2400, 4800)
ABSENT_DB = -60.0
OPUS_DEGRADATION = {6_000: 0.8, 9_000: 0.6, 14_000: 0.3, 24_000: 0.1, 32_000: 0.05}
G711_DEGRADATION = 0.4
_HAMMING_WINDOW = np.hamming(FRAME_SAMPLES).astype(np.float32)

type Bandwidth = Literal["wide", "g711", "8khz"]


@dataclass(frozen=True, eq=False)
class Talker:
    """A passenger or a radio. `music` accompanies its speech."""

    speaker: Speaker
    path: AcousticPath
    attenuation_db: float
    music: Wave | None


@dataclass(frozen=True, eq=False)
class CallProfile:
    """The parameters that are constant across the windows of one call."""

    caller: Speaker
    path: AcousticPath
    talker: Talker
    talker_probability: float
    noises: list[Wave]
    """Stationary noises at their levels relative to the caller's speech."""
    level_db: float
    bandwidth: Bandwidth
    opus_bps: int | None


@dataclass(frozen=True, eq=False)
class Scene:
    """Arrays have `FRAME_COUNT` rows. Decibels are relative to the caller's speech."""

    audio: Samples
    speaking: NDArray[np.bool_]
    noise_db: Curve
    """One column per octave."""
    talker_db: Curve
    lost: Curve
    reverb: float
    codec: float
    is_narrowband: bool
    level_db: float


def generate_call(rng: Generator, sources: AudioSources, opus_probability: float) -> CallProfile:
    caller = generate_speaker(rng, sources.choose_voice(rng))
    path = generate_path(rng, sources, reverb_probability=0.3)
    bandwidths: tuple[Bandwidth, ...] = (*("wide",) * 6, *("g711",) * 3, "8khz")
    return CallProfile(
        caller,
        path,
        _generate_talker(rng, sources, caller, path),
        talker_probability=choose_random(rng, (0, 0.4, 0.4, 0.8)),
        noises=generate_stationary_noises(rng, sources),
        level_db=float(np.clip(rng.normal(-24, 6), -44, -11)),
        bandwidth=choose_random(rng, bandwidths),
        opus_bps=choose_random(rng, tuple(OPUS_DEGRADATION))
        if rng.random() < opus_probability
        else None,
    )


def generate_stationary_noises(rng: Generator, sources: AudioSources) -> list[Wave]:
    snrs_db = [rng.uniform(25, 60)] if rng.random() < 0.8 else []
    if rng.random() < 0.55:
        snr_db, noise_count = rng.triangular(-7, 6, 28), int(rng.integers(1, 3))
        snrs_db += [snr_db + 10 * np.log10(noise_count)] * noise_count
    return [_choose_noise(rng, sources) * decibels_to_gain(-snr_db) for snr_db in snrs_db]


def generate_scene(
    rng: Generator,
    sources: AudioSources,
    call: CallProfile,
    speech: Wave | None = None,
) -> Scene:
    """The caller's speech is the window `speech`, or else of random duration or absent."""
    dry = _generate_caller_speech(rng, call.caller) if speech is None else speech
    speech, speaking = apply_path(call.path, dry), _detect_active_frames(dry)
    background, talker = generate_noise(rng, sources, call), np.zeros(WINDOW_SAMPLES, np.float32)
    talker_db = np.full(FRAME_COUNT, ABSENT_DB)
    if rng.random() < call.talker_probability:
        dry = generate_speech(rng, call.talker.speaker, *_choose_talker_range(rng, speaking))
        gain = decibels_to_gain(-call.talker.attenuation_db)
        talker = apply_path(call.talker.path, dry) * gain
        talker_db[_detect_active_frames(dry)] = -call.talker.attenuation_db
        if call.talker.music is not None:
            background += _sample_excerpt(rng, call.talker.music, WINDOW_SAMPLES) * gain

    # The caller's level varies between turns, while the background level does not.
    level_offset_db = float(np.clip(rng.normal(0, call.caller.level_deviation_db), -7, 5))
    mix = (speech * decibels_to_gain(level_offset_db) + background + talker) * (
        32768 * decibels_to_gain(call.level_db)
    )
    mix, codec = apply_codecs(mix, call)
    lost = np.zeros(WINDOW_SAMPLES // PACKET, bool)
    if rng.random() < 0.1:
        lost = generate_packet_loss(rng, len(lost), rng.uniform(0.01, 0.25), rng.uniform(1, 5))
        lost &= mix.reshape(-1, PACKET).std(axis=1) > 1
        mix = drop_packets(mix, lost, conceal=rng.random() < 0.3)

    if speaking.sum() < 5:
        speech = apply_path(call.path, generate_speech(rng, call.caller, 0, WINDOW_SAMPLES // 2))
    levels = speech.reshape(FRAME_COUNT, -1).std(axis=1)
    speech_powers = _compute_octave_powers(speech)[levels >= min(0.12, float(levels.max()))].mean(
        axis=0
    )
    # Noise masks nothing in bands with almost no speech energy, such as below the telephone band.
    speech_powers = np.maximum(speech_powers, 1e-3 * speech_powers.sum() + 1e-9)
    noise_db = 10 * np.log10(_compute_octave_powers(background) / speech_powers + 1e-9)
    return Scene(
        to_samples(mix),
        speaking,
        np.maximum(noise_db - level_offset_db, ABSENT_DB),
        np.where(talker_db > ABSENT_DB, talker_db - level_offset_db, ABSENT_DB),
        lost.reshape(FRAME_COUNT, -1).mean(axis=1),
        _compute_reverberance(call.path.room_response),
        codec,
        call.bandwidth != "wide",
        call.level_db + level_offset_db,
    )


def _generate_talker(
    rng: Generator, sources: AudioSources, caller: Speaker, caller_path: AcousticPath
) -> Talker:
    speaker = generate_other_speaker(rng, sources, caller)
    speaker = replace(speaker, max_pause_s=min(speaker.max_pause_s, 0.6))
    if rng.random() < 0.25:
        music = None
        if sources.music and rng.random() < 0.2:
            music = choose_random(rng, sources.music) * decibels_to_gain(-rng.uniform(8, 20))
        return Talker(speaker, generate_path(rng, sources, 0.5), rng.uniform(8, 24), music)
    # A shared path leaves only the voice and its level as cues.
    path = caller_path if rng.random() < 0.4 else generate_path(rng, sources, 0.3)
    return Talker(speaker, path, rng.triangular(-2, 5, 15), None)


def _generate_caller_speech(rng: Generator, caller: Speaker) -> Wave:
    selector, offset = rng.random(), int(rng.integers(WINDOW_SAMPLES))
    if selector < 0.2:
        return np.zeros(WINDOW_SAMPLES, np.float32)
    if selector < 0.3:
        end = offset + int(rng.uniform(0.3, 0.8) * SAMPLE_RATE)
        return generate_speech(rng, caller, offset, end)
    if selector < 0.42:
        next_turn_start = offset + int(rng.uniform(0.5, 3.5) * SAMPLE_RATE)
        return generate_speech(rng, caller, 0, offset) + generate_speech(
            rng, caller, next_turn_start, WINDOW_SAMPLES
        )
    return generate_speech(rng, caller, *_choose_sample_range(rng))


def _choose_talker_range(rng: Generator, speaking: NDArray[np.bool_]) -> tuple[int, int]:
    """Favour recent onsets, because a barge-in decision is due soon after the onset."""
    selector = rng.random()
    if selector < 0.2 and speaking.any():
        end_of_turn = int(np.flatnonzero(speaking)[-1]) * FRAME_SAMPLES
        if end_of_turn < WINDOW_SAMPLES - SAMPLE_RATE:
            return end_of_turn + int(rng.integers(SAMPLE_RATE // 2)), WINDOW_SAMPLES
    if selector < 0.4:
        return WINDOW_SAMPLES - int(rng.uniform(0.7, 3) * SAMPLE_RATE), WINDOW_SAMPLES
    return _choose_sample_range(rng)


def _choose_sample_range(rng: Generator) -> tuple[int, int]:
    """Return the whole window, or a sample range that starts or ends inside it."""
    start, end = sorted(rng.integers(WINDOW_SAMPLES, size=2).tolist())
    full_range = (0, WINDOW_SAMPLES)
    partial_ranges = ((start, WINDOW_SAMPLES), (end, WINDOW_SAMPLES), (0, end), (start, end))
    return choose_random(rng, (full_range, full_range, *partial_ranges))


def _choose_noise(rng: Generator, sources: AudioSources) -> Wave:
    use_recording = sources.recorded_noises and rng.random() < 0.5
    sound = choose_random(
        rng, sources.recorded_noises if use_recording else sources.synthetic_noises
    )
    return _vary_noise(rng, sound, 2 * WINDOW_SAMPLES)


def _vary_noise(rng: Generator, sound: Wave, length: int) -> Wave:
    """Return an excerpt at unit RMS, with a random speed, direction and spectral tilt."""
    speed = np.exp(rng.uniform(-0.35, 0.5))
    excerpt = _sample_excerpt(rng, sound, int(length * speed) + 64)
    wave: Wave = soxr.resample(excerpt, speed, 1, "QQ")[:: choose_random(rng, (1, 1, -1))]
    return normalise_rms(wave[:length] + rng.uniform(-0.9, 0.9) * wave[1 : length + 1])


def _sample_excerpt(rng: Generator, sound: Wave, length: int) -> Wave:
    start = int(rng.integers(len(sound) - length if len(sound) > length else len(sound)))
    if start + length > len(sound):
        sound = np.tile(sound, (start + length) // len(sound) + 1)
    return sound[start : start + length]


def generate_noise(rng: Generator, sources: AudioSources, call: CallProfile) -> Wave:
    wave = np.zeros(WINDOW_SAMPLES, np.float32)
    for sound in call.noises:
        wave += _sample_excerpt(rng, sound, WINDOW_SAMPLES)
    if rng.random() < 0.06:
        start, end = _choose_sample_range(rng)
        gain = decibels_to_gain(-rng.triangular(-10, 5, 28))
        wave[start:end] += _choose_noise(rng, sources)[start:end] * gain
    for _ in range(rng.choice(3, p=[0.65, 0.27, 0.08])):
        seconds = float(np.exp(rng.uniform(np.log(0.2), np.log(2.8))))
        length = int(seconds * SAMPLE_RATE)
        sounds = sources.transient_noises if rng.random() < 0.65 else sources.synthetic_noises
        sound = _vary_noise(rng, choose_random(rng, sounds), length)
        # The quiet ones stand for breaths and handling noise, which are not bursts.
        gain_db = rng.uniform(-12, 12) if rng.random() < 0.65 else rng.uniform(-40, -12)
        sound = noise.apply_pass_envelope(sound, seconds * rng.uniform(0.03, 0.5))
        offset = int(rng.integers(-length // 2, WINDOW_SAMPLES - length // 4))
        sound = sound[max(0, -offset) : WINDOW_SAMPLES - offset]
        wave[max(0, offset) :][: len(sound)] += sound * decibels_to_gain(gain_db)
    return wave


def _detect_active_frames(dry: Wave) -> NDArray[np.bool_]:
    return np.asarray(dry.reshape(FRAME_COUNT, -1).std(axis=1) > 0.12)


def _compute_octave_powers(wave: Wave) -> Curve:
    power = np.square(np.abs(fft.rfft(wave.reshape(FRAME_COUNT, -1) * _HAMMING_WINDOW)))
    edges = [hz * FRAME_SAMPLES // SAMPLE_RATE for hz in OCTAVES_HZ]
    return np.add.reduceat(power, edges, axis=1)[:, :-1]


def _compute_reverberance(room_response: Wave | None) -> float:
    """Map clarity (C50, the energy of the first 50 ms relative to the rest) to 0..1."""
    if room_response is None:
        return 0.0
    early, late = np.split(np.square(room_response), [SAMPLE_RATE // 20])
    return float(np.interp(10 * np.log10(early.sum() / (late.sum() + 1e-9)), [0, 22], [1, 0]))


def apply_codecs(wave: Wave, call: CallProfile) -> tuple[Wave, float]:
    """Opus comes first, because on a telephone call it stands for a mobile network's codec."""
    degradation = 0.0
    if call.opus_bps:
        wave = apply_opus_codec(to_samples(wave), call.opus_bps).astype(np.float32)
        degradation = OPUS_DEGRADATION[call.opus_bps]
    if call.bandwidth == "wide":
        return wave, degradation
    if call.bandwidth == "g711":
        wave = G711Codec().process(wave)
    else:
        wave = soxr.resample(soxr.resample(wave, 2, 1), 1, 2)
    return wave, 1 - (1 - degradation) * (1 - G711_DEGRADATION)
