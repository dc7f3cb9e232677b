"""Fields whose value is words: the caller's own, or one of a list."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from voice.errors import UserError
from voice.forms.intents import INTENT_PATTERNS
from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.parse_result import ParseContext
from voice.forms.spec import RANK_ASKED_NAME, FieldSpec, Gating
from voice.forms.topic import Question
from voice.hearing import Completeness
from voice.prompt import Prompt
from voice.spoken.numbers import fold_text
from voice.spoken.repairs import is_denied, is_rejected
from voice.spoken.text import say_text
from voice.spoken.tokens import MASK, TokenMatch
from voice.spoken.words import FILLERS, STOP_WORDS

_LEADING_WORDS = FILLERS | {
    "its",
    "it",
    "is",
    "no",
    "nope",
    "oh",
    "well",
    "okay",
    "sorry",
    "actually",
}
_ANY_INTENT = "|".join(INTENT_PATTERNS.values())
_OVERRIDING_INTENT = "|".join(INTENT_PATTERNS[name] for name in ("cannot_say", "person", "cancel"))


@dataclass(frozen=True, kw_only=True, eq=False)
class TextField(FieldSpec[str]):
    """The value is the caller's answer to the field's question, word for word."""

    def parse(self, turn: ParseInput) -> Extraction | None:
        phrase, context = turn.phrase, turn.context
        # A leading "no" replaces the value being read back, and otherwise objects to an echo.
        is_correction = phrase.get_text(0) in ("no", "nope") and turn.named_field is None
        if not turn.is_asked(self.name) or is_correction != context.reading_back:
            return None
        content = phrase.mask_matches(_ANY_INTENT).drop_words(STOP_WORDS)
        if not len(content) or phrase.has_match(_OVERRIDING_INTENT):
            return None
        tokens = [token for token in phrase.tokens if token.text != MASK]
        while tokens[0].text in _LEADING_WORDS:
            del tokens[0]
        span = range(tokens[0].first_word, tokens[-1].last_word + 1)
        value = " ".join(turn.words[span.start : span.stop]).rstrip(".,!?")
        return turn.make_extraction(self.name, value, [span])

    def get_literal_words(self, found: Extraction, words: Sequence[str]) -> set[int]:
        return set(found.consumed_words)

    def get_parse_rank(self, turn: ParseInput) -> int:
        return RANK_ASKED_NAME if turn.is_asked(self.name) else super().get_parse_rank(turn)

    def normalise(self, arguments: Mapping[str, str], context: ParseContext) -> str | None:
        return arguments.get("value")

    def judge_value(self, value: str, question: Question) -> Completeness:
        return "unsure"

    def say_value(self, value: str, *, disambiguate: bool) -> str:
        return say_text(value)


@dataclass(frozen=True, kw_only=True, eq=False)
class NotesField(TextField):
    """What fits no other field, in the caller's words. Name it in `Form.notes_field`."""

    gating: Gating = "none"
    is_asked: bool = False
    is_read_back_if_doubtful: bool = False

    def parse(self, turn: ParseInput) -> Extraction | None:
        """The dialogue appends `ParseResult.notes` instead, since they answer no question."""
        return None

    def get_name_pattern(self) -> str:
        return "(?!)"


@dataclass(frozen=True)
class Choice:
    label: str
    spoken: str = ""
    """How the agent says it. Default: `label`."""
    pattern: str = ""
    """Matches the caller's words for it. Default: `label`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ChoiceField(FieldSpec[str]):
    """The value is a key of `choices`."""

    choices: Mapping[str, Choice]

    def parse(self, turn: ParseInput) -> Extraction | None:
        if not turn.is_expected(self.name):
            return None
        phrase = turn.phrase
        matches = [
            (match, key)
            for key, choice in self.choices.items()
            for match in phrase.find(choice.pattern or re.escape(fold_text(choice.label).text))
        ]
        # The "large" of "extra large" is not a separate mention.
        mentions = [
            (match.start, match.stop, key)
            for match, key in matches
            if not any(_is_inside(match, other) for other, _ in matches)
            and not (is_rejected(phrase, match.start) or is_denied(phrase, match.start))
            and not phrase.matches_before(match.start, "anything but|except|other than")
        ]
        if not mentions:
            return None
        start, stop, key = max(mentions)
        is_ambiguous = len({mention[2] for mention in mentions}) > 1
        words = phrase.get_word_indexes(start, stop)
        return turn.make_extraction(self.name, key, [words], ["hedged"] if is_ambiguous else [])

    def normalise(self, arguments: Mapping[str, str], context: ParseContext) -> str | None:
        key = arguments.get("value", "").lower().replace(" ", "_")
        return next((choice for choice in self.choices if choice.lower() == key), None)

    def validate(self, entered: object) -> str:
        if (key := self.require_text(entered)) not in self.choices:
            raise UserError(f"The {self.name} is one of: {', '.join(self.choices)}.")
        return key

    def judge_value(self, value: str, question: Question) -> Completeness:
        return "unsure"

    def say_value(self, value: str, *, disambiguate: bool) -> str:
        return self.choices[value].spoken or say_text(self.choices[value].label)

    def show_value(self, value: str) -> str:
        return self.choices[value].label

    def make_prompt(self, text: str) -> Prompt:
        return Prompt(text)


def _is_inside(match: TokenMatch, other: TokenMatch) -> bool:
    is_longer = other.stop - other.start > match.stop - match.start
    return is_longer and other.start <= match.start and match.stop <= other.stop
