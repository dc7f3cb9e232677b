"""Extends the form engine's parser with the learned reader, danger, notes and references."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import ClassVar

from dispatch.fields.suggestions import SUGGESTION_PREFIX
from dispatch.nlu import answers, intents
from dispatch.nlu.danger import assess_danger
from dispatch.nlu.model.labels import LOCATION_KINDS
from dispatch.nlu.model.reader import read_turn
from dispatch.nlu.notes import ACCESS_KINDS, find_notes
from voice.forms.dictation import find_cued_dictation, find_symbols
from voice.forms.parse_input import ParseInput
from voice.forms.parse_result import Answer, Cue, ParseContext, ParseResult
from voice.forms.parser import TurnAnalysis, TurnParser, has_field_objection, is_bare_refusal
from voice.forms.reading import Slot, TurnReading
from voice.spoken.answers import yes_or_no
from voice.spoken.dictation import CodeFormat, parse_dictation
from voice.spoken.tokens import Phrase

REFERENCE_FORMAT = CodeFormat(max_length=6, min_complete_length=6, groups=(3, 3))
_REFERENCE_CUE = r"(?:reference|confirmation|request|job|case|ticket)(?: (?:numbers?|code|id))?"
_SAFETY_WORD = r"safe|fine|okay|ok|good|alright|all right|hurt|injured|injuries|traffic"
_YES_OR_NO_TOPICS = (
    "safety", "tow", "anything_else", "offer_person", "special_vehicle", "needs_help",
)  # fmt: skip
_TRAINED_FIELDS = frozenset(
    {
        "callback",
        "location",
        "problem",
        "service",
        "vehicle",
        "plate",
        "tow",
        "name",
        "member_number",
    }
)
_FIELDS_WITH_ASKED_PARTS = ("location", "vehicle", "tow")


class RoadsideParser(TurnParser):
    explicit_patterns = intents.EXPLICIT_PATTERNS
    cue_patterns: ClassVar[Mapping[Cue, str]] = {
        **TurnParser.cue_patterns,
        "objection": TurnParser.cue_patterns["objection"] + r"|not where|other side"
        r"|wrong (?:place|spot|side|way|direction|exit|road|location|address|mile)",
        "may_continue": "the (?:left|right)$",
    }
    value_prefix_pattern = (
        rf"{TurnParser.value_prefix_pattern}|plate number is|marker|mile"
        r"|(?<!the )(?<!an )(?<!wrong )(?<!next )(?<!last )(?<!which )(?<!what )exit"
        r"|(?<!the )route|(?<!the )interstate|going|heading|headed|corner of|on i"
    )

    def read_turn(self, words: Sequence[str], context: ParseContext) -> TurnReading:
        # "Did you say Knoxville?" is answered as a read-back is.
        if context.reading_back or (context.part or "").startswith(SUGGESTION_PREFIX):
            question = f"read_back.{context.asked or 'location'}"
        elif context.part and context.asked in _FIELDS_WITH_ASKED_PARTS:
            question = f"{context.asked}.{context.part}"
        else:
            question = context.asked or "anything_else"
        reading = read_turn(question, _abbreviate_spelling_words(words))
        # The model knows nothing of a field that a deployment adds, so that field's parser decides.
        is_added = context.asked in self.form.specs and context.asked not in _TRAINED_FIELDS
        slots = tuple(
            slot
            for slot in reading.slots
            if slot.kind not in self.form.specs.keys() - _TRAINED_FIELDS
            and (slot.kind == "question" or not is_added)
        )
        return replace(reading, slots=slots)

    def _find_remarks(self, reading: TurnReading, context: ParseContext) -> list[Slot]:
        """Access details are notes once the location is agreed, so that they do not reopen it."""
        if context.part == "people":
            return reading.find_slots("question", role=None)  # a list of passengers is the answer
        is_agreed = "location" in context.confirmed or (
            context.reading_back and context.asked == "location" and reading.has_act("yes")
        )
        slots = reading.find_slots(*LOCATION_KINDS)
        is_only_access = is_agreed and all(slot.kind in ACCESS_KINDS for slot in slots)
        return super()._find_remarks(reading, context) + (slots if is_only_access else [])

    def _parse_reference(self, turn: ParseInput) -> tuple[str, range] | None:
        phrase = turn.phrase
        if cued := find_cued_dictation(phrase, _REFERENCE_CUE, letters=False):
            phrase = cued[0]
        elif turn.context.asked != "reference":
            return None
        symbols = find_symbols(phrase, letters=False)
        dictation = parse_dictation(phrase, symbols, REFERENCE_FORMAT, correcting=False)
        if dictation is None or len(dictation.text) != REFERENCE_FORMAT.max_length:
            return None
        return dictation.text, phrase.get_word_indexes(
            dictation.symbols[0].start, dictation.symbols[-1].stop
        )

    def _annotate_result(self, result: ParseResult, analysis: TurnAnalysis) -> ParseResult:
        affirms_safety = analysis.turn.is_asked("safety") and result.answer == "yes"
        danger = assess_danger(
            analysis.full_phrase, analysis.turn.reading, affirms_safety=affirms_safety
        )
        # A bare no tells of danger only in answer to a question about it, which is handled below.
        if is_bare_refusal(analysis.phrase.drop_words(("thanks", "thank", "you"))):
            danger = None
        answer, cues = result.answer, result.cues
        if analysis.turn.is_asked("safety"):
            if answer == "no" and "wrong_number" in result.intents:
                answer = "unclear"
            elif answer == "no" and yes_or_no(analysis.remainder) == "no":
                danger = "stated"
            elif answer == "no":
                danger = danger or "suspected"
            answer = "no" if danger == "stated" else answer
            if answer == "yes" and analysis.phrase.has_match(_SAFETY_WORD):
                cues |= {"reassurance"}
        result = replace(
            result,
            answer=answer,
            cues=cues,
            danger=danger == "stated",
            is_danger_suspected=danger == "suspected",
        )
        return replace(result, notes=find_notes(analysis, result))

    def _find_intents(self, phrase: Phrase, turn: ParseInput) -> set[str]:
        return intents.find_intents(phrase, turn)

    def _classify_answer(self, analysis: TurnAnalysis) -> Answer:
        context = analysis.turn.context
        if "other_language" in analysis.intents and context.asked != "offer_person":
            return "unclear"  # the question was probably not understood
        if context.reading_back:
            return answers.classify_confirmation(analysis)
        if context.asked == "cancel":
            return answers.classify_cancellation(analysis, super()._classify_answer(analysis))
        if context.asked in _YES_OR_NO_TOPICS:
            return answers.classify_answer(analysis)
        return yes_or_no(analysis.turn.phrase)

    def _find_named_field(self, phrase: Phrase, context: ParseContext) -> str | None:
        is_closing = context.asked == "anything_else"
        names_number = is_closing and phrase.has_match("(?:the|that) number")
        fallback = "callback" if names_number and has_field_objection(phrase, context) else None
        return super()._find_named_field(phrase, context) or fallback


def _abbreviate_spelling_words(words: Sequence[str]) -> tuple[str, ...]:
    """The model takes "X-ray" for an injury. With no article before it, it is the letter."""
    return tuple(
        word if previous.lower() in ("a", "an") else re.sub(r"(?i)^x-?ray\b", "X", word)
        for previous, word in pairwise(("", *words))
    )
