"""Real servers on free loopback ports, and extended timeouts for a loaded machine."""

import asyncio
import inspect
import sys
from contextlib import asynccontextmanager

import pytest

from dispatch.store import database
from frontend import health
from frontend.server import bind_socket, make_server
from frontend.settings import WebSettings
from health.tap import Tap
from tests.support.spool import extend_store_timeouts

BOARD_TOKEN = "a-token-for-the-tests"
TIMEOUT_S = 120
ROADSIDE_WITHOUT_TIMEOUTS = (sys.executable, "-m", __name__)
"""`roadside` after `extend_timeouts`. It needs the checkout on PYTHONPATH."""


@asynccontextmanager
async def serve_app(app):
    """Run an app on the test's own event loop, as `roadside serve` runs it. Yields its URL."""
    with bind_socket("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = make_server(app, WebSettings(_env_file=None))
        server.config.timeout_graceful_shutdown = TIMEOUT_S
        server_task = asyncio.create_task(server.serve([listener]))
        try:
            yield url
        finally:
            server.should_exit = True
            await server_task


async def wait_until(predicate, *, timeout_s=TIMEOUT_S):
    """Poll `predicate`, which may be a coroutine function, and return its first truthy result."""
    async with asyncio.timeout(timeout_s):
        while True:
            result = predicate()
            if result := (await result if inspect.isawaitable(result) else result):
                return result
            await asyncio.sleep(0.05)


def extend_timeouts(patch=setattr):
    """Extend the scorer, database and WebSocket timeouts, so that load cannot fail a test."""
    from frontend.calls import transport  # imports LiveKit, which is not fork-safe

    catch_up = Tap.catch_up
    patch(Tap, "catch_up", lambda tap, timeout_s: catch_up(tap, TIMEOUT_S))
    patch(database, "LOCK_TIMEOUT_S", TIMEOUT_S)
    patch(database._TimeoutConnection, "timeout_s", TIMEOUT_S)
    patch(health, "PROBE_TIMEOUT_S", TIMEOUT_S)
    extend_store_timeouts(patch)
    patch(transport, "START_TIMEOUT_S", TIMEOUT_S)
    patch(transport, "FLUSH_TIMEOUT_S", TIMEOUT_S)


@pytest.fixture(autouse=True)
def long_timeouts(monkeypatch):
    """Import it into a conftest or a test module."""
    extend_timeouts(monkeypatch.setattr)


if __name__ == "__main__":
    import agent

    extend_timeouts()
    agent.main()
