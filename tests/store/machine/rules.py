"""The state machine. One rule is several turns, so that a short run reaches deep states."""

import asyncio
import sys
from contextlib import suppress
from datetime import timedelta
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import note
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from dispatch.backend import BackendError
from dispatch.replay import replay_spool
from tests.store.machine import values
from tests.store.machine.caller import Caller
from tests.store.machine.environment import Environment
from tests.store.machine.oracle import Oracle
from tests.store.machine.strategies import (
    CONFIRMATIONS,
    ENDINGS,
    EVENT_LISTS,
    FIELDS,
    OUTAGES,
    ROUTES,
)
from tests.store.machine.system import System

TOKEN = "t" * 32


class DispatchMachine(RuleBasedStateMachine):
    def __init__(self, server, counts):
        super().__init__()
        self.directory, self.runner = TemporaryDirectory(), asyncio.Runner()
        self.system = System(server, Path(self.directory.name))
        self.oracle, self.counts = Oracle(self.system, counts), counts
        self.new_values = {field: cycle(options) for field, options in values.VALUES.items()}
        self.environment = Environment(self.system, self.oracle, self.new_values)
        self.details = {field: next(options) for field, options in self.new_values.items()}
        self.previous_details = dict(self.details)
        self.dangers, self.latitudes = cycle(values.DANGERS), count(38.5, 0.01)
        self.all_callers = []

    @property
    def callers(self):
        return [caller for caller in self.all_callers if caller.is_connected]

    @initialize(has_gps=st.booleans(), is_complete=st.sampled_from([False, True, True, True]))
    def make_first_call(self, has_gps, is_complete):
        caller = self.dial("token")
        if is_complete:
            self.give_details(has_gps, "yes", (), None)
        else:
            caller.say("yes")

    @rule(events=EVENT_LISTS)
    def run_events(self, events):
        """Hypothesis repeats the rule with the fewest arguments most, so this one is cheap."""
        self.environment.run_events(events)

    @rule(has_gps=st.booleans(), confirmation=CONFIRMATIONS, events=EVENT_LISTS, outage=OUTAGES)
    def give_details(self, has_gps, confirmation, events, outage):
        caller = self.get_caller("token")
        self.system.start_outage(outage)
        caller.answer_questions(self.details, skips_last_yes=True)
        if has_gps:
            caller.share_location(next(self.latitudes))
        self.confirm(caller, confirmation, events)

    @rule(
        route=ROUTES,
        field=FIELDS,
        is_undo=st.sampled_from([False, False, False, True]),
        confirmation=CONFIRMATIONS,
        events=EVENT_LISTS,
        outage=OUTAGES,
    )
    def amend_job(self, route, field, is_undo, confirmation, events, outage):
        caller = self.get_caller(route)
        caller.answer_questions(self.details)
        value = self.previous_details[field] if is_undo else next(self.new_values[field])
        self.previous_details[field], self.details[field] = self.details[field], value
        self.system.start_outage(outage)
        caller.say(f"actually {values.format_answer(field, value)}")
        self.confirm(caller, confirmation, events)

    @rule(route=ROUTES, confirmation=CONFIRMATIONS, events=EVENT_LISTS, outage=OUTAGES)
    def cancel_request(self, route, confirmation, events, outage):
        caller = self.get_caller(route)
        if not caller.has_spoken:
            caller.answer_questions(self.details)
        self.system.start_outage(outage)
        caller.say("I want to cancel my request")
        self.confirm(caller, confirmation, events)

    @rule(route=ROUTES, ending=st.none() | ENDINGS, events=EVENT_LISTS, outage=OUTAGES)
    def report_danger(self, route, ending, events, outage):
        caller = self.get_caller(route)
        self.environment.run_events(events)
        self.system.start_outage(outage)
        caller.say(next(self.dangers))
        if ending != "kill":
            caller.send_heartbeat()
        if ending:
            self.end_call(caller, ending)

    @rule(route=ROUTES, asks_for_person=st.booleans(), events=EVENT_LISTS, outage=OUTAGES)
    def ask_for_status(self, route, asks_for_person, events, outage):
        caller = self.get_caller(route)
        self.environment.run_events(events)
        self.system.start_outage(outage)
        failure_count = self.system.failure_count
        caller.send_heartbeat()
        is_current = self.system.failure_count == failure_count
        caller.say("when will the truck get here", is_current=is_current)
        if asks_for_person:
            caller.say("I want to talk to a person")
            caller.answer_questions(self.details)

    @rule(
        ending=ENDINGS,
        route=ROUTES | st.just("stranger"),
        overlaps=st.sampled_from([False, False, True]),
        events=EVENT_LISTS,
        outage=OUTAGES,
    )
    def redial(self, ending, route, overlaps, events, outage):
        """With `overlaps`, the worker has not yet noticed that the last call is over."""
        for caller in self.callers[: -1 if overlaps else None]:
            self.end_call(caller, ending)
        self.environment.run_events(events)
        self.system.start_outage(outage)
        if route == "stranger":
            self.call_as_stranger()
        else:
            self.dial(route)

    @rule(restarts=st.booleans(), events=EVENT_LISTS, outage=OUTAGES)
    def run_maintenance(self, restarts, events, outage):
        if restarts:
            for caller in self.callers:
                caller.kill()
            self.system.restart_worker()
            self.counts["restarts"] += 1
        self.environment.run_events(events)
        self.system.start_outage(outage)
        self.replay_and_check()

    @invariant()
    def check_store(self):
        self.oracle.observe()
        self.system.finish_step()
        self.counts["steps"] += 1

    def teardown(self):
        try:
            if not sys.exception():
                self.check_recovery()
        finally:
            note("\n".join(self.oracle.log))
            for caller in self.callers:
                caller.kill()
            self.counts["ambiguous commits"] += self.system.ambiguous_commit_count
            self.system.close()
            self.runner.close()
            self.directory.cleanup()

    # Composite steps

    def check_recovery(self):
        """After every process has died, the spool alone must account for every call."""
        for caller in self.callers:
            caller.kill()
        self.system.outage = None
        self.system.time += timedelta(minutes=1)
        self.replay_and_check()
        assert not self.system.worker.spool.list_paths()
        self.system.time += timedelta(days=1)
        self.environment.run_server_maintenance()
        self.oracle.check_expectations()
        assert not any(request.live for request in self.oracle.requests.values())

    def replay_and_check(self):
        failure_count, spool = self.system.failure_count, self.system.worker.spool
        for caller in self.callers:
            caller.send_heartbeat()
        entry_count = spool.count_entries()
        with suppress(BackendError):
            replay_spool(self.system.worker)
        self.counts["replays"] += spool.count_entries() < entry_count
        self.oracle.observe()
        self.environment.run_server_maintenance()
        if self.system.failure_count == failure_count:
            self.oracle.check_expectations()

    def call_as_stranger(self):
        """The stranger has the reference, but not the callback number."""
        stranger = self.connect()
        stranger.say("I want to cancel my request")
        stranger.say(f"{self.oracle.told_reference or 123456}#")
        stranger.say(values.STRANGER_NUMBER)
        self.end_call(stranger, "hang_up")
        assert "I found" not in stranger.transcript and "cancelled" not in stranger.transcript
        self.counts["calls by strangers"] += 1

    def connect(self, **info):
        self.all_callers.append(Caller(self.system, self.oracle, self.runner, **info))
        return self.all_callers[-1]

    def dial(self, route):
        """A caller whose reference is not accepted starts again from the browser."""
        if route != "token" and (reference := self.oracle.told_reference):
            caller_id = values.NUMBER if route == "caller_id" else None
            caller = self.connect(channel="phone", caller_id=caller_id)
            caller.say("I'm calling about my earlier request")
            caller.say(f"{reference}#")
            if not caller.has_job:
                caller.say(values.SPOKEN_NUMBER)
            if caller.has_job:
                self.counts["redials by reference"] += 1
                return caller
            self.end_call(caller, "hang_up")
        caller = self.connect(resume_token=TOKEN)
        self.counts["redials by token"] += "what you told me before" in caller.transcript
        return caller

    def get_caller(self, route):
        return self.callers[-1] if self.callers else self.dial(route)

    def confirm(self, caller, confirmation, events):
        self.environment.run_events(events)
        if confirmation == "yes":
            caller.say("yes")
        elif confirmation == "yes_then_drop" and caller.is_connected:
            caller.end("yes", is_deliberate=False)

    def end_call(self, caller, ending):
        if caller.is_connected and ending == "kill":
            caller.kill()
        elif caller.is_connected:
            caller.end(is_deliberate=ending == "hang_up")
