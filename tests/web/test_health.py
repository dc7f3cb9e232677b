import sqlite3
from contextlib import closing

from dispatch.spool import Spool
from dispatch.store import Store, StoreSettings
from frontend import health
from tests.support.server import wait_until
from tests.support.stored_call import StoredTextCall, refuse_connections


async def test_health_reports_locked_store_and_backlog(site, tmp_path, monkeypatch):
    monkeypatch.setattr(health, "CACHE_S", 0)
    path = tmp_path / "roadside.db"
    response = await site.http.get("/healthz")
    expected = {"status": "ok", "calls": 0, "store": "ok", "spool": "ok", "spool_backlog": 0}
    assert (response.status_code, response.json()) == (200, expected)

    store = Store.open(StoreSettings(database_url=f"sqlite:///{path}"))
    with closing(store), refuse_connections(store):
        await (await StoredTextCall.dial(store)).end()

    async def get_backlog_response():
        response = await site.http.get("/healthz")
        return response.json()["spool_backlog"] > 0 and response

    with closing(sqlite3.connect(path)) as connection, monkeypatch.context() as context:
        context.setattr(health, "PROBE_TIMEOUT_S", 0.01)
        connection.execute("BEGIN IMMEDIATE")
        response = await wait_until(get_backlog_response)
    assert (response.status_code, response.json()["store"]) == (503, "unavailable")
    assert (await site.http.get("/healthz")).status_code == 200

    monkeypatch.setattr(Spool, "is_writable", lambda spool: False)
    response = await site.http.get("/healthz")
    assert (response.status_code, response.json()["spool"]) == (503, "unavailable")
