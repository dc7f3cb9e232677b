"""Call transport over a WebSocket: rate-limited audio and controls in, audio and events out."""

import asyncio
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

import numpy as np
from starlette.websockets import WebSocket, WebSocketDisconnect

from dispatch.call.messages import CONTROL_MESSAGE, HangUp, serialise_for_caller
from dispatch.call.session import CallSession
from dispatch.events import CallEvent
from frontend.calls.limits import TokenBucket
from frontend.calls.protocol import START_MESSAGE, CallError, Start, parse_message
from frontend.settings import WebSettings
from health.scores import SAMPLE_RATE, Samples
from voice.pipe import PipeInput

START_TIMEOUT_S = 5
MIN_FRAME_COST_S = 0.01
"""Minimum cost of a frame in the rate limit, since handling has a fixed overhead."""
MAX_SEND_QUEUE_SIZE = 1000
FLUSH_TIMEOUT_S = 2
CLOSE_CODES = {"busy": 1013, "too_many_calls": 1013, "failed": 1011}
DISCONNECT_ERRORS = (WebSocketDisconnect, RuntimeError)
"""uvicorn raises `RuntimeError` on a socket that it closed, as after an oversized frame."""


class WebSocketTransport:
    def __init__(self, socket: WebSocket, settings: WebSettings) -> None:
        self._socket = socket
        self._idle_timeout_s = settings.dead_line_s
        self._max_speed = settings.max_audio_speed
        self._send_queue: asyncio.Queue[bytes | str | None] = asyncio.Queue()
        self._send_task = asyncio.create_task(self._send_messages())

    async def read_start(self) -> Start:
        try:
            async with asyncio.timeout(START_TIMEOUT_S):
                message = await self._receive_message()
        except TimeoutError:
            raise CallError("too_slow", "No start message arrived.") from None
        if isinstance(message, bytes):
            raise CallError("bad_message", "The first message must be a start message.")
        return parse_message(START_MESSAGE, message)

    async def receive_messages(self, call: CallSession, audio: PipeInput) -> None:
        """Return on a hang-up. Raise on a disconnection or an exceeded limit."""
        now_s = time.monotonic()
        # After a network stall, the buffered audio arrives in one burst.
        max_burst_s = self._idle_timeout_s + 5
        audio_bucket = TokenBucket(
            rate_per_s=self._max_speed, initial_tokens=5, capacity=max_burst_s, now_s=now_s
        )
        control_bucket = TokenBucket(rate_per_s=10, initial_tokens=50, capacity=50, now_s=now_s)
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(self._idle_timeout_s) as idle_timeout:
                while self._send_queue.qsize() < MAX_SEND_QUEUE_SIZE:
                    message = await self._receive_message()
                    if isinstance(message, bytes):
                        duration_s = max(len(message) / 2 / SAMPLE_RATE, MIN_FRAME_COST_S)
                        if not audio_bucket.consume(duration_s, time.monotonic()):
                            _raise_too_fast("Audio must be 16 kHz mono, sent in real time.")
                        idle_timeout.reschedule(loop.time() + self._idle_timeout_s)
                    elif not control_bucket.consume(1, time.monotonic()):
                        _raise_too_fast("At most 10 messages a second.")
                    if not self._handle_message(message, call, audio):
                        return
        except TimeoutError:
            raise CallError("too_slow", "No audio is arriving from your device.") from None
        raise CallError("too_slow", "The agent's audio is not reaching your device.")

    def send_json(self, message: Mapping[str, str | None]) -> None:
        self._send_queue.put_nowait(json.dumps(message))

    def send_audio(self, samples: Samples) -> None:
        self._send_queue.put_nowait(samples.astype("<i2", copy=False).tobytes())

    def send_event(self, event: CallEvent) -> None:
        self._send_queue.put_nowait(serialise_for_caller(event))

    async def aclose(self, error: CallError | None) -> None:
        if error:
            self.send_json(error.to_message())
        self._send_queue.put_nowait(None)
        with suppress(TimeoutError, *DISCONNECT_ERRORS):
            async with asyncio.timeout(FLUSH_TIMEOUT_S):
                if await self._send_task:
                    await self._socket.close(CLOSE_CODES.get(error.code, 1008) if error else 1000)

    def _handle_message(self, message: bytes | str, call: CallSession, audio: PipeInput) -> bool:
        """Return `False` on a hang-up.

        A malformed message gets an error, and the call continues.
        """
        try:
            if isinstance(message, bytes):
                if not message or len(message) % 2:
                    raise CallError("bad_message", "Audio frames hold whole 16-bit samples.")
                audio.push(np.frombuffer(message, "<i2"))
                return True
            control = parse_message(CONTROL_MESSAGE, message)
        except CallError as error:
            self.send_json(error.to_message())
            return True
        control.apply_to(call)
        return not isinstance(control, HangUp)

    async def _receive_message(self) -> bytes | str:
        message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect(message["code"])
        content: bytes | str = message["bytes"] if message.get("text") is None else message["text"]
        return content

    async def _send_messages(self) -> bool:
        """Return `True` if the queue was flushed before the socket closed."""
        with suppress(*DISCONNECT_ERRORS):
            while (message := await self._send_queue.get()) is not None:
                if isinstance(message, bytes):
                    await self._socket.send_bytes(message)
                else:
                    await self._socket.send_text(message)
            return True
        return False


def _raise_too_fast(rule: str) -> NoReturn:
    raise CallError("too_fast", f"Sending too fast. {rule}")
