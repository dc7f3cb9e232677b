"""A call through the real session, VAD, tap and SQLite store, with scripted recognition.

The test advances the audio clock: faster than real time, except while the agent speaks. It waits
for the models at every frame, so that results do not depend on CPU load.
"""

import asyncio
import uuid
from contextlib import asynccontextmanager

import numpy as np

from dispatch.call.session import CallSession
from dispatch.events import CallInfo
from dispatch.settings import IntakeSettings
from health.scores import SAMPLE_RATE
from tests.support.dialogue import ANSWERS
from tests.support.fakes import FakeScorer, FakeSTT, ToneTTS
from voice.events import AgentFinished, AgentSaid
from voice.forms.events import Asked, FieldChanged
from voice.parts import Parts
from voice.pipe import PacedOutput, PipeInput

_FRAME_SAMPLES = 512


class AudioCallHarness:
    """Subclasses supply `events`, `say` and `wait_for_reply`."""

    def get_events(self, event_type):
        return [event for event in self.events if isinstance(event, event_type)]

    @property
    def last_question(self):
        return self.get_events(Asked)[-1]

    @property
    def last_reply(self):
        return self.get_events(AgentSaid)[-1].text

    def get_field(self, name):
        return [e.field for e in self.get_events(FieldChanged) if e.field.name == name][-1]

    async def answer(self, text, **options):
        await self.say(text, **options)
        return await self.wait_for_reply()

    async def advance_to(self, topic, *, read_back=False):
        """Answer truthfully until the agent asks about `topic`."""
        for _ in range(20):
            question = self.last_question
            if question.topic == topic and bool(question.read_back) == read_back:
                return
            await self.answer("yes" if question.read_back else ANSWERS[question.topic])
        raise AssertionError(f"never asked about {topic}: {self.get_events(AgentSaid)[-3:]}")


class SessionHarness(AudioCallHarness):
    def __init__(
        self, store, *, scorer=None, stt=None, llm=None, transport=None, info=None, **settings
    ):
        self.stt, self.tts, self.scorer = FakeSTT(), ToneTTS(), scorer or FakeScorer()
        self.call = CallSession(
            CallInfo(**{"id": uuid.uuid4().hex, "channel": "browser", **(info or {})}),
            Parts(stt or self.stt, self.tts, self.scorer, llm),
            store,
            IntakeSettings(**settings),
            transport=transport,
        )
        self.events = []
        self.received_sample_count = 0
        self.waits_for_scorer = True
        self.call.subscribe(self.events.append)
        self._input = PipeInput()
        self._pushed_sample_count = 0
        self._rng = np.random.default_rng(0)
        self.task = asyncio.create_task(
            self.call.run(audio=(self._input, PacedOutput(self._receive_audio)))
        )

    async def play(self, audio):
        for start in range(0, len(audio), _FRAME_SAMPLES):
            await self._push(audio[start : start + _FRAME_SAMPLES])

    async def pause(self, seconds):
        await self.play(self._rng.integers(-6, 7, int(seconds * SAMPLE_RATE), dtype=np.int16))

    async def say(self, text, **options):
        await self.play(self.stt.make_speech(text, **options))

    async def pause_until(self, condition, timeout_s=60):
        for _ in range(int(timeout_s * SAMPLE_RATE / _FRAME_SAMPLES)):
            if condition():
                return
            await self.pause(_FRAME_SAMPLES / SAMPLE_RATE)
        raise AssertionError(
            f"timed out after {timeout_s} s; the last reply was {self.last_reply!r}"
        )

    async def wait_for_reply_start(self):
        count = len(self.get_events(AgentSaid))
        await self.pause_until(lambda: len(self.get_events(AgentSaid)) > count)
        return self.last_reply

    async def wait_for_reply_end(self):
        await self.pause_until(
            lambda: len(self.get_events(AgentFinished)) == len(self.get_events(AgentSaid))
        )
        await self.pause(0.2)
        return self.last_reply

    async def wait_for_reply(self):
        await self.wait_for_reply_start()
        return await self.wait_for_reply_end()

    async def wait_for_end(self):
        await self.pause_until(self.task.done)
        return self.task.result()

    def _receive_audio(self, samples):
        self.received_sample_count += len(samples)

    async def _push(self, frame):
        agent = self.call.agent
        self._input.push(frame)
        self._pushed_sample_count += len(frame)
        pushed_s = self._pushed_sample_count / SAMPLE_RATE
        while agent.tap.now_s < pushed_s - 1e-6 and not self.task.done():  # noqa: ASYNC110
            await asyncio.sleep(0)
        if self.waits_for_scorer:
            await agent.listener.wait_for_recognition()
        in_real_time = not self.waits_for_scorer and agent.listener.caller_is_speaking
        is_busy = in_real_time or agent.get_state() != "listening"
        await asyncio.sleep(len(frame) / SAMPLE_RATE if is_busy else 0)


@asynccontextmanager
async def start_session(store, *, warm=True, **options):
    """Yield once the greeting has played and, if `warm`, the scorer has its first window."""
    session = SessionHarness(store, **options)
    try:
        while not session.get_events(AgentSaid):
            assert not session.task.done(), session.task.result()
            await asyncio.sleep(0.01)
        await session.wait_for_reply_end()
        if warm:
            await session.pause(5.2 - session.call.agent.tap.now_s)
        yield session
    finally:
        session.call.hang_up("The test is over")
        await session.task
