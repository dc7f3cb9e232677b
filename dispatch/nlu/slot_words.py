"""Reads the words under a turn's slots."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from voice.forms.parse_input import ParseInput
from voice.forms.reading import Role, Slot
from voice.spoken.numbers import fold_numbers, join_numbers
from voice.spoken.tokens import MASK, Phrase, tokenise
from voice.spoken.words import STOP_WORDS

_PUNCTUATION = ' ,.;:!?"()'


def get_unconsumed_words(turn: ParseInput) -> set[int]:
    return {
        index
        for token in turn.phrase.tokens
        if token.text != MASK
        for index in range(token.first_word, token.last_word + 1)
    }


def find_unconsumed_slots(turn: ParseInput, *kinds: str, role: Role = "own") -> list[Slot]:
    """Return the slots of `kinds` that have a word which no other field has consumed.

    Those of one kind with no word or pause between them become one: "twenty", "nineteen".
    """
    unconsumed = get_unconsumed_words(turn)
    slots: list[Slot] = []
    for slot in turn.reading.find_slots(*kinds, role=role):
        if unconsumed.isdisjoint(slot.words):
            continue
        if (
            slots
            and slots[-1].kind == slot.kind
            and is_continued(turn, slots[-1].words, slot.words)
        ):
            slots[-1] = replace(slots[-1], words=range(slots[-1].words.start, slot.words.stop))
        else:
            slots.append(slot)
    return slots


def is_continued(turn: ParseInput, first: range, second: range) -> bool:
    """Return whether no word or pause separates the two spans."""
    return first.stop == second.start and not ends_clause(turn.words[first.stop - 1])


def ends_clause(word: str) -> bool:
    return word.endswith((",", ".", "?", "!", ";"))


def is_proper_noun(word: str) -> bool:
    """Return whether `word` is capitalised and, unless it is in capitals, not a stop word."""
    is_ordinary = re.sub(r"\W", "", word.lower()) in STOP_WORDS and not word[1:].isupper()
    return word[:1].isupper() and not is_ordinary


def make_phrase(turn: ParseInput, span: range) -> Phrase:
    """Tokenise `span` alone, so that no number in it is joined to one outside it."""
    return Phrase(fold_numbers(tokenise(turn.words[span.start : span.stop])))


def strip_punctuation(words: Iterable[str]) -> list[str]:
    return [stripped for word in words if (stripped := word.strip(_PUNCTUATION))]


def convert_spelled_numbers(words: Sequence[str]) -> list[str]:
    """Return `words` with each spelled number in digits, and all others as transcribed."""
    converted = list(words)
    for token in reversed(join_numbers(Phrase(fold_numbers(tokenise(words)))).tokens):
        is_name = token.raw.isalpha() and token.raw.istitle()  # "One Stop Auto"
        if token.is_number and token.raw[0].isalpha() and not (token.is_attached or is_name):
            last_word = words[token.last_word]
            punctuation = last_word[len(last_word.rstrip(_PUNCTUATION)) :]
            converted[token.first_word : token.last_word + 1] = [token.text + punctuation]
    return converted


def is_unlabelled(turn: ParseInput) -> bool:
    """Return whether the model found no act and no slot in the turn."""
    return not (turn.reading.slots or any(map(turn.reading.has_act, turn.reading.acts)))
