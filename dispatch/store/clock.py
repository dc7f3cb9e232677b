"""Repairs arrival times after the system clock has stepped back."""

from sqlalchemy import select

from dispatch.store.accounts import SYSTEM
from dispatch.store.change import CLOCK_TOLERANCE, change_request
from dispatch.store.database import Database
from dispatch.store.queries import IS_OPEN
from dispatch.store.tables import RequestRow


def drop_future_arrivals(database: Database) -> None:
    """Drop each arrival time that was set in the future: the time remaining is unknown."""
    query = select(RequestRow.id).where(
        IS_OPEN, RequestRow.arrival_set_at > database.now() + CLOCK_TOLERANCE
    )
    with database.read() as session:
        job_ids = session.scalars(query).all()
    for job_id in job_ids:
        with change_request(database, job_id, SYSTEM) as change:
            if change.session.scalar(query.filter_by(id=job_id)):
                change.drop_arrival()
