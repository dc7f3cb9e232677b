"""The name for the truck's driver to ask for."""

import re
from dataclasses import dataclass

from dispatch.nlu.common_names import load_common_names
from dispatch.nlu.name import SpelledName, parse_name
from voice.forms.events import Recheck
from voice.forms.fields import TextField
from voice.forms.parse_input import Extraction, ParseInput
from voice.forms.topic import Question, make_recheck
from voice.hearing import Completeness, Expectation
from voice.spoken.spelling import SPELLING_ALPHABET_PROMPT, SPELLING_WORDS

_SPELL = "Please spell your first and last name."
_SPELL_WITH_WORDS = "Please spell your name with a word for each letter, like B as in bravo."
_SPELLING_PROMPT = "Please spell your name. Z-E-K-E, Q-U-I-G-L-E-Y."


@dataclass(frozen=True, kw_only=True, eq=False)
class NameField(TextField):
    def parse(self, turn: ParseInput) -> Extraction | None:
        return parse_name(turn)

    def say_value(self, value: str, *, disambiguate: bool) -> str:
        spelled = value.spelled_words if disambiguate and isinstance(value, SpelledName) else ()
        letters = (" ".join(re.findall("[A-Z]", word.upper())) for word in spelled)
        return ", ".join([super().say_value(value, disambiguate=disambiguate), *letters])

    def say_part(self, part: str, option: str) -> str:
        """A choice adds the spelling itself, where the two names sound alike."""
        return super().say_value(option, disambiguate=True)

    def list_rechecks(self, value: str, part: str) -> list[Question]:
        return [
            make_recheck(self, Recheck(text=_SPELL, is_spelled=True)),
            make_recheck(self, Recheck(text=_SPELL_WITH_WORDS, is_spelled=True), "keypad"),
        ]

    def get_expectation(self, question: Question, value: str | None) -> Expectation:
        if question.is_confirmation or question.is_choice or question.method == "plain":
            return super().get_expectation(question, value)
        if question.method == "keypad":
            return Expectation(SPELLING_ALPHABET_PROMPT, names=SPELLING_WORDS)
        return Expectation(_SPELLING_PROMPT, "letters", common_names=load_common_names())

    def judge_value(self, value: str, question: Question) -> Completeness:
        spelled_count = len(value.spelled_words) if isinstance(value, SpelledName) else 0
        if question.method != "plain" and spelled_count == 1:
            return "incomplete"  # a caller who spells pauses before the surname
        return "unsure" if question.is_retry else "complete"


NAME = NameField(
    name="name",
    label="Name",
    description="The caller's name",
    gating="none",
    spelled_parts=("",),
    questions=("What name should the driver ask for?", _SPELL, _SPELL_WITH_WORDS),
    read_back_template="I have the name {value}.",
    name_pattern="my name|the name|wrong name",
)
