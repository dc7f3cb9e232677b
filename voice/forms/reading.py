"""What a turn says, before any of it becomes a value. A local model and an LLM both produce it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

type Role = Literal["own", "other", "destination", "negated"]
"""Whether a slot describes the caller's request, somebody or somewhere else, where the caller
wants to be taken, or a value that they deny or replace."""


@dataclass(frozen=True)
class Slot:
    kind: str
    """A part of a value, such as "city", or a whole one, such as "name"."""
    words: range
    """The indexes of its words in the turn."""
    role: Role = "own"
    probability: float = 1.0
    """That its span, kind and role are all right."""


@dataclass(frozen=True)
class TurnReading:
    acts: Mapping[str, float] = field(default_factory=dict)
    """The probability of each dialogue act, such as "yes" or "cancel". An absent one has 0."""
    slots: tuple[Slot, ...] = ()
    """In the order spoken. They do not overlap."""

    def get_probability(self, *acts: str) -> float:
        """Return the probability of any of `acts`, which must exclude each other."""
        return sum(self.acts.get(act, 0.0) for act in acts)

    def has_act(self, act: str) -> bool:
        return self.get_probability(act) > 0.5

    def find_slots(self, *kinds: str, role: Role | None = "own") -> list[Slot]:
        """Return the slots of `kinds` with `role`, or with any role if it is None."""
        return [slot for slot in self.slots if slot.kind in kinds and role in (None, slot.role)]
