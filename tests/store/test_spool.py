"""A call's writes survive an outage, the end of the call and the death of its process."""

import asyncio
import sqlite3
import stat
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from livekit import api
from sqlalchemy import select

from dispatch.events import CallbackNeeded, MarkedUrgent
from dispatch.replay import replay_spool
from dispatch.spool import Spool
from dispatch.store import StoreSettings
from dispatch.store.accounts import Actor
from dispatch.store.call_writes import LATE_CANCELLATION_REASON
from dispatch.store.job_service import JobService
from dispatch.store.maintenance import close_stale_calls
from dispatch.store.queries import Queries
from dispatch.store.tables import EventRow
from dispatch.worker.unanswered import UNANSWERED_REASON, UnansweredCallMonitor
from dispatch.writes import UNSTORED_WRITE_REASON, Clip, Dispute
from tests.support.jobs import (
    FIELDS,
    NUMBER,
    CallRecordBuilder,
    get_board_jobs,
    make_location,
    mark_edited,
    run_maintenance_tasks,
)
from tests.support.server import wait_until
from tests.support.stored_call import NO_RETRIES, StoredTextCall, refuse_connections
from voice.events import CallerSaid

MOVE = "actually I'm at mile marker 52"
APOLOGY = "couldn't put that through"
BROWSER = {"resume_token": "secret"}
LOCATION = make_location().model_copy(
    update={"value": make_location().value | {"shoulder": "right", "state": "VA"}}
)
SHORT_TIMEOUTS = replace(NO_RETRIES, open_s=0.05, commit_s=0.05, close_s=0.05)
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
"""For a test whose SQL the other tests already run on PostgreSQL."""


async def dial_job(store, **info):
    """Return a call that has resumed a job, and has been asked whether there is anything else."""
    info = BROWSER | info
    CallRecordBuilder(store, **info).dispatch([LOCATION, *FIELDS[1:]]).end()
    call = await StoredTextCall.dial(store, **info)
    await call.send_heartbeat()
    return call


def create_job_service(call):
    return JobService(call.store.database, call.job.id, Actor("Desk 1", "dispatcher"))


def list_alarms(job, cause):
    return [alarm.detail for alarm in job.alarms if alarm.cause == cause]


def list_transcript(call):
    events = Queries(call.store.database).list_events(call.info.id)
    return [event.body["text"] for event in events if event.body["type"] == "caller_said"]


