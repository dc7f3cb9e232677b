import numpy as np
from sqlalchemy import update

from dispatch.store.maintenance import close_stale_calls
from dispatch.store.queries import Queries
from dispatch.store.retention import delete_expired_data
from dispatch.store.sign_ins import SignIns, VerifiedUser
from dispatch.store.tables import CallRow
from tests.support.jobs import CallRecordBuilder
from voice.events import CallerSaid


def create_call(store, *, is_finished=True):
    caller = CallRecordBuilder(store, is_test=True).record(CallerSaid(text="by the water tower"))
    caller.save_clip("plate", np.ones(160, np.int16))
    caller.dispatch().end()
    if is_finished:
        caller.create_job_service().update_progress(status="cleared")
    return caller


def apply_retention(store, **settings):
    delete_expired_data(store.database, store.settings.model_copy(update=settings))


def has_transcript(caller):
    has_events = bool(Queries(caller.store.database).list_events(caller.id))
    assert has_events == (caller.job.calls[0].transcript_deleted_at is None)
    return has_events


def test_default_deletes_transcript_of_finished_job_after_90_days(store, clock):
    finished, still_open = create_call(store), create_call(store, is_finished=False)
    for days, expected in ((89, True), (2, False)):
        clock.advance(days=days)
        apply_retention(store)
        assert (has_transcript(finished), has_transcript(still_open)) == (expected, True)
    assert len(finished.job.fields) == 5


def test_default_process_keeps_what_another_is_set_to_keep(store, clock):
    caller = create_call(store)
    apply_retention(store, keep_audio_days=30, keep_transcripts_days=200)
    for days, expected in ((29, (["plate"], True)), (170, ([], True)), (2, ([], False))):
        clock.advance(days=days)
        apply_retention(store)
        assert (caller.job.clips, has_transcript(caller)) == expected


def test_short_period_ends_when_it_is_unset_and_long_call_period_keeps_transcripts(store, clock):
    apply_retention(store, keep_audio_days=0, keep_calls_days=365)
    caller = create_call(store)
    clock.advance(days=6)
    apply_retention(store)
    assert caller.job.clips == ["plate"]
    clock.advance(days=300)
    apply_retention(store)
    assert has_transcript(caller)


def test_data_from_before_upgrade_outlasts_default_but_not_explicit_period(store, clock):
    clock.advance(days=-400)
    caller = create_call(store)
    with store.database.write() as session:
        session.execute(update(CallRow).values(predates_retention=True))
    clock.advance(days=400)
    apply_retention(store)
    assert (caller.job.clips, has_transcript(caller)) == (["plate"], True)
    apply_retention(store, keep_audio_days=7, keep_transcripts_days=90)
    assert (caller.job.clips, has_transcript(caller)) == ([], False)


def test_clock_step_back_closes_dead_call_and_extends_no_sign_in(store, clock):
    dead, live = (CallRecordBuilder(store).record(CallerSaid(text="help")) for _ in range(2))
    sign_ins = SignIns(store.database, token="token", token_setting="")
    _, cookie = sign_ins.create(VerifiedUser("Desk 1", None), replaced_cookie=None)
    clock.advance(hours=-1)
    store.heartbeat(live.id)
    close_stale_calls(store.database)
    apply_retention(store)
    assert (dead.job.status, live.job.status) == ("call_back", "in_call")
    assert sign_ins.find(cookie)
    clock.advance(hours=16, minutes=1)
    assert sign_ins.find(cookie) is None
