"""A field that is dictated character by character."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

from voice.forms.dictation import (
    find_cued_dictation,
    find_dictation_doubts,
    find_symbols,
    parse_field_dictation,
)
from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.parse_result import ParseContext, Proposal
from voice.forms.spec import RANK_ASKED_NAME, RANK_CORRECTED_CODE, FieldSpec
from voice.forms.topic import Question
from voice.hearing import Completeness, Dictated, Expectation, Word
from voice.spoken.dictation import CodeFormat, Dictation
from voice.spoken.normalise import normalise_identifier
from voice.spoken.saying import say_code
from voice.spoken.spelling import SPELLING_WORDS
from voice.spoken.tokens import Phrase

# Keys confirm a value with no read-back, so an accidental press must not be accepted.
_MIN_KEY_COUNT = 4
_CODE_KINDS = ("phone", "plate", "code")
"""A model confuses these kinds of slot, so a cue or a question overrules it."""
_MIN_OVERRULING_PROBABILITY = 0.8
"""For a slot of another kind to overrule a cue, a read-back or an objection."""
_BARE_CORRECTION = r"(?:no|nope)(?: (?:no|\d+|oh))+"
_AGREEMENT = r"^10 4(?! \d)|100 percent"
_FRAGMENT_KINDS = ("number", "spelling")


@dataclass(frozen=True, kw_only=True, eq=False)
class CodeField(FieldSpec[str]):
    """The value is capitals and digits."""

    is_code: ClassVar[bool] = True

    length: int | tuple[int, int]
    """The exact length, or a pair: the minimum typical length and the maximum length."""
    has_letters: bool = False
    slot_kind: str = "code"
    """The kind of the slots in which a model marks the value."""
    cue_pattern: str = ""
    """Announces the value when another question was asked. Default: the field's name."""
    min_cued_length: int = 4
    part_questions: Mapping[str, Sequence[str]] = field(
        default_factory=lambda: {"digits": ("And the rest of the number?",)}
    )
    # Each digit is then one token, and can have a confidence of its own.
    stt_prompt: str = "What's the number? 4 1 7 2 2 0 9 6 8 3"

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.length, int) and not self.has_letters:
            object.__setattr__(self, "key_count", self.length)

    @cached_property
    def code_format(self) -> CodeFormat:
        min_length, max_length = (self.length,) * 2 if isinstance(self.length, int) else self.length
        return CodeFormat(max_length=max_length, min_complete_length=min_length)

    @property
    def can_resemble_phone_number(self) -> bool:
        return super().can_resemble_phone_number or self.code_format.max_length >= 10

    def parse(self, turn: ParseInput) -> Extraction | None:
        return self.parse_phrase(turn, self.mask_other_slots(turn), range(0), is_cued=False)

    def parse_cued(self, turn: ParseInput) -> Extraction | None:
        phrase = self.mask_other_slots(turn, is_cued=True)
        if turn.is_asked(self.name) or not (cued := self.find_cue(phrase)):
            return None
        found = self.parse_phrase(turn, *cued, is_cued=True)
        return found if found and len(str(found.proposal.value)) >= self.min_cued_length else None

    def mask_other_slots(self, turn: ParseInput, *, is_cued: bool = False) -> Phrase:
        """Return the turn's phrase without the digits of other things, such as a house number."""
        reading = turn.reading
        if turn.is_asked(self.name) and not turn.context.reading_back:
            # Whatever the model takes them for, the characters answer the question.
            own_starts = {slot.words.start for slot in reading.find_slots(self.slot_kind)}
            masked = [
                slot
                for slot in reading.slots
                if own_starts and slot.role == "other"
                # A model sometimes cuts the first character or group off a dictation.
                if not (slot.kind == self.slot_kind and slot.words.stop in own_starts)
            ]
        elif turn.phrase.matches_whole(_BARE_CORRECTION):
            masked = []  # no word shows what the digits are, so the model has guessed
        else:
            is_named = is_cued or turn.is_expected(self.name)
            kinds = (self.slot_kind, *_FRAGMENT_KINDS, *(_CODE_KINDS if is_named else ()))
            min_probability = _MIN_OVERRULING_PROBABILITY if is_named else 0
            masked = [
                slot
                for slot in reading.slots
                if slot.role == "other"
                or (slot.kind not in kinds and slot.probability >= min_probability)
            ]
        phrase = turn.phrase.mask_words({index for slot in masked for index in slot.words})
        return phrase.mask_matches(_AGREEMENT) if reading.has_act("yes") else phrase

    def find_cue(self, phrase: Phrase) -> tuple[Phrase, range] | None:
        pattern = self.cue_pattern or self.get_name_pattern()
        return find_cued_dictation(phrase, pattern, letters=self.has_letters)

    def parse_phrase(
        self, turn: ParseInput, phrase: Phrase, cue: range, *, is_cued: bool
    ) -> Extraction | None:
        dictation = self.parse_dictation(turn, phrase, is_cued=is_cued)
        if dictation is None or len(dictation.text) > self.code_format.max_length:
            return None
        # Where there is no question to tell them apart, an "oh" that was not spelled is a zero.
        if "letter_or_zero" not in self.part_questions and any(
            symbol.kind == "oh" for symbol in dictation.symbols
        ):
            dictation = replace(dictation, text=dictation.text.replace("O", "0"))
        is_unusual = (
            not self.key_count and len(dictation.text) < self.code_format.min_complete_length
        )
        return self.make_extraction(turn, dictation.text, phrase, dictation, cue, is_unusual)

    def parse_dictation(
        self, turn: ParseInput, phrase: Phrase, *, is_cued: bool
    ) -> Dictation | None:
        return parse_field_dictation(
            turn, self.name, phrase, self.code_format, letters=self.has_letters, is_cued=is_cued
        )

    def make_extraction(
        self,
        turn: ParseInput,
        value: str,
        phrase: Phrase,
        dictation: Dictation,
        cue: range,
        is_unusual: bool,
    ) -> Extraction:
        doubts = list(find_dictation_doubts(dictation))
        if is_unusual:
            doubts.append("unusual")
        words = phrase.get_word_indexes(dictation.symbols[0].start, dictation.symbols[-1].stop)
        return turn.make_extraction(self.name, value, [words], doubts, cues=[cue])

    def get_parse_rank(self, turn: ParseInput) -> int:
        if self.name == turn.context.recent and turn.is_correcting(self.name):
            return RANK_CORRECTED_CODE
        if turn.is_asked(self.name) and self._is_whole_turn(turn):
            return RANK_ASKED_NAME
        return super().get_parse_rank(turn)

    def _is_whole_turn(self, turn: ParseInput) -> bool:
        """Return whether each slot is dictated, as is the "house number" of "366 Yankee Mike"."""
        symbols = find_symbols(turn.phrase, letters=self.has_letters)
        dictated = {i for s in symbols for i in turn.phrase.get_word_indexes(s.start, s.stop)}
        return (
            bool(turn.reading.find_slots(self.slot_kind))
            and sum(len(symbol.text) for symbol in symbols) <= self.code_format.max_length
            and all(dictated.issuperset(slot.words) for slot in turn.reading.slots)
        )

    def is_fragment(self, value: str) -> bool:
        return len(value) < self.code_format.min_complete_length

    def normalise(self, arguments: Mapping[str, str], context: ParseContext) -> str | None:
        code = re.sub(r"[\W_]", "", normalise_identifier(arguments.get("value", ""))).upper()
        characters = "[A-Z0-9]" if self.has_letters else "[0-9]"
        return (
            code if re.fullmatch(f"{characters}{{1,{self.code_format.max_length}}}", code) else None
        )

    def get_missing_parts(self, value: str) -> tuple[str, ...]:
        return ("digits",) if isinstance(self.length, int) and self.is_fragment(value) else ()

    def parse_keys(
        self, digits: str, question: Question, known: str | None
    ) -> str | Proposal | None:
        min_length = self.length if isinstance(self.length, int) else _MIN_KEY_COUNT
        return digits if min_length <= len(digits) <= self.code_format.max_length else None

    def get_keypad_parts(
        self, old: str | None, new: str, words: Sequence[Word]
    ) -> list[str | None]:
        return [] if self.has_letters else [None]

    def get_default_questions(self) -> Sequence[str]:
        label = self.label.lower()
        if self.has_letters:
            retries = [f"Please spell the {label} with words, like B as in bravo."]
        else:
            retries = [
                f"Please say the {label} one digit at a time.",
                f"Please enter the {label} on your keypad, then pound, or say it slowly.",
            ]
        return [*super().get_default_questions(), *retries]

    def get_expectation(self, question: Question, value: str | None) -> Expectation:
        pattern = ""
        if isinstance(self.length, int) and not question.is_choice:
            offset = question.recheck.offset if question.recheck else 0
            given_count = len(value or "") if question.part == "digits" else offset
            pattern = self.get_whole_pattern(self.length)
            pattern += f"|.{{{self.length - given_count}}}" if 0 < given_count < self.length else ""
        dictation: Dictated = "characters" if self.has_letters else "digits"
        names = SPELLING_WORDS if self.has_letters and question.is_retry else ()
        return Expectation(self.get_stt_prompt(question, value), dictation, pattern, names)

    def get_whole_pattern(self, length: int) -> str:
        return f".{{{length}}}"

    def judge_value(self, value: str, question: Question) -> Completeness:
        is_exact = isinstance(self.length, int)
        return super().judge_value(value, question) if is_exact else "unsure"

    def say_value(self, value: str, *, disambiguate: bool) -> str:
        return say_code(value, disambiguate=disambiguate)
