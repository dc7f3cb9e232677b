"""Find self-corrections: the words that a speaker retracted, and their replacements."""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from voice.spoken.dates import find_dates, match_dates
from voice.spoken.repairs import (
    CORRECTION_CUE,
    REPAIR_INTERJECTION,
    RETRACTION,
    UNAMBIGUOUS_CUE,
    is_rejected,
)
from voice.spoken.tokens import MASK, Phrase, TokenMatch, make_vocabulary
from voice.spoken.words import FILLERS, STOP_WORDS

_PREAMBLE = (
    FILLERS
    | frozenset(REPAIR_INTERJECTION.split("|"))
    | make_vocabulary(
        "oh so but or well okay ok and lets just stop please hold hang on you know what"
    )
)
_LINKING_WORDS = _PREAMBLE | make_vocabulary(
    "it its that thats is was make say said mean meant a an the be do"
)
_ANCHORS = make_vocabulary("the my our to from at in on for by")
_ADDITION = r"also|too|as well|another|1 more|forgot"
_NEXT_REQUEST = (
    r"(?:(?:oh|and|so) )*(?:then|also|next|finally|lastly|after that|separately|plus"
    r"|while (?:youre|were) at it|once (?:you|thats|that)|i also|(?:can|could) you also)"
    r"|(?:oh )?and"
)
_RELATIVE_DATE = (
    r"(?<=the )\d\d?(?:st|nd|rd|th)(?! [a-z])"
    rf"|today|tomorrow|{'|'.join(name.lower() for name in calendar.day_name)}"
)
_MAX_FRAGMENT_TOKENS = 4


@dataclass(frozen=True)
class Correction:
    """Ranges of word indexes. An empty `new` means that the request was withdrawn."""

    old: range
    new: range


@dataclass(frozen=True)
class _Value:
    kind: str
    start: int
    stop: int
    text: str


def find_corrections(phrase: Phrase, turn_start: int = 0) -> list[Correction]:
    """Return the corrections made from token `turn_start` on. `old` may precede that token."""
    amendments = list(_find_date_amendments(phrase, turn_start))
    cues = [
        cue
        for cue in _find_cues(phrase)
        if cue.start >= turn_start
        and not any(
            phrase.tokens[cue.start].first_word in amendment.new for amendment in amendments
        )
    ]
    values, starts = _find_values(phrase), [*find_request_starts(phrase), turn_start]
    corrections = list(amendments)
    for cue, next_cue in zip_longest(cues, cues[1:]):
        limit = next_cue.start if next_cue else len(phrase)
        stop = min([limit, *(start for start in starts if start >= cue.stop)])
        after = phrase.slice_tokens(cue.stop, stop)
        if after.has_match(_ADDITION):
            continue
        if re.fullmatch(RETRACTION, cue[0]) and _is_empty(after):
            has_adjacent_cue = next_cue is not None and next_cue.start == stop
            if (end := _skip_preamble_backwards(phrase, cue.start)) and not has_adjacent_cue:
                start = max(start for start in starts if start < end)
                corrections.append(Correction(phrase.get_word_indexes(start, end), range(0)))
            continue
        # "Actually" can also open a new request, so alone it corrects only with a bare value.
        is_certain = (
            cue[0] != "actually"
            or phrase.matches_before(cue.start, CORRECTION_CUE)
            or after.has_match("instead")
        )
        pairs = list(_find_replaced_values(phrase, values, cue, stop, is_certain))
        corrections += pairs or _find_replaced_fragment(phrase, cue, stop)
    return corrections


def opens_with_correction(phrase: Phrase) -> bool:
    """Return whether a turn opens with a cue that it replaces the previous request."""
    opening = [cue for cue in _find_cues(phrase) if not _skip_preamble_backwards(phrase, cue.start)]
    is_certain = any(cue[0] != "actually" or phrase.has_match("instead") for cue in opening)
    return is_certain and not phrase.has_match(_ADDITION)


def awaits_correction(phrase: Phrase) -> bool:
    """Return whether `phrase` ends with a correction cue that has no replacement yet."""
    cues = _find_cues(phrase)
    return (
        bool(cues)
        and not re.fullmatch(rf"{RETRACTION}|no|nope|sorry", cues[-1][0])
        and _is_empty(phrase.slice_tokens(cues[-1].stop))
    )


def find_request_starts(phrase: Phrase) -> list[int]:
    """Return the index of the first token of each request: "and then", "also"."""
    return [
        0,
        *(
            match.start
            for match in phrase.find(_NEXT_REQUEST)
            if match.start
            and (phrase.has_pause_after(match.start - 1) or match[0].startswith("and "))
            and (match[0] != "and" or phrase.tokens[match.start - 1].pause != ",")
        ),
    ]


def _find_date_amendments(phrase: Phrase, turn_start: int) -> Iterator[Correction]:
    """Yield each correction of only a date's day or year."""
    turn_words = {token.last_word for token in phrase.tokens[turn_start:]}
    for old, new in pairwise(date.words for date in find_dates(phrase)):
        if old.start == new.start and new[-1] in turn_words:
            yield Correction(old, range(old.stop, new.stop))


