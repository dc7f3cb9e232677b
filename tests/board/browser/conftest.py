"""One browser tab and one server for all of these tests; each gets its own app and database.

A test marked `postgres` uses PostgreSQL, as they all do with ROADSIDE_TEST_BOARD_POSTGRES=1.
"""

import os
from contextlib import closing

import httpx
import pytest
import pytest_asyncio

from dispatch.store import Store, StoreSettings
from dispatch.store.accounts import Accounts
from tests.support.board_page import RECORD_TONES_SCRIPT, ApiActor, BoardPage, BoardServer
from tests.support.browser import (
    DESKTOP_VIEWPORT,
    assert_no_page_errors,
    create_context,
    open_browser,
)
from tests.support.postgres import run_postgres

shared_fixture = pytest_asyncio.fixture(scope="session", loop_scope="session")
async_fixture = pytest_asyncio.fixture(loop_scope="session")


@pytest.fixture(scope="session")
def postgres():
    with run_postgres() as server:
        yield server


@pytest.fixture
def store(request, tmp_path, clock):
    url = f"sqlite:///{tmp_path}/a.db"
    if request.node.get_closest_marker("postgres") or os.getenv("ROADSIDE_TEST_BOARD_POSTGRES"):
        url = request.getfixturevalue("postgres").create_database()
    with closing(Store.open(StoreSettings(database_url=url))) as opened:
        opened.database.now = clock
        yield opened


@shared_fixture
async def _shared_page():
    async with open_browser() as browser:
        context = await create_context(browser)
        await context.add_init_script(RECORD_TONES_SCRIPT)
        yield await context.new_page()


@shared_fixture
async def _shared_server():
    server = BoardServer()
    yield server
    await server.aclose()


@async_fixture
async def server(_shared_server, app):
    _shared_server.app = app
    _shared_server.start()
    yield _shared_server
    await _shared_server.wait_until_idle()


@async_fixture
async def blank_board(_shared_page, server, token):
    """A page that has not loaded the board yet."""
    page, context = _shared_page, _shared_page.context
    with assert_no_page_errors(context):
        yield BoardPage(page, server.url, token)
        for tab in context.pages:
            if tab is not page:
                await tab.close()
        await page.unroute_all(behavior="ignoreErrors")
        # Unlike about:blank, a page of the same origin keeps the renderer process.
        server.start()
        await page.goto(f"{server.url}/static/icon.svg")
        await context.clear_cookies()
        await page.set_viewport_size(DESKTOP_VIEWPORT)


@async_fixture
async def board(blank_board):
    """The board, signed in as Desk 1."""
    await blank_board.load()
    await blank_board.sign_in()
    return blank_board


@async_fixture
async def colleague(server, token):
    async with httpx.AsyncClient(base_url=server.url, trust_env=False, timeout=None) as client:
        response = await client.post("/api/session", json={"name": "Desk 2", "token": token})
        response.raise_for_status()
        yield ApiActor(client)


@async_fixture
async def fleet(server, store):
    key = Accounts(store.database).add("Fleet system", "system")
    headers = {"authorization": f"Bearer {key}"}
    async with httpx.AsyncClient(
        base_url=server.url, headers=headers, trust_env=False, timeout=None
    ) as client:
        yield ApiActor(client)
