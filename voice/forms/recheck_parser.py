"""Parses the answer to a recheck."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from voice.forms.dictation import find_symbols
from voice.forms.estimates import get_part, get_spoken_text, substitute_segment
from voice.forms.events import Recheck
from voice.forms.hearings import Parse, find_spoken_scope, set_known_value
from voice.forms.parse_result import ParseContext, ParseResult, Proposal
from voice.forms.reading import TurnReading
from voice.forms.rechecks import find_own_words, say_options
from voice.forms.rivals import Scope, find_changed_parts, get_whole_scope
from voice.forms.spec import FieldSpec
from voice.forms.values import CompoundValue, Value
from voice.spoken.numbers import fold_numbers, fold_text
from voice.spoken.text import say_text
from voice.spoken.tokens import Phrase, tokenise

_OPENING = (
    r"(?:(?:um|uh|well|okay|yes|yeah|no|sorry|(?:oh )?(?:the|its)|it|that|letter|digit"
    r"|(?:its|is|was|thats|i said|i meant?)(?: an?)?) )*"
)
_CLOSING = r"(?: (?:please|thanks|thank you|yes|yeah|you said))*"
_ORDINALS = (
    r"(?:1st|former)(?: (?:1|option|choice))?|(?:option|choice) 1",
    r"(?:2nd|latter|last)(?: (?:1|option|choice))?|(?:option|choice) 2",
)
_NEITHER = r"neither|none of (?:those|them|these)|both (?:are )?wrong|not either"
_SPELLING = r"[a-z](?: [a-z]){2,}"
_POSITION = r"not|isnt|instead|\d+(?:st|nd|rd|th)|last|ends|starts"


@dataclass(frozen=True)
class RecheckAnswer:
    proposal: Proposal
    """The field's whole value, with the answer in it."""
    scope: Scope
    is_selection: bool = False
    """It is one of the options that were offered."""


