"""Call-back cards for phone calls that no worker had the capacity to answer."""

import asyncio
import logging
import time
from collections.abc import Callable

import aiohttp
from livekit import api

from dispatch.backend import Backend
from dispatch.call.recorder import Recorder
from dispatch.events import CallEnded, CallInfo
from dispatch.worker.settings import LiveKitSettings, parse_e164

logger = logging.getLogger("roadside.worker")

UNANSWERED_REASON = "Every line was taken, so the call was not answered"
POLL_INTERVAL_S = 3
ANSWER_TIMEOUT_S = 8
"""A worker with spare capacity joins well within this time."""


class UnansweredCallMonitor:
    """LiveKit does not report a job that it could not assign, so a full worker polls for them."""

    def __init__(self, livekit: LiveKitSettings, backend: Backend) -> None:
        self._livekit = livekit
        self._backend = backend
        self._checked_room_ids: set[str] = set()

    async def run(self, is_full: Callable[[], bool]) -> None:
        """Run until cancelled."""
        poll_until_s = 0.0
        while True:
            # LiveKit does not reassign a waiting call when capacity frees up.
            if is_full():
                poll_until_s = time.monotonic() + 3 * ANSWER_TIMEOUT_S
            if time.monotonic() < poll_until_s:
                try:
                    await self.create_callback_cards(time.time() - ANSWER_TIMEOUT_S)
                except (api.TwirpError, aiohttp.ClientError, TimeoutError) as error:
                    logger.warning("could not poll for unanswered calls: %s", error)
            await asyncio.sleep(POLL_INTERVAL_S)

    async def create_callback_cards(self, created_before_s: float) -> None:
        async with self._livekit.create_client() as server:
            rooms = (await server.room.list_rooms(api.ListRoomsRequest())).rooms
            self._checked_room_ids &= {room.sid for room in rooms}
            for room in rooms:
                is_waiting = room.num_participants < 2 and room.creation_time <= created_before_s
                if is_waiting and room.sid not in self._checked_room_ids:
                    if caller := await self._find_unanswered_caller(server, room.name):
                        await self._create_card(caller)
                    self._checked_room_ids.add(room.sid)

    async def _find_unanswered_caller(
        self, server: api.LiveKitAPI, room: str
    ) -> api.ParticipantInfo | None:
        """Return the sole SIP participant of a room whose dispatch to this agent has no job."""
        response = await server.room.list_participants(api.ListParticipantsRequest(room=room))
        kinds = [participant.kind for participant in response.participants]
        if kinds != [api.ParticipantInfo.SIP]:
            return None
        dispatches = await server.agent_dispatch.list_dispatch(room)
        agent_name = self._livekit.agent_name
        jobs = [dispatch.state.jobs for dispatch in dispatches if dispatch.agent_name == agent_name]
        return response.participants[0] if jobs and not any(jobs) else None

    async def _create_card(self, caller: api.ParticipantInfo) -> None:
        if number := parse_e164(caller.attributes.get("sip.phoneNumber", "")):
            # Every full worker finds the same caller; the participant's sid deduplicates them.
            info = CallInfo(id=caller.sid, channel="phone", caller_id=number)
            recorder = Recorder(self._backend, info, get_seen_revision=lambda: 0)
            recorder.add_write(CallEnded(outcome="callback", reason=UNANSWERED_REASON))
            await recorder.close()
