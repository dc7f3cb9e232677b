"""Generates the hearing benchmark's calls: two minutes of G.711 audio with a known timeline."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from numpy.random import Generator

from health.scores import SAMPLE_RATE, Samples
from sim.audio import noise
from sim.audio.channel import Channel, Condition
from sim.audio.corpus import Recording, Split
from sim.caller.synthesizer import SPEECH_RMS, join_clips
from voice.errors import UserError

CALL_DURATION_S = 120
PROMPT_DURATION_RANGE_S = (2.0, 7.0)
RESPONSE_DELAY_RANGE_S = (0.3, 3.0)
# Longer than the endpointing delay, so that each turn ends before the next prompt starts.
POST_ANSWER_GAP_S = 1.5
GAIN_RANGE_DB = (-10, 6)
MAX_CLIPS_PER_SPEAKER = 4


@dataclass(frozen=True)
class SpeechCondition:
    snr_db: float
    use_recorded_traffic: bool = True


SPEECH_CONDITIONS = {
    "quiet": SpeechCondition(45),
    "recorded_traffic_10db": SpeechCondition(10),
    "synthetic_traffic_10db": SpeechCondition(10, use_recorded_traffic=False),
    "recorded_traffic_5db": SpeechCondition(5),
    "synthetic_traffic_5db": SpeechCondition(5, use_recorded_traffic=False),
}


@dataclass(frozen=True)
class NoiseCondition:
    """A continuous noise is 5 dB below speech level. Bursts are at speech level, over traffic."""

    recording_kinds: tuple[str, ...]
    generate: Callable[[Generator, float], noise.Wave]
    is_continuous: bool


NOISE_CONDITIONS = {
    "traffic": NoiseCondition(("traffic",), noise.generate_traffic, is_continuous=True),
    "wind": NoiseCondition(("wind",), noise.generate_wind, is_continuous=True),
    "horns": NoiseCondition(("horn", "siren"), noise.generate_horn, is_continuous=False),
    "engines": NoiseCondition(("engine", "truck"), noise.generate_truck, is_continuous=False),
}


@dataclass(frozen=True)
class Answer:
    label: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class BenchmarkCall:
    audio: Samples
    prompt_spans: list[tuple[float, float]]
    """`(start_s, end_s)` of each interval in which the agent is speaking."""
    answers: list[Answer]


def select_words(split: Split, seed: int) -> list[Recording]:
    """Return shuffled one-word recordings, limited per speaker so that no voice dominates."""
    rng = np.random.default_rng(seed)
    selected = []
    for recordings in split.group_by_speaker().values():
        words = [r for r in recordings if r.kind in ("keyword", "digit") and " " not in r.label]
        selected += [words[index] for index in rng.permutation(len(words))[:MAX_CLIPS_PER_SPEAKER]]
    if not selected:
        raise UserError(
            f"the {split.name} split has no one-word recording of kind keyword or digit"
        )
    return [selected[index] for index in rng.permutation(len(selected))]


def generate_speech_calls(
    split: Split, condition: SpeechCondition, min_answer_count: int, seed: int
) -> Iterator[BenchmarkCall]:
    """Yield calls until they hold `min_answer_count` answers. Only noise varies by condition."""
    words, rng = cycle(select_words(split, seed)), np.random.default_rng(seed)
    noise_split = split if condition.use_recorded_traffic else Split(split.name)
    answer_count = 0
    while answer_count < min_answer_count:
        speech = np.zeros(CALL_DURATION_S * SAMPLE_RATE, np.int16)
        prompt_spans, answers, now_s = [], [], 0.0
        while True:
            word = next(words)
            clip = join_clips([word.load_samples()], 0)
            prompt_end_s = now_s + rng.uniform(*PROMPT_DURATION_RANGE_S)
            start_s = prompt_end_s + rng.uniform(*RESPONSE_DELAY_RANGE_S)
            end_s = start_s + len(clip) / SAMPLE_RATE
            if end_s + POST_ANSWER_GAP_S > CALL_DURATION_S:
                break
            speech[round(start_s * SAMPLE_RATE) :][: len(clip)] = clip
            prompt_spans.append((now_s, prompt_end_s))
            answers.append(Answer(word.label, start_s, end_s))
            now_s = end_s + POST_ANSWER_GAP_S
        channel = Channel(
            Condition(road_snr_db=condition.snr_db, narrowband=True), _draw_seed(rng), noise_split
        )
        yield BenchmarkCall(_apply_random_gain(channel.process(speech), rng), prompt_spans, answers)
        answer_count += len(answers)


def generate_noise_calls(
    split: Split, condition: NoiseCondition, call_count: int, seed: int
) -> Iterator[BenchmarkCall]:
    """Yield calls without speech. Every second one uses recorded noise, if `split` has any."""
    rng = np.random.default_rng(seed)
    for call_index in range(call_count):
        recordings = split.filter_by_kind(*condition.recording_kinds) if call_index % 2 else []
        foreground = np.zeros(CALL_DURATION_S * SAMPLE_RATE, np.int16)
        background = None
        if condition.is_continuous:
            background = _draw_noise(condition, recordings, CALL_DURATION_S, rng)
        else:
            for slot in foreground.reshape(-1, 8 * SAMPLE_RATE):
                burst = _draw_noise(condition, recordings, rng.uniform(0.3, 3), rng)[: len(slot)]
                slot[rng.integers(len(slot) - len(burst) + 1) :][: len(burst)] = burst
        channel = Channel(
            Condition(road_snr_db=5 if condition.is_continuous else 10, narrowband=True),
            _draw_seed(rng),
            Split(split.name),
            background=background,
        )
        prompt_spans = [
            (float(start_s), start_s + rng.uniform(*PROMPT_DURATION_RANGE_S))
            for start_s in range(0, CALL_DURATION_S, 10)
        ]
        yield BenchmarkCall(_apply_random_gain(channel.process(foreground), rng), prompt_spans, [])


def _draw_noise(
    condition: NoiseCondition, recordings: list[Recording], duration_s: float, rng: Generator
) -> Samples:
    """Return one of `recordings`, or `duration_s` of synthetic noise, at speech level."""
    if recordings:
        wave = noise.normalise_rms(recordings[rng.integers(len(recordings))].load_samples())
    else:
        wave = condition.generate(rng, duration_s)
    return noise.to_samples(SPEECH_RMS * noise.apply_pass_envelope(wave, ramp_s=0.03))


def _draw_seed(rng: Generator) -> int:
    return int(rng.integers(2**32))


def _apply_random_gain(audio: Samples, rng: Generator) -> Samples:
    return noise.to_samples(audio * noise.decibels_to_gain(rng.uniform(*GAIN_RANGE_DB)))
