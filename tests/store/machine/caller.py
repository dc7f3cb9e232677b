"""One call, from the caller's side. Each statement of the agent is checked as it is made."""

import re
from dataclasses import replace

from tests.store.machine import values
from tests.support.dialogue import ANSWERS
from tests.support.spool import LONG_TIMEOUTS
from tests.support.stored_call import StoredTextCall

TIMEOUTS = replace(LONG_TIMEOUTS, retry_delays_s=(0,))
MAX_TURNS = 20


class Caller:
    def __init__(self, system, oracle, runner, **info):
        self._system, self._oracle, self._run = system, oracle, runner.run
        self._call = self._run(StoredTextCall.dial(system.worker, TIMEOUTS, **info))
        self.id = self._call.info.id
        self.is_connected, self.has_job, self.has_spoken = True, False, False
        self._question = ""
        self._heard_values = {}
        """What the agent has echoed or read back since it last announced a commit."""
        self._last_text = None
        self._hear(self._call.replies[-1], is_current=True)

    @property
    def topic(self):
        return self._call.topic

    @property
    def transcript(self):
        return " ".join(self._call.replies)

    @property
    def is_confirming(self):
        return self._question.endswith("Is that correct?")

    def say(self, text, *, is_current=False):
        """`is_current`: the agent has just read the request, so its status cannot be stale."""
        if self.is_connected:
            confirmed = self._record_turn(text)
            reply = self._run(self._call.say(text))
            self._hear(reply, confirmed, is_current=is_current or "I found your" in reply)

    def share_location(self, latitude):
        if self.is_connected:
            self._hear(self._run(self._call.share_location(latitude)))

    def send_heartbeat(self):
        if self.is_connected:
            self._hear(self._run(self._call.send_heartbeat()))

    def answer_questions(self, details, *, skips_last_yes=False):
        """Give `details`, and confirm each read-back, until the agent has nothing to ask."""
        answers = ANSWERS | {name: values.format_answer(name, v) for name, v in details.items()}
        for _ in range(MAX_TURNS):
            if not self.is_connected or self.topic in ("anything_else", "reference"):
                return
            if self.topic == "cancel":
                self.say("no")
            elif self.is_confirming and skips_last_yes and self.topic == "location":
                return
            else:
                self.say("yes" if self.is_confirming else answers[self.topic])
        raise AssertionError(f"the dialogue does not end: {self._call.replies[-3:]}")

    def end(self, *final_turns, is_deliberate=True):
        for text in final_turns:
            self._record_turn(text)
        self.is_connected = False
        outcome = self._run(self._call.end(*final_turns, is_deliberate=is_deliberate))
        self._oracle.check_outcome(self.id, outcome)

    def kill(self):
        self.is_connected = False
        self._call.kill()

    def _record_turn(self, text):
        """Tell the oracle what `text` reports or confirms, and return the confirmed values."""
        oracle, confirmed = self._oracle, {}
        if not self.has_spoken:
            self.has_spoken = True
            oracle.expect_record(self.id)
        if text in values.DANGERS and text != self._last_text:
            oracle.expect_urgent_alarm(self.id, text)
        elif text == "yes" and "Do you want to cancel" in self._question:
            oracle.expect_cancellation(self.id)
        elif text == "yes" and self.is_confirming:
            confirmed = values.parse_spoken_values(self._question)
            for field, value in confirmed.items():
                oracle.expect_value(self.id, field, value)
        self._last_text = text
        return confirmed

    def _hear(self, reply, confirmed=None, *, is_current=False):
        self._oracle.reset_unseen_edits(self.id)
        if not reply:
            return
        self._oracle.log.append(f"{self._last_text} -> {reply}")
        self._question = reply
        self._check_announcements(reply, confirmed or {})
        self._check_status(reply, is_current=is_current)
        if not self.is_confirming:
            self._heard_values |= values.parse_spoken_values(reply)
        if self._call.has_ended:
            self.end()

    def _check_announcements(self, reply, confirmed):
        oracle = self._oracle
        if reference := values.parse_spoken_reference(reply):
            job = oracle.read_request(self.id)
            assert job.reference == reference and job.status != "cancelled", reply
            self.has_job, oracle.told_reference = True, reference
            oracle.counts["dispatches"] += 1
            if "has been sent" in reply:
                for field, value in (self._heard_values | confirmed).items():
                    if field in confirmed or job.fields[field].verified_by != "dispatcher":
                        assert values.get_value(job.fields, field) == value, reply
            self._heard_values = {}
        if "I've updated" in reply or "stays as it was" in reply:
            job = oracle.read_request(self.id)
            assert not oracle.is_finished(job), reply
            for field, value in confirmed.items():
                assert values.get_value(job.fields, field) == value, reply
            oracle.counts["amendments"] += 1
        if "Your request is cancelled" in reply:
            assert oracle.read_request(self.id).status == "cancelled", reply
            oracle.counts["cancellations"] += 1
        if "I've asked a dispatcher to call you back" in reply:
            request = oracle.read_request(self.id)
            assert request.callback_reason and request.fields["callback"].value, reply
            assert request.closed_at is None, reply
        if "I found your request" in reply:
            self.has_job, self._heard_values = bool(oracle.read_request(self.id).reference), {}
            oracle.counts["joins"] += 1
        if "couldn't put that through" in reply:
            oracle.counts["apologies"] += 1

    def _check_status(self, reply, *, is_current):
        for sentence, status in values.STATUS_SENTENCES.items():
            if sentence in reply:
                self._oracle.check_status(self.id, status, is_current=is_current)
        if (match := re.search(r"in about (\d+) minute", reply)) and is_current:
            self._oracle.check_minutes_away(self.id, int(match[1]))
