"""The caller's notes in the store, with a dispatcher and other calls writing to them too."""

import pytest

from dispatch.fields import FORM
from dispatch.store.conflicts import ConflictError
from dispatch.store.counts import collect_counts
from dispatch.store.queries import Queries
from dispatch.store.retention import delete_expired_data
from dispatch.store.tables import Base
from tests.support.jobs import (
    FIELDS,
    NUMBER,
    CallRecordBuilder,
    advance_until,
    make_field,
    make_location,
    run_maintenance_tasks,
)
from voice.forms.gate import verify_operator_value

DOG, DOOR, PHONE = "I have a dog with me.", "The back door sticks.", "My phone is nearly flat."
RESUME_TOKEN = "a-long-secret-of-this-browser"


def make_notes(*sentences, **overrides):
    return make_field("notes", " ".join(sentences), **overrides)


def get_notes_text(caller):
    return caller.job.fields["notes"].text


def edit_notes(caller, text, revision=None):
    view = verify_operator_value(FORM["notes"], text, "cleared")
    caller.create_job_service().edit(view, revision or caller.job.revision)
    return caller.job.fields["notes"]


async def deliver_all_messages(store, receiver):
    receiver.start()
    async with run_maintenance_tasks(store):
        await advance_until(lambda: collect_counts(store.database).undelivered == 0)


async def test_note_after_dispatch_amends_job_and_resumed_call_sends_only_additions(
    store, receiver
):
    first = CallRecordBuilder(store, resume_token=RESUME_TOKEN).record_fields(make_notes(DOG))
    first.dispatch([*FIELDS, make_notes(DOG)]).record_fields(make_notes(DOG, DOOR)).end()
    second = CallRecordBuilder(store, resume_token=RESUME_TOKEN)
    second.record_fields(*second.request.fields)
    second.record_fields(make_notes(DOG, DOOR, PHONE), make_notes(DOG, DOOR, PHONE)).end()
    await deliver_all_messages(store, receiver)

    assert [(m["type"], m["data"]["fields"]["notes"]["value"]) for m in receiver.accepted] == [
        ("job.created", DOG),
        ("job.amended", f"{DOG} {DOOR}"),
        ("job.amended", f"{DOG} {DOOR} {PHONE}"),
    ]
    assert not any(m["data"]["disputed"] or m["data"]["callback_reason"] for m in receiver.accepted)
    assert [e.after for e in second.job.history if e.action == "noted"] == [DOOR, PHONE]


@pytest.mark.parametrize(
    ("edit", "expected_prefix"), [("Has a large dog", "Has a large dog. "), (None, "")]
)
def test_note_that_crosses_an_edit_is_appended_to_it(store, edit, expected_prefix):
    caller = CallRecordBuilder(store).dispatch().record_fields(make_notes(DOG))
    edited = edit_notes(caller, edit)
    store.heartbeat(caller.id)  # The call has read the edit, but has not applied it yet.
    caller.record_fields(make_notes(DOG, DOOR), edited)
    assert get_notes_text(caller) == expected_prefix + DOOR

    caller.record_fields(make_notes(*filter(None, [edit]), PHONE))
    assert get_notes_text(caller) == f"{expected_prefix}{DOOR} {PHONE}"
    assert not caller.job.disputed


def test_dispatch_keeps_an_edit_that_the_call_has_not_seen(store):
    caller = CallRecordBuilder(store).record_fields(make_notes(DOG, DOOR))
    edit_notes(caller, DOG)
    caller.dispatch([*FIELDS, make_notes(DOG, DOOR)])
    assert (get_notes_text(caller), caller.job.disputed) == (DOG, [])


def test_edit_is_refused_if_the_caller_has_added_a_note_since(store):
    caller = CallRecordBuilder(store).dispatch().record_fields(make_notes(DOG))
    revision = caller.job.revision
    caller.record_fields(make_notes(DOG, DOOR))
    with pytest.raises(ConflictError, match=DOOR):
        edit_notes(caller, "Has a dog.", revision)


def test_concurrent_calls_append_to_the_same_notes_and_keep_each_doubt(store):
    first = CallRecordBuilder(store).dispatch().record_fields(make_notes(DOG))
    second = CallRecordBuilder(store)
    second.record_fields(*store.join(second.id, first.reference, NUMBER).fields)
    first.record_fields(make_notes(DOG, DOOR, state="needs_confirmation", reasons=("noisy audio",)))
    second.record_fields(make_notes(DOG, PHONE))
    notes = first.job.fields["notes"]
    assert notes.value == f"{DOG} {DOOR} {PHONE}"
    assert (notes.state, notes.reasons) == ("needs_confirmation", ("noisy audio",))


def test_note_that_ends_a_stored_sentence_is_not_taken_for_a_repeat(store):
    caller = CallRecordBuilder(store).dispatch().record_fields(make_notes("No kids in the car."))
    caller.record_fields(make_notes("No kids in the car.", "Kids in the car."))
    assert get_notes_text(caller) == "No kids in the car. Kids in the car."


@pytest.mark.parametrize("stored_notes", [[], [DOG]])
def test_join_carries_the_notes_of_the_joining_call(store, stored_notes):
    fields = [make_notes(text) for text in stored_notes]
    first = CallRecordBuilder(store).dispatch([*FIELDS, *fields]).end()
    second = CallRecordBuilder(store).record_fields(make_notes(DOOR))
    second.record_fields(*store.join(second.id, first.reference, NUMBER).fields)
    assert get_notes_text(first) == " ".join([*stored_notes, DOOR])


@pytest.mark.parametrize("is_expired", [False, True])
def test_notes_and_service_are_searchable_until_erased(store, clock, is_expired):
    service = make_field("service", {"fuel_type": "diesel"}, "the fuel is diesel")
    caller = CallRecordBuilder(store, is_test=True).dispatch([*FIELDS, service])
    caller.record_fields(make_notes(DOOR)).end()
    queries = Queries(store.database)
    assert [job.id for job in queries.list_jobs("all", "STICKS diesel")] == [caller.job_id]

    caller.create_job_service().update_progress(status="cleared")
    if is_expired:
        clock.advance(days=2)
        settings = store.settings.model_copy(update={"keep_calls_days": 1})
        delete_expired_data(store.database, settings)
    else:
        caller.create_job_service().erase()
    with store.database.read() as session:
        rows = str([session.execute(table.select()).all() for table in Base.metadata.sorted_tables])
    assert caller.reference in rows
    assert "sticks" not in rows and "diesel" not in rows


def test_gate_code_added_after_dispatch_is_not_a_move(store):
    caller = CallRecordBuilder(store).dispatch()
    caller.create_job_service().update_progress(truck="Truck 7", minutes_away=20)
    value = make_location().value | {"gate_code": "4471"}
    store.amend(caller.id, [make_field("location", value, "I-95, gate code 4471", "confirmed")])
    job = caller.job
    assert job.fields["location"].value == value
    assert job.moved_from is None and job.arrives_at is not None
