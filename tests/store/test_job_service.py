from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sqlalchemy import select

from dispatch.events import CallbackNeeded, MarkedUrgent
from dispatch.store.clock import drop_future_arrivals
from dispatch.store.conflicts import ConflictError
from dispatch.store.queries import Queries
from dispatch.store.retention import delete_expired_data
from dispatch.store.tables import Base
from tests.support.dialogue import DialogueHarness
from tests.support.jobs import (
    FIELDS,
    NUMBER,
    CallRecordBuilder,
    get_board_jobs,
    make_field,
    make_location,
    mark_edited,
)
from voice.events import CallerSaid


def run_concurrently(operation, attempt_count=6):
    """Return the indexes of the attempts that raised no `ConflictError`."""

    def try_attempt(index):
        try:
            operation(index)
        except ConflictError:
            return False
        return True

    with ThreadPoolExecutor(attempt_count) as pool:
        return [
            index
            for index, succeeded in enumerate(pool.map(try_attempt, range(attempt_count)))
            if succeeded
        ]


def test_concurrent_claims_have_one_winner(store):
    caller = CallRecordBuilder(store).dispatch()
    (winner,) = run_concurrently(lambda index: caller.create_job_service(f"Desk {index}").claim())
    assert caller.job.claimed_by == f"Desk {winner}"

    other_dispatcher = caller.create_job_service("Relief")
    with pytest.raises(ConflictError, match="take it over"):
        other_dispatcher.update_progress(truck="Truck 2")
    with pytest.raises(ConflictError):
        other_dispatcher.claim(instead_of="Somebody else")
    other_dispatcher.claim(instead_of=f"Desk {winner}")
    other_dispatcher.release()
    assert caller.job.claimed_by is None


def test_concurrent_edits_have_one_winner_and_do_not_block_other_fields(store):
    caller = CallRecordBuilder(store).dispatch()
    seen_revision = caller.job.revision
    (winner,) = run_concurrently(
        lambda index: caller.create_job_service(f"Desk {index}").edit(
            mark_edited(make_field("plate", f"A{index}")), seen_revision
        )
    )
    change = caller.job.history[-1]
    assert (change.actor, change.before, change.after) == (
        f"Desk {winner}",
        "7KBD219",
        f"A{winner}",
    )
    caller.create_job_service().edit(mark_edited(make_field("name", "Sam")), seen_revision)


def test_stale_location_revision_rejects_progress_and_acknowledge(store):
    caller = CallRecordBuilder(store).dispatch()
    store.amend(caller.id, [make_location(43)])
    seen_revision = caller.job.revision
    store.amend(caller.id, [make_location(44)])
    with pytest.raises(ConflictError, match="location"):
        caller.create_job_service().update_progress(truck="Truck 7", revision=seen_revision)
    with pytest.raises(ConflictError, match="location"):
        caller.create_job_service().acknowledge(seen_revision)


def test_heartbeat_reports_minutes_away_until_arrival_time(store, clock):
    caller = CallRecordBuilder(store).dispatch()
    caller.create_job_service().update_progress(truck="Truck 7", minutes_away=25)
    clock.advance(minutes=10)
    job = store.heartbeat(caller.id).job
    assert (job.status, job.minutes_away) == ("assigned", 15)
    clock.advance(minutes=16)
    assert store.heartbeat(caller.id).job.minutes_away is None


def test_arrival_time_is_dropped_after_the_clock_steps_back(store, clock):
    caller = CallRecordBuilder(store).dispatch()
    caller.create_job_service().update_progress(truck="Truck 7", minutes_away=10)
    clock.advance(seconds=-10)
    drop_future_arrivals(store.database)
    assert store.heartbeat(caller.id).job.minutes_away == 10
    clock.advance(hours=-1)
    assert store.heartbeat(caller.id).job.minutes_away is None
    drop_future_arrivals(store.database)
    assert (caller.job.arrives_at, caller.job.history[-1].action) == (None, "arrival_dropped")


def test_only_dispatcher_can_reopen_cancelled_job(store):
    caller = CallRecordBuilder(store).dispatch()
    store.cancel(caller.id)
    for status in ("en_route", "received"):
        with pytest.raises(ConflictError, match="already cancelled"):
            caller.create_job_service("Fleet", "system").update_progress(status=status)
    caller.create_job_service().update_progress(status="received")
    assert (caller.job.status, caller.job.stand_down) == ("received", True)


def test_dispatch_of_card_requires_gated_fields(store):
    unconfirmed = [
        make_location(state="clean"),
        make_field("problem", "tow", state="needs_confirmation"),
        make_field("plate", "7KBD219", state="needs_confirmation"),
    ]
    absent = [view for view in FIELDS if view.name in ("vehicle", "callback")]
    caller = CallRecordBuilder(store).record_fields(*unconfirmed).end("callback")
    for view in (*unconfirmed, *absent):
        with pytest.raises(ConflictError, match=view.name):
            caller.create_job_service().dispatch(caller.job.revision)
        caller.create_job_service().edit(mark_edited(view), caller.job.revision)
    caller.create_job_service().dispatch(caller.job.revision)
    job = caller.job
    assert (job.status, job.callback_reason, job.moved_from) == ("received", None, None)


