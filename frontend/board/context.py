"""Dependencies shared by the routes: the store and authentication."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints
from starlette.requests import HTTPConnection
from starlette.types import Lifespan

from dispatch.spool import Spool
from dispatch.store.accounts import Actor
from dispatch.store.database import Database
from dispatch.store.queries import Queries
from frontend.board.authentication import Authenticator
from frontend.board.errors import ErrorMappingRoute, ErrorResponse


@dataclass(frozen=True)
class BoardContext:
    database: Database
    queries: Queries
    authenticator: Authenticator
    spool: Spool


async def _get_board(connection: HTTPConnection) -> BoardContext:
    board: BoardContext = connection.app.state.board
    return board


BoardDependency = Annotated[BoardContext, Depends(_get_board)]
BearerCredentials = Annotated[
    HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))
]


def require_actor(request: Request, board: BoardDependency, bearer: BearerCredentials) -> Actor:
    actor = board.authenticator.authenticate(request, bearer.credentials if bearer else None)
    if actor is None:
        raise HTTPException(
            401, "Sign in, or send an API key as a bearer token.", {"WWW-Authenticate": "Bearer"}
        )
    return actor


def _resolve_job_id(
    board: BoardDependency, job: Annotated[str, Path(description="A job's id or its reference.")]
) -> str:
    return board.queries.resolve_job_id(job)


CurrentActor = Annotated[Actor, Depends(require_actor)]
JobId = Annotated[str, Depends(_resolve_job_id)]


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


UnboundedText = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    AfterValidator(_collapse_whitespace),
]
SingleLineText = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(_collapse_whitespace),
]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def create_api_router(
    *, prefix: str = "/api", public: bool = False, lifespan: Lifespan[Any] | None = None
) -> APIRouter:
    return APIRouter(
        prefix=prefix,
        lifespan=lifespan,
        route_class=ErrorMappingRoute,
        dependencies=[] if public else [Depends(require_actor)],
        responses={code: {"model": ErrorResponse} for code in (400, 401, 404, 409, 422, 429, 503)},
    )
