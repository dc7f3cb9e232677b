"""The state machine of a request: each transition's guards, history, alarm and webhook topic.

`Change.apply` is the table's only interpreter. A call, a dispatcher, the company's system and
the delivery of webhooks all go through it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from dispatch.fields import FORM
from dispatch.store.conflicts import ConflictError
from dispatch.store.tables import AlarmCause, RequestRow, Role, Status

type Topic = Literal["job.created", "job.amended", "job.disputed", "job.updated", "job.cancelled"]
type Action = Literal["dispatch", "assign", "advance", "step_back", "close", "reopen", "erase"]
"""The transitions that a job's `transitions` key can list."""
type TransitionName = (
    Action
    | Literal["create_job", "cancel", "set_arrival", "drop_arrival", "claim", "take_over"]
    | Literal["release", "add_note", "store_field", "change_field", "confirm_field", "dispute"]
    | Literal["dispute_location", "settle_location", "move", "undo_move", "change_service"]
    | Literal["report_danger", "inherit_urgency", "create_card", "request_callback"]
    | Literal["mark_called_back", "clear_arrival"]
    | Literal["acknowledge", "acknowledge_move", "acknowledge_cancellation", "fail_delivery"]
    | Literal["recover_delivery", "skip_messages", "abandon_delivery", "resume_delivery"]
)


@dataclass(frozen=True)
class Author:
    name: str
    role: Role | Literal["agent"]
    """`agent` covers a call and the server's background tasks."""


type Guard = Callable[[RequestRow, Author], None]
"""Raises `ConflictError` to refuse the transition."""


@dataclass(frozen=True, kw_only=True)
class Transition:
    guards: tuple[Guard, ...] = ()
    depends_on: tuple[str, ...] = ()
    """Aspects that must not have changed since the revision that the author read."""
    changes: tuple[str, ...] = ()
    """Aspects that the transition marks as changed."""
    history: str | None = None
    alarm: AlarmCause | None = None
    alarm_condition: Callable[[RequestRow, Author], bool] = lambda row, author: True
    """Evaluated on the state before the transition."""
    coalesces: bool = False
    """An open alarm with the same cause and detail is not raised again."""
    acknowledges: tuple[AlarmCause, ...] = ()
    """Alarms to which the transition is the answer."""
    withdraws: tuple[AlarmCause, ...] = ()
    """Alarms whose cause the transition removes. They end without an acknowledgement."""
    topic: Topic | None = None


def is_claimant(row: RequestRow, name: str | None) -> bool:
    return (row.claimed_by or "").casefold() == (name or "").casefold()


def get_previous_status(row: RequestRow) -> Status | None:
    """Return the status that a step back or a reopen leads to."""
    if row.erased_at:
        return None
    if not row.is_finished:
        first: Status = "assigned" if row.truck else "received"
        steps: dict[Status, Status] = {
            "assigned": "received",
            "en_route": first,
            "on_scene": "en_route",
        }
        return steps.get(row.status)
    if not row.is_job:
        return "call_back"
    cancellations = [alarm for alarm in row.alarms if alarm.cause == "cancelled"]
    was_stood_down = row.status == "cancelled" and cancellations and cancellations[-1].ended_at
    return "received" if was_stood_down else row.finished_from or "received"


def _require_claim(row: RequestRow, author: Author) -> None:
    if author.role == "dispatcher" and row.claimed_by and not is_claimant(row, author.name):
        message = f"{row.claimed_by} is working this job: take it over first."
        raise ConflictError(message, "claimed", actor=row.claimed_by)


def _require_unclaimed(row: RequestRow, author: Author) -> None:
    if row.claimed_by:
        message = f"{row.claimed_by} is already working this job."
        raise ConflictError(message, "claimed", actor=row.claimed_by)


def _require_job(row: RequestRow, author: Author) -> None:
    if not row.is_job:
        raise ConflictError("This is not a job yet: dispatch it first, or cancel it.")


def _require_no_job(row: RequestRow, author: Author) -> None:
    if row.is_job:
        raise ConflictError(f"This is already job {row.reference}.")


def _require_unfinished(row: RequestRow, author: Author) -> None:
    if row.is_finished:
        noun = "job" if row.is_job else "request"
        message = f"This {noun} is already {row.status.replace('_', ' ')}."
        raise ConflictError(message, current=row.status)


def _require_reopenable(row: RequestRow, author: Author) -> None:
    if not row.is_finished:
        raise ConflictError("This job is not finished.")
    # A late report from the company's system must not undo a caller's cancellation.
    if row.is_job and author.role != "dispatcher":
        _require_unfinished(row, author)


def _require_previous_status(row: RequestRow, author: Author) -> None:
    if get_previous_status(row) is None:
        raise ConflictError("There is no earlier status to go back to.")


def _require_gate(row: RequestRow, author: Author) -> None:
    blockers = FORM.find_blockers({name: field["state"] for name, field in row.fields.items()})
    if required := [name for name in blockers if name in FORM.required_fields]:
        raise ConflictError(f"Confirm the {', '.join(required)} with the caller first.", "gate")
    if blockers:
        pronoun = "it" if len(blockers) == 1 else "them"
        message = f"Confirm the {', '.join(blockers)} first, or mark {pronoun} unknown."
        raise ConflictError(message, "gate")


def _require_erasable(row: RequestRow, author: Author) -> None:
    if row.live or row.closed_at is None:
        raise ConflictError("Only a finished job that has left the board can be erased.")
    if row.delivery == "pending":
        raise ConflictError("Its last change has not reached your system yet.")


