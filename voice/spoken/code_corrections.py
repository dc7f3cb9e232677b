"""Find corrections of part of a code in free speech: "sorry, it ends in three, not two"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from voice.spoken.corrections import find_request_starts
from voice.spoken.dates import match_dates
from voice.spoken.dictation import (
    has_position_reference,
    infer_code_format,
    mask_position_references,
    parse_dictation,
)
from voice.spoken.repairs import REPAIR, is_rejected
from voice.spoken.spelling import Symbol, read_symbols
from voice.spoken.tokens import Phrase, make_vocabulary
from voice.spoken.words import STOP_WORDS

_MIN_CODE_LENGTH = 3
# A shorter code within an edit may be a fragment of another.
_MIN_COMPLETE_LENGTH = 5
_EDITING_WORDS = STOP_WORDS | make_vocabulary("""
    ends ending starts starting begins beginning final middle digit digits letter letters numbers
    character characters area code correction mistake misspoke 1st 2nd 3rd 4th 5th 6th 7th 8th 9th
    """)


@dataclass(frozen=True)
class Code:
    text: str
    words: range


@dataclass(frozen=True)
class CodeEdit:
    """A clause that may correct part of an earlier code."""

    phrase: Phrase
    symbols: Sequence[Symbol]

    @property
    def words(self) -> range:
        return self.phrase.get_word_indexes(0, len(self.phrase))

    @property
    def rejected_texts(self) -> list[str]:
        return [symbol.text for symbol in self.symbols if is_rejected(self.phrase, symbol.start)]

    @property
    def has_position(self) -> bool:
        return has_position_reference(self.phrase)

    @property
    def has_other_subject(self) -> bool:
        """True if a word may name something other than the code: "three nights, not two"."""
        spans = [(symbol.start, symbol.stop) for symbol in self.symbols]
        remaining = mask_position_references(self.phrase).mask(spans)
        return any(token.text not in _EDITING_WORDS for token in remaining.tokens)

    @property
    def has_cue(self) -> bool:
        return self.phrase.has_match(REPAIR) or bool(self.rejected_texts)

    @property
    def is_explicit(self) -> bool:
        """True if the edit names a position, or the characters that it replaces."""
        return self.has_position or 0 < len(self.rejected_texts) < len(self.symbols)

    def fits(self, code: str) -> bool:
        """Return whether the edit is shorter than `code`, and rejects only characters of it."""
        rejected = self.rejected_texts
        length = sum(len(symbol.text) for symbol in self.symbols) - len("".join(rejected))
        return length < len(code) - 1 and all(text in code for text in rejected)

    def apply_to(self, code: str) -> str | None:
        """Return the corrected `code`, or None if the edit is ambiguous or does not fit it."""
        code_format = infer_code_format(code)
        symbols = self.symbols
        if code.isdigit() and all(
            s.text.isdigit() or s.is_ambiguous or s.kind == "oh" for s in symbols
        ):
            symbols = read_symbols(mask_position_references(self.phrase), letters=False)
        dictation = parse_dictation(
            self.phrase, symbols, code_format, known_code=code, correcting=True
        )
        return dictation.text if dictation else None


def find_codes(phrase: Phrase) -> list[Code]:
    """Return each run of written digits, with any attached letters, that is not a date."""
    dates = [(date.start, date.stop) for date in match_dates(phrase) if date.stop - date.start > 1]
    phrase = phrase.mask(dates)
    starts = [index for index, token in enumerate(phrase.tokens) if not token.is_attached]
    spans: list[tuple[int, int]] = []
    for start, stop in pairwise([*starts, len(phrase)]):
        if not phrase.slice_tokens(start, stop).has_match(r"\d+") or phrase.slice_tokens(
            start, stop
        ).has_match("[a-z]{5,}"):
            continue
        if spans and spans[-1][1] == start and _continues_code(phrase, start, stop):
            start = spans.pop()[0]
        spans.append((start, stop))
    codes = [Code(_join_code(phrase, *span), phrase.get_word_indexes(*span)) for span in spans]
    return [code for code in codes if len(code.text) >= _MIN_CODE_LENGTH]


def find_code_edits(phrase: Phrase) -> Iterator[CodeEdit]:
    """Yield each clause of a turn that has dictated symbols, and a cue or a position."""
    cues = [cue.start for cue in phrase.find(REPAIR) if _starts_edit(phrase, cue.start)]
    code_stops = {c.words.stop for c in find_codes(phrase) if len(c.text) >= _MIN_COMPLETE_LENGTH}
    after_codes = [
        i for i, t in enumerate(phrase.tokens) if t.first_word in code_stops and not t.is_attached
    ]
    starts = {*find_request_starts(phrase), *cues, *after_codes}
    for start, stop in pairwise(sorted({*starts, len(phrase)})):
        clause = phrase.slice_tokens(start, stop)
        edit = CodeEdit(clause, read_symbols(mask_position_references(clause), letters=True))
        if edit.symbols and (edit.has_cue or (edit.has_position and not edit.has_other_subject)):
            yield edit


def _starts_edit(phrase: Phrase, index: int) -> bool:
    """In "the last digit should be three", the cue does not start a new clause."""
    return not phrase.matches_after(
        index, "should be|instead|rather|wrong"
    ) and not phrase.matches_before(index, "is")


def _continues_code(phrase: Phrase, start: int, stop: int) -> bool:
    """A comma joins the groups of "202, 555, 0147", and separates "214, 3 nights"."""
    pause = phrase.tokens[start - 1].pause
    return pause in ("", ",") and len(_join_code(phrase, start, stop)) >= _MIN_CODE_LENGTH


def _join_code(phrase: Phrase, start: int, stop: int) -> str:
    return re.sub(r"[\W_]", "", phrase.slice_tokens(start, stop).text).upper()
