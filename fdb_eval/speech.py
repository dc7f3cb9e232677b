"""The user's audio for a run: a recording or a synthesised script, with optional noise."""

import random
import re
from pathlib import Path

import numpy as np
import soundfile

from fdb_eval.data import Scenario
from health.scores import SAMPLE_RATE, Samples
from voice.errors import UserError
from voice.local.piper import Piper
from voice.turns.vad import VoiceActivityDetector

_LEAD_IN_S = 2.5
_PAUSE_RANGE_S = (0.4, 1.6)
_PAUSE_PATTERN = re.compile(r"(?:\s*(?:\.{3}|\N{HORIZONTAL ELLIPSIS}|\N{EM DASH}))+")
_MIN_VOICED_WINDOWS = 4


def get_script(scenario: Scenario) -> str:
    """Return the last turn, which is the only one that the dataset's recordings contain."""
    if not scenario.dialogue:
        raise UserError(f"{scenario.id} has no dialogue turns")
    return scenario.dialogue[-1].user


def synthesise_script(scenario: Scenario, piper: Piper, seed: int, path: Path) -> None:
    """Write the script to `path`. Dashes and ellipses become pauses, to exercise endpointing."""
    rng = random.Random(f"{seed} {scenario.id}")
    segments = [_make_silence(_LEAD_IN_S)]
    for phrase in _PAUSE_PATTERN.split(get_script(scenario)):
        if any(map(str.isalnum, phrase)):
            punctuation = "," if phrase.strip()[-1].isalnum() else ""
            speech = piper.synthesize(phrase.strip() + punctuation, deterministic=True)
            segments += [speech, _make_silence(rng.uniform(*_PAUSE_RANGE_S))]
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(".partial")
    soundfile.write(temporary_path, np.concatenate(segments), SAMPLE_RATE, format="WAV")
    temporary_path.replace(path)


def _make_silence(seconds: float) -> Samples:
    return np.zeros(int(seconds * SAMPLE_RATE), np.int16)


def find_speech_end_s(audio: Samples) -> float:
    """Return the end time of the last word, or the duration of `audio` if it has no speech."""
    end_s, voiced_count = len(audio) / SAMPLE_RATE, 0
    for now_s, voiced in VoiceActivityDetector().push(audio):
        voiced_count = voiced_count + 1 if voiced else 0
        if voiced_count >= _MIN_VOICED_WINDOWS:
            end_s = now_s
    return end_s


class AudioSource:
    """`speech` followed by silence, mixed with `noise`, which loops indefinitely."""

    def __init__(self, speech: Samples, noise: Samples | None = None, snr_db: float = 10) -> None:
        self.speech = speech
        self.speech_end_s = find_speech_end_s(speech)
        self._noise = np.zeros(1)
        if noise is not None:
            self._noise = noise * (_compute_active_rms(speech) / noise.std() / 10 ** (snr_db / 20))

    def read(self, start: int, stop: int) -> Samples:
        mixed = self._noise[np.arange(start, stop) % len(self._noise)]
        speech_slice = self.speech[start:stop]
        mixed[: len(speech_slice)] += speech_slice
        samples: Samples = mixed.clip(-32768, 32767).astype(np.int16)
        return samples


def _compute_active_rms(speech: Samples) -> float:
    """Return the RMS of the 20 ms frames within 30 dB of the loudest, which excludes pauses."""
    frames = np.array_split(speech.astype(float) ** 2, max(1, len(speech) * 50 // SAMPLE_RATE))
    power = np.array([frame.mean() for frame in frames])
    return float(np.sqrt(power[power >= power.max() / 1000].mean()))
