"""A LiveKit `Agent` that scores the caller's audio and runs its tools through a `ToolRunner`."""

import logging
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Sequence
from dataclasses import replace
from typing import Any

from livekit import rtc
from livekit.agents import Agent, FlushSentinel, ModelSettings, TurnHandlingOptions, llm, stt

from health.scorer import Scorer
from health.tap import Tap
from voice.gate import Limits
from voice.hearing import Utterance, Word
from voice.pipe import FrameResampler
from voice.tools.runner import HOLD_S, ToolRunner
from voice.tools.session_turns import ONSET_DELAY_S, SessionTurnAgent
from voice.tools.tool import Call, Tool
from voice.turns.transcript import words_of

logger = logging.getLogger("roadside.tools")

_SCORE_TIMEOUT_S = 1.0
_TRANSCRIPT_TIMEOUT_S = 2.0
# Longer than the SDK's endpointing delay. It expires only if the session discards a transcript.
_ENDPOINTING_TIMEOUT_S = 10.0


class GatedAgent(SessionTurnAgent):
    """Use it in place of `Agent` in an STT, LLM and TTS session. It closes `scorer` on exit.

    `agent_options` are passed to `Agent`. A subclass that overrides a hook must call `super()`.
    """

    def __init__(
        self,
        scorer: Scorer,
        *,
        instructions: str,
        tools: Sequence[Tool],
        limits: Limits | None = None,
        hold_s: float = HOLD_S,
        on_call: Callable[[Call], None] = lambda call: None,
        turn_handling: TurnHandlingOptions | None = None,
        **agent_options: Any,
    ) -> None:
        if decorated := llm.find_function_tools(self):
            names = ", ".join(tool.info.name for tool in decorated)
            raise TypeError(
                f"@function_tool methods would bypass the gate: {names}. "
                "Remove the decorator, and pass each in `tools` as Tool(method)."
            )
        super().__init__(
            ToolRunner(tools, limits=limits, hold_s=hold_s, on_call=on_call),
            transcript_timeout_s=_TRANSCRIPT_TIMEOUT_S,
            instructions=instructions,
            # A preemptive reply would be generated before the runner has the turn.
            turn_handling={**(turn_handling or {}), "preemptive_generation": {"enabled": False}},
            **agent_options,
        )
        self.tap = Tap(
            scorer,
            on_reading=lambda reading: None,
            on_failure=lambda detail: logger.warning("scorer failed: %s", detail),
        )
        self._turn_start_audio_s = 0.0
        self._turn_words: list[Word] = []
        self._last_message_id: str | None = None

    async def on_exit(self) -> None:
        await super().on_exit()
        await self.tap.aclose()

    async def stt_node(
        self, audio: AsyncIterable[rtc.AudioFrame], model_settings: ModelSettings
    ) -> AsyncIterator[stt.SpeechEvent]:
        async for event in Agent.default.stt_node(self, self._tap_audio(audio), model_settings):
            if event.type == stt.SpeechEventType.START_OF_SPEECH and self._turn_ended.is_set():
                self._on_turn_started()
            elif event.type == stt.SpeechEventType.FINAL_TRANSCRIPT and event.alternatives:
                await self._add_transcript(event.alternatives[0])
            yield event

    async def on_user_turn_completed(
        self, turn_ctx: llm.ChatContext, new_message: llm.ChatMessage
    ) -> None:
        self._last_message_id = new_message.id
        words, self._turn_words = self._turn_words, []
        # The session can end a turn on an interim transcript, which has no score.
        unscored = Utterance.typed(new_message.text_content or "").words
        self._complete_turn(words or unscored, self._turn_start_s)
        await self.runner.wait_for_undo()

    async def llm_node(
        self, chat_ctx: llm.ChatContext, tools: list[llm.Tool], model_settings: ModelSettings
    ) -> AsyncIterator[llm.ChatChunk | str | FlushSentinel]:
        await self._add_typed_turn(chat_ctx)
        if (chunks := self._bridge.override_reply(self.session)) is not None:
            for chunk in chunks:
                yield chunk
            return
        context = self._bridge.refresh_context(chat_ctx)
        async for output in Agent.default.llm_node(self, context, tools, model_settings):
            yield output

    def _get_turn_timeout_s(self) -> float:
        return _ENDPOINTING_TIMEOUT_S if self._turn_words else super()._get_turn_timeout_s()

    def _on_turn_started(self) -> None:
        super()._on_turn_started()
        self._turn_start_audio_s = max(0.0, self.tap.now_s - ONSET_DELAY_S)

    async def _tap_audio(
        self, audio: AsyncIterable[rtc.AudioFrame]
    ) -> AsyncIterator[rtc.AudioFrame]:
        """Yield `audio` unchanged, and push a 16 kHz mono copy to the tap."""
        resampler = FrameResampler()
        async for frame in audio:
            for samples in resampler.push(frame):
                self.tap.push(samples)
            yield frame

    async def _add_transcript(self, speech: stt.SpeechData) -> None:
        """Each word gets the risk of the turn so far, because word times differ by STT."""
        if not (words := words_of(speech, 0)):
            return
        # The turn is still open, even if its transcript came after the timeout.
        self._turn_ended.clear()
        self.runner.turn_tracker.begin()
        self._end_turn_after(_ENDPOINTING_TIMEOUT_S)
        start_s, end_s = self._turn_start_audio_s, self.tap.now_s
        await self.tap.catch_up(_SCORE_TIMEOUT_S)
        risk = self.tap.over(start_s, end_s)
        self._turn_words += [replace(word, audio=risk) for word in words]

    async def _add_typed_turn(self, chat_ctx: llm.ChatContext) -> None:
        """Text input bypasses `on_user_turn_completed`."""
        message = next((m for m in reversed(chat_ctx.messages()) if m.role == "user"), None)
        if message and message.id != self._last_message_id:
            self._last_message_id = message.id
            self._complete_turn(Utterance.typed(message.text_content or "").words, time.monotonic())
            await self.runner.wait_for_undo()
