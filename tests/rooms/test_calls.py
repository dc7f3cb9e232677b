"""Calls through a real livekit-server, to real workers."""

import asyncio
import math
import signal
import sys
from statistics import median

import pytest
from playwright.async_api import expect
from pydantic import SecretStr

from dispatch.events import CallEnded
from dispatch.store.tables import CallRow, RequestRow
from dispatch.worker.unanswered import UNANSWERED_REASON, UnansweredCallMonitor
from sim.bench.processes import REGISTERED_MESSAGE, get_clean_environment
from sim.caller.policy import SpokenReply
from tests.support.browser import open_page
from tests.support.livekit import (
    ROOT,
    SDK_WORKER_COMMAND,
    WORKER_COMMAND,
    LiveKitStack,
    find_free_port,
    find_program,
)
from tests.support.livekit_caller import (
    HIGHWAY_TRUTH,
    STREET_TRUTH,
    DeterministicSynthesizer,
    connect_caller,
    connect_dispatcher,
    connect_sip_caller,
)
from tests.support.postgres import run_postgres
from tests.support.server import wait_until
from voice.errors import UserError
from voice.events import CallerSaid, Scored

pytestmark = [pytest.mark.livekit, pytest.mark.xdist_group("livekit"), pytest.mark.timeout(600)]

GPS = {"type": "location", "latitude": 38.9, "longitude": -77.03, "accuracy_m": 8}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    directory = tmp_path_factory.mktemp("livekit")
    find_program("livekit-server")  # skips before PostgreSQL is started
    with (
        run_postgres() as postgres,
        LiveKitStack(directory, database_url=postgres.create_database()) as stack,
    ):
        stack.start_server()
        real_tts_worker = stack.start_worker(
            (*WORKER_COMMAND[:-1], "dev"), LIVEKIT_AGENT_NAME="real"
        )
        stack.start_worker().wait_for_output(REGISTERED_MESSAGE)
        real_tts_worker.wait_for_output(REGISTERED_MESSAGE)
        yield stack


def assert_job_matches_truth(stack, caller, truth):
    request = stack.get_request(caller.call_id)
    assert caller.get_events(CallEnded)[0].outcome == "dispatched", caller.get_events(CallerSaid)
    assert request.reference and not request.is_test
    assert request.fields["location"]["state"] == "confirmed"
    for name in ("location", "callback", "problem"):
        assert request.fields[name]["value"]
        assert not truth.find_errors(name, request.fields[name]["value"])


async def test_concurrent_callers_get_separate_jobs(stack):
    async with (
        connect_caller(stack, agent_name="real") as first,
        connect_caller(stack, agent_name="real", condition="road_10db") as second,
    ):
        await asyncio.gather(
            first.answer_questions(HIGHWAY_TRUTH), second.answer_questions(STREET_TRUTH)
        )
        await wait_until(lambda: not first.room.isconnected() and not second.room.isconnected())

    assert_job_matches_truth(stack, first, HIGHWAY_TRUTH)
    assert_job_matches_truth(stack, second, STREET_TRUTH)
    assert first.peak_amplitude > 1000
    quiet, noisy = (
        median(s.raw.noise for s in caller.get_events(Scored)) for caller in (first, second)
    )
    assert quiet + 0.15 < noisy


async def test_chromium_call_shows_scores_and_fields(stack):
    port = find_free_port()
    command = (sys.executable, ROOT / "agent.py", "serve", "--port", str(port))
    web = stack.start_process(
        "web", *command, environment=get_clean_environment() | stack.environment
    )
    web.wait_for_output("Playground:")
    # With microphone permission, Chromium sends no mDNS announcements.
    async with open_page(permissions=["microphone"]) as page:
        sockets, responses = [], []
        page.on("websocket", lambda socket: sockets.append(socket.url))
        page.on(
            "response",
            lambda response: response.url.endswith("/rooms") and responses.append(response),
        )
        await page.goto(f"http://127.0.0.1:{port}/")
        await page.click("#sample")
        await expect(page.locator("#risk")).to_contain_text(".")
        await expect(page.locator("#verdict")).to_contain_text("Request sent", timeout=200_000)
        location = page.locator("[data-field=location]")
        await expect(location).to_have_attribute("data-state", "confirmed")
        await expect(location).to_contain_text("I-95")
        await expect(page.locator("#sample")).to_be_enabled()
        await expect(page.locator("#problem")).to_be_hidden()
        assert sockets and all(url.startswith(stack.url) for url in sockets)
        assert stack.secret not in await responses[0].text()
    web.kill()
    newest = max(stack.list_rows(CallRow), key=lambda call: call.started_at)
    assert stack.get_request(newest.id).is_test


