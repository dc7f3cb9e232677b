"""Generates whole calls, and converts them to the decision network's inputs and targets."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from health.interference import EvidenceExtractor
from health.network import FRAMES_PER_S, WindowPredictor
from health.scorer import WINDOW_SAMPLES
from health.scores import SAMPLE_RATE, WINDOW_S, Samples
from sim.audio.noise import Wave, compute_rms, decibels_to_gain, to_samples
from sim.training.examples import Examples
from sim.training.scenes import (
    CallProfile,
    apply_codecs,
    generate_call,
    generate_noise,
)
from sim.training.sources import AudioSources
from sim.training.speakers import AcousticPath, Speaker, apply_path, generate_speech
from voice.local.hub import fetch_model_file

CALL_S = 4 * WINDOW_S
CALL_SAMPLES = CALL_S * SAMPLE_RATE
TALKER_PROBABILITY = 0.55
MIN_AUDIBLE_SNR_DB = -6
_ACTIVE_LEVEL = 0.12


def generate_evidence(rng: Generator, sources: AudioSources, call_count: int) -> Examples:
    """Return arrays indexed by call, then by hop."""
    rows = [_convert_call(*_mix_call(rng, sources)) for _ in range(call_count)]
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def _convert_call(
    audio: Samples, caller: NDArray[np.bool_], talker: NDArray[np.bool_], is_audible: bool
) -> Examples:
    """A hop that is neither positive nor negative is ambiguous, and adds nothing to the loss."""
    predictor, extractor = WindowPredictor(), EvidenceExtractor(fetch_model_file)
    evidence, is_positive, is_negative = [], [], []
    for end_s in range(WINDOW_S, CALL_S + 1):
        window = audio[: end_s * SAMPLE_RATE][-WINDOW_SAMPLES:]
        evidence.append(extractor.extract_evidence(window, predictor.predict(window)))
        talker_so_far = talker[: end_s * FRAMES_PER_S]
        # Until the caller has spoken, a single voice cannot be told from the caller's.
        has_caller_spoken = caller[: end_s * FRAMES_PER_S].sum() >= FRAMES_PER_S / 2
        is_talking = talker_so_far[-3 * FRAMES_PER_S :].sum() >= FRAMES_PER_S / 2
        is_positive.append(is_audible and has_caller_spoken and is_talking)
        is_negative.append(not talker_so_far[-WINDOW_S * FRAMES_PER_S :].any())
    return {
        "evidence": np.stack(evidence),
        "is_positive": np.array(is_positive),
        "is_negative": np.array(is_negative),
    }


def _mix_call(
    rng: Generator, sources: AudioSources
) -> tuple[Samples, NDArray[np.bool_], NDArray[np.bool_], bool]:
    """Return the audio, each speaker's active frames, and whether the talker is audible."""
    call = generate_call(rng, sources, opus_probability=0)
    caller, talker = _generate_turns(rng, call), np.zeros(CALL_SAMPLES, np.float32)
    if rng.random() < TALKER_PROBABILITY:
        start_s = 0 if rng.random() < 0.15 else rng.uniform(WINDOW_S, CALL_S - 2)
        duration_s = rng.uniform(2, 8) if rng.random() < 0.4 else CALL_S
        _add_speech(rng, talker, call.talker.speaker, call.talker.path, start_s, duration_s)
    noise = np.concatenate([generate_noise(rng, sources, call) for _ in range(CALL_S // WINDOW_S)])
    talker_gain = decibels_to_gain(-call.talker.attenuation_db)
    mix = (caller + talker * talker_gain + noise) * (32768 * decibels_to_gain(call.level_db))
    is_audible = talker_gain >= compute_rms(noise) * decibels_to_gain(MIN_AUDIBLE_SNR_DB)
    caller_frames, talker_frames = (
        speech.reshape(CALL_S * FRAMES_PER_S, -1).std(axis=1) > _ACTIVE_LEVEL
        for speech in (caller, talker)
    )
    return to_samples(apply_codecs(mix, call)[0]), caller_frames, talker_frames, is_audible


def _generate_turns(rng: Generator, call: CallProfile) -> Wave:
    """Return answers of varying level, each after silence for the agent's question."""
    speech, start_s = np.zeros(CALL_SAMPLES, np.float32), rng.uniform(0, 5)
    while start_s < CALL_S:
        duration_s = rng.uniform(0.4, 1) if rng.random() < 0.2 else rng.uniform(1.5, 6)
        gain_db = float(np.clip(rng.normal(0, call.caller.level_deviation_db), -7, 5))
        _add_speech(rng, speech, call.caller, call.path, start_s, duration_s, gain_db)
        start_s += duration_s + rng.uniform(0.5, 6)
    return speech


def _add_speech(
    rng: Generator,
    wave: Wave,
    speaker: Speaker,
    path: AcousticPath,
    start_s: float,
    duration_s: float,
    gain_db: float = 0,
) -> None:
    end = min(round((start_s + duration_s) * SAMPLE_RATE), len(wave))
    for offset in range(round(start_s * SAMPLE_RATE), end, WINDOW_SAMPLES):
        speech = apply_path(path, generate_speech(rng, speaker, 0, end - offset))
        wave[offset : offset + WINDOW_SAMPLES] += speech[: len(wave) - offset] * decibels_to_gain(
            gain_db
        )
