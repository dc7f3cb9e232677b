"""Transfers, through the real API client, against a loopback server with LiveKit's responses."""

from contextlib import asynccontextmanager
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from livekit import api, rtc
from livekit.protocol.sip import TransferSIPParticipantResponse

from dispatch.call.messages import HANG_UP_REASON
from dispatch.worker.settings import WorkerSettings
from dispatch.worker.transport import UNCONFIRMED_TRANSFER_REASON, RoomTransport

CALLER = Mock(identity="phone", kind=rtc.ParticipantKind.PARTICIPANT_KIND_SIP)


def make_response(**fields):
    return web.Response(body=TransferSIPParticipantResponse(**fields).SerializeToString())


def make_error(code, status, **metadata):
    return web.json_response({"code": code, "msg": "failed", "meta": metadata}, status=status)


@asynccontextmanager
async def open_call(response, *, leaves_first=False):
    """Yield a phone call whose transfer gets `response`. `end_reasons` records its hang-ups."""
    room, end_reasons = rtc.EventEmitter(), []
    room.name, room.remote_participants = "call", {CALLER.identity: CALLER}

    def leave():
        room.emit("participant_disconnected", CALLER)

    async def handle_transfer(request):
        if leaves_first:
            leave()
        return response

    app = web.Application()
    app.router.add_post("/twirp/livekit.SIP/TransferSIPParticipant", handle_transfer)
    async with (
        TestServer(app, host="127.0.0.1") as server,
        api.LiveKitAPI(f"http://127.0.0.1:{server.port}", "key", "s" * 40) as client,
    ):
        settings = WorkerSettings(transfer_to="+12025550100")
        transport = RoomTransport(SimpleNamespace(room=room, api=client), CALLER, settings)
        transport.attach(Mock(hang_up=end_reasons.append))
        yield SimpleNamespace(transfer=transport.transfer, leave=leave, end_reasons=end_reasons)
        leave()
        await transport.aclose()


@pytest.mark.parametrize("leaves_first", [False, True])
async def test_successful_status_is_a_transfer(leaves_first):
    response = make_response(transfer_id="STR_1", status=api.STS_TRANSFER_SUCCESSFUL)
    async with open_call(response, leaves_first=leaves_first) as call:
        assert await call.transfer()
        call.leave()
        assert call.end_reasons == []


@pytest.mark.parametrize("leaves_first", [False, True])
@pytest.mark.parametrize(
    "create_response",
    [
        make_response,
        lambda: make_response(status=api.STS_TRANSFER_FAILED, reason="STR_CALL_ENDED"),
        lambda: make_error("aborted", 409, sip_transfer_reason="STR_CALL_ENDED"),
    ],
    ids=["empty", "failed status", "error"],
)
async def test_call_that_ends_without_an_answer_is_not_a_transfer(create_response, leaves_first):
    async with open_call(create_response(), leaves_first=leaves_first) as call:
        assert not await call.transfer()
        assert call.end_reasons == [UNCONFIRMED_TRANSFER_REASON]


@pytest.mark.parametrize(
    ("code", "status", "metadata", "expected_reason"),
    [
        ("resource_exhausted", 429, {"sip_status_code": "486"}, HANG_UP_REASON),
        ("deadline_exceeded", 408, {}, UNCONFIRMED_TRANSFER_REASON),
    ],
    ids=["busy", "ring timeout"],
)
async def test_failed_transfer_keeps_the_call_open(code, status, metadata, expected_reason):
    async with open_call(make_error(code, status, **metadata)) as call:
        assert not await call.transfer()
        assert call.end_reasons == []
        call.leave()
        assert call.end_reasons == [expected_reason]