async def test_other_participants_are_ignored_and_reconnect_keeps_call(stack):
    synthesizer = DeterministicSynthesizer()
    dispatcher_speech = synthesizer.synthesize(
        SpokenReply(("It is a green Ford Mustang, and it has a flat tire.",))
    )
    caller_speech = [
        synthesizer.synthesize(SpokenReply((text,)))
        for text in ("It is a blue Honda Civic.", "I ran out of gas.")
    ]
    async with connect_caller(stack) as caller:
        async with connect_dispatcher(stack, caller.room.name, condition="road_0db") as dispatcher:
            dispatcher.say(dispatcher_speech)
            dispatcher.send(GPS)
            dispatcher.send({"type": "hang_up"})
            for participant in (caller, dispatcher):
                await participant.room.local_participant.send_text(
                    "I'm locked out", topic="lk.chat"
                )
            for malformed in (
                b"\xff",
                b"{}",
                {**GPS, "latitude": 91},
                {"type": "key", "key": "12"},
            ):
                caller.send(malformed)
            await wait_until(
                lambda: not len(dispatcher.pending_samples) and len(caller.get_events(Scored)) >= 3
            )
        assert not (caller.fields or caller.get_events(CallerSaid) or caller.get_events(CallEnded))
        assert not dispatcher.events
        assert caller.get_events(Scored)[-1].raw.noise < 0.3

        await caller.republish()
        score_count = len(caller.get_events(Scored))
        await wait_until(lambda: len(caller.get_events(Scored)) > score_count + 1)
        caller.say(caller_speech[0])
        await wait_until(lambda: "vehicle" in caller.fields)

        call_id = caller.call_id
        await caller.leave()
        caller.events.clear()
        await caller.join()
        await wait_until(lambda: "vehicle" in caller.fields and len(caller.get_events(Scored)) > 1)
        caller.say(caller_speech[1])
        caller.send(GPS)
        await wait_until(lambda: {"problem", "location"} <= caller.fields.keys())
        caller.send({"type": "hang_up"})
        await wait_until(lambda: not caller.room.isconnected())

    request = stack.get_request(call_id)
    assert request.fields["vehicle"]["value"]["make"] == "Honda"
    assert request.fields["problem"]["value"] == "fuel"
    assert request.fields["location"]["value"]["latitude"] == GPS["latitude"]
    assert request.callback_reason


async def test_calls_are_stored_when_worker_is_killed_or_drained(stack):
    settings = {"LIVEKIT_AGENT_NAME": "pair", "ROADSIDE_MAX_CALLS": "1"}
    workers = [
        stack.start_worker(command, **settings) for command in (SDK_WORKER_COMMAND, WORKER_COMMAND)
    ]
    killed, draining = (worker.wait_for_output(REGISTERED_MESSAGE) for worker in workers)
    async with connect_caller(stack, agent_name="pair") as first:
        first_is_on_killed = "received job request" in killed.output
        async with connect_caller(stack, agent_name="pair") as second:
            lost, kept = (first, second) if first_is_on_killed else (second, first)
            for caller in (lost, kept):
                caller.send(GPS)
            await wait_until(lambda: all(stack.get_request(c.call_id).fields for c in (lost, kept)))

            killed.kill()
            draining.process.send_signal(signal.SIGTERM)
            await wait_until(lambda: stack.get_request(lost.call_id).callback_reason)
            assert stack.get_request(lost.call_id).fields["location"]["value"]["latitude"] == 38.9

            assert stack.get_request(kept.call_id).live and not kept.get_events(CallEnded)
            draining.process.send_signal(signal.SIGTERM)
            await wait_until(lambda: draining.process.poll() is not None)

    assert draining.process.returncode == 0, draining.output
    assert stack.get_request(kept.call_id).callback_reason
    assert stack.list_events(kept.call_id)[-1]["type"] == "call_ended"


async def test_phone_call_to_full_worker_creates_one_card(stack):
    settings = {"LIVEKIT_AGENT_NAME": "full", "ROADSIDE_MAX_CALLS": "1"}
    worker = stack.start_worker(**settings, ROADSIDE_SILENCE_S="600").wait_for_output(
        REGISTERED_MESSAGE
    )
    answered, unanswered, other_agent = "+13015550101", "+13015550102", "+13015550103"
    async with connect_sip_caller(stack, answered, "full"):
        await wait_until(lambda: stack.list_rows(CallRow, caller_id=answered))
        async with (
            connect_sip_caller(stack, other_agent, "another"),
            connect_sip_caller(stack, unanswered, "full"),
        ):
            await wait_until(lambda: stack.list_rows(RequestRow, callback_reason=UNANSWERED_REASON))
            # A second full worker must not create a duplicate card.
            await UnansweredCallMonitor(
                stack.create_settings("full"), stack.store
            ).create_callback_cards(math.inf)
            (card,) = stack.list_rows(RequestRow, callback_reason=UNANSWERED_REASON)
    worker.kill()
    assert (card.caller_id, card.status, card.live) == (unanswered, "call_back", False)
    assert not stack.list_rows(CallRow, caller_id=other_agent)


async def test_verify_names_invalid_api_secret(stack):
    await stack.create_settings().verify()
    with pytest.raises(UserError, match="LIVEKIT_API_SECRET: refused"):
        await (
            stack.create_settings().model_copy(update={"api_secret": SecretStr("x" * 40)}).verify()
        )
