"""Rewrites a transcript so that it dictates another string of characters."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rapidfuzz.distance import Levenshtein

from voice.hearing import Dictated, Word
from voice.spoken.characters import extract_characters
from voice.spoken.words import get_trailing_punctuation, is_critical_word

_CHARACTER_S = 0.3
_TIME_TOLERANCE_S = 0.06
# The character model hears "3" in "street", so an ordinary word this certain is kept.
_MIN_KEPT_CONFIDENCE = 0.8


@dataclass(frozen=True)
class TimedCharacters:
    text: str
    times_s: Sequence[float]


class CharacterEditor:
    """Edits only the words that must change, so that Whisper's grouping and wording remain."""

    def __init__(self, words: Sequence[Word], dictation: Dictated) -> None:
        self._words = words
        self._dictation = dictation
        self._characters = self._extract_characters(words)
        self._word_indexes = [i for i, text in enumerate(self._characters) for _ in text]
        self.text = "".join(self._characters)

    def read_text(self, words: Sequence[Word]) -> str:
        return "".join(self._extract_characters(words))

    def rewrite(self, target: TimedCharacters) -> list[Word]:
        """The result lacks those characters of `target` that a confident ordinary word explains."""
        texts = [""] * len(self._words)
        inserted: list[list[Word]] = [[] for _ in range(len(self._words) + 1)]
        ends_s = [word.end_s for word in self._words]
        for character, time_s, index, is_inside in self._place_characters(target):
            if not is_inside:
                start_s = max(0, time_s - _CHARACTER_S / 2)
                inserted[index].append(Word(character, start_s, start_s + _CHARACTER_S, 1.0))
            elif self._characters[index] or _is_replaceable(self._words[index]):
                texts[index] += character
                ends_s[index] = max(ends_s[index], time_s + _CHARACTER_S / 2)
        rewritten: list[Word] = []
        is_changed = [*map(str.__ne__, texts, self._characters, strict=True), False]
        for index, (word, text) in enumerate(zip(self._words, texts, strict=True)):
            rewritten += inserted[index]
            # "Fifty" and "double" depend on the next word.
            depends_on_changed = (
                text and word.text.islower() and (is_changed[index + 1] or inserted[index + 1])
            )
            if not (is_changed[index] or depends_on_changed):
                rewritten.append(word)
            elif text:
                edited = _edit_word(word.text, text, "-" if self._dictation == "letters" else "")
                rewritten.append(replace(word, text=edited, end_s=ends_s[index]))
        return rewritten + inserted[-1]

    def _extract_characters(self, words: Sequence[Word]) -> list[str]:
        characters = extract_characters([word.text for word in words])
        is_numeric = self._dictation == "digits"
        return [text.replace("O", "0") if is_numeric else text for text in characters]

    def _place_characters(self, target: TimedCharacters) -> Iterator[tuple[str, float, int, bool]]:
        """Yield each character, its time, a word's index and whether it is in or before that."""
        for opcode in Levenshtein.opcodes(self.text, target.text):
            for position, index in enumerate(
                range(opcode.dest_start, opcode.dest_end), opcode.src_start
            ):
                character, time_s = target.text[index], target.times_s[index]
                if opcode.tag == "insert":
                    yield character, time_s, *self._locate_insertion(opcode.src_start, time_s)
                else:
                    yield character, time_s, self._word_indexes[position], True

    def _locate_insertion(self, position: int, time_s: float) -> tuple[int, bool]:
        previous, following = [-1, *self._word_indexes, len(self._words)][position : position + 2]
        if previous == following:
            return previous, True
        index = previous + 1
        while index < following and self._words[index].end_s + _TIME_TOLERANCE_S < time_s:
            index += 1
        if index < following and self._words[index].start_s - _TIME_TOLERANCE_S <= time_s:
            return index, True  # Whisper took the character for an ordinary word
        extends_group = index == previous + 1 > 0 and len(self._characters[previous]) > 1
        return (previous, True) if extends_group else (index, False)


def _is_replaceable(word: Word) -> bool:
    return word.confidence < _MIN_KEPT_CONFIDENCE and not is_critical_word(word.text)


def _edit_word(text: str, characters: str, separator: str) -> str:
    """Return `text` with `characters`, keeping what it can of the punctuation."""
    if text == text.upper() and len(re.findall("[A-Z0-9]", text)) == len(characters):
        replacements = iter(characters)
        return re.sub("[A-Z0-9]", lambda _: next(replacements), text)
    return separator.join(characters) + get_trailing_punctuation(text)
