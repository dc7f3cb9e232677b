"""The values that callers and dispatchers give, as they are said, heard and stored."""

import re

from voice.spoken import say_digits, say_number

NUMBER, SPOKEN_NUMBER, STRANGER_NUMBER = "+12025550147", "202 555 0147", "301 555 0102"
MILE_MARKERS = [mile for mile in range(21, 100) if mile % 10]
VEHICLES = {"Civic": "Honda", "Camry": "Toyota", "Outback": "Subaru", "Altima": "Nissan"}
PROBLEMS = {"flat_tire": "flat tire", "battery": "dead battery"}
VALUES = {"location": MILE_MARKERS, "vehicle": list(VEHICLES), "problem": list(PROBLEMS)}
DANGERS = ("the car is on fire", "my passenger is bleeding", "my wife is unconscious")
STATUS_SENTENCES = {
    "A truck hasn't been assigned yet": "received",
    "A truck has been assigned": "assigned",
    "A truck is on its way": "en_route",
    "being at your location": "on_scene",
    "marked as finished": "cleared",
    "has been cancelled": "cancelled",
    "couldn't find you": "gone_on_arrival",
}
_SPOKEN_VALUES = {
    "location": {mile: f"mile marker {say_number(str(mile))}," for mile in MILE_MARKERS},
    "vehicle": {model: model for model in VEHICLES},
    "problem": PROBLEMS,
}
_DIGITS = {say_digits(digit): digit for digit in "0123456789"}


def format_answer(field, value):
    if field == "location":
        return f"I'm on I-95 north at mile marker {value} on the right shoulder in Virginia"
    if field == "vehicle":
        return f"the car is a blue {VEHICLES[value]} {value}"
    return f"I have a {PROBLEMS[value]}"


def format_edit(field, value, base):
    """Return what the board's dialog submits: `base` with the changed parts replaced."""
    if field == "location":
        return (base or {"road": "I-95", "direction": "north"}) | {"mile_marker": value}
    if field == "vehicle":
        return {"color": "blue", "make": VEHICLES[value], "model": value}
    return value


def format_display_text(field, value):
    """Return a part of the text that the board shows for `value`, in lower case."""
    return f"mile marker {value}" if field == "location" else value.replace("_", " ").lower()


def parse_spoken_values(reply):
    return {
        field: value
        for field, options in _SPOKEN_VALUES.items()
        for value, phrase in options.items()
        if phrase in reply
    }


def parse_spoken_reference(reply):
    match = re.search(r"Your reference is ([a-z ]+)\.", reply)
    return match and "".join(_DIGITS[word] for word in match[1].split())


def parse_mile_marker(text):
    match = re.search(r"mile marker (\d+)", text or "")
    return match and int(match[1])


def get_value(fields, field):
    """Return the member of `VALUES[field]` that `fields` holds, or None."""
    value = fields[field].value if field in fields else None
    if isinstance(value, dict):
        return value.get("mile_marker" if field == "location" else "model")
    return value


def get_coordinates(job):
    parts = job.fields["location"].value
    return (parts["latitude"], parts["longitude"]) if "latitude" in parts else None
