"""The outputs, in the order of the logits. sim/understanding/data/README.md defines them."""

from voice.forms.reading import Role

ANSWERS = ("yes", "no")
DANGERS = ("danger", "maybe_danger")
PROBLEMS = ("battery", "flat_tire", "fuel", "lockout", "stuck", "accident", "tow")
REQUESTS = (
    "person", "cancel", "change", "repeat", "hold", "goodbye", "cannot_say", "wrong_number",
    "existing_request", "other_business", "other_language", "unsupported_vehicle",
)  # fmt: skip
QUESTIONS = ("status", "price", "payment", "ride", "automated", "identity", "question")
FACTS = ("has_spare", "no_spare", "trailer_problem", "garbled")
ACT_GROUPS = (ANSWERS, DANGERS, PROBLEMS, *((act,) for act in (*REQUESTS, *QUESTIONS, *FACTS)))
"""A turn has at most one act of each group."""
ACTS = tuple(act for group in ACT_GROUPS for act in group)

LOCATION_KINDS = (
    "house_number", "road", "cross_street", "direction", "mile_marker", "exit", "shoulder", "ramp",
    "landmark", "city", "county", "state", "zip_code", "unit", "level", "gate_code",
)  # fmt: skip
VEHICLE_KINDS = ("year", "color", "make", "model", "body")
SLOT_KINDS = (
    *LOCATION_KINDS, *VEHICLE_KINDS, "number", "name", "spelling", "phone", "plate", "code",
    "fuel_type", "time", "note", "question",
)  # fmt: skip
ROLES: tuple[Role, ...] = ("own", "other", "destination", "negated")
