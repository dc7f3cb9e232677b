"""Checks that a change raises its alarm, and that only its acknowledgement ends it."""

from tests.store.machine.values import get_coordinates, get_value, parse_mile_marker

FINISHED_STATUSES = ("cleared", "cancelled", "gone_on_arrival")
UNDERWAY_STATUSES = ("assigned", "en_route", "on_scene")


class AlarmMonitor:
    def __init__(self):
        self.alarms = {}
        """Every alarm that has been open, by id."""
        self._acknowledged_ids = set()
        self._destinations = {}
        """By job: the id of the last acknowledged move, and the mile marker that it gave."""

    def record_acknowledgement(self, job_id, alarm):
        if alarm.cause == "moved" and alarm.id not in self._acknowledged_ids:
            destination = (alarm.id, parse_mile_marker(alarm.detail))
            self._destinations[job_id] = max(self._destinations[job_id], destination)
        self._acknowledged_ids.add(alarm.id)

    def check_requests(self, old_requests, requests, role):
        """`role` is the author of the changes: `caller`, `dispatcher` or `system`."""
        open_alarms = {alarm.id: alarm for job in requests.values() for alarm in job.alarms}
        assert not open_alarms.keys() & self._acknowledged_ids, "an acknowledged alarm is open"
        for old in old_requests.values():
            for alarm in old.alarms:
                if alarm.id not in open_alarms and alarm.id not in self._acknowledged_ids:
                    job = requests.get(old.id)
                    assert self._is_cause_gone(alarm, job), f"ended unacknowledged: {alarm}"
        for job in requests.values():
            assert not (job.alarms and job.closed_at), "a request with an alarm left the board"
            self._check_new_alarms(old_requests.get(job.id), job, role)
            if job.reference:
                self._check_destination(job)
        self.alarms |= open_alarms

    def _is_cause_gone(self, alarm, job):
        """`job` is None for a card that has joined another request."""
        if alarm.cause in ("new_job", "new_card"):
            return job is None or job.status in FINISHED_STATUSES
        if job and alarm.cause == "disputed":
            return job.status in FINISHED_STATUSES or "location" not in job.disputed
        if job and alarm.cause == "moved":
            return not any(other.cause == "moved" for other in job.alarms) and (
                get_value(job.fields, "location") == self._destinations[job.id][1]
            )
        return False

    def _check_new_alarms(self, old, job, role):
        new_causes = {alarm.cause for alarm in job.alarms if alarm.id not in self.alarms}
        was_job = old and old.reference
        if job.reference and not was_job and role == "caller" and job.status == "received":
            assert "new_job" in new_causes, "a new job has no alarm"
        if job.status == "call_back" and role == "caller" and not (old and old.callback_reason):
            assert any(alarm.cause == "new_card" for alarm in job.alarms), "a card has no alarm"
        if was_job and job.status == "cancelled" != old.status:
            # A dispatcher knows of their own cancellation, and so does a fleet with no truck out.
            is_unknown = role == "caller" or (role == "system" and old.status in UNDERWAY_STATUSES)
            assert "cancelled" in new_causes or not is_unknown, "a cancellation has no alarm"
        if was_job and get_value(old.fields, "location") != get_value(job.fields, "location"):
            coordinates = get_coordinates(job)
            assert not coordinates or coordinates != get_coordinates(old), "stale coordinates"

    def _check_destination(self, job):
        mile = get_value(job.fields, "location")
        alarm_id, destination = self._destinations.setdefault(job.id, (0, mile))
        moves = [parse_mile_marker(alarm.detail) for alarm in job.alarms if alarm.cause == "moved"]
        if mile != destination and mile not in moves:
            # The location of a finished job is only a record.
            assert job.status in FINISHED_STATUSES, f"the move to mile {mile} has no alarm"
            self._destinations[job.id] = (alarm_id, mile)
