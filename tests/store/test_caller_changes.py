"""What a caller is told about a job agrees with the store, and only its owner can change it."""

import pytest

from dispatch.replay import replay_spool
from dispatch.store.queries import Queries
from tests.store.test_spool import (
    APOLOGY,
    BROWSER,
    MOVE,
    create_job_service,
    dial_job,
    list_alarms,
    sqlite_only,
)
from tests.support.dialogue import ANSWERS
from tests.support.jobs import (
    FIELDS,
    NUMBER,
    CallRecordBuilder,
    get_board_jobs,
    make_field,
    make_location,
    mark_edited,
)
from tests.support.stored_call import StoredTextCall, refuse_connections

NEW_LOCATION = "I-66 east at mile marker 50 on the right shoulder in Virginia"
OTHER_NUMBER = "+13015550102"


def get_mile(view):
    return view.value["mile_marker"]


async def dial_about(store, reference, **info):
    call = await StoredTextCall.dial(store, **info)
    await call.say("I want to cancel my request")
    await call.say(f"{reference}#")
    return call


@pytest.mark.parametrize("is_deliberate", [False, True])
@pytest.mark.parametrize("has_heartbeat", [False, True])
@sqlite_only
async def test_redial_in_outage_reads_back_and_amends(store, is_deliberate, has_heartbeat):
    await (await dial_job(store)).end(is_deliberate=is_deliberate)
    with refuse_connections(store):
        call = await StoredTextCall.dial(store, **BROWSER)
        await call.advance_to("location", read_back=True, location=NEW_LOCATION)
    if has_heartbeat:
        await call.send_heartbeat()
    else:
        await call.say("yes")
    await call.advance_to("anything_else")
    assert not any("has been sent" in reply for reply in call.replies)
    assert "updated your request" in call.replies[-1]
    await call.end()
    (job,) = get_board_jobs(store)
    assert (get_mile(job.fields["location"]), job.disputed) == (50, [])


@sqlite_only
async def test_redial_that_ends_in_outage_disputes_the_job(store):
    await (await dial_job(store)).end(is_deliberate=False)
    with refuse_connections(store):
        call = await StoredTextCall.dial(store, **BROWSER)
        await call.advance_to("location", read_back=True, location=NEW_LOCATION)
        assert APOLOGY in await call.say("yes")
        await call.end()
    replay_spool(store)
    (job,) = get_board_jobs(store)
    assert (get_mile(job.fields["location"]), get_mile(job.heard_fields["location"])) == (42, 50)


@sqlite_only
async def test_second_call_on_one_token_reads_back_its_location(store):
    first = await StoredTextCall.dial(store, **BROWSER)
    second = await StoredTextCall.dial(store, **BROWSER)
    await second.advance_to("location", read_back=True, location=NEW_LOCATION)
    await second.send_heartbeat()
    await first.advance_to("anything_else")
    reply = await second.say("yes")
    assert "different details" in reply and "sixty-six" in reply
    await second.say("yes")
    assert [get_mile(job.fields["location"]) for job in get_board_jobs(store)] == [50]


@sqlite_only
async def test_close_just_before_the_last_yes_has_one_outcome(store):
    call = await StoredTextCall.dial(store)
    await call.advance_to("location", read_back=True)
    create_job_service(call).update_progress(status="cancelled")
    await call.recorder.send_heartbeat()  # its result is queued behind the yes
    assert "has been sent" in await call.say("yes")
    assert call.stored_call.apply_heartbeat() is None
    assert await call.send_heartbeat() == ""
    assert (await call.end(), call.job.status) == ("dispatched", "received")


@sqlite_only
async def test_objection_to_a_closed_card_reopens_it(store):
    call = await StoredTextCall.dial(store)
    await call.advance_to("problem")
    create_job_service(call).update_progress(status="cancelled")
    assert "cancelled" in await call.send_heartbeat()
    assert "call you back" in await call.say("don't cancel, I still need help")
    assert await call.end() == "callback"
    assert call.job.callback_reason == "Caller objected to cancelling"


async def test_confirmed_change_is_stored_and_unconfirmed_one_is_raised_on_redial(store):
    call = await dial_job(store)
    await call.say("actually I'm at mile marker 52, and the car is a red Ford Focus")
    assert call.topic == "vehicle"
    assert "updated the vehicle" in await call.say("yes")
    assert call.job.fields["vehicle"].value["make"] == "Ford"
    await call.end(is_deliberate=False)
    job = call.job
    assert (get_mile(job.fields["location"]), get_mile(job.heard_fields["location"])) == (42, 52)
    assert job.disputed == ["location"] and "not confirmed" in job.callback_reason

    redial = await StoredTextCall.dial(store, **BROWSER)
    assert "fifty-two" in redial.replies[-1]
    await redial.say("yes")
    assert (get_mile(call.job.fields["location"]), call.job.heard_fields) == (52, {})


@sqlite_only
async def test_yes_just_before_a_hang_up_amends(store):
    call = await dial_job(store)
    await call.say(MOVE)
    await call.end("yes")
    assert (get_mile(call.job.fields["location"]), call.job.callback_reason) == (52, None)


@pytest.mark.parametrize("move", [f"I've moved, I'm now on {NEW_LOCATION}", MOVE])
@sqlite_only
async def test_move_drops_the_old_coordinates(store, move):
    call = await StoredTextCall.dial(store)
    await call.share_location()
    await call.advance_to("anything_else")
    assert call.job.fields["location"].value["latitude"] == 38.85
    await call.say(move)
    await call.advance_to("anything_else")
    location = call.job.fields["location"]
    assert get_mile(location) != 42 and location.state == "confirmed"
    assert not location.value.keys() & {"latitude", "longitude", "accuracy_m"}


