"""The read-back protocol: how values are presented, and which yes confirms them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from voice.gate import Limits, is_sure_yes
from voice.hearing import Word
from voice.prompt import Prompt

LEAD_IN = Prompt("Let me check that.")
QUESTION = Prompt("Is that correct?")
KEYPAD_QUESTION = Prompt("Is that correct? Please press one if it is, or two if it isn't.")


def build_read_back(
    statements: Sequence[Prompt], *, lead_in: Prompt = LEAD_IN, question: Prompt = QUESTION
) -> list[Prompt]:
    """Return a read-back's prompts. The values have been played once the last but one ends."""
    return [lead_in, *statements, question]


@dataclass
class ReadBack[T]:
    """A read-back that awaits its answer. `subject` is what a yes would confirm."""

    subject: T
    played_s: float | None = None
    """The time on the audio clock at which the values had been played, or None until then."""

    def was_played_by(self, time_s: float = math.inf) -> bool:
        return self.played_s is not None and self.played_s <= time_s

    def accepts_yes(self, words: Sequence[Word], limits: Limits) -> bool:
        """Return whether `words`, which mean yes, began after the values and were heard well."""
        return bool(words) and self.was_played_by(words[0].start_s) and is_sure_yes(words, limits)
