"""A benchmark call's audio: one channel, tap and listener, run faster than real time.

The audio of an answer depends on the call, the words and the attempt, but not on the policy or on
the time in the call. Policies therefore meet the same noise, and share recognitions.
"""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from livekit.agents.stt import STT
from livekit.local_inference import VAD_WINDOW_SAMPLES

from health.scorer import Scorer
from health.scores import SAMPLE_RATE, Samples
from sim.audio.channel import Channel
from sim.audio.corpus import Split
from sim.audio.traffic import choose_truck_time_s
from sim.bench.gate.callers import CONDITIONS, Caller
from sim.bench.gate.exchange import DialogueInput, Request, Response, Silence
from sim.cache import make_cache_key
from sim.caller.live import REACTION_S
from sim.caller.pauses import insert_pause, split_at_comma
from sim.caller.policy import KeypadReply, SpokenReply
from sim.caller.synthesizer import CallerSynthesizer
from sim.offline import OfflineDelegate, create_tap
from voice.errors import UserError
from voice.forms.dialogue import FormDialogue
from voice.forms.text import WORDS_PER_S
from voice.turns.listener import AgentState, Listener, Turn
from voice.turns.recognizer import Recognizer
from voice.turns.settings import TurnSettings
from voice.turns.vad import VoiceActivityDetector

KEY_S = 0.5
MIN_PAUSE_S = 0.7
"""Stands in for a live call's recognition latency, within which no turn can end."""
_MAX_HOLD_S = 6.0
# The VAD's state repeats with this period, and holds at most two periods of audio.
_VAD_PERIOD_SAMPLES = 20 * VAD_WINDOW_SAMPLES
# Overhead per chunk is a large part of a call's cost. It must divide the VAD's period.
_CHUNK_SAMPLES = 4 * VAD_WINDOW_SAMPLES
_NO_SAMPLES: Samples = np.zeros(0, np.int16)


@dataclass(frozen=True)
class LineSetup:
    """What all calls of a run share."""

    stt: STT[Any]
    split: Split
    settings: TurnSettings
    agent_voice: str


class _MutableVad(VoiceActivityDetector):
    is_muted = False
    is_suspended = False
    """The model is not run, which leaves its state stale for two `_VAD_PERIOD_SAMPLES`."""

    def predict(self, window: Samples) -> float:
        probability = 0.0 if self.is_suspended else super().predict(window)
        return 0.0 if self.is_muted else probability


