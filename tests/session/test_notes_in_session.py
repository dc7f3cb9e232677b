"""Notes and a wrong number, from the caller's speech to the store and the webhook."""

from contextlib import closing

import pytest

from dispatch.store import Store, StoreSettings
from dispatch.store.counts import collect_counts
from dispatch.store.queries import Queries
from tests.support.jobs import (
    FIELDS,
    SECRET,
    CallRecordBuilder,
    advance_until,
    get_board_jobs,
    make_field,
    run_maintenance_tasks,
)
from tests.support.session import start_session
from tests.support.webhook_receiver import run_receiver

STORED_NOTE = "I have a dog with me."
SPOKEN_NOTE = "Please tell the driver to call when he gets here."
BROWSER = {"resume_token": "a-long-secret-of-this-browser"}


@pytest.fixture
def receiver():
    with run_receiver() as server:
        server.start()
        yield server


@pytest.fixture
def store(tmp_path, receiver):
    settings = StoreSettings(
        database_url=f"sqlite:///{tmp_path}/a.db", webhook_url=receiver.url, webhook_secret=SECRET
    )
    with closing(Store.open(settings)) as opened:
        yield opened


async def list_delivered_notes(store, receiver):
    async with run_maintenance_tasks(store):
        await advance_until(lambda: collect_counts(store.database).undelivered == 0)
    assert not any(message["data"]["disputed"] for message in receiver.accepted)
    return [(m["type"], m["data"]["fields"]["notes"]["value"]) for m in receiver.accepted]


def create_job_with_note(store):
    fields = [*FIELDS, make_field("notes", STORED_NOTE)]
    return CallRecordBuilder(store, **BROWSER).dispatch(fields).end()


async def test_resumed_call_appends_a_note_to_the_dispatched_job(store, receiver):
    caller = create_job_with_note(store)
    async with start_session(store, info=BROWSER) as session:
        await session.answer(SPOKEN_NOTE)
        assert session.last_question.topic == "anything_else"
    assert await list_delivered_notes(store, receiver) == [
        ("job.created", STORED_NOTE),
        ("job.amended", f"{STORED_NOTE} {SPOKEN_NOTE}"),
    ]
    assert caller.job.callback_reason is None and "notes" in caller.job.clips


async def test_note_given_before_a_join_reaches_the_job_once(store, receiver):
    caller = create_job_with_note(store)
    async with start_session(store, info={"caller_id": "+12025550147"}) as session:
        await session.answer("yes")
        await session.answer(SPOKEN_NOTE)
        await session.answer("I'm calling about my earlier request")
        assert session.last_question.topic == "reference"
        for key in caller.reference:
            session.call.press_key(key)
        assert "found your request" in await session.wait_for_reply()
    assert await list_delivered_notes(store, receiver) == [
        ("job.created", STORED_NOTE),
        ("job.amended", f"{STORED_NOTE} {SPOKEN_NOTE}"),
    ]


async def test_wrong_number_leaves_no_card_and_no_message(store):
    async with start_session(store, info={"caller_id": "+12025550147"}) as session:
        await session.say("Sorry, I dialed the wrong number.")
        assert await session.wait_for_end() == "cancelled"
    (request,) = Queries(store.database).list_jobs("closed")
    assert (request.status, request.fields, request.delivery) == ("cancelled", {}, "none")
    assert not (request.callback_reason or request.stand_down or get_board_jobs(store))
