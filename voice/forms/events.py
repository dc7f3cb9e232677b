"""The events of a form. They are stored as JSON, so their keys and values are a fixed format."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from voice.events import Event

type FieldState = Literal["incomplete", "needs_confirmation", "clean", "confirmed", "unknown"]
type Verification = Literal["clean_audio", "read_back", "keypad", "caller_id", "gps", "dispatcher"]
type Method = Literal["plain", "slowly", "keypad"]


class FieldView(BaseModel):
    """A field as the pages, the store and the webhook show it."""

    model_config = ConfigDict(frozen=True)

    name: str
    state: FieldState
    value: dict[str, Any] | str | None = None
    """None when `state` is `unknown`, so that a guess is never shown as fact."""
    text: str = ""
    """`value`, formatted for display."""
    reasons: tuple[str, ...] = ()
    """Why the field needs confirmation or is unknown, as phrases for display."""
    verified_by: Verification | None = None
    words: str = ""
    """The caller's own words."""
    risk: float | None = None
    confidence: float | None = None
    error_probability: float | None = None
    """That `value` was misheard, before any read-back. None if it was not measured."""
    spans: tuple[tuple[float, float], ...] = ()


class FieldChanged(Event):
    type: Literal["field"] = "field"
    field: FieldView


class Recheck(BaseModel):
    """A question about a value that is likely wrong, which a yes cannot answer."""

    model_config = ConfigDict(frozen=True)

    text: str
    part: str = ""
    """The part of a compound value that is in doubt."""
    offset: int = 0
    """In a code, the index of the first character that is in doubt."""
    options: tuple[str | int | float, ...] = ()
    """The two to choose between, the one that was heard first. With none, it is asked for again."""
    is_spelled: bool = False
    """The caller is asked to spell it."""


class Asked(Event):
    """The question that ends the reply about to be spoken."""

    type: Literal["asked"] = "asked"
    topic: str
    part: str | None = None
    method: Method = "plain"
    yes_or_no: bool = False
    read_back: tuple[FieldView, ...] = ()
    """The values that the question reads back."""
    suggestion: str | None = None
    """The name in a "Did you say...?" question."""
    recheck: Recheck | None = None
    is_review: bool = False
    """The caller is asked to keep or change `read_back`, which a yes does not do."""
