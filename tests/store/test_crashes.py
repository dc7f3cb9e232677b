import asyncio
import os
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

from sqlalchemy import select

from dispatch.store.counts import collect_counts
from dispatch.store.maintenance import close_stale_calls
from dispatch.store.tables import CallRow
from tests.support.dialogue import DialogueHarness
from tests.support.jobs import (
    SECRET,
    CallRecordBuilder,
    advance_until,
    get_board_jobs,
    run_maintenance_tasks,
)

KILL_COUNT = 50


async def test_killed_workers_neither_lose_nor_duplicate_announced_jobs(store, receiver, clock):
    receiver.start()
    variables = {
        "DATABASE_URL": store.settings.database_url,
        "ROADSIDE_WEBHOOK_URL": receiver.url,
        "ROADSIDE_WEBHOOK_SECRET": SECRET,
    }
    result = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-m", "tests.store.crash_driver", str(KILL_COUNT)],
        cwd=Path(__file__).parents[2],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    log = [entry.split() for entry in result.stdout.splitlines()]
    delivered_by_workers = len(receiver.accepted)
    clock.advance(minutes=KILL_COUNT + 1)
    async with run_maintenance_tasks(store):
        await advance_until(lambda: collect_counts(store.database).undelivered == 0)
        await advance_until(lambda: not collect_counts(store.database).live_by_channel)

    board = {job.id: job for job in get_board_jobs(store)}
    jobs = {job.reference: job for job in board.values() if job.reference}
    with store.database.read() as session:
        calls = session.scalars(select(CallRow)).all()
    assert log.count(["killed"]) == KILL_COUNT
    assert sum(call.outcome is None for call in calls) >= 10, "too few kills occurred during a call"
    assert delivered_by_workers > 0, "no worker delivered a message before its kill"

    announced = {entry[2] for entry in log if entry[0] == "announced"}
    assert announced and announced <= set(jobs)
    requests_by_driver = defaultdict(set)
    for call in calls:
        if call.request_id in board:
            requests_by_driver[call.token_hash].add(call.request_id)
    assert {len(requests) for requests in requests_by_driver.values()} == {1}
    calls_with_fields = {entry[2] for entry in log if entry[0] == "heard"}
    assert calls_with_fields <= {call.id for call in calls if call.request_id in board}
    assert {job.status for job in board.values()} <= {"received", "call_back"}
    assert all(jobs[reference].callback_reason for reference in set(jobs) - announced)

    # Delivery is at least once, so deduplicate by message id.
    distinct = {message["id"]: message for message in receiver.accepted}.values()
    created = Counter(
        message["data"]["reference"] for message in distinct if message["type"] == "job.created"
    )
    assert created == dict.fromkeys(jobs, 1)
    print(
        f"{len(calls)} calls, {sum(call.outcome is None for call in calls)} cut off, "
        f"{len(announced)} announced, {len(jobs)} jobs, {len(board) - len(jobs)} cards, "
        f"{delivered_by_workers} deliveries by workers, "
        f"{len(receiver.accepted) - len(distinct)} repeated under the same id"
    )


def test_job_unannounced_by_two_stale_calls_requests_callback(store, clock):
    first = CallRecordBuilder(store, resume_token="driver")
    store.dispatch(first.id, list(DialogueHarness().advance_to("anything_else").jobs[0].values()))
    clock.advance(minutes=1)
    CallRecordBuilder(store, resume_token="driver")
    close_stale_calls(store.database)
    clock.advance(minutes=1)
    close_stale_calls(store.database)
    (job,) = get_board_jobs(store)
    assert "may not know" in job.callback_reason
