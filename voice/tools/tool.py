"""A tool, which is an async function with a policy, and the record of one call to it."""

import json
import math
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from inspect import getdoc
from typing import Annotated, Any, Literal, get_type_hints

from livekit.agents.llm.utils import function_arguments_to_pydantic_model
from pydantic import BaseModel

from health.scores import SpanRisk
from voice.spoken.numbers import fold_text
from voice.tools.kinds import Kind, find_kind

Identifier = Annotated[str, "identifier"]
"""Capitals and digits that the caller dictated, or a code that an earlier tool returned."""
Date = Annotated[str, "date"]
"""As in "March 15", with a year only if the caller gave one. "Tomorrow" stays as it is."""
Category = Annotated[str, "category"]
"""A member of an open set, without the parameter's own noun: a `room_type` is "double"."""

type State = Literal[
    "waiting", "dropped", "refused", "read_back", "repeated",
    "running", "done", "failed", "cancelled", "undone", "stale",
]  # fmt: skip
"""The first five never reached the tool. A "stale" call finished, and could not be undone."""


@dataclass(frozen=True)
class Tool:
    """The function's docstring describes it, and its `Args:`, to the LLM."""

    function: Callable[..., Awaitable[Any]]
    changes: bool = True
    """False for a lookup, which by default is neither delayed nor read back."""
    undo: Callable[[Call], Awaitable[Any]] | None = None
    """Also called after a cancelled run, so it must be safe if nothing took effect."""
    gate: Literal["read_back", "record"] | None = None
    """The policy for doubtful values. By default only a change is read back."""
    fresh_s: float = 60.0
    """How long a lookup's result is reused for a repeated call in a later turn."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def reads_back(self) -> bool:
        return self.gate == "read_back" if self.gate else self.changes

    @cached_property
    def parameters(self) -> type[BaseModel]:
        return function_arguments_to_pydantic_model(self.function)

    @cached_property
    def schema(self) -> dict[str, Any]:
        parameters = self.parameters.model_json_schema()
        for part in (parameters, *parameters["properties"].values()):
            part.pop("title", None)
        description = (getdoc(self.function) or "").partition("Args:")[0].strip()
        return {"name": self.name, "description": description, "parameters": parameters}

    def kind(self, parameter: str) -> Kind | None:
        return find_kind(get_type_hints(self.function, include_extras=True).get(parameter))

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Return typed arguments. A missing or null argument gets its default."""
        given = {name: value for name, value in arguments.items() if value is not None}
        return dict(self.parameters.model_validate(given))


@dataclass(eq=False)
class Call:
    """One call that the LLM proposed, and its outcome."""

    tool: Tool
    arguments: dict[str, Any]
    turn: int
    words_heard: int
    state: State = "waiting"
    result: Any = None
    note: str = ""
    """Text for the LLM, in addition to or instead of the result."""
    doubts: tuple[str, ...] = ()
    audio: SpanRisk | None = None
    finished_at: float = math.inf
    replaced_in: int | None = None
    """The turn in which the caller retracted it."""

    @property
    def output(self) -> str:
        """The tool output that the LLM receives."""
        has_result = self.state in ("done", "repeated") and not (self.note and self.result is None)
        result = json.dumps(self.result, default=str) if has_result else ""
        return f"{self.note} {result}".strip()

    @property
    def given(self) -> list[Any]:
        """The values that need grounding: all except defaults and booleans."""
        return [value for name in self.arguments for value in self.get_given(name)]

    def get_given(self, parameter: str) -> list[Any]:
        """Return the values of `given` that are in the argument for `parameter`."""
        field, argument = (
            self.tool.parameters.model_fields.get(parameter),
            self.arguments[parameter],
        )
        if field is None or argument == field.default:
            return []
        return [value for value in flatten_values(argument) if not isinstance(value, bool | None)]

    def same_as(self, other: Call) -> bool:
        return self.tool is other.tool and self._comparable == other._comparable

    @property
    def _comparable(self) -> dict[str, Any]:
        return {name: _to_comparable(value) for name, value in self.arguments.items()}


def _to_comparable(value: Any) -> Any:
    """LLMs vary case, punctuation and the spelling of numbers between calls."""
    if not isinstance(value, str):
        return value
    text = value.casefold().replace("_", " ")
    signs = re.findall(r"(?<!\w)[-.](?=\d)|[^\w\s.,'-]", text)
    return fold_text(text).text, signs


def flatten_values(data: Any) -> Iterator[Any]:
    if isinstance(data, dict | list | tuple | set | frozenset):
        for item in data.values() if isinstance(data, dict) else data:
            yield from flatten_values(item)
    else:
        yield data
