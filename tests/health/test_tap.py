import asyncio
import gc
import math
import subprocess
import sys
import threading
import time
import tracemalloc
from contextlib import aclosing
from pathlib import Path

import numpy as np
import pytest

import health
from health.scorer import Assessment
from health.scores import SAMPLE_RATE, Score
from health.tap import Tap


class StubScorer:
    """Risk is the window's last sample, in thousandths. `on_assess` can inject a fault."""

    name = "stub"

    def __init__(self, on_assess=lambda: None):
        self.on_assess = on_assess
        self.threads = []
        self.closed = False

    def assess(self, window):
        assert len(window) == 5 * SAMPLE_RATE
        self.threads.append(threading.current_thread())
        return Assessment(Score(self.on_assess() or window[-1] / 1000, 0, 0, 0, 0, 0, 0))

    def close(self):
        self.closed = True


def make_audio(seconds, value=100):
    return np.full(round(seconds * SAMPLE_RATE), value, np.int16)


def create_tap(scorer, **options):
    readings, failures = [], []
    tap = Tap(scorer, on_reading=readings.append, on_failure=failures.append, **options)
    return tap, readings, failures


async def push_and_wait(tap, samples, chunk_size=SAMPLE_RATE):
    for start in range(0, len(samples), chunk_size):
        tap.push(samples[start : start + chunk_size])
        await tap.wait_until_idle()


@pytest.mark.parametrize("chunk_size", [333, SAMPLE_RATE])
async def test_windows_align_to_sample_clock_for_any_chunk_size(chunk_size):
    scorer = StubScorer()
    tap, readings, failures = create_tap(scorer)
    async with aclosing(tap):
        await push_and_wait(
            tap, np.concatenate([make_audio(1, 100 * n) for n in range(1, 9)])[:-8000], chunk_size
        )
        assert tap.over(7.1, 7.4) is None
        await tap.catch_up(60)
        assert tap.over(7.1, 7.4).risk == 0.8
        assert tap.over(2, 4) is None
    assert [(r.t, r.raw.risk) for r in readings] == [(5, 0.5), (6, 0.6), (7, 0.7), (7.5, 0.8)]
    assert threading.current_thread() not in scorer.threads
    await asyncio.to_thread(scorer.threads[0].join, 60)
    assert scorer.closed and not failures


async def test_missing_audio_is_unscored_but_gated_pause_is_scored():
    tap, _, _ = create_tap(StubScorer())
    segments = [
        make_audio(6, 0),
        make_audio(1),
        make_audio(0.5, 0),
        make_audio(0.5),
        make_audio(3, 0),
        make_audio(1),
    ]
    async with aclosing(tap):
        await push_and_wait(tap, np.concatenate(segments))
        assert tap.over(5.2, 8.3) and tap.over(8.2, 12) and tap.over(6.5, 6.5)
        assert tap.over(8.5, 10.5) is None
        assert tap.over(7.5, 11.5) is None


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: math.nan], ids=["raises", "nan"])
async def test_scorer_failure_is_reported_once_and_scoring_resumes(fault):
    scorer = StubScorer(fault)
    tap, readings, failures = create_tap(scorer)
    async with aclosing(tap):
        await push_and_wait(tap, make_audio(12))
        assert tap.over(10, 11) is None and not readings
        scorer.on_assess = lambda: None
        await push_and_wait(tap, make_audio(1))
        assert tap.over(12, 13).smoothed_risk == 0.1
        assert tap.over(6, 7) is None
    assert len(failures) == 1 and failures[0].startswith("stub: ")


async def test_hung_scorer_blocks_one_thread_and_no_other_tap():
    release = threading.Event()
    scorer = StubScorer(lambda: not release.wait(120))
    tap, readings, failures = create_tap(scorer, scorer_timeout_s=0.05)
    other, other_readings, _ = create_tap(StubScorer())
    async with aclosing(tap), aclosing(other):
        await push_and_wait(tap, make_audio(30.5))
        await tap.catch_up(60)
        await push_and_wait(other, make_audio(6))
        assert tap.over(28, 29) is None and not readings
        assert failures == ["stub: no answer in 0.05 s"]
        assert len(scorer.threads) == 1 and len(other_readings) == 2
    release.set()


async def test_slow_scorer_times_out_and_skips_to_latest_window():
    scorer = StubScorer(lambda: time.sleep(1.1))
    tap, readings, _ = create_tap(scorer)
    async with aclosing(tap):
        tap.push(make_audio(20))
        await tap.catch_up(0.01)
        assert tap.over(18, 19) is None
        await tap.wait_until_idle()
    assert [reading.t for reading in readings] == [5, 20]


def test_hung_scorer_does_not_block_exit():
    program = """
import asyncio, threading, types, numpy
from health.tap import Tap
async def call():
    scorer = types.SimpleNamespace(name="stuck", assess=lambda window: threading.Event().wait())
    tap = Tap(scorer, on_reading=print, on_failure=print, scorer_timeout_s=0.1)
    tap.push(numpy.ones(96000, numpy.int16))
    await tap.wait_until_idle()
    await tap.aclose()
asyncio.run(call())
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")
    assert b"stuck: no answer" in result.stdout


def measure_health_allocations():
    """The process's total would also count whatever earlier tests left running."""
    gc.collect()
    health_filter = tracemalloc.Filter(True, f"{Path(health.__file__).parent}/*", all_frames=True)
    return sum(
        trace.size for trace in tracemalloc.take_snapshot().filter_traces([health_filter]).traces
    )


async def test_long_call_retains_ninety_seconds_in_constant_memory():
    scorer = StubScorer()
    tap = Tap(scorer, on_reading=lambda reading: None, on_failure=print)
    async with aclosing(tap):
        tracemalloc.start(4)
        allocated_bytes = []
        for second in range(600):
            await push_and_wait(tap, make_audio(1, second + 1))
            if second in (199, 599):
                allocated_bytes.append(measure_health_allocations())
        tracemalloc.stop()
        assert 0 < allocated_bytes[1] < allocated_bytes[0] + 100_000
        assert tap.get_audio(0, 700)[::SAMPLE_RATE].tolist() == list(range(511, 601))
        assert tap.over(511, 512) and tap.over(500, 512) is None


async def test_window_between_hops_goes_to_preview_method():
    scorer = StubScorer()
    scorer.preview = lambda window: Assessment(Score(0.9, 0, 0, 0, 0, 0, 0))
    tap, readings, _ = create_tap(scorer)
    async with aclosing(tap):
        await push_and_wait(tap, make_audio(5.5))
        await tap.catch_up(60)
        await push_and_wait(tap, make_audio(0.5))
    assert [(r.t, r.raw.risk) for r in readings] == [(5, 0.1), (5.5, 0.9), (6, 0.1)]
