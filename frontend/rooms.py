"""Routes for calls through LiveKit: room tokens and the browser library."""

import logging
import time
from urllib.parse import urlsplit
from uuid import uuid4

from fastapi import FastAPI, HTTPException, Request, Response

from dispatch.call.messages import CallMetadata
from dispatch.worker.settings import LiveKitSettings
from dispatch.worker.tokens import TOKEN_TTL_S, create_caller_token
from frontend.calls.limits import CallRateLimiter
from frontend.calls.protocol import EMERGENCY_ADVICE, TOO_MANY_CALLS_MESSAGE, Start
from frontend.livekit_client import VERSION, download_client
from frontend.rate_limits import get_client_id
from frontend.settings import WebSettings
from voice.errors import UserError

__all__ = ["download_client", "is_livekit_configured", "mount"]

logger = logging.getLogger(__name__)

CALLER_IDENTITY = "caller"
CLIENT_PATH = f"/static/livekit-client-{VERSION}.js"


def is_livekit_configured() -> bool:
    return LiveKitSettings.load().url is not None


def mount(app: FastAPI) -> tuple[str, ...]:
    """Add the routes, and return the origins for `connect-src`. A no-op without LIVEKIT_URL."""
    livekit = LiveKitSettings.load()
    url = livekit.livekit_public_url or livekit.url
    if not (livekit.url and url):
        return ()
    client_script = download_client()
    limiter = RoomLimiter(livekit, WebSettings.load())

    @app.post("/rooms", include_in_schema=False)
    async def create_room(start: Start, request: Request) -> dict[str, str | None]:
        info = start.create_call_info()
        room = await limiter.allocate_room(
            get_client_id(request), time.monotonic(), info.resume_token
        )
        metadata = CallMetadata(
            identity=CALLER_IDENTITY, is_test=info.is_test, resume_token=info.resume_token
        )
        return {
            "url": url,
            "token": create_caller_token(livekit, room, metadata),
            "resume": info.resume_token,
            "library": CLIENT_PATH,
        }

    @app.get(CLIENT_PATH, include_in_schema=False)
    async def get_client_script() -> Response:
        headers = {"content-encoding": "gzip", "cache-control": "max-age=31536000, immutable"}
        return Response(client_script, media_type="text/javascript", headers=headers)

    url_parts = urlsplit(url)
    return tuple(
        f"{scheme}://{url_parts.netloc}"
        for scheme in (url_parts.scheme, url_parts.scheme.replace("ws", "http"))
    )


class RoomLimiter:
    """Limits each client's open rooms plus its unexpired tokens, and its rate of calls."""

    def __init__(self, livekit: LiveKitSettings, settings: WebSettings) -> None:
        self._livekit = livekit
        self._settings = settings
        self._rate_limiter = CallRateLimiter(settings)
        self._issued: dict[str, dict[str, float]] = {}
        """Issue time by client and room name, with the least recently admitted client first."""

    async def allocate_room(
        self, client: str, now_s: float, resume_token: str | None = None
    ) -> str:
        """Return a new room name. Raise `HTTPException` if `client` is at its limit."""
        self._evict_before(now_s - TOKEN_TTL_S - self._settings.max_call_s)
        limit = self._settings.max_calls_per_client
        rooms = self._issued.get(client, {})
        expired = [room for room, issued_at_s in rooms.items() if now_s - issued_at_s > TOKEN_TTL_S]
        if expired and len(rooms) >= limit:
            for room in set(expired) - await self._find_open_rooms(expired):
                rooms.pop(room, None)
        if len(rooms) >= limit or not self._rate_limiter.admit_call(client, resume_token):
            raise HTTPException(429, TOO_MANY_CALLS_MESSAGE)
        room = f"web-{uuid4().hex}"
        rooms[room] = now_s
        self._issued.pop(client, None)
        self._issued[client] = rooms
        return room

    async def _find_open_rooms(self, rooms: list[str]) -> set[str]:
        try:
            return await self._livekit.find_open_rooms(rooms)
        except UserError as error:
            logger.warning("%s", error)
            raise HTTPException(
                503, f"Calls cannot be connected just now. Try again. {EMERGENCY_ADVICE}"
            ) from None

    def _evict_before(self, cutoff_s: float) -> None:
        while (client := next(iter(self._issued), None)) is not None:
            if max(self._issued[client].values(), default=cutoff_s) > cutoff_s:
                return
            del self._issued[client]
