"""Parses a turn, with each field's own parser."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from voice.forms.cancellation import classify_cancel_answer
from voice.forms.fields.compound import CompoundField
from voice.forms.fields.text import ChoiceField
from voice.forms.form import Form
from voice.forms.intents import (
    EXPLICIT_PATTERNS,
    INTENT_PATTERNS,
    UNAVAILABLE_PATTERN,
    is_explicit_request,
    is_intent_meant,
)
from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.parse_result import Answer, Cue, ParseContext, ParseResult
from voice.forms.reading import Slot, TurnReading
from voice.forms.spec import FieldSpec
from voice.spoken.answers import NEGATIVE_IDIOM, yes_or_no
from voice.spoken.numbers import fold_numbers
from voice.spoken.repairs import EXPLICIT_OBJECTION, FIELD_OBJECTION, HEDGE, PARTIAL_CORRECTION
from voice.spoken.tokens import Phrase, tokenise
from voice.spoken.words import STOP_WORDS, is_unfinished
from voice.turns.overlap import has_stop_word

_MAX_TOKENS = 400
"""Values are parsed from this many tokens at the end of a turn: over two minutes of speech."""
_NAMES_WRONG_FIELD = r"^(?:um |uh |its |just )*the \w+(?: \w+)?$|no|not"
_IS_RIGHT = r"(?:is |are )?(?:right|correct|fine|good|okay)(?! (?:by|next))"
_REMARK = r"(?:you can )?(?:call|reach|text) me (?:there|here)"
"""After a yes, this does not qualify it."""
_NUMBER_IDIOM = (
    r"(?:the|that|this|right|correct) 1|10 4|100 percent|1 (?:sec|2nd|moment|more)"
    r"|\d+ (?:minutes?|hours?|times)|thanks (?:a )?\d+"
)


@dataclass(frozen=True)
class TurnAnalysis:
    """The intermediate results of a parse, for the parser's hooks."""

    full_phrase: Phrase
    phrase: Phrase
    """The last `_MAX_TOKENS` tokens of `full_phrase`."""
    remainder: Phrase
    """`phrase`, with the words that gave values masked."""
    turn: ParseInput
    extractions: Mapping[str, Extraction]
    intents: frozenset[str]


