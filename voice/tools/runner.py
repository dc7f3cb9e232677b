"""Decide which of an LLM's proposed tool calls run, and run them."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Any

from livekit.agents.llm import ToolError
from pydantic import ValidationError
from pydantic_core import to_json

from voice.forms.read_back import ReadBack
from voice.gate import Limits, hearing_doubts
from voice.hearing import Utterance, get_span_risk
from voice.spoken.answers import yes_or_no
from voice.spoken.corrections import opens_with_correction
from voice.tools.arguments import ArgumentNormaliser
from voice.tools.execution import IdempotentExecutor, TurnTracker
from voice.tools.history import TranscriptHistory
from voice.tools.omitted_numbers import find_omitted_numbers
from voice.tools.refusals import check_grounding, check_retraction, find_fragment_parameter
from voice.tools.repeats import REPEAT_DOUBT, is_repeat
from voice.tools.tool import Call, State, Tool, flatten_values
from voice.tools.transcript import clean_utterance, to_phrase

logger = logging.getLogger("roadside.tools")

HOLD_S = 1.0
_ACTIVE_STATES = ("running", "done")
_REPEAT_REQUEST = r"again|another|1 more|once more|2nd time"
_MAX_REPLACEMENT_TURNS = 3

type WhileRunning = Callable[[], AbstractAsyncContextManager[Any]]


class ToolRunner:
    """Holds one conversation's calls. They run one at a time, in the order proposed."""

    def __init__(
        self,
        tools: Sequence[Tool],
        *,
        limits: Limits | None = None,
        hold_s: float = HOLD_S,
        model_reads_transcript: bool = True,
        on_call: Callable[[Call], None] = lambda call: None,
    ) -> None:
        """`hold_s` is the silence required before a change. `on_call` gets each state change."""
        self.tools = {tool.name: tool for tool in tools}
        self.turn_tracker = TurnTracker()
        self.history = TranscriptHistory()
        self.calls: list[Call] = []
        self.turn = 0
        self.read_back: ReadBack[Call] | None = None
        """The pending read-back. Whoever speaks it sets its `played_s`."""
        self.confirmed: Call | None = None
        """The call that the latest turn confirmed. It runs when it is proposed again."""
        self._limits = limits or Limits()
        self._hold_s = hold_s
        self._model_reads_transcript = model_reads_transcript
        self._on_call = on_call
        self._is_replacing = False
        self._executor = IdempotentExecutor[None]()
        self._lock = asyncio.Lock()
        self._undo_tasks: list[asyncio.Task[None]] = []

    @property
    def is_busy(self) -> bool:
        return any(call.state in ("waiting", "running") for call in self.calls) or not all(
            task.done() for task in self._undo_tasks
        )

    def add_turn(self, utterance: Utterance) -> Utterance:
        """Process a completed turn, and return it cleaned for the LLM."""
        utterance = clean_utterance(utterance)
        answered, self.read_back, self.confirmed = self.read_back, None, None
        if answered and yes_or_no(to_phrase(utterance.words)) == "yes":
            if answered.accepts_yes(utterance.words, self._limits):
                self.confirmed = answered.subject
            else:
                self.read_back = ReadBack(answered.subject)
            return utterance
        if answered:
            self.history.dispute(answered.subject.given)
        self.turn += 1
        correction_count = len(self.history.corrections)
        self.history.add(utterance)
        # A "no" to a read-back refers to that call, not to an earlier one.
        self._is_replacing = not answered and opens_with_correction(self.history.turn)
        self._drop_waiting()
        for call in self.calls if len(self.history.corrections) > correction_count else ():
            if call.state in _ACTIVE_STATES and self.history.find_retraction(
                call.given, call.words_heard
            ):
                self._withdraw(call)
        return utterance

    def _drop_waiting(self) -> None:
        """A call proposed before the latest turn must be proposed again."""
        for call in self.calls:
            if call.state == "waiting":
                self._set_state(call, "dropped", "Not run, since the user said more.")
                self._executor.cancel(call)

    async def call(
        self, name: str, arguments: dict[str, Any], while_running: WhileRunning = nullcontext
    ) -> Call:
        """Return once the call has finished, or has been refused, dropped or read back."""
        call = Call(self.tools[name], arguments, self.turn, len(self.history.words))
        refusal = self._parse_arguments(call) or self._find_refusal(call)
        original = None if refusal else self._find_original(call)
        self.calls.append(call)
        if refusal:
            self._set_state(call, "refused", f"Not run: {refusal}")
            return call
        if original:
            self._set_state(call, "repeated", "Already done, and not run again.")
        elif replaced := self._find_replaced_call(call):
            self._withdraw(replaced)
        running = original or call
        try:
            await self._executor.run(running, lambda: self._run(running, while_running))
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
        if original:
            call.result = original.result
            call.note = call.note if original.state == "done" else original.note
        return call

    async def wait_for_undo(self) -> None:
        """Wait until the undo of every retracted call has finished or failed."""
        if self._undo_tasks:
            await asyncio.wait(self._undo_tasks)

    async def aclose(self) -> None:
        self._drop_waiting()
        await self._executor.aclose()
        await self.wait_for_undo()

    def _set_state(self, call: Call, state: State, note: str = "") -> None:
        call.state, call.note = state, note
        self._on_call(call)

    def _get_result_values(self) -> list[Any]:
        return list(flatten_values([call.result for call in self.calls if call.state == "done"]))

    def _parse_arguments(self, call: Call) -> str | None:
        """Normalise and validate `call.arguments` in place. Return the errors, if any."""
        confirmed = self.confirmed
        is_same_tool = confirmed and confirmed.tool is call.tool
        if confirmed and is_same_tool and to_json(confirmed.arguments) == to_json(call.arguments):
            call.arguments = dict(confirmed.arguments)
            return None
        normaliser = ArgumentNormaliser(call.tool, self.history, self._get_result_values())
        try:
            call.arguments = call.tool.validate(normaliser.normalise(call.arguments))
            if not call.tool.changes and (omitted := find_omitted_numbers(call, self.history)):
                with suppress(ValidationError):
                    call.arguments = call.tool.validate(call.arguments | omitted)
                    normaliser.has_changed_value = True
        except ValidationError as error:
            return "; ".join(f"{item['loc'][0]}: {item['msg']}" for item in error.errors()) + "."
        if normaliser.has_changed_value:
            call.doubts += ("differs from the model's proposal",)
        return None

    def _find_refusal(self, call: Call) -> str | None:
        refusal = check_retraction(call, self.history)
        if refusal or not self._model_reads_transcript:
            return refusal
        return check_grounding(call, self.calls, self.history, self._get_result_values())

    def _find_original(self, call: Call) -> Call | None:
        """Return the earlier call of which `call` is a duplicate, if any."""
        active = [other for other in self.calls if other.state in ("waiting", *_ACTIVE_STATES)]
        original = next((other for other in reversed(active) if other.same_as(call)), None)
        if original is None:
            return None
        later_calls = active[active.index(original) + 1 :]
        changed_since = any(other.tool.changes for other in later_calls)
        if original.turn == self.turn:
            return original
        if original.state == "done" and self.history.turn.has_match(_REPEAT_REQUEST):
            return None
        if not call.tool.changes:
            is_fresh = time.monotonic() - original.finished_at < call.tool.fresh_s
            return original if is_fresh and not changed_since else None
        return None if changed_since and self._is_mentioned_in_turn(call) else original

    def _is_mentioned_in_turn(self, call: Call) -> bool:
        mentions = [self.history.find_mention(value) for value in call.given]
        return not mentions or any(map(self.history.is_in_latest_turn, mentions))

    def _find_replaced_call(self, call: Call) -> Call | None:
        """After "no, wait", a change replaces the most similar earlier call of its tool."""
        if not (call.tool.changes and self._is_replacing):
            return None
        same_tool = [other for other in self.calls if other.tool is call.tool]
        if any(other.replaced_in == self.turn for other in same_tool):
            return None
        earlier = [
            other
            for other in reversed(same_tool)
            if other.state in _ACTIVE_STATES
            and 0 < self.turn - other.turn <= _MAX_REPLACEMENT_TURNS
        ]
        return max(earlier, key=lambda other: _count_shared_arguments(other, call), default=None)

    def _withdraw(self, call: Call) -> None:
        call.replaced_in = self.turn
        if call.state == "running":
            self._executor.cancel(call)
            self._set_state(call, "cancelled", "Stopped part-way, since the user took it back.")
        else:
            self._set_state(call, "stale", "The user has since taken this back.")
        if call.tool.changes and call.tool.undo:
            self._undo_tasks.append(asyncio.create_task(self._undo(call)))
        elif call.tool.changes:
            call.note += " It cannot be undone: tell the user."
        result_values = [value for value in flatten_values(call.result) if isinstance(value, str)]
        for later in self.calls[self.calls.index(call) :]:
            chained = (
                value
                for value in later.given
                if value in result_values and not self.history.find_mention(value).is_whole
            )
            if later.state in _ACTIVE_STATES and any(chained):
                self._withdraw(later)

    async def _undo(self, call: Call) -> None:
        assert call.tool.undo
        async with self._lock:
            try:
                await call.tool.undo(call)
            except Exception as error:
                logger.warning("undoing %s failed: %s", call.tool.name, type(error).__name__)
                self._set_state(
                    call, "stale", "The user took this back, but undoing it failed: say so."
                )
            else:
                self._set_state(call, "undone", "Undone, since the user took it back.")

    async def _run(self, call: Call, while_running: WhileRunning) -> None:
        async with self._lock:
            await self.turn_tracker.wait_until_idle(self._hold_s if call.tool.changes else 0.0)
            if not self._passes_gate(call):
                return
            self._set_state(call, "running")
            try:
                async with while_running():
                    call.result = await call.tool.function(**call.arguments)
            except Exception as error:
                # Any other error's text may contain the caller's details or the tool's secrets.
                logger.warning("%s failed: %s", call.tool.name, type(error).__name__)
                reason = error.message if isinstance(error, ToolError) else "an internal error."
                self._set_state(call, "failed", f"Failed: {reason}")
            else:
                call.finished_at = time.monotonic()
                if call.state == "running":
                    self._set_state(call, "done")

    def _passes_gate(self, call: Call) -> bool:
        self._record_doubts(call)
        if self.read_back:
            self._set_state(
                call, "dropped", "Not run yet: an earlier call must be confirmed first."
            )
            return False
        is_confirmed = self.confirmed and self.confirmed.same_as(call)
        if call.doubts and call.tool.reads_back and not is_confirmed:
            self.read_back = ReadBack(call)
            self._set_state(call, "read_back", "Not run yet. Call again if the user confirms it.")
            return False
        return True

    def _record_doubts(self, call: Call) -> None:
        result_values = self._get_result_values()
        mentions = [
            mention
            for value in call.given
            if (mention := self.history.find_mention(value)).is_whole or value not in result_values
        ]
        words = [self.history.words[index] for mention in mentions for index in mention.words]
        call.audio = get_span_risk(words)
        call.doubts += hearing_doubts(words, self._limits) if words else ()
        doubts = {
            "not in the caller's words": not all(mention.is_whole for mention in mentions),
            "corrected or disputed": any(map(self.history.is_disputed, mentions)),
            "part of a longer code": bool(
                find_fragment_parameter(call, self.history, result_values)
            ),
            "century not in the caller's words": any(
                self.history.has_doubtful_century(value)
                for value in call.given
                if value not in result_values
            ),
            # "Say that again" must not repeat a change. A stale call's change is still in effect.
            REPEAT_DOUBT: call.tool.changes
            and any(
                is_repeat(call, other, self.history, result_values)
                for other in self.calls
                if other.state in ("done", "stale")
            ),
        }
        call.doubts += tuple(doubt for doubt, applies in doubts.items() if applies)


def _count_shared_arguments(call: Call, other: Call) -> int:
    return sum(value == other.arguments[name] for name, value in call.arguments.items())
