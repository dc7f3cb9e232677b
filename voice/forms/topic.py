"""`Topic`, the subject of a question, and `Question`, one instance of asking about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from voice.forms.events import Method, Recheck
from voice.forms.parse_result import ParseContext, ParseResult
from voice.hearing import Completeness, Expectation

METHODS: tuple[Method, ...] = ("plain", "slowly", "keypad")
"""How a field is asked for, by the number of failed attempts."""
MAX_ATTEMPTS = len(METHODS)


@dataclass(frozen=True, kw_only=True, eq=False)
class Topic:
    """The subject of a question. One that has a value is a `FieldSpec`."""

    is_field: ClassVar[bool] = False
    is_code: ClassVar[bool] = False
    """It is dictated character by character."""

    name: str
    questions: Sequence[str] = ()
    """The wording for each of `METHODS`. The last also serves the methods after it."""
    is_yes_or_no: bool = False
    yes_or_no_parts: Sequence[str] = ()
    key_count: int | None = None
    """The number of keys that ends a keypad entry with no pound sign."""
    stt_prompt: str = ""
    """A sample answer for the local recogniser, which follows its style and vocabulary."""

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """A topic is immutable, and is compared by identity."""
        return self

    def make_context(self) -> ParseContext:
        """Return the context of a turn that answers a first question on this topic."""
        return ParseContext(
            self.name,
            expects_code=self.is_code or self.key_count is not None,
            expects_long_number=self.can_resemble_phone_number,
        )

    @property
    def can_resemble_phone_number(self) -> bool:
        return self.key_count is not None

    def get_question_text(self, question: Question, value: Any) -> str:
        """`value` is the field's known value, or None."""
        return select_wording(self.questions, question.method)

    def get_suggestion(self, question: Question, value: Any) -> str | None:
        """Return the name that `question` offers in place of one in `value`, if it offers any."""
        return None

    def get_stt_prompt(self, question: Question, value: Any) -> str:
        """The prompt must contain no transcribed value, or it would reinforce an STT error."""
        return self.stt_prompt

    def get_expectation(self, question: Question, value: Any) -> Expectation:
        """Return what the recogniser should listen for in the answer to `question`."""
        names = self.get_expected_names(question, value)
        return Expectation(self.get_stt_prompt(question, value), names=names)

    def get_expected_names(self, question: Question, value: Any) -> tuple[str, ...]:
        return ()

    def is_key_entry_complete(self, digits: str) -> bool:
        return len(digits) == self.key_count

    def judge_answer(self, result: ParseResult) -> Completeness | None:
        """Override the completeness of a turn that gives no value."""
        return None


@dataclass(frozen=True)
class Question:
    subject: Topic
    kind: Literal[
        "ask", "read_back", "reconfirm", "which_part", "help", "clarify", "recheck", "review"
    ] = "ask"  # fmt: skip
    part: str | None = None
    method: Method = "plain"
    is_optional: bool = False
    """It is asked once, whatever the answer."""
    recheck: Recheck | None = None

    @property
    def topic(self) -> str:
        return self.subject.name

    @property
    def field(self) -> str | None:
        return self.subject.name if self.subject.is_field else None

    @property
    def is_confirmation(self) -> bool:
        return self.kind in ("read_back", "reconfirm", "review")

    @property
    def states_value(self) -> bool:
        return self.kind in ("read_back", "review")

    @property
    def is_choice(self) -> bool:
        return bool(self.recheck and self.recheck.options)

    @property
    def is_spelled(self) -> bool:
        return bool(self.recheck and self.recheck.is_spelled)

    @property
    def is_retry(self) -> bool:
        return self.kind != "clarify" and (self.kind != "ask" or self.method != "plain")

    @property
    def is_yes_or_no(self) -> bool:
        subject = self.subject
        return self.is_confirmation or subject.is_yes_or_no or self.part in subject.yes_or_no_parts


def make_recheck(
    subject: Topic, recheck: Recheck, method: Method = "slowly", part: str | None = None
) -> Question:
    """`part` is needed only where `FieldSpec.parse_keys` reads it."""
    return Question(subject, "recheck", part, method, recheck=recheck)


def select_wording(wordings: Sequence[str], method: Method) -> str:
    return wordings[min(METHODS.index(method), len(wordings) - 1)]
