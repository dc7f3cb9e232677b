"""The arguments of the rules. An option is repeated to make it more likely."""

from operator import methodcaller

from hypothesis import strategies as st

from tests.store.machine.system import Outage

OUTAGES = st.sampled_from([False, False, True]).flatmap(
    lambda has_outage: (
        st.builds(
            Outage,
            after_transactions=st.sampled_from([0, 0, 0, 1, 2]),
            commits=st.booleans(),
            duration_steps=st.sampled_from([0, 1, 1, 1, 2]),
        )
        if has_outage
        else st.none()
    )
)
ROUTES = st.sampled_from(["token", "reference", "token", "caller_id"])
ENDINGS = st.sampled_from(["hang_up", "drop", "kill"])
CONFIRMATIONS = st.sampled_from(["yes", "yes", "yes", "yes", "pending", "yes_then_drop"])
FIELDS = st.sampled_from(["location", "location", "location", "vehicle", "problem"])
_INDEXES = st.sampled_from([0, 0, 0, 0, 1, 2])
_DESKS = {"desk": st.sampled_from([0, 1]), "index": _INDEXES, "is_stale": st.booleans()}
_FLEET_STATUSES = ["en_route"] * 4 + ["on_scene", "cancelled", "cleared", "gone_on_arrival"]


def _build_event(method_name, **arguments):
    return st.builds(methodcaller, st.just(method_name), **arguments)


EVENTS = st.one_of(
    _build_event("acknowledge_alarm", alarm_index=st.sampled_from([-1, 0, 1]), **_DESKS),
    _build_event("edit_field", field=FIELDS, is_race=st.booleans(), **_DESKS),
    _build_event("advance_request", **_DESKS),
    _build_event(
        "change_request", action=st.sampled_from(["claim", "step_back", "close"]), **_DESKS
    ),
    _build_event("report_progress", index=_INDEXES, status=st.sampled_from(_FLEET_STATUSES)),
    _build_event(
        "step_clock", minutes=st.sampled_from([-90, -5, 5, 90]), runs_maintenance=st.booleans()
    ),
)
"""Calls of the methods of `Environment`."""
EVENT_LISTS = st.tuples(EVENTS, EVENTS) | st.tuples(EVENTS) | st.tuples()
