"""Runs one example against one agent, until the agent is idle."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from livekit.agents import AgentStateChangedEvent, ErrorEvent, stt

from fdb_eval.agent_speech import AgentSpeechRecorder
from fdb_eval.agents import AgentUnderTest, AudioIO
from fdb_eval.data import Result, Scenario, ToolCallTag
from fdb_eval.mocks import LatencySampler, MockTools
from fdb_eval.speech import AudioSource
from health.scores import SAMPLE_RATE, get_band
from voice.pipe import PacedOutput, PipeInput
from voice.tools.tool import Tool

_TICK_S = 0.04
# Longer than the SDK's maximum endpointing delay.
_IDLE_AFTER_SPEECH_S = 5.0
_TAIL_S = 5.0
_IDLE_AFTER_TEXT_S = 0.5
_NO_RESPONSE_TIMEOUT_S = 30.0

type AgentFactory = Callable[[Sequence[Tool], AudioIO], AbstractAsyncContextManager[AgentUnderTest]]


class Trial:
    def __init__(self, scenario: Scenario, latency_sampler: LatencySampler) -> None:
        self._mocks = MockTools(latency_sampler, self._get_elapsed_s)
        self._result = Result(example_id=scenario.id)
        self._started_at = time.monotonic()
        self._state_changed_s = 0.0

    async def run(
        self,
        start_agent: AgentFactory,
        user_input: AudioSource | str,
        timeout_s: float,
        *,
        output_stt: stt.STT[Any],
    ) -> Result:
        """Store any exception in the result's `error`. `output_stt` times the agent's words."""
        pipe, recorder = PipeInput(), AgentSpeechRecorder(self._get_elapsed_s)
        audio = None if isinstance(user_input, str) else (pipe, PacedOutput(recorder.push))
        try:
            async with asyncio.timeout(timeout_s), start_agent(self._mocks.tools, audio) as agent:
                agent.session.on("agent_state_changed", self._on_state)
                agent.session.on("error", self._on_error)
                try:
                    await self._send_input(agent, user_input, pipe)
                finally:
                    self._collect_results(agent)
            self._result.asr_chunks = await recorder.transcribe(output_stt)
        except TimeoutError:
            self._result.error = f"not finished after {timeout_s:g} s"
        except Exception as error:
            self._result.error = f"{type(error).__name__}: {error}"
        self._result.actual_tool_calls = self._mocks.calls
        self._result.side_effects = self._mocks.side_effects
        return self._result

    def _get_elapsed_s(self) -> float:
        return round(time.monotonic() - self._started_at, 3)

    def _on_state(self, event: AgentStateChangedEvent) -> None:
        self._state_changed_s = self._get_elapsed_s()
        if event.new_state == "speaking":
            self._result.agent_speech_starts_s.append(self._get_elapsed_s())

    def _on_error(self, event: ErrorEvent) -> None:
        if not getattr(event.error, "recoverable", False):
            cause = getattr(event.error, "error", event.error)
            self._result.error = f"{type(event.error).__name__}: {type(cause).__name__}"

    async def _send_input(
        self, agent: AgentUnderTest, user_input: AudioSource | str, pipe: PipeInput
    ) -> None:
        """Return when the agent is idle, not at a fixed time, so a slow model does not fail."""
        self._started_at = time.monotonic()
        if isinstance(user_input, str):
            agent.send_text(user_input)
            end_s, sample_count, idle_timeout_s = 0.0, 0, _IDLE_AFTER_TEXT_S
        else:
            end_s, sample_count = user_input.speech_end_s, len(user_input.speech)
            idle_timeout_s = _IDLE_AFTER_SPEECH_S
        self._result.user_speech_end_s = end_s
        sent_count, idle_s = 0, 0.0
        while not self._result.error:
            await asyncio.sleep(_TICK_S)
            due_count = int(self._get_elapsed_s() * SAMPLE_RATE)
            if (
                isinstance(user_input, AudioSource)
                and sent_count < sample_count + _TAIL_S * SAMPLE_RATE
            ):
                pipe.push(user_input.read(sent_count, due_count))
            sent_count = due_count
            is_active = self._get_elapsed_s() < end_s or self._is_busy(agent)
            # Counted in ticks, so that the timeout stretches when the process is starved of CPU.
            idle_s = 0.0 if is_active else idle_s + _TICK_S
            has_reacted = self._state_changed_s > end_s
            timeout_s = idle_timeout_s if has_reacted else _NO_RESPONSE_TIMEOUT_S
            if sent_count >= sample_count and idle_s >= timeout_s:
                return

    def _is_busy(self, agent: AgentUnderTest) -> bool:
        session = agent.session
        return (
            agent.is_busy()
            or session.agent_state != "listening"
            or session.user_state == "speaking"
            or session.current_speech is not None
            or any(call.timestamp_end is None for call in self._mocks.calls)
        )

    def _collect_results(self, agent: AgentUnderTest) -> None:
        messages = [
            (item.role, item.text_content or "") for item in agent.session.history.messages()
        ]
        self._result.heard = [text for role, text in messages if role == "user"]
        self._result.transcript = " ".join(text for role, text in messages if role == "assistant")
        if agent.runner is None:
            return
        self._result.tags = [
            ToolCallTag(
                function=call.tool.name,
                args=call.arguments,
                state=call.state,
                doubts=list(call.doubts),
            )
            for call in agent.runner.calls
        ]
        risks = [word.audio.smoothed_risk for word in agent.runner.history.words if word.audio]
        self._result.risk_band = get_band(max(risks)) if risks else None
