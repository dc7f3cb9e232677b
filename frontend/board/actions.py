"""Routes that modify a job. Each returns the updated job.

A route's `name` keeps its released OpenAPI operation id.
"""

from typing import Annotated

from fastapi import Depends, Response
from pydantic import Field, StringConstraints

from dispatch.backend import JobStatus
from dispatch.fields import FORM, FieldName
from dispatch.store.change import get_parts
from dispatch.store.job_service import JobService
from dispatch.store.views import JobDetail
from frontend.board.context import (
    BoardDependency,
    CurrentActor,
    JobId,
    RequestBody,
    SingleLineText,
    UnboundedText,
    create_api_router,
)
from frontend.board.errors import ConflictResponse
from frontend.board.typed_values import parse_typed_value
from voice.errors import UserError
from voice.forms.gate import verify_operator_value

router = create_api_router(prefix="/api/jobs/{job}")
router.responses[409] = {"model": ConflictResponse}

type FieldInput = SingleLineText | int | dict[str, SingleLineText | bool | int | float | None]
NoteText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]
Revision = Annotated[int, Field(ge=0, description="The job's revision when you read it.")]


def _create_job_service(board: BoardDependency, job_id: JobId, actor: CurrentActor) -> JobService:
    return JobService(board.database, job_id, actor)


JobServiceDependency = Annotated[JobService, Depends(_create_job_service)]


class RevisionRequest(RequestBody):
    revision: Revision


class ProgressRequest(RequestBody):
    status: JobStatus | None = None
    truck: SingleLineText | None = None
    minutes_away: Annotated[int, Field(ge=1, le=24 * 60)] | None = None
    clear_arrival: bool = Field(default=False, description="Remove the arrival time.")
    note: NoteText | None = Field(default=None, description="Added to the history.")
    revision: Revision | None = None


class DispatchRequest(RevisionRequest):
    not_duplicate_of: list[SingleLineText] = Field(
        default=[], description="Ids of the jobs that a `duplicate` conflict named, to override it."
    )


class EditRequest(RevisionRequest):
    value: FieldInput | None = Field(description="null marks the field unknown.")
    reason: SingleLineText | None = Field(default=None, description="Why it is unknown.")
    base: dict[str, str | bool | int | float] | None = Field(
        default=None,
        description="The value at `revision`. With it, concurrent edits of different parts merge.",
    )
    keep_coordinates: bool = Field(
        default=False, description="Keep a location's coordinates although its position changes."
    )


class CallerNotesRequest(RevisionRequest):
    value: UnboundedText | None = Field(description="The whole text. null clears it.")
    reason: SingleLineText | None = Field(default=None, description="Why it is cleared.")


class ClaimRequest(RequestBody):
    instead_of: SingleLineText | None = Field(
        default=None, description="The current claimant, to take over."
    )


class NoteRequest(RequestBody):
    text: NoteText


@router.patch("")
def report_progress(
    body: ProgressRequest, service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    """Set any of status, truck and arrival time. The agent tells the caller that time."""
    if not (body.status or body.truck or body.minutes_away or body.clear_arrival):
        raise UserError("Give a status, a truck or minutes_away.")
    service.update_progress(**body.model_dump())
    return board.queries.get_job_detail(job_id)


@router.delete(
    "",
    name="erase",
    responses={202: {"model": JobDetail, "description": "The erasure is pending."}},
)
def erase_job(
    service: JobServiceDependency, board: BoardDependency, job_id: JobId, response: Response
) -> JobDetail:
    """Permanently erase the personal data of a finished job, and of its caller's cards."""
    service.erase(board.spool.list_call_ids())
    job = board.queries.get_job_detail(job_id)
    response.status_code = 202 if job.erasure_pending else 200
    return job


# Declared before `edit_field`, which also matches this path but limits a value's length.
@router.put("/fields/notes")
def edit_caller_notes(
    body: CallerNotesRequest, service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    """Replace the caller's notes. Refused if the caller has added to them since `revision`."""
    reason = body.reason or "a dispatcher cleared them"
    service.edit(verify_operator_value(FORM["notes"], body.value, reason), body.revision)
    return board.queries.get_job_detail(job_id)


@router.put("/fields/{field}")
def edit_field(
    field: FieldName,
    body: EditRequest,
    service: JobServiceDependency,
    board: BoardDependency,
    job_id: JobId,
) -> JobDetail:
    """Correct or confirm a field, which resolves any dispute over it."""
    reason = body.reason or "a dispatcher could not verify it"
    stored = body.base or get_parts(board.queries.get_job_detail(job_id).fields.get(field))
    typed = parse_typed_value(field, body.value, stored)
    service.edit(
        verify_operator_value(FORM[field], typed.value, reason),
        body.revision,
        base=body.base,
        keep_coordinates=body.keep_coordinates,
        note=typed.note,
    )
    return board.queries.get_job_detail(job_id)


@router.put("/claim", name="claim")
def claim_job(
    body: ClaimRequest, service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    service.claim(instead_of=body.instead_of)
    return board.queries.get_job_detail(job_id)


@router.delete("/claim", name="release")
def release_job(service: JobServiceDependency, board: BoardDependency, job_id: JobId) -> JobDetail:
    service.release()
    return board.queries.get_job_detail(job_id)


@router.post("/dispatch", name="dispatch")
def dispatch_card(
    body: DispatchRequest, service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    """Convert a call-back card to a job, if its fields meet the dispatch rule."""
    service.dispatch(body.revision, not_duplicate_of=body.not_duplicate_of)
    return board.queries.get_job_detail(job_id)


@router.post("/step-back")
def step_back(
    body: RevisionRequest, service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    """Return to `previous_status`. This reopens a finished job or a closed card."""
    service.step_back(body.revision)
    return board.queries.get_job_detail(job_id)


@router.post("/alarms/{alarm_id}/acknowledge")
def acknowledge_alarm(
    alarm_id: int, service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    """End this alarm and no other. A repeat changes nothing."""
    service.acknowledge_alarm(alarm_id)
    return board.queries.get_job_detail(job_id)


@router.post("/acknowledge", name="acknowledge")
def acknowledge_move_or_cancellation(
    body: RevisionRequest, service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    """Acknowledge the job's open moves or, if it has none, its cancellation."""
    service.acknowledge(body.revision)
    return board.queries.get_job_detail(job_id)


@router.post("/called-back", name="called_back")
def mark_called_back(
    body: RevisionRequest, service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    service.mark_called_back(body.revision)
    return board.queries.get_job_detail(job_id)


@router.post("/notes")
def add_note(
    body: NoteRequest, service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    """Add a dispatcher's note to the history. The caller's notes are the field `notes`."""
    service.add_note(body.text)
    return board.queries.get_job_detail(job_id)


@router.post("/delivery")
def retry_delivery(
    service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    """Retry the job's undelivered webhook messages now."""
    service.retry_delivery()
    return board.queries.get_job_detail(job_id)


@router.delete("/delivery")
def abandon_delivery(
    service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    """Drop the job's undelivered webhook messages, and send no more about it."""
    service.abandon_delivery()
    return board.queries.get_job_detail(job_id)


@router.post("/delivery/resume")
def resume_delivery(
    service: JobServiceDependency, board: BoardDependency, job_id: JobId
) -> JobDetail:
    """Send a job whose delivery was stopped as `job.updated`, and then its later changes."""
    service.resume_delivery()
    return board.queries.get_job_detail(job_id)
