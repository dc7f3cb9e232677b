import re

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from sqlalchemy import text
from starlette.websockets import WebSocketDisconnect
from typer.testing import CliRunner

from dispatch.replay import replay_spool
from dispatch.spool import SpoolHeader, SpoolWriter
from dispatch.writes import SpoolEntry
from frontend.board import dispatchers, live, mount
from tests.support.jobs import CallRecordBuilder
from tests.support.outages import fill_disk
from tests.support.server import wait_until
from voice.errors import UserError
from voice.events import CallerSaid

LIVE_URL = "ws://localhost/api/live"
PUBLIC_ROUTES = {("post", "/api/session"), ("delete", "/api/session"), ("get", "/api/fields")}


def make_bearer_header(secret):
    return {"authorization": f"Bearer {secret}"}


@pytest.fixture
def run_command(store, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", store.settings.database_url)
    runner = CliRunner()
    return lambda *arguments: runner.invoke(
        dispatchers.app, arguments, catch_exceptions=False
    ).stdout.strip()


def test_non_public_routes_return_401_without_valid_credentials(app, anonymous_client, store):
    caller = CallRecordBuilder(store).dispatch()
    path_parameters = {
        "job": caller.reference,
        "call_id": caller.id,
        "field": "plate",
        "alarm_id": 1,
    }
    routes = [
        (method, path) for path, methods in app.openapi()["paths"].items() for method in methods
    ]
    routes = [route for route in routes if route not in PUBLIC_ROUTES]
    assert len(routes) >= 19
    for method, path in routes:
        for headers in ({}, make_bearer_header("guess"), {"cookie": "roadside_board=guess"}):
            response = anonymous_client.request(
                method, path.format(**path_parameters), headers=headers
            )
            assert response.status_code == 401, (method, path)
    with (
        anonymous_client.websocket_connect(LIVE_URL) as socket,
        pytest.raises(WebSocketDisconnect) as closed,
    ):
        socket.receive_json()
    assert closed.value.code == 4401


def test_generated_token_works_for_sign_in_and_as_bearer(anonymous_client, token, clock):
    assert anonymous_client.get("/api/jobs", headers=make_bearer_header(token)).json() == []
    assert (
        anonymous_client.post("/api/session", json={"name": "A", "token": "é"}).status_code == 401
    )
    assert (
        anonymous_client.post("/api/session", json={"name": "caller", "token": token}).status_code
        == 422
    )

    response = anonymous_client.post(
        "/api/session", json={"name": " Desk  1 ", "token": f"{token}\n"}
    )
    assert response.json()["name"] == "Desk 1"
    assert re.search("HttpOnly.*SameSite=strict", response.headers["set-cookie"])
    assert anonymous_client.get("/api/jobs").status_code == 200
    clock.advance(hours=17)
    assert anonymous_client.get("/api/jobs").status_code == 401


def test_sign_out_invalidates_cookie(client, anonymous_client):
    anonymous_client.cookies.update(client.cookies)
    client.delete("/api/session")
    assert anonymous_client.get("/api/jobs").status_code == 401


def test_named_dispatcher_requires_own_password_until_removed(anonymous_client, token, run_command):
    password = run_command("add", "Night desk")
    for name, secret, status in (
        ("night DESK", token, 401),
        ("Day desk", password, 401),
        ("night DESK", password, 200),
    ):
        response = anonymous_client.post("/api/session", json={"name": name, "token": secret})
        assert response.status_code == status
    assert response.json()["name"] == "Night desk"
    with pytest.raises(UserError, match="exists already"):
        run_command("add", "night desk")

    with anonymous_client.websocket_connect(LIVE_URL) as socket, pytest.raises(WebSocketDisconnect):
        assert socket.receive_json()["changed"] == []
        run_command("remove", "Night desk")
        for _ in range(100):
            socket.receive_json()
    assert anonymous_client.get("/api/jobs").status_code == 401


def test_api_key_reports_progress_until_removed(anonymous_client, store, run_command):
    key, caller = run_command("key", "Fleet"), CallRecordBuilder(store).dispatch()
    assert run_command("list") == "Fleet\tAPI key"
    caller.create_job_service().claim()
    report = {"status": "en_route", "truck": "Truck 7", "minutes_away": 25}
    job = anonymous_client.patch(
        f"/api/jobs/{caller.reference}", json=report, headers=make_bearer_header(key)
    ).json()
    assert (job["claimed_by"], job["history"][-1]["actor"]) == ("Desk 1", "Fleet")
    assert store.heartbeat(caller.id).job.minutes_away == 25
    assert (
        anonymous_client.post("/api/session", json={"name": "Fleet", "token": key}).status_code
        == 401
    )
    run_command("remove", "Fleet")
    assert anonymous_client.get("/api/jobs", headers=make_bearer_header(key)).status_code == 401


@pytest.mark.parametrize(("setting", "status"), [("a-long-chosen-token", 200), ("off", 401)])
def test_configured_token_is_not_printed_and_off_is_not_accepted(
    store, monkeypatch, setting, status
):
    monkeypatch.setenv("ROADSIDE_BOARD_TOKEN", setting)
    app = FastAPI()
    assert setting not in " ".join(mount(app, store))
    assert (
        TestClient(app).get("/api/jobs", headers=make_bearer_header(setting)).status_code == status
    )


def test_short_token_raises_user_error(store, monkeypatch):
    monkeypatch.setenv("ROADSIDE_BOARD_TOKEN", "letmein")
    with pytest.raises(UserError, match="ROADSIDE_BOARD_TOKEN: use at least 16"):
        mount(FastAPI(), store)


def test_sessions_survive_restart_unless_token_is_disabled(
    client, anonymous_client, store, run_command, monkeypatch
):
    anonymous_client.post(
        "/api/session", json={"name": "Named", "token": run_command("add", "Named")}
    )
    for setting, expected in (("", [200, 200]), ("off", [401, 200])):
        monkeypatch.setenv("ROADSIDE_BOARD_TOKEN", setting)
        restarted = FastAPI()
        mount(restarted, store)
        browsers = [
            TestClient(restarted, cookies=dict(browser_client.cookies))
            for browser_client in (client, anonymous_client)
        ]
        assert [browser.get("/api/jobs").status_code for browser in browsers] == expected


def sign_in(app, name, secret, address="192.0.2.1"):
    """Return a browser at `address`, and the response to its sign-in."""
    browser = TestClient(app, base_url="http://localhost", client=(address, 50_000))
    return browser, browser.post("/api/session", json={"name": name, "token": secret})


def start_other_server(store, cookies):
    """Mount the board again, as a restart or a second process does, and return a browser on it."""
    app = FastAPI()
    mount(app, store)
    return TestClient(app, base_url="http://localhost", cookies=dict(cookies))


def read_until_closed(socket):
    """Return the close code and reason, and the jobs that arrived before them."""
    jobs = []
    with pytest.raises(WebSocketDisconnect) as closed:
        for _ in range(10_000):
            jobs += socket.receive_json()["changed"]
    return closed.value.code, closed.value.reason, jobs


@pytest.mark.parametrize("cause", ["sign_out", "removal", "next_sign_in", "expiry"])
def test_end_of_sign_in_closes_its_sockets_in_every_process(
    client, worker_store, token, clock, run_command, monkeypatch, cause
):
    monkeypatch.setattr(live, "POLL_INTERVAL_S", 0.01)
    other_tab = start_other_server(worker_store, client.cookies)
    with (
        client.websocket_connect(LIVE_URL) as first,
        other_tab.websocket_connect(LIVE_URL) as second,
    ):
        assert first.receive_json()["changed"] == second.receive_json()["changed"] == []
        {
            "sign_out": lambda: client.delete("/api/session"),
            "removal": lambda: run_command("remove", "desk 1"),
            "next_sign_in": lambda: client.post("/api/session", json={"name": "B", "token": token}),
            "expiry": lambda: clock.advance(hours=16),
        }[cause]()
        CallRecordBuilder(worker_store).dispatch()
        reason = "Your sign-in has expired." if cause == "expiry" else "You have been signed out."
        assert read_until_closed(first) == read_until_closed(second) == (4401, reason, [])
    assert other_tab.get("/api/jobs").status_code == 401


def test_stale_tab_cannot_act_as_or_sign_out_next_user(client, store, token):
    caller = CallRecordBuilder(store).dispatch()
    stale_id = client.get("/api/session").json()["sign_in_id"]
    next_user = client.post("/api/session", json={"name": "Desk 2", "token": token}).json()
    claim_path, stale_headers = f"/api/jobs/{caller.job_id}/claim", {"X-Sign-In": stale_id}
    assert client.put(claim_path, json={}, headers=stale_headers).status_code == 401
    with client.websocket_connect(f"{LIVE_URL}?sign_in={stale_id}") as socket:
        assert read_until_closed(socket)[::2] == (4401, [])
    assert client.delete("/api/session", headers=stale_headers).status_code == 204
    response = client.put(claim_path, json={}, headers={"X-Sign-In": next_user["sign_in_id"]})
    assert response.json()["claimed_by"] == "Desk 2"


def test_offline_sign_out_marker_blocks_cookie_until_it_is_revoked(client, anonymous_client):
    anonymous_client.cookies.update(client.cookies)
    client.cookies.set("roadside_signed_out", "1")
    assert client.get("/api/jobs").status_code == 401
    client.delete("/api/session")
    assert anonymous_client.get("/api/jobs").status_code == 401


@pytest.mark.parametrize("setting", ["off", "a-long-chosen-token"])
def test_token_sign_in_stays_ended_when_setting_is_reverted(client, store, monkeypatch, setting):
    for value in (setting, ""):
        monkeypatch.setenv("ROADSIDE_BOARD_TOKEN", value)
        assert start_other_server(store, client.cookies).get("/api/jobs").status_code == 401


def test_token_sign_in_is_listed_until_removed(client, run_command):
    assert run_command("list") == "Desk 1\tsigned in with the token"
    run_command("remove", "Desk 1")
    assert run_command("list") == ""
    with pytest.raises(UserError, match="no dispatcher"):
        run_command("remove", "Desk 1")


async def test_sign_in_and_sign_out_work_on_full_disk_and_are_stored_later(
    client, anonymous_client, store, worker_store, token
):
    signed_out_cookies = dict(client.cookies)
    with fill_disk(store.database):
        anonymous_client.post("/api/session", json={"name": "Desk 2", "token": token})
        assert anonymous_client.get("/api/jobs").status_code == 200
        assert client.delete("/api/session").status_code == 204
        client.cookies.update(signed_out_cookies)
        assert client.get("/api/jobs").status_code == 401
        browsers = [start_other_server(worker_store, c.cookies) for c in (anonymous_client, client)]
        assert browsers[0].get("/api/jobs").status_code == 401
    await wait_until(lambda: [b.get("/api/jobs").status_code for b in browsers] == [200, 401])


def test_unsaved_sign_in_ends_when_its_account_is_replaced(app, store, run_command):
    password = run_command("add", "Night desk")
    with fill_disk(store.database):
        browser, _ = sign_in(app, "Night desk", password)
        assert browser.get("/api/jobs").status_code == 200
        run_command("remove", "Night desk")
        assert browser.get("/api/jobs").status_code == 401
    sign_in(app, "Night desk", run_command("add", "Night desk"))
    assert browser.get("/api/jobs").status_code == 401


def test_failed_sign_ins_limit_only_new_sign_ins_from_that_client(app, token, advance_monotonic):
    dispatcher, _ = sign_in(app, "Desk 1", token)
    responses = [sign_in(app, "Desk 2", f"guess {index}")[1] for index in range(12)]
    assert [response.status_code for response in responses] == [401] * 10 + [429] * 2
    assert sign_in(app, "Desk 2", token)[1].status_code == 429
    assert dispatcher.get("/api/jobs").status_code == 200
    assert sign_in(app, "Desk 2", token, "192.0.2.2")[1].status_code == 200
    advance_monotonic(int(responses[-1].headers["retry-after"]))
    assert sign_in(app, "Desk 2", token)[1].status_code == 200


def test_guessed_bearers_limit_board_token_but_no_api_key(
    anonymous_client, token, run_command, advance_monotonic
):
    def get_status(secret):
        return anonymous_client.get("/api/jobs", headers=make_bearer_header(secret)).status_code

    assert [get_status(f"guess{index}") for index in range(11)] == [401] * 10 + [429]
    assert (get_status(token), get_status(run_command("key", "Fleet"))) == (429, 200)


def test_live_socket_streams_watched_job_and_rejects_other_messages(client, store):
    caller = CallRecordBuilder(store).dispatch().end()
    caller.create_job_service().update_progress(status="cleared")
    with client.websocket_connect(LIVE_URL) as socket:
        assert socket.receive_json()["changed"] == []
        socket.send_json({"watch": [caller.job_id]})
        while not (jobs := socket.receive_json()["changed"]):
            pass
        assert [job["id"] for job in jobs] == [caller.job_id]
        socket.send_json({"watch": caller.job_id})
        assert read_until_closed(socket)[0] == 1003


def test_erase_route_answers_202_until_erasure_is_complete(client, store):
    caller = CallRecordBuilder(store).dispatch().end()
    caller.create_job_service().update_progress(status="cleared")
    with store.database.read() as backup_session:
        backup_session.execute(text("SELECT * FROM requests"))
        response = client.delete(f"/api/jobs/{caller.job_id}")
        assert (response.status_code, response.json()["erasure_pending"]) == (202, True)
    response = client.delete(f"/api/jobs/{caller.job_id}")
    assert (response.status_code, response.json()["erasure_pending"]) == (200, False)


def test_erasure_is_pending_until_spooled_speech_is_discarded(client, store):
    caller = CallRecordBuilder(store).dispatch().end()
    caller.acknowledge_alarms().create_job_service().update_progress(status="cleared")
    now = store.database.now()
    writer = SpoolWriter(store.spool, SpoolHeader(info=caller.info, started_at=now))
    writer.append(SpoolEntry(sequence=1000, at=now, write=CallerSaid(text="by the water tower")))
    writer.close(is_committed=False)
    assert client.delete(f"/api/jobs/{caller.job_id}").status_code == 202
    replay_spool(store)
    assert client.delete(f"/api/jobs/{caller.job_id}").status_code == 200
    paths = [path for path in store.spool.directory.parent.rglob("*") if path.is_file()]
    assert paths and not any(b"water tower" in path.read_bytes() for path in paths)
