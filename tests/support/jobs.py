"""Builders that write calls and jobs directly to a store."""

import asyncio
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from dispatch.events import CallEnded, CallInfo, Dispatched
from dispatch.store import run_maintenance
from dispatch.store.accounts import Actor
from dispatch.store.job_service import JobService
from dispatch.store.queries import Queries
from dispatch.store.tables import CallRow
from dispatch.writes import Clip, Dispute
from tests.support.server import wait_until
from voice.forms.events import FieldChanged, FieldView

SECRET = "whsec_" + "c2lnbmluZy1rZXktZm9yLXRlc3RzLW9ubHkh"


def make_field(name, value, text=None, state="clean", **overrides):
    verified_by = {"clean": "clean_audio", "confirmed": "read_back"}.get(state)
    details = {
        "verified_by": verified_by,
        "words": f"it's {text or value}",
        "risk": 0.1,
        **overrides,
    }
    return FieldView(name=name, state=state, value=value, text=text or value, **details)


def make_location(mile=42, state="confirmed", **overrides):
    value = {"road": "I-95", "direction": "north", "mile_marker": mile}
    return make_field("location", value, f"I-95 north, mile {mile}", state, **overrides)


def mark_edited(view):
    return view.model_copy(update={"state": "confirmed", "verified_by": "dispatcher"})


NUMBER = "+12025550147"
FIELDS = (
    make_location(),
    make_field("problem", "flat_tire", "Flat tire"),
    make_field("vehicle", {"color": "blue", "make": "Honda", "model": "Civic"}, "Blue Honda Civic"),
    make_field("plate", "7KBD219"),
    make_field("callback", NUMBER, "(202) 555-0147"),
)


class Clock:
    """Real time plus an offset that a test can advance."""

    def __init__(self):
        self.offset = timedelta()

    def __call__(self):
        return datetime.now(UTC) + self.offset

    def advance(self, **duration):
        self.offset += timedelta(**duration)


class CallRecordBuilder:
    """Opens one call, writes to it, and reads back its request."""

    def __init__(self, store, **info):
        self.store = store
        self.info = CallInfo(**{"id": uuid4().hex, "channel": "browser", **info})
        self.id = self.info.id
        self.request = store.open_call(self.info)

    @property
    def job(self):
        return Queries(self.store.database).get_job_detail(self.job_id)

    @property
    def job_id(self):
        with self.store.database.read() as session:
            return session.get_one(CallRow, self.id).request_id

    def create_job_service(self, name="Desk 1", role="dispatcher"):
        return JobService(self.store.database, self.job_id, Actor(name, role))

    def record(self, *events):
        self.store.record(self.id, events)
        return self

    def dispute(self, field):
        return self.record(Dispute(field=field))

    def save_clip(self, field, audio):
        return self.record(Clip(field=field, pcm=audio.tobytes()))

    def record_fields(self, *fields):
        return self.record(*(FieldChanged(field=view) for view in fields))

    def dispatch(self, fields=FIELDS):
        self.reference = self.store.dispatch(self.id, fields).reference
        return self.record(Dispatched(reference=self.reference))

    @property
    def alarm_causes(self):
        return [alarm.cause for alarm in self.job.alarms]

    def acknowledge_alarms(self, *causes):
        """Acknowledge the open alarms with any of `causes`, or all of them."""
        for alarm in self.job.alarms:
            if not causes or alarm.cause in causes:
                self.create_job_service().acknowledge_alarm(alarm.id)
        return self

    def end(self, outcome="dispatched", reason="The caller hung up"):
        return self.record(CallEnded(outcome=outcome, reason=reason))


def get_board_jobs(store):
    return Queries(store.database).list_jobs("open", limit=1000)


@asynccontextmanager
async def run_maintenance_tasks(store, processes=1):
    tasks = [asyncio.create_task(run_maintenance(store, store.settings)) for _ in range(processes)]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task


async def advance_until(condition, clock=None):
    """Wait for `condition`, advancing `clock`, if given, so that retry backoffs expire."""
    await wait_until(lambda: condition() or (clock and clock.advance(seconds=2)))
