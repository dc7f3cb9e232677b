"""The agent that runs a form's dialogue over a LiveKit session."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

from livekit import rtc
from livekit.agents import room_io, utils
from livekit.agents.voice.io import AudioInput, AudioOutput

from health.scores import Reading, Samples
from voice.agent import ListeningAgent
from voice.events import Event
from voice.forms import prompts
from voice.forms.dialogue import FormDialogue
from voice.forms.dtmf import DtmfDetector, KeyDeduplicator
from voice.forms.executor import ActionHandler, FormActions, HandOver, Submit, execute_step
from voice.forms.form import Form
from voice.forms.interpreter import Interpreter
from voice.forms.key_entry import get_key_timeout_s
from voice.forms.keypad import KEYS
from voice.forms.limits import MAX_CALL_S, TIME_LIMIT_REASON
from voice.forms.listening import DialogueListenerMixin
from voice.forms.response import HANG_UP, Action, Step
from voice.hearing import Utterance
from voice.parts import Parts
from voice.prompt import Prompt
from voice.turns.listener import AgentState, Turn
from voice.turns.settings import TurnSettings

logger = logging.getLogger("roadside.forms")

GOODBYE_REASON = "The agent said goodbye"
_HOLD_PROMPT_DELAY_S = 2.0
# The end of the goodbye is still in transit to the caller when its playout ends here.
_HANG_UP_DELAY_S = 0.4

type DialogueInput = Callable[[], Step | None]


@dataclass(frozen=True)
class _ReceivedTurn:
    turn: Turn
    received_at: float


class FormAgent(DialogueListenerMixin, ListeningAgent):
    """Every input to the dialogue passes through one queue, and is handled in order."""

    def __init__(
        self,
        parts: Parts,
        settings: TurnSettings,
        dialogue: FormDialogue[Any],
        actions: ActionHandler,
        *,
        on_event: Callable[[Event], None] = lambda event: None,
        narrowband: bool = False,
    ) -> None:
        self.dialogue = dialogue
        super().__init__(parts, settings, on_event=on_event, narrowband=narrowband)
        self.end_reason: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._actions = actions
        self._interpreter = Interpreter(parts.llm, dialogue, partial(self.report_failure, "llm"))
        self._inputs: asyncio.Queue[_ReceivedTurn | DialogueInput] = asyncio.Queue()
        self._pending_turns: list[Turn] = []
        self._turns_during_goodbye: list[Turn] = []
        self._is_goodbye_protected = False
        self._answered_turn: tuple[Turn, float] | None = None
        self._is_handling_input = False
        self._dtmf_detector = DtmfDetector()
        self._key_deduplicator = KeyDeduplicator()
        self._key_timer_start_s = 0.0
        self._recognition_failure_count = 0

    @classmethod
    def for_form(
        cls,
        parts: Parts,
        form: Form,
        submit: Submit,
        *,
        hand_over: HandOver | None = None,
        on_event: Callable[[Event], None] = lambda event: None,
    ) -> Self:
        dialogue = FormDialogue.for_form(form)
        actions = FormActions(dialogue, submit, hand_over)
        return cls(parts, TurnSettings.load(), dialogue, actions, on_event=on_event)

    async def run(
        self,
        *,
        audio: tuple[AudioInput, AudioOutput] | None = None,
        room: rtc.Room | None = None,
        max_call_s: float = MAX_CALL_S,
    ) -> str:
        """Run the whole call, with DTMF input if it is in a `room`. Return the end reason."""
        options = None
        if room:
            room.on("sip_dtmf_received", lambda tone: self.press_key(tone.digit))
            # Typed chat would reach the session's LLM without passing the gate.
            options = room_io.RoomOptions(text_input=False)
        timer = asyncio.get_running_loop().call_later(max_call_s, self.hang_up, TIME_LIMIT_REASON)
        try:
            await self.converse(self.dialogue.open, audio, room, options)
        finally:
            timer.cancel()
            self.hang_up("The agent stopped")
            final_turns = await self.flush_turns()
            await self.stop()
            if isinstance(self._actions, FormActions):
                await self._actions.finish(self.end_reason.result(), final_turns)
        return self.end_reason.result()

    async def converse(
        self,
        opening: DialogueInput,
        audio: tuple[AudioInput, AudioOutput] | None,
        room: rtc.Room | None,
        room_options: room_io.RoomOptions | None,
    ) -> None:
        """Start a session, and handle inputs until `hang_up`. Follow with `stop`."""
        session = await self.start(audio=audio, room=room, room_options=room_options)
        session.on("close", lambda _: self.hang_up("The line dropped"))
        task = asyncio.create_task(self._handle_inputs(opening))
        task.add_done_callback(self._on_inputs_done)
        try:
            await asyncio.shield(self.end_reason)
        finally:
            await utils.aio.cancel_and_wait(task)

    async def stop(self) -> None:
        await self._interpreter.aclose()
        await super().stop()

    def hang_up(self, reason: str) -> None:
        if not self.end_reason.done():
            self.end_reason.set_result(reason)

    def queue_input(self, dialogue_input: DialogueInput) -> None:
        self._inputs.put_nowait(dialogue_input)

    def press_key(self, key: str) -> None:
        """Take a signalled key. Tones in the caller's audio are detected without this."""
        if key in KEYS and self._key_deduplicator.accept_event(key, self.tap.now_s):
            self._queue_key(key)

    async def flush_turns(self) -> list[Utterance]:
        """Return what the caller has said that the dialogue has not yet handled."""
        await self.listener.flush()
        return [turn.utterance for turn in (*self._turns_during_goodbye, *self._pending_turns)]

    # `StepOutput`

    async def play_prompts(self, prompts: Sequence[Prompt], *, wait: bool) -> bool:
        answered_turn, self._answered_turn = self._answered_turn, None
        self._is_goodbye_protected = wait and self.dialogue.is_goodbye_protected
        reply = self.speak(prompts, on_played=self._on_played, answered_turn=answered_turn)
        if wait:
            await asyncio.wait([reply])
        return not reply.cancelled()

    async def perform_action(self, action: Action) -> Step | None:
        if action is HANG_UP:
            await asyncio.sleep(_HANG_UP_DELAY_S)
        if action.is_irreversible:
            # As in "yes ... but", the caller may still be adding to the turn that led here.
            await self.wait_for_caller()
            if self._pending_turns:
                return None
        if action is HANG_UP:
            self.hang_up(GOODBYE_REASON)
            return None
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_HOLD_PROMPT_DELAY_S, self.speak, [prompts.ONE_MOMENT])
        if not action.has_hold_prompt:
            timer.cancel()
        try:
            return await self._actions(action)
        finally:
            timer.cancel()

    def publish_events(self) -> None:
        for event in self.dialogue.drain_events():
            self.emit(event)

    # `ListeningAgent`'s hooks

    def get_state(self) -> AgentState:
        state = super().get_state()
        return "thinking" if self._is_handling_input and state == "listening" else state

    def on_reading(self, reading: Reading) -> None:
        super().on_reading(reading)
        self.dialogue.state.audio_score = reading.smoothed

    def on_partial(self, utterance: Utterance) -> None:
        super().on_partial(utterance)
        if self.parts.llm:
            self._interpreter.prefetch(utterance, self.dialogue.parse_utterance(utterance))

    def answer(self, turn: Turn) -> None:
        self._recognition_failure_count = 0
        if self._is_goodbye_protected and not self.dialogue.can_interrupt_goodbye(turn.utterance):
            self._turns_during_goodbye.append(turn)
            return
        self.stop_speaking()
        # If they were handled after `turn`, they could undo it. The transcript has them.
        self._turns_during_goodbye.clear()
        self._pending_turns.append(turn)
        self._inputs.put_nowait(_ReceivedTurn(turn, time.perf_counter()))

    def on_barge_in(self, action: Literal["pause", "resume", "interrupt"]) -> None:
        super().on_barge_in("resume" if self._is_goodbye_protected else action)

    def on_silence(self, *, has_sound: bool) -> None:
        if not self.dialogue.state.keypad.digits:  # an entry has its own timeout
            self.queue_input(partial(self.dialogue.handle_silence, has_sound=has_sound))

    def on_recognition_failed(self) -> None:
        self._recognition_failure_count += 1
        if self._recognition_failure_count == 1:
            self.on_silence(has_sound=True)
        elif self._recognition_failure_count == 2:
            hand_over, reason = self.dialogue.hand_over, "Speech recognition failed"
            self.queue_input(partial(hand_over, reason, prompts.CANNOT_HEAR, can_talk=False))

    def on_synthesis_failed(self) -> None:
        self.hang_up("Speech synthesis failed")

    # Internals

    async def _handle_inputs(self, opening: DialogueInput) -> None:
        await execute_step(opening(), self)
        while True:
            self._is_handling_input, self._answered_turn = False, None
            self._is_goodbye_protected = False
            item = await self._inputs.get()
            self._is_handling_input = True
            step = await self._handle_turn(item) if isinstance(item, _ReceivedTurn) else item()
            await execute_step(step, self)

    async def _handle_turn(self, received: _ReceivedTurn) -> Step:
        utterance = received.turn.utterance
        local = self.dialogue.parse_utterance(utterance)
        result = await self._interpreter.interpret(utterance, local)
        self._pending_turns.remove(received.turn)
        self._answered_turn = (received.turn, received.received_at)
        return self.dialogue.handle_utterance(utterance, result)

    def _push_audio(self, samples: Samples) -> None:
        keys, samples = self._dtmf_detector.push(samples)
        super()._push_audio(samples)
        for key in keys:
            if self._key_deduplicator.accept_tone(key, self.tap.now_s):
                self._queue_key(key)
        if not self.dialogue.state.keypad.digits or self.get_state() != "listening":
            self._key_timer_start_s = self.tap.now_s
        elif self.tap.now_s - self._key_timer_start_s >= get_key_timeout_s(self.dialogue.state):
            self._key_timer_start_s = self.tap.now_s
            self.queue_input(self.dialogue.handle_key_timeout)

    def _queue_key(self, key: str) -> None:
        self.listener.reset_silence_timer()
        self._key_timer_start_s = self.tap.now_s
        self.queue_input(partial(self._handle_key, key, self.tap.now_s))

    def _handle_key(self, key: str, time_s: float) -> Step | None:
        if self.dialogue.state.keypad.is_surplus(key, time_s):
            return None
        if key.isdigit():
            self.stop_speaking()
        return self.dialogue.press_key(key, time_s)

    def _on_played(self, prompt: Prompt) -> None:
        self.dialogue.mark_played(prompt, self.tap.now_s)

    def _on_inputs_done(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            logger.error("the dialogue failed", exc_info=task.exception())
            self.hang_up("The agent failed")
