"""Parses tow details: flatbed, trailer, people count and destination."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from dispatch.nlu.model.labels import LOCATION_KINDS, PROBLEMS, SLOT_KINDS
from dispatch.nlu.people import parse_people_count
from dispatch.nlu.slot_words import convert_spelled_numbers, find_unconsumed_slots, is_unlabelled
from dispatch.values import Tow
from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.parse_result import Answer, Doubt
from voice.spoken.numbers import fold_numbers
from voice.spoken.repairs import is_denied
from voice.spoken.tokens import Phrase, make_vocabulary, tokenise
from voice.spoken.words import STOP_WORDS

UNDECIDED = "undecided"
_FLATBED = (
    r"electric|ev|(?:all|4) wheel(?: drive)?|awd|a w d|4 wd|4 (?:x|by) 4|flat ?bed|roll ?back"
    r"|quattro"
)
_NO_FLATBED = r"(?:front|rear|2) wheel(?: drive)?|fwd|rwd|2 wd"
_TRAILER = (
    r"(?<!tractor )trailer|(?:towing|pulling|hauling) (?:an?|my|our) (?:\w+ )?"
    r"(?:boat|camper|u ?haul|trailer)|(?:boat|camper) (?:hitched|hooked)"
)
_DETERMINERS = make_vocabulary("the a my our his her any nearest closest next")
_LINKS = make_vocabulary("on in at off near by behind from to and of")
_MAX_GAP_WORDS = 3
_MAX_UNLABELLED_WORDS = 8
_MIN_ANSWER_PROBABILITY = 0.6


def parse_destination(turn: ParseInput) -> Extraction | None:
    """Call this before the location and the vehicle are parsed, so that neither takes its words."""
    reading, is_asked = turn.reading, turn.is_asked("tow", "destination")
    slots = find_unconsumed_slots(turn, *SLOT_KINDS, role="destination")
    if is_asked and not reading.has_act("change"):
        slots += find_unconsumed_slots(turn, *LOCATION_KINDS)
        slots = slots or find_unconsumed_slots(turn, *LOCATION_KINDS, role="other")
        slots = slots or find_unconsumed_slots(turn, "make")
    if slots:
        return _join_places(turn, sorted((slot.words for slot in slots), key=lambda one: one.start))
    if not is_asked:
        return None
    if reading.has_act("cannot_say") and not any(map(reading.has_act, ("hold", *PROBLEMS))):
        return _make_tow_extraction(turn, {"destination": UNDECIDED}, [range(len(turn.words))])
    content = turn.phrase.drop_words(STOP_WORDS).tokens
    if content and is_unlabelled(turn) and len(turn.words) <= _MAX_UNLABELLED_WORDS:
        span = range(content[0].first_word, len(turn.words))
        text = _format_destination(turn.words[span.start :])
        return _make_tow_extraction(turn, {"destination": text}, [span], ["unusual"])
    return None


def _join_places(turn: ParseInput, places: Sequence[range]) -> Extraction:
    """Keep the words that link `places`. Of a clause between two, keep only its last link."""
    slot_words = {index for slot in turn.reading.slots for index in slot.words}
    spans: list[range] = []
    for place in places:
        gap = range(spans[-1].stop if spans else 0, place.start)
        is_link = len(gap) <= _MAX_GAP_WORDS and not any(
            index in slot_words or "'" in turn.words[index] for index in gap
        )
        start = gap.start if spans and is_link else place.start
        leading_words = _DETERMINERS | _LINKS if spans else _DETERMINERS
        while start > gap.start and turn.words[start - 1].lower() in leading_words:
            start -= 1
        lacks_noun = turn.words[place[-1]].lower() in _DETERMINERS and place.stop < len(turn.words)
        spans.append(range(start, place.stop + lacks_noun))
    words = list(turn.words[spans[0].start : spans[0].stop])
    for previous, span in pairwise(spans):
        if span.start > previous.stop or words[-1].endswith("."):
            words[-1] = words[-1].rstrip(",.") + ","
        words += turn.words[span.start : span.stop]
    return _make_tow_extraction(turn, {"destination": _format_destination(words)}, spans)


def _format_destination(words: Sequence[str]) -> str:
    first, *others = convert_spelled_numbers(words)
    # The capital of "My house" or "Home" only opens the sentence, unlike that of "Home Depot".
    is_home = first.lower().strip(",.") == "home" and not (others and first.isalpha())
    is_common = is_home or first.lower() in _DETERMINERS
    return " ".join([first.lower() if is_common else first, *others]).strip(" ,.;!?")


def parse_tow(turn: ParseInput) -> Extraction | None:
    if turn.is_asked("tow", "flatbed", "trailer", "people"):
        turn = _unmask_notes(turn)
    phrase = turn.phrase
    new_values: dict[str, Any] = {}
    spans: list[range] = []
    for part, pattern, value in (
        ("flatbed", _NO_FLATBED, False),
        ("flatbed", _FLATBED, True),
        ("trailer", _TRAILER, True),
    ):
        for match in phrase.find(pattern):
            is_negated = is_denied(phrase, match.start)
            if (
                phrase.has_match("if|whether")
                or phrase.tokens[match.stop - 1].pause == "?"
                or (is_negated and not value)
            ):
                continue
            new_values[part] = new_values.get(part, False) or (value and not is_negated)
            spans.append(phrase.get_word_indexes(match.start, match.stop))
    asked_part = str(turn.context.part)
    is_open = turn.is_asked("tow", "flatbed", "trailer") and asked_part not in new_values
    if is_open and (answer := _classify_answer(turn)) != "unclear":
        new_values[asked_part] = answer == "yes"
        spans.append(range(len(turn.words)))
    if people_match := parse_people_count(turn):
        new_values["people"] = people_match[0]
        spans.append(people_match[1])
    return _make_tow_extraction(turn, new_values, spans) if new_values else None


def _unmask_notes(turn: ParseInput) -> ParseInput:
    """A remark can hold the answer: "there's a baby in the back", "it needs a rollback"."""
    notes = {index for slot in turn.reading.find_slots("note") for index in slot.words}
    tokens = [token for token in turn.phrase.tokens if token.first_word not in notes]
    tokens += (token for token in fold_numbers(tokenise(turn.words)) if token.first_word in notes)
    return replace(turn, phrase=Phrase(sorted(tokens, key=lambda token: token.first_word)))


def _classify_answer(turn: ParseInput) -> Answer:
    answers: tuple[Answer, ...] = ("yes", "no")
    for answer in answers:
        if turn.reading.get_probability(answer) >= _MIN_ANSWER_PROBABILITY:
            return answer
    return "unclear" if turn.reading.has_act("cannot_say") else turn.answer


def _make_tow_extraction(
    turn: ParseInput, new_values: dict[str, Any], spans: list[range], doubts: Iterable[Doubt] = ()
) -> Extraction:
    tow = turn.get_known_parts("tow", Tow).model_copy(update=new_values)
    return turn.make_extraction("tow", tow, spans, doubts)
