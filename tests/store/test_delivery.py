import json
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx
import pytest
from sqlalchemy import select

from dispatch.delivery import webhook
from dispatch.store import Store, StoreSettings, outbox
from dispatch.store.counts import collect_counts
from dispatch.store.tables import MessageRow
from tests.support.jobs import (
    SECRET,
    CallRecordBuilder,
    advance_until,
    get_board_jobs,
    make_location,
    run_maintenance_tasks,
)
from tests.support.server import TIMEOUT_S


@pytest.fixture(autouse=True)
def long_leases(monkeypatch):
    """Advancing the clock would otherwise expire the lease of an in-flight message."""
    monkeypatch.setattr(outbox, "LEASE_DURATION", timedelta(days=30))
    monkeypatch.setattr(webhook, "TIMEOUT_S", TIMEOUT_S)


def create_amended_and_cancelled_job(store):
    caller = CallRecordBuilder(store).dispatch()
    caller.dispute("location")
    store.amend(caller.id, [make_location(43)])
    store.cancel(caller.id)
    return caller.end("cancelled")


EXPECTED_EVENT_TYPES = ["job.created", "job.disputed", "job.amended", "job.cancelled"]


async def test_concurrent_senders_deliver_each_message_once_signed_and_in_order(store, receiver):
    receiver.start()
    callers = [create_amended_and_cancelled_job(store) for _ in range(4)]
    CallRecordBuilder(store, is_test=True).dispatch()
    CallRecordBuilder(store).record_fields(make_location()).end("callback")
    async with run_maintenance_tasks(store, processes=3):
        await advance_until(lambda: collect_counts(store.database).undelivered == 0)

    assert len(receiver.attempts) == 16
    assert [receiver.list_event_types(caller.job_id) for caller in callers] == [
        EXPECTED_EVENT_TYPES
    ] * 4
    messages = [
        message for message in receiver.accepted if message["data"]["id"] == callers[0].job_id
    ]
    assert [message["sequence"] for message in messages] == [1, 2, 3, 4]
    assert [message["data"]["disputed"] for message in messages] == [[], ["location"], [], []]
    assert messages[2]["data"]["fields"]["location"]["value"]["mile_marker"] == 43
    assert messages[2]["data"]["moved_from"] == make_location().text


async def test_all_messages_are_delivered_after_receiver_outage(store, receiver, clock, caplog):
    callers = [create_amended_and_cancelled_job(store) for _ in range(3)]
    async with run_maintenance_tasks(store):
        await advance_until(
            lambda: all(job.delivery == "failed" for job in get_board_jobs(store)), clock
        )
        assert "could not be reached" in callers[0].job.delivery_error
        clock.advance(days=3)
        receiver.start()
        await advance_until(lambda: collect_counts(store.database).undelivered == 0, clock)

    for caller in callers:
        assert list(dict.fromkeys(receiver.list_event_types(caller.job_id))) == EXPECTED_EVENT_TYPES
        assert (caller.job.delivery, caller.job.delivery_error) == ("delivered", None)
    assert "not delivered" in caplog.text
    assert not any(
        personal_value in caplog.text for personal_value in ("7KBD219", "I-95", "5550147")
    )


async def test_rejected_job_stays_open_and_blocks_no_other_job(store, receiver, clock):
    rejected = CallRecordBuilder(store).dispatch().end()
    other = CallRecordBuilder(store).dispatch().end()
    rejected.create_job_service().update_progress(status="cleared")
    rejected_id = rejected.job_id
    receiver.get_status = lambda message: 302 if message["data"]["id"] == rejected_id else 204
    receiver.start()
    async with run_maintenance_tasks(store):
        await advance_until(lambda: rejected.job.delivery == "failed", clock)
        await advance_until(lambda: other.job.delivery == "delivered")

    attempts = [message for message in receiver.attempts if message["data"]["id"] == rejected_id]
    assert len(attempts) >= 3 and all(message == attempts[0] for message in attempts)
    assert rejected.job.closed_at is None and "302" in rejected.job.delivery_error
    rejected.create_job_service().abandon_delivery()
    assert rejected.job.closed_at and collect_counts(store.database).undelivered == 0