def _find_cues(phrase: Phrase) -> list[TokenMatch]:
    def is_cue(match: TokenMatch) -> bool:
        opens_clause = (
            phrase.has_pause_after(match.start - 1) or phrase.get_text(match.start - 1) in _PREAMBLE
        )
        is_standalone = phrase.has_pause_after(match.stop - 1) or phrase.matches_after(
            match.stop, rf"{CORRECTION_CUE}|not"
        )
        return bool(re.fullmatch(UNAMBIGUOUS_CUE, match[0])) or (
            opens_clause and (is_standalone or match[0] not in ("no", "wait", "sorry"))
        )

    return [match for match in phrase.find(CORRECTION_CUE) if is_cue(match)]


def _is_empty(phrase: Phrase) -> bool:
    return phrase.drop_words(_PREAMBLE).matches_whole(
        "(?:(?:please|thanks|a|1|sec|2nd|minute|moment) ?)*"
    )


def _skip_preamble_backwards(phrase: Phrase, index: int) -> int:
    while index and phrase.get_text(index - 1) in _PREAMBLE:
        index -= 1
    return index


def _find_values(phrase: Phrase) -> list[_Value]:
    # A date written as one number cannot be told from a code.
    spans = [(date.start, date.stop) for date in match_dates(phrase) if date.stop - date.start > 1]
    spans += [(match.start, match.stop) for match in phrase.mask(spans).find(_RELATIVE_DATE)]
    values = [
        _Value("date", start, stop, phrase.slice_tokens(start, stop).text) for start, stop in spans
    ]
    remaining = phrase.mask(spans)
    index = 0
    while index < len(remaining):
        stop = index + 1
        while stop < len(remaining) and remaining.tokens[stop].is_attached:
            stop += 1
        word = remaining.slice_tokens(index, stop)
        kind = None
        if word.has_match(r"[\d.]+"):
            kind = "code" if stop - index > 1 and not word.has_match("[a-z]{5,}") else "number"
        elif _is_name(remaining, index):
            kind = "name"
            while not remaining.has_pause_after(stop - 1) and _is_name(remaining, stop):
                stop += 1
        if kind:
            values.append(_Value(kind, index, stop, remaining.slice_tokens(index, stop).text))
        index = stop
    return sorted(values, key=lambda value: value.start)


def _is_name(phrase: Phrase, index: int) -> bool:
    token = phrase.tokens[index]
    opens_sentence = index == 0 or phrase.tokens[index - 1].pause in (".", "?")
    is_alone = phrase.has_pause_after(index)
    return (
        token.is_capitalised and token.text not in STOP_WORDS and (is_alone or not opens_sentence)
    )


def _find_replaced_values(
    phrase: Phrase, values: list[_Value], cue: TokenMatch, stop: int, is_certain: bool
) -> Iterator[Correction]:
    """Replaced values are removed from `values`, so that a later correction can restore one."""
    rejected = [(v.start - 1, v.stop) for v in values if is_rejected(phrase, v.start)]
    replacements = [
        v for v in values if cue.stop <= v.start < stop and not is_rejected(phrase, v.start)
    ]
    restated = {value.text for value in replacements}
    earlier = [value for value in values if value.stop <= cue.start]
    for new in replacements:
        candidates = [old for old in earlier if old.kind == new.kind]
        if not candidates or any(old.text == new.text for old in candidates):
            continue
        is_bare = (
            not phrase.mask(rejected)
            .slice_tokens(cue.stop, new.start)
            .drop_words(_LINKING_WORDS | {MASK})
        )
        old = max(reversed(candidates), key=lambda old: _score_context_similarity(phrase, old, new))
        is_compatible = new.kind in ("date", "code") or _score_context_similarity(phrase, old, new)
        if old.text not in restated and (is_bare or (is_certain and is_compatible)):
            earlier.remove(old)
            values.remove(old)
            yield Correction(
                phrase.get_word_indexes(old.start, old.stop),
                phrase.get_word_indexes(new.start, new.stop),
            )


def _score_context_similarity(phrase: Phrase, old: _Value, new: _Value) -> int:
    before = phrase.get_text(old.start - 1) == phrase.get_text(new.start - 1)
    after = phrase.get_text(old.stop)[:5] == phrase.get_text(new.stop)[:5]
    # "2 nights" and "3 nights"; "200" and "250" rather than "2" and "250".
    has_same_length = old.kind == "number" and len(old.text) == len(new.text) > 1
    return before + 2 * (after and not phrase.has_pause_after(new.stop - 1)) + has_same_length


def _find_replaced_fragment(phrase: Phrase, cue: TokenMatch, stop: int) -> list[Correction]:
    """Match a restart from an article or preposition: "to the bank, no, the shop"."""
    fragment = next(phrase.slice_tokens(cue.stop, stop).split_clauses(), Phrase(()))
    anchor = fragment.get_text(0)
    if anchor not in _ANCHORS or not 1 < len(fragment) <= _MAX_FRAGMENT_TOKENS:
        return []
    end = _skip_preamble_backwards(phrase, cue.start)
    starts = [
        index for index in range(max(0, end - 8), end - 1) if phrase.get_text(index) == anchor
    ]
    if not starts or fragment.has_match("is|are|was|were|has|looks"):
        return []
    new = phrase.get_word_indexes(cue.stop + 1, cue.stop + len(fragment))
    return [Correction(phrase.get_word_indexes(starts[-1] + 1, end), new)]
