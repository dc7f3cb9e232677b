"""The tool runner under a speech-to-speech model.

Such a model takes the audio directly, so `stt_node` is bypassed: there is no audio score and no
word confidence, and a tool whose policy is to read back always does. The session needs its own VAD
to detect the caller's speech, and a TTS for read-backs and fillers.
"""

from collections.abc import Callable, Sequence
from typing import Any

from livekit.agents import RunContext, UserInputTranscribedEvent, llm

from voice.hearing import Utterance
from voice.tools.runner import HOLD_S, ToolRunner
from voice.tools.session_turns import SessionTurnAgent
from voice.tools.tool import Call, Tool

_TRANSCRIPT_TIMEOUT_S = 2.0


class RealtimeToolAgent(SessionTurnAgent):
    def __init__(
        self,
        *,
        instructions: str,
        tools: Sequence[Tool],
        hold_s: float = HOLD_S,
        on_call: Callable[[Call], None] = lambda call: None,
    ) -> None:
        runner = ToolRunner(tools, hold_s=hold_s, model_reads_transcript=False, on_call=on_call)
        super().__init__(
            runner, transcript_timeout_s=_TRANSCRIPT_TIMEOUT_S, instructions=instructions
        )

    async def on_enter(self) -> None:
        await super().on_enter()
        self.session.on("user_input_transcribed", self._on_transcript)

    async def on_exit(self) -> None:
        self.session.off("user_input_transcribed", self._on_transcript)
        await super().on_exit()

    def _on_transcript(self, event: UserInputTranscribedEvent) -> None:
        if event.is_final and event.transcript.strip():
            self._complete_turn(Utterance.typed(event.transcript).words, self._turn_start_s)

    async def _handle_call(
        self, tool: Tool, arguments: dict[str, Any], context: RunContext[Any]
    ) -> llm.ToolResult:
        # The model often calls before the transcript of the same words has arrived. A call made
        # while the caller is speaking does not wait for the transcript, which then drops it.
        if self.session.user_state != "speaking":
            await self._turn_ended.wait()
        return await super()._handle_call(tool, arguments, context)
