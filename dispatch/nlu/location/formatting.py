"""Formats a location for speech and for display."""

import re

from dispatch.nlu.location.gazetteer import ANCHORS, STATES
from dispatch.nlu.location.roads import split_numbered_road
from dispatch.values import Location
from voice.spoken.saying import say_code, say_digits, say_number
from voice.spoken.text import say_text

_SPOKEN_SYSTEMS = {"I-": "Interstate", "US-": "U S", "FM-": "F M"} | {
    f"{code}-": name for code, name in STATES.items()
}
_PREPOSITION = (
    r"(?:near|by|at|in|across|next|behind|outside|under|past|before|after|beside|opposite|close|on"
    r"|inside|between)\b"
)


def say_road(road: str, *, disambiguate: bool = False) -> str:
    if (parts := split_numbered_road(road)) is None:
        return say_text(road, disambiguate=disambiguate)
    system, number, suffix = parts
    spoken_system = _SPOKEN_SYSTEMS.get(system) or say_text(system)
    spoken = f"{spoken_system} {say_number(number, disambiguate=disambiguate)}"
    return _append_words(spoken, say_text(suffix))


def _append_words(spoken: str, suffix: str) -> str:
    """Append `suffix`, after a comma if `spoken` has one, as in "fifteen, one five"."""
    if not spoken or not suffix:
        return spoken or suffix
    return f"{spoken}, {suffix}" if "," in spoken else f"{spoken} {suffix}"


def say_location(location: Location, *, disambiguate: bool) -> str:
    road = say_road(location.road or "", disambiguate=disambiguate)
    if location.house_number:
        text = location.house_number.replace(" 1/2", " and a half").replace("-", " dash ")
        house = say_text(text, disambiguate=disambiguate)
        # "Twenty Fifth Street" is ambiguous: 20 Fifth Street, or 25th Street.
        is_numbered_street = (location.road or "")[:1].isdigit()
        road = f"number {house}, on {road}" if is_numbered_street else _append_words(house, road)
    parts = [_append_words(road, f"{location.direction}bound" if location.direction else "")]
    if location.ramp:
        parts.append(f"on the {location.ramp.replace('-', ' ')}")
    positions = {}
    if location.mile_marker is not None:
        number = say_number(f"{location.mile_marker:g}", disambiguate=disambiguate)
        positions["mile_marker"] = f"mile marker {number}"
    if location.exit:
        number = say_number(re.sub(r"\D", "", location.exit), disambiguate=disambiguate)
        suffix = say_code(re.sub(r"\d", "", location.exit), disambiguate=disambiguate)
        positions["exit"] = _append_words(f"exit {number}".strip(), suffix)
    if location.cross_street:
        positions["cross_street"] = (
            f"at {say_road(location.cross_street, disambiguate=disambiguate)}"
        )
    landmark = say_text(location.landmark or "", disambiguate=disambiguate)
    has_preposition = (
        not landmark
        or re.match(_PREPOSITION, landmark)
        or any(a in landmark for a in ANCHORS.values())
    )
    parts += _merge_landmark(positions, landmark if has_preposition else f"near {landmark}")
    details = (location.unit, location.level)
    parts += [say_text(text, disambiguate=disambiguate) for text in details if text]
    if location.gate_code:
        code = location.gate_code.replace("#", " pound ").replace("*", " star ")
        spoken = re.sub("[0-9]+", lambda digits: f" {say_digits(digits[0])} ", code)
        parts.append(f"gate code {say_text(spoken)}")
    if location.shoulder:
        parts.append(f"on the {location.shoulder} shoulder")
    state = "D C" if location.state == "DC" else STATES.get(location.state or "", location.state)
    if town := [say_text(name) for name in (location.city, state) if name]:
        parts.append(f"in {', '.join(town)}")
    if location.zip_code:
        parts.append(f"zip code {say_digits(location.zip_code)}")
    if location.latitude is not None:
        parts.append(f"{'at ' if any(parts) else ''}your phone's GPS position")
    return ", ".join(part for part in parts if part)


def _merge_landmark(positions: dict[str, str], landmark: str) -> list[str]:
    """Return `positions` and `landmark`, merged if it refers to one: "2 miles past the exit"."""
    for part, text in positions.items():
        if ANCHORS[part] in landmark:
            relative = landmark.replace(ANCHORS[part], text.removeprefix("at "), 1)
            return list((positions | {part: relative}).values())
    return [*positions.values(), landmark]


def show_location(location: Location) -> str:
    road = (
        location.house_number,
        location.road,
        location.direction and f"{location.direction}bound",
        location.ramp,
    )
    positions = {
        "mile_marker": location.mile_marker is not None and f"mile marker {location.mile_marker:g}",
        "exit": location.exit and f"exit {location.exit}",
        "cross_street": location.cross_street and f"at {location.cross_street}",
    }
    parts = [
        " ".join(part for part in road if part),
        *_merge_landmark(
            {part: text for part, text in positions.items() if text}, location.landmark or ""
        ),
        location.unit,
        location.level,
        location.gate_code and f"gate code {location.gate_code}",
        location.shoulder and f"{location.shoulder} shoulder",
        location.city,
        " ".join(part for part in (location.state, location.zip_code) if part),
    ]
    if location.latitude is not None and location.longitude is not None:
        within = f" within {location.accuracy_m:.0f} m" if location.accuracy_m else ""
        parts.append(f"GPS {location.latitude:.5f}, {location.longitude:.5f}{within}")
    return ", ".join(part for part in parts if part)
