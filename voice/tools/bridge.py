"""Connect a `ToolRunner` to a LiveKit session: function tools, read-backs and fillers."""

import datetime
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from livekit.agents import AgentSession, RunContext, function_tool, llm, utils
from livekit.agents.voice import SpeechHandle
from pydantic_core import to_json

from voice.forms.read_back import ReadBack, build_read_back
from voice.prompt import Prompt
from voice.spoken import say_code
from voice.spoken.dates import say_date
from voice.tools.repeats import REPEAT_DOUBT
from voice.tools.runner import ToolRunner
from voice.tools.tool import Call, Tool, flatten_values

_FILLERS = ("One moment.", "Still working on that.")
_FILLER_DELAY_S = 0.7
_FILLER_INTERVAL_S = 5.0

type ToolHandler = Callable[[Tool, dict[str, Any], RunContext[Any]], Awaitable[Any]]


def build_session_tool(tool: Tool, handler: ToolHandler) -> llm.Tool:
    async def handle(raw_arguments: dict[str, Any], context: RunContext[Any]) -> Any:
        return await handler(tool, raw_arguments, context)

    return function_tool(handle, raw_schema=tool.schema)


class SessionBridge:
    """`get_time_s` must read the clock that the caller's words are timed on."""

    def __init__(self, runner: ToolRunner, get_time_s: Callable[[], float]) -> None:
        self.calls_by_id: dict[str, Call] = {}
        self.read_back_speech: SpeechHandle | None = None
        """The question that ends the latest read-back."""
        self._runner = runner
        self._get_time_s = get_time_s
        self._started_read_back: ReadBack[Call] | None = None
        self._last_filler_s = float("-inf")

    async def handle_call(
        self, tool: Tool, arguments: dict[str, Any], context: RunContext[Any]
    ) -> llm.ToolResult:
        call = await self._runner.call(tool.name, arguments, lambda: self._play_fillers(context))
        self.calls_by_id[context.function_call.call_id] = call
        self.speak_read_back(context.session)
        return llm.ToolResult(call.output, reply_required=self._runner.read_back is None)

    def speak_read_back(self, session: AgentSession[Any]) -> None:
        """Speak the runner's pending read-back, if there is one that has not been started."""
        read_back = self._runner.read_back
        if read_back is None or read_back is self._started_read_back:
            return
        self._started_read_back = read_back
        *statements, question = build_read_back(_describe_call(read_back.subject))
        values_speech = session.say(" ".join(prompt.text for prompt in statements))
        question_speech = self.read_back_speech = session.say(question.text)

        def on_values_done(speech: SpeechHandle) -> None:
            # Only a message in the history shows that the audio was played.
            if speech.chat_items and not speech.interrupted:
                read_back.played_s = self._get_time_s()
            else:
                question_speech.interrupt(force=True)

        values_speech.add_done_callback(on_values_done)

    def override_reply(self, session: AgentSession[Any]) -> list[llm.ChatChunk] | None:
        """Return the chunks that replace the LLM's next reply, or None to let the LLM reply.

        A doubtful yes gets the read-back again. A confirmed call is proposed again unchanged.
        """
        runner = self._runner
        if runner.read_back:
            self.speak_read_back(session)
            return []
        if runner.confirmed and runner.calls[-1].state in ("read_back", "dropped"):
            return [_build_proposal(runner.confirmed)]
        return None

    def refresh_context(self, history: llm.ChatContext) -> llm.ChatContext:
        """Return `history` with each call's current output, and adjacent user messages merged."""
        items: list[llm.ChatItem] = []
        for item in history.items:
            call = self.calls_by_id.get(getattr(item, "call_id", ""))
            if call and call.state == "dropped":
                continue
            if call and item.type == "function_call_output":
                item = item.model_copy(update={"output": call.output})
            elif (text := get_user_text(item)) and items and (previous := get_user_text(items[-1])):
                item = items.pop().model_copy(update={"content": [f"{previous} {text}"]})
            items.append(item)
        return llm.ChatContext(items)

    def _play_fillers(self, context: RunContext[Any]) -> AbstractAsyncContextManager[None]:
        """The interval spans calls, so a series of slow tools does not get a filler each."""

        def speak_filler(count: int) -> Any:
            if time.monotonic() - self._last_filler_s < _FILLER_INTERVAL_S:
                return None
            self._last_filler_s = time.monotonic()
            return context.session.say(_FILLERS[count > 0], add_to_chat_ctx=False)

        return context.with_filler(speak_filler, delay=_FILLER_DELAY_S, interval=0)


def get_user_text(item: llm.ChatItem) -> str | None:
    return item.text_content if item.type == "message" and item.role == "user" else None


def _describe_call(call: Call) -> list[Prompt]:
    # Otherwise the caller would confirm a repeat, taking it for the request that already ran.
    suffix = " again, as a separate request" if REPEAT_DOUBT in call.doubts else ""
    sentences = [f"You want me to {call.tool.name.replace('_', ' ')}{suffix}."]
    for name, argument in call.arguments.items():
        values = [value for value in flatten_values(argument) if value is not None]
        if spoken := " and ".join(_say_value(call.tool, name, value) for value in values):
            sentences.append(f"{name.replace('_', ' ').capitalize()}: {spoken}.")
    return [Prompt(sentence, is_cacheable=False) for sentence in sentences]


def _say_value(tool: Tool, name: str, value: Any) -> str:
    if tool.kind(name) == "identifier":
        return say_code(str(value), disambiguate=True)
    if type(value) is datetime.date:
        return say_date(value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _build_proposal(call: Call) -> llm.ChatChunk:
    request = llm.FunctionToolCall(
        name=call.tool.name,
        arguments=to_json(call.arguments).decode(),
        call_id=utils.shortuuid("call_"),
    )
    return llm.ChatChunk(id=request.call_id, delta=llm.ChoiceDelta(tool_calls=[request]))
