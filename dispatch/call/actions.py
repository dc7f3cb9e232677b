"""Performs the dialogue's actions against a backend."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from dispatch.backend import BackendError, JobBackend, JobState, Request
from dispatch.dialogue import Dialogue, amendments, joining
from dispatch.dialogue.state import AMEND, DISPATCH, JOIN_REQUEST, TRANSFER
from dispatch.writes import Amendment, Cancellation
from voice.forms.events import FieldView
from voice.forms.response import CANCEL, Action, Step

logger = logging.getLogger("roadside.call")

_NEW_JOB = JobState("123456", "received")


class CallTransport(Protocol):
    async def transfer(self) -> bool:
        """Transfer the call to a dispatcher. Return True once it has been answered."""


class Writer(Protocol):
    """Writes after everything that the call has recorded so far. Raises `BackendError`."""

    async def commit[T](self, write: Callable[[], T]) -> T: ...
    async def submit(self, change: Amendment | Cancellation | None) -> Request: ...


@dataclass(frozen=True)
class _DirectWriter:
    """For a call whose events are not recorded."""

    backend: JobBackend
    call_id: str

    async def commit[T](self, write: Callable[[], T]) -> T:
        return write()

    async def submit(self, change: Amendment | Cancellation | None) -> Request:
        if isinstance(change, Amendment):
            self.backend.amend(self.call_id, change.fields)
        elif change:
            self.backend.cancel(self.call_id)
        return self.backend.heartbeat(self.call_id)


@dataclass
class MemoryBackend:
    """Holds one call's job in memory, so that it is never stored or delivered."""

    job: JobState = _NEW_JOB
    fields: dict[str, FieldView] = field(default_factory=dict)

    def dispatch(self, call_id: str, fields: Sequence[FieldView]) -> JobState:
        return self.amend(call_id, fields)

    def amend(self, call_id: str, fields: Sequence[FieldView]) -> JobState:
        self.fields |= {view.name: view for view in fields}
        return self.job

    def join(self, call_id: str, reference: str | None, number: str | None) -> Request | None:
        """There are no earlier requests to join."""
        return None

    def cancel(self, call_id: str) -> None:
        self.job = JobState(self.job.reference, "cancelled")

    def heartbeat(self, call_id: str) -> Request:
        return Request(tuple(self.fields.values()), self.job)


@dataclass(frozen=True)
class RoadsideActions:
    """The `ActionHandler` of every roadside call, real or simulated."""

    dialogue: Dialogue
    backend: JobBackend = field(default_factory=MemoryBackend)
    call_id: str = ""
    writer: Writer | None = None
    transport: CallTransport | None = None
    on_transferred: Callable[[], None] = lambda: None
    on_failure: Callable[[str], None] = lambda detail: None

    async def __call__(self, action: Action) -> Step | None:
        if action is TRANSFER:
            return await self._transfer_call()
        try:
            return await self._write(action)
        except BackendError as error:
            self.on_failure(str(error))
            return self.dialogue.handle_store_failure(action)

    async def _write(self, action: Action) -> Step:
        dialogue, backend, call_id = self.dialogue, self.backend, self.call_id
        writer = self.writer or _DirectWriter(backend, call_id)
        if action is DISPATCH:
            write = partial(self._dispatch_job, dialogue.gate.release())
            return dialogue.handle_dispatched(await writer.commit(write))
        if action is AMEND:
            changes = amendments.submit_changes(dialogue)
            request = await writer.submit(Amendment(fields=changes))
            return amendments.handle_amended(dialogue, changes, request)
        if action is JOIN_REQUEST:
            join = partial(backend.join, call_id, *joining.get_credentials(dialogue.state))
            return joining.handle_joined(dialogue, await writer.commit(join))
        if action is CANCEL:
            return dialogue.handle_cancel_result(await writer.submit(Cancellation()))
        # The store makes the card from the `CallbackNeeded` event, which only has to be flushed.
        await writer.submit(None)
        return dialogue.handle_handover_result(is_stored=True)

    def _dispatch_job(self, fields: Sequence[FieldView]) -> Request:
        self.backend.dispatch(self.call_id, fields)
        return self.backend.heartbeat(self.call_id)

    async def _transfer_call(self) -> Step | None:
        try:
            if self.transport and await self.transport.transfer():
                self.on_transferred()
                return None
        except Exception as error:
            logger.warning("call %s: transfer failed: %s", self.call_id, type(error).__name__)
        return self.dialogue.handle_transfer_failed()
