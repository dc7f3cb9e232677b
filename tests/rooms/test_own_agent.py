"""`GatedAgent`, through the example, in a stock session with the SDK's VAD and turn-taking."""

import asyncio
from contextlib import asynccontextmanager

import numpy as np
import pytest
from livekit import rtc
from livekit.agents import AgentSession, function_tool, stt, utils
from livekit.agents.voice.io import AudioInput

from examples.own_agent import TowAgent
from health.scores import SAMPLE_RATE
from tests.support.fakes import NOISY, QUIET, FakeScorer, FakeSTT, ToneTTS
from tests.support.tool_model import ToolModel, wait_until
from voice.forms.read_back import QUESTION
from voice.pipe import PacedOutput, to_samples
from voice.stock import GatedAgent
from voice.tools.realtime import RealtimeToolAgent
from voice.tools.session_turns import ONSET_DELAY_S
from voice.tools.tool import Tool

ADDRESS = "twelve Main Street"


class UpsampledInput(AudioInput):
    """Repeats each 16 kHz sample, so that `DownsamplingSTT` gets `FakeSTT`'s marks back."""

    def __init__(self, sample_rate):
        super().__init__(label="test")
        self._sample_rate = sample_rate
        self._frames = asyncio.Queue()

    def push(self, samples):
        data = np.repeat(samples, self._sample_rate // SAMPLE_RATE)
        self._frames.put_nowait(rtc.AudioFrame(data.tobytes(), self._sample_rate, 1, len(data)))

    async def __anext__(self):
        return await self._frames.get()


class DownsamplingSTT(FakeSTT):
    async def _recognize_impl(self, buffer, **options) -> stt.SpeechEvent:
        frame = utils.merge_frames(buffer)
        samples = to_samples(frame)[:: frame.sample_rate // SAMPLE_RATE]
        downsampled = rtc.AudioFrame(samples.tobytes(), SAMPLE_RATE, 1, len(samples))
        return await super()._recognize_impl(downsampled, **options)


def make_noise_floor(seconds):
    return np.random.default_rng(0).integers(-6, 7, seconds * SAMPLE_RATE, dtype=np.int16)


class Caller:
    """The LLM calls `send_truck` with `ADDRESS` after every turn, whatever was said."""

    def __init__(self, score, sample_rate=SAMPLE_RATE):
        self.booked = []
        self.stt, self.tts = DownsamplingSTT(), ToneTTS(word_s=0.005)
        self.microphone = UpsampledInput(sample_rate)
        self.agent = TowAgent(FakeScorer(score), self.booked.append)
        self.session = AgentSession(
            stt=self.stt,
            llm=ToolModel(lambda text: [("send_truck", {"address": ADDRESS})]),
            tts=self.tts,
            turn_handling={"turn_detection": "vad", "interruption": {"mode": "vad"}},
            aec_warmup_duration=None,
        )
        self.session.input.audio = self.microphone
        self.session.output.audio = PacedOutput(lambda samples: None)

    async def say(self, text, **options):
        """Speak one turn, and return the agent's reply."""
        # A turn is timed from `ONSET_DELAY_S` before its detection, and must follow the read-back.
        await asyncio.sleep(ONSET_DELAY_S)
        message_count = len(self.session.history.messages())
        speech = self.stt.make_speech(text, word_s=0.4, **options)
        for samples in np.array_split(np.concatenate([speech, make_noise_floor(1)]), 100):
            self.microphone.push(samples)
            await asyncio.sleep(0.005)
        return await self._wait_for_reply(message_count)

    async def type_text(self, text):
        message_count = len(self.session.history.messages())
        self.session.generate_reply(user_input=text)
        return await self._wait_for_reply(message_count)

    async def _wait_for_reply(self, message_count):
        def get_reply():
            messages = self.session.history.messages()[message_count:]
            return " ".join(item.text_content for item in messages if item.role == "assistant")

        await wait_until(lambda: get_reply().endswith((ToolModel.reply, QUESTION.text)))
        return get_reply()


@asynccontextmanager
async def start_call(score, sample_rate=SAMPLE_RATE):
    caller = Caller(score, sample_rate)
    async with caller.session:
        await caller.session.start(caller.agent, session_host=False, record=False)
        caller.microphone.push(make_noise_floor(6))
        await wait_until(lambda: caller.agent.tap.latest)
        yield caller


@pytest.mark.parametrize("sample_rate", [16_000, 48_000])
async def test_clean_address_is_booked_without_read_back(sample_rate):
    async with start_call(QUIET, sample_rate) as caller:
        await caller.say(ADDRESS)
        assert caller.booked == [ADDRESS]
        await wait_until(lambda: caller.agent.tap.now_s > 8)
        assert caller.agent.tap.now_s == pytest.approx(8.2, abs=0.2)


async def test_noisy_address_is_booked_only_after_confident_yes():
    async with start_call(NOISY) as caller:
        assert ADDRESS in await caller.say(ADDRESS)
        await caller.say("no")
        assert ADDRESS in await caller.say("yes", confidence=0.1)
        assert not caller.booked
        await caller.say("yes")
        assert caller.booked == [ADDRESS]


async def test_invented_address_on_clean_audio_is_not_booked():
    async with start_call(QUIET) as caller:
        assert ADDRESS in await caller.say("my car broke down")
        await caller.say("no")
        assert not caller.booked


async def test_repeated_call_books_one_truck():
    async with start_call(QUIET) as caller:
        for text in (ADDRESS, "thank you", ADDRESS):
            await caller.say(text)
        assert caller.booked == [ADDRESS]
        assert [call.state for call in caller.agent.runner.calls] == ["done", *["repeated"] * 2]


async def test_repeated_call_with_varied_address_is_read_back_as_separate_request():
    async with start_call(QUIET) as caller:
        await caller.say(f"{ADDRESS} in Reston")
        caller.session.llm.plan = lambda text: [("send_truck", {"address": f"{ADDRESS}, Reston"})]
        assert "again, as a separate request" in await caller.say("thank you")
        await caller.say("no")
        assert caller.booked == [ADDRESS]


async def test_typed_address_is_booked_after_typed_yes():
    async with start_call(QUIET) as caller:
        assert ADDRESS in await caller.type_text(ADDRESS)
        await caller.type_text("yes")
        assert caller.booked == [ADDRESS]


async def test_realtime_agent_books_only_after_yes_to_read_back():
    """The session's STT and LLM emit the events that a speech-to-speech model would."""
    caller = Caller(QUIET)
    agent = RealtimeToolAgent(instructions="", tools=[Tool(caller.agent.send_truck)])
    await caller.agent.tap.aclose()
    async with caller.session:
        await caller.session.start(agent, session_host=False, record=False)
        assert ADDRESS in await caller.say(ADDRESS)
        assert not caller.booked
        await caller.say("yes")
    assert caller.booked == [ADDRESS]


def test_function_tool_method_raises_type_error():
    class UngatedAgent(GatedAgent):
        @function_tool
        async def send_truck(self, address: str) -> None:
            """Send a tow truck."""

    with pytest.raises(TypeError, match="send_truck"):
        UngatedAgent(FakeScorer(), instructions="", tools=[])
