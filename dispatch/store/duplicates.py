"""Finds the jobs that a call-back card may duplicate."""

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from dispatch.store.queries import IS_OPEN
from dispatch.store.search import normalise_for_search
from dispatch.store.tables import RequestRow

IDENTIFYING_FIELDS = ("callback", "plate")


def find_duplicate_jobs(session: Session, card: RequestRow) -> list[RequestRow]:
    """Return the open or later jobs that share a phone number or the plate with `card`."""
    identifiers = _get_identifiers(card)
    if not identifiers:
        return []
    candidates = session.scalars(
        select(RequestRow)
        .where(or_(IS_OPEN, RequestRow.created_at >= card.created_at))
        .where(or_(*(RequestRow.search.contains(text) for text in identifiers)))
        .where(RequestRow.dispatched_at.is_not(None), RequestRow.is_test == card.is_test)
    )
    jobs = [job for job in candidates if identifiers & _get_identifiers(job)]
    return sorted(jobs, key=lambda job: job.created_at)


def _get_identifiers(row: RequestRow) -> set[str]:
    values = [
        row.caller_id,
        *(row.fields.get(name, {}).get("value") for name in IDENTIFYING_FIELDS),
    ]
    return {normalise_for_search(value) for value in values if value}
