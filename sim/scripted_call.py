"""Runs a scripted caller against a real `CallSession` and collects the result."""

import asyncio
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from dispatch.backend import Backend
from dispatch.call.session import CallSession
from dispatch.events import CallEnded, CallEvent, CallInfo, Dispatched, Outcome
from dispatch.fields import FieldName
from dispatch.settings import IntakeSettings
from health.scores import SAMPLE_RATE, Samples
from sim.audio.channel import Channel
from sim.audio.traffic import choose_truck_time_s
from sim.caller.live import LiveCaller
from sim.caller.policy import CallerPolicy, SpokenReply
from sim.caller.synthesizer import CallerSynthesizer
from sim.caller.truth import Truth
from sim.script import ChannelChange, ChannelState, Script
from voice.audio_files import read_audio
from voice.events import AgentSaid, CallerSaid, PartFailed
from voice.forms.events import Asked, FieldChanged, FieldView
from voice.parts import Parts
from voice.pipe import PacedOutput, PipeInput

MAX_CALL_DURATION_S = 600


@dataclass
class CallResult:
    truth: Truth
    outcome: Outcome = "empty"
    reference: str | None = None
    fields: dict[FieldName, FieldView] = field(default_factory=dict)
    read_backs: list[FieldName] = field(default_factory=list)
    transcript: list[dict[str, Any]] = field(default_factory=list)
    duration_s: float = 0.0

    @property
    def wrong_fields(self) -> list[FieldName]:
        """The fields whose values contradict `truth`."""
        return [name for name, v in self.fields.items() if self.truth.find_errors(name, v.value)]

    def to_json(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome,
            "reference": self.reference,
            "fields": {
                name: view.model_dump(mode="json", exclude={"name", "spans"})
                for name, view in self.fields.items()
            },
            "truth": self.truth.get_field_values(),
            "wrong": self.wrong_fields,
            "read_backs": self.read_backs,
            "seconds": self.duration_s,
            "transcript": self.transcript,
        }

    def format_summary(self) -> str:
        job = f" as test job {self.reference}" if self.reference else ""
        lines = ["", f"Outcome: {self.outcome}{job}, after {self.duration_s:.0f} s"]
        for name, view in self.fields.items():
            suffix = "  (differs from the script)" if name in self.wrong_fields else ""
            lines.append(f"  {name:<14}{view.state:<20}{view.text}{suffix}")
        return "\n".join([*lines, f"Read back: {', '.join(self.read_backs) or 'nothing'}"])


class ScriptedChannel:
    """A `Channel` that applies the script's changes as the call progresses."""

    def __init__(self, script: Script) -> None:
        self._config = script.channel
        self._channel = _create_channel(script, script.channel)
        self._pending_changes = list(script.channel.changes)
        self._seed = script.seed
        self._sample_count = 0

    def process(self, samples: Samples) -> Samples:
        self._sample_count += len(samples)
        now_s = self._sample_count / SAMPLE_RATE
        self._apply_changes(lambda change: change.at_s is not None and change.at_s <= now_s)
        return self._channel.process(samples)

    def on_event(self, event: CallEvent) -> None:
        if isinstance(event, Asked):
            self._apply_changes(lambda change: change.when_asked == event.topic)

    def on_speak(self, reply: SpokenReply, speech: Samples) -> None:
        self._seed += 1
        at_s = choose_truck_time_s(reply, len(speech) / SAMPLE_RATE, self._seed)
        if self._channel.condition.truck and at_s is not None:
            self._channel.pass_truck(at_s)

    def _apply_changes(self, is_due: Callable[[ChannelChange], bool]) -> None:
        for change in list(filter(is_due, self._pending_changes)):
            self._channel.condition = self._config.resolve_condition(change)
            self._pending_changes.remove(change)


def create_policy(script: Script) -> CallerPolicy:
    return CallerPolicy(
        script.truth,
        scripted_replies=script.say,
        recorded_phrases={
            key: [_format_recording_phrase(path) for path in paths]
            for key, paths in script.recordings.items()
        },
        false_accept_rate=script.careless,
        seed=script.seed,
    )


def create_synthesizer(script: Script) -> CallerSynthesizer:
    paths = chain.from_iterable(script.recordings.values())
    loaders = {_format_recording_phrase(path): partial(read_audio, path) for path in paths}
    return CallerSynthesizer(script.voice, loaders)


async def place_call(
    script: Script,
    parts: Parts,
    backend: Backend,
    settings: IntakeSettings,
    on_progress: Callable[[str], None],
    synthesizer: CallerSynthesizer | None = None,
) -> CallResult:
    """`on_progress` receives a line of text for each utterance and field change as it occurs."""
    synthesizer = synthesizer or create_synthesizer(script)
    await asyncio.to_thread(_warm_up, script, synthesizer)
    info = CallInfo(id=uuid.uuid4().hex, channel="simulator", is_test=True)
    call = CallSession(info, parts, backend, settings, narrowband=script.channel.g711)
    microphone = PipeInput()
    channel, result = ScriptedChannel(script), CallResult(script.truth)

    def record_turn(speaker: str, text: str) -> None:
        result.transcript.append({"t": result.duration_s, "speaker": speaker, "text": text})
        on_progress(f"{result.duration_s:6.1f}  {speaker:<7} {text}")

    def on_speak(reply: SpokenReply, speech: Samples) -> None:
        channel.on_speak(reply, speech)
        on_progress(f"{result.duration_s:6.1f}  says    {reply.text}")

    def press_key(key: str) -> None:
        record_turn("keypad", key)
        call.press_key(key)

    def on_event(event: CallEvent) -> None:
        result.duration_s = max(result.duration_s, round(event.t, 1))
        match event:
            case AgentSaid():
                record_turn("agent", event.text)
            case CallerSaid(final=True):
                record_turn("caller", event.text)
            case FieldChanged(field=view):
                result.fields[view.name] = view
                reasons = f" ({', '.join(view.reasons)})" if view.reasons else ""
                on_progress(f"{'':16}[{view.name}: {view.state}{reasons}] {view.text}")
            case PartFailed():
                on_progress(f"{'':16}[{event.part} failed: {event.detail}]")
            case Dispatched():
                result.reference = event.reference
            case CallEnded():
                result.outcome = call.dialogue.outcome
        if event.t > MAX_CALL_DURATION_S:
            call.hang_up("The simulated caller gave up")

    caller = LiveCaller(
        create_policy(script),
        synthesizer,
        send=microphone.push,
        press=press_key,
        apply_channel=channel.process,
        on_speak=on_speak,
    )
    for subscriber in (on_event, channel.on_event, caller.on_event):
        call.subscribe(subscriber)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(caller.run())
        await call.run(audio=(microphone, PacedOutput(lambda samples: None)))
    result.read_backs = list(call.dialogue.state.read_back_fields)
    return result


def _format_recording_phrase(path: Path) -> str:
    """Return the phrase that represents the recording at `path` in a `SpokenReply`."""
    return f"[{path}]"


def _create_channel(script: Script, state: ChannelState) -> Channel:
    noise_path = script.channel.noise
    return Channel(
        script.channel.resolve_condition(state),
        script.seed,
        caller=script.voice,
        background=read_audio(noise_path) if noise_path else None,
    )


def _warm_up(script: Script, synthesizer: CallerSynthesizer) -> None:
    """Load the caller's and the second talker's voices, so that neither blocks the call."""
    synthesizer.warm_up()
    for state in (script.channel, *script.channel.changes):
        _create_channel(script, state).process(np.zeros(1, np.int16))
