"""Limits the size of request bodies."""

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import JSONResponse
from starlette.status import HTTP_413_CONTENT_TOO_LARGE
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class BodyLimitMiddleware:
    """Starlette's limit, with its plain-text refusal replaced by the API's `{"detail"}`."""

    def __init__(self, app: ASGIApp, max_body_size: int) -> None:
        self._app = RequestBodyLimitMiddleware(app, max_body_size)
        self._detail = f"The request body is over the limit of {max_body_size} bytes."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_refused = False

        async def send_or_replace(message: Message) -> None:
            nonlocal is_refused
            if message.get("status") == HTTP_413_CONTENT_TOO_LARGE:
                is_refused = True
                response = JSONResponse({"detail": self._detail}, HTTP_413_CONTENT_TOO_LARGE)
                await response(scope, receive, send)
            elif not is_refused:
                await send(message)

        await self._app(scope, receive, send_or_replace)
