"""The parameter kinds, which select how an argument is normalised, grounded and read back."""

import datetime
from typing import Annotated, Literal, NewType, TypeAliasType, get_args, get_origin

type Kind = Literal["identifier", "date", "calendar_date", "category"]
"""A "date" is text whose year is optional; a "calendar_date" is a `datetime.date`."""

_MARKERS: tuple[Kind, ...] = ("identifier", "date", "category")


def find_kind(annotation: object, seen: frozenset[object] = frozenset()) -> Kind | None:
    """Search through `Annotated`, unions, containers and aliases. `seen` stops recursion."""
    if annotation is datetime.date:
        return "calendar_date"
    origin, nested = get_origin(annotation), get_args(annotation)
    alias = origin or annotation
    if origin is Annotated:
        if marker := next((marker for marker in _MARKERS if marker in nested[1:]), None):
            return marker
        nested = nested[:1]
    elif isinstance(alias, TypeAliasType) and alias not in seen:
        nested, seen = (alias.__value__, *nested), seen | {alias}
    elif isinstance(annotation, NewType):
        nested = (annotation.__supertype__,)
    return next((kind for item in nested if (kind := find_kind(item, seen))), None)
