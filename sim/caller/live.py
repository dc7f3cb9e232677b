"""A simulated caller that runs in real time over any transport."""

import asyncio
import time
from collections.abc import Callable
from copy import deepcopy

import numpy as np

from dispatch.events import CallEnded
from health.scores import SAMPLE_RATE, Samples
from sim.caller.policy import CallerPolicy, KeypadReply, SpokenReply
from sim.caller.synthesizer import FRAME, CallerSynthesizer
from voice.events import AgentFinished, AgentSaid, Event
from voice.forms.events import Asked

REACTION_S = 0.4


class LiveCaller:
    """Answers each question that plays to its end. Call `on_event` while `run` is running.

    `send` receives a frame every 20 ms, including silence, processed by `apply_channel`.
    `on_speak` is called at the start of each spoken reply.
    """

    def __init__(
        self,
        policy: CallerPolicy,
        synthesizer: CallerSynthesizer,
        *,
        send: Callable[[Samples], None],
        press: Callable[[str], None],
        apply_channel: Callable[[Samples], Samples] = lambda samples: samples,
        on_speak: Callable[[SpokenReply, Samples], None] = lambda reply, samples: None,
    ) -> None:
        self._policy = policy
        self._synthesizer = synthesizer
        self._send = send
        self._press = press
        self._apply_channel = apply_channel
        self._on_speak = on_speak
        self._events: asyncio.Queue[Event] = asyncio.Queue()
        self._question_count = 0
        self._pending_audio: Samples = np.zeros(0, np.int16)

    def on_event(self, event: Event) -> None:
        if isinstance(event, Asked):
            self._question_count += 1
        self._events.put_nowait(event)

    async def run(self) -> None:
        """Return when the call ends."""
        async with asyncio.TaskGroup() as tasks:
            sender = tasks.create_task(self._send_frames())
            await self._answer_questions()
            sender.cancel()

    async def _answer_questions(self) -> None:
        asked: Asked | None = None
        while not isinstance(event := await self._events.get(), CallEnded):
            if isinstance(event, Asked):
                asked = event
            elif isinstance(event, AgentSaid) and asked and not event.text.endswith("Goodbye."):
                # Prepare the reply during the prompt, on a copy that an interruption discards.
                policy = deepcopy(self._policy)
                reply, asked = policy.get_reply(asked), None
                if isinstance(reply, SpokenReply):
                    speech = await asyncio.to_thread(self._synthesizer.synthesize, reply)
                while not isinstance(event := await self._events.get(), AgentFinished | CallEnded):
                    asked = event if isinstance(event, Asked) else asked
                if isinstance(event, CallEnded):
                    return
                if event.interrupted or asked:
                    continue
                question_count = self._question_count
                await asyncio.sleep(len(self._pending_audio) / SAMPLE_RATE + REACTION_S)
                # The end of the caller's previous reply may have caused a new question.
                if self._question_count != question_count:
                    continue
                self._policy = policy
                if isinstance(reply, KeypadReply):
                    for key in reply.keys:
                        self._press(key)
                else:
                    self._on_speak(reply, speech)
                    self._pending_audio = np.concatenate([self._pending_audio, speech])

    async def _send_frames(self) -> None:
        next_frame_time = time.monotonic()
        while True:
            frame, self._pending_audio = self._pending_audio[:FRAME], self._pending_audio[FRAME:]
            self._send(self._apply_channel(np.pad(frame, (0, FRAME - len(frame)))))
            next_frame_time += FRAME / SAMPLE_RATE
            await asyncio.sleep(next_frame_time - time.monotonic())
