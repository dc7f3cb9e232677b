"""The writes of a call that are spooled until the store has committed them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from dispatch.events import CallEvent
from voice.forms.events import FieldView


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Dispute(_Record):
    """The caller has questioned `field` of the job."""

    type: Literal["dispute"] = "dispute"
    field: str
    heard: FieldView | None = None
    """The replacement, which is not confirmed."""


class Clip(_Record):
    """The audio of the caller's words for `field`, as 16-bit samples."""

    type: Literal["clip"] = "clip"
    field: str
    pcm: bytes


class Amendment(_Record):
    type: Literal["amendment"] = "amendment"
    fields: tuple[FieldView, ...]


class Cancellation(_Record):
    type: Literal["cancellation"] = "cancellation"


type Write = Annotated[
    CallEvent | Dispute | Clip | Amendment | Cancellation, Field(discriminator="type")
]


class SpoolEntry(_Record):
    sequence: int
    """Counts from 1 in each call. The store skips a number that it has already applied."""
    at: datetime
    seen_revision: int = 0
    """The revision of the request that the dialogue had read. A later edit is not overwritten."""
    write: Write


UNSTORED_WRITE_REASON = "Part of this call could not be stored"
