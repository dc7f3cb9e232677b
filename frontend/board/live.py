"""Streams board updates. They are polled from the database, to include every worker's calls."""

import asyncio
import json
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import Field, StringConstraints, ValidationError

from dispatch.backend import BackendError
from frontend.board.authentication import get_session_cookie
from frontend.board.context import BoardContext, BoardDependency, RequestBody
from health.scores import BAD_ABOVE, GOOD_BELOW

router = APIRouter()

POLL_INTERVAL_S = 0.5
CLOSE_SIGNED_OUT = 4401
CLOSE_UNSUPPORTED_DATA = 1003


class WatchMessage(RequestBody):
    """The jobs to stream besides the open ones. It replaces the previous list."""

    watch: list[Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")]] = Field(max_length=200)


class SignedOutError(Exception):
    """The socket's sign-in has ended. The message is the close reason, which the page shows."""


class BoardPoller:
    def __init__(self, board: BoardContext, cookie: str | None) -> None:
        self.watched_ids: list[str] = []
        self._board = board
        self._cookie = cookie
        self._expires_at: datetime | None = None
        self._known_revisions: dict[str, int] = {}

    def poll_update(self) -> str:
        """Return the next message. Raise `SignedOutError` if the sign-in is no longer valid.

        A message with no changes is the heartbeat by which the page detects a lost connection.
        """
        try:
            self._check_sign_in()
            update = self._board.queries.get_board_update(self._known_revisions, self.watched_ids)
        except BackendError:
            return json.dumps({"error": "The database is not answering."})
        removed_ids = [job_id for job_id in self._known_revisions if job_id not in update.revisions]
        self._known_revisions = update.revisions
        return json.dumps(
            {
                "now": self._board.database.now().isoformat(),
                "changed": [job.model_dump(mode="json") for job in update.changed],
                "gone": removed_ids,
                "left_off": update.omitted_count,
                "bands": [GOOD_BELOW, BAD_ABOVE],
            }
        )

    def _check_sign_in(self) -> None:
        """Read it on every poll, since another process may have ended it."""
        self._check_expiry()  # first, since it needs no database
        sign_in = self._board.authenticator.sign_ins.find(self._cookie) if self._cookie else None
        if sign_in is None:
            self._check_expiry()  # it may have expired during the query
            raise SignedOutError("You have been signed out.")
        self._expires_at = sign_in.expires_at

    def _check_expiry(self) -> None:
        if self._expires_at and self._expires_at <= self._board.database.now():
            raise SignedOutError("Your sign-in has expired.")


@router.websocket("/api/live")
async def stream_updates(socket: WebSocket, board: BoardDependency) -> None:
    await socket.accept()
    poller = BoardPoller(board, get_session_cookie(socket))
    with suppress(WebSocketDisconnect):
        try:
            while True:
                await socket.send_text(await asyncio.to_thread(poller.poll_update))
                with suppress(TimeoutError):
                    received = await asyncio.wait_for(socket.receive(), POLL_INTERVAL_S)
                    if received["type"] != "websocket.receive":
                        return
                    message = WatchMessage.model_validate_json(received.get("text") or "")
                    poller.watched_ids = message.watch
        except ValidationError:
            await socket.close(CLOSE_UNSUPPORTED_DATA, 'Send only {"watch": [job ids]}.')
        except SignedOutError as error:
            await socket.close(CLOSE_SIGNED_OUT, str(error))
