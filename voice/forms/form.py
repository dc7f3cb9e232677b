"""A form: its fields, and the rule that releases them to its action."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from voice.forms.events import FieldState
from voice.forms.labels import Labels
from voice.forms.spec import FieldSpec

_VERIFIED: tuple[FieldState, ...] = ("confirmed", "clean", "unknown")


@dataclass(frozen=True, kw_only=True)
class Form:
    greeting: str
    fields: Sequence[FieldSpec[Any]]
    """In the order in which they are asked."""
    purpose: str = "a phone call"
    """Completes "You label one turn of" in the LLM's instructions."""
    labels: Labels | None = None
    """Those of the parser's local model. Without one, an LLM quotes each field whole."""
    notes_field: str | None = None
    """The `NotesField` that receives what fits no other field."""

    def __post_init__(self) -> None:
        names = [spec.name for spec in self.fields]
        if not names or len(set(names)) < len(names):
            raise ValueError(f"fields must be non-empty and have distinct names, got {names}")

    @cached_property
    def specs(self) -> dict[str, FieldSpec[Any]]:
        return {spec.name: spec for spec in self.fields}

    def __getitem__(self, name: str) -> FieldSpec[Any]:
        return self.specs[name]

    @cached_property
    def gating_fields(self) -> tuple[str, ...]:
        return tuple(spec.name for spec in self.fields if spec.gating != "none")

    @cached_property
    def required_fields(self) -> tuple[str, ...]:
        """The fields that must be confirmed, and can never be unknown."""
        return tuple(spec.name for spec in self.fields if spec.gating == "confirmed")

    def is_settled(self, name: str, state: FieldState | None) -> bool:
        return state == "confirmed" if name in self.required_fields else state in _VERIFIED

    def find_blockers(self, states: Mapping[str, FieldState]) -> list[str]:
        """Return the fields that block the action. This is the rule for agent and operator."""
        return [name for name in self.gating_fields if not self.is_settled(name, states.get(name))]
