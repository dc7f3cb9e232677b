"""A scripted LLM, and a client that sends audio to a `ToolAgent`."""

import asyncio
import json
from contextlib import asynccontextmanager

import numpy as np
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, llm, utils

from health.scores import SAMPLE_RATE
from voice.pipe import PacedOutput, PipeInput

NEVER_S = 3600


class ToolModel(llm.LLM):
    """`plan(user_text)` returns (name, arguments) pairs. After their results it says `reply`."""

    reply = "Done."

    def __init__(self, plan):
        super().__init__()
        self.plan = plan
        self.contexts = []
        self.tool_choices = []
        self.reply_allowed = asyncio.Event()
        self.reply_allowed.set()

    def chat(self, *, chat_ctx, tools=None, conn_options=DEFAULT_API_CONNECT_OPTIONS, **options):
        self.contexts.append(chat_ctx)
        self.tool_choices.append(options.get("tool_choice"))
        return _ScriptedStream(
            self, chat_ctx=chat_ctx, tools=tools or [], conn_options=conn_options
        )


class _ScriptedStream(llm.LLMStream):
    async def _run(self):
        await self._llm.reply_allowed.wait()
        last = self._chat_ctx.items[-1]
        is_request = last.type == "message" and last.role == "user"
        calls = [
            llm.FunctionToolCall(name=name, arguments=json.dumps(args), call_id=utils.shortuuid())
            for name, args in (self._llm.plan(last.text_content) if is_request else [])
        ]
        delta = llm.ChoiceDelta(tool_calls=calls, content=None if calls else self._llm.reply)
        self._event_ch.send_nowait(llm.ChatChunk(id="answer", delta=delta))


async def wait_until(condition):
    async with asyncio.timeout(240):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


class AudioClient:
    """Sends audio faster than real time, since the agent's clock is the audio received."""

    def __init__(self, agent):
        self.agent = agent
        self.pipe = PipeInput()

    async def send(self, samples):
        for chunk in np.array_split(samples, max(1, len(samples) // 1600)):
            due_s = self.agent.tap.now_s + len(chunk) / SAMPLE_RATE - 1e-6
            self.pipe.push(chunk)
            await wait_until(lambda due_s=due_s: self.agent.tap.now_s >= due_s)
            await self.agent.listener.wait_for_recognition()

    async def speak(self, text, **options):
        await self.send(self.agent.parts.stt.make_speech(text, **options))

    async def pause(self, seconds):
        await self.send(np.zeros(int(seconds * SAMPLE_RATE), np.int16))

    async def end_turn(self):
        while self.agent.listener.caller_is_speaking:
            await self.pause(0.1)

    async def say(self, text, **options):
        await self.speak(text, **options)
        await self.end_turn()


@asynccontextmanager
async def connect(agent):
    client = AudioClient(agent)
    await agent.start(audio=(client.pipe, PacedOutput(lambda samples: None)))
    try:
        yield client
    finally:
        await agent.stop()
