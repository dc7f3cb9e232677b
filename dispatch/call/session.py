"""One call on any transport: connects the agent, the dialogue and the store."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np
from livekit import rtc
from livekit.agents import room_io, utils
from livekit.agents.voice.io import AudioInput, AudioOutput

from dispatch.backend import Backend
from dispatch.calibration import get_policy
from dispatch.call.actions import CallTransport, RoadsideActions
from dispatch.call.messages import HANG_UP_REASON
from dispatch.call.recorder import StoreTimeouts
from dispatch.call.stored_call import StoredCall
from dispatch.call.warmup import warm_up_call
from dispatch.dialogue import Dialogue
from dispatch.events import CallEnded, CallEvent, CallInfo, CallStarted, Outcome
from dispatch.settings import IntakeSettings
from dispatch.writes import Clip
from voice.events import Event
from voice.forms.agent import GOODBYE_REASON, DialogueInput, FormAgent
from voice.forms.events import FieldChanged
from voice.forms.response import Step
from voice.parts import Parts

logger = logging.getLogger("roadside.call")

_CLIP_MARGIN_S = 0.25
# The greeting is synthesised first.
_WARM_UP_DELAY_S = 1


class CallSession:
    def __init__(
        self,
        info: CallInfo,
        parts: Parts,
        backend: Backend,
        settings: IntakeSettings,
        *,
        transport: CallTransport | None = None,
        narrowband: bool = False,
        timeouts: StoreTimeouts | None = None,
    ) -> None:
        """`narrowband` says that the audio is a telephone's, as a `phone` call's always is."""
        self.info = info
        self.dialogue = Dialogue(
            settings,
            policy=get_policy(parts.scorer.name, parts.stt.model),
            caller_id=info.caller_id,
            can_transfer=transport is not None,
        )
        self._stored_call = StoredCall(info, self.dialogue, backend, timeouts)
        self._recorder = self._stored_call.recorder
        self._keeps_audio = backend.keeps_audio
        actions = RoadsideActions(
            self.dialogue,
            backend,
            info.id,
            self._recorder,
            transport,
            on_transferred=partial(self.hang_up, "Transferred to a person"),
            on_failure=lambda detail: self.agent.report_failure("store", detail),
        )
        self.agent: FormAgent = FormAgent(
            parts,
            settings,
            self.dialogue,
            actions,
            on_event=self._publish_event,
            narrowband=narrowband or info.channel == "phone",
        )
        self._clip_spans: dict[str, object] = {}
        self._pending_inputs: deque[DialogueInput] = deque()
        """The opening and the GPS fixes, until the dialogue has handled them."""
        self._has_shared_location = False

    def subscribe(self, callback: Callable[[CallEvent], None]) -> None:
        self._stored_call.subscribers.append(callback)

    def press_key(self, key: str) -> None:
        self.agent.press_key(key)

    def share_location(self, latitude: float, longitude: float, accuracy_m: float) -> None:
        share = partial(self.dialogue.share_location, latitude, longitude, accuracy_m)
        self._pending_inputs.append(share)
        self._has_shared_location = True
        self.agent.queue_input(self._handle_pending_input)

    def hang_up(self, reason: str) -> None:
        self.agent.hang_up(reason)

    async def run(
        self,
        *,
        audio: tuple[AudioInput, AudioOutput] | None = None,
        room: rtc.Room | None = None,
        room_options: room_io.RoomOptions | None = None,
    ) -> Outcome:
        """Return once the call has ended and is stored or spooled. The transport disconnects."""
        agent = self.agent
        tasks: list[asyncio.Task[None]] = []
        try:
            request = await self._stored_call.open()
            agent.emit(CallStarted(call_id=self.info.id, scorer=agent.parts.scorer.name))
            on_heartbeat = partial(agent.queue_input, self._stored_call.apply_heartbeat)
            tasks.append(asyncio.create_task(self._recorder.run_heartbeat(on_heartbeat)))
            tasks.append(asyncio.create_task(self._warm_up()))
            self._pending_inputs.appendleft(partial(self.dialogue.open, request))
            await agent.converse(self._handle_pending_input, audio, room, room_options)
        finally:
            self.hang_up("The agent stopped")
            await utils.aio.cancel_and_wait(*tasks)
            await self._finish_call(agent.end_reason.result())
        return self.dialogue.outcome

    def _handle_pending_input(self) -> Step | None:
        return self._pending_inputs.popleft()()

    async def _warm_up(self) -> None:
        await asyncio.sleep(_WARM_UP_DELAY_S)
        await warm_up_call(self.agent.synthesizer)

    async def _finish_call(self, reason: str) -> None:
        agent = self.agent
        try:
            # A fix is still queued if the caller hung up while the store was blocked.
            while self._has_shared_location and self._pending_inputs:
                self._handle_pending_input()
            self._stored_call.handle_final_turns(await agent.flush_turns(), agent.emit)
        except Exception:
            logger.exception("call %s: handling the final turns failed", self.info.id)
        try:
            await agent.stop()
        finally:
            ended = CallEnded(
                t=round(agent.tap.now_s, 3),
                outcome=self.dialogue.outcome,
                reason=reason,
                is_deliberate=reason in (HANG_UP_REASON, GOODBYE_REASON),
            )
            await self._stored_call.close(ended)

    def _publish_event(self, event: Event) -> None:
        self._stored_call.publish_event(event)
        if isinstance(event, FieldChanged) and self._keeps_audio:
            self._record_clip(event.field.name)

    def _record_clip(self, name: str) -> None:
        # The event's own spans are on an earlier call's clock if the field was restored.
        entry = self.dialogue.gate.entries.get(name)
        spans = entry.to_view().spans if entry else ()
        if spans and self._clip_spans.get(name) != spans:
            self._clip_spans[name] = spans
            get_audio = self.agent.tap.get_audio
            pieces = [
                get_audio(start - _CLIP_MARGIN_S, end + _CLIP_MARGIN_S) for start, end in spans
            ]
            self._recorder.add_write(Clip(field=name, pcm=np.concatenate(pieces).tobytes()))
