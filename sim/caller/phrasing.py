"""Formats field values as a caller would speak them.

This is independent of the agent's formatting code, so that a bug there cannot mask itself.
"""

import re
from collections.abc import Collection
from random import Random

from num2words import num2words

from dispatch.values import Location, Problem, Service, Vehicle

# "Poppa" is how Americans say Papa; a synthesiser stresses the latter on its second syllable.
_SPELLING_WORDS = (
    "Alpha Bravo Charlie Delta Echo Foxtrot Golf Hotel India Juliet Kilo Lima Mike November "
    "Oscar Poppa Quebec Romeo Sierra Tango Uniform Victor Whiskey X-ray Yankee Zulu"
)
ALPHABET = {word[0]: word for word in _SPELLING_WORDS.split()}
_STATES = (
    "AL Alabama,AK Alaska,AZ Arizona,AR Arkansas,CA California,CO Colorado,CT Connecticut,"
    "DE Delaware,DC Washington D C,FL Florida,GA Georgia,HI Hawaii,ID Idaho,IL Illinois,"
    "IN Indiana,IA Iowa,KS Kansas,KY Kentucky,LA Louisiana,ME Maine,MD Maryland,"
    "MA Massachusetts,MI Michigan,MN Minnesota,MS Mississippi,MO Missouri,MT Montana,"
    "NE Nebraska,NV Nevada,NH New Hampshire,NJ New Jersey,NM New Mexico,NY New York,"
    "NC North Carolina,ND North Dakota,OH Ohio,OK Oklahoma,OR Oregon,PA Pennsylvania,"
    "RI Rhode Island,SC South Carolina,SD South Dakota,TN Tennessee,TX Texas,UT Utah,"
    "VT Vermont,VA Virginia,WA Washington,WV West Virginia,WI Wisconsin,WY Wyoming"
)
STATES = {entry[:2]: entry[3:] for entry in _STATES.split(",")}
SYMPTOMS: dict[Problem, tuple[str, ...]] = {
    "battery": ("My battery is dead.", "It won't start, I think I need a jump."),
    "flat_tire": ("I have a flat tire.", "One of my tires blew out."),
    "fuel": ("I ran out of gas.", "The tank is empty, I need some fuel."),
    "lockout": ("I locked my keys in the car.", "I'm locked out of my car."),
    "stuck": ("I'm stuck in the mud.", "The car slid into a ditch."),
    "accident": ("I was in an accident, nobody is hurt.", "Somebody rear ended me."),
    "tow": ("The engine died and I need a tow.", "I need a tow truck."),
}
NUMBERED_ROAD = re.compile(r"(I|US|Route|Highway|[A-Z]{2})[- ](\d+)")


def say_digits(text: str) -> str:
    return " ".join(num2words(int(digit)) for digit in text)


def say_number(text: str, *, slowly: bool = False) -> str:
    """Format a road, exit, house or year number in US style: 295 is "two ninety-five"."""
    whole, _, fraction = text.partition(".")
    if slowly or len(whole) > 4 or whole.startswith("0"):
        spoken = say_digits(whole)
    elif len(whole) <= 2 or (len(whole) == 4 and whole[1:3] == "00"):
        spoken = num2words(int(whole)).replace(" and ", " ")
    else:
        head, tail = num2words(int(whole[:-2])), int(whole[-2:])
        spoken = f"{head} {'oh ' * (tail < 10)}{num2words(tail)}" if tail else f"{head} hundred"
    return f"{spoken} point {say_digits(fraction)}" if fraction else spoken


def say_numbers_in_text(text: str, *, slowly: bool = False) -> str:
    """Spell out the numbers in `text`: "12B" is "twelve B", and "F-150" is "F one fifty"."""
    spaced = re.sub(r"-?(\d+(?:\.\d+)?)", lambda m: f" {say_number(m[1], slowly=slowly)} ", text)
    return " ".join(spaced.split())


def say_phone(e164: str, *, slowly: bool) -> str:
    groups = [say_digits(group) for group in (e164[2:5], e164[5:8], e164[8:])]
    if slowly:
        return " ".join(f"{group.replace(' ', ', ').capitalize()}." for group in groups)
    return ", ".join(groups) + "."


