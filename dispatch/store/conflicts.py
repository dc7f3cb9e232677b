"""The error that reports a refused transition to its author."""

from collections.abc import Sequence
from typing import Literal

type ConflictCode = Literal["state", "stale", "claimed", "gate", "duplicate"]


class ConflictError(Exception):
    """The request's state conflicts with the operation. The message is shown to the user."""

    def __init__(
        self,
        message: str,
        code: ConflictCode = "state",
        *,
        actor: str | None = None,
        field: str | None = None,
        parts: Sequence[str] = (),
        current: str | None = None,
        duplicate_ids: Sequence[str] = (),
    ) -> None:
        """`actor` made the conflicting change, and `current` is its value as display text."""
        super().__init__(message)
        self.code = code
        self.actor = actor
        self.field = field
        self.parts = parts
        self.current = current
        self.duplicate_ids = duplicate_ids
