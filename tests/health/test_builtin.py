"""The shipped model, on speakers and noise that it was neither trained nor tuned on."""

from dataclasses import astuple
from importlib.resources import files

import numpy as np
import pytest
from livekit import rtc

from health.builtin import BuiltinScorer
from health.network import MODEL_FILENAME
from health.scores import BAD_ABOVE, GOOD_BELOW, SAMPLE_RATE
from sim.audio import noise
from sim.audio.channel import CONDITIONS, Channel, Condition
from sim.audio.corpus import Corpus
from sim.audio.telephone import read_telephone_answers
from sim.bench.scorer.fields import run_tap
from sim.bench.scorer.telephone import measure_telephone_rates
from sim.caller.synthesizer import SPEECH_RMS, join_clips
from sim.training.effects import apply_opus_codec
from tests.support.shared import get_shared_path

QUESTION_S = 6


@pytest.fixture(scope="module")
def split():
    return Corpus(get_shared_path("audio")).test


def pad_answer(speech):
    return np.pad(speech, (QUESTION_S * SAMPLE_RATE, SAMPLE_RATE // 3))


async def score_answers(split, condition, *, kind="phone_number", transform=lambda audio: audio):
    """Score one answer from each of eight speakers. Return the spans and final raw scores."""
    spans, scores = [], []
    for seed, recording in enumerate(split.filter_by_kind(kind)[:8]):
        speech, channel = join_clips([recording.load_samples()], 0), Channel(condition, seed, split)
        audio = transform(channel.process(pad_answer(speech)))
        tap, _ = await run_tap(audio, BuiltinScorer(), narrowband=channel.condition.narrowband)
        spans.append(tap.over(QUESTION_S, QUESTION_S + len(speech) / SAMPLE_RATE))
        scores.append(tap.latest.raw)
    return spans, scores


def count_good_spans(spans):
    return sum(
        max(s.risk, s.smoothed_risk) < GOOD_BELOW and not (s.burst or s.second_voice) for s in spans
    )


GOOD_CHANNELS = {
    "quiet": ("quiet", {}),
    "one word": ("quiet", {"kind": "keyword"}),
    "digital silence": (Condition(road_snr_db=200), {}),
    "light traffic": (Condition(road_snr_db=22), {}),
    "phone": ("g711", {}),
    "soft": ("quiet", {"transform": lambda audio: audio // 5}),
    "loud": (
        "quiet",
        {"transform": lambda audio: (audio * 3.0).clip(-32768, 32767).astype(np.int16)},
    ),
    "opus": ("quiet", {"transform": lambda audio: apply_opus_codec(audio, 24_000)}),
}


@pytest.mark.parametrize("channel_name", GOOD_CHANNELS)
async def test_single_speaker_on_good_channel_scores_good(split, channel_name):
    condition, options = GOOD_CHANNELS[channel_name]
    spans, scores = await score_answers(split, condition, **options)
    assert count_good_spans(spans) >= 7
    assert sum(score.packet_loss < 0.15 for score in scores) >= 7


@pytest.mark.parametrize(
    ("condition", "dimension", "max_good_count"),
    [
        ("road_0db", "noise", 0),
        ("second_talker", "interfering_speech", 1),
        ("packet_loss", "packet_loss", 4),
        ("reverb", "speaker_reverb", 4),
    ],
)
async def test_degradation_raises_matching_dimension(split, condition, dimension, max_good_count):
    _, quiet = await score_answers(split, "quiet")
    spans, degraded = await score_answers(split, condition)
    increases = [
        getattr(b, dimension) - getattr(a, dimension) for a, b in zip(quiet, degraded, strict=True)
    ]
    assert np.median(increases) > 0.15
    assert count_good_spans(spans) <= max_good_count


def apply_browser_processing(clips, rng):
    """Apply WebRTC's noise suppression and gain control, as Chromium does to a microphone."""
    processor = rtc.AudioProcessingModule(
        noise_suppression=True, high_pass_filter=True, auto_gain_control=True
    )
    hiss = noise.generate_hiss(rng, 8) * SPEECH_RMS * noise.decibels_to_gain(-rng.uniform(22, 45))

    def process_clip(speech):
        speech = np.pad(speech, (0, -len(speech) % 160))
        blocks = noise.to_samples(speech + np.resize(hiss, len(speech))).reshape(-1, 160)
        frames = [rtc.AudioFrame(block.tobytes(), SAMPLE_RATE, 1, 160) for block in blocks]
        for frame in frames:
            processor.process_stream(frame)
        return np.concatenate([np.frombuffer(frame.data, np.int16) for frame in frames])

    process_clip(np.zeros(2 * SAMPLE_RATE))
    return [process_clip(join_clips([clip], 0)) for clip in clips]


async def test_browser_processed_audio_scores_good(split):
    clips = [recording.load_samples() for recording in split.filter_by_kind("phone_number")[:8]]
    spans = []
    for speech in apply_browser_processing(clips, np.random.default_rng(0)):
        tap, _ = await run_tap(pad_answer(speech), BuiltinScorer(), narrowband=False)
        spans.append(tap.over(QUESTION_S, QUESTION_S + len(speech) / SAMPLE_RATE))
    assert count_good_spans(spans) >= 7


async def test_burst_is_localised_to_masked_word(split):
    speech = join_clips(
        [r.load_samples() for r in split.filter_by_kind("phone_number")[:1]] * 3, 0.25
    )
    channel = Channel("truck", 0, split)
    channel.pass_truck(8.0)
    tap, _ = await run_tap(channel.process(pad_answer(speech)), BuiltinScorer(), narrowband=False)
    words = [(7.3, 7.7), (8.1, 8.5), (8.9, 9.3)]
    assert [tap.over(*word).burst for word in words] == [False, True, False]


async def test_noise_without_speech_raises_risk():
    channel, silence = Channel("quiet"), np.zeros(7 * SAMPLE_RATE, np.int16)
    before = channel.process(silence)
    channel.condition = CONDITIONS["road_0db"]
    audio = np.concatenate([before, channel.process(silence)])
    _, readings = await run_tap(audio, BuiltinScorer(), narrowband=False)
    assert readings[2].band == "good" and readings[-1].smoothed.risk > BAD_ABOVE
    assert not any(reading.interference for reading in readings)


@pytest.mark.parametrize("pattern", [[0], [32767], [32767, -32768], [-32768] + [0] * 9999])
def test_extreme_audio_scores_within_range(pattern):
    score = BuiltinScorer().assess(np.resize(np.array(pattern, np.int16), 80_000)).score
    assert all(0 <= value <= 1 for value in astuple(score))


def test_model_is_at_most_two_megabytes():
    assert len(files("health").joinpath(MODEL_FILENAME).read_bytes()) <= 2_000_000


async def test_real_telephone_answers_score_good():
    answers = read_telephone_answers(get_shared_path("telephone"), "tune")[::5]
    rates = await measure_telephone_rates(answers, BuiltinScorer)
    assert rates["good"] >= 0.65
    assert max(rates["burst"], rates["second_voice"], rates["barge_in"]) <= 0.1


async def test_quiet_radio_is_marked_once_caller_has_spoken(split):
    clips = [recording.load_samples() for recording in split.filter_by_kind("phone_number")[:8]]
    marks = []
    for seed, clip in enumerate(clips):
        channel = Channel("quiet", seed, split)
        answer = channel.process(np.pad(join_clips([clip], 0), 5 * SAMPLE_RATE))
        channel.condition = Condition(talker_snr_db=15)
        radio = channel.process(np.zeros(3 * SAMPLE_RATE, np.int16))
        tap, _ = await run_tap(np.concatenate([answer, radio]), BuiltinScorer(), narrowband=False)
        marks.append(tap.over(tap.now_s - 3, tap.now_s).second_voice)
    assert sum(marks) >= 6
