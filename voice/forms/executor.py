"""Runs a dialogue's steps, whether the call is spoken, typed or simulated."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from voice.forms import prompts
from voice.forms.dialogue import FormDialogue
from voice.forms.events import FieldView
from voice.forms.response import CANCEL, HAND_OVER, SUBMIT, Action, Step
from voice.hearing import Utterance
from voice.prompt import Prompt

logger = logging.getLogger("roadside.forms")

type ActionHandler = Callable[[Action], Awaitable[Step | None]]
"""Performs any action but `HANG_UP`, and returns the dialogue's response to its result."""
type Submit = Callable[[dict[str, Any]], Awaitable[str]]
"""Takes the verified values by field name, and returns the reply text."""
type HandOver = Callable[[str, Sequence[FieldView]], Awaitable[None]]
"""Takes the reason that the form was not completed, and its current fields."""


class StepOutput(Protocol):
    async def play_prompts(self, prompts: Sequence[Prompt], *, wait: bool) -> bool:
        """With `wait`, return after the playback: False if it was interrupted."""

    async def perform_action(self, action: Action) -> Step | None: ...
    def publish_events(self) -> None: ...


async def execute_step(step: Step | None, output: StepOutput) -> None:
    """Run `step` and those that follow from it. An interrupted step's action is not performed."""
    output.publish_events()
    while step:
        if step.prompts and not await output.play_prompts(step.prompts, wait=bool(step.action)):
            return
        step = await output.perform_action(step.action) if step.action else None
        output.publish_events()


@dataclass
class FormActions:
    """The `ActionHandler` of a plain `FormDialogue`."""

    dialogue: FormDialogue
    submit: Submit
    hand_over: HandOver | None = None
    _running: asyncio.Task[Step] | None = None

    async def __call__(self, action: Action) -> Step:
        # A hang-up cancels the caller of this method, and must not abort a side effect.
        self._running = asyncio.create_task(self._perform(action))
        return await asyncio.shield(self._running)

    async def finish(self, end_reason: str, final_turns: Sequence[Utterance]) -> None:
        """Wait for any action in progress, and hand over a form that has no outcome."""
        state = self.dialogue.state
        if self._running:
            await asyncio.wait([self._running])
        for utterance in final_turns:
            self.dialogue.handle_utterance(utterance)
        is_in_doubt = state.disputed_fields or state.question.topic == "cancel"
        has_outcome = state.is_cancelled or (state.gate.is_submitted and not is_in_doubt)
        if state.has_contact and not (has_outcome or state.handover):
            self.dialogue.hand_over(end_reason, can_talk=False)
        if state.handover and state.handover.is_stored is None:
            await self._perform(HAND_OVER)

    async def _perform(self, action: Action) -> Step:
        dialogue, handover = self.dialogue, self.dialogue.state.handover
        if action is SUBMIT:
            return await self._submit_values()
        if action is CANCEL and dialogue.gate.is_submitted:
            return dialogue.hand_over("Caller asked to cancel after submission")
        if action is CANCEL:
            return dialogue.handle_cancelled()
        if self.hand_over and handover:
            fields = [entry.to_view() for entry in dialogue.gate.entries.values()]
            await self.hand_over(handover.reason, fields)
        return dialogue.handle_handover_result(is_stored=self.hand_over is not None)

    async def _submit_values(self) -> Step:
        dialogue = self.dialogue
        values = {view.name: view.value for view in dialogue.gate.release()}
        try:
            announcement = await self.submit(dict.fromkeys(dialogue.state.form.specs) | values)
        except Exception as error:
            # The error's message may hold the caller's details.
            logger.warning("submit failed: %s", type(error).__name__)
            return dialogue.hand_over("The submission failed", prompts.CANNOT_SAVE)
        return dialogue.handle_submitted(Prompt(announcement, is_cacheable=False))
