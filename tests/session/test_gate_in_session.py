import asyncio
import gc
import threading
import weakref

import pytest

from dispatch.backend import BackendError
from dispatch.events import CallbackNeeded, Dispatched
from dispatch.replay import replay_spool
from tests.support.dialogue import ANSWERS
from tests.support.fakes import NOISY, QUIET, FakeScorer
from tests.support.jobs import get_board_jobs
from tests.support.session import start_session
from voice.events import AgentSaid, PartFailed, TurnTimed


def get_stored_request(store, session):
    return store.heartbeat(session.call.info.id)


async def test_clean_call_dispatches_after_one_read_back(store):
    async with start_session(store) as session:
        await session.advance_to("anything_else")
        request = get_stored_request(store, session)
        assert session.call.dialogue.state.read_back_fields == ["location"]
        assert [event.reference for event in session.get_events(Dispatched)] == [
            request.job.reference
        ]
        assert {view.name: view.value for view in request.fields}["plate"] == "ARL4481"
        await session.say("bye")
        assert await session.wait_for_end() == "dispatched"
        assert len(session.get_events(TurnTimed)) == len(session.get_events(AgentSaid)) - 1
    assert get_stored_request(store, session).job.status == "received"


async def test_tag_reflects_audio_at_time_of_speech(store):
    async with start_session(store, silence_s=30) as session:
        await session.advance_to("location")
        session.scorer.score = NOISY
        await session.pause(3)
        await session.answer(ANSWERS["location"])
        assert session.get_field("callback").state == "clean"
        await session.advance_to("vehicle")
        await session.answer(ANSWERS["vehicle"])
        session.scorer.score = QUIET
        await session.pause(12)
        assert session.call.agent.tap.latest.band == "good"
        assert session.get_field("vehicle").state == "needs_confirmation"
        assert session.get_field("location").state == "needs_confirmation"
        await session.advance_to("anything_else")
        assert session.call.dialogue.state.read_back_fields == ["vehicle", "location"]


@pytest.mark.parametrize("fault", ["raises", "hangs"])
async def test_failed_scorer_forces_read_backs(store, fault):
    released = threading.Event()

    def score():
        if fault == "raises":
            raise RuntimeError("licence expired")
        released.wait()
        return QUIET

    try:
        async with start_session(
            store, scorer=FakeScorer(score), warm=False, ask_name=False
        ) as session:
            session.waits_for_scorer = fault == "raises"
            await session.advance_to("anything_else")
            assert session.call.dialogue.state.read_back_fields == [
                "callback",
                "vehicle",
                "plate",
                "location",
            ]
            assert [event.part for event in session.get_events(PartFailed)] == ["scorer"]
    finally:
        released.set()


async def test_field_spoken_before_first_score_is_read_back(store):
    async with start_session(store, warm=False) as session:
        await session.say("it's a blue Honda Civic")
        assert session.call.agent.tap.now_s < 5
        await session.wait_for_reply()
        assert "no audio score" in session.get_field("vehicle").reasons
        await session.advance_to("anything_else")
        assert "vehicle" in session.call.dialogue.state.read_back_fields


async def test_store_failure_is_not_announced_as_dispatch(store, monkeypatch):
    def refuse(*_, **__):
        raise BackendError("the disk is full")

    async with start_session(store) as session:
        await session.advance_to("location", read_back=True)
        count = len(session.get_events(AgentSaid))
        for method in ("apply_entries", "dispatch"):
            monkeypatch.setattr(store, method, refuse)
        await session.say("yes")
        assert await session.wait_for_end() == "callback"
    said = " ".join(event.text for event in session.get_events(AgentSaid)[count:])
    assert "couldn't put that through" in said and "call us again" in said
    assert "sent" not in said and "call you back" not in said
    assert not session.get_events(Dispatched) and not session.get_events(CallbackNeeded)
    assert session.events[-1].outcome == "unsaved"
    monkeypatch.undo()
    replay_spool(store)
    (card,) = get_board_jobs(store)
    assert (card.status, card.fields["location"].state) == ("call_back", "confirmed")


async def test_dropped_call_keeps_final_turn_and_resumes(store):
    browser = {"resume_token": "a-long-secret-of-this-browser"}
    async with start_session(store, info=browser) as session:
        await session.advance_to("location")
        await session.say(ANSWERS["location"])
    assert session.task.result() == "callback"
    async with start_session(store, info=browser) as session:
        assert session.last_question.topic == "problem"
        await session.advance_to("anything_else")
        fields = {view.name: view.value for view in get_stored_request(store, session).fields}
    assert (fields["callback"], fields["location"]["mile_marker"]) == ("+12025550147", 42)


async def test_tts_failure_ends_in_card(store):
    async with start_session(store) as session:
        await session.advance_to("name")
        session.tts.error = RuntimeError("no voice")
        await session.say(ANSWERS["name"])
        assert await session.wait_for_end() == "callback"
    assert session.get_field("location").state == "clean"


async def test_stray_key_does_not_answer_later_read_back(store):
    async with start_session(store) as session:
        session.call.press_key("1")
        await session.advance_to("location", read_back=True)
        assert "still there" in await session.wait_for_reply()
        assert get_stored_request(store, session).job is None


async def test_cancellation_before_hang_up_is_stored(store):
    async with start_session(store) as session:
        await session.advance_to("anything_else")
        await session.answer("cancel the truck")
        await session.say("yes cancel it")
    assert get_stored_request(store, session).job.status == "cancelled"


async def test_finished_calls_leak_no_agents_or_tasks(store):
    agents, tasks = [], len(asyncio.all_tasks())
    for _ in range(4):
        async with start_session(store, warm=False) as session:
            await session.answer("yes")
            agents.append(weakref.ref(session.call.agent))
    del session
    await asyncio.sleep(0.5)
    gc.collect()
    assert [agent() for agent in agents[:-1]] == [None] * 3
    assert len(asyncio.all_tasks()) == tasks


async def test_stuck_audio_output_ends_in_card(store, monkeypatch):
    async with start_session(store) as session:
        await session.advance_to("location")
        monkeypatch.setattr("voice.playback._PLAYOUT_TIMEOUT_S", 0.5)
        monkeypatch.setattr("voice.pipe.PacedOutput._pump", lambda self: None)
        await session.say(ANSWERS["location"])
        assert await session.wait_for_end() == "callback"
