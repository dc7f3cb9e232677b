"""Finds the listed name that an unlisted one may be. Only the caller's yes substitutes it."""

from typing import TYPE_CHECKING

from dispatch.nlu.location.gazetteer import STATES
from dispatch.nlu.location.names import is_county
from dispatch.nlu.location.towns import find_similar_town
from dispatch.values import Location

if TYPE_CHECKING:
    from dispatch.area import ServiceArea


def find_suggestions(location: Location, area: ServiceArea | None) -> dict[str, str]:
    """Return the listed name to ask about, for each part of `location` that has one."""
    suggestions = area.find_similar_names(location) if area else {}
    city, state = location.city, location.state
    if city and state in STATES and not is_county(city) and not (area and area.towns):
        suggestions |= {"city": town} if (town := find_similar_town(city, state)) else {}
    return suggestions
