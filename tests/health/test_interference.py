"""The shipped second-talker detector, on speakers and noise of the test split."""

from random import Random

import numpy as np
import pytest

from health.builtin import BuiltinScorer
from health.scorer import WINDOW_SAMPLES
from health.scores import SAMPLE_RATE
from health.segmentation import SpeakerSegmenter
from sim.audio.channel import Channel, Condition
from sim.audio.corpus import Corpus
from sim.bench.scorer.barge_in import CASES, generate_call, group_clips_by_speaker
from sim.bench.scorer.fields import run_tap
from sim.caller.synthesizer import join_clips
from tests.support.shared import get_shared_path


@pytest.fixture(scope="module")
def split():
    return Corpus(get_shared_path("audio")).test


@pytest.fixture
def segmented_windows(monkeypatch):
    windows, segment = [], SpeakerSegmenter.segment

    def record_window(segmenter, window):
        windows.append(window)
        return segment(segmenter, window)

    monkeypatch.setattr(SpeakerSegmenter, "segment", record_window)
    return windows


async def test_talker_over_caller_in_traffic_switches_within_three_seconds(split):
    clips_by_speaker, rng = group_clips_by_speaker([], split), Random(0)
    case, switch_count = CASES["traffic_talker_over_caller"], 0
    for index in range(8):
        call = generate_call(rng, case, index, clips_by_speaker, split)
        _, readings = await run_tap(call.audio, BuiltinScorer(), narrowband=False)
        assert not any(r.interference for r in readings if r.t <= call.onset_s)
        switch_count += readings[-1].interference
    assert switch_count >= 5


async def test_latch_holds_while_talker_speaks_and_clears_afterwards(split):
    speech = join_clips([split.filter_by_kind("phone_number")[0].load_samples()], 0)
    channel, segments = Channel("quiet", 0, split), []
    for talker_snr_db, duration_s in ((None, 6), (5, 10), (None, 14)):
        channel.condition = Condition(talker_snr_db=talker_snr_db)
        segments.append(channel.process(np.resize(speech, duration_s * SAMPLE_RATE)))
    _, readings = await run_tap(np.concatenate(segments), BuiltinScorer(), narrowband=False)
    latched_times_s = {reading.t for reading in readings if reading.interference}
    assert set(range(9, 17)) <= latched_times_s <= set(range(7, 30))


async def test_segmentation_is_skipped_without_speech(split, segmented_windows):
    audio = Channel("road_10db", 0, split).process(np.zeros(12 * SAMPLE_RATE, np.int16))
    await run_tap(audio, BuiltinScorer(), narrowband=False)
    assert not segmented_windows


def test_preview_repeats_last_belief_without_segmentation(split, segmented_windows):
    call = generate_call(
        Random(0), CASES["talker_over_caller"], 0, group_clips_by_speaker([], split), split
    )
    scorer = BuiltinScorer()
    for end in range(WINDOW_SAMPLES, len(call.audio), SAMPLE_RATE):
        score = scorer.assess(call.audio[end - WINDOW_SAMPLES : end]).score
    assert segmented_windows
    segmented_windows.clear()
    preview = scorer.preview(call.audio[-WINDOW_SAMPLES:]).score
    assert preview.interfering_speech == score.interfering_speech
    assert not segmented_windows