@sqlite_only
async def test_change_that_loses_to_an_unseen_edit_is_not_announced(store):
    call = await dial_job(store)
    await call.say(MOVE)
    await call.send_heartbeat()
    create_job_service(call).edit(mark_edited(make_location(60)), call.job.revision)
    await call.recorder.send_heartbeat()  # the dialogue has not applied its result
    assert "couldn't update" in await call.say("yes")
    job = call.job
    assert (get_mile(job.fields["location"]), get_mile(job.heard_fields["location"])) == (60, 52)


@pytest.mark.parametrize("request_text", [MOVE, "cancel my request"])
@sqlite_only
async def test_change_to_a_job_that_has_just_closed_is_not_announced(store, request_text):
    call = await dial_job(store)
    await call.say(request_text)
    create_job_service(call).update_progress(status="cleared")
    reply = await call.say("yes")
    assert "marked as finished" in reply and "updated" not in reply and "cancelled" not in reply
    assert call.job.status == "cleared" and "closed job" in call.job.callback_reason


@sqlite_only
async def test_each_report_of_danger_raises_an_alarm_on_a_finished_job(store):
    call = await dial_job(store)
    await call.say("the car is on fire")
    create_job_service(call).update_progress(status="cleared")
    await call.say("my wife is hurt")
    await call.end()
    assert list_alarms(call.job, "urgent") == ['"the car is on fire"', '"my wife is hurt"']


@sqlite_only
async def test_call_back_is_promised_only_once_the_number_is_stored(store):
    call = await StoredTextCall.dial(store)
    await call.say("let me talk to a person")
    with refuse_connections(store):
        reply = await call.say("2025550147#")
    assert APOLOGY in reply and "call you back" not in reply
    call.kill()


async def test_edit_survives_a_join(store):
    job = CallRecordBuilder(store).dispatch().end()
    call = await StoredTextCall.dial(store, caller_id=NUMBER)
    create_job_service(call).edit(mark_edited(make_field("plate", "NEW123")), call.job.revision)
    assert "found your request" in await call.say(f"my reference number is {job.reference}")
    await call.end()
    assert (job.job.fields["plate"].value, job.job.disputed) == ("NEW123", [])


@pytest.mark.parametrize("answer", ["2025550147#", ANSWERS["callback"]])
@sqlite_only
async def test_reference_and_callback_number_cancel_a_job(store, answer):
    job = CallRecordBuilder(store).dispatch().end()
    call = await dial_about(store, job.reference, caller_id=OTHER_NUMBER)
    assert "callback number on that request" in call.replies[-1]
    assert "found your request" in await call.say(answer)
    await call.say("yes")
    assert (await call.end(), job.job.status) == ("cancelled", "cancelled")


@sqlite_only
async def test_wrong_numbers_reveal_nothing_and_end_in_a_card(store):
    job, replies = CallRecordBuilder(store).dispatch().end(), []
    for reference in (job.reference, "000000"):
        call = await dial_about(store, reference, caller_id=OTHER_NUMBER)
        for attempt in range(10):
            if call.dialogue.state.handover:
                break
            await call.say(f"{reference}#" if call.topic == "reference" else f"202555011{attempt}#")
        assert "call you back" in await call.say("yes")
        assert await call.end() == "callback"
        assert f"cancel request {reference}" in call.job.callback_reason
        assert call.job.fields["callback"].value == OTHER_NUMBER
        replies.append(call.replies)
    assert replies[0] == replies[1]
    assert (job.job.status, len(job.job.calls)) == ("received", 1)


@sqlite_only
async def test_job_with_no_callback_number_is_joined_only_from_its_own_phone(store):
    fields = [*FIELDS[:-1], make_field("callback", None, "unknown", state="unknown")]
    job = CallRecordBuilder(store, caller_id=NUMBER).dispatch(fields).end()
    stranger = await dial_about(store, job.reference)
    assert "can't find" in await stranger.say("2025550147#")
    await stranger.say("I don't know")
    assert await stranger.end() == "callback"
    owner = await dial_about(store, job.reference, caller_id=NUMBER)
    assert owner.topic == "cancel"
    owner.kill()


async def test_next_user_of_a_browser_gets_nothing_of_its_request(store):
    first = await dial_job(store)
    await first.end()
    revision = first.job.revision
    second = await StoredTextCall.dial(store, **BROWSER)
    assert not [event for event in second.page_events if event.type in ("field", "dispatched")]
    await second.advance_to("anything_else", callback="301 555 0102", location=NEW_LOCATION)
    await second.end()
    assert first.job.revision == revision and second.job.id != first.job.id

    owner = await StoredTextCall.dial(store, **BROWSER)
    await owner.say("yes")
    assert "found your request" in await owner.say(ANSWERS["callback"])
    await owner.end()
    assert owner.job.id == first.job.id and len(Queries(store.database).list_jobs("all")) == 2


@sqlite_only
async def test_callback_number_resumes_a_browsers_card(store):
    first = await StoredTextCall.dial(store, **BROWSER)
    await first.advance_to("problem")
    await first.end()
    second = await StoredTextCall.dial(store, **BROWSER)
    await second.say("I called earlier")
    await second.say("2025550147#")
    assert second.topic == "problem"
    await second.advance_to("anything_else")
    await second.end()
    assert [job.status for job in get_board_jobs(store)] == ["received"]
