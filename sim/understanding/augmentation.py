"""Derives new training turns from the written ones, in ways that keep their labels true."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from dispatch.nlu.model.labels import ANSWERS, DANGERS, PROBLEMS, QUESTIONS, VEHICLE_KINDS
from sim.understanding.corpus import Segment, Turn
from sim.understanding.values import ValueGenerator

_OPEN_CONTEXTS = ("safety", "callback", "location", "problem", "vehicle", "plate", "name")
_YES_OR_NO_CONTEXTS = re.compile(
    r"safety|read_back.*|tow\.(?:flatbed|trailer)|anything_else|cancel|offer_person"
    r"|special_vehicle|needs_help"
)
_CONTEXT_FREE_ACTS = {*DANGERS, *PROBLEMS, *QUESTIONS, "has_spare", "no_spare", "trailer_problem"}
_FILLERS = ("um,", "uh,", "uh", "um", "like,", "er,", "you know,")
_OPENERS = ("Um,", "Uh,", "So", "Well,", "Oh,", "Okay, so", "Look,", "Hi,", "And", "Hey,")
_MIN_SELF_CONTAINED_WORDS = 6


class Augmenter:
    def __init__(self, turns: Sequence[Turn], random: Random) -> None:
        self._random = random
        self._values = ValueGenerator(turns, random)
        contexts = sorted({turn.context for turn in turns} - {"any"})
        self._contexts = [*contexts, *_OPEN_CONTEXTS * 4, *["anything_else"] * 3]
        self._additions = [turn for turn in turns if _is_self_contained(turn)]
        self._side_remarks = [turn for turn in self._additions if _is_side_remark(turn)]

    def make_variant(self, turn: Turn) -> Turn:
        turn = self._select_context(turn)
        if self._random.random() < 0.3:
            return turn
        if self._random.random() < 0.15:
            turn = self._add_sentence(turn)
        return self._perturb_surface(self.replace_values(turn))

    def replace_values(self, turn: Turn) -> Turn:
        fixed_kinds = {"landmark"} if turn.acts & {*DANGERS, "stuck", "other_business"} else set()
        if turn.acts & {"unsupported_vehicle", "tow"} or turn.context.startswith(
            ("tow", "special")
        ):
            fixed_kinds |= {*VEHICLE_KINDS}
        return turn.with_segments(
            replace(segment, text=self._values.replace_value(segment.kind, segment.text))
            if segment.kind not in ("", *fixed_kinds)
            and not (segment.kind == "landmark" and segment.role == "destination")
            and self._random.random() < 0.7
            else segment
            for segment in turn.segments
        )

    def _select_context(self, turn: Turn) -> Turn:
        random = self._random
        if turn.context == "any":
            context = random.choice(self._contexts)
        elif _is_self_contained(turn) and random.random() < 0.25:
            context = random.choice(_OPEN_CONTEXTS)
        else:
            return turn
        if context == "safety" and "danger" in turn.acts:
            return replace(turn, context=context, acts=turn.acts | {"no"})
        # After these questions, almost any statement could be an indirect answer.
        is_unlabelled = context in ("anything_else", "cancel", "offer_person", "needs_help") or (
            context == "safety" and "maybe_danger" in turn.acts
        )
        is_correction = context.startswith("read_back") and not _is_side_remark(turn)
        is_answer = bool(_YES_OR_NO_CONTEXTS.fullmatch(context)) and (
            is_unlabelled or is_correction
        )
        return replace(turn, context=context, has_answer_label=not is_answer)

    def _add_sentence(self, turn: Turn) -> Turn:
        is_confirmation = turn.context != "safety" and _YES_OR_NO_CONTEXTS.fullmatch(turn.context)
        addition = self._random.choice(self._side_remarks if is_confirmation else self._additions)
        is_conflict = (
            any(turn.acts & {*group} and addition.acts & {*group} for group in (DANGERS, PROBLEMS))
            or turn.acts & {"goodbye", "garbled", "other_language", "wrong_number", "cancel"}
            or (turn.kinds & addition.kinds) - {"note", "question"}
            or (turn.context == "safety" and addition.acts & {*DANGERS})
        )
        if is_conflict:
            return turn
        is_first = not turn.acts & {*ANSWERS} and self._random.random() < 0.35
        first, second = (addition, turn) if is_first else (turn, addition)
        *leading, last = first.segments
        if last.words[-1][-1].isalnum():
            mark = self._random.choice(",.")
            last = replace(last, closing=last.closing + mark)
        return replace(
            turn, segments=(*leading, last, *second.segments), acts=turn.acts | addition.acts
        )

    def _perturb_surface(self, turn: Turn) -> Turn:
        """Imitate disfluency, and the formatting of different recognisers and typists."""
        random = self._random
        segments = list(turn.segments)
        if len(segments) > 2 and random.random() < 0.15:
            index = random.randrange(len(segments))
            is_repeated = not segments[index].kind and random.random() < 0.3
            segments.insert(
                index, segments[index] if is_repeated else Segment(random.choice(_FILLERS))
            )
        if random.random() < 0.08:
            segments.insert(0, Segment(random.choice(_OPENERS)))
        spells_numbers, style = random.random() < 0.12, random.random()

        def restyle(text: str) -> str:
            text = self._values.spell_numbers(text) if spells_numbers else text
            text = re.sub(r"[,.?!;]+(?=\s|$)", "", text) if style < 0.3 else text
            return text.lower() if 0.07 < style < 0.35 else text

        return turn.with_segments(
            replace(segment, text=restyle(segment.text), closing=restyle(segment.closing))
            for segment in segments
        )


def _is_self_contained(turn: Turn) -> bool:
    """Return whether `turn` would mean the same after another question."""
    is_statement = turn.context in ("location", "problem", "vehicle") and (
        len(turn.words) >= _MIN_SELF_CONTAINED_WORDS
    )
    is_statement |= turn.context in ("callback", "plate") and turn.kinds == {"phone"}
    return (turn.context == "any" or is_statement) and turn.acts <= _CONTEXT_FREE_ACTS


def _is_side_remark(turn: Turn) -> bool:
    """Return whether `turn` leaves a yes or a no before it as it is."""
    return bool(turn.kinds) and turn.kinds <= {"note", "question"} and turn.acts <= {*QUESTIONS}
