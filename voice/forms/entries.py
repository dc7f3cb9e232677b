"""One field's value, with its tag and the evidence for it."""

from dataclasses import dataclass, replace
from typing import Any, Self

from voice.forms.events import FieldState, FieldView, Verification
from voice.forms.fields.compound import CompoundField
from voice.forms.parse_result import Doubt
from voice.forms.spec import FieldSpec
from voice.forms.values import Value, serialise_value
from voice.gate import get_min_confidence
from voice.hearing import Utterance, get_span_risk

MAX_READ_BACK_ERROR = 0.2
"""A value with a higher `error_probability` is rechecked before it is read back."""


@dataclass(frozen=True)
class Entry:
    spec: FieldSpec[Any]
    state: FieldState
    value: Value | None = None
    reasons: tuple[str, ...] = ()
    verified_by: Verification | None = None
    evidence: tuple[Utterance, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    """The parser's doubts about the latest words."""
    error_probability: float | None = None
    is_kept: bool = False
    """The caller chose to keep the value in a review."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def open_doubts(self) -> tuple[str, ...]:
        """The doubts for which the field's spec defines a question."""
        return tuple(doubt for doubt in self.doubts if doubt in self.spec.part_questions)

    @property
    def is_likely_wrong(self) -> bool:
        is_open = self.state != "confirmed" and not self.is_kept
        return is_open and (self.error_probability or 0) > MAX_READ_BACK_ERROR

    @classmethod
    def from_view(cls, spec: FieldSpec[Any], view: FieldView) -> Self:
        value: Any = view.value
        if isinstance(spec, CompoundField) and value is not None:
            value = spec.value_type.model_validate(value)
        evidence = (Utterance.typed(view.words),) if view.words else ()
        entry = cls(spec, view.state, value, view.reasons, view.verified_by, evidence)
        return replace(entry, error_probability=view.error_probability)

    def to_view(self) -> FieldView:
        words = [word for utterance in self.evidence for word in utterance.words]
        audio = get_span_risk(words)
        spans = ((said.words[0].start_s, said.words[-1].end_s) for said in self.evidence)
        error = self.error_probability
        return FieldView(
            name=self.name,
            state=self.state,
            value=serialise_value(self.value),
            text="" if self.value is None else self.spec.show_value(self.value),
            reasons=self.reasons,
            verified_by=self.verified_by,
            words=" / ".join(utterance.text for utterance in self.evidence),
            risk=round(max(audio.smoothed_risk, audio.risk), 3) if audio else None,
            confidence=round(get_min_confidence(words), 3) if words else None,
            error_probability=None if error is None else round(error, 4),
            spans=tuple(span for span in spans if span[1] > span[0]),
        )
