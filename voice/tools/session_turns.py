"""The base of the agents that run a `ToolRunner` under the SDK's own turn-taking."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from livekit.agents import Agent, RunContext, UserStateChangedEvent, llm

from voice.hearing import Utterance, Word
from voice.tools.bridge import SessionBridge, build_session_tool
from voice.tools.runner import ToolRunner
from voice.tools.tool import Tool

ONSET_DELAY_S = 0.5
"""How long after speech begins a VAD or an STT may report it."""


class SessionTurnAgent(Agent):
    """Subclasses pass each completed turn to `_complete_turn`.

    A sound with no transcript stops holding calls back after `transcript_timeout_s`.
    """

    def __init__(
        self, runner: ToolRunner, *, transcript_timeout_s: float, **agent_options: Any
    ) -> None:
        tools = [build_session_tool(tool, self._handle_call) for tool in runner.tools.values()]
        super().__init__(tools=[*tools], **agent_options)
        self.runner = runner
        # Not the audio clock, which stops while a microphone is muted.
        self._bridge = SessionBridge(runner, time.monotonic)
        self._transcript_timeout_s = transcript_timeout_s
        self._turn_start_s = 0.0
        self._turn_ended = asyncio.Event()
        self._turn_ended.set()
        self._turn_timer: asyncio.TimerHandle | None = None

    async def on_enter(self) -> None:
        self.session.on("user_state_changed", self._on_user_state)

    async def on_exit(self) -> None:
        self.session.off("user_state_changed", self._on_user_state)
        self._cancel_turn_timer()
        await self.runner.aclose()

    async def _handle_call(
        self, tool: Tool, arguments: dict[str, Any], context: RunContext[Any]
    ) -> llm.ToolResult:
        return await self._bridge.handle_call(tool, arguments, context)

    def _on_user_state(self, event: UserStateChangedEvent) -> None:
        if event.new_state == "speaking":
            self._cancel_turn_timer()
            self._begin_turn()
        elif event.old_state == "speaking":
            self._end_turn_after(0 if self._turn_ended.is_set() else self._get_turn_timeout_s())

    def _get_turn_timeout_s(self) -> float:
        return self._transcript_timeout_s

    def _begin_turn(self) -> None:
        if self._turn_ended.is_set():
            self._on_turn_started()
        self._turn_ended.clear()
        self.runner.turn_tracker.begin()

    def _on_turn_started(self) -> None:
        self._turn_start_s = time.monotonic() - ONSET_DELAY_S

    def _complete_turn(self, words: Sequence[Word], start_s: float) -> None:
        timed = (replace(word, start_s=start_s, end_s=start_s) for word in words)
        self.runner.add_turn(Utterance(tuple(timed)))
        self._end_turn()

    def _end_turn_after(self, delay_s: float) -> None:
        self._cancel_turn_timer()
        self._turn_timer = asyncio.get_running_loop().call_later(delay_s, self._end_turn)

    def _end_turn(self) -> None:
        self._cancel_turn_timer()
        self._turn_ended.set()
        if self.session.user_state != "speaking":
            self.runner.turn_tracker.end()

    def _cancel_turn_timer(self) -> None:
        if self._turn_timer:
            self._turn_timer.cancel()
