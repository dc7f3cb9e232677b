"""Turns the model's town, county, state and ZIP code slots into mentions."""

import re
from collections.abc import Iterator
from dataclasses import replace

from dispatch.nlu.location import mentions as grammars
from dispatch.nlu.location.gazetteer import STATE_CODES, STATES
from dispatch.nlu.location.mentions import Mention
from dispatch.nlu.location.names import (
    capitalise_name,
    is_county,
)
from dispatch.nlu.location.tagged import TaggedPhrase
from dispatch.nlu.location.towns import is_postal_town
from dispatch.values import Location

_MAX_TOWN_TOKENS = 4


def find_split_towns(tagged: TaggedPhrase) -> Iterator[Mention]:
    """Yield each postal name that the model divided between kinds: "Bowling" and "Green"."""
    for _, start, stop in tagged.find_merged_spans("city", "state", "landmark", "cross_street"):
        kinds = [slot.kind for index in range(start, stop) if (slot := tagged.get_slot(index))]
        if "city" in kinds and len(set(kinds)) > 1 and kinds[-1] != "state":
            name = capitalise_name(tagged.get_heard_text(start, stop))
            if is_postal_town(name, None) or is_postal_town(name.removesuffix(" City"), None):
                yield Mention("city", name, start, stop)


def find_postal_towns(tagged: TaggedPhrase) -> Iterator[Mention]:
    """Yield the longest postal name before each state. The model can split "Cut and Shoot"."""
    phrase = tagged.remainder
    town_spans = tagged.find_merged_spans("city")
    for state in _find_states(tagged):
        stop = state.start - (phrase.get_text(state.start - 1) == "in")
        for start in range(max(0, stop - _MAX_TOWN_TOKENS), stop):
            if any(span_start < start < span_stop for _, span_start, span_stop in town_spans):
                break
            slots = [slot for index in range(start, stop) if (slot := tagged.get_slot(index))]
            kinds = {slot.kind for slot in slots}
            is_candidate = (
                "city" in kinds and kinds <= {"city", "landmark"}
                if town_spans
                else tagged.turn.is_asked("location", "town")
            )
            name = capitalise_name(tagged.get_heard_text(start, stop))
            if (
                is_candidate
                and all(slot.role == "own" for slot in slots)
                and not any(token.pause == "," for token in phrase.tokens[start : stop - 1])
                and is_postal_town(name, state.value)
            ):
                yield Mention("city", name, start, stop)
                break


def extract_towns(tagged: TaggedPhrase, known: Location) -> None:
    phrase, turn = tagged.phrase, tagged.turn
    zip_codes = grammars.find_zip_codes(
        tagged.get_view("zip_code", "state", "number"), allow_bare=turn.is_asked("location", "town")
    )
    tagged.consume(zip_codes)
    for _, start, stop in tagged.find_spans("zip_code"):
        digits = re.sub(r"\D", "", re.sub(r"\boh?\b", "0", phrase.slice_tokens(start, stop).text))
        if len(digits) in (5, 9):
            tagged.consume([Mention("zip_code", digits[:5], start, stop)])
    states = _find_states(tagged)
    for state, following in zip(states, [*states[1:], None], strict=False):
        # The first of "Wyoming, Rhode Island" is a town.
        if following and following.start == state.stop and following.part == "state":
            state = replace(state, part="city", value=STATES.get(state.value, state.value))
        tagged.consume([state])
    for _, start, stop in tagged.find_spans("state"):
        if code := grammars.parse_state_abbreviation(phrase.slice_tokens(start, stop).text):
            tagged.consume([Mention("state", code, start, stop)])
        elif not (tagged.find_spans("city") or tagged.has_part(["city"])):
            name = capitalise_name(tagged.get_heard_text(start, stop))
            if turn.is_asked("location", "town") or is_postal_town(name, None):
                tagged.consume([Mention("city", name, start, stop)])
    for _, start, stop in tagged.find_merged_spans("city"):
        name = capitalise_name(tagged.get_heard_text(start, stop))
        code = STATE_CODES.get(name.lower()) or STATE_CODES.get(name.lower().removeprefix("n"))
        if code not in (None, "NY", "WA") and not tagged.has_part(["state"]):
            tagged.consume([Mention("state", str(code), start, stop)])
        else:
            tagged.consume([Mention("city", name, start, stop)])
    if not tagged.has_part(["city"]) and (not known.city or is_county(known.city)):
        for _, start, stop in tagged.find_spans("county"):
            name = capitalise_name(tagged.get_heard_text(start, stop))
            tagged.consume(
                [Mention("city", name if is_county(name) else f"{name} County", start, stop)]
            )


def _find_states(tagged: TaggedPhrase) -> list[Mention]:
    """A state's name inside a postal town's, as in "Kansas City", is not the state."""
    towns = [
        range(start, stop)
        for _, start, stop in tagged.find_spans("city")
        if is_postal_town(capitalise_name(tagged.get_heard_text(start, stop)), None)
    ]
    return [
        state
        for state in grammars.find_states(tagged.get_view("state"))
        if not any(state.start in town and state.stop - state.start < len(town) for town in towns)
    ]
