"""Connects a dialogue to the store, whether the call is spoken or typed."""

import contextlib
from collections.abc import Callable, Sequence
from typing import cast

from dispatch.backend import Backend, BackendError, Request
from dispatch.call.recorder import Recorder, StoreTimeouts
from dispatch.dialogue import Dialogue, amendments, joining
from dispatch.dialogue.state import AMEND
from dispatch.events import CallbackNeeded, CallEnded, CallEvent, CallInfo, Dispatched
from dispatch.writes import Amendment, Cancellation, Dispute
from voice.events import CallerSaid, Event
from voice.forms.events import Asked
from voice.forms.keypad import CallerKeyed
from voice.forms.response import CANCEL, Step
from voice.hearing import Utterance


class StoredCall:
    """Records each event, and passes it to the subscribers: an outcome only once it is stored."""

    def __init__(
        self,
        info: CallInfo,
        dialogue: Dialogue,
        backend: Backend,
        timeouts: StoreTimeouts | None = None,
    ) -> None:
        self.recorder = Recorder(backend, info, lambda: dialogue.state.seen_revision, timeouts)
        self.subscribers: list[Callable[[CallEvent], None]] = []
        self._dialogue = dialogue
        self._withheld_events: list[CallbackNeeded] = []
        self._has_stored_card = False
        self._recorded_disputes: dict[str, str | None] = {}

    async def open(self) -> Request | None:
        """Return None if the store is unavailable. The first heartbeat then reads the request."""
        with contextlib.suppress(BackendError):
            return await self.recorder.open()
        return None

    def publish_event(self, event: Event) -> None:
        event = cast(CallEvent, event)
        if not isinstance(event, CallerSaid | CallerKeyed) or event.final:
            self.recorder.add_write(event)
        self._record_disputes()
        if isinstance(event, CallbackNeeded):
            self._withheld_events.append(event)
        self._release_stored_events()
        if not isinstance(event, CallbackNeeded):
            self._notify_subscribers(event)

    def apply_heartbeat(self) -> Step | None:
        """The dialogue's input after each heartbeat."""
        self._release_stored_events()
        request = self.recorder.pop_request()
        return self._dialogue.apply_stored_request(request) if request else None

    def handle_final_turns(
        self, utterances: Sequence[Utterance], emit: Callable[[Event], None]
    ) -> None:
        """Handle the turns before a disconnection, which may correct or cancel the request."""
        dialogue, state = self._dialogue, self._dialogue.state

        def emit_events() -> None:
            for event in dialogue.drain_events():
                if not isinstance(event, Asked):
                    emit(event)

        for utterance in utterances:
            action = dialogue.handle_utterance(utterance).action
            emit_events()
            if action is CANCEL:
                self.recorder.add_write(Cancellation())
                dialogue.handle_cancelled()
            elif action is AMEND:
                self.recorder.add_write(Amendment(fields=amendments.submit_changes(dialogue)))
        emit_events()
        if amendments.list_confirmed_changes(state):
            self.recorder.add_write(Amendment(fields=amendments.submit_changes(dialogue)))
        if joining.is_join_unfinished(state):
            # After an outage the replay may attach the call to a job, which would get no card.
            emit(CallbackNeeded(reason=joining.build_callback_reason(state)))
        if dialogue.outcome != "dispatched":
            return
        if amendments.list_unsubmitted_fields(state):
            emit(CallbackNeeded(reason="A change to the job was not confirmed"))
        elif state.question.topic == "cancel" and not state.handover:
            emit(CallbackNeeded(reason="Caller may have meant to cancel"))

    async def close(self, ended: CallEnded) -> None:
        """Store the end of the call, and publish it with the outcome that the store has."""
        self.recorder.add_write(ended)
        request = await self.recorder.close()
        self._release_stored_events()
        outcome = ended.outcome
        # A hang-up can interrupt a dispatch or a cancellation that still commits.
        if request and request.job and request.job.status == "cancelled":
            outcome = "cancelled"
        elif request and request.job:
            outcome = "dispatched"
            if not self._dialogue.state.job:
                self._notify_subscribers(Dispatched(t=ended.t, reference=request.job.reference))
        elif not request and (
            any(map(self.recorder.has_pending, (CallbackNeeded, Amendment, Cancellation)))
            or (outcome == "callback" and not self._has_stored_card)
        ):
            outcome = "unsaved"
        self._notify_subscribers(ended.model_copy(update={"outcome": outcome}))

    def _record_disputes(self) -> None:
        dialogue, recorded = self._dialogue, self._recorded_disputes
        self._recorded_disputes = {}
        for name in sorted(dialogue.state.disputed_fields):
            entry = dialogue.gate.get_entry(name)
            heard = entry.to_view() if entry else None
            self._recorded_disputes[name] = text = heard.text if heard else None
            if name not in recorded or recorded[name] != text:
                self.recorder.add_write(Dispute(field=name, heard=heard))

    def _release_stored_events(self) -> None:
        if self._withheld_events and not self.recorder.has_pending(CallbackNeeded):
            events, self._withheld_events = self._withheld_events, []
            self._has_stored_card = True
            for event in events:
                self._notify_subscribers(event)

    def _notify_subscribers(self, event: CallEvent) -> None:
        for subscriber in self.subscribers:
            subscriber(event)
