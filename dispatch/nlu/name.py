"""Parses the caller's name, as it was said or spelled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Self

from rapidfuzz import fuzz

from dispatch.nlu.common_names import split_full_name
from dispatch.nlu.name_spelling import LETTER_HINT, Spelling, find_spellings
from dispatch.nlu.slot_words import (
    ends_clause,
    find_unconsumed_slots,
    get_unconsumed_words,
    is_proper_noun,
    is_unlabelled,
    make_phrase,
    strip_punctuation,
)
from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.parse_result import Doubt
from voice.spoken.repairs import REPAIR
from voice.spoken.spelling import NATO
from voice.spoken.tokens import make_vocabulary
from voice.spoken.words import FILLERS, STOP_WORDS

_MAX_UNLABELLED_WORDS = 4
_MAX_SPELLED_LETTERS = 40
_MAX_SPELLED_WORDS = 3
_MIN_SIMILARITY = 50
_SAME_WORD_SIMILARITY = 85
_PARTICLES = make_vocabulary("de del der la van von")
_POSITION_CUE = r"(?:(?P<first>1st)|last|surname|family)(?: names?)?(?: is| its| thats| spelled)*$"
_HOMOPHONE_LETTERS = {
    "c": "k",
    "k": "c",
    "i": "y",
    "y": "i",
    "s": "z",
    "z": "s",
    "g": "j",
    "j": "g",
}


class SpelledName(str):
    """A name that is read back with the letters of `spelled_words`."""

    spelled_words: Sequence[str] = ()

    @classmethod
    def from_words(cls, words: Sequence[_Word]) -> Self:
        name = cls(" ".join(word.text for word in words))
        name.spelled_words = [word.text for word in words if word.is_spelled]
        return name


@dataclass(frozen=True)
class _Word:
    text: str
    is_spelled: bool = False


def parse_name(turn: ParseInput) -> Extraction | None:
    is_expected = turn.is_asked("name") or turn.named_field == "name"
    spans = [slot.words for slot in find_unconsumed_slots(turn, "name")]
    if is_expected:
        spans = [_extend_name(turn, span) for span in spans]
    else:
        # "This is Progressive, right?" asks who has answered.
        spans = [span for span in spans if not _is_in_question(turn.words, span)]
        if turn.context.expects_code:
            spans = [span for span in spans if not _has_spelling_word(turn, span)]
    spellings = _find_spellings(turn, spans, is_expected=is_expected)
    spelled_spans = [turn.phrase.get_word_indexes(one.start, one.stop) for one in spellings]
    spans = [span for span in spans if not any(span[-1] in other for other in spelled_spans)]
    is_answer = turn.is_asked("name") and not (turn.context.reading_back or turn.named_field)
    if is_answer and not (spans or spellings):
        spans = _find_unlabelled_name(turn)
    hint = next(turn.phrase.find(LETTER_HINT), None) if is_expected or spans else None
    known = turn.get_known_text("name") if turn.context.reading_back or turn.named_field else ""
    if not (spans or spellings or (hint and known)):
        return None
    words = _combine_names(turn, spans, [_Word(text) for text in known.split()])
    doubts: list[Doubt] = []
    for spelling, span in zip(spellings, spelled_spans, strict=True):
        groups, position = spelling.groups, _find_position(turn, span)
        # A recogniser seldom marks the pause between a spelled first name and surname.
        is_heard = any(_compare(groups[0], [word]) >= _SAME_WORD_SIMILARITY for word in words)
        if len(groups) == 1 and position is None and not is_heard:
            groups = split_full_name(groups[0])
        if len(groups) > len(spelling.groups):
            words = [_Word(_capitalise(letters), is_spelled=True) for letters in groups]
        else:
            words = _apply_spelling(words, groups, position)
    if hint and not spellings and (hinted := _apply_hint(words, hint["letter"])) != words:
        words = hinted
        spelled_spans.append(turn.phrase.get_word_indexes(hint.start, hint.stop))
    if not (words and (spans or spelled_spans)):
        return None
    name = SpelledName.from_words(words)
    if name.spelled_words:
        doubts.append("similar_letters")
    return turn.make_extraction(
        "name", name if doubts else str(name), spans + spelled_spans, doubts
    )


def _extend_name(turn: ParseInput, span: range) -> range:
    """A capitalised word that follows a name with no pause is its surname, whatever it means."""
    letters = {index for slot in turn.reading.find_slots("spelling") for index in slot.words}
    if span.stop in get_unconsumed_words(turn) - letters and not ends_clause(turn.words[span[-1]]):
        word = turn.words[span.stop]
        return range(span.start, span.stop + (is_proper_noun(word) and word[1:].islower()))
    return span


def _has_spelling_word(turn: ParseInput, span: range) -> bool:
    return any(token.text in NATO.values() for token in make_phrase(turn, span).tokens)


def _is_in_question(words: Sequence[str], span: range) -> bool:
    endings = (word[-1] for word in words[span[-1] :] if word.endswith((".", "?", "!")))
    return next(endings, "") == "?" and len(words) - span.stop <= 2


def _find_spellings(turn: ParseInput, spans: list[range], *, is_expected: bool) -> list[Spelling]:
    """When the name was not asked for, only a `spelling` slot that follows one counts."""
    slots = turn.reading.slots
    if is_expected:
        excluded = [s for s in slots if s.kind in ("plate", "code") and len(slots) > 1]
        phrase = turn.phrase.mask_words({index for slot in excluded for index in slot.words})
    else:
        included = {
            index
            for previous, slot in pairwise(slots)
            if spans and slot.kind == "spelling" and previous.kind in ("name", "spelling")
            for index in slot.words
        }
        phrase = turn.phrase.mask_words(set(range(len(turn.words))) - included)
    names = [
        slot
        for slot in turn.reading.find_slots("name", role=None)
        if sum(token.text in NATO.values() for token in make_phrase(turn, slot.words).tokens) < 3
    ]
    spellings = find_spellings(phrase, {index for slot in names for index in slot.words})
    return [one for one in spellings if len("".join(one.groups)) <= _MAX_SPELLED_LETTERS]


def _find_unlabelled_name(turn: ParseInput) -> list[range]:
    """A short answer in which the model finds nothing is a name that it does not know."""
    tokens = turn.phrase.drop_words(STOP_WORDS).tokens
    is_short = len(turn.phrase.drop_words(FILLERS)) <= _MAX_UNLABELLED_WORDS
    if tokens and is_short and is_unlabelled(turn) and all(t.text.isalpha() for t in tokens):
        return [range(tokens[0].first_word, tokens[-1].last_word + 1)]
    return []


def _find_position(turn: ParseInput, span: range) -> int | None:
    """Return 0 if "first name" introduces `span`, and -1 if "last name" does."""
    before = make_phrase(turn, range(max(0, span.start - 5), span.start))
    match = next(before.find(_POSITION_CUE), None)
    return None if match is None else 0 if match["first"] else -1


def _combine_names(turn: ParseInput, spans: Sequence[range], known: list[_Word]) -> list[_Word]:
    """A whole name replaces an earlier one, and a first or last name completes or corrects it."""
    words, previous = known, None
    for span in spans:
        texts = strip_punctuation(turn.words[span.start : span.stop])
        texts = [text.removesuffix("'s") for text in texts]
        new = [
            _Word(text if index and text in _PARTICLES else _capitalise(text))
            for index, text in enumerate(texts)
            if text.lower() not in FILLERS
        ]
        position = _find_position(turn, span)
        is_repair = previous is None or make_phrase(
            turn, range(previous.stop, span.start)
        ).has_match(REPAIR)
        if position is not None and words:
            words = _place_words(words, new, position, may_replace=is_repair)
        elif len(new) == 1 and words:
            index = max(range(len(words)), key=lambda i: _compare(new[0].text, words[i : i + 1]))
            if _compare(new[0].text, words[index : index + 1]) >= _MIN_SIMILARITY:
                words = [*words[:index], *new, *words[index + 1 :]]
            elif is_repair:
                words = new
            elif previous and _is_spelling_between(turn, previous, span):
                words = [*words, *new]
            elif previous and _get_probability(turn, span) >= _get_probability(turn, previous):
                words = new
        else:
            words = new
        previous = span
    return words


def _is_spelling_between(turn: ParseInput, first: range, second: range) -> bool:
    """Return whether no more than a spelling separates two names: "Jo, J-O, Kim"."""
    gap = make_phrase(turn, range(first.stop, second.start)).drop_words(FILLERS)
    is_short = len(gap) == 0 and not turn.words[first[-1]].endswith(".")
    return is_short or gap.has_match(LETTER_HINT) or bool(find_spellings(gap, ()))


def _get_probability(turn: ParseInput, span: range) -> float:
    return min(
        (slot.probability for slot in turn.reading.slots if slot.words.start in span), default=0
    )


def _place_words(
    words: list[_Word], new: list[_Word], position: int, *, may_replace: bool
) -> list[_Word]:
    """Put `new` first or last. It replaces the word there, unless that is the name's other half."""
    text = "".join(word.text for word in new)
    is_similar = _compare(text, [words[position]]) >= _MIN_SIMILARITY
    is_replacement = may_replace and (len(words) > 1 or is_similar)
    if position == 0:
        return [*new, *words[is_replacement:]]
    return [*words[: len(words) - is_replacement], *new]


