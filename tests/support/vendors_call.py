"""A call through the real vendor plugins. As in a real call, input never waits for a reply."""

import asyncio
import uuid
from contextlib import asynccontextmanager
from dataclasses import replace

import numpy as np

from dispatch.call.session import CallSession
from dispatch.events import CallInfo
from dispatch.settings import IntakeSettings
from health.scores import SAMPLE_RATE
from tests.support.fakes import FakeScorer, ToneTTS
from tests.support.session import AudioCallHarness
from voice.events import AgentFinished, AgentSaid, PartFailed
from voice.parts import Models
from voice.pipe import PacedOutput, PipeInput
from voice.settings import VoiceSettings

FRAME_SAMPLES = SAMPLE_RATE // 20
SPEEDUP = 6


class VendorCall(AudioCallHarness):
    def __init__(self, stt, parts, store):
        info = CallInfo(id=uuid.uuid4().hex, channel="browser")
        # Audio runs faster than real time, so disable the silence timeout.
        self.session = CallSession(info, parts, store, IntakeSettings(silence_s=600))
        self.stt, self.parts, self.events = stt, parts, []
        self.session.subscribe(self.events.append)
        self._input = PipeInput()
        self._noise_floor = np.random.default_rng(0).integers(-6, 7, FRAME_SAMPLES, dtype=np.int16)
        output = PacedOutput(lambda samples: None)
        self.task = asyncio.create_task(self.session.run(audio=(self._input, output)))

    @property
    def failures(self):
        return [(event.part, event.detail) for event in self.get_events(PartFailed)]

    async def play(self, audio):
        for offset in range(0, len(audio), FRAME_SAMPLES):
            self._input.push(audio[offset : offset + FRAME_SAMPLES])
            await asyncio.sleep(FRAME_SAMPLES / SAMPLE_RATE / SPEEDUP)

    async def say(self, text):
        await self.play(self.stt.make_speech(text))

    async def pause(self, seconds):
        await self.play(np.resize(self._noise_floor, int(seconds * SAMPLE_RATE)))

    async def pause_until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                assert not self.task.done(), f"the call ended: {self.get_events(AgentSaid)[-1:]}"
                await self.pause(FRAME_SAMPLES / SAMPLE_RATE)

    async def wait_until(self, condition):
        """Wait without advancing the audio clock."""
        async with asyncio.timeout(60):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    async def wait_for_reply(self):
        reply_count = len(self.get_events(AgentSaid))

        def has_replied():
            is_done = (
                reply_count < len(self.get_events(AgentSaid)) == len(self.get_events(AgentFinished))
            )
            return is_done and self.session.agent.get_state() == "listening"

        await self.pause_until(has_replied)
        await self.pause(0.5)
        return self.last_reply


@asynccontextmanager
async def start_vendor_call(vendors, store, *, real_stt_fallback=False):
    """Configure a call from the environment, and yield it after the greeting."""
    async with Models.load(VoiceSettings.load()).for_call() as parts:
        stt = parts.fallback_stt if real_stt_fallback else vendors.stt
        parts = replace(parts, scorer=FakeScorer(), fallback_stt=stt, fallback_tts=ToneTTS(0.01))
        call = VendorCall(vendors.stt, parts, store)
        try:
            await call.wait_for_reply()
            await call.pause_until(lambda: call.session.agent.tap.latest is not None)
            yield call
        finally:
            call.session.hang_up("The test is over")
            await call.task