class AudioLine(OfflineDelegate):
    """`dialogue` is only queried, for endpointing and STT prompts. `aclose` closes `scorer`."""

    def __init__(
        self,
        caller: Caller,
        condition: str,
        dialogue: FormDialogue[Any],
        scorer: Scorer,
        setup: LineSetup,
    ) -> None:
        super().__init__(dialogue)
        self._caller, self._setup = caller, setup
        self._condition = CONDITIONS[condition]
        self._seed = int(make_cache_key(caller.seed, condition), 16)
        self._channel = Channel(self._condition, self._seed, setup.split, caller=caller.voice)
        self._has_echo = self._condition.echo_db is not None
        self._tap = create_tap(scorer, self.failures.append, narrowband=self._condition.narrowband)
        self._recognizer = Recognizer(setup.stt, None, self._tap, self.failures.append)
        self._vad = _MutableVad()
        self._listener = Listener(self._tap, self._recognizer, self, setup.settings, self._vad)
        self._listener.transcribe_after_s = max(setup.settings.min_pause_s, MIN_PAUSE_S)
        self._inputs: deque[DialogueInput] = deque()
        self._pending_speech = _NO_SAMPLES
        self._is_paused = self._is_interrupted = False

    async def run_exchange(self, request: Request) -> Response:
        self._is_paused = self._is_interrupted = False
        prompt_ends_s = await self._play_prompts(request)
        was_played = len(prompt_ends_s) == len(request.prompts)
        has_replied = was_played and await self._give_reply(request)
        while not (self._inputs or (was_played and request.ends_after_prompts)):
            await self._advance("listening")
        reading = self._tap.latest
        return Response(
            self._tap.now_s,
            tuple(prompt_ends_s),
            has_replied,
            self._inputs.popleft() if self._inputs else None,
            reading.smoothed if reading else None,
        )

    async def aclose(self) -> None:
        await self._listener.aclose()
        await self._recognizer.aclose()
        await self._tap.aclose()

    def on_turn(self, turn: Turn) -> None:
        self._inputs.append(turn.utterance)

    def on_silence(self, *, has_sound: bool) -> None:
        self._inputs.append(Silence(has_sound))

    def on_barge_in(self, action: Literal["pause", "resume", "interrupt"]) -> None:
        self._is_paused = action == "pause"
        self._is_interrupted |= action == "interrupt"

    async def _play_prompts(self, request: Request) -> list[float]:
        """Return the end time of each prompt that plays before an interruption or an input."""
        deadline_s = self._tap.now_s + _MAX_HOLD_S
        while self._listener.caller_is_speaking and self._tap.now_s < deadline_s:
            if self._inputs or self._is_interrupted:
                return []
            await self._advance("thinking")
        clips, ends_s = self._render_prompts(request), list[float]()
        remaining_count = sum(map(len, clips))
        if not self._has_echo and isinstance(request.reply, SpokenReply):
            self._channel.seek(self._get_reply_seed(request.reply), remaining_count)
        for clip in clips:
            self._listener.begin_prompt()
            while len(clip):
                if self._inputs or self._is_interrupted:
                    return ends_s
                played_count = await self._play_chunk(clip, remaining_count)
                clip, remaining_count = clip[played_count:], remaining_count - played_count
            request.on_played(len(ends_s), self._tap.now_s)
            ends_s.append(self._tap.now_s)
        return ends_s

    def _render_prompts(self, request: Request) -> list[Samples]:
        """Return whole chunks: speech if the line has echo, and otherwise silence as long."""
        if self._has_echo:
            synthesizer = CallerSynthesizer(self._setup.agent_voice)
            clips = (synthesizer.synthesize(SpokenReply((text,))) for text in request.prompts)
            return [np.pad(clip, (0, -len(clip) % _CHUNK_SAMPLES)) for clip in clips]
        start = round(self._tap.now_s * SAMPLE_RATE)
        clips_without_echo = []
        for text in request.prompts:
            # A reply then starts at the same phase of the VAD's period under every policy.
            end = start + len(text.split()) / WORDS_PER_S * SAMPLE_RATE
            period_count = max(round(end / _VAD_PERIOD_SAMPLES), start // _VAD_PERIOD_SAMPLES + 1)
            length = period_count * _VAD_PERIOD_SAMPLES - start
            clips_without_echo.append(np.zeros(length, np.int16))
            start += length
        return clips_without_echo

    async def _play_chunk(self, clip: Samples, remaining_count: int) -> int:
        """Play the start of `clip`, and return its length. `remaining_count` is of all prompts."""
        if self._is_paused:
            await self._advance("speaking")
            return 0
        if self._has_echo or len(self._pending_speech) or self._listener.caller_is_speaking:
            await self._advance("speaking", clip[:_CHUNK_SAMPLES])
            return _CHUNK_SAMPLES
        # Only noise or a second talker is audible, and transcribing that would dominate the cost.
        played = clip[: len(clip) % _VAD_PERIOD_SAMPLES or _VAD_PERIOD_SAMPLES]
        self._vad.is_muted = True
        self._vad.is_suspended = remaining_count - len(played) >= 2 * _VAD_PERIOD_SAMPLES
        await self._advance("speaking", played)
        self._vad.is_muted = self._vad.is_suspended = False
        return len(played)

    async def _give_reply(self, request: Request) -> bool:
        """Return whether the caller began the reply before there was another input."""
        if (reply := request.reply) is None:
            return False
        while len(self._pending_speech) and not self._inputs:
            await self._advance("listening")
        keying_s = KEY_S * len(reply.keys) if isinstance(reply, KeypadReply) else 0.0
        self._vad.is_muted = bool(keying_s) and not self._has_echo
        for _ in range(round((REACTION_S + keying_s) * SAMPLE_RATE / _CHUNK_SAMPLES)):
            if not self._inputs:
                self._listener.reset_silence_timer()
                await self._advance("listening")
        self._vad.is_muted = False
        if self._inputs:
            return False
        if isinstance(reply, KeypadReply):
            self._inputs.append(reply)
        else:
            self._start_speech(reply, is_dictation=request.is_dictation)
        return True

    def _start_speech(self, reply: SpokenReply, *, is_dictation: bool) -> None:
        seed = self._get_reply_seed(reply)
        if is_dictation and reply.phrases[-1] not in self._caller.recordings:
            reply = split_at_comma(reply, self._caller.seed)
        speech = self._caller.create_synthesizer().synthesize(reply)
        if is_dictation and reply.phrases[-1] not in self._caller.telephone_phrases:
            speech = insert_pause(speech, seed)
        truck_time_s = choose_truck_time_s(reply, len(speech) / SAMPLE_RATE, seed)
        if self._condition.truck and truck_time_s is not None:
            self._channel.pass_truck(truck_time_s)
        self._pending_speech = speech

    def _get_reply_seed(self, reply: SpokenReply) -> int:
        return int(make_cache_key(self._seed, reply), 16)

    async def _advance(self, agent_state: AgentState, played: Samples = _NO_SAMPLES) -> None:
        """Process audio for as long as `played`, or one chunk if the agent plays nothing."""
        speech = np.zeros(len(played) or _CHUNK_SAMPLES, np.int16)
        spoken, self._pending_speech = np.split(self._pending_speech, [len(speech)])
        speech[: len(spoken)] = spoken
        if self._has_echo and len(played):
            self._channel.add_echo(played)
            self._listener.push_played(played)
        self._listener.push(self._channel.process(speech), agent_state)
        await self._listener.wait_for_recognition()
        if self._setup.stt.capabilities.streaming:
            await asyncio.sleep(len(speech) / SAMPLE_RATE)
        if self.failures:
            raise UserError(self.failures[0])
