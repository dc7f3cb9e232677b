"""Merges a turn's parts into the known `Location`."""

import re
from typing import Any

from rapidfuzz.distance import Levenshtein

from dispatch.nlu.location.completeness import is_on_highway
from dispatch.nlu.location.gazetteer import ANCHORS
from dispatch.nlu.location.names import is_county
from dispatch.nlu.location.roads import (
    get_road_stem,
    is_highway,
    is_same_road,
    is_short_form,
    split_numbered_road,
)
from dispatch.nlu.location.towns import find_zip_code_town
from dispatch.values import Location

POSITION_PARTS = ("mile_marker", "exit", "house_number", "cross_street")
_ROAD_DEPENDENT_PARTS = (
    *POSITION_PARTS, "direction", "shoulder", "ramp", "landmark", "unit", "level", "gate_code",
    "zip_code",
)  # fmt: skip
_HYPHENATING_STATES = ("NY", "NJ", "HI")
"""Elsewhere, "14-20" is how a recogniser writes "fourteen twenty"."""


def get_omitted_parts(known: Location, new_values: dict[str, str]) -> list[str]:
    """Return the parts missing from a full restatement, since they may be the incorrect ones."""
    if "road" not in new_values or not new_values.keys() & set(POSITION_PARTS):
        return []
    has_changed_part = any(
        str(getattr(known, part, None)) not in (value, "None") for part, value in new_values.items()
    )
    keeps_town = has_changed_part and not is_on_highway(known)
    return [
        part
        for part in (*POSITION_PARTS, "landmark", *["city"] * (not keeps_town))
        if part not in new_values
    ]


def _is_one_digit_off(old: str, new: str) -> bool:
    return split_numbered_road(old) is not None and Levenshtein.distance(old, new) == 1


def _is_misheard_route(known: Location) -> bool:
    """Return whether a mile marker is on a road with neither a number nor a type: "Eson"."""
    road = known.road or ""
    is_bare_name = get_road_stem(road) == road and not split_numbered_road(road)
    return known.mile_marker is not None and is_bare_name


def _are_streets(*roads: str) -> bool:
    """Return whether none of `roads` is a highway.

    A street name is misrecognised far more often than a house number, so a corrected street keeps
    its position.
    """
    return not any(map(is_highway, roads))


def merge_location(
    known: Location, new_values: dict[str, str], default_state: str | None, *, is_restatement: bool
) -> Location:
    """Return `known` updated with `new_values`. A different road clears the previous position."""
    parts: dict[str, Any] = known.model_dump()
    new_values = dict(new_values)
    for name in ("road", "cross_street"):
        if name in new_values and parts[name] and is_short_form(parts[name], new_values[name]):
            new_values[name] = parts[name]
    if known.road and "road" in new_values:
        is_misrecognised = is_restatement and (
            _is_one_digit_off(known.road, new_values["road"])
            or _is_misheard_route(known)
            or _are_streets(known.road, new_values["road"])
        )
        if not is_misrecognised and not is_same_road(known.road, new_values["road"]):
            parts |= dict.fromkeys(_ROAD_DEPENDENT_PARTS)
    offset = new_values.pop("offset", None)
    changed_anchors = [
        part for part in ANCHORS if part in new_values and new_values[part] != str(parts[part])
    ]
    if any(ANCHORS[part] in (parts["landmark"] or "") for part in changed_anchors):
        parts["landmark"] = None
    # "Yes, just past exit twelve" agrees with a read-back of exit twelve.
    if offset and (
        changed_anchors or not is_restatement or not offset.startswith(("just", "past", "before"))
    ):
        new_values["landmark"] = ", ".join(filter(None, (offset, new_values.get("landmark"))))
    if is_restatement:
        # A new marker or exit in reply to a read-back replaces the previous position.
        marker_parts = {"mile_marker", "exit"}
        if (
            len(new_marker_parts := marker_parts & new_values.keys()) == 1
            and parts[next(iter(new_marker_parts))] is None
        ):
            parts |= dict.fromkeys(marker_parts)
    parts |= new_values
    if "mile_marker" in new_values:
        marker = float(new_values["mile_marker"])
        parts["mile_marker"] = int(marker) if marker.is_integer() else marker
    if town := find_zip_code_town(new_values.get("zip_code", "")):
        if parts["city"] is None or is_county(parts["city"]):
            parts["city"] = town[0]
        parts["state"] = parts["state"] or town[1]
    if parts["state"] is None and not is_restatement:
        parts["state"] = default_state
    if parts["state"] == "DC":
        parts["city"] = parts["city"] or "Washington"
    if parts["house_number"] and parts["state"] not in (None, *_HYPHENATING_STATES):
        parts["house_number"] = re.sub(r"^(\d\d)-(\d\d)$", r"\1\2", parts["house_number"])
    return Location(**parts)
