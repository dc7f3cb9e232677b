"""Dispatchers' actions through the API: conflicts, retries, typed values and export."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest

from frontend.board.typed_values import parse_typed_value
from tests.support.jobs import CallRecordBuilder, make_field, make_location, mark_edited

HIGHWAY = make_location().value
GPS = {"latitude": 38.1, "longitude": -77.5, "accuracy_m": 8.0}


def send(client, caller, method, path="", **body):
    body = {"revision": caller.job.revision} | body
    return client.request(method, f"/api/jobs/{caller.job_id}{path}", json=body)


def put_location(client, caller, value, **body):
    return send(client, caller, "PUT", "/fields/location", value=value, **body)


def read_csv(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_conflict_names_the_other_author_and_value(client, store):
    caller = CallRecordBuilder(store).dispatch()
    revision, other = caller.job.revision, caller.create_job_service("Desk 2")
    other.edit(mark_edited(make_field("plate", "ABC123")), revision)
    other.update_progress(truck="Truck 2")
    assert send(client, caller, "PATCH", truck="Truck 1").json()["code"] == "claimed"
    other.release()

    for method, path, body, expected_current in (
        ("PUT", "/fields/plate", {"value": "XYZ789"}, "ABC123"),
        ("PATCH", "", {"truck": "Truck 1"}, "assigned, Truck 2"),
    ):
        response = send(client, caller, method, path, revision=revision, **body)
        conflict = response.json()
        assert (response.status_code, conflict["code"]) == (409, "stale")
        assert (conflict["actor"], conflict["current"]) == ("Desk 2", expected_current)
        assert expected_current in conflict["detail"]
        assert conflict["job"] == caller.job.model_dump(mode="json")
    assert (caller.job.fields["plate"].value, caller.job.truck) == ("ABC123", "Truck 2")


def test_concurrent_location_edits_merge_unless_they_share_a_part(client, store):
    caller = CallRecordBuilder(store).dispatch()
    read = {"revision": caller.job.revision, "base": HIGHWAY}
    put_location(client, caller, HIGHWAY | {"mile_marker": 50}, **read).raise_for_status()
    put_location(client, caller, HIGHWAY | {"shoulder": "left"}, **read).raise_for_status()
    location = caller.job.fields["location"]
    assert location.value == HIGHWAY | {"mile_marker": 50, "shoulder": "left"}
    assert "50" in location.text and "left" in location.text
    conflict = put_location(client, caller, HIGHWAY | {"mile_marker": 51}, **read).json()
    assert (conflict["parts"], conflict["current"]) == (["mile_marker"], location.text)

    read = {"revision": caller.job.revision, "base": location.value}
    store.heartbeat(caller.id)
    store.amend(caller.id, [make_location(7)])
    put_location(client, caller, make_location(8).value).raise_for_status()
    assert put_location(client, caller, location.value | {"state": "VA"}, **read).status_code == 409


def test_edit_that_changes_the_position_drops_old_coordinates(client, store):
    for stored, entered, options, keeps_gps in (
        (GPS, HIGHWAY | GPS, {}, False),
        (HIGHWAY | GPS, HIGHWAY | GPS | {"road": "US-1"}, {}, False),
        (HIGHWAY | GPS, HIGHWAY | GPS | {"shoulder": "left", "city": "Ashland"}, {}, True),
        (GPS, HIGHWAY | GPS, {"keep_coordinates": True}, True),
    ):
        caller = CallRecordBuilder(store).dispatch([make_field("location", stored, "GPS")])
        put_location(client, caller, entered, **options).raise_for_status()
        assert ("latitude" in caller.job.fields["location"].value) == keeps_gps, entered


def test_retried_requests_change_nothing_and_truck_name_keeps_arrival_time(client, store):
    caller = CallRecordBuilder(store).dispatch()

    def send_twice(**body):
        body["revision"] = caller.job.revision
        first, second = (send(client, caller, "PATCH", **body).json() for _ in range(2))
        assert second == first
        return second

    arrives_at = send_twice(truck="Truck 7", minutes_away=20)["arrives_at"]
    assert arrives_at and send_twice(truck="Truck 07")["arrives_at"] == arrives_at
    job = send_twice(clear_arrival=True)
    assert (job["arrives_at"], job["history"][-1]["action"]) == (None, "arrival_dropped")
    job = send_twice(status="cancelled", note="Duplicate")
    assert (job["status"], job["history"][-1]["after"]) == ("cancelled", "Duplicate")


def test_step_back_retraces_statuses_and_keeps_the_truck(client, store):
    caller = CallRecordBuilder(store).dispatch()
    # The claim is the signed-in dispatcher's, although its case differs.
    caller.create_job_service("DESK 1").update_progress(status="on_scene", truck="Truck 7")
    assert send(client, caller, "PATCH", status="cleared").json()["transitions"] == ["reopen"]
    jobs = [send(client, caller, "POST", "/step-back").json() for _ in range(4)]
    assert [(job["status"], job["truck"], bool(job["on_scene_at"])) for job in jobs] == [
        ("on_scene", "Truck 7", True),
        ("en_route", "Truck 7", False),
        ("assigned", "Truck 7", False),
        ("received", None, False),
    ]
    assert jobs[-1]["transitions"] == ["assign", "advance", "close"]
    assert send(client, caller, "POST", "/step-back").status_code == 409


def test_dispatch_of_closed_or_duplicate_card_needs_a_second_step(client, store):
    job = CallRecordBuilder(store).dispatch()
    card = CallRecordBuilder(store).record_fields(*job.job.fields.values()).end("callback")
    send(client, card, "PATCH", status="cancelled").raise_for_status()
    assert send(client, card, "POST", "/dispatch").json()["code"] == "state"
    assert send(client, card, "POST", "/step-back").json()["transitions"] == ["dispatch", "close"]

    conflict = send(client, card, "POST", "/dispatch").json()
    assert conflict["code"] == "duplicate" and job.reference in conflict["detail"]
    assert [other["id"] for other in conflict["duplicates"]] == [job.job_id]
    dispatched = send(client, card, "POST", "/dispatch", not_duplicate_of=[job.job_id]).json()
    assert (dispatched["status"], dispatched["alarms"]) == ("received", [])


def test_alarm_is_acknowledged_by_id(client, store):
    caller = CallRecordBuilder(store).dispatch()
    store.amend(caller.id, [make_location(43)])
    path, (new_job, move) = f"/api/jobs/{caller.reference}/alarms", caller.job.alarms
    assert 'roadside_open_alarms{cause="moved"} 1.0' in client.get("/metrics").text
    job = client.post(f"{path}/{move.id}/acknowledge").json()
    assert ([alarm["id"] for alarm in job["alarms"]], job["moved_from"]) == ([new_job.id], None)
    assert client.post(f"{path}/{10**30}/acknowledge").status_code == 404


@pytest.mark.parametrize(
    ("entered", "stored", "expected"),
    [
        ({"exit": "Exit 12b"}, {}, {"exit": "12B"}),
        ({"exit": 12, "state": "Virginia"}, {}, {"exit": "12", "state": "VA"}),
        ({"mile_marker": "MM 42.5"}, {}, {"mile_marker": 42.5}),
        ({"road": "I-95 North"}, {}, {"road": "I-95", "direction": "north"}),
        ({"road": "I\u201195 S"}, {}, {"road": "I-95", "direction": "south"}),
        (
            {"road": "US-1 SB", "direction": "north"},
            {"direction": "north"},
            {"road": "US-1", "direction": "south"},
        ),
        ({"road": "123 Main St"}, {}, {"road": "Main St", "house_number": "123"}),
        ({"road": "9 Broadway"}, {}, {"road": "Broadway", "house_number": "9"}),
        ({"road": "Park Avenue South"}, {}, None),
        ({"road": "I-35 E"}, {}, None),
        ({"road": "8 Mile Road"}, {}, None),
        ({"road": "42 Street"}, {}, None),
        ({"road": "5 Points Road", "house_number": "12"}, {}, None),
        ({"road": "5 Points Road"}, {"road": "5 Points Road"}, None),
    ],
)
def test_typed_location_is_split_into_its_parts(entered, stored, expected):
    assert parse_typed_value("location", entered, stored).value == (expected or entered)


def test_typed_plate_and_number_keep_their_extra_detail_as_a_note(client, store):
    caller = CallRecordBuilder(store).dispatch()
    for name, entered, expected in (
        ("plate", "VA ABC123", "ABC123"),
        ("plate", "New York 1234567", "1234567"),
        ("plate", "AL 12345", "AL12345"),
        ("plate", "HI MOM", "HIMOM"),
        ("callback", "202\u2011555\u20110199", "+12025550199"),
        ("callback", "(202) 555-0198 ext. 4", "+12025550198"),
        ("callback", 2025550197, "+12025550197"),
    ):
        job = send(client, caller, "PUT", f"/fields/{name}", value=entered).json()
        assert job["fields"][name]["value"] == expected
    assert [entry.after for entry in caller.job.history if entry.action == "note"] == [
        "The plate is from Virginia.",
        "The plate is from New York.",
        "The callback number has extension 4.",
    ]


def test_invalid_input_is_described_in_plain_words(client, store):
    caller = CallRecordBuilder(store).dispatch()
    for name, entered, expected_detail in (
        ("vehicle", {"year": 2019.5}, "The year must be a whole number."),
        ("vehicle", {"year": "new"}, "The year must be a number."),
        ("vehicle", {"make": "x" * 201}, "value must be at most 200 characters."),
        ("callback", [1], "value must be text."),
        ("location", {"shoulder": "up"}, "The shoulder is one of: left, right."),
        (
            "location",
            {"road": "I-95 East", "direction": "west"},
            "The road says east, but the direction is west.",
        ),
    ):
        response = send(client, caller, "PUT", f"/fields/{name}", value=entered)
        assert (response.status_code, response.json()["detail"]) == (422, expected_detail)
    response = send(client, caller, "PATCH", minutes_away=0)
    assert response.json()["detail"] == "minutes_away must be at least 1."


def test_search_and_export_cover_notes_dates_and_selected_ids(client, store, clock):
    start = datetime(2026, 3, 1, 12, tzinfo=UTC)
    callers = []
    for day_index in range(3):
        clock.offset = start + timedelta(days=day_index) - datetime.now(UTC)
        callers.append(CallRecordBuilder(store).dispatch())
    ids, service = [caller.job_id for caller in callers], callers[1].create_job_service()
    service.update_progress(status="on_scene", note="=Police on site")
    service.add_note("Invoice 88")
    clock.offset = timedelta()

    (row,) = read_csv(client.get("/api/jobs.csv?q=police+invoice"))
    assert row["dispatcher_notes"] == "'=Police on site\nInvoice 88"
    assert row["on_scene_at"].startswith("2026-03-03T12:0")
    for query, expected_ids in (
        ("from=2026-03-02", ids[1:]),
        ("to=2026-03-02", ids[:2]),
        ("from=2026-03-02&to=2026-03-03T06:00:00-05:00", ids[1:2]),
    ):
        assert [row["id"] for row in read_csv(client.get(f"/api/jobs.csv?{query}"))] == expected_ids
        assert [job["id"] for job in client.get(f"/api/jobs?{query}").json()] == expected_ids
    response = client.post("/api/jobs.csv", json={"ids": [ids[2], "unknown", ids[0]]})
    assert [row["id"] for row in read_csv(response)] == [ids[2], ids[0]]
    for query in ("from=yesterday", "to=9999-12-31", "from=2026-03-02&to=2026-03-01"):
        assert client.get(f"/api/jobs.csv?{query}").status_code == 422
