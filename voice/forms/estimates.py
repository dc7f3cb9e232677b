"""Combines every hearing of a field into one value and the probability that it is wrong."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from rapidfuzz.distance import Levenshtein

from voice.forms.events import Recheck
from voice.forms.segments import (
    NEW_METHOD_ODDS_FACTOR,
    SAME_METHOD_ODDS_FACTOR,
    Segment,
    align_segments,
    combine_segments,
    get_offsets,
    join_values,
    make_certain_segments,
    slice_segments,
)
from voice.forms.spec import FieldSpec
from voice.forms.values import CompoundValue, Value

# An unprompted change may be a change of mind, about which the earlier hearing says nothing.
_SAME_INTENT_PROBABILITY = 0.6
# A character that was heard well may be in another position, if its neighbour was dropped.
_ALIGNMENT_PROBABILITY = 0.9
_MAX_EDIT_SHARE = 0.45
"""Two hearings of a code that differ in a larger share of its characters are not combined."""
_MIN_RUNNER_UP_PROBABILITY = 0.4
"""For a value that was never transcribed to replace a rejected one."""


@dataclass(frozen=True)
class Hearing:
    """The segments of a value that one turn spoke."""

    segments: tuple[Segment, ...]
    offset: int = 0
    """In a code, the index of the first character that was spoken."""
    purpose: Literal["addition", "restatement", "objection", "recheck", "selection"] = "addition"
    """Only an `addition` is compatible with the known value, and only an `objection` rejects it.
    The last two answer a recheck."""


@dataclass(frozen=True)
class Estimate:
    spec: FieldSpec[Any]
    segments: tuple[Segment, ...] = ()
    """Those of discarded parts remain, to be combined with the next hearing."""
    rejected_values: tuple[Value, ...] = ()

    def get_segments(self, value: Value) -> list[Segment]:
        """Return the segments that describe `value`."""
        if isinstance(value, CompoundValue):
            return [s for s in self.segments if getattr(value, s.part) == s.value]
        is_described = join_values(self.segments) == get_spoken_text(self.spec, value)
        return list(self.segments) if is_described else []

    def get_error(self, value: Value | None) -> float | None:
        """Return the probability that `value` is wrong, or None if no part of it was measured."""
        if value is None or not self.get_segments(value):
            return None
        return 1 - dict(self._list_candidates(value)).get(value, 0.0)

    def is_rejected(self, value: Value) -> bool:
        """Return whether the caller has said that `value`, or a part of it, is wrong."""
        segments = self.get_segments(value)
        is_listed = bool(segments) and value in self.rejected_values
        return is_listed or any(segment.is_excluded for segment in segments)

    def substitute_option(self, value: Value, index: int, option: Any) -> Value:
        """Return `value` with `option` in place of its segment at `index`."""
        segments = self.get_segments(value)
        span = range(*get_offsets(segments)[index : index + 2]) if self.spec.is_code else range(0)
        return substitute_segment(self.spec, value, segments[index].part, span, option)

    def reject_value(self, value: Value) -> Self:
        return replace(self, rejected_values=(*self.rejected_values, value))

    def reject_options(self, value: Value, recheck: Recheck) -> Self:
        """Reject `value` with either of the options of `recheck`."""
        segments = self.get_segments(value)
        if self.spec.is_code:
            index = bisect_right(get_offsets(segments), recheck.offset) - 1
        else:
            index = [segment.part for segment in segments].index(recheck.part)
        values = (self.substitute_option(value, index, option) for option in recheck.options)
        estimate = replace(self, rejected_values=(*self.rejected_values, *values))
        segment = segments[index]
        return estimate._replace_segment(segment, segment.exclude_values(recheck.options))

    def discard_part(self, part: str) -> Self:
        """Return the estimate once `part` has been keyed. All of a code is the part ""."""
        segments = tuple(segment for segment in self.segments if segment.part != part)
        return replace(self, segments=segments, rejected_values=())

    def discard_changed_parts(self, known: Value | None, value: Value) -> Self:
        """Return the estimate of a `value` whose changes to `known` were keyed or typed."""
        segments: Sequence[Segment] = ()
        if isinstance(value, CompoundValue) and known is not None:
            segments = [s for s in self.get_segments(value) if s in self.get_segments(known)]
        rejected_values = tuple(other for other in self.rejected_values if other != value)
        return replace(self, segments=tuple(segments), rejected_values=rejected_values)

    def add_hearing(
        self, known: Value | None, heard: Value, hearing: Hearing
    ) -> tuple[Self, Value]:
        """Return the new estimate and the most probable value. `heard` is the parser's value."""
        if self.spec.is_code:
            segments, value = self._combine_code(str(heard), hearing)
        else:
            segments, value = self._combine_parts(known, heard, hearing)
        estimate = replace(self, segments=tuple(segments))
        if hearing.purpose == "objection" and known is not None:
            estimate = estimate.reject_value(known)
        if value not in estimate.rejected_values:
            return estimate, value
        if runner_up := estimate._select_runner_up(value, is_required=heard != value):
            return runner_up
        if hearing.purpose in ("recheck", "selection"):
            # Nothing else fits, so the "no" was misrecognised or was about another field.
            others = tuple(other for other in self.rejected_values if other != value)
            estimate = replace(estimate, rejected_values=others)
        return estimate, value

    def _replace_segment(self, old: Segment, new: Segment) -> Self:
        return replace(self, segments=tuple(new if s is old else s for s in self.segments))

    def _list_candidates(self, value: Value) -> list[tuple[Value, float]]:
        """Return `value` and its rivals with their probabilities, given the rejections."""
        probability = math.prod(segment.probability for segment in self.get_segments(value))
        candidates = {value: probability}
        for _, _, rival, rival_probability in self._list_rivals(value):
            candidates[rival] = candidates.get(rival, 0) + rival_probability
        total = 1 - sum(p for other, p in candidates.items() if other in self.rejected_values)
        return [
            (other, p / max(total, p, 1e-12))
            for other, p in candidates.items()
            if other not in self.rejected_values
        ]

    def _list_rivals(self, value: Value) -> Iterator[tuple[Segment, Any, Value, float]]:
        """Yield a segment, its rival, the value that results and that value's probability."""
        segments = self.get_segments(value)
        for index, segment in enumerate(segments):
            others = math.prod(other.probability for other in segments if other is not segment)
            for option in segment.rivals:
                rival = self.substitute_option(value, index, option)
                yield segment, option, rival, others * segment.probabilities[option]

    def _select_runner_up(self, value: Value, *, is_required: bool) -> tuple[Self, Value] | None:
        """Return the best rival of the rejected `value`, if it is probable or `is_required`."""
        candidates = dict(self._list_candidates(value))
        rivals = [rival for rival in self._list_rivals(value) if rival[2] in candidates]
        if not rivals:
            return None
        segment, option, rival, _ = max(rivals, key=lambda rival: rival[3])
        if candidates[rival] < _MIN_RUNNER_UP_PROBABILITY and not is_required:
            return None
        return self._replace_segment(segment, replace(segment, value=option)), rival

    def _combine_parts(
        self, known: Value | None, heard: Value, hearing: Hearing
    ) -> tuple[list[Segment], Value]:
        segments, value = {segment.part: segment for segment in self.segments}, heard
        changed = [new for new in hearing.segments if get_part(known, new.part) != new.value]
        # A caller who objects and changes one part, or says only one, has named the wrong one.
        disputed = (changed or hearing.segments) if hearing.purpose == "objection" else ()
        for new in hearing.segments:
            old, known_part = segments.get(new.part), get_part(known, new.part)
            is_refinement = hearing.purpose == "addition" and known_part not in (None, new.value)
            if old is None or is_refinement:
                combined = new
            elif len(disputed) == 1 and new is disputed[0] and known_part is not None:
                old = old.exclude_values([known_part])
                combined = _combine_hearings(old, new, hearing) if changed else old
            else:
                combined = _combine_hearings(old, new, hearing)
            segments[new.part] = combined
            if combined.value != new.value:
                value = substitute_segment(self.spec, value, new.part, range(0), combined.value)
        return list(segments.values()), value

    def _combine_code(self, heard: str, hearing: Hearing) -> tuple[list[Segment], Value]:
        text, old_text = get_spoken_text(self.spec, heard), join_values(self.segments)
        spoken = join_values(hearing.segments)
        prefix, suffix = text[: hearing.offset], text[hearing.offset + len(spoken) :]
        stop = len(old_text) - len(suffix)
        old = self.segments
        if not (old_text.startswith(prefix) and old_text[len(prefix) :].endswith(suffix)):
            old, stop = tuple(make_certain_segments(prefix + suffix)), len(prefix)
        previous, middle = slice_segments(old, len(prefix), stop), list(hearing.segments)
        distance = Levenshtein.distance(join_values(previous), spoken)
        is_fragment = self.spec.is_fragment(heard) or self.spec.is_overlong(heard)
        if previous and middle and not is_fragment and distance <= _MAX_EDIT_SHARE * len(text):
            combined = [
                _combine_hearings(*pair, hearing) for pair in align_segments(previous, middle)
            ]
            is_length_valid = len(join_values(combined)) == len(spoken) or not self.spec.key_count
            middle = combined if is_length_valid else middle
        segments = [
            *slice_segments(old, 0, len(prefix)),
            *middle,
            *slice_segments(old, stop, stop + len(suffix)),
        ]
        return segments, heard.removesuffix(text) + join_values(segments)


