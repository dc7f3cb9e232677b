from contextlib import closing

import pytest
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi.testclient import TestClient

from dispatch.store import Store, StoreSettings
from frontend.board import mount
from frontend.board.routes import PAGE_PATH
from frontend.middleware import SecurityMiddleware
from frontend.settings import WebSettings
from tests.support.jobs import Clock
from tests.support.server import long_timeouts  # noqa: F401


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(tmp_path, clock):
    with closing(Store.open(StoreSettings(database_url=f"sqlite:///{tmp_path}/a.db"))) as opened:
        opened.database.now = clock
        yield opened


@pytest.fixture
def worker_store(store, clock):
    """A second connection to the same database, like a worker process's."""
    with closing(Store.open(store.settings)) as opened:
        opened.database.now = clock
        yield opened


@pytest.fixture
def app(store):
    """The board with the real security middleware, without the playground and its models."""
    app = FastAPI(openapi_url="/api/openapi.json")
    app.state.notices = mount(app, store)
    app.mount("/static", StaticFiles(directory=PAGE_PATH.parents[1]))
    app.add_middleware(SecurityMiddleware, settings=WebSettings())
    return app


@pytest.fixture
def token(app):
    return app.state.notices[0].split()[-1]


@pytest.fixture
def anonymous_client(app):
    with TestClient(app, base_url="http://localhost") as client:
        yield client


@pytest.fixture
def client(app, token):
    with TestClient(app, base_url="http://localhost") as client:
        client.post("/api/session", json={"name": "Desk 1", "token": token}).raise_for_status()
        yield client