def test_call_can_dispatch_after_its_card_is_closed(store):
    caller = CallRecordBuilder(store).record_fields(make_location())
    caller.create_job_service().update_progress(status="cancelled")
    assert get_board_jobs(store) == []
    caller.dispatch()
    assert [job.status for job in get_board_jobs(store)] == ["received"]


def test_closing_card_during_call_is_announced_once(store):
    caller, harness = CallRecordBuilder(store).record_fields(make_location()), DialogueHarness()
    caller.create_job_service().update_progress(status="cancelled")
    assert "cancelled" in harness.apply_step(
        harness.dialogue.apply_stored_request(store.heartbeat(caller.id))
    )
    assert (harness.dialogue.outcome, harness.actions) == ("cancelled", ["hang_up"])
    assert harness.dialogue.apply_stored_request(store.heartbeat(caller.id)) is None
    assert caller.end("cancelled").job.status == "cancelled" and get_board_jobs(store) == []


def test_heartbeat_reports_cancellation_until_card_reopens_request(store):
    caller = CallRecordBuilder(store).record_fields(make_location())
    store.cancel(caller.id)
    assert store.heartbeat(caller.id).job.status == "cancelled"
    caller.record(CallbackNeeded(reason="Caller objected to cancelling"))
    assert store.heartbeat(caller.id).job is None


def test_list_jobs_sorts_urgent_first_and_normalises_search(store):
    old = CallRecordBuilder(store).dispatch()
    new = CallRecordBuilder(store).dispatch([make_location(7)])
    urgent = CallRecordBuilder(store).record(MarkedUrgent())
    assert [job.id for job in get_board_jobs(store)] == [urgent.job_id, old.job_id, new.job_id]
    old.create_job_service().update_progress(status="cleared")
    queries = Queries(store.database)
    for query in ("7kbd-219", "555 0147", "+12025550147", "civic i95", old.reference):
        assert [job.id for job in queries.list_jobs("all", query)] == [old.job_id]
    assert queries.list_jobs("open", "civic") == []


def dump_stored_bytes(store):
    with store.database.read() as session:
        rows = [session.execute(select(table)).all() for table in Base.metadata.sorted_tables]
    stored = repr([[tuple(row) for row in table] for table in rows]).encode()
    if store.database.is_sqlite:
        directory = Path(store.settings.url.database).parent
        stored += b"".join(path.read_bytes() for path in directory.iterdir())
    return stored


def test_erase_removes_all_personal_data(store):
    caller = CallRecordBuilder(store, caller_id="+12025550199", resume_token="browser-secret")
    caller.record(CallerSaid(text="by the water tower")).dispatch()
    second_call = CallRecordBuilder(store, caller_id="+12025550199").record_fields(
        make_field("plate", "7KBD219")
    )
    for call in (caller, second_call):
        call.save_clip("plate", np.frombuffer(b"SOUND!" * 50, np.int16))
    store.join(second_call.id, caller.reference, NUMBER)
    second_call.end()
    service = caller.create_job_service()
    service.add_note("gate code 8812")
    with pytest.raises(ConflictError, match="finished"):
        service.erase()
    caller.end()
    service.update_progress(status="cleared")
    with pytest.raises(ConflictError, match="not reached"):
        service.erase()
    service.abandon_delivery()
    traces = [
        b"5550199",
        b"555-0147",
        b"7KBD219",
        b"7kbd219",
        b"water tower",
        b"SOUND!",
        b"gate co",
    ]
    before = dump_stored_bytes(store)
    assert all(trace in before for trace in traces)
    assert b"browser-secret" not in before

    service.erase()
    caller.record(CallerSaid(text="by the water tower"))

    after = dump_stored_bytes(store)
    assert [trace for trace in traces if trace in after] == []
    assert [(entry.actor, entry.action) for entry in caller.job.history] == [("Desk 1", "erased")]


def test_retention_deletes_audio_then_finished_requests_but_no_open_job(store, clock):
    finished = CallRecordBuilder(store).dispatch().end()
    still_open = CallRecordBuilder(store).dispatch().end()
    finished.save_clip("plate", np.ones(160, np.int16))
    finished.create_job_service().update_progress(status="cleared")
    finished.create_job_service().abandon_delivery()
    for days, clips in ((6, ["plate"]), (2, []), (400, [])):
        clock.advance(days=days)
        delete_expired_data(store.database, store.settings)
        assert (finished.job.clips, len(finished.job.fields)) == (clips, 5)

    delete_expired_data(store.database, store.settings.model_copy(update={"keep_calls_days": 90}))
    assert (len(finished.job.fields), len(still_open.job.fields)) == (0, 5)
    assert Queries(store.database).resolve_job_id(still_open.reference) == still_open.job_id
