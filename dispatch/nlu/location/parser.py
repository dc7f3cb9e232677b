"""Parses a location: selects one value for each part that a turn mentions, and merges them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from dispatch.nlu.location.completeness import get_missing_parts
from dispatch.nlu.location.extraction import extract_mentions
from dispatch.nlu.location.fragments import resolve_fragments
from dispatch.nlu.location.gazetteer import ANCHORS
from dispatch.nlu.location.mentions import Mention, find_offsets
from dispatch.nlu.location.merging import get_omitted_parts, merge_location
from dispatch.nlu.location.names import is_named_landmark
from dispatch.nlu.location.relabelling import relabel_names
from dispatch.nlu.location.roads import (
    get_road_stem,
    is_same_road,
    is_short_form,
)
from dispatch.nlu.location.spelling import NAME_PARTS
from dispatch.nlu.location.suggestions import find_suggestions
from dispatch.nlu.location.tagged import TaggedPhrase
from dispatch.values import Location
from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.parse_result import Doubt
from voice.spoken.numbers import could_be_teen_or_ten
from voice.spoken.repairs import has_repair_between
from voice.spoken.tokens import Phrase

if TYPE_CHECKING:
    from dispatch.area import ServiceArea

CUMULATIVE_PARTS = ("landmark", "unit")
"""A second value of these narrows the first: "building C, apartment 12"."""


def parse_location(turn: ParseInput, area: ServiceArea | None) -> Extraction | None:
    known = turn.get_known_parts("location", Location)
    tagged = TaggedPhrase(turn)
    extract_mentions(tagged, known)
    if not resolve_fragments(tagged, known) and not tagged.mentions:
        return None
    if _is_remark(tagged, known):
        return None
    phrase = tagged.phrase
    mentions = [m for m in tagged.mentions if not _is_alternative(phrase, m, tagged.mentions)]
    mentions = relabel_names(tagged, mentions, known)
    selected, is_self_corrected = _select_mentions(phrase, mentions)
    rejected = [
        mention
        for mention in mentions
        if mention.is_negated and mention.part not in selected and _names_known(mention, known)
    ]
    if not selected and not rejected:
        return None
    values = {part: mention.value for part, mention in selected.items()}
    doubts: list[Doubt] = ["self_corrected"] * is_self_corrected
    if area and (listed_roads := area.resolve_roads(values)):
        values |= listed_roads
        doubts.append("guessed_word")
    for mention in selected.values():
        tokens = phrase.tokens[mention.start : mention.stop]
        if mention.is_guessed or any(token.is_guessed for token in tokens):
            doubts.append("guessed_word")
        if any(map(could_be_teen_or_ten, tokens)):
            doubts.append("teen_or_ten")
    is_agreement = turn.answer == "yes" or turn.reading.has_act("yes")
    rejects_read_back = turn.context.reading_back and not is_agreement
    values |= _find_accepted_names(values, known, area, rejects_read_back=rejects_read_back)
    cleared_parts = [mention.part for mention in rejected]
    if rejects_read_back:
        cleared_parts += get_omitted_parts(known, values)
    known = known.model_copy(update=dict.fromkeys(cleared_parts))
    if not (turn.answer == "no" or turn.reading.has_act("change")):
        values |= _accumulate_parts(values, known)
    default_state = area.state if area else None
    location = merge_location(
        known, values, default_state, is_restatement=turn.context.reading_back
    )
    spans = [phrase.get_word_indexes(m.start, m.stop) for m in (*selected.values(), *rejected)]
    spans += [phrase.get_word_indexes(m.start, m.stop) for m in mentions if m.part == "spelling"]
    cues = [phrase.get_word_indexes(mention.start, mention.stop) for mention in mentions]
    return turn.make_extraction("location", location, spans, doubts, cues=cues)


def _is_remark(tagged: TaggedPhrase, known: Location) -> bool:
    """Return whether the turn has only a plate's state, or a landmark that is said in passing."""
    turn = tagged.turn
    if turn.is_expected("location") or turn.reading.has_act("change"):
        return False
    parts = {mention.part for mention in tagged.mentions}
    if turn.context.expects_code and parts == {"state"}:
        return True
    return parts <= {"landmark", "state"} and not any(get_missing_parts(known))


