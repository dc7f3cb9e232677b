"""A dispatcher or the fleet system, acting on what it last read of the board."""

from dispatch.fields import FORM
from dispatch.store.accounts import Actor
from dispatch.store.conflicts import ConflictError
from dispatch.store.job_service import JobService
from tests.store.machine.values import format_edit, get_value
from voice.forms.gate import verify_operator_value


class Operator:
    def __init__(self, system, oracle, name, role):
        self._system, self._oracle, self._actor = system, oracle, Actor(name, role)
        self._views = {}

    def read_board(self):
        self._views = self._oracle.requests

    def edit(self, job, field, value):
        view = self._get_view(job)
        base = view.fields[field].value if field in view.fields else None
        base = base if isinstance(base, dict) else None
        edited = verify_operator_value(FORM[field], format_edit(field, value, base), "")
        if result := self._run(job, lambda service: service.edit(edited, view.revision, base=base)):
            seen, old, new = (get_value(state.fields, field) for state in (view, job, result))
            assert old in (seen, new), "a stale edit overwrote"
            # A dialog that is saved unchanged leaves a colleague's edit as it is.
            assert new == value or seen == value, "an accepted edit was not stored"
            if new != old:
                self._oracle.record_decision(job, field, value)

    def set_status(self, job, status, *, truck=None, minutes_away=None):
        view = self._get_view(job)
        # The revision is optional, and a fleet system that only reports does not track it.
        revision = view.revision if self._actor.role == "dispatcher" else None
        progress = {"status": status, "truck": truck, "minutes_away": minutes_away}
        result = self._run(job, lambda s: s.update_progress(**progress, revision=revision))
        if not result:
            return
        assert (result.status, result.truck) == (status, truck or result.truck)
        if minutes_away:
            self._oracle.record_estimate(job.id, minutes_away)
        if (result.status, result.truck) != (job.status, job.truck):
            assert not self._oracle.is_finished(job), "a report reopened a finished job"
            if revision:
                assert _get_progress(view) == _get_progress(job), "a stale update overwrote"
            self._oracle.record_decision(job, "status", status)

    def step_back(self, job):
        view = self._get_view(job)
        if result := self._run(job, lambda service: service.step_back(view.revision)):
            assert _get_progress(view) == _get_progress(job), "a stale step back overwrote"
            self._oracle.record_decision(job, "status", result.status)

    def dispatch(self, card):
        view = self._get_view(card)
        if result := self._run(card, lambda service: service.dispatch(view.revision)):
            assert result.reference and not card.reference

    def claim(self, job):
        claimant = self._get_view(job).claimed_by
        if result := self._run(job, lambda service: service.claim(instead_of=claimant)):
            assert result.claimed_by == self._actor.name

    def acknowledge(self, job, index):
        if alarms := self._get_view(job).alarms:
            alarm = alarms[index % len(alarms)]
            self._oracle.alarm_monitor.record_acknowledgement(job.id, alarm)
            assert self._run(job, lambda service: service.acknowledge_alarm(alarm.id))
            self._oracle.counts["acknowledgements"] += 1

    def _get_view(self, job):
        return self._views.get(job.id, job)

    def _run(self, job, operation):
        """Return the request after `operation`, or None after a conflict."""
        oracle = self._oracle
        try:
            operation(JobService(self._system.server.database, job.id, self._actor))
        except ConflictError as error:
            oracle.counts["stale conflicts" if error.code == "stale" else "other conflicts"] += 1
            oracle.observe(self._actor.role)
            assert oracle.requests[job.id] == job, "a refused operation changed the request"
            return None
        oracle.observe(self._actor.role)
        self.read_board()
        return oracle.requests[job.id]


def _get_progress(job):
    return job.status, job.truck
