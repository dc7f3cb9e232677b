import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import Field

from dispatch.store.maintenance import run_periodically
from dispatch.store.sign_ins import SESSION_LIFETIME
from dispatch.store.tables import Role
from dispatch.store.views import View
from frontend.board.authentication import SESSION_COOKIE, SIGNED_OUT_COOKIE, get_session_cookie
from frontend.board.context import (
    BoardContext,
    BoardDependency,
    CurrentActor,
    RequestBody,
    SingleLineText,
    create_api_router,
)

FLUSH_INTERVAL_S = 1


@asynccontextmanager
async def _flush_sign_ins_periodically(app: FastAPI) -> AsyncIterator[None]:
    board: BoardContext = app.state.board
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(
            run_periodically(board.authenticator.sign_ins.flush, FLUSH_INTERVAL_S)
        )
        yield
        task.cancel()


router = create_api_router(public=True, lifespan=_flush_sign_ins_periodically)


class Credentials(RequestBody):
    name: SingleLineText
    token: SingleLineText


class Identity(View):
    name: str
    role: Role
    sign_in_id: str | None = Field(
        default=None,
        description="Send it as `X-Sign-In` to get 401 once the cookie is another sign-in's.",
    )
    expires_at: datetime | None = None


@router.post("/session")
def sign_in(
    body: Credentials, board: BoardDependency, request: Request, response: Response
) -> Identity:
    """Sign in with your own password or, if you have no account, the board's token."""
    user = board.authenticator.verify_user(request, body.name, body.token)
    if user is None:
        raise HTTPException(
            401,
            "That token or password is not right for this name.",
            {"WWW-Authenticate": "Bearer"},
        )
    new_sign_in, cookie = board.authenticator.sign_ins.create(
        user, replaced_cookie=request.cookies.get(SESSION_COOKIE)
    )
    response.set_cookie(
        SESSION_COOKIE,
        cookie,
        max_age=int(SESSION_LIFETIME.total_seconds()),
        httponly=True,
        samesite="strict",
        secure=request.url.scheme == "https",
    )
    if SIGNED_OUT_COOKIE in request.cookies:
        response.delete_cookie(SIGNED_OUT_COOKIE)
    return Identity.model_validate(new_sign_in)


@router.get("/session", name="who_am_i")
def get_current_actor(actor: CurrentActor) -> Identity:
    return Identity.model_validate(actor)


@router.delete("/session", status_code=204)
def sign_out(board: BoardDependency, request: Request, response: Response) -> None:
    """End this sign-in, with all of its tabs and sockets."""
    if cookie := get_session_cookie(request, ignore_sign_out=True):
        board.authenticator.sign_ins.revoke(cookie)
    elif SESSION_COOKIE in request.cookies:
        return  # A stale page must not sign out the browser's next user.
    response.delete_cookie(SESSION_COOKIE)
    response.delete_cookie(SIGNED_OUT_COOKIE)
