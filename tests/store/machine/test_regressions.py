"""The shortest form of each fault that the state machine detects but rarely reaches."""

from dispatch.replay import replay_spool
from tests.store.test_caller_changes import NEW_LOCATION, get_mile
from tests.store.test_spool import APOLOGY, BROWSER, MOVE, dial_job, sqlite_only
from tests.support.jobs import NUMBER, CallRecordBuilder, get_board_jobs, make_location
from tests.support.stored_call import StoredTextCall, refuse_connections

pytestmark = sqlite_only


async def test_replayed_amendment_does_not_undo_later_call_after_clock_step(store, clock):
    call = await dial_job(store)
    with refuse_connections(store):
        await call.say(MOVE)
        await call.end("yes")
    clock.advance(minutes=-5)
    later_call = CallRecordBuilder(store)
    store.join(later_call.id, call.job.reference, NUMBER)
    store.amend(later_call.id, [make_location(60)])
    replay_spool(store)
    assert call.job.fields["location"].value["mile_marker"] == 60
    assert call.job.heard_fields["location"].value["mile_marker"] == 52


async def test_location_on_a_card_survives_the_join_to_a_job(store):
    await (await dial_job(store)).end()
    with refuse_connections(store):
        call = await StoredTextCall.dial(store, **BROWSER)
        await call.advance_to("location", read_back=True, location=NEW_LOCATION)
        assert APOLOGY in await call.say("yes")
        await call.end()
    call = await StoredTextCall.dial(store, **BROWSER)
    await call.advance_to("anything_else")
    await call.end()
    (job,) = get_board_jobs(store)
    assert (get_mile(job.fields["location"]), job.disputed) == (50, [])
