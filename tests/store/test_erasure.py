import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dispatch.store import Store
from dispatch.store.erasure import complete_erasures
from tests.support.jobs import (
    FIELDS,
    CallRecordBuilder,
    advance_until,
    make_field,
    run_maintenance_tasks,
)

CALLER_ID = "+12025550199"
PLATE = make_field("plate", "7KBD219")


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"webhook_url": None})


def create_finished_job(store, **info):
    caller = CallRecordBuilder(store, **info).dispatch().end()
    caller.create_job_service().update_progress(status="cleared")
    return caller


def create_card(store, *fields, **info):
    return CallRecordBuilder(store, **info).record_fields(PLATE, *fields).end("callback")


def close_card(card):
    card.create_job_service().update_progress(status="cancelled")
    return card


def get_state(caller):
    job = caller.job
    return "kept" if job.fields else "erased", "pending" if job.erasure_pending else "settled"


def is_plate_on_disk(store):
    path = Path(store.settings.url.database)
    return any(
        b"7KBD219" in file.read_bytes()
        for file in path.parent.glob(f"{path.name}*")
        if file.is_file()
    )


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_erasure_blocked_by_reader_is_pending_and_completes_after_restart(store):
    caller = create_finished_job(store)
    with closing(sqlite3.connect(store.settings.url.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM requests").fetchall()
        caller.create_job_service().erase()
        complete_erasures(store.database)
        assert get_state(caller) == ("erased", "pending")
        assert is_plate_on_disk(store)
        reader.execute("COMMIT")
        # The reader stays connected, so no final close checkpoints the log.
        with closing(Store.open(store.settings)) as restarted:
            async with run_maintenance_tasks(restarted):
                await advance_until(lambda: not caller.job.erasure_pending)
            assert not is_plate_on_disk(store)


def test_erasure_covers_closed_cards_of_same_caller_only(store):
    callback = FIELDS[-1]
    own_cards = [
        close_card(create_card(store, resume_token="browser")),
        close_card(create_card(store, caller_id=CALLER_ID)),
        close_card(create_card(store, caller_id=callback.value)),
        close_card(create_card(store, callback)),
    ]
    others = [
        close_card(create_card(store, caller_id="+12025550100", resume_token="other browser")),
        close_card(create_card(store, make_field("name", callback.value))),
        create_finished_job(store, caller_id=CALLER_ID),
    ]
    caller = create_finished_job(store, caller_id=CALLER_ID, resume_token="browser")
    caller.create_job_service().erase()
    assert [get_state(erased) for erased in (caller, *own_cards)] == [("erased", "settled")] * 5
    assert [get_state(other) for other in others] == [("kept", "settled")] * 3


def test_erasures_wait_for_open_card_until_it_is_closed(store):
    card = create_card(store, caller_id=CALLER_ID)
    callers = [create_finished_job(store, caller_id=CALLER_ID) for _ in range(2)]
    for caller in callers:
        caller.create_job_service().erase()
    assert get_state(card) == ("kept", "pending")
    assert [get_state(caller) for caller in callers] == [("erased", "pending")] * 2
    close_card(card)
    complete_erasures(store.database)
    assert [get_state(request) for request in (card, *callers)] == [("erased", "settled")] * 3


def test_card_that_becomes_job_is_released_from_erasure(store):
    live_call = CallRecordBuilder(store, caller_id=CALLER_ID)
    caller = create_finished_job(store, caller_id=CALLER_ID)
    caller.create_job_service().erase()
    assert get_state(caller) == ("erased", "pending")
    live_call.dispatch()
    complete_erasures(store.database)
    assert (get_state(live_call), get_state(caller)) == (("kept", "settled"), ("erased", "settled"))
