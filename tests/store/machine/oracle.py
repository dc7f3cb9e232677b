"""What must be in the store, given what callers and dispatchers have said and been told.

The oracle compares successive reads of the board. A caller's input becomes an expectation, which
an outage may delay until `check_expectations`.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.store.machine.alarms import FINISHED_STATUSES, AlarmMonitor
from tests.store.machine.values import DANGERS, VALUES, format_display_text, get_value
from tests.store.machine.webhooks import WebhookMonitor


@dataclass(eq=False)
class Confirmation:
    """A value that the caller has confirmed. The field `status` stands for a cancellation."""

    call_id: str
    field: str
    value: object
    may_apply: bool = True
    """False once a later decision has superseded it."""
    is_visible: bool = False
    """A dispatcher has been able to see it, or the caller has replaced it."""


class Oracle:
    def __init__(self, system, counts):
        self.counts, self.log = counts, []
        self.requests, self.told_reference = {}, None
        self.alarm_monitor = AlarmMonitor()
        self._system, self._webhook_monitor = system, WebhookMonitor(system)
        self._request_ids = {}
        self._confirmations, self._speaking_call_ids = [], []
        self._urgent_reports = []
        self._card_edits, self._estimates = set(), {}
        self._observed_states, self._unseen_edits = defaultdict(set), defaultdict(set)

    @staticmethod
    def is_finished(job):
        return job.status in FINISHED_STATUSES

    def expect_record(self, call_id):
        self._speaking_call_ids.append(call_id)

    def expect_urgent_alarm(self, call_id, text):
        self._urgent_reports.append((call_id, text))
        self.counts["urgent reports"] += 1

    def expect_value(self, call_id, field, value):
        for earlier in self._confirmations:
            earlier.is_visible |= earlier.field == field != "status"
        is_edited = (self._request_ids.get(call_id), field) in self._unseen_edits[call_id]
        self._confirmations.append(Confirmation(call_id, field, value, may_apply=not is_edited))

    def expect_cancellation(self, call_id):
        self.expect_value(call_id, "status", "cancelled")

    def record_decision(self, job, field, value):
        """An operator has set `field`, which an earlier confirmation must not overwrite."""
        if not job.reference:
            self._card_edits.add((field, value))
            return
        for confirmation in self._list_confirmations(job, field):
            confirmation.may_apply = False
        if field != "status":
            for edits in self._unseen_edits.values():
                edits.add((job.id, field))

    def reset_unseen_edits(self, call_id):
        """An edit between the next question and its answer is one that the agent cannot know."""
        self._unseen_edits[call_id] = set()

    def record_estimate(self, job_id, minutes):
        self._estimates[job_id] = minutes

    def read_request(self, call_id):
        self.observe()
        return self._get_request(call_id)

    def observe(self, role="caller"):
        """Read the store, and check what `role` has changed since the last read."""
        if not self._system.pop_has_written():
            return
        old_requests = self.requests
        self.requests, self._request_ids = self._system.read_requests()
        self.alarm_monitor.check_requests(old_requests, self.requests, role)
        for old in old_requests.values():
            assert old.id in self.requests or not old.reference, "a job has disappeared"
        for job in self.requests.values():
            old = old_requests.get(job.id)
            if job.reference and job != old:
                self._webhook_monitor.check_job(job)
                if not (old and old.reference):
                    self._check_unique(job)
                elif role == "caller":
                    self._check_caller_changes(old, job)
            self._record_visibility(job)
        for text, count in self._count_urgent_alarms().items():
            report_count = sum(text == reported for _, reported in self._urgent_reports)
            assert count <= report_count, f"{text!r} was stored twice"

    def check_status(self, call_id, status, *, is_current):
        job = self.read_request(call_id)
        assert status in ({job.status} if is_current else self._observed_states[call_id])

    def check_minutes_away(self, call_id, minutes):
        """The time that remains is never more than was estimated, whatever the clock does."""
        assert minutes <= self._estimates[self.read_request(call_id).id]

    def check_outcome(self, call_id, outcome):
        """Check the outcome that the caller's page shows."""
        if outcome not in ("unsaved", "empty"):
            # While a dead call still counts as live, the card waits for that call to time out.
            is_card_due = self.read_request(call_id).live and outcome == "callback"
            assert is_card_due or outcome in self._observed_states[call_id], outcome

    def check_expectations(self):
        """Call this when every write has had the chance to reach the store."""
        self.observe()
        assert self._count_urgent_alarms() == Counter(text for _, text in self._urgent_reports)
        for call_id, text in self._urgent_reports:
            request = self._get_request(call_id)
            assert request.urgent and any(text in reason for reason in request.urgent_reasons)
        for confirmation in self._confirmations:
            confirmation.is_visible = confirmation.is_visible or self._is_in_history(confirmation)
            assert confirmation.is_visible, f"lost: {confirmation}"
        for call_id in self._speaking_call_ids:
            request = self._get_request(call_id)
            assert request.live or request.status != "in_call", "a call left no job and no card"

    def _get_request(self, call_id):
        assert self._request_ids.get(call_id) in self.requests, "the call is not in the store"
        return self.requests[self._request_ids[call_id]]

    def _is_in_history(self, confirmation):
        """A dispatcher's later edit, or the caller's next correction, leaves only this trace."""
        request = self._system.queries.get_job_detail(self._get_request(confirmation.call_id).id)
        text = format_display_text(confirmation.field, confirmation.value)
        entries = [entry for entry in request.history if entry.field == confirmation.field]
        return any(text in (entry.after or "").lower() for entry in entries)

    def _list_confirmations(self, job, field):
        return [
            confirmation
            for confirmation in self._confirmations
            if confirmation.field == field and self._request_ids.get(confirmation.call_id) == job.id
        ]

    def _check_unique(self, job):
        """Every job is for one driver, who needs one truck at a time."""
        for other in self.requests.values():
            is_duplicate = other.reference and other.id != job.id and not self.is_finished(other)
            assert not is_duplicate, f"job {job.reference} duplicates {other.reference}"

    def _check_caller_changes(self, old, job):
        for field in (*VALUES, "status"):
            value = _get_field_value(job, field)
            if value != _get_field_value(old, field) and (field, value) not in self._card_edits:
                confirmations = self._list_confirmations(job, field)
                is_confirmed = any(c.may_apply and c.value == value for c in confirmations)
                assert is_confirmed, f"{field} became {value}, which is unconfirmed or superseded"

    def _record_visibility(self, job):
        for field in (*VALUES, "status"):
            confirmations = self._list_confirmations(job, field)
            for index, confirmation in enumerate(confirmations):
                if not confirmation.is_visible and _is_visible(confirmation, job):
                    confirmation.is_visible = True
                    if job.reference and _get_field_value(job, field) == confirmation.value:
                        for superseded in confirmations[:index]:
                            superseded.may_apply &= superseded.value == confirmation.value
        states = {job.status}
        states |= {"dispatched"} if job.reference else set()
        states |= {"callback"} if job.callback_reason else set()
        for call_id, request_id in self._request_ids.items():
            if request_id == job.id:
                self._observed_states[call_id] |= states

    def _count_urgent_alarms(self):
        alarms = self.alarm_monitor.alarms.values()
        details = [alarm.detail for alarm in alarms if alarm.cause == "urgent"]
        return Counter(text for text in DANGERS for detail in details if text in detail)


def _get_field_value(job, field):
    return job.status if field == "status" else get_value(job.fields, field)


def _is_visible(confirmation, job):
    """A confirmation that cannot be applied is shown as heard, or as a reason to call back."""
    if confirmation.field == "status":
        return job.status in FINISHED_STATUSES or "cancel" in (job.callback_reason or "")
    field = confirmation.field
    return confirmation.value in (get_value(job.fields, field), get_value(job.heard_fields, field))