async def test_unresponsive_receiver_times_out(store, receiver, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_S", 0.2)
    released = threading.Event()
    receiver.get_status = lambda message: released.wait() and 204
    receiver.start()
    caller = CallRecordBuilder(store).dispatch()
    try:
        async with run_maintenance_tasks(store):
            await advance_until(lambda: caller.job.delivery_error)
    finally:
        released.set()
    assert "did not answer" in caller.job.delivery_error


@pytest.mark.parametrize(("url", "delivery"), [(None, "pending"), ("off", "none")])
def test_store_without_webhook_url_queues_unless_set_to_off(store, url, delivery):
    settings = StoreSettings(database_url=store.settings.database_url, webhook_url=url)
    with closing(Store.open(settings)) as worker:
        assert CallRecordBuilder(worker).dispatch().job.delivery == delivery


def test_jobs_created_before_webhook_is_enabled_are_not_queued(database_url, settings):
    with closing(Store.open(StoreSettings(database_url=database_url))) as before:
        CallRecordBuilder(before).dispatch()
    with closing(Store.open(settings)) as after:
        assert collect_counts(after.database).undelivered == 0


async def test_overdue_message_without_sender_marks_delivery_failed(store, clock):
    overdue = CallRecordBuilder(store).dispatch()
    clock.advance(minutes=2)
    recent = CallRecordBuilder(store).dispatch()
    store.settings = StoreSettings(database_url=store.settings.database_url)
    async with run_maintenance_tasks(store):
        await advance_until(lambda: overdue.job.delivery == "failed")
    assert "ROADSIDE_WEBHOOK_URL" in overdue.job.delivery_error
    assert recent.job.delivery == "pending"


def lease_types(queue):
    """Lease the due messages, and return them by webhook type."""
    return {json.loads(message.body)["type"]: message for message in queue.lease_messages(10)}


def fail_repeatedly(queue, clock, failure):
    for _ in range(outbox.ATTEMPTS_BEFORE_FAILED):
        clock.advance(minutes=1)
        (message,) = queue.lease_messages(10)
        queue.mark_failed(message, failure)


def test_abandoned_job_sends_nothing_until_resumed(store):
    caller, queue = CallRecordBuilder(store).dispatch(), outbox.Outbox(store.database)
    service, in_flight = caller.create_job_service(), lease_types(queue)["job.created"]
    service.abandon_delivery()
    queue.mark_delivered(in_flight)
    service.update_progress(truck="Truck 7")
    assert (caller.job.delivery, collect_counts(store.database).undelivered) == ("abandoned", 0)
    service.resume_delivery()
    assert json.loads(lease_types(queue)["job.updated"].body)["data"]["truck"] == "Truck 7"


def test_failing_message_does_not_block_a_cancellation(store, clock):
    caller, queue = CallRecordBuilder(store).dispatch(), outbox.Outbox(store.database)
    store.amend(caller.id, [make_location(43)])
    # With no cancellation queued, the receiver must first accept the job itself.
    fail_repeatedly(queue, clock, webhook.Failure("refused", status_code=422))
    store.cancel(caller.id)
    fail_repeatedly(queue, clock, webhook.Failure("unreachable", was_sent=False))
    clock.advance(minutes=1)
    queue.mark_failed(lease_types(queue)["job.created"], webhook.Failure("timed out"))

    queue.mark_delivered(lease_types(queue)["job.cancelled"])
    assert caller.job.delivery == "delivered" and "delivery_failed" in caller.alarm_causes
    assert [e.after for e in caller.job.history if e.action == "delivery_skipped"] == ["2"]


def test_refused_update_is_superseded_by_the_next_message(store, clock):
    caller, queue = CallRecordBuilder(store).dispatch(), outbox.Outbox(store.database)
    queue.mark_delivered(lease_types(queue)["job.created"])
    caller.create_job_service().update_progress(truck="Truck 7")
    store.amend(caller.id, [make_location(43)])
    fail_repeatedly(queue, clock, webhook.Failure("busy", status_code=429))
    clock.advance(minutes=1)
    queue.mark_failed(lease_types(queue)["job.updated"], webhook.Failure("no", status_code=400))
    assert list(lease_types(queue)) == ["job.amended"]


def test_retries_have_jitter_heed_retry_after_and_survive_a_clock_step(store):
    queue, now = outbox.Outbox(store.database), store.database.now()
    store.database.now = lambda: now
    callers = [CallRecordBuilder(store).dispatch() for _ in range(3)]
    for message in queue.lease_messages(10):
        queue.mark_failed(message, webhook.Failure("busy", status_code=503, retry_after_s=600))
    with store.database.read() as session:
        assert len(set(session.scalars(select(MessageRow.due_at)))) > 1
    assert callers[0].job.delivery == "failed"
    now += timedelta(seconds=599)
    assert queue.lease_messages(10) == []
    now += timedelta(seconds=3)
    assert len(queue.lease_messages(10)) == 3
    now -= timedelta(hours=1)
    assert (len(queue.lease_messages(10)), queue.lease_messages(10)) == (3, [])


async def test_gone_endpoint_gets_nothing_until_a_retry_or_a_restart(store, receiver):
    first, queue = CallRecordBuilder(store).dispatch(), outbox.Outbox(store.database)
    receiver.get_status = lambda message: 410
    receiver.start()
    async with run_maintenance_tasks(store):
        await advance_until(lambda: first.job.delivery == "failed")
        second = CallRecordBuilder(store).dispatch()
        await advance_until(lambda: second.job.delivery == "failed")
        assert len(receiver.attempts) == 1 and "410" in second.job.delivery_error
        first.create_job_service().retry_delivery()
        await advance_until(lambda: len(receiver.attempts) == 3)
        await advance_until(lambda: not list_leased_ids(store))
    receiver.get_status = lambda message: 204
    assert queue.lease_messages(10) == []
    async with run_maintenance_tasks(store):
        await advance_until(lambda: collect_counts(store.database).undelivered == 0)


def list_leased_ids(store):
    with store.database.read() as session:
        is_leased = MessageRow.due_at > store.database.now()
        return session.scalars(select(MessageRow.id).where(is_leased)).all()


async def test_request_is_signed_with_each_secret_and_reads_retry_after(receiver):
    new_secret, message = (
        "bmV3LXNpZ25pbmcta2V5LWZvci10ZXN0cy1vbmx5",
        webhook.Message("m", "j", "{}"),
    )
    webhook.validate_secret(secrets := f"{new_secret} {SECRET}")
    with pytest.raises(ValueError, match="base64"):
        webhook.validate_secret(f"{SECRET} short")
    receiver.get_status = lambda message: 429
    receiver.start()
    date = format_datetime(datetime.now(UTC) + timedelta(days=10), usegmt=True)
    async with httpx.AsyncClient() as client:
        for secret, header, expected_days in (
            (SECRET, "86400", 1),
            (new_secret, date, 10),
            (SECRET, "soon", 0),
        ):
            receiver.secret, receiver.response_headers = secret, {"Retry-After": header}
            endpoint = webhook.Endpoint(receiver.url, secrets)
            failure = await webhook._post_message(client, endpoint, message)
            assert failure.status_code == 429
            assert round(failure.retry_after_s / 86_400) == expected_days
