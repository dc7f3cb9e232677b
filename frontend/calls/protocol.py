"""The messages of a call's WebSocket, other than audio and call events."""

import secrets
from typing import Literal
from uuid import uuid4

from pydantic import Field, TypeAdapter, ValidationError

from dispatch.call.messages import Message
from dispatch.events import CallInfo

MAX_FRAME_BYTES = 16_000
"""Half a second of audio."""

EMERGENCY_ADVICE = "In an emergency, call 911."
TOO_MANY_CALLS_MESSAGE = (
    f"Too many calls from your network. Try again in a minute. {EMERGENCY_ADVICE}"
)

type ErrorCode = Literal[
    "busy", "too_many_calls", "bad_message", "too_fast", "too_slow", "too_long", "moved", "failed"
]


class CallError(Exception):
    """An error sent to the caller's page: a machine-readable `code` and a display message."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code

    def to_message(self) -> dict[str, str]:
        return {"type": "error", "code": self.code, "message": str(self)}


class Start(Message):
    type: Literal["start"] = "start"
    resume: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{43}$")
    test: bool = False

    def create_call_info(self) -> CallInfo:
        # A test call has no resume token, so it never shares a request with a real call.
        token = None if self.test else self.resume or secrets.token_urlsafe(32)
        return CallInfo(id=uuid4().hex, channel="browser", is_test=self.test, resume_token=token)


START_MESSAGE = TypeAdapter(Start)


def parse_message[T](adapter: TypeAdapter[T], text: str) -> T:
    try:
        return adapter.validate_json(text)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = first_error["loc"][-1] if first_error["loc"] else "message"
        raise CallError("bad_message", f"{location}: {first_error['msg']}"[:200]) from None
