"""Transcribed words, each with its timing, confidence and audio risk."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, Self

from health.scores import SpanRisk

type Completeness = Literal["complete", "likely", "unsure", "incomplete", "mid_value"]
"""Whether the words so far answer the question. `mid_value` words stop inside a dictation."""

type Dictated = Literal["digits", "letters", "characters"]
"""Characters are digits and letters."""

UNINTELLIGIBLE = "..."
"""The text of a turn in which the VAD found speech and the recogniser found no words."""


@dataclass(frozen=True)
class Alternative:
    """Another transcription of a word. `text` may be empty, or hold several words."""

    text: str
    probability: float


@dataclass(frozen=True)
class Word:
    """Times are on the call's audio clock. `audio` is None where nothing scored the word."""

    text: str
    start_s: float = 0.0
    end_s: float = 0.0
    confidence: float = 0.0
    audio: SpanRisk | None = None
    alternatives: tuple[Alternative, ...] = ()
    """In descending order of probability."""

    def shift(self, offset_s: float) -> Self:
        return replace(self, start_s=self.start_s + offset_s, end_s=self.end_s + offset_s)


@dataclass(frozen=True)
class Utterance:
    words: tuple[Word, ...] = ()

    @classmethod
    def typed(cls, text: str) -> Self:
        """Return `text` as words with no audio or timing."""
        return cls(tuple(Word(word, confidence=1.0) for word in text.split()))

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


def get_span_risk(words: Iterable[Word]) -> SpanRisk | None:
    """Return the worst risk over `words`, or None if any of them has no score."""
    spans = [word.audio for word in words]
    scored = [span for span in spans if span is not None]
    return reduce(SpanRisk.merge_worst, scored) if scored and len(scored) == len(spans) else None


def has_second_voice(words: Iterable[Word]) -> bool:
    return any(word.audio and word.audio.second_voice for word in words)


@dataclass(frozen=True)
class Expectation:
    """What the answer to the current question is likely to hold. It never forces a transcript."""

    prompt: str = ""
    """An example of an answer."""
    dictation: Dictated | None = None
    """What the caller is dictating, if anything."""
    complete_pattern: str = ""
    """A regular expression for the characters of a whole dictation, if its length is known."""
    names: tuple[str, ...] = ()
    """Names that the answer may hold."""
    is_yes_or_no: bool = False
    common_names: tuple[str, ...] = ()
    """Names that dictated letters often spell. Any other spelling keeps its probability."""


NO_EXPECTATION = Expectation()
