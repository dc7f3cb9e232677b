"""A parser's input context and its result. Rules and an LLM both produce a `ParseResult`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from voice.forms.reading import TurnReading
from voice.forms.values import Value

type Answer = Literal["yes", "no", "unclear"]
type Doubt = Literal[
    "self_corrected",
    "guessed_word",  # a homophone or a fuzzy match was parsed as a digit, letter or name
    "teen_or_ten",
    "similar_letters",  # B, D, P and the like, said with no spelling word
    "letter_or_zero",
    "hedged",
    "unusual",  # possible, but it fails one of the field's checks
    "unasked",  # it does not answer the question that was asked
    "readings_differ",  # an LLM and the local parser did not both find this value
]
type Cue = Literal[
    "stop_word",  # "stop", "wait", "no"
    "objection",  # "that's wrong", which unlike a bare "no" cannot answer the next question
    "opens_with_wait",
    "ends_with_number",
    "may_continue",  # the words are complete, but are often followed by more
    "reassurance",  # "we're all fine"
    "keep",  # "keep it", in answer to a review
]


@dataclass(frozen=True)
class ParseContext:
    """The question that was asked, and the values that are already known."""

    asked: str | None = None
    part: str | None = None
    reading_back: bool = False
    """The turn confirms or corrects the known value of the field `asked`."""
    recent: str | None = None
    """The field given last, to which a bare "no, five zero" or a late digit belongs."""
    known: Mapping[str, Value] = field(default_factory=dict)
    confirmed: frozenset[str] = frozenset()
    """The names of the known values that are confirmed."""
    is_rejected: bool = False
    """The known value of `asked` was rejected, and the turn may patch it or replace it."""
    expects_code: bool = False
    """The question is answered by dictating characters."""
    expects_long_number: bool = False
    """A number in the turn answers the question, even if it is grouped like a phone number."""


@dataclass(frozen=True)
class Proposal:
    """A field's whole new value: the known value, with this turn's additions or corrections."""

    field: str
    value: Value
    words: range
    """The indexes of the turn's words that gave it."""
    doubts: tuple[Doubt, ...] = ()
    corrects: bool = False
    """It contradicts the known value, rather than only adding to it."""
    probability: float = 1.0
    """That the words were understood as meant, if they were recognised as spoken."""


@dataclass(frozen=True)
class ParseResult:
    """The parsed content of one turn. The dialogue reads nothing else from its text."""

    proposals: tuple[Proposal, ...] = ()
    answer: Answer = "unclear"
    danger: bool = False
    """The turn is urgent: it interrupts the agent, and waits for no pause or LLM."""
    is_danger_suspected: bool = False
    intents: frozenset[str] = frozenset()
    """The requests and questions that the turn probably holds."""
    explicit_intents: frozenset[str] = frozenset()
    """Those of `intents` that it states so plainly that the agent need not ask."""
    notes: tuple[range, ...] = ()
    """The word indexes of each remark that fits no field."""
    reading: TurnReading = field(default_factory=TurnReading)
    """The acts and slots from which the rest was derived."""
    cues: frozenset[Cue] = frozenset()
    named_field: str | None = None
    """A field named without a value: "the plate is wrong", "I need to change my number"."""
    named_part: tuple[str, str] | None = None
    """The field and the one part of it that the turn names: "wrong exit"."""
    reference: str | None = None
    """The identifier of an earlier submission."""
    is_unfinished: bool = False
    """The words stop mid-sentence: "it's a", "um"."""
    context: ParseContext = field(default_factory=ParseContext, compare=False)
    """The context in which the turn was parsed."""

    def get_proposal(self, name: str) -> Proposal | None:
        return next((proposal for proposal in self.proposals if proposal.field == name), None)