def get_spoken_text(spec: FieldSpec[Any], value: str) -> str:
    """Return `value` without a code's country prefix, which the caller does not dictate."""
    return value.removeprefix("+1") if spec.is_code else value


def get_part(value: Value | None, part: str) -> Any:
    """A value that is not compound is its own only part."""
    return getattr(value, part) if isinstance(value, CompoundValue) else value


def substitute_segment(
    spec: FieldSpec[Any], value: Value, part: str, span: range, option: Any
) -> Value:
    """Return `value` with `option` as its `part`, or for a code as the characters `span`."""
    substituted: Value = option
    if isinstance(value, CompoundValue):
        substituted = spec.replace_part(value, part, option)
    elif spec.is_code:
        text = get_spoken_text(spec, value)
        substituted = value.removesuffix(text) + text[: span.start] + option + text[span.stop :]
    return substituted


def _combine_hearings(old: Segment, new: Segment, hearing: Hearing) -> Segment:
    if hearing.purpose == "selection":
        return new
    is_recheck = hearing.purpose == "recheck"
    if old.value != new.value:
        old = old.scale_probabilities(
            _ALIGNMENT_PROBABILITY if is_recheck else _SAME_INTENT_PROBABILITY
        )
    return combine_segments(
        old, new, NEW_METHOD_ODDS_FACTOR if is_recheck else SAME_METHOD_ODDS_FACTOR
    )
