"""Compares stored location values, to tell a move from a refinement."""

import math
from typing import Any

from dispatch.nlu.notes import ACCESS_KINDS
from dispatch.values import GPS_PARTS

EARTH_RADIUS_M = 6_371_000
MIN_MOVE_M = 25
"""Two fixes of a stationary phone can differ by this much, whatever accuracy they state."""
PARTS_FIXED_BY_GPS = (
    *("road", "mile_marker", "exit", "house_number", "cross_street", "landmark", "city"),
)

type Parts = dict[str, Any]


def has_moved(old: Parts, new: Parts) -> bool:
    names = (old.keys() | new.keys()) - {*ACCESS_KINDS, *GPS_PARTS}
    if any(old.get(name) != new.get(name) for name in names):
        return True
    if "latitude" not in old or "latitude" not in new:
        return ("latitude" in old) != ("latitude" in new)
    accuracy_m: float = min(parts.get("accuracy_m", 0) for parts in (old, new))
    return _measure_distance_m(old, new) > max(MIN_MOVE_M, accuracy_m)


def drop_stale_coordinates(old: Parts, new: Parts) -> Parts:
    """Return `new` without the coordinates of `old` if it describes another position."""
    has_old_coordinates = all(old.get(name) == new.get(name) for name in GPS_PARTS[:2])
    # A location that is only a fix has nothing to compare, so any description replaces it.
    names = [name for name in PARTS_FIXED_BY_GPS if name in old] or PARTS_FIXED_BY_GPS
    if has_old_coordinates and any(old.get(name) != new.get(name) for name in names):
        return {name: part for name, part in new.items() if name not in GPS_PARTS}
    return new


def _measure_distance_m(first: Parts, second: Parts) -> float:
    """An equirectangular approximation, which is accurate at the distances that matter here."""
    north = math.radians(second["latitude"] - first["latitude"])
    east = math.radians(second["longitude"] - first["longitude"])
    return EARTH_RADIUS_M * math.hypot(north, east * math.cos(math.radians(first["latitude"])))
