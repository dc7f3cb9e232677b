"""The real application, calls and database, with fake models."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager, closing

import httpx
import numpy as np
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from dispatch.call.factory import CallFactory
from dispatch.settings import IntakeSettings
from dispatch.store import Store, StoreSettings
from frontend.app import create_app
from frontend.settings import WebSettings
from tests.support.fakes import FakeScorer, FakeSTT, ToneTTS
from tests.support.server import (
    BOARD_TOKEN,
    long_timeouts,  # noqa: F401
    serve_app,
    wait_until,
)
from voice.parts import Parts


class FakeModels:
    def __init__(self):
        self.stt = FakeSTT()
        self.scorer = FakeScorer()

    @asynccontextmanager
    async def for_call(self):
        yield Parts(self.stt, ToneTTS(), self.scorer)


class WebSocketCaller:
    """A caller's WebSocket. `messages` and `audio` collect what the server sends."""

    def __init__(self, socket):
        self.socket = socket
        self.messages = []
        self.audio = []
        self.receive_task = asyncio.create_task(self._receive_messages())

    async def _receive_messages(self):
        try:
            async for message in self.socket:
                if isinstance(message, bytes):
                    self.audio.append(message)
                else:
                    self.messages.append(json.loads(message))
        except ConnectionClosed:
            pass

    def get_messages(self, message_type):
        return [message for message in self.messages if message["type"] == message_type]

    async def wait_for_message(self, message_type):
        return (await wait_until(lambda: self.get_messages(message_type)))[0]

    async def send(self, **message):
        await self.socket.send(json.dumps(message))

    async def say(self, samples):
        """Send `samples` and a pause without pacing: the rate limit allows a 5 s burst."""
        audio = np.concatenate([samples, np.zeros(16_000, np.int16)])
        for offset in range(0, len(audio), 1600):
            await self.socket.send(audio[offset : offset + 1600].tobytes())

    async def wait_for_close(self):
        """Return the last error's code, or `None`, and the WebSocket close code."""
        await asyncio.wait_for(self.receive_task, 60)
        errors = self.get_messages("error")
        return errors[-1]["code"] if errors else None, self.socket.close_code


class Site:
    def __init__(self, url, models, stack):
        self.url = url
        self.models = models
        self.http = httpx.AsyncClient(base_url=url, timeout=60, trust_env=False)
        self._stack = stack
        stack.push_async_callback(self.http.aclose)

    async def connect_socket(self, **options):
        address = self.url.replace("http", "ws") + "/call"
        socket = connect(address, proxy=None, open_timeout=60, **options)
        return WebSocketCaller(await self._stack.enter_async_context(socket))

    async def dial(self, *, client=None, **start):
        """`client` is the address that a proxy on loopback reports."""
        caller = await self.connect_socket(
            additional_headers={"X-Forwarded-For": client} if client else {}
        )
        await caller.send(type="start", **start)
        await wait_until(
            lambda: caller.get_messages("agent_finished") or caller.get_messages("error")
        )
        return caller

    async def list_jobs(self):
        headers = {"Authorization": f"Bearer {BOARD_TOKEN}"}
        return (await self.http.get("/api/jobs", headers=headers)).raise_for_status().json()

    async def get_call_count(self):
        return (await self.http.get("/healthz")).json()["calls"]


@pytest.fixture
async def start_site(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("ROADSIDE_BOARD_TOKEN", BOARD_TOKEN)
    store_settings = StoreSettings(database_url=f"sqlite:///{tmp_path}/roadside.db")

    async with AsyncExitStack() as stack:

        async def start(**settings):
            models = FakeModels()
            web_settings = WebSettings(**{"dead_line_s": 600, **settings})
            factory = CallFactory(
                models,
                stack.enter_context(closing(Store.open(store_settings))),
                # The silence timeout would otherwise end a call that a slow test leaves idle.
                IntakeSettings(silence_s=600),
                web_settings,
            )
            app = create_app(
                factory,
                settings=web_settings,
                synthesize_sample=lambda text: np.full(1600, 1000, np.int16),
            )
            return Site(await stack.enter_async_context(serve_app(app)), models, stack)

        yield start
    logged = caplog.get_records("call") + caplog.get_records("teardown")
    assert not [record.getMessage() for record in logged if record.levelname == "ERROR"]


@pytest.fixture
async def site(start_site):
    return await start_site()
