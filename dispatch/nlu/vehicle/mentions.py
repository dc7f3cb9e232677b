"""Turns the model's slots for the caller's vehicle into mentions of its parts."""

from collections.abc import Set
from dataclasses import dataclass, replace

from dispatch.nlu.model.labels import VEHICLE_KINDS
from dispatch.nlu.slot_words import (
    ends_clause,
    find_unconsumed_slots,
    get_unconsumed_words,
    is_continued,
    is_proper_noun,
    strip_punctuation,
)
from dispatch.nlu.vehicle.catalogue import MAKES
from dispatch.nlu.vehicle.spelling import MAX_NAME_WORDS, find_listed_models, make_key
from voice.forms.parse_input import ParseInput
from voice.forms.reading import Slot
from voice.spoken.words import FILLERS

_NAME_KINDS = ("make", "model")
_MAX_MAKE_WORDS = 3


@dataclass(frozen=True)
class Mention:
    part: str
    """A field of `Vehicle`."""
    span: range
    words: tuple[str, ...]
    """Those of `span`, without punctuation and fillers."""


def find_mentions(turn: ParseInput) -> list[Mention]:
    """Return the mentions in the order spoken."""
    other_words = _find_other_vehicle_words(turn)
    slots = find_unconsumed_slots(turn, *VEHICLE_KINDS)
    slots = [slot for slot in slots if slot.words.start not in other_words]
    if turn.is_expected("vehicle"):
        part = "model" if turn.is_asked("vehicle", "model") else "year"
        slots += [replace(slot, kind=part) for slot in find_unconsumed_slots(turn, "number")]
    mentions: list[Mention] = []
    for slot in sorted(slots, key=lambda slot: slot.words.start):
        if mentions and slot.words.start < mentions[-1].span.stop:
            continue
        first_word = turn.words[slot.words.start]
        if slot.kind in _NAME_KINDS or (
            first_word[:1].isupper() and make_key([first_word]) in MAKES
        ):
            stop = _find_name_end(turn, slot.words, {mention.part for mention in mentions})
            span = range(slot.words.start, stop)
            make_length = _count_make_words(turn, span)
            mentions.append(_make_mention(turn, "make", span[:make_length]))
            mentions.append(_make_mention(turn, "model", span[make_length:]))
        else:
            mentions.append(_make_mention(turn, slot.kind, slot.words))
    return [mention for mention in mentions if mention.words]


def _find_other_vehicle_words(turn: ParseInput) -> set[int]:
    """Slots with no word or pause between them describe one vehicle, so they share a role."""
    groups: list[list[Slot]] = []
    for slot in turn.reading.find_slots(*VEHICLE_KINDS, role=None):
        if groups and is_continued(turn, groups[-1][-1].words, slot.words):
            groups[-1].append(slot)
        else:
            groups.append([slot])
    return {
        index
        for group in groups
        if any(slot.role in ("other", "destination") for slot in group)
        for index in range(group[0].words.start, group[-1].words.stop)
    }


def _make_mention(turn: ParseInput, part: str, span: range) -> Mention:
    words = strip_punctuation(turn.words[span.start : span.stop])
    return Mention(
        part, span, tuple(word.removesuffix("'s") for word in words if word.lower() not in FILLERS)
    )


def _find_name_end(turn: ParseInput, span: range, earlier_parts: Set[str]) -> int:
    """Extend a name to the next pause, over model slots and capitalised words: "Transit Van"."""
    slots = {index: slot for slot in turn.reading.slots for index in slot.words}
    # Once these are known, a later one is in the name: "a black 1975 Silver Shadow".
    other_kinds = {"make", "plate", *({"year", "color"} - earlier_parts)}
    unconsumed, stop = get_unconsumed_words(turn), span.stop
    while stop in unconsumed and stop - span.start < MAX_NAME_WORDS:
        slot = slots.get(stop, Slot("", range(stop, stop + 1)))
        word = turn.words[slot.words.stop - 1]
        is_proper = is_proper_noun(word) or word[:1].isdigit()
        # In "Civic Honda" a make follows its model, and in "Dodge Ram" it is one.
        is_name = slot.kind == "model" or (
            slot.kind == "make" and not _is_trailing_make(turn, slot.words)
        )
        is_listed = _find_listed_end(turn, range(span.start, stop)) >= slot.words.stop
        if ends_clause(turn.words[stop - 1]):
            continues = is_name and is_listed  # "C. R. V."
        else:
            continues = is_name or ((is_proper or is_listed) and slot.kind not in other_kinds)
        if slot.role != "own" or not continues:
            break
        stop = slot.words.stop
    return stop


def _find_listed_end(turn: ParseInput, span: range) -> int:
    """Return the end of the listed model that starts in `span`, and may run past it."""
    start = span.start + _count_make_words(turn, span)
    make = MAKES.get(make_key(turn.words[span.start : start]))
    return start + find_listed_models(turn.words[start : start + MAX_NAME_WORDS], make)[1]


def _is_trailing_make(turn: ParseInput, span: range) -> bool:
    earlier = [word for word in turn.words[: span.start] if make_key([word]) in MAKES]
    return not earlier and make_key(turn.words[span.start : span.stop]) in MAKES


def _count_make_words(turn: ParseInput, span: range) -> int:
    """Return how many words at the start of `span` are a make. The catalogue knows best."""
    words = turn.words[span.start : span.stop]
    for count in range(min(len(words), _MAX_MAKE_WORDS), 0, -1):
        if make_key(words[:count]) in MAKES:
            return count
    tagged = {index for slot in turn.reading.find_slots("make") for index in slot.words}
    if span.start not in tagged:
        return 0
    starts = range(min(len(words), _MAX_MAKE_WORDS + 1))
    model_starts = (start for start in starts if find_listed_models(words[start:], None)[0])
    return next(model_starts, len(tagged.intersection(span)))
