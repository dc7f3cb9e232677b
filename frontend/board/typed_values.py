"""Interprets what a dispatcher typed or pasted, before the field's own validation."""

import re
from dataclasses import dataclass
from typing import Any

import phonenumbers

from dispatch.fields import FORM, FieldName
from dispatch.nlu.location.gazetteer import CARDINAL_DIRECTIONS, STATE_CODES, STATES
from dispatch.nlu.location.names import normalise_road
from dispatch.nlu.location.roads import ROAD_TYPES, split_numbered_road
from dispatch.position import Parts
from voice.errors import UserError
from voice.forms.fields import CompoundField

MAX_PLATE_LENGTH = 8
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_DIRECTIONS = {
    spelling: name
    for name in CARDINAL_DIRECTIONS
    for spelling in (name, f"{name}bound", name[0], f"{name[0]}b")
}
_PART_PREFIXES = {
    "exit": re.compile(r"^(?:exit\b\.?|exit(?=\d))?\s*#?\s*", re.IGNORECASE),
    "mile_marker": re.compile(r"^(?:mile ?(?:marker|post)?|marker|m[mp])\.?\s*", re.IGNORECASE),
}
_ADDRESS = re.compile(r"(\d+[A-Z]?|\d+-\d+) (?!mile\b)(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class TypedValue:
    value: object
    note: str | None = None
    """What was typed that the field cannot hold."""


def parse_typed_value(name: FieldName, entered: object, stored: Parts) -> TypedValue:
    """`stored` is the compound value being edited, whose parts a typed road can replace."""
    spec = FORM[name]
    if isinstance(entered, dict) and isinstance(spec, CompoundField):
        schemas = spec.value_type.model_json_schema()
        parts = {key: _parse_part(key, part, schemas) for key, part in entered.items()}
        return TypedValue(_parse_location(parts, stored) if name == "location" else parts)
    if type(entered) is int:
        entered = str(entered)
    if isinstance(entered, str) and name == "callback":
        return _parse_phone_number(entered)
    if isinstance(entered, str) and name == "plate":
        return _parse_plate(_DASHES.sub("-", entered))
    return TypedValue(entered)


def _parse_part(name: str, part: object, schemas: dict[str, Any]) -> object:
    if name not in schemas["properties"]:
        raise UserError(f"{name!a} is not one of the parts: {', '.join(schemas['properties'])}.")
    if part is None:
        return None
    options = [
        schemas["$defs"][option["$ref"].rpartition("/")[2]] if "$ref" in option else option
        for option in schemas["properties"][name]["anyOf"]
    ]
    types, label = {option["type"] for option in options}, name.replace("_", " ")
    if "boolean" in types:
        if not isinstance(part, bool):
            raise UserError(f"The value of {name} must be true or false.")
        return part
    if isinstance(part, bool):
        raise UserError(f"The {label} cannot be true or false.")
    text = _DASHES.sub("-", str(part))
    if name in _PART_PREFIXES:
        text = _PART_PREFIXES[name].sub("", text) or text
    if choices := options[0].get("enum"):
        choice = _DIRECTIONS.get(text.lower(), text.lower())
        if choice not in choices:
            raise UserError(f"The {label} is one of: {', '.join(choices)}.")
        return choice
    if "string" in types:
        return text
    if isinstance(part, str) and not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", text):
        raise UserError(f"The {label} must be a number.")
    number = part if isinstance(part, int) else float(text)
    if "integer" in types and number.is_integer():
        return int(number)
    if "number" not in types:
        raise UserError(f"The {label} must be a whole number.")
    return number


def _parse_location(parts: Parts, stored: Parts) -> Parts:
    parts = {name: part for name, part in parts.items() if part is not None}
    if match := re.fullmatch(r"(\d+)[ -]?([A-Za-z])", parts.get("exit", "")):
        parts["exit"] = match[1] + match[2].upper()
    if state := parts.get("state"):
        parts["state"] = _find_state_code(state) or state
    if "road" not in parts or parts["road"] == stored.get("road"):
        return parts
    road, direction = _split_direction(parts["road"])
    if direction:
        if parts.get("direction") not in (None, direction, stored.get("direction")):
            raise UserError(
                f"The road says {direction}, but the direction is {parts['direction']}."
            )
        parts |= {"road": road, "direction": direction}
    address = _ADDRESS.fullmatch(parts["road"])
    if not address or address[2].lower().rstrip(".") in {*ROAD_TYPES, *_DIRECTIONS, "business"}:
        return parts
    # With another number typed beside it, the digits are part of a name, as in "5 Points Road".
    if parts.get("house_number") in (None, address[1], stored.get("house_number")):
        parts |= {"house_number": address[1], "road": address[2]}
    return parts


def _split_direction(text: str) -> tuple[str, str | None]:
    road, _, suffix = text.rpartition(" ")
    road, direction = road.rstrip(" ,"), _DIRECTIONS.get(suffix.lower())
    if not road or not direction:
        return text, None
    if suffix.lower().endswith(("b", "bound")):
        return road, direction
    # The direction is part of the name in "Park Avenue South" and "I-35 E".
    whole_road = split_numbered_road(normalise_road(text))
    is_branch = len(suffix) == 1 and whole_road and whole_road[2] == suffix.upper()
    is_numbered = split_numbered_road(normalise_road(road))
    return (road, direction) if is_numbered and not is_branch else (text, None)


def _parse_phone_number(text: str) -> TypedValue:
    try:
        number = phonenumbers.parse(text, "US")
    except phonenumbers.NumberParseException:
        return TypedValue(text)
    note = f"The callback number has extension {number.extension}." if number.extension else None
    return TypedValue(phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164), note)


def _parse_plate(text: str) -> TypedValue:
    for separator in re.finditer(r"[\s,:]+", text):
        prefix, plate = text[: separator.start()], text[separator.end() :]
        code, symbols = _find_state_code(prefix), re.sub(r"[\s-]", "", plate)
        # Two letters and then digits alone, as in "AL 12345", are a whole plate in several states.
        is_mixed = len(symbols) > 4 and not symbols.isdigit() and not symbols.isalpha()
        if code and (is_mixed or len(prefix + symbols) > MAX_PLATE_LENGTH):
            return TypedValue(plate, f"The plate is from {STATES[code]}.")
    return TypedValue(text)


def _find_state_code(text: str) -> str | None:
    return text.upper() if text.upper() in STATES else STATE_CODES.get(text.lower())
