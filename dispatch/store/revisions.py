"""Optimistic concurrency: refuses a change whose author has not seen another's."""

from collections.abc import Iterable, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from dispatch.fields import FORM
from dispatch.store.conflicts import ConflictError
from dispatch.store.tables import HistoryRow, RequestRow

PROGRESS_ACTIONS = ("status", "truck", "arrival", "arrival_dropped", "dispatched")


def check_revision(
    session: Session, row: RequestRow, revision: int, aspects: Iterable[str]
) -> None:
    for aspect in aspects:
        if row.revised.get(aspect, 0) > revision:
            raise build_stale_error(session, row, aspect)


def build_stale_error(
    session: Session, row: RequestRow, aspect: str, parts: Sequence[str] = ()
) -> ConflictError:
    """Return the error that names the last author of `aspect` and gives its current value."""
    field, query = None, select(HistoryRow.actor).filter_by(request_id=row.id)
    if aspect in row.fields:
        field, query = aspect, query.filter_by(field=aspect)
        stored = row.fields[aspect]
        subject = FORM[aspect].label.lower()
        current = "unknown" if stored["state"] == "unknown" else stored["text"]
    elif aspect == "callback_reason":
        subject, query = "reason to call back", query.filter_by(action="call_back")
        current = row.callback_reason or "none"
    else:
        subject, query = "job", query.where(HistoryRow.action.in_(PROGRESS_ACTIONS))
        current = ", ".join(filter(None, (row.status.replace("_", " "), row.truck)))
    actor = session.scalar(query.order_by(HistoryRow.id.desc()).limit(1))
    verb = "disputed" if aspect in row.disputed else "changed"
    author = f" by {actor}" if actor else ""
    message = f'The {subject} has just been {verb}{author}. It now reads "{current}".'
    return ConflictError(message, "stale", actor=actor, field=field, parts=parts, current=current)
