"""Runs the same seeded calls against this agent and a stock session, and times each turn."""

import asyncio
import itertools
import time
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from random import Random

import numpy as np
from livekit.agents import utils

from dispatch.backend import Backend
from dispatch.call.session import CallSession
from dispatch.events import CallInfo
from dispatch.settings import IntakeSettings
from health.scores import SAMPLE_RATE, WINDOW_S, Samples
from sim.audio.channel import CONDITIONS, Channel
from sim.bench.gate.callers import Caller
from sim.bench.latency.stock import StockAgent
from sim.bench.latency.turn_timer import TurnTimer, TurnTiming
from sim.caller.policy import KeypadReply, SpokenReply
from sim.caller.synthesizer import FRAME, CallerSynthesizer, join_clips
from voice.events import AgentFinished
from voice.parts import Models
from voice.pipe import PacedOutput

TURNS_PER_PAUSE = 5
_DELAY_STEP_S = 0.05
_MIN_WORDS_FOR_PAUSE = 4


@dataclass(frozen=True)
class TimedTurn:
    kind: str
    text: str
    is_recorded: bool
    pause_s: float
    timing: TurnTiming


@dataclass(frozen=True)
class LatencyRunner:
    models: Models
    store: Backend
    settings: IntakeSettings
    callers: Sequence[Caller]

    async def run_turns(
        self,
        stock_delay_s: float | None,
        pauses: Sequence[float],
        turns_per_pause: int = TURNS_PER_PAUSE,
    ) -> AsyncGenerator[TimedTurn]:
        """Run calls indefinitely, inserting the next of `pauses` once per `turns_per_pause`."""
        turn_count = pause_count = 0
        for caller in itertools.cycle(self.callers):
            policy, synthesizer = caller.create_policy(), caller.create_synthesizer()
            async with self._start_call(caller, stock_delay_s) as (timer, press_keys):
                while (question := timer.question) and question.topic != "anything_else":
                    reply = policy.get_reply(question)
                    if isinstance(reply, KeypadReply):
                        start_index = len(timer.events)
                        press_keys(reply.keys)
                        await timer.wait_for_reply(start_index)
                        continue
                    is_long = len(reply.text.split()) >= _MIN_WORDS_FOR_PAUSE
                    should_pause = (
                        is_long
                        and pause_count < len(pauses)
                        and pause_count * turns_per_pause <= turn_count
                    )
                    pause_s = pauses[pause_count] if should_pause else 0.0
                    turn_count, pause_count = turn_count + 1, pause_count + should_pause
                    speech = await asyncio.to_thread(_synthesize_reply, synthesizer, reply, pause_s)
                    kind = "yes or no" if question.yes_or_no else question.topic
                    is_recorded = all(map(synthesizer.is_recorded, reply.phrases))
                    timing = await timer.time_turn(speech)
                    yield TimedTurn(kind, reply.text, is_recorded, pause_s, timing)

    async def find_min_stock_delay_s(self, pauses: Sequence[float], max_cut_offs: int) -> float:
        """Return the shortest fixed endpointing delay with at most `max_cut_offs` on `pauses`."""
        longest_pauses = sorted(pauses, reverse=True)[: max_cut_offs + 2]

        async def is_sufficient(delay_s: float) -> bool:
            cut_offs: list[bool] = []
            async with aclosing(
                self.run_turns(delay_s, longest_pauses, turns_per_pause=1)
            ) as turns:
                async for turn in turns:
                    cut_offs += [turn.timing.was_cut_off] if turn.pause_s else []
                    if len(cut_offs) == len(longest_pauses) or sum(cut_offs) > max_cut_offs:
                        break
            return sum(cut_offs) <= max_cut_offs

        delay_s = longest_pauses[min(max_cut_offs, len(longest_pauses) - 1)]
        if await is_sufficient(delay_s):
            while delay_s > _DELAY_STEP_S and await is_sufficient(delay_s - _DELAY_STEP_S):
                delay_s -= _DELAY_STEP_S
            return round(delay_s, 2)
        while not await is_sufficient(delay_s := delay_s + _DELAY_STEP_S):
            pass
        return round(delay_s, 2)

    async def measure_interruption_ms(self, word: Samples) -> float | None:
        """Return the time from the end of `word` to the end of the greeting it interrupts.

        Return `None` if the greeting was not interrupted.
        """
        timer, playback_end_s = TurnTimer(lambda samples: samples), 0.0

        def play(samples: Samples) -> None:
            nonlocal playback_end_s
            playback_end_s = max(playback_end_s, time.perf_counter()) + len(samples) / SAMPLE_RATE

        async with self.models.for_call() as parts:
            call = CallSession(_make_test_call_info(), parts, self.store, self.settings)
            call.subscribe(timer.events.append)
            call_task = asyncio.create_task(call.run(audio=(timer.audio_input, PacedOutput(play))))
            await timer.wait_until(lambda: playback_end_s)
            await timer.send_audio(np.zeros(SAMPLE_RATE, np.int16))
            word_end_s = await timer.send_audio(word)
            await timer.wait_until(lambda: any(isinstance(e, AgentFinished) for e in timer.events))
            elapsed_ms = (playback_end_s - word_end_s) * 1000
            call.hang_up("The benchmark is over")
            await call_task
        greeting_end = next(event for event in timer.events if isinstance(event, AgentFinished))
        return elapsed_ms if greeting_end.interrupted else None

    @asynccontextmanager
    async def _start_call(
        self, caller: Caller, stock_delay_s: float | None
    ) -> AsyncIterator[tuple[TurnTimer, Callable[[str], None]]]:
        channel = Channel(CONDITIONS["quiet"], caller.seed, caller=caller.voice)
        timer = TurnTimer(channel.process)
        audio = (timer.audio_input, timer.audio_output)
        async with self.models.for_call() as parts:
            call_task: asyncio.Task[object]
            if stock_delay_s is None:
                call = CallSession(_make_test_call_info(), parts, self.store, self.settings)
                call.subscribe(timer.events.append)
                call_task = asyncio.create_task(call.run(audio=audio))

                def press_keys(keys: str) -> None:
                    for key in keys:
                        call.press_key(key)
            else:
                agent = StockAgent(self.settings, timer.events.append)
                call_task = asyncio.create_task(agent.run(parts, audio, stock_delay_s))
                press_keys = agent.press_keys
            try:
                await timer.wait_for_reply(0)
                # Real-time playback of the greeting would take this long, and the scorer needs that
                # time to warm up.
                await timer.send_audio(np.zeros((WINDOW_S - 2) * SAMPLE_RATE, np.int16))
                yield timer, press_keys
            finally:
                await utils.aio.cancel_and_wait(call_task)


