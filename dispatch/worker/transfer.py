"""Requests a SIP transfer, and classifies the response."""

import logging
from typing import Literal

import aiohttp
from livekit import api

logger = logging.getLogger("roadside.worker")

type TransferOutcome = Literal["answered", "failed", "call_ended", "unknown"]
"""After `unknown`, the call is still open, and the carrier may yet complete the transfer."""


async def request_transfer(
    server: api.LiveKitAPI, request: api.TransferSIPParticipantRequest
) -> TransferOutcome:
    """Return "answered" only if the SIP bridge reports that the target answered."""
    try:
        response = await server.sip.transfer_sip_participant(request)
    except api.TwirpError as error:
        outcome = _classify_failure(
            error.metadata.get("sip_transfer_reason"), "sip_status_code" in error.metadata
        )
        detail = str(error)
    except (aiohttp.ClientError, TimeoutError) as error:
        outcome, detail = "unknown", type(error).__name__
    else:
        if response.status == api.STS_TRANSFER_SUCCESSFUL:
            return "answered"
        if response.ByteSize():
            detail = api.SIPTransferReason.Name(response.reason)
            outcome = _classify_failure(detail, response.HasField("sip_status"))
        else:
            # Before 1.12, livekit/sip returns this both for an answer and for a caller's hang-up.
            outcome, detail = "call_ended", "empty response: upgrade livekit/sip to 1.12 or later"
    logger.warning("the transfer to ROADSIDE_TRANSFER_TO was not confirmed: %s", detail)
    return outcome


def _classify_failure(reason: str | None, has_sip_status: bool) -> TransferOutcome:
    if reason == "STR_CALL_ENDED":
        return "call_ended"
    # A timeout does not cancel the REFER, so only a final SIP status proves a failure.
    return "failed" if has_sip_status else "unknown"
