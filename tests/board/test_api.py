import csv
import io
import itertools
import os

import numpy as np
import pytest
import schemathesis
import soundfile
from hypothesis import HealthCheck, given, settings
from prometheus_client.parser import text_string_to_metric_families
from schemathesis.specs.openapi import checks
from sqlalchemy import text
from starlette.websockets import WebSocketDisconnect

from tests.support.jobs import FIELDS, CallRecordBuilder, make_field, make_location
from voice.events import PartFailed, TurnTimed

HIGHWAY = {"road": "i-95", "direction": "south", "mile_marker": 50.5, "state": "VA"}
EXAMPLE_COUNT = int(os.environ.get("ROADSIDE_TEST_API_EXAMPLES", "12"))
LIVE_URL = "ws://localhost/api/live"


def put_field(client, caller, name, value):
    body = {"value": value, "revision": caller.job.revision}
    return client.put(f"/api/jobs/{caller.job_id}/fields/{name}", json=body)


def test_edit_normalises_value_and_records_dispatcher(client, store):
    caller = CallRecordBuilder(store).dispatch()
    for name, entered, expected in (
        ("callback", "(202) 555-0199", "+12025550199"),
        ("callback", "+1 202.555.0198", "+12025550198"),
        ("callback", "1-202-555-0197", "+12025550197"),
        ("plate", " abc-1234 ", "ABC1234"),
        ("location", HIGHWAY, HIGHWAY | {"road": "I-95"}),
        ("location", HIGHWAY | {"road": "US-50 Bypass"}, HIGHWAY | {"road": "US-50 Bypass"}),
        ("tow", {"flatbed": False, "people": 2}, {"flatbed": False, "people": 2}),
        ("plate", None, None),
    ):
        saved = put_field(client, caller, name, entered).json()["fields"][name]
        assert (saved["value"], saved["verified_by"]) == (expected, "dispatcher")
    assert caller.job.fields["plate"].state == "unknown"


def test_invalid_edit_returns_422_and_changes_nothing(client, store):
    caller = CallRecordBuilder(store).dispatch()
    for name, entered, expected_detail in (
        ("callback", "555 0199", "ten-digit"),
        ("callback", "202 555 0199 4", "ten-digit"),
        ("callback", "000 000 0000", "ten-digit"),
        ("plate", "ABCD12345", "up to eight"),
        ("problem", "gremlins", "one of"),
        ("location", None, "cannot be unknown"),
        ("location", "I-95", "in parts"),
        ("location", {"road": "I-95", "mile_marker": 42}, "direction"),
        ("location", HIGHWAY | {"mile_marker": -1}, "mile marker must be"),
        ("location", HIGHWAY | {"latitude": 38.0}, "both"),
        ("vehicle", {"wheels": 3}, "wheels"),
        ("vehicle", {}, "some part"),
    ):
        response = put_field(client, caller, name, entered)
        assert response.status_code == 422 and expected_detail in response.json()["detail"], (
            entered,
            response.text,
        )
    assert caller.job.fields == {view.name: view for view in FIELDS}


def test_field_descriptions_are_public_and_list_every_editable_field(app, anonymous_client):
    response = anonymous_client.get("/api/fields").raise_for_status()
    fields = {field["name"]: field for field in response.json()}
    assert set(fields) == set(app.openapi()["components"]["schemas"]["FieldName"]["enum"])
    assert [name for name in fields if fields[name]["gating"] == "confirmed"] == ["location"]
    verified = [name for name in fields if fields[name]["gating"] == "verified"]
    assert verified == ["callback", "problem", "vehicle", "plate"]
    assert fields["problem"]["choices"]["flat_tire"] == "Flat tire"
    assert fields["plate"]["parts"] == []
    parts = {part["name"]: part for part in fields["location"]["parts"]}
    assert parts["mile_marker"]["type"] == "number"
    assert list(parts["shoulder"]["choices"]) == ["left", "right"]
    assert not parts.keys() & {"latitude", "longitude", "accuracy_m"}


def test_csv_export_escapes_formulas_and_omits_unknown_values(client, store):
    names = ['=HYPERLINK("x")', "\t+1", "-2", "@SUM(A1)", 'Zoë "Z", Jr\nsecond line']
    for name in names:
        CallRecordBuilder(store).dispatch(
            [make_field("name", name), make_field("plate", "GUESS", state="unknown")]
        )
    response = client.get("/api/jobs.csv")
    rows = list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))
    assert [row["name"] for row in rows] == [f"'{name}" for name in names[:4]] + names[4:]
    assert {(row["status"], row["plate"], row["plate_state"]) for row in rows} == {
        ("received", "", "unknown")
    }
    assert client.get("/api/jobs.csv?q=hyperlink").text.count("received") == 1


def test_csv_export_appends_new_fields_after_the_released_columns(client, store):
    service = make_field("service", {"fuel_type": "diesel"}, "the fuel is diesel")
    CallRecordBuilder(store).dispatch([service, make_field("notes", "=1+1, a dog.")])
    header, row = csv.reader(io.StringIO(client.get("/api/jobs.csv").content.decode("utf-8-sig")))
    assert header[16:46:3] == [
        *("callback", "location", "problem", "vehicle", "plate", "tow", "name", "member_number"),
        *("service", "notes"),
    ]
    assert header[46:] == ["on_scene_at", "dispatcher_notes"]
    assert row[40:46:3] == ["the fuel is diesel", "'=1+1, a dog."]


