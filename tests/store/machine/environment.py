"""What happens outside a call, even between a question and its answer."""

from datetime import timedelta

from dispatch.store.clock import drop_future_arrivals
from dispatch.store.maintenance import close_stale_calls
from tests.store.machine.operators import Operator


class Environment:
    """`desk` selects a dispatcher and `index` a request. `is_stale` skips a read of the board."""

    def __init__(self, system, oracle, new_values):
        self._system, self._oracle, self._new_values = system, oracle, new_values
        self._desks = [Operator(system, oracle, name, "dispatcher") for name in "AB"]
        self._fleet = Operator(system, oracle, "Fleet", "system")

    def run_events(self, events):
        for event in events:
            self._oracle.observe()
            if self._oracle.requests:
                event(self)

    def acknowledge_alarm(self, alarm_index, desk, index, is_stale):
        self._get_desk(desk, is_stale).acknowledge(self._get_request(index), alarm_index)

    def edit_field(self, field, is_race, desk, index, is_stale):
        """With `is_race`, the other dispatcher has the same field open, and saves second."""
        desks = (desk, 1 - desk) if is_race else (desk,)
        for operator in [self._get_desk(desk, is_stale) for desk in desks]:
            operator.edit(self._get_request(index), field, next(self._new_values[field]))

    def advance_request(self, desk, index, is_stale):
        """Reopen a finished request, assign a job, or confirm and dispatch a card."""
        operator, request = self._get_desk(desk, is_stale), self._get_request(index)
        if self._oracle.is_finished(request):
            operator.step_back(request)
        elif request.reference:
            operator.set_status(request, "assigned", truck=f"Truck {desk}", minutes_away=20)
        else:
            operator.edit(request, "location", next(self._new_values["location"]))
            operator.dispatch(self._oracle.requests[request.id])

    def change_request(self, action, desk, index, is_stale):
        operator, request = self._get_desk(desk, is_stale), self._get_request(index)
        if action == "claim":
            operator.claim(request)
        elif action == "step_back":
            operator.step_back(request)
        else:
            operator.set_status(request, "cancelled")

    def report_progress(self, index, status):
        if (job := self._get_request(index)).reference:
            minutes_away = 10 if status == "en_route" else None
            self._fleet.set_status(job, status, truck="Truck 9", minutes_away=minutes_away)

    def step_clock(self, minutes, runs_maintenance):
        self._system.time += timedelta(minutes=minutes)
        self._oracle.counts["clock steps back" if minutes < 0 else "clock steps forward"] += 1
        if runs_maintenance:
            self.run_server_maintenance()

    def run_server_maintenance(self):
        close_stale_calls(self._system.server.database)
        drop_future_arrivals(self._system.server.database)

    def _get_desk(self, desk, is_stale):
        if not is_stale:
            self._desks[desk].read_board()
        return self._desks[desk]

    def _get_request(self, index):
        """Open jobs come first, then finished jobs, then cards."""
        requests = sorted(
            self._oracle.requests.values(),
            key=lambda request: (not request.reference, self._oracle.is_finished(request)),
        )
        return requests[index % len(requests)]
