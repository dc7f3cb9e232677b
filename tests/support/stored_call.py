"""A call in text, wired to the recorder, the spool and a real store as `CallSession` wires it.

Nothing runs in the background: a test sends each heartbeat itself.
"""

from contextlib import contextmanager, suppress
from dataclasses import replace
from unittest.mock import patch
from uuid import uuid4

from dispatch.backend import BackendError
from dispatch.call.actions import RoadsideActions
from dispatch.call.stored_call import StoredCall
from dispatch.dialogue import Dialogue
from dispatch.events import CallEnded, CallInfo
from dispatch.settings import IntakeSettings
from dispatch.store.queries import Queries
from dispatch.store.tables import CallRow
from tests.support.dialogue import ANSWERS
from tests.support.spool import LONG_TIMEOUTS
from voice.events import CallerSaid
from voice.forms.text import TextCall

NO_RETRIES = replace(LONG_TIMEOUTS, retry_delays_s=())


@contextmanager
def refuse_connections(store):
    """Fail each of the store's transactions at once, as a stopped server does."""
    error = BackendError("connection refused")
    with patch.object(store.database, "write", side_effect=error):
        yield


class StoredTextCall(TextCall):
    def __init__(self, store, timeouts=NO_RETRIES, **info):
        self.store = store
        self.info = CallInfo(**{"id": uuid4().hex, "channel": "browser", **info})
        dialogue = Dialogue(IntakeSettings(), caller_id=self.info.caller_id)
        self.stored_call = StoredCall(self.info, dialogue, store, timeouts)
        self.recorder = self.stored_call.recorder
        self.page_events = []
        self.stored_call.subscribers.append(self.page_events.append)
        self.replies = []
        super().__init__(dialogue, RoadsideActions(dialogue, store, self.info.id, self.recorder))

    @classmethod
    async def dial(cls, store, timeouts=NO_RETRIES, **info):
        call = cls(store, timeouts, **info)
        await call.run_step(call.dialogue.open(await call.stored_call.open()))
        return call

    @property
    def topic(self):
        return self.dialogue.state.question.topic

    @property
    def job(self):
        with self.store.database.read() as session:
            job_id = session.get_one(CallRow, self.info.id).request_id
        return Queries(self.store.database).get_job_detail(job_id)

    async def say(self, text):
        """Digits that end with `#` are keys."""
        if not text.endswith("#"):
            self.stored_call.publish_event(CallerSaid(text=text))
        return (await self.send_text(text)).text

    async def advance_to(self, topic, *, read_back=False, **answers):
        """Answer truthfully until the agent asks about `topic`."""
        for _ in range(20):
            is_read_back = self.dialogue.state.question.is_confirmation
            if (self.topic, is_read_back) == (topic, read_back):
                return self
            await self.say("yes" if is_read_back else (ANSWERS | answers)[self.topic])
        raise AssertionError(f"never asked about {topic}: {self.replies[-3:]}")

    async def share_location(self, latitude=38.85, longitude=-77.31):
        return (await self.run_step(self.dialogue.share_location(latitude, longitude, 8))).text

    async def send_heartbeat(self):
        with suppress(BackendError):
            await self.recorder.send_heartbeat()
        return (await self.run_step(self.stored_call.apply_heartbeat())).text

    async def end(self, *final_turns, is_deliberate=True):
        """Return the outcome that the caller's page gets. No reply follows `final_turns`."""
        utterances = [self.make_utterance(text) for text in final_turns]
        self.stored_call.handle_final_turns(utterances, self.stored_call.publish_event)
        reason = "The caller hung up" if is_deliberate else "The line dropped"
        ended = CallEnded(outcome=self.dialogue.outcome, reason=reason, is_deliberate=is_deliberate)
        await self.stored_call.close(ended)
        return self.page_events[-1].outcome

    def kill(self):
        """Leave the spool as the death of the process would."""
        self.recorder.release()

    async def run_step(self, step):
        reply = await super().run_step(step)
        self.replies += filter(None, [reply.text])
        return reply

    def publish_events(self):
        for event in self.dialogue.drain_events():
            self._reply.events.append(event)
            self.stored_call.publish_event(event)