@dataclass(frozen=True)
class RecheckParser:
    spec: FieldSpec[Any]
    recheck: Recheck
    known: Value
    context: ParseContext
    parse: Parse
    _readings: dict[bool, TurnReading] = field(default_factory=dict)
    """The model's first reading of the turn, with and without `ParseContext.reading_back`."""

    def parse_value(self, texts: Sequence[str]) -> Value | None:
        return answer.proposal.value if (answer := self.parse_answer(texts)) else None

    def parse_answer(self, texts: Sequence[str]) -> RecheckAnswer | None:
        phrase = _fold_words(texts)
        if (option := self._match_option(phrase)) is not None:
            return substitute_option(self.spec, self.recheck, self.known, option, range(len(texts)))
        if self.spec.is_code:
            return self._parse_code(texts, phrase)
        return self._parse_part(texts)

    def apply_answer(self, texts: Sequence[str], result: ParseResult) -> ParseResult:
        """Return `result` with the answer in place of whatever else its words were parsed as."""
        answer = self.parse_answer(texts)
        if answer and "cannot_say" in result.intents and not answer.is_selection:
            answer = None
        if answer is None and not is_neither(texts):
            others = (p for p in result.proposals if p.field != self.spec.name)
            # The start of a dictation needs the time that the rest of it takes.
            is_started = self.spec.is_code and bool(
                find_symbols(_fold_words(texts), letters=not self.spec.key_count)
            )
            is_unfinished = result.is_unfinished or is_started
            return replace(result, proposals=tuple(others), is_unfinished=is_unfinished)
        used = set(answer.proposal.words if answer else range(len(texts)))
        proposals = [
            p for p in result.proposals if p.field != self.spec.name and used.isdisjoint(p.words)
        ]
        is_whole_turn = answer is not None and len(used) == len(texts) and answer.is_selection
        intents = frozenset() if is_whole_turn else result.intents - {"change", "cannot_say"}
        return replace(
            result,
            proposals=(*proposals, answer.proposal) if answer else tuple(proposals),
            answer="unclear",
            intents=intents,
            explicit_intents=result.explicit_intents & intents,
            notes=tuple(note for note in result.notes if used.isdisjoint(note)),
            cues=result.cues - {"objection", "stop_word", "ends_with_number"},
            named_field=None,
            named_part=None,
            is_unfinished=result.is_unfinished and not is_whole_turn,
        )

    def _match_option(self, phrase: Phrase) -> Any:
        """Return the option that the whole turn gives by its position, its name or its spelling."""
        options = self.recheck.options
        if not options:
            return None
        spoken_options = say_options(self.spec, self.recheck.part, options)
        forms = [
            _list_forms(str(option), spoken, say_text(own_words, disambiguate=True))
            for option, spoken, own_words in zip(
                options, spoken_options, find_own_words(options), strict=True
            )
        ]
        for index, option in enumerate(options):
            own_forms = "|".join([*(forms[index] - forms[1 - index]), _ORDINALS[index]])
            if phrase.matches_whole(f"{_OPENING}(?:{own_forms}){_CLOSING}"):
                return option
            # As a plain "no", this would exclude the other option too.
            if phrase.matches_whole(f"{_OPENING}not (?:the )?(?:{own_forms}){_CLOSING}"):
                return options[1 - index]
        return None

    def _parse_code(self, texts: Sequence[str], phrase: Phrase) -> RecheckAnswer | None:
        spec, recheck = self.spec, self.recheck
        code = get_spoken_text(spec, str(self.known))
        alone = self._parse_proposal(texts, None)
        spoken = get_spoken_text(spec, str(alone.value)) if alone else ""
        if alone and self._is_complete(alone.value) and len(spoken) > len(code) / 2 + 1:
            return RecheckAnswer(alone, get_whole_scope(spec, alone.value))
        if alone and recheck.offset and not recheck.options:
            is_tail = len(spoken) == len(code) - recheck.offset
            return (
                substitute_option(spec, recheck, self.known, spoken, alone.words)
                if is_tail
                else None
            )
        if recheck.options and not phrase.has_match(_POSITION):
            symbols = find_symbols(phrase, letters=not spec.key_count)
            text = "".join(symbol.text for symbol in symbols)
            # "B, bravo" gives the same character twice.
            text = next((o for o in map(str, recheck.options) if text == o * 2), text)
            if len(text) == len(str(recheck.options[0])):
                words = phrase.get_word_indexes(symbols[0].start, symbols[-1].stop)
                answer = substitute_option(spec, recheck, self.known, text, words)
                return answer if self._is_complete(answer.proposal.value) else None
        patch = self._parse_proposal(texts, self.known, reading_back=True)
        # With no position named, a few characters are a dictation that was cut off.
        if patch is None or not phrase.has_match(_POSITION) or not self._is_complete(patch.value):
            return None
        return RecheckAnswer(patch, find_spoken_scope(spec, self.known, patch.value, None))

    def _parse_part(self, texts: Sequence[str]) -> RecheckAnswer | None:
        known, part = self.known, self.recheck.part
        remainder = (
            known.model_copy(update={part: None}) if isinstance(known, CompoundValue) else None
        )
        if not part and self.recheck.is_spelled:
            proposal = self._parse_spelling(texts)
        else:
            proposal = self._parse_proposal(texts, remainder)
        is_given = proposal is not None and get_part(proposal.value, part) is not None
        # "No, I'm at exit 12" replaces a mile marker, and a spelling alone needs the known name.
        if not is_given and not (proposal and _fold_words(texts).has_match("^no")):
            proposal = self._parse_proposal(texts, known)
            is_given = bool(proposal) and _fold_words(texts).has_match(_SPELLING)
        if proposal is None:
            return None
        parts = list(map(str, get_whole_scope(self.spec, proposal.value)))
        scope = find_changed_parts(self.spec, known, proposal.value, parts)
        scope += [part] if is_given and part not in scope else []
        if not scope:
            return None
        if scope == [part]:
            # The question named the part, which the model does not know.
            proposal = replace(proposal, probability=1.0)
        is_selection = scope == [part] and get_part(proposal.value, part) in self.recheck.options
        return RecheckAnswer(proposal, scope, is_selection)

    def _parse_spelling(self, texts: Sequence[str]) -> Proposal | None:
        """A caller may spell one word of a name, which leaves the others as they are."""
        if patch := self._parse_proposal(texts, self.known, reading_back=True):
            return patch
        # There is no patch if the spelling agrees with the known value.
        proposal = self._parse_proposal(texts, None)
        if proposal is None or proposal.value == self.known:
            return proposal
        letters, known_letters = (
            "".join(filter(str.isalnum, str(value).casefold()))
            for value in (proposal.value, self.known)
        )
        return replace(proposal, value=self.known) if letters in known_letters else proposal

    def _parse_proposal(
        self, texts: Sequence[str], known: Value | None, *, reading_back: bool = False
    ) -> Proposal | None:
        context = set_known_value(self.context, self.spec, known)
        part = None if self.spec.is_code else self.spec.get_question_part(self.recheck.part)
        # With no recent field, a short answer cannot be parsed as a late addition to a code.
        context = replace(context, part=part, reading_back=reading_back, recent=None)
        result = self.parse(texts, context, self._readings.get(reading_back))
        self._readings.setdefault(reading_back, result.reading)
        return result.get_proposal(self.spec.name)

    def _is_complete(self, value: Value) -> bool:
        is_shortened = self.spec.is_fragment(value) and not self.spec.is_fragment(self.known)
        return not (is_shortened or self.spec.get_missing_parts(value))


def substitute_option(
    spec: FieldSpec[Any], recheck: Recheck, known: Value, option: Any, words: range
) -> RecheckAnswer:
    """Return the answer that puts `option` in place of what `recheck` asks about in `known`."""
    scope: Scope = [recheck.part]
    span = range(0)
    if spec.is_code:
        scope = span = range(recheck.offset, recheck.offset + len(option))
    value = substitute_segment(spec, known, recheck.part, span, option)
    return RecheckAnswer(Proposal(spec.name, value, words), scope, option in recheck.options)


def is_neither(texts: Sequence[str]) -> bool:
    return _fold_words(texts).has_match(_NEITHER)


def _fold_words(texts: Sequence[str]) -> Phrase:
    return Phrase(fold_numbers(tokenise(texts)))


def _list_forms(*wordings: str) -> set[str]:
    """Return the folded texts that give an option, as in "50", "5 0" and "50 5 0"."""
    texts = [
        text
        for wording in wordings
        for text in (
            wording,
            wording.replace(",", ""),
            *re.split(", | as in ", wording, maxsplit=1),
        )
    ]
    return {re.escape(fold_text(text).text) for text in texts} - {""}
