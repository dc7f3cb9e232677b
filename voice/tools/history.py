"""The caller's transcript: which words state a value, and which were retracted or disputed."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from voice.hearing import Utterance, Word
from voice.spoken.code_corrections import Code, CodeEdit, find_code_edits, find_codes
from voice.spoken.corrections import (
    Correction,
    awaits_correction,
    find_corrections,
    find_request_starts,
)
from voice.spoken.dates import SpokenDate, find_dates
from voice.spoken.grounding import Mention, find_mention, has_doubtful_century
from voice.spoken.normalise import get_latest_year
from voice.spoken.tokens import Phrase
from voice.tools.code_fragments import is_code_fragment
from voice.tools.transcript import to_phrase

_MAX_RECENT_WORDS = 400
_MAX_EDIT_TARGETS = 8
_NUMERIC_CODE = re.compile(r"\+?(?:[ ()-]*\d){3,}")


@dataclass(frozen=True)
class _EditedCode(Code):
    """A code that was never said whole. `words` are those of the edit."""

    source_words: frozenset[int]
    """The words of the original code and of every edit to it."""


@dataclass(frozen=True)
class _CodeCorrection(Correction):
    old_code: str
    new_code: str


class TranscriptHistory:
    """Every index that this class takes or returns is an index into `words`."""

    def __init__(self) -> None:
        self.words: list[Word] = []
        self.corrections: list[Correction] = []
        self.turn = Phrase(())
        """The latest turn, joined to the previous one if that ended with "no, wait"."""
        self.turn_start = 0
        self._previous_start = 0
        self._recent = Phrase(())
        self._edited_codes: list[_EditedCode] = []
        self._disputed_words: set[int] = set()
        self._mentions: dict[tuple[str, float], Mention] = {}

    def add(self, utterance: Utterance) -> None:
        if not awaits_correction(self.turn):
            self._previous_start, self.turn_start = self.turn_start, len(self.words)
        self.words += utterance.words
        if self.words and self.words[-1].text[-1].isalnum():
            self.words[-1] = replace(self.words[-1], text=self.words[-1].text + ".")
        self._recent = self._get_phrase(max(0, len(self.words) - _MAX_RECENT_WORDS))
        self.turn = self._get_phrase(self.turn_start)
        self._mentions.clear()
        edits = [found for edit in find_code_edits(self.turn) if (found := self._apply_edit(edit))]
        edit_words = {index for correction in edits for index in correction.new}
        both_turns = self._get_phrase(self._previous_start)
        self.corrections += edits + [
            correction
            for correction in find_corrections(both_turns, len(both_turns) - len(self.turn))
            if edit_words.isdisjoint(correction.new)
        ]

    def find_mention(self, value: Any, before: float = math.inf) -> Mention:
        """Return the last mention of `value` among the words whose index is below `before`."""
        key = (repr(value), before)
        if key not in self._mentions:
            phrase = Phrase(token for token in self._recent.tokens if token.first_word < before)
            self._mentions[key] = find_mention(value, phrase)
        mention = self._mentions[key]
        for code in reversed(self._edited_codes):
            is_latest = not mention.is_whole or max(mention.words) < code.words.start
            if code.text == str(value).upper() and code.words.start < before and is_latest:
                return Mention(code.source_words, is_whole=True)
        return mention

    def get_words_of(self, values: Iterable[Any]) -> set[int]:
        return {index for value in values for index in self.find_mention(value).words}

    def is_code_fragment(self, value: Any, *, is_identifier: bool) -> bool:
        """Return whether the last mention of `value` is only part of a dictated code."""
        if not (is_identifier or _NUMERIC_CODE.fullmatch(str(value))):
            return False
        mention = self.find_mention(value)
        return mention.is_whole and is_code_fragment(
            self._recent, mention.words, letters=is_identifier
        )

    def has_doubtful_century(self, value: Any) -> bool:
        return has_doubtful_century(value, self._recent)

    def get_codes(self) -> list[Code]:
        """Return the codes that the caller has said or edited and not retracted, oldest first."""
        codes = sorted([*find_codes(self._recent), *self._edited_codes], key=lambda c: c.words.stop)
        latest = sorted({code.text: code for code in codes}.values(), key=lambda c: c.words.stop)
        retracted = {index for correction in self.corrections for index in correction.old}
        return [code for code in latest if retracted.isdisjoint(code.words)]

    def find_date(self, month: int, day: int) -> SpokenDate | None:
        dates = find_dates(self._recent, latest_year=get_latest_year())
        matching = [date for date in dates if (date.month, date.day) == (month, day)]
        return matching[-1] if matching else None

    def dispute(self, values: Iterable[Any]) -> None:
        """Mark the last mentions of `values` as unreliable. A later mention is not affected."""
        self._disputed_words |= self.get_words_of(values)

    def is_disputed(self, mention: Mention) -> bool:
        return not self._disputed_words.isdisjoint(mention.words)

    def is_in_latest_turn(self, mention: Mention) -> bool:
        return any(index >= self.turn_start for index in mention.words)

    def find_retraction(self, values: Sequence[Any], before: float = math.inf) -> Correction | None:
        """Return a correction whose old words `values` use, and whose new words they do not.

        `before` is the word count at the time when `values` were chosen.
        """
        if not self.corrections:
            return None
        mentions = [self.find_mention(value, before).words for value in values]
        latest_words = self.get_words_of(values)
        for correction in reversed(self.corrections):
            retracted = [not words.isdisjoint(correction.old) for words in mentions]
            if any(retracted) and latest_words.isdisjoint(correction.new):
                start = self._get_request_start(correction.old.start)
                # The same number may also occur in an earlier request, where it is still valid.
                is_in_earlier_request = not all(retracted) and all(
                    self.find_mention(value, start).is_whole for value in values
                )
                if not is_in_earlier_request:
                    return correction
        return None

    def get_correction_texts(self, correction: Correction) -> tuple[str, str]:
        """Return the retracted text and its replacement."""
        if isinstance(correction, _CodeCorrection):
            return correction.old_code, correction.new_code
        return self._join(correction.old).strip(".,?!"), self._join(correction.new).strip(".,?!")

    def get_corrected_text(self, span: range) -> str:
        """Return the words in `span`, with retracted words replaced by their corrections."""
        words = [(index, self.words[index].text) for index in span]
        for correction in self.corrections:
            replacement = (
                [(correction.new.start, correction.new_code)]
                if isinstance(correction, _CodeCorrection)
                else [(index, self.words[index].text) for index in correction.new]
            )
            words = [
                (index, text)
                for word in words
                for index, text in (replacement if word[0] == correction.old.start else [word])
                if index not in correction.old
            ]
        return " ".join(text for _, text in words)

    def _apply_edit(self, edit: CodeEdit) -> Correction | None:
        """Record each code that `edit` could produce. Return a correction if it is unambiguous."""
        codes = [code for code in self.get_codes() if code.words.stop <= edit.words.start]
        targets = {
            c: edit.apply_to(c.text) for c in codes[-_MAX_EDIT_TARGETS:] if edit.fits(c.text)
        }
        # After "two bottles", "three, not two" corrects the quantity.
        may_correct_number = not edit.has_position and any(
            self.find_mention(text, edit.words.start).is_whole for text in edit.rejected_texts
        )
        is_explicit = edit.is_explicit and not may_correct_number
        corrections = []
        for code, new_text in targets.items():
            if new_text == code.text:
                continue
            words = code.source_words if isinstance(code, _EditedCode) else frozenset(code.words)
            if is_explicit:
                self._disputed_words |= words
            if new_text:
                # Disputing the edit's cue makes the new code doubtful, and not the old one.
                self._disputed_words.add(edit.words.start)
                self._edited_codes.append(
                    _EditedCode(new_text, edit.words, words | set(edit.words))
                )
                corrections.append(_CodeCorrection(code.words, edit.words, code.text, new_text))
        is_certain = is_explicit and edit.has_cue and not edit.has_other_subject
        return corrections[0] if is_certain and len(corrections) == 1 else None

    def _get_phrase(self, start: int) -> Phrase:
        tokens = to_phrase(self.words[start:]).tokens
        return Phrase(
            replace(t, first_word=t.first_word + start, last_word=t.last_word + start)
            for t in tokens
        )

    def _join(self, indexes: Iterable[int]) -> str:
        return " ".join(self.words[index].text for index in indexes)

    def _get_request_start(self, index: int) -> int:
        starts = (
            self._recent.tokens[start].first_word for start in find_request_starts(self._recent)
        )
        return max((start for start in starts if start <= index), default=0)
