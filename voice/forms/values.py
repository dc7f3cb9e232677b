"""The types of a field's value."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class CompoundValue(BaseModel):
    """A value that callers give in parts. Every part must default to None."""

    model_config = ConfigDict(frozen=True, extra="forbid")


type Value = CompoundValue | str


def serialise_value(value: Value | None) -> dict[str, Any] | str | None:
    return value.model_dump(exclude_none=True) if isinstance(value, CompoundValue) else value
