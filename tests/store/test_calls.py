from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dispatch.backend import MAX_FAILED_JOINS_PER_CALL
from dispatch.events import CallbackNeeded, CallEnded, MarkedUrgent
from dispatch.store.joins import MAX_FAILED_JOINS_PER_HOUR
from dispatch.store.maintenance import close_stale_calls
from dispatch.store.queries import Queries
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

PHONE = {"channel": "phone", "caller_id": "+12025550147"}


def expire_heartbeats(store, clock):
    clock.advance(seconds=11)
    close_stale_calls(store.database)


def test_concurrent_dispatch_creates_one_job(store):
    caller = CallRecordBuilder(store).record_fields(make_location(state="needs_confirmation"))
    assert store.open_call(caller.info).fields == (make_location(state="needs_confirmation"),)
    assert (caller.job.status, caller.job.live) == ("in_call", True)

    with ThreadPoolExecutor(4) as pool:
        states = set(pool.map(lambda _: store.dispatch(caller.id, FIELDS), range(4)))

    (state,), (job,) = states, get_board_jobs(store)
    assert (job.reference, job.status, state.minutes_away) == (state.reference, "received", None)
    assert len(job.reference) == 6 and job.reference.isdigit()
    assert set(job.fields) == {view.name for view in FIELDS}
    caller.record_fields(make_location(43))
    assert caller.job.fields["location"] == make_location()


def test_stale_call_creates_card_only_with_speech_field_or_caller_id(store, clock):
    with_speech = CallRecordBuilder(store).record(CallerSaid(text="hello"))
    with_field = CallRecordBuilder(store).record_fields(make_location())
    with_caller_id = CallRecordBuilder(store, **PHONE)
    CallRecordBuilder(store)
    CallRecordBuilder(store).end("empty")
    silent_phone = CallRecordBuilder(store, **PHONE).end("empty")
    alive = CallRecordBuilder(store)
    clock.advance(seconds=6)
    store.heartbeat(alive.id)
    clock.advance(seconds=6)
    close_stale_calls(store.database)

    cards = {
        caller.job_id: "call_back"
        for caller in (with_speech, with_field, with_caller_id, silent_phone)
    }
    assert {job.id: job.status for job in get_board_jobs(store)} == cards | {
        alive.job_id: "in_call"
    }
    assert with_field.job.fields["location"] == make_location()
    assert len(Queries(store.database).list_jobs("all")) == 5


def test_stale_call_reopens_on_next_write(store, clock):
    with_location, silent = (
        CallRecordBuilder(store).record_fields(make_location()),
        CallRecordBuilder(store),
    )
    expire_heartbeats(store, clock)
    store.heartbeat(with_location.id)
    silent.dispatch()
    assert [(job.status, job.callback_reason) for job in get_board_jobs(store)] == [
        ("in_call", None),
        ("received", None),
    ]


def test_stale_call_with_job_needs_callback_only_if_unannounced_or_disputed(store, clock):
    announced = CallRecordBuilder(store).dispatch()
    unannounced = CallRecordBuilder(store)
    disputing = CallRecordBuilder(store).dispatch()
    store.dispatch(unannounced.id, FIELDS)
    disputing.dispute("plate")
    expire_heartbeats(store, clock)
    assert announced.job.callback_reason is None
    assert "may not know" in unannounced.job.callback_reason
    assert "unsettled" in disputing.job.callback_reason


def test_unstored_outcome_requests_callback(store):
    assert CallRecordBuilder(store).end("dispatched").job.status == "call_back"
    assert "cancel" in CallRecordBuilder(store).dispatch().end("cancelled").job.callback_reason


def test_callback_needed_creates_card_during_call_and_keeps_reason(store):
    caller = CallRecordBuilder(store).record(
        MarkedUrgent(), CallbackNeeded(reason="Asked for a person")
    )
    assert (caller.job.status, caller.job.live, caller.job.urgent) == ("call_back", True, True)
    assert caller.end("callback").job.callback_reason == "Asked for a person"


