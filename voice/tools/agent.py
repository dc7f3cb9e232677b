"""An agent for any set of tools, on the roadside call's audio scoring and turn-taking."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from itertools import takewhile

from livekit.agents import NOT_GIVEN, Agent, FlushSentinel, ModelSettings, llm, utils

from health.scores import Samples
from voice.agent import ListeningAgent
from voice.events import Event
from voice.gate import Limits
from voice.hearing import Completeness, Utterance
from voice.parts import Parts
from voice.prompt import Prompt
from voice.spoken.corrections import awaits_correction
from voice.spoken.words import is_unfinished
from voice.tools.bridge import SessionBridge, build_session_tool, get_user_text
from voice.tools.requirements import require_llm
from voice.tools.runner import HOLD_S, ToolRunner
from voice.tools.tool import Call, Tool
from voice.tools.transcript import to_phrase
from voice.tools.unserved_requests import UnservedRequests, is_self_contained
from voice.turns.listener import Turn
from voice.turns.settings import TurnSettings

# After "no, wait", callers can take several seconds to give the correction.
_CORRECTION_TIMEOUT_S = 4.0


class ToolAgent(ListeningAgent):
    def __init__(
        self,
        parts: Parts,
        settings: TurnSettings,
        *,
        instructions: str,
        tools: Sequence[Tool],
        limits: Limits | None = None,
        hold_s: float = HOLD_S,
        on_call: Callable[[Call], None] = lambda call: None,
        on_event: Callable[[Event], None] = lambda event: None,
    ) -> None:
        require_llm(parts.llm)
        self.runner = ToolRunner(tools, limits=limits, hold_s=hold_s, on_call=on_call)
        self._bridge = SessionBridge(self.runner, lambda: self.tap.now_s)
        super().__init__(
            parts,
            settings,
            instructions=instructions,
            tools=[build_session_tool(tool, self._bridge.handle_call) for tool in tools],
            on_event=on_event,
        )
        self._unserved_requests = UnservedRequests(self.runner.history, tools)
        self._reply_task: asyncio.Task[None] | None = None
        self._unanswered_texts: list[str] = []

    @property
    def is_busy(self) -> bool:
        """True while the caller is speaking, or a turn or a call is pending."""
        return bool(
            self.listener.caller_is_speaking or self._unanswered_texts or self.runner.is_busy
        )

    async def finished(self) -> None:
        """Wait until the latest turn has been processed and answered."""
        if self._reply_task:
            await asyncio.wait([self._reply_task])

    async def stop(self) -> None:
        if self._reply_task:
            await utils.aio.cancel_and_wait(self._reply_task)
        await self.runner.aclose()
        await super().stop()

    def _push_audio(self, samples: Samples) -> None:
        super()._push_audio(samples)
        self._update_turn_tracker()

    def on_recognition_failed(self) -> None:
        self.speak([Prompt("Sorry, I missed that. Could you say it again?")])

    def _update_turn_tracker(self) -> None:
        if self.listener.caller_is_speaking:
            self.runner.turn_tracker.begin()
        else:
            self.runner.turn_tracker.end()

    def judge_completeness(self, utterance: Utterance) -> Completeness:
        phrase = to_phrase(utterance.words)
        return "incomplete" if is_unfinished(phrase) or awaits_correction(phrase) else "unsure"

    def answer(self, turn: Turn) -> None:
        self.session.interrupt()
        # A typed turn has no speech onset, so its hold and its words are timed from now.
        self.runner.turn_tracker.begin()
        now_s = self.tap.now_s
        words = tuple(
            word if word.end_s else replace(word, start_s=now_s, end_s=now_s)
            for word in turn.utterance.words
        )
        self._unanswered_texts.append(self.runner.add_turn(Utterance(words)).text)
        self._update_turn_tracker()
        if self._reply_task:
            self._reply_task.cancel()
        self._reply_task = asyncio.create_task(self._generate_reply())

    async def _generate_reply(self) -> None:
        if awaits_correction(self.runner.history.turn):
            await self.runner.turn_tracker.wait_until_idle(_CORRECTION_TIMEOUT_S)
        await self.runner.wait_for_undo()
        text, self._unanswered_texts = " ".join(self._unanswered_texts).strip(), []
        await self.session.generate_reply(user_input=text or NOT_GIVEN).wait_for_playout()
        if self._bridge.read_back_speech:
            await self._bridge.read_back_speech.wait_for_playout()

    async def llm_node(
        self, chat_ctx: llm.ChatContext, tools: list[llm.Tool], model_settings: ModelSettings
    ) -> AsyncIterator[llm.ChatChunk | str | FlushSentinel]:
        if (chunks := self._bridge.override_reply(self.session)) is not None:
            for override in chunks:
                yield override
            return
        context, has_called = self._bridge.refresh_context(chat_ctx), False
        has_results = bool(context.items) and context.items[-1].type == "function_call_output"
        while has_results and (request := self._unserved_requests.pop_next(self.runner.calls)):
            reminder = _add_request(context, request)
            reply = Agent.default.llm_node(self, reminder, tools, model_settings)
            # A text reply to one request would leave the remaining requests unserved.
            if proposals := [chunk async for chunk in reply if _has_calls(chunk)]:
                for chunk in proposals:
                    yield chunk
                return
        if has_results and self._are_latest_calls_repeats(context):
            model_settings = replace(model_settings, tool_choice="none")
        async for chunk in Agent.default.llm_node(self, context, tools, model_settings):
            has_called |= _has_calls(chunk)
            yield chunk
        if not has_called:
            self._unserved_requests.clear()

    def _are_latest_calls_repeats(self, context: llm.ChatContext) -> bool:
        """Detect an LLM that is looping, which would otherwise use up `max_tool_steps`."""
        latest = takewhile(lambda item: item.type == "function_call_output", context.items[::-1])
        calls = (self._bridge.calls_by_id.get(getattr(item, "call_id", "")) for item in latest)
        return all(call and call.state == "repeated" for call in calls)


def _add_request(context: llm.ChatContext, request: str) -> llm.ChatContext:
    """A self-contained `request` replaces its turn, whose other parts distracted the LLM."""
    items = list(context.items)
    if is_self_contained(request):
        user_indexes = [index for index, item in enumerate(items) if get_user_text(item)]
        del items[max(user_indexes, default=len(items)) :]
    return llm.ChatContext([*items, llm.ChatMessage(role="user", content=[request])])


def _has_calls(chunk: object) -> bool:
    return isinstance(chunk, llm.ChatChunk) and bool(chunk.delta and chunk.delta.tool_calls)