def test_only_the_caller_notes_accept_long_text(client, store):
    caller, long_text = CallRecordBuilder(store).dispatch(), "A dog is in the car. " * 2_000
    put_field(client, caller, "notes", long_text).raise_for_status()
    assert caller.job.fields["notes"].value == long_text.strip()
    assert put_field(client, caller, "name", long_text).status_code == 422


def test_service_is_edited_in_parts(client, store):
    caller, parts = CallRecordBuilder(store).dispatch(), {"time": "after 5", "has_spare": False}
    job = put_field(client, caller, "service", parts).raise_for_status().json()
    assert job["fields"]["service"]["value"] == parts
    assert put_field(client, caller, "service", {"has_spare": "maybe"}).status_code == 422


def test_field_audio_returns_saved_clip(client, store):
    caller, audio = CallRecordBuilder(store).dispatch(), np.arange(800, dtype=np.int16)
    caller.save_clip("plate", audio)
    wav = client.get(f"/api/jobs/{caller.reference}/fields/plate/audio").content
    samples, rate = soundfile.read(io.BytesIO(wav), dtype="int16")
    assert rate == 16_000 and np.array_equal(samples, audio)
    assert client.get(f"/api/jobs/{caller.reference}/fields/name/audio").status_code == 404


def test_metrics_include_calls_from_other_workers(client, worker_store):
    turn = TurnTimed(end_of_turn_ms=200, stt_ms=90, understanding_ms=5, tts_ms=60, total_ms=355)
    CallRecordBuilder(worker_store, channel="phone").record(
        turn, PartFailed(part="stt", detail="down")
    )
    CallRecordBuilder(worker_store).dispatch().end()
    values = {
        (sample.name.removeprefix("roadside_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
    }
    assert values["live_calls", "phone"] == values["open_jobs", "received"] == 1
    assert values["calls_last_hour", "dispatched"] == values["part_failures_last_hour", "stt"] == 1
    assert values["reply_seconds", "phone", "0.5", "total"] == 0.355


def receive_next_change(socket):
    updates = (socket.receive_json() for _ in range(100))
    return next(update for update in updates if update["changed"] or update["gone"])


def test_live_socket_sends_only_changed_jobs(client, worker_store):
    CallRecordBuilder(worker_store).dispatch()
    with client.websocket_connect(LIVE_URL) as socket:
        assert len(receive_next_change(socket)["changed"]) == 1
        caller = CallRecordBuilder(worker_store)
        assert [job["id"] for job in receive_next_change(socket)["changed"]] == [caller.job_id]
        caller.record_fields(make_location())
        assert list(receive_next_change(socket)["changed"][0]["fields"]) == ["location"]
        worker_store.cancel(caller.id)
        assert receive_next_change(socket)["gone"] == [caller.job_id]
        socket.send_bytes(b"\xff")
        with pytest.raises(WebSocketDisconnect) as closed:
            receive_next_change(socket)
    assert closed.value.code == 1003


def test_database_failure_returns_503_and_socket_error(client, store):
    with store.database.write() as session:
        session.execute(text("ALTER TABLE requests RENAME TO renamed_requests"))
    assert client.get("/api/jobs").status_code == client.get("/api/jobs.csv").status_code == 503
    with client.websocket_connect(LIVE_URL) as socket:
        assert list(socket.receive_json()) == ["error"]


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"\xff\xfe",
        b"[]",
        rb'{"truck": "\ud800"}',
        rb'{"\ud800": 1}',
        b'{"minutes_away": NaN}',
    ],
)
def test_malformed_json_returns_error_detail(client, store, body):
    path = f"/api/jobs/{CallRecordBuilder(store).dispatch().reference}"
    response = client.patch(path, content=body, headers={"content-type": "application/json"})
    assert response.status_code in (400, 422) and isinstance(response.json()["detail"], str)


def test_generated_requests_conform_to_openapi_schema(app, token, store):
    schema = schemathesis.openapi.from_asgi("/api/openapi.json", app, headers={"host": "localhost"})
    headers = {"authorization": f"Bearer {token}", "host": "localhost"}
    conformance = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    statuses, case_counter = set(), itertools.count()

    def check_operation(operation, existing_ids):
        modes = schemathesis.GenerationMode

        @given(operation.as_strategy(modes.POSITIVE) | operation.as_strategy(modes.NEGATIVE))
        @settings(max_examples=EXAMPLE_COUNT, suppress_health_check=list(HealthCheck))
        def check_case(case):
            # Two cases in three use an existing job, since a generated id only reaches the 404.
            if next(case_counter) % 3:
                case.path_parameters |= {
                    k: v for k, v in existing_ids.items() if k in case.path_parameters
                }
            response = case.call(headers=headers)
            case.validate_response(response, checks=conformance)
            statuses.add(response.status_code)

        check_case()

    for result in schema.get_all_operations():
        caller = CallRecordBuilder(store).dispatch()
        check_operation(result.ok(), {"job": caller.job_id, "call_id": caller.id})
    assert statuses >= {200, 404, 409, 422}
