"""A call in text: the real dialogue and executor, with no audio."""

import asyncio
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from health.scores import SpanRisk
from voice.events import Event
from voice.forms.dialogue import FormDialogue
from voice.forms.events import Asked
from voice.forms.executor import ActionHandler, FormActions, Submit, execute_step
from voice.forms.form import Form
from voice.forms.parse_result import ParseResult
from voice.forms.response import HANG_UP, Action, Step
from voice.hearing import Utterance, Word
from voice.prompt import Prompt

CLEAN_AUDIO = SpanRisk(0.0, 0.0, burst=False, second_voice=False)
WORDS_PER_S = 2.6

type Interpret = Callable[[Utterance, ParseResult], Awaitable[ParseResult]]


@dataclass
class Reply:
    """What the agent did in response to one input."""

    prompts: list[Prompt] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(prompt.text for prompt in self.prompts)

    @property
    def question(self) -> Asked | None:
        return next((event for event in reversed(self.events) if isinstance(event, Asked)), None)


class TextCall:
    """Every prompt plays to its end, on a simulated clock."""

    def __init__(
        self,
        dialogue: FormDialogue[Any],
        actions: ActionHandler,
        interpret: Interpret | None = None,
    ) -> None:
        self.dialogue = dialogue
        self.now_s = 0.0
        self.has_ended = False
        self._actions = actions
        self._interpret = interpret
        self._reply = Reply()

    async def run_step(self, step: Step | None) -> Reply:
        self._reply = Reply()
        await execute_step(step, self)
        return self._reply

    async def send_text(self, text: str) -> Reply:
        """Take one turn. Blank text is a silence, and digits that end with `#` are keys."""
        dialogue, text = self.dialogue, text.strip()
        if not text:
            return await self.run_step(dialogue.handle_silence())
        if re.fullmatch(r"[0-9*]+#", text):
            return await self.send_keys(text)
        utterance = self.make_utterance(text)
        result = dialogue.parse_utterance(utterance)
        if self._interpret:
            result = await self._interpret(utterance, result)
        return await self.run_step(dialogue.handle_utterance(utterance, result))

    async def send_keys(self, keys: str) -> Reply:
        """Press `keys` until they complete an entry."""
        steps = (self.dialogue.press_key(key) for key in keys)
        return await self.run_step(next(filter(None, steps), None))

    def make_utterance(
        self, text: str, audio: SpanRisk | None = CLEAN_AUDIO, confidence: float = 1.0
    ) -> Utterance:
        """Return `text` as if spoken now, and advance the clock past it."""
        words = []
        for word in text.split():
            start_s, self.now_s = self.now_s, self.now_s + 1 / WORDS_PER_S
            words.append(Word(word, start_s, self.now_s, confidence, audio))
        return Utterance(tuple(words))

    async def play_prompts(self, prompts: Sequence[Prompt], *, wait: bool) -> bool:
        for prompt in prompts:
            self.now_s += len(prompt.text.split()) / WORDS_PER_S
            self._reply.prompts.append(prompt)
            self.dialogue.mark_played(prompt, self.now_s)
        return True

    async def perform_action(self, action: Action) -> Step | None:
        self.has_ended |= action is HANG_UP
        return None if action is HANG_UP else await self._actions(action)

    def publish_events(self) -> None:
        self._reply.events += self.dialogue.drain_events()


async def converse_on_stdin(call: TextCall, show_reply: Callable[[Reply], None]) -> None:
    """Take each line of standard input as a turn, until the input or the call ends."""
    show_reply(await call.run_step(call.dialogue.open()))
    # Nothing else runs between turns, and a read in a thread would outlive Ctrl-C.
    while not call.has_ended and (line := sys.stdin.buffer.readline()):
        show_reply(await call.send_text(line.decode("utf-8-sig", "replace")))


def run_chat(form: Form, submit: Submit) -> None:
    """Fill `form` in the terminal."""
    dialogue = FormDialogue.for_form(form)
    call = TextCall(dialogue, FormActions(dialogue, submit))
    asyncio.run(converse_on_stdin(call, lambda reply: print(reply.text, flush=True)))