def _apply_spelling(words: list[_Word], groups: Sequence[str], position: int | None) -> list[_Word]:
    """Replace the heard words that `groups` spell, or append a word that was only spelled."""
    letters = "".join(groups)
    candidates = [
        range(start, stop)
        for start, stop in combinations(range(len(words) + 1), 2)
        if stop - start <= min(_MAX_SPELLED_WORDS, len(letters) // 2)
        and not any(word.is_spelled for word in words[start:stop])
    ]
    scores = {span: _compare(letters, words[span.start : span.stop]) for span in candidates}
    best = max(scores, key=scores.__getitem__, default=range(len(words), len(words)))
    group_scores = [_compare(group, [word]) for group in groups for word in words]
    if len(groups) > 1 and max(group_scores, default=100) >= scores.get(best, 0):
        for group in groups:
            words = _apply_spelling(words, [group], None)
        return words
    if any(word.is_spelled and _compare(letters, [word]) == 100 for word in words):
        return words
    if position is not None and words and scores.get(best, 0) < _MIN_SIMILARITY:
        new = [_Word(_capitalise(letters), is_spelled=True)]
        return _place_words(words, new, position, may_replace=len(words) > 1)
    spelled = _divide_letters(letters, words[best.start : best.stop] or [_Word("")])
    return [*words[: best.start], *spelled, *words[best.stop :]]


def _divide_letters(letters: str, heard: Sequence[_Word]) -> list[_Word]:
    """Divide `letters` into the words most like `heard`. A word that matches keeps its case."""
    divisions = (
        [letters[start:stop] for start, stop in pairwise((0, *cuts, len(letters)))]
        for cuts in combinations(range(1, len(letters)), len(heard) - 1)
    )
    pairs = max(
        (list(zip(division, heard, strict=True)) for division in divisions),
        key=lambda pairs: sum(_compare(text, [word]) for text, word in pairs),
    )
    return [
        _Word(word.text if _compare(text, [word]) == 100 else _capitalise(text), is_spelled=True)
        for text, word in pairs
    ]


def _apply_hint(words: list[_Word], letter: str) -> list[_Word]:
    """Apply "Carl with a K" or "Sara with an H" to the first word that it fits."""
    for index, word in enumerate(words):
        text = word.text.lower()
        if letter not in text[1:] and re.search("ah$|[^aeiouy]e$", text + letter):
            text += letter
        elif letter in text:
            break
        else:
            text = text.replace(_HOMOPHONE_LETTERS.get(letter, letter), letter, 1)
        if text != word.text.lower():
            return [*words[:index], _Word(_capitalise(text), is_spelled=True), *words[index + 1 :]]
    return words


def _compare(text: str, words: Sequence[_Word]) -> float:
    other = "".join(word.text for word in words)
    return fuzz.ratio(text, other, processor=lambda one: re.sub(r"\W", "", one.lower()))


def _capitalise(text: str) -> str:
    """Keep any case that the transcript has. Two letters with no vowel are initials."""
    if re.fullmatch(r"(?i)(?!mr|ms|dr|jr|sr|ng)[^aeiouy\W]\.?[^aeiouy\W]", text):
        return text.upper().replace(".", "")
    return text.title() if text.islower() or (text.isupper() and len(text) > 3) else text