class TurnParser:
    """An application extends the class attributes, and the methods under "Hooks"."""

    intent_patterns: ClassVar[Mapping[str, str]] = INTENT_PATTERNS
    explicit_patterns: ClassVar[Mapping[str, str]] = EXPLICIT_PATTERNS
    cue_patterns: ClassVar[Mapping[Cue, str]] = {
        "objection": EXPLICIT_OBJECTION,
        "ends_with_number": r"\d+$",
        "opens_with_wait": r"^(?:\S+ ){0,2}(?:wait|hold on|hang on)",
    }
    value_prefix_pattern: ClassVar[str] = r"area code|(?:my|phone) number is"
    """Matches the last words of a turn that a value must follow."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self._cue_order = sorted(form.fields, key=lambda spec: -spec.cue_priority)

    def parse(
        self, words: Sequence[str], context: ParseContext, reading: TurnReading | None = None
    ) -> ParseResult:
        """Parse `words` as the answer to `context.asked`. No input makes it raise.

        `reading` replaces the parser's own.
        """
        full_phrase = Phrase(tokenise(words))
        phrase = full_phrase.slice_tokens(-_MAX_TOKENS)
        context = _resolve_rejection(context, phrase)
        reading = reading or self.read_turn(words, context)
        # A remark is about no field, whatever words it shares with one.
        remarks = {index for slot in self._find_remarks(reading, context) for index in slot.words}
        statement = phrase.mask_words(remarks)
        named_field = self._find_named_field(statement, context)
        answer = yes_or_no(statement, strict=False)
        folded = Phrase(fold_numbers(statement.tokens))
        if reading.has_act("hold"):
            folded = folded.mask_matches(_NUMBER_IDIOM)
        turn = ParseInput(folded, context, words, named_field, answer, reading)
        reference, reference_words = self._parse_reference(turn) or (None, range(0))
        found = self._extract_fields(turn.mask_words(frozenset(reference_words)))
        remainder = statement.mask_words({i for one in found.values() for i in one.consumed_words})
        literal_words = {
            index
            for name, extraction in found.items()
            for index in self.form[name].get_literal_words(extraction, words)
        }
        intents = self._find_intents(phrase.mask_words(literal_words), turn)
        analysis = TurnAnalysis(full_phrase, phrase, remainder, turn, found, frozenset(intents))

        answered = found.get(context.asked or "")
        if answered and "cannot_say" in intents and self._is_fragment(answered):
            found = {name: one for name, one in found.items() if one is not answered}
        elif answered:
            intents -= {"cannot_say", "hold"}
        elif reference and context.asked not in self.form.specs:
            intents.discard("cannot_say")
        if found and not phrase.has_match("bye|goodbye"):
            intents.discard("goodbye")
        # Repeating the value that was read back is agreement, and proposes nothing.
        proposals = [
            one.proposal
            for name, one in found.items()
            if not (context.reading_back and one.proposal.value == context.known.get(name))
        ]
        result = ParseResult(
            proposals=tuple(sorted(proposals, key=lambda proposal: proposal.words.start)),
            answer=self._classify_answer(analysis),
            intents=frozenset(intents),
            explicit_intents=frozenset(
                intent
                for intent, pattern in self.explicit_patterns.items()
                if intent in intents and is_explicit_request(phrase, pattern)
            ),
            reading=replace(reading, acts={**dict.fromkeys(intents, 1.0), **reading.acts}),
            cues=self._find_cues(full_phrase.mask_words(remarks)),
            named_field=None if named_field in found or "cannot_say" in intents else named_field,
            named_part=self._find_named_part(statement),
            reference=reference,
            is_unfinished=is_unfinished(remainder)
            or remainder.matches_before(len(remainder), self.value_prefix_pattern),
            context=context,
        )
        return self._annotate_result(result, analysis)

    # Hooks

    def read_turn(self, words: Sequence[str], context: ParseContext) -> TurnReading:
        """Return a model's acts and slots. Without a model, patterns alone find both."""
        return TurnReading()

    def _find_remarks(self, reading: TurnReading, context: ParseContext) -> list[Slot]:
        """Return the slots that no field's parser may read."""
        return reading.find_slots("note", "question", role=None)

    def _parse_reference(self, turn: ParseInput) -> tuple[str, range] | None:
        """Return an earlier submission's identifier, and the indexes of its words."""
        return None

    def _annotate_result(self, result: ParseResult, analysis: TurnAnalysis) -> ParseResult:
        return result

    def _find_intents(self, phrase: Phrase, turn: ParseInput) -> set[str]:
        intents = {
            intent
            for intent, pattern in self.intent_patterns.items()
            if any(is_intent_meant(intent, phrase, match) for match in phrase.find(pattern))
        }
        if phrase.matches_whole("sorry|excuse me|im sorry") and phrase.tokens[-1].pause == "?":
            intents.add("repeat")
        if self._is_unavailable(phrase, turn.context):
            intents.add("cannot_say")
        return intents - {"cannot_say"} if "hold" in intents else intents

    def _is_unavailable(self, phrase: Phrase, context: ParseContext) -> bool:
        """Return whether the caller does not have the number or name that was asked for."""
        spec = self.form.specs.get(context.asked or "")
        if spec is None or isinstance(spec, CompoundField | ChoiceField):
            return False
        can_decline = spec.can_be_declined and not (context.reading_back or context.part)
        return (can_decline and is_bare_refusal(phrase)) or phrase.has_match(UNAVAILABLE_PATTERN)

    def _classify_answer(self, analysis: TurnAnalysis) -> Answer:
        context, remainder = analysis.turn.context, analysis.remainder
        if context.asked == "cancel":
            return classify_cancel_answer(analysis.phrase, analysis.intents)
        if not context.reading_back:
            return yes_or_no(analysis.phrase)
        if has_correction(analysis):
            return "no"
        # In "it's really cold, yeah" the yes may be about the remark, so a leading one stays.
        remarks = (match for match in remainder.find(_REMARK) if match.start)
        answer = yes_or_no(remainder.mask((match.start, match.stop) for match in remarks))
        if answer != "no" and offers_other_value(remainder):
            return "no"
        is_qualified = bool(analysis.intents & {"cancel", "change", "repeat", "hold"})
        return "unclear" if answer == "yes" and is_qualified else answer

    def _find_named_field(self, phrase: Phrase, context: ParseContext) -> str | None:
        """Return the field that the caller objects to or wants to change."""
        if not has_field_objection(phrase, context):
            return None
        mentions = [
            (match.start, spec.name)
            for spec in self.form.fields
            for match in phrase.find(spec.get_name_pattern())
            if not phrase.matches_after(match.stop, _IS_RIGHT)
        ]
        return min(mentions)[1] if mentions else None

    # Internals

    def _extract_fields(self, turn: ParseInput) -> dict[str, Extraction]:
        """Each parser sees only the words that earlier ones left, so the most certain run first."""
        fields = self.form.fields
        shared = {spec.name: spec.parse(turn) for spec in fields if spec.shares_words}
        ranked = sorted(fields, key=lambda spec: spec.get_parse_rank(turn))
        parsers = [
            *((spec.name, spec.parse_cued) for spec in self._cue_order),
            *((spec.name, spec.parse) for spec in ranked if not spec.shares_words),
        ]
        found: dict[str, Extraction | None] = {}
        for name, parse in parsers:
            if name not in found and (extraction := parse(turn)):
                found[name] = extraction
                turn = turn.mask_words(extraction.consumed_words)
        for spec in fields:
            if extraction := spec.parse_remainder(turn, found.get(spec.name)):
                found[spec.name] = extraction
        return {
            name: _mark_correction(self.form[name], extraction, turn.context)
            for name, extraction in (found | shared).items()
            if extraction
        }

    def _is_fragment(self, extraction: Extraction) -> bool:
        return self.form[extraction.proposal.field].is_fragment(extraction.proposal.value)

    def _find_cues(self, phrase: Phrase) -> frozenset[Cue]:
        cues = {cue for cue, pattern in self.cue_patterns.items() if phrase.has_match(pattern)}
        if has_stop_word(phrase.mask_matches(NEGATIVE_IDIOM).text):
            cues.add("stop_word")
        return frozenset(cues)

    def _find_named_part(self, phrase: Phrase) -> tuple[str, str] | None:
        named = [
            (spec.name, part)
            for spec in self.form.fields
            for part, pattern in spec.part_patterns.items()
            if phrase.has_match(pattern)
        ]
        return named[0] if len(named) == 1 else None


