"""Admission control for WebSocket calls, and the lifecycle of each admitted call."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect

from dispatch.call.factory import CallFactory
from dispatch.call.messages import DISCONNECT_REASON
from dispatch.events import CallEnded, CallEvent, CallInfo
from frontend.calls.limits import CallRateLimiter
from frontend.calls.protocol import EMERGENCY_ADVICE, TOO_MANY_CALLS_MESSAGE, CallError
from frontend.calls.transport import WebSocketTransport
from frontend.rate_limits import get_client_id
from frontend.settings import WebSettings
from voice.forms.limits import TIME_LIMIT_REASON
from voice.pipe import PacedOutput, PipeInput

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _ActiveCall:
    client: str
    task: asyncio.Task[None]
    replaced: asyncio.Future[None]


class CallManager:
    def __init__(self, factory: CallFactory, settings: WebSettings) -> None:
        self._factory = factory
        self._settings = settings
        self._rate_limiter = CallRateLimiter(settings)
        self._calls: dict[str, _ActiveCall] = {}

    @property
    def call_count(self) -> int:
        return len(self._calls)

    async def handle_connection(self, socket: WebSocket) -> None:
        await socket.accept()
        transport = WebSocketTransport(socket, self._settings)
        error = None
        try:
            info = (await transport.read_start()).create_call_info()
            call = await self._admit_call(info, get_client_id(socket), transport)
            # Shielded, so that the end of the call is stored during a server shutdown.
            await asyncio.shield(call.task)
        except WebSocketDisconnect:
            pass
        except CallError as call_error:
            error = call_error
        except Exception:
            logger.exception("a call failed")
            error = CallError(
                "failed", f"Something went wrong on our side. Please call again. {EMERGENCY_ADVICE}"
            )
        finally:
            await transport.aclose(error)

    async def aclose(self) -> None:
        """Wait for the calls, whose sockets the server has closed, to store their outcomes."""
        await asyncio.gather(*(call.task for call in self._calls.values()), return_exceptions=True)

    async def _admit_call(
        self, info: CallInfo, client: str, transport: WebSocketTransport
    ) -> _ActiveCall:
        key = info.resume_token or info.id
        # A client that changed networks reconnects before its old socket has timed out.
        while previous := self._calls.get(key):
            previous.replaced.cancel()
            await asyncio.wait([previous.task])

        if self.call_count >= self._settings.max_calls:
            raise CallError(
                "busy", f"All lines are busy. Try again in a minute. {EMERGENCY_ADVICE}"
            )
        client_call_count = sum(call.client == client for call in self._calls.values())
        if client_call_count >= self._settings.max_calls_per_client:
            raise CallError(
                "too_many_calls",
                f"Too many calls from your network. End one, then try again. {EMERGENCY_ADVICE}",
            )
        if not self._rate_limiter.admit_call(client, info.resume_token):
            raise CallError("too_many_calls", TOO_MANY_CALLS_MESSAGE)

        replaced = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._run_call(info, transport, replaced))
        task.add_done_callback(lambda _: self._calls.pop(key))
        self._calls[key] = _ActiveCall(client, task, replaced)
        return self._calls[key]

    async def _run_call(
        self, info: CallInfo, transport: WebSocketTransport, replaced: asyncio.Future[None]
    ) -> None:
        end_reason = None

        def on_event(event: CallEvent) -> None:
            nonlocal end_reason
            transport.send_event(event)
            if isinstance(event, CallEnded):
                end_reason = event.reason
                if event.is_deliberate and info.resume_token:
                    self._rate_limiter.forget_token(info.resume_token)

        async with self._factory.create_call(info) as call:
            call.subscribe(on_event)
            transport.send_json({"type": "accepted", "resume": info.resume_token})
            audio_input, audio_output = PipeInput(), PacedOutput(transport.send_audio)
            call_task = asyncio.create_task(call.run(audio=(audio_input, audio_output)))
            receive_task = asyncio.create_task(transport.receive_messages(call, audio_input))
            futures: list[asyncio.Future[Any]] = [call_task, receive_task, replaced]
            try:
                done, _ = await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
                if receive_task in done:
                    receive_task.result()
                elif replaced in done:
                    raise CallError("moved", "This call has moved to another tab or connection.")
            finally:
                receive_task.cancel()
                call.hang_up(DISCONNECT_REASON)  # no effect if the call has already ended
                await asyncio.gather(receive_task, return_exceptions=True)
                await call_task
        if end_reason == TIME_LIMIT_REASON:
            raise CallError("too_long", "This call reached its time limit.")