def say_characters(text: str, *, slowly: bool) -> str:
    """Spell a plate or member number, in the spelling alphabet if `slowly`."""
    spoken = [
        say_digits(run) if run.isdigit() else ", ".join(ALPHABET[c] if slowly else c for c in run)
        for run in re.findall(r"[0-9]+|[A-Z]+", text.upper())
    ]
    return ", ".join(spoken)


def say_road(name: str, rng: Random, *, slowly: bool, unabbreviated: bool) -> str:
    road_match = NUMBERED_ROAD.fullmatch(name)
    if not road_match:
        return name
    system = road_match[1]
    if system == "I" and (slowly or unabbreviated or rng.random() < 0.5):
        system = "Interstate"
    system = "U S" if system == "US" else STATES.get(system, system)
    return f"{system} {say_number(road_match[2], slowly=slowly)}"


def say_location(location: Location, parts: Collection[str], rng: Random, *, slowly: bool) -> str:
    """Format the `parts` of `location` that are set. Return "" if there are none."""
    known = {part: value for part, value in location if value is not None and part in parts}
    street = [
        say_number(known["house_number"], slowly=slowly)
        if known.get("house_number", "").isdigit()
        else known.get("house_number"),
        "road" in known
        and say_road(known["road"], rng, slowly=slowly, unabbreviated=len(known) == 1),
        "direction" in known and rng.choice(("{}bound", "heading {}")).format(known["direction"]),
    ]
    clauses = [" ".join(words for words in street if words)]
    if "mile_marker" in known:
        clauses.append(
            f"at mile marker {say_number(format(known['mile_marker'], 'g'), slowly=slowly)}"
        )
    if "exit" in known:
        preposition = rng.choice(("near", "just past"))
        clauses.append(f"{preposition} exit {say_numbers_in_text(known['exit'], slowly=slowly)}")
    if "cross_street" in known:
        clauses.append(f"at {known['cross_street']}")
    if "ramp" in known:
        clauses.append(f"on the {known['ramp']}")
    if "landmark" in known:
        clauses.append(f"by the {known['landmark']}")
    clauses += [say_numbers_in_text(known.get(part, "")) for part in ("unit", "level")]
    if "shoulder" in known:
        clauses.append(f"on the {known['shoulder']} shoulder")
    town = [known.get("city"), STATES.get(known.get("state", ""), known.get("state"))]
    if town == [None, "Washington"]:
        town = ["Washington State"]  # the name alone may mean the city
    if any(town):
        clauses.append("in " + ", ".join(name for name in town if name))
    for part in ("zip_code", "gate_code"):
        if part in known:
            digits = re.sub(r"\d+", lambda match: f" {say_digits(match[0])} ", known[part])
            clauses.append(f"the {part.replace('_', ' ')} is {' '.join(digits.split())}")
    return ", ".join(clause for clause in clauses if clause)


def say_service(service: Service, parts: Collection[str]) -> str:
    """Format the `parts` of `service` that are set. Return "" if there are none."""
    clauses = {
        "time": f"I need it {service.time}",
        "fuel_type": f"it takes {service.fuel_type}",
        "has_spare": "I have a spare" if service.has_spare else "I don't have a spare",
        "is_on_trailer": f"the problem is {'' if service.is_on_trailer else 'not '}on the trailer",
    }
    known = (part for part, value in service if value is not None and part in parts)
    return ", and ".join(clauses[part] for part in known)


def spell_name(name: str) -> str:
    """Return the letters of the first word of `name`, separated by commas."""
    return ", ".join(filter(str.isalpha, name.split()[0].upper()))


def spell_full_name(name: str, *, with_words: bool) -> str:
    """Return a sentence of letters for each word of `name`."""
    words = (filter(str.isalpha, word) for word in name.upper().split())
    return " ".join(f"{say_characters(''.join(word), slowly=with_words)}." for word in words)


def say_vehicle(vehicle: Vehicle, parts: Collection[str]) -> str:
    order = ("color", "year", "make", "model")
    known = (getattr(vehicle, part) for part in order if part in parts)
    return " ".join(say_numbers_in_text(str(value)) for value in known if value is not None)
