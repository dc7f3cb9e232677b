"""The load benchmark's caller, against a server whose delay is known."""

import asyncio
import json
from types import SimpleNamespace

from sim.bench.clients import WebSocketClient, probe_admission
from sim.bench.load.timed_call import place_timed_call
from sim.caller.policy import CallerPolicy
from sim.caller.truth import Truth
from tests.support.fakes import FakeSTT
from tests.support.server import wait_until

STT_DELAY_S = 1.0


class SlowSTT(FakeSTT):
    async def _recognize_impl(self, buffer, **options):
        await asyncio.sleep(STT_DELAY_S)
        return await super()._recognize_impl(buffer, **options)


async def test_measured_latency_includes_server_delay_and_full_server_reports_busy(start_site):
    site = await start_site(max_calls=1)
    stt = site.models.stt = SlowSTT()
    speech = stt.make_speech("yes")
    call_task = asyncio.create_task(
        place_timed_call(
            WebSocketClient(site.url, lambda samples: samples),
            CallerPolicy(Truth(problem="battery")),
            SimpleNamespace(synthesize=lambda reply: speech),
            until=lambda call: bool(call.latencies),
        )
    )
    await wait_until(site.get_call_count)
    assert await probe_admission(site.url) == "busy"

    call = await call_task
    (wait,) = call.latencies
    assert STT_DELAY_S <= wait.ms / 1000 < call.seconds
    assert (call.outcome, call.cut_turns) == ("callback", 0)


async def test_part_failure_is_counted_and_detail_is_hidden_from_caller(site):
    site.models.stt.error = RuntimeError("cannot reach stt.internal")
    speech, sent = site.models.stt.make_speech("yes"), []

    class RecordingClient(WebSocketClient):
        def _receive(self, message):
            sent.append(str(message))
            super()._receive(message)

    call = await place_timed_call(
        RecordingClient(site.url, lambda samples: samples),
        CallerPolicy(Truth(problem="battery")),
        SimpleNamespace(synthesize=lambda reply: speech),
        until=lambda call: call.failed_parts > 0,
    )
    (failure, *_) = [json.loads(message) for message in sent if "part_failed" in message]
    assert call.failed_parts and failure.keys() == {"t", "type", "part"}
