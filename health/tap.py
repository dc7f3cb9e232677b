"""One caller's audio tap: the audio clock, and a score each second that never blocks the call."""

import asyncio
import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import astuple
from functools import partial

from health.audio_buffer import AudioRingBuffer, has_missing_audio
from health.history import RETENTION_S, ReadingHistory
from health.pauses import PausedRanges
from health.scorer import WINDOW_SAMPLES, Assessment, Scorer
from health.scores import SAMPLE_RATE, Reading, Samples, SpanRisk
from health.smoothing import Smoother

logger = logging.getLogger(__name__)

HOP_S = 1
HOP_SAMPLES = HOP_S * SAMPLE_RATE
CLOSE_TIMEOUT_S = 1.0
MIN_SPAN_S = 0.1


class Tap:
    """Must be used from the event loop, which also runs both callbacks.

    `on_failure` is called once per outage, when `scorer` raises or has not returned within
    `scorer_timeout_s`. Scoring resumes if the scorer recovers. `aclose` closes `scorer`.

    The owner keeps `agent_is_speaking` current, for a scorer that sets `pauses_for_agent`.
    """

    def __init__(
        self,
        scorer: Scorer,
        *,
        on_reading: Callable[[Reading], None],
        on_failure: Callable[[str], None],
        narrowband: bool = False,
        scorer_timeout_s: float = 10.0,
    ) -> None:
        self.agent_is_speaking = False
        self._pauses_for_agent: bool = getattr(scorer, "pauses_for_agent", False)
        self._scorer_name = scorer.name
        self._thread = _ScoringThread(scorer)
        self._on_reading = on_reading
        self._on_failure = on_failure
        self._scorer_timeout_s = scorer_timeout_s
        self._audio = AudioRingBuffer(RETENTION_S)
        self._paused = PausedRanges(self._audio)
        self._smoother = Smoother(narrowband=narrowband)
        self._history = ReadingHistory()
        self._pending_ends: deque[int] = deque(maxlen=RETENTION_S)
        self._last_requested_end = 0
        self._last_processed_end = 0
        self._progress = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._is_failing = self._is_hung = self._is_closed = False

    @property
    def now_s(self) -> float:
        return self._audio.end / SAMPLE_RATE

    @property
    def latest(self) -> Reading | None:
        return self._history.latest

    def push(self, samples: Samples) -> None:
        next_hop_end = (self._audio.end // HOP_SAMPLES + 1) * HOP_SAMPLES
        self._audio.append(samples)
        if self.agent_is_speaking and self._pauses_for_agent:
            self._paused.add_range(self._audio.end - len(samples), self._audio.end)
        for end in range(next_hop_end, self._audio.end + 1, HOP_SAMPLES):
            self._request_window(end)

    async def catch_up(self, timeout_s: float) -> None:
        """Score all audio pushed so far, as when an utterance ends. Wait at most `timeout_s`."""
        self._request_window(self._audio.end)
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self.wait_until_idle()

    async def wait_until_idle(self) -> None:
        """Wait for all windows requested so far, unless the scorer has hung."""
        target = self._last_requested_end
        while self._last_processed_end < target and not (self._is_hung or self._is_closed):
            self._progress.clear()
            await self._progress.wait()

    def over(self, start_s: float, end_s: float) -> SpanRisk | None:
        """Return the span's audio quality, or `None` if it is unscored or audio is missing."""
        # Recognisers give some words zero duration, and a single sample may be zero by chance.
        samples = self.get_audio(min(start_s, end_s - MIN_SPAN_S), end_s)
        if start_s * SAMPLE_RATE < self._audio.start or has_missing_audio(samples):
            return None
        if round((start_s + end_s) / 2 * SAMPLE_RATE) in self._paused:
            return None
        return self._history.get_span_risk(start_s, end_s)

    def get_audio(self, start_s: float, end_s: float) -> Samples:
        return self._audio.read(round(start_s * SAMPLE_RATE), round(end_s * SAMPLE_RATE))

    async def aclose(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self._progress.set()
        stopped = self._thread.stop()
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        if not self._is_hung:
            await asyncio.wait([asyncio.wrap_future(stopped)], timeout=CLOSE_TIMEOUT_S)

    def _request_window(self, end: int) -> None:
        if self._is_closed or end < WINDOW_SAMPLES or end <= self._last_requested_end:
            return
        self._last_requested_end = end
        self._pending_ends.append(end)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._score_pending(), name="tap")

    async def _score_pending(self) -> None:
        while self._pending_ends:
            end = self._pending_ends.popleft()
            started_at = time.monotonic()
            if (window := self._paused.read_window(end)) is not None:
                await self._score_window(window, end)
            if time.monotonic() - started_at > HOP_S:
                # A scorer slower than real time would never catch up, so skip to the latest window.
                while len(self._pending_ends) > 1:
                    self._pending_ends.popleft()
            self._last_processed_end = end
            self._progress.set()

    async def _score_window(self, window: Samples, end: int) -> None:
        is_preview = end % HOP_SAMPLES != 0
        future = asyncio.wrap_future(self._thread.submit(window, is_preview=is_preview))
        await asyncio.wait([future], timeout=self._scorer_timeout_s)
        if not future.done():
            self._is_hung = True
            self._report_failure(f"no answer in {self._scorer_timeout_s:g} s")
            self._progress.set()
        assessment = await future
        self._is_hung = False
        if isinstance(assessment, Exception):
            self._report_failure(f"{type(assessment).__name__}: {assessment}")
            return
        self._is_failing = False
        get_reading = self._smoother.preview if is_preview else self._smoother.add
        reading = get_reading(end / SAMPLE_RATE, assessment.score)
        self._history.add(reading, assessment.tracks)
        # Scheduled on the loop, so that an exception in the callback cannot stop scoring.
        asyncio.get_running_loop().call_soon(self._on_reading, reading)

    def _report_failure(self, detail: str) -> None:
        if not self._is_failing:
            self._is_failing = True
            asyncio.get_running_loop().call_soon(self._on_failure, f"{self._scorer_name}: {detail}")


type _Job = tuple[Callable[[], Assessment], Future[Assessment | Exception]]


class _ScoringThread:
    """A dedicated daemon: in a shared pool, a hung scorer would block other calls and exit."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._stopped: Future[None] = Future()
        threading.Thread(target=self._run, name="scorer", daemon=True).start()

    def submit(self, window: Samples, *, is_preview: bool) -> Future[Assessment | Exception]:
        preview = getattr(self._scorer, "preview", None)
        assess = preview if is_preview and preview else self._scorer.assess
        future: Future[Assessment | Exception] = Future()
        self._jobs.put((partial(assess, window), future))
        return future

    def stop(self) -> Future[None]:
        self._jobs.put(None)
        return self._stopped

    def _run(self) -> None:
        while job := self._jobs.get():
            assess, future = job
            if future.set_running_or_notify_cancel():
                future.set_result(self._run_assessment(assess))
        try:
            self._scorer.close()
        except Exception:
            logger.exception("the scorer failed to close")
        self._stopped.set_result(None)

    def _run_assessment(self, assess: Callable[[], Assessment]) -> Assessment | Exception:
        try:
            assessment = assess()
            # One NaN would stay in the EMA for the rest of the call.
            if not all(0 <= value <= 1 for value in astuple(assessment.score)):
                raise ValueError("a score is outside 0..1")
        except Exception as error:
            return error
        return assessment
