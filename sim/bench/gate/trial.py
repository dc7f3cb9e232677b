"""One benchmark call under one policy, through the product's own dialogue and gate."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from dispatch.call.actions import MemoryBackend, RoadsideActions
from dispatch.dialogue import Dialogue
from dispatch.events import Outcome
from dispatch.fields import FORM
from sim.bench.gate.callers import Caller
from sim.bench.gate.exchange import DialogueInput, Line, Request, Response, Silence
from sim.bench.gate.policies import Variant
from sim.caller.policy import KeypadReply, SpokenReply
from voice.forms.events import Asked
from voice.forms.text import CLEAN_AUDIO, WORDS_PER_S, Reply, TextCall
from voice.hearing import Utterance
from voice.prompt import Prompt

DICTATED_FIELDS = ("callback", "location", "plate")
SPOKEN_FIELDS = (*DICTATED_FIELDS, "vehicle", "name")
JUDGED_FIELDS = (*FORM.gating_fields, "tow", "name")
# Far above the dialogue's `MAX_TURNS`, so that the product's own limit ends a call.
MAX_EXCHANGES = 1000


class Capture(BaseModel):
    """A whole value as the gate tagged it, before any read-back of it."""

    field: str
    is_clean: bool
    error_probability: float
    risk: float
    confidence: float
    is_wrong: bool
    is_first_answer: bool
    is_recorded: bool


class Trial(BaseModel):
    condition: str
    voice: str
    is_recorded: bool
    truth: dict[str, Any]
    outcome: Outcome | None = None
    """None if the call had not ended after `MAX_EXCHANGES`."""
    job: dict[str, Any] = {}
    wrong: list[str] = []
    unknown: list[str] = []
    read_backs: int = 0
    questions: int = 0
    seconds: float = 0.0
    first_answers: dict[str, bool] = {}
    """The fields that the caller answered, and whether with a recording."""
    captures: list[Capture] = []
    transcript: list[str] = []


class BenchmarkCall(TextCall):
    """Plays the prompts of `dialogue` on `line`, and handles each input as it arrives."""

    def __init__(
        self, caller: Caller, condition: str, variant: Variant, dialogue: Dialogue, line: Line
    ) -> None:
        self._backend = MemoryBackend()
        super().__init__(dialogue, RoadsideActions(dialogue, self._backend))
        self._caller, self._variant, self._dialogue, self._line = caller, variant, dialogue, line
        self._caller_policy = caller.create_policy(false_accept_rate=variant.false_accept_rate)
        self._trial = Trial(
            condition=condition,
            voice=caller.voice,
            is_recorded=bool(caller.recordings),
            truth=caller.truth.get_field_values(),
        )
        self._queued_prompts: Sequence[Prompt] = ()
        self._pending_input: DialogueInput | None = None
        self._values_before_reply: dict[str, object] = {}
        self._first_answer_topic: str | None = None
        self._is_reply_recorded = False

    async def run(self) -> Trial:
        """Run until the agent has announced a job or hung up."""
        trial, dialogue = self._trial, self._dialogue
        asked = (await self.run_step(dialogue.open())).question
        for _ in range(MAX_EXCHANGES):
            if self.has_ended or dialogue.state.job:
                trial.outcome = dialogue.outcome
                break
            if self._pending_input is None:
                await self._ask_caller(asked)
            reply = await self._handle_input()
            # After a remark such as "Take your time", the caller returns to the last question.
            asked = reply.question or asked
        self._record_captures()
        announcement = " ".join(prompt.text for prompt in self._queued_prompts)
        trial.transcript += [f"agent: {announcement}"] if announcement else []
        trial.seconds = self.now_s + len(announcement.split()) / WORDS_PER_S
        trial.read_backs = len(dialogue.state.read_back_fields)
        trial.job = {name: view.value for name, view in self._backend.fields.items()}
        judged = [view for name, view in self._backend.fields.items() if name in JUDGED_FIELDS]
        trial.wrong = [v.name for v in judged if self._caller.truth.find_errors(v.name, v.value)]
        trial.unknown = [view.name for view in judged if view.state == "unknown"]
        return trial

    async def play_prompts(self, prompts: Sequence[Prompt], *, wait: bool) -> bool:
        self._queued_prompts = prompts
        if not wait:
            return True
        response = await self._run_exchange(Request(ends_after_prompts=True))
        return len(response.prompt_ends_s) == len(prompts)

    async def _ask_caller(self, asked: Asked | None) -> None:
        if asked is None:
            await self._run_exchange(Request())
            return
        # An interruption of the question discards the reply, and with it this copy.
        caller_policy = deepcopy(self._caller_policy)
        reply = caller_policy.get_reply(asked)
        if isinstance(reply, SpokenReply):
            reply = self._caller.paraphrase_reply(reply, asked.topic)
        is_choice = asked.yes_or_no or (asked.recheck and asked.recheck.options)
        is_dictation = asked.topic in DICTATED_FIELDS and not (is_choice or asked.part)
        if not (await self._run_exchange(Request((), reply, is_dictation))).has_replied:
            return
        self._caller_policy = caller_policy
        self._record_captures()
        trial = self._trial
        trial.questions += 1
        if isinstance(reply, KeypadReply):
            trial.transcript.append(f"keys: {reply.keys}")
            return
        trial.transcript.append(f"caller: {reply.text}")
        self._is_reply_recorded = reply.phrases[-1] in self._caller.recordings
        if asked.topic in SPOKEN_FIELDS and asked.topic not in trial.first_answers:
            trial.first_answers[asked.topic] = self._is_reply_recorded
            self._first_answer_topic = asked.topic

    async def _run_exchange(self, request: Request) -> Response:
        prompts, self._queued_prompts = self._queued_prompts, ()
        texts = tuple(prompt.text for prompt in prompts)

        def mark_played(index: int, end_s: float) -> None:
            self._dialogue.mark_played(prompts[index], end_s)

        request = replace(request, prompts=texts, on_played=mark_played)
        response = await self._line.run_exchange(request)
        if prompts:
            speaker = "agent" if len(response.prompt_ends_s) == len(prompts) else "interrupted"
            self._trial.transcript.append(f"{speaker}: {' '.join(texts)}")
        if self._variant.uses_audio_score:
            self._dialogue.state.audio_score = response.audio_score
        self.now_s, self._pending_input = response.end_s, response.input
        return response

    async def _handle_input(self) -> Reply:
        dialogue_input, self._pending_input = self._pending_input, None
        match dialogue_input:
            case KeypadReply(keys):
                return await self.send_keys(keys + "#")
            case Silence(has_sound):
                step = self._dialogue.handle_silence(has_sound=has_sound)
            case Utterance(words):
                self._trial.transcript.append(f"heard: {dialogue_input.text}")
                if not self._variant.uses_audio_score:
                    words = tuple(replace(word, audio=CLEAN_AUDIO) for word in words)
                step = self._dialogue.handle_utterance(replace(dialogue_input, words=words))
            case None:
                step = None
        return await self.run_step(step)

    def _record_captures(self) -> None:
        """Record the values that the last reply gave, which may have been several turns."""
        entries = self._dialogue.gate.entries
        for name in SPOKEN_FIELDS:
            entry = entries.get(name)
            if (
                entry
                and entry.evidence
                and entry.state in ("clean", "needs_confirmation")
                and entry.value != self._values_before_reply.get(name)
            ):
                view = entry.to_view()
                probability = view.error_probability
                capture = Capture(
                    field=name,
                    is_clean=view.state == "clean",
                    error_probability=1.0 if probability is None else probability,
                    risk=1.0 if view.risk is None else view.risk,
                    confidence=view.confidence or 0.0,
                    is_wrong=bool(self._caller.truth.find_errors(name, view.value)),
                    is_first_answer=name == self._first_answer_topic,
                    is_recorded=self._is_reply_recorded,
                )
                self._trial.captures.append(capture)
        self._values_before_reply = {name: entry.value for name, entry in entries.items()}
        self._first_answer_topic, self._is_reply_recorded = None, False
