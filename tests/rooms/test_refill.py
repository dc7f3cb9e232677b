"""The refill example as a LiveKit worker, with a phone's keys, on a real livekit-server."""

import asyncio

import pytest

from sim.bench.processes import REGISTERED_MESSAGE
from tests.support.livekit import ROOT, LiveKitStack
from tests.support.livekit_caller import connect_sip_caller
from tests.support.server import wait_until

pytestmark = [pytest.mark.livekit, pytest.mark.xdist_group("livekit"), pytest.mark.timeout(600)]

COMMAND = ("-m", "livekit.agents", "start", "--dev", str(ROOT / "examples/refill.py"))
SPEECH_AMPLITUDE = 1000
REPLY_END_S = 2


async def wait_for_reply(caller):
    await wait_until(lambda: caller.peak_amplitude > SPEECH_AMPLITUDE)
    while caller.peak_amplitude > SPEECH_AMPLITUDE:
        caller.peak_amplitude = 0
        await asyncio.sleep(REPLY_END_S)


async def test_keyed_refill_is_ordered_and_call_is_disconnected(tmp_path):
    with LiveKitStack(tmp_path) as stack:
        stack.start_server()
        worker = stack.start_worker(COMMAND, PYTHONUNBUFFERED="1")
        worker.wait_for_output(REGISTERED_MESSAGE)
        async with connect_sip_caller(stack, "+12025550147", agent_name="") as caller:
            for keys in ("4471902", "03041961", "2025550147", "1#"):
                await wait_for_reply(caller)
                for key in keys:
                    code = "0123456789*#".index(key)
                    await caller.room.local_participant.publish_dtmf(code=code, digit=key)
            await wait_until(lambda: not caller.room.isconnected())
        order = {"prescription": "4471902", "birth_date": "1961-03-04", "phone": "+12025550147"}
        assert worker.output.count(f"Refill ordered: {order}") == 1
