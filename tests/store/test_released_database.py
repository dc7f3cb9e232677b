"""Compatibility with a database written by the release at commit f93abb1.

`released/database.sql` is a dump of what that release's dialogue, session, store and API wrote.
`released/api.json` holds that API's responses (only the ids, for job lists), the time of the dump,
and the test credentials. Never regenerate them: a format change needs a migration instead.
"""

import io
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile
from fastapi import FastAPI
from fastapi.testclient import TestClient
from pydantic import TypeAdapter
from sqlalchemy import select

from dispatch.events import CallEvent, Dispatched
from dispatch.store import Store, StoreSettings
from dispatch.store.counts import collect_counts
from dispatch.store.retention import delete_expired_data
from dispatch.store.tables import CallRow, EventRow, RequestRow
from frontend import board
from tests.support.dialogue import DialogueHarness
from tests.support.jobs import (
    NUMBER,
    SECRET,
    CallRecordBuilder,
    advance_until,
    run_maintenance_tasks,
)
from tests.support.server import BOARD_TOKEN
from tests.support.session import start_session

FIXTURE_DIRECTORY = Path(__file__).parent / "released"
RELEASED = json.loads((FIXTURE_DIRECTORY / "api.json").read_text())
JOB_IDS = RELEASED["job_ids"]


@pytest.fixture
def released_rows(tmp_path):
    """Restore the dump, and return its event and outbox bodies before any migration."""
    with closing(sqlite3.connect(tmp_path / "roadside.db")) as connection:
        connection.executescript((FIXTURE_DIRECTORY / "database.sql").read_text())
        return {
            table: {
                row_id: json.loads(body)
                for row_id, body in connection.execute(f"SELECT id, body FROM {table}")
            }
            for table in ("events", "outbox")
        }


@pytest.fixture
def store(released_rows, tmp_path, receiver, clock):
    clock.offset = datetime.fromisoformat(RELEASED["now"]) - datetime.now(UTC)
    settings = StoreSettings(
        database_url=f"sqlite:///{tmp_path}/roadside.db",
        webhook_url=receiver.url,
        webhook_secret=SECRET,
    )
    with closing(Store.open(settings)) as store:
        store.database.now = clock
        yield store


@pytest.fixture
def client(store, monkeypatch):
    monkeypatch.setenv("ROADSIDE_BOARD_TOKEN", BOARD_TOKEN)
    app = FastAPI()
    board.mount(app, store)
    with TestClient(app) as client:
        yield client


def get_with_api_key(client, path):
    headers = {"Authorization": f"Bearer {RELEASED['api_key']}"}
    return client.get(path, headers=headers).raise_for_status()


def get_released_job(label):
    return RELEASED["responses"][f"/api/jobs/{JOB_IDS[label]}"]


def drop_new_keys(actual, released):
    """Return `actual` without the keys that `released` lacks, at any depth."""
    if isinstance(actual, dict) and isinstance(released, dict):
        return {key: drop_new_keys(actual[key], released[key]) for key in released if key in actual}
    if isinstance(actual, list) and isinstance(released, list) and len(actual) == len(released):
        return list(map(drop_new_keys, actual, released, strict=True))
    return actual


def get_field_values(job):
    return {name: field["value"] for name, field in job["fields"].items()}


def test_api_responses_match_on_every_released_key(client):
    for path, expected in RELEASED["responses"].items():
        assert drop_new_keys(get_with_api_key(client, path).json(), expected) == expected, path


def test_every_stored_event_parses_without_loss(released_rows):
    adapter = TypeAdapter(CallEvent)
    bodies = released_rows["events"].values()
    assert len({body["type"] for body in bodies}) == 14
    for body in bodies:
        assert drop_new_keys(adapter.validate_python(body).model_dump(mode="json"), body) == body


def test_clip_decodes_to_stored_samples(client):
    response = get_with_api_key(client, f"/api/jobs/{JOB_IDS['en_route']}/fields/plate/audio")
    samples, sample_rate = soundfile.read(io.BytesIO(response.content), dtype="int16")
    assert sample_rate == 16_000
    np.testing.assert_array_equal(samples, np.arange(-8000, 8000, 100))


def test_password_and_session_cookies_authenticate(client):
    assert client.get("/api/session").status_code == 401
    # Desk 1 signed in with an account, and Desk 2 with the shared token.
    for name, cookie in RELEASED["cookies"].items():
        response = client.get("/api/session", headers={"Cookie": f"roadside_board={cookie}"})
        assert response.raise_for_status().json()["name"] == name
    credentials = {"name": "Desk 1", "token": RELEASED["password"]}
    assert client.post("/api/session", json=credentials).status_code == 200


def test_edit_conflicts_only_with_stored_field_revision(client):
    client.post("/api/session", json={"name": "Desk 1", "token": RELEASED["password"]})
    path, job = f"/api/jobs/{JOB_IDS['disputed']}/fields/vehicle", get_released_job("disputed")
    value = {"color": "red", "make": "Honda", "model": "Civic"}
    assert client.put(path, json={"value": value, "revision": 1}).status_code == 409
    response = client.put(path, json={"value": value, "revision": job["revision"]})
    assert response.raise_for_status().json()["disputed"] == []


async def test_queued_webhook_messages_are_delivered_unchanged(
    store, released_rows, receiver, clock
):
    receiver.start()
    clock.advance(minutes=1)  # past the backoff of the message that has already failed
    async with run_maintenance_tasks(store):
        await advance_until(lambda: collect_counts(store.database).undelivered == 0)

    expected = {key: body | {"id": key} for key, body in released_rows["outbox"].items()}
    assert {message["id"]: message for message in receiver.accepted} == expected
    assert receiver.list_event_types(JOB_IDS["disputed"]) == ["job.created", "job.disputed"]


def test_dialogue_resumes_job_with_every_field(store):
    released = get_released_job("en_route")
    request = store.join(CallRecordBuilder(store).id, released["reference"], NUMBER)
    harness = DialogueHarness(request)

    expected = get_field_values(released)
    assert len(expected) == 8
    assert {name: harness.get_field(name).value for name in expected} == expected
    references = [event.reference for event in harness.events if isinstance(event, Dispatched)]
    assert references == [released["reference"]]


async def test_session_resumes_card_and_dispatches_it(store, client):
    info = {"resume_token": RELEASED["resume_tokens"]["call_back"]}
    expected = get_field_values(get_released_job("call_back"))
    async with start_session(store, info=info, ask_name=False) as session:
        assert {name: session.get_field(name).value for name in expected} == expected
        await session.advance_to("anything_else")

    job = get_with_api_key(client, f"/api/jobs/{JOB_IDS['call_back']}").json()
    assert (job["status"], job["callback_reason"], len(job["calls"])) == ("received", None, 2)
    for name in ("callback", "location"):
        assert drop_new_keys(job["fields"][name]["value"], expected[name]) == expected[name]
    assert job["fields"]["location"]["state"] == "confirmed"


def test_default_retention_never_deletes_released_transcripts(store, clock):
    # A call in which nothing was heard is unlisted, and the release deleted it after a day too.
    query = select(EventRow.id).join(CallRow).join(RequestRow).where(RequestRow.listed)
    with store.database.read() as session:
        expected_ids = set(session.scalars(query))
    clock.advance(days=1000)
    delete_expired_data(store.database, store.settings)
    with store.database.read() as session:
        assert set(session.scalars(select(EventRow.id))) == expected_ids != set()