def has_correction(analysis: TurnAnalysis) -> bool:
    """Several fields can be read back together, so a correction to any of them is a no.

    So is an addition to the field in question, unless it comes with a yes.
    """
    context, is_yes = analysis.turn.context, analysis.turn.answer == "yes"
    return any(
        found.proposal.corrects
        or (
            not is_yes
            and found.proposal.value != context.known.get(name)
            and context.asked in (name, None)
        )
        for name, found in analysis.extractions.items()
    )


def offers_other_value(remainder: Phrase) -> bool:
    """A number or a name that no parser matched is still an objection."""
    if remainder.has_match("(?:did|do) you (?:say|mean)|was (?:that|it)|what|repeat|again"):
        return False
    phrase = Phrase(fold_numbers(remainder.tokens)).mask_matches(_NUMBER_IDIOM)
    denies_name = any(match[1] not in STOP_WORDS for match in phrase.find(r"not (\w+)"))
    return (denies_name and not phrase.has_match(HEDGE)) or phrase.has_match(r"\d+")


def has_field_objection(phrase: Phrase, context: ParseContext) -> bool:
    return phrase.has_match(FIELD_OBJECTION) or (
        context.reading_back and phrase.has_match(_NAMES_WRONG_FIELD)
    )


def is_bare_refusal(phrase: Phrase) -> bool:
    return phrase.matches_whole(r"(?:no|nope|nah|none)(?: sorry| i dont| i cant)*")


def _resolve_rejection(context: ParseContext, phrase: Phrase) -> ParseContext:
    """A turn patches a rejected value only if it names a position. Otherwise it replaces it."""
    if not context.is_rejected:
        return context
    if phrase.has_match(PARTIAL_CORRECTION):
        return replace(context, reading_back=True, is_rejected=False)
    known = {name: value for name, value in context.known.items() if name != context.asked}
    return replace(context, known=known, is_rejected=False)


def _mark_correction(spec: FieldSpec[Any], found: Extraction, context: ParseContext) -> Extraction:
    known = context.known.get(spec.name)
    corrects = known is not None and spec.is_correction(known, found.proposal.value)
    return replace(found, proposal=replace(found.proposal, corrects=corrects))