@pytest.fixture
def block_database(store, request):
    """Hold SQLite's write lock, or suspend PostgreSQL."""

    @contextmanager
    def hold_write_lock():
        with closing(sqlite3.connect(store.settings.url.database)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    if store.database.is_sqlite:
        return hold_write_lock
    return request.getfixturevalue("postgres").suspend


async def test_call_that_ends_while_database_is_blocked_becomes_card(store, block_database):
    with block_database():
        call = await StoredTextCall.dial(store, SHORT_TIMEOUTS)
        await call.share_location()
        assert await call.end() == "unsaved"
        assert store.spool.count_entries() > 0
    async with run_maintenance_tasks(store):
        await wait_until(lambda: not store.spool.list_paths())
    (card,) = get_board_jobs(store)
    assert (card.status, card.fields["location"].value["latitude"]) == ("call_back", 38.85)


async def test_blocked_database_gets_apology_and_no_job(store, block_database):
    call = await StoredTextCall.dial(store, SHORT_TIMEOUTS)
    await call.advance_to("location", read_back=True)
    with block_database():
        reply = await call.say("yes")
        assert await call.end() == "unsaved"
    assert APOLOGY in reply and "sent" not in reply and "call you back" not in reply
    assert not any(isinstance(event, CallbackNeeded) for event in call.page_events)
    replay_spool(store)
    assert (call.job.status, call.job.fields["location"].state) == ("call_back", "confirmed")


@sqlite_only
async def test_dispatch_that_commits_after_its_timeout_is_flagged(store, monkeypatch):
    call = await StoredTextCall.dial(store)
    await call.advance_to("location", read_back=True)
    has_started, may_commit, dispatch = threading.Event(), threading.Event(), store.dispatch

    def dispatch_late(*arguments):
        has_started.set()
        may_commit.wait()
        return dispatch(*arguments)

    timeouts, create_timeout = [], asyncio.timeout
    monkeypatch.setattr(store, "dispatch", dispatch_late)
    with monkeypatch.context() as context:
        context.setattr(
            asyncio, "timeout", lambda delay: timeouts.append(create_timeout(delay)) or timeouts[-1]
        )
        reply = asyncio.create_task(call.say("yes"))
        await asyncio.to_thread(has_started.wait)
    timeouts[-1].reschedule(0)
    assert APOLOGY in await reply
    may_commit.set()
    assert await call.end() == "dispatched"
    assert "did not go through" in list_alarms(call.job, "call_back")[0]


async def test_danger_amendment_and_cancellation_in_outage_reach_the_job(store, clock):
    moved, cancelled = await dial_job(store), await dial_job(store, resume_token="other")
    with refuse_connections(store):
        assert "nine one one" in await moved.say("the car is on fire")
        await moved.say(MOVE)
        assert APOLOGY in await moved.say("yes")
        await cancelled.say("cancel my request")
        reply = await cancelled.say("yes")
        assert APOLOGY in reply and "cancelled" not in reply
        assert [await moved.end(), await cancelled.end()] == ["unsaved", "unsaved"]
    reported_before = clock()
    clock.advance(hours=1)
    close_stale_calls(store.database)
    replay_spool(store)

    job = moved.job
    assert (job.fields["location"].value["mile_marker"], job.disputed) == (52, [])
    assert list_alarms(job, "urgent") == ['"the car is on fire"'] and list_alarms(job, "moved")
    assert "change did not go through" in job.callback_reason
    assert cancelled.job.status == "cancelled" and cancelled.job.stand_down
    assert max(line.at for line in job.history if line.action == "urgent") < reported_before
    with store.database.read() as session:
        assert max(session.scalars(select(EventRow.at))) < reported_before
    assert not job.live and store.spool.list_paths() == []


async def test_replay_is_exactly_once_and_skips_live_calls(store):
    call = await StoredTextCall.dial(store)
    await call.say("the car is on fire")
    (path,) = store.spool.list_paths()
    spooled = path.read_bytes()
    replay_spool(store)
    assert list_transcript(call) == []
    await call.send_heartbeat()
    assert b"fire" not in path.read_bytes()

    call.kill()
    for _ in range(2):  # as if the process had died between the commit and the truncation
        path.write_bytes(spooled)
        replay_spool(store)
    assert list_transcript(call) == ["the car is on fire"]
    assert len(list_alarms(call.job, "urgent")) == 1


KILLED_PROCESS = """
import os, sys
from datetime import UTC, datetime
from pathlib import Path
from dispatch.events import CallInfo, MarkedUrgent
from dispatch.spool import Spool, SpoolHeader, SpoolWriter
from dispatch.writes import SpoolEntry

now = datetime.now(UTC)
header = SpoolHeader(info=CallInfo(id="killed", channel="browser"), started_at=now)
writer = SpoolWriter(Spool(Path(sys.argv[1])), header)
writer.append(SpoolEntry(sequence=1, at=now, write=MarkedUrgent(reason="fire")))
print(flush=True)
sys.stdin.read()
"""


@sqlite_only
def test_file_of_killed_process_is_private_and_is_replayed(store, clock):
    command = [sys.executable, "-c", KILLED_PROCESS, store.spool.directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        replay_spool(store)
        assert (store.spool.list_call_ids(), get_board_jobs(store)) == ({"killed"}, [])
        process.kill()
    paths = (store.spool.directory, *store.spool.list_paths())
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600]
    replay_spool(store)
    clock.advance(seconds=11)
    close_stale_calls(store.database)
    (card,) = get_board_jobs(store)
    assert (card.status, list_alarms(card, "urgent")) == ("call_back", ["fire"])


@sqlite_only
async def test_call_closed_as_empty_is_listed_by_its_replay(store, clock):
    call = await StoredTextCall.dial(store)
    await call.say("hello")
    call.recorder.add_write(Clip(field="plate", pcm=np.ones(320, np.int16).tobytes()))
    call.kill()
    clock.advance(seconds=11)
    close_stale_calls(store.database)
    assert get_board_jobs(store) == []
    replay_spool(store)
    assert [(job.status, job.live) for job in get_board_jobs(store)] == [("call_back", False)]
    assert call.job.clips == ["plate"]


@pytest.mark.parametrize("damage", ["line", "header", "rejected entry"])
async def test_poison_entry_is_flagged_and_blocks_nothing(store, damage):
    call, later = await dial_job(store), await StoredTextCall.dial(store)
    call.recorder.add_write(CallerSaid(text="before"))
    path = store.spool.list_paths()[0]
    if damage == "rejected entry":
        call.recorder.add_write(Dispute(field="no such field"))
    else:
        with path.open("ab") as file:
            file.write(b'\n{"sequence": 9\xff')
    call.recorder.add_write(CallerSaid(text="after"))
    later.recorder.add_write(MarkedUrgent())
    call.kill()
    later.kill()
    if damage == "header":
        path.write_bytes(path.read_bytes()[5:])
    replay_spool(store)
    assert list_transcript(call)[-2:] == ["before", "after"]
    assert call.job.callback_reason == UNSTORED_WRITE_REASON
    assert later.job.urgent and store.spool.list_paths() == []


async def test_replay_does_not_restore_erased_data(store, clock):
    call = await dial_job(store)
    await call.say("the car is on fire")
    await call.say(MOVE)
    call.kill()
    clock.advance(seconds=11)
    close_stale_calls(store.database)
    service = create_job_service(call)
    service.update_progress(status="cleared")
    service.abandon_delivery()
    service.erase()
    replay_spool(store)
    job = call.job
    assert (job.fields, job.heard_fields, job.alarms, list_transcript(call)) == ({}, {}, [], [])
    assert store.spool.list_paths() == []


@pytest.mark.parametrize("author", ["dispatcher", "later call"])
@sqlite_only
async def test_replayed_amendment_does_not_undo_later_change(store, clock, author):
    call = await dial_job(store)
    with refuse_connections(store):
        await call.say(MOVE)
        await call.say("yes")
        await call.end()
    clock.advance(seconds=5)
    if author == "dispatcher":
        create_job_service(call).edit(mark_edited(make_location(60)), call.job.revision)
    else:  # on a machine with another spool
        store.amend(CallRecordBuilder(store, **BROWSER).id, [make_location(60)])
    replay_spool(store)
    assert call.job.fields["location"].value["mile_marker"] == 60
    assert call.job.heard_fields["location"].value["mile_marker"] == 52


@sqlite_only
async def test_replayed_cancellation_does_not_undo_later_assignment(store):
    call = await dial_job(store)
    with refuse_connections(store):
        await call.say("cancel my request")
        await call.end("yes")
    create_job_service(call).update_progress(truck="Truck 7")
    replay_spool(store)
    assert call.job.status == "assigned"
    assert list_alarms(call.job, "call_back") == [LATE_CANCELLATION_REASON]


@sqlite_only
async def test_redial_stores_the_spooled_call_before_it(store):
    with refuse_connections(store):
        first = await StoredTextCall.dial(store, **BROWSER)
        await first.advance_to("problem")
        await first.end(is_deliberate=False)
    second = await StoredTextCall.dial(store, **BROWSER)
    assert second.topic == "problem"
    await second.end()
    replay_spool(store)
    assert len(get_board_jobs(store)) == 1 and list_transcript(first).count("yes") == 1


@sqlite_only
@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        (["cancel my request"], "Caller wants to cancel an earlier request"),
        (["cancel my request", "123456#"], "Caller wants to cancel request 123456"),
        (["I called earlier"], "Caller is asking about an earlier request"),
    ],
)
async def test_hang_up_before_a_join_in_outage_flags_the_resumed_job(store, turns, expected):
    CallRecordBuilder(store, **BROWSER).dispatch().end()
    with refuse_connections(store):
        call = await StoredTextCall.dial(store, **BROWSER)
        for turn in turns:
            await call.say(turn)
        await call.end()
    replay_spool(store)
    (reason,) = list_alarms(call.job, "call_back")
    assert call.job.status == "received" and reason.startswith(expected)


