"""Corrects the parts of names by the known location, which the model does not see."""

from dataclasses import replace

from dispatch.nlu.location.mentions import Mention
from dispatch.nlu.location.roads import (
    compute_name_similarity,
    get_road_stem,
    is_highway,
    is_same_road,
)
from dispatch.nlu.location.spelling import NAME_PARTS
from dispatch.nlu.location.tagged import TaggedPhrase
from dispatch.values import Location
from voice.spoken.repairs import REPAIR, has_repair_between
from voice.spoken.tokens import Phrase

_MIN_CORRECTION_SIMILARITY = 60


def relabel_names(tagged: TaggedPhrase, mentions: list[Mention], known: Location) -> list[Mention]:
    return _label_roads(tagged, _label_corrected_name(tagged, mentions, known), known)


def _label_corrected_name(
    tagged: TaggedPhrase, mentions: list[Mention], known: Location
) -> list[Mention]:
    """Give a lone name the part of the known name that it corrects: "Denton, not Dayton"."""
    turn, phrase = tagged.turn, tagged.phrase
    names = [mention for mention in mentions if mention.part in NAME_PARTS]
    offered = [name for name in names if not name.is_negated]
    if len(offered) != 1 or not turn.is_correcting("location"):
        return mentions
    name = offered[0]
    wrong_name = next((other for other in names if other.is_negated), name)
    similarity, part, old = max(
        (compute_name_similarity(get_road_stem(old), get_road_stem(wrong_name.value)), part, old)
        for part in NAME_PARTS
        for old in [getattr(known, part) or ""]
    )
    has_town_cue = phrase.has_match("town|city") or phrase.matches_before(name.start, "in")
    if similarity < _MIN_CORRECTION_SIMILARITY or has_town_cue:
        return mentions
    has_type = get_road_stem(name.value) != name.value or is_highway(name.value)
    if part == "city" and has_type and name.part != "city":
        return mentions
    is_whole = has_type or part == "city" or phrase.has_match("just")
    value = name.value if is_whole else old.replace(get_road_stem(old), name.value)
    return [replace(m, part=part, value=value) if m is name else m for m in mentions]


def _label_roads(tagged: TaggedPhrase, mentions: list[Mention], known: Location) -> list[Mention]:
    """Leave one road as the one that the caller is on, and make any other a cross street."""
    phrase, labelled = tagged.phrase, []
    crossings = [m for m in mentions if m.part == "cross_street" and not m.is_negated]
    if crossings and not tagged.has_part(["road"]) and _is_main_road(tagged, crossings, known):
        return [replace(m, part="road") if m is crossings[0] else m for m in mentions]
    house_stops = {m.stop for m in mentions if m.part == "house_number" and not m.is_negated}
    address_roads = [m for m in mentions if m.part == "road" and m.start in house_stops]
    main_road: Mention | None = None
    for mention in mentions:
        if mention.part == "road" and not mention.is_negated:
            if main_road is None:
                is_crossing = _crosses_known_road(tagged, mention, known) or any(
                    road is not mention and not has_repair_between(phrase, mention.stop, road.start)
                    for road in address_roads[:1]
                )
            else:
                is_crossing = not (
                    is_same_road(main_road.value, mention.value)
                    or has_repair_between(phrase, main_road.stop, mention.start)
                    or _is_current_road(phrase, main_road, mention)
                )
            if is_crossing:
                mention = replace(mention, part="cross_street")
            else:
                main_road = mention
        labelled.append(mention)
    return labelled


def _is_current_road(phrase: Phrase, first: Mention, second: Mention) -> bool:
    """Return whether the caller is on `second`. "Route 6, on the Cape" keeps its highway."""
    if is_highway(first.value) and not is_highway(second.value):
        return phrase.matches_before(second.start, r"now(?: \w+)? on(?: the)?|onto")
    return phrase.matches_before(second.start, "on(?: the)?|onto")


def _is_main_road(tagged: TaggedPhrase, crossings: list[Mention], known: Location) -> bool:
    """Return whether the first of `crossings` can only be the road that the caller is on."""
    turn, phrase = tagged.turn, tagged.phrase
    if known.road:
        is_restated = phrase.matches_before(crossings[0].start, "no|its|it is|i said")
        is_known = is_same_road(known.cross_street or "", crossings[0].value)
        return (
            turn.context.reading_back
            and is_restated
            and not is_known
            and len(crossings) == 1
            and not phrase.has_match("not")
        )
    is_corner = len(crossings) == 2 and not phrase.has_match("between|exit")
    return is_corner or turn.is_asked("location", "road")


def _crosses_known_road(tagged: TaggedPhrase, road: Mention, known: Location) -> bool:
    turn, phrase = tagged.turn, tagged.phrase
    if known.road is None or is_same_road(known.road, road.value):
        return False
    if tagged.has_part(("house_number", "cross_street", "direction")) or phrase.matches_before(
        road.start, "on(?: the)?"
    ):
        return False
    # An exit belongs to the known highway, and its sign names the street that it serves.
    is_on_sign = tagged.has_part(["exit"]) and is_highway(known.road) and not is_highway(road.value)
    is_answer = turn.is_asked("location", "position") and not phrase.has_match(REPAIR)
    return is_on_sign or is_answer or phrase.matches_before(road.start, "near|by|past|before")
