"""Phone calls through livekit-sip, in a network namespace, since it binds every interface."""

import asyncio
import ctypes
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import pytest
from google.protobuf.json_format import ParseDict
from livekit import api

from health.scores import GOOD_BELOW
from sim.bench.processes import REGISTERED_MESSAGE
from sim.caller.policy import CallerPolicy, KeypadReply
from sim.caller.synthesizer import CallerSynthesizer
from tests.support.livekit import ROOT, WORKER_COMMAND, LiveKitStack, find_program
from tests.support.livekit_caller import HIGHWAY_TRUTH, create_caller_policy, create_live_caller
from tests.support.livekit_phone import SIP_PORT, SipPhone
from voice.parts import Models
from voice.settings import VoiceSettings

pytestmark = [pytest.mark.sip, pytest.mark.xdist_group("sip"), pytest.mark.timeout(600)]

CLONE_NEWNET = 0x40000000
REDIS_PORT = 6379
CALL_TIMEOUT_S = 450
CALLER_ID, TRANSFERRED, WITHHELD = "+13015550188", "+13015550199", "anonymous"
TRANSFER_NUMBER = "+12025550100"
IP_LINK_COMMANDS = """\
link set lo up
link add near type veth peer far
address add 198.18.0.1/30 dev near
link set near up
link set far up
"""
"""WebRTC gathers no candidates on loopback alone, so the namespace gets an unrouted veth pair."""


class SipEnvironment:
    """One thread enters the namespace, and its sockets and subprocesses inherit it."""

    def __init__(self, stack):
        self.stack = stack
        self._thread = stack.enter_context(ThreadPoolExecutor(1))
        self._run_in_namespace(self._start_servers())

    def place_calls(self, calls):
        """Run `calls` concurrently, and keep each one's phone or exception for `get_phone`."""

        async def run_call(caller, policy, transfer_result):
            phone = SipPhone(self.stack, caller, transfer_result)
            await asyncio.wait_for(
                phone.run_call(create_live_caller(policy, phone)), CALL_TIMEOUT_S
            )
            return phone

        async def run_all_calls():
            return await asyncio.gather(
                *(run_call(*call) for call in calls), return_exceptions=True
            )

        phones = self._run_in_namespace(run_all_calls())
        self._phones = {call[0]: phone for call, phone in zip(calls, phones, strict=True)}

    def get_phone(self, caller):
        if isinstance(phone := self._phones[caller], BaseException):
            raise phone
        return phone

    def _run_in_namespace(self, coroutine):
        return self._thread.submit(asyncio.run, coroutine).result()

    async def _start_servers(self):
        stack = self.stack
        redis, sip, ip, _ = map(find_program, ("redis-server", "livekit-sip", "ip", "sipp"))
        if sys.platform != "linux" or ctypes.CDLL(None).unshare(CLONE_NEWNET):
            pytest.skip("needs Linux, and the right to make a network namespace")
        subprocess.run([ip, "-batch", "-"], input=IP_LINK_COMMANDS, text=True, check=True)  # noqa: ASYNC221
        stack.start_process("redis", redis, "--bind", "127.0.0.1", "--save", "").wait_for_output(
            "Ready to accept"
        )
        stack.start_server()
        self.worker = stack.start_worker(WORKER_COMMAND, ROADSIDE_TRANSFER_TO=TRANSFER_NUMBER)
        config = {
            "redis": {"address": f"127.0.0.1:{REDIS_PORT}"},
            "ws_url": stack.url,
            "api_key": stack.key,
            "api_secret": stack.secret,
            "sip_port": SIP_PORT,
            "listen_ip": "127.0.0.1",
            "nat_1_to_1_ip": "127.0.0.1",
            "use_external_ip": False,
            "max_cpu_utilization": 1.0,
        }
        stack.start_process("sip", sip, "--config-body", json.dumps(config)).wait_for_output(
            "signaling listening"
        )
        async with api.LiveKitAPI(stack.url, stack.key, stack.secret) as server:
            await server.sip.create_inbound_trunk(
                ParseDict(read_documented_request("trunk"), api.CreateSIPInboundTrunkRequest())
            )
            await server.sip.create_dispatch_rule(
                ParseDict(
                    read_documented_request("dispatch_rule"), api.CreateSIPDispatchRuleRequest()
                )
            )
        self.worker.wait_for_output(REGISTERED_MESSAGE)


def read_documented_request(key):
    """Return the deployment guide's JSON request for `key`, with loopback as the carrier."""
    guide = (ROOT / "docs/deployment.md").read_text().replace("203.0.113.0/24", "127.0.0.1/32")
    requests = map(json.loads, re.findall(r"```json\n(.*?)```", guide, re.DOTALL))
    return next(request for request in requests if key in request)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    CallerSynthesizer().warm_up()
    Models.load(VoiceSettings.model_construct())  # the namespace has no network for downloads
    with LiveKitStack(tmp_path_factory.mktemp("sip"), redis_port=REDIS_PORT) as stack:
        environment = SipEnvironment(stack)
        environment.place_calls(
            [
                (CALLER_ID, create_caller_policy(HIGHWAY_TRUTH, KeypadCallbackPolicy), "200 OK"),
                (TRANSFERRED, create_transfer_policy(), "200 OK"),
                (WITHHELD, create_transfer_policy(), "486 Busy Here"),
            ]
        )
        yield environment


class KeypadCallbackPolicy(CallerPolicy):
    """Rejects the caller ID, and enters another number by DTMF."""

    def get_reply(self, asked):
        if asked.topic == "callback" and not asked.yes_or_no:
            return KeypadReply("2025550147")
        if asked.topic == "callback":
            return self._say("No.")
        return super().get_reply(asked)


def create_transfer_policy():
    return KeypadCallbackPolicy(
        HIGHWAY_TRUTH, scripted_replies={"safety": ["I want to talk to a person."]}
    )


def test_call_with_speech_and_dtmf_creates_job_and_hangs_up(environment):
    phone = environment.get_phone(CALLER_ID)

    request = environment.stack.get_request(phone.call_id)
    events = environment.stack.list_events(phone.call_id)
    assert request.reference, [event["text"] for event in events if "text" in event]
    assert (request.channel, request.caller_id) == ("phone", CALLER_ID)
    callback, location = request.fields["callback"], request.fields["location"]
    assert (callback["value"], callback["verified_by"]) == ("+12025550147", "keypad")
    assert location["state"] == "confirmed"
    assert not HIGHWAY_TRUTH.find_errors("location", location["value"])
    assert phone.peak_amplitude > 1000
    assert (
        median(event["smoothed"]["risk"] for event in events if event["type"] == "scored")
        < GOOD_BELOW
    )
    for personal_value in (CALLER_ID[2:], "5550147", "Honda"):
        assert personal_value not in environment.worker.output


def test_request_for_person_transfers_call(environment):
    phone = environment.get_phone(TRANSFERRED)

    assert f"tel:{TRANSFER_NUMBER}" in phone.sip_log
    assert environment.stack.list_events(phone.call_id)[-1]["reason"] == "Transferred to a person"


def test_failed_transfer_with_withheld_caller_id_creates_card_with_callback_number(environment):
    phone = environment.get_phone(WITHHELD)

    request = environment.stack.get_request(phone.call_id)
    assert "referred to" in phone.sip_log
    assert environment.stack.list_events(phone.call_id)[-1]["reason"] != "Transferred to a person"
    assert request.caller_id is None
    assert request.callback_reason
    assert request.fields["callback"]["value"] == "+12025550147"
