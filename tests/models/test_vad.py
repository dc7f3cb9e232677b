"""Speech detection on a telephone channel, with Piper's deterministic voice and seeded noise."""

import numpy as np
import pytest

from health.scores import SAMPLE_RATE
from sim.audio.channel import Channel, Condition
from sim.caller.synthesizer import join_clips
from voice.hearing import Word
from voice.local.piper import Piper
from voice.turns.hallucination import is_hallucination
from voice.turns.vad import VoiceActivityDetector

WORDS = ("Yes.", "No.", "Six.", "Two.", "Stop.", "Four.") * 2
WORD_INTERVAL_S = 7
WORD_OFFSET_S = 5


@pytest.fixture(scope="module")
def speech():
    """One word every `WORD_INTERVAL_S`, each starting `WORD_OFFSET_S` into its interval."""
    intervals = np.zeros((len(WORDS), WORD_INTERVAL_S * SAMPLE_RATE), np.int16)
    for interval, word in zip(intervals, WORDS, strict=True):
        clip = join_clips([Piper.load().synthesize(word, deterministic=True)], 0)
        interval[WORD_OFFSET_S * SAMPLE_RATE :][: len(clip)] = clip
    return intervals.ravel()


@pytest.mark.parametrize(
    ("snr_db", "gain"),
    [
        pytest.param(10, 1, id="traffic_10db"),
        pytest.param(5, 1, id="traffic_5db"),
        pytest.param(45, 0.1, id="low_level"),
    ],
)
def test_vad_detects_every_word_of_a_g711_call_and_no_noise(speech, snr_db, gain):
    channel = Channel(Condition(road_snr_db=snr_db, narrowband=True), seed=1)
    audio = (gain * channel.process(speech)).astype(np.int16)

    speech_times_s = [
        end_s for end_s, is_speech in VoiceActivityDetector().push(audio) if is_speech
    ]

    assert {time_s // WORD_INTERVAL_S for time_s in speech_times_s} == set(range(len(WORDS)))
    assert all(0 < time_s % WORD_INTERVAL_S - WORD_OFFSET_S < 1 for time_s in speech_times_s)


def test_vad_results_do_not_depend_on_frame_size(speech):
    audio, vad = speech[: 2 * WORD_INTERVAL_S * SAMPLE_RATE], VoiceActivityDetector()
    results = [result for frame in np.array_split(audio, 701) for result in vad.push(frame)]
    assert results == VoiceActivityDetector().push(audio)


@pytest.mark.parametrize(
    ("text", "first_confidence", "sound", "speech_s", "expected"),
    [
        ("Thank you.", 0.3, "horn", 0.6, True),
        ("8, 8, 8.", 0.01, "horn", 0.6, True),
        ("Hello", 0.2, "word", 0.03, True),
        ("Thank you.", 0.3, "word", 0.4, False),
        ("Thank you.", 0.8, "horn", 0.6, False),
        ("Thank you.", 0.0, "horn", 0.6, False),
        ("Four.", 0.2, "horn", 0.6, False),
        ("Six.", 0.6, "word", 0.03, False),
    ],
)
def test_is_hallucination_requires_low_confidence_and_non_speech_audio(
    speech, text, first_confidence, sound, speech_s, expected
):
    sounds = {"word": speech[WORD_OFFSET_S * SAMPLE_RATE :][:SAMPLE_RATE], "horn": generate_horn()}
    first, *others = text.split()
    words = [Word(first, confidence=first_confidence), *(Word(w, confidence=0.95) for w in others)]
    assert is_hallucination(words, sounds[sound], speech_s) is expected


def generate_horn():
    times_s = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    return (3000 * (420 * times_s % 1 + 510 * times_s % 1 - 1)).astype(np.int16)
