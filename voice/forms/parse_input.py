"""The input and the output of one field's parser."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from voice.forms.parse_result import Answer, Doubt, ParseContext, Proposal
from voice.forms.reading import Slot, TurnReading
from voice.forms.values import CompoundValue, Value
from voice.spoken.repairs import REPAIR, is_hedged
from voice.spoken.tokens import Phrase, merge_spans

_PUNCTUATION = ' ,.;:!?"()'


@dataclass(frozen=True)
class Extraction:
    proposal: Proposal
    consumed_words: frozenset[int]
    """The indexes of the words that it accounts for, which no other field may use."""


@dataclass(frozen=True)
class ParseInput:
    phrase: Phrase
    """The words that no field has consumed yet, with spelled numbers as digits."""
    context: ParseContext
    words: Sequence[str]
    """The whole turn, as it was transcribed."""
    named_field: str | None = None
    """The field that the turn names as wrong."""
    answer: Answer = "unclear"
    """Any yes or no in the turn, whatever else it holds."""
    reading: TurnReading = field(default_factory=TurnReading)

    def get_slot_text(self, slot: Slot) -> str:
        """Return the words of `slot` as transcribed, without the punctuation around them."""
        return " ".join(self.words[slot.words.start : slot.words.stop]).strip(_PUNCTUATION)

    def is_asked(self, field: str, *parts: str) -> bool:
        return self.context.asked == field and (not parts or self.context.part in parts)

    def is_correcting(self, field: str) -> bool:
        """Return whether a bare fragment would be a correction to `field`."""
        if field not in self.context.known or self.named_field not in (None, field):
            return False
        if self.context.reading_back and self.is_asked(field):
            return True
        if self.context.reading_back and self.named_field is None:
            return False
        has_objection = self.phrase.has_match(rf"{REPAIR}|not|change|last|1st|ends|starts")
        return has_objection and field in (self.named_field, self.context.recent)

    def is_expected(self, field: str) -> bool:
        return self.is_asked(field) or self.named_field == field or self.is_correcting(field)

    def get_known_text(self, field: str) -> str:
        value = self.context.known.get(field)
        return value if isinstance(value, str) else ""

    def get_known_parts[V: CompoundValue](self, field: str, value_type: type[V]) -> V:
        value = self.context.known.get(field)
        return value if isinstance(value, value_type) else value_type()

    def mask_words(self, word_indexes: frozenset[int]) -> Self:
        return replace(self, phrase=self.phrase.mask_words(word_indexes))

    def make_extraction(
        self,
        field: str,
        value: Value,
        spans: Iterable[range],
        doubts: Iterable[Doubt] = (),
        *,
        cues: Iterable[range] = (),
    ) -> Extraction:
        """`spans` are the evidence for `value`. `cues` only announce it, and are consumed too."""
        spans = list(spans)
        words = merge_spans(spans)
        hedged: list[Doubt] = ["hedged"] if is_hedged(self.phrase, words) else []
        indexes = {index for span in spans for index in span}
        probabilities = [
            slot.probability for slot in self.reading.slots if not indexes.isdisjoint(slot.words)
        ]
        proposal = Proposal(
            field,
            value,
            words,
            tuple(dict.fromkeys([*doubts, *hedged])),
            probability=min(probabilities, default=1.0),
        )
        return Extraction(proposal, frozenset(word for span in (*spans, *cues) for word in span))
