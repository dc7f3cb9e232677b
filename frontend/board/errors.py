"""Maps exceptions to error responses, whose `detail` the board displays verbatim."""

import logging
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field

from dispatch.backend import BackendError
from dispatch.store.change import NotFoundError
from dispatch.store.conflicts import ConflictCode, ConflictError
from dispatch.store.queries import Queries
from dispatch.store.views import Job, JobDetail
from voice.errors import UserError

logger = logging.getLogger(__name__)

_VALIDATION_MESSAGES = {
    "missing": "is required",
    "extra_forbidden": "is not a known key",
    "json_invalid": "is not valid JSON",
    "model_attributes_type": "must be a JSON object",
    "dict_type": "must be a JSON object",
    "list_type": "must be a list",
    "string_type": "must be text",
    "string_unicode": "must be valid Unicode text",
    "string_too_short": "must not be empty",
    "string_too_long": "must be at most {max_length} characters",
    "too_long": "must have at most {max_length} items",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "bool_type": "must be true or false",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "literal_error": "must be one of {expected}",
}


class ErrorResponse(BaseModel):
    detail: str


class ConflictResponse(ErrorResponse):
    code: ConflictCode
    actor: str | None = Field(description="Who made the conflicting change.")
    field: str | None
    parts: list[str] = Field(description="The parts of `field` that both edits changed.")
    current: str | None = Field(description="The stored value, as text.")
    duplicates: list[Job] = []
    job: JobDetail | None = None


class ErrorMappingRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_with_error_mapping(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as error:
                raise HTTPException(422, _describe_validation_error(error.errors())) from None
            except UserError as error:
                raise HTTPException(422, str(error)) from None
            except ConflictError as error:
                body = await run_in_threadpool(_build_conflict_response, request, error)
                return JSONResponse(body.model_dump(mode="json"), 409)
            except NotFoundError as error:
                raise HTTPException(404, str(error)) from None
            except BackendError as error:
                logger.warning("The board cannot use the database: %s", error)
                raise HTTPException(503, "The database is not answering. Try again.") from None

        return handle_with_error_mapping


def _describe_validation_error(errors: Sequence[Mapping[str, Any]]) -> str:
    # A union reports a wrong type for each member but the one that the value was meant as.
    error = next((error for error in errors if not error["type"].endswith("_type")), errors[0])
    # Later items of `loc` are union members and character offsets, which mean nothing to a user.
    source, *path = error["loc"]
    name = path[0] if path and isinstance(path[0], str) else source
    template = _VALIDATION_MESSAGES.get(error["type"], "is not valid")
    return f"{ascii(name)[1:-1]} {template.format_map(error.get('ctx', {}))}."


def _build_conflict_response(request: Request, error: ConflictError) -> ConflictResponse:
    response = ConflictResponse(
        detail=str(error),
        code=error.code,
        actor=error.actor,
        field=error.field,
        parts=list(error.parts),
        current=error.current,
    )
    queries: Queries = request.app.state.board.queries
    # The conflict is reported even if the jobs can no longer be read.
    with suppress(BackendError):
        if id_or_reference := request.path_params.get("job"):
            response.job = queries.get_job_detail(queries.resolve_job_id(id_or_reference))
        response.duplicates = [
            job for page in queries.iterate_job_pages(error.duplicate_ids) for job in page
        ]
    return response
