"""Read queries. The cost of the board's routine queries is independent of the archive size."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import batched
from typing import Literal

from sqlalchemy import Select, func, or_, select
from sqlalchemy.orm import Session, selectinload

from dispatch.fields import FieldName
from dispatch.store.change import NotFoundError
from dispatch.store.database import Database
from dispatch.store.search import normalise_for_search
from dispatch.store.tables import CallRow, ClipRow, EventRow, HistoryRow, Priority, RequestRow
from dispatch.store.views import (
    CallSummary,
    ExportedJob,
    HistoryEntry,
    Job,
    JobDetail,
    StoredEvent,
    TurnTiming,
)

type Scope = Literal["open", "closed", "all"]

MAX_BOARD_JOBS = 1_000
"""Requests with an open alarm do not count towards this limit."""
MAX_LINKED_JOBS = 20
MAX_EVENTS = 2_000
PAGE_SIZE = 500
IS_OPEN = RequestRow.closed_at.is_(None)
SELECT_JOBS = select(RequestRow).options(selectinload(RequestRow.alarms))


@dataclass(frozen=True)
class TimeRange:
    """Bounds on `created_at`. `end` is exclusive."""

    start: datetime | None = None
    end: datetime | None = None


ALL_TIME = TimeRange()


@dataclass(frozen=True)
class BoardUpdate:
    changed: list[Job]
    revisions: dict[str, int]
    """The revision of every job on the board, by id."""
    omitted_count: int


class Queries:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get_board_update(
        self, known_revisions: dict[str, int], watched_ids: Collection[str] = ()
    ) -> BoardUpdate:
        """Return the open and watched jobs whose revision differs from `known_revisions`.

        Unlike a cursor, a revision comparison cannot miss transactions that commit out of order.
        """
        revision_query = select(RequestRow.id, RequestRow.revision)
        has_alarm = RequestRow.priority == Priority.ALARM
        has_no_alarm = RequestRow.priority < Priority.ALARM
        with self._database.read() as session:
            alarm_count = select(func.count()).where(IS_OPEN, has_alarm)
            # One statement lists the board, so a request whose priority changes is never absent.
            limit = MAX_BOARD_JOBS + session.execute(alarm_count).scalar_one()
            open_rows = session.execute(
                revision_query.where(IS_OPEN)
                .order_by(
                    RequestRow.closed_at.desc(),
                    RequestRow.priority.desc(),
                    RequestRow.created_at.desc(),
                )
                .limit(limit)
            )
            revisions = dict(open_rows.all())
            omitted_count = 0
            if len(revisions) == limit:
                total = session.execute(select(func.count()).where(IS_OPEN, has_no_alarm))
                omitted_count = max(0, total.scalar_one() - MAX_BOARD_JOBS)
            for page in batched(watched_ids, PAGE_SIZE, strict=False):
                revisions |= session.execute(revision_query.where(RequestRow.id.in_(page))).all()
            changed_ids = [
                job_id for job_id in revisions if known_revisions.get(job_id) != revisions[job_id]
            ]
            changed = [
                Job.from_row(row)
                for page in batched(changed_ids, PAGE_SIZE, strict=False)
                for row in _load_rows(session, page)
            ]
        return BoardUpdate(changed, revisions, omitted_count)

    def list_jobs(
        self,
        scope: Scope = "open",
        search: str = "",
        *,
        time_range: TimeRange = ALL_TIME,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Job]:
        """Sort open jobs by urgency and then oldest first, and other scopes newest first."""
        query = _filter_jobs(SELECT_JOBS, scope, search, time_range)
        if scope == "open":
            query = query.order_by(RequestRow.urgent.desc(), RequestRow.created_at)
        else:
            sort_column = RequestRow.closed_at if scope == "closed" else RequestRow.created_at
            query = query.order_by(sort_column.desc())
        with self._database.read() as session:
            return [Job.from_row(row) for row in session.scalars(query.limit(limit).offset(offset))]

    def list_job_ids(self, scope: Scope, search: str, time_range: TimeRange) -> Sequence[str]:
        """Return the ids of all matches, oldest first."""
        query = _filter_jobs(select(RequestRow.id), scope, search, time_range)
        with self._database.read() as session:
            return session.scalars(query.order_by(RequestRow.created_at)).all()

    def iterate_job_pages(self, ids: Sequence[str]) -> Iterator[list[ExportedJob]]:
        """Yield the jobs in the order of `ids`, with no transaction open between pages."""
        for page in batched(dict.fromkeys(ids), PAGE_SIZE, strict=False):
            with self._database.read() as session:
                jobs = {row.id: ExportedJob.from_row(row) for row in _load_rows(session, page)}
            yield [jobs[job_id] for job_id in page if job_id in jobs]

    def resolve_job_id(self, id_or_reference: str) -> str:
        is_match = or_(
            RequestRow.id == id_or_reference, RequestRow.held_reference == id_or_reference
        )
        with self._database.read() as session:
            job_id = session.scalar(select(RequestRow.id).where(is_match))
        if job_id is None:
            raise NotFoundError("There is no such job.")
        return job_id

    def get_job_detail(self, job_id: str) -> JobDetail:
        with self._database.read() as session:
            row = session.get(RequestRow, job_id)
            if row is None:
                raise NotFoundError("There is no such job.")
            calls = session.scalars(
                select(CallRow).filter_by(request_id=job_id).order_by(CallRow.started_at)
            ).all()
            history = session.scalars(
                select(HistoryRow).filter_by(request_id=job_id).order_by(HistoryRow.id)
            ).all()
            clips = session.scalars(select(ClipRow.field).filter_by(request_id=job_id)).all()
            same_caller_query = select(CallRow.request_id).where(
                CallRow.caller_id.in_({call.caller_id for call in calls if call.caller_id}),
                CallRow.request_id != job_id,
            )
            linked_rows = session.scalars(
                SELECT_JOBS.where(RequestRow.id.in_(same_caller_query))
                .order_by(RequestRow.created_at.desc())
                .limit(MAX_LINKED_JOBS)
            )
            return JobDetail.from_row(
                row,
                calls=[CallSummary.model_validate(call) for call in calls],
                history=[HistoryEntry.model_validate(entry) for entry in history],
                clips=list(clips),
                linked=[Job.from_row(other) for other in linked_rows],
            )

    def get_clip(self, job_id: str, field: FieldName) -> bytes:
        with self._database.read() as session:
            wav = session.scalar(select(ClipRow.wav).filter_by(request_id=job_id, field=field))
        if wav is None:
            raise NotFoundError("No audio is kept for that field.")
        return wav

    def list_events(self, call_id: str, after: int = 0) -> list[StoredEvent]:
        with self._database.read() as session:
            if session.get(CallRow, call_id) is None:
                raise NotFoundError("There is no such call.")
            rows = session.scalars(
                select(EventRow)
                .where(EventRow.call_id == call_id, EventRow.id > after)
                .order_by(EventRow.id)
                .limit(MAX_EVENTS)
            )
            return [StoredEvent.model_validate(row) for row in rows]

    def list_turn_timings(self, limit: int = 500) -> Sequence[TurnTiming]:
        """Return the latest turn timings of all calls, newest first."""
        with self._database.read() as session:
            rows = session.execute(
                select(EventRow, CallRow)
                .join(CallRow)
                .where(EventRow.type == "turn_timed")
                .order_by(EventRow.id.desc())
                .limit(limit)
            )
            return [_build_turn_timing(event.body, event.at, call) for event, call in rows]


def _build_turn_timing(body: dict[str, object], at: datetime, call: CallRow) -> TurnTiming:
    return TurnTiming.model_validate(
        body
        | {
            "at": at,
            "call_id": call.id,
            "job_id": call.request_id,
            "channel": call.channel,
            "live": call.ended_at is None,
        }
    )


def _load_rows(session: Session, ids: Sequence[str]) -> Sequence[RequestRow]:
    return session.scalars(SELECT_JOBS.where(RequestRow.id.in_(ids))).all()


def _filter_jobs[T](
    query: Select[T], scope: Scope, search: str, time_range: TimeRange
) -> Select[T]:
    if time_range.start:
        query = query.where(RequestRow.created_at >= time_range.start)
    if time_range.end:
        query = query.where(RequestRow.created_at < time_range.end)
    if scope == "open":
        query = query.where(IS_OPEN)
    elif scope == "closed":
        query = query.where(RequestRow.listed, ~IS_OPEN)
    else:
        # In this form SQLite scans the `created_at` index and stops at the limit.
        query = query.where(RequestRow.listed.is_not(False))
    for word in filter(None, map(normalise_for_search, search.split())):
        query = query.where(RequestRow.search.contains(word))
    return query