def test_resume_requires_same_token_and_unexpired_request(store, clock):
    first = (
        CallRecordBuilder(store, resume_token="secret")
        .record_fields(make_location())
        .end("callback")
    )
    assert CallRecordBuilder(store, resume_token="other").request.fields == ()
    assert CallRecordBuilder(store, resume_token="secret", is_test=True).request.fields == ()

    second = CallRecordBuilder(store, resume_token="secret")
    assert second.request.fields == (make_location(),)
    assert (second.job_id, second.job.status) == (first.job_id, "in_call")
    assert second.end("empty").job.status == "call_back"

    clock.advance(hours=2)
    third = CallRecordBuilder(store, resume_token="secret")
    assert third.request.fields == ()
    third.dispatch().end()
    fourth = CallRecordBuilder(store, resume_token="secret")
    assert fourth.request.job.reference == third.reference
    clock.advance(hours=2)
    late = CallRecordBuilder(store, resume_token="secret").request
    assert (late.fields, late.job, late.has_earlier_request) == ((), None, True)
    third.create_job_service().update_progress(status="cleared")
    assert CallRecordBuilder(store, resume_token="secret").request.job is None


def test_caller_id_links_requests_without_exposing_fields(store):
    first = CallRecordBuilder(store, **PHONE).dispatch().end()
    second = CallRecordBuilder(store, **PHONE)
    assert (second.request.fields, second.request.job) == ((), None)
    assert [job.id for job in second.job.linked] == [first.job_id]
    CallRecordBuilder(store, channel="phone").dispatch()
    assert CallRecordBuilder(store, channel="phone").job.linked == []


def test_join_attaches_call_to_open_job_without_second_card(store):
    first = CallRecordBuilder(store).dispatch().end()
    second = CallRecordBuilder(store, **PHONE).record(MarkedUrgent())
    request = store.join(second.id, first.reference, NUMBER)
    assert (request.job.reference, request.urgent) == (first.reference, True)
    assert store.join(second.id, first.reference, NUMBER) == store.heartbeat(second.id)
    second.end()
    assert [len(first.job.calls), len(get_board_jobs(store))] == [2, 1]

    assert store.join(CallRecordBuilder(store, is_test=True).id, first.reference, NUMBER) is None
    assert store.join(CallRecordBuilder(store).dispatch().id, first.reference, NUMBER) is None
    first.create_job_service().update_progress(status="cleared")
    assert store.join(CallRecordBuilder(store).id, first.reference, NUMBER) is None


