"""Which changes raise an alarm, and what ends it."""

import pytest

from dispatch.events import CallbackNeeded, MarkedUrgent
from dispatch.store.change import CALLER, Change, NotFoundError, change_request
from dispatch.store.conflicts import ConflictError
from dispatch.store.queries import Queries
from tests.support.jobs import (
    FIELDS,
    CallRecordBuilder,
    get_board_jobs,
    make_field,
    make_location,
    mark_edited,
)


def create_assigned_job(store, fields=FIELDS):
    caller = CallRecordBuilder(store).dispatch(fields).acknowledge_alarms()
    caller.create_job_service().update_progress(status="en_route", truck="Truck 7", minutes_away=20)
    return caller


def report_danger(caller, reason):
    with change_request(caller.store.database, caller.job_id, CALLER) as change:
        change.mark_urgent(reason)


def make_gps_location(latitude):
    value = {"latitude": latitude, "longitude": -77.0, "accuracy_m": 10.0}
    return make_field("location", value, f"GPS {latitude}", "confirmed")


def test_new_job_and_card_alarms_outlast_a_claim_and_an_assignment(store):
    job = CallRecordBuilder(store).dispatch()
    card = CallRecordBuilder(store).record(CallbackNeeded(reason="Asked for a person"))
    job.create_job_service().update_progress(truck="Truck 7")
    card.create_job_service().claim()
    assert (job.alarm_causes, card.alarm_causes) == (["new_job"], ["new_card"])
    (alarm,) = card.job.alarms
    assert (alarm.detail, alarm.raised_by) == ("Asked for a person", "Agent")

    with pytest.raises(NotFoundError):
        job.create_job_service().acknowledge_alarm(alarm.id)
    for name in ("Desk 2", "Desk 3"):
        card.create_job_service(name).acknowledge_alarm(alarm.id)
    assert [e.actor for e in card.job.history if e.action == "acknowledged"] == ["Desk 2"]
    # A company that uses only the API never acknowledges, and its jobs must still close.
    job.create_job_service("Fleet", "system").update_progress(status="cleared")
    assert [row.id for row in get_board_jobs(store)] == [card.job_id]


def test_cancellation_alarm_outlasts_move_acknowledgement_and_reopen(store):
    caller = create_assigned_job(store)
    store.amend(caller.id, [make_location(43)])
    store.cancel(caller.id)
    service, revision = caller.create_job_service(), caller.job.revision
    assert (caller.alarm_causes, caller.job.arrives_at) == (["moved", "cancelled"], None)

    service.acknowledge(revision)
    with pytest.raises(ConflictError):
        service.acknowledge(revision)
    service.update_progress(status="received", revision=caller.job.revision)
    job = caller.job
    assert (job.moved_from, job.stand_down) == (None, True)
    assert (job.status, job.truck) == ("en_route", "Truck 7")
    assert "saw_cancellation" not in [entry.action for entry in job.history]

    store.cancel(caller.id)
    caller.acknowledge_alarms("cancelled")
    assert caller.job.closed_at
    service.step_back(caller.job.revision)
    assert (caller.job.status, caller.job.truck) == ("received", None)


def test_each_urgent_report_alarms_whatever_the_claim_or_status(store):
    claimed = create_assigned_job(store)
    report_danger(claimed, "the car is on fire")
    claimed.acknowledge_alarms()
    report_danger(claimed, "my son is hurt")
    assert [(alarm.cause, alarm.detail) for alarm in claimed.job.alarms] == [
        ("urgent", "my son is hurt")
    ]
    assert claimed.job.urgent_reasons == ["the car is on fire", "my son is hurt"]

    finished = create_assigned_job(store)
    finished.create_job_service().update_progress(status="gone_on_arrival")
    report_danger(finished, "I am bleeding")
    cancelled = CallRecordBuilder(store).record(MarkedUrgent())
    store.cancel(cancelled.id)
    for caller in (finished, cancelled):
        assert (caller.alarm_causes, caller.job.closed_at) == (["urgent"], None)
        assert caller.acknowledge_alarms().job.closed_at


def test_absorbed_request_hands_over_its_alarms_and_notes(store):
    job, other = create_assigned_job(store), CallRecordBuilder(store)
    report_danger(other, "smoke")
    other.create_job_service().add_note("police informed")
    with store.database.write() as session:
        source, target = (
            Change.lock(session, caller.job_id, CALLER, store.database.now())
            for caller in (other, job)
        )
        target.absorb(source)
        for change in (target, source):
            change.finish()
    (found,) = Queries(store.database).list_jobs("open", "police")
    assert (found.id, found.urgent, found.alarms[0].detail) == (job.job_id, True, "smoke")


def test_operator_cancellation_alarms_only_from_the_api_with_a_truck_underway(store):
    for role, has_truck, expected in (
        ("system", True, ["cancelled"]),
        ("system", False, []),
        ("dispatcher", True, []),
    ):
        caller = create_assigned_job(store) if has_truck else CallRecordBuilder(store).dispatch()
        caller.create_job_service(role=role).update_progress(status="cancelled")
        assert (caller.alarm_causes, caller.job.arrives_at) == (expected, None)


def test_service_change_alarms_once_a_truck_is_assigned(store):
    caller = CallRecordBuilder(store).dispatch().acknowledge_alarms()
    store.amend(caller.id, [make_field("problem", "battery", "Battery")])
    caller.create_job_service().update_progress(truck="Van 2")
    store.amend(caller.id, [make_field("problem", "tow", "Tow"), make_field("plate", "A1")])
    assert [(a.cause, a.previous, a.detail) for a in caller.job.alarms] == [
        ("service_changed", "Battery", "Tow")
    ]


def test_gps_jitter_and_edit_of_finished_job_are_not_moves(store):
    caller = create_assigned_job(store, [make_gps_location(38.0)])
    store.amend(caller.id, [make_gps_location(38.00002)])
    assert caller.alarm_causes == [] and caller.job.arrives_at
    store.amend(caller.id, [make_gps_location(38.002)])
    assert caller.alarm_causes == ["moved"] and not caller.job.arrives_at

    service = caller.create_job_service()
    service.update_progress(status="cleared", revision=caller.job.revision)
    assert caller.alarm_causes == ["moved"]
    closed_at = caller.acknowledge_alarms().job.closed_at
    service.edit(mark_edited(make_location(9)), caller.job.revision)
    assert closed_at and (caller.alarm_causes, caller.job.closed_at) == ([], closed_at)


def test_reverted_move_is_withdrawn_unless_the_truck_may_know_of_it(store):
    caller = create_assigned_job(store)
    service, arrives_at = caller.create_job_service(), caller.job.arrives_at
    store.amend(caller.id, [make_location(43)])
    (alarm,) = caller.job.alarms
    store.amend(caller.id, [make_location(42)])
    assert (caller.alarm_causes, caller.job.arrives_at) == ([], arrives_at)

    service.acknowledge_alarm(alarm.id)
    assert caller.job.moved_from == make_location(43).text
    caller.acknowledge_alarms()
    store.amend(caller.id, [make_location(44)])
    service.update_progress(truck="Truck 8")
    store.amend(caller.id, [make_location(42)])
    assert caller.alarm_causes == ["moved", "moved"]
