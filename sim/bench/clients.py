"""Call clients for simulated callers: the base class and its WebSocket implementation."""

import asyncio
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np
from pydantic import TypeAdapter
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidHandshake

from dispatch.events import CallEvent
from health.scores import SAMPLE_RATE, Samples
from sim.caller.synthesizer import FRAME

EVENT_ADAPTER: TypeAdapter[CallEvent] = TypeAdapter(CallEvent)
CONNECT_TIMEOUT_S = 60
_START_MESSAGE = json.dumps({"type": "start", "test": True})


def parse_event(body: Mapping[str, object]) -> CallEvent:
    """Parse a server message. `detail` gets a default because callers never receive it."""
    return EVENT_ADAPTER.validate_python({"detail": "", **body})


class CallClient(ABC):
    """Streams the audio queued by `say`, or silence if there is none, through `degrade`."""

    def __init__(self, degrade: Callable[[Samples], Samples]) -> None:
        self.on_event: Callable[[CallEvent], None] = lambda event: None
        self.on_audio: Callable[[Samples, float], None] = lambda samples, starts_at_s: None
        self.on_sent: Callable[[float], None] = lambda sent_at_s: None
        """Called after each frame with the monotonic time at which its last sample is sent."""
        self.error: str | None = None
        """The error code if the call was rejected or terminated."""
        self.pending_samples: Samples = np.zeros(0, np.int16)
        self.sent_sample_count = 0
        self._degrade = degrade
        self._outbox: asyncio.Queue[bytes | str] = asyncio.Queue()

    @abstractmethod
    async def run(self) -> None:
        """Place the call and return when the connection closes."""

    def say(self, samples: Samples) -> None:
        self.pending_samples = np.concatenate([self.pending_samples, samples])

    def send(self, message: Mapping[str, object] | bytes) -> None:
        self._outbox.put_nowait(message if isinstance(message, bytes) else json.dumps(message))

    def press(self, key: str) -> None:
        self.send({"type": "key", "key": key})

    def _read_next_frame(self, sample_count: int = FRAME) -> Samples:
        frame, self.pending_samples = (
            self.pending_samples[:sample_count],
            self.pending_samples[sample_count:],
        )
        self.sent_sample_count += sample_count
        return self._degrade(np.concatenate([frame, np.zeros(sample_count - len(frame), np.int16)]))


class WebSocketClient(CallClient):
    """`pace` is the number of seconds of audio sent per second of real time."""

    def __init__(self, url: str, degrade: Callable[[Samples], Samples], pace: float = 1) -> None:
        super().__init__(degrade)
        self._url = url
        self._pace = pace

    async def run(self) -> None:
        try:
            socket = await _open_socket(self._url)
        except OSError, InvalidHandshake:
            self.error = "unreachable"
            return
        self._outbox.put_nowait(_START_MESSAGE)
        async with socket, asyncio.TaskGroup() as tasks:
            send_tasks = [
                tasks.create_task(self._stream_audio()),
                tasks.create_task(self._send_messages(socket)),
            ]
            with suppress(ConnectionClosed):
                async for message in socket:
                    self._receive(message)
            for task in send_tasks:
                task.cancel()

    def _receive(self, message: bytes | str) -> None:
        if isinstance(message, bytes):
            self.on_audio(np.frombuffer(message, "<i2"), time.monotonic())
        elif (body := json.loads(message))["type"] == "error":
            self.error = body["code"]
        elif body["type"] != "accepted":
            self.on_event(parse_event(body))

    async def _stream_audio(self) -> None:
        start_s = time.monotonic()
        while True:
            self.send(self._read_next_frame().astype("<i2").tobytes())
            self.on_sent(time.monotonic())
            await asyncio.sleep(
                start_s + self.sent_sample_count / SAMPLE_RATE / self._pace - time.monotonic()
            )

    async def _send_messages(self, socket: ClientConnection) -> None:
        # On close, the receive loop ends the call after it has read every pending message.
        with suppress(ConnectionClosed):
            while True:
                await socket.send(await self._outbox.get())


async def probe_admission(url: str) -> str:
    """Start a call and return "accepted", or the error code with which it was rejected."""
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT_S), _open_socket(url) as socket:
            await socket.send(_START_MESSAGE)
            response = json.loads(await socket.recv())
    except OSError, InvalidHandshake, ConnectionClosed:
        return "unreachable"
    return str(response.get("code", response["type"]))


def _open_socket(url: str) -> connect:
    return connect(f"ws{url.removeprefix('http')}/call", proxy=None, open_timeout=CONNECT_TIMEOUT_S)