def test_hourly_failed_join_limit_exempts_matching_caller_id_and_browser(store, clock):
    reference = CallRecordBuilder(store, **PHONE).dispatch().reference
    browser_call = CallRecordBuilder(store, resume_token="secret").dispatch()
    browser_call.record(CallEnded(outcome="dispatched", reason="", is_deliberate=True))
    for _ in range(MAX_FAILED_JOINS_PER_HOUR // MAX_FAILED_JOINS_PER_CALL + 1):
        enumerator = CallRecordBuilder(store)
        for _ in range(MAX_FAILED_JOINS_PER_CALL):
            assert store.join(enumerator.id, "000000", NUMBER) is None
        assert store.join(enumerator.id, reference, NUMBER) is None
    assert store.join(CallRecordBuilder(store).id, reference, NUMBER) is None
    assert store.join(CallRecordBuilder(store, **PHONE).id, reference, NUMBER) is not None
    redial = CallRecordBuilder(store, resume_token="secret")
    assert redial.request.job is None
    assert redial.dispatch().reference == browser_call.reference
    clock.advance(minutes=61)
    assert store.join(CallRecordBuilder(store).id, reference, NUMBER) is not None


def test_failed_joins_of_one_call_do_not_reach_hourly_limit(store):
    reference, enumerator = CallRecordBuilder(store).dispatch().reference, CallRecordBuilder(store)
    for _ in range(MAX_FAILED_JOINS_PER_HOUR):
        store.join(enumerator.id, "000000", NUMBER)
    assert store.join(CallRecordBuilder(store).id, reference, NUMBER) is not None


def test_dispute_persists_until_amended_and_move_until_acknowledged(store):
    caller = CallRecordBuilder(store).dispatch()
    caller.create_job_service().update_progress(truck="Truck 7", minutes_away=20)
    caller.dispute("location")
    caller.dispute("plate")
    assert store.amend(caller.id, [make_location(43)]).minutes_away is None
    store.amend(caller.id, [make_location(44)])
    assert (caller.job.disputed, caller.job.moved_from) == (["plate"], make_location().text)
    store.amend(caller.id, [make_field("plate", "7KBD219", state="confirmed")])
    assert caller.job.disputed == []

    caller.create_job_service("Fleet", "system").update_progress(status="cleared")
    assert [job.moved_from for job in get_board_jobs(store)] == [make_location().text]
    caller.create_job_service().acknowledge(caller.job.revision)
    assert get_board_jobs(store) == []


def test_cancelled_job_stays_open_until_acknowledged(store):
    early = CallRecordBuilder(store).record_fields(make_location())
    late = CallRecordBuilder(store).dispatch()
    for caller in (early, late):
        store.cancel(caller.id)
        caller.end("cancelled")
    assert [(job.id, job.stand_down) for job in get_board_jobs(store)] == [(late.job_id, True)]
    assert store.dispatch(late.id, FIELDS).status == "cancelled"
    late.create_job_service().acknowledge(late.job.revision)
    assert get_board_jobs(store) == []


@pytest.mark.parametrize("write", ["record", "dispatch", "amend"])
def test_call_does_not_overwrite_unseen_edit(store, write):
    caller = CallRecordBuilder(store).record_fields(make_location())
    if write == "amend":
        caller.dispatch()
    caller.create_job_service().edit(mark_edited(make_location(50)), caller.job.revision)

    if write == "record":
        caller.record_fields(make_location(15))
    elif write == "dispatch":
        caller.dispatch([make_location(15)])
    else:
        store.amend(caller.id, [make_location(15)])

    job = caller.job
    assert job.fields["location"].text == make_location(50).text
    assert job.history[-1].after == make_location(15).text
    assert job.disputed == ([] if write == "record" else ["location"])


def test_call_amends_edit_seen_in_heartbeat(store):
    caller = CallRecordBuilder(store).dispatch()
    caller.create_job_service().edit(mark_edited(make_location(50)), caller.job.revision)
    seen_location = {view.name: view for view in store.heartbeat(caller.id).fields}["location"]
    assert (seen_location.verified_by, seen_location.words) == ("dispatcher", make_location().words)
    store.amend(caller.id, [make_location(15)])
    assert caller.job.fields["location"] == make_location(15)


def test_unknown_field_stores_no_value(store):
    caller = CallRecordBuilder(store).dispatch(
        [make_field("plate", "7KBD219", state="unknown", reasons=("noise",))]
    )
    plate = caller.job.fields["plate"]
    assert (plate.value, plate.text, plate.reasons) == (None, "", ("noise",))
    assert Queries(store.database).list_jobs("all", "7KBD219") == []


def test_special_characters_round_trip(store):
    text = "Zoë'); DROP TABLE requests;-- \0 %_ 🚚"
    caller = (
        CallRecordBuilder(store).record(CallerSaid(text=text)).dispatch([make_field("name", text)])
    )
    store.amend(caller.id, [make_field("name", text + "!")])
    assert caller.job.fields["name"].value == text + "!"
    assert Queries(store.database).list_events(caller.id)[0].body["text"] == text
    assert len(Queries(store.database).list_jobs("all", "ZOË")) == 1


def test_save_clip_replaces_previous_clip(store):
    caller = CallRecordBuilder(store)
    for length in (1600, 320):
        caller.save_clip("plate", np.ones(length, np.int16))
    assert len(Queries(store.database).get_clip(caller.job_id, "plate")) == 44 + 2 * 320
