"""The lifecycle of one room's call, from identifying the caller to deleting the room."""

import asyncio
import logging
from dataclasses import dataclass
from uuid import uuid4

from livekit import rtc
from livekit.agents import JobContext, room_io, utils
from pydantic import ValidationError

from dispatch.call.factory import CallFactory
from dispatch.call.messages import CallMetadata
from dispatch.call.session import CallSession
from dispatch.events import CallInfo
from dispatch.worker.noise import FRAME_MS, NoiseFilters
from dispatch.worker.settings import WorkerSettings
from dispatch.worker.transport import RoomTransport
from health.scores import SAMPLE_RATE

logger = logging.getLogger("roadside.worker")

CALLER_JOIN_TIMEOUT_S = 20


@dataclass
class RoomJob:
    context: JobContext
    factory: CallFactory
    filters: NoiseFilters
    settings: WorkerSettings
    _call: CallSession | None = None

    def start(self) -> None:
        # The SDK does not notify a running entry point of a shutdown, so the call has its own task.
        self._task = asyncio.create_task(self._run())
        self.context.add_shutdown_callback(self._stop)

    async def _stop(self) -> None:
        if self._call:
            self._call.hang_up("The worker was stopped")
        else:
            self._task.cancel()
        await asyncio.wait([self._task])

    @utils.log_exceptions(logger=logger)
    async def _run(self) -> None:
        try:
            await (
                self._run_console_call() if self.context.is_fake_job() else self._run_room_call()
            )
        finally:
            # Deleting the room ends a SIP call; the agent's disconnecting would leave it open.
            await self.context.delete_room()
            self.context.shutdown("the call is over")

    async def _run_room_call(self) -> None:
        metadata = _parse_metadata(self.context.job.metadata)
        try:
            async with asyncio.timeout(CALLER_JOIN_TIMEOUT_S):
                caller = await self._find_caller(metadata)
        except TimeoutError:
            logger.info("no caller joined the room within %s s", CALLER_JOIN_TIMEOUT_S)
            return
        transport = RoomTransport(self.context, caller, self.settings)
        info = transport.create_call_info(metadata)
        async with self.factory.create_call(
            info, transport if transport.can_transfer else None
        ) as call:
            self._call = call
            transport.attach(call)
            try:
                outcome = await call.run(
                    room=self.context.room, room_options=self._build_room_options(transport)
                )
                logger.info("call ended", extra={"call_id": info.id, "outcome": outcome})
            finally:
                await transport.aclose()

    async def _find_caller(self, metadata: CallMetadata | None) -> rtc.RemoteParticipant:
        """Return the participant named in `metadata`, else a SIP participant, else the first."""
        if metadata:
            return await self.context.wait_for_participant(identity=metadata.identity)
        first = await self.context.wait_for_participant()
        participants = self.context.room.remote_participants.values()
        phones = (
            participant
            for participant in participants
            if participant.kind == rtc.ParticipantKind.PARTICIPANT_KIND_SIP
        )
        return next(phones, first)

    def _build_room_options(self, transport: RoomTransport) -> room_io.RoomOptions:
        return room_io.RoomOptions(
            participant_identity=transport.identity,
            audio_input=room_io.AudioInputOptions(
                sample_rate=SAMPLE_RATE,
                frame_size_ms=FRAME_MS,
                noise_cancellation=self.filters.for_call(is_phone=transport.is_phone),
                # Gain control would amplify the noise between words and attenuate bursts.
                auto_gain_control=False,
                pre_connect_audio=False,
            ),
            audio_output=room_io.AudioOutputOptions(sample_rate=SAMPLE_RATE),
            # Text input would bypass the gate, and transcripts would reach every participant.
            text_input=False,
            text_output=False,
            close_on_disconnect=False,
        )

    async def _run_console_call(self) -> None:
        """Under `lk agent console` there is no room, and the SDK supplies the audio."""
        info = CallInfo(id=uuid4().hex, channel="console", is_test=True)
        async with self.factory.create_call(info) as call:
            self._call = call
            await call.run(room=self.context.room)


def _parse_metadata(text: str) -> CallMetadata | None:
    """Return `None` for other metadata, as from a SIP dispatch rule or another client's token."""
    try:
        return CallMetadata.model_validate_json(text)
    except ValidationError:
        return None
