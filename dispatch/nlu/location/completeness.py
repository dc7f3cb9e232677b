"""Decides which parts of a location a driver needs to find the vehicle."""

import re
from collections.abc import Iterator

from dispatch.nlu.location.names import is_county, is_named_landmark
from dispatch.nlu.location.roads import is_highway
from dispatch.values import Location

_REST_AREA = re.compile(
    r"\b(?:at|in) [^,]*\b(?:(?:rest|service|travel) (?:area|stop|plaza)|welcome center"
    r"|weigh station)",
    re.IGNORECASE,
)


def is_on_highway(location: Location) -> bool:
    """Return whether the vehicle is on a carriageway, whose direction a driver must know."""
    if location.mile_marker is not None or location.exit is not None:
        return True
    if _is_at_rest_area(location):
        return True
    is_address = location.house_number is not None or _is_at_named_place(location)
    return is_highway(location.road or "") and not is_address


def _is_at_rest_area(location: Location) -> bool:
    return _REST_AREA.search(location.landmark or "") is not None


def _has_named_place(location: Location) -> bool:
    """Beside a highway, "near the Shell" may be on either side, so only "at" or "in" counts."""
    pattern = "(?:at|in|inside|behind|outside) " if is_highway(location.road or "") else r"(?!\d)"
    landmarks = (location.landmark or "").split(", ")
    return any(re.match(pattern, text) and is_named_landmark(text) for text in landmarks)


def _is_at_named_place(location: Location) -> bool:
    return bool(location.city) and not is_county(location.city or "") and _has_named_place(location)


def get_missing_parts(location: Location) -> Iterator[str]:
    has_coordinates = location.latitude is not None and location.longitude is not None
    on_highway, at_named_place = is_on_highway(location), _is_at_named_place(location)
    at_rest_area = _is_at_rest_area(location)
    if location.road is None and not (has_coordinates or (at_named_place and not on_highway)):
        is_inside = not on_highway and (location.landmark or "").startswith(("at ", "in "))
        # A business needs only its town.
        yield "town" if is_inside and not location.city and _has_named_place(location) else "road"
    if on_highway and location.direction is None:
        yield "direction"
    if has_coordinates:
        return
    positions = [location.mile_marker, location.exit, location.cross_street, location.house_number]
    has_position = any(position is not None for position in positions)
    if not (has_position or at_rest_area) and (on_highway or location.landmark is None):
        yield "position"
    needs_town = not on_highway or (at_rest_area and not has_position)
    if location.road is not None and needs_town and location.city is None:
        yield "town"


def get_optional_parts(location: Location) -> Iterator[str]:
    if is_on_highway(location):
        if location.city is None and location.state is None and location.latitude is None:
            yield "town"
        if not (location.shoulder or location.ramp or _is_at_rest_area(location)):
            yield "shoulder"