def _make_test_call_info() -> CallInfo:
    return CallInfo(id=uuid.uuid4().hex, channel="simulator", is_test=True)


def _synthesize_reply(
    synthesizer: CallerSynthesizer, reply: SpokenReply, pause_s: float
) -> Samples:
    """Synthesise `reply` with a pause of `pause_s` at a word boundary."""
    if not pause_s:
        return synthesizer.synthesize(reply)
    if any(map(synthesizer.is_recorded, reply.phrases)):
        speech = synthesizer.synthesize(reply)
        frames = speech[: len(speech) // FRAME * FRAME].astype(np.float32).reshape(-1, FRAME)
        energy, quarter = np.convolve((frames**2).sum(axis=1), np.ones(3), "same"), len(frames) // 4
        halves = np.split(speech, [(quarter + int(np.argmin(energy[quarter:-quarter]))) * FRAME])
    else:
        words = reply.text.split()
        split_index = Random(reply.text).randrange(1, len(words))
        texts = (" ".join(words[:split_index]).rstrip(",.") + ",", " ".join(words[split_index:]))
        halves = [synthesizer.synthesize(SpokenReply((text,))) for text in texts]
    # Each half keeps a 60 ms margin, which counts toward `pause_s`.
    return join_clips(halves, max(pause_s - 0.12, 0))