def _is_alternative(phrase: Phrase, mention: Mention, others: list[Mention]) -> bool:
    """Return whether `mention` is either side of "north or south"."""
    return any(
        other.part == mention.part
        and other.value != mention.value
        and phrase.get_text(min(other.stop, mention.stop)) == "or"
        and max(other.start, mention.start) - min(other.stop, mention.stop) == 1
        for other in others
    )


def _names_known(mention: Mention, known: Location) -> bool:
    known_value = str(getattr(known, mention.part, None))
    return mention.value in (known_value, get_road_stem(known_value))


def _select_mentions(phrase: Phrase, mentions: list[Mention]) -> tuple[dict[str, Mention], bool]:
    """Return the mention that holds for each part, and whether the turn replaced any value."""
    accepted = [m for m in mentions if not m.is_negated and m.part != "spelling"]
    selected: dict[str, Mention] = {}
    is_self_corrected = any(
        negated.is_negated and negated.part == other.part and negated.stop <= other.start
        for negated in mentions
        for other in accepted
    )
    for mention in sorted([*accepted, *find_offsets(phrase, accepted)], key=lambda m: m.start):
        part, earlier = mention.part, selected.get(mention.part)
        if earlier is None or is_short_form(mention.value, earlier.value):
            selected[part] = mention
        elif mention.value == earlier.value or is_short_form(earlier.value, mention.value):
            continue
        elif has_repair_between(phrase, earlier.stop, mention.start):
            selected[part], is_self_corrected = mention, True
        elif part in CUMULATIVE_PARTS:
            value = f"{earlier.value}, {mention.value}"
            selected[part] = replace(earlier, value=value, stop=mention.stop)
        elif phrase.matches_before(earlier.start, r"between(?: \w+){0,2}"):
            noun = {"exit": "exit ", "mile_marker": "marker "}.get(part, "")
            text = f"between {ANCHORS.get(part, earlier.value)} and {noun}{mention.value}"
            selected["offset"] = replace(mention, part="offset", value=text)
        elif part not in ("city", "cross_street", "offset"):
            selected[part], is_self_corrected = mention, True
    return selected, is_self_corrected


def _accumulate_parts(values: dict[str, str], known: Location) -> dict[str, str]:
    """Return the known landmark or unit with the new one appended, where both can hold."""
    if "road" in values and known.road and not is_same_road(known.road, values["road"]):
        return {}
    accumulated = {}
    for part in CUMULATIVE_PARTS:
        old, new = getattr(known, part), values.get(part)
        if not (old and new):
            continue
        if new.partition(" ")[2].lower() in old.lower():
            accumulated[part] = old
        elif part == "unit":
            accumulated[part] = new if new.split()[0].lower() in old.lower() else f"{old}, {new}"
        elif not (is_named_landmark(old) and is_named_landmark(new)):
            accumulated[part] = f"{old}, {new}"
    return accumulated


def _find_accepted_names(
    values: dict[str, str], known: Location, area: ServiceArea | None, *, rejects_read_back: bool
) -> dict[str, str]:
    """Return each known name that the turn repeats with a misrecognition, unless it objects."""
    names = {part: values[part] for part in (*NAME_PARTS, "state") if part in values}
    suggestions = find_suggestions(known.model_copy(update=names), area)
    accepted = {part: name for part, name in suggestions.items() if name == getattr(known, part)}
    has_other_change = any(
        str(getattr(known, part, None)) != values[part] for part in values.keys() - accepted.keys()
    )
    return accepted if has_other_change or not rejects_read_back else {}
