"""The baseline: a stock `AgentSession`, with the same models and dialogue and fixed endpointing."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Callable, Sequence
from dataclasses import replace

from livekit import rtc
from livekit.agents import Agent, AgentSession, ModelSettings, StopResponse, inference, llm, stt
from livekit.agents.voice.io import AudioInput, AudioOutput

from dispatch.call.actions import RoadsideActions
from dispatch.dialogue import Dialogue
from dispatch.settings import IntakeSettings
from voice.events import AgentFinished, AgentSaid, CallerSaid, Event
from voice.forms.executor import execute_step
from voice.forms.response import HANG_UP, Action, Step
from voice.forms.text import CLEAN_AUDIO
from voice.hearing import Utterance, Word
from voice.parts import Parts
from voice.prompt import Prompt
from voice.turns.transcript import words_of

# Recognition starts at the VAD's end of speech, so ending this early overlaps it with the delay.
_STT_HEAD_START_S = 0.4


class StockAgent(Agent):
    """Runs no scorer and no store: its audio counts as clean, and its job is in memory."""

    def __init__(self, settings: IntakeSettings, on_event: Callable[[Event], None]) -> None:
        super().__init__(instructions="")
        self._dialogue = Dialogue(settings)
        self._actions = RoadsideActions(self._dialogue)
        self._on_event = on_event
        self._prompts: list[Prompt] = []
        self._key_entries: asyncio.Queue[str] = asyncio.Queue()
        self._words: list[Word] = []

    async def run(
        self, parts: Parts, audio: tuple[AudioInput, AudioOutput], delay_s: float
    ) -> None:
        """Runs until cancelled."""
        session = AgentSession[None](
            stt=parts.stt,
            tts=parts.tts,
            vad=inference.VAD(min_silence_duration=max(0.25, delay_s - _STT_HEAD_START_S)),
            turn_handling={
                "turn_detection": "vad",
                "endpointing": {"mode": "fixed", "min_delay": delay_s},
                "interruption": {"mode": "vad"},
            },
            aec_warmup_duration=None,
            session_close_transcript_timeout=0,
        )
        session.input.audio, session.output.audio = audio
        async with session:
            await session.start(self, session_host=False, record=False)
            await self._respond(self._dialogue.open())
            while True:
                await self._respond(self._dialogue.handle_keys(await self._key_entries.get()))

    def press_keys(self, keys: str) -> None:
        self._key_entries.put_nowait(keys.removesuffix("#"))

    async def stt_node(
        self, audio: AsyncIterable[rtc.AudioFrame], model_settings: ModelSettings
    ) -> AsyncIterator[stt.SpeechEvent]:
        async for event in Agent.default.stt_node(self, audio, model_settings):
            if event.type == stt.SpeechEventType.FINAL_TRANSCRIPT:
                self._words += words_of(event.alternatives[0], 0)
            yield event

    async def on_user_turn_completed(
        self, turn_ctx: llm.ChatContext, new_message: llm.ChatMessage
    ) -> None:
        words, self._words = self._words, []
        utterance = Utterance(tuple(replace(word, audio=CLEAN_AUDIO) for word in words))
        self._on_event(CallerSaid(text=utterance.text))
        await self._respond(self._dialogue.handle_utterance(utterance))
        raise StopResponse

    async def _respond(self, step: Step) -> None:
        self._prompts = []
        await execute_step(step, self)
        text = " ".join(prompt.text for prompt in self._prompts)
        self._on_event(AgentSaid(text=text))
        self.session.say(text).add_done_callback(
            lambda speech: self._on_event(AgentFinished(interrupted=speech.interrupted))
        )

    # `StepOutput`

    async def play_prompts(self, prompts: Sequence[Prompt], *, wait: bool) -> bool:
        self._prompts += prompts
        for prompt in prompts:
            self._dialogue.mark_played(prompt, 0)
        return True

    async def perform_action(self, action: Action) -> Step | None:
        return None if action is HANG_UP else await self._actions(action)

    def publish_events(self) -> None:
        for event in self._dialogue.drain_events():
            self._on_event(event)
