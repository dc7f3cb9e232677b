"""Call transport over a LiveKit room, for browser and SIP callers."""

import asyncio
import logging
from contextlib import suppress
from uuid import uuid4

from google.protobuf.duration_pb2 import Duration
from livekit import api, rtc
from livekit.agents import JobContext, utils
from livekit.rtc.participant import PublishDataError
from pydantic import ValidationError

from dispatch.call.messages import (
    CONTROL_MESSAGE,
    DISCONNECT_REASON,
    EVENTS_TOPIC,
    HANG_UP_REASON,
    MESSAGES_TOPIC,
    CallMetadata,
    serialise_for_caller,
)
from dispatch.call.session import CallSession
from dispatch.events import CallEvent, CallInfo
from dispatch.worker.settings import WorkerSettings, parse_e164
from dispatch.worker.transfer import request_transfer
from voice.forms.events import FieldChanged

logger = logging.getLogger("roadside.worker")

# The final audio is still in network buffers when the call ends.
AUDIO_DRAIN_TIMEOUT_S = 0.6
EVENT_DRAIN_TIMEOUT_S = 3.0
UNCONFIRMED_TRANSFER_REASON = "The caller left during a transfer, with no answer confirmed"


class RoomTransport:
    """Exchanges messages and events with the caller only; other participants are ignored."""

    def __init__(
        self, job: JobContext, caller: rtc.RemoteParticipant, settings: WorkerSettings
    ) -> None:
        self._job = job
        self._room = job.room
        self._caller = caller
        self._settings = settings
        self.identity = caller.identity
        self.is_phone = caller.kind == rtc.ParticipantKind.PARTICIPANT_KIND_SIP
        self._event_queue: asyncio.Queue[CallEvent] = asyncio.Queue()
        self._fields: dict[str, FieldChanged] = {}
        self._connected = asyncio.Event()
        self._disconnected = asyncio.Event()
        self._reconnect_timer: asyncio.TimerHandle | None = None
        self._is_transferring = False
        self._phone_end_reason = HANG_UP_REASON

    def create_call_info(self, metadata: CallMetadata | None) -> CallInfo:
        return CallInfo(
            id=uuid4().hex,
            channel="phone" if self.is_phone else "browser",
            # A browser can forge this attribute; a SIP participant's comes from the trunk.
            caller_id=parse_e164(self._caller.attributes.get("sip.phoneNumber", ""))
            if self.is_phone
            else None,
            is_test=bool(metadata and metadata.is_test),
            resume_token=metadata.resume_token if metadata else None,
        )

    @property
    def can_transfer(self) -> bool:
        return self.is_phone and self._settings.transfer_to is not None

    def attach(self, call: CallSession) -> None:
        """Route the room's events to `call`. Await `aclose` afterwards."""
        self._call = call
        self._send_task = asyncio.create_task(self._send_events())
        self._room.on("participant_connected", self._on_participant_connected)
        self._room.on("participant_disconnected", self._on_participant_disconnected)
        self._room.on("disconnected", lambda _: self._end_call(DISCONNECT_REASON))
        if self.is_phone:
            self._room.on("sip_dtmf_received", self._on_dtmf)
        else:
            self._room.on("data_received", self._on_message)
            call.subscribe(self._on_event)
        if self.identity in self._room.remote_participants:
            self._connected.set()
        else:
            self._on_participant_disconnected(self._caller)

    async def transfer(self) -> bool:
        """Transfer the call by SIP REFER. Return whether the target is known to have answered."""
        request = api.TransferSIPParticipantRequest(
            room_name=self._room.name,
            participant_identity=self.identity,
            transfer_to=self._settings.transfer_to,
            play_dialtone=True,
            ringing_timeout=Duration(seconds=self._settings.transfer_ring_s),
        )
        self._is_transferring = True
        outcome = await request_transfer(self._job.api, request)
        if outcome == "answered":
            return True
        self._is_transferring = False
        if outcome != "failed":
            self._phone_end_reason = UNCONFIRMED_TRANSFER_REASON
        if outcome == "call_ended" or self._disconnected.is_set():
            self._call.hang_up(self._phone_end_reason)
        return False

    async def aclose(self) -> None:
        """Wait for the final audio and events to drain. A page disconnects on `call_ended`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(
                AUDIO_DRAIN_TIMEOUT_S if self.is_phone else EVENT_DRAIN_TIMEOUT_S
            ):
                await self._disconnected.wait()
        if self._reconnect_timer:
            self._reconnect_timer.cancel()
        await utils.aio.cancel_and_wait(self._send_task)

    def _is_caller(self, participant: rtc.RemoteParticipant | None) -> bool:
        return participant is not None and participant.identity == self.identity

    def _on_participant_connected(self, participant: rtc.RemoteParticipant) -> None:
        if not self._is_caller(participant):
            return
        if self._reconnect_timer:
            self._reconnect_timer.cancel()
        self._disconnected.clear()
        self._connected.set()
        # Resend the fields: events sent during the disconnection may have been lost.
        for field in self._fields.values():
            self._event_queue.put_nowait(field)

    def _on_participant_disconnected(self, participant: rtc.RemoteParticipant) -> None:
        if not self._is_caller(participant):
            return
        self._connected.clear()
        self._disconnected.set()
        if not self.is_phone:
            # A full reconnect starts with a disconnect, indistinguishable from a closed tab.
            self._reconnect_timer = asyncio.get_running_loop().call_later(
                self._settings.dead_line_s, self._end_call, DISCONNECT_REASON
            )
        elif not self._is_transferring:
            self._end_call(self._phone_end_reason)

    def _end_call(self, reason: str) -> None:
        self._disconnected.set()
        self._call.hang_up(reason)

    def _on_dtmf(self, dtmf: rtc.SipDTMF) -> None:
        if self._is_caller(dtmf.participant):
            self._call.press_key(dtmf.digit)

    def _on_message(self, packet: rtc.DataPacket) -> None:
        if packet.topic != MESSAGES_TOPIC or not self._is_caller(packet.participant):
            return
        try:
            message = CONTROL_MESSAGE.validate_json(packet.data)
        except ValidationError:
            logger.debug("ignored a malformed message from the caller's page")
            return
        message.apply_to(self._call)

    def _on_event(self, event: CallEvent) -> None:
        if isinstance(event, FieldChanged):
            self._fields[event.field.name] = event
        self._event_queue.put_nowait(event)

    async def _send_events(self) -> None:
        while True:
            event = await self._event_queue.get()
            await self._connected.wait()
            try:
                await self._room.local_participant.publish_data(
                    serialise_for_caller(event),
                    destination_identities=[self.identity],
                    topic=EVENTS_TOPIC,
                )
            except PublishDataError as error:
                logger.warning("could not send a %s event to the page: %s", event.type, error)