def _require_undelivered(row: RequestRow, author: Author) -> None:
    if row.delivery not in ("pending", "failed"):
        raise ConflictError("Nothing is waiting to be delivered.")


def _require_abandoned_delivery(row: RequestRow, author: Author) -> None:
    if row.delivery != "abandoned":
        raise ConflictError("The delivery of this job has not been stopped.")


def _needs_stand_down(row: RequestRow, author: Author) -> bool:
    if not row.is_job or row.is_test:
        return False
    # After a caller's cancellation, a truck may be driving that nobody has recorded yet.
    return author.role == "agent" or (author.role == "system" and row.has_truck_underway)


_PROGRESS = Transition(
    guards=(_require_claim, _require_job, _require_unfinished),
    depends_on=("progress", "location"),
    changes=("progress",),
    history="status",
    topic="job.updated",
)
# Otherwise a company that works only through the API would never see a job leave the board.
_CLOSE = replace(_PROGRESS, withdraws=("new_job", "new_card", "disputed"))
_CREATE_JOB = Transition(changes=("progress",), history="dispatched", topic="job.created")
_DISPUTE = Transition(history="disputed", topic="job.disputed")
_REQUEST_CALLBACK = Transition(changes=("callback_reason",), history="call_back", coalesces=True)

TRANSITIONS: dict[TransitionName, Transition] = {
    # The agent has applied the gate, and its caller's yes overrides a card's closure.
    "create_job": replace(_CREATE_JOB, guards=(_require_no_job,), alarm="new_job"),
    "dispatch": replace(
        _CREATE_JOB,
        guards=(_require_no_job, _require_claim, _require_unfinished, _require_gate),
        depends_on=("progress", *FORM.specs),
    ),
    "advance": _PROGRESS,
    "assign": replace(_PROGRESS, history="truck"),
    "set_arrival": replace(_PROGRESS, history="arrival"),
    "clear_arrival": replace(_PROGRESS, history="arrival_dropped"),
    "drop_arrival": Transition(history="arrival_dropped"),
    "step_back": replace(_PROGRESS, guards=(*_PROGRESS.guards, _require_previous_status)),
    "close": _CLOSE,
    "cancel": replace(
        _CLOSE,
        guards=(_require_claim, _require_unfinished),
        alarm="cancelled",
        alarm_condition=_needs_stand_down,
        topic="job.cancelled",
    ),
    "reopen": replace(_PROGRESS, guards=(_require_claim, _require_reopenable)),
    "erase": Transition(guards=(_require_erasable,)),
    # Claims and notes.
    "claim": Transition(guards=(_require_unclaimed,), history="claimed"),
    "take_over": Transition(history="claimed"),
    "release": Transition(guards=(_require_claim,), history="released"),
    "add_note": Transition(history="note"),
    # Fields.
    "store_field": Transition(topic="job.amended"),
    "change_field": Transition(history="changed", topic="job.amended"),
    "confirm_field": Transition(history="confirmed", topic="job.amended"),
    "dispute": _DISPUTE,
    "dispute_location": replace(
        _DISPUTE,
        alarm="disputed",
        coalesces=True,
        alarm_condition=lambda row, _: not row.is_finished,
    ),
    "settle_location": Transition(withdraws=("disputed",)),
    "move": Transition(alarm="moved"),
    "undo_move": Transition(history="move_undone", withdraws=("moved",)),
    "change_service": Transition(
        alarm="service_changed", alarm_condition=lambda row, _: row.has_truck_underway
    ),
    # Requests for a person.
    "report_danger": Transition(history="urgent", alarm="urgent", topic="job.updated"),
    "inherit_urgency": Transition(topic="job.updated"),
    "create_card": replace(_REQUEST_CALLBACK, guards=(_require_no_job,), alarm="new_card"),
    "request_callback": replace(_REQUEST_CALLBACK, guards=(_require_job,), alarm="call_back"),
    "mark_called_back": Transition(
        guards=(_require_job,),
        depends_on=("callback_reason",),
        history="called_back",
        acknowledges=("call_back",),
    ),
    # Acknowledgements. Each ends the one alarm that its author names.
    "acknowledge": Transition(history="acknowledged"),
    "acknowledge_move": Transition(changes=("acknowledgement",), history="saw_move"),
    "acknowledge_cancellation": Transition(
        changes=("acknowledgement",), history="saw_cancellation"
    ),
    # Delivery.
    "fail_delivery": Transition(history="delivery_failed", alarm="delivery_failed", coalesces=True),
    "recover_delivery": Transition(history="delivered"),
    "skip_messages": Transition(history="delivery_skipped"),
    "abandon_delivery": Transition(
        guards=(_require_undelivered,),
        history="delivery_abandoned",
        acknowledges=("delivery_failed",),
    ),
    "resume_delivery": Transition(
        guards=(_require_abandoned_delivery,), history="delivery_resumed", topic="job.updated"
    ),
}


def list_allowed_actions(row: RequestRow) -> list[Action]:
    """Return the actions that the state of `row` allows its claimant, the gate aside."""
    author = Author(row.claimed_by or "", "dispatcher")

    def is_allowed(action: Action) -> bool:
        try:
            # A card has one way to close.
            for guard in TRANSITIONS["cancel" if action == "close" else action].guards:
                guard(row, author)
        except ConflictError as error:
            return error.code == "gate"
        return True

    return [] if row.erased_at else list(filter(is_allowed, get_args(Action.__value__)))
