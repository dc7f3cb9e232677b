"""A call through this machine's microphone and speakers."""

import asyncio
import signal
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from uuid import uuid4

import numpy as np
import sounddevice
from livekit import rtc

from dispatch.call.factory import CallFactory
from dispatch.call.messages import HANG_UP_REASON
from dispatch.events import CallEnded, CallEvent, CallInfo
from health.scores import SAMPLE_RATE, Samples
from voice.errors import UserError
from voice.events import AgentSaid, CallerSaid
from voice.forms.events import FieldChanged
from voice.pipe import PacedOutput, PipeInput, to_frame, to_samples

# 60 ms: shorter blocks underrun when Python is busy. The echo canceller needs a multiple of 10 ms.
BLOCK_SAMPLES = SAMPLE_RATE * 60 // 1000


class SoundCard:
    """Full-duplex audio with echo cancellation."""

    def __init__(self, input_device: str | None, output_device: str | None) -> None:
        devices = [
            int(name) if name and name.isdecimal() else name
            for name in (input_device, output_device)
        ]
        self._echo_canceller = rtc.AudioProcessingModule(echo_cancellation=True)
        self._playback_buffer: deque[int] = deque()
        try:
            self._stream = sounddevice.Stream(
                SAMPLE_RATE,
                BLOCK_SAMPLES,
                devices,
                channels=1,
                dtype="int16",
                callback=self._process_block,
            )
        except (sounddevice.PortAudioError, ValueError) as error:
            reason = str(error).splitlines()[0]
            hint = "see `roadside console --list-devices`"
            raise UserError(f"cannot open the microphone and speakers ({reason}): {hint}") from None

    def play(self, samples: Samples) -> None:
        self._playback_buffer.extend(samples.tolist())

    @contextmanager
    def open_stream(self, on_audio: Callable[[Samples], object]) -> Iterator[None]:
        """`on_audio` is called on PortAudio's thread."""
        self._on_audio = on_audio
        with self._stream:
            yield

    def _process_block(self, recorded: Samples, output: Samples, *_: object) -> None:
        playback = [
            self._playback_buffer.popleft()
            for _ in range(min(BLOCK_SAMPLES, len(self._playback_buffer)))
        ]
        output[:, 0] = np.pad(playback, (0, BLOCK_SAMPLES - len(playback)))
        self._echo_canceller.process_reverse_stream(to_frame(output[:, 0]))
        self._echo_canceller.set_stream_delay_ms(min(500, round(sum(self._stream.latency) * 1000)))
        captured = to_frame(recorded[:, 0])
        self._echo_canceller.process_stream(captured)
        self._on_audio(to_samples(captured))


async def run_console_call(factory: CallFactory, sound_card: SoundCard) -> None:
    loop = asyncio.get_running_loop()
    microphone = PipeInput()
    info = CallInfo(id=uuid4().hex, channel="console", is_test=True)
    async with factory.open(), factory.create_call(info) as call:
        call.subscribe(_print_event)
        signal.signal(
            signal.SIGINT, lambda *_: loop.call_soon_threadsafe(call.hang_up, HANG_UP_REASON)
        )
        print("This is a test call: no truck is sent. Ctrl-C hangs up.", flush=True)
        with sound_card.open_stream(
            lambda captured: loop.call_soon_threadsafe(microphone.push, captured)
        ):
            await call.run(audio=(microphone, PacedOutput(sound_card.play)))


def _print_event(event: CallEvent) -> None:
    match event:
        case AgentSaid():
            print(f"Agent: {event.text}", flush=True)
        case CallerSaid(final=True):
            print(f"You:   {event.text}", flush=True)
        case FieldChanged(field=field):
            reasons = f" ({', '.join(field.reasons)})" if field.reasons else ""
            print(f"       {field.name}: {field.text} [{field.state}]{reasons}", flush=True)
        case CallEnded():
            print(f"Call ended: {event.outcome}", flush=True)