@sqlite_only
async def test_ended_calls_leave_no_files(store):
    committed, killed = await StoredTextCall.dial(store), await StoredTextCall.dial(store)
    await committed.end()
    killed.kill()
    (path,) = store.spool.list_paths()
    path.write_bytes(b"")  # as on a full disk
    replay_spool(store)
    assert list(store.spool.directory.glob("0*")) == []


@sqlite_only
async def test_call_is_stored_when_spool_cannot_be_written(store, tmp_path):
    (tmp_path / "file").touch()
    store.spool = Spool(tmp_path / "file" / "spool")
    call = await dial_job(store)
    assert (await call.end(), call.job.status) == ("dispatched", "received")
    assert not store.spool.is_writable()


@sqlite_only
async def test_entry_from_a_clock_that_stepped_back_is_not_in_the_future(store, clock):
    call = await StoredTextCall.dial(store)
    await call.say("the car is on fire")
    call.kill()
    clock.offset -= timedelta(hours=1)
    replay_spool(store)
    assert call.job.alarms[0].raised_at <= clock()


@sqlite_only
async def test_unanswered_call_in_outage_becomes_one_card(store):
    caller = api.ParticipantInfo(sid="PA_1/2", attributes={"sip.phoneNumber": NUMBER})
    with refuse_connections(store):
        for _ in range(2):  # each full worker finds the caller
            await UnansweredCallMonitor(None, store)._create_card(caller)
    replay_spool(store)
    (card,) = get_board_jobs(store)
    assert (card.caller_id, list_alarms(card, "new_card")) == (NUMBER, [UNANSWERED_REASON])


def test_each_database_has_its_own_spool(tmp_path):
    urls = ["postgresql://a:b@db/one", "postgresql://a:b@db/two", f"sqlite:///{tmp_path}/a.db"]
    paths = [StoreSettings(database_url=url, spool_directory=tmp_path).spool_path for url in urls]
    assert len(set(paths)) == 3 and {path.parent for path in paths} == {tmp_path}
    rotated = StoreSettings(database_url="postgresql://a:c@db/one", spool_directory=tmp_path)
    assert rotated.spool_path == paths[0]
    assert StoreSettings(database_url=urls[2]).spool_path == tmp_path / "a.db-spool"
