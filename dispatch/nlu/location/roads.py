"""The grammar of numbered roads, and the comparison of road names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import jellyfish
from rapidfuzz import fuzz

from dispatch.nlu.location.gazetteer import (
    HIGHWAY_TYPES,
    STATE_CODES,
    STATE_NAMES,
    STATES,
    STREET_TYPES,
)
from voice.spoken.numbers import get_confusable_number
from voice.spoken.tokens import Phrase, TokenMatch

ROAD_TYPES = STREET_TYPES | HIGHWAY_TYPES
_NUMBERED_ROAD = re.compile(
    r"(?P<system>[A-Z]{1,2}-|(?:Route|Highway|County Road|Township Road|Loop|Business) )"
    r"(?P<number>\d+)(?P<suffix>[A-Z]?(?: Business)?)"
)
_DIRECTION = r"(?:north|south|east|west)(?: ?bound)?|[nsew]b"
_NOT_A_COUNT = r"(?! (?:miles?|minutes?|feet|yards|people|hours?)(?!\S)(?! marker| post| \d))"
_NUMBER = rf"(?: number)? (?P<number>\d{{1,4}}){_NOT_A_COUNT}"
# (canonical prefix, pattern, whether the pattern is a misrecognition)
_ROUTE_SYSTEMS = (
    ("I-", r"(?:interstate|inter state|i|ih)(?: highway)?", False),
    ("US-", r"(?:us|u s)(?: (?:route|highway|hwy|root))?", False),
    ("County Road ", r"county (?:road|route|highway|rd)|cr", False),
    ("Township Road ", r"township (?:road|route|highway|rd)", False),
    ("FM-", r"fm|f m|farm to market(?: road)?|farm road", False),
    ("Route ", r"(?:state )?(?:route|rte|rt)|state road|sr|s r", False),
    ("Highway ", r"(?:state )?(?:highway|hwy|freeway|iway|hiway|high way)|sh", False),
    ("Loop ", "loop", False),
    ("US-", r"(?:you|yous|use|ewe) (?:s|as|es)|(?<!\d )s", True),
    (
        "Route ",
        r"(?:state )?(?:root|rude|rout|roote|wrote|routes|roots|rood|ruth|rut)|[ou]nro[ou]te?",
        True,
    ),
    (
        "I-",
        r"eye|aye|ai|a i|hi|high|innerstate|inner state"
        r"|(?:in|on|en|and)? ?(?:to|ter|the) ?sta(?:te|y|yed)|enter state|i am",
        True,
    ),
)
_BRANCHES = ("I-35E", "I-35W", "I-69E", "I-69W", "I-69C", "Route 9W", "US-9W")
"""The few roads on which a letter that could be a direction is a suffix."""
_LOCAL_SYSTEMS = ("County Road ", "Township Road ")


@dataclass(frozen=True)
class RoadMatch:
    name: str
    start: int
    stop: int
    is_guessed: bool = False


def split_numbered_road(road: str) -> tuple[str, str, str] | None:
    """Split "I-35W" into (system, number, suffix). Return `None` if `road` is not numbered."""
    match = _NUMBERED_ROAD.fullmatch(road)
    return (match["system"], match["number"], match["suffix"]) if match else None


def is_highway(road: str) -> bool:
    """Return whether the name `road` is a numbered route or has a type such as "Parkway"."""
    if split_numbered_road(road):
        return not road.startswith(_LOCAL_SYSTEMS)
    return any(f" {kind} " in f" {road} " for kind in ("Route", *HIGHWAY_TYPES.values()))


def is_same_road(old: str, new: str) -> bool:
    """Return whether `new` is another transcription of `old`, rather than a different road."""
    old_components, new_components = split_numbered_road(old), split_numbered_road(new)
    if old_components and new_components:
        return new_components[1] in (old_components[1], get_confusable_number(old_components[1]))
    return compute_name_similarity(get_road_stem(old), get_road_stem(new)) >= 65


def is_short_form(road: str, short_form: str) -> bool:
    """Return whether `short_form` is `road` without its type or system: "Elm", "Highway 95"."""
    components, short_components = split_numbered_road(road), split_numbered_road(short_form)
    if components and short_components:
        return short_components[0] == "Highway " and components[1:] == short_components[1:]
    return short_form == get_road_stem(road)


def get_road_stem(road: str) -> str:
    """Return `road` without its road type: "Elm" for "Elm Street"."""
    return " ".join(word for word in road.split() if word not in ROAD_TYPES.values()) or road


def compute_name_similarity(first: str, second: str) -> float:
    """Return the orthographic or phonetic similarity of two names, from 0 to 100."""
    first, second = (re.sub(r"\W", "", name.lower()) for name in (first, second))
    if first == second:
        return 100
    if re.search(r"\d", first + second):
        return 0
    is_homophone = jellyfish.metaphone(first) == jellyfish.metaphone(second)
    spelling_score = fuzz.ratio(first, second)
    return (
        max(spelling_score, 85 + spelling_score / 10)
        if is_homophone and spelling_score >= 50
        else spelling_score
    )


def find_numbered_roads(phrase: Phrase, *, expected: bool) -> list[RoadMatch]:
    """Return the numbered roads in `phrase`, in order. `expected` admits weaker cues."""
    roads: list[RoadMatch] = []
    for finder in (_find_prefixed_roads, _find_unprefixed_roads):
        for road in finder(phrase, expected):
            if all(road.stop <= other.start or other.stop <= road.start for other in roads):
                roads.append(road)
        phrase = phrase.mask((road.start, road.stop) for road in roads)
    return sorted(roads, key=lambda road: road.start)


def _find_prefixed_roads(phrase: Phrase, expected: bool) -> Iterator[RoadMatch]:
    for match in phrase.find(
        rf"(?P<state>{STATE_NAMES}|[a-z]{{2}})(?: state)?(?P<kind> route| highway)?{_NUMBER}"
    ):
        state_code = STATE_CODES.get(match["state"], phrase.tokens[match.start].raw)
        is_separated = phrase.has_pause_after(
            phrase.get_group_span(match, "state")[1] - 1
        ) or phrase.matches_before(match.start, "in")
        has_road_cue = (
            expected
            or phrase.matches_before(match.start, "on|near|at")
            or phrase.matches_after(match.stop, _DIRECTION)
        )
        is_state = state_code in STATES and match["state"] not in ("ok", "oh", "in")
        if is_state and has_road_cue and not is_separated:
            yield _build_numbered_road(phrase, match, f"{state_code}-", is_guessed=False)
    for system, pattern, is_guessed in _ROUTE_SYSTEMS:
        for match in phrase.find(rf"(?:{pattern}){_NUMBER}"):
            has_road_cue = phrase.matches_before(match.start, "on") or phrase.matches_after(
                match.stop, _DIRECTION
            )
            is_pronoun = match[0].startswith("us ") and phrase.matches_before(
                match.start, r"(?:\d+|all|both|none) of|give|gave|took|call"
            )
            if not is_pronoun and (
                has_road_cue
                or not is_guessed
                or (expected and not match[0].startswith(("hi", "a", "the")))
            ):
                yield _build_numbered_road(phrase, match, system, is_guessed=is_guessed)
    for match in phrase.find(r"county (?:road|highway) (?P<letters>[b-hj-z]|([a-z])\2)"):
        yield RoadMatch(f"County Road {match['letters'].upper()}", match.start, match.stop)
    for match in phrase.find(r"a 1 a"):
        yield RoadMatch("Highway A1A", match.start, match.stop)


def _build_numbered_road(
    phrase: Phrase, match: TokenMatch, system: str, *, is_guessed: bool
) -> RoadMatch:
    name, stop = f"{system}{match['number'].lstrip('0') or '0'}", match.stop
    letter = phrase.get_text(stop)
    if len(letter) == 1 and letter.isalpha() and not phrase.has_pause_after(stop - 1):
        if name + letter.upper() in _BRANCHES or (
            letter in "ab"
            and (phrase.tokens[stop].is_capitalised or phrase.matches_after(stop + 1, _DIRECTION))
        ):
            name, stop = name + letter.upper(), stop + 1
    elif (
        letter in ("east", "west")
        and name + letter[0].upper() in _BRANCHES
        and phrase.has_match("(?:north|south)(?:bound)?")
    ):
        name, stop = name + letter[0].upper(), stop + 1
    if phrase.get_text(stop) == "business":
        name, stop = f"{name} Business", stop + 1
    return RoadMatch(
        name, match.start, stop, is_guessed or phrase.tokens[match.stop - 1].is_guessed
    )


def _find_unprefixed_roads(phrase: Phrase, expected: bool) -> Iterator[RoadMatch]:
    """Yield numbered roads that have no system prefix: "the 405", "95 north"."""
    for match in phrase.find(rf"(?P<number>[1-9]\d{{0,2}}){_NOT_A_COUNT}"):
        has_direction = phrase.matches_after(
            match.stop, rf"(?:(?:going|heading|headed) )?(?:{_DIRECTION})(?! of)|freeway"
        )
        has_road_cue = phrase.matches_before(
            match.start,
            rf"on(?: the)?(?: (?:{_DIRECTION}))?|(?:north|south|east|west) ?bound(?: the)?",
        )
        is_quantity = phrase.matches_after(match.stop, "wheels?|tires?|percent|mile")
        if (
            (has_direction and expected) or (has_road_cue and (has_direction or expected))
        ) and not is_quantity:
            stop = match.stop + (phrase.get_text(match.stop) == "freeway")
            # In "on a 40" and "on my 15", the determiner is a misrecognised "I".
            system = "I-" if phrase.matches_before(match.start, "on (?:an?|my)") else "Highway "
            yield RoadMatch(f"{system}{match['number']}", match.start, stop, is_guessed=True)
