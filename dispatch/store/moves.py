"""Records that a job's location has moved, or that it has moved back."""

from datetime import datetime
from typing import TYPE_CHECKING

from pydantic import BaseModel

from dispatch.position import Parts, has_moved

if TYPE_CHECKING:
    from dispatch.store.change import Change


class MoveOrigin(BaseModel):
    """A job's state before a move, which is restored if the location changes back."""

    parts: Parts
    revision: int
    arrives_at: datetime | None
    arrival_set_at: datetime | None


def record_move(
    change: Change, old: Parts, new: Parts, *, before: str | None, after: str | None
) -> None:
    """Do nothing if `old` and `new` are one position. `before` and `after` are their texts."""
    if change.is_finished or not has_moved(old, new):
        return
    row, origin = change.row, _find_origin(change)
    if origin and not has_moved(origin.parts, new):
        change.apply("undo_move", after=after)
        row.arrives_at, row.arrival_set_at = origin.arrives_at, origin.arrival_set_at
        return
    if alarm := change.apply("move", before=before or "unknown", after=after):
        alarm.undo_state = MoveOrigin(
            parts=old,
            revision=row.revision,
            arrives_at=row.arrives_at,
            arrival_set_at=row.arrival_set_at,
        ).model_dump(mode="json")
    # The estimate was for the old location, and the agent would keep quoting it.
    change.drop_arrival()


def _find_origin(change: Change) -> MoveOrigin | None:
    """Return the state before the open moves, unless the truck may have been told of one."""
    moves = change.row.list_open_alarms("moved")
    if not moves or not moves[0].undo_state:
        return None
    origin = MoveOrigin.model_validate(moves[0].undo_state)
    aspects = ("progress", "acknowledgement")
    return None if any(change.has_changed_since(origin.revision, a) for a in aspects) else origin
