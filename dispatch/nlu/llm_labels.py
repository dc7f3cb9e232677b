"""Describes the local model's labels to an LLM. sim/understanding/data/README.md defines them."""

from dispatch.nlu.model.labels import ACT_GROUPS, SLOT_KINDS
from voice.forms.labels import ANSWERS, INTENTS, Labels

_ACTS = {
    **ANSWERS,
    **INTENTS,
    "yes": f'{ANSWERS["yes"]} At the topic safety, everyone is safe: "no, we\'re fine" is yes.',
    "danger": (
        "Says that someone is hurt, ill, trapped or threatened, or that there is fire, smoke, "
        "leaking fuel, rising water, a vehicle or person in a travel lane or on rails, or a "
        "child, pet or helpless adult locked in. Not denied, past or hypothetical danger, an "
        "idiom, or a word in a name."
    ),
    "maybe_danger": (
        "A dispatcher would stop to ask whether everyone is safe: symptoms, airbags, a rollover, "
        "a burning smell, a frail person in heat or cold, a stranger who lingers."
    ),
    "battery": 'Needs a jump start: clicking, lights left on, a plain "won\'t start".',
    "flat_tire": "Has one flat tire, with a spare or with no word of one.",
    "fuel": "Has an empty tank.",
    "lockout": "Is locked out.",
    "stuck": "Is stuck in mud, snow, sand or a ditch.",
    "accident": "Had a collision.",
    "tow": (
        "Has any other breakdown, a flat with no spare, several flats, a jump that failed, lost "
        "keys, the wrong fuel, or an electric car with no charge."
    ),
    "wrong_number": "Did not mean to call a roadside service.",
    "existing_request": "Is calling about a request made in an earlier call.",
    "other_business": "Wants something other than roadside help: an impounded car, a bill, a job.",
    "other_language": "Speaks another language than English, or asks for one. Report no slots.",
    "unsupported_vehicle": (
        "Needs help for their own motorcycle, RV, bus, box truck, semi or machine. Pickups and "
        "vans are supported."
    ),
    "status": "Asks when or whether the truck is coming.",
    "price": "Asks what it costs.",
    "payment": "Asks how to pay, or about insurance or club coverage.",
    "ride": "Asks to ride with the driver, or for a lift.",
    "identity": "Asks whom they have reached.",
    "question": "Asks anything else that needs a reply.",
    "has_spare": "Has a usable spare tire.",
    "no_spare": "Has no usable spare tire.",
    "trailer_problem": "Has the fault on a trailer, not on the vehicle.",
    "garbled": "Cannot be understood: the transcript is a recogniser's nonsense.",
}
_SLOT_KINDS = {
    "house_number": "The number of a street address.",
    "road": 'The whole name of the road that they are on, without "the".',
    "cross_street": "Any second road: a corner, or the road that an exit serves.",
    "direction": 'Of travel. Not part of a name, and not "north of".',
    "mile_marker": "The number alone, with any fraction.",
    "exit": "The number alone, with any letter.",
    "shoulder": 'The side alone: "left", "right", "median".',
    "ramp": '"on-ramp", "off ramp", "ramp".',
    "landmark": "A business, building or feature, without a leading preposition or article.",
    "city": "A city or town.",
    "county": 'With the word "County".',
    "state": "A US state.",
    "zip_code": "The digits alone.",
    "unit": 'With its noun: "apartment 12", "space 40".',
    "level": 'Of a garage, with its noun: "third level", "P2".',
    "gate_code": "The code alone.",
    "year": "Of a vehicle.",
    "color": "Of a vehicle.",
    "make": "Of a vehicle.",
    "model": 'The whole name: "Silverado 2500 HD".',
    "body": 'A kind of vehicle: "pickup", "SUV". Not a bare "my car".',
    "number": "A bare number in a correction, whose part the words do not show.",
    "name": "A person's name, with any title.",
    "spelling": "Letters that spell a name or a place, with their example words.",
    "phone": "The dictated digits of a phone number.",
    "plate": "The dictated characters of a license plate.",
    "code": "The dictated digits of an earlier request's reference.",
    "fuel_type": "The fuel to bring, or that the vehicle takes.",
    "time": "A later time at which the service is wanted.",
    "note": (
        "A whole clause that the dispatcher or driver should know and that fits no other kind. "
        "Not symptoms, danger or small talk."
    ),
    "question": "The whole of a question to the agent.",
}
LABELS = Labels(
    act_groups=[{act: _ACTS[act] for act in group} for group in ACT_GROUPS],
    slot_kinds={kind: _SLOT_KINDS[kind] for kind in SLOT_KINDS},
    tagged_fields=frozenset({"location", "problem", "service", "vehicle", "tow", "name", "notes"}),
    field_kinds={"callback": "phone"},
    safety_topics=("safety",),
)
