"""All the mutable state of one dialogue. The engine's functions hold none of their own."""

import math
from collections import Counter
from dataclasses import dataclass, field

from health.scores import Score
from voice.events import Event
from voice.forms.background import MAX_SHORT_TURN_WORDS, BackgroundDetector
from voice.forms.entries import Entry
from voice.forms.events import FieldChanged, FieldView
from voice.forms.form import Form
from voice.forms.gate import Gate
from voice.forms.keypad import CallerKeyed, KeypadBuffer
from voice.forms.response import ResponseBuilder
from voice.forms.topic import Question
from voice.hearing import Utterance
from voice.prompt import Prompt

# A passenger who speaks alone for a whole turn is not scored as a second voice.
_SECOND_VOICE_MEMORY_TURNS = 3


@dataclass
class Handover:
    reason: str
    can_talk: bool
    """False if the caller cannot be heard, or has left."""
    is_stored: bool | None = None
    """None until the `HAND_OVER` action has run."""


@dataclass(kw_only=True)
class DialogueState:
    gate: Gate
    question: Question
    follow_up: Question | None = None
    """Replaces the next question that would be selected."""
    response: ResponseBuilder = field(default_factory=ResponseBuilder)
    keypad: KeypadBuffer = field(default_factory=KeypadBuffer)
    handover: Handover | None = None
    is_cancelled: bool = False
    closing: Prompt | None = None
    """Replaces the announcement of a cancellation."""

    failure_counts: Counter[str] = field(default_factory=Counter)
    answered: set[tuple[str, str | None]] = field(default_factory=set)
    """The topic and part of each question that is not to be asked again."""
    rejected_fields: set[str] = field(default_factory=set)
    """Fields that the caller called wrong without giving the right value."""
    unavailable_fields: set[str] = field(default_factory=set)
    """Fields that must be confirmed, and that the caller says they cannot give."""
    disputed_fields: set[str] = field(default_factory=set)
    """Fields that have changed since the form was submitted."""
    echoed_fields: tuple[str, ...] = ()
    """Fields that the last reply mentioned, to which an immediate "no" refers."""
    read_back_fields: list[str] = field(default_factory=list)
    recent_field: str | None = None
    unfinished_recheck: tuple[Question, Utterance] | None = None
    """A recheck, and the last turn, which stopped part-way through the dictation that it asks."""
    joined_turn_count: int = 0

    turn_count: int = 0
    digression_count: int = 0
    silence_count: int = 0
    """Consecutive silences. It is negative while the caller has the agent on hold."""
    has_contact: bool = False
    """The caller has spoken, pressed a key or is otherwise reachable."""
    has_tried_to_leave: bool = False
    declined_offers: set[str] = field(default_factory=set)
    """The intents of the offers that the caller turned down."""

    audio_score: Score | None = None
    given_hints: set[Prompt] = field(default_factory=set)
    turns_since_second_voice: float = math.inf
    doubtful_intents: frozenset[str] = frozenset()
    background: BackgroundDetector = field(default_factory=BackgroundDetector)

    _events: list[Event] = field(default_factory=list)
    _reported_digits: str = ""
    _reported_entries: dict[str, Entry] = field(default_factory=dict)

    @property
    def form(self) -> Form:
        return self.gate.form

    @property
    def has_recent_second_voice(self) -> bool:
        return self.turns_since_second_voice < _SECOND_VOICE_MEMORY_TURNS

    @property
    def has_background(self) -> bool:
        """Whether recent turns held speech that was not the caller's."""
        return self.has_recent_second_voice or self.background.is_unattended

    def may_be_other_speaker(self, utterance: Utterance) -> bool:
        return self.has_recent_second_voice or self.is_background(utterance)

    def is_early(self, utterance: Utterance) -> bool:
        """Return whether `utterance` began before the question did, and so cannot answer it."""
        words = utterance.words
        return bool(words) and words[0].start_s < self.response.question_start_s

    def is_over_agent(self, utterance: Utterance) -> bool:
        """Return whether `utterance` is early, or is long and cut the question off."""
        is_long = len(utterance.words) > MAX_SHORT_TURN_WORDS
        return self.is_early(utterance) or (is_long and not self.response.is_played)

    def is_background(self, utterance: Utterance) -> bool:
        """Return whether some or all of `utterance` may not be the caller's words."""
        return self.background.is_background(utterance, is_over_agent=self.is_over_agent(utterance))

    def mark_answered(self, question: Question) -> None:
        self.answered.add((question.topic, question.part))

    def emit(self, event: Event) -> None:
        self.record_field_changes()
        self._events.append(event)

    def drain_events(self) -> list[Event]:
        self.record_field_changes()
        if self.keypad.digits != self._reported_digits:
            self._reported_digits = self.keypad.digits
            self._events.append(CallerKeyed(digits=self.keypad.digits, final=False))
        events, self._events = self._events, []
        return events

    def record_key_entry(self, digits: str) -> None:
        self._reported_digits = ""
        self.emit(CallerKeyed(digits=digits))

    def record_field_changes(self) -> None:
        gate, reported = self.gate, self._reported_entries
        changed = {name: e for name, e in gate.entries.items() if reported.get(name) != e}
        reported |= changed
        self._events += [FieldChanged(field=entry.to_view()) for entry in changed.values()]
        if gate.is_submitted:
            replaced = gate.candidates.keys() & gate.entries.keys()
            self.disputed_fields |= {*replaced, *changed} - {gate.form.notes_field}

    def restore_field(self, view: FieldView) -> None:
        """Set a field from storage. It is reported, but does not count as disputed."""
        self.gate.restore(view)
        self._reported_entries[view.name] = self.gate.entries[view.name]
        self.disputed_fields.discard(view.name)
        self.rejected_fields.discard(view.name)
        self._events.append(FieldChanged(field=view))
