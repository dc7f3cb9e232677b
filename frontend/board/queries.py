"""Read-only routes: jobs, field audio, call events and turn timings."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from typing import Annotated, Any

from fastapi import Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from dispatch.fields import FieldName
from dispatch.store.queries import Scope, TimeRange
from dispatch.store.views import Job, JobDetail, StoredEvent, TurnTiming
from frontend.board.context import (
    BoardContext,
    BoardDependency,
    JobId,
    RequestBody,
    SingleLineText,
    create_api_router,
)
from frontend.board.export import generate_csv
from voice.errors import UserError

router = create_api_router()

SearchQuery = Annotated[str, Query(max_length=200, description="Words that must all appear.")]
CSV_RESPONSES: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}
TIME_DESCRIPTION = (
    "A bound on `created_at`: an ISO 8601 time, or an inclusive date. UTC by default."
)


class ExportRequest(RequestBody):
    ids: Annotated[list[SingleLineText], Field(max_length=10_000)]


def _parse_time(name: str, text: str | None, date_offset: timedelta) -> datetime | None:
    """`date_offset` is added if `text` has no time of day."""
    if not text:
        return None
    try:
        time = datetime.fromisoformat(text)
        if len(text) <= len(date.max.isoformat()):
            time += date_offset
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except ValueError, OverflowError:
        message = f"{name}: give a date or time, such as 2027-01-31 or 2027-01-31T08:00:00Z."
        raise UserError(message) from None


def _parse_time_range(
    start: Annotated[str | None, Query(alias="from", description=TIME_DESCRIPTION)] = None,
    end: Annotated[str | None, Query(alias="to", description=TIME_DESCRIPTION)] = None,
) -> TimeRange:
    bounds = _parse_time("from", start, timedelta()), _parse_time("to", end, timedelta(days=1))
    if bounds[0] and bounds[1] and bounds[0] >= bounds[1]:
        raise UserError("from must be earlier than to.")
    return TimeRange(*bounds)


TimeRangeQuery = Annotated[TimeRange, Depends(_parse_time_range)]


@router.get("/jobs")
def list_jobs(
    board: BoardDependency,
    time_range: TimeRangeQuery,
    scope: Scope = "open",
    q: SearchQuery = "",
    limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[Job]:
    """Open jobs come urgent first and then oldest; the other scopes newest first."""
    return board.queries.list_jobs(scope, q, time_range=time_range, limit=limit, offset=offset)


@router.get("/jobs.csv", response_class=Response, responses=CSV_RESPONSES)
def export_jobs(
    board: BoardDependency, time_range: TimeRangeQuery, scope: Scope = "all", q: SearchQuery = ""
) -> Response:
    return _stream_csv(board, board.queries.list_job_ids(scope, q, time_range))


@router.post("/jobs.csv", response_class=Response, responses=CSV_RESPONSES)
def export_selected_jobs(board: BoardDependency, body: ExportRequest) -> Response:
    """The jobs with these ids, in this order."""
    return _stream_csv(board, body.ids)


def _stream_csv(board: BoardContext, ids: Sequence[str]) -> Response:
    pages = board.queries.iterate_job_pages(ids)
    # Read before the response starts, so that a database failure is still a 503.
    first_page = next(pages, [])
    return StreamingResponse(
        generate_csv(chain([first_page], pages)),
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="jobs.csv"'},
    )


@router.get("/jobs/{job}")
def get_job(board: BoardDependency, job_id: JobId) -> JobDetail:
    return board.queries.get_job_detail(job_id)


@router.get(
    "/jobs/{job}/fields/{field}/audio",
    response_class=Response,
    responses={200: {"content": {"audio/wav": {}}}},
)
def get_field_audio(board: BoardDependency, job_id: JobId, field: FieldName) -> Response:
    """The audio clip in which the caller gave the field."""
    return Response(board.queries.get_clip(job_id, field), media_type="audio/wav")


@router.get("/calls/{call_id}/events")
def list_events(
    board: BoardDependency, call_id: str, after: Annotated[int, Query(ge=0, le=2**53)] = 0
) -> list[StoredEvent]:
    """A call's transcript, scores and timings. For more, pass the last id as `after`."""
    return board.queries.list_events(call_id, after)


@router.get("/turns")
def list_turns(board: BoardDependency) -> Sequence[TurnTiming]:
    """Per-stage latency of the latest 500 replies."""
    return board.queries.list_turn_timings()
