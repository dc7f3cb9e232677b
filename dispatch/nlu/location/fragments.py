"""Assigns a bare number or letter to the part that it sets or corrects.

The model sees the question but not the known location, so it cannot tell these apart.
"""

import re

from rapidfuzz.distance import Levenshtein

from dispatch.nlu.location.mentions import Mention, parse_exit_suffix
from dispatch.nlu.location.roads import is_highway, split_numbered_road
from dispatch.nlu.location.tagged import NUMBER_KINDS, TaggedPhrase
from dispatch.values import Location
from voice.spoken.numbers import get_confusable_number
from voice.spoken.repairs import REPAIR, has_repair_between
from voice.spoken.tokens import TokenMatch

_NUMERIC_PARTS = ("road", "mile_marker", "exit", "house_number")
_PART_CUES = {
    "exit": "exit",
    "mile_marker": "mile|markers?|post",
    "house_number": "house|address",
    "road": "route|highway|interstate",
}
_BARE_ANSWER = (
    rf"(?:(?:{REPAIR}|not|yes|yeah|okay|its?|is|thats|at|number|i think|_|[\d.]+|[a-e])(?: |$))+"
)
_UNKNOWN_HIGHWAY = "Highway 0"


def resolve_fragments(tagged: TaggedPhrase, known: Location) -> bool:
    """Add a mention for each bare number. Return False if one could correct several parts."""
    turn, phrase = tagged.turn, tagged.remainder
    known_values = {name: str(value) for name, value in known if value is not None}
    matches = _find_bare_numbers(tagged)
    rejected = [match for match in matches if tagged.is_negated(match.start, match.stop)]
    if len(matches) == 2 and phrase.matches_after(matches[0].stop, "should be|is wrong"):
        rejected = matches[:1]
    rejected_number = rejected[0][0] if rejected else None
    cued_parts = [part for part, cue in _PART_CUES.items() if phrase.has_match(cue)]
    cued_part = cued_parts[0] if len(cued_parts) == 1 else None
    road = next((m.value for m in tagged.mentions if m.part == "road"), known.road)
    for match in (match for match in matches if match not in rejected):
        number, part = match[0], None
        earlier = [m for m in tagged.mentions if m.stop <= match.start and m.part in _NUMERIC_PARTS]
        values = known_values
        if earlier and has_repair_between(phrase, earlier[-1].stop, match.start):
            values = {mention.part: mention.value for mention in earlier}
            part = _infer_corrected_part(values, number, rejected_number) or earlier[-1].part
        elif turn.is_asked("location", "road") and not tagged.has_part(["road"]):
            components = split_numbered_road(known.road or "")
            is_misrecognised = components and components[1] == get_confusable_number(number)
            part, values = "road", values if is_misrecognised else {"road": _UNKNOWN_HIGHWAY}
        elif not rejected and road and _is_position_answer(tagged, known, number):
            is_exit = cued_part == "exit" or parse_exit_suffix(phrase, match.stop)
            is_street = not is_highway(road) and cued_part != "mile_marker"
            part, values = "exit" if is_exit else "house_number" if is_street else "mile_marker", {}
        elif turn.is_correcting("location"):
            part = cued_part or _infer_corrected_part(values, number, rejected_number)
            if part is None:
                return False
        if part is None or ("." in number and part != "mile_marker"):
            continue
        old_value = values.get(part, "")
        suffix = parse_exit_suffix(phrase, match.stop) if part == "exit" else ""
        if part == "road" and not re.search(r"\d", old_value):
            continue
        value = re.sub(r"\d+", number, old_value, count=1) if part == "road" else number + suffix
        is_guessed = old_value in ("", _UNKNOWN_HIGHWAY)
        tagged.consume([Mention(part, value, match.start, match.stop + bool(suffix), is_guessed)])
    if (
        known.exit
        and not matches
        and turn.is_correcting("location")
        and phrase.matches_whole(_BARE_ANSWER)
    ):
        tagged.consume(
            Mention("exit", _extract_number(known.exit) + match[0].upper(), match.start, match.stop)
            for match in phrase.find("[a-e]")
        )
    return True


def _find_bare_numbers(tagged: TaggedPhrase) -> list[TokenMatch]:
    """Return the numbers that the model tagged, or all of them in a turn that says little else."""
    phrase = tagged.remainder
    matches = list(phrase.find(r"\d{1,6}(?:\.\d{1,2})?"))
    max_digit_count = 4 if tagged.turn.context.expects_code else 12
    if phrase.matches_whole(_BARE_ANSWER) and sum(len(m[0]) for m in matches) <= max_digit_count:
        return matches
    spans = tagged.find_spans(*NUMBER_KINDS, "road", "cross_street")
    return [
        match
        for match in matches
        if any(start <= match.start < stop for _, start, stop in spans)
        # A lone "one" in a sentence is a pronoun: "I can't see one".
        and phrase.tokens[match.start].raw.lower() != "one"
    ]


def _is_position_answer(tagged: TaggedPhrase, known: Location, number: str) -> bool:
    turn = tagged.turn
    if turn.context.reading_back or tagged.has_part(_NUMERIC_PARTS[1:]):
        return False
    is_objection = turn.phrase.has_match("no|not") and turn.context.recent == "location"
    if is_objection and number == get_confusable_number(_extract_number(known.road or "")):
        return False
    lacks_position = known.mile_marker is None and not (known.exit or known.house_number)
    return turn.is_asked("location", "position") or (turn.is_asked("location") and lacks_position)


def _extract_number(value: str) -> str:
    match = re.search(r"\d+(?:\.\d+)?(?!\d|st|nd|rd|th)", value)
    return match[0] if match else ""


def _infer_corrected_part(
    values: dict[str, str], number: str, rejected_number: str | None
) -> str | None:
    """Return the key of `values` that `number` corrects, or `None` unless exactly one matches."""
    numbers = {
        part: digits for part in _NUMERIC_PARTS if (digits := _extract_number(values.get(part, "")))
    }
    if rejected_number is not None:
        candidate_groups = [
            [
                part
                for part, old_value in numbers.items()
                if rejected_number in (old_value, old_value.partition(".")[0])
            ]
        ]
    else:
        candidate_groups = [
            [part for part, old_value in numbers.items() if old_value == number],
            [
                part
                for part, old_value in numbers.items()
                if get_confusable_number(old_value) == number
            ],
            [part for part in numbers if part == "mile_marker" and "." in number],
            [
                part
                for part, old_value in numbers.items()
                if len(old_value + number) > 2 and Levenshtein.distance(old_value, number) == 1
            ],
            list(numbers),
        ]
    candidates = next((parts for parts in candidate_groups if parts), [])
    return candidates[0] if len(candidates) == 1 else None
